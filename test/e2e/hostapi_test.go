package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
	"tideway.dev/tideway/test/hostapi"
)

func TestProposesOnGitHubAsAnApp(t *testing.T) {
	f := fleet.For(t)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	host := hostapi.NewGitHub(t)
	host.Configure(func(s *hostapi.Settings) {
		s.AppKey, s.Git, s.GitPassword = &key.PublicKey, f.Repo.GitServer, f.Repo.Password
	})
	m := newMirrorOfPrices(f, host)
	m.Git.Spec.URL = host.URL
	m.Credentials.Data = secretData("githubAppID", "1", "githubAppInstallationID", "2", "githubAppBaseURL", host.APIURL,
		"githubAppPrivateKey", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	m.Start()

	proposeAndMerge(t, f, m, host)
}

func TestProposesOnGitLabWithATokenBesideAnSSHKey(t *testing.T) {
	f := fleet.For(t)
	key := fleet.NewSSHKey(t, "ed25519", "")
	server := fleet.NewSSHServer(t, key)
	host := hostapi.NewGitLabFor(t, strings.TrimSuffix(strings.TrimPrefix(f.Repo.Dir, "/"), ".git"))
	m := newMirrorOfPrices(f, host)
	m.Git.Spec.URL = server.URL + f.Repo.Dir
	m.Credentials.Data = secretData("identity", key.Private, "known_hosts", server.KnownHosts(server.HostKeys["ed25519"]))
	m.Create()
	require.Contains(t, f.Hub.WaitFor(m.Target, "Ready", "False/InvalidHost"), "spec.host.secretRef")
	f.Hub.WaitForReady(m.Git)

	f.Hub.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.Name, Name: "api"}, Data: secretData("token", host.Token())})
	f.Hub.Update(m.Git, func() {
		m.Git.Spec.Host = &v1alpha1.GitHost{APIURL: host.APIURL, SecretRef: &v1alpha1.SecretReference{Name: "api"}}
	})
	f.Hub.WaitForReady(m.Target)

	proposeAndMerge(t, f, m, host)
}

// newMirrorOfPrices commits and delivers the ConfigMap of shopFolder, and returns a mirror that proposes the changes to it.
func newMirrorOfPrices(f *fleet.Fleet, host *hostapi.Host) *fleet.Mirror {
	f.Repo.Commit(shopFolder(f.Name)...)
	f.Spoke.Apply(f.Repo.Read("app/prices.yaml"), "--server-side", "--field-manager=kustomize-controller")
	host.Configure(func(s *hostapi.Settings) {
		s.HasBranch = func(name string) bool { return f.Repo.OnBranch(name).Tip() != "" }
	})
	m := f.NewMirror("configmaps")
	m.Git.Spec.AllowedBranches, m.Target.Spec.Path = []string{"main"}, "app"
	m.Target.Spec.PullRequests = &v1alpha1.PullRequests{Labels: []string{"hotfix"}, Reviewers: []string{"alice"}, Draft: true}
	return m
}

// proposeAndMerge takes one change through a rate limit, a pull request and a merge.
func proposeAndMerge(t *testing.T, f *fleet.Fleet, m *fleet.Mirror, host *hostapi.Host) {
	t.Helper()
	f.Hub.WaitFor(m.Target, "Complete", "True")
	base := f.Repo.Tip()
	host.Configure(func(s *hostapi.Settings) { s.QuotaResetsAt = time.Now().Add(3 * time.Second) })
	f.Spoke.MustKubectl("patch", "-n", f.Name, "configmap/prices", "-p", `{"data": {"apple": "two"}}`)
	f.Hub.WaitUntil(m.Target, func() bool { return len(m.Target.Status.PullRequests) == 1 })

	pull := host.PullRequests()[0]
	require.Contains(t, pull.Title, "prices")
	require.True(t, pull.Draft)
	require.Equal(t, []string{"hotfix"}, pull.Labels)
	require.Equal(t, []string{"alice"}, pull.Reviewers)
	require.Equal(t, base, f.Repo.Tip())
	require.Equal(t, "1\t1\tapp/prices.yaml\n", f.Repo.Git("diff", "--numstat", "main", pull.Branch))

	f.Repo.Git("update-ref", "refs/heads/main", pull.Branch)
	host.SetState(pull.Number, "merged")
	f.RequestReconcile(m.Target)
	fleet.Eventually(t, func() error {
		if f.Repo.OnBranch(pull.Branch).Tip() != "" {
			return fmt.Errorf("the branch %s is still there", pull.Branch)
		}
		return nil
	})
	f.Hub.WaitFor(m.Target, "Complete", "True")
	require.Empty(t, m.Target.Status.PullRequests)
	require.Len(t, host.PullRequests(), 1)
}

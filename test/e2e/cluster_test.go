package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// Each unsafe kubeconfig must be refused with its own reason, before the hub opens a connection or runs a program.
func TestTheGateRefusesAndNeverDials(t *testing.T) {
	f := fleet.For(t)
	ran := filepath.Join(t.TempDir(), "ran")
	type (
		cluster = clientcmdapi.Cluster
		user    = clientcmdapi.AuthInfo
	)
	m := f.NewMirror("configmaps")
	m.Kubeconfig.Data = map[string][]byte{"other": nil}
	m.Create()
	require.Contains(t, f.Hub.WaitFor(m.Cluster, "Validated", "False/KubeConfigKeyNotFound"), "(other)")

	for _, c := range []struct {
		reason, names string
		change        func(*cluster, *user)
	}{
		{"ExecNotAllowed", "an exec plugin", func(_ *cluster, u *user) {
			u.Exec = &clientcmdapi.ExecConfig{Command: "touch", Args: []string{ran}, APIVersion: "client.authentication.k8s.io/v1"}
		}},
		{"ExecNotAllowed", "auth-provider", func(_ *cluster, u *user) { u.AuthProvider = &clientcmdapi.AuthProviderConfig{Name: "oidc"} }},
		{"FileReferenceNotAllowed", "in certificate-authority,", func(c *cluster, _ *user) { c.CertificateAuthority = ran }},
		{"FileReferenceNotAllowed", "tokenFile", func(_ *cluster, u *user) { u.TokenFile = ran }},
		{"InsecureTLSNotAllowed", "insecure-skip-tls-verify", func(c *cluster, _ *user) { c.InsecureSkipTLSVerify = true }},
		{"InsecureTLSNotAllowed", "plain http", func(c *cluster, _ *user) { c.Server = strings.Replace(c.Server, "https", "http", 1) }},
		{"ProxyNotAllowed", "proxy-url", func(c *cluster, _ *user) { c.ProxyURL = c.Server }},
		{"Invalid", "certificates", func(c *cluster, _ *user) { c.CertificateAuthorityData = []byte("not PEM") }},
	} {
		config := f.Link.Kubeconfig()
		c.change(config.Clusters["default"], config.AuthInfos["default"])
		f.Hub.Update(m.Kubeconfig, func() { m.UseKubeconfig(config) })
		f.Hub.WaitUntil(m.Cluster, func() bool { return strings.Contains(conditionMessage(m.Cluster, "Validated"), c.names) })
		f.Hub.WaitFor(m.Cluster, "Stalled", "True/KubeConfig"+c.reason)
		f.Hub.WaitFor(m.Cluster, "Registered", "False/RegistrationFailed")
		require.Zero(t, f.Link.Connections(), c.names)
	}
	require.NoFileExists(t, ran)

	f.Hub.Update(m.Kubeconfig, func() { m.UseKubeconfig(f.Link.Kubeconfig()) })
	f.Hub.WaitForReady(m.Cluster, m.Target)
	require.True(t, strings.HasPrefix(m.Cluster.Status.KubernetesVersion, "v1."))
}

func TestFlagsRelaxTheGateButNeverForFiles(t *testing.T) {
	f := fleet.Alone(t)
	f.Start("--insecure-kubeconfig-exec", "--insecure-kubeconfig-tls", "--insecure-kubeconfig-proxy")
	proxy := fleet.NewProxy(t)

	config := f.Link.Kubeconfig()
	cluster, user := config.Clusters["default"], config.AuthInfos["default"]
	cluster.InsecureSkipTLSVerify, cluster.CertificateAuthorityData, cluster.ProxyURL = true, nil, proxy.URL
	user.Token, user.Exec = "", &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: "echo",
		Args: []string{`{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"` + user.Token + `"}}`},
	}
	m := f.NewMirror("configmaps")
	m.UseKubeconfig(config)
	m.Start()
	require.Positive(t, proxy.Tunnels.Load())

	user.TokenFile = os.DevNull
	f.Hub.Update(m.Kubeconfig, func() { m.UseKubeconfig(config) })
	f.Hub.WaitFor(m.Cluster, "Validated", "False/KubeConfigFileReferenceNotAllowed")
	f.Link.WaitForWatches()
}

func TestAChangedSecretReconnectsWithNoCommit(t *testing.T) {
	f := fleet.For(t)
	objects, _ := configMaps(f, 2)
	m := f.Mirror("configmaps")
	editAndWaitForCommit(f, objects[0])
	commits := len(f.Repo.Log("%s"))

	second := fleet.NewLink(t, f.Spoke.Cluster)
	f.Hub.Update(m.Kubeconfig, func() { m.UseKubeconfig(second.Kubeconfig()) })
	second.WaitForWatches("/api/v1/namespaces/" + f.Name + "/configmaps")
	f.Link.WaitForNoConnections()

	editAndWaitForCommit(f, objects[0])
	require.Len(t, f.Repo.Log("%s"), commits+1)
	require.Empty(t, second.Lists("configmaps"), "the watch resumes on the new connection")
}

func TestRejectedCredentialsAreNamed(t *testing.T) {
	f := fleet.For(t)
	m := f.Mirror("configmaps")
	id := func() string { f.Hub.Get(m.Cluster); return m.Cluster.Status.ClusterID }
	before := id()

	config := f.Link.Kubeconfig()
	config.AuthInfos["default"].Token = "expired"
	f.Hub.Update(m.Kubeconfig, func() { m.UseKubeconfig(config) })

	require.Contains(t, f.Hub.WaitFor(m.Cluster, "Reachable", "False/CredentialsRejected"), "rejects the credentials")
	f.Hub.WaitFor(m.Cluster, "Registered", "True/CheckFailed")
	f.Hub.WaitFor(m.Target, "SourceClusterReachable", "False")
	f.Hub.WaitFor(m.Target, "Ready", "False/CredentialsRejected")
	require.Equal(t, before, id(), "a failed read keeps the recorded id")
}

func TestARemovedClusterLeavesNothingRunningAndKeepsItsFiles(t *testing.T) {
	f := fleet.For(t)
	_, files := configMaps(f, 1)
	m := f.Mirror("configmaps")

	f.Hub.Delete(m.Cluster)
	f.Link.WaitForNoConnections()
	f.Hub.WaitFor(m.Target, "Validated", "False/ClusterProviderNotFound")
	// The target is still there, and not Ready.
	require.NotContains(t, regexp.MustCompile(`tideway_target_.*`).ReplaceAllString(metrics(t, f), ""), f.Name)
	require.Equal(t, files, f.Repo.Files())
}

func TestOnlyAnApprovedClusterIsDialled(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 1)
	m := f.NewMirror("configmaps")
	m.SetCommitWindow(fleet.WaitTimeout * 10)
	m.Cluster.Spec.Approval = v1alpha1.ApprovalPending
	m.Create()
	f.Hub.WaitFor(m.Cluster, "Ready", "False/ApprovalPending")
	f.Hub.WaitFor(m.Cluster, "Validated", "True")
	require.Zero(t, f.Link.Connections())

	f.Hub.Update(m.Cluster, func() { m.Cluster.Spec.Approval = v1alpha1.ApprovalApproved })
	f.Repo.WaitForFiles(files...)
	setValue(f.Spoke, objects[0], "pending")
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == 1 })

	f.Hub.Update(m.Cluster, func() { m.Cluster.Spec.Approval = v1alpha1.ApprovalRevoked })
	f.Link.WaitForNoConnections()
	f.Hub.WaitFor(m.Target, "Ready", "False/ApprovalRevoked")
	require.Zero(t, m.Target.Status.Pending)
	require.NotContains(t, f.Repo.History(), "pending")
}

func TestAnotherClusterAtTheSameAddressOverwritesNothing(t *testing.T) {
	f := fleet.For(t)
	_, files := configMaps(f, 2)
	m := f.Mirror("configmaps")
	rebuilt := f.OtherSpoke()
	rebuilt.Namespace(f.Name, nil)
	rebuilt.Create(f.ConfigMap("item-00", "rebuilt"))
	kubeSystem := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "kube-system"}}
	rebuilt.Get(kubeSystem)
	newID := string(kubeSystem.UID)

	f.Link.Redirect(rebuilt.Cluster)
	require.Contains(t, f.Hub.WaitFor(m.Cluster, "Ready", "False/ClusterIdentityChanged"), v1alpha1.AcceptClusterIDAnnotation+"="+newID)
	f.Hub.WaitFor(m.Target, "Ready", "False/ClusterIdentityChanged")
	f.Link.WaitForWatches()
	require.Len(t, f.Repo.Log("%s"), 1)

	f.Hub.Annotate(m.Cluster, v1alpha1.AcceptClusterIDAnnotation, newID)
	f.Repo.WaitForText(files[0], "rebuilt")
	held := f.Hub.WaitFor(m.Target, "PruneHeld", "True")
	require.Contains(t, held, "written from the cluster")
	require.Equal(t, files, f.Repo.Files(), "what the rebuilt cluster lacks is not deleted")
	require.NotContains(t, f.Repo.Read("east/.tideway"), `clusterID: "`+newID)

	f.Hub.Annotate(m.Target, v1alpha1.ApprovePruneAnnotation, pruneToken(held))
	f.Repo.WaitForFiles(files[0])
	require.Contains(t, f.Repo.Read("east/.tideway"), `clusterID: "`+newID)
}

func TestWithoutKubeSystemAClusterIsKnownByItsFingerprint(t *testing.T) {
	f := fleet.For(t)
	_, files := configMaps(f, 1)
	f.Spoke.Allow(f.Name, f.Name, "configmaps")
	m := f.NewMirror("configmaps")
	m.ActAs(f.Name)
	m.Start()
	f.Hub.Get(m.Cluster)
	require.Regexp(t, "^fingerprint-[0-9a-f]{32}$", m.Cluster.Status.ClusterID)
	require.Equal(t, files, f.Repo.Files())

	f.Hub.Update(m.Kubeconfig, func() { m.UseKubeconfig(f.Link.Kubeconfig()) })
	f.Hub.WaitUntil(m.Cluster, func() bool { return !strings.HasPrefix(m.Cluster.Status.ClusterID, "fingerprint") })
	f.Hub.WaitForReady(m.Cluster, m.Target)
}

func TestTheDefaultProviderIsTheHubLessItsOwnSecrets(t *testing.T) {
	// The test mirrors the hub's own namespace, so it needs a hub cluster in which no other test has left objects.
	f := fleet.Fresh(t)
	f.Upgrade("hubCluster: {enabled: true, secrets: true}")
	f.Hub.MustKubectl("delete", "clusterprovider", v1alpha1.DefaultClusterProvider)
	f.Start()
	f.Hub.Create(f.ConfigMap("prices", "one"))
	m := f.NewMirror("configmaps", "secrets")
	m.Cluster.Name, m.Cluster.Spec.KubeConfig = v1alpha1.DefaultClusterProvider, nil
	m.Target.Spec.ClusterProviderRef = v1alpha1.ClusterProviderReference{}
	m.WatchAll(fleet.NamespacesNamed(f.Name, fleet.HubNamespace))
	m.Start()

	f.Hub.WaitFor(m.Cluster, "Validated", "True/InCluster")
	require.Equal(t, []string{f.File("prices")}, f.Repo.Files())
	require.EqualValues(t, 1, m.Target.Status.Skipped, "the Git credentials are seen, and the kubeconfig is not")
}

func TestSilentSpokesAndGitHostsDelayNoOther(t *testing.T) {
	f := fleet.For(t)
	// Register so many silent clusters and Git hosts that a controller which waited for each in turn would exceed the test's
	// timeout.
	var silent []*v1alpha1.ClusterProvider
	m := f.NewMirror("configmaps")
	address := fleet.SilentAddress(t)
	config := f.Link.Kubeconfig()
	config.Clusters["default"].Server = "https://" + address
	bad := f.NewMirror()
	bad.UseKubeconfig(config)
	bad.Kubeconfig.Name += "-silent"
	f.Hub.Create(bad.Kubeconfig)
	for i := range 48 {
		suffix := fmt.Sprint("silent-", i)
		cluster, git := bad.Cluster.DeepCopy(), bad.Git.DeepCopy()
		cluster.Name, cluster.Spec.KubeConfig.SecretRef.Name = f.Name+"-"+suffix, v1alpha1.ObjectName(bad.Kubeconfig.Name)
		git.Name, git.Spec.URL, git.Spec.SecretRef = suffix, "http://"+address+"/"+suffix+".git", nil
		target, rule := m.Sibling(suffix, suffix)
		target.Spec.ClusterProviderRef.Name = v1alpha1.ObjectName(cluster.Name)
		f.Hub.Create(cluster, git, target, rule)
		silent = append(silent, cluster)
	}
	// On the healthy cluster, requests for Services hang too, until the ConfigMaps have been mirrored.
	release := make(chan struct{})
	f.Link.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/services") {
			select {
			case <-release:
			case <-r.Context().Done():
			}
		}
		backend.ServeHTTP(w, r)
	})
	m.Rule.Spec.Rules[0].Resources = []string{"configmaps", "services"}

	objects, _ := configMaps(f, 1)
	m.Create()
	f.Hub.WaitForReady(m.Cluster, m.Git)
	editAndWaitForCommit(f, objects[0])
	close(release)
	f.Hub.WaitForReady(m.Target)

	require.Contains(t, f.Hub.WaitFor(silent[0], "Reachable", "False/ClusterUnreachable"), "no answer in time")
	for _, path := range []string{"/healthz", "/readyz"} {
		_, err := fleet.Fetch(t.Context(), f.Operator.HealthURL+path)
		require.NoError(t, err)
	}
}

func TestQPSLimitsTheLists(t *testing.T) {
	f := fleet.For(t)
	m := f.NewMirror("configmaps", "services", "pods", "serviceaccounts")
	m.Cluster.Spec.QPS, m.Cluster.Spec.Burst = 1, 1
	started := time.Now()
	m.Start()
	require.GreaterOrEqual(t, time.Since(started), 3*time.Second, "four lists at one a second")
}

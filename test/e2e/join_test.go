package e2e

import (
	"context"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

func writeKubeconfig(t *testing.T, config *clientcmdapi.Config) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*config, path))
	return path
}

// joinArgs returns the arguments of tideway that join the fleet's spoke under the test's name. The ClusterProvider is deleted
// when the test ends.
func joinArgs(t *testing.T, f *fleet.Fleet, flags ...string) []string {
	t.Helper()
	t.Cleanup(func() { _, _ = f.Hub.Kubectl(context.Background(), "", "delete", "clusterprovider", f.Name) })
	return append([]string{"join", f.Name, "--spoke-kubeconfig", f.Spoke.KubeconfigPath}, flags...)
}

func kubeconfigSecret(f *fleet.Fleet) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: fleet.HubNamespace, Name: "kubeconfig-" + f.Name}}
	f.Hub.Get(secret)
	return secret
}

func tokenIn(secret *corev1.Secret) string {
	return regexp.MustCompile(`token: (\S+)`).FindStringSubmatch(string(secret.Data["value"]))[1]
}

// joinedObjects returns the names of the objects that tideway join has created on the spoke and on the hub.
func joinedObjects(f *fleet.Fleet) string {
	return f.Spoke.MustKubectl("get", "serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings", "-A", "-o", "name", "-l", "tideway.dev/account=tideway-"+f.Name) +
		f.Hub.MustKubectl("get", "-n", fleet.HubNamespace, "--ignore-not-found", "-o", "name", "clusterprovider/"+f.Name, "secret/kubeconfig-"+f.Name)
}

func TestJoinRotateAndLeave(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 1)
	admin := f.Spoke.Kubeconfig()
	user, plugin := admin.AuthInfos["default"], filepath.Join(t.TempDir(), "plugin")
	adminToken := user.Token
	require.NoError(t, os.WriteFile(plugin, fmt.Appendf(nil,
		`echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": %q}}'`, adminToken), 0o600))
	*user = clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: "sh", Args: []string{plugin}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}}
	join := joinArgs(t, f, "--spoke-kubeconfig", writeKubeconfig(t, admin))

	require.Contains(t, f.MustTideway(append(join, "--dry-run")...), "kind: ClusterRoleBinding")
	require.Empty(t, joinedObjects(f))
	require.Contains(t, f.MustTideway(append(join, "--label", "env=prod", "--allowed-namespaces", f.Name)...), "is Ready, with Kubernetes v1.")
	m, provider := mirrorOf(f, f.Name)
	f.Repo.WaitForFiles(files...)
	require.NotContains(t, string(kubeconfigSecret(f).Data["value"]), adminToken)
	account := "system:serviceaccount:tideway-system:tideway-" + f.Name
	require.True(t, can(t, f.Spoke, account, "watch deployments -A"))
	for _, question := range []string{"list secrets", "get secrets", "create configmaps", "get nodes --subresource=proxy", "create serviceaccounts/other --subresource=token -n tideway-system"} {
		require.False(t, can(t, f.Spoke, account, question), question)
	}

	// A repeated join keeps every setting that its flags do not mention.
	f.MustTideway(append(join, "--only-namespaces", f.Name)...)
	require.Contains(t, f.MustTideway(append(join, "--secrets")...), "may read "+f.Name+", Secrets included")
	require.True(t, can(t, f.Spoke, account, "list secrets -n "+f.Name))
	require.False(t, can(t, f.Spoke, account, "list configmaps -n default"))
	f.Hub.Get(provider)
	require.Equal(t, "prod", provider.Labels["env"])
	require.WithinDuration(t, time.Now().Add(30*24*time.Hour), provider.Status.CredentialExpiresAt.Time, time.Hour)

	stolen := tokenIn(kubeconfigSecret(f))
	f.MustTideway("rotate", f.Name, "--spoke-kubeconfig", f.Spoke.KubeconfigPath)
	fleet.Eventually(t, func() error {
		out, _ := f.Spoke.Kubectl(t.Context(), "", "get", "configmaps", "-n", f.Name, "--token", stolen)
		return lacks(out, objects[0].Name)
	})
	editAndWaitForCommit(f, objects[0])
	require.Len(t, f.Repo.Log("%s"), 2)

	_, err := f.Tideway("leave", f.Name)
	require.ErrorContains(t, err, "not confirmed")
	_, err = f.Tideway("leave", f.Name, "--namespace", f.Name, "--yes")
	require.ErrorContains(t, err, "--namespace must be the hub's")
	f.MustTideway("leave", f.Name, "--spoke-kubeconfig", f.Spoke.KubeconfigPath, "--yes")
	require.Empty(t, joinedObjects(f))
	f.Hub.WaitFor(m.Target, "Ready", "False/ClusterProviderNotFound")
	require.Equal(t, files, f.Repo.Files())
}

func TestAJoinThatFailsSaysWhyAndLeavesNothing(t *testing.T) {
	f := fleet.For(t)
	weak, weakOnHub := f.Spoke.Kubeconfig(), f.Hub.Kubeconfig()
	weak.AuthInfos["default"].Impersonate, weakOnHub.AuthInfos["default"].Impersonate = f.Name, f.Name
	f.Spoke.Allow(f.Name, "", "*")
	f.Hub.Allow(f.Name, "", "*")
	f.Link.Cut()
	for want, flags := range map[string][]string{
		`context "nowhere" does not exist`:     {"--spoke-context", "nowhere"},
		"lacks Tideway's kinds":                {"--kubeconfig", f.Spoke.KubeconfigPath},
		"too few rights on the spoke":          {"--spoke-kubeconfig", writeKubeconfig(t, weak)},
		"too few rights on the hub":            {"--kubeconfig", writeKubeconfig(t, weakOnHub)},
		`namespaces "nowhere" not found`:       {"--only-namespaces", "nowhere"},
		"give the hub another address":         {"--server", f.Link.Kubeconfig().Clusters["default"].Server},
		"--namespace must be the hub's":        {"--namespace", f.Name},
		"--token-lifetime must be at least 10": {"--token-lifetime=1m"},
	} {
		_, err := f.Tideway(joinArgs(t, f, flags...)...)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "\n")
		require.Empty(t, joinedObjects(f), want)
	}

	f.MustTideway(joinArgs(t, f)...)
	_, err := f.Tideway(joinArgs(t, f, "--spoke-kubeconfig", f.OtherSpoke().KubeconfigPath)...)
	require.ErrorContains(t, err, "is taken by another cluster")
	_, err = f.Tideway("rotate", f.Name, "--spoke-kubeconfig", f.OtherSpoke().KubeconfigPath)
	require.ErrorContains(t, err, "check the spoke's context")

	// A second join that fails brings the working kubeconfig back.
	working := kubeconfigSecret(f).Data
	_, err = f.Tideway(joinArgs(t, f, "--secrets", "--server", f.Link.Kubeconfig().Clusters["default"].Server)...)
	require.ErrorContains(t, err, "taken back")
	require.Equal(t, working, kubeconfigSecret(f).Data)
	require.False(t, can(t, f.Spoke, "system:serviceaccount:tideway-system:tideway-"+f.Name, "list secrets"))
}

// backdateToken returns a ServiceAccount token with its times moved back by age, signed again with the test spoke's key.
func backdateToken(t *testing.T, cluster fleet.TestCluster, token string, age time.Duration) string {
	t.Helper()
	parts := strings.Split(token, ".")
	claims, err := base64.RawURLEncoding.DecodeString(parts[1])
	require.NoError(t, err)
	claims = regexp.MustCompile(`"(iat|nbf|exp)":\d+`).ReplaceAllFunc(claims, func(claim []byte) []byte {
		var seconds int64
		_, err := fmt.Sscan(string(claim[6:]), &seconds)
		require.NoError(t, err)
		return fmt.Append(claim[:6:6], seconds-int64(age.Seconds()))
	})
	signed := parts[0] + "." + base64.RawURLEncoding.EncodeToString(claims)
	digest := sha256.Sum256([]byte(signed))
	r, s, err := ecdsa.Sign(rand.Reader, cluster.SigningKey(), digest[:])
	require.NoError(t, err)
	signature := append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...)
	return signed + "." + base64.RawURLEncoding.EncodeToString(signature)
}

func TestTheHubRenewsItsTokenAndWarnsWhereItCannot(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 1)
	f.MustTideway(joinArgs(t, f, "--allowed-namespaces", f.Name)...)
	_, provider := mirrorOf(f, f.Name)
	f.Repo.WaitForFiles(files...)
	secret := kubeconfigSecret(f)
	account, token := secret.Annotations["tideway.dev/service-account"], tokenIn(secret)

	f.Hub.Update(secret, func() {
		secret.Data["value"] = []byte(strings.Replace(string(secret.Data["value"]), token, backdateToken(t, f.Spoke, token, 25*24*time.Hour), 1))
		delete(secret.Annotations, "tideway.dev/service-account")
	})
	require.Contains(t, f.Hub.WaitFor(provider, "CredentialExpiring", "True"), "tideway rotate")
	f.Hub.WaitForReady(provider)

	f.Hub.Annotate(secret, "tideway.dev/service-account", account)
	f.RequestReconcile(provider)
	f.Hub.WaitUntil(provider, func() bool {
		return !conditions.Has(provider, "CredentialExpiring") && time.Until(provider.Status.CredentialExpiresAt.Time) > 29*24*time.Hour
	})
	editAndWaitForCommit(f, objects[0])
	require.Len(t, f.Repo.Log("%s"), 2)
}

func TestARebuiltClusterOverwritesNothingUntilItIsResumed(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 2)
	f.MustTideway(joinArgs(t, f, "--label", "env=prod", "--allowed-namespaces", f.Name)...)
	m, provider := mirrorOf(f, f.Name)
	f.Repo.WaitForFiles(files...)

	f.Spoke = f.OtherSpoke()
	f.Spoke.Namespace(f.Name, nil)
	f.Spoke.Create(f.ConfigMap(objects[0].Name, "half-built"))
	require.Contains(t, f.MustTideway(joinArgs(t, f, "--replace")...), "tideway resume "+f.Name)
	f.Hub.WaitFor(m.Target, "Ready", "False/Suspended")
	f.Hub.Get(provider)
	require.Equal(t, "prod", provider.Labels["env"])
	require.Len(t, f.Repo.Log("%s"), 1)

	setValue(f.Spoke, objects[0], "restored")
	f.MustTideway("resume", f.Name)
	f.Repo.WaitForText(files[0], "restored")
	f.Hub.WaitFor(m.Target, "PruneHeld", "True")
	shown, err := f.Tideway("approve-prune", "--cluster", f.Name)
	require.ErrorContains(t, err, "not confirmed")
	require.Contains(t, shown, "ConfigMap "+f.Name+"/item-01")
	require.Equal(t, files, f.Repo.Files())
	f.MustTideway("approve-prune", "--cluster", f.Name, "--yes")
	f.Repo.WaitForFiles(files[0])
	require.NotContains(t, f.Repo.History(), "half-built")
}

func TestEveryJoinWithReplaceAcceptsTheClusterAnew(t *testing.T) {
	f := fleet.For(t)
	provider := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: f.Name}}
	accepted := func() bool { return provider.Status.ClusterIDAcceptedAt != nil }
	f.MustTideway(joinArgs(t, f, "--replace")...)
	f.MustTideway("resume", f.Name)
	f.Hub.WaitUntil(provider, accepted)

	f.MustTideway("suspend", f.Name)
	f.MustTideway(joinArgs(t, f, "--replace")...)
	f.Hub.Get(provider)
	require.False(t, accepted())
	f.MustTideway("resume", f.Name)
	f.Hub.WaitUntil(provider, accepted)

	f.Hub.Update(provider, func() { provider.Annotations = nil })
	f.MustTideway(joinArgs(t, f)...)
	f.Hub.Get(provider)
	require.NotContains(t, provider.Annotations, v1alpha1.AcceptClusterIDAnnotation)
}

func TestAProviderCountsNodesAndWarnsOfATwin(t *testing.T) {
	f := fleet.For(t)
	f.UsePrivateSpoke()
	for name, ready := range map[string]corev1.ConditionStatus{"up": corev1.ConditionTrue, "down": corev1.ConditionFalse} {
		f.Spoke.Create(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}}},
		})
	}
	m := f.Mirror("configmaps")
	f.Hub.WaitUntil(m.Cluster, func() bool { return m.Cluster.Status.Nodes != nil })
	require.Equal(t, v1alpha1.NodeCount{Ready: 1, Total: 2}, *m.Cluster.Status.Nodes)

	twin := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: f.Name + "-twin"}, Spec: m.Cluster.Spec}
	f.Hub.Create(twin)
	require.Contains(t, f.Hub.WaitFor(m.Cluster, "DuplicateCluster", "True"), twin.Name)
	f.Hub.WaitForReady(m.Cluster, twin)
	f.Hub.Delete(twin)
	f.Hub.WaitUntil(m.Cluster, func() bool { return !conditions.Has(m.Cluster, "DuplicateCluster") })
}

func TestJoinsAtOnceShareTheSpokesNamespace(t *testing.T) {
	f := fleet.For(t)
	var joins sync.WaitGroup
	for i := range 4 {
		name := fmt.Sprint(f.Name, "-", i)
		joins.Go(func() {
			_, err := f.Tideway("join", name, "--spoke-kubeconfig", f.Spoke.KubeconfigPath, "--spoke-namespace", f.Name+"-shared", "--timeout=0")
			assert.NoError(t, err)
		})
	}
	joins.Wait()
	for i := range 4 {
		f.MustTideway("leave", fmt.Sprint(f.Name, "-", i), "--yes", "--spoke-kubeconfig", f.Spoke.KubeconfigPath)
	}
}

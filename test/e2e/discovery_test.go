package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// applyWithCRD installs a CRD for another project's kind on the hub, and applies an object of that kind.
func applyWithCRD(t *testing.T, f *fleet.Fleet, group, version, kind, object string) {
	t.Helper()
	crd := widgetCRD(f, version)
	crd.Spec.Group, crd.Spec.Names.Kind, crd.Spec.Names.Plural = group, kind, strings.ToLower(kind)+"s"
	crd.Name = crd.Spec.Names.Plural + "." + group
	f.Hub.Create(crd)
	fleet.Eventually(t, func() error {
		_, err := f.Hub.Kubectl(t.Context(), fmt.Sprintf("apiVersion: %s/%s\nkind: %s\n%s", group, version, kind, object), "apply", "-n", f.Name, "-f", "-")
		return err
	})
}

func waitForDeletion(t *testing.T, cluster fleet.TestCluster, objects ...string) {
	t.Helper()
	cluster.MustKubectl(append([]string{"wait", "--for=delete", "-n", fleet.HubNamespace, "--timeout=" + fleet.WaitTimeout.String()}, objects...)...)
}

func TestClusterAPIClustersAreRegisteredUnderTheAdminsTemplate(t *testing.T) {
	f := fleet.Alone(t)
	f.Upgrade(`
clusterAPI:
  enabled: true
  selector: {matchLabels: {mirror: "true"}}
  copyLabels: [region, env]
  template: {labels: {env: dev}, allowedNamespaces: {names: [` + f.Name + `]}}`)
	f.Start()
	objects, files := configMaps(f, 1)
	m, provider := mirrorOf(f, "web."+f.Name)
	handMade := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: "taken." + f.Name}, Spec: v1alpha1.ClusterProviderSpec{Agent: &v1alpha1.Agent{}}}
	f.Hub.Create(handMade)
	const cluster = "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: %s, labels: {mirror: '%t'}}}\n---\n"
	applyWithCRD(t, f, "cluster.x-k8s.io", "v1beta2", "Cluster", "metadata: {name: web, labels: {mirror: 'true', region: eu, env: prod, team: other}}\n---\n"+
		fmt.Sprintf(cluster, "taken", true)+fmt.Sprintf(cluster, "unselected", false))
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.Name, Name: "web-kubeconfig"}, Data: m.Kubeconfig.Data}
	for _, name := range []string{"taken", "unselected"} {
		f.Hub.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.Name, Name: name + "-kubeconfig"}, Data: secret.Data})
	}
	f.Hub.Create(secret)

	f.Hub.WaitFor(provider, "Approved", "False/ApprovalPending")
	require.Equal(t, map[string]string{"region": "eu", "env": "dev", v1alpha1.DiscoveredByLabel: "cluster-api"}, provider.Labels)
	require.Zero(t, f.Link.Connections())
	f.MustTideway("approve", provider.Name)
	f.Repo.WaitForFiles(files...)

	// A rotated kubeconfig gets the same safety checks as any other kubeconfig.
	rotate := func(change string) {
		f.Hub.Update(secret, func() {
			secret.Data = map[string][]byte{"value": []byte(strings.Replace(string(m.Kubeconfig.Data["value"]), "    token:", change+"    token:", 1))}
		})
		f.RequestReconcile(provider)
	}
	rotate("    tokenFile: /etc/hostname\n")
	f.Hub.WaitFor(provider, "Validated", "False/KubeConfigFileReferenceNotAllowed")
	rotate("")
	editAndWaitForCommit(f, objects[0])

	f.Hub.MustKubectl("label", "-n", f.Name, "cluster/web", "region-")
	f.Hub.WaitUntil(provider, func() bool { return provider.Labels["region"] == "" })
	require.Equal(t, "clusterprovider.tideway.dev/taken."+f.Name+"\nclusterprovider.tideway.dev/web."+f.Name+"\n", f.Hub.MustKubectl("get", "clusterproviders", "-o", "name"))
	f.Hub.MustKubectl("delete", "-n", f.Name, "cluster/taken", "cluster/web")
	waitForDeletion(t, f.Hub, "clusterprovider/"+provider.Name, "secret/cluster-api-"+provider.Name)
	f.Hub.Get(handMade)
	require.Nil(t, handMade.Spec.KubeConfig)
	require.Equal(t, files, f.Repo.Files())
}

func TestAClusterProfileIsRegisteredAndARevocationOutlastsIt(t *testing.T) {
	f := fleet.Alone(t)
	f.Upgrade("clusterProfile: {enabled: true, secretName: '{name}-tideway', template: {approval: Approved, allowedNamespaces: {names: [" + f.Name + "]}}}")
	f.Start()
	_, files := configMaps(f, 1)
	_, provider := mirrorOf(f, "web."+f.Name)
	f.Hub.MustKubectl("create", "-n", f.Name, "secret", "generic", "web-tideway", "--from-literal=token="+f.Spoke.Config.BearerToken)
	applyWithCRD(t, f, "multicluster.x-k8s.io", "v1alpha1", "ClusterProfile", fmt.Sprintf(
		"metadata: {name: web}\nstatus: {accessProviders: [{name: a, cluster: {server: %q, certificate-authority-data: %s}}]}",
		f.Spoke.Config.Host, base64.StdEncoding.EncodeToString(f.Spoke.Config.CAData)))
	f.Repo.WaitForFiles(files...)

	f.MustTideway("revoke", provider.Name)
	_, err := f.Tideway("leave", provider.Name, "--yes")
	require.ErrorContains(t, err, "would come back")
	f.Hub.WaitFor(provider, "Approved", "False/ApprovalRevoked")
	f.Hub.MustKubectl("delete", "-n", f.Name, "clusterprofile/web")
	waitForDeletion(t, f.Hub, "secret/cluster-profile-"+provider.Name)
	f.Hub.WaitFor(provider, "Validated", "False/KubeConfigSecretNotFound")
	require.Equal(t, v1alpha1.ApprovalRevoked, provider.Spec.Approval)
	f.MustTideway("leave", provider.Name, "--yes")

	_, err = f.Tideway("hub", "--cluster-api", "selecter: {}", "--metrics-bind-address=0", "--health-probe-bind-address=0")
	require.ErrorContains(t, err, `unknown field "selecter"`)
}

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// requireRestricted requires the Pods of the charts' Deployments to meet the restricted Pod Security Standard, by creating them
// in a dry run. It also checks that the API server enforces that standard.
func requireRestricted(t *testing.T, cluster fleet.TestCluster) {
	t.Helper()
	cluster.MustKubectl("label", "--overwrite", "namespace", fleet.HubNamespace, "pod-security.kubernetes.io/enforce=restricted")
	var deployments appsv1.DeploymentList
	require.NoError(t, cluster.Client.List(t.Context(), &deployments, client.InNamespace(fleet.HubNamespace)))
	require.NotEmpty(t, deployments.Items)
	for _, deployment := range deployments.Items {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: fleet.HubNamespace, Name: "p"}, Spec: deployment.Spec.Template.Spec}
		require.NoError(t, cluster.Client.Create(t.Context(), pod.DeepCopy(), client.DryRunAll))
		pod.Spec.HostNetwork, pod.Spec.Containers[0].Ports = true, nil
		require.ErrorContains(t, cluster.Client.Create(t.Context(), pod, client.DryRunAll), "violates PodSecurity")
	}
}

// can reports whether kubectl auth can-i answers yes to a question for the user who.
func can(t *testing.T, cluster fleet.TestCluster, who, question string) bool {
	t.Helper()
	out, _ := cluster.Kubectl(t.Context(), "", append([]string{"auth", "can-i", "--as", who}, strings.Fields(question)...)...)
	return strings.TrimSpace(out) == "yes"
}

func TestHelmInstallsUpgradesUninstallsAndInstallsAgain(t *testing.T) {
	f := fleet.Alone(t)
	f.Hub = f.NewSpoke()
	f.Hub.Namespace(f.Name, nil)
	f.Hub.Create(f.ConfigMap("on-the-hub", "first"))
	ingress, bind := f.IngressValues()
	values := ingress + "hubCluster: {enabled: true}\nquickstart: {enabled: true, url: '" + f.Repo.URL + "'}\n"
	install := func(values string, flags ...string) string {
		notes, err := f.Hub.InstallHub(t.Context(), values, flags...)
		require.NoError(t, err)
		return notes
	}
	ready := make(chan error, 1)
	go func() { ready <- f.Hub.ReportHubReady(t.Context()) }()
	require.Contains(t, install(values, "--wait"), "tideway join NAME --spoke-kubeconfig FILE\n")
	require.NoError(t, <-ready)
	f.Hub.MustKubectl("-n", fleet.HubNamespace, "create", "secret", "generic", "git", "--from-literal=password="+f.Repo.Password)
	f.Start(bind)
	file := "clusters/default/" + f.Name + "/configmaps/on-the-hub.yaml"
	f.Repo.WaitForText(file, "first")
	// The first commit can come before the FleetTarget has created its last rule.
	f.Hub.MustKubectl("wait", "-n", fleet.HubNamespace, "fleettarget/quickstart", "--for=condition=Ready", "--timeout=90s")
	kept := func() string {
		return f.Hub.MustKubectl("get", "crd,tideway", "-A", "-o", "custom-columns=:.kind,:.metadata.name,:.metadata.uid") +
			f.Hub.MustKubectl("get", "-n", fleet.HubNamespace, "secret/tideway-keys", "-o", "jsonpath={.data}")
	}
	before := kept()
	require.Regexp(t, `GitTarget +quickstart-default`, before)

	// A Helm upgrade must update the CRDs. Remove a CRD's printer columns, to see them come back.
	f.Hub.MustKubectl("patch", "crd/fleettargets.tideway.dev", "--field-manager=helm", "--type=json", "-p", `[{"op": "remove", "path": "/spec/versions/0/additionalPrinterColumns"}]`)
	f.Hub.MustShell(`printf %s "$VALUES" | helm upgrade tideway charts/tideway-hub -n tideway-system --force-conflicts --values -`, "VALUES="+values+
		"shards: [eu]\nreplicas: 2\nnetworkPolicy: {enabled: true}\npodDisruptionBudget: {enabled: true}\nrbac: {tenantNamespaces: ["+f.Name+"]}")
	require.Contains(t, f.Hub.MustKubectl("get", "fleettargets", "-A"), "CLUSTERS")
	require.Len(t, strings.Fields(f.Hub.MustKubectl("get", "-n", fleet.HubNamespace, "deployments,poddisruptionbudgets,networkpolicies", "-o", "name")), 5)
	requireRestricted(t, f.Hub)
	const hub = "system:serviceaccount:tideway-system:tideway-hub"
	require.True(t, can(t, f.Hub, hub, "get secrets -n "+f.Name))
	_, err := f.Hub.Kubectl(t.Context(), "{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, "+
		"metadata: {name: a, annotations: {kubernetes.io/service-account.name: a}}}", "create", "--as", hub, "--validate=false", "-n", f.Name, "-f", "-")
	require.ErrorContains(t, err, "creates only Opaque Secrets")
	for _, question := range []string{"get secrets -n default", "list secrets -n " + f.Name, "update clusterproviders", "create clusterpolicies"} {
		require.False(t, can(t, f.Hub, hub, question), question)
	}

	f.Stop()
	f.Hub.MustShell("helm uninstall tideway -n tideway-system")
	require.Empty(t, f.Hub.MustKubectl("get", "-n", fleet.HubNamespace, "deployments,serviceaccounts", "-o", "name"))
	require.Equal(t, before, kept())
	install(values)
	require.Equal(t, before, kept())
	f.Start(bind)
	setValue(f.Hub, f.ConfigMap("on-the-hub", ""), "second")
	f.Repo.WaitForText(file, "second")

	_, err = f.Hub.InstallHub(t.Context(), "ingres: {enabled: true}")
	require.ErrorContains(t, err, "ingres")
	_, err = f.Hub.InstallHub(t.Context(), "ingress: {enabled: true}")
	require.ErrorContains(t, err, "ingress.url must say")
	require.Contains(t, f.Hub.MustShell("helm template charts/tideway-hub --set serviceMonitor.enabled=true,ingress.enabled=true,"+
		"ingress.url=https://hub.example.com,ingress.passthrough.enabled=true"), `host: "hub.example.com"`)
}

func TestTheEditRoleKeepsApprovalAndPolicyWithAdmins(t *testing.T) {
	f := fleet.For(t)
	f.Hub.MustKubectl("create", "clusterrolebinding", f.Name, "--clusterrole=tideway-edit", "--user", f.Name)
	fleet.Eventually(t, func() error {
		_, err := f.Hub.Kubectl(t.Context(), "", "auth", "can-i", "--as", f.Name, "create", "fleettargets")
		return err
	})
	for _, question := range []string{"patch clusterproviders", "create clusterpolicies", "create clusterwatchrules", "patch gittargets --subresource=status"} {
		require.False(t, can(t, f.Hub, f.Name, question), question)
	}
	require.Equal(t, "clusterrole.rbac.authorization.k8s.io/tideway-edit\n",
		f.Hub.MustKubectl("get", "clusterroles", "-o", "name", "-l", "app.kubernetes.io/name=tideway-hub,rbac.authorization.k8s.io/aggregate-to-edit=true"))
}

// mirrorOf mirrors the test's ConfigMaps from a cluster that the test registers itself, such as with tideway join. It returns the
// mirror, and a ClusterProvider that has only its name set.
func mirrorOf(f *fleet.Fleet, cluster string) (*fleet.Mirror, *v1alpha1.ClusterProvider) {
	m := f.NewMirror("configmaps")
	m.Target.Spec.ClusterProviderRef.Name = v1alpha1.ObjectName(cluster)
	f.Hub.Create(m.Credentials, m.Git, m.Rule, m.Target)
	return m, &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: cluster}}
}

package e2e

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/memory"
	"tideway.dev/tideway/test/fleet"
)

func TestTheChartsGoMemoryLimitFollowsTheContainersLimit(t *testing.T) {
	f := fleet.For(t)
	goLimits := func(values string) (found []string) {
		text := f.Hub.MustShell(`printf %s "$VALUES" | helm template charts/tideway-hub --show-only templates/deployment.yaml --values -`,
			"VALUES="+values)
		for _, match := range regexp.MustCompile(`GOMEMLIMIT"?, ?"?value"?: ?"(\w+)"`).FindAllStringSubmatch(text, -1) {
			found = append(found, match[1])
		}
		return found
	}
	require.Equal(t, []string{"1152MiB"}, goLimits("{}"))
	require.Empty(t, goLimits("resources: {limits: null}"))
	require.Equal(t, []string{"1GiB"}, goLimits("extraEnv: [{name: GOMEMLIMIT, value: 1GiB}]"))
	for quantity, bytes := range map[string]int64{"256Mi": 256 << 20, "1.5Gi": 3 << 29, "5G": 5e9, "8589934592": 8 << 30} {
		var got int64
		_, err := fmt.Sscanf(goLimits("resources: {limits: {memory: " + quantity + "}}")[0], "%dMiB", &got)
		require.NoError(t, err)
		require.InDelta(t, memory.Divide(memory.Limits{Container: bytes, Evaluation: 512 << 20}).Hub>>20, got, 1, quantity)
	}
}

func TestAFullHubDeclinesATargetAndStartsItOnceThereIsRoom(t *testing.T) {
	f := fleet.Alone(t)
	f.Start("GOMEMLIMIT=64MiB")
	small := f.ConfigMap("small", "one")
	f.Spoke.Create(small)
	m := f.Mirror("configmaps")

	// The hub caches the Secrets of its own namespace, so 40 MB of them fill it. The status of a ClusterProvider that refers to
	// the last one shows when the hub has them all.
	witness := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: f.Name + "-witness"}, Spec: *m.Cluster.Spec.DeepCopy()}
	witness.Spec.KubeConfig.SecretRef.Name = v1alpha1.ObjectName(f.Name + "-39")
	f.Hub.Create(witness)
	f.Hub.WaitFor(witness, "Validated", "False/KubeConfigSecretNotFound")
	var ballast []client.Object
	for i := range 40 {
		id := metav1.ObjectMeta{Namespace: fleet.HubNamespace, Name: fmt.Sprint(f.Name, "-", i)}
		ballast = append(ballast, &corev1.Secret{ObjectMeta: id, Data: map[string][]byte{"ballast": make([]byte, 1_000_000)}})
	}
	f.Hub.Create(ballast...)
	f.Hub.WaitFor(witness, "Validated", "False/KubeConfigKeyNotFound")

	target, rule := m.Sibling("late", "late")
	f.Hub.Create(rule, target)
	require.Contains(t, f.Hub.WaitFor(target, "Ready", "False/InsufficientMemory"), "resources.limits.memory")
	f.Hub.WaitFor(m.Cluster, "Declined", "True/InsufficientMemory")
	require.Contains(t, runWithStatus(t, f, 1, "status", f.Name), "near its memory limit")
	editAndWaitForCommit(f, small)
	require.Contains(t, metrics(t, f), fmt.Sprintf("tideway_cluster_declined{cluster=%q} 1", f.Name))

	f.Hub.Delete(ballast...)
	f.Hub.WaitForReady(target)
	f.Repo.WaitForFiles(f.File("small"), "late/"+f.Name+"/configmaps/small.yaml")
	f.Hub.WaitUntil(m.Cluster, func() bool { return conditionMessage(m.Cluster, "Declined") == "" })
}

func TestAReleaseIsNotLookedAtUntilItsNamespaceMayDeliver(t *testing.T) {
	f := fleet.Alone(t)
	f.Start()
	m := f.NewMirror()
	unbound := &v1alpha1.Release{ObjectMeta: metav1.ObjectMeta{Namespace: f.Name, Name: "unbound"}, Spec: v1alpha1.ReleaseSpec{
		SourceRef: v1alpha1.SourceReference{Kind: "GitRepository", Name: "apps"},
	}}
	bound := unbound.DeepCopy()
	bound.Name, bound.Spec.ClusterProviderRef.Name = "bound", v1alpha1.ObjectName(f.Name)
	f.Hub.Create(m.Kubeconfig, m.Cluster, unbound, bound)
	f.Hub.WaitFor(unbound, "Stalled", "True/NamespaceNotAuthorized")
	f.Hub.WaitFor(bound, "Stalled", "True/NamespaceNotAuthorized")

	f.Hub.Update(m.Cluster, func() { m.Cluster.Spec.Delivery.AllowedNamespaces = fleet.NamespacesNamed(f.Name) })
	f.Hub.WaitFor(unbound, "Ready", "False/FluxNotInstalled")
	f.Hub.WaitFor(bound, "Ready", "False/FluxNotInstalled")
}

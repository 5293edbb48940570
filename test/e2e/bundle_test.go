package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// configMapModule is a module that renders one ConfigMap, named after the release. Its value is the module's version followed by
// values.note.
var configMapModule = fleet.Files{
	"cue.mod/module.cue": `module: "example.com/map"`,
	"values.cue":         "package main\nvalues: note: \"\"",
	"timoni.cue": `package main
values: note: string
_name:    string @tag(name)
_version: string @tag(v, var=moduleVersion)
timoni: apply: all: [{apiVersion: "v1", kind: "ConfigMap", metadata: name: _name, data: value: _version + values.note}]`,
}

// multiClusterFixture is a deliveryFixture with three clusters, labelled with the zones a, b and c. Each cluster's name ends in its zone.
type multiClusterFixture struct {
	deliveryFixture
	spokes   []fleet.TestCluster
	clusters []*v1alpha1.ClusterProvider
}

func newMultiClusterFixture(t *testing.T) multiClusterFixture {
	t.Helper()
	f := fleet.For(t)
	s := multiClusterFixture{deliveryFixture: newDeliveryFixture(t, f), spokes: []fleet.TestCluster{f.Spoke, f.OtherSpoke(), f.NewSpoke()}}
	for i, cluster := range s.spokes {
		if i > 0 {
			cluster.Namespace(f.Name, nil)
			addDeployer(cluster, f.Name)
		}
		m, zone := f.NewMirror(), string(rune('a'+i))
		m.UseKubeconfig(cluster.Kubeconfig())
		m.Kubeconfig.Name, m.Cluster.Name, m.Cluster.Labels = f.Name+"-"+zone, f.Name+"-"+zone, map[string]string{"test": f.Name, "zone": zone}
		m.Cluster.Spec.KubeConfig.SecretRef.Name, m.Cluster.Spec.Delivery.AllowedNamespaces = v1alpha1.ObjectName(m.Kubeconfig.Name), fleet.NamespacesNamed(f.Name)
		f.Hub.Create(m.Kubeconfig, m.Cluster)
		f.Hub.WaitForReady(m.Cluster)
		s.clusters = append(s.clusters, m.Cluster)
	}
	return s
}

// requireConfigMapsPerCluster requires each cluster, in order, to have exactly the given ConfigMaps, in the format of configMapsIn.
func (s multiClusterFixture) requireConfigMapsPerCluster(configMaps ...string) {
	s.t.Helper()
	var got []string
	for _, cluster := range s.spokes {
		got = append(got, configMapsIn(cluster, s.Name))
	}
	require.Equal(s.t, configMaps, got)
}

// bundle pushes version 1.0.0 of each named module, and returns a BundleRelease of those modules, which is not created yet. Each
// module depends on the next.
func (s multiClusterFixture) bundle(modules ...string) *v1alpha1.BundleRelease {
	b := &v1alpha1.BundleRelease{ObjectMeta: metav1.ObjectMeta{Namespace: s.Name, Name: "stack"}, Spec: v1alpha1.BundleReleaseSpec{
		ClusterSelector: metav1.LabelSelector{MatchLabels: map[string]string{"test": s.Name}}, ServiceAccountName: "deployer",
	}}
	for i, name := range modules {
		s.push(name, "1.0.0", configMapModule)
		m := v1alpha1.BundleModule{Name: name, Module: v1alpha1.ModuleReference{URL: s.registry.URL(name), Insecure: true}}
		m.Interval, m.Timeout = aSecond(), aSecond()
		if i+1 < len(modules) {
			m.DependsOn = []v1alpha1.ReleaseReference{{Name: v1alpha1.ObjectName(modules[i+1])}}
		}
		b.Spec.Modules = append(b.Spec.Modules, m)
	}
	return b
}

func TestABundleHaltsAtTheClusterThatFailsAndGoesOnWithItsFix(t *testing.T) {
	s := newMultiClusterFixture(t)
	b := s.bundle("web", "db")
	b.Spec.MaxConcurrent = new(intstr.FromInt32(1))
	b.Spec.Modules[0].Values = valuesOf(t, `note: "@${cluster.labels.zone}"`)
	b.Spec.Modules[0].Overrides = []v1alpha1.ValuesOverride{{
		ClusterSelector: metav1.LabelSelector{MatchLabels: map[string]string{"zone": "c"}}, Values: *valuesOf(t, `note: "@${cluster.name}$${cluster.name}"`),
	}}
	onC := "@" + s.Name + "-c${cluster.name}"
	s.Hub.Create(b)
	require.Equal(t, "3 of 3 clusters ready", s.Hub.WaitFor(b, "Ready", "True"))
	s.requireConfigMapsPerCluster("db=1.0.0 web=1.0.0@a", "db=1.0.0 web=1.0.0@b", "db=1.0.0 web=1.0.0"+onC)
	require.Equal(t, 4, s.evaluations("render"), "db is the same everywhere")

	// The version range picks up 1.1.0, which fails only in zone b.
	s.push("web", "1.1.0", configMapModule.With(fleet.Files{"bug.cue": "package main\nvalues: note: !=\"@b\""}))
	require.Contains(t, s.Hub.WaitFor(b, "Ready", "False/RolloutHalted"), "cluster "+s.Name+"-b: module web: the upgrade to 1.1.0 has failed, and the last good version is 1.0.0: values.note")
	s.RequestReconcile(b)
	s.Hub.WaitUntil(b, func() bool {
		return b.Status.ReadyClusters == 1 && b.Status.UpdatedClusters == 2 && len(b.Status.Failed) == 1
	})
	s.requireConfigMapsPerCluster("db=1.0.0 web=1.1.0@a", "db=1.0.0 web=1.0.0@b", "db=1.0.0 web=1.0.0"+onC)
	table := strings.Join(strings.Fields(runWithStatus(t, s.Fleet, 1, "status", "-n", s.Name)), " ")
	for _, row := range []string{"db Healthy 1.0.0 N-a, N-b, N-c", "web Healthy 1.1.0 N-a", "web Failing 1.0.0 (1.1.0 fails) N-b", "web Healthy 1.0.0 N-c"} {
		require.Contains(t, table, s.Name+"/stack/"+strings.ReplaceAll(row, "N-", s.Name+"-"))
	}
	require.Contains(t, runWithStatus(t, s.Fleet, 1, "plan", "stack", "-n", s.Name, "--cluster", s.Name+"-c"), "+  value: ")

	tenant := tenantOf(t, s.Fleet)
	w := newTestBrowser(t, tenant.url+"/releases#token="+tenant.token)
	w.see("section", "stack/web", "1.1.0", "1.0.0", s.Name+"-c", "InvalidValues")
	stranger := newDashboardClient(t, s.Fleet, "default", s.Name, "tideway-view")
	require.NotContains(t, stranger.get("releases")+stranger.get("releases?namespace="+s.Name), s.Name)

	s.push("web", "1.1.1", configMapModule)
	s.Hub.WaitUntil(b, func() bool { return b.Status.Modules[0].Version == "1.1.1" && b.Status.ReadyClusters == 3 })
	s.requireConfigMapsPerCluster("db=1.0.0 web=1.1.1@a", "db=1.0.0 web=1.1.1@b", "db=1.0.0 web=1.1.1"+onC)
	w.see("tr", "1.1.1", "3")
}

func TestABundleOrphansWhatDropsOutAndRemovesInReverse(t *testing.T) {
	s := newMultiClusterFixture(t)
	b := s.bundle("cache", "web", "db")
	b.Spec.MaxConcurrent = new(intstr.FromString("100%"))
	modules := b.DeepCopy().Spec.Modules
	b.Spec.Modules[2].DependsOn = []v1alpha1.ReleaseReference{{Name: "web"}}
	s.Hub.Create(b)
	require.Contains(t, s.Hub.WaitFor(b, "Stalled", "True/DependencyCycle"), "web -> db -> web")
	s.Hub.Update(b, func() { b.Spec.Modules = modules })
	s.Hub.WaitForReady(b)
	const all, rest = "cache=1.0.0 db=1.0.0 web=1.0.0", "db=1.0.0 web=1.0.0"
	count := func(n int) {
		fleet.Eventually(t, func() error {
			if names := strings.Fields(s.Hub.MustKubectl("-n", s.Name, "get", "modulereleases", "-o", "name")); len(names) != n {
				return fmt.Errorf("there are %v", names)
			}
			return nil
		})
	}

	s.Hub.Update(s.clusters[2], func() { delete(s.clusters[2].Labels, "test") })
	count(6)
	s.Hub.Update(b, func() { b.Spec.Modules = b.Spec.Modules[1:] })
	count(4)
	s.Hub.WaitForReady(b)
	require.Equal(t, []string{s.Name + "-c"}, b.Status.Orphaned)
	s.requireConfigMapsPerCluster(rest, rest, all)

	s.Hub.Update(b, func() { b.Spec.Modules[0].Values = valuesOf(t, `note: "${cluster.labels.absent}"`) })
	require.Contains(t, s.Hub.WaitFor(b, "Stalled", "True/InvalidValues"), "${cluster.labels.absent}")
	s.Hub.Update(b, func() { b.Spec.Suspend = true })
	s.Hub.MustKubectl("-n", s.Name, "wait", "modulereleases", "--all", "--for=jsonpath={.spec.suspend}=true", "--timeout=90s")
	s.Hub.Update(b, func() { b.Spec.Suspend = false })

	s.Spoke.MustKubectl("-n", s.Name, "patch", "configmap/web", "-p", `{"metadata": {"finalizers": ["example.com/slow"]}}`)
	s.Hub.Delete(b)
	require.Contains(t, s.Hub.WaitFor(b, "Ready", "False/PruneFailed"), "example.com/slow")
	count(2)
	s.requireConfigMapsPerCluster(rest, "", all)
	s.Spoke.MustKubectl("-n", s.Name, "patch", "configmap/web", "-p", `{"metadata": {"finalizers": null}}`)
	s.waitUntilGone("bundlerelease/stack")
	s.requireConfigMapsPerCluster("", "", all)
}

func TestABundleFollowsAMovingTagInTurnsAndARenamedModuleKeepsItsObjects(t *testing.T) {
	s := newMultiClusterFixture(t)
	b := s.bundle("web")
	s.push("web", "stable", configMapModule)
	b.Spec.MaxConcurrent, b.Spec.Modules[0].Module.Version = new(intstr.FromInt32(1)), "stable"
	s.Hub.Create(b)
	s.Hub.WaitForReady(b)
	s.push("web", "stable", configMapModule.With(fleet.Files{"bug.cue": "package main\nvalues: note: int"}))
	s.Hub.WaitFor(b, "Ready", "False/RolloutHalted")
	s.RequestReconcile(b)
	s.Hub.MustKubectl("-n", s.Name, "wait", "modulereleases", "--all", "--timeout=90s", "--for=jsonpath={.status.lastHandledReconcileAt}")
	require.Equal(t, "False True True", s.Hub.MustKubectl("-n", s.Name, "get", "modulereleases", "-o", `jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}`))

	uid := func() string {
		return s.Spoke.MustKubectl("-n", s.Name, "get", "configmap/web", "-o", "jsonpath={.metadata.uid}")
	}
	before := uid()
	s.Hub.Update(b, func() { m := &b.Spec.Modules[0]; m.Name, m.ReleaseName, m.Module.Version = "front", "web", "1.0.0" })
	s.Hub.WaitForReady(b)
	s.requireConfigMapsPerCluster("web=1.0.0", "web=1.0.0", "web=1.0.0")
	require.Equal(t, before, uid())
	require.NotContains(t, s.Hub.MustKubectl("-n", s.Name, "get", "modulereleases", "-o", "name"), "stack-web")
}

// A bundle's module is renamed several times while its releaseName stays the same. No object may be deleted, whether the renamed
// release fails, is reverted or succeeds.
func TestARenameThatIsRevertedOrSucceedsDeletesNothing(t *testing.T) {
	s := multiClusterFixture{deliveryFixture: newDeliveryFixture(t, fleet.For(t))}
	s.Hub.Update(s.mirror.Cluster, func() { s.mirror.Cluster.Labels = map[string]string{"test": s.Name} })
	module := configMapModule.With(fleet.Files{"with.cue": `package main
timoni: apply: once: [{apiVersion: "v1", kind: "ConfigMap", metadata: {name: "once", annotations: "action.timoni.sh/one-off": "enabled"}, data: value: _version}]`})
	b := s.bundle("web")
	s.push("web", "2.0.0", module)
	s.push("web", "2.1.0", module)
	s.push("web", "3.0.0", module.With(fleet.Files{"worse.cue": `package main
timoni: apply: last: [{apiVersion: "v1", kind: "ConfigMap", metadata: name: "not a name"}]`}))
	edit := func(name, version string) func() {
		return func() {
			m := &b.Spec.Modules[0]
			m.Name, m.ReleaseName, m.Module.Version, m.Interval = name, "web", version, nil
		}
	}
	edit("web", "2.0.0")()
	s.Hub.Create(b)
	s.Hub.WaitForReady(b)
	writes := s.recordWrites()

	s.Hub.Update(b, edit("front", "3.0.0"))
	require.Contains(t, s.Hub.WaitFor(b, "Ready", "False/ApplyFailed"), "not a name")
	s.requireConfigMaps("once=2.0.0 web=3.0.0")
	s.Hub.Update(b, edit("side", "3.0.0"))
	s.Hub.WaitUntil(b, func() bool {
		return strings.Contains(s.Spoke.MustKubectl("-n", s.Name, "get", "configmap/web", "-o", "jsonpath={.metadata.annotations}"), "side")
	})
	s.Hub.Update(b, edit("web", "2.0.0"))
	s.Hub.WaitForReady(b)
	s.waitForConfigMaps("once=2.0.0 web=2.0.0")

	s.Hub.Update(b, edit("back", "2.1.0"))
	s.Hub.WaitForReady(b)
	s.requireConfigMaps("once=2.0.0 web=2.1.0")
	require.NotRegexp(t, "DELETE .*/"+s.Name+"/configmaps/", strings.Join(writes(), "\n"))

	// A suspended module keeps its version, because it would otherwise apply the new version outside the rollout's order when
	// resumed. Renaming a suspended module does not delete its release either.
	for _, name := range []string{"back", "last"} {
		s.Hub.Update(b, func() { edit(name, "2.0.0")(); b.Spec.Modules[0].Suspend = true })
		s.Hub.WaitForReady(b)
		require.Equal(t, "2.1.0", s.Hub.MustKubectl("-n", s.Name, "get", "modulereleases", "-o", "jsonpath={.items[*].spec.module.version}"))
	}
	s.Hub.Update(b, func() { b.Spec.Modules[0].Suspend = false })
	s.waitForConfigMaps("once=2.0.0 web=2.0.0")

	selector := b.Spec.ClusterSelector
	s.Hub.Update(b, func() { b.Spec.ClusterSelector = metav1.LabelSelector{MatchLabels: map[string]string{"not a key": ""}} })
	s.Hub.Delete(b)
	s.Hub.WaitUntil(b, func() bool { return strings.Contains(conditionMessage(b, "Stalled"), "Orphan") })
	s.Hub.Update(b, func() { b.Spec.ClusterSelector = selector })
	s.waitUntilGone("bundlerelease/stack")
	s.requireConfigMaps("")
}

package bundle

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/internal/problem"
)

var east = &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: "east", Labels: map[string]string{"tier": "prod"}}}

// bundleWith returns the bundle shop with the given fields of its spec, in YAML's flow style.
func bundleWith(t *testing.T, spec string) *v1alpha1.BundleRelease {
	t.Helper()
	b := &v1alpha1.BundleRelease{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "shop"}}
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+spec+"}"), &b.Spec))
	return b
}

func reasonOf(err error) string {
	if err == nil {
		return ""
	}
	return problem.From(err, "NoReason").Reason
}

func TestModulesAreSortedByTheirDependencies(t *testing.T) {
	for name, c := range map[string]struct {
		modules, reason string
		order           []string
	}{
		"a dependency comes first": {modules: "{name: api, dependsOn: [{name: db}]}, {name: db}", order: []string{"db", "api"}},
		"a dependency must be in the bundle": {
			modules: "{name: api, dependsOn: [{name: db}]}", reason: v1alpha1.InvalidDeclarationReason,
		},
		"a Release is no module, whatever its name": {
			modules: "{name: api, dependsOn: [{kind: Release, name: db}]}, {name: db}", reason: v1alpha1.InvalidDeclarationReason,
		},
		"a cycle has no order": {
			modules: "{name: api, dependsOn: [{name: db}]}, {name: db, dependsOn: [{name: api}]}", reason: v1alpha1.DependencyCycleReason,
		},
	} {
		t.Run(name, func(t *testing.T) {
			modules, err := SortModules(bundleWith(t, "modules: ["+c.modules+"]"))
			require.Equal(t, c.reason, reasonOf(err))
			var order []string
			for _, module := range modules {
				order = append(order, module.Name)
			}
			require.Equal(t, c.order, order)
		})
	}
}

func TestAReleaseGetsTheBundlesDefaultsAndItsOwnClustersDependencies(t *testing.T) {
	b := bundleWith(t, `serviceAccountName: deployer,
		modules: [{name: db, releaseName: postgres, serviceAccountName: admin}, {name: api, dependsOn: [{name: db}]}]`)
	releases, err := DesiredReleases(b, b.Spec.Modules, east)
	require.NoError(t, err)
	db, api := releases[0], releases[1]
	require.EqualValues(t, "postgres", db.Spec.ReleaseName)
	require.EqualValues(t, "admin", db.Spec.ServiceAccountName)
	require.EqualValues(t, "api", api.Spec.ReleaseName)
	require.EqualValues(t, "deployer", api.Spec.ServiceAccountName)
	require.EqualValues(t, db.Name, api.Spec.DependsOn[0].Name)
	require.EqualValues(t, "db", b.Spec.Modules[1].DependsOn[0].Name, "the bundle is not changed")
}

func TestValuesForACluster(t *testing.T) {
	override := func(tier, values string) string {
		return "{clusterSelector: {matchLabels: {tier: " + tier + "}}, values: " + values + "}"
	}
	for name, c := range map[string]struct{ module, want, reason string }{
		"an override for other clusters is skipped": {module: "values: {a: 1}, overrides: [" + override("test", "{a: 2}") + "]", want: `{"a": 1}`},
		"the last matching override wins": {
			module: "values: {a: 1, b: 1}, overrides: [" + override("prod", "{a: 2}") + ", " + override("prod", "{a: 3}") + "]",
			want:   `{"a": 3, "b": 1}`,
		},
		"variables are replaced in overrides too": {
			module: "overrides: [" + override("prod", `{a: "${cluster.name}-${cluster.labels.tier}"}`) + "]", want: `{"a": "east-prod"}`,
		},
		"a missing label is refused": {module: `values: {a: "${cluster.labels.zone}"}`, reason: v1alpha1.InvalidValuesReason},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := valuesFor(bundleWith(t, "modules: [{"+c.module+"}]").Spec.Modules[0], east)
			require.Equal(t, c.reason, reasonOf(err))
			if c.reason == "" {
				require.JSONEq(t, c.want, string(got))
			}
		})
	}
}

func TestAReleaseFollowsTheBundlesSuspensionAndDeletionPolicy(t *testing.T) {
	const remove, orphan = v1alpha1.DeletionPolicyDelete, v1alpha1.DeletionPolicyOrphan
	for name, c := range map[string]struct {
		spec                       string
		bundleRetired, terminating bool
		before, after              v1alpha1.DeletionPolicy
		suspended, retired         bool
	}{
		"the module's policy applies":          {spec: "modules: [{name: api, deletionPolicy: Delete}]", before: orphan, after: remove},
		"the bundle's Orphan overrides it":     {spec: "deletionPolicy: Orphan, modules: [{name: api, deletionPolicy: Delete}]", after: orphan},
		"the bundle can suspend":               {spec: "suspend: true, modules: [{name: api}]", suspended: true},
		"the module can suspend":               {spec: "modules: [{name: api, suspend: true}]", suspended: true},
		"a dropped module keeps its policy":    {spec: "modules: [{name: other, deletionPolicy: Delete}]", before: orphan, after: orphan, retired: true},
		"a retired bundle retires its modules": {spec: "modules: [{name: api}]", bundleRetired: true, retired: true},
		"a terminating release never changes to Delete": {
			spec: "modules: [{name: api, deletionPolicy: Delete}]", terminating: true, before: orphan, after: orphan,
		},
		"a terminating release may change to Orphan": {
			spec: "modules: [{name: api, deletionPolicy: Orphan}]", terminating: true, before: remove, after: orphan,
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := bundleWith(t, c.spec)
			release.SetRetired(b, c.bundleRetired)
			child := &v1alpha1.ModuleRelease{ObjectMeta: metav1.ObjectMeta{Name: childName("shop", "api", "east")}}
			child.Spec.ClusterProviderRef.Name = "east"
			child.Spec.DeletionPolicy = c.before
			if c.terminating {
				child.DeletionTimestamp = new(metav1.Now())
			}
			SyncLifecycle(b, child)
			require.Equal(t, c.after, child.Spec.DeletionPolicy)
			require.Equal(t, c.suspended, child.Spec.Suspend)
			require.Equal(t, c.retired, release.IsRetired(child))
		})
	}
}

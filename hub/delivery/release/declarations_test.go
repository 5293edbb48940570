package release

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/api/v1alpha1"
)

func fromYAML[T any](t *testing.T, text string) *T {
	t.Helper()
	parsed := new(T)
	require.NoError(t, yaml.Unmarshal([]byte(text), parsed))
	return parsed
}

// declare returns the children of the Release team/parent, which has parentSpec. Both arguments are YAML without the outer brackets.
func declare(t *testing.T, parentSpec, declared string) ([]*unstructured.Unstructured, error) {
	t.Helper()
	parent := fromYAML[v1alpha1.Release](t, "{metadata: {namespace: team, name: parent}, spec: {"+parentSpec+"}}")
	return Declarations(parent, *fromYAML[[]json.RawMessage](t, "["+declared+"]"))
}

func TestWhatAChildInherits(t *testing.T) {
	const east = "clusterProviderRef: {name: east}"
	for why, c := range map[string]struct{ parent, kind, spec, want string }{
		"a ModuleRelease gets the cluster": {east, "ModuleRelease", "", east + ", suspend: false"},
		"a child's own cluster wins": {
			east, "ModuleRelease", "clusterProviderRef: {name: west}", "clusterProviderRef: {name: west}, suspend: false",
		},
		"a bundle is limited to the cluster": {east, "BundleRelease", "", "allowedClusters: [east], suspend: false"},
		"a child may suspend itself":         {"", "ModuleRelease", "suspend: true", "suspend: true"},
		"Orphan overrides the child": {
			"deletionPolicy: Orphan", "ModuleRelease", "deletionPolicy: Delete", "deletionPolicy: Orphan, suspend: false",
		},
		"the account is passed on":     {"serviceAccountName: a", "BundleRelease", "", "serviceAccountName: a, suspend: false"},
		"no account leaves the choice": {"", "ModuleRelease", "serviceAccountName: b", "serviceAccountName: b, suspend: false"},
	} {
		children, err := declare(t, c.parent, "{kind: "+c.kind+", spec: {"+c.spec+"}}")
		require.NoError(t, err, why)
		spec, err := json.Marshal(children[0].Object["spec"])
		require.NoError(t, err, why)
		require.YAMLEq(t, "{"+c.want+"}", string(spec), why)
	}
}

func TestWhichDeclarationsAreRefused(t *testing.T) {
	for why, declared := range map[string]string{
		"another namespace":           "{kind: ModuleRelease, metadata: {namespace: other}, spec: {}}",
		"another apiVersion":          "{apiVersion: v1, kind: ModuleRelease, spec: {}}",
		"a revision":                  "{kind: ModuleRelease, spec: {revision: {id: a}}}",
		"a label of the hub's":        "{kind: ModuleRelease, metadata: {labels: {tideway.dev/bundle-release: a}}, spec: {}}",
		"an annotation of the hub's":  "{kind: ModuleRelease, metadata: {annotations: {tideway.dev/retired: 'true'}}, spec: {}}",
		"no spec":                     "{kind: ModuleRelease}",
		"a misspelt field":            "{kind: ModuleRelease, spec: {prnue: true}}",
		"a field of the wrong type":   "{kind: ModuleRelease, spec: {prune: maybe}}",
		"another account":             "{kind: ModuleRelease, spec: {serviceAccountName: admin}}",
		"another account in a module": "{kind: BundleRelease, spec: {modules: [{serviceAccountName: admin}]}}",
		"the same name twice":         "{kind: ModuleRelease, spec: {}}, {kind: ModuleRelease, metadata: {name: parent}, spec: {}}",
	} {
		_, err := declare(t, "serviceAccountName: deployer", declared)
		require.Equal(t, v1alpha1.InvalidDeclarationReason, reasonOf(err), why)
	}
}

func TestAChildBelongsToItsParentAndItsDigestFollowsItsDeclaration(t *testing.T) {
	child := func(fields string) *unstructured.Unstructured {
		children, err := declare(t, "", "{kind: ModuleRelease, "+fields+"}")
		require.NoError(t, err)
		return children[0]
	}
	digest := func(fields string) string { return child(fields).GetAnnotations()[DeclarationAnnotation] }

	forged := child("metadata: {ownerReferences: [{name: stranger}]}, spec: {}")
	require.Equal(t, "team/parent", forged.GetNamespace()+"/"+forged.GetName())
	require.Equal(t, "parent", forged.GetLabels()[v1alpha1.DeclaredByLabel])
	require.Equal(t, "parent", forged.GetOwnerReferences()[0].Name)
	require.Equal(t, digest("spec: {}"), digest("spec: {}, values: {a: 1}"), "other top-level fields are dropped")
	require.NotEqual(t, digest("spec: {}"), digest("spec: {prune: false}"))
}

func TestAStoredSpecMatchesItsDeclaration(t *testing.T) {
	for why, c := range map[string]struct {
		stored, declared string
		want             bool
	}{
		"defaults are no difference":    {"interval: 5m, releaseName: a", "releaseName: a", true},
		"nor is a duration's spelling":  {"interval: 60s", "interval: 1m", true},
		"a declared field was edited":   {"releaseName: b", "releaseName: a", false},
		"a declared field was removed":  {"", "releaseName: a", false},
		"a declared false is different": {"prune: true", "prune: false", false},
	} {
		stored := fromYAML[v1alpha1.ModuleRelease](t, "spec: {"+c.stored+"}")
		declared := fromYAML[unstructured.Unstructured](t, "{kind: ModuleRelease, spec: {"+c.declared+"}}")
		require.Equal(t, c.want, SpecMatches(stored, declared), why)
	}
}

func TestWhichReleasesAreDependedOn(t *testing.T) {
	for why, c := range map[string]struct {
		dependsOn map[string]string
		want      []string
	}{
		"a chain":                     {map[string]string{"web": "{name: db}", "db": "{name: disk}"}, []string{"db", "disk"}},
		"a Release of the same name":  {map[string]string{"web": "{kind: Release, name: db}", "db": ""}, nil},
		"a cycle must stay deletable": {map[string]string{"a": "{name: b}", "b": "{name: a}"}, nil},
	} {
		var releases []*v1alpha1.ModuleRelease
		for name, dependsOn := range c.dependsOn {
			releases = append(releases, fromYAML[v1alpha1.ModuleRelease](t, "{metadata: {name: "+name+"}, spec: {dependsOn: ["+dependsOn+"]}}"))
		}
		require.ElementsMatch(t, c.want, sets.List(DependedOn(releases)), why)
	}
}

package blueprint

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/manifest"
)

func TestLayersFollowTheCRDsAndTheDeadlineIsTheLongestChain(t *testing.T) {
	desired, err := resolve(t, `{sources: [{name: s, crds: [a, b]}], kustomizations: [
		{name: top, source: s, dependsOn: [slow, quick], timeout: 1m},
		{name: slow, source: s, timeout: 1h},
		{name: quick, source: s, timeout: 1s},
		{name: hook, source: s, destroyOnly: true, dependsOn: [top], timeout: 1s, wait: false}]}`)
	require.NoError(t, err)
	var order []string
	for _, layer := range desired.layers {
		order = append(order, layer.name())
	}
	require.Equal(t, []string{"s-crds", "s-crds-2", "quick", "slow", "top", "hook"}, order)
	require.Equal(t, []string{"s-crds", "s-crds-2"}, desired.layers[2].dependencies())
	require.Equal(t, 5*time.Minute+time.Hour+time.Minute, longestTimeoutChain(desired.regularLayers()))
	require.Equal(t, 30*time.Second, longestTimeoutChain(desired.hookLayers()), "Flux uses no shorter timeout")

	hook := desired.layerObject(desired.hookLayers()[0]).Object
	require.True(t, manifest.Get[bool](hook, "spec", "wait"), "a hook is waited for despite wait: false")
	crds := desired.layerObject(desired.layers[0]).Object
	require.Equal(t, "Orphan", manifest.Get[string](crds, "spec", "deletionPolicy"), "CRDs are never deleted")
}

func TestAnInvalidBlueprintIsRefusedWithItsCulprit(t *testing.T) {
	const invalid = v1alpha1.InvalidDeclarationReason
	for name, c := range map[string]struct{ spec, reason, culprit string }{
		"a cycle": {
			"kustomizations: [{name: a, source: s, dependsOn: [b]}, {name: b, source: s, dependsOn: [a]}]",
			v1alpha1.DependencyCycleReason, "a -> b -> a",
		},
		"an unknown source":     {"kustomizations: [{name: a, source: typo}]", invalid, "typo"},
		"an unknown dependency": {"kustomizations: [{name: a, source: s, dependsOn: [typo]}]", invalid, "typo"},
		"a regular layer that depends on a hook": {
			"kustomizations: [{name: a, source: s, dependsOn: [backup]}, {name: backup, source: s, destroyOnly: true}]", invalid, "backup",
		},
		"a layer named like the layer of the CRDs":   {"kustomizations: [{name: s-crds, source: s}]", invalid, "s-crds"},
		"a Secret named like a source's credentials": {"secrets: [{name: s-credentials}]", invalid, "s-credentials"},
		"an invalid label":                           {"kustomizations: [{name: a, source: s, labels: {a: b c}}]", invalid, "spec.kustomizations[a].labels"},
		"an invalid variable name":                   {"kustomizations: [{name: a, source: s, substitutions: {a-b: c}}]", invalid, "a-b"},
		"an invalid ConfigMap name":                  {"configMaps: {Upper: {}}", invalid, "Upper"},
		"an invalid ConfigMap key":                   {"configMaps: {a: {b/c: d}}", invalid, "b/c"},
		"a label that the cluster lacks": {
			`configMaps: {a: {b: "${cluster.labels.rack}"}}`, v1alpha1.InvalidValuesReason, "${cluster.labels.rack}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := resolve(t, "{sources: [{name: s, crds: [a], secretRef: {name: a}}], "+c.spec+"}")
			require.Equal(t, c.reason, reasonOf(err))
			require.ErrorContains(t, err, c.culprit)
		})
	}
}

func TestNewConfigMapDataChangesTheLayersThatReadIt(t *testing.T) {
	variables := func(value string) map[string]string {
		desired, err := resolve(t, `{sources: [{name: s}], configMaps: {facts: {a: "`+value+`"}}, kustomizations: [
			{name: a, source: s, substitutions: {name: "${cluster.name}"}, substituteFrom: [{kind: ConfigMap, name: facts}]},
			{name: b, source: s}]}`)
		require.NoError(t, err)
		require.Nil(t, desired.postBuild(desired.layers[1]), "a layer without variables gets no substitution")
		return desired.postBuild(desired.layers[0]).Substitute
	}
	require.Equal(t, "east", variables("a")["name"])
	require.Equal(t, variables("a"), variables("${cluster.labels.zone}"))
	require.NotEqual(t, variables("a"), variables("b"))
}

func TestOwnerOf(t *testing.T) {
	for name, c := range map[string]struct{ name, parent, want string }{
		"a Blueprint without a parent owns under its own name":  {name: "base", want: "base"},
		"a per-cluster Blueprint owns under its parent's name":  {name: ChildName("fleet", "east"), parent: "fleet", want: "fleet"},
		"a copy with the parent's label does not get its owner": {name: "copy", parent: "fleet", want: "copy"},
	} {
		t.Run(name, func(t *testing.T) {
			b := &v1alpha1.Blueprint{Spec: v1alpha1.BlueprintSpec{ClusterProviderRef: &v1alpha1.ClusterProviderReference{Name: "east"}}}
			b.Name = c.name
			b.Labels = map[string]string{v1alpha1.BlueprintLabel: c.parent}
			require.Equal(t, c.want, OwnerOf(b).Name)
		})
	}
}

package blueprint

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/manifest"
)

func designOf(t *testing.T, more, layers string) (*Design, error) {
	t.Helper()
	b := &v1alpha1.Blueprint{}
	require.NoError(t, yaml.UnmarshalStrict([]byte("{sources: [{name: s, crds: [a, b], secretRef: {name: a}}], "+more+" kustomizations: ["+layers+"]}"), &b.Spec))
	return DesignFor(b, &v1alpha1.ClusterProvider{}, "")
}

func TestLayersFollowTheCRDsAndTheDeadlineIsTheLongestChain(t *testing.T) {
	d, err := designOf(t, "", `{name: top, source: s, dependsOn: [slow, quick], timeout: 1m}, {name: slow, source: s, timeout: 1h}, {name: quick, source: s, timeout: 1s},
		{name: hook, source: s, destroyOnly: true, dependsOn: [top], timeout: 1s, wait: false}`)
	require.NoError(t, err)
	var order []string
	for _, l := range d.layers {
		order = append(order, l.name())
	}
	require.Equal(t, []string{"s-crds", "s-crds-2", "quick", "slow", "top", "hook"}, order)
	require.Equal(t, []string{"s-crds", "s-crds-2"}, d.layers[2].dependencies())
	require.Equal(t, 5*time.Minute+time.Hour+time.Minute, longestChain(d.standing()))
	require.Equal(t, 30*time.Second, longestChain(d.hooks()), "Flux takes no less")
	require.True(t, manifest.Get[bool](d.layerObject(d.hooks()[0]).Object, "spec", "wait"), "else nothing would wait for a last backup")
}

func TestWhatIsWrongWithABlueprintIsNamed(t *testing.T) {
	for cause, c := range map[string]struct{ more, layers string }{
		"a -> b -> a":                       {layers: "{name: a, source: s, dependsOn: [b]}, {name: b, source: s, dependsOn: [a]}"},
		"the source t, which is not in":     {layers: "{name: a, source: t}"},
		"depends on b, which is no layer":   {layers: "{name: a, source: s, dependsOn: [b]}"},
		"applied only on deletion":          {layers: "{name: a, source: s, dependsOn: [b]}, {name: b, source: s, destroyOnly: true}"},
		"a source's crds become":            {layers: "{name: s-crds, source: s}"},
		"a source's credentials":            {more: "secrets: [{name: s-credentials}],"},
		"spec.kustomizations[a].labels":     {layers: "{name: a, source: s, labels: {a: b c}}"},
		"starts with no digit":              {layers: "{name: a, source: s, substitutions: {a-b: c}}"},
		`spec.configMaps: Invalid value: "`: {more: "configMaps: {A: {}},"},
		"a valid config key":                {more: "configMaps: {a: {b/c: d}},"},
		"${cluster.labels.zone} is neither": {more: `configMaps: {a: {b: "${cluster.labels.zone}"}},`},
	} {
		_, err := designOf(t, c.more, c.layers)
		require.ErrorContains(t, err, cause)
		require.False(t, passes(err))
	}
}

func TestWhatNeedsApproval(t *testing.T) {
	at := func(tag string) []sourceRecord { return []sourceRecord{{Name: "s", Ref: v1alpha1.SourceRef{Tag: tag}}} }
	for why, c := range map[string]struct {
		marker                 marker
		prunes                 []string
		orphaned, upgrade, ask bool
	}{
		"a first install":                        {},
		"one that finds layers to prune":         {prunes: []string{"a"}, upgrade: true, ask: true},
		"an edit during a first install":         {marker: marker{Target: at("2")}, prunes: []string{"a"}},
		"an edit in place":                       {marker: marker{Applied: at("2")}, prunes: []string{"a"}},
		"one of what has been orphaned":          {marker: marker{Applied: at("2")}, prunes: []string{"a"}, orphaned: true, upgrade: true, ask: true},
		"an upgrade that prunes nothing":         {marker: marker{Applied: at("1")}, upgrade: true},
		"an upgrade that prunes":                 {marker: marker{Applied: at("1")}, prunes: []string{"a"}, upgrade: true, ask: true},
		"one that has pruned half":               {marker: marker{Applied: at("1"), Target: at("2"), Approved: []string{"a", "b"}}, prunes: []string{"a"}, upgrade: true},
		"one that comes to prune more":           {marker: marker{Applied: at("1"), Target: at("2"), Approved: []string{"a"}}, prunes: []string{"a", "b"}, upgrade: true, ask: true},
		"the way back from one that is half-way": {marker: marker{Applied: at("2"), Target: at("3"), Approved: []string{"a"}}, prunes: []string{"a"}, upgrade: true, ask: true},
	} {
		upgrade := c.marker.upgrade(at("2"), c.prunes, c.orphaned)
		require.Equal(t, c.upgrade, upgrade != nil, why)
		require.Equal(t, c.ask, upgrade != nil && upgrade.Approval != "", why)
	}
	approval := func(to string, prunes ...string) string {
		return marker{Applied: at("1")}.upgrade(at(to), prunes, false).Approval
	}
	require.NotContains(t, []string{approval("3", "a"), approval("2", "a", "b")}, approval("2", "a"), "an approval is for one upgrade and what it prunes")
}

func TestTheKeysOfARegistryMakeAPullSecret(t *testing.T) {
	content := func(pairs ...string) (*corev1.Secret, error) {
		original := &corev1.Secret{Data: map[string][]byte{}}
		for pair := range slices.Chunk(pairs, 2) {
			original.Data[pair[0]] = []byte(pair[1])
		}
		return contentOf(original)
	}
	login, err := content("docker-username", "a", "docker-password", `"`)
	require.NoError(t, err)
	require.Len(t, login.Data, 1)
	require.JSONEq(t, `{"auths": {"https://index.docker.io/v1/": {"username": "a", "password": "\"", "auth": "YToi"}}}`, string(login.Data[".dockerconfigjson"]))
	config, err := content(".dockerconfigjson", "{}")
	require.NoError(t, err)
	require.Equal(t, corev1.SecretTypeDockerConfigJson, config.Type)

	_, err = content("docker-username", "a")
	require.ErrorContains(t, err, "add the other")
	_, err = content(".dockerconfigjson", "hunter2")
	require.EqualError(t, err, "has a .dockerconfigjson that is not JSON: correct it")
}

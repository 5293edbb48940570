package blueprint

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/spoke/apply"
)

func TestPlanTeardown(t *testing.T) {
	const keptOnCluster = `metadata: {annotations: {tideway.dev/kept: "true"}}`
	for name, c := range map[string]struct {
		declared, live []string
		marker         platformMarker
		kept, removed  []string
	}{
		"dependents go first": {
			live: []string{"a " + dependsOn("b"), "b " + dependsOn("c"), "c"}, removed: []string{"a", "b", "c"},
		},
		"hooks go before all others": {
			declared: []string{"backup destroyOnly: true", "web"}, live: []string{"backup", "web"}, removed: []string{"backup", "web"},
		},
		"a dependency that an unfinished edit has dropped still orders the layers": {
			live: []string{"a", "b"}, marker: platformMarker{Needed: map[string][]string{"a": {"b"}}}, removed: []string{"a", "b"},
		},
		"a dropped dependency that would form a cycle is ignored": {
			live:   []string{"a " + dependsOn("b"), "b"},
			marker: platformMarker{Needed: map[string][]string{"b": {"a"}}}, removed: []string{"a", "b"},
		},
		"a cycle on the cluster loses no layer": {
			live: []string{"a " + dependsOn("b"), "b " + dependsOn("a")}, removed: []string{"b", "a"},
		},
		"a kept layer keeps its declared, live and dropped dependencies": {
			declared: []string{"db destroy: false, dependsOn: [a]", "a"},
			live:     []string{"db " + dependsOn("b"), "a", "b", "c", "web " + dependsOn("db")},
			marker:   platformMarker{Needed: map[string][]string{"db": {"c"}}},
			kept:     []string{"a", "b", "c", "db"}, removed: []string{"web"},
		},
		"an undeclared layer is kept by its annotation": {live: []string{"db " + keptOnCluster}, kept: []string{"db"}},
		"the spec overrides the annotation":             {declared: []string{"db"}, live: []string{"db " + keptOnCluster}, removed: []string{"db"}},
		"a layer whose removal has begun is not kept": {
			declared: []string{"db destroy: false"}, live: []string{"db"},
			marker: platformMarker{Removing: &layerRemoval{Layer: "db"}}, removed: []string{"db"},
		},
		"a layer that was never installed keeps nothing": {
			declared: []string{"db destroy: false, dependsOn: [a]", "a"}, live: []string{"a"}, removed: []string{"a"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan := planTeardown(declare(t, c.declared...).layers, onCluster(t, c.live...), &c.marker)
			require.ElementsMatch(t, c.kept, sets.List(plan.kept))
			require.Equal(t, c.removed, plan.removalOrder)
		})
	}
}

func TestNeededByLayers(t *testing.T) {
	live := onCluster(t,
		`plain spec: {sourceRef: {kind: GitRepository, name: s}, postBuild: {substituteFrom: [{kind: ConfigMap, name: facts}]}},
			status: {inventory: {entries: [{id: web_a_apps_Deployment, v: v1}]}}`,
		"helm status: {inventory: {entries: [{id: web_a_helm.toolkit.fluxcd.io_HelmRelease, v: v2}]}}",
	)
	for name, c := range map[string]struct {
		layer  string
		object apply.Ref
		want   bool
	}{
		"its source":                                {"plain", refTo(gitKind, testNamespace, "s"), true},
		"its source's credentials":                  {"plain", refTo(secretKind, testNamespace, "s-credentials"), true},
		"a ConfigMap with its variables":            {"plain", refTo(configMapKind, testNamespace, "facts"), true},
		"a Secret beside its objects":               {"plain", refTo(secretKind, "web", "db"), true},
		"not a Secret elsewhere":                    {"plain", refTo(secretKind, "dns", "db"), false},
		"not another source":                        {"plain", refTo(gitKind, testNamespace, "t"), false},
		"with a HelmRelease, a Secret anywhere":     {"helm", refTo(secretKind, "dns", "db"), true},
		"with a HelmRelease, still no other source": {"helm", refTo(gitKind, testNamespace, "t"), false},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, neededByLayers(sets.New(c.layer), live, testNamespace)(c.object.ResourceID))
		})
	}
}

func TestOutlivesPlatform(t *testing.T) {
	of := func(layer string) string {
		return "labels: {" + fluxNameLabel + ": " + layer + ", " + fluxNamespaceLabel + ": infra}"
	}
	for name, c := range map[string]struct {
		object string
		want   bool
	}{
		"an object made by hand":                  {"{kind: Role, metadata: {name: a}}", true},
		"an object of another Kustomization":      {"{kind: Role, metadata: {" + of("theirs") + "}}", true},
		"an object that its layer does not prune": {"{kind: Role, metadata: {" + of("ours") + ", annotations: {" + fluxPruneKey + ": disabled}}}", true},
		"not an object that its layer prunes":     {"{kind: Role, metadata: {" + of("ours") + "}}", false},
		"not an object with an owner":             {"{kind: Pod, metadata: {ownerReferences: [{name: a}]}}", false},
		"not an Event":                            {"{kind: Event, metadata: {name: a}}", false},
		"not the default ServiceAccount":          {"{kind: ServiceAccount, metadata: {name: default}}", false},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, outlivesPlatform(parseObject(t, c.object), onCluster(t, "ours"), testNamespace))
		})
	}
}

func TestChooseHookScope(t *testing.T) {
	v1, v2 := sourcesAt("1"), sourcesAt("2")
	for name, c := range map[string]struct {
		marker        platformMarker
		sourceMissing bool
		want          hookScope
	}{
		"a platform that is up to date gets renewed Secrets": {marker: platformMarker{Applied: v2, DeletedAt: digest(v2)}, want: hooksAndConfiguration},
		"an upgrade that has not begun stays out":            {marker: platformMarker{Applied: v1, DeletedAt: digest(v2)}, want: hooksOnly},
		"an upgrade that has begun is finished":              {marker: platformMarker{Applied: v1, Target: v2, DeletedAt: digest(v2)}, want: wholeSpec},
		"sources edited during the teardown are applied":     {marker: platformMarker{Applied: v1, DeletedAt: digest(v1)}, want: wholeSpec},
		"a hook's missing source is applied": {
			marker: platformMarker{Applied: v1, DeletedAt: digest(v2)}, sourceMissing: true, want: wholeSpec,
		},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, chooseHookScope(&c.marker, v2, c.sourceMissing))
		})
	}
}

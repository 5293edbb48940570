package blueprint

import (
	"strings"
	"testing"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/manifest"
)

// testNamespace holds the Blueprint on the hub, and Flux's objects on the spoke.
const testNamespace = "infra"

// resolve resolves a Blueprint with the given spec, in YAML, for the cluster east with the label zone=a.
func resolve(t *testing.T, spec string) (*DesiredPlatform, error) {
	t.Helper()
	b := &v1alpha1.Blueprint{}
	b.Namespace = testNamespace
	b.Name = "base"
	require.NoError(t, yaml.UnmarshalStrict([]byte(spec), &b.Spec))
	provider := &v1alpha1.ClusterProvider{}
	provider.Name = "east"
	provider.Labels = map[string]string{"zone": "a"}
	return Resolve(b, provider, "")
}

// declare returns a Blueprint with the source s at the tag 2. Each layer is its name, and perhaps more fields in YAML's flow style.
func declare(t *testing.T, layers ...string) *DesiredPlatform {
	t.Helper()
	var entries []string
	for _, layer := range layers {
		name, more, _ := strings.Cut(layer, " ")
		entries = append(entries, "{name: "+name+", source: s, "+more+"}")
	}
	desired, err := resolve(t, `{sources: [{name: s, ref: {tag: "2"}}], kustomizations: [`+strings.Join(entries, ", ")+"]}")
	require.NoError(t, err)
	return desired
}

// sourcesAt returns the marker's record of the source s at a tag.
func sourcesAt(tag string) []sourceRecord {
	return []sourceRecord{{Name: "s", Ref: v1alpha1.SourceRef{Tag: tag}}}
}

func parseObject(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	fields, err := manifest.Decode(data)
	require.NoError(t, err)
	return &unstructured.Unstructured{Object: fields}
}

// onCluster returns Kustomizations at generation 1. Each is its name, and perhaps its top-level fields in YAML's flow style.
func onCluster(t *testing.T, layers ...string) liveLayers {
	t.Helper()
	live := liveLayers{}
	for _, layer := range layers {
		name, more, _ := strings.Cut(layer, " ")
		object := parseObject(t, "{kind: "+kustomizev1.KustomizationKind+", "+more+"}")
		object.SetName(name)
		object.SetNamespace(testNamespace)
		object.SetGeneration(1)
		require.NoError(t, live.update(object))
	}
	return live
}

// dependsOn returns the spec of a Kustomization with these dependencies, for onCluster.
func dependsOn(names ...string) string {
	return "spec: {dependsOn: [{name: " + strings.Join(names, "}, {name: ") + "}]}"
}

// readyIs returns the conditions of an object at generation 1, as a field of its status.
func readyIs(status, reason string) string {
	return `conditions: [{type: Ready, observedGeneration: 1, message: from Flux, status: "` + status + `", reason: "` + reason + `"}]`
}

// bracketed stands in for the redactor, and shows what has been passed through it.
func bracketed(text string) string { return "<" + text + ">" }

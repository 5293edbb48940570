package kustomize

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/spoke/manifest"
)

func TestNameBeforeHash(t *testing.T) {
	for _, c := range []struct{ why, name, want string }{
		{"a hash is cut off after its dash", "my-config-bdg947hgcc", "my-config-"},
		{"an ordinary word of ten letters is no hash", "my-production", ""},
		{"a hash has exactly ten characters", "config-bdg947hgc", ""},
		{"a hash needs a name before it", "-bdg947hgcc", ""},
	} {
		t.Run(c.why, func(t *testing.T) { require.Equal(t, c.want, NameBeforeHash(c.name)) })
	}
}

func TestReferencesToGeneratedObjectsAreRewritten(t *testing.T) {
	b := renderRoot(t, repoWith(t,
		fileContents{rootFile: "namespace: shop\nnamePrefix: eu-\nconfigMapGenerator: [{name: cfg, literals: [k=v]}]"}))
	const stale = "eu-cfg-2222222222"
	current := objectNamed(t, b, "eu-cfg").Name
	for _, c := range []struct {
		why                        string
		build                      *Build
		namespace, reference       string
		wantRehashed, wantStripped string
	}{
		{"an older hash refers to the generator", b, "shop", stale, current, "cfg"},
		{"a cluster-scoped object may refer to any namespace", b, "", stale, current, "cfg"},
		{"an object in another namespace cannot refer to the generator", b, "other", stale, stale, stale},
		{"another name with a hash stays", b, "shop", "x-2222222222", "x-2222222222", "x-2222222222"},
		{"a plain document has no build", nil, "shop", stale, stale, stale},
	} {
		t.Run(c.why, func(t *testing.T) {
			// The object's own name is never a reference.
			objectWith := func(reference string) manifest.Fields {
				return parseFields(t, "{metadata: {name: "+stale+"}, volumes: [{configMap: "+reference+"}]}")
			}
			rehashed, stripped := objectWith(c.reference), objectWith(c.reference)
			c.build.UseBuildHashes(rehashed, c.namespace)
			c.build.StripHashes(stripped, c.namespace)
			require.Equal(t, objectWith(c.wantRehashed), rehashed)
			require.Equal(t, objectWith(c.wantStripped), stripped)
		})
	}
}

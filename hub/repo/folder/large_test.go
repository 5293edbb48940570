package folder

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/spoke"
)

// manyDeployments is enough for a kustomization to be rendered in parts.
const manyDeployments = 50

func TestALargeKustomizationGetsTheSameSmallEdits(t *testing.T) {
	const inDocument = "-  replicas: 2\n+  replicas: 5\n"
	wantedEdits := map[string]string{
		"files":       "app/web-7.yaml\n" + inDocument,
		"one-file":    "app/all.yaml\n" + inDocument,
		"directories": "app/web-7/web.yaml\n" + inDocument,
		"prefix":      "app/web-7.yaml\n" + inDocument,
		"images":      "app/web-7.yaml\n" + inDocument,
		"overlay":     "+  replicas: 5\n",
		"replicas":    "app/kustomization.yaml\n-- {name: web-7, count: 2}\n+- {name: web-7, count: 5}\n",
		"patches":     "app/kustomization.yaml\n-      replicas: 2\n+      replicas: 5\n",
	}
	for _, shape := range slices.Sorted(maps.Keys(largeKustomizations)) {
		t.Run(shape, func(t *testing.T) {
			k := largeKustomizations[shape]
			f := newTestFolder(t, "app", k.files(manyDeployments))
			require.Empty(t, f.write(k.object(7)))
			require.Contains(t, f.write(k.object(7, "replicas: 2", "replicas: 5")), wantedEdits[shape])
			require.NotEmpty(t, f.mirror(spoke.Create, k.object(100), k.object(101)))
			require.NotEmpty(t, f.remove(k.object(8), k.object(9), k.object(100)))
			require.Empty(t, f.Index.Problems())
			require.Empty(t, f.Index.builds["app/kustomization.yaml"].WhyWhole)
			require.True(t, f.Index.Describes(liveObjectOf(t, k.object(101)).Identity()))
			require.False(t, f.Index.Describes(liveObjectOf(t, k.object(8)).Identity()))
		})
	}
}

func TestAnIndexForgetsAnOutsideOverlayThatIsRemoved(t *testing.T) {
	const overlay = "overlay/kustomization.yaml"
	k := largeKustomization{dir: "app"}
	files := k.files(1)
	without := newTestFolder(t, "app", files)
	files[overlay] = "resources: [../app]\n"
	f := newTestFolder(t, "app", files)
	require.NotEmpty(t, f.write(k.object(0, "replicas: 2", "replicas: 5")))
	require.Contains(t, f.Index.renderers, overlay)

	_, err := f.Index.Update(without.Repo)
	require.NoError(t, err)
	require.NotContains(t, f.Index.renderers, overlay)
	require.NotContains(t, f.Index.lastRendered, overlay)
}

func TestEditsThatNeedPatchesAreMadeTogetherAndRefusedOneByOne(t *testing.T) {
	k := largeKustomization{dir: "base", root: "images: [{name: shop/proxy, newTag: '1.0'}]\n"}
	f := newTestFolder(t, "app", k.files(manyDeployments))
	var texts []string
	for i := range 6 {
		texts = append(texts, k.object(i, "replicas: 2", "replicas: 5"))
	}
	// This change needs a patch that keeps the order of the containers.
	texts = append(texts, k.object(6, "        image: shop/proxy:1.0\n", "        image: shop/proxy:1.0\n        args: [--fast]\n"))
	// All Deployments share the entry for this image.
	plan := f.plan(spoke.Update, append(texts, k.object(7, "proxy:1.0", "proxy:2.0"))...)
	require.Len(t, plan.Refused, 1)
	require.Equal(t, "web-7", plan.Refused[0].Object.Name)
	require.Contains(t, plan.Refused[0].Cause.Message, "the edit would change Deployment shop/web-")
	require.Len(t, plan.Edits, len(texts))
	f.commitEdits("app", plan.Files)
	require.Empty(t, f.write(texts...))

	// Back in their old state, the objects need their patches no more.
	for i := range texts {
		require.Contains(t, f.paths(), fmt.Sprintf("app/shop-deployment-web-%d.patch.yaml", i))
		texts[i] = k.object(i)
	}
	f.write(texts...)
	require.Equal(t, k.files(manyDeployments)["app/kustomization.yaml"], f.read("app/kustomization.yaml"))
}

func TestAnImageThatAllObjectsShareIsChangedOnce(t *testing.T) {
	k := largeKustomization{dir: "app", root: "images: [{name: shop/proxy, newTag: '1.0'}]\n"}
	f := newTestFolder(t, "app", k.files(manyDeployments))
	var texts []string
	for i := range manyDeployments {
		texts = append(texts, k.object(i, "proxy:1.0", "proxy:2.0"))
	}
	plan := f.plan(spoke.Update, texts...)
	require.Empty(t, plan.Refused)
	require.Len(t, plan.Files, 1)
	require.Len(t, plan.Edits, manyDeployments)
}

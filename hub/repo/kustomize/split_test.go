package kustomize

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/document"
)

// numbered repeats a text, with # replaced by each number below count.
func numbered(count int, text string) string {
	var all strings.Builder
	for i := range count {
		all.WriteString(strings.ReplaceAll(text, "#", fmt.Sprint(i)))
	}
	return all.String()
}

// manyConfigMaps returns a root with the given fields and one file of ConfigMaps.
func manyConfigMaps(count int, root string) fileContents {
	return fileContents{
		rootFile:       "resources: [all.yaml]\n" + root,
		"app/all.yaml": numbered(count, "---\n"+configMap("c-#")+"  labels: {app: a-#}\n"),
	}
}

func traceBuild(t *testing.T, files fileContents) *tracer {
	t.Helper()
	loader := newTreeLoader(newBuildFS(NewRenderer(rootFile), repoWith(t, files), &document.ParseCache{}, withinLayer))
	_, err := loader.load(nil, "app", "", false)
	require.NoError(t, err)
	traced, err := trace(loader.buildFS, loader.layers)
	require.NoError(t, err)
	return traced
}

func TestCommonLayoutsAreSplitIntoPartsOfTheUsualSize(t *testing.T) {
	overlays := fileContents{
		rootFile:                  "namePrefix: eu-\nresources:\n" + numbered(100, "- ../overlay-#\n"),
		"base/kustomization.yaml": "resources: [web.yaml]\nconfigMapGenerator: [{name: settings}]",
		"base/web.yaml":           web + "        envFrom: [{configMapRef: {name: settings}}]\n",
	}
	for i := range 100 {
		overlays[fmt.Sprintf("overlay-%d/kustomization.yaml", i)] = fmt.Sprintf("resources: [../base]\nnamePrefix: o%d-", i)
	}
	withBinding := manyConfigMaps(200, "transformers: ['{apiVersion: builtin, kind: NamespaceTransformer, metadata: {name: t, namespace: shop}}']")
	withBinding["app/all.yaml"] += "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}\n---\n" +
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: a}, subjects: [{kind: ServiceAccount, name: a}]}"
	const patch = "patch: '{kind: ConfigMap, metadata: {name: any}, data: {k#: v}}'"

	for _, c := range []struct {
		why             string
		files           fileContents
		maxTransformers int
	}{
		{"overlays with prefixes share a base", overlays, 0},
		{"a NamespaceTransformer moves a RoleBinding", withBinding, 0},
		{"patches select by label", manyConfigMaps(200, "patches:\n"+numbered(100, "- {target: {labelSelector: app=a-#}, "+patch+"}\n")), 11},
		{"patches apply to all objects", manyConfigMaps(200, "patches:\n"+numbered(100, "- {target: {kind: ConfigMap}, "+patch+"}\n")), 100},
	} {
		t.Run(c.why, func(t *testing.T) {
			parts, err := traceBuild(t, c.files).split()
			require.NoError(t, err)
			require.Less(t, len(parts), 25)
			for _, p := range parts {
				require.Less(t, len(p.items), 60)
				require.LessOrEqual(t, p.transformers, c.maxTransformers)
			}
		})
	}
}

func TestTracingCountsWhatItKeepsForEachPairOfAnObjectAndAnEntry(t *testing.T) {
	const plugin = "transformers: ['{apiVersion: builtin, metadata: {name: t}, "
	links := func(root string) int { return traceBuild(t, manyConfigMaps(50, root)).links }
	for _, root := range []string{
		"vars: [{name: A, objref: {kind: ConfigMap}}]",
		"replacements: [{source: {kind: ConfigMap}}]",
		"labels: [{pairs: {a: b}}]",
		plugin + "kind: ReplicaCountTransformer}']",
		plugin + "kind: ImageTagTransformer}']",
	} {
		require.GreaterOrEqual(t, links(root)-links(""), 50, root)
	}
}

func TestABuildThatIsTooLargeToRenderWholeSaysWhyItIsNotSplit(t *testing.T) {
	const (
		whole     = "buildMetadata: [transformerAnnotations]\n"
		patchAll  = "- {target: {kind: ConfigMap}, path: patch.yaml}\n"
		whyWhole  = "cannot be rendered in parts because buildMetadata has transformerAnnotations"
		ownSchema = "openapi: {path: schema.json}\n"
	)
	for _, c := range []struct{ why, root, want string }{
		{"a large patch counts for each object", whole + "patches:\n" + patchAll, "more than 64 MiB"},
		{"entries count for each object", whole + "images:\n" + numbered(2000, "- {name: i#}\n"), "more than 1000000 pairs"},
		{"all other runs wait for a run with its own schema", whole + ownSchema + "images:\n" + numbered(500, "- {name: i#}\n"), "sets openapi and has more than 200000 pairs"},
	} {
		t.Run(c.why, func(t *testing.T) {
			files := manyConfigMaps(501, c.root)
			files["app/patch.yaml"] = configMap("any") + "data: {k: " + strings.Repeat("x", 200_000) + "}\n"
			files["app/schema.json"] = "{}"
			b := renderRoot(t, repoWith(t, files))
			require.True(t, b.Failed)
			require.Contains(t, b.Incomplete.Cause, c.want)
			require.Contains(t, b.Incomplete.Cause, whyWhole)
		})
	}
}

func TestABuildFailsOnceItsObjectsAreTooLargeTogether(t *testing.T) {
	f := newBuildFS(NewRenderer(rootFile), repoWith(t, manyConfigMaps(60, "")), &document.ParseCache{}, withinLayer)
	f.renderedBytes = maxRenderedBytes - 1000
	b, err := f.result(newTreeLoader(f).renderInParts(NoVeto))
	require.NoError(t, err)
	require.True(t, b.Failed)
	require.Contains(t, b.Incomplete.Cause, "renders more than 128 MiB")
	require.Empty(t, f.renderer.parts.current)
}

func TestASmallBuildKeepsNoDocuments(t *testing.T) {
	r := NewRenderer(rootFile)
	b, err := r.Render(repoWith(t, manyConfigMaps(3, "")), &document.ParseCache{}, NoVeto)
	require.NoError(t, err)
	require.NotEmpty(t, b.WhyWhole)
	require.Empty(t, r.files.last["app/all.yaml"].documents)
}

func TestPartsThatAllHaveManyPluginsAreNotKept(t *testing.T) {
	files := manyConfigMaps(500, "transformers: [plugins.yaml]")
	files["app/plugins.yaml"] = numbered(5000, "---\n{apiVersion: builtin, kind: ReplacementTransformer, metadata: {name: t#}}\n")
	_, err := traceBuild(t, files).split()
	require.ErrorIs(t, err, errEntangled)
}

// Kustomize takes a lone candidate for a reference whatever its prefix, and none of several candidates with other prefixes.
func TestAPartKeepsEnoughCandidatesWithOtherPrefixes(t *testing.T) {
	files := fileContents{
		rootFile:                  "resources:\n- ../own\n" + numbered(4, "- ../overlay-#\n"),
		"base/kustomization.yaml": "resources: [settings.yaml]",
		"base/settings.yaml":      configMap("settings"),
		"own/kustomization.yaml":  "namePrefix: own-\nresources: [web.yaml]",
		"own/web.yaml":            web + "        envFrom: [{configMapRef: {name: settings}}]\n",
	}
	for i := range 4 {
		files[fmt.Sprintf("overlay-%d/kustomization.yaml", i)] = fmt.Sprintf("resources: [../base]\nnamePrefix: o%d-", i)
	}
	want := kustomizeOutput(t, files)
	require.Contains(t, fmt.Sprint(want), `"configMapRef":{"name":"settings"}`)
	r := NewRenderer(rootFile)
	r.partSize = 1
	require.Equal(t, want, jsonByIdentity(renderOnlyInParts(t, r, repoWith(t, files))))
}

package kustomize

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/document"
)

const component = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n"

// graphOf returns the graph of a repository that has the given kustomization in each directory.
func graphOf(t *testing.T, byDir map[string]string) *Graph {
	t.Helper()
	files := fileContents{}
	for dir, content := range byDir {
		files[dir+"/kustomization.yaml"] = content
	}
	var g Graph
	_, _, err := g.Update(repoWith(t, files), &document.ParseCache{})
	require.NoError(t, err)
	return &g
}

func dirsOf(kustomizations []*Kustomization) (dirs []string) {
	for _, k := range kustomizations {
		dirs = append(dirs, k.Dir())
	}
	return dirs
}

func TestRoots(t *testing.T) {
	for _, c := range []struct {
		why   string
		byDir map[string]string
		want  []string
	}{
		{
			"a base is no root",
			map[string]string{"a": "resources: [../base]", "b": "bases: [../base]", "base": "resources: []"},
			[]string{"a", "b"},
		},
		{"an unused component is no root", map[string]string{"a": "resources: []", "part": component}, []string{"a"}},
		{"each member of a cycle is a root", map[string]string{"a": "resources: [../b]", "b": "resources: [../a]"}, []string{"a", "b"}},
		{
			"a cycle below a root is reported through that root",
			map[string]string{"a": "resources: [../b]", "b": "resources: [../a]", "top": "resources: [../a]"},
			[]string{"top"},
		},
		{"an unparsable kustomization is a root, so that it is reported", map[string]string{"a": "resources: ["}, []string{"a"}},
		{
			"a Flux Kustomization in a file of that name is no kustomization",
			map[string]string{"a": "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: a}}"},
			nil,
		},
	} {
		t.Run(c.why, func(t *testing.T) {
			g := graphOf(t, c.byDir)
			require.Equal(t, c.want, dirsOf(g.Roots(g.All())))
		})
	}
}

func TestSharedWith(t *testing.T) {
	const (
		base     = "resources: [web.yaml]"
		usesBase = "resources: [../base]"
		usesProd = "resources: [../prod]"
	)
	for _, c := range []struct {
		why   string
		byDir map[string]string
		file  string
		want  string
	}{
		{"a base of the root alone is not shared", map[string]string{}, "base/web.yaml", ""},
		{"a second overlay shares the base's files", map[string]string{"test": usesBase}, "base/web.yaml", "test"},
		{"a second overlay shares the base's kustomization", map[string]string{"test": usesBase}, "base/kustomization.yaml", "test"},
		{"a second overlay does not share the root's files", map[string]string{"test": usesBase}, "prod/kustomization.yaml", ""},
		{"the outermost overlay is named", map[string]string{"test": usesBase, "top": "resources: [../test]"}, "base/web.yaml", "top"},
		{"an unused component deploys nothing", map[string]string{"part": component + usesBase}, "base/web.yaml", ""},
		{"one overlay around the root is the same deployment", map[string]string{"eu": usesProd}, "base/web.yaml", ""},
		{"two overlays around the root share all of it", map[string]string{"eu": usesProd, "us": usesProd}, "prod/new.yaml", "eu and us"},
	} {
		t.Run(c.why, func(t *testing.T) {
			c.byDir["base"] = base
			c.byDir["prod"] = usesBase
			require.Equal(t, c.want, graphOf(t, c.byDir).SharedWith(&Kustomization{File: "prod/kustomization.yaml"}, c.file))
		})
	}
}

func TestTheGraphFollowsEveryKindOfReference(t *testing.T) {
	g := graphOf(t, map[string]string{
		"app": `resources: [../base, ../../outside]
components: [../part]
patches: [{path: patch.yaml}]
patchesStrategicMerge: [merge.yaml, '{kind: Inline}']
configMapGenerator: [{name: a, files: [key=data.txt], envs: [a.env]}]
`,
		"base":  "resources: [web.yaml, ../../below]",
		"part":  component,
		"other": "resources: [../base, ../../unneeded]",
	})
	require.Equal(t, []string{"app/a.env", "app/data.txt", "app/merge.yaml", "app/patch.yaml", "base", "base/web.yaml", "part"},
		sets.List(g.Reachable(g.InDir("app"))))
	require.Equal(t, []string{"app", "other"}, dirsOf(g.RootsUsing("base/web.yaml")))
	require.Equal(t, []string{"../outside", "../below"}, g.BasesOutsideRepository("app"))
}

func TestUpdateReportsWhatHasChanged(t *testing.T) {
	for _, c := range []struct {
		why, path, content   string
		kustomizationChanged bool
		wantUsers            []string
	}{
		{"a resource changes no reference", "app/web.yaml", web, false, []string{"app"}},
		{"an edited kustomization loses its old references", rootFile, "resources: []", true, nil},
		{"a removed kustomization loses its references", rootFile, removed, true, nil},
		{"a new kustomization adds references", "b/kustomization.yml", "resources: [../app/web.yaml]", true, []string{"app", "b"}},
	} {
		t.Run(c.why, func(t *testing.T) {
			var g Graph
			repo := repoWith(t, fileContents{rootFile: "resources: [web.yaml]", "README.md": "x"})
			paths, _, err := g.Update(repo, &document.ParseCache{})
			require.NoError(t, err)
			require.Empty(t, paths, "the first update does not list the whole repository")

			paths, changed, err := g.Update(changeRepo(t, repo, fileContents{c.path: c.content}), &document.ParseCache{})
			require.NoError(t, err)
			require.Equal(t, []string{c.path}, paths)
			require.Equal(t, c.kustomizationChanged, changed)
			require.Equal(t, c.wantUsers, dirsOf(g.RootsUsing("app/web.yaml")))
		})
	}
}

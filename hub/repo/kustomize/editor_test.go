package kustomize

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const webPatch = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  replicas: 5 # busy\n"

func TestChangeEditsTheFileThatSetsTheField(t *testing.T) {
	const (
		listed       = "resources: [web.yaml]\n"
		withPatch    = listed + "patches: [{path: patch.yaml}]\n"
		withReplicas = withPatch + "replicas: [{name: web, count: 5}]\n"
		inlineJSON   = listed + "patches:\n- target: {kind: Deployment}\n  patch: |\n    - {op: replace, path: /spec/replicas, value: 5}\n"
		inlineMerge  = listed + "patchesStrategicMerge:\n- '{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 5}}'\n"
	)
	for _, c := range []struct {
		why           string
		kustomization string
		scope         EditScope
		ownPatch      string
		// old and new are the replacement to make in the rendered JSON.
		old, new string
		want     fileContents
	}{
		{
			why: "without a patch, the document takes the change", kustomization: listed,
			old: `"replicas":2`, new: `"replicas":7`,
			want: fileContents{"app/web.yaml": replaced(web, "replicas: 2", "replicas: 7")},
		},
		{
			why: "a patch that sets the field takes the change, and the document stays", kustomization: withPatch,
			old: `"replicas":5`, new: `"replicas":7`,
			want: fileContents{"app/patch.yaml": replaced(webPatch, "5", "7")},
		},
		{
			why: "a new field goes to the document and not to a patch", kustomization: withPatch,
			old: `"replicas":5`, new: `"paused":true,"replicas":5`,
			want: fileContents{"app/web.yaml": replaced(web, "  replicas", "  paused: true\n  replicas")},
		},
		{
			why: "a removed field leaves both the patch and the document", kustomization: withPatch,
			old: `"replicas":5,`, new: "",
			want: fileContents{
				"app/web.yaml":   replaced(web, "  replicas: 2\n", ""),
				"app/patch.yaml": replaced(webPatch, "spec:\n  replicas: 5 # busy", "spec: {}"),
			},
		},
		{
			why: "a replicas entry wins over a patch", kustomization: withReplicas,
			old: `"replicas":5`, new: `"replicas":7`,
			want: fileContents{rootFile: replaced(withReplicas, "count: 5", "count: 7")},
		},
		{
			why: "an images entry wins over the document", kustomization: listed + "images: [{name: shop/web, newTag: v2}]\n",
			old: "web:v2", new: "web:v3",
			want: fileContents{rootFile: listed + "images: [{name: shop/web, newTag: v3}]\n"},
		},
		{
			why: "an inline JSON patch takes the change", kustomization: inlineJSON,
			old: `"replicas":5`, new: `"replicas":7`,
			want: fileContents{rootFile: replaced(inlineJSON, "5", "7")},
		},
		{
			why: "an inline entry of patchesStrategicMerge takes the change", kustomization: inlineMerge,
			old: `"replicas":5`, new: `"replicas":7`,
			want: fileContents{rootFile: replaced(inlineMerge, "5", "7")},
		},
		{
			why:           "labels that the kustomization adds are not copied into the document",
			kustomization: listed + "labels: [{pairs: {team: a}}]\n",
			old:           `"team":"a"`, new: `"team":"a","tier":"b"`,
			want: fileContents{"app/web.yaml": replaced(web, "  name: web\n", "  name: web\n  labels:\n    tier: b\n")},
		},
		{
			why: "a read-only base is not edited", kustomization: "resources: [../base]\n",
			old: `"replicas":2`, new: `"replicas":7`,
		},
		{
			why: "Tideway's own patch is left to SetPatch", kustomization: "resources: [../base]\npatches: [{path: patch.yaml}]\n",
			ownPatch: "app/patch.yaml", old: `"replicas":5`, new: `"replicas":7`,
		},
		{
			why: "EditEntries edits an entry", kustomization: withReplicas, scope: EditEntries,
			old: `"replicas":5`, new: `"replicas":7`,
			want: fileContents{rootFile: replaced(withReplicas, "count: 5", "count: 7")},
		},
		{
			why: "EditEntries edits no patch and no document", kustomization: withPatch, scope: EditEntries,
			old: `"replicas":5`, new: `"replicas":7`,
		},
		{
			why: "EditNothing edits no entry", kustomization: withReplicas, scope: EditNothing,
			old: `"replicas":5`, new: `"replicas":7`,
		},
	} {
		t.Run(c.why, func(t *testing.T) {
			e := newTestEditor(t, fileContents{
				rootFile: c.kustomization, "app/web.yaml": web, "app/patch.yaml": webPatch,
				"base/kustomization.yaml": listed, "base/web.yaml": web,
			})
			o := objectNamed(t, e.Build, "web")
			require.NoError(t, e.Change(o, changedObject(t, o, c.old, c.new), c.scope, c.ownPatch))
			require.Equal(t, c.want, editedFiles(t, e))
		})
	}
}

func TestRemoveTakesAlongWhatOnlyServesTheObject(t *testing.T) {
	for _, c := range []struct {
		why           string
		kustomization string
		scope         EditScope
		want          fileContents
	}{
		{
			why:           "the file, its entry, its patch and its replicas entry go, and resources stays as an empty list",
			kustomization: "resources: [web.yaml]\npatches: [{path: patch.yaml}]\nreplicas: [{name: web, count: 1}]\n",
			want:          fileContents{rootFile: "resources: []\n", "app/web.yaml": removed, "app/patch.yaml": removed},
		},
		{
			why:           "a patch for all objects of the kind stays",
			kustomization: "resources: [web.yaml]\npatches: [{path: patch.yaml, target: {kind: Deployment}}]\n",
			want: fileContents{
				rootFile: "resources: []\npatches: [{path: patch.yaml, target: {kind: Deployment}}]\n", "app/web.yaml": removed,
			},
		},
		{
			why:           "a shared file stays listed, and so does a replicas entry that a StatefulSet of the same name needs",
			kustomization: "resources: [both.yaml]\nreplicas: [{name: web, count: 1}]\n",
			want:          fileContents{"app/both.yaml": replaced(web, "Deployment", "StatefulSet")},
		},
		{
			why:           "a read-only document and its patch stay, but the replicas entry goes",
			kustomization: "resources: [../base]\npatches: [{path: patch.yaml}]\nreplicas: [{name: web, count: 1}]\n",
			want:          fileContents{rootFile: "resources: [../base]\npatches: [{path: patch.yaml}]\n"},
		},
		{why: "a narrow scope keeps the document", kustomization: "resources: [web.yaml]\n", scope: EditEntries},
	} {
		t.Run(c.why, func(t *testing.T) {
			e := newTestEditor(t, fileContents{
				rootFile: c.kustomization, "app/web.yaml": web, "app/patch.yaml": webPatch,
				"app/both.yaml":           web + "---\n" + replaced(web, "Deployment", "StatefulSet"),
				"base/kustomization.yaml": "resources: [web.yaml]", "base/web.yaml": web,
			})
			for id, o := range e.Objects {
				if id.Kind == "Deployment" {
					require.NoError(t, e.Remove(o, c.scope))
				}
			}
			require.Equal(t, c.want, editedFiles(t, e))
		})
	}
}

func TestAddResource(t *testing.T) {
	for _, c := range []struct{ why, resources, file, want string }{
		{"a sorted list stays sorted", "[a.yaml, c.yaml]", "b.yaml", "[a.yaml, b.yaml, c.yaml]"},
		{"an unsorted list gets the file last", "[c.yaml, a.yaml]", "b.yaml", "[c.yaml, a.yaml, b.yaml]"},
		{"a single entry does not count as sorted", "[c.yaml]", "b.yaml", "[c.yaml, b.yaml]"},
		{"the author's leading dot is copied", "[./a.yaml]", "b.yaml", "[./a.yaml, ./b.yaml]"},
		{"a file that is listed in another spelling is not added", "[./a.yaml]", "a.yaml", "[./a.yaml]"},
		{"a name that looks like an SSH address gets a leading dot", "[a.yaml]", "me@work.yaml", "[a.yaml, ./me@work.yaml]"},
	} {
		t.Run(c.why, func(t *testing.T) {
			e := newTestEditor(t,
				fileContents{rootFile: "resources: " + c.resources, "app/a.yaml": configMap("a"), "app/c.yaml": configMap("c")})
			require.NoError(t, e.AddResource(e.Root, "app/"+c.file))
			e.Finish()
			file, err := e.Files.Open(rootFile)
			require.NoError(t, err)
			require.Equal(t, parseValue(t, "resources: "+c.want), file.Document(0))
		})
	}
}

func TestAddResourceFailsForAReadOnlyKustomization(t *testing.T) {
	e := newTestEditor(t, fileContents{rootFile: "resources: [../base]", "base/kustomization.yaml": "resources: [web.yaml]", "base/web.yaml": web})
	require.Error(t, e.AddResource(e.Layers[1], "base/new.yaml"))
	require.Empty(t, editedFiles(t, e))
}

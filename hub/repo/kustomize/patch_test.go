package kustomize

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/spoke/manifest"
)

func TestCandidatePatchesStartWithTheMostReadable(t *testing.T) {
	const header = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\n"
	b := renderRoot(t, repoWith(t, fileContents{
		rootFile:          "namePrefix: eu-\nresources: [web.yaml, widget.yaml]",
		"app/web.yaml":    web,
		"app/widget.yaml": "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, parts: [a]}",
	}))
	for _, c := range []struct {
		why, name string
		// old and new are the replacement to make in the rendered JSON.
		old, new string
		want     []string
	}{
		{why: "an equal object needs no patch", name: "eu-web"},
		{
			why: "a plain field needs one merge patch, which names the object without the root's prefix", name: "eu-web",
			old: `"replicas":2`, new: `"replicas":3`,
			want: []string{header + "spec: {replicas: 3}", "[{op: replace, path: /spec/replicas, value: 3}]"},
		},
		{
			why: "a later list item also gets a patch that keeps the order, and its JSON patch tests the name", name: "eu-web",
			old: "shop/proxy:1.0", new: "other",
			want: []string{
				header + "spec: {template: {spec: {containers: [{name: proxy, image: other}]}}}",
				header + "spec: {template: {spec: {containers: [{name: web}, {name: proxy, image: other}]}}}",
				"- {op: test, path: /spec/template/spec/containers/1/name, value: proxy}\n" +
					"- {op: replace, path: /spec/template/spec/containers/1/image, value: other}",
			},
		},
		{
			why: "a custom kind has no merge keys, so it gets no merge patch, which would hold the whole list", name: "eu-w",
			old: `["a"]`, new: `["a","b"]`,
			want: []string{"[{op: add, path: /parts/-, value: b}]"},
		},
	} {
		t.Run(c.why, func(t *testing.T) {
			var want []manifest.Value
			for _, text := range c.want {
				want = append(want, parseValue(t, text))
			}
			o := objectNamed(t, b, c.name)
			require.Equal(t, want, b.CandidatePatches(o, changedObject(t, o, c.old, c.new)))
		})
	}
	t.Run("a nil object is deleted", func(t *testing.T) {
		require.Equal(t, []manifest.Value{parseValue(t, header+"$patch: delete")}, b.CandidatePatches(objectNamed(t, b, "eu-web"), nil))
	})
}

func TestJSONPatch(t *testing.T) {
	for _, c := range []struct{ why, from, to, want, firstDifference string }{
		{"a slash in a key is escaped", "{a/b: 1}", "{}", "[{op: remove, path: /a~1b}]", "/a~1b"},
		{
			"changes come before additions",
			"{b: 1}", "{a: 1, b: 2}", "[{op: replace, path: /b, value: 2}, {op: add, path: /a, value: 1}]", "/b",
		},
		{"an item moves", "{l: [a, b]}", "{l: [b, a]}", "[{op: test, path: /l/1, value: b}, {op: move, from: /l/1, path: /l/0}]", "/l/0"},
		{"an item is removed", "{l: [a, b]}", "{l: [a]}", "[{op: test, path: /l/1, value: b}, {op: remove, path: /l/1}]", "/l/1"},
		{"an item is inserted", "{l: [a]}", "{l: [b, a]}", "[{op: test, path: /l/0, value: a}, {op: add, path: /l/0, value: b}]", "/l/0"},
		{
			"an item without a name is known by the field that changes", "{l: [{a: 1, v: 1}, {a: 2, v: 2}]}", "{l: [{a: 1, v: 1}, {a: 2, v: 3}]}",
			"[{op: test, path: /l/1/v, value: 2}, {op: replace, path: /l/1/v, value: 3}]", "/l/1/v",
		},
		{
			"a test is no difference", "{l: [{name: a}]}", "{l: [{name: a, v: 1}]}",
			"[{op: test, path: /l/0/name, value: a}, {op: add, path: /l/0/v, value: 1}]", "/l/0/v",
		},
	} {
		t.Run(c.why, func(t *testing.T) {
			from, to := parseFields(t, c.from), parseFields(t, c.to)
			require.Equal(t, parseValue(t, c.want), jsonPatch("", from, to))
			require.Equal(t, c.firstDifference, FirstDifference(from, to))
		})
	}
}

func TestSetPatch(t *testing.T) {
	const (
		file     = "app/web.patch.yaml"
		unlisted = "resources: [web.yaml]\n"
		listed   = unlisted + "patches: [{path: web.patch.yaml}]\n"
		newEntry = "patches:\n- path: web.patch.yaml\n  target:\n    kind: Deployment\n    name: web\n"
		patch    = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\nspec:\n  replicas: 7\n"
	)
	for _, c := range []struct {
		why, kustomization, existing string
		name, patch                  string
		want                         fileContents
		fails                        bool
	}{
		{
			why: "a new patch is marked, and its target lacks the root's namespace and prefix", name: "eu-web", patch: patch,
			kustomization: "namespace: shop\nnamePrefix: eu-\n" + unlisted, existing: removed,
			want: fileContents{file: manifest.Mark + patch, rootFile: "namespace: shop\nnamePrefix: eu-\n" + unlisted + newEntry},
		},
		{
			why: "the target has a namespace if the root sets none", name: "web", patch: patch, kustomization: unlisted, existing: removed,
			want: fileContents{file: manifest.Mark + patch, rootFile: unlisted + newEntry + "    namespace: shop\n"},
		},
		{
			why: "Tideway's patch is edited in place", name: "web", patch: patch, kustomization: listed, existing: manifest.Mark + webPatch,
			want: fileContents{file: manifest.Mark + replaced(webPatch, "5", "7")},
		},
		{
			why: "no patch removes the file and its entry", name: "web", kustomization: listed, existing: manifest.Mark + webPatch,
			want: fileContents{file: removed, rootFile: unlisted},
		},
		{why: "a person's patch is not overwritten", name: "web", patch: patch, kustomization: listed, existing: webPatch, fails: true},
		{
			why: "a marked file that the build does not use is not overwritten", name: "web", patch: patch,
			kustomization: unlisted, existing: manifest.Mark + webPatch, fails: true,
		},
	} {
		t.Run(c.why, func(t *testing.T) {
			e := newTestEditor(t, fileContents{rootFile: c.kustomization, "app/web.yaml": web, file: c.existing})
			id := manifest.Identity{GroupKind: schema.GroupKind{Group: "apps", Kind: "Deployment"}, Namespace: "shop", Name: c.name}
			err := e.SetPatch(file, id, parseValue(t, c.patch))
			require.Equal(t, c.fails, err != nil, "%v", err)
			require.Equal(t, c.want, editedFiles(t, e))
		})
	}
}

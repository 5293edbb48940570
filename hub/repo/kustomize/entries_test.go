package kustomize

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/spoke/manifest"
)

func TestSetImages(t *testing.T) {
	for _, c := range []struct {
		why, entries, from, to string
		// want is empty if no entry may take the change.
		want string
	}{
		{"a new tag", "[{name: web, newTag: a}]", "web:a", "web:b", "[{name: web, newTag: b}]"},
		{"the entry is found by its newName", "[{name: x, newName: web}]", "web:a", "web:b", "[{name: x, newName: web, newTag: b}]"},
		{"a new name leaves the tag to the document", "[{name: web}]", "web:a", "shop:a", "[{name: web, newName: shop}]"},
		{"a new digest would override the next tag", "[{name: web, newTag: a}]", "web:a", "web@sha256:f", ""},
		{"a digest stays with its tag", "[{name: web, newTag: 'a@sha256:e'}]", "web:a@sha256:e", "web:b@sha256:f", "[{name: web, newTag: 'b@sha256:f'}]"},
		{"an entry's own digest changes", "[{name: web, digest: 'sha256:e'}]", "web@sha256:e", "web@sha256:f", "[{name: web, digest: 'sha256:f'}]"},
		{"a tag replaces tagSuffix", "[{name: web, tagSuffix: -x}]", "web:a-x", "web:b", "[{name: web, newTag: b}]"},
		{"a registry's port is no tag", "[{name: 'r:5000/web'}]", "r:5000/web", "r:5000/web:b", "[{name: 'r:5000/web', newTag: b}]"},
		{"a variable is not overwritten", "[{name: web, newTag: '${tag}'}]", "web:a", "web:b", "[{name: web, newTag: '${tag}'}]"},
		{
			"the last of two entries wins", "[{name: web, newTag: x}, {name: web, newTag: a}]", "web:a", "web:b",
			"[{name: web, newTag: x}, {name: web, newTag: b}]",
		},
		{"the entry of another image does not take the change", "[{name: proxy, newTag: a}]", "web:a", "web:b", ""},
	} {
		t.Run(c.why, func(t *testing.T) {
			pod := func(image string) manifest.Fields {
				return parseFields(t, "containers: [{name: c, image: '"+image+"'}]")
			}
			kustomization := parseFields(t, "images: "+c.entries)
			from := pod(c.from)
			setImages(manifest.Get[manifest.List](kustomization, "images"), from, pod(c.to))
			if c.want == "" {
				require.Equal(t, parseValue(t, c.entries), kustomization["images"])
				require.Equal(t, pod(c.from), from, "the change is left to the patches and the document")
				return
			}
			require.Equal(t, parseValue(t, c.want), kustomization["images"])
			require.Equal(t, pod(c.to), from, "the change counts as made")
		})
	}
}

func TestChangeEditsAGeneratorsInputs(t *testing.T) {
	const kustomization = `configMapGenerator:
- name: settings
  options: {disableNameSuffixHash: true}
  literals:
  - a=1
  files: [app.conf, renamed=other.conf, ../base/shared.conf]
  envs: [app.env, last.env]
`
	for _, c := range []struct {
		why string
		// old and new are the replacement to make in the rendered JSON.
		old, new string
		want     fileContents
	}{
		{"a literal is changed in the kustomization", `"a":"1"`, `"a":"2"`, fileContents{rootFile: replaced(kustomization, "a=1", "a=2")}},
		{"a new key becomes a literal", `"a":"1"`, `"a":"1","b":"2"`, fileContents{rootFile: replaced(kustomization, "a=1", "a=1\n  - b=2")}},
		{
			"the last literal takes its list along",
			`"a":"1",`, "",
			fileContents{rootFile: replaced(kustomization, "  literals:\n  - a=1\n", "")},
		},
		{"a file is found by its name", `"one"`, `"1"`, fileContents{"app/app.conf": "1"}},
		{"a file is found by its key", `"two"`, `"2"`, fileContents{"app/other.conf": "2"}},
		{"a read-only file is not changed", `"three"`, `"3"`, nil},
		{"an env file keeps its comments and line endings", `"B":"1"`, `"B":"2"`, fileContents{"app/app.env": "# why\r\nB=2\r\nBB=1\r\n"}},
		{"a removed key takes only its own line along", `"B":"1",`, "", fileContents{"app/app.env": "# why\r\nBB=1\r\n"}},
		{"an emptied env file stays, because it is still listed", `"C":"1",`, "", fileContents{"app/last.env": ""}},
	} {
		t.Run(c.why, func(t *testing.T) {
			e := newTestEditor(t, fileContents{
				rootFile: kustomization, "app/app.conf": "one", "app/other.conf": "two", "base/shared.conf": "three",
				"app/app.env": "# why\r\nB=1\r\nBB=1\r\n", "app/last.env": "C=1\n",
			})
			o := objectNamed(t, e.Build, "settings")
			require.NoError(t, e.Change(o, changedObject(t, o, c.old, c.new), EditAll, ""))
			require.Equal(t, c.want, editedFiles(t, e))
		})
	}
}

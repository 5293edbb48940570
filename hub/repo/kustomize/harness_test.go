package kustomize

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	// rootFile is the kustomization that the tests render.
	rootFile = "app/kustomization.yaml"

	web = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  template:
    spec:
      containers:
      - name: web
        image: shop/web:1.0
      - name: proxy
        image: shop/proxy:1.0
`
	// removed stands for the content of a file that an edit removes.
	removed = "(removed)"
)

// fileContents maps paths in a repository to contents.
type fileContents map[string]string

func configMap(name string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n", name)
}

// replaced returns text with the first occurrence of old replaced. It panics if there is none, because the test is then wrong.
func replaced(text, old, replacement string) string {
	if !strings.Contains(text, old) {
		panic("the text has no " + old)
	}
	return strings.Replace(text, old, replacement, 1)
}

func repoWith(t *testing.T, files fileContents) git.Dir {
	t.Helper()
	return changeRepo(t, git.NewPendingPush().BaseDir(), files)
}

func changeRepo(t *testing.T, repo git.Dir, files fileContents) git.Dir {
	t.Helper()
	var edits []git.FileEdit
	for _, name := range slices.Sorted(maps.Keys(files)) {
		edit := git.FileEdit{Path: name}
		if files[name] != removed {
			edit.Content = []byte(files[name])
		}
		edits = append(edits, edit)
	}
	repo, err := repo.With(edits)
	require.NoError(t, err)
	return repo
}

func renderRoot(t *testing.T, repo git.Dir) *Build {
	t.Helper()
	b, err := NewRenderer(rootFile).Render(repo, &document.ParseCache{}, NoVeto)
	require.NoError(t, err)
	return b
}

// objectNamed returns the object of a build that has a name, ignoring any hash.
func objectNamed(t *testing.T, b *Build, name string) *RenderedObject {
	t.Helper()
	for _, o := range b.Objects {
		if o.Name == name || o.NameBeforeHash == name+"-" {
			return o
		}
	}
	require.FailNow(t, "the build has no such object", "%s; problems: %v", name, b.Problems)
	return nil
}

// newTestEditor returns an editor for rootFile. The files under "base/" are read-only.
func newTestEditor(t *testing.T, files fileContents) *Editor {
	t.Helper()
	repo := repoWith(t, files)
	b := renderRoot(t, repo)
	require.Empty(t, b.Problems)
	return NewEditor(b, document.NewEditSet(repo, &document.ParseCache{}), func(name string) error {
		if strings.HasPrefix(name, "base/") {
			return fmt.Errorf("%s is read-only", name)
		}
		return nil
	})
}

// editedFiles returns the new content of each file that an editor has changed, or nil if it has changed none.
func editedFiles(t *testing.T, e *Editor) fileContents {
	t.Helper()
	e.Finish()
	edits, err := e.Files.Edits()
	require.NoError(t, err)
	if len(edits) == 0 {
		return nil
	}
	files := fileContents{}
	for _, edit := range edits {
		files[edit.Path] = string(edit.Content)
		if edit.Content == nil {
			files[edit.Path] = removed
		}
	}
	return files
}

func parseValue(t *testing.T, text string) manifest.Value {
	t.Helper()
	value, err := manifest.ParseValue([]byte(text))
	require.NoError(t, err)
	return value
}

func parseFields(t *testing.T, text string) manifest.Fields {
	t.Helper()
	fields, err := manifest.Parse([]byte(text))
	require.NoError(t, err)
	return fields
}

// changedObject returns a rendered object with a replacement made in its JSON.
func changedObject(t *testing.T, o *RenderedObject, old, replacement string) manifest.Fields {
	t.Helper()
	return parseFields(t, replaced(string(o.JSON), old, replacement))
}

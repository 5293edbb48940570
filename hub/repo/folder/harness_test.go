package folder

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/go-git/go-git/v5/utils/diff"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/sops"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	mark = manifest.Mark

	deployment = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: shop/web:1.0
        env:
        - {name: MODE, value: fast}
      - name: proxy
        image: shop/proxy:1.0
`
	secretText = "apiVersion: v1\nkind: Secret\nmetadata: {name: db, namespace: shop}\ndata: {password: aHVudGVyMg==}\n" //nolint:gosec // An example.
)

func text(namespace, name string) string {
	return strings.TrimSuffix(fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n  namespace: %s\n", name, namespace), "  namespace: \n")
}

// with replaces pairs of texts, each of which has to be there.
func with(text string, pairs ...string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(text, pair[0]) {
			panic("no " + pair[0])
		}
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	return text
}

func liveObjectOf(t *testing.T, text string) *Item {
	t.Helper()
	fields, err := manifest.Parse([]byte(text))
	require.NoError(t, err)
	id, _ := manifest.IdentityOf(fields)
	object := &spoke.Object{Namespace: id.Namespace, Name: id.Name, Facts: manifest.Sanitize(fields, nil)}
	object.YAML, err = manifest.Marshal(fields)
	require.NoError(t, err)
	version := schema.FromAPIVersionAndKind(manifest.Get[string](fields, "apiVersion"), id.Kind).GroupVersion()
	return &Item{
		Type:   &spoke.Type{GroupVersionResource: version.WithResource(strings.ToLower(id.Kind) + "s"), Kind: id.Kind, Namespaced: id.Namespace != ""},
		Object: object, Operations: policy.AllOperations, Sensitive: id.Kind == "Secret",
	}
}

// files maps paths to contents. An empty one removes its file.
type files map[string]string

// testFolder is a folder, and a cluster that holds whatever was written last.
type testFolder struct {
	Folder
	t     *testing.T
	draft *git.Draft
	live  map[manifest.Identity]*Item
}

func newTestFolder(t *testing.T, dir string, content files) *testFolder {
	t.Helper()
	key, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	b := &testFolder{t: t, draft: git.NewDraft(), live: map[manifest.Identity]*Item{}}
	b.Folder = Folder{Index: NewIndex(dir), Style: &Style{Sealer: sops.New([]string{key.Recipient().String()}, nil, "")}}
	b.Live = func(kind schema.GroupKind, name string) []*Item {
		return slices.DeleteFunc(slices.Collect(maps.Values(b.live)), func(i *Item) bool {
			return i.Type.GroupKind() != kind || name != "" && i.Object.Name != name
		})
	}
	b.commit(content)
	return b
}

func (b *testFolder) commit(content files) {
	b.t.Helper()
	var edits []git.Edit
	for name, text := range content {
		edits = append(edits, git.Edit{Path: name})
		if text != "" {
			edits[len(edits)-1].Content = []byte(text)
		}
	}
	b.apply(".", edits)
}

// apply returns the path of each file that changes, followed by its lines that do.
func (b *testFolder) apply(dir string, edits []git.Edit) string {
	b.t.Helper()
	var patch strings.Builder
	for _, edit := range edits {
		patch.WriteString(edit.Path + "\n")
		if edit.Content == nil {
			patch.WriteString("removed\n")
			continue
		}
		for _, d := range diff.Do(b.read(edit.Path), string(edit.Content)) {
			for line := range strings.Lines(d.Text) {
				if d.Type != 0 {
					patch.WriteString(string("- +"[d.Type+1]) + line)
				}
			}
		}
	}
	_, err := b.draft.Commit(git.Commit{Dir: dir, Edits: edits})
	require.NoError(b.t, err)
	b.Repo, _ = b.draft.Dir(".")
	_, err = b.Index.Move(b.Repo)
	require.NoError(b.t, err)
	return patch.String()
}

func (b *testFolder) read(name string) string {
	repo, _ := b.draft.Dir(".")
	file, _ := repo.File(name)
	content, _ := repo.Read(file)
	return string(content)
}

func (b *testFolder) paths() (paths []string) {
	for file := range b.Repo.Files() {
		paths = append(paths, file.Path)
	}
	slices.Sort(paths)
	return paths
}

func (b *testFolder) plan(operation spoke.Operation, texts ...string) Outcome {
	b.t.Helper()
	var changes []Change
	for _, text := range texts {
		item := liveObjectOf(b.t, text)
		b.live[item.Identity()], item.Seen = item, operation
		if operation == spoke.Delete {
			delete(b.live, item.Identity())
		}
		changes = append(changes, Change{Item: item, Operation: operation})
	}
	outcome, err := Plan(b.Folder, changes)
	require.NoError(b.t, err)
	return outcome
}

func (b *testFolder) make(operation spoke.Operation, texts ...string) string {
	b.t.Helper()
	outcome := b.plan(operation, texts...)
	for _, refused := range outcome.Refused {
		require.NoError(b.t, refused.Cause)
	}
	patch := b.apply(b.Index.path, outcome.Files)
	again := b.plan(operation, texts...)
	require.Empty(b.t, again.Files, "once is enough")
	require.Empty(b.t, again.Refused)
	return patch
}

// write mirrors objects, and returns the difference that this makes.
func (b *testFolder) write(texts ...string) string {
	b.t.Helper()
	return b.make(spoke.Update, texts...)
}

func (b *testFolder) remove(texts ...string) string {
	b.t.Helper()
	return b.make(spoke.Delete, texts...)
}

func (b *testFolder) refuses(text, reason, message string) {
	b.t.Helper()
	outcome := b.plan(spoke.Update, text)
	require.Empty(b.t, outcome.Files)
	require.Len(b.t, outcome.Refused, 1)
	require.Contains(b.t, outcome.Refused[0].Cause.Message, message)
	require.Equal(b.t, reason, outcome.Refused[0].Cause.Reason)
}

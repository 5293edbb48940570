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
	"tideway.dev/tideway/spoke/credscan"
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

// configMap returns the manifest of a ConfigMap without data. The namespace may be empty.
func configMap(namespace, name string) string {
	text := fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n", name)
	if namespace != "" {
		text += fmt.Sprintf("  namespace: %s\n", namespace)
	}
	return text
}

// replaced returns text with replacements made. pairs holds each old string followed by its new string.
// It panics if an old string is missing, because the test is then wrong.
func replaced(text string, pairs ...string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(text, pair[0]) {
			panic("no " + pair[0])
		}
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	return text
}

// liveObjectOf returns the object that a cluster would hold for a manifest. Only a Secret is sensitive.
func liveObjectOf(tb testing.TB, text string) *LiveObject {
	tb.Helper()
	fields, err := manifest.Parse([]byte(text))
	require.NoError(tb, err)
	id, _ := manifest.IdentityOf(fields)
	object := &spoke.Object{Namespace: id.Namespace, Name: id.Name, Origin: manifest.OriginOf(fields)}
	facts, record := manifest.Sanitize(fields, nil, nil)
	object.LiveFacts, object.Record = facts, record.String()
	object.Credentials = credscan.Pointers(fields, record.Status)
	marshalled, err := manifest.Marshal(fields)
	require.NoError(tb, err)
	object.YAML = spoke.NewText(marshalled)
	version := schema.FromAPIVersionAndKind(manifest.Get[string](fields, "apiVersion"), id.Kind).GroupVersion()
	resource := version.WithResource(strings.ToLower(id.Kind) + "s")
	return &LiveObject{
		Type:   &spoke.Type{GroupVersionResource: resource, Kind: id.Kind, Namespaced: id.Namespace != ""},
		Object: object, Operations: policy.AllOperations, Sensitive: id.Kind == "Secret", ForRecovery: object.Irreplaceable,
	}
}

// fileContents maps paths in the repository to contents. An empty content removes the file.
type fileContents map[string]string

// testFolder is a folder in an in-memory repository, with a fake cluster that holds the last planned state of each object.
type testFolder struct {
	Folder
	t     testing.TB
	draft *git.PendingPush
	live  map[manifest.Identity]*LiveObject
}

func newTestFolder(tb testing.TB, dir string, content fileContents) *testFolder {
	tb.Helper()
	key, err := age.GenerateX25519Identity()
	require.NoError(tb, err)
	f := &testFolder{t: tb, draft: git.NewPendingPush(), live: map[manifest.Identity]*LiveObject{}}
	f.Folder = Folder{Index: NewIndex(dir), Format: &DocumentFormat{Encrypter: sops.NewEncrypter([]string{key.Recipient().String()}, nil, "")}}
	f.Live = func(kind schema.GroupKind, name string) []*LiveObject {
		return slices.DeleteFunc(slices.Collect(maps.Values(f.live)), func(i *LiveObject) bool {
			return i.Type.GroupKind() != kind || name != "" && i.Object.Name != name
		})
	}
	f.commit(content)
	return f
}

// commit changes files as a person would.
func (f *testFolder) commit(content fileContents) {
	f.t.Helper()
	var edits []git.FileEdit
	for name, text := range content {
		edits = append(edits, git.FileEdit{Path: name})
		if text != "" {
			edits[len(edits)-1].Content = []byte(text)
		}
	}
	f.apply(".", edits)
}

// apply commits edits and updates the index. It returns a diff: the path of each edited file,
// followed by its removed and added lines, or by "removed".
func (f *testFolder) apply(dir string, edits []git.FileEdit) string {
	f.t.Helper()
	var patch strings.Builder
	for _, edit := range edits {
		patch.WriteString(edit.Path + "\n")
		if edit.Content == nil {
			patch.WriteString("removed\n")
			continue
		}
		for _, d := range diff.Do(f.read(edit.Path), string(edit.Content)) {
			for line := range strings.Lines(d.Text) {
				if d.Type != 0 {
					patch.WriteString(string("- +"[d.Type+1]) + line)
				}
			}
		}
	}
	f.commitEdits(dir, edits)
	return patch.String()
}

// commitEdits is apply without the diff.
func (f *testFolder) commitEdits(dir string, edits []git.FileEdit) {
	f.t.Helper()
	_, err := f.draft.Commit(git.Commit{Dir: dir, Edits: edits})
	require.NoError(f.t, err)
	f.Repo, _ = f.draft.Dir(".")
	_, err = f.Index.Update(f.Repo)
	require.NoError(f.t, err)
}

func (f *testFolder) read(name string) string {
	repo, _ := f.draft.Dir(".")
	file, _ := repo.File(name)
	content, _ := repo.Read(file)
	return string(content)
}

func (f *testFolder) paths() (paths []string) {
	for file := range f.Repo.Files() {
		paths = append(paths, file.Path)
	}
	slices.Sort(paths)
	return paths
}

// plan makes a change to the given objects in the fake cluster, and returns the plan for that change without committing it.
func (f *testFolder) plan(operation spoke.WatchOperation, texts ...string) EditPlan {
	f.t.Helper()
	var changes []Change
	for _, text := range texts {
		item := liveObjectOf(f.t, text)
		item.Seen = operation
		f.live[item.Identity()] = item
		if operation == spoke.Delete {
			delete(f.live, item.Identity())
		}
		changes = append(changes, Change{LiveObject: item, Operation: operation})
	}
	outcome, err := Plan(f.Folder, changes)
	require.NoError(f.t, err)
	return outcome
}

// mirror plans and commits a change, and returns the diff. It requires that nothing is refused, and that a second plan is empty.
func (f *testFolder) mirror(operation spoke.WatchOperation, texts ...string) string {
	f.t.Helper()
	outcome := f.plan(operation, texts...)
	for _, refused := range outcome.Refused {
		require.NoError(f.t, refused.Cause)
	}
	patch := f.apply(f.Index.path, outcome.Files)
	again := f.plan(operation, texts...)
	require.Empty(f.t, again.Files, "planning the same change again must edit nothing")
	require.Empty(f.t, again.Refused)
	return patch
}

// write mirrors an update of the objects, and returns the diff.
func (f *testFolder) write(texts ...string) string {
	f.t.Helper()
	return f.mirror(spoke.Update, texts...)
}

// remove mirrors a delete of the objects, and returns the diff.
func (f *testFolder) remove(texts ...string) string {
	f.t.Helper()
	return f.mirror(spoke.Delete, texts...)
}

// requireRefused requires that an update of an object is refused for a reason, with a message that contains the given text.
func (f *testFolder) requireRefused(text, reason, message string) {
	f.t.Helper()
	outcome := f.plan(spoke.Update, text)
	require.Empty(f.t, outcome.Files)
	require.Len(f.t, outcome.Refused, 1)
	require.Contains(f.t, outcome.Refused[0].Cause.Message, message)
	require.Equal(f.t, reason, outcome.Refused[0].Cause.Reason)
}

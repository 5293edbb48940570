package export

import (
	"errors"
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/sops"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

var configMapType = spoke.Type{
	GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, Kind: "ConfigMap", Namespaced: true,
}

func identity(kind, namespace, name string) manifest.Identity {
	return manifest.Identity{GroupKind: schema.GroupKind{Kind: kind}, Namespace: namespace, Name: name}
}

func fieldsOf(t *testing.T, text string) manifest.Fields {
	t.Helper()
	fields, err := manifest.Decode([]byte(text))
	require.NoError(t, err)
	return fields
}

func TestAnExportWritesOnlyIntoAnEmptyDirectoryOrItsOwn(t *testing.T) {
	owner := folder.MarkerOwner{Target: folder.ExportTarget, ClusterID: "east"}
	markedBy := func(target, cluster string) fstest.MapFS {
		marker := folder.Marker{MarkerOwner: folder.MarkerOwner{Target: target, ClusterID: cluster}}.Edit(".")
		return fstest.MapFS{folder.MarkerFile: {Data: marker.Content}, "a.yaml": {}}
	}
	for name, c := range map[string]struct {
		files   fstest.MapFS
		refused bool
	}{
		"an empty directory":               {files: fstest.MapFS{}},
		"a new Git repository":             {files: fstest.MapFS{".git/HEAD": {}, ".gitignore": {}}},
		"an earlier export of the cluster": {files: markedBy(folder.ExportTarget, "east")},
		"not someone's files":              {files: fstest.MapFS{"notes.md": {}}, refused: true},
		"not a GitTarget's mirror":         {files: markedBy("team/mirror", "east"), refused: true},
		"not an export of another cluster": {files: markedBy(folder.ExportTarget, "west"), refused: true},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := readEarlierExport(c.files, "out", owner)
			require.Equal(t, c.refused, err != nil, "error: %v", err)
		})
	}
}

func TestEveryPartOfASelectionHasToMatchSomething(t *testing.T) {
	f := ManifestFolder{Objects: []FolderObject{{Identity: identity("ConfigMap", "shop", "prices")}}}
	for name, c := range map[string]struct {
		filter  diff.Filter
		labels  labels.Set
		culprit string
	}{
		"all parts match":               {filter: diff.Filter{Namespaces: []string{"shop"}, Patterns: []diff.Pattern{{Kind: "configmap"}}}},
		"one namespace is misspelt":     {filter: diff.Filter{Namespaces: []string{"shop", "shpo"}}, culprit: "shpo"},
		"one name is misspelt":          {filter: diff.Filter{Patterns: []diff.Pattern{{Name: "prices"}, {Name: "prizes"}}}, culprit: "prizes"},
		"the labels leave nothing over": {labels: labels.Set{"a": "b"}, culprit: "the-folder"},
	} {
		t.Run(name, func(t *testing.T) {
			selection := ObjectSelector{Filter: c.filter, Labels: c.labels.AsSelector()}
			err := selection.RequireMatches("the-folder", f.Selected(selection))
			if c.culprit == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, c.culprit)
			}
		})
	}
}

func TestObjectsGetTheNamespaceThatTheyWouldHaveOnTheCluster(t *testing.T) {
	catalog := &spoke.Catalog{Types: []spoke.Type{configMapType, spoke.NamespaceType}}
	definition := FolderObject{
		Identity: manifest.Identity{GroupKind: CRDKind, Name: "widgets"},
		json:     []byte(`{"metadata": {}, "spec": {"names": {"kind": "Widget"}, "scope": "Namespaced"}}`),
	}
	for name, c := range map[string]struct{ kind, written, want string }{
		"a written namespace stays":                  {"ConfigMap", "shop", "shop"},
		"a missing namespace is filled in":           {"ConfigMap", "", "fallback"},
		"a cluster-scoped kind loses its namespace":  {"Namespace", "shop", ""},
		"a definition in the folder tells the scope": {"Widget", "", "fallback"},
		"an unknown kind is left as it is":           {"Gadget", "shop", "shop"},
	} {
		t.Run(name, func(t *testing.T) {
			f := ManifestFolder{Objects: []FolderObject{definition, {Identity: identity(c.kind, c.written, "a")}}}
			f.ResolveNamespaces(catalog, "fallback")
			require.Contains(t, f.byIdentity(), identity(c.kind, c.want, "a"))
		})
	}
}

func TestAFailedListIsNotTakenForAbsence(t *testing.T) {
	live := newListedObjects()
	live.add([]listCall{
		{Type: configMapType, namespace: "shop", objects: []*spoke.Object{{Namespace: "shop", Name: "prices"}}},
		{Type: configMapType, namespace: "vault", err: errors.New("forbidden")},
	})
	for name, c := range map[string]struct {
		namespace, name string
		exists, known   bool
	}{
		"a listed object exists":                    {"shop", "prices", true, true},
		"an object outside a good list is absent":   {"shop", "other", false, true},
		"an object behind a failed list is unknown": {"vault", "prices", false, false},
	} {
		t.Run(name, func(t *testing.T) {
			object, known := live.Find(identity("ConfigMap", c.namespace, c.name))
			require.Equal(t, c.exists, object != nil)
			require.Equal(t, c.known, known)
		})
	}
}

func TestComparingOneObject(t *testing.T) {
	holding := func(key, value string) manifest.Fields {
		return fieldsOf(t, fmt.Sprintf(`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "data": {%q: %q}}`, key, value))
	}
	plain := comparedSide{fields: holding("password", "hunter2")}
	encrypted := func(key string, err error) comparedSide {
		return comparedSide{fields: holding(key, "ENC"), sensitive: true, decryptErr: err}
	}
	type counts struct{ same, unverified, differences, problems int }
	for name, c := range map[string]struct {
		left, right comparedSide
		want        counts
	}{
		"equal objects are the same":                 {plain, plain, counts{same: 1}},
		"a changed sensitive value is a difference":  {comparedSide{fields: holding("password", "old"), sensitive: true}, plain, counts{differences: 1}},
		"without a key, equal keys are unverified":   {encrypted("password", sops.ErrNoKey), plain, counts{same: 1, unverified: 1}},
		"without a key, other keys are a difference": {encrypted("token", sops.ErrNoKey), plain, counts{differences: 1}},
		"a damaged file is a problem":                {encrypted("password", errors.New("bad MAC")), plain, counts{problems: 1}},
		"a missing object needs no decryption":       {encrypted("password", errors.New("bad MAC")), comparedSide{}, counts{differences: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			var report DiffReport
			report.add(identity("Secret", "", "a"), c.left, c.right)
			require.Equal(t, c.want, counts{report.Same, report.Unverified, len(report.Differences), len(report.Problems)})
			require.NotContains(t, fmt.Sprint(report.Differences), "hunter2")
		})
	}
}

func TestReplaceVariables(t *testing.T) {
	for name, c := range map[string]struct {
		written, live, want string
		ignored             []string
	}{
		"only a field with a variable gets the live value": {written: `{"a": "${x}", "b": "1"}`, live: `{"a": "2", "b": "2"}`, want: `{"a": "2", "b": "1"}`},
		"a field that the cluster lacks is dropped":        {written: `{"a": "${x}"}`, live: `{}`, want: `{}`},
		"a list is replaced as a whole":                    {written: `{"a": ["${x}", "1"]}`, live: `{"a": ["2"]}`, want: `{"a": ["2"]}`},
		"an ignored field stays":                           {written: `{"a": "${x}"}`, live: `{"a": "2"}`, want: `{"a": "${x}"}`, ignored: []string{"/a"}},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, fieldsOf(t, c.want), replaceVariables(fieldsOf(t, c.written), fieldsOf(t, c.live), "", c.ignored))
		})
	}
}

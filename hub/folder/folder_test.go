package folder

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/git"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/spoke"
)

var configMaps = spoke.Type{GroupVersionResource: corev1.SchemeGroupVersion.WithResource("configmaps"), Kind: "ConfigMap", Namespaced: true}

func text(namespace, name string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n  namespace: %s\n", name, namespace)
}

func item(name string) *Item {
	return &Item{Type: &configMaps, Operations: policy.AllOperations, Object: &spoke.Object{Namespace: "shop", Name: name, YAML: []byte(text("shop", name))}}
}

func folderOf(t *testing.T, mode v1alpha1.PruneMode, pairs ...string) Folder {
	t.Helper()
	draft, commit := git.NewDraft(), git.Commit{Dir: "."}
	for pair := range slices.Chunk(pairs, 2) {
		commit.Edits = append(commit.Edits, git.Edit{Path: pair[0], Content: []byte(pair[1])})
	}
	_, err := draft.Commit(commit)
	require.NoError(t, err)
	dir, err := draft.Dir(".")
	require.NoError(t, err)
	return Folder{Dir: dir, Memo: &Memo{}, Style: &Style{}, Prune: mode}
}

func TestPath(t *testing.T) {
	roles := schema.GroupResource{Group: "rbac.authorization.k8s.io", Resource: "roles"}
	require.Equal(t, "shop/configmaps/web.v1-a_b.yaml", Path(configMaps.GroupResource(), "shop", "web.v1-a_b", false))
	require.Equal(t, "_cluster/rbac.authorization.k8s.io/roles/a.sops.yaml", Path(roles, "", "a", true))
	require.Equal(t, "%61ux/configmaps/a.yaml", Path(configMaps.GroupResource(), "aux", "a", false))

	seen := sets.New[string]()
	for name, want := range map[string]string{
		"system:node": "system%3Anode", "admin": "admin", "Admin": "%41dmin", "con": "%63on", "nul.txt": "%6Eul.txt", "console": "console",
		".git": "%2Egit", "kustomization": "%6Bustomization", "db.sops": "db%2Esops", "a b\n": "a%20b%0A", `a\é`: "a%5C%C3%A9",
		strings.Repeat("a", 252) + "b": "", strings.Repeat("a", 252) + "c": "", strings.Repeat(":", 253): "",
	} {
		file := strings.TrimPrefix(Path(roles, "a", name, false), "a/rbac.authorization.k8s.io/roles/")
		if want != "" {
			require.Equal(t, want+".yaml", file)
		}
		require.LessOrEqual(t, len(file), 255)
		require.False(t, seen.Has(strings.ToLower(file)), file)
		seen.Insert(strings.ToLower(file))
	}
}

func TestAHandWrittenFileThatSaysTheSameIsLeftAlone(t *testing.T) {
	const path = "shop/configmaps/a.yaml"
	for _, content := range []string{
		"# mine\n---\n{kind: ConfigMap, apiVersion: v1, metadata: {namespace: shop, name: a}}",
		"\ufeff" + strings.ReplaceAll(text("shop", "a"), "\n", "\r\n") + "---\r\n",
	} {
		outcome, err := Plan(folderOf(t, "", path, content), []Change{{Item: item("a"), Operation: spoke.Update}})
		require.NoError(t, err)
		require.Zero(t, outcome, content)
	}
}

func TestAFileWithOtherDocumentsIsNeverOverwritten(t *testing.T) {
	const path = "shop/configmaps/a.yaml"
	neighbour := "---\n" + text("shop", "b")
	f := folderOf(t, "", path, Mark+text("shop", "a")+"data: {k: v}\n"+neighbour)

	outcome, err := Plan(f, []Change{{Item: item("a"), Operation: spoke.Update}})
	require.NoError(t, err)
	require.Empty(t, outcome.Edits)
	require.Len(t, outcome.Refused, 1)

	outcome, err = Plan(f, []Change{{Item: item("a"), Operation: spoke.Delete}})
	require.NoError(t, err)
	require.Equal(t, neighbour, string(outcome.Edits[0].Content))
}

func TestAFileThatCannotBeSplitIsLeftAlone(t *testing.T) {
	for _, content := range []string{
		strings.ReplaceAll(text("shop", "a")+"---\n"+text("shop", "b"), "\n", "\r"),
		text("shop", "a") + "...\n" + text("shop", "b"),
	} {
		outcome, err := Plan(folderOf(t, "", "shop/configmaps/a.yaml", content), []Change{{Item: item("a"), Operation: spoke.Delete}})
		require.NoError(t, err)
		require.Empty(t, outcome.Edits)
	}
}

func TestSurveyInfersOnlyFromCompleteLists(t *testing.T) {
	files := []string{
		"shop/configmaps/live.yaml", Mark + text("shop", "live"),
		"shop/configmaps/gone.yaml", Mark + text("shop", "gone"),
		"shop/configmaps/busy.yaml", Mark + text("shop", "busy"),
		"blocked/configmaps/a.yaml", Mark + text("blocked", "a"),
		"revoked/configmaps/a.yaml", Mark + text("revoked", "a"),
		"copy.yaml", Mark + text("shop", "copy"),
		"mine.YML", text("shop", "mine"),
		"also-live.yaml", text("shop", "live"),
		"broken.yaml", "{{ .Values }}",
		"west/.tideway", "",
		"west/shop/configmaps/theirs.yaml", Mark + text("shop", "theirs"),
		"README.md", text("shop", "example"),
	}
	view := policy.View{Selections: []policy.Selection{{Namespaces: spoke.Only("shop", "blocked")}}}
	inventory := Inventory{
		Items:    []*Item{item("live")},
		Busy:     sets.New(item("busy").Identity()),
		Coverage: []Coverage{{Route: view.Route(configMaps), Complete: spoke.Only("shop")}},
	}
	for mode, want := range map[v1alpha1.PruneMode][]string{
		v1alpha1.PruneNever:   nil,
		v1alpha1.PruneOnEvent: {"shop/configmaps/gone.yaml"},
		v1alpha1.PruneAlways:  {"copy.yaml", "mine.YML", "shop/configmaps/gone.yaml"},
	} {
		findings, err := Survey(folderOf(t, mode, files...), inventory)
		require.NoError(t, err)
		var removed []string
		for _, edit := range findings.Inferred {
			removed = append(removed, edit.Path)
		}
		require.Equal(t, want, removed, mode)
		require.Len(t, findings.Retained, 4-len(want), mode)
		require.Empty(t, findings.Edits)
		require.True(t, findings.Unknown)
	}
}

func TestHoldOn(t *testing.T) {
	owner := Owner{Target: "a/b", ClusterID: "one"}
	marker := func(content string) Marker {
		m, err := ReadMarker(folderOf(t, "", markerPath, content).Dir)
		require.NoError(t, err)
		return m
	}
	written := func(o Owner) Marker { return marker(string(Marker{Owner: o}.Edit().Content)) }
	for _, c := range []struct {
		why             string
		gone, documents int
		marker          Marker
		wasHeld, held   bool
	}{
		{"all of a small folder", 20, 20, written(owner), false, false},
		{"exactly half", 11, 22, written(owner), false, false},
		{"more than half", 11, 21, written(owner), false, true},
		{"no marker yet", 1, 5, Marker{}, false, false},
		{"a rebuilt cluster", 1, 5, written(Owner{Target: "a/b", ClusterID: "two"}), false, true},
		{"a successor", 1, 5, written(Owner{Target: "a/c", ClusterID: "one"}), false, true},
		{"a successor with nothing to delete", 0, 5, written(Owner{Target: "a/c", ClusterID: "one"}), true, false},
		{"a damaged marker", 1, 5, marker("<<<<<<< HEAD"), false, true},
		{"a folder that has grown since", 11, 100, written(owner), true, true},
	} {
		hold := HoldOn(Findings{InferredCount: c.gone, Documents: c.documents}, c.marker, owner, c.wasHeld)
		require.Equal(t, c.held, hold.Token != "", c.why)
	}
}

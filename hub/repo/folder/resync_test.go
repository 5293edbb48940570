package folder

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/spoke"
)

func TestSurveyInfersOnlyFromCompleteLists(t *testing.T) {
	b := newTestFolder(t, ".", files{
		"shop/configmaps/live.yaml":        mark + text("shop", "live"),
		"shop/configmaps/gone.yaml":        mark + text("shop", "gone"),
		"shop/configmaps/busy.yaml":        mark + text("shop", "busy"),
		"blocked/configmaps/a.yaml":        mark + text("blocked", "a"),
		"revoked/configmaps/a.yaml":        mark + text("revoked", "a"),
		"copy.yaml":                        mark + text("shop", "copy"),
		"mine.YML":                         text("shop", "mine"),
		"twice.yaml":                       text("shop", "twice") + "---\n" + text("shop", "twice"),
		"anywhere.yaml":                    text("", "anywhere") + "---\n" + text("shop", "${name}-config"),
		"broken.yaml":                      "{{ .Values }}",
		"west/.tideway":                    "#",
		"west/shop/configmaps/theirs.yaml": mark + text("shop", "theirs"),
		"README.md":                        text("shop", "example"),
	})
	live := liveObjectOf(t, text("shop", "live"))
	view := policy.View{Selections: []policy.Selection{{Namespaces: spoke.Only("shop", "blocked")}}}
	inventory := Inventory{
		Items:    []*Item{live},
		Busy:     sets.New(liveObjectOf(t, text("shop", "busy")).Identity()),
		Coverage: []Coverage{{Route: view.Route(*live.Type), Complete: spoke.Only("shop")}},
	}
	for mode, want := range map[v1alpha1.PruneMode][]string{
		v1alpha1.PruneNever:   nil,
		v1alpha1.PruneOnEvent: {"gone"},
		v1alpha1.PruneAlways:  {"copy", "mine", "gone"},
	} {
		b.Prune = mode
		findings, err := Survey(b.Folder, inventory)
		require.NoError(t, err)
		var removed []string
		for _, change := range findings.Inferred {
			removed = append(removed, change.Object.Name)
		}
		require.Equal(t, want, removed, mode)
		require.Len(t, findings.Retained, 5-len(want), mode)
		require.Empty(t, findings.Differences)
		require.True(t, findings.Unknown)
	}
}

func TestHoldOn(t *testing.T) {
	owner := Owner{Target: "a/b", ClusterID: "one"}
	marker := func(content string) Marker {
		m, err := ReadMarker(newTestFolder(t, ".", files{MarkerFile: content}).Repo)
		require.NoError(t, err)
		return m
	}
	written := func(o Owner) Marker { return marker(string(Marker{Owner: o}.Edit(".").Content)) }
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
		hold := HoldOn(Findings{Inferred: slices.Repeat([]Change{{Item: liveObjectOf(t, text("shop", "a"))}}, c.gone), Documents: c.documents}, c.marker, owner, c.wasHeld)
		require.Equal(t, c.held, hold.Token != "", c.why)
	}
}

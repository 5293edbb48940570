package folder

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

func TestAResyncInfersDeletesOnlyFromCompleteLists(t *testing.T) {
	f := newTestFolder(t, ".", fileContents{
		"shop/configmaps/live.yaml":        mark + configMap("shop", "live"),
		"shop/configmaps/gone.yaml":        mark + configMap("shop", "gone"),
		"shop/configmaps/busy.yaml":        mark + configMap("shop", "busy"),
		"blocked/configmaps/a.yaml":        mark + configMap("blocked", "a"),
		"revoked/configmaps/a.yaml":        mark + configMap("revoked", "a"),
		"copy.yaml":                        mark + configMap("shop", "copy"),
		"mine.YML":                         configMap("shop", "mine"),
		"twice.yaml":                       configMap("shop", "twice") + "---\n" + configMap("shop", "twice"),
		"anywhere.yaml":                    configMap("", "anywhere") + "---\n" + configMap("shop", "${name}-config"),
		"broken.yaml":                      "{{ .Values }}",
		"west/.tideway":                    "#",
		"west/shop/configmaps/theirs.yaml": mark + configMap("shop", "theirs"),
		"README.md":                        configMap("shop", "example"),
	})
	live := liveObjectOf(t, configMap("shop", "live"))
	view := policy.View{Selections: []policy.Selection{{Namespaces: spoke.Only("shop", "blocked")}}}
	snapshot := ClusterSnapshot{
		Selected: []*LiveObject{live},
		Queued:   sets.New(liveObjectOf(t, configMap("shop", "busy")).Identity()),
		Coverage: []Coverage{{Route: view.Route(*live.Type), Complete: spoke.Only("shop")}},
	}
	for mode, want := range map[v1alpha1.PruneMode][]string{
		v1alpha1.PruneNever:   nil,
		v1alpha1.PruneOnEvent: {"gone"},
		v1alpha1.PruneAlways:  {"copy", "mine", "gone"},
	} {
		f.Prune = mode
		resync, err := PlanResync(f.Folder, snapshot)
		require.NoError(t, err)
		var removed []string
		for _, change := range resync.InferredDeletes {
			removed = append(removed, change.Object.Name)
		}
		require.Equal(t, want, removed, mode)
		require.Len(t, resync.Retained, 5-len(want), mode)
		require.Empty(t, resync.Changes)
		require.True(t, resync.Incomplete)
	}
}

func TestATypeThatTheCatalogLacksIsPrunedOnlyOnceTheClusterConfirmsIt(t *testing.T) {
	const mouse = "apiVersion: zoo.example.com/v1\nkind: Mouse\nmetadata: {name: a, namespace: shop}\n"
	f := newTestFolder(t, ".", fileContents{"shop/zoo.example.com/mice/a.yaml": mark + mouse})
	kind := schema.GroupKind{Group: "zoo.example.com", Kind: "Mouse"}
	for why, c := range map[string]struct {
		catalog      spoke.Catalog
		resource     string
		gone         sets.Set[schema.GroupKind]
		asks, prunes bool
	}{
		"the catalog alone":      {resource: "*", asks: true},
		"confirmed":              {resource: "mice", gone: sets.New(kind), prunes: true},
		"its discovery fails":    {resource: "*", gone: sets.New(kind), catalog: spoke.Catalog{FailedGroups: []string{kind.Group}}},
		"no rule selects it now": {resource: "configmaps", gone: sets.New(kind)},
	} {
		selection := policy.Selection{Rule: v1alpha1.ResourceRule{Resources: []string{c.resource}}, Namespaces: spoke.Only("shop")}
		resync, err := PlanResync(f.Folder, ClusterSnapshot{View: policy.View{Selections: []policy.Selection{selection}}, Catalog: &c.catalog, GoneKinds: c.gone})
		require.NoError(t, err)
		require.Equal(t, c.asks, resync.UnservedTypes.Len() == 1 && resync.UnservedDocuments == 1 && resync.Incomplete, why)
		require.Equal(t, c.prunes, len(resync.InferredDeletes) == 1, why)
	}
}

func TestTheControlPlanesAccountsLeaveAFolderWithoutApproval(t *testing.T) {
	account := func(name string) string {
		return "apiVersion: v1\nkind: ServiceAccount\nmetadata: {namespace: kube-system, name: " + name + "}\n"
	}
	f := newTestFolder(t, ".", fileContents{
		"kube-system/serviceaccounts/job-controller.yaml": mark + account("job-controller"),
		"kube-system/serviceaccounts/coredns.yaml":        mark + account("coredns"),
		"by-hand.yaml": account("node-controller"),
	})
	snapshot := ClusterSnapshot{Unselected: sets.New[manifest.Identity]()}
	for _, name := range []string{"job-controller", "coredns", "node-controller"} {
		snapshot.Unselected.Insert(liveObjectOf(t, account(name)).Identity())
	}
	view := policy.View{Selections: []policy.Selection{{Namespaces: spoke.Only("kube-system")}}}
	snapshot.Coverage = []Coverage{{Route: view.Route(*liveObjectOf(t, account("a")).Type), Complete: spoke.Only("kube-system")}}
	resync, err := PlanResync(f.Folder, snapshot)
	require.NoError(t, err)
	require.Len(t, resync.Obsolete, 1)
	require.Equal(t, "job-controller", resync.Obsolete[0].Object.Name)
	require.Empty(t, resync.InferredDeletes)
}

func TestDeletesThatLookLikeDataLossNeedApproval(t *testing.T) {
	owner := MarkerOwner{Target: "a/b", ClusterID: "one"}
	marker := func(content string) Marker {
		m, err := ReadMarker(newTestFolder(t, ".", fileContents{MarkerFile: content}).Repo)
		require.NoError(t, err)
		return m
	}
	written := func(o MarkerOwner) Marker { return marker(string(Marker{MarkerOwner: o}.Edit(".").Content)) }
	for _, c := range []struct {
		why                       string
		gone, documents           int
		marker                    Marker
		wasPending, needsApproval bool
	}{
		{"all of a small folder", 20, 20, written(owner), false, false},
		{"most of a small folder, with an unconfirmed id", 8, 15, written(owner), false, true},
		{"less than half, with an unconfirmed id", 7, 15, written(owner), false, false},
		{"exactly half", 11, 22, written(owner), false, false},
		{"more than half", 11, 21, written(owner), false, true},
		{"no marker yet", 1, 5, Marker{}, false, false},
		{"a rebuilt cluster", 1, 5, written(MarkerOwner{Target: "a/b", ClusterID: "two"}), false, true},
		{"another target wrote the folder", 1, 5, written(MarkerOwner{Target: "a/c", ClusterID: "one"}), false, true},
		{"another target, but nothing to delete", 0, 5, written(MarkerOwner{Target: "a/c", ClusterID: "one"}), true, false},
		{"a damaged marker", 1, 5, marker("<<<<<<< HEAD"), false, true},
		{"a folder that has grown since", 11, 100, written(owner), true, true},
	} {
		deletes := slices.Repeat([]Change{{LiveObject: liveObjectOf(t, configMap("shop", "a"))}}, c.gone)
		pending := CheckPrune(ResyncPlan{InferredDeletes: deletes, DocumentCount: c.documents}, c.marker, owner, !strings.Contains(c.why, "unconfirmed"), c.wasPending)
		require.Equal(t, c.needsApproval, pending.Token != "", c.why)
	}

	firstHalf := ResyncPlan{InferredDeletes: []Change{{LiveObject: liveObjectOf(t, configMap("shop", "a"))}}, UnservedDocuments: 20, DocumentCount: 40}
	require.NotEmpty(t, CheckPrune(firstHalf, written(owner), owner, true, false).Token, "the documents of a type that may be gone count too")
}

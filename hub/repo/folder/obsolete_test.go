package folder

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

func TestTheDocumentsOfRuntimeObjectsAreObsolete(t *testing.T) {
	claim := func(name string) string {
		return "apiVersion: karpenter.sh/v1\nkind: NodeClaim\nmetadata: {name: " + name + "}\n"
	}
	heartbeat := configMap("kube-system", "cluster-autoscaler-status")
	f := newTestFolder(t, ".", fileContents{
		"kube-system/configmaps/cluster-autoscaler-status.yaml": mark + heartbeat,
		"_cluster/karpenter.sh/nodeclaims/spot.yaml":            mark + claim("spot"),
		"_cluster/karpenter.sh/nodeclaims/by-flux.yaml": mark + claim("by-flux") +
			manifest.RecordLine(manifest.Record{Managers: []manifest.Manager{{Name: "kustomize-controller"}}}.String()),
		"by-hand.yaml": claim("by-hand"),
	})
	f.KeepsRecords = true
	live := liveObjectOf(t, heartbeat)
	catalog := &spoke.Catalog{Types: []spoke.Type{*live.Type, *liveObjectOf(t, claim("a")).Type}}
	everything := v1alpha1.ResourceRule{Resources: []string{"*"}}
	for why, c := range map[string]struct {
		rule v1alpha1.ResourceRule
		mode v1alpha1.PruneMode
		want []string
	}{
		"* would have selected them": {everything, v1alpha1.PruneOnEvent, []string{"cluster-autoscaler-status", "spot"}},
		"the target prunes nothing":  {everything, v1alpha1.PruneNever, nil},
		"no rule covers their types": {v1alpha1.ResourceRule{Resources: []string{"services"}}, v1alpha1.PruneAlways, nil},
		"the rule mirrors no delete": {v1alpha1.ResourceRule{Resources: []string{"*"}, Operations: []v1alpha1.Operation{"CREATE"}}, v1alpha1.PruneOnEvent, nil},
		"an excluded object keeps its file": {
			v1alpha1.ResourceRule{Resources: []string{"*"}, Exclude: []v1alpha1.Exclusion{{Names: []string{"*s*"}}}}, v1alpha1.PruneOnEvent, nil,
		},
	} {
		all := spoke.Scope{All: true}
		view := policy.View{Selections: []policy.Selection{{Rule: c.rule, Namespaces: all}, {Rule: c.rule, Namespaces: all, ClusterScoped: true}}}
		snapshot := ClusterSnapshot{View: view, Catalog: catalog, Unselected: sets.New[manifest.Identity](), Runtime: sets.New[manifest.Identity]()}
		for _, route := range view.Routes(catalog) {
			snapshot.Coverage = append(snapshot.Coverage, Coverage{Route: route, Complete: all})
			snapshot.AddUnselected(live, &route)
		}
		f.Prune = c.mode
		resync, err := PlanResync(f.Folder, snapshot)
		require.NoError(t, err)
		var names []string
		for _, change := range resync.Obsolete {
			names = append(names, change.Object.Name)
		}
		require.ElementsMatch(t, c.want, names, why)
		require.Empty(t, resync.InferredDeletes, why)
	}
}

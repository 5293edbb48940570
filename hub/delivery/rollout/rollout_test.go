package rollout

import (
	"strings"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

// clustersIn returns the clusters a, b, c and so on, in the states that the words name.
func clustersIn(t *testing.T, words string) (clusters []*ClusterProgress) {
	t.Helper()
	unreachable := problem.New(v1alpha1.ClusterNotReadyReason, "down")
	failure := problem.New(v1alpha1.ApplyFailedReason, "failed")
	states := map[string]ClusterProgress{
		// These clusters have the current spec.
		"ready":    {},
		"applying": {Health: Progressing, Cause: InProgress("applying")},
		"failing":  {Health: Failing, Cause: failure, Failed: true},
		"retrying": {Health: Progressing, Cause: InProgress("applying"), Failed: true},
		// These clusters are outdated.
		"waiting":       {Outdated: true},
		"fixable":       {Outdated: true, Health: Failing, Cause: failure, Failed: true},
		"overtaken":     {Outdated: true, Health: Progressing, Cause: InProgress("applying")},
		"down":          {Outdated: true, CannotUpdate: unreachable},
		"cut-off":       {Outdated: true, CannotUpdate: unreachable, Unverified: true},
		"lacks-a-label": {Outdated: true, CannotUpdate: problem.New(v1alpha1.InvalidValuesReason, "no label")},
	}
	for i, word := range strings.Fields(words) {
		require.Contains(t, states, word)
		c := states[word]
		c.Name = string(rune('a' + i))
		clusters = append(clusters, &c)
	}
	return clusters
}

func TestWhichClustersAreUpdatedNext(t *testing.T) {
	for why, c := range map[string]struct{ limit, clusters, want string }{
		"clusters that are applying count against the limit":    {"2", "ready applying waiting waiting", "c"},
		"a lowered limit starts nothing":                        {"1", "applying applying waiting", ""},
		"a second edit goes to the cluster that is applying":    {"1", "waiting overtaken", "b"},
		"a percentage is rounded up":                            {"34%", "waiting waiting waiting", "ab"},
		"a failure halts the rollout, whatever the limit":       {"100%", "ready failing waiting", ""},
		"a retry after a failure still halts the rollout":       {"100%", "waiting retrying", ""},
		"a fix goes to the failed cluster alone":                {"100%", "waiting fixable waiting", "b"},
		"a cluster that its last update may have cut off halts": {"1", "cut-off waiting", ""},
		"any other unreachable cluster is skipped":              {"1", "down waiting", "b"},
		"a limit that does not parse starts nothing":            {"many", "waiting", ""},
	} {
		t.Run(why, func(t *testing.T) {
			var names strings.Builder
			for _, cluster := range NextToUpdate(clustersIn(t, c.clusters), new(intstr.Parse(c.limit))) {
				names.WriteString(cluster.Name)
			}
			require.Equal(t, c.want, names.String())
		})
	}
}

func TestATenthOfTheClustersIsUpdatedAtOnceByDefault(t *testing.T) {
	require.Len(t, NextToUpdate(clustersIn(t, strings.Repeat("waiting ", 11)), nil), 2)
}

func TestTheParentShowsItsWorstCluster(t *testing.T) {
	type counts struct{ updated, ready, failed int32 }
	for why, c := range map[string]struct {
		clusters, reason string
		stalled          bool
		// named is the cluster that the message is about.
		named string
		want  counts
	}{
		"no cluster is no failure":  {clusters: "", reason: meta.SucceededReason},
		"all clusters are ready":    {clusters: "ready ready", reason: meta.SucceededReason, want: counts{2, 2, 0}},
		"outdated is never ready":   {clusters: "ready waiting", reason: meta.ProgressingReason, named: "b", want: counts{1, 1, 0}},
		"updated goes before waits": {clusters: "waiting applying", reason: meta.ProgressingReason, named: "b", want: counts{1, 0, 0}},
		"a failure that holds up no cluster keeps its reason": {
			clusters: "ready failing", reason: v1alpha1.ApplyFailedReason, named: "b", want: counts{2, 1, 1},
		},
		"a failure that holds up a cluster is a halt": {
			clusters: "failing waiting", reason: v1alpha1.RolloutHaltedReason, named: "a", want: counts{1, 0, 1},
		},
		"a skipped cluster fails, but is no halt": {
			clusters: "down waiting", reason: v1alpha1.ClusterNotReadyReason, named: "a", want: counts{0, 0, 1},
		},
		"a cluster that may have been cut off is a halt": {
			clusters: "cut-off waiting", reason: v1alpha1.RolloutHaltedReason, named: "a", want: counts{0, 0, 1},
		},
		"a cluster that needs a person stalls the parent": {
			clusters: "failing lacks-a-label", reason: v1alpha1.InvalidValuesReason, stalled: true, named: "b", want: counts{1, 0, 2},
		},
	} {
		t.Run(why, func(t *testing.T) {
			parent := &v1alpha1.BundleRelease{}
			s := &v1alpha1.RolloutStatus{UpdatedClusters: 9, ReadyClusters: 9, FailedClusters: 9, Failed: make([]v1alpha1.ClusterProblem, 9)}
			Summarize(parent, s, clustersIn(t, c.clusters))
			require.Equal(t, c.want, counts{s.UpdatedClusters, s.ReadyClusters, s.FailedClusters})
			require.Len(t, s.Failed, int(c.want.failed))
			require.Equal(t, c.reason, conditions.GetReason(parent, meta.ReadyCondition))
			require.Equal(t, c.stalled, conditions.IsStalled(parent))
			if c.named != "" {
				require.Contains(t, conditions.GetMessage(parent, meta.ReadyCondition), "cluster "+c.named+":")
			}
		})
	}
}

func TestAllFailedClustersAreCountedAndOnlySomeAreListed(t *testing.T) {
	var s v1alpha1.RolloutStatus
	Summarize(&v1alpha1.BundleRelease{}, &s, clustersIn(t, strings.Repeat("failing ", maxFailedListed+1)))
	require.EqualValues(t, maxFailedListed+1, s.FailedClusters)
	require.Len(t, s.Failed, maxFailedListed)
}

func TestAClusterIsListedAsOrphanedBeforeItsChildrenGo(t *testing.T) {
	selected := []*v1alpha1.ClusterProvider{{ObjectMeta: metav1.ObjectMeta{Name: "selected"}}}
	for why, c := range map[string]struct{ stored, withChildren, wantListed, wantDeleted string }{
		"a deselected cluster is first only listed":     {withChildren: "selected gone", wantListed: "gone"},
		"its children go once the list is stored":       {stored: "gone", withChildren: "selected gone", wantListed: "gone", wantDeleted: "gone"},
		"it stays listed without children":              {stored: "gone", withChildren: "selected", wantListed: "gone"},
		"a cluster that is selected again is taken out": {stored: "selected", withChildren: "selected"},
	} {
		t.Run(why, func(t *testing.T) {
			s := &v1alpha1.RolloutStatus{Orphaned: strings.Fields(c.stored)}
			deleted := RecordOrphans(s, sets.New(strings.Fields(c.withChildren)...), selected)
			require.Equal(t, c.wantListed, strings.Join(s.Orphaned, " "))
			require.Equal(t, c.wantDeleted, strings.Join(sets.List(deleted), " "))
		})
	}
}

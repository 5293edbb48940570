package mirror

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// In every case the target was created at second 5, and the writer first read the folder at second 20.
func TestWhereTheEditOfAResyncStarts(t *testing.T) {
	change := changeOf(spoke.Update, "a", "live").Change
	earlier := configMap("a", "earlier")
	statusWith := func(reason string, diverged ...string) LastComparison {
		return LastComparisonOf(v1alpha1.GitTargetStatus{
			Diverged: int32(len(diverged)), DivergedObjects: diverged, //nolint:gosec // The list is short.
			CommonStatus: v1alpha1.CommonStatus{
				Conditions: []metav1.Condition{{Type: v1alpha1.CompleteCondition, Status: metav1.ConditionFalse, Reason: reason}},
			},
		}, at(15))
	}
	restart := folderFacts{unobservedSince: at(10)}
	for why, c := range map[string]struct {
		facts   folderFacts
		last    LastComparison
		known   *baseline
		verdict editVerdict
		marked  bool
		want    *baseline
	}{
		"a difference at adoption stands":      {want: &baseline{state: change.Object}},
		"a refused change is tried again":      {known: &baseline{state: earlier}, want: &baseline{state: earlier}},
		"an edit in Git stays beside a change": {verdict: editVerdict{object: earlier, keep: true}, want: &baseline{state: earlier}},
		"after a restart, the gap counts":      {facts: restart, want: &baseline{since: at(10)}},
		"the second of the adoption does not":  {facts: folderFacts{unobservedSince: at(5)}, want: &baseline{since: at(6)}},
		"the object matched before the gap": {
			facts: restart, last: statusWith(v1alpha1.ObjectsDivergedReason, "ConfigMap shop/other"), want: &baseline{since: at(10), undated: true},
		},
		"the status is older than the gap": {
			facts: folderFacts{unobservedSince: at(17)}, last: statusWith(v1alpha1.ObjectsDivergedReason), want: &baseline{since: at(17)},
		},
		"the object differed before the gap": {
			facts: restart, last: statusWith(v1alpha1.ObjectsDivergedReason, change.Identity().String()), want: &baseline{since: at(10)},
		},
		"the status is from before a comparison": {facts: restart, last: statusWith("Progressing"), want: &baseline{since: at(10)}},
		"the branch has lost Tideway's commits":  {facts: folderFacts{hasPushed: true}, want: &baseline{since: at(6)}},
		"the history decides about its own file": {facts: restart, marked: true},
	} {
		id := change.Identity()
		tracker := gitEditTracker{
			started: at(20), last: c.last, verdicts: map[manifest.Identity]editVerdict{id: c.verdict},
			baselines: baselineSet{pushed: map[manifest.Identity]*baseline{id: c.known}},
		}
		c.facts.created = at(5)
		require.Equal(t, c.want, tracker.baselineForResync(folder.ResyncChange{Change: change, HandWritten: !c.marked}, c.facts), why)
	}
}

func TestABaselineMovesOnlyWithAPush(t *testing.T) {
	id := changeOf(spoke.Update, "a", "live").Identity()
	refused := &baseline{state: configMap("a", "earlier")}
	var baselines baselineSet
	baselines.beginPlan()
	baselines.set(id, refused)

	baselines.planned[id] = nil
	require.Nil(t, baselines.of(id))
	baselines.beginPlan()
	require.Same(t, refused, baselines.of(id), "the plan has failed")

	baselines.planned[id] = nil
	baselines.confirm()
	baselines.beginPlan()
	require.Nil(t, baselines.of(id))
}

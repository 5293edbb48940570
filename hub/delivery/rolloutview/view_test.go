package rolloutview

import (
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
)

func TestEveryKindGivesTheSameView(t *testing.T) {
	eachKind(t, "a b", "a", "b", func(t *testing.T, v View) {
		t.Helper()
		require.Equal(t, []Wave{
			{WaveStatus: v1alpha1.WaveStatus{Name: "staging"}, SoakSeconds: 1800}, {WaveStatus: v1alpha1.WaveStatus{Name: "prod"}},
		}, v.Waves)
		require.Len(t, v.Tracks, 1)
		require.Equal(t, "b", v.Tracks[0].Latest)
		require.False(t, v.Tracks[0].Waves[0].Passed)
		require.Equal(t, Progress{
			Name: "prod", Revision: "a", ApprovedBy: "alice", AwaitingApproval: "b", Passed: true,
			Running: []v1alpha1.RevisionClusters{{Revision: "a", Count: 1, Clusters: []string{"east"}}},
		}, v.Tracks[0].Waves[1])
	})
}

func TestOnlyABlueprintWithASelectorHasARollout(t *testing.T) {
	fleet := v1alpha1.Blueprint{Spec: v1alpha1.BlueprintSpec{ClusterSelector: &metav1.LabelSelector{}}}
	views := OfLists(nil, nil, []v1alpha1.Blueprint{{}, fleet})
	require.Len(t, views, 1)
	require.Empty(t, views[0].Tracks)
}

func TestTheLagOfAWave(t *testing.T) {
	for why, c := range map[string]struct {
		revisions, inProd string
		want              time.Duration
		rolledBack        bool
	}{
		"a wave with the latest revision has none": {"a b", "b", 0, false},
		"the oldest revision that it lacks counts": {"a b c", "a", 2 * time.Hour, false},
		"a withdrawn revision is not lacked":       {"a b=RolledBack c", "a", time.Hour, false},
		"nor is a latest one that is rolled back":  {"a b=RolledBack", "a", 0, true},
		"a rejection is no rollback":               {"a b=Rejected", "a", 0, false},
		"a new cluster lacks only the newest, too": {"a b c", "", time.Hour, false},
	} {
		t.Run(why, func(t *testing.T) {
			eachKind(t, c.revisions, c.inProd, "", func(t *testing.T, v View) {
				t.Helper()
				require.Equal(t, c.want, v.Lag("prod", testNow))
				require.Zero(t, v.Lag("staging", testNow))
				require.Equal(t, c.rolledBack, v.RolledBack())
			})
		})
	}
}

func TestWaitingIsNoFailure(t *testing.T) {
	for why, c := range map[string]struct {
		status  metav1.ConditionStatus
		reason  string
		failing bool
	}{
		"a soak":           {metav1.ConditionUnknown, meta.ProgressingReason, false},
		"an approval":      {metav1.ConditionFalse, v1alpha1.ApprovalRequiredReason, false},
		"a suspension":     {metav1.ConditionFalse, meta.SuspendedReason, false},
		"any other reason": {metav1.ConditionFalse, v1alpha1.FetchFailedReason, true},
	} {
		v := View{Conditions: []metav1.Condition{{Type: meta.ReadyCondition, Status: c.status, Reason: c.reason}}}
		require.Equal(t, c.failing, v.Failing(), why)
		require.Equal(t, c.failing, v.StandsStill(), why)
	}
}

func TestAnUpgradeThatWaitsForApprovalOnAClusterIsNoFailure(t *testing.T) {
	for reason, wantOthers := range map[string]int{v1alpha1.ApprovalRequiredReason: 0, v1alpha1.LayerFailedReason: 2} {
		v := View{
			Conditions:   []metav1.Condition{{Type: meta.ReadyCondition, Status: metav1.ConditionFalse, Reason: v1alpha1.RolloutHaltedReason}},
			Blocked:      []v1alpha1.Blockage{{Cluster: "stg", Reason: reason}, {Wave: "prod", Reason: v1alpha1.WaveStoppedReason}},
			BlockedCount: 2,
		}
		_, others := v.CountBlockages()
		require.Equal(t, wantOthers, others, reason)
		require.Equal(t, wantOthers > 0, v.Failing(), reason)
	}
}

func TestAClusterIsExplainedByItsOwnWaveAndThenTheEarlierOnes(t *testing.T) {
	inStaging, inProd := v1alpha1.Blockage{Wave: "staging", Cluster: "stg"}, v1alpha1.Blockage{Wave: "prod"}
	eachKind(t, "a b", "a", "", func(t *testing.T, v View) {
		t.Helper()
		v.Blocked = []v1alpha1.Blockage{inStaging, inProd, {Wave: "prod", Cluster: "west"}}
		require.Equal(t, []v1alpha1.Blockage{inProd, inStaging}, v.Explain("east", ""))
		require.Equal(t, []v1alpha1.Blockage{inStaging}, v.Explain("stg", ""))
	})
}

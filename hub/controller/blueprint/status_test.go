package blueprint

import (
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/blueprint"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/problem"
)

func TestTheStatusOfAPerClusterBlueprint(t *testing.T) {
	v2 := v1alpha1.BlueprintStatus{LastAppliedVersion: "v2"}
	unreachable := delivery.BlockedBy(problem.New(v1alpha1.ClusterNotReadyReason, "down"))
	needsApproval := problem.New(v1alpha1.ApprovalRequiredReason, "approve")
	for why, c := range map[string]struct {
		seen     observation
		deleting bool

		kept, stalled   bool
		reason, version string
	}{
		"an error loses nothing":      {seen: observation{}, reason: meta.SucceededReason, version: "v1"},
		"a restarted job keeps Ready": {seen: observation{starting: "reading"}, kept: true, reason: meta.SucceededReason, version: "v1"},
		"a reconnecting cluster keeps Ready": {
			seen: observation{blocker: &delivery.Blocker{Waiting: "waiting"}}, kept: true, reason: meta.SucceededReason, version: "v1",
		},
		"an unreachable cluster is retried": {seen: observation{blocker: unreachable}, reason: v1alpha1.ClusterNotReadyReason, version: "v1"},
		"an unreachable cluster stalls a deletion": {
			seen: observation{blocker: unreachable}, deleting: true, reason: v1alpha1.ClusterNotReadyReason, stalled: true, version: "v1",
		},
		"a finished job is Ready": {seen: observation{report: &blueprint.PlatformState{Status: v2}}, reason: meta.SucceededReason, version: "v2"},
		"a waiting job is not Ready": {
			seen: observation{report: &blueprint.PlatformState{Status: v2, Progress: "waiting"}}, reason: meta.ProgressingReason, version: "v2",
		},
		"an approval needs a person": {
			seen:   observation{report: &blueprint.PlatformState{Status: v2, Problem: needsApproval}},
			reason: v1alpha1.ApprovalRequiredReason, stalled: true, version: "v2",
		},
	} {
		t.Run(why, func(t *testing.T) {
			b := &v1alpha1.Blueprint{Status: v1alpha1.BlueprintStatus{LastAppliedVersion: "v1"}}
			status.Ready(b, "")
			if c.deleting {
				b.DeletionTimestamp = new(metav1.Now())
			}
			result := setStatus(b, c.seen)
			require.Equal(t, c.kept, result == reconcile.KeepStatus)
			require.Equal(t, c.reason, conditions.GetReason(b, meta.ReadyCondition))
			require.Equal(t, c.stalled, conditions.IsStalled(b))
			require.Equal(t, c.version, b.Status.LastAppliedVersion)
		})
	}
}

func TestOnlyANewGenerationClearsTheDeadlineAndTheFailedLayers(t *testing.T) {
	b := &v1alpha1.Blueprint{Status: v1alpha1.BlueprintStatus{
		Deadline: new(metav1.Now()),
		Layers:   []v1alpha1.LayerStatus{{State: v1alpha1.LayerReady}, {State: v1alpha1.LayerFailed, Message: "failed"}},
	}}
	before := b.DeepCopy()
	resetForNewGeneration(b)
	require.Equal(t, before, b)

	b.Generation++
	resetForNewGeneration(b)
	require.Nil(t, b.Status.Deadline)
	require.Equal(t, []v1alpha1.LayerStatus{{State: v1alpha1.LayerReady}, {State: v1alpha1.LayerProgressing}}, b.Status.Layers)
}

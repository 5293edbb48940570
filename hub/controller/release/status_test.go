package release

import (
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/problem"
)

// readyRelease returns a Release that is Ready with the version v1.
func readyRelease() *v1alpha1.Release {
	r := &v1alpha1.Release{}
	r.Namespace, r.Name = "team", "shop"
	r.Generation = 1
	r.Status.ObservedGeneration = 1
	r.Status.LastAppliedVersion = "v1"
	status.Ready(r, "")
	return r
}

func TestTheStatusOfARelease(t *testing.T) {
	v2 := &v1alpha1.DeliveryStatus{LastAppliedVersion: "v2", Inventory: &v1alpha1.Inventory{}}
	failure := problem.New(v1alpha1.ApplyFailedReason, "failed")
	waiting := &delivery.Blocker{Waiting: "waiting for the cluster"}
	for why, c := range map[string]struct {
		seen          observation
		newGeneration bool

		kept, stalled   bool
		reason, version string
	}{
		"an error loses nothing":             {seen: observation{}, reason: meta.SucceededReason, version: "v1"},
		"a new finalizer keeps the status":   {seen: observation{keepStatus: true}, kept: true, reason: meta.SucceededReason, version: "v1"},
		"a restarted job keeps Ready":        {seen: observation{starting: "rendering"}, kept: true, reason: meta.SucceededReason, version: "v1"},
		"a reconnecting cluster keeps Ready": {seen: observation{blocker: waiting}, kept: true, reason: meta.SucceededReason, version: "v1"},
		"a new spec leaves Ready at once": {
			seen: observation{blocker: waiting}, newGeneration: true, reason: meta.ProgressingReason, version: "v1",
		},
		"a suspension keeps the record": {
			seen: observation{blocker: delivery.BlockedBySuspension()}, reason: meta.SuspendedReason, version: "v1",
		},
		"a denial needs a person": {
			seen:   blockedBy(problem.New(v1alpha1.NamespaceNotAuthorizedReason, "denied")),
			reason: v1alpha1.NamespaceNotAuthorizedReason, stalled: true, version: "v1",
		},
		"a success is Ready with its version": {
			seen: observation{delivered: &release.DeliveryState{Status: v2}}, reason: meta.SucceededReason, version: "v2",
		},
		"a failed apply is retried": {
			seen: observation{delivered: &release.DeliveryState{Status: v2, Problem: failure}}, reason: failure.Reason, version: "v2",
		},
		"a running apply hides the last failure": {
			seen:   observation{delivered: &release.DeliveryState{Status: v2, Problem: failure, Progress: "applying"}},
			reason: meta.ProgressingReason, version: "v2",
		},
		"finding a module is not delivering it": {
			seen: observation{detected: &detectedContents{contents: v1alpha1.ContentsModule}}, reason: meta.ProgressingReason, version: "v1",
		},
		"a failed uninstall keeps the record": {seen: observation{uninstallProblem: failure}, reason: failure.Reason, version: "v1"},
	} {
		t.Run(why, func(t *testing.T) {
			r := readyRelease()
			if c.newGeneration {
				r.Generation++
			}
			result := setStatus(r, c.seen)
			require.Equal(t, c.kept, result == reconcile.KeepStatus)
			require.Equal(t, c.reason, conditions.GetReason(r, meta.ReadyCondition))
			require.Equal(t, c.stalled, conditions.IsStalled(r))
			require.Equal(t, c.version, r.Status.LastAppliedVersion)
			require.EqualValues(t, 1, r.Status.ObservedGeneration, "only the loop acknowledges a generation")
		})
	}
}

func TestDriftHasAConditionOfItsOwn(t *testing.T) {
	for why, c := range map[string]struct {
		drift   *release.Drift
		reason  string
		drifted bool
	}{
		"nothing has been compared yet": {},
		"the objects match":             {drift: &release.Drift{}, reason: v1alpha1.NoDriftReason},
		"drift has been corrected":      {drift: &release.Drift{Objects: []string{"a"}, Corrected: true}, reason: v1alpha1.DriftCorrectedReason},
		"drift remains":                 {drift: &release.Drift{Objects: []string{"a"}}, reason: v1alpha1.DriftDetectedReason, drifted: true},
	} {
		t.Run(why, func(t *testing.T) {
			r := readyRelease()
			setDelivered(r, release.DeliveryState{Status: &v1alpha1.DeliveryStatus{Inventory: &v1alpha1.Inventory{}}, Drift: c.drift})
			require.Equal(t, c.reason, conditions.GetReason(r, v1alpha1.DriftedCondition))
			require.Equal(t, c.drifted, conditions.IsTrue(r, v1alpha1.DriftedCondition))
			require.True(t, conditions.IsReady(r))
		})
	}
}

package blueprint

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

func TestThePacerReportsEachOutcomeInItsOwnField(t *testing.T) {
	for name, c := range map[string]struct {
		result              stepResult
		err                 error
		reason, lastFailure string
	}{
		"success clears the last failure":    {},
		"a wait is progress, and no problem": {result: waitingFor("layer a"), lastFailure: "Earlier"},
		"a failure becomes the last failure": {err: errLayerFailed, reason: v1alpha1.LayerFailedReason, lastFailure: v1alpha1.LayerFailedReason},
		"an approval is a problem, but no failure": {
			err: problem.New(v1alpha1.ApprovalRequiredReason, "approve"), reason: v1alpha1.ApprovalRequiredReason, lastFailure: "Earlier",
		},
	} {
		t.Run(name, func(t *testing.T) {
			status := v1alpha1.BlueprintStatus{LastFailure: "Earlier"}
			pacer := newReconcilePacer(status, time.Minute)
			_, reportable := pacer.record(status, c.result, c.err)
			require.True(t, reportable)
			require.Equal(t, c.result.progress, pacer.last.Progress)
			require.Equal(t, c.lastFailure, pacer.last.Status.LastFailure)
			if c.reason == "" {
				require.Nil(t, pacer.last.Problem)
			} else {
				require.Equal(t, c.reason, pacer.last.Problem.Reason)
			}
		})
	}
}

func TestThePauseGrowsWhileNothingChanges(t *testing.T) {
	pacer := newReconcilePacer(v1alpha1.BlueprintStatus{}, time.Minute)
	pauseAfter := func(result stepResult, err error) time.Duration {
		pause, _ := pacer.record(v1alpha1.BlueprintStatus{}, result, err)
		return pause
	}
	for _, milliseconds := range []time.Duration{250, 500, 1000, 2000, 4000, 5000, 5000} {
		require.Equal(t, milliseconds*time.Millisecond, pauseAfter(waitingFor("layer a"), nil))
	}
	require.Equal(t, 250*time.Millisecond, pauseAfter(waitingFor("layer b"), nil), "a new wait starts over")
	require.Equal(t, 500*time.Millisecond, pauseAfter(stepResult{}, errLayerFailed), "a failure does not")
	require.InDelta(t, 61.5, pauseAfter(stepResult{}, nil).Seconds(), 1.5, "a Ready Blueprint pauses for its interval, with jitter")
}

func TestATransientErrorIsReportedOnlyOnceItHasLasted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer := newReconcilePacer(v1alpha1.BlueprintStatus{LastAppliedVersion: "stored"}, time.Minute)
		reports := func(err error) bool {
			_, reportable := pacer.record(v1alpha1.BlueprintStatus{}, stepResult{}, err)
			return reportable
		}
		require.False(t, reports(errBusy))
		require.Equal(t, "stored", pacer.last.Status.LastAppliedVersion, "the half-built status is dropped")
		time.Sleep(transientErrorGrace - time.Second)
		require.False(t, reports(errBusy))
		time.Sleep(time.Second)
		require.True(t, reports(errBusy))
		require.Equal(t, v1alpha1.ApplyFailedReason, pacer.last.Problem.Reason)

		require.True(t, reports(nil))
		require.False(t, reports(errBusy), "a success starts the grace period anew")
	})
}

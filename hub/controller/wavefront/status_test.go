package wavefront

import (
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/wavefront"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/flux"
)

func TestTheReadyConditionOfAWavefront(t *testing.T) {
	quiet := v1alpha1.WavefrontStatus{Phase: v1alpha1.PhaseQuiescent}
	advancing := v1alpha1.WavefrontStatus{Phase: v1alpha1.PhaseAdvancing}
	blockedBy := func(reason string) v1alpha1.WavefrontStatus {
		return v1alpha1.WavefrontStatus{Phase: v1alpha1.PhaseBlocked, Blocked: []v1alpha1.Blockage{{Reason: reason}, {Reason: "Later"}}}
	}
	for why, c := range map[string]struct {
		status                      v1alpha1.WavefrontStatus
		suspend, deleting, unpinNow bool

		reason  string
		stalled bool
		// hint is the way out of a deletion that the message ends with.
		hint string
	}{
		"nothing is pending":                  {status: quiet, reason: meta.SucceededReason},
		"commits are on their way":            {status: advancing, reason: meta.ProgressingReason},
		"the first blockage gives the reason": {status: blockedBy(v1alpha1.NodeFailedReason), reason: v1alpha1.NodeFailedReason},
		"suspension hides a blockage":         {status: blockedBy(v1alpha1.NodeFailedReason), suspend: true, reason: meta.SuspendedReason},
		"a deletion is never Ready":           {status: quiet, deleting: true, reason: meta.ProgressingReason, hint: unpinNowHint},
		"suspension stalls a deletion": {
			status: quiet, deleting: true, suspend: true, reason: meta.SuspendedReason, stalled: true, hint: unpinNowHint,
		},
		"UnpinNow overrides suspension": {
			status: quiet, deleting: true, suspend: true, unpinNow: true, reason: meta.ProgressingReason, hint: orphanHint,
		},
		"only Orphan gets past an unreachable cluster": {
			status: blockedBy(v1alpha1.ClusterNotReadyReason), deleting: true, reason: v1alpha1.ClusterNotReadyReason, hint: orphanHint,
		},
	} {
		t.Run(why, func(t *testing.T) {
			w := &v1alpha1.Wavefront{Spec: v1alpha1.WavefrontSpec{Suspend: c.suspend}}
			w.Status.ObservedGeneration = 7
			if c.deleting {
				w.DeletionTimestamp = new(metav1.Now())
			}
			if c.unpinNow {
				w.Spec.DeletionPolicy = v1alpha1.UnpinPolicyUnpinNow
			}
			setStatus(w, wavefront.PinDecision{Status: c.status})
			require.Equal(t, c.reason, conditions.GetReason(w, meta.ReadyCondition))
			require.Equal(t, c.stalled, conditions.IsStalled(w))
			require.Equal(t, c.status.Phase, w.Status.Phase)
			require.EqualValues(t, 7, w.Status.ObservedGeneration)
			for _, hint := range []string{unpinNowHint, orphanHint} {
				require.Equal(t, c.hint == hint, strings.HasSuffix(conditions.GetMessage(w, meta.ReadyCondition), hint))
			}
		})
	}
}

func TestHoldsAndInvalidGraphsHaveConditionsThatClear(t *testing.T) {
	w := &v1alpha1.Wavefront{}
	setStatus(w, wavefront.PinDecision{
		Status:       v1alpha1.WavefrontStatus{Held: []v1alpha1.Hold{{}}},
		GraphProblem: problem.New(v1alpha1.DependencyCycleReason, "cycle"),
	})
	require.True(t, conditions.IsTrue(w, v1alpha1.HeldCondition))
	require.True(t, conditions.IsFalse(w, v1alpha1.GraphValidCondition))

	setStatus(w, wavefront.PinDecision{})
	require.False(t, conditions.Has(w, v1alpha1.HeldCondition))
	require.True(t, conditions.IsTrue(w, v1alpha1.GraphValidCondition))
}

func TestHowLongADecisionWaitsForAFirstAnswer(t *testing.T) {
	type moment struct {
		after             time.Duration
		missing, wantWait bool
	}
	for why, moments := range map[string][]moment{
		"a start waits long, but not for ever": {{0, true, true}, {startupGrace - 1, true, true}, {startupGrace, true, false}},
		"the answer ends the wait":             {{0, true, true}, {time.Second, false, false}},
		"a later wait is short":                {{0, false, false}, {time.Hour, true, true}, {time.Hour + reconnectGrace, true, false}},
		"what stays silent is waited for once": {{0, true, true}, {startupGrace, true, false}, {startupGrace + 1, true, false}},
	} {
		t.Run(why, func(t *testing.T) {
			var grace answerGrace
			for _, m := range moments {
				_, wait := grace.update(m.missing, time.Unix(1e9, 0).Add(m.after))
				require.Equal(t, m.wantWait, wait, "after %s", m.after)
			}
		})
	}
}

func TestWhenTheNextReconcileIsDue(t *testing.T) {
	now := time.Unix(1e9, 0)
	soon, retry, late := now.Add(time.Second), now.Add(flux.RetryPause), now.Add(time.Hour)
	writes := map[string][]flux.PinWrite{"a": {{}}}
	for why, c := range map[string]struct {
		decision wavefront.PinDecision
		want     time.Time
	}{
		"a quiet fleet is not polled":       {},
		"a soak ends":                       {wavefront.PinDecision{RecheckAt: late}, late},
		"a write may need a retry":          {wavefront.PinDecision{Writes: writes}, retry},
		"a retry comes before a long soak":  {wavefront.PinDecision{Writes: writes, RecheckAt: late}, retry},
		"a short soak comes before a retry": {wavefront.PinDecision{Writes: writes, RecheckAt: soon}, soon},
	} {
		t.Run(why, func(t *testing.T) { require.Equal(t, c.want, nextReconcile(c.decision, now)) })
	}
}

package wavefront

import (
	"fmt"

	"github.com/fluxcd/pkg/apis/meta"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/hub/delivery/wavefront"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// setStatus replaces a Wavefront's status with the status of a decision, and derives the conditions from it.
func setStatus(w *v1alpha1.Wavefront, decision wavefront.PinDecision) {
	common := w.Status.CommonStatus
	w.Status = decision.Status
	w.Status.CommonStatus = common

	if decision.GraphProblem != nil {
		status.False(w, v1alpha1.GraphValidCondition, decision.GraphProblem)
	} else {
		status.True(w, v1alpha1.GraphValidCondition, "no graph has a cycle, or a source that another Wavefront claims")
	}
	status.Warn(w, v1alpha1.HeldCondition, describeHolds(decision.Status))
	status.Warn(w, v1alpha1.ShortIntervalCondition, decision.ShortInterval)
	setReady(w, decision)
}

// describeHolds returns the message of the condition Held, or nil if no source is on hold.
func describeHolds(s v1alpha1.WavefrontStatus) *problem.Problem {
	if len(s.Held) == 0 {
		return nil
	}
	first := s.Held[0]
	return problem.New(v1alpha1.HeldReason, "%s on hold; on cluster %s, %s by %s",
		phrase.Count(int(s.Counts.Held), "source"), first.Cluster, first.Source, first.Owner)
}

// setReady derives Ready from the spec and the phase.
func setReady(w *v1alpha1.Wavefront, decision wavefront.PinDecision) {
	counts := w.Status.Counts
	clusters := phrase.Count(int(counts.Clusters), "cluster")
	deleting := w.DeletionTimestamp != nil
	switch {
	case w.Spec.Suspend && !deleting:
		status.Suspended(w)
	case w.Spec.Suspend && w.Spec.DeletionPolicy != v1alpha1.UnpinPolicyUnpinNow:
		p := problem.New(meta.SuspendedReason, "the deletion waits while the Wavefront is suspended: set spec.suspend to false")
		status.Stalled(w, withDeletionHint(w, p))
	case w.Status.Phase == v1alpha1.PhaseBlocked:
		status.Retrying(w, withDeletionHint(w, rollout.Describe(w.Status.Blocked[0])))
	case deleting:
		status.Progressing(w, fmt.Sprintf("removing %s: wait for that to finish; %s", phrase.Count(decision.OwnedSources, "pin"), deletionHint(w)))
	case w.Status.Phase == v1alpha1.PhaseAdvancing && decision.Waiting != "":
		status.Progressing(w, decision.Waiting)
	case w.Status.Phase == v1alpha1.PhaseAdvancing:
		status.Progressing(w, "commits are on their way through "+phrase.Count(int(counts.Clusters-counts.Unassigned), "cluster"))
	case w.Spec.Mode == v1alpha1.WavefrontModeEnforce:
		status.Ready(w, fmt.Sprintf("%s on %s, and nothing is pending", phrase.Count(int(counts.Pinned), "pin"), clusters))
	default:
		status.Ready(w, fmt.Sprintf("would write %s on %s: set spec.mode to Enforce", phrase.Count(int(counts.ShadowAdmitted), "pin"), clusters))
	}
}

const (
	unpinNowHint = "or set spec.deletionPolicy to UnpinNow, to let the sources jump to their tips, or to Orphan, to leave the pins"
	orphanHint   = "or set spec.deletionPolicy to Orphan, to leave the pins; UnpinNow first removes the pins on all reachable clusters"
)

// deletionHint names the deletion policies that would end a deletion sooner than the Wavefront's present policy.
func deletionHint(w *v1alpha1.Wavefront) string {
	if w.Spec.DeletionPolicy == v1alpha1.UnpinPolicyUnpinNow {
		return orphanHint
	}
	return unpinNowHint
}

// withDeletionHint adds to the problem of a Wavefront that is being deleted how to finish the deletion regardless.
func withDeletionHint(w *v1alpha1.Wavefront, p *problem.Problem) *problem.Problem {
	switch {
	case w.DeletionTimestamp == nil:
		return p
	case p.Reason == v1alpha1.ClusterNotReadyReason:
		// An unreachable cluster holds up the deletion under UnpinNow too.
		return problem.New(p.Reason, "%s; %s", p.Message, orphanHint)
	default:
		return problem.New(p.Reason, "%s; %s", p.Message, deletionHint(w))
	}
}

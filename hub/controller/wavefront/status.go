package wavefront

import (
	"fmt"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/wavefront"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

func setStatus(w *v1alpha1.Wavefront, d wavefront.Decision) {
	d.Status.CommonStatus = w.Status.CommonStatus
	w.Status = d.Status
	s := &w.Status
	if d.GraphProblem != nil {
		status.False(w, v1alpha1.GraphValidCondition, d.GraphProblem)
	} else {
		status.True(w, v1alpha1.GraphValidCondition, "no graph has a cycle, or a source that another Wavefront claims")
	}
	var held *problem.Problem
	if len(s.Held) > 0 {
		first := s.Held[0]
		held = problem.New(v1alpha1.HeldReason, "%s on hold; on cluster %s, %s by %s", phrase.Count(int(s.Counts.Held), "source"), first.Cluster, first.Source, first.Owner)
	}
	status.Warn(w, v1alpha1.HeldCondition, held)

	switch {
	case w.Spec.Suspend && w.DeletionTimestamp != nil && w.Spec.DeletionPolicy != v1alpha1.UnpinPolicyUnpinNow:
		status.Stalled(w, withWaysOut(w, problem.New(meta.SuspendedReason, "the deletion waits while the Wavefront is suspended: set spec.suspend to false")))
	case w.Spec.Suspend && w.DeletionTimestamp == nil:
		status.Suspended(w)
	case s.Phase == v1alpha1.PhaseBlocked:
		first := s.Blocked[0]
		status.Retrying(w, withWaysOut(w, problem.New(first.Reason, "%s: %s", strings.TrimPrefix(wavefront.Place(first)+": "+first.Message, ": "), first.Fix)))
	case w.DeletionTimestamp != nil:
		status.Progressing(w, withWaysOut(w, problem.New("", "giving back %s: wait for that", phrase.Count(d.OwnedSources, "pin"))).Message)
	case s.Phase == v1alpha1.PhaseAdvancing:
		status.Progressing(w, "commits are on their way through "+phrase.Count(int(s.Counts.Clusters-s.Counts.Unassigned), "cluster"))
	case w.Spec.Mode == v1alpha1.WavefrontModeEnforce:
		status.Ready(w, fmt.Sprintf("%s on %s, and nothing is pending", phrase.Count(int(s.Counts.Pinned), "pin"), phrase.Count(int(s.Counts.Clusters), "cluster")))
	default:
		status.Ready(w, fmt.Sprintf("would write %s on %s: set spec.mode to Enforce", phrase.Count(int(s.Counts.ShadowAdmitted), "pin"), phrase.Count(int(s.Counts.Clusters), "cluster")))
	}
}

func withWaysOut(w *v1alpha1.Wavefront, p *problem.Problem) *problem.Problem {
	if w.DeletionTimestamp == nil {
		return p
	} else if p.Reason == v1alpha1.ClusterNotReadyReason || w.Spec.DeletionPolicy == v1alpha1.UnpinPolicyUnpinNow {
		return problem.New(p.Reason, "%s; or set spec.deletionPolicy to Orphan, to leave the pins; under UnpinNow, all that can be reached go first", p.Message)
	}
	return problem.New(p.Reason, "%s; or set spec.deletionPolicy to UnpinNow, to let the sources jump to their tips, or to Orphan, to leave the pins", p.Message)
}

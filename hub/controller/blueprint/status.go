package blueprint

import (
	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/blueprint"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// observation is what one reconcile of a per-cluster Blueprint has found. At most one field is set. The zero value goes
// with an error, and changes nothing in the status.
type observation struct {
	// keepStatus is true if the finalizer has just been added, or is gone.
	keepStatus bool
	// blocker says why the job must not run.
	blocker *delivery.Blocker
	// starting describes a job that has not reported yet.
	starting string
	// report is the last report of the job.
	report *blueprint.PlatformState
}

// resetForNewGeneration gives a changed spec a fresh start: the timeout begins again, and failed layers count as
// progressing, because the change may have fixed them.
func resetForNewGeneration(b *v1alpha1.Blueprint) {
	if b.Status.ObservedGeneration == b.Generation {
		return
	}
	b.Status.Deadline = nil
	for i := range b.Status.Layers {
		if layer := &b.Status.Layers[i]; layer.State == v1alpha1.LayerFailed {
			layer.State = v1alpha1.LayerProgressing
			layer.Message = ""
		}
	}
}

// setStatus derives the status of a per-cluster Blueprint from an observation. It changes nothing but b in memory.
func setStatus(b *v1alpha1.Blueprint, seen observation) reconcile.Result {
	switch {
	case seen.keepStatus:
		return reconcile.KeepStatus
	case seen.blocker != nil && seen.blocker.Problem == nil:
		return reconcile.Wait(b, seen.blocker.Waiting)
	case seen.blocker != nil:
		setProblem(b, seen.blocker.Problem)
	case seen.starting != "":
		return reconcile.Wait(b, seen.starting)
	case seen.report != nil:
		setReport(b, *seen.report)
	}
	return reconcile.StoreStatus
}

// setReport copies the job's part of the status, and sets the conditions from the job's progress.
func setReport(b *v1alpha1.Blueprint, state blueprint.PlatformState) {
	common := b.Status.CommonStatus
	state.Status.DeepCopyInto(&b.Status)
	b.Status.CommonStatus = common
	if b.Spec.Revision != nil {
		b.Status.Health = state.Health.Record()
	}
	switch {
	case state.Progress != "":
		status.Progressing(b, state.Progress)
	case state.Problem == nil:
		status.Ready(b, phrase.Count(len(b.Status.Layers), "layer")+" ready, from "+phrase.Line(b.Status.LastAppliedVersion))
	default:
		setProblem(b, state.Problem)
	}
}

// setProblem is delivery.SetProblem with two additions for a Blueprint that is being deleted: the message says how to
// finish without the cluster, and an unreachable cluster counts as Stalled.
func setProblem(b *v1alpha1.Blueprint, p *problem.Problem) {
	switch {
	case b.DeletionTimestamp == nil:
		delivery.SetProblem(b, p)
	case p.Reason == v1alpha1.ClusterNotReadyReason:
		status.Stalled(b, delivery.WithOrphanHint(p))
	default:
		delivery.SetProblem(b, delivery.WithOrphanHint(p))
	}
}

package rollout

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
)

// advance lets a wave's revisions soak, and gives the wave newer revisions where it is done with the present ones.
func (r *Rollout) advance(w *Wave) {
	for _, t := range r.tracks {
		r.updateSoak(w, t)
	}
	free := r.tracksFreeToAdvance(w)
	for _, t := range r.tracks {
		r.takeRevision(w, t, free.Has(t))
	}
}

// tracksFreeToAdvance returns the tracks on which a wave may replace its revision with a newer revision.
//
// A wave keeps its revision until the revision has passed, or cannot pass. Even then the wave waits for each target that
// can still move to the revision, and for each pending target that depends on the track. On a busy branch those targets
// would otherwise never move. If something in the wave is broken, all tracks are free, since any revision may be the fix.
func (r *Rollout) tracksFreeToAdvance(w *Wave) sets.Set[*Track] {
	// If all clusters move at once and no wave follows, waiting would protect nothing.
	followsTip := len(r.Waves) == 1 && !r.Layout.Declared() && r.limit(w) >= len(w.Clusters)
	allFree := followsTip || w.Failure != "" || w.excessUnreachable > 0
	stuck, awaited := sets.New[*Track](), sets.New[*Track]()
	for _, c := range w.Clusters {
		allFree = allFree || c.Overdue
		for _, target := range c.targets {
			switch {
			case !c.reachable():
			case target.Mover.Stuck():
				stuck.Insert(target.Track)
			case target.Pending():
				awaited.Insert(target.Track).Insert(target.Mover.WaitsFor()...)
			}
		}
	}

	free := sets.New[*Track]()
	for _, t := range r.tracks {
		progress := &t.Progress[w.Index]
		finished := progress.HasPassed() || stuck.Has(t) || t.lostPass(w)
		if allFree || !t.usable(progress.Revision) || t.Urgent && w.Index == 0 || finished && !awaited.Has(t) {
			free.Insert(t)
		}
	}
	return free
}

// candidates returns the revisions that a wave could take in place of its current revision, with the newest last.
// For the first wave they are the revisions up to the tip, and for a later wave the revisions that have passed the wave before.
func (r *Rollout) candidates(w *Wave, t *Track) []string {
	var ids []string
	if w.Index > 0 {
		ids = slices.Clone(t.Progress[w.Index-1].Passed)
	} else if t.Knows(t.Tip) && r.CanEnter(t) {
		for _, revision := range t.Revisions[:t.position[t.Tip]+1] {
			ids = append(ids, revision.ID)
			if revision.Withdrawn != nil {
				// A revision that the wave has skipped is no way out of a withdrawn one.
				ids = nil
			}
		}
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return !t.IsNewer(id, t.Progress[w.Index].Revision) || !t.usable(id) })
	slices.SortFunc(ids, func(a, b string) int { return t.position[a] - t.position[b] })
	return ids
}

// CanEnter reports whether the first wave can take new revisions of a track. If not, they never reach a later wave.
func (r *Rollout) CanEnter(t *Track) bool {
	targets := t.Targets[0]
	if len(targets) == 0 {
		return !r.mustTest(r.Waves[0])
	}
	return slices.ContainsFunc(targets, func(target *Target) bool { return !target.Departed })
}

// takeRevision gives a wave the newest of its candidates or, if the wave requires approval, the newest approved candidate.
// If the track is not free to advance, only an expedited revision is taken.
func (r *Rollout) takeRevision(w *Wave, t *Track, free bool) {
	candidates := r.candidates(w, t)
	followedFromHereOn := slices.ContainsFunc(t.Targets[w.Index:], func(targets []*Target) bool { return len(targets) > 0 })
	if len(candidates) == 0 || w.StoppedBy != "" || t.TipUnknown || !followedFromHereOn {
		return
	}
	progress := &t.Progress[w.Index]
	newest := candidates[len(candidates)-1]
	if w.RequireApproval && !t.alreadyAt(w, newest) {
		candidates = slices.DeleteFunc(candidates, func(id string) bool { return t.findApproval(v1alpha1.ActionApprove, id, w.Name) == nil })
		if !slices.Contains(candidates, newest) {
			progress.AwaitingApproval = newest
		}
	}
	isExpedited := func(id string) bool { return t.Revision(id).ExpeditedBy != "" }
	if len(candidates) == 0 && (free || isExpedited(newest)) {
		r.BlockWave(w, v1alpha1.ApprovalRequiredReason, t.describe(newest)+" needs an approval", r.command("approve", w.Name, ShortID(newest)))
	}
	// An expedited revision goes before newer revisions, which would bring the soak back.
	expedited := slices.DeleteFunc(slices.Clone(candidates), func(id string) bool { return !isExpedited(id) })
	if len(expedited) > 0 || !free {
		candidates = expedited
	}
	if len(candidates) == 0 {
		return
	}

	id, approvedBy := candidates[len(candidates)-1], ""
	if approval := t.findApproval(v1alpha1.ActionApprove, id, w.Name); approval != nil {
		approvedBy = approval.giver()
	}
	progress.take(id, approvedBy)
	// The wave may be running the revision already.
	if w.Failure == "" {
		r.assessChecks(w, t)
	}
	r.updateSoak(w, t)
}

// alreadyAt reports whether every target of a track in a wave is seen to be at a revision. Taking that revision changes no
// cluster, and so needs no approval.
func (t *Track) alreadyAt(w *Wave, id string) bool {
	targets := t.Targets[w.Index]
	elsewhere := func(target *Target) bool { return target.At != id || target.Stale }
	return len(targets) > 0 && w.Status.Unreachable == 0 && !slices.ContainsFunc(targets, elsewhere)
}

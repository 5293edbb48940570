package mirror

import (
	"iter"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// remoteState is what a mirror knows about its folder on the remote, and where that folder differs from the cluster.
type remoteState struct {
	// contacted is true once an exchange with the Git host has ended. failure is why the last exchange failed, or nil.
	contacted bool
	failure   *problem.Problem

	lastCommit git.ID
	lastPush   time.Time
	// lastDelay is how long the oldest change of the last push had waited.
	lastDelay time.Duration

	// refused has the objects whose latest change could not be written.
	refused map[manifest.Identity]refusedChange
	// retained has the objects whose documents stay in Git although the objects are gone, or are no longer selected.
	retained sets.Set[manifest.Identity]
	// skipped has the objects whose latest state stays out of Git. folder.EditPlan.Skipped gives the causes.
	skipped sets.Set[manifest.Identity]
	// withheld has the objects whose documents have placeholders for their credentials.
	withheld sets.Set[manifest.Identity]
	// exposed has the objects whose credentials were found in the clear in the folder. It only grows, as history does.
	exposed sets.Set[manifest.Identity]
	// diverged has the objects whose documents someone has edited in Git, and which the mirror leaves as edited.
	diverged sets.Set[manifest.Identity]
	// problems are the files and documents in the folder that cannot be used.
	problems []document.FileProblem

	// pendingPrune describes the inferred deletes that wait for a person's approval.
	pendingPrune folder.PendingPrune
	// wasHeld is true while deletes are held. It stays true after a resync that could not tell whether the objects of
	// the held documents exist, so that an outage of the cluster does not lift the hold.
	wasHeld bool
	// allFilesAccounted is true if the last resync found an object on the cluster for every file that Tideway has written.
	allFilesAccounted bool
	// synced is true once the first snapshot of every selected type that can be read is in Git.
	synced bool
}

// refusedChange is a change that could not be written, and why.
type refusedChange struct {
	v1alpha1.RefusedObject
	// deleted is the object's last state if the change is a delete that was seen, and nil otherwise.
	// It is kept for the next attempt, because a list could only infer the delete.
	deleted *folder.LiveObject
}

func newRemoteState(wasHeld bool) remoteState {
	return remoteState{
		refused:  map[manifest.Identity]refusedChange{},
		retained: sets.New[manifest.Identity](),
		skipped:  sets.New[manifest.Identity](),
		diverged: sets.New[manifest.Identity](),
		withheld: sets.New[manifest.Identity](),
		exposed:  sets.New[manifest.Identity](),
		wasHeld:  wasHeld,
	}
}

// recordFailure records that the branch could not be read or written.
func (r *remoteState) recordFailure(failure *problem.Problem) {
	r.contacted = true
	r.failure = failure
}

// recordPush records a plan that is on the remote, except for the findings of its resync.
// listedSince is when lists found the first of the objects that the resync has written.
func (r *remoteState) recordPush(result *pushPlan, listedSince, now time.Time) {
	r.contacted = true
	r.failure = nil
	r.problems = result.problems

	oldest := result.plannedAt
	if result.resync != nil && result.resync.listedObjects > 0 {
		oldest = listedSince
	}
	for i, window := range result.windows {
		for _, c := range window.changes {
			if result.includes(c) {
				r.markInSync(c.Identity())
				oldest = moment.Earlier(oldest, c.firstSeen)
			}
		}
		r.recordOutcome(result.windowOutcomes[i])
	}
	r.recordUnproposed(result)
	// A proposed commit is not on the target's branch.
	if len(result.commits) > 0 && result.config.Proposals == nil {
		r.lastCommit = result.commits[len(result.commits)-1].id
		r.lastPush = now
		r.lastDelay = now.Sub(oldest)
	}
}

// recordUnproposed counts an object as diverged if the latest of its changes in a plan was not proposed, and is not on the base.
func (r *remoteState) recordUnproposed(result *pushPlan) {
	if len(result.unproposed) == 0 {
		return
	}
	latest := map[manifest.Identity]uint64{}
	for _, window := range result.windows {
		for _, c := range window.changes {
			latest[c.Identity()] = c.lastEvent
		}
	}
	for _, c := range result.unproposed {
		if latest[c.Identity()] == c.lastEvent {
			r.diverged.Insert(c.Identity())
		}
	}
}

// recordResync replaces the known differences between the folder and the cluster with those that a resync has found.
// A refused delete that the resync could not try again is kept, if deleteStillWanted returns true for it.
func (r *remoteState) recordResync(result *pushPlan, deleteStillWanted func(*folder.LiveObject) bool) {
	for _, retried := range result.resync.Deleted {
		delete(r.refused, retried.Identity())
	}
	// The resync has not looked at the queued objects, so what is known of them still holds.
	queued := result.resync.Queued
	maps.DeleteFunc(r.refused, func(id manifest.Identity, refused refusedChange) bool {
		return !queued.Has(id) && (refused.deleted == nil || !deleteStillWanted(refused.deleted))
	})
	clear(r.retained)
	r.skipped = r.skipped.Intersection(queued)
	r.withheld = r.withheld.Intersection(queued)
	r.diverged = sets.New(result.diverged...)
	for _, outcome := range result.allResyncOutcomes() {
		r.recordOutcome(outcome)
	}

	r.allFilesAccounted = result.allFilesAccounted
	couldNotTell := result.findings.Incomplete && len(result.findings.InferredDeletes) == 0
	r.wasHeld = result.pendingPrune.Token != "" || r.wasHeld && couldNotTell
	r.pendingPrune = result.pendingPrune
}

// recordOutcome records the objects that a plan has left out of Git, and those that it has brought in line as a side effect.
func (r *remoteState) recordOutcome(outcome folder.EditPlan) {
	r.retained.Insert(outcome.Retained...)
	r.skipped.Insert(outcome.Skipped...)
	r.diverged.Insert(outcome.Diverged...)
	r.withheld.Insert(outcome.Withheld...)
	r.exposed.Insert(outcome.Exposed...)
	for _, refusal := range outcome.Refused {
		refused := refusedChange{RefusedObject: v1alpha1.RefusedObject{
			Group:     refusal.Type.Group,
			Resource:  refusal.Type.Resource,
			Namespace: phrase.Line(refusal.Object.Namespace),
			Name:      phrase.Line(refusal.Object.Name),
			Reason:    refusal.Cause.Reason,
			Message:   phrase.Line(refusal.Cause.Message),
		}}
		// A delete that was inferred from a list has no UID. The next resync infers such a delete again.
		if refusal.Operation == spoke.Delete && refusal.Object.UID != "" {
			refused.deleted = refusal.LiveObject
		}
		r.refused[refusal.Identity()] = refused
	}
	for _, id := range outcome.AlsoSynced {
		r.markInSync(id)
	}
}

// markInSync forgets every known difference between an object and its document.
func (r *remoteState) markInSync(id manifest.Identity) {
	delete(r.refused, id)
	r.retained.Delete(id)
	r.skipped.Delete(id)
	r.withheld.Delete(id)
	r.diverged.Delete(id)
}

// refusedDeletes yields the last state of each object that was seen to be deleted, and whose document could not be removed.
func (r *remoteState) refusedDeletes() iter.Seq2[manifest.Identity, *folder.LiveObject] {
	return func(yield func(manifest.Identity, *folder.LiveObject) bool) {
		for id, refused := range r.refused {
			if refused.deleted != nil && !yield(id, refused.deleted) {
				return
			}
		}
	}
}

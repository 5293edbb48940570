package mirror

import (
	"maps"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/mirror/proposal"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/githost"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// planResync proposes the differences between the base and the cluster that no event has explained, such as a hotfix while
// the hub was down. Their author is not known, so they go into the target's own request.
func (r *proposalRound) planResync() error {
	if r.base.resync == nil {
		return nil
	}
	r.noteFoundHolds()
	changes, err := r.base.resyncChanges()
	if err != nil {
		return err
	}
	if err := r.followUnseenChanges(); err != nil {
		return err
	}
	result := &r.base.result
	cosmetic, differing := sets.New[*folder.LiveObject](), sets.New[manifest.Identity]()
	for _, d := range result.findings.Changes {
		differing.Insert(d.Identity())
		if d.Cosmetic {
			cosmetic.Insert(d.LiveObject)
		}
	}

	window := closedWindow{changeOrigin: changeOrigin{listed: true}}
	for _, c := range changes {
		differing.Insert(c.Identity())
		if cosmetic.Has(c.LiveObject) {
			continue
		}
		wanted, err := r.wantsUnseen(c)
		if err != nil {
			return err
		}
		if wanted {
			window.changes = append(window.changes, unseenChange(c))
		} else {
			result.diverged = append(result.diverged, c.Identity())
		}
	}
	outcome, err := r.proposeWindow(window)
	result.resyncOutcomes = append(result.resyncOutcomes, outcome)
	if err == nil {
		err = r.explainDifferences(changes)
	}
	maps.DeleteFunc(r.handled, func(id manifest.Identity, _ *spoke.Object) bool {
		return !differing.Has(id) && !r.base.resync.Queued.Has(id) && !r.isInOpenRequest(id)
	})
	return err
}

// unseenChange returns a change that a resync has found as if it were an event, which comes after every real one.
func unseenChange(c folder.Change) queuedChange {
	now := time.Now()
	madeAt := now
	if c.Operation != spoke.Delete {
		madeAt = moment.Earlier(c.Object.ChangedAt, now)
	}
	return queuedChange{
		Change: c, changeOrigin: changeOrigin{listed: true},
		firstEvent: math.MaxUint64, lastEvent: math.MaxUint64, firstSeen: now, lastSeen: now, firstMade: madeAt, lastMade: madeAt,
	}
}

// isLastWrittenByHand reports whether the latest dated write in an object's managedFields is one that is proposed.
func isLastWrittenByHand(object *spoke.Object) bool {
	return isByHand(object.Manager) || slices.ContainsFunc(object.OtherManagers, isByHand)
}

// isScaledByHand reports whether the replica count comes from a write that is proposed. Such a write has no date.
func isScaledByHand(object *spoke.Object) bool {
	return object.LastScale != nil && isByHand(object.LastScale.Manager)
}

func isByHand(manager string) bool { return isProposed(commitmsg.ActorOf("", manager)) }

// wantsUnseen reports whether a difference from the base that no event has reported is to be proposed.
func (r *proposalRound) wantsUnseen(c folder.Change) (bool, error) {
	if r.isHandled(c) || c.Operation != spoke.Delete && !isLastWrittenByHand(c.Object) && !isScaledByHand(c.Object) {
		return false, nil
	}
	wasProposed, err := r.wasProposed(c)
	return !wasProposed, err
}

// wantsListedState is wantsUnseen for a state that a list has found, and that an event has replaced before any resync.
func (r *proposalRound) wantsListedState(c queuedChange) (bool, error) {
	id := c.Identity()
	if !c.Object.ChangedAt.After(r.base.config.Created) {
		return false, nil
	}
	onBase, err := r.compare(r.base.push.BaseDir(), c)
	if onBase != folder.Differs || err != nil {
		return false, err
	}
	if r.base.keepsEdits() {
		edited, err := r.base.editedAfter(map[manifest.Identity]editCutoff{id: {after: c.Object.ChangedAt, needsProof: true}})
		if edited.Has(id) || err != nil {
			return false, err
		}
	}
	return r.wantsUnseen(c.Change)
}

// wasProposed reports whether any request, open or not, has proposed an object's state after a change.
func (r *proposalRound) wasProposed(c folder.Change) (bool, error) {
	state := r.stateOf(c)
	for _, request := range r.open {
		latest, ok := r.contentOf(request).Latest(c.Identity())
		// A person may have rewritten the branch, and only the request's text then says what it has.
		isRewritten := len(request.content.Commits) == 0 && request.host.Number != 0
		if ok && latest.State == state || isRewritten && proposal.ReadRecord(request.host.Body).Proposed().Has(state, c.Object.ChangedAt) {
			return true, nil
		}
	}
	if err := r.searchEnded(); err != nil {
		return false, err
	}
	return r.endedWith(state, c) != nil, nil
}

// endedWith returns the latest ended request that has proposed a state, or nil.
func (r *proposalRound) endedWith(state string, c folder.Change) (found *endedRequest) {
	for _, request := range r.ended {
		// A merged delete has removed its document, so a document that is there now is a new one.
		isPast := c.Operation == spoke.Delete && request.host.State == githost.Merged
		if !isPast && request.proposed.Has(state, c.Object.ChangedAt) && (found == nil || found.host.Number < request.host.Number) {
			found = request
		}
	}
	return found
}

func (r *proposalRound) isInOpenRequest(id manifest.Identity) bool {
	return slices.ContainsFunc(r.open, func(request *pullRequest) bool { return r.contentOf(request).Has(id) })
}

// explainDifferences finds the closed request of each object that still differs from the base, so that the status can name it.
func (r *proposalRound) explainDifferences(changes []folder.Change) error {
	listsClosed := slices.ContainsFunc(r.base.config.Proposals.Listed, func(listed v1alpha1.PullRequestStatus) bool {
		return listed.State == v1alpha1.PullRequestClosed
	})
	if listsClosed {
		if err := r.searchEnded(); err != nil {
			return err
		}
	}
	if len(r.ended) == 0 {
		return nil
	}
	for _, request := range r.ended {
		request.objects = nil
	}
	byObject := map[manifest.Identity]folder.Change{}
	for _, d := range r.base.result.findings.Changes {
		byObject[d.Identity()] = d.Change
	}
	for _, c := range changes {
		byObject[c.Identity()] = c
	}
	for id, c := range byObject {
		if request := r.endedWith(r.stateOf(c), c); request != nil && request.host.State != githost.Merged {
			request.objects = append(request.objects, id)
		}
	}
	return nil
}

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

// mayBeByHand reports whether the last write of an object may be one that is proposed, for all that its managedFields say.
func mayBeByHand(object *spoke.Object) bool {
	managers := append([]string{object.Manager}, object.OtherManagers...)
	if object.LastScale != nil {
		managers = append(managers, object.LastScale.Manager)
	}
	return slices.ContainsFunc(managers, func(manager string) bool { return isProposed(commitmsg.ActorOf("", manager)) })
}

// wantsUnseen reports whether a difference from the base that no event has reported is to be proposed.
func (r *proposalRound) wantsUnseen(c folder.Change) (bool, error) {
	if r.isHandled(c) || c.Operation != spoke.Delete && !mayBeByHand(c.Object) {
		return false, nil
	}
	wasProposed, err := r.wasProposed(c)
	return !wasProposed, err
}

// wantsListedState is wantsUnseen for a state that a list has found, and that an event has replaced before any resync.
func (r *proposalRound) wantsListedState(c queuedChange) (bool, error) {
	id := c.Identity()
	if !c.Object.ChangedAt.After(r.base.config.Created) || r.isInOpenRequest(id) {
		return false, nil
	}
	isOnBase, err := r.describes(r.base.push.BaseDir(), c)
	if isOnBase || err != nil {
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
		if request.proposed.Has(state, c.Object.ChangedAt) && (found == nil || found.host.Number < request.host.Number) {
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

// followUnseenChanges deals with the objects of open requests that have changed without an event.
func (r *proposalRound) followUnseenChanges() error {
	if len(r.open) == 0 {
		return nil
	}
	snapshot := &r.base.resync.ClusterSnapshot
	selected := make(map[manifest.Identity]*folder.LiveObject, len(snapshot.Selected))
	for _, live := range snapshot.Selected {
		selected[live.Identity()] = live
	}
	unseen := map[manifest.Identity]queuedChange{}
	for _, request := range r.open {
		for _, id := range r.contentOf(request).Objects() {
			c, isKnown := stateIn(snapshot, selected, id)
			if isKnown && !snapshot.Queued.Has(id) && !r.isHandled(c) {
				unseen[id] = unseenChange(c)
			}
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(unseen), manifest.Identity.Compare) {
		if err := r.followUnseenChange(unseen[id]); err != nil {
			return err
		}
	}
	return nil
}

// stateIn returns an object's state in a snapshot as a change, and false if the snapshot does not tell.
func stateIn(snapshot *folder.ClusterSnapshot, selected map[manifest.Identity]*folder.LiveObject, id manifest.Identity) (folder.Change, bool) {
	if live, ok := selected[id]; ok {
		return folder.Change{LiveObject: live, Operation: spoke.Update}, live.HasManifest()
	}
	for i, coverage := range snapshot.Coverage {
		if coverage.Type.GroupKind() == id.GroupKind && coverage.Has(id.Namespace) && coverage.Complete.Has(id.Namespace) {
			gone := &folder.LiveObject{Type: &snapshot.Coverage[i].Type, Object: &spoke.Object{Namespace: id.Namespace, Name: id.Name}}
			return folder.Change{LiveObject: gone, Operation: spoke.Delete}, !snapshot.Unselected.Has(id) && !snapshot.PolicyPending
		}
	}
	return folder.Change{}, false
}

func (r *proposalRound) followUnseenChange(c queuedChange) error {
	id, state := c.Identity(), r.stateOf(c.Change)
	isLatest := func(request *pullRequest) bool {
		latest, ok := r.contentOf(request).Latest(id)
		return ok && latest.State == state && !r.contentOf(request).IsReverted(id)
	}
	if slices.ContainsFunc(r.open, isLatest) {
		return nil
	}
	drafts, err := r.draftsWith([]queuedChange{c})
	if err != nil {
		return err
	}
	// Nothing says who has deleted an object, and a request must not be closed on a guess.
	isByHand := c.Operation != spoke.Delete && mayBeByHand(c.Object)
	window := closedWindow{changeOrigin: c.changeOrigin, changes: []queuedChange{c}}
	isDealtWith := !isByHand
	for _, d := range drafts {
		switch {
		case d.content.IsReverted(id):
			if isByHand {
				err = r.noteChangesByHand(d, window.changes)
			}
		case !isByHand:
			var reverts bool
			reverts, err = r.reverts(d, c)
			if reverts {
				d.content.MarkReverted(id, time.Now())
			}
		default:
			err = r.addUnseenChange(d, window, !isDealtWith)
			isDealtWith = true
		}
		if err != nil {
			return err
		}
	}
	if isDealtWith {
		r.markHandled(c.Change)
	}
	return nil
}

// addUnseenChange takes an object out of a draft if a change by hand has undone it. If not, and if mayCommit is true, it adds the change.
func (r *proposalRound) addUnseenChange(d *draft, window closedWindow, mayCommit bool) error {
	withdrawn, err := r.findWithdrawals(d, window.changes)
	if err != nil {
		return err
	}
	switch len(withdrawn) {
	case 0:
	case len(d.content.Objects()):
		d.farewell = r.subject.UndoneComment("")
		return nil
	default:
		return r.takeBack(d, window, withdrawn)
	}
	wasProposed, err := r.wasProposed(window.changes[0].Change)
	if wasProposed || !mayCommit || err != nil {
		return err
	}
	latest, _ := d.content.Latest(window.changes[0].Identity())
	window.changes[0].Since = latest.Last.Truncate(time.Second)
	outcome, err := r.commit(d, window, nil)
	r.base.result.resyncOutcomes = append(r.base.result.resyncOutcomes, outcome)
	return err
}

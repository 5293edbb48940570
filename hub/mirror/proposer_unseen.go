package mirror

import (
	"maps"
	"slices"
	"time"

	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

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
				c.Since = r.base.resync.lists[c.Type.GroupResource()].unobservedSince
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
	isByHand := c.Operation != spoke.Delete && isLastWrittenByHand(c.Object)
	// A new count of replicas is left to the resync, which proposes it in the shared request.
	isDealtWith := !isByHand && (c.Operation == spoke.Delete || !isScaledByHand(c.Object))
	for _, d := range drafts {
		d.noteEvent(c)
		latest, _ := d.content.Latest(id)
		wasApplied := slices.ContainsFunc(c.Object.Writes, func(w manifest.FieldWrite) bool { return w.ByApplier() && w.At.After(latest.Last) })
		if c.Operation != spoke.Delete && isScaledByHand(c.Object) && c.Object.FromGit() && !wasApplied {
			// Nothing with a date has happened since the proposed change, so it is the scale that may have undone it.
			if err := r.addUnseenChange(d, c, false); err != nil {
				return err
			}
		}
		if !d.takesChanges() || !d.content.Has(id) {
			continue
		}
		if !d.content.IsReverted(id) && (!isByHand || wasApplied) {
			reverts, err := r.reverts(d, c)
			if err != nil {
				return err
			}
			if reverts {
				d.content.MarkReverted(id, time.Now())
			}
		}
		switch {
		case !isByHand:
		case d.content.IsReverted(id):
			err = r.noteChangesByHand(d, []queuedChange{c})
		default:
			err = r.addUnseenChange(d, c, !isDealtWith)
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
func (r *proposalRound) addUnseenChange(d *draft, c queuedChange, mayCommit bool) error {
	withdrawn, err := r.findWithdrawals(d, []queuedChange{c})
	if err != nil {
		return err
	}
	if len(withdrawn) == len(d.content.Objects()) {
		d.farewell = r.subject.UndoneComment("")
		return nil
	}
	if len(withdrawn) == 0 && !mayCommit {
		return nil
	}
	if len(withdrawn) == 0 {
		wasProposed, err := r.wasProposed(c.Change)
		if wasProposed || err != nil {
			return err
		}
		// The writes from before the gap have been seen, and are in other requests or in none.
		latest, _ := d.content.Latest(c.Identity())
		c.Since = moment.Later(c.Since, latest.Last).Truncate(time.Second)
	} else {
		// The object is as the base has it, so every difference from the draft is one to take back.
		c.Extent = folder.Extent{Undated: true}
	}
	outcome, err := r.commit(d, closedWindow{changeOrigin: c.changeOrigin, changes: []queuedChange{c}}, withdrawn)
	r.base.result.resyncOutcomes = append(r.base.result.resyncOutcomes, outcome)
	return err
}

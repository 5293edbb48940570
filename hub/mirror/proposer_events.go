package mirror

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/mirror/proposal"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// isProposed reports whether an actor's changes go into pull requests. What has been delivered comes from a repository already,
// and what a controller has written, the controller writes again.
func isProposed(actor commitmsg.Actor) bool {
	return actor != commitmsg.ActorDelivered && actor != commitmsg.ActorController
}

// isProposed reports whether a change goes into a pull request. Flux and Argo CD may act as a user who looks like a person.
// A late event that only removes fields has no actor, but a new entry in managedFields still shows that an applier has made it.
func (c queuedChange) isProposed() bool {
	isLateApply := c.actor == commitmsg.ActorUnknown && c.Operation == spoke.Update && c.Before != nil &&
		c.Object.FromGit() && len(c.Object.OtherManagers) == 0 && c.Object.ChangedAt.After(c.Before.ChangedAt)
	return isProposed(c.actor) && !c.byApplier && !isLateApply
}

// planWindows plans what each closed window means for the pull requests.
func (r *proposalRound) planWindows() error {
	for _, window := range r.base.windows {
		outcome, err := r.planWindow(window)
		if err != nil {
			return err
		}
		r.base.result.windowOutcomes = append(r.base.result.windowOutcomes, outcome)
	}
	return nil
}

func (r *proposalRound) planWindow(window closedWindow) (folder.EditPlan, error) {
	// A coalesced window has the changes of several actors, so each change is looked at by itself. It may lack a later revert.
	r.needsResync = r.needsResync || window.coalesced
	var proposed, others, all []queuedChange
	for _, c := range window.changes {
		if c.listed && r.isInOpenRequest(c.Identity()) {
			if err := r.followUnseenChange(c); err != nil {
				return folder.EditPlan{}, err
			}
			continue
		}
		wanted := c.isProposed()
		if c.listed {
			var err error
			wanted, err = r.wantsListedState(c)
			if err != nil {
				return folder.EditPlan{}, err
			}
		}
		all = append(all, c)
		if wanted {
			proposed = append(proposed, c)
		} else {
			others = append(others, c)
		}
	}
	if err := r.followOtherWriters(others); err != nil {
		return folder.EditPlan{}, err
	}
	window.changes = proposed
	outcome, err := r.proposeWindow(window)
	if err != nil {
		return outcome, err
	}

	// A change that could not be written gets another chance when a resync finds it.
	unwritten := sets.New(outcome.Skipped...)
	for _, refusal := range outcome.Refused {
		unwritten.Insert(refusal.Identity())
	}
	for _, c := range all {
		if !unwritten.Has(c.Identity()) {
			r.markHandled(c.Change)
			continue
		}
		delete(r.handled, c.Identity())
		delete(r.newlyHandled, c.Identity())
		if known := r.base.edits.baselines.of(c.Identity()); known == nil || c.Before != nil && known.isAt(c.Before) {
			r.base.edits.baselines.planned[c.Identity()] = baselineOf(c.Change)
		}
	}
	return outcome, nil
}

// markHandled records that a change has been proposed, or is not to be. A resync then proposes only what happens after it.
func (r *proposalRound) markHandled(c folder.Change) {
	if c.Operation == spoke.Delete {
		r.newlyHandled[c.Identity()] = nil
		return
	}
	r.newlyHandled[c.Identity()] = c.Object
	r.base.edits.baselines.planned[c.Identity()] = &baseline{state: c.Object}
}

// isHandled reports whether an event has brought an object into its state after a change.
func (r *proposalRound) isHandled(c folder.Change) bool {
	object, ok := r.newlyHandled[c.Identity()]
	if !ok {
		object, ok = r.handled[c.Identity()]
	}
	if !ok || object == nil || c.Operation == spoke.Delete {
		return ok && object == nil && c.Operation == spoke.Delete
	}
	return object.YAML.Equal(c.Object.YAML)
}

// proposeWindow adds a window's changes to their author's request, and takes out of any request what those changes undo.
func (r *proposalRound) proposeWindow(window closedWindow) (folder.EditPlan, error) {
	user := window.author.Username
	owner := r.prefix.OwnerFor(user)
	window.changes = r.admitted(window.changes, owner)
	all := window.changes
	drafts, err := r.draftsWith(all)
	if err != nil || len(all) == 0 {
		return folder.EditPlan{}, err
	}
	var outcome folder.EditPlan
	var ownWithdrawn map[manifest.Identity]bool
	for _, d := range drafts {
		withdrawn, err := r.findWithdrawals(d, all)
		switch {
		case err != nil:
		case len(withdrawn) == len(d.content.Objects()):
			d.farewell = r.subject.UndoneComment(user)
		case d.request.owner() == owner:
			ownWithdrawn = withdrawn
		default:
			window.changes, err = r.addToOthersDraft(d, window, withdrawn, &outcome)
		}
		if err != nil {
			return outcome, err
		}
	}

	own, err := r.draftFor(owner)
	if err != nil {
		return outcome, err
	}
	ownOutcome, err := r.commit(own, window, ownWithdrawn)
	if err != nil {
		return outcome, err
	}
	if own.branch.HasNewCommits() && own.dir().ID() == r.base.push.BaseDir().ID() {
		own.farewell = r.subject.UndoneComment(user)
	}
	for _, d := range append(drafts, own) {
		if err := r.noteChangesByHand(d, all); err != nil {
			return outcome, err
		}
	}
	addUnwritten(&ownOutcome, outcome)
	return ownOutcome, nil
}

// addUnwritten adds to an outcome the changes that another one has not written.
func addUnwritten(to *folder.EditPlan, other folder.EditPlan) {
	to.Refused = append(to.Refused, other.Refused...)
	to.Skipped = append(to.Skipped, other.Skipped...)
	to.ConversionRequests = append(to.ConversionRequests, other.ConversionRequests...)
}

// admitted returns the changes of an owner that this round is to commit, and postpones the changes that have to wait.
func (r *proposalRound) admitted(changes []queuedChange, owner proposal.Owner) (admitted []queuedChange) {
	// Any change may settle a conflict, and the merge that follows from that has to come before a round's first commit.
	awaitsMerge := slices.ContainsFunc(r.drafts, func(d *draft) bool {
		return d.request.owner() == owner && d.planner != nil && d.merge.Result == git.MergedWithConflicts && len(d.merge.Conflicts) > 0
	})
	for _, c := range changes {
		id := c.Identity()
		_, followsPostponed := r.base.result.postponed[id]
		switch {
		case r.isCommitted(c, owner):
		case awaitsMerge, followsPostponed, !r.suspects.admit(id):
			r.postpone(id, c.lastEvent)
		case r.suspects.isConvicted(id):
			if latest, isLatest := r.combinedAtLast(c, owner); isLatest {
				admitted = append(admitted, latest)
			}
		default:
			admitted = append(admitted, c)
		}
	}
	return admitted
}

// combinedAtLast returns all of an object's changes in this round as one, if c is the last of them. A commit that the host has
// refused would otherwise stay on the branch although a later change has removed the cause.
func (r *proposalRound) combinedAtLast(c queuedChange, owner proposal.Owner) (_ queuedChange, isLast bool) {
	var own []queuedChange
	for _, window := range r.base.windows {
		for _, other := range window.changes {
			if other.Identity() == c.Identity() && other.isProposed() && !other.listed && !r.isCommitted(other, owner) {
				own = append(own, other)
			}
		}
	}
	if len(own) == 0 || c.listed {
		return c, true
	}
	combined := own[0]
	for _, next := range own[1:] {
		combined = combined.followedBy(next)
	}
	// If this push is refused too, all of those changes have to stay in the queue.
	combined.lastEvent = own[0].lastEvent
	return combined, own[len(own)-1].lastEvent == c.lastEvent
}

// isCommitted reports whether the request that a change belongs in has it already, from a push whose reply was lost or whose
// round failed later. That is its owner's request, or the one that creates its object.
func (r *proposalRound) isCommitted(c queuedChange, owner proposal.Owner) bool {
	// A delete that was inferred from a list has no resourceVersion that would tell it from an earlier one.
	return !c.listed && slices.ContainsFunc(r.open, func(request *pullRequest) bool {
		return request.content.HasEvent(r.eventOf(c)) && (request.owner() == owner || request.content.Creates(c.Identity()))
	})
}

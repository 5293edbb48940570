package mirror

import (
	"slices"
	"time"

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
func (c queuedChange) isProposed() bool { return isProposed(c.actor) && !c.byApplier }

// planWindows plans what each closed window means for the pull requests.
func (r *proposalRound) planWindows() error {
	denied := deniedBy(r.base.config.View)
	for _, window := range r.missed {
		window.changes, window.request = slices.DeleteFunc(slices.Clone(window.changes), denied), nil
		if _, err := r.proposeWindow(window); err != nil {
			return err
		}
	}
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
	// A coalesced window has the changes of several actors, so each change is looked at by itself.
	var proposed, others []queuedChange
	for _, c := range window.changes {
		wanted := c.isProposed()
		if c.listed {
			var err error
			wanted, err = r.wantsListedState(c)
			if err != nil {
				return folder.EditPlan{}, err
			}
		}
		if wanted {
			proposed = append(proposed, c)
		} else {
			others = append(others, c)
		}
	}
	if err := r.followOtherWriters(others); err != nil {
		return folder.EditPlan{}, err
	}
	all := window.changes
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
		if known := r.base.edits.baselines.of(c.Identity()); known == nil || c.Before != nil && known.isAt(c.Before) {
			r.base.edits.baselines.set(c.Identity(), baselineOf(c.Change))
		}
	}
	return outcome, nil
}

// markHandled records that a change has been proposed, or is not to be. A resync then proposes only what happens after it.
func (r *proposalRound) markHandled(c folder.Change) {
	if c.Operation == spoke.Delete {
		r.handled[c.Identity()] = nil
		return
	}
	r.handled[c.Identity()] = c.Object
	r.base.edits.baselines.set(c.Identity(), &baseline{state: c.Object})
}

// isHandled reports whether an event has brought an object into its state after a change.
func (r *proposalRound) isHandled(c folder.Change) bool {
	object, ok := r.handled[c.Identity()]
	if !ok || object == nil || c.Operation == spoke.Delete {
		return ok && object == nil && c.Operation == spoke.Delete
	}
	return object.YAML.Equal(c.Object.YAML)
}

// followOtherWriters takes changes that are not proposed. It notes those that revert a proposed change, and those that
// leave an object different from the base.
func (r *proposalRound) followOtherWriters(changes []queuedChange) error {
	drafts, err := r.draftsWith(changes)
	if err != nil {
		return err
	}
	for _, d := range drafts {
		for _, c := range changes {
			if !d.content.Has(c.Identity()) || c.listed {
				continue
			}
			reverts, err := r.reverts(d, c)
			if err != nil {
				return err
			}
			if reverts {
				d.noteEvent(c)
				d.content.MarkReverted(c.Identity(), time.Now())
			}
		}
	}
	for _, c := range changes {
		isOnBase, err := r.describes(r.base.push.BaseDir(), c)
		if err != nil {
			return err
		}
		switch {
		case isOnBase:
		case c.Operation == spoke.Delete:
			r.base.result.needsResync = true
		default:
			r.base.result.unproposed = append(r.base.result.unproposed, c)
		}
	}
	return nil
}

// reverts reports whether a change takes from the cluster something that a draft proposes for the same object.
func (r *proposalRound) reverts(d *draft, c queuedChange) (bool, error) {
	if latest, _ := d.content.Latest(c.Identity()); latest.Action == commitmsg.Deletes || c.Operation == spoke.Delete {
		return (latest.Action == commitmsg.Deletes) != (c.Operation == spoke.Delete), nil
	}
	proposed, base := d.dir(), r.base.push.BaseDir()
	isIntact, err := r.describes(proposed, c)
	if isIntact || err != nil {
		return false, err
	}
	isOnBase, err := r.describes(base, c)
	if isOnBase || err != nil {
		return isOnBase, err
	}
	outcome, err := r.planOn(proposed, c)
	for _, edit := range outcome.Files {
		proposedText, proposedErr := contentAt(proposed, edit.Path)
		baseText, baseErr := contentAt(base, edit.Path)
		// A file that only the request has is a new object's, which a controller's additions take nothing from.
		isNew := baseText == nil && edit.Content != nil
		if proposedErr == nil && baseErr == nil && !isNew && proposal.AltersProposal(proposedText, baseText, edit.Content) {
			return true, nil
		}
	}
	return false, err
}

// contentAt returns the content of a file, or nil if there is no such file.
func contentAt(dir git.Dir, path string) ([]byte, error) {
	file, err := dir.File(path)
	if err != nil {
		return nil, err
	}
	return dir.ReadIfExists(file)
}

// proposeWindow adds a window's changes to their author's request, and takes out of any request what those changes undo.
func (r *proposalRound) proposeWindow(window closedWindow) (folder.EditPlan, error) {
	window.changes = slices.DeleteFunc(slices.Clone(window.changes), r.isCommitted)
	drafts, err := r.draftsWith(window.changes)
	if err != nil || len(window.changes) == 0 {
		return folder.EditPlan{}, err
	}
	user := window.author.Username
	var ownWithdrawn map[manifest.Identity]bool
	for _, d := range drafts {
		withdrawn, err := r.findWithdrawals(d, window.changes)
		if err != nil {
			return folder.EditPlan{}, err
		}
		switch {
		case len(withdrawn) == len(d.content.Objects()):
			d.farewell = r.subject.UndoneComment(user)
		case r.prefix.IsFor(d.request.branch, user):
			ownWithdrawn = withdrawn
		default:
			if err := r.takeBack(d, window, withdrawn); err != nil {
				return folder.EditPlan{}, err
			}
		}
	}

	own, err := r.draftFor(user)
	if err != nil {
		return folder.EditPlan{}, err
	}
	outcome, err := r.commit(own, window, ownWithdrawn)
	if err != nil {
		return outcome, err
	}
	if own.branch.HasNewCommits() && own.dir().ID() == r.base.push.BaseDir().ID() {
		own.farewell = r.subject.UndoneComment(user)
	}
	for _, d := range append(drafts, own) {
		if err := r.noteChangesByHand(d, window.changes); err != nil {
			return outcome, err
		}
	}
	return outcome, nil
}

// isCommitted reports whether a branch has a change already, from a push whose reply was lost or whose round failed later.
func (r *proposalRound) isCommitted(c queuedChange) bool {
	// A delete that was inferred from a list has no resourceVersion that would tell it from an earlier one.
	return !c.listed && slices.ContainsFunc(r.open, func(request *pullRequest) bool { return request.content.HasEvent(r.eventOf(c)) })
}

// findWithdrawals returns the objects for which changes by hand undo all that a draft proposes.
func (r *proposalRound) findWithdrawals(d *draft, changes []queuedChange) (map[manifest.Identity]bool, error) {
	withdrawn := map[manifest.Identity]bool{}
	base := r.base.push.BaseDir()
	for _, c := range changes {
		// Nobody can undo a change that the cluster has lost, although the object may well look like the base's again.
		if !d.content.Has(c.Identity()) || d.content.IsReverted(c.Identity()) {
			continue
		}
		isUndone, err := r.describes(base, c)
		if err != nil {
			return nil, err
		}
		if !isUndone {
			// The object may differ from the base in other fields, which the request has never proposed.
			outcome, err := r.planOn(d.dir(), c)
			if err != nil {
				return nil, err
			}
			isUndone = len(outcome.Files) > 0 && hasFiles(base, filesAfter(outcome.Files))
		}
		if isUndone {
			withdrawn[c.Identity()] = true
		}
	}
	return withdrawn, nil
}

func filesAfter(edits []git.FileEdit) []git.File {
	files := make([]git.File, len(edits))
	for i, edit := range edits {
		files[i].Path = edit.Path
		if edit.Content != nil {
			files[i].ID = git.BlobID(edit.Content)
		}
	}
	return files
}

// takeBack adds those of a window's changes to someone else's draft that undo what the draft proposes: for the whole object,
// as withdrawn says, or in some of its fields.
func (r *proposalRound) takeBack(d *draft, window closedWindow, withdrawn map[manifest.Identity]bool) error {
	var undoing []queuedChange
	for _, c := range window.changes {
		if !d.content.Has(c.Identity()) || d.content.IsReverted(c.Identity()) {
			continue
		}
		onBase, err := r.planOn(r.base.push.BaseDir(), c)
		if err != nil {
			return err
		}
		returnsToBase := c.Before != nil && len(onBase.Files)+len(onBase.Refused)+len(onBase.ConversionRequests) == 0
		if returnsToBase || withdrawn[c.Identity()] {
			undoing = append(undoing, c)
		}
	}
	if len(undoing) == 0 {
		return nil
	}
	window.request, window.changes = nil, undoing
	_, err := r.commit(d, window, withdrawn)
	return err
}

// noteChangesByHand records when a draft's objects were last changed by hand, and which reverted changes that has brought back.
func (r *proposalRound) noteChangesByHand(d *draft, changes []queuedChange) error {
	for _, c := range changes {
		id := c.Identity()
		if !d.content.Has(id) {
			continue
		}
		d.request.changedAt[id] = c.lastMade
		if !d.content.IsReverted(id) {
			continue
		}
		isBack, err := r.describes(d.dir(), c)
		if err != nil {
			return err
		}
		if isBack {
			d.noteEvent(c)
			delete(d.content.RevertedAt, id)
		}
	}
	return nil
}

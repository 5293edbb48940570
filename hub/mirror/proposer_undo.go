package mirror

import (
	"cmp"
	"slices"
	"time"

	"tideway.dev/tideway/hub/mirror/proposal"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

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
		onBase, err := r.compare(r.base.push.BaseDir(), c)
		if err != nil {
			return err
		}
		switch {
		case onBase != folder.Differs:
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
	inDraft, err := r.compare(proposed, c)
	if inDraft != folder.Differs || err != nil {
		return false, err
	}
	onBase, err := r.compare(base, c)
	if onBase != folder.Differs || err != nil {
		return err == nil, err
	}
	c.ByAnyWriter = true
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

// findWithdrawals returns the objects for which changes by hand undo all that a draft proposes.
func (r *proposalRound) findWithdrawals(d *draft, changes []queuedChange) (map[manifest.Identity]bool, error) {
	withdrawn := map[manifest.Identity]bool{}
	base := r.base.push.BaseDir()
	for _, c := range changes {
		// Nobody can undo a change that the cluster has lost, although the object may well look like the base's again.
		if !d.content.Has(c.Identity()) || d.content.IsReverted(c.Identity()) {
			continue
		}
		onBase, err := r.compare(base, c)
		if err != nil {
			return nil, err
		}
		isUndone := onBase == folder.Same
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

// addToOthersDraft adds to someone else's draft those of a window's changes that belong there, and returns the rest. A change
// belongs there if it undoes what the draft proposes, or if its object is one that only the draft has.
func (r *proposalRound) addToOthersDraft(
	d *draft, window closedWindow, withdrawn map[manifest.Identity]bool, unwritten *folder.EditPlan,
) (rest []queuedChange, _ error) {
	var taken []queuedChange
	for _, c := range window.changes {
		id := c.Identity()
		belongs := withdrawn[id] || d.content.Creates(id) && c.Operation == spoke.Update
		if !belongs && d.content.Has(id) && !d.content.IsReverted(id) && c.Before != nil {
			onBase, err := r.planOn(r.base.push.BaseDir(), c)
			if err != nil {
				return nil, err
			}
			belongs = len(onBase.Files)+len(onBase.Refused)+len(onBase.ConversionRequests) == 0
			if !belongs {
				if err := r.takeBackLines(d, window, c); err != nil {
					return nil, err
				}
			}
		}
		if belongs {
			taken = append(taken, c)
		}
		// A change that undoes something is passed on, because other drafts may have the object too.
		if !belongs || !d.content.Creates(id) {
			rest = append(rest, c)
		}
	}
	if len(taken) == 0 {
		return rest, nil
	}
	window.request, window.changes = nil, taken
	outcome, err := r.commit(d, window, withdrawn)
	addUnwritten(unwritten, outcome)
	return rest, err
}

// takeBackLines deals with a change that undoes some of what someone else's draft proposes, and does something new as well.
// The draft gets only the lines that return to the base's, and is closed if that leaves nothing.
func (r *proposalRound) takeBackLines(d *draft, window closedWindow, c queuedChange) error {
	if d.merge.Result != git.MergedCleanly {
		return nil
	}
	outcome, err := r.planOn(d.dir(), c)
	if err != nil {
		return err
	}
	base := r.base.push.BaseDir()
	var files []git.FileEdit
	for _, edit := range outcome.Files {
		proposedText, proposedErr := contentAt(d.dir(), edit.Path)
		baseText, baseErr := contentAt(base, edit.Path)
		if err := cmp.Or(proposedErr, baseErr); err != nil {
			return err
		}
		if text, changed := proposal.TakeBack(proposedText, baseText, edit.Content); changed {
			files = append(files, git.FileEdit{Path: edit.Path, Content: text})
		}
	}
	if len(files) == 0 || slices.ContainsFunc(outcome.Edits, folder.Edit.Encrypted) {
		return nil
	}
	after, err := d.dir().With(files)
	if err != nil {
		return err
	}
	if after.ID() == base.ID() {
		d.farewell = r.subject.UndoneComment(window.author.Username)
		return nil
	}
	if d.planner == nil {
		if err := r.startCommits(d, nil); err != nil {
			return err
		}
	}
	d.noteEvent(c)
	outcome.Files, window.request, window.changes = files, nil, []queuedChange{c}
	return r.commitEdits(d, window, outcome, map[manifest.Identity]bool{c.Identity(): hasFiles(base, filesAfter(files))})
}

// noteChangesByHand records when a draft's objects were last changed by hand, and which reverted changes that has brought back.
func (r *proposalRound) noteChangesByHand(d *draft, changes []queuedChange) error {
	for _, c := range changes {
		id := c.Identity()
		if !d.content.Has(id) {
			continue
		}
		d.request.changedAt[id] = c.lastMade
		if latest, _ := d.content.Latest(id); latest.Action == commitmsg.Deletes && c.Operation != spoke.Delete {
			// The object is back, and its document could not be written.
			d.content.MarkReverted(id, time.Now())
			continue
		}
		if !d.content.IsReverted(id) {
			continue
		}
		inDraft, err := r.compare(d.dir(), c)
		if err != nil {
			return err
		}
		if inDraft == folder.Same {
			d.noteEvent(c)
			delete(d.content.RevertedAt, id)
		}
	}
	return nil
}

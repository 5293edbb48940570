package mirror

import (
	"bytes"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/mirror/proposal"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/githost"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// plannedEdits returns the edits that a window needs in a draft, which is ready for their commit if there are any.
func (r *proposalRound) plannedEdits(d *draft, window closedWindow) (folder.EditPlan, error) {
	planned := d.dir()
	outcome, err := r.planOn(planned, window.changes...)
	if err != nil || len(outcome.Files) == 0 || d.planner != nil {
		return outcome, err
	}
	if err := r.startCommits(d, window.changes); err != nil || d.dir().ID() == planned.ID() {
		return outcome, err
	}
	return r.planOn(d.dir(), window.changes...)
}

// commit adds the commit for a window to a draft, unless the window's changes alter no file there.
// withdrawn has the objects whose changes take back what the request has proposed.
func (r *proposalRound) commit(d *draft, window closedWindow, withdrawn map[manifest.Identity]bool) (folder.EditPlan, error) {
	for _, c := range window.changes {
		d.noteEvent(c)
	}
	outcome, err := r.plannedEdits(d, window)
	if err != nil || len(outcome.Files) == 0 {
		return outcome, err
	}
	err = r.commitEdits(d, window, outcome, withdrawn)
	outcome.Files = nil
	return outcome, err
}

// commitEdits adds the commit with a window's planned edits to a draft.
func (r *proposalRound) commitEdits(d *draft, window closedWindow, outcome folder.EditPlan, withdrawn map[manifest.Identity]bool) error {
	covered, err := r.coveredChanges(d, window, outcome)
	if err != nil {
		return err
	}
	description := describeWindow(&r.base.config, window, outcome.Edits)
	if window.listed {
		description.trailers.Actor = commitmsg.ActorUnknown
		d.planner.usedApproval, r.base.usedApproval = r.base.usedApproval, ""
	}
	description.trailers.Path = r.base.config.Path
	description.trailers.Branch = commitmsg.BranchPosition{Name: d.request.branch, Number: len(d.content.Commits) + 1}
	for _, c := range covered {
		description.trailers.Proposes = append(description.trailers.Proposes, r.proposedChange(c, withdrawn[c.Identity()]))
	}
	description = inert(description)
	if err := d.planner.commit(window.plannedCommit(), outcome, description); err != nil {
		return err
	}
	commit := proposal.NewCommit(d.branch.Head(), description.author.Name, description.text, description.trailers)
	d.content.Add(commit)
	if window.request != nil {
		d.title = proposal.TitleOf(commit.Subject)
	}
	return nil
}

// coveredChanges returns the changes that some edits carry out. One edit can serve several objects, as when they share an entry
// of "images" or a variable, and the pull request has to answer for each of them.
func (r *proposalRound) coveredChanges(d *draft, window closedWindow, outcome folder.EditPlan) (covered []queuedChange, _ error) {
	edited, inWindow := sets.New[*folder.LiveObject](), sets.New[manifest.Identity]()
	for _, edit := range outcome.Edits {
		edited.Insert(edit.LiveObject)
	}
	var others []queuedChange
	for _, c := range window.changes {
		inWindow.Insert(c.Identity())
		if edited.Has(c.LiveObject) {
			covered = append(covered, c)
		} else {
			others = append(others, c)
		}
	}
	for _, id := range outcome.AlsoSynced {
		for _, live := range r.base.live.CoveredBy(id) {
			if !inWindow.Has(live.Identity()) {
				inWindow.Insert(live.Identity())
				others = append(others, unseenChange(folder.Change{LiveObject: live, Operation: spoke.Update}))
			}
		}
	}
	if len(others) == 0 {
		return covered, nil
	}
	after, err := d.dir().With(outcome.Files)
	if err != nil {
		return nil, err
	}
	// An object is covered if the edits alone bring the draft in line with it.
	for _, step := range []struct {
		dir  git.Dir
		want folder.Likeness
	}{{d.dir(), folder.Differs}, {after, folder.Same}} {
		var matching []queuedChange
		for _, c := range others {
			likeness, err := r.compare(step.dir, c)
			if err != nil {
				return nil, err
			}
			if likeness == step.want {
				matching = append(matching, c)
			}
		}
		others = matching
	}
	return append(covered, others...), nil
}

// inert keeps the text of a commit from mentioning people or closing issues, which a host would do once the commit is merged.
func inert(d commitDescription) commitDescription {
	d.text = githost.Plain(d.text)
	t := &d.trailers
	t.User, t.Impersonator, t.RequestedBy = githost.Plain(t.User), githost.Plain(t.Impersonator), githost.Plain(t.RequestedBy)
	for i, manager := range t.FieldManagers {
		t.FieldManagers[i] = githost.Plain(manager)
	}
	return d
}

var proposedActions = map[spoke.WatchOperation]commitmsg.ProposedAction{
	spoke.Create: commitmsg.Creates, spoke.Update: commitmsg.Updates, spoke.Delete: commitmsg.Deletes,
}

func (r *proposalRound) proposedChange(c queuedChange, isWithdrawal bool) commitmsg.ProposedChange {
	change := commitmsg.ProposedChange{
		ChangeTime: commitmsg.ChangeTime{Object: c.Identity(), First: c.firstMade, Last: c.lastMade},
		Action:     proposedActions[c.Operation], State: r.stateOf(c.Change), Event: r.eventOf(c),
	}
	if isWithdrawal {
		change.Action = commitmsg.Withdraws
	}
	return change
}

// stateOf returns a digest of an object's state after a change. The digest is keyed, because the state may hold a secret.
func (r *proposalRound) stateOf(c folder.Change) string {
	if c.Operation == spoke.Delete {
		return r.digest(c.Identity(), nil)
	}
	// With the time, a change that is made a second time is another state.
	return r.digest(c.Identity(), slices.Concat(c.Object.YAML.Bytes(), []byte(moment.Format(c.Object.ChangedAt))))
}

// eventOf returns a digest that tells a change from every other change of its object.
func (r *proposalRound) eventOf(c queuedChange) string {
	return r.digest(c.Identity(), []byte(string(c.Object.UID)+" "+c.Object.ResourceVersion+" "+string(c.Operation)))
}

func (r *proposalRound) digest(id manifest.Identity, text []byte) string {
	const length = 12
	full := r.base.config.Format.Encrypter.Digest(bytes.Join([][]byte{[]byte(id.Group + " " + id.String()), text}, []byte{0}))
	return full[len(full)-length:]
}

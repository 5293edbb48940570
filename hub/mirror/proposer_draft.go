package mirror

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"tideway.dev/tideway/hub/mirror/proposal"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/githost"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// redundantAfter is how long the base has to have all changes of an open request before the hub closes that request.
// A host that is merging a request pushes to the base first, and marks the request as merged afterwards.
const redundantAfter = 30 * time.Second

// draft is what one round is about to do to a pull request. The request itself changes only once the branch has been pushed.
type draft struct {
	request *pullRequest
	content proposal.Content
	branch  *git.SideBranch
	merge   git.Merge
	// planner adds the commits. It is nil until it has been decided whether the base is merged first.
	planner *commitPlanner
	// farewell is set if the request is to be closed, and title if a CommitRequest has given it a title.
	farewell, title string
	// windows are those that have got commits, and firstEvents has the first event of each object that has affected the draft.
	windows     []closedWindow
	firstEvents map[manifest.Identity]uint64
}

// draftOf returns the draft of a request, and reads the request's branch if this round has not done so yet.
func (r *proposalRound) draftOf(request *pullRequest) (*draft, error) {
	if d := r.existingDraft(request); d != nil {
		return d, nil
	}
	d := &draft{request: request, content: request.content.Clone(), firstEvents: map[manifest.Identity]uint64{}}
	var err error
	if request.tip.IsZero() {
		d.branch = r.branches.Start(request.branch)
	} else {
		d.branch, err = r.fetch(request.branch, request.tip)
	}
	if err == nil {
		d.merge, err = d.branch.MergeBase(proposal.MergeFile)
	}
	if err == nil && d.merge.SharesFiles && d.merge.Result != git.NotMerged {
		err = r.refuseBrokenMerge(d)
	}
	if err != nil {
		return nil, err
	}

	base := r.base.push.BaseDir()
	request.baseFiles, request.conflicts = nil, d.merge.Conflicts
	for _, file := range d.merge.Ancestors {
		onBase, _ := base.File(file.Path)
		request.baseFiles = append(request.baseFiles, git.File{Path: file.Path, ID: onBase.ID})
	}
	if !request.tip.IsZero() && d.merge.Dir.ID() == base.ID() {
		request.redundantSince = cmp.Or(request.redundantSince, time.Now())
	} else {
		request.redundantSince = time.Time{}
	}
	r.drafts = append(r.drafts, d)
	return d, nil
}

func (r *proposalRound) existingDraft(request *pullRequest) *draft {
	if i := slices.IndexFunc(r.drafts, func(d *draft) bool { return d.request == request }); i >= 0 {
		return r.drafts[i]
	}
	return nil
}

// refuseBrokenMerge turns a merge into a conflict if its lines fit together but its documents do not, as when both
// branches have added the same key.
func (r *proposalRound) refuseBrokenMerge(d *draft) error {
	if _, err := r.base.folderAt(r.base.push.BaseDir()); err != nil {
		return err
	}
	before := len(r.base.index.Problems())
	if _, err := r.base.folderAt(d.merge.Dir); err != nil || len(r.base.index.Problems()) <= before {
		return err
	}
	broken := git.Merge{Result: git.NotMerged, Dir: d.branch.BaseDir(), Ancestors: d.merge.Ancestors, SharesFiles: true}
	for _, file := range d.merge.Ancestors {
		if !hasFiles(r.base.push.BaseDir(), []git.File{file}) {
			broken.Conflicts = append(broken.Conflicts, file.Path)
		}
	}
	d.merge = broken
	return nil
}

// draftFor returns the draft that takes a user's changes. It starts a new request if the user has none that is open.
func (r *proposalRound) draftFor(user string) (*draft, error) {
	for _, request := range r.open {
		if !r.prefix.IsFor(request.branch, user) || request.farewell != "" {
			continue
		}
		d, err := r.draftOf(request)
		if err != nil || d.takesChanges() {
			return d, err
		}
	}
	request := newPullRequest(r.prefix.NewBranch(user, time.Now().Add(time.Duration(len(r.drafts))*time.Millisecond)))
	r.open = append(r.open, request)
	return r.draftOf(request)
}

// draftsWith returns the drafts of the open requests that propose something for any of some objects.
func (r *proposalRound) draftsWith(changes []queuedChange) (drafts []*draft, _ error) {
	for _, request := range r.open {
		content := r.contentOf(request)
		if request.farewell != "" || !slices.ContainsFunc(changes, func(c queuedChange) bool { return content.Has(c.Identity()) }) {
			continue
		}
		d, err := r.draftOf(request)
		if err != nil {
			return nil, err
		}
		if d.takesChanges() {
			drafts = append(drafts, d)
		}
	}
	return drafts, nil
}

// contentOf returns what a request proposes, with all that this round has planned for it so far.
func (r *proposalRound) contentOf(request *pullRequest) proposal.Content {
	if d := r.existingDraft(request); d != nil {
		return d.content
	}
	return request.content
}

func (d *draft) takesChanges() bool { return d.farewell == "" && d.request.takesChanges() }

// dir returns the root directory as merging the request would leave it, with the commits that have been planned so far.
func (d *draft) dir() git.Dir {
	if d.planner == nil {
		return d.merge.Dir
	}
	dir, _ := d.branch.Dir(".")
	return dir
}

// noteEvent records that a change has affected the draft, and so has to stay in the queue if the draft is not pushed.
func (d *draft) noteEvent(c queuedChange) {
	if _, isKnown := d.firstEvents[c.Identity()]; !isKnown {
		d.firstEvents[c.Identity()] = c.lastEvent
	}
}

// planOn returns the edits that some changes need in a root directory.
func (r *proposalRound) planOn(dir git.Dir, changes ...queuedChange) (folder.EditPlan, error) {
	f, err := r.base.folderAt(dir)
	if err != nil {
		return folder.EditPlan{}, err
	}
	plain := make([]folder.Change, len(changes))
	for i, c := range changes {
		plain[i] = c.Change
	}
	return folder.Plan(f, plain)
}

// describes reports whether a root directory says all that the cluster has after a change.
func (r *proposalRound) describes(dir git.Dir, c queuedChange) (bool, error) {
	f, err := r.base.folderAt(dir)
	if err != nil {
		return false, err
	}
	return folder.Describes(f, c.Change)
}

// startCommits merges the base into a draft's branch, before the draft's first commit, which is to edit some files.
// A conflict is settled in the request's favour only if that commit edits the same file: the cluster then has the last word
// again. Any other conflict is left to a person, and the commits go on the branch as it is.
func (r *proposalRound) startCommits(d *draft, edits []git.FileEdit) error {
	isSettled := !slices.ContainsFunc(d.merge.Conflicts, func(path string) bool {
		return !slices.ContainsFunc(edits, func(edit git.FileEdit) bool { return edit.Path == path })
	})
	if d.merge.Result != git.NotMerged && isSettled {
		if err := d.branch.AddMerge(d.merge, proposal.MergeMessage(r.subject.Base, d.request.branch), r.base.config.Committer); err != nil {
			return err
		}
		d.merge.Conflicts = nil
	}
	dir, err := d.branch.Dir(r.base.config.Path)
	if err != nil {
		return err
	}
	planner := *r.base
	planner.push, planner.result, planner.usedApproval = d.branch.PendingPush, pushPlan{}, ""
	planner.marker, err = folder.ReadMarker(dir)
	d.planner = &planner
	return err
}

// plannedEdits returns the edits that a window needs in a draft, which is ready for their commit if there are any.
func (r *proposalRound) plannedEdits(d *draft, window closedWindow) (folder.EditPlan, error) {
	planned := d.dir()
	outcome, err := r.planOn(planned, window.changes...)
	if err != nil || len(outcome.Files) == 0 || d.planner != nil {
		return outcome, err
	}
	if err := r.startCommits(d, outcome.Files); err != nil || d.dir().ID() == planned.ID() {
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
	description := describeWindow(&r.base.config, window, outcome.Edits)
	if window.listed {
		description.trailers.Actor = commitmsg.ActorUnknown
		d.planner.usedApproval, r.base.usedApproval = r.base.usedApproval, ""
	}
	description.trailers.Path = r.base.config.Path
	description.trailers.Branch = commitmsg.BranchPosition{Name: d.request.branch, Number: len(d.content.Commits) + 1}
	edited := map[*folder.LiveObject]bool{}
	for _, edit := range outcome.Edits {
		edited[edit.LiveObject] = true
	}
	for _, c := range window.changes {
		if edited[c.LiveObject] {
			description.trailers.Proposes = append(description.trailers.Proposes, r.proposedChange(c, withdrawn[c.Identity()]))
		}
	}
	description = inert(description)
	if err := d.planner.commit(window.plannedCommit(), outcome, description); err != nil {
		return outcome, err
	}
	commit := proposal.NewCommit(d.branch.Head(), description.author.Name, description.text, description.trailers)
	d.content.Add(commit)
	d.windows = append(d.windows, window)
	if window.request != nil {
		d.title = proposal.TitleOf(commit.Subject)
	}
	outcome.Files = nil
	return outcome, nil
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
	return r.digest(c.Identity(), c.Object.YAML.Bytes())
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

// planBaseChanges deals with the requests whose files have changed on the base. Such a request gets the base merged into its
// branch, so that the host can merge it, or is closed once the base has had all its changes for a while.
func (r *proposalRound) planBaseChanges() error {
	for _, request := range r.open {
		isCompared := request.baseFiles != nil && hasFiles(r.base.push.BaseDir(), request.baseFiles)
		if request.farewell != "" || isCompared && request.redundantSince.IsZero() {
			continue
		}
		d, err := r.draftOf(request)
		switch {
		case err != nil:
		case !request.redundantSince.IsZero():
			if time.Since(request.redundantSince) >= redundantAfter {
				d.farewell = r.subject.RedundantComment()
			}
		case d.planner == nil && d.merge.SharesFiles && d.merge.Result == git.MergedCleanly:
			err = r.startCommits(d, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

package mirror

import (
	"cmp"
	"slices"
	"time"

	"tideway.dev/tideway/hub/mirror/proposal"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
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
	// replaces is the branch of a merged request whose late commits the draft has taken over, or "".
	replaces string
	// firstEvents has the first event of each object that has affected the draft.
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

	if !request.tip.IsZero() && d.merge.Dir.ID() == r.base.push.BaseDir().ID() {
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

// draftFor returns the draft that takes an owner's changes. It starts a new request if the owner has none that is open.
func (r *proposalRound) draftFor(owner proposal.Owner) (*draft, error) {
	for _, request := range r.open {
		if request.owner() != owner || request.farewell != "" {
			continue
		}
		d, err := r.draftOf(request)
		if err != nil || d.takesChanges() {
			return d, err
		}
	}
	request := newPullRequest(owner.NewBranch(time.Now().Add(time.Duration(len(r.drafts)) * time.Millisecond)))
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

// compare says whether a root directory has all that the cluster has after a change.
func (r *proposalRound) compare(dir git.Dir, c queuedChange) (folder.Likeness, error) {
	f, err := r.base.folderAt(dir)
	if err != nil {
		return folder.Differs, err
	}
	return folder.Compare(f, c.Change)
}

// settlesConflicts reports whether some changes by hand give a new value to every line that is in conflict, so that it does not
// matter whose lines the merge has. Any other conflict is left to a person.
func (r *proposalRound) settlesConflicts(d *draft, changes []queuedChange) (bool, error) {
	favoursBase, err := d.branch.MergeBase(func(ancestor, base, side []byte) ([]byte, git.MergeResult) {
		return proposal.MergeFile(ancestor, side, base)
	})
	if err != nil || favoursBase.Result == git.NotMerged {
		return false, err
	}
	var results []git.ID
	for _, dir := range []git.Dir{d.merge.Dir, favoursBase.Dir} {
		outcome, err := r.planOn(dir, changes...)
		if err == nil {
			dir, err = dir.With(outcome.Files)
		}
		if err != nil {
			return false, err
		}
		results = append(results, dir.ID())
	}
	return results[0] == results[1], nil
}

// startCommits makes a draft ready for its first commit, which is for some changes. It merges the base into the branch, unless
// the two are in conflict. The commits then go on the branch as it is.
func (r *proposalRound) startCommits(d *draft, changes []queuedChange) (err error) {
	canMerge := d.merge.Result == git.MergedCleanly
	if d.merge.Result == git.MergedWithConflicts && len(changes) > 0 {
		canMerge, err = r.settlesConflicts(d, changes)
	}
	if canMerge {
		err = d.branch.AddMerge(d.merge, proposal.MergeMessage(r.subject.Base, d.request.branch), r.base.config.Committer)
		d.merge.Conflicts = nil
	}
	if err != nil {
		return err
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

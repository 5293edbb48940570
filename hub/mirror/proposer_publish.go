package mirror

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/mirror/proposal"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/githost"
	"tideway.dev/tideway/spoke/manifest"
)

// publish pushes the drafts, and then makes the host's pull requests say what their branches have.
func (r *proposalRound) publish() {
	for _, d := range r.drafts {
		err := r.push(d)
		if err == nil {
			continue
		}
		r.noteFailure(err)
		r.keepQueued(d)
		if git.AsHostError(err).Rejected && len(d.firstEvents) > 0 {
			r.suspects.refused(slices.Collect(maps.Keys(d.firstEvents)), err)
		}
	}
	r.keepHandled()
	r.dropUnpushed()
	r.takeTitles()
	for _, request := range slices.Clone(r.open) {
		r.noteFailure(r.describeOnHost(request))
	}
	r.answerCommitRequests()
	maps.Copy(r.leftovers, r.finished)
	for _, branch := range slices.Sorted(maps.Keys(r.leftovers)) {
		switch err := r.branches.Delete(branch, r.leftovers[branch]); {
		case err == nil:
			delete(r.leftovers, branch)
		case git.AsHostError(err).Rejected:
			delete(r.leftovers, branch)
			r.undeletable.Insert(branch)
		default:
			r.noteFailure(err)
		}
	}
}

// dropUnpushed forgets the requests that have never got a branch. If such a push has landed after all, the next list finds it.
func (p *proposer) dropUnpushed() {
	p.open = slices.DeleteFunc(p.open, func(request *pullRequest) bool { return request.tip.IsZero() })
}

// push sends a draft's commits, and makes the draft the state of its request. A request that is to be closed gets no commit.
func (r *proposalRound) push(d *draft) error {
	request := d.request
	if d.farewell != "" {
		request.farewell = d.farewell
		return nil
	}
	if d.branch.HasNewCommits() {
		tip, ids, err := d.branch.Push()
		if err != nil {
			return err
		}
		if r.isClosedByNow(request) {
			// Nobody has declined these commits, so the next round proposes their changes in a new request.
			return git.ErrPlanOutdated
		}
		for i := range d.content.Commits {
			d.content.Commits[i].ID = ids.Sent(d.content.Commits[i].ID)
		}
		r.base.result.commits = append(r.base.result.commits, d.planner.result.commits...)
		request.tip = tip
	}
	request.content, request.conflicts = d.content, d.merge.Conflicts
	request.baseFiles = []git.File{}
	base := r.base.push.BaseDir()
	for _, file := range slices.Concat(d.merge.Ancestors, d.editedFiles()) {
		onBase, _ := base.File(file.Path)
		request.baseFiles = append(request.baseFiles, git.File{Path: file.Path, ID: onBase.ID})
	}
	request.wantedTitle = cmp.Or(d.title, request.wantedTitle)
	return nil
}

// isClosedByNow reports whether the host says that someone has closed a request since the round began.
func (r *proposalRound) isClosedByNow(request *pullRequest) bool {
	if request.host.Number == 0 {
		return false
	}
	current, _, err := r.host.Get(r.ctx, request.host.Number)
	return err == nil && current.State == githost.Closed
}

// editedFiles returns the files that the draft's new commits change.
func (d *draft) editedFiles() []git.File {
	head, _ := d.branch.Dir(".")
	return slices.Collect(head.ChangedSince(d.branch.BaseDir().Listing()))
}

// keepQueued leaves the changes that have affected a draft in the queue, and a resync due, because the draft was not pushed.
func (r *proposalRound) keepQueued(d *draft) {
	for id, event := range d.firstEvents {
		r.postpone(id, event)
	}
	delete(r.finished, d.replaces)
}

// postpone keeps an object's changes in the queue, from an event on.
func (r *proposalRound) postpone(id manifest.Identity, event uint64) {
	if earlier, ok := r.base.result.postponed[id]; !ok || event < earlier {
		r.base.result.postponed[id] = event
	}
}

// keepHandled remembers the changes that the round has dealt with, except for those that stay in the queue.
func (r *proposalRound) keepHandled() {
	postponed := r.base.result.postponed
	for id := range postponed {
		delete(r.newlyHandled, id)
		delete(r.base.edits.baselines.planned, id)
	}
	maps.Copy(r.handled, r.newlyHandled)
	r.suspects.endRound(sets.KeySet(postponed).Has)
	if len(r.suspects.byObject) > 0 {
		r.noteFailure(r.suspects.refusal)
	}
}

// takeTitles gives the message of each CommitRequest without a window to the open request of its author.
func (r *proposalRound) takeTitles() {
	for _, commitRequest := range r.base.retitles {
		if request := r.requestOf(commitRequest); request != nil {
			request.wantedTitle = proposal.TitleOf(commitRequest.Message)
		}
	}
}

// requestOf returns the open request to which the author of a CommitRequest adds, or nil.
func (r *proposalRound) requestOf(commitRequest *trackedRequest) *pullRequest {
	user, isKnown := proposingUser(&r.base.config, commitRequest)
	for _, request := range r.open {
		if isKnown && request.takesChanges() && request.owner() == r.prefix.OwnerFor(user) {
			return request
		}
	}
	return nil
}

// answerCommitRequests records the commit and the pull request of each CommitRequest that has got them.
func (r *proposalRound) answerCommitRequests() {
	result := &r.base.result
	answer := func(commitRequest *trackedRequest, request *pullRequest, commit git.ID) {
		result.requestCommits[commitRequest] = commit
		result.proposedIn[commitRequest] = githost.PullRequest{Branch: request.branch, URL: request.host.URL}
	}
	waiting := slices.Clone(r.base.uncheckedRequests)
	for _, window := range r.base.windows {
		if window.request != nil {
			waiting = append(waiting, window.request)
		}
	}
	for _, commitRequest := range waiting {
		for _, request := range r.open {
			for _, commit := range request.content.Commits {
				if commit.Request == string(commitRequest.UID) {
					answer(commitRequest, request, commit.ID)
				}
			}
		}
	}
	for _, commitRequest := range r.base.retitles {
		if request := r.requestOf(commitRequest); request != nil && request.wantedTitle == "" {
			answer(commitRequest, request, request.tip)
		}
	}
}

// describeOnHost opens, updates or closes the pull request of a branch.
func (r *proposalRound) describeOnHost(request *pullRequest) error {
	current := request.host
	if request.farewell != "" {
		return r.close(request)
	}
	if len(request.content.Commits) == 0 || !request.redundantSince.IsZero() {
		// Either a person has rewritten the branch, so that the hub has nothing true to say, or a merge is under way.
		return nil
	}
	title := cmp.Or(request.wantedTitle, r.subject.Title(request.content, current.Title))
	body := r.subject.Body(request.content, request.conflicts, current.Body)
	// A host may alter a text that it is given, which must not make the hub send that text again and again.
	if title == current.Title && (proposal.SameBody(body, current.Body) || body == request.sentBody) {
		request.wantedTitle = ""
		return nil
	}
	if err := r.branches.CheckCurrent(); err != nil {
		return err
	}
	if current.Number != 0 {
		if err := r.host.Update(r.ctx, current.Number, title, body); err != nil {
			return hostProblem(err)
		}
		request.host.Title, request.host.Body = title, body
	} else {
		spec := r.base.config.Proposals
		opened, warnings, err := r.host.Open(r.ctx, githost.NewPullRequest{
			Branch: request.branch, Base: r.subject.Base, Title: title, Body: body,
			Labels: spec.Labels, Reviewers: spec.Reviewers, Draft: spec.Draft,
		})
		if err != nil {
			return hostProblem(err)
		}
		request.host, r.warnings = opened, warnings
	}
	request.sentBody, request.wantedTitle = body, ""
	return nil
}

// close closes a request with its farewell as a comment, and leaves its branch to be removed.
func (r *proposalRound) close(request *pullRequest) error {
	if err := r.branches.CheckCurrent(); err != nil {
		return err
	}
	number := request.host.Number
	if number != 0 && !request.saidFarewell {
		if err := r.host.Update(r.ctx, number, request.host.Title, r.subject.WithdrawnBody(request.content, request.host.Body)); err != nil {
			return hostProblem(err)
		}
		if err := r.host.Comment(r.ctx, number, request.farewell); err != nil {
			return hostProblem(err)
		}
		request.saidFarewell = true
	}
	if number != 0 {
		if err := r.host.Close(r.ctx, number); err != nil {
			return hostProblem(err)
		}
	}
	request.host.State = githost.Closed
	r.end(request, request.tip)
	return nil
}

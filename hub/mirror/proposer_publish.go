package mirror

import (
	"cmp"
	"maps"
	"slices"

	"tideway.dev/tideway/hub/mirror/proposal"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/githost"
)

// publish pushes the drafts, and then makes the host's pull requests say what their branches have.
func (r *proposalRound) publish() {
	allPushed := true
	for _, d := range r.drafts {
		if err := r.push(d); err != nil {
			r.noteFailure(err)
			r.keepQueued(d)
			allPushed = false
		}
	}
	if allPushed {
		r.missed = nil
	}
	r.dropUnpushed()
	r.takeTitles()
	for _, request := range slices.Clone(r.open) {
		r.noteFailure(r.describeOnHost(request))
	}
	r.answerCommitRequests()
	for _, branch := range slices.Sorted(maps.Keys(r.leftovers)) {
		err := r.branches.Delete(branch, r.leftovers[branch])
		if err == nil {
			delete(r.leftovers, branch)
		}
		r.noteFailure(err)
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
		before := d.branch.BaseDir()
		tip, ids, err := d.branch.Push()
		if err != nil {
			return err
		}
		for i := range d.content.Commits {
			d.content.Commits[i].ID = ids.Sent(d.content.Commits[i].ID)
		}
		r.base.result.commits = append(r.base.result.commits, d.planner.result.commits...)
		if len(d.windows) > 0 && request.host.Number != 0 {
			request.lastPush = latePush{windows: d.windows, before: changedFiles(before, d.dir())}
		}
		request.tip, request.conflicts = tip, d.merge.Conflicts
		if len(request.conflicts) == 0 {
			request.baseFiles = changedFiles(r.base.push.BaseDir(), d.dir())
		}
	}
	request.content = d.content
	request.wantedTitle = cmp.Or(d.title, request.wantedTitle)
	return nil
}

// changedFiles returns the files that differ between two directories, each as the first directory has it.
func changedFiles(before, after git.Dir) (files []git.File) {
	return slices.Collect(before.ChangedSince(after.Listing()))
}

// keepQueued leaves the changes that have affected a draft in the queue, and a resync due, because the draft was not pushed.
func (r *proposalRound) keepQueued(d *draft) {
	postponed := r.base.result.postponed
	for id, event := range d.firstEvents {
		if earlier, ok := postponed[id]; !ok || event < earlier {
			postponed[id] = event
		}
		delete(r.handled, id)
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
		if isKnown && request.takesChanges() && r.prefix.IsFor(request.branch, user) {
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

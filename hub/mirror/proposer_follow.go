package mirror

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/mirror/proposal"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/githost"
	"tideway.dev/tideway/spoke/manifest"
)

// maxEnded is how many merged and closed pull requests a target remembers.
const maxEnded = 1000

// pullRequest is one of a target's branches, with its pull request.
type pullRequest struct {
	branch string
	// tip is the commit that content was read from. It is zero until the branch has been read or pushed.
	tip     git.ID
	content proposal.Content
	// host is the request as the host last showed it. Its number is 0 until the request has been opened.
	host githost.PullRequest
	// sentBody is the text that was last sent to the host.
	sentBody string
	// wantedTitle is the title from a CommitRequest that the host has not got yet.
	wantedTitle string
	// changedAt has the time of each object's latest change by hand, also if that change has needed no commit.
	changedAt map[manifest.Identity]time.Time

	// baseFiles are the files that the branch changes, as the base had them when the two were last compared.
	baseFiles []git.File
	conflicts []string
	// redundantSince is when the base was first seen to have all of the branch's changes, or zero.
	redundantSince time.Time

	// farewell is set once the hub has decided to close the request. It is the comment that says why.
	farewell     string
	saidFarewell bool
}

// endedRequest is a pull request that was merged or closed. The states that it has proposed are not proposed again.
type endedRequest struct {
	host     githost.PullRequest
	proposed proposal.Proposed
	// objects are those that the latest resync has found to be still in a state that this request has proposed.
	objects []manifest.Identity
}

func (p *pullRequest) owner() proposal.Owner { return proposal.OwnerOf(p.branch) }

// takesChanges reports whether commits may be added to the request.
func (p *pullRequest) takesChanges() bool { return p.farewell == "" && p.redundantSince.IsZero() }

// follow brings the list of pull requests up to date with the host, if anything can depend on that.
func (r *proposalRound) follow() error {
	if r.found && !r.needsPoll() {
		return nil
	}
	if !r.found {
		if err := r.host.Check(r.ctx); err != nil {
			return hostProblem(err)
		}
	}
	tips, err := r.branches.List(string(r.prefix))
	if err != nil {
		return err
	}
	for _, branch := range slices.Sorted(maps.Keys(tips)) {
		_, isLeftover := r.leftovers[branch]
		if isLeftover {
			r.leftovers[branch] = tips[branch]
		} else if !r.undeletable.Has(branch) && !slices.ContainsFunc(r.open, func(p *pullRequest) bool { return p.branch == branch }) {
			r.open = append(r.open, newPullRequest(branch))
		}
	}

	r.undeletable = r.undeletable.Intersection(sets.KeySet(tips))

	var ending []*pullRequest
	for _, request := range r.open {
		if err := r.refresh(request, tips[request.branch]); err != nil {
			return err
		}
		if tips[request.branch].IsZero() || request.host.Number != 0 && request.host.State != githost.Open {
			ending = append(ending, request)
		}
	}
	if len(ending) > 0 {
		// A request may have been merged since the base was read. What follows must not be planned on the commit before that.
		if _, err := r.branches.List(string(r.prefix)); err != nil {
			return err
		}
	}
	for _, request := range ending {
		r.end(request, tips[request.branch])
	}
	for _, request := range ending {
		if request.host.State == githost.Merged && !tips[request.branch].IsZero() {
			if err := r.recoverLateCommits(request); err != nil {
				return err
			}
		}
	}
	r.noteBaseTip()
	r.found, r.polledAt, r.polledBase = true, time.Now(), r.base.push.Base()
	return nil
}

func newPullRequest(branch string) *pullRequest {
	return &pullRequest{branch: branch, changedAt: map[manifest.Identity]time.Time{}}
}

// needsPoll reports whether the host has to be asked. A target without pull requests asks only when it has something to propose.
func (r *proposalRound) needsPoll() bool {
	hasChanges := slices.ContainsFunc(r.base.windows, func(w closedWindow) bool { return w.coalesced || isProposed(w.actor) })
	isDue := time.Since(r.polledAt) >= pollInterval || r.polledBase != r.base.push.Base() || r.base.resync != nil
	return hasChanges || r.failures > 0 || r.needsResync || len(r.base.retitles) > 0 || r.needsFollowing() && isDue
}

// refresh reads a request from the host, and also its branch if that is not at the known tip. tip is zero if the branch is gone.
func (r *proposalRound) refresh(request *pullRequest, tip git.ID) error {
	var current githost.PullRequest
	var exists bool
	var err error
	if request.host.Number == 0 {
		current, exists, err = r.host.Find(r.ctx, r.subject.Base, request.branch)
	} else {
		current, exists, err = r.host.Get(r.ctx, request.host.Number)
	}
	switch {
	case err != nil:
		return hostProblem(err)
	case exists:
		request.host = current
	case request.host.Number != 0:
		// An administrator has deleted the request, which declines it as closing does.
		request.host.State = githost.Closed
	}
	if tip.IsZero() || tip == request.tip {
		return nil
	}

	branch, err := r.fetch(request.branch, tip)
	if err != nil {
		return err
	}
	var content proposal.Content
	for _, logged := range branch.Commits {
		if commit, isOwn := proposal.ParseCommit(logged, request.branch); isOwn {
			content.Add(commit)
		}
	}
	content.RestoreReverts(proposal.ReadRecord(request.host.Body))
	content.RestoreReverts(request.content.Record())
	request.tip, request.content, request.baseFiles = tip, content, nil
	return nil
}

func (r *proposalRound) fetch(branch string, tip git.ID) (*git.SideBranch, error) {
	return r.branches.Fetch(branch, tip,
		func(commit git.LogCommit) bool { return proposal.StartsBranch(commit, branch) },
		func(commit git.LogCommit) bool { return proposal.IsMergeInto(commit, branch) })
}

// end takes a request off the open ones. tip is that of its branch, or zero if the branch is gone.
func (r *proposalRound) end(request *pullRequest, tip git.ID) {
	r.open = slices.DeleteFunc(r.open, func(other *pullRequest) bool { return other == request })
	if !tip.IsZero() {
		r.finished[request.branch] = tip
	}
	r.needsResync = r.needsResync || !r.remembers(request.host.Number)
	if request.host.State == githost.Merged || !request.redundantSince.IsZero() {
		for id, changedAt := range request.waitingObjects() {
			r.merged[id] = mergedChange{changedAt: changedAt, mergedAt: time.Now()}
		}
		r.noteBaseTip()
	}
	if request.host.Number == 0 || request.farewell != "" && request.host.State != githost.Merged {
		return
	}
	record := request.content.Record()
	if len(request.content.Commits) == 0 {
		record = proposal.ReadRecord(request.host.Body)
	}
	r.remember(request.host, record)
}

// hasFiles reports whether a directory has exactly these versions of some files. A zero ID stands for a missing file.
func hasFiles(dir git.Dir, files []git.File) bool {
	return !slices.ContainsFunc(files, func(want git.File) bool {
		file, _ := dir.File(want.Path)
		return file.ID != want.ID
	})
}

func (p *proposer) remembers(number int64) bool {
	return slices.ContainsFunc(p.ended, func(known *endedRequest) bool { return known.host.Number == number })
}

func (r *proposalRound) remember(request githost.PullRequest, record proposal.Record) {
	if !r.remembers(request.Number) {
		request.Body = ""
		r.ended = append(r.ended[max(len(r.ended)+1-maxEnded, 0):], &endedRequest{host: request, proposed: record.Proposed()})
	}
}

// searchEnded asks the host, once, for the requests that have ended before the proposer started. The host is searched only for
// recent ones, so the closed requests that still matter are also read by the numbers in the target's status.
func (r *proposalRound) searchEnded() error {
	if r.searched {
		return nil
	}
	finished, err := r.host.Finished(r.ctx, r.subject.Base, string(r.prefix))
	if err != nil {
		return hostProblem(err)
	}
	for _, listed := range r.base.config.Proposals.Listed {
		if slices.ContainsFunc(finished, func(known githost.PullRequest) bool { return known.Number == listed.Number }) {
			continue
		}
		request, exists, err := r.host.Get(r.ctx, listed.Number)
		if err != nil {
			return hostProblem(err)
		}
		isOurs := request.URL == listed.URL || strings.HasPrefix(request.Branch, string(r.prefix))
		if exists && isOurs && request.State != githost.Open {
			finished = append(finished, request)
		}
	}
	for _, request := range finished {
		r.remember(request, proposal.ReadRecord(request.Body))
	}
	r.searched = true
	return nil
}

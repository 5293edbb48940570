package mirror

import (
	"slices"
	"time"

	"tideway.dev/tideway/hub/mirror/proposal"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/git"
)

// maxLateCommits is how many of a branch's last commits are looked for on the base after a merge.
const maxLateCommits = 16

// recoverLateCommits proposes again the last commits of a merged request, if the base lacks them. That happens if someone merges
// the request just before the hub pushes to it. Hosts do not agree on how to tell which commit they have merged, so the files decide.
func (r *proposalRound) recoverLateCommits(request *pullRequest) error {
	if len(request.content.Commits) < 2 {
		return nil
	}
	branch, err := r.fetch(request.branch, request.tip)
	if err != nil {
		return err
	}
	// A person's commit may have altered the earlier ones on purpose.
	var own []git.LogCommit
	for _, commit := range branch.Commits {
		if _, isOwn := proposal.ParseCommit(commit, request.branch); isOwn {
			own = append(own, commit)
		} else if len(commit.Parents()) < 2 {
			own = nil
		}
	}
	for start := max(len(own)-maxLateCommits, 0); start < len(own); start++ {
		isMissing, err := r.lacksAll(branch, own[start:])
		switch {
		case err != nil:
			return err
		case !isMissing:
		case proposal.StartsBranch(own[start], request.branch):
			// No merge can miss the first commit, so someone has reverted the whole request since.
			return nil
		default:
			return r.proposeAgain(request, branch, own[start:])
		}
	}
	return nil
}

// lacksAll reports whether some commits can be made on the base, one after the other, and each changes something there.
func (r *proposalRound) lacksAll(branch *git.SideBranch, commits []git.LogCommit) (bool, error) {
	base := r.base.push.BaseDir()
	dir := base
	for _, commit := range commits {
		edits, err := branch.Pick(commit, dir, proposal.MergeFile)
		if err != nil || len(edits) == 0 {
			return false, err
		}
		dir, err = dir.With(edits)
		if err != nil {
			return false, err
		}
	}
	return dir.ID() != base.ID(), nil
}

// proposeAgain adds copies of some commits of a merged request to the next request of the same owner.
func (r *proposalRound) proposeAgain(merged *pullRequest, branch *git.SideBranch, commits []git.LogCommit) error {
	d, err := r.draftFor(merged.owner())
	if err != nil {
		return err
	}
	d.replaces = merged.branch
	for _, commit := range commits {
		text, trailers := commitmsg.Split(commit.Message)
		if slices.ContainsFunc(trailers.Proposes, func(c commitmsg.ProposedChange) bool { return d.content.HasEvent(c.Event) }) {
			continue
		}
		if d.planner == nil {
			if err := r.startCommits(d, nil); err != nil {
				return err
			}
		}
		edits, err := branch.Pick(commit, d.dir(), proposal.MergeFile)
		if err != nil || len(edits) == 0 {
			return err
		}
		trailers.Branch = commitmsg.BranchPosition{Name: d.request.branch, Number: len(d.content.Commits) + 1}
		for i, change := range trailers.Proposes {
			// What this commit took back has been merged, so taking it back is a change like any other now.
			if change.Action == commitmsg.Withdraws {
				trailers.Proposes[i].Action = commitmsg.Updates
			}
		}
		commit.Message = trailers.Compose(text)
		commit.ID, err = d.branch.Commit(git.Commit{
			Dir: r.base.config.Path, Edits: edits, Message: commit.Message,
			Author: commit.Author, Committer: r.base.config.Committer, Seen: commit.Authored, Committed: time.Now(),
		})
		if err != nil {
			return err
		}
		copied, _ := proposal.ParseCommit(commit, d.request.branch)
		d.content.Add(copied)
	}
	d.content.RestoreReverts(merged.content.Record())
	return nil
}

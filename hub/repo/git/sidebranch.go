package git

import (
	"errors"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
)

// SideBranch is one branch beside the worker's, with the commits that a writer is about to add to it.
// It is valid only during the call of Writer.Plan that has got it.
type SideBranch struct {
	// PendingPush takes the new commits. They go on top of the tip, or of the merge that AddMerge has added.
	*PendingPush
	// Commits are the branch's own commits on the host, oldest first. They lack the older ones if FoundStart is false.
	Commits []LogCommit
	// FoundStart is false if the commit that started the branch is not among its latest MaxHistory commits.
	FoundStart bool

	sides SideBranches
	name  string
	// tip is the commit that the host has. It is zero for a new branch.
	tip ID
	// history has the commits from tip on.
	history *lazyHistory
	// mergeBase is the latest commit of the worker's branch that this branch contains, or zero if that is not known.
	mergeBase ID
	// mergeObjects holds the merge commit and its new trees and blobs. It is nil without a merge.
	mergeObjects *objectSet
}

// Start returns a new branch that starts at the commit that the writer plans on.
func (s SideBranches) Start(name string) *SideBranch {
	base := s.plan.base
	return &SideBranch{PendingPush: newPendingPush(base.store, base.base), FoundStart: true, sides: s, name: name, mergeBase: base.tip}
}

// Fetch returns a branch that the host has at tip. isStart recognizes the commit that has started the branch, and isOwnMerge
// a merge that AddMerge has made.
func (s SideBranches) Fetch(name string, tip ID, isStart, isOwnMerge func(LogCommit) bool) (*SideBranch, error) {
	store := s.plan.base.store
	history := &lazyHistory{store: store, deepen: func(depth int) error { return s.download(tip, depth) }}
	root, err := history.log().Dir(tip, s.base.BaseDir())
	if err != nil {
		return nil, err
	}
	history.tip = loadedCommit{commit: tip, root: root.tree}
	b := &SideBranch{PendingPush: newPendingPush(store, history.tip), sides: s, name: name, tip: tip, history: history}

	for id := tip; !id.IsZero() && !b.FoundStart && len(b.Commits) < MaxHistory; {
		commit, err := history.find(id)
		if errors.Is(err, ErrNotFetched) {
			break
		}
		if err != nil {
			return nil, err
		}
		b.Commits = append(b.Commits, commit)
		b.FoundStart = len(commit.parents) == 1 && isStart(commit)
		id = commit.parent
	}
	b.mergeBase, err = b.findMergeBase(isOwnMerge)
	slices.Reverse(b.Commits)
	return b, err
}

// findMergeBase returns the latest commit of the worker's branch that the branch contains. b.Commits is still newest first.
func (b *SideBranch) findMergeBase(isOwnMerge func(LogCommit) bool) (ID, error) {
	if !b.FoundStart {
		return ID{}, nil
	}
	for _, commit := range b.Commits {
		if len(commit.parents) < 2 {
			continue
		}
		if isOwnMerge(commit) {
			return commit.parents[1], nil
		}
		// A person may have merged the worker's branch, but also any other.
		_, isOfBase, err := b.sides.base.CommitsSince(commit.parents[1])
		if isOfBase || err != nil {
			return commit.parents[1], err
		}
	}
	return b.Commits[len(b.Commits)-1].parent, nil
}

// HasNewCommits reports whether there is anything to push.
func (b *SideBranch) HasNewCommits() bool { return len(b.commits) > 0 || b.mergeObjects != nil }

// Push sends the new commits, and returns the new tip and the IDs with which the commits were sent. It only ever adds to the
// branch. It fails with ErrPlanOutdated if someone else has moved the branch.
func (b *SideBranch) Push() (ID, CommitIDs, error) {
	outgoing := newOutgoingPush(&revision{base: b.PendingPush.history.tip, tip: b.tip}, b.sides.plan.base.access.Signer)
	ids, err := outgoing.add(b.PendingPush)
	if err != nil {
		return ID{}, nil, err
	}
	if b.mergeObjects != nil {
		outgoing.objects = append(outgoing.objects, b.mergeObjects)
	}
	command := &packp.Command{Name: plumbing.NewBranchReferenceName(b.name), Old: b.tip, New: outgoing.head.commit}
	return command.New, ids, b.sides.update(command, outgoing.objects)
}

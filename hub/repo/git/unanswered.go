package git

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// MaxUnanswered is how many unanswered pushes a credential group remembers. A slow host may still accept any one of them.
const MaxUnanswered = 5

// unansweredPushes holds the commits of each push that has ended without an answer from the host, oldest first.
// Such a push may have landed on the branch, or may land later, and its changes must then not be committed again.
type unansweredPushes [][]ID

// with returns the list with one more push, and without the oldest if there would be more than MaxUnanswered.
func (u unansweredPushes) with(pending *PendingPush) unansweredPushes {
	excess := max(len(u)+1-MaxUnanswered, 0)
	return append(u[excess:], pending.commits())
}

// landed returns the commits of the unanswered pushes that are in the history of pending's base.
// All of the pushes were made after the commit since, so the search stops there.
func (u unansweredPushes) landed(pending *PendingPush, since ID) (sets.Set[ID], error) {
	landed := sets.New[ID]()
	if len(u) == 0 || pending.Base() == since {
		return landed, nil
	}
	commitsSince, _, err := pending.CommitsSince(since)
	if err != nil {
		return nil, err
	}
	recent := sets.New[ID]()
	for _, commit := range commitsSince {
		recent.Insert(commit.ID)
	}
	// The first commits of a long push can lie more than MaxHistory commits back. They have landed if a later commit of
	// the same push has.
	for _, commits := range u {
		for i, id := range slices.Backward(commits) {
			if recent.Has(id) {
				landed.Insert(commits[:i+1]...)
				break
			}
		}
	}
	return landed, nil
}

// Landed reports whether a commit of an earlier push is on the branch, although the host never answered that push.
func (p *PendingPush) Landed(commit ID) bool { return p.landed.Has(commit) }

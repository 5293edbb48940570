package git

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// MaxUnanswered is how many pushes without an answer are remembered. A slow host may still take any one of them.
const MaxUnanswered = 5

// unansweredPushes has the commits of each such push, in order.
type unansweredPushes [][]ID

func (u unansweredPushes) with(draft *Draft) unansweredPushes {
	return append(u[max(len(u)+1-MaxUnanswered, 0):], draft.commits())
}

// landed returns those of the commits that are on a draft's branch, where they would have come after since.
func (u unansweredPushes) landed(draft *Draft, since ID) (sets.Set[ID], error) {
	recent, landed := sets.New[ID](), sets.New[ID]()
	if len(u) == 0 || draft.Base() == since {
		return landed, nil
	}
	for commit, err := range draft.History() {
		if err != nil {
			return nil, err
		}
		recent.Insert(commit.ID)
		if commit.parent == since {
			break
		}
	}
	// A commit vouches for those before it, which a long push leaves beyond the reach of the history.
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

// Landed reports whether a commit of an earlier draft is on the branch, although its push had no answer.
func (d *Draft) Landed(commit ID) bool { return d.landed.Has(commit) }

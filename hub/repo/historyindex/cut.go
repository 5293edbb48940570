package historyindex

import (
	"errors"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/git"
)

// cutSegment returns the commits of a Log that make up a new segment, and the commit that follows them, which is zero at
// the end of the history. It returns no commits if the Log is too shallow to tell the order of the first ones.
//
// A segment ends where a Log that starts at the next commit would give the rest of the history: at an indexed commit if
// there is one, and otherwise as late as possible. If isFinal is true, no deeper Log will come, so the segment also takes
// the merges whose sides part before the Log ends.
func cutSegment(log git.Log, isIndexed func(git.ID) bool, isFinal bool) (commits []git.LogCommit, next git.ID, _ error) {
	isWhole := true
	// hubSide holds the commits of Tideway's that a merge has brought in. Only these can come after a commit of the
	// mainline without being its ancestors.
	hubSide := sets.New[git.ID]()
	for commit, err := range log.Commits() {
		if errors.Is(err, git.ErrNotFetched) {
			isWhole = false
			break
		}
		if err != nil {
			return nil, git.ID{}, err
		}
		commits = append(commits, commit)
		if commit.PushedByHub() && !commit.Mainline {
			hubSide.Insert(commit.ID)
		}
	}

	// last is the latest place at which the segment can end, and lastAtHub is the latest before a commit of Tideway's.
	var last, lastAtHub int
	awaited := sets.New[git.ID]()
	for i, commit := range commits {
		awaited.Delete(commit.ID)
		if i > 0 && commit.Mainline && (len(awaited) == 0 || isFinal) {
			if isIndexed(commit.ID) {
				return commits[:i], commit.ID, nil
			}
			last = i
			if commit.PushedByHub() {
				lastAtHub = i
			}
		}
		if !log.CanCompare(commit) && (!isFinal || commit.Mainline && !log.Has(commit.Parent())) {
			isWhole = false
			break
		}
		for _, parent := range commit.Parents() {
			if hubSide.Has(parent) {
				awaited.Insert(parent)
			}
		}
	}
	if isWhole {
		return commits, git.ID{}, nil
	}
	// A search can skip a segment only if that segment and the next both start with a commit of Tideway's.
	if lastAtHub > last/2 {
		last = lastAtHub
	}
	if last == 0 {
		return nil, git.ID{}, nil
	}
	return commits[:last], commits[last].ID, nil
}

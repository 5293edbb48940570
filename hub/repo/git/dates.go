package git

import (
	"iter"
	"slices"
	"sort"
	"time"
)

// clockTolerance is how far another committer's clock may be from a hub's before its dates count as wrong.
const clockTolerance = time.Minute

// DatedCommit is a commit with the time at which it has reached the branch.
type DatedCommit struct {
	LogCommit
	// Earliest and Latest differ if the commit's own date cannot be right. The commit has then arrived between them.
	Earliest, Latest time.Time
}

// DatedCommits is Commits with the time at which each commit has reached the branch.
//
// Only the clocks of hubs are trusted. The committer date of anyone else counts if it lies between the dates of Tideway's
// commits before and after it, and agrees with most other dates in between. A commit that a merge has brought in has the
// time of that merge. The commits of a hub's pull requests count as someone else's, because someone else merges them.
func (l Log) DatedCommits(now time.Time) iter.Seq2[DatedCommit, error] {
	return WithDates(l.Commits(), now)
}

// WithDates is Log.DatedCommits for commits that were read from a Log earlier. It keeps their order.
func WithDates(commits iter.Seq2[LogCommit, error], now time.Time) iter.Seq2[DatedCommit, error] {
	return func(yield func(DatedCommit, error) bool) {
		// run holds the commits that wait for an older commit of Tideway's on the mainline, and ceiling is the date of the newer.
		var run []DatedCommit
		ceiling := now.UTC().Truncate(time.Second)
		flush := func(floor time.Time) bool {
			dateRun(run, floor, ceiling)
			for _, commit := range run {
				if !yield(commit, nil) {
					return false
				}
			}
			run, ceiling = run[:0], floor
			return true
		}
		for commit, err := range commits {
			if err != nil {
				if flush(time.Time{}) {
					yield(DatedCommit{}, err)
				}
				return
			}
			dated := DatedCommit{LogCommit: commit, Earliest: commit.Committed, Latest: commit.Committed}
			run = append(run, dated)
			if commit.PushedByHub() && commit.Mainline && !flush(commit.Committed) {
				return
			}
		}
		flush(time.Time{})
	}
}

// dateRun corrects the times of other people's commits in run, which is newest first. All of them have reached the
// branch between floor, which is zero if it is not known, and ceiling.
func dateRun(run []DatedCommit, floor, ceiling time.Time) {
	if ceiling.Before(floor) {
		ceiling = floor
	}
	var mainline, plausible []*DatedCommit
	for i := range slices.Backward(run) {
		commit := &run[i]
		if commit.PushedByHub() || !commit.Mainline {
			continue
		}
		mainline = append(mainline, commit)
		if commit.Latest.Before(floor) {
			commit.Latest = floor
		} else if commit.Latest.After(ceiling) {
			commit.Latest = ceiling
		}
		if commit.Latest.Sub(commit.Committed).Abs() <= clockTolerance {
			plausible = append(plausible, commit)
		}
	}

	// Each commit with a wrong date lies between the trusted dates next to it.
	trusted := longestInOrder(plausible)
	for _, commit := range mainline {
		switch {
		case len(trusted) == 0:
			commit.Latest = ceiling
		case trusted[0] == commit:
			floor, trusted = commit.Latest, trusted[1:]
		default:
			commit.Latest = trusted[0].Latest
		}
		commit.Earliest = floor
		if floor.IsZero() {
			commit.Earliest = commit.Latest
		}
	}

	var merge *DatedCommit
	for i := range run {
		if commit := &run[i]; commit.Mainline {
			merge = commit
		} else if !commit.PushedByHub() && merge != nil {
			commit.Earliest, commit.Latest = merge.Earliest, merge.Latest
		}
	}
}

// longestInOrder returns as many of the commits as possible whose times never go back. commits is oldest first.
func longestInOrder(commits []*DatedCommit) []*DatedCommit {
	// ends[n] is the index of the earliest commit that ends a sequence of n+1 commits, and previous links each sequence.
	var ends []int
	previous := make([]int, len(commits))
	for i, commit := range commits {
		n := sort.Search(len(ends), func(n int) bool { return commits[ends[n]].Latest.After(commit.Latest) })
		if n > 0 {
			previous[i] = ends[n-1]
		}
		if n == len(ends) {
			ends = append(ends, i)
		}
		ends[n] = i
	}
	if len(ends) == 0 {
		return nil
	}
	longest := make([]*DatedCommit, len(ends))
	i := ends[len(ends)-1]
	for n := range slices.Backward(longest) {
		longest[n] = commits[i]
		i = previous[i]
	}
	return longest
}

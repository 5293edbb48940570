package git

import (
	"bytes"
	"cmp"
	"errors"
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// mergeRegion is a part of the history that is not one line. It starts at a merge, and ends above the first commit
// through which all paths from that merge pass. If there is no such commit, it has all fetched ancestors of the merge.
type mergeRegion struct {
	top     *LogCommit
	commits map[ID]*LogCommit
	// missing holds the parents that have not been fetched.
	missing  sets.Set[ID]
	followed func(LogCommit) bool
}

// explore reads the region of a merge. The order in which it reads decides only how soon the paths meet.
func (l Log) explore(merge *LogCommit) (mergeRegion, error) {
	r := mergeRegion{top: merge, commits: map[ID]*LogCommit{}, missing: sets.New[ID](), followed: l.followed}
	seen := sets.New(merge.ID)
	frontier := []*LogCommit{merge}
	// A path that has ended may have run past commits that the other paths have yet to reach.
	pathEnded := false
	for len(frontier) > 1 || len(frontier) == 1 && (pathEnded || len(r.commits) == 0) {
		var commit *LogCommit
		commit, frontier = takeNewest(frontier)
		r.commits[commit.ID] = commit
		pathEnded = pathEnded || len(commit.parents) == 0
		for _, id := range commit.parents {
			if seen.Has(id) {
				continue
			}
			seen.Insert(id)
			switch parent, err := l.Find(id); {
			case errors.Is(err, ErrNotFetched):
				r.missing.Insert(id)
				pathEnded = true
			case err != nil:
				return r, err
			default:
				frontier = append(frontier, &parent)
			}
		}
	}
	return r, nil
}

// takeNewest removes from commits the one that has reached the branch last. Other people's commits come before
// those that a hub has pushed, because a hub builds on the tip: whatever is no ancestor of its commit has arrived later.
func takeNewest(commits []*LogCommit) (newest *LogCommit, rest []*LogCommit) {
	rank := func(c *LogCommit) int {
		switch {
		case c.PushedByHub():
			return 0
		case c.Mainline:
			return 1
		default:
			return 2
		}
	}
	newest = slices.MaxFunc(commits, func(a, b *LogCommit) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), a.Committed.Compare(b.Committed), bytes.Compare(a.ID[:], b.ID[:]))
	})
	return newest, slices.DeleteFunc(commits, func(c *LogCommit) bool { return c == newest })
}

// inOrder returns the region's commits in the order of Log.Commits, and the commit of the mainline that follows them.
func (r mergeRegion) inOrder() (commits []*LogCommit, next ID) {
	commits = r.sorted()
	for i, commit := range commits {
		if len(commit.parents) > 1 {
			r.resolveMerge(commit, commits[i+1:])
		}
	}
	var last *LogCommit
	for commit := r.top; commit != nil; commit = r.commits[commit.parent] {
		commit.Mainline = true
		last = commit
	}

	commits = r.sorted()
	if r.missing.Has(last.parent) {
		// The rest is older than the part of the mainline that has not been fetched.
		commits = commits[:slices.Index(commits, last)+1]
	}
	belowPartialMerge := false
	for _, commit := range commits {
		if commit.Mainline {
			belowPartialMerge = commit.Partial
		} else if belowPartialMerge {
			commit.Partial = true
		}
	}
	return commits, last.parent
}

// sorted returns the region's commits, each before its parents.
func (r mergeRegion) sorted() []*LogCommit {
	children := map[ID]int{}
	for _, commit := range r.commits {
		for _, parent := range commit.parents {
			children[parent]++
		}
	}
	var sorted []*LogCommit
	for ready := []*LogCommit{r.top}; len(ready) > 0; {
		var commit *LogCommit
		commit, ready = takeNewest(ready)
		sorted = append(sorted, commit)
		for _, id := range commit.parents {
			children[id]--
			if parent := r.commits[id]; parent != nil && children[id] == 0 {
				ready = append(ready, parent)
			}
		}
	}
	return sorted
}

// resolveMerge finds the parent of a merge that was the tip of the branch, and sets the merge's other fields from that.
// older holds the commits that come after the merge in sorted.
func (r mergeRegion) resolveMerge(merge *LogCommit, older []*LogCommit) {
	if isPull(merge.Message) || proposalUpdateSubject.MatchString(merge.Message) {
		merge.parent = merge.parents[1]
	}
	for _, other := range merge.parents {
		if other != merge.parent && r.compare(merge.parent, other, older).prefersRight() {
			merge.parent = other
		}
	}
	for _, other := range merge.parents {
		if other != merge.parent {
			f := r.compare(merge.parent, other, older)
			merge.Merged = append(merge.Merged, MergedBranch{Tip: other, Bases: f.bases})
			merge.Partial = merge.Partial || f.partial
		}
	}
}

// pullSubject matches the subject that git gives to a merge of a remote's branch. It captures the name of that branch,
// and the name of the local branch, which git leaves out for main and master.
var pullSubject = regexp.MustCompile(`^Merge (?:branch '([^']+)' of \S+|remote-tracking branch '[^/']+/([^']+)')(?: into (\S+))?`)

// proposalUpdateSubject matches the subject of a merge of the base into the branch of one of Tideway's pull requests.
var proposalUpdateSubject = regexp.MustCompile(`^Merge [^\n]* into '?tideway[-/]`)

// isPull reports whether a message belongs to the merge of a remote's branch into a local copy of the same branch.
func isPull(message string) bool {
	match := pullSubject.FindStringSubmatch(message)
	if match == nil {
		return false
	}
	remote, local := match[1]+match[2], match[3]
	return remote == local || local == "" && (remote == "main" || remote == "master")
}

// fork describes how two commits have come apart.
type fork struct {
	left, right forkSide
	bases       []ID
	// partial is true if one of the sides runs into history that has not been fetched.
	partial bool
}

// forkSide sums up the commits that only one side of a fork has.
type forkSide struct {
	hasFollowed, hasTideway bool
	// lastWrite is the date of the latest commit that a hub has pushed.
	lastWrite time.Time
}

// prefersRight reports whether the commits show that the right side, and not the left, was the tip of the branch.
func (f fork) prefersRight() bool {
	switch {
	case f.left.hasFollowed != f.right.hasFollowed && !f.partial:
		return f.right.hasFollowed
	case f.left.hasTideway != f.right.hasTideway:
		return f.right.hasTideway
	default:
		// Without the link between the sides, the old commits that both have seem to belong to one of them.
		return f.partial && f.right.lastWrite.After(f.left.lastWrite)
	}
}

// reach says from where a commit can be reached.
type reach uint8

const (
	fromLeft reach = 1 << iota
	fromRight
	// fromBase marks the ancestors of a common ancestor.
	fromBase
)

// compare follows the ancestors of two commits until only common ancestors are left. older is as for resolveMerge.
func (r mergeRegion) compare(left, right ID, older []*LogCommit) (f fork) {
	reached := map[ID]reach{left: fromLeft, right: fromRight}
	// open holds the commits that have been reached, but neither visited nor reached from a base.
	open := sets.New(left, right)
	for _, commit := range older {
		if len(open) == 0 {
			break
		}
		from := reached[commit.ID]
		switch from {
		case 0:
			continue
		case fromLeft:
			r.addToSide(&f.left, commit)
		case fromRight:
			r.addToSide(&f.right, commit)
		case fromLeft | fromRight:
			f.bases = append(f.bases, commit.ID)
			from |= fromBase
		}
		open.Delete(commit.ID)
		for _, parent := range commit.parents {
			reached[parent] |= from
			if reached[parent]&fromBase == 0 {
				open.Insert(parent)
			} else {
				open.Delete(parent)
			}
		}
	}
	// What is still open lies outside the region: it has not been fetched, or is the commit at which all paths meet.
	for id := range open {
		if r.missing.Has(id) {
			f.partial = true
		} else {
			f.bases = append(f.bases, id)
		}
	}
	return f
}

func (r mergeRegion) addToSide(side *forkSide, commit *LogCommit) {
	if !commit.PushedByHub() {
		return
	}
	side.hasFollowed = side.hasFollowed || r.followed != nil && r.followed(*commit)
	side.hasTideway = true
	if commit.Committed.After(side.lastWrite) {
		side.lastWrite = commit.Committed
	}
}

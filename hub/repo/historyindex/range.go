package historyindex

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/git"
)

const (
	// FirstDepth is the depth of a Range that starts at a new tip. Each further Range is up to growth times as deep.
	FirstDepth = 16
	growth     = 8
	// minDepth is enough for one commit and its parents.
	minDepth = 2
	// A Range is at most maxDepth deep, and less if its commits would take more than rangeBytes of scratch space.
	maxDepth   = 4096
	rangeBytes = 128 << 20
	// maxMergeDepth is how deep a Range can get in search of the commit at which the sides of a merge have parted.
	// Only the fetcher limits the size of such a Range.
	maxMergeDepth = 1 << 16
)

// Range is a part of the history that an Index lacks.
type Range struct {
	From git.ID
	rangePlan
	// Newer counts the indexed commits between the tip and From.
	Newer int

	folders sets.Set[string]
}

// rangePlan is how deep to fetch from a commit, given the earlier attempts.
type rangePlan struct {
	Depth int
	// fitted is the last depth that could be fetched but was too shallow for a merge, or zero.
	fitted int
	// isDeepest is true if no deeper Range will be tried, so that a merge has to be indexed with unknown changes.
	isDeepest bool
}

// deeper returns the plan after a Range has been too shallow for the merge with which it starts.
func (p rangePlan) deeper() rangePlan {
	depth := min(p.Depth*growth/2, maxMergeDepth)
	return rangePlan{Depth: depth, fitted: p.Depth, isDeepest: depth == maxMergeDepth}
}

// shallower returns the plan after a Range has been too large to fetch, or false if no Range is shallower.
func (p rangePlan) shallower() (rangePlan, bool) {
	if p.fitted > 0 {
		return rangePlan{Depth: p.fitted, isDeepest: true}, true
	}
	return rangePlan{Depth: max(p.Depth/2, minDepth), isDeepest: true}, p.Depth > minDepth
}

// following returns the plan for the commits that come after an indexed Range.
func (p rangePlan) following(bytesPerCommit int64) rangePlan {
	depth := p.Depth * growth
	if p.isDeepest {
		// Whatever has made a deeper Range too large still lies ahead.
		depth = p.Depth
	}
	affordable := int(rangeBytes / max(bytesPerCommit, 1))
	return rangePlan{Depth: max(min(depth, affordable, maxDepth), min(p.Depth, FirstDepth))}
}

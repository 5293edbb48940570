package historyindex

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/history"
)

const (
	// Days is how far back an Index reaches at least.
	Days = 90
	// minCommits is how many commits an Index has at least, however old they are.
	minCommits = 5000
	// oldInARow is how many commits in a row have to be too old before an Index ends. Single dates may be wrong.
	oldInARow = 1000

	// maxJoined is the most commits that two segments may have together to be joined.
	maxJoined = 2048
	// removalDelay is how long the file of a segment outlives its use. A View must not be read for longer.
	removalDelay = 2 * time.Minute
)

// Index is the index of one branch. It is safe for concurrent use.
type Index struct {
	files *segmentFiles
	view  atomic.Pointer[View]

	// mu is held while the files are listed or joined. Readers do not wait for it.
	mu sync.Mutex
	// tip and folders are the arguments of the last call to Next.
	tip     git.ID
	folders sets.Set[string]
	// segments is keyed by the top commit. It is nil until the directory has been read.
	segments map[git.ID]*segment
	// plans has the plan of the next Range for each commit at which the chain has a hole.
	plans map[git.ID]rangePlan
}

// View returns what has been indexed so far. Until the first commits of a new tip are indexed, that is an earlier tip's history.
func (ix *Index) View() *View { return cmp.Or(ix.view.Load(), &View{}) }

// Next returns the newest Range that the Index lacks of the history of a tip, or false if it lacks none.
// folders has the paths of all mirrored folders on the branch, and must not be changed afterwards.
func (ix *Index) Next(tip git.ID, folders sets.Set[string]) (Range, bool) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	mustLoad := ix.segments == nil || slices.ContainsFunc(slices.Collect(maps.Values(ix.segments)), isLost)
	hasNewFolders := !ix.folders.IsSuperset(folders)
	ix.tip, ix.folders = tip, folders
	if mustLoad {
		ix.load()
	}
	if mustLoad || hasNewFolders {
		for _, s := range ix.segments {
			if !s.covers(folders) {
				ix.discard(s)
			}
		}
	}
	ix.joinSmall(ix.publish().chain)
	view := ix.publish()
	if view.hole.IsZero() {
		ix.dropOthers(view.chain)
		return Range{}, false
	}
	r := Range{From: view.hole, rangePlan: cmp.Or(ix.plans[view.hole], rangePlan{Depth: FirstDepth}), folders: folders}
	for _, s := range view.chain {
		r.Newer += s.Commits
	}
	return r, true
}

// Shrink takes note that a Range is too large to fetch, so that Next returns a shallower one. It returns false if
// there is no shallower Range.
func (ix *Index) Shrink(r Range) bool {
	plan, found := r.shallower()
	if found {
		ix.setPlan(r.From, plan)
	}
	return found
}

// Add indexes a Range, or as much of it as the window allows. Nothing is added from a damaged window.
func (ix *Index) Add(ctx context.Context, r Range, window git.Window) error {
	commits, next, err := cutSegment(window.Log, ix.isTop, false)
	if err == nil && len(commits) == 0 && r.isDeepest {
		commits, next, err = cutSegment(window.Log, ix.isTop, true)
	}
	switch {
	case window.IsDamaged():
		return git.ErrDamaged
	case err != nil:
		return err
	case len(commits) == 0 && r.isDeepest:
		return errors.New("the host sends fewer commits than it is asked for")
	case len(commits) == 0:
		ix.setPlan(r.From, r.deeper())
		return nil
	}

	builder := newSegmentBuilder()
	reader := history.NewChangeReader(nil)
	for _, commit := range commits {
		indexed, err := newRecord(window.Log, reader, commit, r.folders)
		if err != nil {
			return err
		}
		if err := cmp.Or(ctx.Err(), builder.add(indexed)); err != nil {
			return err
		}
		if window.IsDamaged() {
			return git.ErrDamaged
		}
	}
	s, err := builder.finish(ix.files, next, r.folders)
	if err != nil {
		return err
	}

	ix.mu.Lock()
	defer ix.mu.Unlock()
	delete(ix.plans, r.From)
	ix.plans[next] = r.following(window.BytesPerCommit)
	ix.insert(s)
	if !r.folders.IsSuperset(ix.folders) && !s.covers(ix.folders) {
		ix.discard(s)
	}
	ix.publish()
	return nil
}

func (ix *Index) setPlan(from git.ID, plan rangePlan) {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	ix.plans[from] = plan
}

func (ix *Index) isTop(id git.ID) bool {
	ix.mu.Lock()
	defer ix.mu.Unlock()
	return ix.segments[id] != nil
}

func isLost(s *segment) bool { return s.lost.Load() }

// The methods below are called with the mutex held.

// load reads the directory. It checks every file, because what has damaged one file has probably damaged others.
func (ix *Index) load() {
	unwritten := slices.DeleteFunc(slices.Collect(maps.Values(ix.segments)), func(s *segment) bool { return s.file.unwritten == nil })
	ix.segments = map[git.ID]*segment{}
	for _, s := range unwritten {
		ix.insert(s)
	}
	for _, file := range ix.files.openAll() {
		if summary, err := decodeFrame[summary](file, summaryFrame); err == nil {
			ix.insert(&segment{summary: summary, file: file})
		}
	}
}

// insert adds a segment. Of two segments with the same top, it keeps the longer.
func (ix *Index) insert(s *segment) {
	other := ix.segments[s.Top]
	switch {
	case other == nil:
	case other.file.name == s.file.name:
		return
	case other.Commits > s.Commits:
		ix.discard(s)
		return
	default:
		ix.discard(other)
	}
	ix.segments[s.Top] = s
}

// discard drops a segment, and removes its file once no View can be reading it.
func (ix *Index) discard(s *segment) {
	if ix.segments[s.Top] == s {
		delete(ix.segments, s.Top)
	}
	if s.file.unwritten == nil {
		time.AfterFunc(removalDelay, s.file.remove)
	}
}

// publish follows the chain of segments from the tip, and makes the result the Index's View unless it is empty.
func (ix *Index) publish() *View {
	view := &View{tip: ix.tip, folders: ix.folders, hole: ix.tip}
	// One more day allows for changes that were committed late, and for clocks that differ.
	cutoff := time.Now().AddDate(0, 0, -Days-1)
	var commits, old int
	for s := ix.segments[view.hole]; s != nil; s = ix.segments[view.hole] {
		view.chain = append(view.chain, s)
		view.hole = s.Next
		commits += s.Commits
		old += s.Commits
		if s.Latest.After(cutoff) {
			old = 0
		}
		if commits >= minCommits && old >= oldInARow && !view.hole.IsZero() {
			view.hole, view.isTruncated = git.ID{}, true
		}
	}
	if len(view.chain) > 0 {
		ix.view.Store(view)
	}
	return view
}

// dropOthers forgets whatever is not a part of a whole chain.
func (ix *Index) dropOthers(chain []*segment) {
	clear(ix.plans)
	inChain := sets.New(chain...)
	for _, s := range ix.segments {
		if !inChain.Has(s) {
			ix.discard(s)
		}
	}
}

// joinSmall joins small neighbours in a chain. A segment joins the next older one only if it is more than half as long,
// so that a commit is rewritten no more than a few times.
func (ix *Index) joinSmall(chain []*segment) {
	for len(chain) > 0 {
		count, commits := 1, chain[0].Commits
		for count < len(chain) && 2*commits > chain[count].Commits && commits+chain[count].Commits <= maxJoined {
			commits += chain[count].Commits
			count++
		}
		if count > 1 {
			ix.join(chain[:count])
		}
		chain = chain[count:]
	}
}

// join replaces consecutive segments with one. If that fails, they stay as they are.
func (ix *Index) join(segments []*segment) {
	builder := newSegmentBuilder()
	for _, s := range segments {
		for r, err := range s.records() {
			if err != nil || builder.add(*r) != nil {
				return
			}
		}
	}
	joined, err := builder.finish(ix.files, segments[len(segments)-1].Next, ix.folders)
	if err != nil {
		return
	}
	for _, s := range segments {
		ix.discard(s)
	}
	ix.insert(joined)
}

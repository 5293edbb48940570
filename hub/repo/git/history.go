package git

import (
	"errors"
	"fmt"
	"iter"
	"time"

	gitobject "github.com/go-git/go-git/v5/plumbing/object"
)

// MaxHistory is how many commits of a branch a writer can look back on.
const MaxHistory = 256

// historyDepths are the depths of the first and the second fetch of history. Most searches end at a recent commit,
// so the first fetch is small. The second includes the parent of the oldest commit that a writer can see.
var historyDepths = []int{16, MaxHistory + 1}

// lazyHistory holds the commits that a PendingPush builds on. They are fetched only when a writer asks for them.
type lazyHistory struct {
	store *objectStore
	tip   loadedCommit
	// deepen fetches history into the store. It is nil if there is no remote, or if the history is too large to fetch.
	deepen func(depth int) error
	// fetches counts the calls to deepen, and is the index of the next depth in historyDepths.
	fetches int
	// failure is the error of the last call to deepen. No further fetch is made after a failure.
	failure error
}

// find returns a commit, and fetches more history if the store lacks that commit.
// It returns nil and no error if the commit is older than the history that may be fetched.
func (h *lazyHistory) find(id ID) (*gitobject.Commit, error) {
	for !h.store.has(id) {
		if h.failure != nil || h.deepen == nil || h.fetches == len(historyDepths) {
			return nil, h.failure
		}
		err := h.deepen(historyDepths[h.fetches])
		h.fetches++
		if errors.Is(err, errTooLarge) {
			// A history that is too large must not stop the push. The writer sees a shorter history instead.
			h.deepen = nil
		} else {
			h.failure = err
		}
	}
	return readCommit(h.store, id)
}

func readCommit(from objectReader, id ID) (*gitobject.Commit, error) {
	o, err := from.get(id)
	if err != nil {
		return nil, err
	}
	commit := &gitobject.Commit{}
	if err := commit.Decode(o.encoded()); err != nil {
		return nil, fmt.Errorf("decode commit %s: %w", id, err)
	}
	return commit, nil
}

// PastCommit is a commit that is already on the branch, as PendingPush.History yields it.
type PastCommit struct {
	ID      ID
	Message string
	// Time is the committer date. For a merged pull request, that is the time of the merge.
	Time time.Time

	parent  ID
	history *lazyHistory
}

// History yields the base commit and its ancestors, newest first, following first parents.
// It ends after MaxHistory commits, or earlier if the history is too large to fetch.
func (p *PendingPush) History() iter.Seq2[PastCommit, error] {
	return func(yield func(PastCommit, error) bool) {
		id := p.Base()
		for n := 0; n < MaxHistory && !id.IsZero(); n++ {
			commit, err := p.history.find(id)
			if err != nil {
				yield(PastCommit{}, err)
				return
			}
			if commit == nil {
				return
			}
			past := PastCommit{ID: commit.Hash, Message: commit.Message, Time: commit.Committer.When, history: p.history}
			if len(commit.ParentHashes) > 0 {
				past.parent = commit.ParentHashes[0]
			}
			if !yield(past, nil) {
				return
			}
			id = past.parent
		}
	}
}

// BaseDir returns the root directory of the base commit, so without the edits of this push.
func (p *PendingPush) BaseDir() Dir { return Dir{tree: p.history.tip.root, blobs: p.history.store} }

// Before returns the root directory of the commit's first parent, and false if that parent is too old to be fetched.
// after is the root directory of the commit itself, whose unchanged trees are reused.
func (p PastCommit) Before(after Dir) (Dir, bool, error) {
	dir := Dir{tree: emptyTree, blobs: p.history.store}
	if p.parent.IsZero() {
		return dir, true, nil
	}
	parent, err := p.history.find(p.parent)
	if parent == nil {
		return dir, false, err
	}
	dir.tree, err = loadTree(p.history.store, parent.TreeHash, after.tree)
	return dir, err == nil, err
}

// DescendsFrom reports whether a commit is the base commit or one of its ancestors, which shows that the branch has not
// been rewound past that commit. It looks at no more than MaxHistory commits, so false can also mean "unknown".
func (p *PendingPush) DescendsFrom(ancestor ID) (bool, error) {
	if p.Base().IsZero() {
		return false, nil
	}
	seen := map[ID]bool{}
	queue := []ID{p.Base()}
	for len(queue) > 0 && len(seen) < MaxHistory {
		id := queue[0]
		queue = queue[1:]
		if id == ancestor {
			return true, nil
		}
		if seen[id] {
			continue
		}
		seen[id] = true
		commit, err := p.history.find(id)
		if err != nil {
			return false, err
		}
		if commit != nil {
			queue = append(queue, commit.ParentHashes...)
		}
	}
	return false, nil
}

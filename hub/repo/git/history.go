package git

import (
	"errors"
	"fmt"
	"iter"
	"time"

	gitobject "github.com/go-git/go-git/v5/plumbing/object"
)

// MaxHistory is how many commits a look into the past covers.
const MaxHistory = 256

// Most questions end at a recent commit, so history is fetched in two steps.
var historyDepths = []int{16, MaxHistory + 1}

// lazyHistory is the commits before a draft. They are fetched when they are first asked for.
type lazyHistory struct {
	store *objectStore
	tip   loadedCommit
	// deepen is nil without a remote.
	deepen  func(depth int) error
	fetches int
	failure error
}

// find returns nil for a commit that is beyond reach.
func (h *lazyHistory) find(id ID) (*gitobject.Commit, error) {
	for !h.store.has(id) {
		if h.failure != nil || h.deepen == nil || h.fetches == len(historyDepths) {
			return nil, h.failure
		}
		h.fetches++
		h.failure = h.deepen(historyDepths[h.fetches-1])
		if errors.Is(h.failure, errTooLarge) {
			h.failure, h.deepen = nil, nil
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

// Past is a commit of the branch.
type Past struct {
	ID      ID
	Message string
	// Time is when it was committed. For a merged pull request, that is the merge.
	Time time.Time

	parent  ID
	history *lazyHistory
}

// History yields the branch's commits before the draft, newest first, following first parents.
// It ends after MaxHistory of them.
func (d *Draft) History() iter.Seq2[Past, error] {
	return func(yield func(Past, error) bool) {
		id := d.history.tip.commit
		for n := 0; n < MaxHistory && !id.IsZero(); n++ {
			commit, err := d.history.find(id)
			if err != nil {
				yield(Past{}, err)
			}
			if commit == nil {
				return
			}
			id = (ID{})
			if len(commit.ParentHashes) > 0 {
				id = commit.ParentHashes[0]
			}
			if !yield(Past{ID: commit.Hash, Message: commit.Message, Time: commit.Committer.When, parent: id, history: d.history}, nil) {
				return
			}
		}
	}
}

// Tip returns the repository as it was before the draft.
func (d *Draft) Tip() Dir { return Dir{tree: d.history.tip.root, blobs: d.history.store} }

// Before returns the repository as it was before the commit, and false if that is beyond reach.
// It shares with after whatever is the same.
func (p Past) Before(after Dir) (Dir, bool, error) {
	dir := Dir{tree: emptyTree, blobs: p.history.store}
	if p.parent.IsZero() {
		return dir, true, nil
	}
	parent, err := p.history.find(p.parent)
	if parent == nil {
		return dir, false, err
	}
	dir.tree, err = treeLoader{store: p.history.store, loaded: map[ID]*tree{}}.load(parent.TreeHash, after.tree, 0)
	return dir, err == nil, err
}

// Follows reports whether the branch is known to have grown from a commit, and so not to have been rewound past it.
func (d *Draft) Follows(ancestor ID) (bool, error) {
	seen := map[ID]bool{}
	for queue := []ID{d.history.tip.commit}; len(queue) > 0 && len(seen) < MaxHistory && !queue[0].IsZero(); queue = queue[1:] {
		if queue[0] == ancestor {
			return true, nil
		}
		if seen[queue[0]] {
			continue
		}
		seen[queue[0]] = true
		commit, err := d.history.find(queue[0])
		if err != nil {
			return false, err
		}
		if commit != nil {
			queue = append(queue, commit.ParentHashes...)
		}
	}
	return false, nil
}

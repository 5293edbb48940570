package git

import (
	"cmp"
	"errors"
	"iter"
	"time"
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
// It returns ErrNotFetched if the commit is older than the history that may be fetched.
func (h *lazyHistory) find(id ID) (LogCommit, error) {
	for !h.store.has(id) {
		if h.failure != nil || h.deepen == nil || h.fetches == len(historyDepths) {
			return LogCommit{}, cmp.Or(h.failure, ErrNotFetched)
		}
		err := h.deepen(historyDepths[h.fetches])
		h.fetches++
		if errors.Is(err, errTooLarge) || errors.Is(err, errBaseNotSpooled) || errors.Is(err, errDownloadTooLong) {
			// A history that is too large must not stop the push. The writer sees a shorter history instead.
			h.deepen = nil
		} else {
			h.failure = err
		}
	}
	return readLogCommit(h.store, id)
}

// log returns the history of the base commit. It ends with ErrNotFetched where no more may be fetched.
func (h *lazyHistory) log() Log {
	return Log{tip: h.tip.commit, objects: filteredStore{h.store}, commit: h.find}
}

// PastCommit is a commit that is already on the branch, as PendingPush.History yields it.
type PastCommit struct {
	DatedCommit

	history *lazyHistory
}

// History yields the commits that have been the tip of the branch, newest first, from the base commit on. A merge stands
// for the commits that it has brought in. target is the namespace/name of the GitTarget whose commits must not be missed.
// History ends after MaxHistory commits, or earlier if the history is too large to fetch.
func (p *PendingPush) History(target string) iter.Seq2[PastCommit, error] {
	return func(yield func(PastCommit, error) bool) {
		count := 0
		for commit, err := range p.history.log().Following(target).DatedCommits(time.Now()) {
			if err != nil {
				if !errors.Is(err, ErrNotFetched) {
					yield(PastCommit{}, err)
				}
				return
			}
			if !commit.Mainline {
				continue
			}
			count++
			if !yield(PastCommit{DatedCommit: commit, history: p.history}, nil) || count == MaxHistory {
				return
			}
		}
	}
}

// BaseDir returns the root directory of the base commit, so without the edits of this push.
func (p *PendingPush) BaseDir() Dir { return Dir{tree: p.history.tip.root, blobs: p.history.store} }

// Before returns the root directory that the branch had before the commit, and false if that is too old or too large.
// after is the root directory of the commit itself, whose unchanged trees are reused.
func (p PastCommit) Before(after Dir) (Dir, bool, error) {
	dir, err := p.history.log().Dir(p.Parent(), after)
	if errors.Is(err, ErrNotFetched) || errors.Is(err, errTooLarge) {
		return dir, false, nil
	}
	return dir, err == nil, err
}

// CommitsSince returns the commits that lead from an earlier tip of the branch to the base commit, newest first.
// found is false if the branch has been rewound past that tip, or if the tip lies more than MaxHistory commits back.
// The result then has the latest commits of the branch.
func (p *PendingPush) CommitsSince(earlier ID) (commits []LogCommit, found bool, _ error) {
	if p.Base() == earlier {
		return nil, true, nil
	}
	log := p.history.log()
	log.followed = func(c LogCommit) bool { return c.ID == earlier }
	for commit, err := range log.Commits() {
		switch {
		case errors.Is(err, ErrNotFetched) || len(commits) == MaxHistory:
			return commits, false, nil
		case err != nil:
			return nil, false, err
		case commit.Mainline:
			commits = append(commits, commit)
		}
		if commit.Mainline && commit.parent == earlier {
			return commits, true, nil
		}
	}
	return commits, false, nil
}

package git

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sync/semaphore"
)

var (
	// ErrWindowTooLarge says that a Window does not fit into the scratch space. A shallower one may fit.
	ErrWindowTooLarge = errors.New("it has commits that are too large for the dashboard: run tideway history in a clone")
	// ErrNotOffered says that a host sends only the tips of branches, and that a commit is too far from the tip.
	ErrNotOffered = errors.New("the host does not send earlier commits by their IDs: set uploadpack.allowReachableSHA1InWant in its repository")
)

// HistoryFetcher fetches parts of the history of a branch for readers, such as the dashboard. It keeps only the files of
// one commit from part to part, so it can go through a history of any length. It shares nothing with the workers, so a
// reader delays no push. It is safe for concurrent use, and so are its Windows.
type HistoryFetcher struct {
	dir      string
	branch   plumbing.ReferenceName
	maxBytes int64
	// isFork is true if no Window is read after the next download, so that a replaced store can be closed at once.
	isFork bool

	// busy is held during a whole fetch, and guards the fields below.
	busy *semaphore.Weighted
	// store is nil until it is needed.
	store *checkedStore
	// base is a commit of which the store has all files, or zero.
	base ID
	// liveSize is the size of the store in bytes when it last held little more than what base needs.
	liveSize int64
	// hasHistory is true if there has been a download since the store was made.
	hasHistory bool
	// bytesPerCommit is what the latest download has added to the store, divided by its depth.
	bytesPerCommit int64
}

// NewHistoryFetcher returns a HistoryFetcher that keeps its scratch file in dir. A download is dropped if it has more
// than maxBytes, or leaves more than that in the file.
func NewHistoryFetcher(dir, branch string, maxBytes int64) *HistoryFetcher {
	return &HistoryFetcher{dir: dir, branch: plumbing.NewBranchReferenceName(branch), maxBytes: maxBytes, busy: semaphore.NewWeighted(1)}
}

// HistoryFork is a HistoryFetcher for one goroutine that frees its scratch space as soon as it can. Its Windows are valid
// only until the next call to Fetch, Trim or Close.
type HistoryFork struct{ *HistoryFetcher }

// Fork returns a HistoryFork that starts with a copy of this fetcher's files, and so need not download them.
// The caller has to call Close.
func (f *HistoryFetcher) Fork(ctx context.Context) (*HistoryFork, error) {
	if err := f.busy.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	store, base := f.store, f.base
	if store != nil {
		store.isShared.Store(true)
	}
	f.busy.Release(1)

	fork := NewHistoryFetcher(f.dir, f.branch.Short(), f.maxBytes)
	fork.isFork = true
	fork.store, fork.base = store, base
	fork.compact()
	return &HistoryFork{fork}, nil
}

// Trim frees the scratch space of the fetched history. It keeps the files of one commit, which shorten the next download.
func (f *HistoryFork) Trim() {
	if f.hasHistory {
		f.compact()
	}
}

// Close frees all scratch space.
func (f *HistoryFork) Close() { f.store.close() }

// Stored returns the Window that Fetch would return, if that needs no download.
func (f *HistoryFetcher) Stored(ctx context.Context, from ID, depth int) (_ Window, found bool) {
	if err := f.busy.Acquire(ctx, 1); err != nil {
		return Window{}, false
	}
	defer f.busy.Release(1)
	return f.stored(from, depth)
}

// Fetch returns a Window that starts at a commit of the branch, and is depth commits deep unless the history ends
// sooner. It does not contact the host if it has those commits already.
func (f *HistoryFetcher) Fetch(ctx context.Context, access RepoAccess, from ID, depth int) (Window, error) {
	if err := f.busy.Acquire(ctx, 1); err != nil {
		return Window{}, err
	}
	defer f.busy.Release(1)
	window, err := f.fetch(ctx, access, from, depth)
	if errors.Is(err, ErrDamaged) {
		return f.fetch(ctx, access, from, depth)
	}
	return window, err
}

// The methods below are called with busy held.

// fetch fails with ErrDamaged if it notices only after the download that the store is damaged.
func (f *HistoryFetcher) fetch(ctx context.Context, access RepoAccess, from ID, depth int) (Window, error) {
	if window, found := f.stored(from, depth); found {
		return window, nil
	}
	if f.store == nil || f.store.damaged.Load() {
		f.reset()
	}
	if f.store.totalSize() > f.liveSize+min(f.liveSize+garbageAllowance, f.maxBytes/4) {
		f.compact()
	}

	err := f.download(ctx, access, from, depth)
	if errors.Is(err, ErrNotOffered) {
		err = f.downloadFromTip(ctx, access, from, depth)
	}
	switch {
	case errors.Is(err, errMemoryFull) || errors.Is(err, errBaseNotSpooled):
		return Window{}, fmt.Errorf("%w, or give the hub's data directory more space", ErrWindowTooLarge)
	case errors.Is(err, errTooLarge):
		return Window{}, ErrWindowTooLarge
	case errors.Is(err, ErrNotOffered):
		return Window{}, err
	case err != nil:
		return Window{}, access.describeError("fetch from", err)
	}
	window, _ := f.window(from, depth)
	if window.IsDamaged() {
		return Window{}, ErrDamaged
	}
	if !window.Has(from) {
		f.reset()
		return Window{}, access.describeError("fetch from", fmt.Errorf("the host has not sent the commit %s", from))
	}
	f.base = from
	return f.lend(window), nil
}

func (f *HistoryFetcher) stored(from ID, depth int) (_ Window, found bool) {
	if f.store == nil || f.store.damaged.Load() {
		return Window{}, false
	}
	window, isWhole := f.window(from, depth)
	if !isWhole {
		return Window{}, false
	}
	return f.lend(window), true
}

// lend prepares a Window for a caller.
func (f *HistoryFetcher) lend(window Window) Window {
	f.store.isShared.Store(!f.isFork)
	window.BytesPerCommit = f.bytesPerCommit
	return window
}

// window returns the commits in the store that lie less than depth parents away from a commit, and whether none is missing.
func (f *HistoryFetcher) window(from ID, depth int) (_ Window, isWhole bool) {
	commits := map[ID]LogCommit{}
	isWhole = true
	for level := []ID{from}; len(level) > 0 && depth > 0; depth-- {
		var parents []ID
		for _, id := range level {
			if _, seen := commits[id]; seen {
				continue
			}
			commit, err := readLogCommit(f.store, id)
			if err != nil {
				isWhole = false
				continue
			}
			commits[id] = commit
			parents = append(parents, commit.parents...)
		}
		level = parents
	}
	return Window{store: f.store, Log: Log{tip: from, objects: f.store, commit: func(id ID) (LogCommit, error) {
		if commit, ok := commits[id]; ok {
			return commit, nil
		}
		return LogCommit{}, ErrNotFetched
	}}}, isWhole
}

// reset replaces the store with an empty one.
func (f *HistoryFetcher) reset() {
	f.store.closeUnlessShared()
	f.store = &checkedStore{objectStore: newObjectStore(f.dir)}
	f.base, f.liveSize, f.hasHistory = ID{}, 0, false
}

// compact replaces the store with one that has only the base commit and its files, or nothing if those cannot be read.
func (f *HistoryFetcher) compact() {
	old, base := f.store, f.base
	defer old.closeUnlessShared()
	f.store = nil
	f.reset()
	if base.IsZero() {
		return
	}
	commit, err := readLogCommit(old, base)
	var root *tree
	if err == nil {
		root, err = loadTree(old, commit.tree, emptyTree)
	}
	if err == nil {
		err = errors.Join(old.copyTo(f.store.objectStore, base), copyTree(old.objectStore, f.store.objectStore, root))
	}
	if old.check(err) != nil {
		f.reset()
		return
	}
	f.base, f.liveSize = base, f.store.totalSize()
}

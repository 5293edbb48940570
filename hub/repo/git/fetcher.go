package git

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"golang.org/x/sync/semaphore"
)

// maxDepthFromTip is how far a HistoryFetcher goes back on a host that serves only the tips of branches. Such a host
// has to send every commit on the way at once.
const maxDepthFromTip = 1 << 17

// errNotOffered says that a host does not send a commit that is not the tip of a branch.
var errNotOffered = errors.New("the host does not send earlier commits by their IDs: set uploadpack.allowReachableSHA1InWant in its repository")

// HistoryFetcher fetches parts of the history of a branch for readers, such as the dashboard. It keeps only the files of
// one commit from part to part, so it can go through a history of any length. It shares nothing with the workers, so a
// reader delays no push. It is safe for concurrent use, and so are its Windows.
type HistoryFetcher struct {
	dir    string
	branch plumbing.ReferenceName

	// busy is held during a whole fetch, and guards the fields below.
	busy  *semaphore.Weighted
	store *checkedStore
	// base is a commit of which the store has all files, or zero.
	base ID
	// liveSize is the size of the store in bytes when it last held little more than what base needs.
	liveSize int64
}

// Window is a part of the history of a branch. The zero Window has no commits.
type Window struct {
	Log
	// Bytes is how much the fetch has added to the scratch file.
	Bytes int64

	store *checkedStore
}

// IsDamaged reports whether something could not be read back from the Window's scratch file. Whatever was read from the
// Window may then be wrong. The next fetch starts from scratch.
func (w Window) IsDamaged() bool { return w.store != nil && w.store.damaged.Load() }

// ErrDamaged says that a scratch file is damaged, so that fetching again will help.
var ErrDamaged = errCloneDamaged

// checkedStore is an objectStore that remembers whether a read has found it damaged. It is never closed, because
// earlier Windows may still read from it. The garbage collector closes its file.
type checkedStore struct {
	*objectStore
	damaged atomic.Bool
}

func (s *checkedStore) get(id ID) (rawObject, error) {
	o, err := s.objectStore.get(id)
	return o, s.check(err)
}

func (s *checkedStore) read(id ID, limit int64) ([]byte, error) {
	content, err := s.objectStore.read(id, limit)
	return content, s.check(err)
}

func (s *checkedStore) check(err error) error {
	if errors.Is(err, ErrDamaged) {
		s.damaged.Store(true)
	}
	return err
}

// NewHistoryFetcher returns a HistoryFetcher that keeps its scratch file in dir.
func NewHistoryFetcher(dir, branch string) *HistoryFetcher {
	return &HistoryFetcher{dir: dir, branch: plumbing.NewBranchReferenceName(branch), busy: semaphore.NewWeighted(1)}
}

// Fork returns a second HistoryFetcher that starts with a copy of this one's files, and so need not download them.
func (f *HistoryFetcher) Fork(ctx context.Context) (*HistoryFetcher, error) {
	if err := f.busy.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer f.busy.Release(1)
	fork := NewHistoryFetcher(f.dir, f.branch.Short())
	fork.store, fork.base = f.store, f.base
	fork.compact()
	return fork, nil
}

// Fetch returns a Window that starts at a commit of the branch, and is depth commits deep unless the history ends
// sooner. It does not contact the host if it has those commits already.
func (f *HistoryFetcher) Fetch(ctx context.Context, access RepoAccess, from ID, depth int) (Window, error) {
	if err := f.busy.Acquire(ctx, 1); err != nil {
		return Window{}, err
	}
	defer f.busy.Release(1)
	if f.store == nil || f.store.damaged.Load() {
		f.reset()
	}
	if window, isWhole := f.window(from, depth); isWhole {
		return window, nil
	}
	if f.store.damaged.Load() || f.store.totalSize() > 2*f.liveSize+garbageAllowance {
		f.compact()
	}

	sizeBefore := f.store.totalSize()
	incremental := !f.base.IsZero()
	listed, err := f.download(ctx, access, from, depth)
	mayRetry := func() bool {
		return err != nil && listed && ctx.Err() == nil && !errors.Is(err, errTooLarge) && AsHostError(err).RetryAfter == 0
	}
	// Some hosts cannot work out which objects a shallow clone lacks. A failed download has emptied the store.
	if mayRetry() && incremental && !errors.Is(err, errNotOffered) {
		listed, err = f.download(ctx, access, from, depth)
	}
	if mayRetry() {
		err = f.downloadFromTip(ctx, access, from, depth, err)
	}
	if errors.Is(err, errTooLarge) {
		return Window{}, fmt.Errorf("%d of its commits are larger than 1 GiB together: read them in a clone", depth)
	}
	if err != nil {
		return Window{}, access.describeError("fetch from", err)
	}
	window, _ := f.window(from, depth)
	if !window.Has(from) {
		f.reset()
		return Window{}, access.describeError("fetch from", fmt.Errorf("the host has not sent the commit %s", from))
	}
	f.base = from
	window.Bytes = max(f.store.totalSize()-sizeBefore, 0)
	return window, nil
}

// download fetches depth commits from want on, or from the tip on if want is zero. listed is true if the host has listed
// its refs, so that an error concerns the download.
func (f *HistoryFetcher) download(ctx context.Context, access RepoAccess, want ID, depth int) (listed bool, err error) {
	session, refs, err := access.listForFetch(ctx)
	if err != nil {
		return false, err
	}
	defer session.Close()
	tip := refs.References[f.branch.String()]
	if want.IsZero() {
		want = tip
	}
	// Over HTTP, Git sends any commit that a ref leads to, since the refs may have moved between two requests.
	sendsAny := !access.URL.IsSSH() || refs.Capabilities.Supports(capability.AllowReachableSHA1InWant)
	switch {
	case tip.IsZero():
		return false, errors.New("the branch has been deleted")
	case want != tip && !sendsAny:
		return true, errNotOffered
	}
	request := fetchRequest{want: want, depth: depth, have: f.base, shallow: []ID{f.base}}
	if commit, err := readLogCommit(f.store, f.base); err == nil && f.store.hasLargeBlobs() {
		// With large files in the store, the pack is not a thin one. Git then leaves out the files of a commit only if a
		// child of that commit is sent, but those of a tree always.
		request.have = commit.tree
	}
	if err := request.download(ctx, f.store.objectStore, session, refs.Capabilities); err != nil {
		// The store may now have commits without their files.
		f.reset()
		return true, err
	}
	if f.base.IsZero() {
		f.liveSize = f.store.totalSize()
	}
	f.base = want
	return true, nil
}

// downloadFromTip fetches more and more of the branch until it has a Window that the host has refused to send alone.
func (f *HistoryFetcher) downloadFromTip(ctx context.Context, access RepoAccess, from ID, depth int, refusal error) error {
	for total := 2 * depth; total < 2*maxDepthFromTip; total *= 2 {
		total = min(total, maxDepthFromTip)
		if _, err := f.download(ctx, access, ID{}, total); err != nil {
			return err
		}
		if _, isWhole := f.window(from, depth); isWhole {
			return nil
		}
		if all, _ := f.window(f.base, total); !all.isShallow() {
			return fmt.Errorf("the commit %s is no longer on the branch", from)
		}
	}
	return refusal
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

// isShallow reports whether the Window ends before the root commit.
func (w Window) isShallow() bool {
	for commit, err := range w.Commits() {
		if err != nil || !w.CanCompare(commit) {
			return true
		}
	}
	return false
}

func (f *HistoryFetcher) reset() {
	f.store = &checkedStore{objectStore: newObjectStore(f.dir)}
	f.base, f.liveSize = ID{}, 0
}

// compact replaces the store with one that has only the base commit and its files, or nothing if those cannot be read.
func (f *HistoryFetcher) compact() {
	old, base := f.store, f.base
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

package git

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
)

// maxFetchedTips is how many fetched tips a clone remembers.
const maxFetchedTips = 64

// clone is a worker's shallow clone of a branch, which the worker's credential groups share. It is only a cache: a group
// uses a revision of the clone only after the host has listed that revision's tip to the group.
// A clone is safe for concurrent use, and holds no lock while it waits for the host.
type clone struct {
	// dir is where the stores keep their scratch files.
	dir    string
	branch plumbing.ReferenceName

	mu sync.Mutex
	// current is the latest revision. The clone retains its store until close.
	current *revision
	closed  bool
	// lineages is the number of the latest lineage.
	lineages int
	// fetchedTips has the latest commits that a fetch has found at the tip of the branch.
	fetchedTips []ID
	// needsLargeBlobs is true once a writer has read from a large file. Hosts are then not asked to leave those out.
	needsLargeBlobs bool
	// isCompacting is true while a group copies the store.
	isCompacting bool
}

// revision is the state of a branch at one time. It is immutable. A function that returns a revision has retained the
// revision's store, and the caller has to release the revision.
type revision struct {
	position
	store *objectStore
	// base is the commit that a push builds on: the tip of the branch or, while the branch is missing, the tip of the
	// default branch.
	base loadedCommit
	// tip is the commit of base, or zero while the branch is missing.
	tip ID
	// liveSize is the size of the store in bytes when it last held nothing but what base needs.
	liveSize int64
}

// position says how revisions are related. Each fetched revision starts a lineage, and each of the worker's own pushes
// continues one. So between two revisions of one lineage, nobody but the worker has changed the branch.
type position struct {
	lineage int
	// pushed counts the commits that the worker has pushed since the start of the lineage.
	pushed int
}

func (r *revision) release() { r.store.close() }

// equals reports whether two revisions are the same state of the branch. A compaction may have given them different stores.
func (r *revision) equals(other *revision) bool {
	return r.position == other.position && r.tip == other.tip
}

// isAt reports whether the branch exists, and has the tip that a host has listed.
func (r *revision) isAt(listed ID) bool { return !listed.IsZero() && listed == r.tip }

func newClone(dir, branch string) *clone {
	c := &clone{dir: dir, branch: plumbing.NewBranchReferenceName(branch)}
	c.current = c.emptyRevision()
	return c
}

// emptyRevision returns a revision without a commit, with a new store and a new lineage.
func (c *clone) emptyRevision() *revision {
	return &revision{position: c.newLineage(), store: newObjectStore(c.dir), base: loadedCommit{root: emptyTree}}
}

func (c *clone) newLineage() position {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lineages++
	return position{lineage: c.lineages}
}

// latest returns the current revision.
func (c *clone) latest() *revision {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current.store.retain()
	return c.current
}

// close frees the clone's store once all revisions are released.
func (c *clone) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.current.release()
}

// replace makes next the current revision, unless another group has replaced previous first. It takes over the caller's
// hold on next, and returns next or an equal revision.
func (c *clone) replace(previous, next *revision) *revision {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.closed:
	case c.current.equals(previous):
		next.store.retain()
		c.current.release()
		c.current = next
	case c.current.tip == next.tip && c.current.base.commit == next.base.commit:
		next.release()
		next = c.current
		next.store.retain()
	}
	return next
}

// discard drops a store that a writer has failed to read from, so that the next fetch downloads the whole tip.
func (c *clone) discard(store *objectStore, cause error) {
	c.mu.Lock()
	c.needsLargeBlobs = c.needsLargeBlobs || errors.Is(cause, errBlobOmitted)
	c.mu.Unlock()
	current := c.latest()
	defer current.release()
	if current.store == store {
		c.replace(current, c.emptyRevision()).release()
	}
}

// mayOmitLarge reports whether a host may be asked to leave out the large blobs.
func (c *clone) mayOmitLarge() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.needsLargeBlobs
}

// wasTip reports whether a recent fetch has found a commit at the tip of the branch.
func (c *clone) wasTip(commit ID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Contains(c.fetchedTips, commit)
}

// advance moves the clone to the head of a push that the remote has accepted, which saves fetching that commit.
// It returns the position of that head.
func (c *clone) advance(pushed *outgoingPush) position {
	next := *pushed.onto
	latest := c.latest()
	defer latest.release()
	if latest.equals(pushed.onto) {
		// The store may have been compacted during the push.
		next = *latest
	}
	pushed.storeIn(next.store)
	if next.base.commit.IsZero() {
		next.liveSize = next.store.totalSize()
	}
	next.base = pushed.head
	next.tip = pushed.head.commit
	next.pushed += len(pushed.commits)
	next.store.retain()
	c.replace(pushed.onto, &next).release()
	return next.position
}

// fetch returns the revision that the host has now, and moves the clone there. from is the revision to start from.
// progress is called while the download is getting on.
func (c *clone) fetch(ctx context.Context, access RepoAccess, from *revision, progress func()) (*revision, error) {
	f := &tipFetch{clone: c, access: access, progress: progress, mayOmitLarge: c.mayOmitLarge()}
	fetched, err := f.run(ctx, from)
	if err != nil || fetched == from {
		return fetched, err
	}
	c.mu.Lock()
	c.fetchedTips = append(c.fetchedTips[max(len(c.fetchedTips)+1-maxFetchedTips, 0):], fetched.tip)
	c.mu.Unlock()
	return c.replace(from, fetched), nil
}

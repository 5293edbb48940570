package git

import (
	"context"
	"errors"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/transport"
)

// garbageAllowance is how many bytes a store may grow beyond twice its live size before it is compacted.
// It keeps a small branch from being compacted after every few pushes.
const garbageAllowance = 1 << 20

// errBranchMoved says that the history of a clone cannot be fetched, because the branch has a newer tip by now.
var errBranchMoved = errors.New("the branch moved while its history was being fetched")

// clone is a worker's shallow clone of a branch. It has one commit, and earlier ones only after deepen.
type clone struct {
	// dir is where the store keeps its scratch file.
	dir    string
	branch plumbing.ReferenceName
	store  *objectStore
	// base is the commit that the next push builds on: the tip of the branch or, while the branch is missing, the tip
	// of the default branch.
	base loadedCommit
	// tip is the commit of base, or zero while the branch is missing.
	tip ID
	// liveSize is the size of the store in bytes when it last held nothing but what base needs.
	liveSize int64
}

func newClone(dir, branch string) *clone {
	return &clone{dir: dir, branch: plumbing.NewBranchReferenceName(branch), store: newObjectStore(dir), base: loadedCommit{root: emptyTree}}
}

// reset discards the clone's objects, so that the next fetch downloads the whole tip.
func (c *clone) reset() {
	c.store.close()
	*c = *newClone(c.dir, c.branch.Short())
}

// fetch moves the clone to the tip of the branch or, while the branch is missing, to the tip of the default branch.
func (c *clone) fetch(ctx context.Context, access RepoAccess) error {
	incremental := !c.base.commit.IsZero()
	if !incremental && c.store.bytes > 0 {
		// The objects of a deleted branch or a failed fetch may be damaged, and a download would not replace them.
		c.reset()
	}
	listed, err := c.fetchOnce(ctx, access)
	// Some hosts cannot work out which objects a shallow clone lacks, so retry a failed incremental fetch from scratch.
	if err != nil && listed && incremental && ctx.Err() == nil {
		c.reset()
		_, err = c.fetchOnce(ctx, access)
	}
	return err
}

// fetchOnce is fetch without the retry. listed is true if the host has listed its refs, so that an error comes from the download.
func (c *clone) fetchOnce(ctx context.Context, access RepoAccess) (listed bool, err error) {
	session, refs, err := access.openFetch(ctx)
	if err != nil {
		return false, err
	}
	defer session.Close()

	want := c.commitToFetch(refs)
	base := loadedCommit{root: emptyTree}
	if want == c.base.commit {
		base = c.base
	} else if !want.IsZero() {
		err = c.download(ctx, session, refs.Capabilities, want, 1)
		if err == nil {
			base, err = c.load(want)
		}
		if err != nil {
			return true, access.describeError("fetch from", err)
		}
	}
	if c.base.commit.IsZero() {
		c.liveSize = c.store.bytes
	}
	c.base = base
	c.tip = refs.References[c.branch.String()]
	c.compact()
	return true, nil
}

// commitToFetch returns the tip of the branch, or else the tip of the default branch. It is zero if both are missing.
func (c *clone) commitToFetch(refs *packp.AdvRefs) ID {
	if tip := refs.References[c.branch.String()]; !tip.IsZero() || refs.Head == nil {
		return tip
	}
	return *refs.Head
}

// deepen fetches the ancestors of the clone's commit, so that the clone has depth commits.
func (c *clone) deepen(ctx context.Context, access RepoAccess, depth int) error {
	session, refs, err := access.openFetch(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	// Hosts serve only commits that a ref points to, so the clone's commit cannot be asked for once the branch has moved.
	want := c.commitToFetch(refs)
	if want != c.base.commit {
		return errBranchMoved
	}
	return c.download(ctx, session, refs.Capabilities, want, depth)
}

// download fetches a commit into the store, with depth commits of history, and without the objects that the clone has.
func (c *clone) download(ctx context.Context, session transport.UploadPackSession, offered *capability.List, want ID, depth int) error {
	request := fetchRequest{want: want, depth: depth, have: c.base.commit, shallow: []ID{c.base.commit}}
	return request.download(ctx, c.store, session, offered)
}

// load reads the trees of a commit from the store. It reuses the trees that the commit shares with the clone's base.
func (c *clone) load(id ID) (loadedCommit, error) {
	commit, err := readCommit(c.store, id)
	if err != nil {
		return loadedCommit{}, err
	}
	root, err := loadTree(c.store, commit.TreeHash, c.base.root)
	return loadedCommit{commit: id, root: root}, err
}

// advance moves the clone to the head of a push that the remote has accepted, which saves fetching that commit.
func (c *clone) advance(pushed *PendingPush) {
	for _, object := range pushed.objects {
		c.store.put(object)
	}
	if c.base.commit.IsZero() {
		c.liveSize = c.store.bytes
	}
	c.base = pushed.head
	c.tip = pushed.Head()
	c.compact()
}

// compact replaces a store that has grown too large with one that holds only the objects of the base commit.
func (c *clone) compact() {
	if c.store.bytes <= 2*c.liveSize+garbageAllowance {
		return
	}
	fresh := newObjectStore(c.dir)
	err := errors.Join(c.copyObject(fresh, c.base.commit), c.copyTree(fresh, c.base.root))
	c.store.close()
	c.store = fresh
	c.liveSize = fresh.bytes
	if err != nil {
		// Some objects were not copied. Reading one of them returns errCloneDamaged, and the worker then fetches again.
		c.liveSize = 0
	}
}

// copyTree copies a tree and everything below it to another store.
func (c *clone) copyTree(to *objectStore, t *tree) error {
	if to.has(t.id) {
		return nil
	}
	if err := c.copyObject(to, t.id); err != nil {
		return err
	}
	for _, e := range t.entries {
		var err error
		switch {
		case e.sub != nil:
			err = c.copyTree(to, e.sub)
		case e.mode != filemode.Submodule:
			err = c.copyObject(to, e.id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *clone) copyObject(to *objectStore, id ID) error {
	if id.IsZero() {
		return nil
	}
	o, err := c.store.get(id)
	if err == nil {
		to.put(o)
	}
	return err
}

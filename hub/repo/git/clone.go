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

// The store is compacted when it has grown past twice its last live size, plus this.
const garbageAllowance = 1 << 20

// clone is a copy of one commit of a branch.
type clone struct {
	dir    string
	branch plumbing.ReferenceName
	store  *objectStore
	base   loadedCommit
	// tip is base's commit, or zero while the branch is missing and base is the default branch.
	tip      ID
	liveSize int64
}

func newClone(dir, branch string) *clone {
	return &clone{dir: dir, branch: plumbing.NewBranchReferenceName(branch), store: newObjectStore(dir), base: loadedCommit{root: emptyTree}}
}

// reset forgets everything, so that the next fetch is a whole one.
func (c *clone) reset() {
	c.store.close()
	*c = *newClone(c.dir, c.branch.Short())
}

// fetch moves the clone to the branch's tip or, while the branch is missing, to that of the default branch.
func (c *clone) fetch(ctx context.Context, access Access) error {
	incremental := !c.base.commit.IsZero()
	listed, err := c.fetchOnce(ctx, access)
	// Not every host can tell what a shallow client lacks.
	if err != nil && listed && incremental && ctx.Err() == nil {
		c.reset()
		_, err = c.fetchOnce(ctx, access)
	}
	return err
}

func (c *clone) fetchOnce(ctx context.Context, access Access) (listed bool, err error) {
	session, refs, err := access.openFetch(ctx)
	if err != nil {
		return false, err
	}
	defer session.Close()

	tip, want := refs.References[c.branch.String()], c.commitToFetch(refs)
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
	first := c.base.commit.IsZero()
	c.base, c.tip = base, tip
	if first {
		c.liveSize = c.store.bytes
	}
	c.compact()
	return true, nil
}

func (c *clone) commitToFetch(refs *packp.AdvRefs) ID {
	if tip := refs.References[c.branch.String()]; !tip.IsZero() || refs.Head == nil {
		return tip
	}
	return *refs.Head
}

// deepen fetches the commits before the clone's own, up to a depth.
func (c *clone) deepen(ctx context.Context, access Access, depth int) error {
	session, refs, err := access.openFetch(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	// Hosts only send what a ref points to, and the branch may have moved on.
	want := c.commitToFetch(refs)
	if want != c.base.commit {
		return errLostRace
	}
	return c.download(ctx, session, refs.Capabilities, want, depth)
}

func (c *clone) download(ctx context.Context, session transport.UploadPackSession, offered *capability.List, want ID, depth int) error {
	return fetchRequest{want: want, depth: depth, have: c.base.commit, shallow: []ID{c.base.commit}}.download(ctx, c.store, session, offered)
}

func (c *clone) load(id ID) (loadedCommit, error) {
	commit, err := readCommit(c.store, id)
	if err != nil {
		return loadedCommit{}, err
	}
	root, err := treeLoader{store: c.store, loaded: map[ID]*tree{}}.load(commit.TreeHash, c.base.root, 0)
	return loadedCommit{commit: id, root: root}, err
}

// advance moves the clone to a draft that the remote has accepted.
func (c *clone) advance(draft *Draft) {
	for _, o := range draft.objects {
		c.store.put(o)
	}
	if c.base.commit.IsZero() {
		c.liveSize = c.store.bytes
	}
	c.base, c.tip = draft.head, draft.head.commit
	c.compact()
}

// compact drops what the tip no longer refers to.
func (c *clone) compact() {
	if c.store.bytes <= 2*c.liveSize+garbageAllowance {
		return
	}
	fresh := newObjectStore(c.dir)
	err := errors.Join(c.copyObject(fresh, c.base.commit), c.copyTree(fresh, c.base.root))
	c.store.close()
	c.store, c.liveSize = fresh, fresh.bytes
	if err != nil {
		// Whatever is missing now is noticed when it is read, and fetched again.
		c.liveSize = 0
	}
}

func (c *clone) copyTree(to *objectStore, t *tree) error {
	if to.has(t.id) {
		return nil
	}
	err := c.copyObject(to, t.id)
	for _, e := range t.entries {
		switch {
		case err != nil:
			return err
		case e.sub != nil:
			err = c.copyTree(to, e.sub)
		case e.mode != filemode.Submodule:
			err = c.copyObject(to, e.id)
		}
	}
	return err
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

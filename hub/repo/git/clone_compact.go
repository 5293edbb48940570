package git

import (
	"cmp"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// garbageAllowance is how many bytes a store may grow beyond twice its live size before it is compacted.
// It keeps a small branch from being compacted after every few pushes.
const garbageAllowance = 1 << 20

// compact gives the clone a store with only the objects of its base commit, if its store has grown too large.
// That can take long, so the caller must not hold a turn. Other groups go on fetching and pushing meanwhile.
func (c *clone) compact() {
	old := c.startCompaction()
	if old == nil {
		return
	}
	defer c.endCompaction(old)
	fresh := newObjectStore(c.dir)
	defer fresh.close()

	// If the clone has moved on during a copy, the next copy adds only what is new.
	for isDone := false; !isDone; {
		r := c.latest()
		r.release()
		if r.store != old {
			return
		}
		if err := cmp.Or(old.copyTo(fresh, r.base.commit), copyTree(old, fresh, r.base.root)); err != nil {
			c.discard(old, err)
			return
		}
		isDone = c.moveTo(fresh, r)
	}
}

// startCompaction returns the store to compact, which it retains. It returns nil if there is no need, or if a compaction is running.
func (c *clone) startCompaction() *objectStore {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.current
	if c.closed || c.isCompacting || r.base.commit.IsZero() || r.store.totalSize() <= 2*r.liveSize+garbageAllowance {
		return nil
	}
	c.isCompacting = true
	r.store.retain()
	return r.store
}

func (c *clone) endCompaction(old *objectStore) {
	old.close()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.isCompacting = false
}

// moveTo makes the clone use a store that has the objects of a revision. It returns false if the clone has left that revision.
func (c *clone) moveTo(store *objectStore, copied *revision) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != copied {
		return false
	}
	if !c.closed {
		moved := *copied
		moved.store, moved.liveSize = store, store.totalSize()
		store.retain()
		copied.release()
		c.current = &moved
	}
	return true
}

// copyTree copies a tree and everything below it to another store.
func copyTree(from, to *objectStore, t *tree) error {
	if t.id.IsZero() || to.has(t.id) {
		return nil
	}
	if err := from.copyTo(to, t.id); err != nil {
		return err
	}
	for e := range t.entries() {
		var err error
		switch {
		case e.sub != nil:
			err = copyTree(from, to, e.sub)
		case e.mode != filemode.Submodule:
			err = from.copyTo(to, e.id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

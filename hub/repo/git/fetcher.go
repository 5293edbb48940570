package git

import (
	"context"
	"errors"

	"github.com/go-git/go-git/v5/plumbing"
)

// An Archive starts anew once it holds this many times the commits that were asked for.
const maxHeldFactor = 4

// Archive fetches the recent history of a branch with one provider's credentials. It shares nothing with the workers,
// so a reader delays no push. Its Logs may be read at any time, but calls to Fetch must not overlap.
type Archive struct {
	dir     string
	branch  plumbing.ReferenceName
	fetched fetchedHistory
}

// fetchedHistory is the result of a fetch. Only its store changes afterwards, and only by growing.
type fetchedHistory struct {
	store     *objectStore
	tip       ID
	depth     int
	revisions map[ID]Revision
	// shallow are the commits whose parents are missing.
	shallow []ID
}

// NewArchive returns an Archive with its scratch file in dir.
func NewArchive(dir, branch string) *Archive {
	return &Archive{dir: dir, branch: plumbing.NewBranchReferenceName(branch)}
}

// Fetch returns at least depth commits of the branch, where it has so many.
func (a *Archive) Fetch(ctx context.Context, access Access, depth int) (Log, error) {
	// A store is dropped and not closed, since earlier Logs may be in use. Its file closes with the last of them.
	if len(a.fetched.revisions) > maxHeldFactor*max(depth, a.fetched.depth) {
		a.fetched = fetchedHistory{}
	}
	incremental := a.fetched.store != nil
	listed, err := a.fetch(ctx, access, depth)
	// Not every host can tell what a shallow client lacks.
	if err != nil && listed && incremental && ctx.Err() == nil && !errors.Is(err, errTooLarge) {
		_, err = a.fetch(ctx, access, depth)
	}
	if errors.Is(err, errTooLarge) {
		return Log{}, errors.New("its recent history is larger than 1 GiB: read it in a clone")
	} else if err != nil {
		return Log{}, access.describeError("fetch from", err)
	}
	held := a.fetched
	return Log{tip: held.tip, objects: held.store, commit: func(id ID) (Revision, error) {
		if r, ok := held.revisions[id]; ok {
			return r, nil
		}
		return Revision{}, ErrBeyondReach
	}}, nil
}

func (a *Archive) fetch(ctx context.Context, access Access, depth int) (listed bool, err error) {
	session, refs, err := access.listForFetch(ctx)
	if err != nil {
		return false, err
	}
	defer session.Close()
	before, tip := a.fetched, refs.References[a.branch.String()]
	if tip == before.tip && (depth <= before.depth || len(before.shallow) == 0) {
		return true, nil
	}
	// After a failure, the store may have commits without their files.
	a.fetched = fetchedHistory{}
	if tip.IsZero() {
		return true, nil
	}
	after := fetchedHistory{store: before.store, tip: tip, depth: max(depth, before.depth), revisions: map[ID]Revision{}}
	if after.store == nil {
		after.store = newObjectStore(a.dir)
	}
	err = (fetchRequest{want: tip, depth: after.depth, have: before.tip, shallow: before.shallow}).download(ctx, after.store, session, refs.Capabilities)
	if err == nil {
		err = after.index(before.revisions)
	}
	if err == nil {
		a.fetched = after
	}
	return true, err
}

func (h *fetchedHistory) index(known map[ID]Revision) (err error) {
	for queue := []ID{h.tip}; len(queue) > 0; queue = queue[1:] {
		if _, seen := h.revisions[queue[0]]; seen {
			continue
		}
		r, ok := known[queue[0]]
		if !ok {
			r, err = readLogCommit(h.store, queue[0])
			if err != nil {
				return err
			}
		}
		h.revisions[r.ID] = r
		whole := true
		for _, parent := range r.parents {
			if h.store.has(parent) {
				queue = append(queue, parent)
			} else {
				whole = false
			}
		}
		if !whole {
			h.shallow = append(h.shallow, r.ID)
		}
	}
	return nil
}

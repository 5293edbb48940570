package git

import (
	"context"
	"errors"

	"github.com/go-git/go-git/v5/plumbing"
)

// An Archive starts anew once it holds this many times the commits that were asked for.
const archiveSlack = 4

// Archive fetches the recent history of a branch with one provider's credentials. It shares nothing with the workers,
// so a reader delays no push. Its Logs may be read at any time, but calls to Fetch must not overlap.
type Archive struct {
	dir    string
	branch plumbing.ReferenceName
	held   holding
}

// holding is the result of a fetch. Only its store changes afterwards, and only by growing.
type holding struct {
	store     *store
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
	if len(a.held.revisions) > archiveSlack*max(depth, a.held.depth) {
		a.held = holding{}
	}
	incremental := a.held.store != nil
	listed, err := a.fetch(ctx, access, depth)
	// Not every host can tell what a shallow client lacks.
	if err != nil && listed && incremental && ctx.Err() == nil && !errors.Is(err, errTooLarge) {
		_, err = a.fetch(ctx, access, depth)
	}
	if errors.Is(err, errTooLarge) {
		return Log{}, errors.New("its recent history is larger than 1 GiB: read it in a clone")
	} else if err != nil {
		return Log{}, access.explain("fetch from", err)
	}
	held := a.held
	return Log{tip: held.tip, objects: held.store, revision: func(id ID) (Revision, error) {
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
	before, tip := a.held, refs.References[a.branch.String()]
	if tip == before.tip && (depth <= before.depth || len(before.shallow) == 0) {
		return true, nil
	}
	// After a failure, the store may have commits without their files.
	a.held = holding{}
	if tip.IsZero() {
		return true, nil
	}
	after := holding{store: before.store, tip: tip, depth: max(depth, before.depth), revisions: map[ID]Revision{}}
	if after.store == nil {
		after.store = newStore(a.dir)
	}
	err = (fetch{want: tip, depth: after.depth, have: before.tip, shallow: before.shallow}).into(ctx, after.store, session, refs.Capabilities)
	if err == nil {
		err = after.index(before.revisions)
	}
	if err == nil {
		a.held = after
	}
	return true, err
}

func (h *holding) index(known map[ID]Revision) (err error) {
	for queue := []ID{h.tip}; len(queue) > 0; queue = queue[1:] {
		if _, seen := h.revisions[queue[0]]; seen {
			continue
		}
		r, ok := known[queue[0]]
		if !ok {
			r, err = readRevision(h.store, queue[0])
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

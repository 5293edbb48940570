package git

import (
	"context"
	"errors"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
)

// tipFetch fetches the tip of a branch or, while the branch is missing, the tip of the default branch.
type tipFetch struct {
	clone    *clone
	access   RepoAccess
	progress func()
	// mayOmitLarge lets the fetch ask a host that offers filters to leave out the large blobs.
	mayOmitLarge bool
	// wasIncremental and wasFiltered describe the latest download, and failure is its error before that was described.
	wasIncremental, wasFiltered bool
	failure                     error
}

// run returns the fetched revision, which is from itself if the branch has not changed.
//
// Some hosts cannot work out which objects a shallow clone lacks, and some offer filters but not the one by size.
// So after a failed download, run goes on without the one and then without the other, unless the failure is final.
func (f *tipFetch) run(ctx context.Context, from *revision) (*revision, error) {
	mayBeIncremental := true
	for {
		f.wasIncremental, f.wasFiltered, f.failure = false, false, nil
		fetched, err := f.once(ctx, from, mayBeIncremental)
		switch {
		case err == nil || ctx.Err() != nil:
			return fetched, err
		case f.wasIncremental && errors.Is(f.failure, errStoreFull):
			// The branch may fit into a new store, which has no garbage.
			mayBeIncremental = false
		case isFinal(f.failure) || AsHostError(err).RetryAfter > 0:
			return nil, err
		case f.wasIncremental:
			mayBeIncremental = false
		case f.wasFiltered:
			f.mayOmitLarge = false
		default:
			return nil, err
		}
	}
}

func (f *tipFetch) once(ctx context.Context, from *revision, mayBeIncremental bool) (*revision, error) {
	session, refs, err := f.access.openFetch(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	want, tip := f.clone.commitToFetch(refs), refs.References[f.clone.branch.String()]
	if want == from.base.commit && tip == from.tip {
		from.store.retain()
		return from, nil
	}

	var fetched *revision
	isIncremental := mayBeIncremental && !from.base.commit.IsZero() && !want.IsZero()
	if isIncremental {
		from.store.retain()
		fetched = &revision{position: f.clone.newLineage(), store: from.store, base: from.base, liveSize: from.liveSize}
	} else {
		fetched = f.clone.emptyRevision()
	}
	fetched.tip = tip
	if want == fetched.base.commit {
		return fetched, nil
	}

	f.wasIncremental = isIncremental
	f.wasFiltered = f.mayOmitLarge && refs.Capabilities.Supports(capability.Filter)
	have := fetched.base.commit
	request := fetchRequest{want: want, depth: 1, have: have, shallow: []ID{have}, omitLarge: f.wasFiltered, progress: f.progress}
	err = request.download(ctx, fetched.store, session, refs.Capabilities)
	if err == nil {
		err = f.load(fetched, want)
	}
	if err != nil {
		fetched.release()
		f.failure = err
		return nil, f.access.describeError("fetch from", err)
	}
	return fetched, nil
}

// load makes a downloaded commit the base of a revision that is not shared yet. It reuses the trees of the present base.
func (f *tipFetch) load(r *revision, id ID) error {
	var objects objectReader = r.store
	if f.wasFiltered {
		objects = filteredStore{r.store}
	}
	commit, err := readLogCommit(r.store, id)
	if err != nil {
		return err
	}
	root, err := loadTree(objects, commit.tree, r.base.root)
	if err != nil {
		return err
	}
	r.base = loadedCommit{commit: id, root: root}
	if !f.wasIncremental {
		r.liveSize = r.store.totalSize()
	}
	return nil
}

// filteredStore is a store after a download without large blobs. It records each missing blob as a large one, so its
// method has must be asked only about blobs.
type filteredStore struct{ *objectStore }

func (s filteredStore) has(id ID) bool {
	if !s.objectStore.has(id) {
		s.putLarge(id, maxBlobSize+1, nil)
	}
	return true
}

// commitToFetch returns the tip of the branch, or else the tip of the default branch. It is zero if both are missing.
func (c *clone) commitToFetch(refs *packp.AdvRefs) ID {
	if tip := refs.References[c.branch.String()]; !tip.IsZero() || refs.Head == nil {
		return tip
	}
	return *refs.Head
}

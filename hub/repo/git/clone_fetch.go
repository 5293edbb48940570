package git

import (
	"context"
	"errors"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
)

const (
	// maxCommitsAhead is how far the worker's own pushes may have moved the branch past a revision whose history is fetched.
	maxCommitsAhead = 4 * MaxHistory
	// commitsUnderWay allows for a push that has landed, and that the clone does not know of yet.
	commitsUnderWay = 16
)

// errBranchMoved says that the history of a revision cannot be fetched, because the branch has another tip by now.
var errBranchMoved = errors.New("the branch moved while its history was being fetched")

// tipFetch fetches the tip of a branch or, while the branch is missing, the tip of the default branch.
type tipFetch struct {
	clone    *clone
	access   RepoAccess
	progress func()
	// mayOmitLarge lets the fetch ask a host that offers filters to leave out the large blobs.
	mayOmitLarge bool
	// wasIncremental and wasFiltered describe the latest download.
	wasIncremental, wasFiltered bool
}

// run returns the fetched revision, which is from itself if the branch has not changed.
//
// Some hosts cannot work out which objects a shallow clone lacks, and some offer filters but not the one by size.
// So after a failed download, run goes on without the one and then without the other.
func (f *tipFetch) run(ctx context.Context, from *revision) (*revision, error) {
	mayBeIncremental := true
	for {
		f.wasIncremental, f.wasFiltered = false, false
		fetched, err := f.once(ctx, from, mayBeIncremental)
		switch {
		case err == nil || ctx.Err() != nil:
			return fetched, err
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
	return f.clone.compact(r)
}

// filteredStore is a store after a download without large blobs. It records each missing blob as a large one.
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

// deepen fetches the ancestors of a revision's base, so that the revision's store has depth commits from that base on.
//
// Hosts serve only commits that a ref points to. If the worker has pushed since, deepen therefore asks for the present
// tip, with as many more commits as the worker has pushed.
func (c *clone) deepen(ctx context.Context, access RepoAccess, r *revision, depth int) error {
	session, refs, err := access.openFetch(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	want, base := c.commitToFetch(refs), r.base.commit
	ahead := 0
	if want != base {
		latest := c.latest()
		latest.release()
		ahead = latest.pushed - r.pushed + commitsUnderWay
		if want.IsZero() || latest.lineage != r.lineage || ahead > maxCommitsAhead {
			return errBranchMoved
		}
	}
	request := fetchRequest{want: want, depth: depth + ahead, have: base, shallow: []ID{base}}
	if err := request.download(ctx, r.store, session, refs.Capabilities); err != nil {
		return err
	}
	for id := want; id != base; ahead-- {
		commit, err := readLogCommit(r.store, id)
		if err != nil || ahead == 0 {
			return errBranchMoved
		}
		id = commit.parent
	}
	return nil
}

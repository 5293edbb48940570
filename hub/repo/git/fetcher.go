package git

import (
	"context"
	"errors"

	"github.com/go-git/go-git/v5/plumbing"
)

// maxHeldFactor bounds the growth of a HistoryFetcher. Incremental fetches only add commits, so the fetcher starts from
// scratch once it holds this many times the commits that a fetch from scratch would bring.
const maxHeldFactor = 4

// HistoryFetcher fetches the recent history of a branch for readers, such as the dashboard. It shares nothing with the
// workers, so a reader delays no push. Calls to Fetch must not overlap, but the Logs may be read at any time.
type HistoryFetcher struct {
	dir     string
	branch  plumbing.ReferenceName
	fetched fetchedHistory
}

// fetchedHistory is the result of one fetch. A Log may go on reading it during later fetches, because those only add
// objects to the store, and change none of the other fields.
type fetchedHistory struct {
	store *objectStore
	tip   ID
	// depth is the number of commits that were asked for.
	depth int
	// needed is how many commits that depth has brought. Merges make that more than depth.
	needed  int
	commits map[ID]LogCommit
	// shallow holds the commits that have a parent that was not fetched.
	shallow []ID
}

// NewHistoryFetcher returns a HistoryFetcher that keeps its scratch file in dir.
func NewHistoryFetcher(dir, branch string) *HistoryFetcher {
	return &HistoryFetcher{dir: dir, branch: plumbing.NewBranchReferenceName(branch)}
}

// Fetch returns a Log with at least the latest depth commits of the branch, or with all commits if the branch has fewer.
// The Log is empty if the branch is missing.
func (f *HistoryFetcher) Fetch(ctx context.Context, access RepoAccess, depth int) (Log, error) {
	if len(f.fetched.commits) > maxHeldFactor*max(depth, f.fetched.depth, f.fetched.needed) {
		// Do not close the store, because earlier Logs may still read from it. The garbage collector closes its file.
		f.fetched = fetchedHistory{}
	}
	incremental := f.fetched.store != nil
	listed, err := f.fetchOnce(ctx, access, depth)
	// Some hosts cannot work out which objects a shallow clone lacks. A failed download has discarded the fetched
	// history, so the second call fetches from scratch.
	if err != nil && listed && incremental && ctx.Err() == nil && !errors.Is(err, errTooLarge) {
		_, err = f.fetchOnce(ctx, access, depth)
	}
	if errors.Is(err, errTooLarge) {
		return Log{}, errors.New("its recent history is larger than 1 GiB: read it in a clone")
	}
	if err != nil {
		return Log{}, access.describeError("fetch from", err)
	}
	fetched := f.fetched
	return Log{tip: fetched.tip, objects: fetched.store, commit: func(id ID) (LogCommit, error) {
		if commit, ok := fetched.commits[id]; ok {
			return commit, nil
		}
		return LogCommit{}, ErrNotFetched
	}}, nil
}

// fetchOnce brings f.fetched up to date. listed is true if the host has listed its refs, so that an error comes from the download.
func (f *HistoryFetcher) fetchOnce(ctx context.Context, access RepoAccess, depth int) (listed bool, err error) {
	session, refs, err := access.listForFetch(ctx)
	if err != nil {
		return false, err
	}
	defer session.Close()
	before := f.fetched
	tip := refs.References[f.branch.String()]
	deepEnough := depth <= before.depth || len(before.shallow) == 0
	if tip == before.tip && deepEnough {
		return true, nil
	}
	// Keep the store only if the download succeeds. After a failure, it may have commits without their files.
	f.fetched = fetchedHistory{}
	if tip.IsZero() {
		return true, nil
	}
	after := fetchedHistory{store: before.store, tip: tip, depth: max(depth, before.depth), commits: map[ID]LogCommit{}}
	if after.store == nil {
		after.store = newObjectStore(f.dir)
	}
	request := fetchRequest{want: tip, depth: after.depth, have: before.tip, shallow: before.shallow}
	if err := request.download(ctx, after.store, session, refs.Capabilities); err != nil {
		return true, err
	}
	if err := after.indexCommits(before.commits); err != nil {
		return true, err
	}
	after.needed = before.needed
	if after.depth > before.depth {
		after.needed = len(after.commits)
	}
	f.fetched = after
	return true, nil
}

// indexCommits fills commits and shallow by following all parents from the tip. known holds commits that are already decoded.
func (h *fetchedHistory) indexCommits(known map[ID]LogCommit) (err error) {
	queue := []ID{h.tip}
	for len(queue) > 0 {
		id := queue[0]
		queue = queue[1:]
		if _, seen := h.commits[id]; seen {
			continue
		}
		commit, ok := known[id]
		if !ok {
			commit, err = readLogCommit(h.store, id)
			if err != nil {
				return err
			}
		}
		h.commits[id] = commit
		isShallow := false
		for _, parent := range commit.parents {
			if h.store.has(parent) {
				queue = append(queue, parent)
			} else {
				isShallow = true
			}
		}
		if isShallow {
			h.shallow = append(h.shallow, id)
		}
	}
	return nil
}

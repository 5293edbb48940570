package git

import (
	"context"
	"errors"

	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
)

const (
	// maxCommitsAhead is how far the worker's own pushes may have moved the branch past a revision whose history is fetched.
	maxCommitsAhead = 4 * MaxHistory
	// commitsUnderWay allows for other people's commits, and for a push that the clone does not know of yet.
	commitsUnderWay = 16
)

// errBranchMoved says that the history of a revision cannot be fetched, because the branch has moved too far from it.
var errBranchMoved = errors.New("the branch moved while its history was being fetched")

// deepen fetches the ancestors of a revision's base, so that the revision's store has depth commits from that base on.
// Like a fetch of the tip, it has the host leave out the large blobs if the host can.
func (c *clone) deepen(ctx context.Context, access RepoAccess, r *revision, depth int) error {
	failedFiltered, err := c.deepenOnce(ctx, access, r, depth, c.mayOmitLarge())
	if !failedFiltered || isFinal(err) || AsHostError(err).RetryAfter > 0 || ctx.Err() != nil {
		return err
	}
	_, err = c.deepenOnce(ctx, access, r, depth, false)
	return err
}

// deepenOnce makes one download for deepen. failedFiltered is true if that download has asked for a filter, and has failed.
//
// Hosts serve only commits that a ref points to. If the branch has moved on, deepenOnce therefore asks for the present
// tip, with as many more commits as may lie in between.
func (c *clone) deepenOnce(ctx context.Context, access RepoAccess, r *revision, depth int, mayOmitLarge bool) (failedFiltered bool, _ error) {
	session, refs, err := access.openFetch(ctx)
	if err != nil {
		return false, err
	}
	defer session.Close()
	want, base := c.commitToFetch(refs), r.base.commit
	ahead := 0
	if want != base {
		ahead = c.pushedSince(r.position) + commitsUnderWay
	}
	if want.IsZero() || ahead > maxCommitsAhead {
		return false, errBranchMoved
	}
	request := fetchRequest{
		want: want, depth: depth + ahead, have: base, shallow: []ID{base},
		omitLarge: mayOmitLarge && refs.Capabilities.Supports(capability.Filter), limits: historyLimits,
	}
	if err := request.download(ctx, r.store, session, refs.Capabilities); err != nil {
		return request.omitLarge, err
	}
	for id := want; id != base; ahead-- {
		commit, err := readLogCommit(r.store, id)
		if err != nil || ahead == 0 {
			return false, errBranchMoved
		}
		id = commit.parent
	}
	return false, nil
}

// pushedSince returns how many commits the worker has pushed since a position, or since a later lineage has started.
func (c *clone) pushedSince(earlier position) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current.lineage != earlier.lineage {
		return c.current.pushed
	}
	return c.current.pushed - earlier.pushed
}

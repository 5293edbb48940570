package dashboard

import (
	"cmp"
	"context"
	"math"
	"net/http"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/hub/repo/historyindex"
	"tideway.dev/tideway/internal/phrase"
)

const (
	// changesPerEntry is how many of a commit's changes an entry of the feed lists.
	changesPerEntry = 20
	// maxEntries is the largest page of the feed.
	maxEntries = 500
	// maxDiffs is the largest page of any list whose items have diffs.
	maxDiffs = 200
)

// listChanges returns a page of the change feed, which has the commits to the selected targets' folders with the latest change first.
func listChanges(ctx context.Context, v *userView, p *requestParams) (history.Page, error) {
	filter := p.targetFilter()
	query := history.Query{
		Filter: p.objectFilter(), Author: p.text("author"), Actor: p.actor(), Since: p.time("since"), Until: p.time("until"),
		Limit: p.number("limit", 50, maxEntries), MaxChanges: changesPerEntry, Continue: p.text("continue"),
	}
	if err := p.validate(); err != nil {
		return history.Page{}, err
	}
	set, err := v.fetchBranches(ctx, filter)
	if err != nil {
		return history.Page{}, err
	}
	return set.search(ctx, query)
}

// commitDetail is a commit with one page of its changes, each with its diff.
type commitDetail struct {
	history.Entry
	Continue string `json:"continue,omitempty"`
}

// getCommit returns what a commit has changed in one target's folder.
// A commit that has changed nothing there is not found, because it may belong to another tenant on the same branch.
func getCommit(ctx context.Context, v *userView, p *requestParams) (result commitDetail, _ error) {
	id := p.path("commit")
	filter := p.objectFilter()
	paging := p.pageRequest(50, maxDiffs)
	if len(id) < 7 {
		p.fail("a commit takes at least 7 digits")
	}
	if err := p.validate(); err != nil {
		return result, err
	}
	set, err := v.fetchBranches(ctx, targetFilter{target: p.path("namespace") + "/" + p.path("name")})
	if err != nil {
		return result, err
	}
	missing := newAPIError(http.StatusNotFound,
		"no commit of the last %d days that changes an object in the target's folder is %q", historyindex.Days, phrase.Line(id))
	if len(set.branches) == 0 {
		return result, missing
	}
	branch := set.branches[0]
	commit, found, err := set.findCommit(ctx, id)
	if err != nil || !found {
		return result, cmp.Or(err, missing)
	}
	query := history.Query{Filter: filter, MaxChanges: math.MaxInt}
	folders, err := commit.Changes(query)
	if err != nil {
		return result, newAPIError(http.StatusBadGateway, "the commit is too large for the dashboard: run tideway history in a clone")
	}
	if len(folders) > 0 {
		result.Entry = branch.Entry(commit.Commit, folders[0], query)
	}
	if result.ChangeCount == 0 {
		return result, missing
	}
	changes := paginate(result.Changes, paging, func(c history.ObjectChange) string { return objectSortKey(c.ObjectRef) })
	result.Continue = changes.Continue

	// The index has no content, so the diffs come from Git.
	readDiffs := func(window git.Window) error {
		return set.withReadSlot(ctx, func() (err error) {
			reader := history.NewChangeReader(v.server.hub.Sensitive)
			result.Changes, err = reader.WithDiffs(window.Log, commit.Parent, commit.ID, result.Path, changes.Items)
			if window.IsDamaged() {
				return git.ErrDamaged
			}
			return err
		})
	}
	if tip := branch.tip; tip.Has(commit.ID) && tip.Has(commit.Parent) && !tip.IsDamaged() {
		err = readDiffs(tip)
	} else {
		err = branch.cached.withCommit(ctx, commit.ID, readDiffs)
	}
	return result, err
}

// findCommit returns the newest commit whose ID starts with prefix, for a set of one branch.
// It fails if it cannot tell whether there is such a commit.
func (s *branchSet) findCommit(ctx context.Context, prefix string) (commit historyindex.Commit, found bool, _ error) {
	b := s.branches[0]
	err := s.readIndexes(ctx, func() (isEnough bool, _ error) {
		if b.hasCommits() {
			commit, found = b.index.view.Find(prefix, b.Folders)
		}
		return found || !b.index.isGrowing(), nil
	})
	switch {
	case err != nil || found:
	case !b.state.upToDate():
		err = b.unreadableError()
	case b.index.isGrowing() || b.index.isRetrying:
		err = newAPIError(http.StatusServiceUnavailable, "the hub is still indexing %s, and has not come to that commit: try again later", b.Name)
	case b.index.err != nil:
		err = newAPIError(http.StatusBadGateway, "%s is not fully indexed: %v", b.Name, b.index.err)
	}
	return commit, found, err
}

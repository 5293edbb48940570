package dashboard

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/internal/phrase"
)

const (
	// searchTimeout is how long a search of the history runs. After that, it returns a short page with a token to continue.
	searchTimeout = 5 * time.Second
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
	return v.searchHistory(ctx, filter, query)
}

// searchHistory searches the recent commits of the selected targets.
// If the search reaches the end of a branch's fetched commits, it fetches more of that branch and searches once more.
func (v *userView) searchHistory(ctx context.Context, filter targetFilter, query history.Query) (page history.Page, _ error) {
	set, err := v.fetchBranches(ctx, filter, recentCommits)
	if err != nil {
		return page, err
	}
	search := func() (err error) {
		query.Deadline = time.Now().Add(searchTimeout)
		page, err = history.Search(ctx, set.all(), query)
		return err
	}
	tooShallow := func(b *targetBranch) bool { return b.state.upToDate() && slices.Contains(page.Shallow, b.Name) }

	err = set.withReadSlot(ctx, search)
	if err == nil && len(page.Shallow) > 0 {
		set.fetch(ctx, maxCommits, tooShallow)
		err = set.withReadSlot(ctx, search)
	}
	page.Warnings = append(page.Warnings, set.allWarnings()...)
	for _, b := range set.branches {
		if tooShallow(b) {
			page.Warnings = append(page.Warnings,
				fmt.Sprintf("%s is read for %d commits: run tideway history in a clone for earlier ones", b.Name, maxCommits))
		}
	}
	return page, err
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
	set, err := v.fetchBranches(ctx, targetFilter{target: p.path("namespace") + "/" + p.path("name")}, recentCommits)
	if err != nil {
		return result, err
	}
	missing := newAPIError(http.StatusNotFound,
		"none of the last %d commits that change an object in the target's folder is %q", maxCommits, phrase.Line(id))
	if len(set.branches) == 0 {
		return result, missing
	}
	branch := set.branches[0]
	commit, err := findCommit(branch.Log, id)
	if errors.Is(err, git.ErrNotFetched) && branch.state.upToDate() {
		set.fetch(ctx, maxCommits, func(*targetBranch) bool { return true })
		commit, _ = findCommit(branch.Log, id)
	}
	if commit.ID.IsZero() {
		if !branch.state.upToDate() {
			return result, branch.unreadableError()
		}
		return result, missing
	}

	err = set.withReadSlot(ctx, func() (err error) {
		folder := branch.Folders[policy.Folder(branch.targets[0])]
		result.Entry, err = branch.Entry(commit, folder, history.Query{Filter: filter, MaxChanges: math.MaxInt})
		if err != nil {
			return err
		}
		if result.ChangeCount == 0 {
			return missing
		}
		changes := paginate(result.Changes, paging, func(c history.ObjectChange) string { return objectSortKey(c.ObjectRef) })
		result.Continue = changes.Continue
		result.Changes, err = branch.Reader.WithDiffs(branch.Log, commit.LogCommit, folder.Path, changes.Items)
		return err
	})
	return result, err
}

// findCommit returns the newest commit whose ID starts with prefix, or the zero value if the branch has none.
// It fails with git.ErrNotFetched if the commit's changes cannot be worked out without earlier commits.
func findCommit(log git.Log, prefix string) (git.DatedCommit, error) {
	for commit, err := range log.DatedCommits(time.Now()) {
		switch {
		case err != nil:
			return git.DatedCommit{}, err
		case !strings.HasPrefix(commit.ID.String(), prefix):
		case log.CanCompare(commit.LogCommit):
			return commit, nil
		default:
			return git.DatedCommit{}, git.ErrNotFetched
		}
	}
	return git.DatedCommit{}, nil
}

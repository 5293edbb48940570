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
	// searchTimeout ends a search with a page that is not full.
	searchTimeout    = 5 * time.Second
	changesInAnEntry = 20
	activityBuckets  = 48
	// These are the largest pages.
	maxEntries, maxDiffs = 500, 200
)

func listChanges(ctx context.Context, v *userView, p *requestParams) (history.Page, error) {
	c, q := p.targetFilter(), history.Query{
		Filter: p.objectFilter(), Author: p.text("author"), Since: p.time("since"), Until: p.time("until"),
		Limit: p.number("limit", 50, maxEntries), MaxChanges: changesInAnEntry, Continue: p.text("continue"),
	}
	if err := p.validate(); err != nil {
		return history.Page{}, err
	}
	return v.searchHistory(ctx, c, q)
}

func (v *userView) searchHistory(ctx context.Context, c targetFilter, q history.Query) (page history.Page, _ error) {
	s, err := v.fetchBranches(ctx, c, recentCommits)
	if err != nil {
		return page, err
	}
	search := func() (err error) {
		q.Deadline = time.Now().Add(searchTimeout)
		page, err = history.Search(ctx, s.histories(), q)
		return err
	}
	err = s.withReadSlot(ctx, search)
	if err == nil && len(page.Shallow) > 0 {
		s.fetch(ctx, maxCommits, func(b *targetBranch) bool { return b.err == nil && slices.Contains(page.Shallow, b.Name) })
		err = s.withReadSlot(ctx, search)
	}
	page.Warnings = append(page.Warnings, s.allWarnings()...)
	for _, b := range s.branches {
		if b.err == nil && slices.Contains(page.Shallow, b.Name) {
			page.Warnings = append(page.Warnings, fmt.Sprintf("%s is read for %d commits: run tideway history in a clone for earlier ones", b.Name, maxCommits))
		}
	}
	return page, err
}

type commitDetail struct {
	history.Entry
	Continue string `json:"continue,omitempty"`
}

func getCommit(ctx context.Context, v *userView, p *requestParams) (result commitDetail, _ error) {
	id, filter, paging := p.path("commit"), p.objectFilter(), p.pageRequest(50, maxDiffs)
	if len(id) < 7 {
		p.fail("a commit takes at least 7 digits")
	}
	if err := p.validate(); err != nil {
		return result, err
	}
	s, err := v.fetchBranches(ctx, targetFilter{target: p.path("namespace") + "/" + p.path("name")}, recentCommits)
	if err != nil {
		return result, err
	}
	missing := newAPIError(http.StatusNotFound, "none of the last %d commits that change an object in the target's folder is %q", maxCommits, phrase.Line(id))
	if len(s.branches) == 0 {
		return result, missing
	}
	b := s.branches[0]
	revision, err := findCommit(b.Log, id)
	if errors.Is(err, git.ErrBeyondReach) && b.err == nil {
		s.fetch(ctx, maxCommits, func(*targetBranch) bool { return true })
		revision, _ = findCommit(b.Log, id)
	}
	if revision.ID.IsZero() && b.err != nil {
		return result, newAPIError(http.StatusBadGateway, "cannot read %s: %v", b.Name, b.err)
	} else if revision.ID.IsZero() {
		return result, missing
	}

	err = s.withReadSlot(ctx, func() (err error) {
		folder := b.Folders[policy.Folder(b.targets[0])]
		result.Entry, err = b.Entry(revision, folder, history.Query{Filter: filter, MaxChanges: math.MaxInt})
		if err == nil && result.ChangeCount == 0 {
			return missing
		} else if err != nil {
			return err
		}
		changes := paginate(result.Changes, paging, func(c history.Change) string { return objectSortKey(c.Ref) })
		result.Continue = changes.Continue
		result.Changes, err = b.Reader.WithDiffs(b.Log, revision, folder.Path, changes.Items)
		return err
	})
	return result, err
}

// findCommit returns the zero Revision for a commit that is not on the branch. What it has changed is told by its parent,
// so that has to be within reach too.
func findCommit(log git.Log, prefix string) (found git.Revision, _ error) {
	for revision, err := range log.Revisions() {
		switch {
		case err != nil:
			return git.Revision{}, err
		case !found.ID.IsZero():
			return found, nil
		case strings.HasPrefix(revision.ID.String(), prefix):
			found = revision
		}
	}
	return found, nil
}

type activityChart struct {
	Buckets       []activityBucket `json:"buckets"`
	BucketSeconds float64          `json:"bucketSeconds"`
	Warnings      []string         `json:"warnings"`
}

type activityBucket struct {
	Start   time.Time `json:"start"`
	Changes int       `json:"changes"`
	// DelaySeconds is the longest time from a commit's last change being seen to the commit being made.
	DelaySeconds float64 `json:"delaySeconds"`
}

func getActivity(ctx context.Context, v *userView, p *requestParams) (activityChart, error) {
	c, since := p.targetFilter(), p.time("since")
	if since.IsZero() {
		since = v.Now.Add(-24 * time.Hour)
	} else if !since.Before(v.Now.Add(-time.Minute)) {
		p.fail("since must be more than a minute ago")
	}
	if err := p.validate(); err != nil {
		return activityChart{}, err
	}
	// Buckets keep their bounds from one request to the next, and the last holds the present.
	width := (v.Now.Sub(since) / activityBuckets).Round(time.Second)
	since = v.Now.UTC().Truncate(width).Add(-width * (activityBuckets - 1))
	page, err := v.searchHistory(ctx, c, history.Query{Since: since, Limit: maxCommits})
	result := activityChart{Buckets: make([]activityBucket, activityBuckets), BucketSeconds: width.Seconds(), Warnings: page.Warnings}
	for i := range result.Buckets {
		result.Buckets[i].Start = since.Add(width * time.Duration(i))
	}
	for _, entry := range page.Items {
		b := &result.Buckets[min(max(entry.Time.Sub(since)/width, 0), activityBuckets-1)]
		b.Changes += entry.ChangeCount
		if entry.Origin != "" {
			b.DelaySeconds = max(b.DelaySeconds, entry.Time.Sub(entry.Seen).Seconds())
		}
	}
	if page.Continue != "" {
		result.Warnings = append(result.Warnings, "the earlier part of the chart has not been counted")
	}
	return result, err
}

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
	// searchPatience ends a search with a page that is not full.
	searchPatience   = 5 * time.Second
	changesInAnEntry = 20
	activityBuckets  = 48
	// These are the largest pages.
	maxEntries, maxDiffs = 500, 200
)

func listChanges(ctx context.Context, v *view, p *params) (history.Page, error) {
	c, q := p.choice(), history.Query{
		Filter: p.filter(), Author: p.text("author"), Since: p.time("since"), Until: p.time("until"),
		Limit: p.number("limit", 50, maxEntries), MaxChanges: changesInAnEntry, Continue: p.text("continue"),
	}
	if err := p.done(); err != nil {
		return history.Page{}, err
	}
	return v.search(ctx, c, q)
}

func (v *view) search(ctx context.Context, c choice, q history.Query) (page history.Page, _ error) {
	s, err := v.open(ctx, c, recentCommits)
	if err != nil {
		return page, err
	}
	search := func() (err error) {
		q.Deadline = time.Now().Add(searchPatience)
		page, err = history.Search(ctx, s.histories(), q)
		return err
	}
	err = s.compute(ctx, search)
	if err == nil && len(page.Shallow) > 0 {
		s.fetch(ctx, maxCommits, func(b *branch) bool { return b.err == nil && slices.Contains(page.Shallow, b.Name) })
		err = s.compute(ctx, search)
	}
	page.Warnings = append(page.Warnings, s.gaps()...)
	for _, b := range s.branches {
		if b.err == nil && slices.Contains(page.Shallow, b.Name) {
			page.Warnings = append(page.Warnings, fmt.Sprintf("%s is read for %d commits: run tideway history in a clone for earlier ones", b.Name, maxCommits))
		}
	}
	return page, err
}

type commit struct {
	history.Entry
	Continue string `json:"continue,omitempty"`
}

func getCommit(ctx context.Context, v *view, p *params) (result commit, _ error) {
	id, filter, paging := p.path("commit"), p.filter(), p.paging(50, maxDiffs)
	if len(id) < 7 {
		p.fail("a commit takes at least 7 digits")
	}
	if err := p.done(); err != nil {
		return result, err
	}
	s, err := v.open(ctx, choice{target: p.path("namespace") + "/" + p.path("name")}, recentCommits)
	if err != nil {
		return result, err
	}
	missing := refuse(http.StatusNotFound, "none of the last %d commits that change an object in the target's folder is %q", maxCommits, phrase.Line(id))
	if len(s.branches) == 0 {
		return result, missing
	}
	b := s.branches[0]
	revision, err := find(b.Log, id)
	if errors.Is(err, git.ErrBeyondReach) && b.err == nil {
		s.fetch(ctx, maxCommits, func(*branch) bool { return true })
		revision, _ = find(b.Log, id)
	}
	if revision.ID.IsZero() && b.err != nil {
		return result, refuse(http.StatusBadGateway, "cannot read %s: %v", b.Name, b.err)
	} else if revision.ID.IsZero() {
		return result, missing
	}

	err = s.compute(ctx, func() (err error) {
		folder := b.Folders[policy.Folder(b.targets[0])]
		result.Entry, err = b.Entry(revision, folder, history.Query{Filter: filter, MaxChanges: math.MaxInt})
		if err == nil && result.ChangeCount == 0 {
			return missing
		} else if err != nil {
			return err
		}
		changes := pageOf(result.Changes, paging, func(c history.Change) string { return keyOf(c.Ref) })
		result.Continue = changes.Continue
		result.Changes, err = b.Reader.WithDiffs(b.Log, revision, folder.Path, changes.Items)
		return err
	})
	return result, err
}

// find returns the zero Revision for a commit that is not on the branch. What it has changed is told by its parent,
// so that has to be within reach too.
func find(log git.Log, prefix string) (found git.Revision, _ error) {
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

type activity struct {
	Buckets       []bucket `json:"buckets"`
	BucketSeconds float64  `json:"bucketSeconds"`
	Warnings      []string `json:"warnings"`
}

type bucket struct {
	Start   time.Time `json:"start"`
	Changes int       `json:"changes"`
	// DelaySeconds is the longest time from a commit's last change being seen to the commit being made.
	DelaySeconds float64 `json:"delaySeconds"`
}

func getActivity(ctx context.Context, v *view, p *params) (activity, error) {
	c, since := p.choice(), p.time("since")
	if since.IsZero() {
		since = v.Now.Add(-24 * time.Hour)
	} else if !since.Before(v.Now.Add(-time.Minute)) {
		p.fail("since must be more than a minute ago")
	}
	if err := p.done(); err != nil {
		return activity{}, err
	}
	// Buckets keep their bounds from one request to the next, and the last holds the present.
	width := (v.Now.Sub(since) / activityBuckets).Round(time.Second)
	since = v.Now.UTC().Truncate(width).Add(-width * (activityBuckets - 1))
	page, err := v.search(ctx, c, history.Query{Since: since, Limit: maxCommits})
	result := activity{Buckets: make([]bucket, activityBuckets), BucketSeconds: width.Seconds(), Warnings: page.Warnings}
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

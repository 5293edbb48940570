package history

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/internal/phrase"
)

// Query selects entries of the feed, and says which page of them to return.
type Query struct {
	diff.Filter
	// Author must occur in Entry.By, in the author's name or address, or in the name of the cluster user or the
	// impersonator. Case is ignored.
	Author string
	// Actor, if it is set, selects the changes of one kind of writer.
	Actor commitmsg.Actor
	// Exposed selects only the changes that have written a credential in the clear.
	Exposed bool
	// Since and Until bound the times of the changes, to the second. A zero time sets no bound.
	Since, Until time.Time

	// Limit is the largest number of entries on a page.
	Limit int
	// MaxChanges is the largest number of changes that one entry lists.
	MaxChanges int
	// Diffs asks for the diff of each listed change.
	Diffs bool
	// Continue is the token from the previous page, or empty for the first page.
	Continue string
	// Deadline is when Search returns a page even if that page is not full. A zero time sets no deadline.
	Deadline time.Time
}

// ParseActor checks a value for Query.Actor. The empty text selects all actors.
func ParseActor(text string) (commitmsg.Actor, error) {
	actor := commitmsg.Actor(text)
	if text != "" && !slices.Contains(commitmsg.Actors, actor) {
		return "", fmt.Errorf("%q is no actor: use manual, delivered, controller or unknown", phrase.Line(text))
	}
	return actor, nil
}

// Covers reports whether a change may have been made between Since and Until.
func (q Query) Covers(change ObjectChange) bool {
	return q.overlaps(cmp.Or(change.Earliest, change.Time), change.Time)
}

func (q Query) overlaps(from, to time.Time) bool {
	return !to.Before(q.Since.Truncate(time.Second)) && (q.Until.IsZero() || !from.After(q.Until))
}

// Page is one page of the feed, with the newest entry first.
type Page struct {
	Items []Entry `json:"items"`
	// Continue is the token for the next page. It is empty on the last page.
	Continue string `json:"continue,omitempty"`
	// Warnings say why entries may be missing: a branch could not be read, or the page has Gaps or Unpushed.
	Warnings []string `json:"warnings"`
	// Gaps, with the latest first, and Unpushed are what the record lacks in the time that the page covers.
	Gaps     []Gap      `json:"gaps,omitempty"`
	Unpushed []Unpushed `json:"unpushed,omitempty"`
	// Notes say why the page may be out of date: the hub is not running, a clone is behind, or pull requests are open.
	Notes []string `json:"notes,omitempty"`
	// Indexing is true if the hub is still reading commits that may belong on the page. A warning then says so too.
	Indexing bool `json:"indexing,omitempty"`
	// Shallow names the branches on which the search has run out of fetched commits. A deeper fetch may give more entries.
	Shallow []string `json:"-"`
	// Skipped names the branches with a commit in the page's time whose changes could not all be worked out.
	Skipped []string `json:"-"`

	// stopped names the clusters that no replica of the hub mirrors.
	stopped []string
	// unmerged has the addresses of the targets' open pull requests.
	unmerged []string
}

// ReadFailures returns the warnings that say that a part of the record could not be read.
func (p *Page) ReadFailures() []string {
	blindSpots := p.blindSpotWarnings()
	return slices.DeleteFunc(append([]string{}, p.Warnings...), func(w string) bool { return slices.Contains(blindSpots, w) })
}

// Append makes the page also cover the page that follows it.
func (p *Page) Append(next Page) {
	failures := sortedSet(append(p.ReadFailures(), next.ReadFailures()...))
	p.Items = append(p.Items, next.Items...)
	p.Continue = next.Continue
	p.Indexing = p.Indexing || next.Indexing
	p.Gaps = joinGaps(append(p.Gaps, next.Gaps...))
	for _, unpushed := range next.Unpushed {
		if !slices.ContainsFunc(p.Unpushed, func(u Unpushed) bool { return u.MirroredFolder == unpushed.MirroredFolder }) {
			p.Unpushed = append(p.Unpushed, unpushed)
		}
	}
	p.Notes = sortedSet(append(p.Notes, next.Notes...))
	p.Warnings = failures
	p.Warnings = append(p.Warnings, p.blindSpotWarnings()...)
}

// sortedSet sorts texts in place, and drops the repeated ones.
func sortedSet(texts []string) []string {
	slices.Sort(texts)
	return slices.Compact(texts)
}

// ErrBadContinue says that Query.Continue is not a token that Search has returned.
var ErrBadContinue = errors.New("continue is not a token from the page before: start again without it")

// feedPosition is where a page has ended, and is what a continue token holds. The feed is ordered by time, then by the
// name of the branch, then by the order of the commits on that branch, and then by folder. A position therefore stays
// valid while new commits are added.
type feedPosition struct {
	Time   time.Time `json:"t"`
	Branch string    `json:"b"`
	Commit string    `json:"c"`
	// Path is the folder of the last entry. It is empty if the page has ended before the commit's entries.
	Path string `json:"p,omitempty"`
	// Now is when the first page was made. A commit with a wrong date can have that time, and has to keep it on later pages.
	Now time.Time `json:"n"`
}

// encode returns the continue token for a position.
func (p feedPosition) encode() string {
	text, _ := json.Marshal(p)
	return base64.RawURLEncoding.EncodeToString(text)
}

// decodePosition parses a continue token. The empty token gives the zero position, which is the start of the feed.
func decodePosition(token string) (p feedPosition, _ error) {
	if token == "" {
		return p, nil
	}
	text, err := base64.RawURLEncoding.DecodeString(token)
	if err == nil {
		err = json.Unmarshal(text, &p)
	}
	if err != nil || p.Commit == "" {
		return p, ErrBadContinue
	}
	return p, nil
}

// Search merges the commits of several branches into one feed, and returns a page of that feed.
// A branch that cannot be read adds a warning to the page, and the search goes on with the other branches.
func Search(ctx context.Context, branches []Branch, q Query) (Page, error) {
	page := Page{Items: []Entry{}, Warnings: []string{}}
	from, err := decodePosition(q.Continue)
	if err != nil {
		return page, err
	}
	from.Now = cmp.Or(from.Now, time.Now())
	var cursors []*branchCursor
	for _, b := range branches {
		cursor := newBranchCursor(b, q, from)
		defer cursor.stop()
		cursors = append(cursors, cursor)
	}

	// covered has the bounds of the time that this page covers.
	covered := q
	if from.Commit != "" && (q.Until.IsZero() || from.Time.Before(q.Until)) {
		covered.Until = from.Time
	}
	if end, hasMore := page.addEntries(ctx, slices.Clone(cursors), q); hasMore {
		end.Now = from.Now
		page.Continue = end.encode()
		covered.Since = end.Time
	}
	page.addWarnings(cursors, covered)
	return page, ctx.Err()
}

// addEntries takes items from the cursors until the page is full, the deadline has passed or the feed ends.
func (p *Page) addEntries(ctx context.Context, cursors []*branchCursor, q Query) (end feedPosition, hasMore bool) {
	cursors = slices.DeleteFunc(cursors, func(c *branchCursor) bool { return !c.fill(ctx) })
	slices.SortFunc(cursors, inFeedOrder)
	for ctx.Err() == nil && len(cursors) > 0 {
		cursor := cursors[0]
		item, isNew := cursor.take()
		if isNew && item.entry != nil {
			p.Items = append(p.Items, *item.entry)
		}
		if isNew && (len(p.Items) == q.Limit || !q.Deadline.IsZero() && time.Now().After(q.Deadline)) {
			return feedPosition{Time: item.time, Branch: cursor.Name, Commit: item.commit.ID.String(), Path: item.path}, true
		}
		if hasItem := cursor.fill(ctx); !hasItem {
			cursors = cursors[1:]
			continue
		}
		// Move the cursor to the place of its next item.
		i, _ := slices.BinarySearchFunc(cursors[1:], cursor, inFeedOrder)
		copy(cursors, cursors[1:i+1])
		cursors[i] = cursor
	}
	return end, false
}

// inFeedOrder compares the next items of two cursors: the newer comes first, and the branch's name breaks a tie.
func inFeedOrder(a, b *branchCursor) int {
	return cmp.Or(b.queue[0].time.Compare(a.queue[0].time), strings.Compare(a.Name, b.Name))
}

// addWarnings notes on the page what it lacks between the times of covered.
func (p *Page) addWarnings(cursors []*branchCursor, covered Query) {
	for _, cursor := range cursors {
		if cursor.err != nil {
			p.Warnings = append(p.Warnings, fmt.Sprintf("cannot read %s: %v", cursor.Name, cursor.err))
		} else if cursor.lacksCommits(covered.Since) {
			p.Shallow = append(p.Shallow, cursor.Name)
		}
		if cursor.skipped {
			p.Skipped = append(p.Skipped, cursor.Name)
		}
		p.addBlindSpots(cursor, covered)
	}
	p.Gaps = joinGaps(p.Gaps)
	p.Warnings = append(p.Warnings, p.blindSpotWarnings()...)
	if len(p.unmerged) > 0 {
		p.Notes = append(p.Notes, "the changes in open pull requests are shown once those are merged: "+phrase.List(sortedSet(p.unmerged), ", "))
	}
	if len(p.stopped) > 0 {
		p.Notes = append(p.Notes, "no replica of the hub is running for "+phrase.List(sortedSet(p.stopped), ", ")+
			", so the record has a gap that still lasts: run tideway status")
	}
}

package history

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/moment"
)

// maxUnqueued is after how many commits a cursor queues one even if another writer has made it. A page can end only at
// a queued item, and has to be able to end at its deadline.
const maxUnqueued = 4096

// feedItem is an entry of the feed, or a commit whose entries have not been worked out yet. Such a commit has the time
// of its latest change, so it comes before all of its entries.
type feedItem struct {
	commit *parsedCommit
	// number counts the commits from the tip of the branch.
	number int
	time   time.Time
	// entry is nil, and path is empty, for a commit.
	entry *Entry
	path  string
}

func compareItems(a, b feedItem) int {
	return cmp.Or(b.time.Compare(a.time), cmp.Compare(a.number, b.number), strings.Compare(a.path, b.path))
}

// branchCursor gives the items of one branch in the order of the feed. Commits are not in the order of their changes, so
// the cursor reads ahead until no unread commit can have a later change than the first item in its queue.
type branchCursor struct {
	Branch
	query Query
	// from is where the previous page has ended, and fromNumber is the number of that commit once it has been read.
	from       feedPosition
	fromNumber int

	next func() (Commit, error, bool)
	stop func()
	// read counts the commits that have been read, and ended is true once no further commit is needed or available.
	read    int
	ended   bool
	horizon horizon
	queue   []feedItem

	// gaps holds the gaps that the commits name, and newest has the latest commit of each target.
	gaps   []Gap
	newest map[string]git.ID
	// endsShallow is true if the earlier commits have not been fetched, and skipped if the changes of a commit are not known.
	endsShallow, skipped bool
	// err says why the branch could not be read.
	err error
}

func newBranchCursor(b Branch, q Query, from feedPosition) *branchCursor {
	c := &branchCursor{Branch: b, query: q, from: from, fromNumber: math.MaxInt, newest: map[string]git.ID{}}
	scope := Scope{Now: from.Now, Folders: b.Folders, Filter: q.Filter, Until: moment.Earlier(q.Until, from.Time)}
	for _, status := range b.Statuses {
		// Only a target's newest commit tells whether its pending changes have been pushed meanwhile.
		if status.Pending > 0 && (status.PendingSince == nil || !status.PendingSince.After(scope.Until)) {
			scope.Until = time.Time{}
		}
	}
	c.next, c.stop = iter.Pull2(b.Source.Commits(scope))
	return c
}

// fill reads commits until the first item of the queue is the next of the branch, and reports whether there is one.
func (c *branchCursor) fill(ctx context.Context) bool {
	for !c.ended && ctx.Err() == nil && (len(c.queue) == 0 || !c.horizon.reached(c.queue[0].time)) {
		switch commit, err, ok := c.next(); {
		case errors.Is(err, git.ErrNotFetched):
			c.ended, c.endsShallow = true, true
		case err != nil:
			c.ended, c.err = true, err
		case !ok:
			c.ended = true
		default:
			c.add(parseCommit(commit))
		}
	}
	return len(c.queue) > 0
}

// add takes note of the next older commit, and queues the commit if its message allows that it has a wanted change.
func (c *branchCursor) add(commit *parsedCommit) {
	c.read++
	if c.Name == c.from.Branch && commit.ID.String() == c.from.Commit {
		c.fromNumber = c.read
	}
	if _, seen := c.newest[commit.trailers.Target]; !seen {
		c.newest[commit.trailers.Target] = commit.ID
	}
	c.gaps = append(c.gaps, c.gapsOf(commit)...)
	c.horizon.add(commit)
	c.ended = !c.query.Since.IsZero() && c.horizon.reached(c.query.Since.Add(-time.Second))

	bounds := commit.bounds()
	isOnEarlierPages := c.from.Commit != "" && bounds.firstDone.After(c.from.Time)
	if commit.Changes == nil || isOnEarlierPages || !c.query.overlaps(bounds.firstBegun, bounds.lastDone) {
		return
	}
	if c.read%maxUnqueued == 0 || commit.matchesWriter(c.query) {
		c.enqueue(feedItem{commit: commit, number: c.read, time: bounds.lastDone})
	}
}

func (c *branchCursor) enqueue(item feedItem) {
	i, _ := slices.BinarySearchFunc(c.queue, item, compareItems)
	c.queue = slices.Insert(c.queue, i, item)
}

// take removes the first item from the queue. A commit is replaced by its entries.
// isNew is false if the previous page has come past the item, or if the item cannot be read.
func (c *branchCursor) take() (item feedItem, isNew bool) {
	item = c.queue[0]
	c.queue[0] = feedItem{}
	c.queue = c.queue[1:]
	isNew = c.from.Commit == "" || cmp.Or(
		c.from.Time.Compare(item.time), strings.Compare(c.Name, c.from.Branch),
		cmp.Compare(item.number, c.fromNumber), strings.Compare(item.path, c.from.Path),
	) > 0

	var err error
	if item.entry == nil {
		err = c.enqueueEntries(item)
	}
	if errors.Is(err, git.ErrNotFetched) {
		c.skipped = true
	} else if err != nil {
		c.ended, c.queue, c.err = true, nil, err
	}
	return item, isNew && err == nil
}

// enqueueEntries queues an entry for each folder in which a commit has changes that the query selects.
func (c *branchCursor) enqueueEntries(item feedItem) error {
	if !item.commit.matchesWriter(c.query) {
		return nil
	}
	folders, err := item.commit.Changes(c.query)
	for _, f := range folders {
		if !slices.ContainsFunc(f.Changes, func(change ObjectChange) bool { return c.query.Matches(change.Identity()) }) {
			continue
		}
		entry := c.entry(item.commit, f, c.query)
		if entry.ChangeCount > 0 {
			c.enqueue(feedItem{commit: item.commit, number: item.number, time: entry.ChangedAt, entry: &entry, path: f.Path})
		}
	}
	return err
}

// lacksCommits reports whether commits that have not been fetched may have changes at or after a time.
func (c *branchCursor) lacksCommits(since time.Time) bool {
	return c.endsShallow && (c.read == 0 || !since.After(c.horizon.oldest))
}

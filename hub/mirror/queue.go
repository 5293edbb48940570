package mirror

import (
	"maps"
	"slices"
	"time"

	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/spoke/manifest"
)

// These limits bound a target's memory while pushes fail. Past either limit, the closed windows are merged into one
// window with only the latest state of each object. Those states cost no more memory, because the watches hold them anyway.
const (
	maxQueuedWindows = 1000
	maxQueuedBytes   = 16 << 20
)

// commitQueue is the part of a target's history that is not on the remote yet.
type commitQueue struct {
	// open has at most one window for each origin, and an object is in at most one of those windows.
	open []*commitWindow
	// closed has the windows that are due for a commit, oldest first.
	closed []*commitWindow
	// closedBytes is the size of the closed windows, except for a coalesced window.
	closedBytes int
	// sequence is the number of the latest event.
	sequence uint64
	// planned is the number of the latest event that a plan has included, and so may have reached the remote.
	planned uint64
	// isProposing is true if only some of the changes are written. Coalescing must then not mix those with the others.
	isProposing bool
}

// closedWindow is a copy of a closed commitWindow, which the worker can read without the target's mutex.
type closedWindow struct {
	changeOrigin
	// changes is in the order of the events, and is never empty.
	changes   []queuedChange
	coalesced bool
	// request is the unfinished CommitRequest that the commit will answer, or nil.
	request *trackedRequest
}

// add puts a change into the open window of its origin, which is opened if needed, and returns that window.
func (q *commitQueue) add(c queuedChange, now time.Time) *commitWindow {
	i := slices.IndexFunc(q.open, func(w *commitWindow) bool { return w.changeOrigin == c.changeOrigin })
	if i < 0 {
		i = len(q.open)
		q.open = append(q.open, &commitWindow{changeOrigin: c.changeOrigin, changes: map[manifest.Identity]queuedChange{}, openedAt: now})
	}
	q.sequence++
	c.firstEvent = q.sequence
	c.lastEvent = q.sequence

	w := q.open[i]
	if w.isProlongedBy(c) {
		w.changedAt = now
	}
	if pending, ok := w.changes[c.Identity()]; ok {
		c.between = statesAfterBase(pending)
	}
	w.merge(c, q.planned)
	return w
}

// absorb moves the changes of the other open windows that match into the open window w.
func (q *commitQueue) absorb(w *commitWindow, match func(*commitWindow) bool) {
	for _, other := range slices.Clone(q.open) {
		if other == w || !match(other) {
			continue
		}
		maps.Copy(w.changes, other.changes)
		w.changeOrigin = w.joinedWith(other.changeOrigin)
		w.firstSeen = moment.Earlier(w.firstSeen, other.firstSeen)
		q.open = slices.DeleteFunc(q.open, func(open *commitWindow) bool { return open == other })
	}
}

// close makes an open window due for a commit. If the queue is full, close coalesces it, and reports that.
func (q *commitQueue) close(w *commitWindow) (coalesced bool) {
	i := slices.Index(q.open, w)
	for _, c := range w.inOrder() {
		q.sequence++
		c.lastEvent = q.sequence
		c.base, c.between = nil, nil
		w.changes[c.Identity()] = c
	}
	q.open = slices.Delete(q.open, i, i+1)
	q.closed = append(q.closed, w)
	q.closedBytes += w.size()
	isFull := len(q.closed) > maxQueuedWindows || len(q.closed) > 1 && q.closedBytes > maxQueuedBytes
	if isFull {
		q.coalesce()
	}
	return isFull
}

// coalesce merges all closed windows into one window, which keeps an author only if all of the windows had that author.
func (q *commitQueue) coalesce() {
	merged := q.closed[0]
	for _, w := range q.closed[1:] {
		for _, c := range w.changes {
			earlier, isKnown := merged.changes[c.Identity()]
			switch {
			case !q.isProposing || !isKnown || earlier.isProposed() == c.isProposed():
				merged.merge(c, q.planned)
			case c.isProposed():
				merged.changes[c.Identity()] = c
			}
		}
		merged.changeOrigin = merged.joinedWith(w.changeOrigin)
	}
	merged.coalesced = true
	merged.request = nil
	q.closed = []*commitWindow{merged}
	q.closedBytes = 0
}

// takeDue returns copies of the closed windows and the number of their last event, and marks those events as planned.
// The windows stay in the queue until their push has succeeded.
func (q *commitQueue) takeDue() (windows []closedWindow, lastEvent uint64) {
	for _, w := range q.closed {
		if len(w.changes) == 0 {
			continue
		}
		copied := closedWindow{changeOrigin: w.changeOrigin, changes: w.inOrder(), coalesced: w.coalesced}
		if w.request != nil && w.request.stage == stageWindowClosed {
			copied.request = w.request
		}
		windows = append(windows, copied)
		lastEvent = copied.changes[len(copied.changes)-1].lastEvent
	}
	q.planned = max(q.planned, lastEvent)
	return windows, lastEvent
}

// drop removes the changes that match from all windows, and reports whether there were any.
func (q *commitQueue) drop(match func(queuedChange) bool) bool {
	before := q.len()
	q.open = dropChanges(q.open, match)
	q.dropClosed(match)
	return q.len() < before
}

// dropClosed removes the changes that match from the closed windows.
func (q *commitQueue) dropClosed(match func(queuedChange) bool) {
	q.closed = dropChanges(q.closed, match)
	q.closedBytes = 0
	for _, w := range q.closed {
		if !w.coalesced {
			q.closedBytes += w.size()
		}
	}
}

// dropChanges removes the changes that match from each window, and returns the windows that are not empty afterwards.
func dropChanges(windows []*commitWindow, match func(queuedChange) bool) []*commitWindow {
	for _, w := range windows {
		maps.DeleteFunc(w.changes, func(_ manifest.Identity, c queuedChange) bool { return match(c) })
	}
	return slices.DeleteFunc(windows, func(w *commitWindow) bool { return len(w.changes) == 0 })
}

// len returns the number of changes in all windows.
func (q *commitQueue) len() (n int) {
	for _, w := range slices.Concat(q.closed, q.open) {
		n += len(w.changes)
	}
	return n
}

// oldest returns when the oldest change was seen, or zero if the queue is empty.
func (q *commitQueue) oldest() (seen time.Time) {
	for _, w := range slices.Concat(q.closed, q.open) {
		seen = moment.Earlier(seen, w.firstSeen)
	}
	return seen
}

// windowOf returns the open window that holds an object, or nil.
func (q *commitQueue) windowOf(id manifest.Identity) *commitWindow {
	for _, w := range q.open {
		if _, ok := w.changes[id]; ok {
			return w
		}
	}
	return nil
}

package mirror

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// Past either limit, a target's waiting commits collapse into one with the latest state of each object.
// Those states are the ones that the streams hold anyway.
const (
	maxWaitingCommits = 1000
	maxWaitingBytes   = 16 << 20
	// changeOverhead stands for a change's memory beside its manifest.
	changeOverhead = 512
)

// maxManagers bounds the field managers that a commit names.
const maxManagers = 8

// changeOrigin is whose work a change is. Each has a window of its own.
type changeOrigin struct {
	author attribution.Author
	// found is true for a state that a list has found.
	found bool
}

// queuedChange is the latest of one or more events of an object.
type queuedChange struct {
	folder.Change
	changeOrigin
	managers []string
	// first and last number the events that it stands for. last is numbered anew when its window closes.
	first, last         uint64
	firstSeen, lastSeen time.Time
}

// commitWindow is the changes of one commit.
type commitWindow struct {
	changeOrigin
	changes         map[manifest.Identity]queuedChange
	opened, changed time.Time
	// firstSeen is when its oldest change was, which may have waited for its author before.
	firstSeen time.Time
	coalesced bool
	// request is the one that has closed it, if any.
	request *trackedRequest
}

// commitQueue is a target's history that is not on the remote yet.
type commitQueue struct {
	// An object is in one open window at most.
	closed, open []*commitWindow
	// bytes is the size of the closed windows that have not been coalesced.
	bytes int
	// sequence numbers the latest event, and planned the latest that may have reached the remote.
	sequence, planned uint64
}

// add returns the window that has taken the change.
func (q *commitQueue) add(c queuedChange, now time.Time) *commitWindow {
	i := slices.IndexFunc(q.open, func(w *commitWindow) bool { return w.changeOrigin == c.changeOrigin })
	if i < 0 {
		i, q.open = len(q.open), append(q.open, &commitWindow{changeOrigin: c.changeOrigin, changes: map[manifest.Identity]queuedChange{}, opened: now})
	}
	w := q.open[i]
	q.sequence++
	c.first, c.last, w.changed = q.sequence, q.sequence, now
	q.merge(w, c)
	if len(w.changes) == 0 {
		q.open = slices.Delete(q.open, i, i+1)
	}
	return w
}

func (q *commitQueue) merge(w *commitWindow, next queuedChange) {
	id := next.Identity()
	w.firstSeen = earlier(w.firstSeen, next.firstSeen)
	if before, ok := w.changes[id]; ok {
		created := before.Operation == spoke.Create
		switch {
		case created && next.Operation == spoke.Delete && before.first > q.planned:
			delete(w.changes, id)
			return
		case created && next.Operation == spoke.Update:
			next.Operation = spoke.Create
		case !created && next.Operation == spoke.Create:
			next.Operation = spoke.Update
		}
		next.first, next.firstSeen, next.managers = before.first, before.firstSeen, joinManagers(before.managers, next.managers)
	}
	w.changes[id] = next
}

func joinManagers(a, b []string) []string {
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
	return all[:min(len(all), maxManagers)]
}

// close ends a window, and reports whether it was open.
func (q *commitQueue) close(w *commitWindow) bool {
	i := slices.Index(q.open, w)
	if i < 0 {
		return false
	}
	for _, c := range w.inOrder() {
		q.sequence++
		c.last = q.sequence
		w.changes[c.Identity()] = c
	}
	q.closed, q.bytes, q.open = append(q.closed, w), q.bytes+w.size(), slices.Delete(q.open, i, i+1)
	if len(q.closed) > maxWaitingCommits || len(q.closed) > 1 && q.bytes > maxWaitingBytes {
		q.collapse()
	}
	return true
}

func (q *commitQueue) collapse() {
	all := q.closed[0]
	for _, w := range q.closed[1:] {
		for _, c := range w.changes {
			q.merge(all, c)
		}
		if w.changeOrigin != all.changeOrigin {
			all.changeOrigin = changeOrigin{author: attribution.Unresolved}
		}
	}
	all.coalesced, all.request = true, nil
	q.closed, q.bytes = []*commitWindow{all}, 0
}

func (w *commitWindow) inOrder() []queuedChange {
	return slices.SortedFunc(maps.Values(w.changes), func(a, b queuedChange) int { return cmp.Compare(a.last, b.last) })
}

func (w *commitWindow) size() int {
	size := 0
	for _, c := range w.changes {
		size += changeOverhead + len(c.Object.YAML)
	}
	return size
}

// closedWindow is a copy of a closed window, in the order of its events.
type closedWindow struct {
	changeOrigin
	changes   []queuedChange
	coalesced bool
	// request is nil unless the commit is to answer one.
	request *trackedRequest
}

// due returns the closed windows, and the number of the last event in them.
func (q *commitQueue) due() (batches []closedWindow, last uint64) {
	for _, w := range q.closed {
		b := closedWindow{changeOrigin: w.changeOrigin, changes: w.inOrder(), coalesced: w.coalesced}
		if w.request != nil && w.request.stage == closed {
			b.request = w.request
		}
		if len(b.changes) > 0 {
			batches, last = append(batches, b), b.changes[len(b.changes)-1].last
		}
	}
	q.planned = max(q.planned, last)
	return batches, last
}

// drop removes the changes that match, and reports whether there were any.
func (q *commitQueue) drop(match func(queuedChange) bool) bool {
	before := q.len()
	q.open = without(q.open, match)
	q.dropClosed(match)
	return q.len() < before
}

func (q *commitQueue) dropClosed(match func(queuedChange) bool) {
	q.closed, q.bytes = without(q.closed, match), 0
	for _, w := range q.closed {
		if !w.coalesced {
			q.bytes += w.size()
		}
	}
}

func without(windows []*commitWindow, match func(queuedChange) bool) []*commitWindow {
	return slices.DeleteFunc(windows, func(w *commitWindow) bool {
		maps.DeleteFunc(w.changes, func(_ manifest.Identity, c queuedChange) bool { return match(c) })
		return len(w.changes) == 0
	})
}

func (q *commitQueue) len() (n int) {
	for _, w := range slices.Concat(q.closed, q.open) {
		n += len(w.changes)
	}
	return n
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

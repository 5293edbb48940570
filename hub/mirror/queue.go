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

// maker is whose work a change is. Each has a window of its own.
type maker struct {
	author attribution.Author
	// found is true for a state that a list has found.
	found bool
}

// change is the latest of one or more events of an object.
type change struct {
	folder.Change
	maker
	managers []string
	// first and last number the events that it stands for. last is numbered anew when its window closes.
	first, last         uint64
	firstSeen, lastSeen time.Time
}

// window is the changes of one commit.
type window struct {
	maker
	changes         map[manifest.Identity]change
	opened, changed time.Time
	// firstSeen is when its oldest change was, which may have waited for its author before.
	firstSeen time.Time
	coalesced bool
	// request is the one that has closed it, if any.
	request *request
}

// queue is a target's history that is not on the remote yet.
type queue struct {
	// An object is in one open window at most.
	closed, open []*window
	// bytes is the size of the closed windows that have not been coalesced.
	bytes int
	// sequence numbers the latest event, and planned the latest that may have reached the remote.
	sequence, planned uint64
}

// add returns the window that has taken the change.
func (q *queue) add(c change, now time.Time) *window {
	i := slices.IndexFunc(q.open, func(w *window) bool { return w.maker == c.maker })
	if i < 0 {
		i, q.open = len(q.open), append(q.open, &window{maker: c.maker, changes: map[manifest.Identity]change{}, opened: now})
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

func (q *queue) merge(w *window, next change) {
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
func (q *queue) close(w *window) bool {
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

func (q *queue) collapse() {
	all := q.closed[0]
	for _, w := range q.closed[1:] {
		for _, c := range w.changes {
			q.merge(all, c)
		}
		if w.maker != all.maker {
			all.maker = maker{author: attribution.Unresolved}
		}
	}
	all.coalesced, all.request = true, nil
	q.closed, q.bytes = []*window{all}, 0
}

func (w *window) inOrder() []change {
	return slices.SortedFunc(maps.Values(w.changes), func(a, b change) int { return cmp.Compare(a.last, b.last) })
}

func (w *window) size() int {
	size := 0
	for _, c := range w.changes {
		size += changeOverhead + len(c.Object.YAML)
	}
	return size
}

// batch is a copy of a closed window, in the order of its events.
type batch struct {
	maker
	changes   []change
	coalesced bool
	// request is nil unless the commit is to answer one.
	request *request
}

// due returns the closed windows, and the number of the last event in them.
func (q *queue) due() (batches []batch, last uint64) {
	for _, w := range q.closed {
		b := batch{maker: w.maker, changes: w.inOrder(), coalesced: w.coalesced}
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
func (q *queue) drop(match func(change) bool) bool {
	before := q.len()
	q.open = without(q.open, match)
	q.dropClosed(match)
	return q.len() < before
}

func (q *queue) dropClosed(match func(change) bool) {
	q.closed, q.bytes = without(q.closed, match), 0
	for _, w := range q.closed {
		if !w.coalesced {
			q.bytes += w.size()
		}
	}
}

func without(windows []*window, match func(change) bool) []*window {
	return slices.DeleteFunc(windows, func(w *window) bool {
		maps.DeleteFunc(w.changes, func(_ manifest.Identity, c change) bool { return match(c) })
		return len(w.changes) == 0
	})
}

func (q *queue) len() (n int) {
	for _, w := range slices.Concat(q.closed, q.open) {
		n += len(w.changes)
	}
	return n
}

// windowOf returns the open window that holds an object, or nil.
func (q *queue) windowOf(id manifest.Identity) *window {
	for _, w := range q.open {
		if _, ok := w.changes[id]; ok {
			return w
		}
	}
	return nil
}

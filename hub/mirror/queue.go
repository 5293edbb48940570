package mirror

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/folder"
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

// change is the latest of one or more events of an object.
type change struct {
	folder.Change
	// first and last number the events that it stands for.
	first, last         uint64
	firstSeen, lastSeen time.Time
}

// window is the changes of one commit.
type window struct {
	changes   map[manifest.Identity]change
	coalesced bool
}

// queue is a target's history that is not on the remote yet.
type queue struct {
	closed []window
	open   window
	// bytes is the size of the closed windows that have not been coalesced.
	bytes int
	// sequence numbers the latest event, and planned the latest that may have reached the remote.
	sequence, planned uint64
}

func (q *queue) add(event folder.Change, now time.Time) {
	q.sequence++
	q.merge(&q.open, change{Change: event, first: q.sequence, last: q.sequence, firstSeen: now, lastSeen: now})
}

func (q *queue) merge(w *window, next change) {
	id := next.Identity()
	if w.changes == nil {
		w.changes = map[manifest.Identity]change{}
	}
	if earlier, ok := w.changes[id]; ok {
		created := earlier.Operation == spoke.Create
		switch {
		case created && next.Operation == spoke.Delete && earlier.first > q.planned:
			delete(w.changes, id)
			return
		case created && next.Operation == spoke.Update:
			next.Operation = spoke.Create
		case !created && next.Operation == spoke.Create:
			next.Operation = spoke.Update
		}
		next.first, next.firstSeen = earlier.first, earlier.firstSeen
	}
	w.changes[id] = next
}

// close ends the open window, and reports whether it had changes.
func (q *queue) close() bool {
	if len(q.open.changes) == 0 {
		return false
	}
	q.closed, q.bytes, q.open = append(q.closed, q.open), q.bytes+q.open.size(), window{}
	if len(q.closed) > maxWaitingCommits || len(q.closed) > 1 && q.bytes > maxWaitingBytes {
		q.collapse()
	}
	return true
}

func (q *queue) collapse() {
	all := q.closed[0]
	for _, w := range q.closed[1:] {
		for _, c := range w.changes {
			q.merge(&all, c)
		}
	}
	all.coalesced = true
	q.closed, q.bytes = []window{all}, 0
}

func (w window) size() int {
	size := 0
	for _, c := range w.changes {
		size += changeOverhead + len(c.Object.YAML)
	}
	return size
}

// batch is a copy of a closed window, in the order of its events.
type batch struct {
	changes   []change
	coalesced bool
}

// due returns the closed windows, and the number of the last event in them.
func (q *queue) due() (batches []batch, last uint64) {
	for _, w := range q.closed {
		changes := slices.SortedFunc(maps.Values(w.changes), func(a, b change) int { return cmp.Compare(a.last, b.last) })
		if len(changes) > 0 {
			batches, last = append(batches, batch{changes: changes, coalesced: w.coalesced}), changes[len(changes)-1].last
		}
	}
	q.planned = max(q.planned, last)
	return batches, last
}

// drop removes the changes that match, and reports whether there were any.
func (q *queue) drop(match func(change) bool) bool {
	before := q.len()
	q.bytes = 0
	for _, w := range append(slices.Clip(q.closed), q.open) {
		maps.DeleteFunc(w.changes, func(_ manifest.Identity, c change) bool { return match(c) })
	}
	q.closed = slices.DeleteFunc(q.closed, func(w window) bool { return len(w.changes) == 0 })
	for _, w := range q.closed {
		if !w.coalesced {
			q.bytes += w.size()
		}
	}
	return q.len() < before
}

func (q *queue) len() int {
	n := len(q.open.changes)
	for _, w := range q.closed {
		n += len(w.changes)
	}
	return n
}

func (q *queue) isOpen(id manifest.Identity) bool {
	_, ok := q.open.changes[id]
	return ok
}

// busy returns the objects in the open window.
func (q *queue) busy() sets.Set[manifest.Identity] { return sets.KeySet(q.open.changes) }

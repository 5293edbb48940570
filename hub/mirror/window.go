package mirror

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// changeOverhead estimates the bytes of memory that a queued change takes beside its manifest.
const changeOverhead = 512

// commitWindow collects the changes of one commit.
type commitWindow struct {
	changeOrigin
	changes map[manifest.Identity]queuedChange
	// openedAt is when the first change joined the window, and changedAt is when the quiet period began.
	openedAt, changedAt time.Time
	// firstSeen is when the oldest change was seen. That is before openedAt if the change has waited for its author.
	firstSeen time.Time
	// coalesced is true for a window into which the queue has merged others, because pushes were failing.
	coalesced bool
	// request is the CommitRequest whose message the commit gets, or nil.
	request *trackedRequest
}

// deadline returns when the window closes by itself: after a quiet period without a change, or maxDelay after it opened.
// A window of listed or sampled states is due at once, because no author is going to add to it.
// The deadline does not apply while a CommitRequest is waiting to close the window.
func (w *commitWindow) deadline(quietPeriod, maxDelay time.Duration) time.Time {
	if w.listed || w.sampled {
		return w.openedAt
	}
	afterQuiet := w.changedAt.Add(quietPeriod)
	atLatest := w.openedAt.Add(maxDelay)
	if afterQuiet.Before(atLatest) {
		return afterQuiet
	}
	return atLatest
}

// isProlongedBy reports whether a change starts the quiet period again. Without a user, one window may have several
// writers, and one of them who keeps writing must not hold back the changes of the others.
func (w *commitWindow) isProlongedBy(c queuedChange) bool {
	_, isRewrite := w.changes[c.Identity()]
	isOnlyObject := len(w.changes) == 0 || isRewrite && len(w.changes) == 1
	return w.author.Username != "" || isOnlyObject || !isRewrite && !w.isAnonymous()
}

// merge adds a change to the window, and combines it with the window's earlier change of the same object.
// planned is the number of the latest event that may have reached the remote.
func (w *commitWindow) merge(next queuedChange, planned uint64) {
	id := next.Identity()
	w.firstSeen = moment.Earlier(w.firstSeen, next.firstSeen)
	if before, ok := w.changes[id]; ok {
		if before.Operation == spoke.Create && next.Operation == spoke.Delete && before.firstEvent > planned {
			// The create cannot have reached the remote, so the two cancel out. Only coalescing combines such changes.
			delete(w.changes, id)
			return
		}
		next = before.followedBy(next)
	}
	w.changes[id] = next
}

// inOrder returns the window's changes in the order of their last events.
func (w *commitWindow) inOrder() []queuedChange {
	return slices.SortedFunc(maps.Values(w.changes), func(a, b queuedChange) int { return cmp.Compare(a.lastEvent, b.lastEvent) })
}

// size estimates the bytes of memory that the window's changes take.
func (w *commitWindow) size() int {
	size := 0
	for _, c := range w.changes {
		size += changeOverhead + c.Object.YAML.Len()
	}
	return size
}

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

const (
	// maxFieldManagers limits how many field managers one commit names in its trailers.
	maxFieldManagers = 8
	// changeOverhead estimates the bytes of memory that a queued change takes beside its manifest.
	changeOverhead = 512
)

// changeOrigin says who or what a change comes from. Changes share a commit window only if their origins are equal.
type changeOrigin struct {
	// author is zero if attribution is off.
	author attribution.Author
	// listed is true for a state that a list has found. No event was seen for such a state, so it has no author.
	listed bool
}

// unresolvedOrigin is the origin of a change that combines the work of several authors.
var unresolvedOrigin = changeOrigin{author: attribution.Unresolved}

// queuedChange is a change that is not on the remote yet. It stands for one or more events of the same object,
// and has the object's latest state.
type queuedChange struct {
	folder.Change
	changeOrigin
	fieldManagers []string
	// firstEvent and lastEvent are the sequence numbers of the first and the last of those events.
	// When the change's window closes, lastEvent gets a new number, so that the numbers follow the order of the commits.
	firstEvent, lastEvent uint64
	firstSeen, lastSeen   time.Time
}

// newQueuedChange returns the change for an event. previous is the object's earlier state, or nil if none was known.
func newQueuedChange(event folder.Change, previous *folder.LiveObject, now time.Time) queuedChange {
	c := queuedChange{Change: event, firstSeen: now, lastSeen: now}
	if event.Operation == spoke.Delete || beginsDeletion(event, previous) {
		// managedFields does not say who has deleted an object.
		return c
	}
	var before manifest.LiveFacts
	if previous != nil {
		before = previous.Object.LiveFacts
	}
	if manager := event.Object.ManagerSince(before, now); manager != "" {
		c.fieldManagers = []string{manager}
	}
	return c
}

// commitWindow collects the changes of one commit.
type commitWindow struct {
	changeOrigin
	changes map[manifest.Identity]queuedChange
	// openedAt and changedAt are when the first and the latest change joined the window.
	openedAt, changedAt time.Time
	// firstSeen is when the oldest change was seen. That is before openedAt if the change has waited for its author.
	firstSeen time.Time
	// coalesced is true for a window into which the queue has merged others, because pushes were failing.
	coalesced bool
	// request is the CommitRequest whose message the commit gets, or nil.
	request *trackedRequest
}

// deadline returns when the window closes by itself: after a quiet period without a change, or maxDelay after it opened.
// A window of listed states is due at once, because no author is going to add to it.
// The deadline does not apply while a CommitRequest is waiting to close the window.
func (w *commitWindow) deadline(quietPeriod, maxDelay time.Duration) time.Time {
	if w.listed {
		return w.openedAt
	}
	afterQuiet := w.changedAt.Add(quietPeriod)
	atLatest := w.openedAt.Add(maxDelay)
	if afterQuiet.Before(atLatest) {
		return afterQuiet
	}
	return atLatest
}

// merge adds a change to the window, and combines it with the window's earlier change of the same object.
// planned is the number of the latest event that may have reached the remote.
func (w *commitWindow) merge(next queuedChange, planned uint64) {
	id := next.Identity()
	w.firstSeen = earlier(w.firstSeen, next.firstSeen)
	if before, ok := w.changes[id]; ok {
		wasCreate := before.Operation == spoke.Create
		switch {
		case wasCreate && next.Operation == spoke.Delete && before.firstEvent > planned:
			// The create cannot have reached the remote, so the create and the delete cancel out.
			delete(w.changes, id)
			return
		case wasCreate && next.Operation == spoke.Update:
			next.Operation = spoke.Create
		case !wasCreate && next.Operation == spoke.Create:
			next.Operation = spoke.Update
		}
		next.firstEvent = before.firstEvent
		next.firstSeen = before.firstSeen
		next.fieldManagers = joinFieldManagers(before.fieldManagers, next.fieldManagers)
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
		size += changeOverhead + len(c.Object.YAML)
	}
	return size
}

// joinFieldManagers returns the sorted union of two lists, cut to maxFieldManagers.
func joinFieldManagers(a, b []string) []string {
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
	return all[:min(len(all), maxFieldManagers)]
}

// earlier returns the earlier of two times. A zero time means "none", so the other time is returned.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

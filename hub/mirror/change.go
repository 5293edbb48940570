package mirror

import (
	"slices"
	"time"

	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	// maxFieldManagers limits how many field managers one commit names in its trailers.
	maxFieldManagers = 8
	// lateAfter is how long after its write an event has to arrive in order to count as late.
	lateAfter = 3 * time.Second
)

// queuedChange is a change that is not on the remote yet. It stands for one or more events of the same object,
// and has the object's latest state.
type queuedChange struct {
	folder.Change
	changeOrigin
	fieldManagers []string
	// byApplier is true if Flux or Argo CD has made all of those events by applying commits.
	byApplier bool
	// base is the object's manifest before the first of those events. It is nil for a create, and in a closed window.
	base []byte
	// between has the latest manifests between base and the present one, oldest first. It is nil in a closed window.
	between [][]byte
	// firstEvent and lastEvent are the sequence numbers of the first and the last of those events.
	// When the change's window closes, lastEvent gets a new number, so that the numbers follow the order of the commits.
	firstEvent, lastEvent uint64
	// firstSeen and lastSeen are when those events arrived, and firstMade and lastMade when their writes happened.
	firstSeen, lastSeen time.Time
	firstMade, lastMade time.Time
	// hasOwnTime is true if the object's managedFields date the latest event's write, as they do not for a delete.
	hasOwnTime bool
}

// newQueuedChange returns the change for an event. previous is the object's earlier state, or nil if none was known.
func newQueuedChange(event folder.Change, previous *folder.LiveObject, arrived arrival) queuedChange {
	now := arrived.at
	c := queuedChange{Change: event, firstSeen: now, lastSeen: now, firstMade: now, lastMade: now}
	var before manifest.LiveFacts
	if previous != nil {
		before = previous.Object.LiveFacts
		c.base = previous.Object.YAML.Bytes()
		c.Before = previous.Object
		c.SingleWrite = true
	}
	written := event.Object.ChangedAt
	isNewEntry, isLate := written.After(before.ChangedAt), now.Sub(written) > lateAfter
	// managedFields says neither who has deleted an object nor who has removed a field. Its latest entry is then another
	// write's, unless the entry is both new and fresh, as it is after an apply.
	isRemoval := event.Object.YAML.Len() < len(c.base) && onlyRemovesLines(c.base, event.Object.YAML.Bytes()) && event.Object.LastScale == nil
	hasEntry := event.Operation != spoke.Delete && !beginsDeletion(event, previous) && (!isRemoval || isNewEntry && !isLate)
	c.hasOwnTime = hasEntry && isNewEntry

	switch {
	case c.hasOwnTime && isLate && !written.Before(arrived.notBefore.Truncate(time.Second)):
		// A time before the previous event would show that the cluster's clock is behind, and not that this event is late.
		c.firstMade, c.lastMade = written, written
	case (!c.hasOwnTime || isLate) && !arrived.replayedSince.IsZero():
		c.firstMade = moment.Later(arrived.replayedSince, arrived.notBefore)
	}
	if manager := event.Object.ManagerSince(before, c.lastMade); hasEntry && manager != "" {
		c.fieldManagers = []string{manager}
		c.byApplier = manifest.IsApplier(manager)
	}
	c.setAuthor(attribution.Author{})
	return c
}

// setAuthor gives the change of a single event its origin.
func (c *queuedChange) setAuthor(author attribution.Author) {
	manager := ""
	if len(c.fieldManagers) > 0 {
		manager = c.fieldManagers[0]
	}
	c.changeOrigin = originOf(author, manager)
}

// followedBy returns the change that stands for c and for the next change of the same object.
func (c queuedChange) followedBy(next queuedChange) queuedChange {
	wasCreate := c.Operation == spoke.Create
	switch {
	case wasCreate && next.Operation == spoke.Update:
		next.Operation = spoke.Create
	case !wasCreate && next.Operation == spoke.Create:
		next.Operation = spoke.Update
	}
	next.base = c.base
	next.Before = c.Before
	next.Extent = folder.Extent{Since: c.Since}
	next.byApplier = next.byApplier && c.byApplier
	next.firstEvent = c.firstEvent
	next.firstSeen = c.firstSeen
	next.firstMade = c.firstMade
	next.fieldManagers = joinFieldManagers(c.fieldManagers, next.fieldManagers)
	return next
}

// joinFieldManagers returns the sorted union of two lists, cut to maxFieldManagers.
func joinFieldManagers(a, b []string) []string {
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
	return all[:min(len(all), maxFieldManagers)]
}

package attribution

import (
	"slices"
	"time"

	"tideway.dev/tideway/internal/admissionapi"
	"tideway.dev/tideway/spoke"
)

const (
	// tolerance is how far the time at which the hub sees a change may be from the time of the request.
	// It allows for clocks that differ, and for the usual lag of a watch.
	tolerance = time.Second
	// originalWait is how long a write that may have changed nothing waits for the write that did make the change.
	// Another API server may still hold the audit event of that original write in a batch.
	originalWait = 750 * time.Millisecond
)

// observedChange is a change as a watch has delivered it. All targets that see the same change share one observedChange.
type observedChange struct {
	objectAddress
	operation spoke.WatchOperation
	// object is the object without its manifest.
	object spoke.Object
	seen   time.Time

	// decided is true once the search for the author has ended, so that every target gets the same answer.
	decided bool
	// write is the request that made the change. It is nil if the change is unresolved.
	write *storedWrite
}

// transition says how the change has come about. It is zero if that is not known.
func (c *observedChange) transition() spoke.Transition {
	if c.object.Transition == nil {
		return spoke.Transition{}
	}
	return *c.object.Transition
}

// writeSeen returns when the hub first saw the effect of the change's request. For a held delete, that is its beginning.
func (c *observedChange) writeSeen() time.Time {
	if began := c.transition().DeletionSeen; c.operation == spoke.Delete && !began.IsZero() {
		return began
	}
	return c.seen
}

// storedWrite is a write that a route has received, in an audit event or in an admission review.
type storedWrite struct {
	AuditedWrite
	arrived time.Time
	// from and result are set only for a review. They are the version that the write starts from, and the state that it leads to.
	from   string
	result admissionapi.Digest
	// matched is true once the write has been found to be the cause of a change.
	matched bool
}

// matchByVersion looks for a change's write among the audit events that have a response body, and so name the object's
// UID and resourceVersion. decided is false while a further audit event could still give another answer.
// With final, the best write so far is returned without waiting for originalWait.
func matchByVersion(c *observedChange, writes []*storedWrite, final bool) (write *storedWrite, decided bool) {
	// A patch that changes nothing returns the same resourceVersion as the write before it, so several writes can match.
	var candidates []*storedWrite
	for _, w := range writes {
		if !w.namesResultOf(c) {
			continue
		}
		if w.effective {
			// The request that ends a held delete, by removing the object, is not the request that asked for the delete.
			if c.operation == spoke.Delete && !c.object.DeletionRequestedAt.IsZero() {
				continue
			}
			return w, true
		}
		// A request that began after the change was seen has only found the object in that state.
		if !w.began.After(c.seen.Add(tolerance)) {
			candidates = append(candidates, w)
		}
	}
	if len(candidates) == 0 {
		return nil, false
	}

	// The first candidate made the change, unless another user's request overlaps with it and so may have come first.
	first := slices.MinFunc(candidates, func(a, b *storedWrite) int { return a.began.Compare(b.began) })
	overlaps := func(w *storedWrite) bool { return !w.began.After(first.ended) && !w.user.is(first.user) }
	if slices.ContainsFunc(candidates, overlaps) {
		return nil, true
	}
	if !final && time.Since(first.arrived) < originalWait {
		return nil, false
	}
	return first, true
}

// onlyFound reports whether there is a sign that an update or a patch has only found the object in its new state.
// The audit event of such a request looks like the event of the real write, which may be lost.
// clockLead is how far the API server's clock is ahead of the hub's.
func (w *storedWrite) onlyFound(c *observedChange, clockLead time.Duration) bool {
	managers := c.transition().Managers
	byAnotherManager := len(managers) > 0 && w.manager != "" && !slices.Contains(managers, w.manager)
	return byAnotherManager || w.began.After(c.seen.Add(clockLead))
}

// namesResultOf reports whether the write's response names the state that a change has led to.
// A delete is matched by the UID alone.
func (w *storedWrite) namesResultOf(c *observedChange) bool {
	if w.uid == "" || w.uid != c.object.UID {
		return false
	}
	if c.operation == spoke.Delete {
		return w.operation == spoke.Delete
	}
	return w.operation != spoke.Delete && w.resourceVersion == c.object.ResourceVersion
}

// matchByTime looks for a change's write among the audit events without a body. It returns a write only if that write
// alone fits the change, and fits no other change. If no write fits closely, the watch may have lagged by up to maxLag.
//
// named has the writes to the object's name, and nameless has the creates with generateName and the deletecollections.
// changesAt returns the recent changes at an address.
func matchByTime(
	c *observedChange, named, nameless []*storedWrite, changesAt func(objectAddress) []*observedChange, maxLag time.Duration,
) *storedWrite {
	lag := tolerance
	found := candidatesByTime(c, named, nameless, lag)
	if !slices.ContainsFunc(found, func(w *storedWrite) bool { return w.fits(c, lag) }) {
		lag = maxLag
		found = candidatesByTime(c, named, nameless, lag)
	}
	// The hub cannot evaluate a field selector, so it cannot tell which objects such a deletecollection has removed.
	if len(found) != 1 || !found[0].fits(c, lag) || found[0].hasFieldSelector {
		return nil
	}
	write := found[0]
	if write.name == "" && write.operation == spoke.Delete {
		// A deletecollection is expected to cause many changes.
		return write
	}
	fitsAnother := func(other *observedChange) bool { return other != c && write.fits(other, lag) }
	if slices.ContainsFunc(changesAt(write.objectAddress), fitsAnother) {
		return nil
	}
	return write
}

// candidatesByTime returns the writes without a body that may have made a change.
func candidatesByTime(c *observedChange, named, nameless []*storedWrite, lag time.Duration) []*storedWrite {
	unfit := func(w *storedWrite) bool { return !w.fits(c, lag) && !w.fitsManagedFields(c) }
	found := slices.DeleteFunc(slices.Clone(named), unfit)
	// A name can be created only once, so a create of this very name rules out the creates with generateName.
	if len(found) == 0 || c.operation == spoke.Delete {
		found = append(found, slices.DeleteFunc(slices.Clone(nameless), unfit)...)
	}
	return found
}

// couldCause reports whether the write has no body, and is the kind of request that makes a change like c.
func (w *storedWrite) couldCause(c *observedChange) bool {
	switch {
	case w.uid != "" || w.operation != c.operation:
		return false
	case w.name != "":
		return true
	case c.operation == spoke.Create:
		return c.object.NameGenerated
	default:
		return c.operation == spoke.Delete && w.selects(c.object.Labels)
	}
}

// fits reports whether the write could have caused a change at the time when the change was seen, given the watch's lag.
// A held delete is matched by the time at which the delete was asked for.
func (w *storedWrite) fits(c *observedChange, lag time.Duration) bool {
	if asked := c.object.DeletionRequestedAt; c.operation == spoke.Delete && !asked.IsZero() {
		return w.couldCause(c) && w.ranDuring(asked)
	}
	return w.couldCause(c) && !c.seen.Before(w.began.Add(-tolerance)) && !c.seen.After(w.ended.Add(lag))
}

// fitsManagedFields reports whether the write ran at the time that the object's managedFields give for its last change.
// After a long lag of the watch, such a write may be the real cause, so a later write must not be taken for the only candidate.
func (w *storedWrite) fitsManagedFields(c *observedChange) bool {
	return !w.matched && c.operation != spoke.Delete && w.couldCause(c) && w.ranDuring(c.object.ChangedAt)
}

// ranDuring reports whether the request was running at a time that the API server has rounded down to the second.
func (w *storedWrite) ranDuring(second time.Time) bool {
	return !second.Before(w.began.Truncate(time.Second)) && !second.After(w.ended)
}

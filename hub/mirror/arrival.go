package mirror

import (
	"time"

	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	// burstPause is the longest pause between two events that a watch delivers from the same backlog.
	burstPause = time.Second
	// maxUndated bounds a watch's undated changes.
	maxUndated = 256
)

// arrival says when an event has reached the hub, and what that means for the time of its write.
type arrival struct {
	at time.Time
	// notBefore is a time before which the write cannot have happened.
	notBefore time.Time
	// replayedSince is when the watch fell behind, if the event may have been held up since then. Otherwise it is zero.
	replayedSince time.Time
}

// arrivalOf describes an object's event that the watch delivers now. lastAnswer is when the cluster was last known to answer.
func (w *typeWatch) arrivalOf(id manifest.Identity, now, lastAnswer time.Time) arrival {
	a := arrival{at: now, notBefore: moment.Later(w.deliveredUntil, w.undated[id])}
	switch {
	case w.wasInterrupted && (w.inGap() || now.Sub(w.resumedAt) < burstPause):
		a.replayedSince = w.interruptedAt
	case now.Round(0).Sub(lastAnswer) > spoke.MaxProbePause:
		// The hub has been paused, which a monotonic clock may not show.
		a.replayedSince = lastAnswer
	case now.Sub(w.lateAt) < burstPause:
		a.replayedSince = w.deliveredUntil
	}
	return a
}

// noteDelivered learns from a change how far the watch has come. A change without a time of its own does not show that.
func (w *typeWatch) noteDelivered(c queuedChange) {
	if !c.hasOwnTime {
		if w.undated == nil || len(w.undated) == maxUndated {
			w.undated = map[manifest.Identity]time.Time{}
		}
		w.undated[c.Identity()] = c.firstMade
		return
	}
	delete(w.undated, c.Identity())
	w.deliveredUntil = c.firstMade
	if c.lastMade.Before(c.lastSeen) {
		w.lateAt = c.lastSeen
	}
}

// listedStateBefore returns the change for the state that an event has replaced, if a list had found that state.
// Unless a resync has written the listed state, it has to be committed first: the event's author would otherwise be
// credited with the listed difference, and a delete would erase it.
func (w *typeWatch) listedStateBefore(c queuedChange, previous *folder.LiveObject) (queuedChange, bool) {
	if previous == nil || !previous.Listed || !previous.HasManifest() || !previous.Operations.Has(spoke.Update) {
		return queuedChange{}, false
	}
	written := previous.Object.ChangedAt
	last := moment.Earlier(c.firstMade, moment.Later(w.listedAt, written))
	first := moment.Earlier(last, w.gapSince)
	if wasWrittenBetween(written, w.gapSince, last) {
		first, last = written, written
	}
	change := folder.Change{LiveObject: previous, Operation: spoke.Update}
	if previous.SeenAt.IsZero() {
		// No earlier state is known, so only managedFields can tell a change in the gap from a difference that is to be kept.
		change.Since = moment.Earlier(w.gapSince, roundUp(w.listedAt))
	}
	return queuedChange{
		Change:       change,
		changeOrigin: changeOrigin{listed: true},
		firstSeen:    c.firstSeen, lastSeen: c.lastSeen, firstMade: first, lastMade: last,
	}, c.Operation == spoke.Update || c.Operation == spoke.Delete && previous.Operations.Has(spoke.Create)
}

// wasWrittenBetween reports whether the time in an object's managedFields lies in a gap, and so dates the object's change.
// from is zero if there was no gap.
func wasWrittenBetween(written, from, to time.Time) bool {
	return !from.IsZero() && !written.Before(from.Truncate(time.Second)) && written.Before(to)
}

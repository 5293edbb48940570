package mirror

import (
	"slices"
	"time"

	"tideway.dev/tideway/spoke/manifest"
)

// The methods in this file are called with the mutex held.

// enqueue puts a change into the window of its author.
func (t *target) enqueue(c queuedChange) {
	// The changes of one object reach Git in their order.
	if w := t.queue.windowOf(c.Identity()); w != nil && w.changeOrigin != c.changeOrigin {
		t.closeWindow(w)
	}
	switch w := t.queue.add(c, time.Now()); {
	case t.requestFor(w) != nil:
		t.windowTimer.reset(0)
	case time.Now().Before(t.dueAt(w)):
		t.windowTimer.before(t.dueAt(w))
	default:
		t.closeWindow(w)
	}
}

func (t *target) dueAt(w *commitWindow) time.Time {
	if w.found {
		return w.opened
	}
	silence, longest := w.changed.Add(t.config.CommitWindow), w.opened.Add(t.config.MaxDelay)
	if silence.Before(longest) {
		return silence
	}
	return longest
}

// closeDueWindows closes what has waited long enough, and sets the timer for the rest.
func (t *target) closeDueWindows() {
	t.windowTimer.stop()
	t.serveRequests()
	for _, w := range slices.Clone(t.queue.open) {
		switch due := t.dueAt(w); {
		case t.requestFor(w) != nil:
		case time.Now().Before(due):
			t.windowTimer.before(due)
		default:
			t.closeWindow(w)
		}
	}
}

// closeWindow gives the window the message of the request that waits for it, even if that is not due.
func (t *target) closeWindow(w *commitWindow) {
	if r := t.requestFor(w); r != nil && r.stage == waiting && len(w.changes) > 0 {
		w.request, r.stage = r, closed
		t.windowTimer.reset(0)
		t.changed()
	}
	if t.queue.close(w) {
		t.wake()
	}
}

func (t *target) closeWindows() {
	for len(t.queue.open) > 0 {
		t.closeWindow(t.queue.open[0])
	}
}

func (t *target) closeWindowOf(id manifest.Identity) {
	if w := t.queue.windowOf(id); w != nil {
		t.closeWindow(w)
	}
}

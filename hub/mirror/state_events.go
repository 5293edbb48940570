package mirror

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// handleList takes a complete list of a watch's objects in scope. A resync will write the differences.
func (s *targetState) handleList(w *typeWatch, scope spoke.Scope, objects []*spoke.Object, revision string, now time.Time) {
	changed := w.replace(scope, objects, revision, now)
	s.resync.addListed(changed, now)

	// The queued changes are older than the list, so they have to be committed before the resync.
	// A window that a CommitRequest waits for stays open, unless the list covers one of the window's objects.
	covered := func(c queuedChange) bool { return *c.Type == w.request.Type && scope.Has(c.Object.Namespace) }
	for _, window := range slices.Clone(s.queue.open) {
		if s.requests.waitingFor(window) == nil || slices.ContainsFunc(window.inOrder(), covered) {
			s.closeWindow(window)
		}
	}
	s.unattributed.markOutdated(covered)

	w.awaitedResync = s.resync.request()
	s.scheduleResync()
}

// handleEvent takes one watch event.
func (s *targetState) handleEvent(w *typeWatch, operation spoke.WatchOperation, object *spoke.Object, now time.Time) {
	if !w.route.Has(object.Namespace) {
		return
	}
	previous, item := w.update(operation, object, now)
	event := folder.Change{LiveObject: item, Operation: operation}
	switch decideEvent(event, previous, &w.route, &s.remote) {
	case ignoreEvent:
		return
	case commitEvent:
		s.acceptEvent(event, previous, now)
	case resyncEvent:
		id := item.Identity()
		s.closeWindowOf(id)
		s.unattributed.markObjectOutdated(id)
		// This resync only updates the counts in the status, so it is in no hurry.
		s.resync.request()
		s.timers.resync.start(resyncDelay)
	case countEvent:
		// Publishing the counts, below, is all that the event needs.
	}
	s.timers.status.start(statusInterval)
}

// handleStreamState records that a watch has started or stopped following a part of the cluster.
func (s *targetState) handleStreamState(w *typeWatch, state spoke.StreamState, now time.Time) {
	// Deletes can be inferred only where the stream is live, so a stream that has become live needs a new resync.
	gained := w.setState(state, now)
	if gained {
		s.requestResync()
	} else {
		s.scheduleResync()
	}
	s.notify()
}

// acceptEvent queues an event that has to be committed. previous is the object's earlier state, or nil if none was known.
func (s *targetState) acceptEvent(event folder.Change, previous *folder.LiveObject, now time.Time) {
	c := newQueuedChange(event, previous, now)
	if s.config.Audit == nil {
		s.enqueue(c, now)
		return
	}
	request := event.Operation
	if beginsDeletion(event, previous) {
		request = spoke.Delete
	}
	query := s.config.Audit.Ask(event.Type.GroupResource(), request, event.Object, s.config.AuthorKeys)
	s.unattributed.addEvent(c, query, previous, s.resync.outstanding())
	if s.unattributed.full() {
		s.releaseAttributed(attributeAll, now)
	}
	s.timers.attribution.start(attributionInterval)
}

// releaseAttributed moves the changes that no longer wait for their authors into the commit windows.
func (s *targetState) releaseAttributed(mode attributionMode, now time.Time) {
	for _, pending := range s.unattributed.release(mode) {
		s.enqueue(pending.queuedChange, now)
		if pending.outdated {
			s.closeWindowOf(pending.Identity())
			s.requestResync()
		}
	}
	if s.unattributed.count > 0 {
		s.timers.attribution.start(attributionInterval)
	}
	s.closeDueWindows(now)
}

// enqueue puts a change into the commit window of its author.
func (s *targetState) enqueue(c queuedChange, now time.Time) {
	// The changes of one object have to reach Git in order, so another author's window with that object closes first.
	if other := s.queue.windowOf(c.Identity()); other != nil && other.changeOrigin != c.changeOrigin {
		s.closeWindow(other)
	}
	window := s.queue.add(c, now)
	if s.requests.waitingFor(window) != nil {
		// The request decides when the window closes, and may be due already.
		s.timers.windows.reset(0)
		return
	}
	s.closeWindowIfDue(window, now)
}

// closeDueWindows serves the CommitRequests that are due, closes the windows that are due, and sets the timer for the rest.
func (s *targetState) closeDueWindows(now time.Time) {
	s.timers.windows.stop()
	s.serveRequests(now)
	for _, window := range slices.Clone(s.queue.open) {
		if s.requests.waitingFor(window) == nil {
			s.closeWindowIfDue(window, now)
		}
	}
}

func (s *targetState) closeWindowIfDue(window *commitWindow, now time.Time) {
	deadline := window.deadline(s.config.CommitWindow, s.config.MaxDelay)
	if now.Before(deadline) {
		s.timers.windows.fireBy(deadline)
	} else {
		s.closeWindow(window)
	}
}

// closeWindow makes a window due for a commit. If a CommitRequest waits for the window, the commit gets that request's
// message, even if the request's delay has not passed.
func (s *targetState) closeWindow(window *commitWindow) {
	assigned := s.requests.assign(window)
	if assigned {
		// The next request in the list may be due already.
		s.timers.windows.reset(0)
		s.notify()
	}
	wasOpen := s.queue.close(window)
	if wasOpen {
		s.wakeWorker()
	}
}

func (s *targetState) closeAllWindows() {
	for len(s.queue.open) > 0 {
		s.closeWindow(s.queue.open[0])
	}
}

// closeWindowOf closes the open window that holds an object, if there is one.
func (s *targetState) closeWindowOf(id manifest.Identity) {
	if window := s.queue.windowOf(id); window != nil {
		s.closeWindow(window)
	}
}

// serveRequests works through the CommitRequests in order, until it comes to a request that has to wait.
//
// A paused mirror serves no request. It may have no window only because it is paused, so the request's reconciler
// decides whether the request fails or waits for the pause to end.
func (s *targetState) serveRequests(now time.Time) {
	if s.config.Paused {
		return
	}
	for _, r := range s.requests.ordered {
		if !r.needsWindow() {
			continue
		}
		switch step := decideRequest(r, s.queue.open, s.unattributed.oldest(), now); {
		case step.window != nil:
			s.closeWindow(step.window)
		case step.outcome.Finished():
			r.finish(step.outcome)
			s.notify()
		default:
			if !step.recheckAt.IsZero() {
				s.timers.windows.fireBy(step.recheckAt)
			}
			return
		}
	}
}

// setRequests replaces the unfinished CommitRequests, and returns the outcome of each so far.
func (s *targetState) setRequests(specs []RequestSpec, now time.Time) map[types.UID]RequestOutcome {
	needsHistory := s.requests.replace(specs, now)
	if needsHistory {
		s.wakeWorker()
	}
	s.closeDueWindows(now)
	failed := s.requests.failLost(s.queue.closed)
	if failed {
		s.notify()
	}
	return s.requests.outcomes(s.config.Paused, s.remote.failure)
}

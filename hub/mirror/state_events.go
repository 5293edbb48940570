package mirror

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/api/v1alpha1"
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
	for c := range s.sampler.held() {
		if latest := s.watches.latest(c.LiveObject); covered(c) && (latest == nil || !latest.Object.SameDocument(c.Object)) {
			s.queueSample(c.Identity(), now)
		}
	}
	s.unattributed.markOutdated(covered)
	if w.hadCredential && changed > 0 {
		s.noteCredential(now)
	}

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
		s.acceptEvent(w, event, previous, now)
	case resyncEvent:
		id := item.Identity()
		s.closeWindowOf(id, now)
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
	if since := w.deniedSince(state); !since.IsZero() {
		s.config.Gaps.Open(since, v1alpha1.GapWatchInterrupted)
	}
	// Deletes can be inferred only where the stream is live, so a stream that has become live needs a new resync.
	gained := w.setState(state, now)
	s.trackGap(now)
	if gained {
		s.requestResync()
	} else {
		s.scheduleResync()
	}
	s.notify()
}

// acceptEvent queues an event that has to be committed. previous is the object's earlier state, or nil if none was known.
func (s *targetState) acceptEvent(w *typeWatch, event folder.Change, previous *folder.LiveObject, now time.Time) {
	c := newQueuedChange(event, previous, arrival{at: now, notBefore: w.deliveredUntil, replayedSince: w.replayedSince(now)})
	w.deliveredUntil = c.firstMade
	if s.config.Audit == nil {
		if listed, ok := listedStateBefore(c, previous); ok {
			s.sampleOrEnqueue(listed, now)
		}
		s.sampleOrEnqueue(c, now)
		return
	}
	request := event.Operation
	if beginsDeletion(event, previous) {
		request = spoke.Delete
	}
	query := s.config.Audit.Ask(event.Type.GroupResource(), request, event.Object, s.config.AuthorKeys)
	s.unattributed.addEvent(c, query, previous)
	if s.unattributed.full() {
		s.releaseAttributed(attributeAll, now)
	}
	s.timers.attribution.start(attributionInterval)
}

// releaseAttributed moves the changes that no longer wait for their authors into the commit windows.
func (s *targetState) releaseAttributed(mode attributionMode, now time.Time) {
	for _, pending := range s.unattributed.release(mode) {
		s.sampleOrEnqueue(pending.queuedChange, now)
		if pending.outdated {
			s.closeWindowOf(pending.Identity(), now)
			s.requestResync()
		}
	}
	if s.unattributed.count > 0 {
		s.timers.attribution.start(attributionInterval)
	}
	s.closeDueWindows(now)
}

// sampleOrEnqueue takes a change whose origin is known. It leaves a rewrite of a noisy object with the sampler.
func (s *targetState) sampleOrEnqueue(c queuedChange, now time.Time) {
	id := c.Identity()
	held := s.sampler.hold(c, now)
	if !held {
		// The rewrites so far are committed by themselves, so that this change's author is not credited with them.
		s.queueSample(id, now)
		s.enqueue(c, now)
	}
	if c.Operation == spoke.Delete {
		s.sampler.forget(id)
	}
	if due := s.sampler.nextDue(id); !due.IsZero() {
		s.timers.samples.fireBy(due)
	}
}

// queueSample makes the state that the sampler holds of an object due for a commit, if there is such a state.
func (s *targetState) queueSample(id manifest.Identity, now time.Time) {
	if c, ok := s.sampler.take(id, now); ok {
		s.enqueue(c, now)
	}
}

// queueDueSamples makes the samples that are due into commits, and sets the timer for the rest.
func (s *targetState) queueDueSamples(now time.Time) {
	ids, next := s.sampler.due(now)
	for _, id := range ids {
		s.queueSample(id, now)
	}
	if !next.IsZero() {
		s.timers.samples.fireBy(next)
	}
	s.timers.status.start(statusInterval)
}

// enqueue puts a change into the commit window of its origin.
func (s *targetState) enqueue(c queuedChange, now time.Time) {
	if len(c.Object.Credentials) > 0 {
		s.noteCredential(now)
	}
	// The changes of one object have to reach Git in order, so another origin's window with that object closes first.
	// So does the change's own window, if the change would erase what that window has of the object.
	if w := s.queue.windowOf(c.Identity()); w != nil && (w.changeOrigin != c.changeOrigin || erases(w.changes[c.Identity()], c)) {
		s.closeWindow(w)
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
	if !slices.Contains(s.queue.open, window) {
		// A request has taken the window's changes together with those of another window.
		return
	}
	assigned := s.requests.assign(window)
	if assigned {
		s.queue.absorb(window, window.request.owns)
		// The next request in the list may be due already.
		s.timers.windows.reset(0)
		s.notify()
	}
	s.queue.close(window)
	s.wakeWorker()
}

// closeAllWindows makes every change due for a commit, the samples too.
func (s *targetState) closeAllWindows() {
	for c := range s.sampler.held() {
		s.queueSample(c.Identity(), time.Now())
	}
	for len(s.queue.open) > 0 {
		s.closeWindow(s.queue.open[0])
	}
}

// closeWindowOf makes every change of an object due for a commit.
func (s *targetState) closeWindowOf(id manifest.Identity, now time.Time) {
	s.queueSample(id, now)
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

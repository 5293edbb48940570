package mirror

import (
	"slices"
	"time"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/spoke"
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
	s.noteAppliersOf(objects...)

	w.awaitedResync = s.resync.request()
	s.scheduleResync()
}

// handleEvent takes one watch event.
func (s *targetState) handleEvent(w *typeWatch, operation spoke.WatchOperation, object *spoke.Object, now time.Time) {
	if !w.route.Has(object.Namespace) {
		return
	}
	s.noteAppliersOf(object)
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
	gained := w.setState(state, s.lastAnswer(now), now)
	s.trackGap(now)
	if gained {
		s.requestResync()
	} else {
		s.scheduleResync()
	}
	if gained && s.watches.pending() {
		// Hundreds of streams become live within a second, and each would cost a status of its own.
		s.timers.status.start(statusInterval)
		return
	}
	s.notify()
}

// acceptEvent queues an event that has to be committed. previous is the object's earlier state, or nil if none was known.
func (s *targetState) acceptEvent(w *typeWatch, event folder.Change, previous *folder.LiveObject, now time.Time) {
	c := newQueuedChange(event, previous, w.arrivalOf(event.Identity(), now, s.lastAnswer(now)))
	w.noteDelivered(c)
	if s.config.Proposals != nil && s.config.Proposals.Hold != nil && wantsHold(c) {
		// Flux may revert the change at any moment.
		s.notify()
	}
	listed, followsList := w.listedStateBefore(c, previous)
	if s.config.Audit == nil {
		if followsList {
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
	if followsList {
		s.unattributed.add(&pendingAttribution{queuedChange: listed})
	}
	s.unattributed.add(&pendingAttribution{queuedChange: c, query: query})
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

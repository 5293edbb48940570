package mirror

import (
	"errors"
	"time"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

// copyDue returns a copy of all that is due for a commit, for the worker to plan without the mutex.
func (s *targetState) copyDue() planInput {
	input := planInput{
		config:            s.currentConfig(),
		wasHeld:           s.remote.wasHeld,
		allFilesAccounted: s.remote.allFilesAccounted && !s.resync.outstanding(),
	}
	if s.config.Paused || s.configExpired() || s.appliers.blocksPlans() || s.variables.blocksPlans() {
		input.isHeldBack = true
		return input
	}
	input.appliers = s.appliers.answer
	input.gaps = s.config.Gaps.uncommitted(time.Now())
	input.plannedBefore = s.queue.planned
	input.windows, input.lastEvent = s.queue.takeDue()
	input.uncheckedRequests = s.requests.inStage(stageUnchecked)
	input.retitles = s.requests.inStage(stageRetitling)
	if s.resync.due() && s.config.Cluster != nil {
		input.resync = s.copyInventory()
	}
	return input
}

// currentConfig returns the Config, with a HasPushed that also knows of the pushes that the GitTarget's status does not show yet.
func (s *targetState) currentConfig() Config {
	config := s.config
	config.HasPushed = config.HasPushed || !s.remote.lastCommit.IsZero()
	return config
}

// copyInventory returns what a resync compares the folder with.
func (s *targetState) copyInventory() *resyncInput {
	input := &resyncInput{number: s.resync.requested, listedObjects: s.resync.listedObjects}
	input.ClusterSnapshot, input.lists = s.watches.inventory()
	input.PolicyPending = s.config.Undecided
	input.moreToCome = (s.config.Undecided || s.watches.pending()) && time.Since(s.watches.connectedAt) < migrationDelay
	input.View, input.Catalog, input.GoneKinds = s.config.View, s.config.Catalog, s.goneTypes.confirmed

	input.Queued = s.unattributed.objects()
	for c := range s.sampler.held() {
		input.Queued.Insert(c.Identity())
	}
	for _, window := range s.queue.open {
		for id := range window.changes {
			input.Queued.Insert(id)
		}
	}

	// A refused delete is tried again only where the watch shows that the object is still gone.
	for id, item := range s.remote.refusedDeletes() {
		if s.deleteStillWanted(item) && !input.Queued.Has(id) && s.watches.isLive(id) {
			input.Deleted = append(input.Deleted, item)
		}
	}
	return input
}

// deleteStillWanted reports whether the delete of an object still has to be mirrored: the object has not come back,
// and the rules still cover its delete.
func (s *targetState) deleteStillWanted(deleted *folder.LiveObject) bool {
	route := s.config.View.Route(*deleted.Type)
	operations := route.Selects(deleted.Object) | route.OperationsIfDeselected(deleted.Object)
	return operations.Has(spoke.Delete) && !s.watches.exists(deleted)
}

// recordPush records that a plan is on the remote, and removes the plan's changes from the queue.
func (s *targetState) recordPush(result *pushPlan, now time.Time) {
	statusChanged := !s.remote.contacted || s.remote.failure != nil || len(result.windows) > 0 || result.resync != nil

	s.remote.recordPush(result, s.resync.listedSince, now)
	s.metrics.recordCommits(s.config.Name, result.commits, now)
	if len(result.commits) > 0 {
		s.config.Gaps.markCommitted(result.gaps, result.commits[0].id.String())
	}
	s.queue.dropClosed(result.includes)
	s.conversions.recordWindows(result)

	requestsChanged := result.settleRequests()
	if len(s.requests.ordered) > 0 {
		s.closeDueWindows(now)
	}

	switch {
	case len(result.postponed) > 0 && result.failure != nil:
		// The timer for proposals brings the next attempt.
	case len(result.postponed) > 0:
		s.wakeWorker()
	case result.resync != nil:
		s.recordResync(result)
	case result.migrationWaits:
		s.timers.retry.start(resyncDelay)
	case result.needsResync:
		s.requestResync()
	case s.remote.pendingPrune.Token != "" && len(result.windows) > 0:
		// A window may have brought back an object whose delete is held, so the held deletes are counted again.
		s.requestResync()
	}
	if result.needsResync && result.config.Proposals != nil && (result.resync != nil || len(result.postponed) > 0) {
		// A pull request may have ended after the resync had counted on it.
		s.resync.request()
		s.timers.resync.start(resyncDelay)
	}
	if statusChanged || requestsChanged {
		s.notify()
	}
}

// recordResync records a resync whose commits are all on the remote.
func (s *targetState) recordResync(result *pushPlan) {
	s.remote.recordResync(result, s.deleteStillWanted)
	for _, outcome := range result.allResyncOutcomes() {
		s.conversions.add(outcome.ConversionRequests, nil)
	}
	s.resync.finish(result.resync.number, result.resync.listedObjects, result.plannedAt)

	// A snapshot without any object does not count as the first snapshot.
	s.remote.synced = len(result.resync.Selected) > 0 && (s.remote.synced || s.caughtUp())
	if !s.resync.outstanding() {
		s.watches.markResynced(result.resync.Queued)
	}
}

// recordConversion takes the cluster's answer to a read of an object in the API version of its document.
func (s *targetState) recordConversion(c pendingConversion, object *spoke.Object, err error, now time.Time) {
	w := s.watches.holding(c.LiveObject)
	if w == nil || object == nil && err == nil {
		// The object has changed or gone meanwhile, and the event for that will be planned instead.
		return
	}
	if err != nil && !errors.Is(err, spoke.ErrNotServed) {
		cause := problem.New(v1alpha1.ObjectsRefusedReason,
			"its document is in %s, and reading the object from the cluster in that version has failed: %v", c.APIVersion, err)
		s.remote.recordOutcome(folder.EditPlan{Refused: []folder.Refusal{{Change: c.Change, Cause: cause}}})
		s.timers.retry.start(retrySchedule.First)
		return
	}

	// If the cluster does not serve the version, object is nil, and the planner has to know that too.
	c.Converted.Store(&folder.ConversionResult{APIVersion: c.APIVersion, Object: object})
	if c.event == nil {
		// runConversions schedules this resync once, after the last conversion.
		w.awaitedResync = s.resync.request()
		return
	}
	s.conversions.forgetOrigin(c.Identity())
	s.enqueue(*c.event, now)
}

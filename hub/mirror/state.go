package mirror

import (
	"sync"
	"time"

	"tideway.dev/tideway/hub/repo/git"
)

// statusInterval limits how often the counts that change with every event are published.
const statusInterval = time.Second

// targetState is everything that a target's mutex guards. The parts make the decisions. The methods of targetState pass
// the results from one part to the next, set the timers, and wake the branch's worker and the reconcilers.
//
// This file has the methods for configuration and resyncs, and state_gaps.go for gaps. state_events.go takes lists and events,
// state_queue.go takes their changes to a closed commit window, and state_push.go has the exchange with the branch's worker.
type targetState struct {
	config Config
	// registration is the target's place among the writers of its branch. It is nil while the mirror is paused.
	registration *git.Registration

	watches      watchSet
	omissions    omissions
	unattributed attributionQueue
	sampler      sampler
	queue        commitQueue
	requests     requestList
	resync       resyncTracker
	conversions  conversionSet
	goneTypes    goneTypes
	appliers     applierState
	variables    variableWatch
	remote       remoteState
	proposals    proposalReport

	timers  targetTimers
	metrics *metrics
	// epoch returns the current Epoch.
	epoch func() Epoch
	// notify wakes the reconcilers that report on this target. It does not block.
	notify func()
	// syncApplierSubscriptions takes the mutex, so it has to run in a goroutine of its own.
	syncApplierSubscriptions func()
}

// newTargetState returns the state of a mirror that has not seen anything yet. The timers take mu when they fire.
func newTargetState(config Config, m *metrics, epoch func() Epoch, notify, syncAppliers func(), mu sync.Locker) *targetState {
	s := &targetState{
		config:      config,
		watches:     watchSet{disconnectedAt: config.Gaps.openSince(), connectedAt: time.Now()},
		omissions:   omissions{},
		requests:    requestList{mirrorStarted: time.Now()},
		conversions: newConversionSet(),
		remote:      newRemoteState(config.PruneHeld),
		metrics:     m,
		epoch:       epoch,
		notify:      notify,

		syncApplierSubscriptions: syncAppliers,
	}
	s.timers = targetTimers{
		attribution: newLockedTimer(mu, func() { s.releaseAttributed(attributeKnown, time.Now()) }),
		windows:     newLockedTimer(mu, func() { s.closeDueWindows(time.Now()) }),
		resync:      newLockedTimer(mu, s.releaseResync),
		retry:       newLockedTimer(mu, s.requestResync),
		proposals:   newLockedTimer(mu, s.wakeWorker),
		status:      newLockedTimer(mu, notify),
		appliers:    newLockedTimer(mu, s.wakeWorker),
		variables:   newLockedTimer(mu, s.wakeWorker),
		samples:     newLockedTimer(mu, func() { s.queueDueSamples(time.Now()) }),
	}
	return s
}

// reconfigure replaces the Config. It calls register if the mirror has to join the worker of its branch.
// It returns the watch of each of config.Routes, and the watches that are no longer needed.
func (s *targetState) reconfigure(config Config, register func() *git.Registration, now time.Time) (wanted, ended []*typeWatch) {
	old := s.config
	if old.Format.Equal(config.Format) {
		// A folder.LiveObject caches its rendered version by the format's pointer, so an equal format keeps the old pointer.
		config.Format = old.Format
	}
	s.config = config
	if old.Catalog != config.Catalog {
		s.goneTypes.confirmed = nil
	}
	effects := compareConfigs(old, config)
	s.trackOmissions(old, now)
	wanted, ended, selectionChanged := s.watches.reconfigure(config, old.Cluster, now)

	s.trackGap(now)
	s.reconfigureAppliers(old.Cluster != config.Cluster)

	denied := deniedBy(config.View)
	for c := range s.sampler.held() {
		if denied(c) {
			s.sampler.forget(c.Identity())
		}
	}
	droppedUnattributed := s.unattributed.drop(denied)
	droppedQueued := s.queue.drop(denied)
	if effects.replan || selectionChanged || droppedUnattributed || droppedQueued {
		s.cancelPush()
		s.requestResync()
	}
	if effects.resync {
		s.requestResync()
	}
	s.queue.isProposing = config.Proposals != nil
	if config.Proposals == nil {
		s.proposals = proposalReport{}
	}
	if effects.flushAttribution {
		s.releaseAttributed(attributeAll, now)
	}
	if effects.closeWindows {
		s.closeAllWindows()
	}
	if old.Epoch != config.Epoch {
		s.wakeWorker()
	}

	registered := s.registration != nil
	switch {
	case config.Paused && registered:
		s.registration.Unregister()
		s.registration = nil
	case !config.Paused && !registered:
		s.registration = register()
		s.requestResync()
		s.wakeWorker()
		// CommitRequests are not served during a pause, so some may be overdue.
		s.closeDueWindows(now)
	case registered && effects.retryPush:
		s.registration.Retry()
	}
	return wanted, ended
}

// requestResync asks for the whole folder to be compared with the cluster.
func (s *targetState) requestResync() {
	s.resync.request()
	s.scheduleResync()
}

// scheduleResync hands a requested resync to the worker: now or, while lists are under way, within resyncDelay.
func (s *targetState) scheduleResync() {
	if !s.resync.unreleased() {
		return
	}
	if s.config.Undecided || s.watches.listing(s.resync.done) {
		s.timers.resync.start(resyncDelay)
	} else {
		s.releaseResync()
	}
}

// releaseResync hands a requested resync to the worker now.
func (s *targetState) releaseResync() {
	s.timers.resync.stop()
	if s.resync.unreleased() {
		s.resync.release()
		s.wakeWorker()
	}
}

// caughtUp reports whether the result of every list so far is in Git, and no further list is under way.
func (s *targetState) caughtUp() bool {
	return s.resync.done > 0 && !s.watches.replaying(s.resync.done) && !s.config.Undecided && s.conversions.len() == 0
}

// wakeWorker asks the branch's worker for a new plan.
func (s *targetState) wakeWorker() {
	if s.registration != nil {
		s.registration.Wake()
	}
}

// cancelPush stops a push of the target's current plan, unless the Git host has received the push already.
func (s *targetState) cancelPush() {
	if s.registration != nil {
		s.registration.CancelPush()
	}
}

package mirror

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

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
		// A CommitRequest has moved this window's changes into another window.
		return
	}
	assigned := s.requests.assign(window)
	if assigned {
		s.queue.absorb(window, window.request.owns)
		// The next request in the list may be due already.
		s.timers.windows.reset(0)
		s.notify()
	}
	coalesced := s.queue.close(window)
	if coalesced {
		s.noteCoalesced(s.queue.closed[0], time.Now())
	}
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
		case step.outcome.Finished() && s.canRetitle(r):
			r.stage = stageRetitling
			s.wakeWorker()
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

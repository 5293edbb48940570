package mirror

import (
	"sync"
	"time"
)

// targetTimers are the timers of one target.
type targetTimers struct {
	// attribution polls the changes that wait for their authors.
	attribution lockedTimer
	// windows fires when the next commit window or CommitRequest is due.
	windows lockedTimer
	// resync releases a resync that has waited for resyncDelay.
	resync lockedTimer
	// retry requests a resync, in order to try refused or failed changes again.
	retry lockedTimer
	// proposals wakes the worker, in order to follow the pull requests or to repeat a round of them that has failed.
	proposals lockedTimer
	// status publishes the counts that events have changed.
	status lockedTimer
	// samples fires when the sample of a noisy object is due.
	samples lockedTimer
	// appliers ends the wait for a list of appliers.
	appliers lockedTimer
	// variables ends the wait for a list of the ConfigMaps with variables.
	variables lockedTimer
}

func (t *targetTimers) stopAll() {
	t.attribution.stop()
	t.windows.stop()
	t.resync.stop()
	t.retry.stop()
	t.proposals.stop()
	t.status.stop()
	t.samples.stop()
	t.appliers.stop()
	t.variables.stop()
}

// lockedTimer calls a function with a mutex held. The timer's methods have to be called with the same mutex held.
// Unlike a bare time.Timer, a lockedTimer that was stopped or postponed therefore never fires at its old time.
type lockedTimer struct {
	mu    sync.Locker
	fire  func()
	timer *time.Timer
	// due is zero while the timer is not set.
	due time.Time
}

func newLockedTimer(mu sync.Locker, fire func()) lockedTimer { return lockedTimer{mu: mu, fire: fire} }

// start sets the timer to fire after d, unless the timer is set already.
func (t *lockedTimer) start(d time.Duration) {
	if t.due.IsZero() {
		t.reset(d)
	}
}

// fireBy sets the timer to fire at deadline, unless the timer is set to fire earlier.
func (t *lockedTimer) fireBy(deadline time.Time) {
	if t.due.IsZero() || deadline.Before(t.due) {
		t.reset(time.Until(deadline))
	}
}

// reset sets the timer to fire after d, in place of any earlier setting.
func (t *lockedTimer) reset(d time.Duration) {
	t.due = time.Now().Add(d)
	if t.timer == nil {
		t.timer = time.AfterFunc(d, t.expire)
	} else {
		t.timer.Reset(d)
	}
}

func (t *lockedTimer) stop() {
	if !t.due.IsZero() {
		t.due = time.Time{}
		t.timer.Stop()
	}
}

func (t *lockedTimer) expire() {
	t.mu.Lock()
	defer t.mu.Unlock()
	// The timer may have been stopped or postponed while this goroutine waited for the mutex.
	if !t.due.IsZero() && !time.Now().Before(t.due) {
		t.due = time.Time{}
		t.fire()
	}
}

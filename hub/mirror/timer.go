package mirror

import (
	"sync"
	"time"
)

// lockedTimer calls a function with a mutex held. Its methods are called with that mutex held too,
// so a timer that was stopped or moved never fires at its old time.
type lockedTimer struct {
	mu      *sync.Mutex
	fire    func()
	pending *time.Timer
	due     time.Time
}

func newTimer(mu *sync.Mutex, fire func()) lockedTimer { return lockedTimer{mu: mu, fire: fire} }

// start sets the timer, unless it is set already.
func (t *lockedTimer) start(d time.Duration) {
	if t.due.IsZero() {
		t.reset(d)
	}
}

// before makes the timer fire at due, unless it is set to fire earlier.
func (t *lockedTimer) before(due time.Time) {
	if t.due.IsZero() || due.Before(t.due) {
		t.reset(time.Until(due))
	}
}

func (t *lockedTimer) reset(d time.Duration) {
	t.due = time.Now().Add(d)
	if t.pending == nil {
		t.pending = time.AfterFunc(d, t.expire)
	} else {
		t.pending.Reset(d)
	}
}

func (t *lockedTimer) stop() {
	if !t.due.IsZero() {
		t.due = time.Time{}
		t.pending.Stop()
	}
}

func (t *lockedTimer) expire() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.due.IsZero() && !time.Now().Before(t.due) {
		t.due = time.Time{}
		t.fire()
	}
}

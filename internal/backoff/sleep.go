package backoff

import (
	"context"
	"time"
)

// Sleep waits for d, or less if interrupt fires. It reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration, interrupt <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-interrupt:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Nudge interrupts a Sleep. Several nudges that arrive before the sleeper wakes count as one.
type Nudge chan struct{}

// NewNudge returns a Nudge that has not been sent.
func NewNudge() Nudge { return make(Nudge, 1) }

// Send wakes the sleeper, or cuts its next Sleep short. Send never blocks.
func (n Nudge) Send() {
	select {
	case n <- struct{}{}:
	default:
	}
}

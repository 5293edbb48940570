// Package backoff holds the one retry schedule of the hub.
package backoff

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
)

// Max is the longest wait between two tries.
const Max = 30 * time.Second

const (
	first  = 500 * time.Millisecond
	jitter = 0.2
)

// After returns how long to wait after this many failures in a row.
func After(failures int) time.Duration {
	doublings := min(max(failures-1, 0), 16)
	return min(wait.Jitter(first<<doublings, jitter), Max)
}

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

// Nudge is a wake-up that merges with one that is already waiting.
type Nudge chan struct{}

// NewNudge returns a Nudge with nothing waiting.
func NewNudge() Nudge { return make(Nudge, 1) }

// Send never blocks.
func (n Nudge) Send() {
	select {
	case n <- struct{}{}:
	default:
	}
}

// Limiter paces the retries of a work queue in the same way.
func Limiter[T comparable]() workqueue.TypedRateLimiter[T] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[T](After(1), Max)
}

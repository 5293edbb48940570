// Package backoff computes every pause between two attempts. Each pause is twice the one before it, up to a limit.
package backoff

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
)

// Max is the longest pause of the default schedule.
const Max = 30 * time.Second

// The default schedule is for calls to a server that has failed.
const (
	first  = 500 * time.Millisecond
	jitter = 0.2
)

// Schedule is a series of pauses that double from First to Max.
type Schedule struct {
	First, Max time.Duration
	// Jitter lengthens each pause at random by up to this fraction, but never beyond Max.
	Jitter float64
}

// After returns the pause after this many attempts in a row.
func (s Schedule) After(attempts int) time.Duration {
	pause := s.First
	for ; attempts > 1 && pause < s.Max; attempts-- {
		pause *= 2
	}
	if s.Jitter > 0 {
		pause = wait.Jitter(pause, s.Jitter)
	}
	return min(pause, s.Max)
}

// After returns the pause of the default schedule after this many failures in a row.
func After(failures int) time.Duration {
	return Schedule{First: first, Max: Max, Jitter: jitter}.After(failures)
}

// Limiter paces the retries of a work queue within the bounds of the default schedule.
func Limiter[T comparable]() workqueue.TypedRateLimiter[T] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[T](After(1), Max)
}

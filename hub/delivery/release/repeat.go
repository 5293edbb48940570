package release

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/backoff"
)

const (
	// missingInputInterval is the longest pause while a Secret or ConfigMap is missing. The hub does not watch a tenant's
	// Secrets and ConfigMaps, so only a retry notices that the missing object has been created.
	missingInputInterval = 10 * time.Second
	// intervalJitter spreads out the releases that were started at the same moment.
	intervalJitter = 0.05
)

// Repeat calls work at once, and then at each interval until ctx ends. After a failure it calls work again sooner.
func Repeat(ctx context.Context, interval time.Duration, work func() error) {
	repeat(ctx, func() time.Duration { return interval }, work)
}

// repeat is Repeat with an interval that may change after each call of work.
func repeat(ctx context.Context, interval func() time.Duration, work func() error) {
	failures := 0
	for ctx.Err() == nil {
		err := work()
		if err == nil {
			failures = 0
		} else {
			failures++
		}
		backoff.Sleep(ctx, pauseAfter(err, failures, interval()), nil)
	}
}

// pauseAfter returns the pause after an attempt that ended with err. failures counts the failed attempts in a row.
func pauseAfter(err error, failures int, interval time.Duration) time.Duration {
	regular := wait.Jitter(interval, intervalJitter)
	switch {
	case err == nil:
		return regular
	case hasReason(err, v1alpha1.ValuesNotFoundReason), hasReason(err, v1alpha1.SecretNotFoundReason):
		return min(regular, backoff.After(failures), missingInputInterval)
	default:
		return min(regular, backoff.After(failures))
	}
}

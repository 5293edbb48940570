// Package checks runs the checks of waves in the background.
//
// A check passes only on an answer that says so: no data and any error are failures. No failure quotes an answer, apart
// from Prometheus's own complaint about a query, so a check cannot be used to read another service of the hub's network.
package checks

import (
	"context"
	"errors"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/phrase"
)

const (
	// interval is the pause between two queries of a check.
	interval = 5 * time.Second
	// maxGap is the longest time between two passing queries that counts as seen.
	maxGap = time.Minute
	// conclusiveFailures is how many queries in a row have to end in an error or without data to justify a rollback.
	conclusiveFailures = 4
	// firstDataTime is how long a check may go without its first answer, since a new series takes some scrapes to appear.
	firstDataTime = 2 * time.Minute
)

// queryFunc runs a query once, and returns nil if it has passed.
type queryFunc func(context.Context, v1alpha1.PrometheusQuery) error

// Runner runs the checks of one rollout.
type Runner struct {
	lifetime context.Context
	query    queryFunc
	changed  func()

	// mu guards running, zeroAt, and the result of each check.
	mu      sync.Mutex
	running map[rollout.CheckKey]*runningCheck
	// zeroAt is when each check last returned zero, unless it has passed since. Its keys have only the wave and the name.
	zeroAt map[rollout.CheckKey]time.Time
}

type runningCheck struct {
	query v1alpha1.PrometheusQuery
	stop  context.CancelFunc
	// taintedUntil is the time until which the query looks back to a failure with an earlier revision.
	taintedUntil time.Time
	// result has a zero RanAt until the first query has ended.
	result rollout.CheckResult
}

// NewRunner returns a Runner that runs no check yet. Its goroutines end with ctx. It reads the checks' Secrets from the
// namespace, and calls changed after each query.
func NewRunner(ctx context.Context, secrets client.Reader, namespace string, changed func()) *Runner {
	return newRunner(ctx, prometheus{secrets: secrets, namespace: namespace}.query, changed)
}

func newRunner(ctx context.Context, query queryFunc, changed func()) *Runner {
	return &Runner{
		lifetime: ctx, query: query, changed: changed,
		running: map[rollout.CheckKey]*runningCheck{}, zeroAt: map[rollout.CheckKey]time.Time{},
	}
}

// Results returns the result of each check that has run at least once, and that the waves still have as it was run.
func (r *Runner) Results(waves []v1alpha1.Wave) map[rollout.CheckKey]rollout.CheckResult {
	r.mu.Lock()
	defer r.mu.Unlock()
	results := map[rollout.CheckKey]rollout.CheckResult{}
	for key, running := range r.running {
		for _, wave := range waves {
			for _, check := range wave.Checks {
				if wave.Name == key.Wave && check.Name == key.Name && sameQuery(check.Prometheus, running.query) && !running.result.RanAt.IsZero() {
					results[key] = running.result
				}
			}
		}
	}
	return results
}

// Run starts and stops checks so that exactly the wanted ones run.
func (r *Runner) Run(wanted map[rollout.CheckKey]v1alpha1.PrometheusQuery) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, check := range r.running {
		if query, found := wanted[key]; !found || !sameQuery(query, check.query) {
			check.stop()
			delete(r.running, key)
		}
	}
	for key, query := range wanted {
		if r.running[key] == nil {
			ctx, stop := context.WithCancel(r.lifetime)
			anyRevision := rollout.CheckKey{Wave: key.Wave, Name: key.Name}
			r.running[key] = &runningCheck{query: *query.DeepCopy(), stop: stop, taintedUntil: r.zeroAt[anyRevision].Add(longestRange(query.Query))}
			go r.repeat(ctx, r.running[key], anyRevision)
		}
	}
}

// Stop stops every check.
func (r *Runner) Stop() { r.Run(nil) }

func sameQuery(a, b v1alpha1.PrometheusQuery) bool {
	sameSecret := a.SecretRef == b.SecretRef || a.SecretRef != nil && b.SecretRef != nil && *a.SecretRef == *b.SecretRef
	return a.URL == b.URL && a.Query == b.Query && sameSecret
}

func (r *Runner) repeat(ctx context.Context, check *runningCheck, anyRevision rollout.CheckKey) {
	var result rollout.CheckResult
	started, failures := time.Now(), 0
	for ctx.Err() == nil {
		began := time.Now()
		err := r.query(ctx, check.query)
		if err == nil {
			failures = 0
			if result.PassingSince.IsZero() || began.Sub(result.RanAt) > maxGap {
				result.PassingSince = began
			}
			result = rollout.CheckResult{RanAt: began, PassingSince: result.PassingSince, FailedAt: result.FailedAt, HasPassed: true}
		} else {
			failures++
			result = rollout.CheckResult{RanAt: began, FailedAt: began, Failure: phrase.Line(err.Error()), HasPassed: result.HasPassed}
			if errors.Is(err, errZero) {
				result.Conclusive = result.HasPassed || began.After(check.taintedUntil)
			} else {
				result.Conclusive = failures >= conclusiveFailures && (result.HasPassed || began.Sub(started) >= firstDataTime)
			}
		}
		r.mu.Lock()
		check.result = result
		if err == nil {
			delete(r.zeroAt, anyRevision)
		} else if errors.Is(err, errZero) {
			r.zeroAt[anyRevision] = began
		}
		r.mu.Unlock()
		r.changed()
		backoff.Sleep(ctx, interval, nil)
	}
}

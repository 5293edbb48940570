package spoke

import (
	"context"
	"time"

	"tideway.dev/tideway/internal/backoff"
)

const (
	// quickAccessChecks is how many checks for cluster-wide access follow a refusal after only a short pause.
	quickAccessChecks = 2
	// slowAccessCheckInterval separates the later checks, as long as the streams per namespace serve every subscriber.
	slowAccessCheckInterval = 5 * time.Minute
)

// namespaceFallback is the state of a typeCache that runs one stream per namespace because the API server has
// forbidden its cluster-wide stream.
type namespaceFallback struct {
	// cause is the server's refusal.
	cause error
	// stop ends the checks for cluster-wide access.
	stop context.CancelFunc
}

// startFallbackLocked replaces the forbidden cluster-wide stream with one stream per namespace. The cache goes back to a
// cluster-wide stream once the credentials allow that.
func (c *typeCache) startFallbackLocked(cause error) {
	ctx, stop := context.WithCancel(c.cluster.ctx)
	fallback := &namespaceFallback{cause: cause, stop: stop}
	c.fallback = fallback
	c.syncStreamsLocked()

	go func() {
		defer stop()
		if c.waitForClusterWideAccess(ctx) {
			c.endFallback(fallback)
		}
	}()
}

// waitForClusterWideAccess returns true once the type may be listed and watched in the whole cluster, and false if ctx
// ends first.
func (c *typeCache) waitForClusterWideAccess(ctx context.Context) bool {
	for refusals := 1; ; refusals++ {
		pause := accessCheckPause(refusals, c.anySubscriberBlocked())
		if !backoff.Sleep(ctx, pause, c.cluster.retrySignal()) {
			return false
		}
		err := c.cluster.CatchPanic("checking its permissions", func() error { return c.clientFor(clusterWide).checkAccess(ctx) })
		if err == nil {
			return true
		}
	}
}

// accessCheckPause returns the pause before the next check for cluster-wide access. Every check is a forbidden request
// in the cluster's audit log, so the checks become rare unless some subscriber is blocked.
func accessCheckPause(refusals int, subscriberBlocked bool) time.Duration {
	if subscriberBlocked || refusals <= quickAccessChecks {
		return backoff.After(refusals)
	}
	return slowAccessCheckInterval
}

// endFallback goes back to a cluster-wide stream, unless this fallback has ended already.
func (c *typeCache) endFallback(fallback *namespaceFallback) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fallback == fallback {
		c.fallback = nil
		c.syncStreamsLocked()
	}
}

func (c *typeCache) anySubscriberBlocked() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for s := range c.subscribers {
		if len(s.state.Errors) > 0 {
			return true
		}
	}
	return false
}

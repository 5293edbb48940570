package spoke

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/spoke/manifest"
)

// stream lists and watches one type, in one namespace or in the whole cluster, and passes the objects to its typeCache.
// This file has its lists and its state, and watch.go its watches. If the type cannot be watched, the stream polls it (poll.go).
type stream struct {
	cache     *typeCache
	namespace string
	client    resourceClient
	stop      context.CancelFunc

	// Only the stream's goroutine uses the following fields, and the work that it waits for.

	// position is the resourceVersion from which the next watch continues, and listedAt is when the latest list began.
	position string
	listedAt time.Time
	// schema holds the defaults that were left out of the objects of the latest list.
	schema      *manifest.Schema
	relistTimer relistTimer
	content     contentDemand
	// polls is true once discovery, a list or a watch has shown that the type cannot be watched.
	polls bool
	// retry is the cluster's retrySignal from before the latest list.
	retry <-chan struct{}

	// cache.mu guards the following fields.

	// listed is true once the first list has reached the cache.
	listed bool
	// watching is true while a watch is open or the stream polls, and no failure is on record.
	watching bool
	// err is the failure that blocks the stream, and failures counts the interruptions since the last stable watch.
	err      error
	failures int
	// endWatch ends the watch that is open or is being opened. It is nil before the first watch.
	endWatch context.CancelFunc
	// postponesList is true if the stream has resumed its watch after an interruption, and lists only when that watch times out.
	postponesList bool
	// schemaSize is what the stream's schema counts toward the size of the cluster.
	schemaSize int64
}

// relistReason says why a stream lists again instead of opening its next watch.
type relistReason int

const (
	// noRelist means that the stream goes on with a watch.
	noRelist relistReason = iota
	// relistScheduled means that the relistTimer or a poll is due. Nothing is known to be wrong, so the stream lists at once, and
	// stays live meanwhile.
	relistScheduled
	// relistRequired means that no watch can continue from the latest list. The stream is not live until it has
	// listed again, which it does after a pause.
	relistRequired
)

func startStream(cache *typeCache, namespace string) *stream {
	ctx, stop := context.WithCancel(cache.cluster.ctx)
	s := &stream{cache: cache, namespace: namespace, client: cache.clientFor(namespace), stop: stop, polls: cache.key.Unwatchable}
	go s.run(ctx)
	return s
}

// run lists and watches until ctx ends.
func (s *stream) run(ctx context.Context) {
	firstListEnded := sync.OnceFunc(s.cache.cluster.waitForFirstList(ctx))
	defer firstListEnded()
	for ctx.Err() == nil {
		s.retry = s.cache.cluster.retrySignal()
		err := s.aside(func() error { return s.list(ctx) })
		firstListEnded()
		relist := relistRequired
		if err == nil {
			err = s.catchPanic(func() (err error) {
				relist, err = s.watchFromList(ctx)
				return err
			})
		}
		if ctx.Err() == nil && (err != nil || relist != relistScheduled) {
			backoff.Sleep(ctx, s.recordInterruption(err), s.retry)
		}
	}
}

func (s *stream) catchPanic(do func() error) error {
	return s.cache.cluster.CatchPanic("watching "+s.cache.key.String(), do)
}

// aside is catchPanic on another goroutine, for which it waits. A request doubles the stack of its goroutine, and the stream's own
// goroutine, which spends its life waiting for events, would keep that stack.
func (s *stream) aside(do func() error) error {
	result := make(chan error)
	go func() { result <- s.catchPanic(do) }()
	return <-result
}

// list replaces the stream's objects in the cache. It names no resourceVersion, which would allow the server to answer from a stale
// cache. An object that is missing from a stale list would count as deleted.
func (s *stream) list(ctx context.Context) error {
	scope := Only(s.namespace)
	if s.namespace == clusterWide {
		scope = s.cache.wantedScope()
	}
	started := time.Now()
	list, err := s.client.list(ctx, scope)
	if err != nil {
		return err
	}
	s.polls = s.polls || list.resourceVersion == ""
	showsRestore := false
	s.cache.ifRunning(s, func() {
		err = cmp.Or(s.cache.checkRoomLocked(list), s.countSchemaLocked(list.schemaSize))
		switch {
		case err != nil:
		case s.polls:
			s.client.known = list.byItem
			s.cache.applyPollLocked(s, list)
		default:
			showsRestore = s.watching && s.cache.contradictsLocked(list, s.position)
			s.postponesList = false
			s.cache.applyListLocked(s, list)
		}
	})
	if err != nil {
		return err
	}
	s.position, s.listedAt, s.schema = list.resourceVersion, started, list.schema
	s.relistTimer.recordList(time.Now())
	if showsRestore {
		s.cache.cluster.suspectRestore()
	}
	return nil
}

// countSchemaLocked counts a schema of this size in place of the stream's last one, unless the cluster has no room for it.
func (s *stream) countSchemaLocked(size int64) error {
	counted := s.cache.objects.counted
	if err := counted.check(size - s.schemaSize); err != nil {
		return err
	}
	counted.used.Add(size - s.schemaSize)
	s.schemaSize = size
	return nil
}

// retryPause returns the pause after this many failures in a row, of which err is the latest.
func retryPause(err error, failures int) time.Duration {
	if isOverLimit(err) {
		return limitRetries.After(failures)
	}
	return backoff.After(failures)
}

// recordInterruption tells the subscribers that the stream is no longer live, and returns the pause before the next
// attempt. err blocks the stream. It is nil if there is no new failure, and the stream only has to list again.
func (s *stream) recordInterruption(err error) (pause time.Duration) {
	cache := s.cache
	// The ClusterProvider reports a failed probe, which blocks every stream.
	isProbeFailure := errors.Is(err, cache.cluster.State().Err)
	cache.ifRunning(s, func() {
		s.watching = false
		s.failures++
		pause = retryPause(err, s.failures)
		if s.namespace == clusterWide && cache.key.Namespaced && apierrors.IsForbidden(err) {
			cache.startFallbackLocked(newBlockedError(err))
			return
		}
		if err != nil {
			s.blockLocked(newBlockedError(err), !isProbeFailure)
		}
		cache.publishStatesLocked()
	})
	return pause
}

// blockLocked records a failure. If shouldLog is true, it logs a failure that is new.
func (s *stream) blockLocked(failure error, shouldLog bool) {
	if sameMessage(s.err, failure) {
		return
	}
	s.err = failure
	if shouldLog {
		log.FromContext(s.cache.cluster.ctx).Info("Stream is blocked", "type", s.cache.key.String(), "namespace", s.namespace, "cause", failure.Error())
	}
}

// recordWatchOpen makes the stream live, unless the stream is blocked. A blocked stream waits for recordWatchStable.
func (s *stream) recordWatchOpen() {
	s.cache.ifRunning(s, s.markWatchingLocked)
}

// recordWatchStable clears the stream's failures and makes the stream live, once a watch has lasted watchStableAfter.
func (s *stream) recordWatchStable() {
	s.cache.ifRunning(s, s.markStableLocked)
}

func (s *stream) markStableLocked() {
	s.err = nil
	s.failures = 0
	s.markWatchingLocked()
}

func (s *stream) markWatchingLocked() {
	if s.err == nil && !s.watching {
		s.watching = true
		s.cache.publishStatesLocked()
	}
}

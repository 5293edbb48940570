package spoke

import (
	"context"
	"errors"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/spoke/manifest"
)

// watchStableAfter is how long a watch has to stay open before the stream's earlier failures count as over.
// Opening a watch is not enough, because some failures arrive as the watch's first event.
const watchStableAfter = time.Second

// stream lists and watches one type, in one namespace or in the whole cluster, and passes the objects to its typeCache.
// It runs a client-go Reflector, for which it is both the ListerWatcher (this file) and the store (store.go).
// If the type cannot be watched, the stream polls it instead (poll.go).
type stream struct {
	cache     *typeCache
	namespace string
	client    resourceClient
	stop      context.CancelFunc

	// Only the goroutine that runs the reflector uses the following fields.

	// schema holds the defaults that were left out of the objects of the latest list.
	schema      *manifest.Schema
	relistTimer relistTimer
	// polls is true once discovery, a list or a watch has shown that the type cannot be watched.
	polls bool
	// retry is the cluster's retrySignal from before the latest list.
	retry <-chan struct{}
	// stopReflector makes the running reflector return, and relist tells run why the stream has called it.
	stopReflector context.CancelFunc
	relist        relistReason

	// cache.mu guards the following fields.

	// listed is true once the first list has reached the cache.
	listed bool
	// watching is true while a watch is open or the stream polls, and no failure is on record.
	watching bool
	// err is the failure that blocks the stream, and failures counts the interruptions since the last stable watch.
	err      error
	failures int
}

// relistReason says why a stream lists again instead of opening its next watch.
type relistReason int

const (
	// noRelist means that the stream has not asked for a list.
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
	// The reflector would log a failure at every attempt. recordInterruption logs a failure once, when it is new.
	quiet := logr.Discard()
	listWatch := pagedListWatch{&toolscache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: s.watch}}
	options := toolscache.ReflectorOptions{Name: s.cache.key.String(), Logger: &quiet}
	reflector := toolscache.NewReflectorWithOptions(listWatch, &reflectorItem{}, s, options)
	ctx = logr.NewContext(ctx, quiet)

	for {
		s.retry = s.cache.cluster.retrySignal()
		relist, err := s.runReflector(ctx, reflector)
		if ctx.Err() != nil {
			return
		}
		if relist == relistScheduled {
			continue
		}
		pause := s.recordInterruption(err)
		if !backoff.Sleep(ctx, pause, s.retry) {
			return
		}
	}
}

// runReflector lists once, and then watches for as long as watches can continue from that list. It returns the reason if
// the stream has asked for a new list, or else the failure that has ended the reflector. It returns neither if the
// reflector has given up on an open watch, whose failure, if any, monitoredWatch has recorded already.
func (s *stream) runReflector(ctx context.Context, reflector *toolscache.Reflector) (relistReason, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.stopReflector = cancel
	s.relist = noRelist

	err := s.catchPanic(func() error { return reflector.ListAndWatchWithContext(ctx) })
	if s.relist != noRelist {
		return s.relist, nil
	}
	// The reflector puts "failed to list" and the type before a list's error. The status names the type itself.
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return noRelist, err
}

// stopForRelist is what watch returns to get a new list. A Reflector has no way to be asked for a list, so the stream
// stops the reflector, and run starts it again.
func (s *stream) stopForRelist(reason relistReason) (watch.Interface, error) {
	s.relist = reason
	s.stopReflector()
	return watch.NewEmptyWatch(), nil
}

func (s *stream) catchPanic(do func() error) error {
	return s.cache.cluster.CatchPanic("watching "+s.cache.key.String(), do)
}

// recordInterruption tells the subscribers that the stream is no longer live, and returns the pause before the next
// attempt. err blocks the stream. It is nil if there is no new failure, and the stream only has to list again.
func (s *stream) recordInterruption(err error) (pause time.Duration) {
	cache := s.cache
	cache.ifRunning(s, func() {
		s.watching = false
		s.failures++
		pause = backoff.After(s.failures)
		if s.namespace == clusterWide && cache.key.Namespaced && apierrors.IsForbidden(err) {
			cache.startFallbackLocked(newBlockedError(err))
			return
		}
		if err != nil {
			if blocked := newBlockedError(err); !sameMessage(s.err, blocked) {
				s.err = blocked
				log.FromContext(cache.cluster.ctx).Info("Stream is blocked",
					"type", cache.key.String(), "namespace", s.namespace, "cause", blocked.Error())
			}
		}
		cache.publishStatesLocked()
	})
	return pause
}

// recordWatchOpen makes the stream live, unless the stream is blocked. A blocked stream waits for recordWatchStable.
func (s *stream) recordWatchOpen() {
	s.cache.ifRunning(s, s.markWatchingLocked)
}

// recordWatchStable clears the stream's failures and makes the stream live, once a watch has lasted watchStableAfter.
func (s *stream) recordWatchStable() {
	s.cache.ifRunning(s, func() {
		s.err = nil
		s.failures = 0
		s.markWatchingLocked()
	})
}

func (s *stream) markWatchingLocked() {
	if s.err == nil && !s.watching {
		s.watching = true
		s.cache.publishStatesLocked()
	}
}

// list is the reflector's list function. It returns the whole list as a single reflectorItem.
//
// list ignores the resourceVersion in the reflector's options, which would allow the server to answer from a stale
// cache. An object that is missing from a stale list would count as deleted.
func (s *stream) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	scope := Only(s.namespace)
	if s.namespace == clusterWide {
		scope = s.cache.wantedScope()
	}
	// Catch a panic here. The reflector lists in another goroutine, and would pass the panic on without its stack.
	var list *completeList
	err := s.catchPanic(func() (err error) {
		list, err = s.client.list(ctx, scope)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &metainternalversion.List{
		ListMeta: metav1.ListMeta{ResourceVersion: list.resourceVersion},
		Items:    []runtime.Object{&reflectorItem{list: list}},
	}, nil
}

// watch is the reflector's watch function. During an outage it retries by itself instead of returning the error,
// because the reflector would list again after an error, where resuming the watch is enough.
func (s *stream) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if s.polls {
		return s.waitForNextPoll(ctx)
	}
	interrupted := s.relistTimer.wasInterrupted(time.Now())
	if !interrupted && s.relistTimer.isDue(time.Now()) {
		return s.stopForRelist(relistScheduled)
	}
	for {
		retry := s.cache.cluster.retrySignal()
		requested := time.Now()
		events, relist, err := s.openWatch(ctx, options, interrupted)
		if relist != noRelist {
			return s.stopForRelist(relist)
		}
		s.relistTimer.openingTime = time.Since(requested)
		if err == nil && !interrupted && s.relistTimer.openingTime > maxWatchGap {
			// The request has waited out an outage, in the network or in client-go's retries, so the cluster may have been restored.
			events.Close()
			interrupted = true
			continue
		}
		if err == nil {
			s.recordWatchOpen()
			return watch.NewStreamWatcher(newMonitoredWatch(s, events), apierrors.NewClientErrorReporter(0, "WATCH", "")), nil
		}
		if ctx.Err() != nil {
			return nil, err
		}
		switch recoveryFrom(err) {
		case recoverByRelist:
			return s.stopForRelist(relistRequired)
		case recoverByPolling:
			s.polls = true
			return s.waitForNextPoll(ctx)
		case recoverByRestart:
			return nil, err
		case recoverOnNewConnection:
			backoff.Sleep(ctx, minProbeInterval, retry)
		case recoverByRetry:
			pause := s.recordInterruption(err)
			backoff.Sleep(ctx, pause, retry)
		}
		interrupted = true
	}
}

// openWatch makes one attempt to open a watch. It returns the watch's events, or the reason why a list has to come
// first, or a failure. interrupted says that the watch does not directly follow the last list or watch.
func (s *stream) openWatch(ctx context.Context, options metav1.ListOptions, interrupted bool) (*eventReader, relistReason, error) {
	if interrupted {
		current, err := s.client.currentVersion(ctx)
		if err != nil {
			return nil, noRelist, err
		}
		if isOlderVersion(current, options.ResourceVersion) {
			// The cluster has gone back in time, as it does when etcd is restored from a backup.
			return nil, relistRequired, nil
		}
	}
	timeout := s.relistTimer.startWatch(time.Now(), interrupted, time.Duration(*options.TimeoutSeconds)*time.Second)
	options.TimeoutSeconds = new(int64(timeout / time.Second))
	events, err := s.client.watch(ctx, options, s.cache.currentDemand)
	if err != nil {
		return nil, noRelist, err
	}
	if !events.schema.Equal(s.schema) {
		// The type's defaults have changed, so a field that the cached YAML leaves out may now have to be written.
		events.Close()
		return nil, relistRequired, nil
	}
	return events, noRelist, nil
}

// watchRecovery is what a stream does after it has failed to open a watch.
type watchRecovery int

const (
	// recoverByRetry reports the stream as blocked, and tries to resume the watch after a pause.
	recoverByRetry watchRecovery = iota
	// recoverOnNewConnection tries to resume the watch very soon, and reports nothing.
	recoverOnNewConnection
	// recoverByRelist lists again, and reports no failure.
	recoverByRelist
	// recoverByRestart reports the stream as blocked, and starts again with a list after a pause.
	recoverByRestart
	// recoverByPolling gives up watching, and reports no failure.
	recoverByPolling
)

// recoveryFrom decides how a running stream recovers from a failure to open a watch.
func recoveryFrom(err error) watchRecovery {
	switch {
	case isExpired(err):
		return recoverByRelist
	case apierrors.IsForbidden(err), apierrors.IsNotFound(err):
		return recoverByRestart
	case apierrors.IsMethodNotSupported(err):
		return recoverByPolling
	case errors.Is(err, context.Canceled):
		// The stream is still running, so it is the connection that was replaced or interrupted during the request.
		return recoverOnNewConnection
	default:
		return recoverByRetry
	}
}

// isExpired reports whether the server no longer has the history that a watch was to continue from.
func isExpired(err error) bool { return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) }

// monitoredWatch reports the health of an open watch to its stream. The reflector cannot do that: when an error event
// ends a watch, the reflector only logs the error.
type monitoredWatch struct {
	events *eventReader
	stream *stream
	// stableTimer fires when the watch has lasted watchStableAfter without an error.
	stableTimer *time.Timer
}

func newMonitoredWatch(s *stream, events *eventReader) *monitoredWatch {
	stableTimer := time.AfterFunc(watchStableAfter, func() {
		_ = s.catchPanic(func() error {
			s.recordWatchStable()
			return nil
		})
	})
	return &monitoredWatch{events: events, stream: s, stableTimer: stableTimer}
}

// Decode implements watch.Decoder. A panic while decoding becomes an error event.
func (m *monitoredWatch) Decode() (eventType watch.EventType, object runtime.Object, err error) {
	panicErr := m.stream.catchPanic(func() error {
		eventType, object, err = m.events.Decode()
		return nil
	})
	if panicErr != nil {
		eventType = watch.Error
		object = &apierrors.NewInternalError(panicErr).ErrStatus
	}
	if eventType == watch.Error {
		m.stableTimer.Stop()
		if failure := apierrors.FromObject(object); !isExpired(failure) {
			m.stream.recordInterruption(failure)
		}
	}
	return eventType, object, err
}

// Close implements watch.Decoder.
func (m *monitoredWatch) Close() {
	m.stableTimer.Stop()
	m.events.Close()
}

// pagedListWatch makes the reflector use ordinary lists instead of streaming lists (the WatchList feature). The reflector
// retries a failed streaming list by itself, so the stream could not report the failure.
type pagedListWatch struct{ *toolscache.ListWatch }

// IsWatchListSemanticsUnSupported is the method that the reflector looks for.
func (pagedListWatch) IsWatchListSemanticsUnSupported() bool { return true }

package spoke

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"tideway.dev/tideway/internal/backoff"
)

const (
	// watchStableAfter is how long a watch has to stay open before the stream's earlier failures count as over.
	// Opening a watch is not enough, because some failures arrive as the watch's first event.
	watchStableAfter = time.Second
	// A watch lasts for watchTimePerStream for each stream of its cluster, within these bounds, and then at random for up to as
	// long again. So a cluster gets about three renewals a minute, whether it has 20 streams or 200.
	minWatchTime       = 5 * time.Minute
	maxWatchTime       = time.Hour
	watchTimePerStream = 15 * time.Second
)

// watchTimeout returns the timeout for a new watch on a cluster with this many streams.
func watchTimeout(streams int64) time.Duration {
	return wait.Jitter(min(max(time.Duration(streams)*watchTimePerStream, minWatchTime), maxWatchTime), 1).Truncate(time.Second)
}

// watchStart says what comes before a watch.
type watchStart struct {
	// interrupted is true if the watch does not directly follow the last list or watch.
	interrupted bool
	// closedEarly is true if the server has closed the last watch before its timeout, as it does when the type's definition changes.
	closedEarly bool
}

// watchFromList watches for as long as watches can continue from the latest list. It returns why the stream has to list again, or
// the failure that blocks the stream. It rides out an outage by itself, because resuming the watch is then enough.
func (s *stream) watchFromList(ctx context.Context) (relistReason, error) {
	var start watchStart
	for !s.polls && ctx.Err() == nil {
		if !start.interrupted && s.relistTimer.isDue(time.Now()) {
			return relistScheduled, nil
		}
		retry := s.cache.cluster.retrySignal()
		var events *eventReader
		var relist relistReason
		err := s.aside(func() (err error) {
			events, relist, err = s.openWatch(ctx, start)
			return err
		})
		switch {
		case relist != noRelist:
			return relist, nil
		case err != nil && ctx.Err() == nil:
			start.interrupted = true
			if relist, err := s.recoverFrom(ctx, err, retry); relist != noRelist {
				return relist, err
			}
		case err != nil:
		case !start.interrupted && s.relistTimer.openingTime > maxWatchGap:
			// The request has waited out an outage, in the network or in client-go's retries, so the cluster may have been restored.
			events.close()
			start.interrupted = true
		default:
			start, relist, err = s.follow(ctx, events)
			if relist != noRelist {
				return relist, err
			}
			if err != nil {
				backoff.Sleep(ctx, s.recordInterruption(err), retry)
			}
		}
	}
	if ctx.Err() == nil {
		s.waitForNextPoll(ctx)
	}
	return relistScheduled, nil
}

// recoverFrom handles a failure to open a watch. It returns noRelist when the stream should try again, or else what
// watchFromList has to return.
func (s *stream) recoverFrom(ctx context.Context, err error, retry <-chan struct{}) (relistReason, error) {
	switch recoveryFrom(err) {
	case recoverByRelist:
		return relistRequired, nil
	case recoverByRestart:
		return relistRequired, err
	case recoverByPolling:
		s.polls = true
	case recoverOnNewConnection:
		backoff.Sleep(ctx, minProbeInterval, retry)
	case recoverByRetry:
		backoff.Sleep(ctx, s.recordInterruption(err), retry)
	}
	return noRelist, nil
}

// openWatch makes one attempt to open a watch. It returns the watch's events, or the reason why a list has to come
// first, or a failure.
func (s *stream) openWatch(ctx context.Context, start watchStart) (*eventReader, relistReason, error) {
	requested := time.Now()
	cluster := s.cache.cluster
	ctx, postponesList := s.beginWatch(ctx, start.interrupted)
	if (postponesList || s.relistTimer.isPostponed) && cluster.suspectsRestoreSince(s.listedAt) {
		return nil, relistScheduled, nil
	}
	definition, isKnown := s.client.knownDefinition(ctx)
	conn, err := s.client.verifiedConnection(ctx)
	if err != nil {
		return nil, noRelist, err
	}
	release, err := cluster.watchSlots.take(ctx)
	if err != nil {
		return nil, noRelist, err
	}
	defer release()
	// The cluster's watch of the definitions may not have brought the change yet for which the server has closed the last watch.
	if !isKnown || start.closedEarly {
		definition, err = s.client.readDefinition(ctx, conn)
		if err != nil {
			return nil, noRelist, err
		}
	}
	if !definition.schema.Equal(s.schema) {
		// The type's defaults have changed, so a field that the cached YAML leaves out may now have to be written.
		s.client.getsDefinition = s.client.getsDefinition || start.closedEarly
		return nil, relistRequired, nil
	}
	// The watch shares the stream's schema, instead of keeping an equal one.
	definition.schema = s.schema
	if start.interrupted && !postponesList {
		current, err := s.client.currentVersion(ctx, conn)
		if err != nil {
			return nil, noRelist, err
		}
		if isOlderVersion(current, s.position) {
			// The cluster has gone back in time, as it does when etcd is restored from a backup.
			cluster.suspectRestore()
			return nil, relistRequired, nil
		}
	}
	timeout := watchTimeout(cluster.streamCount.Load())
	s.relistTimer.postpone(postponesList, time.Now().Add(timeout))
	events, err := s.client.watch(ctx, conn, watchOptions{
		resourceVersion: s.position,
		timeout:         s.relistTimer.startWatch(time.Now(), start.interrupted, timeout),
		definition:      definition,
		metadataOnly:    s.cache.key.judgesByMetadata() && !s.content.needed,
	})
	s.relistTimer.openingTime = time.Since(requested)
	return events, noRelist, err
}

// beginWatch returns the context for the next watch, which endWatch ends from now on. It also decides whether the stream
// postpones the list that follows an interruption.
//
// Most types of a large cluster have no objects. Listing them all after every interruption would cost more than the first start,
// so they leave it to the other types to notice a restore.
func (s *stream) beginWatch(ctx context.Context, interrupted bool) (_ context.Context, postponesList bool) {
	ctx, cancel := context.WithCancel(ctx)
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	s.endWatchLocked()
	s.endWatch = cancel
	if interrupted {
		s.postponesList = s.cache.cluster.hasManyStreams() && s.cache.objects.sizeOf(scopeOfStream(s.namespace)) == 0
	}
	return ctx, s.postponesList
}

func (s *stream) endWatchLocked() {
	if s.endWatch != nil {
		s.endWatch()
	}
}

// follow applies the events of a watch until it ends. It returns how the next watch starts, or why the stream has to list,
// and any failure.
func (s *stream) follow(ctx context.Context, events *eventReader) (watchStart, relistReason, error) {
	defer events.close()
	opened, from := time.Now(), s.position
	err := s.aside(func() error {
		s.recordWatchOpen()
		return nil
	})
	if err != nil {
		return watchStart{}, relistRequired, err
	}
	defer s.watchForStability()()

	end, err := s.applyEvents(ctx, events)
	now := time.Now()
	switch {
	case isExpired(err):
		return watchStart{}, relistRequired, nil
	case apierrors.IsTooManyRequests(err):
		return watchStart{interrupted: true}, noRelist, err
	case err != nil:
		return watchStart{}, relistRequired, err
	case end == needsContent, end == needsNoContent:
		s.content = contentDemand{needed: end == needsContent, lastNeeded: now}
		s.relistTimer.recordHandover(now)
		return watchStart{}, noRelist, nil
	case s.position == from && now.Sub(opened) < watchStableAfter:
		// Resuming a watch that ends at once would be a busy loop.
		return watchStart{}, relistRequired, nil
	}
	interrupted := s.relistTimer.wasInterrupted(now)
	return watchStart{interrupted: interrupted, closedEarly: interrupted && end == endedByServer}, noRelist, nil
}

// watchForStability marks the stream as stable after watchStableAfter, unless the returned function has been called by then.
func (s *stream) watchForStability() (stop func()) {
	// cache.mu guards stopped.
	stopped := false
	timer := time.AfterFunc(watchStableAfter, func() {
		_ = s.catchPanic(func() error {
			s.cache.ifRunning(s, func() {
				if !stopped {
					s.markStableLocked()
				}
			})
			return nil
		})
	})
	return func() {
		timer.Stop()
		s.cache.ifRunning(s, func() { stopped = true })
	}
}

// applyEvents passes the events of a watch to the cache, until the watch ends or fails.
func (s *stream) applyEvents(ctx context.Context, events *eventReader) (watchEnd, error) {
	wanted := s.cache.currentDemand
	for {
		event, err := events.next(ctx, wanted)
		if err != nil || event.end != notEnded {
			return event.end, err
		}
		if err := s.applyEvent(event); err != nil {
			return notEnded, err
		}
		if s.content.record(event, time.Now()) {
			return needsNoContent, nil
		}
	}
}

func (s *stream) applyEvent(event watchEvent) (err error) {
	if event.object != nil {
		s.cache.ifRunning(s, func() {
			if event.operation != Delete {
				err = s.cache.objects.counted.check(s.cache.objects.growthBy(event.object))
			}
			if err == nil {
				s.cache.applyEventLocked(event.operation, event.object)
			}
		})
	}
	if err == nil && event.resourceVersion != "" {
		s.position = event.resourceVersion
	}
	return err
}

// A stream goes back to watching metadata after this many events in a row, over at least this time, that have needed no content.
// Each change of the watch costs two requests.
const (
	eventsWithoutContent = 100
	timeWithoutContent   = 10 * time.Second
)

// contentDemand decides whether the stream of a type that judgesByMetadata watches whole objects.
//
// Such a stream watches metadata until an event needs more, as for a Pod that a person has created. It then watches whole objects
// from just before that event, so that no version is lost.
type contentDemand struct {
	needed bool
	// lastNeeded is when an event has last needed its content, and eventsSince counts the events after that.
	lastNeeded  time.Time
	eventsSince int
}

// record notes an event, and reports whether the stream should go back to watching metadata.
func (d *contentDemand) record(event watchEvent, now time.Time) bool {
	if !d.needed {
		return false
	}
	if event.object != nil && !event.object.NameOnly {
		d.lastNeeded, d.eventsSince = now, 0
		return false
	}
	d.eventsSince++
	return d.eventsSince >= eventsWithoutContent && now.Sub(d.lastNeeded) >= timeWithoutContent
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

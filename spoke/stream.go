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
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	// A watch that lasts this long shows that the failures before it are over.
	steadyAfter = time.Second
	// A forbidden cluster-wide watch that nothing depends on is asked for this rarely.
	deniedInterval = 5 * time.Minute
)

var (
	errListAgain = errors.New("the watch cannot go on from the last list")
	errDoubted   = errors.New("a list has to confirm what the watch has brought")
)

// stream is a reflector on one namespace, or on the whole cluster. It is the reflector's source and its store.
type stream struct {
	feed   *typeCache
	source resourceClient
	stop   context.CancelFunc

	namespace string
	// schema is that of the latest list. It belongs to the reflector's goroutine, as doubt does.
	schema *manifest.Schema
	doubt  relistTimer

	// These belong to the feed's mutex.
	listed   bool
	watching bool
	err      error
	failures int
}

func startStream(f *typeCache, namespace string) *stream {
	ctx, stop := context.WithCancel(f.cluster.ctx)
	s := &stream{feed: f, source: resourceClient{cluster: f.cluster, key: f.key, namespace: namespace}, stop: stop, namespace: namespace}
	go s.run(ctx)
	return s
}

func (s *stream) run(ctx context.Context) {
	// Failures are logged when they change, not by the reflector at every try.
	quiet := logr.Discard()
	reflector := cache.NewReflectorWithOptions(pagedListWatch{
		ListWatch: &cache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: s.watch},
	}, &reflectorItem{}, s, cache.ReflectorOptions{Name: s.feed.key.String(), Logger: &quiet})

	for {
		retry := s.feed.cluster.retrySignal()
		err := s.guard(func() error { return reflector.ListAndWatchWithContext(logr.NewContext(ctx, quiet)) })
		if cause := errors.Unwrap(err); cause != nil {
			err = cause
		}
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, errDoubted) {
			continue
		} else if errors.Is(err, errListAgain) {
			err = nil
		}
		if !backoff.Sleep(ctx, s.interrupted(err), retry) {
			return
		}
	}
}

func (s *stream) guard(work func() error) error {
	return s.feed.cluster.Guard("watching "+s.feed.key.String(), work)
}

// interrupted records that the stream no longer follows the cluster, and returns how long to wait.
// Without an error, a new list is all that it needs.
func (s *stream) interrupted(err error) (pause time.Duration) {
	f := s.feed
	f.ifRunning(s, func() {
		s.watching = false
		s.failures++
		pause = backoff.After(s.failures)
		if s.namespace == clusterWide && f.key.Namespaced && apierrors.IsForbidden(err) {
			f.deny(stable(err))
			return
		}
		if err != nil && !sameError(s.err, stable(err)) {
			s.err = stable(err)
			log.FromContext(f.cluster.ctx).Info("Stream is blocked", "type", f.key.String(), "namespace", s.namespace, "cause", s.err.Error())
		}
		f.publish()
	})
	return pause
}

// following records that a watch is open. After a failure it has to last to be believed,
// because some failures come as the first event of a watch.
func (s *stream) following(steady bool) {
	s.feed.ifRunning(s, func() {
		if steady {
			s.err, s.failures = nil, 0
		}
		if s.err == nil && !s.watching {
			s.watching = true
			s.feed.publish()
		}
	})
}

// list ignores the reflector's resourceVersion: an object missing from a stale list would count as deleted.
func (s *stream) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	scope := Only(s.namespace)
	if s.namespace == clusterWide {
		scope = s.feed.wantedScope()
	}
	// The reflector lists in a goroutine of its own, and would lose the stack of a panic there.
	var list *completeList
	if err := s.guard(func() (err error) { list, err = s.source.list(ctx, scope); return err }); err != nil {
		return nil, err
	}
	return &metainternalversion.List{
		ListMeta: metav1.ListMeta{ResourceVersion: list.revision},
		Items:    []runtime.Object{&reflectorItem{list: list}},
	}, nil
}

// watch waits out an outage itself, so that the reflector resumes afterwards instead of listing again.
func (s *stream) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	broken := s.doubt.broken(time.Now())
	if !broken && s.doubt.isDue(time.Now()) {
		return nil, errDoubted
	}
	for ; ; broken = true {
		retry := s.feed.cluster.retrySignal()
		events, err := s.open(ctx, options, broken)
		if err == nil && !events.schema.Equal(s.schema) {
			// A field that was left out as a default may now have to be written.
			events.Close()
			return nil, errListAgain
		}
		if err == nil {
			s.following(false)
			return watch.NewStreamWatcher(&monitoredWatch{
				eventReader: events,
				stream:      s,
				steady:      time.AfterFunc(steadyAfter, func() { _ = s.guard(func() error { s.following(true); return nil }) }),
			}, apierrors.NewClientErrorReporter(0, "WATCH", "")), nil
		}
		if expired(err) {
			return nil, errListAgain
		}
		if ctx.Err() != nil || errors.Is(err, errListAgain) || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			return nil, err
		}
		if errors.Is(err, context.Canceled) {
			// The connection was replaced under the request.
			backoff.Sleep(ctx, minProbeInterval, retry)
			continue
		}
		backoff.Sleep(ctx, s.interrupted(err), retry)
	}
}

// open starts a watch, unless the cluster has gone back in time during a break.
func (s *stream) open(ctx context.Context, options metav1.ListOptions, broken bool) (*eventReader, error) {
	if broken {
		if revision, err := s.source.revision(ctx); err != nil {
			return nil, err
		} else if older(revision, options.ResourceVersion) {
			return nil, errListAgain
		}
	}
	timeout := s.doubt.watching(time.Now(), broken, time.Duration(*options.TimeoutSeconds)*time.Second)
	options.TimeoutSeconds = new(int64(timeout / time.Second))
	return s.source.watch(ctx, options, s.feed.wantedScope)
}

func expired(err error) bool { return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) }

// monitoredWatch reports the failures that arrive inside a watch, which the reflector keeps to itself.
type monitoredWatch struct {
	*eventReader
	stream *stream
	steady *time.Timer
}

func (m *monitoredWatch) Decode() (eventType watch.EventType, object runtime.Object, err error) {
	if panicked := m.stream.guard(func() error { eventType, object, err = m.eventReader.Decode(); return nil }); panicked != nil {
		eventType, object = watch.Error, &apierrors.NewInternalError(panicked).ErrStatus
	}
	if eventType == watch.Error {
		m.steady.Stop()
		if failure := apierrors.FromObject(object); !expired(failure) {
			m.stream.interrupted(failure)
		}
	}
	return eventType, object, err
}

func (m *monitoredWatch) Close() {
	m.steady.Stop()
	m.eventReader.Close()
}

// deny falls back to a stream per namespace, and asks for the cluster-wide one again from time to time.
func (f *typeCache) deny(cause error) {
	ctx, stop := context.WithCancel(f.cluster.ctx)
	d := &namespaceFallback{cause: cause, stop: stop}
	f.fallback = d
	f.rebalance()

	go func() {
		defer stop()
		for failures := 1; ; failures++ {
			pause := deniedInterval
			if f.anyBlocked() || failures < 3 {
				pause = backoff.After(failures)
			}
			if !backoff.Sleep(ctx, pause, f.cluster.retrySignal()) {
				return
			}
			if f.cluster.Guard("checking its rights", func() error { return resourceClient{cluster: f.cluster, key: f.key}.checkAccess(ctx) }) == nil {
				break
			}
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.fallback == d {
			f.fallback = nil
			f.rebalance()
		}
	}()
}

func (f *typeCache) anyBlocked() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for s := range f.subscribers {
		if len(s.state.Blocked) > 0 {
			return true
		}
	}
	return false
}

// pagedListWatch turns off streamed lists, whose failures the reflector retries without telling anyone.
type pagedListWatch struct{ *cache.ListWatch }

func (pagedListWatch) IsWatchListSemanticsUnSupported() bool { return true }

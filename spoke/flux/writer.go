package flux

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// batchTimeout limits the time for one batch of writes. They were decided on the fleet's state at one moment, and
	// must not land long after it.
	batchTimeout = 10 * time.Second
	// RetryPause is the shortest time between two attempts of a PinWrite that fails.
	RetryPause = 5 * time.Second
)

// pinWriter sends the pin writes of one cluster, one batch at a time. It remembers each write until the watch has
// delivered a newer version of the source, so that no write is repeated on the basis of a stale cache.
type pinWriter struct {
	lifetime context.Context
	pins     PinClient
	// changed is called at the end of each batch.
	changed func()

	mu sync.Mutex
	// attempts are keyed by the name of the source.
	attempts map[string]writeAttempt
	sending  bool
}

// writeAttempt is the last write to a source.
type writeAttempt struct {
	// resourceVersion is the version of the source that the write was based on.
	resourceVersion string
	started         time.Time
	// failure is empty if the write has succeeded, has met a newer version, or is being sent for the first time.
	failure string
}

func newPinWriter(lifetime context.Context, pins PinClient, changed func()) *pinWriter {
	return &pinWriter{lifetime: lifetime, pins: pins, changed: changed, attempts: map[string]writeAttempt{}}
}

// withWriteState returns the sources with WritePending and WriteError set. The cached sources are left unchanged.
// It forgets the attempts whose source has since changed or disappeared.
func (w *pinWriter) withWriteState(cached []*Source) (sources []*Source) {
	w.mu.Lock()
	defer w.mu.Unlock()
	unresolved := map[string]writeAttempt{}
	for _, source := range cached {
		if attempt, found := w.attempts[source.Name]; found && attempt.resourceVersion == source.ResourceVersion {
			unresolved[source.Name] = attempt
			source = new(*source)
			source.WritePending = attempt.failure == ""
			source.WriteError = attempt.failure
		}
		sources = append(sources, source)
	}
	w.attempts = unresolved
	return sources
}

// submit starts a batch, unless a batch is being sent. It skips the writes to a version of a source that has already
// been written to, except to retry a failure after RetryPause.
func (w *pinWriter) submit(writes []PinWrite, written func(PinWrite)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	writes = slices.DeleteFunc(slices.Clone(writes), func(write PinWrite) bool {
		last := w.attempts[write.Source]
		return last.resourceVersion == write.ResourceVersion && (last.failure == "" || time.Since(last.started) < RetryPause)
	})
	if w.sending || len(writes) == 0 {
		return
	}
	for _, write := range writes {
		attempt := writeAttempt{resourceVersion: write.ResourceVersion, started: time.Now()}
		if last := w.attempts[write.Source]; last.resourceVersion == write.ResourceVersion {
			// Keep showing the failure during a retry, so that the status does not flap.
			attempt.failure = last.failure
		}
		w.attempts[write.Source] = attempt
	}
	w.sending = true
	go w.send(writes, written)
}

func (w *pinWriter) send(writes []PinWrite, written func(PinWrite)) {
	ctx, cancel := context.WithTimeout(w.lifetime, batchTimeout)
	defer cancel()
	results := map[string]writeAttempt{}
	for _, write := range writes {
		attempt := writeAttempt{resourceVersion: write.ResourceVersion, started: time.Now()}
		_, err := w.pins.apply(ctx, write)
		if err == nil {
			written(write)
		} else if !isStaleVersion(err) {
			attempt.failure = explain(err)
		}
		results[write.Source] = attempt
	}
	w.mu.Lock()
	maps.Copy(w.attempts, results)
	w.sending = false
	w.mu.Unlock()
	w.changed()
}

// isStaleVersion reports whether a write has failed only because the source has changed. That is not worth reporting,
// since the watch will deliver the newer version. A conflict with another field manager is a real failure.
func isStaleVersion(err error) bool {
	return apierrors.IsConflict(err) && !apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict)
}

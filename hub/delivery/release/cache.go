package release

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"runtime"
	"sync"
	"time"
	"weak"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

// What has met a limit is not tried again for this long.
const limitRemembered = 5 * time.Minute

type cacheKey [sha256.Size]byte

// keyOf is for types that can always be marshalled.
func keyOf[T any](within cacheKey, parts T) cacheKey {
	text, _ := json.Marshal(parts)
	return sha256.Sum256(append(within[:], text...))
}

// weakCache hands out one V for each key, for as long as someone holds it. So it needs no budget and no expiry.
type weakCache[V any] struct {
	mu      sync.Mutex
	entries map[cacheKey]weak.Pointer[V]
}

func (s *weakCache[V]) get(k cacheKey, create func() *V) *V {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v := s.entries[k].Value(); v != nil {
		return v
	}
	if s.entries == nil {
		s.entries = map[cacheKey]weak.Pointer[V]{}
	}
	v := create()
	s.entries[k] = weak.Make(v)
	runtime.AddCleanup(v, func(gone weak.Pointer[V]) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.entries[k] == gone {
			delete(s.entries, k)
		}
	}, s.entries[k])
	return v
}

// semaphore lets some callers in at a time.
type semaphore chan struct{}

func (t semaphore) take(ctx context.Context) (release func(), _ error) {
	select {
	case t <- struct{}{}:
		return func() { <-t }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// lazyValue is a value that its first caller works out, while the others wait.
type lazyValue[V any] struct {
	turn  semaphore
	value *V
	// limit is the one that the last try has met, until retry.
	limit error
	retry time.Time
}

func newOnce[V any]() *lazyValue[V] { return &lazyValue[V]{turn: make(semaphore, 1)} }

func (o *lazyValue[V]) do(ctx context.Context, work func() (*V, error)) (*V, error) {
	release, err := o.turn.take(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if o.value != nil {
		return o.value, nil
	} else if time.Now().Before(o.retry) {
		return nil, o.limit
	}
	value, err := work()
	if p, ok := errors.AsType[*problem.Problem](err); ok && p.Reason == v1alpha1.LimitExceededReason {
		o.limit, o.retry = err, time.Now().Add(limitRemembered)
	} else if err == nil {
		o.value = value
	}
	return o.value, err
}

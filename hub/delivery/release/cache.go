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

// limitErrorTTL is how long a LimitExceeded error is cached. Without it, each retry of a runaway module would again use up
// the whole limit on time or memory.
const limitErrorTTL = 5 * time.Minute

// cacheKey is a digest of everything that a cached value depends on.
type cacheKey [sha256.Size]byte

// keyOf returns the key for parts within the scope of a parent key. Equal parts under different parents get different keys.
// parts must be of a type that can always be marshalled to JSON.
func keyOf[T any](parent cacheKey, parts T) cacheKey {
	text, _ := json.Marshal(parts)
	return sha256.Sum256(append(parent[:], text...))
}

// weakCache returns the same *V for a key for as long as any caller keeps that pointer. The garbage collector evicts the
// other entries, so the cache needs no size limit and no expiry. The zero value is an empty cache.
type weakCache[V any] struct {
	mu      sync.Mutex
	entries map[cacheKey]weak.Pointer[V]
}

// get returns the value for a key, and calls create if there is none. create runs under the cache's lock, so it must be quick.
func (c *weakCache[V]) get(key cacheKey, create func() *V) *V {
	c.mu.Lock()
	defer c.mu.Unlock()
	if value := c.entries[key].Value(); value != nil {
		return value
	}
	if c.entries == nil {
		c.entries = map[cacheKey]weak.Pointer[V]{}
	}
	value := create()
	c.entries[key] = weak.Make(value)
	runtime.AddCleanup(value, func(collected weak.Pointer[V]) {
		c.mu.Lock()
		defer c.mu.Unlock()
		// The key may have been given a new value between the collection and this cleanup.
		if c.entries[key] == collected {
			delete(c.entries, key)
		}
	}, c.entries[key])
	return value
}

// semaphore admits as many callers at a time as the channel's capacity.
type semaphore chan struct{}

// acquire waits for a free place, or for ctx to end. Unless it fails, the caller must call release.
func (s semaphore) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s semaphore) release() { <-s }

// lazyValue is a value that its first caller computes while the other callers wait.
// A failure is not cached, so the next caller tries again. The exception is a LimitExceeded problem.
type lazyValue[V any] struct {
	// lock guards the other fields. It is a semaphore, so that a caller can stop waiting when its context ends.
	lock  semaphore
	value *V
	// limitErr is the LimitExceeded problem of the last attempt. It is returned without a new attempt until retryAt.
	limitErr error
	retryAt  time.Time
}

func newLazyValue[V any]() *lazyValue[V] { return &lazyValue[V]{lock: make(semaphore, 1)} }

// get returns the value, and calls compute if there is none yet.
func (l *lazyValue[V]) get(ctx context.Context, compute func() (*V, error)) (*V, error) {
	if err := l.lock.acquire(ctx); err != nil {
		return nil, err
	}
	defer l.lock.release()
	if l.value != nil {
		return l.value, nil
	}
	if time.Now().Before(l.retryAt) {
		return nil, l.limitErr
	}
	value, err := compute()
	if hasReason(err, v1alpha1.LimitExceededReason) {
		l.limitErr = err
		l.retryAt = time.Now().Add(limitErrorTTL)
	}
	if err != nil {
		return nil, err
	}
	l.value = value
	return value, nil
}

// hasReason reports whether err is a *problem.Problem with this reason.
func hasReason(err error, reason string) bool {
	p, isProblem := errors.AsType[*problem.Problem](err)
	return isProblem && p.Reason == reason
}

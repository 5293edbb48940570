package reconcile

import (
	"errors"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// maxCacheLag is how long an error is put down to a cache that is behind the API server.
const maxCacheLag = 30 * time.Second

// cacheLag tells the errors of a reconciler that has read an outdated cache from failures. Such errors are normal,
// and end once the cache has caught up. The zero value is ready to use.
type cacheLag struct {
	mu sync.Mutex
	// since holds, for each object, the start of its unbroken series of such errors.
	since map[client.ObjectKey]time.Time
}

// isFailure records the error of a reconcile, which may be nil, and reports whether the status has to show it.
func (c *cacheLag) isFailure(name client.ObjectKey, err error, now time.Time) bool {
	if err == nil || !mayBeCacheLag(err) {
		c.forget(name)
		return err != nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.since == nil {
		c.since = map[client.ObjectKey]time.Time{}
	}
	if c.since[name].IsZero() {
		c.since[name] = now
	}
	return now.Sub(c.since[name]) >= maxCacheLag
}

func (c *cacheLag) forget(name client.ObjectKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.since, name)
}

// mayBeCacheLag reports whether an outdated cache explains every error in err.
func mayBeCacheLag(err error) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return !slices.ContainsFunc(joined.Unwrap(), func(err error) bool { return !mayBeCacheLag(err) })
	}
	if cause := errors.Unwrap(err); cause != nil {
		return mayBeCacheLag(cause)
	}
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

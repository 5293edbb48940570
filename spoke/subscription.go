package spoke

import (
	"maps"
	"sync"
)

// StreamHandler receives the objects and the state of a subscription, in order. Its methods are called under a mutex that all
// subscribers of the type share, so they must neither block nor call the Subscription.
type StreamHandler interface {
	// Listed delivers all the objects in scope, as of a resourceVersion. Any other object in scope does not exist.
	Listed(scope Scope, objects []*Object, revision string)
	// Changed delivers one object that a watch has seen created, updated or deleted.
	Changed(operation WatchOperation, object *Object)
	// StateChanged says which parts of the subscription are current from now on.
	StateChanged(state StreamState)
}

// StreamState says which namespaces of a subscription are current, and why the others are not.
type StreamState struct {
	// Live holds the namespaces that have been listed and are being watched. Only in those namespaces does a missing
	// object mean that the object does not exist.
	Live Scope
	// Pending is true while some namespace is neither live nor blocked, because it waits for its list or its watch.
	Pending bool
	// Errors maps each namespace that cannot be read to the cause. The key "" stands for the whole cluster.
	// A refusal by the API server can be tested with apierrors.IsForbidden and the like.
	Errors map[string]error
}

// block records why a namespace cannot be read.
func (s StreamState) block(namespace string, err error) {
	s.Errors[namespace] = err
}

func (s StreamState) equal(other StreamState) bool {
	return s.Pending == other.Pending && s.Live.Equal(other.Live) && maps.EqualFunc(s.Errors, other.Errors, sameMessage)
}

// TypeRequest names the type that a caller wants to read, and the cluster to read it from.
type TypeRequest struct {
	// ClusterID is the ID of the cluster that must answer. Nothing is delivered from any other cluster.
	ClusterID string
	Type      Type
	// MetadataOnly makes a subscription fetch only the metadata of each object. The objects then have no YAML.
	MetadataOnly bool
	// KeptStatus names the parts of the status that go into each object's record, beside the built-in ones.
	KeptStatus StatusPaths
	// SkipGenerated says that the subscriber needs only the names of the objects that controllers would create again, such as
	// most Pods. Those objects are NameOnly, and their updates are not delivered.
	SkipGenerated bool
}

// Subscription is one subscriber's use of a type on a cluster. All subscriptions with the same TypeRequest share their
// watches and their objects.
type Subscription struct {
	cache   *typeCache
	handler StreamHandler
	close   func()

	// cache.mu guards the following fields.
	scope   Scope
	digests bool
	// state is what the handler was last told.
	state StreamState
}

// Subscribe returns a subscription that delivers the objects of a type to handler. The subscription starts with an
// empty scope, so nothing is watched or delivered until SetScope is called.
func (c *Cluster) Subscribe(request TypeRequest, handler StreamHandler) *Subscription {
	key := typeCacheKey{
		clusterID: request.ClusterID, Type: request.Type, metadataOnly: request.MetadataOnly, keptStatus: request.KeptStatus,
		// No definition is disposable, so every subscriber can share the cache of the definitionWatch.
		skipGenerated: request.SkipGenerated && request.Type != definitionType,
	}
	s := &Subscription{handler: handler, state: StreamState{Pending: true}}
	s.close = sync.OnceFunc(func() {
		if wasLast := c.removeSubscriber(s); wasLast {
			c.definitions.count(c, key, -1)
		}
	})
	if isFirst := c.addSubscriber(key, s); isFirst {
		c.definitions.count(c, key, 1)
	}
	return s
}

// addSubscriber gives a subscription its typeCache, and reports whether that cache is new.
func (c *Cluster) addSubscriber(key typeCacheKey, s *Subscription) bool {
	c.cachesMu.Lock()
	defer c.cachesMu.Unlock()
	cache, existed := c.caches[key]
	if !existed {
		cache = newTypeCache(c, key)
		c.caches[key] = cache
	}
	s.cache = cache
	cache.addSubscriber(s)
	return !existed
}

// removeSubscriber reports whether it has also removed the subscription's typeCache, which nobody else was using.
func (c *Cluster) removeSubscriber(s *Subscription) bool {
	c.cachesMu.Lock()
	defer c.cachesMu.Unlock()
	remaining := s.cache.removeSubscriber(s)
	if remaining == 0 {
		delete(c.caches, s.cache.key)
	}
	return remaining == 0
}

// SetScope changes the namespaces that the subscriber sees. The objects of each added namespace are delivered through
// StreamHandler.Listed: before SetScope returns if they are cached already, and otherwise once they have been listed.
func (s *Subscription) SetScope(scope Scope) { s.cache.setScope(s, scope) }

// SetDigests says whether the subscriber uses Transition.Digest, which takes a pass over the whole object at each update.
// It applies from the next event on, and interrupts no watch.
func (s *Subscription) SetDigests(wanted bool) {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	s.digests = wanted
}

// Close ends the subscription, and stops the streams that no other subscription needs. The handler is not called after
// Close has returned.
func (s *Subscription) Close() { s.close() }

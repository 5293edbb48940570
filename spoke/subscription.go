package spoke

import (
	"maps"
	"sync"
)

// Handler receives what a subscription sees, in order. Its methods must not block or call the subscription.
type Handler interface {
	// Listed says that these are all the objects in scope, as of a resourceVersion.
	Listed(scope Scope, objects []*Object, revision string)
	// Changed says that one object was seen to change.
	Changed(operation Operation, object *Object)
	// StateChanged says how far the subscription can be trusted from now on.
	StateChanged(state StreamState)
}

// StreamState says which part of a subscription is current.
type StreamState struct {
	// Live is listed and watched: an object that is missing there does not exist.
	Live Scope
	// Pending is true while some part is being listed.
	Pending bool
	// Blocked maps each namespace that cannot be read to the cause. "" stands for the whole cluster.
	Blocked map[string]string
}

func (s StreamState) equal(other StreamState) bool {
	return s.Pending == other.Pending && s.Live.Equal(other.Live) && maps.Equal(s.Blocked, other.Blocked)
}

// Request says what a subscriber wants to see.
type Request struct {
	// ClusterID is the cluster that must answer. From any other, nothing is delivered.
	ClusterID string
	Type      Type
	// MetadataOnly leaves the objects' content on the cluster.
	MetadataOnly bool
}

// Subscription is one subscriber's share of the streams of a type.
type Subscription struct {
	feed    *typeCache
	handler Handler
	close   func()

	// These belong to the feed's mutex.
	scope Scope
	state StreamState
}

// Subscribe starts to deliver a type to handler, in the scope that SetScope gives.
func (c *Cluster) Subscribe(request Request, handler Handler) *Subscription {
	key := typeCacheKey{clusterID: request.ClusterID, Type: request.Type, metadataOnly: request.MetadataOnly}
	c.cachesMu.Lock()
	defer c.cachesMu.Unlock()
	f, ok := c.caches[key]
	if !ok {
		f = newTypeCache(c, key)
		c.caches[key] = f
	}
	s := &Subscription{feed: f, handler: handler, state: StreamState{Pending: true}}
	s.close = sync.OnceFunc(func() {
		c.cachesMu.Lock()
		defer c.cachesMu.Unlock()
		if f.remove(s) {
			delete(c.caches, key)
		}
	})
	f.add(s)
	return s
}

// SetScope changes the namespaces that the subscriber sees. Those that are new to it are delivered as a list.
func (s *Subscription) SetScope(scope Scope) { s.feed.setScope(s, scope) }

// Close ends the subscription, and the streams that nobody else wants. The handler is not called afterwards.
func (s *Subscription) Close() { s.close() }

package spoke

import (
	"context"
	"maps"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	// maxDefinitionGets is the largest number of custom types whose streams each get their own CustomResourceDefinition. For more
	// types, one watch of all definitions is cheaper.
	maxDefinitionGets = 8
	// definitionsTimeout is how long a stream waits for the first list of that watch, before it gets its definition itself.
	definitionsTimeout = 15 * time.Second
	// definitionsRetry is how long the streams get their own definitions after the watch has been refused or has exceeded a limit.
	definitionsRetry = 30 * time.Minute
)

var definitionType = Type{
	GroupVersionResource: schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"},
	Kind:                 "CustomResourceDefinition",
}

// versionSchemas holds the defaults of a custom type by version. A version without defaults has no entry.
type versionSchemas map[string]*manifest.Schema

func (v versionSchemas) size() (size int64) {
	for _, schema := range v {
		size += schema.Size()
	}
	return size
}

// definitionWatches runs a definitionWatch while a cluster has many custom types in use.
type definitionWatches struct {
	mu sync.Mutex
	// types counts the typeCaches that need a definition. Both maps are keyed by the cluster's ID.
	types   map[string]int
	watches map[string]*definitionWatch
}

// count records that a typeCache has been created, for a delta of 1, or removed, for -1. The caller holds no mutex of the cluster.
func (d *definitionWatches) count(c *Cluster, key typeCacheKey, delta int) {
	if !key.needsDefinition() {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.types == nil {
		d.types, d.watches = map[string]int{}, map[string]*definitionWatch{}
	}
	id := key.clusterID
	d.types[id] += delta
	switch watch := d.watches[id]; {
	case watch == nil && d.types[id] > maxDefinitionGets:
		d.watches[id] = startDefinitionWatch(c, id)
	case watch != nil && d.types[id] == 0:
		watch.subscription.Close()
		delete(d.watches, id)
	}
}

// lookUp returns the definition of a type if a definitionWatch has it. The watch does not have a definition that was created a
// moment ago, so its absence proves nothing.
func (d *definitionWatches) lookUp(ctx context.Context, key typeCacheKey) (typeDefinition, bool) {
	d.mu.Lock()
	watch := d.watches[key.clusterID]
	if watch != nil && watch.isDueForRetry() {
		watch = startDefinitionWatch(watch.cluster, key.clusterID)
		d.watches[key.clusterID] = watch
	}
	d.mu.Unlock()
	if watch == nil {
		return typeDefinition{}, false
	}
	backoff.Sleep(ctx, time.Until(watch.waitUntil()), watch.answered)
	watch.mu.Lock()
	defer watch.mu.Unlock()
	schemas, ok := watch.schemas[key.String()]
	return typeDefinition{schema: schemas[key.Version]}, ok
}

// definitionWatch follows the defaults of all custom types of a cluster. It shares its typeCache with any GitTarget that mirrors the
// definitions, and is the StreamHandler of its own subscription.
type definitionWatch struct {
	cluster      *Cluster
	subscription *Subscription
	// answered is closed when the first list has succeeded or failed.
	answered     chan struct{}
	markAnswered func()
	// waitUntil returns the time after which no stream waits for the first list. The time counts from the first call.
	waitUntil func() time.Time

	mu sync.Mutex
	// schemas is keyed by the name of the definition. It is nil while the definitions are not known.
	schemas map[string]versionSchemas
	// endedAt is zero unless the watch has given up.
	endedAt time.Time
}

func startDefinitionWatch(c *Cluster, clusterID string) *definitionWatch {
	w := &definitionWatch{cluster: c, answered: make(chan struct{})}
	w.markAnswered = sync.OnceFunc(func() { close(w.answered) })
	w.waitUntil = sync.OnceValue(func() time.Time { return time.Now().Add(definitionsTimeout) })
	w.subscription = c.Subscribe(TypeRequest{ClusterID: clusterID, Type: definitionType}, w)
	w.subscription.SetScope(Scope{All: true})
	return w
}

func (w *definitionWatch) isDueForRetry() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.endedAt.IsZero() && time.Since(w.endedAt) > definitionsRetry
}

// Listed implements StreamHandler.
func (w *definitionWatch) Listed(_ Scope, definitions []*Object, _ string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.schemas
	w.schemas = make(map[string]versionSchemas, len(definitions))
	for _, definition := range definitions {
		w.schemas[definition.Name] = definition.schemas
		w.endOutdatedWatches(before, definition)
	}
	w.markAnswered()
}

// Changed implements StreamHandler.
func (w *definitionWatch) Changed(operation WatchOperation, definition *Object) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if operation == Delete || w.schemas == nil {
		delete(w.schemas, definition.Name)
		return
	}
	w.endOutdatedWatches(w.schemas, definition)
	w.schemas[definition.Name] = definition.schemas
}

// endOutdatedWatches ends the watches of a type whose defaults have changed. They may have been resumed with the old defaults, if
// the definition has changed during an outage.
func (w *definitionWatch) endOutdatedWatches(before map[string]versionSchemas, definition *Object) {
	old, wasKnown := before[definition.Name]
	if wasKnown && !maps.EqualFunc(old, definition.schemas, (*manifest.Schema).Equal) {
		// A handler runs under the mutex of a typeCache, which endWatches takes too.
		go w.cluster.endWatches(func(s *stream) bool { return s.cache.key.String() == definition.Name })
	}
}

// StateChanged implements StreamHandler. The definitions stay in use during an outage. If they may not be listed, or are too large,
// the watch ends, and each stream gets its own definition.
func (w *definitionWatch) StateChanged(state StreamState) {
	err := state.Errors[clusterWide]
	if err == nil {
		return
	}
	w.markAnswered()
	if apierrors.IsForbidden(err) || isOverLimit(err) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.schemas, w.endedAt = nil, time.Now()
		go w.subscription.Close()
	}
}

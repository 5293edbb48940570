package spoke

import (
	"context"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Up to fewNamespaces get a watch each, so that namespace-scoped credentials work without a forbidden request.
const fewNamespaces = 4

const clusterWide = metav1.NamespaceAll

type typeCacheKey struct {
	Type
	clusterID    string
	metadataOnly bool
}

// typeCache serves one type to all its subscribers, from one cluster-wide stream or from one stream per namespace.
type typeCache struct {
	cluster *Cluster
	key     typeCacheKey

	mu          sync.Mutex
	subscribers sets.Set[*Subscription]
	wanted      Scope
	streams     map[string]*stream
	backfills   map[string]*catchUpList
	// fallback is set while a cluster-wide stream is wanted but forbidden.
	fallback *namespaceFallback

	// objects holds the wanted objects by namespace and name. Within listed, none is missing.
	objects  map[string]map[string]*Object
	listed   Scope
	revision string
}

type namespaceFallback struct {
	cause error
	stop  context.CancelFunc
}

func newTypeCache(cluster *Cluster, key typeCacheKey) *typeCache {
	return &typeCache{
		cluster:     cluster,
		key:         key,
		subscribers: sets.New[*Subscription](),
		streams:     map[string]*stream{},
		backfills:   map[string]*catchUpList{},
		objects:     map[string]map[string]*Object{},
	}
}

func (f *typeCache) add(s *Subscription) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.subscribers.Insert(s)
}

// remove reports whether s was the last subscriber.
func (f *typeCache) remove(s *Subscription) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.subscribers.Delete(s)
	f.rebalance()
	return len(f.subscribers) == 0
}

func (f *typeCache) setScope(s *Subscription, scope Scope) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s.scope.Equal(scope) {
		return
	}
	added := scope.Without(s.scope)
	s.scope = scope
	f.deliverList(s, added.Intersection(f.listed))
	f.rebalance()
}

// rebalance starts and stops streams until they are what the subscribers need.
func (f *typeCache) rebalance() {
	before := f.wanted
	f.wanted = Only()
	for s := range f.subscribers {
		f.wanted.All = f.wanted.All || s.scope.All
		maps.Copy(f.wanted.Names, s.scope.Names)
	}

	// A cluster-wide stream that is running stays: trading it for small ones would cost a list.
	_, wide := f.streams[clusterWide]
	wide = f.wanted.All || len(f.wanted.Names) > fewNamespaces || wide && !f.wanted.Empty()
	if f.fallback != nil && !wide {
		f.fallback.stop()
		f.fallback = nil
	}
	needed := f.wanted.Names
	if wide && f.fallback == nil {
		needed = sets.New(clusterWide)
	}

	for namespace := range f.streams {
		// A stream that dropped some namespaces cannot serve all of them.
		if !needed.Has(namespace) || namespace == clusterWide && f.wanted.All && !before.All {
			f.stopStream(namespace)
		}
	}
	for namespace := range needed {
		if f.streams[namespace] == nil {
			f.streams[namespace] = startStream(f, namespace)
		}
	}
	f.listed = f.listed.Intersection(f.wanted)
	maps.DeleteFunc(f.objects, func(namespace string, _ map[string]*Object) bool { return !f.wanted.Has(namespace) })
	f.rebalanceBackfills()
	f.publish()
}

func (f *typeCache) stopStream(namespace string) {
	f.streams[namespace].stop()
	delete(f.streams, namespace)
	if namespace == clusterWide {
		f.listed = Scope{}
		clear(f.objects)
		return
	}
	f.listed = f.listed.Without(Only(namespace))
	delete(f.objects, namespace)
}

// wantedScope returns the namespaces whose objects are worth keeping.
func (f *typeCache) wantedScope() Scope {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.wanted
}

// ifRunning calls do under the mutex, unless s has been stopped.
func (f *typeCache) ifRunning(s *stream, do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.streams[s.namespace] == s {
		do()
	}
}

// replace takes a complete list, of which the objects in scope were kept.
func (f *typeCache) replace(s *stream, scope Scope, objects []*Object, revision string) {
	scope = scope.Intersection(f.wanted)
	if s.namespace == clusterWide {
		// The new watch starts after this list, so a backfill from before it could miss what happened in between.
		f.cancelBackfills()
		f.listed = Scope{}
		clear(f.objects)
	} else {
		delete(f.objects, s.namespace)
	}
	for _, object := range objects {
		if scope.Has(object.Namespace) {
			f.store(object)
		}
	}
	s.listed = true
	f.complete(scope, revision)
	f.rebalanceBackfills()
	f.publish()
}

// complete records that no object in scope is missing, and tells the subscribers.
func (f *typeCache) complete(scope Scope, revision string) {
	f.listed, f.revision = f.listed.Union(scope), revision
	for s := range f.subscribers {
		f.deliverList(s, scope.Intersection(s.scope))
	}
}

func (f *typeCache) deliverList(s *Subscription, scope Scope) {
	if scope.Empty() {
		return
	}
	namespaces := maps.Keys(scope.Names)
	if scope.All {
		namespaces = maps.Keys(f.objects)
	}
	var objects []*Object
	for namespace := range namespaces {
		objects = slices.AppendSeq(objects, maps.Values(f.objects[namespace]))
	}
	s.handler.Listed(scope, objects, f.revision)
}

func (f *typeCache) store(object *Object) {
	if f.objects[object.Namespace] == nil {
		f.objects[object.Namespace] = map[string]*Object{}
	}
	f.objects[object.Namespace][object.Name] = object
}

// observe takes one event of a watch.
func (f *typeCache) observe(operation Operation, object *Object) {
	if !f.wanted.Has(object.Namespace) {
		return
	}
	f.cluster.eventCounts[slices.Index(operations[:], operation)].Add(1)
	if b, ok := f.backfills[object.Namespace]; ok {
		b.seen.Insert(object.Name)
	}
	previous := f.objects[object.Namespace][object.Name]
	// A watch that lags behind a backfill brings states from the past.
	if previous != nil && older(object.ResourceVersion, previous.ResourceVersion) {
		return
	}
	switch {
	case operation == Delete:
		delete(f.objects[object.Namespace], object.Name)
		if len(f.objects[object.Namespace]) == 0 {
			delete(f.objects, object.Namespace)
		}
	case previous != nil && previous.UID == object.UID && previous.SameContent(object):
		return
	default:
		f.store(object)
	}
	for s := range f.subscribers {
		if s.scope.Has(object.Namespace) {
			s.handler.Changed(operation, object)
		}
	}
}

// older is false for resourceVersions that cannot be compared.
func older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

// publish tells each subscriber its state, if that has changed.
func (f *typeCache) publish() {
	for s := range f.subscribers {
		if state := f.stateOf(s.scope); !s.scope.Empty() && !state.equal(s.state) {
			s.state = state
			s.handler.StateChanged(state)
		}
	}
}

func (f *typeCache) stateOf(scope Scope) StreamState {
	state := StreamState{Live: Only(), Blocked: map[string]string{}}
	wide := f.streams[clusterWide]
	switch {
	case wide != nil && wide.err != nil:
		state.Blocked[clusterWide] = wide.err.Error()
	case wide != nil && scope.All:
		state.Live.All, state.Pending = wide.watching, !wide.watching
	default:
		if f.fallback != nil && scope.All && !scope.Exhaustive {
			state.Blocked[clusterWide] = f.fallback.cause.Error()
		}
		for namespace := range scope.Names {
			s, b := f.streams[namespace], f.backfills[namespace]
			if wide != nil {
				s = wide
			}
			switch {
			case s.err != nil:
				state.Blocked[namespace] = s.err.Error()
			case b != nil && b.err != nil:
				state.Blocked[namespace] = b.err.Error()
			case s.watching && f.listed.Has(namespace):
				state.Live.Names.Insert(namespace)
			default:
				state.Pending = true
			}
		}
	}
	return state
}

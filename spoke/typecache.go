package spoke

import (
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/spoke/manifest"
)

// maxNamespaceStreams is the largest number of namespaces that get one watch each without a cluster-wide watch being
// tried first. Credentials that are limited to a few namespaces therefore work without causing a forbidden request.
const maxNamespaceStreams = 4

// clusterWide takes the place of a namespace for a stream or a request that covers the whole cluster.
const clusterWide = metav1.NamespaceAll

// typeCacheKey identifies a typeCache within a Cluster. Subscriptions with the same key share the cache.
type typeCacheKey struct {
	Type
	clusterID    string
	metadataOnly bool
	keptStatus   StatusPaths
	// skipGenerated is TypeRequest.SkipGenerated.
	skipGenerated bool
}

// judgesByMetadata reports whether the metadata of an object shows that its content is not needed, as it does for most Pods.
func (k typeCacheKey) judgesByMetadata() bool {
	return k.skipGenerated && !k.metadataOnly && k.keptStatus == "" && manifest.IsMostlyGenerated(k.GroupKind())
}

// typeCache holds the objects of one type on one cluster, and delivers them to all the subscribers of that type.
// It runs the streams that those subscribers need: either one cluster-wide stream, or one stream per namespace.
//
// The methods whose names end in Locked need the caller to hold mu.
type typeCache struct {
	cluster *Cluster
	key     typeCacheKey

	mu          sync.Mutex
	subscribers sets.Set[*Subscription]
	// wanted is the union of the subscribers' scopes.
	wanted Scope
	// streams and catchUpLists are keyed by namespace.
	streams      map[string]*stream
	catchUpLists map[string]*catchUpList
	// fallback is set while the subscribers need a cluster-wide stream that the credentials do not allow.
	fallback *namespaceFallback
	// willSyncAgain is true while the cache waits to try once more for streams beyond maxStreams.
	willSyncAgain bool

	// objects holds the wanted objects.
	objects objectStore
	// listed holds the namespaces for which objects is complete.
	listed Scope
	// listVersion is the resourceVersion of the latest list.
	listVersion string
}

func newTypeCache(cluster *Cluster, key typeCacheKey) *typeCache {
	return &typeCache{
		cluster:      cluster,
		key:          key,
		subscribers:  sets.New[*Subscription](),
		streams:      map[string]*stream{},
		catchUpLists: map[string]*catchUpList{},
		objects:      newObjectStore(&cluster.memory.cached),
	}
}

// clientFor returns a client for the cache's type in one namespace, or in all for clusterWide.
func (c *typeCache) clientFor(namespace string) resourceClient {
	return resourceClient{cluster: c.cluster, key: c.key, namespace: namespace, forStream: true}
}

func (c *typeCache) addSubscriber(s *Subscription) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subscribers.Insert(s)
}

// removeSubscriber stops the streams that only s needed, and returns how many subscribers remain.
func (c *typeCache) removeSubscriber(s *Subscription) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subscribers.Delete(s)
	c.syncStreamsLocked()
	return len(c.subscribers)
}

// setScope changes a subscriber's scope, and at once delivers each added namespace that is listed already.
func (c *typeCache) setScope(s *Subscription, scope Scope) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.scope.Equal(scope) {
		return
	}
	added := scope.Without(s.scope)
	s.scope = scope
	c.deliverListLocked(s, added.Intersection(c.listed))
	c.syncStreamsLocked()
}

// wantsClusterWide decides whether the wanted namespaces call for one cluster-wide stream instead of a stream each.
// A cluster-wide stream that is running stays while anything is wanted, because replacing it would cost new lists.
func wantsClusterWide(wanted Scope, running bool) bool {
	return wanted.All || len(wanted.Names) > maxNamespaceStreams || running && !wanted.Empty()
}

// syncStreamsLocked starts and stops streams to match the subscribers' scopes, and drops the objects that no subscriber
// wants any more.
func (c *typeCache) syncStreamsLocked() {
	wantedAllBefore := c.wanted.All
	c.wanted = c.unionOfScopesLocked()

	wide := wantsClusterWide(c.wanted, c.streams[clusterWide] != nil)
	if c.fallback != nil && !wide {
		c.fallback.stop()
		c.fallback = nil
	}
	needed := c.wanted.Names
	if wide && c.fallback == nil {
		needed = sets.New(clusterWide)
	}

	// A cluster-wide stream discards the objects of unwanted namespaces. So when all namespaces become wanted, that
	// stream has to start again with a new list.
	widenedToAll := c.wanted.All && !wantedAllBefore
	for namespace := range c.streams {
		if !needed.Has(namespace) || namespace == clusterWide && widenedToAll {
			c.stopStreamLocked(namespace)
		}
	}
	for namespace := range needed {
		switch {
		case c.streams[namespace] != nil:
		case c.cluster.streamCount.Load() >= maxStreams:
			c.syncAgainLaterLocked()
		default:
			c.cluster.streamCount.Add(1)
			c.streams[namespace] = startStream(c, namespace)
		}
	}
	c.listed = c.listed.Intersection(c.wanted)
	c.objects.keepScope(c.wanted)
	c.syncCatchUpListsLocked()
	c.publishStatesLocked()
}

// syncAgainLaterLocked arranges another attempt to start the streams that the cluster has had no room for.
func (c *typeCache) syncAgainLaterLocked() {
	if c.willSyncAgain {
		return
	}
	c.willSyncAgain = true
	go func() {
		if backoff.Sleep(c.cluster.ctx, limitRetries.First, c.cluster.retrySignal()) {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.willSyncAgain = false
			c.syncStreamsLocked()
		}
	}()
}

// unionOfScopesLocked returns the namespaces that any subscriber wants. With a single subscriber, it shares that one's names.
func (c *typeCache) unionOfScopesLocked() Scope {
	all := Only()
	for s := range c.subscribers {
		all.All = all.All || s.scope.All
		if len(c.subscribers) == 1 {
			all.Names = s.scope.Names
		} else {
			maps.Copy(all.Names, s.scope.Names)
		}
	}
	return all
}

// stopStreamLocked stops a stream, and drops the objects that the stream kept current.
func (c *typeCache) stopStreamLocked(namespace string) {
	c.streams[namespace].stop()
	c.objects.counted.used.Add(-c.streams[namespace].schemaSize)
	delete(c.streams, namespace)
	c.cluster.streamCount.Add(-1)
	c.listed = c.listed.Without(scopeOfStream(namespace))
	c.objects.removeScope(scopeOfStream(namespace))
}

// scopeOfStream returns the namespaces that the stream for a namespace, or for clusterWide, can cover.
func scopeOfStream(namespace string) Scope {
	if namespace == clusterWide {
		return Scope{All: true}
	}
	return Only(namespace)
}

// wantedScope returns the namespaces whose objects some subscriber wants.
func (c *typeCache) wantedScope() Scope {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.wanted
}

// currentDemand returns what the subscribers want of the next watch event.
func (c *typeCache) currentDemand() demand {
	c.mu.Lock()
	defer c.mu.Unlock()
	wanted := demand{scope: c.wanted}
	for s := range c.subscribers {
		wanted.digests = wanted.digests || s.digests
	}
	return wanted
}

// ifRunning calls do with mu held, unless s has been stopped. The goroutines of a stream outlive its stop by a moment,
// and must not change the cache during that moment.
func (c *typeCache) ifRunning(s *stream, do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.streams[s.namespace] == s {
		do()
	}
}

// checkRoomLocked returns an error if the cluster would be too large with a list in place of the objects in its scope.
func (c *typeCache) checkRoomLocked(list *completeList) error {
	return c.objects.counted.check(list.size - c.objects.sizeOf(list.scope))
}

// applyListLocked replaces the objects of a stream with the result of the stream's list.
func (c *typeCache) applyListLocked(s *stream, list *completeList) {
	scope := list.scope.Intersection(c.wanted)
	if s.namespace == clusterWide {
		// The next watch starts where this list ends. A catch-up list that began earlier could be older than that,
		// and the changes in between would reach the cache from neither side.
		c.cancelCatchUpListsLocked()
		c.listed = Scope{}
	}
	c.objects.removeScope(scopeOfStream(s.namespace))
	for _, object := range list.objects {
		if scope.Has(object.Namespace) {
			c.objects.put(object)
		}
	}
	s.listed = true
	c.markListedLocked(scope, list.resourceVersion)
	c.syncCatchUpListsLocked()
	c.publishStatesLocked()
}

// markListedLocked records that the cache holds every object in scope, and delivers those objects to the subscribers.
func (c *typeCache) markListedLocked(scope Scope, resourceVersion string) {
	c.listed = c.listed.Union(scope)
	c.listVersion = resourceVersion
	for s := range c.subscribers {
		c.deliverListLocked(s, scope.Intersection(s.scope))
	}
}

// deliverListLocked hands a subscriber the cached objects in scope.
func (c *typeCache) deliverListLocked(s *Subscription, scope Scope) {
	if scope.Empty() {
		return
	}
	s.handler.Listed(scope, slices.Collect(c.objects.in(scope)), c.listVersion)
}

// applyEventLocked applies one watch event to the cache, and passes the event on to the subscribers of its namespace.
func (c *typeCache) applyEventLocked(operation WatchOperation, object *Object) {
	if !c.wanted.Has(object.Namespace) {
		return
	}
	c.cluster.eventCounts[slices.Index(operations[:], operation)].Add(1)
	if catchUp, ok := c.catchUpLists[object.Namespace]; ok {
		catchUp.seenByWatch.Insert(object.Name)
	}
	previous := c.objects.get(object.Namespace, object.Name)
	// A catch-up list can be ahead of the watch. The watch then brings versions that are older than the cached one.
	if previous != nil && isOlderVersion(object.ResourceVersion, previous.ResourceVersion) {
		return
	}
	object.follow(previous, operation)
	switch {
	case operation == Delete:
		c.objects.remove(object.Namespace, object.Name)
	case previous != nil && previous.NameOnly && object.NameOnly:
		c.objects.put(object)
		return
	case previous != nil && previous.UID == object.UID && previous.SameContent(object):
		// Only something that is not mirrored has changed, such as the status. The next event starts from this version.
		c.objects.put(object.sharingContentWith(previous))
		return
	default:
		c.objects.put(object)
	}
	for s := range c.subscribers {
		if s.scope.Has(object.Namespace) {
			s.handler.Changed(operation, object)
		}
	}
}

// isOlderVersion reports whether resourceVersion a comes before b. It returns false if the two cannot be compared,
// as with an aggregated API whose resourceVersions are not numbers.
func isOlderVersion(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

// publishStatesLocked calls StateChanged for each subscriber whose StreamState has changed.
func (c *typeCache) publishStatesLocked() {
	for s := range c.subscribers {
		if s.scope.Empty() {
			continue
		}
		if state := c.stateOfLocked(s.scope); !state.equal(s.state) {
			s.state = state
			s.handler.StateChanged(state)
		}
	}
}

// stateOfLocked derives the StreamState of a subscriber's scope from the streams that serve the scope.
func (c *typeCache) stateOfLocked(scope Scope) StreamState {
	state := StreamState{Live: Only(), Errors: map[string]error{}}
	wide := c.streams[clusterWide]
	if wide != nil && wide.err != nil {
		state.block(clusterWide, wide.err)
		return state
	}
	if wide == nil && c.fallback == nil && scope.All {
		state.block(clusterWide, errTooManyStreams)
		return state
	}
	if wide != nil && scope.All {
		state.Live.All = wide.watching
		state.Pending = !wide.watching
		return state
	}

	// The streams per namespace stand in for a forbidden cluster-wide stream only if every namespace is known by name.
	if c.fallback != nil && scope.All && !scope.NamesComplete {
		state.block(clusterWide, c.fallback.cause)
	}
	for namespace := range scope.Names {
		s := wide
		if s == nil {
			s = c.streams[namespace]
		}
		catchUp := c.catchUpLists[namespace]
		switch {
		case s == nil:
			state.block(namespace, errTooManyStreams)
		case s.err != nil:
			state.block(namespace, s.err)
		case catchUp != nil && catchUp.err != nil:
			state.block(namespace, catchUp.err)
		case s.watching && c.listed.Has(namespace):
			state.Live.Names.Insert(namespace)
		default:
			state.Pending = true
		}
	}
	if len(scope.Names) > 0 && len(state.Live.Names) == len(scope.Names) {
		// The state is kept, so it should share the names of the scope.
		state.Live.Names = scope.Names
	}
	return state
}

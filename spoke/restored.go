package spoke

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// contradictsLocked reports whether a list shows another past than the watch that has run up to position. An object that was
// deleted between that watch and the list gives the same answer, which costs only some lists.
func (c *typeCache) contradictsLocked(list *completeList, position string) bool {
	scope := list.scope.Intersection(c.listed)
	listed := sets.New[types.NamespacedName]()
	for _, object := range list.objects {
		listed.Insert(types.NamespacedName{Namespace: object.Namespace, Name: object.Name})
		if !scope.Has(object.Namespace) || isOlderVersion(position, object.ResourceVersion) {
			continue
		}
		cached := c.objects.get(object.Namespace, object.Name)
		if cached == nil || cached.ResourceVersion != object.ResourceVersion {
			return true
		}
	}
	for cached := range c.objects.in(scope) {
		if !listed.Has(types.NamespacedName{Namespace: cached.Namespace, Name: cached.Name}) {
			return true
		}
	}
	return false
}

// suspectRestore makes the streams that have postponed their lists list now, because another stream has seen signs that the
// cluster was restored from a backup.
func (c *Cluster) suspectRestore() {
	c.restoreSuspectedAt.Store(new(time.Now()))
	c.endWatches(func(s *stream) bool { return s.postponesList })
}

func (c *Cluster) suspectsRestoreSince(since time.Time) bool {
	at := c.restoreSuspectedAt.Load()
	return at != nil && at.After(since)
}

// endWatches ends the watches of the streams that match. match is called with the mutex of the stream's typeCache held.
func (c *Cluster) endWatches(match func(*stream) bool) {
	c.cachesMu.Lock()
	caches := slices.Collect(maps.Values(c.caches))
	c.cachesMu.Unlock()
	for _, cache := range caches {
		cache.mu.Lock()
		for _, s := range cache.streams {
			if match(s) {
				s.endWatchLocked()
			}
		}
		cache.mu.Unlock()
	}
}

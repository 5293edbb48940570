package flux

import (
	"context"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/internal/backoff"
)

// applyCount numbers the applies of all nodes on a cluster, in the order in which the hub has learnt of them.
//
// Each kind has its own watch, so Flux's report of an apply may arrive before the changes that the apply has made. After each
// apply the hub therefore asks the cluster for the newest resourceVersion among the objects of each kind of the inventory, and
// judges those objects only once their watch has got that far.
type applyCount int64

// catchUpState is how far the watch of one kind is known to have caught up with the applies.
type catchUpState struct {
	// currentAt is the last apply whose changes the cache is known to have.
	currentAt applyCount
	// unread has the namespaces in which the newest resourceVersion has yet to be asked for, and wanted wakes the asker.
	unread sets.Set[string]
	wanted backoff.Nudge
	// The cache has the changes of the apply awaited once version has reached awaitedVersion.
	awaited                 applyCount
	version, awaitedVersion uint64
	// readErr says why the last question to the cluster has failed.
	readErr error
}

// orderOf returns a resourceVersion as a number. Kubernetes guarantees that these grow within one resource.
func orderOf(resourceVersion string) uint64 {
	// An aggregated API server with other versions gets zero throughout, so its watch is never waited for.
	order, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return order
}

// requestCatchUp notes an apply of a node. The caller holds c.mu.
func (c *cache) requestCatchUp(t *tracker) {
	c.applies++
	t.apply = c.applies
	for _, part := range t.status.inventory {
		if k := c.kinds[part.kind]; k != nil {
			for _, key := range part.objects {
				k.unread.Insert(key.namespace)
			}
			k.wanted.Send()
			k.retry.Send()
		}
	}
}

// catchUp answers the requests to catch up, for as long as the watch of a kind lasts.
func (c *cache) catchUp(ctx context.Context, k *kindCache, resource schema.GroupVersionResource) {
	for failures := 0; ctx.Err() == nil; {
		namespaces, asked := c.takeUnread(k)
		if len(namespaces) == 0 {
			backoff.Sleep(ctx, time.Hour, k.wanted)
			continue
		}
		namespace := metav1.NamespaceAll
		if len(namespaces) == 1 {
			namespace = namespaces[0]
		}
		newest, err := c.clients.newestVersion(ctx, resource, namespace)
		if ctx.Err() != nil {
			// The next list covers these namespaces.
			return
		}
		c.update(func() {
			k.readErr = err
			if err == nil {
				k.awaited, k.awaitedVersion = max(k.awaited, asked), max(k.awaitedVersion, newest)
			} else {
				k.unread.Insert(namespaces...)
			}
			k.reach(k.version)
			c.judgeUsers(k)
		})
		failures++
		if err == nil {
			failures = 0
		}
		// The pause also gathers the applies of the many nodes that share a source into a few requests.
		backoff.Sleep(ctx, backoff.After(failures), nil)
	}
}

// takeUnread returns the namespaces to ask about, and the last apply that the answer covers.
func (c *cache) takeUnread(k *kindCache) ([]string, applyCount) {
	c.mu.Lock()
	defer c.mu.Unlock()
	namespaces := k.unread.UnsortedList()
	k.unread.Clear()
	return namespaces, c.applies
}

// reach notes that the watch has delivered everything up to a version. It reports whether the watch has caught up by that.
func (s *catchUpState) reach(version uint64) bool {
	s.version = version
	if s.awaited <= s.currentAt || version < s.awaitedVersion {
		return false
	}
	s.currentAt = s.awaited
	return true
}

// newestVersion returns the highest resourceVersion among the objects of a resource. Unlike the version of the list, that
// version belongs to an event, which a watch is certain to deliver.
func (c clients) newestVersion(ctx context.Context, resource schema.GroupVersionResource, namespace string) (newest uint64, _ error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	options := metav1.ListOptions{Limit: pageSize}
	for {
		page, err := c.metadata.Resource(resource).Namespace(namespace).List(ctx, options)
		if err != nil {
			return 0, err
		}
		for _, item := range page.Items {
			newest = max(newest, orderOf(item.ResourceVersion))
		}
		options.Continue = page.Continue
		if options.Continue == "" {
			return newest, nil
		}
	}
}

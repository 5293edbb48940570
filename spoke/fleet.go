package spoke

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
)

// Fleet holds the clusters that the provider has engaged, which are those that this replica is connected to.
// Fleet is a multicluster.Aware whose Engage never waits for a cluster.
type Fleet struct {
	changed func(cluster string)
	limits  Limits
	starts  *semaphore.Weighted

	mu       sync.Mutex
	clusters map[string]*Cluster
	// namespaces maps a cluster's name to the cache of its namespaces. The cache exists for as long as it has
	// readers, whether or not the cluster is engaged.
	namespaces map[string]*namespaceCache
	// readers maps the name of each caller of WatchNamespaces to the cache that the caller uses.
	readers map[string]*namespaceCache
}

// NewFleet returns an empty Fleet. The Fleet calls changed when a cluster's state or namespaces change, which includes
// its first probe, and when a cluster is disengaged. changed must not block.
func NewFleet(limits Limits, changed func(cluster string)) *Fleet {
	return &Fleet{
		limits:     limits,
		starts:     newStartQueue(),
		changed:    changed,
		clusters:   map[string]*Cluster{},
		namespaces: map[string]*namespaceCache{},
		readers:    map[string]*namespaceCache{},
	}
}

// Start implements manager.Runnable, and only waits for ctx to end. Each cluster stops by itself when the context that
// it was engaged with ends.
func (f *Fleet) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// Engage starts to probe a new cluster. For a cluster that is engaged already, Engage replaces the connection and keeps
// the subscriptions. The connection is used until ctx ends.
func (f *Fleet) Engage(ctx context.Context, clusterName multicluster.ClusterName, engaged cluster.Cluster) error {
	name := clusterName.String()
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("cluster", name))

	f.mu.Lock()
	defer f.mu.Unlock()
	c, known := f.clusters[name]
	if known && c.connection().cluster == engaged {
		return nil
	}
	if !known {
		// The Cluster outlives this connection if another connection replaces it, so only disengage may stop it.
		c = newCluster(context.WithoutCancel(ctx), f.limits, f.starts, func() { f.changed(name) })
	}
	conn, err := c.newConnection(ctx, engaged)
	if err != nil {
		return fmt.Errorf("connect to cluster %s: %w", name, err)
	}
	f.clusters[name] = c
	c.connect(conn)
	if cache, ok := f.namespaces[name]; ok && !known {
		cache.subscribe(c)
	}
	context.AfterFunc(ctx, func() { f.disengage(name, conn) })
	return nil
}

// disengage stops and forgets a cluster whose connection has ended. It does nothing if a newer connection has replaced
// that one.
func (f *Fleet) disengage(name string, conn *connection) {
	f.mu.Lock()
	defer f.mu.Unlock()
	c, ok := f.clusters[name]
	if !ok || c.connection() != conn {
		return
	}
	c.stop()
	delete(f.clusters, name)
	if cache, ok := f.namespaces[name]; ok {
		cache.disconnect()
	}
	f.changed(name)
}

// Get returns an engaged cluster.
func (f *Fleet) Get(name string) (*Cluster, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	c, ok := f.clusters[name]
	return c, ok
}

// Refresh probes a cluster and retries its blocked streams now. It does nothing for a cluster that is not engaged.
func (f *Fleet) Refresh(name string) {
	if c, ok := f.Get(name); ok {
		c.Refresh()
	}
}

// Namespaces returns what is known of a cluster's namespaces. Nothing is known unless some reader has asked for them
// with WatchNamespaces.
func (f *Fleet) Namespaces(name string) Namespaces {
	f.mu.Lock()
	defer f.mu.Unlock()
	if cache, ok := f.namespaces[name]; ok {
		return cache.snapshot()
	}
	return Namespaces{}
}

// WatchNamespaces watches the namespaces of the cluster with this name and ID on behalf of reader, which is any name
// that is unique to the caller. A reader watches one cluster at a time, until it calls UnwatchNamespaces.
func (f *Fleet) WatchNamespaces(reader, name, id string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if previous, ok := f.readers[reader]; ok && previous.clusterName != name {
		f.removeReader(reader)
	}
	cache, ok := f.namespaces[name]
	if !ok {
		cache = newNamespaceCache(name, func() { f.changed(name) })
		f.namespaces[name] = cache
	}
	f.readers[reader] = cache
	cache.readers.Insert(reader)
	if cache.clusterID != id {
		cache.setClusterID(id)
		if c, ok := f.clusters[name]; ok {
			cache.subscribe(c)
		}
	}
}

// UnwatchNamespaces undoes WatchNamespaces. The watch itself ends with its last reader.
func (f *Fleet) UnwatchNamespaces(reader string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.removeReader(reader)
}

// removeReader drops a reader, and its cache if no other reader uses that cache. The caller holds f.mu.
func (f *Fleet) removeReader(reader string) {
	cache, ok := f.readers[reader]
	if !ok {
		return
	}
	delete(f.readers, reader)
	cache.readers.Delete(reader)
	if cache.readers.Len() == 0 {
		cache.setClusterID("")
		delete(f.namespaces, cache.clusterName)
	}
}

package spoke

import (
	"context"
	"fmt"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
)

// Fleet holds the engaged clusters. It is a multicluster.Aware that never blocks.
type Fleet struct {
	changed func(cluster string)

	mu       sync.Mutex
	clusters map[string]*Cluster
	// namespaces outlive a cluster's engagement, for as long as they have readers. Both are by name.
	namespaces map[string]*namespaceCache
	readers    map[string]*namespaceCache
}

// NewFleet returns an empty Fleet. It calls changed, which must not block, when a cluster comes or goes,
// and when its state or its namespaces change.
func NewFleet(changed func(cluster string)) *Fleet {
	return &Fleet{
		changed:    changed,
		clusters:   map[string]*Cluster{},
		namespaces: map[string]*namespaceCache{},
		readers:    map[string]*namespaceCache{},
	}
}

// Start waits for ctx. The clusters end with the contexts that they were engaged with.
func (f *Fleet) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// Engage starts to probe a cluster, or gives a known one its new connection.
func (f *Fleet) Engage(ctx context.Context, clusterName multicluster.ClusterName, engaged cluster.Cluster) error {
	name := clusterName.String()
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("cluster", name))

	f.mu.Lock()
	defer f.mu.Unlock()
	c, known := f.clusters[name]
	if known && c.connection().cluster == engaged {
		return nil
	}
	conn, err := newConnection(ctx, engaged)
	if err != nil {
		return fmt.Errorf("connect to cluster %s: %w", name, err)
	}
	if !known {
		c = newCluster(context.WithoutCancel(ctx), func() { f.changed(name) })
		f.clusters[name] = c
	}
	c.connect(conn)
	if n, ok := f.namespaces[name]; ok && !known {
		n.follow(c)
	}
	context.AfterFunc(ctx, func() { f.disengage(name, conn) })
	return nil
}

// disengage ends a cluster, unless it has a newer connection.
func (f *Fleet) disengage(name string, conn *connection) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if c, ok := f.clusters[name]; ok && c.connection() == conn {
		c.stop()
		delete(f.clusters, name)
		if n, ok := f.namespaces[name]; ok {
			n.disconnect()
		}
		f.changed(name)
	}
}

// Get returns an engaged cluster.
func (f *Fleet) Get(name string) (*Cluster, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	c, ok := f.clusters[name]
	return c, ok
}

// Refresh probes a cluster now, if it is engaged.
func (f *Fleet) Refresh(name string) {
	if c, ok := f.Get(name); ok {
		c.Refresh()
	}
}

// Namespaces returns a cluster's namespaces, which are known while someone has called WatchNamespaces.
func (f *Fleet) Namespaces(name string) Namespaces {
	f.mu.Lock()
	defer f.mu.Unlock()
	if n, ok := f.namespaces[name]; ok {
		return n.snapshot()
	}
	return Namespaces{}
}

// WatchNamespaces keeps the namespaces of the cluster with this name and id known for as long as reader needs them.
func (f *Fleet) WatchNamespaces(reader, name, id string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if n, ok := f.readers[reader]; ok && n.name != name {
		f.release(reader)
	}
	n, ok := f.namespaces[name]
	if !ok {
		n = newNamespaceCache(name, func() { f.changed(name) })
		f.namespaces[name] = n
	}
	f.readers[reader] = n
	n.readers.Insert(reader)
	if n.clusterID != id {
		n.identify(id)
		if c, ok := f.clusters[name]; ok {
			n.follow(c)
		}
	}
}

// UnwatchNamespaces undoes WatchNamespaces.
func (f *Fleet) UnwatchNamespaces(reader string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.release(reader)
}

func (f *Fleet) release(reader string) {
	n, ok := f.readers[reader]
	if !ok {
		return
	}
	delete(f.readers, reader)
	if n.readers.Delete(reader).Len() == 0 {
		n.identify("")
		delete(f.namespaces, n.name)
	}
}

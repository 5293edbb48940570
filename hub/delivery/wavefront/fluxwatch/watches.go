// Package fluxwatch keeps a watch on Flux's objects on each cluster that a Wavefront needs, across reconnections.
// No method waits for a cluster.
package fluxwatch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/flux"
)

// retryInterval is the pause after a failed attempt to start a watch.
const retryInterval = 2 * time.Second

// Watches keeps one flux.Watch for each reachable cluster. All Wavefronts share these watches.
type Watches struct {
	lifetime context.Context
	// fence wraps a transport so that it refuses writes once this replica has lost its lease.
	fence func(http.RoundTripper) http.RoundTripper
	// changed is called whenever the result of Snapshot may have changed for any cluster.
	changed func()

	// mu guards clusters, and the watch and err of each cluster.
	mu       sync.Mutex
	clusters map[string]*watchedCluster
}

// watchedCluster is a cluster whose watch has been started, or is being started.
type watchedCluster struct {
	destination release.Destination
	stop        context.CancelFunc
	// watch and err are the outcome of the last attempt to connect. Both are nil until the first attempt has ended.
	watch *flux.Watch
	err   error
}

// New returns Watches that watch no cluster yet. Their goroutines end with lifetime.
func New(lifetime context.Context, fence func(http.RoundTripper) http.RoundTripper, changed func()) *Watches {
	return &Watches{lifetime: lifetime, fence: fence, changed: changed, clusters: map[string]*watchedCluster{}}
}

// Sync starts and stops watches so that exactly the given clusters are watched. The map is keyed by cluster name.
func (w *Watches) Sync(wanted map[string]release.Destination) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, c := range w.clusters {
		if wanted[name] != c.destination {
			c.stop()
			delete(w.clusters, name)
		}
	}
	for name, destination := range wanted {
		if w.clusters[name] == nil {
			ctx, stop := context.WithCancel(w.lifetime)
			w.clusters[name] = &watchedCluster{destination: destination, stop: stop}
			go w.run(ctx, w.clusters[name])
		}
	}
}

// StopAll stops every watch.
func (w *Watches) StopAll() { w.Sync(map[string]release.Destination{}) }

// run tries to start a cluster's watch until that succeeds or ctx ends.
func (w *Watches) run(ctx context.Context, c *watchedCluster) {
	for {
		watch, err := w.start(ctx, c.destination)
		w.setOutcome(c, watch, err)
		if err == nil || !backoff.Sleep(ctx, retryInterval, nil) {
			return
		}
	}
}

// start starts a watch that follows the cluster's current connection. After a renewal of the credential the watch resumes where
// it was, so the renewal is no gap in what is known of the cluster's health.
func (w *Watches) start(ctx context.Context, destination release.Destination) (*flux.Watch, error) {
	config, transport, err := destination.Cluster.FollowingTransport(ctx, destination.ClusterID, w.fence)
	if err != nil {
		return nil, err
	}
	return flux.NewWatch(ctx, config.Host, transport, w.changed)
}

// setOutcome records an attempt to connect, which has produced either a watch or an error.
func (w *Watches) setOutcome(c *watchedCluster, watch *flux.Watch, err error) {
	if err != nil {
		err = fmt.Errorf("cannot reach the cluster: %s", phrase.Cause(err))
	}
	w.mu.Lock()
	c.watch, c.err = watch, err
	w.mu.Unlock()
	w.changed()
}

// get returns the watch of a cluster. Both results are nil while the first attempt to connect is under way.
func (w *Watches) get(cluster string) (*flux.Watch, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	c := w.clusters[cluster]
	if c == nil {
		// The reconcile of another Wavefront has just found the cluster unreachable.
		return nil, errors.New("the cluster is not watched")
	}
	return c.watch, c.err
}

// Snapshot returns the state of Flux on a cluster. listed is false, with no error, until the cluster has answered.
func (w *Watches) Snapshot(cluster string) (_ flux.Snapshot, listed bool, _ error) {
	watch, err := w.get(cluster)
	if watch == nil {
		return flux.Snapshot{}, false, err
	}
	return watch.Snapshot()
}

// Submit passes writes to a cluster's watch. If the cluster has no watch now, the writes are dropped, and a later
// reconcile decides them again.
func (w *Watches) Submit(cluster string, writes []flux.PinWrite, written func(flux.PinWrite)) {
	if watch, _ := w.get(cluster); watch != nil {
		watch.Submit(writes, written)
	}
}

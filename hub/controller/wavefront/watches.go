package wavefront

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/flux"
)

// A cluster's connection may be replaced, and is looked at this often. That takes no request.
const reachInterval = 2 * time.Second

// watches has one on Flux for each cluster that can be reached. All Wavefronts share them.
type watches struct {
	lifetime context.Context
	courier  *release.Courier
	changed  func()

	mu       sync.Mutex
	clusters map[string]*watched
}

type watched struct {
	to   release.Destination
	stop context.CancelFunc
	// watch is nil while there is an err.
	watch *flux.Watch
	err   error
}

// keep starts and ends watches, so that there is one for each of these clusters.
func (w *watches) keep(wanted map[string]release.Destination) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, c := range w.clusters {
		if wanted[name] != c.to {
			c.stop()
			delete(w.clusters, name)
		}
	}
	for name, to := range wanted {
		if w.clusters[name] == nil {
			ctx, stop := context.WithCancel(w.lifetime)
			w.clusters[name] = &watched{to: to, stop: stop, err: flux.ErrNotListed}
			go w.run(ctx, w.clusters[name])
		}
	}
}

func (w *watches) run(ctx context.Context, c *watched) {
	var (
		current *rest.Config
		end     = func() {}
	)
	for ; ctx.Err() == nil; backoff.Sleep(ctx, reachInterval, nil) {
		if current != nil && c.to.Cluster.Uses(current) {
			continue
		}
		end()
		config, transport, err := c.to.Cluster.Reach(ctx, c.to.ClusterID)
		var watch *flux.Watch
		current = nil
		if err == nil {
			connected, cancel := context.WithCancel(ctx)
			current, end = config, cancel
			watch, err = flux.NewWatch(connected, config.Host, w.courier.Fence(transport), w.changed)
		}
		if err != nil {
			watch, err = nil, fmt.Errorf("cannot reach it: %s", phrase.Cause(err))
		}
		w.mu.Lock()
		c.watch, c.err = watch, err
		w.mu.Unlock()
		w.changed()
	}
	end()
}

func (w *watches) get(cluster string) (*flux.Watch, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if c := w.clusters[cluster]; c != nil {
		return c.watch, c.err
	}
	return nil, errors.New("it is not watched")
}

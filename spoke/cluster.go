package spoke

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// State is what the latest probe found. What a failed probe could not read stays as it was.
type State struct {
	// Probed is false until the first probe has ended.
	Probed bool
	// Err says why the cluster is unreachable.
	Err error
	// ID identifies the cluster that answered last.
	ID      string
	Version string
	// Catalog is nil until the first discovery.
	Catalog *Catalog
	Nodes   NodeSummary
	// Panicked names the work that has panicked lately, if any.
	Panicked string
}

// Is reports whether the cluster has answered, and is the one with this id.
func (s State) Is(id string) bool {
	return id != "" && s.Catalog != nil && !DifferentClusters(id, s.ID)
}

// Cluster is one member cluster.
type Cluster struct {
	ctx         context.Context
	stop        context.CancelFunc
	changed     func()
	eventCounts [len(operations)]atomic.Uint64

	mu    sync.Mutex
	conn  *connection
	state State
	// retry is closed, and replaced, whenever a failed request deserves another try at once.
	retry chan struct{}
	// calm ends State.Panicked.
	calm *time.Timer

	cachesMu sync.Mutex
	caches   map[typeCacheKey]*typeCache
}

func newCluster(ctx context.Context, changed func()) *Cluster {
	c := &Cluster{changed: changed, retry: make(chan struct{}), caches: map[typeCacheKey]*typeCache{}}
	c.ctx, c.stop = context.WithCancel(ctx)
	return c
}

// State returns what the latest probe found.
func (c *Cluster) State() State {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

// Refresh probes the cluster and retries its blocked streams now.
func (c *Cluster) Refresh() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conn.probeNow.Send()
	c.retryNow()
}

func (c *Cluster) connect(conn *connection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conn, conn.guard = conn, c.Guard
	c.retryNow()
	go c.probe(conn)
}

func (c *Cluster) connection() *connection {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.conn
}

func (c *Cluster) retryNow() {
	close(c.retry)
	c.retry = make(chan struct{})
}

func (c *Cluster) retrySignal() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.retry
}

// update changes the state, unless conn has been replaced.
func (c *Cluster) update(conn *connection, change func(*State)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != conn || conn.ctx.Err() != nil {
		return
	}
	before := c.state
	change(&c.state)
	if sameError(before.Err, c.state.Err) {
		c.state.Err = before.Err
	}
	if c.state != before {
		c.retryNow()
		c.changed()
	}
}

var errOtherCluster = errors.New("another cluster answers at this address")

// reach returns the connection if the cluster with this id answers on it. While the probe fails it sends nothing.
func (c *Cluster) reach(ctx context.Context, id string) (*connection, error) {
	c.mu.Lock()
	conn, state := c.conn, c.state
	c.mu.Unlock()
	if state.Err != nil {
		return nil, state.Err
	}
	answered, err := conn.identify(ctx)
	if err != nil {
		conn.probeNow.Send()
		return nil, err
	}
	c.update(conn, func(s *State) { s.ID = answered })
	if DifferentClusters(id, answered) {
		return nil, errOtherCluster
	}
	return conn, nil
}

func sameError(a, b error) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return a.Error() == b.Error()
}

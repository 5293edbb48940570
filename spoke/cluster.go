package spoke

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// ClusterState is what the probe has found out about a cluster. A failed probe sets Err, and leaves the ID, the version, the
// catalog and the nodes as they were last seen.
type ClusterState struct {
	// Probed is false until the first probe has ended.
	Probed bool
	// Err says why the latest probe could not reach the cluster. It is nil after a successful probe.
	Err error
	// ID identifies the cluster that answered last: the UID of its kube-system namespace, or else a fingerprint.
	ID string
	// Version is the Kubernetes version of the API server.
	Version string
	// Catalog lists the cluster's types. It is nil until the first successful probe.
	Catalog *Catalog
	Nodes   NodeSummary
	// Panicked describes the work for this cluster that has panicked recently, such as "probing". It is usually empty.
	Panicked string
}

// AnsweredAs reports whether the cluster has answered a probe, and nothing shows it to be another than the cluster with this ID.
func (s ClusterState) AnsweredAs(id string) bool {
	return id != "" && s.Catalog != nil && !DifferentClusters(id, s.ID)
}

// Cluster is one member cluster: its current connection, the state that its probe reports, and its cached objects.
// A Cluster lasts from the first engagement to the last, across any number of connections.
type Cluster struct {
	ctx     context.Context
	stop    context.CancelFunc
	changed func()
	// eventCounts counts the watch events for the metrics, in the order of operations.
	eventCounts [len(operations)]atomic.Uint64
	lastAnswer  atomic.Pointer[time.Time]
	// restoreSuspectedAt is when a stream has last seen signs of a restore from a backup.
	restoreSuspectedAt atomic.Pointer[time.Time]

	memory      *memoryBudget
	streamCount atomic.Int64
	// listProgress grows with each item and each page that a list receives.
	listProgress atomic.Uint64
	definitions  definitionWatches

	// starting holds the streams that wait in startQueue, and checkingID those that wait for a check of the cluster's ID.
	startQueue  *semaphore.Weighted
	starting    batcher[*startingLists]
	checkingID  batcher[identifiedConnection]
	idCheckedAt atomic.Pointer[time.Time]
	// inStartQueue is full while a batch of streams waits in startQueue, or holds room there.
	inStartQueue chan struct{}
	// waitsForOthers is true while the lists of other clusters leave no room in startQueue.
	waitsForOthers atomic.Bool
	// The streams take listSlots to list, and watchSlots to open a watch.
	listSlots, watchSlots requestSlots

	mu    sync.Mutex
	conn  *connection
	state ClusterState
	// retry is closed, and replaced by a new channel, to wake everything that pauses after a failed request.
	retry chan struct{}
	// panicExpiry clears state.Panicked when no work has panicked for a while.
	panicExpiry *time.Timer

	cachesMu sync.Mutex
	caches   map[typeCacheKey]*typeCache
}

func newCluster(ctx context.Context, limits Limits, starts *semaphore.Weighted, changed func()) *Cluster {
	c := &Cluster{
		changed: changed, memory: newMemoryBudget(limits), startQueue: starts, inStartQueue: make(chan struct{}, 1),
		listSlots: newRequestSlots(), watchSlots: newRequestSlots(),
		retry: make(chan struct{}), caches: map[typeCacheKey]*typeCache{},
	}
	c.ctx, c.stop = context.WithCancel(ctx)
	return c
}

// State returns what the probe has found out so far. It makes no request.
func (c *Cluster) State() ClusterState {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

// Refresh makes the probe run, and the blocked streams try again, without waiting for their pauses to end.
func (c *Cluster) Refresh() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conn.probeNow.Send()
	c.retryNow()
}

// connect makes conn the cluster's connection, and starts a probe that runs until conn ends.
func (c *Cluster) connect(conn *connection) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conn = conn
	c.retryNow()
	go c.probe(conn)
}

func (c *Cluster) connection() *connection {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.conn
}

// retryNow wakes everything that waits on retrySignal. The caller holds c.mu.
func (c *Cluster) retryNow() {
	close(c.retry)
	c.retry = make(chan struct{})
}

// retrySignal returns a channel that closes when a failed request may succeed: after a new connection, a change of the
// state, or a Refresh. Get the channel before making the request, so that a signal during the request is not lost.
func (c *Cluster) retrySignal() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.retry
}

// updateState applies what was learnt on conn to the state, and announces the change if there is one.
// It ignores a connection that has ended or has been replaced.
func (c *Cluster) updateState(conn *connection, change func(*ClusterState)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != conn || conn.ctx.Err() != nil {
		return
	}
	before := c.state
	change(&c.state)
	// Errors compare by identity, so keep the old value when a failure only repeats.
	if sameMessage(before.Err, c.state.Err) {
		c.state.Err = before.Err
	}
	if c.state != before {
		c.retryNow()
		c.changed()
	}
}

var errOtherCluster = errors.New("another cluster answers at this address")

// verifiedConnection returns the current connection, after checking that the cluster with this ID answers on it.
// While the probe is failing, verifiedConnection returns the probe's error and sends no request.
func (c *Cluster) verifiedConnection(ctx context.Context, id string) (*connection, error) {
	answer, err := c.identifyConnection(ctx)
	if err != nil {
		return nil, err
	}
	return answer.verify(id)
}

// identifiedConnection is a connection with the ID of the cluster that has just answered on it.
type identifiedConnection struct {
	conn *connection
	id   string
}

func (i identifiedConnection) verify(id string) (*connection, error) {
	if DifferentClusters(id, i.id) {
		return nil, errOtherCluster
	}
	return i.conn, nil
}

func (c *Cluster) identifyConnection(ctx context.Context) (identifiedConnection, error) {
	c.mu.Lock()
	conn := c.conn
	probeErr := c.state.Err
	c.mu.Unlock()
	if probeErr != nil {
		return identifiedConnection{}, probeErr
	}
	id, err := conn.clusterID(ctx)
	if err != nil {
		conn.probeNow.Send()
		return identifiedConnection{}, err
	}
	c.updateState(conn, func(s *ClusterState) { s.ID = id })
	return identifiedConnection{conn: conn, id: id}, nil
}

package shard

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	coordinationapi "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection"

	"tideway.dev/tideway/internal/backoff"
)

var (
	leases  = coordinationapi.Resource("leases")
	errDown = errors.New("connection refused")
)

// apiServer stores one lease. It is for tests under synctest.
type apiServer struct {
	mu      sync.Mutex
	lease   *coordinationapi.Lease
	version int
}

func (s *apiServer) stored() *coordinationapi.Lease {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lease.DeepCopy()
}

func (s *apiServer) replace(lease *coordinationapi.Lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lease = lease
}

// connection is one replica's way to the apiServer.
type connection struct {
	coordinationv1.LeaseInterface
	server *apiServer
	// readErr and writeErr are guarded by the server's mutex.
	readErr, writeErr error
}

func (c *connection) fail(reads, writes error) {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	c.readErr, c.writeErr = reads, writes
}

func (c *connection) cut() { c.fail(errDown, errDown) }

func (c *connection) restore() { c.fail(nil, nil) }

func (c *connection) Get(_ context.Context, name string, _ metav1.GetOptions) (*coordinationapi.Lease, error) {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	if c.readErr != nil {
		return nil, c.readErr
	}
	if c.server.lease == nil {
		return nil, apierrors.NewNotFound(leases, name)
	}
	return c.server.lease.DeepCopy(), nil
}

func (c *connection) Create(ctx context.Context, lease *coordinationapi.Lease, _ metav1.CreateOptions) (*coordinationapi.Lease, error) {
	return c.Update(ctx, lease, metav1.UpdateOptions{})
}

func (c *connection) Update(_ context.Context, lease *coordinationapi.Lease, _ metav1.UpdateOptions) (*coordinationapi.Lease, error) {
	s := c.server
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.writeErr != nil {
		return nil, c.writeErr
	}
	if s.lease == nil && lease.ResourceVersion != "" || s.lease != nil && s.lease.ResourceVersion != lease.ResourceVersion {
		return nil, apierrors.NewConflict(leases, lease.Name, errors.New("modified"))
	}
	s.version++
	s.lease = lease.DeepCopy()
	s.lease.ResourceVersion = strconv.Itoa(s.version)
	return s.lease.DeepCopy(), nil
}

// catchUpTime is how long a replica takes to catch up after a lapse.
const catchUpTime = 4 * time.Second

// replica is a hub process, reduced to its work on the lease.
type replica struct {
	*connection
	heartbeat *Heartbeat
	// lease is nil without leader election.
	lease   *Lease
	deposed atomic.Bool
	// stopWatching begins a shutdown, and exit ends it.
	stopWatching, exit context.CancelFunc
}

func (s *apiServer) newReplica(t *testing.T) (r *replica, running, watching context.Context) {
	t.Helper()
	r = &replica{connection: &connection{server: s}}
	r.heartbeat = &Heartbeat{leases: r.connection, name: Default.LeaseName()}
	running, r.exit = context.WithCancel(logr.NewContext(t.Context(), logr.Discard()))
	watching, r.stopWatching = context.WithCancel(running)
	return r, running, watching
}

// startAlone starts a hub without leader election.
func (s *apiServer) startAlone(t *testing.T) *replica {
	t.Helper()
	r, _, watching := s.newReplica(t)
	go r.heartbeat.Run(watching)
	time.Sleep(time.Millisecond)
	return r
}

// startElector starts a replica with client-go's elector, which is set up as in the hub.
func (s *apiServer) startElector(t *testing.T) *replica {
	t.Helper()
	r, running, watching := s.newReplica(t)
	r.lease = NewLease(r.heartbeat, "10.0.0.1:9443")
	lead := func(context.Context) {
		err := r.lease.Lead(watching, func(ctx context.Context) { backoff.Sleep(ctx, catchUpTime, nil) })
		r.deposed.Store(errors.Is(err, ErrDeposed))
	}
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: r.lease, LeaseDuration: ElectorLeaseDuration, RenewDeadline: ElectorRenewDeadline, RetryPeriod: RetryPeriod,
		ReleaseOnCancel: true, Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: lead, OnStoppedLeading: func() {}},
	})
	require.NoError(t, err)
	go elector.Run(running)
	time.Sleep(time.Millisecond)
	return r
}

func (r *replica) crash() {
	r.cut()
	r.exit()
}

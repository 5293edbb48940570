package shard

import (
	"context"
	"fmt"
	"sync"
	"time"

	coordinationapi "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/internal/backoff"
)

// WatchingAnnotation on a shard's lease holds the latest time at which a hub is known to have watched the shard's clusters.
// The lease's renewTime cannot serve for that, because a hub that is stopping renews the lease while it pushes.
const WatchingAnnotation = "tideway.dev/watching-at"

const (
	// settleTime is how long the annotation stands still after the hub has started, or has failed to write the lease.
	// The hub needs that time to store, in the statuses, the gap before its start and the changes that it has held.
	// If the hub ends before that, the next hub has to find the old time.
	settleTime = 3 * time.Second
	// beatInterval is the pause between two writes without leader election.
	beatInterval = 2 * time.Second
)

// Heartbeat records on a shard's lease that the hub is watching its clusters, and tells when the previous hub last did so.
// With leader election, the Lease's renewals carry the heartbeat. Without leader election, Run writes it.
type Heartbeat struct {
	leases coordinationv1.LeaseInterface
	name   string

	mu sync.Mutex
	// lastRun is nil until the previous hub's time has been read.
	lastRun *time.Time
	// watching ends when the hub's watches end. It is nil before they start.
	watching context.Context
	// steadySince is the start of the unbroken series of successful writes since the watches started, or zero.
	steadySince time.Time
}

// NewHeartbeat returns the heartbeat of a shard whose hub runs in namespace.
func NewHeartbeat(config *rest.Config, namespace string, shard Name) (*Heartbeat, error) {
	config = rest.CopyConfig(config)
	config.Timeout = RenewDeadline / 2
	client, err := coordinationv1.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("create a client for the lease: %w", err)
	}
	return &Heartbeat{leases: client.Leases(namespace), name: shard.LeaseName()}, nil
}

// LastRun returns a time at which the previous hub of this shard was still watching its clusters, or zero if that is not
// known. Its first answer without an error holds for the life of the process. Only the leader may call it.
func (h *Heartbeat) LastRun(ctx context.Context) (time.Time, error) {
	h.mu.Lock()
	lastRun := h.lastRun
	h.mu.Unlock()
	if lastRun != nil {
		return *lastRun, nil
	}
	lease, err := h.read(ctx)
	if apierrors.IsForbidden(err) {
		// A hub without leader election may have been given no rights to leases.
		return h.remember(h.newLease()), nil
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("read the lease %s: %w", h.name, err)
	}
	return h.remember(lease), nil
}

// LastRunOf returns the latest time at which the hub of another shard is known to have been watching, or zero.
func (h *Heartbeat) LastRunOf(ctx context.Context, other Name) (time.Time, error) {
	lease, err := h.leases.Get(ctx, other.LeaseName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return time.Time{}, nil
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("read the lease %s: %w", other.LeaseName(), err)
	}
	// An annotation that is missing or malformed gives the zero time.
	lastRun, _ := time.Parse(time.RFC3339Nano, lease.Annotations[WatchingAnnotation])
	return lastRun, nil
}

// Run writes the heartbeat of a hub without leader election, until ctx ends together with the hub's watches. It leaves the
// lease's spec alone, so the shard does not count as Abandoned afterwards. A failure is logged, and does not stop the hub.
func (h *Heartbeat) Run(ctx context.Context) {
	h.start(ctx)
	var (
		lease   *coordinationapi.Lease
		failing bool
	)
	for ctx.Err() == nil {
		var err error
		if lease == nil {
			lease, err = h.read(ctx)
		}
		if err == nil {
			lease, err = h.write(ctx, lease)
		}
		if err != nil && !failing && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot record on the lease that the hub runs, so the next gap will begin too early")
		}
		failing = err != nil
		backoff.Sleep(ctx, beatInterval, nil)
	}
}

func (h *Heartbeat) start(watching context.Context) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.watching, h.steadySince = watching, time.Now()
}

// interrupt makes the annotation stand still until settleTime after the next successful write.
func (h *Heartbeat) interrupt() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.steadySince = time.Time{}
}

func (h *Heartbeat) newLease() *coordinationapi.Lease {
	return &coordinationapi.Lease{ObjectMeta: metav1.ObjectMeta{Name: h.name}}
}

// read returns the stored lease, or a new lease if there is none.
func (h *Heartbeat) read(ctx context.Context) (*coordinationapi.Lease, error) {
	lease, err := h.leases.Get(ctx, h.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return h.newLease(), nil
	}
	if err != nil {
		return nil, err
	}
	return lease, nil
}

// write creates or updates the lease, with the present time in the annotation if the hub has settled.
func (h *Heartbeat) write(ctx context.Context, lease *coordinationapi.Lease) (written *coordinationapi.Lease, err error) {
	before := lease.DeepCopy()
	// Read the clock first, so that the time cannot be later than the end of the watches.
	now := time.Now()
	if h.settled() {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, WatchingAnnotation, now.UTC().Format(time.RFC3339Nano))
	}
	if lease.ResourceVersion == "" {
		written, err = h.leases.Create(ctx, lease, metav1.CreateOptions{})
	} else {
		written, err = h.leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if err != nil {
		h.interrupt()
		return nil, err
	}
	h.remember(before)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.steadySince.IsZero() {
		h.steadySince = time.Now()
	}
	return written, nil
}

// settled reports whether the hub is watching, has read the previous hub's time, and has written steadily for settleTime.
func (h *Heartbeat) settled() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	watching := h.watching != nil && h.watching.Err() == nil
	return watching && h.lastRun != nil && !h.steadySince.IsZero() && time.Since(h.steadySince) >= settleTime
}

// remember takes the previous hub's time from a lease, unless that time is known already, and returns the time.
func (h *Heartbeat) remember(lease *coordinationapi.Lease) time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lastRun == nil {
		// An annotation that is missing or malformed gives the zero time.
		lastRun, _ := time.Parse(time.RFC3339Nano, lease.Annotations[WatchingAnnotation])
		if lastRun.After(time.Now()) {
			// The previous hub's clock was ahead, by an amount that is not known.
			lastRun = time.Time{}
		}
		h.lastRun = &lastRun
	}
	return *h.lastRun
}

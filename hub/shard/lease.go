package shard

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	coordinationapi "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// The timing of leader election. A standby polls the lease, so it sees the last renewal and the expiry each up to
// 2.2 retry periods late. It therefore takes over within 17 seconds.
const (
	LeaseDuration = 12 * time.Second
	RenewDeadline = 8 * time.Second
	RetryPeriod   = time.Second
)

// Lease is a shard's lock for leader election, which remembers when this replica last renewed it.
type Lease struct {
	*resourcelock.LeaseLock
	renewed atomic.Pointer[time.Time]
	// deposed is set for good once another replica may have led. If this replica led again, it would push old
	// changes over the newer ones of its successor.
	deposed atomic.Bool
}

// LeaseName returns the name of the shard's lease, in the hub's namespace.
func (n Name) LeaseName() string { return "tideway-" + string(n) }

// NewLease returns the lease of a shard. The lease publishes address, which may be empty, so that other replicas can
// forward requests to the leader's gateway.
func NewLease(config *rest.Config, namespace string, shard Name, address string) (*Lease, error) {
	config = rest.CopyConfig(config)
	config.Timeout = RenewDeadline / 2
	client, err := coordinationv1.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("create a client for the lease: %w", err)
	}
	host, _ := os.Hostname()
	return &Lease{LeaseLock: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: shard.LeaseName()},
		Client:     client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: strings.TrimSuffix(host+"_"+rand.String(8)+"@"+address, "@")},
	}}, nil
}

// Create implements resourcelock.Interface.
func (l *Lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.LeaseLock.Create)
}

// Update implements resourcelock.Interface.
func (l *Lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.LeaseLock.Update)
}

// write stores a record, and notes the time if that has renewed the lease for this replica.
func (l *Lease) write(ctx context.Context, record resourcelock.LeaderElectionRecord, store func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	started := time.Now()
	if record.HolderIdentity != l.Identity() {
		l.renewed.Store(nil)
		return store(ctx, record)
	}
	if l.deposed.Load() {
		return errors.New("another replica has led since this one did")
	}
	err := store(ctx, record)
	if err == nil {
		l.renewed.Store(&started)
	}
	return err
}

// Get implements resourcelock.Interface.
func (l *Lease) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.LeaseLock.Get(ctx)
	// A deleted lease does not show whether another replica had taken over, so assume that once the renewal is overdue.
	lost := err == nil && record.HolderIdentity != l.Identity() || apierrors.IsNotFound(err) && !l.Held()
	if lost {
		lastRenewal := l.renewed.Swap(nil)
		if lastRenewal != nil {
			l.deposed.Store(true)
		}
	}
	return record, raw, err
}

// Held reports whether this replica has renewed the lease so recently that no other replica can have taken over.
// client-go's leader election notices a loss too late after a pause of the process, and while it releases the lease.
func (l *Lease) Held() bool {
	renewed := l.renewed.Load()
	return renewed != nil && time.Since(*renewed) < RenewDeadline
}

// LeaderAddress returns the address of the gateway of a shard's leader, or "" if that is not known.
func (l *Lease) LeaderAddress(ctx context.Context, shard Name) (string, error) {
	lease, err := l.Client.Leases(l.LeaseMeta.Namespace).Get(ctx, shard.LeaseName(), metav1.GetOptions{})
	if err != nil || lease.Spec.HolderIdentity == nil {
		return "", err
	}
	_, address, _ := strings.Cut(*lease.Spec.HolderIdentity, "@")
	return address, nil
}

// abandonedAfter is long enough for any standby to have taken a lease over, even if the clocks differ a little.
const abandonedAfter = time.Minute

// Abandoned reports whether nobody runs the shard whose lease this is.
func Abandoned(lease *coordinationapi.Lease) bool {
	return lease.Spec.RenewTime != nil && time.Since(lease.Spec.RenewTime.Time) > abandonedAfter
}

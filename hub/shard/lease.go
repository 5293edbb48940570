package shard

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	coordinationapi "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/internal/backoff"
)

// The timing of leader election. A standby polls the lease, so it sees the last renewal and the expiry each up to
// 2.2 retry periods late. It therefore takes over within 17 seconds.
const (
	LeaseDuration = 12 * time.Second
	RenewDeadline = 8 * time.Second
	RetryPeriod   = time.Second
)

// These timings are for client-go's elector, which gives up for good when its renew deadline passes. They keep the elector
// renewing through an outage of any length. The Lease stores LeaseDuration in their place, and applies RenewDeadline itself.
const (
	ElectorRenewDeadline = 50 * 365 * 24 * time.Hour
	ElectorLeaseDuration = ElectorRenewDeadline + time.Hour
)

// maxReadPause is the longest time between two reads in which a standby still counts as having watched the lease.
// A shorter outage leaves the leader time to renew the lease before it expires.
const maxReadPause = 5 * time.Second

// ErrDeposed ends a leader that another replica has replaced, or may have replaced.
var ErrDeposed = errors.New("leader election lost: another replica may have led since this one last renewed its lease")

// Lease is a shard's lock for leader election.
//
// A leader that cannot renew the lease stops writing, but stays the leader until it reads that the lease has changed hands.
// A standby takes over only after it has itself watched the lease go unrenewed for LeaseDuration.
type Lease struct {
	heartbeat *Heartbeat
	identity  string
	// changed wakes Lead after a lapse, and when this replica is deposed.
	changed backoff.Nudge
	// addresses maps the name of each shard's lease to the leader's address, as it was last read.
	addresses sync.Map

	// Only the elector's goroutine uses the following fields.

	// stored is the lease as it was last read or written.
	stored *coordinationapi.Lease
	readAt time.Time
	// blindSpells counts the times at which this replica could not tell whether the leader was able to renew the lease.
	blindSpells int

	mu sync.Mutex
	// renewed is when the last successful renewal was sent. It is zero unless this replica is the leader.
	renewed time.Time
	// lapses counts the renewals that came after RenewDeadline, and caughtUp the lapses after which Lead has caught up.
	lapses, caughtUp int
	// deposed is set for good once another replica may have led. If this replica led again, it would push old
	// changes over the newer ones of its successor.
	deposed bool
}

var _ resourcelock.Interface = (*Lease)(nil)

// LeaseName returns the name of the shard's lease, in the hub's namespace.
func (n Name) LeaseName() string { return "tideway-" + string(n) }

// NewLease returns the lease of a heartbeat's shard. Its renewals carry the heartbeat. The lease publishes address, which
// may be empty, so that other replicas can forward requests to the leader's gateway.
func NewLease(heartbeat *Heartbeat, address string) *Lease {
	host, _ := os.Hostname()
	identity := strings.TrimSuffix(host+"_"+rand.String(8)+"@"+address, "@")
	return &Lease{heartbeat: heartbeat, identity: identity, changed: backoff.NewNudge()}
}

// Lead runs on the elected replica for as long as the hub watches its clusters. It returns ErrDeposed if that replica has to exit.
//
// After a lapse, the hub's caches may lack what has happened during the lapse. Lead then calls catchUp, and Held stays false
// until catchUp has returned.
func (l *Lease) Lead(ctx context.Context, catchUp func(context.Context)) error {
	l.heartbeat.start(ctx)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-l.changed:
		}
		l.mu.Lock()
		deposed, lapses := l.deposed, l.lapses
		l.mu.Unlock()
		if deposed {
			return ErrDeposed
		}
		go l.resume(ctx, lapses, catchUp)
	}
}

// resume lets the leader write again once it has caught up after a lapse.
func (l *Lease) resume(ctx context.Context, lapse int, catchUp func(context.Context)) {
	catchUp(ctx)
	if ctx.Err() != nil {
		return
	}
	l.mu.Lock()
	l.caughtUp = max(l.caughtUp, lapse)
	l.mu.Unlock()
	log.FromContext(ctx).Info("The lease had lapsed, and no other replica has led meanwhile")
}

// Leads reports whether this replica is the leader as far as it knows. Such a replica watches the clusters and serves their agents.
func (l *Lease) Leads() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.renewed.IsZero()
}

// Held reports whether this replica may write: it has renewed the lease so recently that no other replica can have taken
// over, and it has caught up after every lapse.
func (l *Lease) Held() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.renewed.IsZero() && time.Since(l.renewed) < RenewDeadline && l.caughtUp == l.lapses
}

// Get implements resourcelock.Interface. The elector waits for a whole LeaseDuration again whenever the bytes differ from the last.
func (l *Lease) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	lease, err := l.heartbeat.leases.Get(ctx, l.heartbeat.name, metav1.GetOptions{})
	// A deleted lease does not show whether another replica had taken over, so assume that once the renewal is overdue.
	if apierrors.IsNotFound(err) && !l.Held() {
		l.depose()
	}
	if err != nil {
		return nil, nil, err
	}
	record := resourcelock.LeaseSpecToLeaderElectionRecord(&lease.Spec)
	// A lease that has gone back in time was restored from a backup. It hides who has led since, and the hub's caches
	// have objects that the cluster no longer has.
	restored := l.stored != nil && lease.Spec.RenewTime.Before(l.stored.Spec.RenewTime)
	if record.HolderIdentity != l.identity || restored {
		l.depose()
	}
	if time.Since(l.readAt) > maxReadPause {
		l.blindSpells++
	}
	l.stored, l.readAt = lease, time.Now()
	l.addresses.Store(l.heartbeat.name, addressOf(lease))
	return record, fmt.Appendln(nil, record.HolderIdentity, record.RenewTime.UnixMicro(), l.blindSpells), nil
}

// depose does nothing on a standby.
func (l *Lease) depose() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.renewed.IsZero() {
		l.renewed, l.deposed = time.Time{}, true
		l.changed.Send()
	}
}

// Create implements resourcelock.Interface.
func (l *Lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, l.heartbeat.newLease(), record)
}

// Update implements resourcelock.Interface. The elector calls it only after a successful Get or Create.
func (l *Lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, l.stored.DeepCopy(), record)
}

// write stores a record that takes, renews or releases the lease.
func (l *Lease) write(ctx context.Context, lease *coordinationapi.Lease, record resourcelock.LeaderElectionRecord) error {
	started, releasing := time.Now(), record.HolderIdentity != l.identity
	l.mu.Lock()
	deposed := l.deposed
	if releasing {
		l.renewed = time.Time{}
	}
	l.mu.Unlock()
	if deposed {
		return ErrDeposed
	}
	if !releasing {
		record.LeaseDurationSeconds = int(LeaseDuration / time.Second)
	}
	lease.Spec = resourcelock.LeaderElectionRecordToLeaseSpec(&record)
	if !l.Held() {
		l.heartbeat.interrupt()
	}

	written, err := l.heartbeat.write(ctx, lease)
	if err != nil {
		if !apierrors.IsConflict(err) {
			// An API server that refuses this write has probably refused the leader's renewals too.
			l.blindSpells++
		}
		return err
	}
	l.stored = written
	if !releasing {
		l.noteRenewal(started)
	}
	return nil
}

func (l *Lease) noteRenewal(started time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.renewed.IsZero() && time.Since(l.renewed) >= RenewDeadline {
		l.lapses++
		l.changed.Send()
	}
	l.renewed = started
}

// Identity implements resourcelock.Interface.
func (l *Lease) Identity() string { return l.identity }

// Describe implements resourcelock.Interface.
func (l *Lease) Describe() string { return l.heartbeat.name }

// RecordEvent implements resourcelock.Interface. An election makes no Event.
func (l *Lease) RecordEvent(string) {}

// LeaderAddress returns the address of the gateway of a shard's leader, or "" if that is not known. While the API server
// does not answer, it returns the address that it has last read.
func (l *Lease) LeaderAddress(ctx context.Context, shard Name) (string, error) {
	last, known := l.addresses.Load(shard.LeaseName())
	if known {
		// An audit event that waits for longer would come too late to name an author.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, RetryPeriod)
		defer cancel()
	}
	lease, err := l.heartbeat.leases.Get(ctx, shard.LeaseName(), metav1.GetOptions{})
	switch {
	case err == nil:
		l.addresses.Store(shard.LeaseName(), addressOf(lease))
		return addressOf(lease), nil
	case known && !apierrors.IsNotFound(err):
		return last.(string), nil
	default:
		return "", err
	}
}

func addressOf(lease *coordinationapi.Lease) string {
	_, address, _ := strings.Cut(resourcelock.LeaseSpecToLeaderElectionRecord(&lease.Spec).HolderIdentity, "@")
	return address
}

// abandonedAfter is long enough for any standby to have taken a lease over, even if the clocks differ a little.
const abandonedAfter = time.Minute

// Abandoned reports whether nobody runs the shard whose lease this is.
func Abandoned(lease *coordinationapi.Lease) bool {
	return lease.Spec.RenewTime != nil && time.Since(lease.Spec.RenewTime.Time) > abandonedAfter
}

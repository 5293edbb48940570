package gittarget

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/shard"
)

// handoverMargin covers the time in which one shard has stopped a cluster's mirrors, and the next has not heard of it yet.
const handoverMargin = 10 * time.Second

// gapLogs holds the log of gaps of each target that this process has reconciled. The status has a copy, which may lag behind.
type gapLogs struct {
	mu       sync.Mutex
	byTarget map[client.ObjectKey]targetGaps
}

type targetGaps struct {
	uid types.UID
	// While another shard runs the target, log is nil and otherShard names that shard.
	log        *mirror.GapLog
	otherShard shard.Name
	// lastComparison is from the status that the log goes on from. This process overwrites that status before its mirror may start.
	lastComparison mirror.LastComparison
}

func (g *gapLogs) get(target *v1alpha1.GitTarget) targetGaps {
	g.mu.Lock()
	defer g.mu.Unlock()
	entry := g.byTarget[client.ObjectKeyFromObject(target)]
	if entry.uid != target.UID {
		return targetGaps{}
	}
	return entry
}

func (g *gapLogs) set(target *v1alpha1.GitTarget, entry targetGaps) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.byTarget == nil {
		g.byTarget = map[client.ObjectKey]targetGaps{}
	}
	entry.uid = target.UID
	g.byTarget[client.ObjectKeyFromObject(target)] = entry
}

func (g *gapLogs) forget(name client.ObjectKey) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.byTarget, name)
}

// gapLogOf returns a target's log of gaps. If this process has not run the target before, the log goes on from the status,
// with a gap for the time in which no process has.
func (r *Reconciler) gapLogOf(ctx context.Context, target *v1alpha1.GitTarget) (*mirror.GapLog, error) {
	known := r.gaps.get(target)
	if known.log != nil {
		return known.log, nil
	}
	lastRun, err := r.Heartbeat.LastRun(ctx)
	if err == nil && known.otherShard != "" {
		// The other shard has either just handed the cluster over, or has stopped some time ago.
		lastRun, err = r.Heartbeat.LastRunOf(ctx, known.otherShard)
		if handedOver := time.Now().Add(-handoverMargin); lastRun.After(handedOver) {
			lastRun = handedOver
		}
	}
	if err != nil {
		return nil, fmt.Errorf("find out when the hub last ran: %w", err)
	}
	log := mirror.NewGapLog(target.Status.Gaps)
	if from := unseenSince(target, lastRun); !from.IsZero() {
		log.Open(from, v1alpha1.GapHubStopped)
	}
	r.gaps.set(target, targetGaps{log: log, lastComparison: mirror.LastComparisonOf(target.Status, time.Now())})
	return log, nil
}

// unseenSince returns the time from which the record may lack changes, after a hub that ran until lastRun has stopped.
// lastRun is zero if it is not known. The result is zero for a target that has never compared its folder with the cluster.
func unseenSince(target *v1alpha1.GitTarget, lastRun time.Time) time.Time {
	stored := target.Status
	if stored.LastPushTime == nil && stored.Retention == nil {
		return time.Time{}
	}
	from := lastRun
	switch {
	case !from.IsZero():
	case stored.LastPushTime != nil:
		from = stored.LastPushTime.Time
	default:
		from = stored.Retention.ObservedTime.Time
	}
	// The changes that the hub had seen and not pushed are lost with it.
	if stored.PendingSince != nil && stored.PendingSince.Time.Before(from) {
		from = stored.PendingSince.Time
	}
	// A target that was restored together with its status is younger than its last push.
	if created := target.CreationTimestamp; from.Before(created.Time) && !stored.LastPushTime.Before(&created) {
		return created.Time
	}
	return from
}

package hold

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

const (
	// leasePause is how long a Keeper waits before it checks again whether it may write.
	leasePause = time.Second
	// afterlife is how long a Keeper goes on trying to remove the holds of a target that no longer exists.
	afterlife = 24 * time.Hour
)

// Spec says which holds a target wants.
type Spec struct {
	Target types.NamespacedName
	// Cluster is the name of the ClusterProvider, and ClusterID is the ID that the provider has recorded, or "".
	Cluster, ClusterID string
	// Duration is how long a hold lasts after a change. Zero ends every hold.
	Duration time.Duration
	Scope    policy.HoldScope
	Wishes   Wishes
	// Stored is the list in the target's stored status, and HasFinalizer says that the stored target has HoldsFinalizer.
	Stored       []v1alpha1.HeldObject
	HasFinalizer bool
}

// Report is the state of a target's holds.
type Report struct {
	// Holds is the list that the status has to have.
	Holds []v1alpha1.HeldObject
	// Problem is the first reason for which a hold is missing or has not been removed, or nil.
	Problem *problem.Problem
	// FailingSince is when the oldest of the failures on the cluster began, or zero if there is none.
	FailingSince time.Time
}

// Keeper places and removes the holds of all GitTargets of one shard. Each target with holds has a goroutine of its own.
type Keeper struct {
	lifetime context.Context
	clusters func(name string) (_ Cluster, connected bool)
	isLeader func() bool
	notify   func(types.NamespacedName)

	mu      sync.Mutex
	targets map[types.NamespacedName]*target
}

// target is guarded by the Keeper's mutex.
type target struct {
	*state
	name               types.NamespacedName
	cluster, clusterID string
	working            bool
	wake               backoff.Nudge
	// deletedAt is zero while the GitTarget exists.
	deletedAt time.Time
}

// NewKeeper returns a Keeper that works until lifetime ends, and writes only while isLeader returns true.
// It calls notify, which must not block, when a target's Report may have changed.
func NewKeeper(
	lifetime context.Context, clusters func(name string) (_ Cluster, connected bool), isLeader func() bool, notify func(types.NamespacedName),
) *Keeper {
	return &Keeper{lifetime: lifetime, clusters: clusters, isLeader: isLeader, notify: notify, targets: map[types.NamespacedName]*target{}}
}

// Apply says which holds a target wants, and returns their state. It does not wait for the cluster.
func (k *Keeper) Apply(spec Spec) Report {
	k.mu.Lock()
	defer k.mu.Unlock()
	t, known := k.targets[spec.Target]
	if !known && spec.Duration <= 0 && len(spec.Stored) == 0 {
		return Report{}
	}
	// A new target with the name of a deleted one takes over that target's holds, if they are on its cluster.
	if !known || t.cluster != spec.Cluster {
		t = &target{state: newState(spec.Stored), name: spec.Target, cluster: spec.Cluster, wake: backoff.NewNudge()}
		k.targets[spec.Target] = t
	}
	t.deletedAt = time.Time{}
	if spec.ClusterID != "" {
		t.clusterID = spec.ClusterID
	}
	t.update(spec, time.Now())
	k.wakeLocked(t)
	return t.report()
}

// Release ends the holds of a target that no longer exists.
func (k *Keeper) Release(name types.NamespacedName) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if t, known := k.targets[name]; known {
		t.deletedAt = time.Now()
		t.update(Spec{}, time.Now())
		k.wakeLocked(t)
	}
}

// HandOver forgets a target that another shard runs, and leaves its holds to that shard.
func (k *Keeper) HandOver(name types.NamespacedName) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if t, known := k.targets[name]; known {
		delete(k.targets, name)
		t.wake.Send()
	}
}

func (k *Keeper) wakeLocked(t *target) {
	if t.working {
		t.wake.Send()
	} else if len(t.entries) > 0 || !t.deletedAt.IsZero() {
		t.working = true
		go k.work(t)
	}
}

// work carries out a target's tasks, one at a time, for as long as the target has holds.
func (k *Keeper) work(t *target) {
	for k.lifetime.Err() == nil {
		due, wakeAt, finished := k.next(t)
		if finished {
			return
		}
		if due == nil {
			backoff.Sleep(k.lifetime, time.Until(wakeAt), t.wake)
			continue
		}
		result := k.run(*due, t.cluster)
		k.mu.Lock()
		t.finish(*due, result, time.Now())
		k.mu.Unlock()
		if due.action != askFlux {
			k.notify(t.name)
		}
	}
}

// next returns a target's next task, or else the time to wait for. finished is true if the target's goroutine has to end.
func (k *Keeper) next(t *target) (due *task, wakeAt time.Time, finished bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	now := time.Now()
	if k.targets[t.name] == t && !t.deletedAt.IsZero() && (len(t.entries) == 0 || now.Sub(t.deletedAt) > afterlife) {
		delete(k.targets, t.name)
	}
	if k.targets[t.name] != t || len(t.entries) == 0 {
		t.working = false
		return nil, time.Time{}, true
	}
	if !k.isLeader() {
		return nil, now.Add(leasePause), false
	}
	due, wakeAt = t.next(now)
	if due != nil {
		due.owner, due.clusterID = t.name.String(), t.clusterID
	}
	return due, wakeAt, false
}

func (k *Keeper) run(t task, clusterName string) outcome {
	if t.action == release && !t.entry.mayBePlaced {
		return outcome{}
	}
	cluster, connected := k.clusters(clusterName)
	if !connected || t.clusterID == "" {
		return outcome{err: spoke.ErrNotConnected}
	}
	return t.run(k.lifetime, cluster)
}

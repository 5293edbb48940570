// Package wavefront reconciles Wavefronts.
//
// A reconcile reads only what background watches and pollers have cached, and hands its writes to each cluster's watch.
// So it never waits for a spoke or a Git host. The decision itself is made by wavefront.Decide.
package wavefront

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/hub/delivery/wavefront"
	"tideway.dev/tideway/hub/delivery/wavefront/fluxwatch"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/internal/wake"
	"tideway.dev/tideway/hub/repo/auth"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/flux"
)

// batchDelay is how long changes are collected before all Wavefronts are reconciled. In a large fleet something is
// always changing, and each reconcile goes through the whole fleet.
const batchDelay = 500 * time.Millisecond

// allWavefronts is the key that wakes every Wavefront.
var allWavefronts = client.ObjectKey{}

type reconciler struct {
	client   client.Client
	access   *delivery.ClusterAccess
	recorder events.EventRecorder
	watches  *fluxwatch.Watches
	metrics  *metrics
	// isLeader reports whether this replica may write to the spokes now.
	isLeader func() bool

	// lifetime ends the pollers, which outlive the reconciles that start them.
	lifetime    context.Context
	authOptions auth.Options
	// secretNamespace is the hub's namespace, which holds the credentials for polling and for checks.
	secretNamespace string

	// wakeups receives the name of a Wavefront to reconcile, or allWavefronts.
	wakeups wake.Signal[client.ObjectKey]
	// alarms wake a Wavefront at a set time, such as the end of a soak.
	alarms wake.Alarms[client.ObjectKey]
	// batching is true while a wake-up of all Wavefronts is scheduled.
	batching atomic.Bool

	mu sync.Mutex
	// states are keyed by the name of the Wavefront.
	states map[string]*pollingState
}

// Setup adds the controller to mgr. Its watches and pollers end with ctx. The deployer guards the writes to
// the spokes, and secretNamespace holds the Secrets that spec.poll.credentials name.
func Setup(
	ctx context.Context, mgr ctrl.Manager,
	access *delivery.ClusterAccess, deployer *release.Deployer, authOptions auth.Options, secretNamespace string,
) error {
	r := &reconciler{
		client:          mgr.GetClient(),
		access:          access,
		recorder:        mgr.GetEventRecorder("tideway"),
		metrics:         newMetrics(),
		isLeader:        deployer.IsLeader,
		lifetime:        ctx,
		authOptions:     authOptions,
		secretNamespace: secretNamespace,
		states:          map[string]*pollingState{},
	}
	r.watches = fluxwatch.New(ctx, deployer.Fence, r.wakeAllSoon)

	wakeAll := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request {
		r.wakeAllSoon()
		return nil
	})
	connectionChanges := access.ClusterChanges.Source(func(context.Context, string) []ctrl.Request {
		r.wakeAllSoon()
		return nil
	})
	wakeups := r.wakeups.Source(func(ctx context.Context, name client.ObjectKey) []ctrl.Request {
		if name == allWavefronts {
			return index.Requests(ctx, r.client, &v1alpha1.WavefrontList{}, index.Everything)
		}
		return index.Named(ctx, name)
	})
	specChanged := builder.WithPredicates(predicate.GenerationChangedPredicate{})

	return errors.Join(
		ctrlmetrics.Registry.Register(r.metrics),
		ctrl.NewControllerManagedBy(mgr).
			For(&v1alpha1.Wavefront{}).
			// The spec of one Wavefront matters to the others, because two of them may claim the same source.
			Watches(&v1alpha1.Wavefront{}, wakeAll, specChanged).
			Watches(&v1alpha1.RolloutApproval{}, wakeAll).
			Watches(&v1alpha1.ClusterPolicy{}, wakeAll, specChanged).
			Watches(&v1alpha1.ClusterProvider{}, wakeAll).
			WatchesRawSource(connectionChanges).
			WatchesRawSource(wakeups).
			WithOptions(reconcile.Options()).
			Complete(reconcile.NewLoop(mgr, r)),
	)
}

// wakeAllSoon reconciles all Wavefronts after batchDelay. Further calls within that time are merged into the first.
func (r *reconciler) wakeAllSoon() {
	alreadyScheduled := r.batching.Swap(true)
	if alreadyScheduled {
		return
	}
	time.AfterFunc(batchDelay, func() {
		r.batching.Store(false)
		r.wakeups.Notify(allWavefronts)
	})
}

// Forget implements reconcile.Reconciler.
func (r *reconciler) Forget(name client.ObjectKey) {
	r.alarms.Set(&r.wakeups, name, time.Time{})
	r.metrics.forget(name.Name)
	r.mu.Lock()
	defer r.mu.Unlock()
	if state := r.states[name.Name]; state != nil {
		state.stop()
		state.checks.Stop()
		delete(r.states, name.Name)
	}
	if len(r.states) == 0 {
		r.watches.StopAll()
	}
}

// Reconcile implements reconcile.Reconciler.
func (r *reconciler) Reconcile(ctx context.Context, w *v1alpha1.Wavefront) (reconcile.Result, error) {
	name := client.ObjectKeyFromObject(w)
	deleting := w.DeletionTimestamp != nil
	switch {
	case shard.Wanted(w) != r.access.Shard:
		r.Forget(name)
		return reconcile.KeepStatus, nil
	case deleting && leavesPins(w):
		r.Forget(name)
		return delivery.RemoveFinalizer(ctx, r.client, w)
	case !deleting && w.Spec.Mode == v1alpha1.WavefrontModeEnforce:
		// A Wavefront that has only ever been in the mode Shadow has no pins to remove, and so needs no finalizer.
		hadFinalizer, err := delivery.AddFinalizer(ctx, r.client, w)
		if err != nil {
			return reconcile.StoreStatus, err
		}
		if !hadFinalizer {
			return reconcile.KeepStatus, nil
		}
	}
	return r.decide(ctx, w)
}

// leavesPins reports whether a deleted Wavefront goes at once. In the mode Shadow it writes nothing, not even to remove a pin.
func leavesPins(w *v1alpha1.Wavefront) bool {
	return w.Spec.DeletionPolicy == v1alpha1.UnpinPolicyOrphan || w.Spec.Mode != v1alpha1.WavefrontModeEnforce ||
		!controllerutil.ContainsFinalizer(w, v1alpha1.DeliveryFinalizer)
}

// decide makes one decision for a Wavefront, submits the writes and sets the status.
func (r *reconciler) decide(ctx context.Context, w *v1alpha1.Wavefront) (reconcile.Result, error) {
	name := client.ObjectKeyFromObject(w)
	state := r.ensurePolling(w)
	seen, err := r.observe(ctx, w, state)
	if err != nil {
		return reconcile.StoreStatus, err
	}
	decision, err := wavefront.Decide(seen.input)
	if err != nil {
		status.Stalled(w, withDeletionHint(w, problem.From(err, v1alpha1.InvalidSelectorReason)))
		return reconcile.StoreStatus, nil
	}
	state.poller.Follow(decision.Repositories)

	deadline, wait := state.grace.update(seen.awaitsFirstAnswer(decision), seen.input.Now)
	if wait {
		// Decide treats a missing answer as a failure, so neither the writes nor the status of this decision are used.
		r.alarms.Set(&r.wakeups, name, deadline)
		return reconcile.Wait(w, "reading the clusters and the repositories"), nil
	}
	state.checks.Run(decision.Checks)
	if decision.WantsListing {
		state.poller.Hurry()
	}
	if w.DeletionTimestamp != nil && decision.OwnedSources == 0 && decision.Status.Counts.Unreachable == 0 {
		return delivery.RemoveFinalizer(ctx, r.client, w)
	}

	// Without the lease the writes would fail, and their sources would count as stuck. The next reconcile submits them instead.
	if r.isLeader() {
		r.submitWrites(w.DeepCopy(), decision.Writes)
	}
	next := nextReconcile(decision, seen.input.Now)
	r.alarms.Set(&r.wakeups, name, next)
	if !next.IsZero() && time.Until(next) <= 0 {
		// The time has passed during this reconcile, and an alarm for the past does not fire.
		r.wakeAllSoon()
	}
	r.metrics.record(w.Name, decision)
	setStatus(w, decision)
	return reconcile.StoreStatus, nil
}

// nextReconcile returns when to reconcile again even if nothing changes, or the zero time for never. While there are
// writes, that is after flux.RetryPause at the latest, because no event prompts the retry of a failed write.
func nextReconcile(decision wavefront.PinDecision, now time.Time) time.Time {
	retry := now.Add(flux.RetryPause)
	if len(decision.Writes) > 0 && (decision.RecheckAt.IsZero() || decision.RecheckAt.After(retry)) {
		return retry
	}
	return decision.RecheckAt
}

// submitWrites hands the writes to the watch of each cluster, and records an Event on w for each write that succeeds.
// The Events are recorded after the reconcile has returned, so w has to be a copy.
func (r *reconciler) submitWrites(w *v1alpha1.Wavefront, writesByCluster map[string][]flux.PinWrite) {
	for cluster, writes := range writesByCluster {
		r.watches.Submit(cluster, writes, func(write flux.PinWrite) {
			reason, outcome := v1alpha1.PinnedReason, "is pinned at "+write.Commit
			if write.Commit == "" {
				reason, outcome = v1alpha1.UnpinnedReason, "is no longer pinned"
			}
			// The recorder merges Events that differ only in their message, so give each write an action of its own.
			action := phrase.Cut(rollout.ShortID(write.Commit)+" "+cluster+" "+write.Source, 120)
			r.recorder.Eventf(w, nil, corev1.EventTypeNormal, reason, action, "on cluster %s, source %s %s", cluster, write.Source, outcome)
		})
	}
}

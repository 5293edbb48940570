// Package reconcile is the loop that every reconciler runs in: get the object, let the reconciler derive its status,
// and patch the status once.
//
// The status is stored also when the reconciler fails, so that an object is not Ready while its reconciler keeps failing.
// Only the result KeepStatus prevents that, and a write that has to wait for the lease.
// Each stored change of Ready gets one Event.
package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/backoff"
)

// leaseRetryDelay is the pause after a reconcile whose write was refused because the lease is not held.
const leaseRetryDelay = 5 * time.Second

// Reconciler is the part of a controller that differs between kinds. Neither method waits for a spoke or a Git host.
type Reconciler[T status.Conditioned] interface {
	// Reconcile acts on an object and sets its status in memory. After an error, the loop sets Ready to False with
	// the error as the message, and calls Reconcile again after a pause.
	Reconcile(ctx context.Context, object T) (Result, error)
	// Forget stops whatever runs for an object that has been deleted.
	Forget(name client.ObjectKey)
}

// Options returns the options of every controller.
func Options() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: 4,
		// In controller-runtime v0.24 the priority queue can deadlock at shutdown, which then lasts until its timeout.
		UsePriorityQueue: new(false),
		RateLimiter:      backoff.Limiter[ctrl.Request](),
	}
}

// Loop runs a Reconciler on objects of type *K.
//
// The controller must not filter out the updates that its own status patches cause. They are what corrects a status
// that was derived from a stale cache.
type Loop[K any, T interface {
	*K
	status.Conditioned
}] struct {
	reader     client.Reader
	outbox     *outbox
	reconciler Reconciler[T]
	cacheLag   cacheLag
}

// NewLoop returns the loop for one kind, to be passed to controller-runtime's builder.
func NewLoop[K any, T interface {
	*K
	status.Conditioned
}](mgr ctrl.Manager, reconciler Reconciler[T]) *Loop[K, T] {
	outbox := newOutbox(mgr.GetClient(), mgr.GetEventRecorder("tideway"))
	// Add fails only on a manager that has stopped.
	utilruntime.Must(mgr.Add(outbox))
	return &Loop[K, T]{reader: mgr.GetClient(), outbox: outbox, reconciler: reconciler}
}

// Reconcile implements controller-runtime's Reconciler.
func (l *Loop[K, T]) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	name, object := request.NamespacedName, T(new(K))
	if err := l.reader.Get(ctx, name, object); apierrors.IsNotFound(err) {
		l.reconciler.Forget(name)
		l.cacheLag.forget(name)
		l.outbox.withdraw(name)
		return ctrl.Result{}, nil
	} else if err != nil {
		return ctrl.Result{}, err
	}

	before := object.DeepCopyObject().(T)
	result, err := l.reconciler.Reconcile(ctx, object)
	if ctx.Err() != nil {
		// The hub is shutting down, so an error says nothing about the object.
		return ctrl.Result{}, nil
	}
	if errors.Is(err, shard.ErrNotLeading) {
		// The reconciler has a write to make, and the write has to wait for the lease. That says nothing about the object.
		l.outbox.withdraw(name)
		return ctrl.Result{RequeueAfter: leaseRetryDelay}, nil
	}
	failed := l.cacheLag.isFailure(name, err, time.Now())
	if result == KeepStatus {
		l.outbox.withdraw(name)
		return ctrl.Result{}, err
	}

	if err == nil {
		acknowledge(object)
	} else if failed {
		setFailed(object, result, err)
	}
	keepTransitionTimes(before, object)
	if equality.Semantic.DeepEqual(before, object) {
		l.outbox.withdraw(name)
		return ctrl.Result{}, err
	}
	// The patch decodes its response into the object, and parts of the status may be shared with a worker.
	l.outbox.put(name, &statusPatch{
		before:      before,
		after:       object.DeepCopyObject().(T),
		failedAgain: failed && hasFailed(before),
		log:         log.FromContext(ctx),
	})
	return ctrl.Result{}, err
}

// acknowledge records that the status answers the object's generation and its reconcile request. A failed reconcile
// acknowledges neither, so that the next attempt acts on both.
func acknowledge(object status.Conditioned) {
	common := object.GetCommonStatus()
	common.ObservedGeneration = object.GetGeneration()
	if token, ok := meta.ReconcileAnnotationValue(object.GetAnnotations()); ok {
		common.SetLastHandledReconcileRequest(token)
	}
}

// keepTransitionTimes undoes the effect of setting a condition twice in one reconcile. A new time would be a new
// status, whose patch would start the next reconcile.
func keepTransitionTimes(before, after status.Conditioned) {
	current := after.GetConditions()
	for _, stored := range before.GetConditions() {
		for i := range current {
			if current[i].Type == stored.Type && current[i].Status == stored.Status {
				current[i].LastTransitionTime = stored.LastTransitionTime
			}
		}
	}
}

// Package status is the part that every reconciler shares: the kstatus conditions, one patch, and one Event
// for each change of Ready that was stored.
package status

import (
	"context"
	"errors"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/backoff"
)

// ErrOtherShard is what a Reconciler returns for an object whose status is another shard's to write.
var ErrOtherShard = errors.New("another shard runs this object")

// ErrNoNews is what it returns to leave the stored status as it is, until something wakes it.
var ErrNoNews = errors.New("there is nothing to report yet")

// Object is any of Tideway's kinds.
type Object interface {
	conditions.Setter
	GetCommonStatus() *v1alpha1.CommonStatus
}

// Reconciler is what differs between kinds. Neither method waits for a spoke or a Git host.
type Reconciler[T Object] interface {
	// Reconcile acts on an object and sets its status, which the caller stores.
	Reconcile(ctx context.Context, object T) error
	// Forget ends whatever runs for an object that is gone.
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

// Loop runs a Reconciler on objects of type *K. Its controller must be woken by its own status patches too:
// a status that was derived from a stale cache is corrected then.
type Loop[K any, T interface {
	*K
	Object
}] struct {
	client     client.Client
	outbox     *outbox
	reconciler Reconciler[T]
}

// NewLoop returns the reconcile.Reconciler for one kind.
func NewLoop[K any, T interface {
	*K
	Object
}](mgr ctrl.Manager, reconciler Reconciler[T]) *Loop[K, T] {
	outbox := newOutbox(mgr.GetClient(), mgr.GetEventRecorder("tideway"))
	// Only a manager that has stopped refuses.
	utilruntime.Must(mgr.Add(outbox))
	return &Loop[K, T]{client: mgr.GetClient(), outbox: outbox, reconciler: reconciler}
}

// Reconcile implements reconcile.Reconciler.
func (l *Loop[K, T]) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	change, err := l.reconcile(ctx, request.NamespacedName)
	l.outbox.put(request.NamespacedName, change)
	if ctx.Err() != nil || errors.Is(err, ErrOtherShard) || errors.Is(err, ErrNoNews) {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, err
}

// reconcile returns nil if there is nothing to store.
func (l *Loop[K, T]) reconcile(ctx context.Context, name client.ObjectKey) (*change, error) {
	object := T(new(K))
	if err := l.client.Get(ctx, name, object); apierrors.IsNotFound(err) {
		l.reconciler.Forget(name)
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	before := object.DeepCopyObject().(T)
	if err := l.reconciler.Reconcile(ctx, object); err != nil {
		return nil, err
	}
	common := object.GetCommonStatus()
	common.ObservedGeneration = object.GetGeneration()
	if token, ok := meta.ReconcileAnnotationValue(object.GetAnnotations()); ok {
		common.SetLastHandledReconcileRequest(token)
	}
	if equality.Semantic.DeepEqual(before, object) {
		return nil, nil
	}
	// Decoding the answer must not write into anything that the status shares with a worker.
	return &change{before: before, after: object.DeepCopyObject().(T), log: log.FromContext(ctx)}, nil
}

// Pending reports whether an object has a generation or a request that its status does not answer yet.
func Pending(object Object) bool {
	return object.GetCommonStatus().ObservedGeneration != object.GetGeneration() || Requested(object)
}

// Requested reports whether a person has asked for an object to be looked at again now.
func Requested(object Object) bool {
	token, requested := meta.ReconcileAnnotationValue(object.GetAnnotations())
	return requested && token != object.GetCommonStatus().LastHandledReconcileAt
}

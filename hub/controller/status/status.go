// Package status is the part that every reconciler shares: the kstatus conditions, one patch, and one Event
// for each change of Ready that was stored.
package status

import (
	"context"
	"errors"
	"fmt"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/phrase"
)

// maxEventNote is the API server's limit.
const maxEventNote = 1024

// warnings are the conditions that do not affect Ready, and get an Event of their own when they appear.
var warnings = []string{v1alpha1.DegradedCondition, v1alpha1.CredentialExpiringCondition, v1alpha1.DuplicateClusterCondition}

// ErrOtherShard is what a Reconciler returns for an object whose status is another shard's to write.
var ErrOtherShard = errors.New("another shard runs this object")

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
		RateLimiter:      workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](backoff.After(1), backoff.Max),
	}
}

// Loop runs a Reconciler on objects of type *K. Its controller must be woken by its own status patches too:
// a status that was derived from a stale cache is corrected then.
type Loop[K any, T interface {
	*K
	Object
}] struct {
	client     client.Client
	recorder   events.EventRecorder
	reconciler Reconciler[T]
}

// NewLoop returns the reconcile.Reconciler for one kind.
func NewLoop[K any, T interface {
	*K
	Object
}](mgr ctrl.Manager, reconciler Reconciler[T]) *Loop[K, T] {
	return &Loop[K, T]{client: mgr.GetClient(), recorder: mgr.GetEventRecorder("tideway"), reconciler: reconciler}
}

// Reconcile implements reconcile.Reconciler.
func (l *Loop[K, T]) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	object := T(new(K))
	err := l.client.Get(ctx, request.NamespacedName, object)
	if apierrors.IsNotFound(err) {
		l.reconciler.Forget(request.NamespacedName)
		return ctrl.Result{}, nil
	}
	if err == nil {
		before := object.DeepCopyObject().(T)
		if err = l.reconciler.Reconcile(ctx, object); err == nil {
			err = l.patch(ctx, before, object)
		}
	}
	if ctx.Err() != nil || errors.Is(err, ErrOtherShard) {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, err
}

// patch stores the whole status at once, and only over the version that it was derived from.
func (l *Loop[K, T]) patch(ctx context.Context, before, object T) error {
	common := object.GetCommonStatus()
	common.ObservedGeneration = object.GetGeneration()
	if token, ok := meta.ReconcileAnnotationValue(object.GetAnnotations()); ok {
		common.SetLastHandledReconcileRequest(token)
	}
	if equality.Semantic.DeepEqual(before, object) {
		return nil
	}
	err := l.client.Status().Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		// The newer version is on its way, and brings its own reconcile.
		return nil
	} else if err != nil {
		return fmt.Errorf("patch the status: %w", err)
	}

	was, is := conditions.Get(before, meta.ReadyCondition), conditions.Get(object, meta.ReadyCondition)
	if is != nil && (was == nil || was.Status != is.Status || was.Reason != is.Reason) {
		eventType := corev1.EventTypeNormal
		if is.Status == metav1.ConditionFalse && is.Reason != meta.SuspendedReason {
			eventType = corev1.EventTypeWarning
		}
		l.recorder.Eventf(object, nil, eventType, is.Reason, "Reconcile", "%s", phrase.Cut(is.Message, maxEventNote))
		log.FromContext(ctx).Info("Readiness changed", "ready", is.Status, "reason", is.Reason, "message", is.Message)
	}
	for _, warning := range warnings {
		if is := conditions.Get(object, warning); is != nil && !conditions.Has(before, warning) {
			l.recorder.Eventf(object, nil, corev1.EventTypeWarning, is.Reason, "Reconcile", "%s", phrase.Cut(is.Message, maxEventNote))
		}
	}
	return nil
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

// Package rollout is what the kinds that keep releases or Blueprints of their own have in common: how those do, whose turn it is, and how they go.
package rollout

import (
	"context"
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/problem"
)

// Health is how a child does, from good to bad.
type Health int

// The states of a child.
const (
	Ready Health = iota
	Suspended
	Progressing
	Failing
	Stalled
)

// HealthOf returns a child's health, and its cause unless that is Ready.
func HealthOf(child status.Object) (Health, *problem.Problem) {
	if child.GetCommonStatus().ObservedGeneration != child.GetGeneration() || !conditions.Has(child, meta.ReadyCondition) {
		return Progressing, problem.New(meta.ProgressingReason, "starting")
	}
	switch cause := status.Cause(child, meta.ReadyCondition); {
	case conditions.IsStalled(child):
		return Stalled, cause
	case conditions.IsTrue(child, meta.ReadyCondition):
		return Ready, nil
	case cause.Reason == meta.SuspendedReason:
		return Suspended, cause
	case conditions.IsFalse(child, meta.ReadyCondition) && cause.Reason != v1alpha1.DependencyNotReadyReason:
		return Failing, cause
	default:
		return Progressing, cause
	}
}

// Report gives a parent the health of the worst of its children.
func Report(parent status.Object, worst Health, cause *problem.Problem) {
	switch worst {
	case Ready:
		status.Ready(parent, cause.Message)
	case Stalled:
		status.Stalled(parent, cause)
	case Failing:
		status.Retrying(parent, cause)
	default:
		status.Progressing(parent, cause.Message)
	}
}

// WakeParent wakes the one that a child's label names.
func WakeParent(label string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, child client.Object) []ctrl.Request {
		if name := child.GetLabels()[label]; name != "" {
			return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: child.GetNamespace(), Name: name}}}
		}
		return nil
	})
}

// NameFreed passes deletions: someone else's object may give up a name that a parent needs.
var NameFreed = predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }, UpdateFunc: func(event.UpdateEvent) bool { return false }}

// ClusterChanged passes the changes of a ClusterProvider that matter to a rollout.
var ClusterChanged = predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}, predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return conditions.GetReason(e.ObjectOld.(conditions.Getter), meta.ReadyCondition) != conditions.GetReason(e.ObjectNew.(conditions.Getter), meta.ReadyCondition)
}})

// Adopt gives a child its parent's last request and, if it has no controller, the parent as that. It writes nothing.
func Adopt(parent client.Object, kind string, child client.Object) {
	if parent.GetDeletionTimestamp() == nil && metav1.GetControllerOf(child) == nil {
		child.SetOwnerReferences(append(child.GetOwnerReferences(), release.OwnerReference(parent, kind)))
	}
	if token, ok := meta.ReconcileAnnotationValue(parent.GetAnnotations()); ok {
		child.SetAnnotations(labels.Merge(child.GetAnnotations(), labels.Set{meta.ReconcileRequestAnnotation: token}))
	}
}

// GoesWith reports whether a child is to be deleted with its parent, which kubectl delete --cascade=orphan forbids.
func GoesWith(child, parent client.Object) bool {
	return metav1.IsControlledBy(child, parent) && !slices.Contains(parent.GetFinalizers(), metav1.FinalizerOrphanDependents)
}

// SetDeletionPolicy changes nothing else of a child.
func SetDeletionPolicy(ctx context.Context, c client.Client, child client.Object, policy v1alpha1.DeletionPolicy) error {
	return Patch(ctx, c, child, fmt.Sprintf(`{"spec": {"deletionPolicy": %q}}`, policy))
}

// Patch sends a merge patch for a child, which may be the cache's own copy, or gone.
func Patch(ctx context.Context, c client.Client, child client.Object, patch string) error {
	return client.IgnoreNotFound(c.Patch(ctx, child.DeepCopyObject().(client.Object), client.RawPatch(types.MergePatchType, []byte(patch))))
}

// Delete deletes a child, unless that has been done.
func Delete(ctx context.Context, c client.Client, child client.Object) error {
	if child.GetDeletionTimestamp() != nil {
		return nil
	}
	return client.IgnoreNotFound(c.Delete(ctx, child.DeepCopyObject().(client.Object), client.Preconditions{UID: new(child.GetUID())}))
}

// Abandon deletes a child, which has this policy, and leaves what it has delivered.
func Abandon(ctx context.Context, c client.Client, child client.Object, policy v1alpha1.DeletionPolicy) error {
	if policy != v1alpha1.DeletionPolicyOrphan {
		if err := SetDeletionPolicy(ctx, c, child, v1alpha1.DeletionPolicyOrphan); err != nil {
			return err
		}
	}
	return Delete(ctx, c, child)
}

// Hold adds the finalizer to an object that lacks it, and then returns status.ErrNoNews: the change wakes its reconciler.
func Hold(ctx context.Context, c client.Client, object client.Object) error {
	return changeFinalizer(ctx, c, object, controllerutil.AddFinalizer)
}

// LetGo removes the finalizer, and always returns an error: there is no status left to store.
func LetGo(ctx context.Context, c client.Client, object client.Object) error {
	if err := changeFinalizer(ctx, c, object, controllerutil.RemoveFinalizer); err != nil {
		return err
	}
	return status.ErrNoNews
}

func changeFinalizer(ctx context.Context, c client.Client, object client.Object, change func(client.Object, string) bool) error {
	changed := object.DeepCopyObject().(client.Object)
	if !change(changed, v1alpha1.DeliveryFinalizer) {
		return nil
	}
	err := c.Patch(ctx, changed, client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{}))
	if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return fmt.Errorf("change the finalizers: %w", err)
	}
	return status.ErrNoNews
}

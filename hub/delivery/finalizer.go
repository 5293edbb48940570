package delivery

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/reconcile"
)

// AddFinalizer adds the delivery finalizer on the API server, and reports whether the object already had it.
//
// Nothing may be delivered for an object that lacked the finalizer. Its reconciler returns reconcile.KeepStatus, and is
// woken by the new version of the object.
func AddFinalizer(ctx context.Context, writer client.Writer, object client.Object) (hadFinalizer bool, _ error) {
	changed := object.DeepCopyObject().(client.Object)
	added := controllerutil.AddFinalizer(changed, v1alpha1.DeliveryFinalizer)
	if !added {
		return true, nil
	}
	if err := patchFinalizers(ctx, writer, object, changed); err != nil {
		return false, fmt.Errorf("add the finalizer: %w", err)
	}
	return false, nil
}

// RemoveFinalizer removes the delivery finalizer on the API server, and returns the result of the reconcile.
// Unless the patch fails, that is reconcile.KeepStatus, because the object is about to disappear.
func RemoveFinalizer(ctx context.Context, writer client.Writer, object client.Object) (reconcile.Result, error) {
	changed := object.DeepCopyObject().(client.Object)
	removed := controllerutil.RemoveFinalizer(changed, v1alpha1.DeliveryFinalizer)
	if !removed {
		return reconcile.KeepStatus, nil
	}
	if err := patchFinalizers(ctx, writer, object, changed); err != nil {
		return reconcile.StoreStatus, fmt.Errorf("remove the finalizer: %w", err)
	}
	return reconcile.KeepStatus, nil
}

// patchFinalizers ignores that the object has changed or is gone, because either event starts another reconcile.
func patchFinalizers(ctx context.Context, writer client.Writer, before, after client.Object) error {
	err := writer.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

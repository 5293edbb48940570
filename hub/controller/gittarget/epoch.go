package gittarget

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/policy"
)

type epochKey struct{}

// withEpoch notes the mirrors' epoch in the context of each reconcile. Reconcile itself would be too late for that, because
// the loop has read the GitTarget by then.
func (r *Reconciler) withEpoch(loop ctrlreconcile.Reconciler) ctrlreconcile.Func {
	return func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
		return loop.Reconcile(context.WithValue(ctx, epochKey{}, r.Mirrors.Epoch()), request)
	}
}

// configEpoch returns the epoch for the Config of a target's mirror. That is the epoch in which the reconcile began, unless
// the mirror is holding its changes after an outage and the target's FleetTarget has yet to update the target or its rules.
func (r *Reconciler) configEpoch(ctx context.Context, target *v1alpha1.GitTarget, provider *v1alpha1.ClusterProvider) (mirror.Epoch, error) {
	began, _ := ctx.Value(epochKey{}).(mirror.Epoch)
	applied := r.Mirrors.EpochOf(client.ObjectKeyFromObject(target))
	if began <= applied {
		return began, nil
	}
	if awaits, err := awaitsFleetTarget(ctx, r.Reader, target, provider); awaits || err != nil {
		return applied, err
	}
	return began, nil
}

// awaitsFleetTarget reports whether a FleetTarget is about to update or delete a target or its rules.
func awaitsFleetTarget(ctx context.Context, reader client.Reader, target *v1alpha1.GitTarget, provider *v1alpha1.ClusterProvider) (bool, error) {
	name, managed := index.FleetTargetOf(target)
	if !managed {
		return false, nil
	}
	fleet := &v1alpha1.FleetTarget{}
	err := reader.Get(ctx, name, fleet)
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	if err != nil {
		return false, fmt.Errorf("get FleetTarget %s: %w", name, err)
	}
	// A FleetTarget whose selector does not parse deletes nothing.
	selector := fleet.Spec.ClusterSelector
	deselected := policy.ValidateClusterSelector(selector) == nil && !policy.SelectsCluster(selector, provider)
	return deselected || fleet.Status.ObservedGeneration != fleet.Generation, nil
}

// specPassedOn passes the update with which a FleetTarget says that its targets and rules follow a new spec.
var specPassedOn = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return e.ObjectOld.(*v1alpha1.FleetTarget).Status.ObservedGeneration != e.ObjectNew.(*v1alpha1.FleetTarget).Status.ObservedGeneration
}}

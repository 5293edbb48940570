// Package clusterpolicy reports on ClusterPolicies. It starts nothing: a policy acts through the targets that it admits.
package clusterpolicy

import (
	"context"
	"fmt"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// Reconciler reconciles ClusterPolicies.
type Reconciler struct{ Reader client.Reader }

// SetupWithManager adds the controller to mgr.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.ClusterPolicy{}).
		Watches(&v1alpha1.ClusterProvider{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []ctrl.Request {
			return index.Requests(ctx, r.Reader, &v1alpha1.ClusterPolicyList{}, index.Everything)
		}), builder.WithPredicates(predicate.LabelChangedPredicate{})).
		WithOptions(reconcile.Options()).
		Complete(reconcile.NewLoop(mgr, r))
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, object *v1alpha1.ClusterPolicy) (reconcile.Result, error) {
	var providers v1alpha1.ClusterProviderList
	if err := r.Reader.List(ctx, &providers, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.StoreStatus, fmt.Errorf("list the ClusterProviders: %w", err)
	}
	setStatus(object, providers.Items)
	return reconcile.StoreStatus, nil
}

// setStatus counts the clusters that a policy applies to, and reports a selector that does not parse.
func setStatus(object *v1alpha1.ClusterPolicy, providers []v1alpha1.ClusterProvider) {
	object.Status.Clusters = 0
	for i := range providers {
		if policy.Applies(object, &providers[i]) {
			object.Status.Clusters++
		}
	}
	switch invalid := problem.From(policy.ValidatePolicy(object), v1alpha1.InvalidSelectorReason); {
	case object.Spec.Suspend:
		status.Suspended(object)
	case invalid != nil:
		status.Stalled(object, invalid)
	default:
		status.Ready(object, "applies to "+phrase.Count(int(object.Status.Clusters), "cluster"))
	}
}

// Forget implements reconcile.Reconciler. Nothing runs for a policy.
func (r *Reconciler) Forget(client.ObjectKey) {}

// Package clusterprovider connects the cluster of each ClusterProvider, and reports what its probe finds.
package clusterprovider

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/controller/index"
	"tideway.dev/tideway/hub/controller/status"
	"tideway.dev/tideway/hub/controller/wake"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

// Connector engages and disengages clusters.
type Connector interface {
	// Connect returns a *problem.Problem for a provider that it refuses. It makes no network call to the cluster.
	Connect(ctx context.Context, provider *v1alpha1.ClusterProvider) error
	Disconnect(name string)
}

// Reconciler reconciles ClusterProviders.
type Reconciler struct {
	Connector Connector
	Fleet     *spoke.Fleet
	// Clusters is notified by Fleet.
	Clusters *wake.Signal[string]
}

// SetupWithManager adds the controller to mgr, whose cache holds only the Secrets of the hub's namespace.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.ClusterProvider{}).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, secret client.Object) []ctrl.Request {
			return index.Requests(ctx, mgr.GetClient(), &v1alpha1.ClusterProviderList{}, index.WithSecret(secret.GetName()))
		})).
		WatchesRawSource(r.Clusters.Source(func(ctx context.Context, name string) []ctrl.Request {
			return index.Named(ctx, client.ObjectKey{Name: name})
		})).
		WithOptions(status.Options()).
		Complete(status.NewLoop(mgr, r))
}

// Reconcile implements status.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, provider *v1alpha1.ClusterProvider) error {
	err := r.Connector.Connect(ctx, provider)
	refusal, refused := errors.AsType[*problem.Problem](err)
	if err != nil && !refused {
		return err
	}
	var state spoke.State
	if cluster, ok := r.Fleet.Get(provider.Name); ok {
		if status.Requested(provider) {
			cluster.Refresh()
		}
		state = cluster.State()
	}
	setStatus(provider, refusal, state)
	return nil
}

// Forget implements status.Reconciler.
func (r *Reconciler) Forget(name client.ObjectKey) { r.Connector.Disconnect(name.Name) }

// Package clusterprovider connects the cluster of each ClusterProvider of this shard, and reports what its probe finds.
package clusterprovider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/internal/wake"
	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/credential"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

// Connector engages and disengages clusters.
type Connector interface {
	// Connect returns a *problem.Problem for a provider that it refuses. It makes no network call to the cluster.
	Connect(ctx context.Context, provider *v1alpha1.ClusterProvider) error
	Disconnect(name string)
	Validity(name string) credential.Validity
}

// Reconciler reconciles ClusterProviders.
type Reconciler struct {
	Reader    client.Reader
	Connector Connector
	Fleet     *spoke.Fleet
	Shard     shard.Name
	// Flush makes a cluster's pending changes due, and reports whether there are none.
	Flush func(cluster string) bool
	Audit *attribution.Routes
	// Clusters is notified by Fleet, and Routes by Audit.
	Clusters, Routes *wake.Signal[string]

	due    wake.Signal[string]
	alarms wake.Alarms[string]
	moves  handoverClock
}

// SetupWithManager adds the controller to mgr, whose cache holds only the Secrets of the hub's namespace.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	providers := func(option func(client.Object) client.ListOption) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []ctrl.Request {
			return index.Requests(ctx, r.Reader, &v1alpha1.ClusterProviderList{}, option(object))
		})
	}
	named := func(ctx context.Context, name string) []ctrl.Request {
		return index.Named(ctx, client.ObjectKey{Name: name})
	}
	idOf := func(provider client.Object) string { return provider.(*v1alpha1.ClusterProvider).Status.ClusterID }
	// A warning names the first of the other twins, so only the first two concern the rest.
	twins := func(ctx context.Context, changed client.Object) []ctrl.Request {
		all := index.Requests(ctx, r.Reader, &v1alpha1.ClusterProviderList{}, index.WithClusterID(idOf(changed)))
		if earlier := slices.DeleteFunc(slices.Clone(all), func(twin ctrl.Request) bool { return twin.Name >= changed.GetName() }); len(earlier) >= 2 {
			return nil
		}
		return all
	}
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.ClusterProvider{}).
		Watches(&corev1.Secret{}, providers(func(secret client.Object) client.ListOption { return index.WithSecret(secret.GetName()) })).
		Watches(&v1alpha1.ClusterPolicy{}, providers(func(client.Object) client.ListOption { return index.Everything }),
			builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.ClusterProvider{}, handler.EnqueueRequestsFromMapFunc(twins),
			builder.WithPredicates(predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return idOf(e.ObjectOld) != idOf(e.ObjectNew) }})).
		WatchesRawSource(r.Clusters.Source(named)).
		WatchesRawSource(r.Routes.Source(func(ctx context.Context, route string) []ctrl.Request {
			return index.Requests(ctx, r.Reader, &v1alpha1.ClusterProviderList{}, index.WithAuditRoute(route))
		})).
		WatchesRawSource(r.due.Source(named)).
		WithOptions(reconcile.Options()).
		Complete(reconcile.NewLoop(mgr, reconcile.Legacy(r)))
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, provider *v1alpha1.ClusterProvider) error {
	if runs, err := r.claim(provider); !runs {
		return err
	}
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

	policies, err := policy.ListPolicies(ctx, r.Reader)
	if err != nil {
		return err
	}
	var twins v1alpha1.ClusterProviderList
	if err := r.Reader.List(ctx, &twins, index.WithClusterID(provider.Status.ClusterID), client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("list the providers of the same cluster: %w", err)
	}
	setPolicies(provider, policies)
	setAttributing(provider, r.Audit)
	warnOfPanic(provider, state)
	warnOfTwin(provider, twins.Items)
	r.alarms.Set(&r.due, provider.Name, warnOfExpiry(provider, r.Connector.Validity(provider.Name), time.Now()))
	return nil
}

// Forget implements reconcile.Reconciler.
func (r *Reconciler) Forget(name client.ObjectKey) {
	r.Connector.Disconnect(name.Name)
	r.alarms.Set(&r.due, name.Name, time.Time{})
	r.moves.end(name.Name)
}

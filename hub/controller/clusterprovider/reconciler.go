// Package clusterprovider reconciles ClusterProviders. It connects to the cluster of each ClusterProvider that this shard
// runs, and copies what the cluster's probe has found into the status.
//
// The reconciler makes no request to a spoke, so a cluster that does not answer delays no other.
package clusterprovider

import (
	"context"
	"errors"
	"fmt"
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
	"tideway.dev/tideway/internal/memory"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

// Connector opens and closes the connections to clusters. A connected cluster appears in the Fleet.
type Connector interface {
	// Connect connects to the cluster if the ClusterProvider is valid, approved and not suspended, and disconnects
	// otherwise. It returns a *problem.Problem for an invalid ClusterProvider, and makes no request to the cluster.
	Connect(ctx context.Context, provider *v1alpha1.ClusterProvider) error
	// Disconnect closes the connection to a cluster, if there is one.
	Disconnect(name string)
	// Validity returns the lifetime of the credential for a connected cluster, or zero if the lifetime is not known.
	Validity(name string) credential.Validity
}

// Reconciler reconciles ClusterProviders.
type Reconciler struct {
	Reader    client.Reader
	Connector Connector
	Fleet     *spoke.Fleet
	Shard     shard.Name
	// ConnectionGate admits the connections, by the names of their clusters. MirrorGate is only asked what it has declined.
	ConnectionGate, MirrorGate *memory.Gate
	// Flush makes the mirrors of a cluster push their pending changes now, and reports whether none are left.
	Flush func(cluster string) bool
	Audit *attribution.AuditRoutes
	// ClusterChanges carries the name of each cluster whose state in Fleet has changed.
	ClusterChanges *wake.Signal[string]
	// RouteChanges carries the name of each audit route whose state in Audit has changed.
	RouteChanges *wake.Signal[string]

	// alarms notifies due when a ClusterProvider needs a reconcile at a certain time: for the next step of a handover,
	// or to warn that its credential is about to expire.
	due       wake.Signal[string]
	alarms    wake.Alarms[string]
	handovers handoverClock
}

// SetupWithManager adds the controller to mgr, whose cache must hold only the Secrets of the hub's own namespace.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	byName := func(ctx context.Context, name string) []ctrl.Request {
		return index.Named(ctx, client.ObjectKey{Name: name})
	}
	bySecret := func(ctx context.Context, secret client.Object) []ctrl.Request {
		return r.requestsFor(ctx, index.WithSecret(secret.GetName()))
	}
	byAuditRoute := func(ctx context.Context, route string) []ctrl.Request {
		return r.requestsFor(ctx, index.WithAuditRoute(route))
	}
	everyProvider := func(ctx context.Context, _ client.Object) []ctrl.Request {
		return r.requestsFor(ctx, index.Everything)
	}
	clusterIDChanged := predicate.Funcs{
		UpdateFunc: func(e event.UpdateEvent) bool { return clusterIDOf(e.ObjectOld) != clusterIDOf(e.ObjectNew) },
	}
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.ClusterProvider{}).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(bySecret)).
		Watches(&v1alpha1.ClusterPolicy{}, handler.EnqueueRequestsFromMapFunc(everyProvider),
			builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.ClusterProvider{}, handler.EnqueueRequestsFromMapFunc(r.affectedDuplicates),
			builder.WithPredicates(clusterIDChanged)).
		WatchesRawSource(r.ClusterChanges.Source(byName)).
		WatchesRawSource(r.RouteChanges.Source(byAuditRoute)).
		WatchesRawSource(r.due.Source(byName)).
		WithOptions(reconcile.Options()).
		Complete(reconcile.NewLoop(mgr, r))
}

// requestsFor returns a request for each ClusterProvider that an index lookup finds.
func (r *Reconciler) requestsFor(ctx context.Context, lookup client.ListOption) []ctrl.Request {
	return index.Requests(ctx, r.Reader, &v1alpha1.ClusterProviderList{}, lookup)
}

// affectedDuplicates returns the ClusterProviders whose DuplicateCluster warning may change because another
// ClusterProvider has gained or lost their cluster ID.
//
// The warning names only the alphabetically first of the other ClusterProviders. So a ClusterProvider that comes after two
// others is named in no warning, and many duplicates do not cost a quadratic number of reconciles.
func (r *Reconciler) affectedDuplicates(ctx context.Context, changed client.Object) []ctrl.Request {
	duplicates := r.requestsFor(ctx, index.WithClusterID(clusterIDOf(changed)))
	earlier := 0
	for _, duplicate := range duplicates {
		if duplicate.Name < changed.GetName() {
			earlier++
		}
	}
	if earlier >= 2 {
		return nil
	}
	return duplicates
}

func clusterIDOf(provider client.Object) string {
	return provider.(*v1alpha1.ClusterProvider).Status.ClusterID
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, provider *v1alpha1.ClusterProvider) (reconcile.Result, error) {
	if shard.Wanted(provider) != r.Shard {
		if shard.Of(provider) == r.Shard {
			return r.handOver(provider), nil
		}
		return r.leaveToOtherShard(provider), nil
	}
	tookOver := r.takeOver(provider)
	if !tookOver {
		return reconcile.KeepStatus, nil
	}

	seen, err := r.connect(ctx, provider)
	if err != nil {
		setConnectFailed(provider)
		return reconcile.StoreStatus, err
	}
	reconcileAt := setStatus(provider, seen)
	r.alarms.Set(&r.due, provider.Name, reconcileAt)
	return reconcile.StoreStatus, r.reportRelatedObjects(ctx, provider)
}

// connect makes the connection match the ClusterProvider, and returns what is known of the cluster. An invalid
// ClusterProvider is part of the observation, so the error is only for a failure on the hub's side.
func (r *Reconciler) connect(ctx context.Context, provider *v1alpha1.ClusterProvider) (observation, error) {
	if verdict := r.admit(provider); verdict != memory.Admitted {
		seen := observation{connectionDeclined: verdict == memory.Declined, now: time.Now()}
		if recorded := provider.Status.CredentialExpiresAt; recorded != nil {
			// The credential is not read without a connection, and expires all the same.
			seen.credential.Until = recorded.Time
		}
		return seen, nil
	}
	err := r.Connector.Connect(ctx, provider)
	r.ConnectionGate.Started(provider.Name, r.firstProbe(provider.Name))
	invalid, isProblem := errors.AsType[*problem.Problem](err)
	if err != nil && !isProblem {
		return observation{}, err
	}
	seen := observation{invalid: invalid, credential: r.Connector.Validity(provider.Name), now: time.Now()}
	seen.mirrorDeclined = r.MirrorGate.Declines(provider.Name)
	if cluster, ok := r.Fleet.Get(provider.Name); ok {
		if status.Requested(provider) {
			cluster.Refresh()
		}
		seen.cluster = cluster.State()
	}
	if provider.Spec.Attribution.Enabled {
		route := r.Audit.Of(provider)
		seen.auditRoute, seen.unreviewed = route.State(), route.Unreviewed()
	}
	return seen, nil
}

// admit asks whether there is memory for the connection to a cluster. A cluster that is not to be dialled needs none.
func (r *Reconciler) admit(provider *v1alpha1.ClusterProvider) memory.Verdict {
	if provider.Spec.Suspend || !provider.Spec.Approved() {
		r.ConnectionGate.Release(provider.Name)
		return memory.Admitted
	}
	return r.ConnectionGate.Admit(memory.Request{Name: provider.Name, Cluster: provider.Name, Created: provider.CreationTimestamp.Time})
}

// firstProbe returns a check whether the types of a connected cluster have yet to be discovered.
func (r *Reconciler) firstProbe(name string) func() memory.Progress {
	return func() memory.Progress {
		if cluster, ok := r.Fleet.Get(name); ok && !cluster.State().Probed {
			return memory.Loading
		}
		return memory.Loaded
	}
}

// disconnect closes the connection to a cluster that this shard no longer runs.
func (r *Reconciler) disconnect(name string) {
	r.Connector.Disconnect(name)
	r.ConnectionGate.Release(name)
}

// reportRelatedObjects sets the parts of the status that come from other objects on the hub: the ClusterPolicies that
// apply, and the warning about duplicates. It needs the cluster ID that setStatus has recorded. After an error, those
// parts are left as they were stored.
func (r *Reconciler) reportRelatedObjects(ctx context.Context, provider *v1alpha1.ClusterProvider) error {
	policies, err := policy.ListPolicies(ctx, r.Reader)
	if err != nil {
		return err
	}
	var sameCluster v1alpha1.ClusterProviderList
	if err := r.Reader.List(ctx, &sameCluster, index.WithClusterID(provider.Status.ClusterID), client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("list the providers of the same cluster: %w", err)
	}
	setPolicies(provider, policies)
	warnOfDuplicate(provider, sameCluster.Items)
	return nil
}

// Forget implements reconcile.Reconciler.
func (r *Reconciler) Forget(name client.ObjectKey) {
	r.disconnect(name.Name)
	r.alarms.Set(&r.due, name.Name, time.Time{})
	r.handovers.reset(name.Name)
}

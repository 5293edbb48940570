// Package watchrule sets the status of WatchRules and ClusterWatchRules. It starts no watch: the GitTarget's reconciler
// reads the rules and configures the mirror. Both reconcilers use the same policy decision, so the status says what is enforced.
package watchrule

import (
	"context"
	"errors"

	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/internal/wake"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/mirror/source"
)

// Reconciler reconciles WatchRules and ClusterWatchRules.
type Reconciler struct {
	Reader  client.Reader
	Sources *source.Observer
	Mirrors *mirror.Mirrors

	// Clusters receives the name of a ClusterProvider whose cluster's state has changed.
	Clusters *wake.Signal[string]
	// Targets receives the name of a GitTarget whose mirror's status has changed.
	Targets *wake.Signal[client.ObjectKey]
}

// SetupWithManager adds a controller for each kind to mgr.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	namespaced := r.newBuilder(mgr, &v1alpha1.WatchRule{}, &v1alpha1.WatchRuleList{})
	clusterScoped := r.newBuilder(mgr, &v1alpha1.ClusterWatchRule{}, &v1alpha1.ClusterWatchRuleList{})
	return errors.Join(
		namespaced.Complete(reconcile.NewLoop(mgr, watchRules{r})),
		clusterScoped.Complete(reconcile.NewLoop(mgr, clusterWatchRules{r})),
	)
}

// newBuilder returns a controller builder for one kind of rule, with watches on everything that a rule's status depends on.
func (r *Reconciler) newBuilder(mgr ctrl.Manager, kind client.Object, emptyList client.ObjectList) *builder.Builder {
	ofTarget := func(ctx context.Context, target client.ObjectKey) []ctrl.Request {
		return index.Requests(ctx, r.Reader, emptyList.DeepCopyObject().(client.ObjectList), index.WithTarget(target))
	}
	ofTargets := func(ctx context.Context, option client.ListOption) (requests []ctrl.Request) {
		for _, target := range index.Requests(ctx, r.Reader, &v1alpha1.GitTargetList{}, option) {
			requests = append(requests, ofTarget(ctx, target.NamespacedName)...)
		}
		return requests
	}
	ofCluster := func(ctx context.Context, name string) []ctrl.Request { return ofTargets(ctx, index.WithCluster(name)) }
	return ctrl.NewControllerManagedBy(mgr).
		For(kind).
		Watches(&v1alpha1.GitTarget{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, t client.Object) []ctrl.Request {
			return ofTarget(ctx, client.ObjectKeyFromObject(t))
		})).
		Watches(&v1alpha1.ClusterProvider{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, p client.Object) []ctrl.Request {
			return ofCluster(ctx, p.GetName())
		})).
		Watches(&v1alpha1.ClusterPolicy{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []ctrl.Request {
			return ofTargets(ctx, index.Everything)
		}), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.Namespace{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, n client.Object) []ctrl.Request {
			return ofTargets(ctx, client.InNamespace(n.GetName()))
		}), builder.WithPredicates(predicate.LabelChangedPredicate{})).
		WatchesRawSource(r.Clusters.Source(ofCluster)).
		WatchesRawSource(r.Targets.Source(ofTarget)).
		WithOptions(reconcile.Options())
}

// Forget implements reconcile.Reconciler. Nothing runs for a rule, so there is nothing to stop.
func (r *Reconciler) Forget(client.ObjectKey) {}

// watchRules is the reconcile.Reconciler for WatchRules.
type watchRules struct{ *Reconciler }

// Reconcile implements reconcile.Reconciler.
func (r watchRules) Reconcile(ctx context.Context, rule *v1alpha1.WatchRule) (reconcile.Result, error) {
	return r.reconcile(ctx, anyRule{Conditioned: rule, status: &rule.Status, suspended: rule.Spec.Suspend})
}

// clusterWatchRules is the reconcile.Reconciler for ClusterWatchRules.
type clusterWatchRules struct{ *Reconciler }

// Reconcile implements reconcile.Reconciler.
func (r clusterWatchRules) Reconcile(ctx context.Context, rule *v1alpha1.ClusterWatchRule) (reconcile.Result, error) {
	return r.reconcile(ctx, anyRule{Conditioned: rule, status: &rule.Status, suspended: rule.Spec.Suspend})
}

func (r *Reconciler) reconcile(ctx context.Context, rule anyRule) (reconcile.Result, error) {
	targetName := index.TargetOf(rule.Conditioned)
	target, ours, err := r.Sources.LookupTarget(ctx, targetName)
	if err != nil || !ours {
		// After an error here, it is not known which shard may write the rule's status.
		return reconcile.KeepStatus, err
	}
	if target == nil {
		setTargetMissing(rule, targetName)
		return reconcile.StoreStatus, nil
	}

	cluster, err := r.Sources.Observe(ctx, target)
	if err != nil {
		return reconcile.StoreStatus, err
	}
	seen := observation{target: target, provider: cluster.Provider, decision: decide(rule, cluster), catalog: cluster.Catalog}
	seen.view = cluster.View(seen.decision.Selections)
	seen.mirrored, _ = r.Mirrors.Status(targetName)
	setStatus(rule, seen)

	// A rule is often applied together with its CRD, which the cluster's next regular probe would find only seconds later.
	// So a new or edited rule that names an unknown resource starts a discovery at once, as a reconcile request does.
	newAndUnresolved := status.Pending(rule) && conditions.IsFalse(rule, v1alpha1.ResourcesResolvedCondition)
	if cluster.Cluster != nil && (newAndUnresolved || status.Requested(rule)) {
		cluster.Cluster.Refresh()
	}
	return reconcile.StoreStatus, nil
}

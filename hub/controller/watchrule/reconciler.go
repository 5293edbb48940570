// Package watchrule reports on WatchRules and ClusterWatchRules. It starts nothing: a rule acts through its target.
package watchrule

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	"tideway.dev/tideway/hub/shard"
)

// Reconciler reconciles both kinds of rule.
type Reconciler struct {
	Reader  client.Reader
	Sources *source.Observer
	Mirrors *mirror.Mirrors

	// These are notified by the fleet and by Mirrors.
	Clusters *wake.Signal[string]
	Targets  *wake.Signal[client.ObjectKey]
}

// SetupWithManager adds a controller for each kind to mgr.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	return errors.Join(
		r.controller(mgr, &v1alpha1.WatchRule{}, &v1alpha1.WatchRuleList{}).Complete(reconcile.NewLoop(mgr, reconcile.Legacy(watchRules{r}))),
		r.controller(mgr, &v1alpha1.ClusterWatchRule{}, &v1alpha1.ClusterWatchRuleList{}).Complete(reconcile.NewLoop(mgr, reconcile.Legacy(clusterWatchRules{r}))),
	)
}

func (r *Reconciler) controller(mgr ctrl.Manager, kind client.Object, emptyList client.ObjectList) *builder.Builder {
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

// Forget implements reconcile.Reconciler. Nothing runs for a rule.
func (r *Reconciler) Forget(client.ObjectKey) {}

type watchRules struct{ *Reconciler }

func (r watchRules) Reconcile(ctx context.Context, object *v1alpha1.WatchRule) error {
	return r.reconcile(ctx, anyRule{Object: object, status: &object.Status, suspended: object.Spec.Suspend})
}

type clusterWatchRules struct{ *Reconciler }

func (r clusterWatchRules) Reconcile(ctx context.Context, object *v1alpha1.ClusterWatchRule) error {
	return r.reconcile(ctx, anyRule{Object: object, status: &object.Status, suspended: object.Spec.Suspend})
}

// anyRule is either kind of rule.
type anyRule struct {
	status.Object
	status    *v1alpha1.RuleStatus
	suspended bool
}

func (r *Reconciler) reconcile(ctx context.Context, rule anyRule) error {
	target, name := &v1alpha1.GitTarget{}, index.TargetOf(rule.Object)
	switch err := r.Reader.Get(ctx, name, target); {
	case apierrors.IsNotFound(err) && r.Sources.Shard != shard.Default:
		return status.ErrOtherShard
	case apierrors.IsNotFound(err):
		rule.setOrphaned(name)
		return nil
	case err != nil:
		return fmt.Errorf("get GitTarget %s: %w", name, err)
	}
	if err := r.Sources.Claim(ctx, target); err != nil {
		return err
	}
	seen, err := r.Sources.Observe(ctx, target)
	if err != nil {
		return err
	}
	running, _ := r.Mirrors.Status(name)
	pending := status.Pending(rule)
	if resolved := rule.setStatus(target, seen, running); seen.Cluster != nil && (status.Requested(rule) || pending && !resolved) {
		// A rule often comes together with its CRD, which the next probe would find only seconds later.
		seen.Cluster.Refresh()
	}
	return nil
}

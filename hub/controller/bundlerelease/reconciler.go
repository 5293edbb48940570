// Package bundlerelease keeps the ModuleReleases of each BundleRelease. They are ordinary objects under the same
// policy as any other, so a bundle grants nothing by itself, and it never touches a spoke.
package bundlerelease

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/bundle"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/job"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/internal/wake"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/problem"
)

type reconciler struct {
	client  client.Client
	builder *release.Builder
	// lifetime is that of the jobs.
	lifetime context.Context
	jobs     *job.Pool[order, resolution]
	reports  wake.Signal[client.ObjectKey]
}

// Setup adds the controller to mgr. Its jobs end with ctx.
func Setup(ctx context.Context, mgr ctrl.Manager, modules *release.Builder) error {
	r := &reconciler{client: mgr.GetClient(), builder: modules, lifetime: ctx}
	r.jobs = job.NewPool[order, resolution](r.reports.Notify)
	in := func(namespace func(client.Object) string) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []ctrl.Request {
			return index.Requests(ctx, r.client, &v1alpha1.BundleReleaseList{}, client.InNamespace(namespace(object)))
		})
	}
	all, changed := in(func(client.Object) string { return "" }), predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{})
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.BundleRelease{}).
		Watches(&v1alpha1.ModuleRelease{}, rollout.WakeParent(v1alpha1.BundleLabel)).
		Watches(&v1alpha1.ModuleRelease{}, in(client.Object.GetNamespace), builder.WithPredicates(rollout.NameFreed)).
		Watches(&v1alpha1.ClusterProvider{}, all, builder.WithPredicates(rollout.ClusterChanged)).
		Watches(&v1alpha1.ClusterPolicy{}, all, builder.WithPredicates(changed)).
		Watches(&corev1.Namespace{}, in(client.Object.GetName), builder.WithPredicates(changed)).
		WatchesRawSource(r.reports.Source(index.Named)).
		WithOptions(reconcile.Options()).
		Complete(reconcile.NewLoop(mgr, reconcile.Legacy(r)))
}

// Forget implements reconcile.Reconciler.
func (r *reconciler) Forget(name client.ObjectKey) { r.jobs.Forget(name) }

// Reconcile implements reconcile.Reconciler.
func (r *reconciler) Reconcile(ctx context.Context, b *v1alpha1.BundleRelease) error {
	seen, err := r.observe(ctx, b)
	if err != nil {
		return err
	}
	if b.DeletionTimestamp != nil {
		r.jobs.Forget(client.ObjectKeyFromObject(b))
		return r.finalize(ctx, b, seen)
	}
	if err := rollout.Hold(ctx, r.client, b); err != nil {
		return err
	}
	modules, invalid := bundle.Order(b)
	// However else the bundle fares, these have to work.
	if err := r.steer(ctx, b, seen); err != nil {
		return err
	}
	switch {
	case b.Spec.Suspend:
		r.jobs.Pause(client.ObjectKeyFromObject(b))
		status.Suspended(b)
		return nil
	case invalid != nil:
		// A slip in the selector must not look as if every cluster had left.
		status.Stalled(b, problem.From(invalid, v1alpha1.InvalidSelectorReason))
		return nil
	}
	if resolved, err := r.pin(b, modules); !resolved {
		return err
	}
	var (
		members []*member
		turns   []*rollout.Member
		errs    []error
	)
	for _, provider := range seen.selected {
		m := memberOf(b, modules, provider, seen.releases[provider.Name])
		members, turns = append(members, m), append(turns, m.Member)
	}
	due := rollout.Next(turns, b.Spec.MaxConcurrent)
	for _, m := range members {
		errs = append(errs, r.advance(ctx, m, due))
	}
	errs = append(errs, r.abandon(ctx, seen, rollout.ListOrphans(&b.Status.RolloutStatus, sets.KeySet(seen.releases), seen.selected)))
	rollout.Summarize(b, &b.Status.RolloutStatus, turns)
	return errors.Join(errs...)
}

// observation has the cache's own copies.
type observation struct {
	selected []*v1alpha1.ClusterProvider
	// releases are the bundle's, by cluster and name.
	releases map[string]map[string]*v1alpha1.ModuleRelease
}

func (r *reconciler) observe(ctx context.Context, b *v1alpha1.BundleRelease) (observation, error) {
	var (
		providers v1alpha1.ClusterProviderList
		releases  v1alpha1.ModuleReleaseList
	)
	tenant, policies, err := policy.LookupTenant(ctx, r.client, b.Namespace)
	if err := errors.Join(err, r.client.List(ctx, &providers, client.UnsafeDisableDeepCopy),
		r.client.List(ctx, &releases, index.ChildrenOf(v1alpha1.BundleLabel, b), client.UnsafeDisableDeepCopy)); err != nil {
		return observation{}, fmt.Errorf("list the clusters and the bundle's releases: %w", err)
	}
	seen := observation{selected: policy.Deliverable(b.Spec.ClusterSelector, providers.Items, tenant, policies), releases: map[string]map[string]*v1alpha1.ModuleRelease{}}
	for i := range releases.Items {
		child := &releases.Items[i]
		if seen.releases[child.GetClusterName()] == nil {
			seen.releases[child.GetClusterName()] = map[string]*v1alpha1.ModuleRelease{}
		}
		seen.releases[child.GetClusterName()][child.Name] = child
	}
	return seen, nil
}

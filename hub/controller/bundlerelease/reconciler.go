// Package bundlerelease reconciles BundleReleases. A bundle has one ModuleRelease for each of its modules on each
// selected cluster, and updates those releases a few clusters at a time.
//
// The ModuleReleases are ordinary objects under the same policy as any other release. So a bundle grants no rights by
// itself, and this package never touches a spoke.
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

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/bundle"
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
	client   client.Client
	resolver VersionResolver

	// lifetime ends the jobs, which outlive the reconciles that start them.
	lifetime context.Context
	// jobs resolve the versions of each bundle's modules.
	jobs *job.Pool[resolveInputs, resolvedVersions]
	// reports receives the name of a bundle whenever its job reports.
	reports wake.Signal[client.ObjectKey]
}

func newReconciler(lifetime context.Context, c client.Client, resolver VersionResolver) *reconciler {
	r := &reconciler{client: c, resolver: resolver, lifetime: lifetime}
	r.jobs = job.NewPool[resolveInputs, resolvedVersions](r.reports.Notify)
	return r
}

// Setup adds the controller to mgr. Its jobs end with ctx.
func Setup(ctx context.Context, mgr ctrl.Manager, resolver VersionResolver) error {
	r := newReconciler(ctx, mgr.GetClient(), resolver)
	// bundlesIn reconciles the bundles in the namespace that namespaceOf returns for a changed object.
	bundlesIn := func(namespaceOf func(client.Object) string) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []ctrl.Request {
			return index.Requests(ctx, r.client, &v1alpha1.BundleReleaseList{}, client.InNamespace(namespaceOf(object)))
		})
	}
	allBundles := bundlesIn(func(client.Object) string { return corev1.NamespaceAll })
	specOrLabelsChanged := builder.WithPredicates(delivery.SpecOrLabelsChanged)

	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.BundleRelease{}).
		Watches(&v1alpha1.ModuleRelease{}, delivery.EnqueueParent(v1alpha1.BundleLabel)).
		Watches(&v1alpha1.ModuleRelease{}, bundlesIn(client.Object.GetNamespace), builder.WithPredicates(delivery.OnlyDeletions)).
		Watches(&v1alpha1.ClusterProvider{}, allBundles, builder.WithPredicates(delivery.ProviderChanged)).
		Watches(&v1alpha1.ClusterPolicy{}, allBundles, specOrLabelsChanged).
		Watches(&corev1.Namespace{}, bundlesIn(client.Object.GetName), specOrLabelsChanged).
		WatchesRawSource(r.reports.Source(index.Named)).
		WithOptions(reconcile.Options()).
		Complete(reconcile.NewLoop(mgr, r))
}

// Forget implements reconcile.Reconciler.
func (r *reconciler) Forget(name client.ObjectKey) { r.jobs.Forget(name) }

// Reconcile implements reconcile.Reconciler.
func (r *reconciler) Reconcile(ctx context.Context, b *v1alpha1.BundleRelease) (reconcile.Result, error) {
	seen, err := r.observe(ctx, b)
	if err != nil {
		return reconcile.StoreStatus, err
	}
	if b.DeletionTimestamp != nil {
		r.jobs.Forget(client.ObjectKeyFromObject(b))
		return r.finalize(ctx, b, seen)
	}
	hadFinalizer, err := delivery.AddFinalizer(ctx, r.client, b)
	if err != nil {
		return reconcile.StoreStatus, err
	}
	if !hadFinalizer {
		return reconcile.KeepStatus, nil
	}
	return r.rollOut(ctx, b, seen)
}

// rollOut updates the clusters that are next, and sets the bundle's status. It counts the clusters also after a failed write.
func (r *reconciler) rollOut(ctx context.Context, b *v1alpha1.BundleRelease, seen observation) (reconcile.Result, error) {
	// This comes first, because suspending or orphaning has to work even for a bundle that is invalid.
	patched, patchErr := r.propagateSettings(ctx, b, seen)
	if patched && patchErr == nil {
		// The cache does not show the patches yet. Their events start another reconcile.
		return reconcile.KeepStatus, nil
	}
	if b.Spec.Suspend {
		r.jobs.Pause(client.ObjectKeyFromObject(b))
		status.Suspended(b)
		return reconcile.StoreStatus, patchErr
	}
	modules, err := bundle.SortModules(b)
	if err != nil {
		// An invalid selector selects nothing, so going on would orphan every cluster.
		status.Stalled(b, problem.From(err, v1alpha1.InvalidSelectorReason))
		return reconcile.StoreStatus, patchErr
	}
	if len(seen.selected) == 0 {
		// No registry is asked on behalf of a bundle that may deliver nowhere.
		r.jobs.Pause(client.ObjectKeyFromObject(b))
		setStatus(b, resolvedVersions{}, nil)
		if patchErr != nil {
			return reconcile.StoreStatus, patchErr
		}
		return reconcile.StoreStatus, r.orphanDeselected(ctx, b, seen)
	}
	versions, reported := r.resolveVersions(b)
	switch {
	case !reported && patchErr != nil:
		return reconcile.StoreStatus, patchErr
	case !reported:
		return reconcile.Wait(b, "resolving the versions"), nil
	case versions.problem != nil:
		status.Retrying(b, versions.problem)
		return reconcile.StoreStatus, patchErr
	}
	versions.pin(modules)

	var clusters []*bundleCluster
	for _, provider := range seen.selected {
		clusters = append(clusters, newBundleCluster(b, modules, provider, seen.releases[provider.Name]))
	}
	err = patchErr
	if err == nil {
		err = errors.Join(r.updateNextClusters(ctx, b, clusters), r.orphanDeselected(ctx, b, seen))
	}
	setStatus(b, versions, clusters)
	return reconcile.StoreStatus, err
}

// orphanDeselected records the clusters that have dropped out of the bundle, and orphans their releases.
func (r *reconciler) orphanDeselected(ctx context.Context, b *v1alpha1.BundleRelease, seen observation) error {
	return r.orphanReleases(ctx, seen, rollout.RecordOrphans(&b.Status.RolloutStatus, sets.KeySet(seen.releases), seen.selected))
}

// observation is what one reconcile has read about a bundle. The objects are shared with the cache, and must not be changed.
type observation struct {
	// selected are the providers that match the selector and admit the bundle's namespace, sorted by name.
	selected []*v1alpha1.ClusterProvider
	// releases are the bundle's ModuleReleases, keyed by the name of their cluster and then by their own name.
	releases map[string]map[string]*v1alpha1.ModuleRelease
}

// observe reads the selected clusters and the bundle's releases from the cache. Once the bundle is being deleted, it
// leaves out the releases that are not to be deleted with it.
func (r *reconciler) observe(ctx context.Context, b *v1alpha1.BundleRelease) (observation, error) {
	var (
		providers v1alpha1.ClusterProviderList
		releases  v1alpha1.ModuleReleaseList
	)
	tenant, policies, err := policy.LookupTenant(ctx, r.client, b.Namespace)
	err = errors.Join(
		err,
		r.client.List(ctx, &providers, client.UnsafeDisableDeepCopy),
		r.client.List(ctx, &releases, index.ChildrenOf(v1alpha1.BundleLabel, b), client.UnsafeDisableDeepCopy),
	)
	if err != nil {
		return observation{}, fmt.Errorf("list the clusters and the bundle's releases: %w", err)
	}
	seen := observation{
		selected: policy.Deliverable(b.Spec.ClusterSelector, providers.Items, tenant, policies),
		releases: map[string]map[string]*v1alpha1.ModuleRelease{},
	}
	for i := range releases.Items {
		child := &releases.Items[i]
		if b.DeletionTimestamp != nil && !delivery.DeletedWithParent(child, b) {
			continue
		}
		cluster := child.GetClusterName()
		if seen.releases[cluster] == nil {
			seen.releases[cluster] = map[string]*v1alpha1.ModuleRelease{}
		}
		seen.releases[cluster][child.Name] = child
	}
	return seen, nil
}

// Package bundlerelease reconciles BundleReleases. A bundle has one ModuleRelease for each of its modules on each
// selected cluster. Package fanout writes those releases in turns, and package bundle says what they are.
package bundlerelease

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/bundle"
	"tideway.dev/tideway/hub/delivery/fanout"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/reconcile"
)

type reconciler struct {
	client   client.Client
	resolver bundle.Resolver
	fanout   *fanout.Reconciler[*v1alpha1.ModuleRelease]
}

// Setup adds the controller to mgr. Its background work ends with ctx.
func Setup(ctx context.Context, mgr ctrl.Manager, hub fanout.Hub, versions bundle.VersionResolver) error {
	r := &reconciler{
		client:   mgr.GetClient(),
		resolver: bundle.Resolver{Versions: versions, Secrets: hub.Secrets},
		fanout:   fanout.NewReconciler[*v1alpha1.ModuleRelease](ctx, hub),
	}
	// bundlesIn reconciles the bundles in the namespace that namespaceOf returns for a changed object.
	bundlesIn := func(namespaceOf func(client.Object) string) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []ctrl.Request {
			return index.Requests(ctx, r.client, &v1alpha1.BundleReleaseList{}, client.InNamespace(namespaceOf(object)))
		})
	}
	allBundles := bundlesIn(func(client.Object) string { return corev1.NamespaceAll })

	controller := ctrl.NewControllerManagedBy(mgr).For(&v1alpha1.BundleRelease{})
	return r.fanout.Watch(controller, v1alpha1.BundleReleaseKind, &v1alpha1.ModuleRelease{}, v1alpha1.BundleLabel).
		Watches(&v1alpha1.ModuleRelease{}, bundlesIn(client.Object.GetNamespace), builder.WithPredicates(delivery.OnlyDeletions)).
		Watches(&v1alpha1.ClusterProvider{}, allBundles, builder.WithPredicates(delivery.ProviderChanged)).
		Watches(&v1alpha1.ClusterPolicy{}, allBundles, builder.WithPredicates(delivery.SpecOrLabelsChanged)).
		Watches(&corev1.Namespace{}, bundlesIn(client.Object.GetName), builder.WithPredicates(delivery.NamespaceChanged)).
		WithOptions(reconcile.Options()).
		Complete(reconcile.NewLoop(mgr, r))
}

// Forget implements reconcile.Reconciler.
func (r *reconciler) Forget(name client.ObjectKey) { r.fanout.Forget(name) }

// Reconcile implements reconcile.Reconciler.
func (r *reconciler) Reconcile(ctx context.Context, b *v1alpha1.BundleRelease) (reconcile.Result, error) {
	return r.fanout.Reconcile(ctx, bundle.AsParent(b, r.client, r.resolver))
}

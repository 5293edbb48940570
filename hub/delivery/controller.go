package delivery

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/reconcile"
)

// SpecOrLabelsChanged passes the updates of an object that can change what policy allows.
var SpecOrLabelsChanged = predicate.Or(predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{})

// NewController starts to build the controller of a kind. The controller watches everything that can change the result
// of Connect: ClusterProviders, ClusterPolicies, the labels of Namespaces, and the connections to the clusters.
// list is an empty list of the same kind.
func (a *ClusterAccess) NewController(mgr ctrl.Manager, kind SingleClusterObject, list client.ObjectList) *builder.Builder {
	find := func(ctx context.Context, option client.ListOption) []ctrl.Request {
		return index.Requests(ctx, a.Reader, list.DeepCopyObject().(client.ObjectList), option)
	}
	onCluster := func(ctx context.Context, cluster string) []ctrl.Request {
		return find(ctx, index.WithCluster(cluster))
	}
	usingProvider := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, provider client.Object) []ctrl.Request {
		return onCluster(ctx, provider.GetName())
	})
	inNamespace := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, namespace client.Object) []ctrl.Request {
		return find(ctx, client.InNamespace(namespace.GetName()))
	})
	all := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []ctrl.Request {
		return find(ctx, index.Everything)
	})
	specOrLabelsChanged := builder.WithPredicates(SpecOrLabelsChanged)

	return ctrl.NewControllerManagedBy(mgr).
		For(kind).
		Watches(&v1alpha1.ClusterProvider{}, usingProvider).
		Watches(&v1alpha1.ClusterPolicy{}, all, specOrLabelsChanged).
		Watches(&corev1.Namespace{}, inNamespace, builder.WithPredicates(NamespaceChanged)).
		WatchesRawSource(a.ClusterChanges.Source(onCluster)).
		WithOptions(reconcile.Options())
}

package release

import (
	"cmp"
	"context"
	"fmt"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

// Deliverer is a release or a Blueprint for one cluster.
type Deliverer interface {
	client.Object
	GetClusterName() string
}

// Claim returns a deliverer's provider, or nil if there is none, and status.ErrOtherShard unless this shard runs it.
func (h Hub) Claim(ctx context.Context, object Deliverer) (*v1alpha1.ClusterProvider, error) {
	provider := &v1alpha1.ClusterProvider{}
	switch err := h.Client.Get(ctx, client.ObjectKey{Name: object.GetClusterName()}, provider, client.UnsafeDisableDeepCopy); {
	case client.IgnoreNotFound(err) != nil:
		return nil, fmt.Errorf("get ClusterProvider %s: %w", object.GetClusterName(), err)
	case shard.Of(provider) != h.Shard:
		return nil, status.ErrOtherShard
	case apierrors.IsNotFound(err):
		return nil, nil
	}
	return provider, nil
}

// Destination returns a *problem.Problem unless the deliverer may write to its cluster, and that answers.
func (h Hub) Destination(
	ctx context.Context, object Deliverer, account v1alpha1.ObjectName, provider *v1alpha1.ClusterProvider,
) (to release.Destination, kubeVersion string, _ error) {
	name := object.GetClusterName()
	switch {
	case name == "":
		return to, "", problem.New(v1alpha1.ClusterProviderNotFoundReason, "there is a module at spec.path, which needs a cluster: set spec.clusterProviderRef")
	case provider == nil:
		return to, "", problem.New(v1alpha1.ClusterProviderNotFoundReason,
			"ClusterProvider %s does not exist, and whatever was delivered to its cluster stays there: have a cluster admin create it, or delete this object", name)
	}
	tenant, policies, err := policy.LookupTenant(ctx, h.Client, object.GetNamespace())
	if err != nil {
		return to, "", err
	}
	writer, err := policy.AdmitWriter(provider, tenant, policies...)
	if err != nil {
		return to, "", err
	}
	to = release.Destination{ClusterID: provider.Status.ClusterID, Account: cmp.Or(string(account), h.DefaultServiceAccount)}
	if err := writer.ActAs(to.Account); err != nil {
		return to, "", err
	}
	to.Cluster, kubeVersion, err = h.Reach(provider)
	return to, kubeVersion, err
}

// Reach returns a *problem.Problem unless the cluster answers. Its reason is Progressing while that is not known.
func (h Hub) Reach(provider *v1alpha1.ClusterProvider) (_ *spoke.Cluster, kubeVersion string, _ error) {
	if conditions.IsFalse(provider, meta.ReadyCondition) {
		return nil, "", problem.New(v1alpha1.ClusterNotReadyReason, "ClusterProvider %s: %s", provider.Name, conditions.GetMessage(provider, meta.ReadyCondition))
	}
	if cluster, ok := h.Fleet.Get(provider.Name); ok && provider.Spec.Approved() && !provider.Spec.Suspend && shard.Wanted(provider) == h.Shard {
		if state := cluster.State(); state.Is(provider.Status.ClusterID) && state.Err == nil {
			return cluster, state.Version, nil
		}
	}
	return nil, "", problem.New(meta.ProgressingReason, "waiting for cluster %s", provider.Name)
}

// Watch returns a controller for a kind of deliverer, which is woken by all that its Destination depends on.
func (h Hub) Watch(mgr ctrl.Manager, kind Deliverer, list client.ObjectList) *builder.Builder {
	find := func(ctx context.Context, option client.ListOption) []ctrl.Request {
		return index.Requests(ctx, h.Client, list.DeepCopyObject().(client.ObjectList), option)
	}
	those := func(option func(client.Object) client.ListOption) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []ctrl.Request { return find(ctx, option(object)) })
	}
	changed := builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}))
	return ctrl.NewControllerManagedBy(mgr).
		For(kind).
		Watches(&v1alpha1.ClusterProvider{}, those(func(provider client.Object) client.ListOption { return index.WithCluster(provider.GetName()) })).
		Watches(&v1alpha1.ClusterPolicy{}, those(func(client.Object) client.ListOption { return index.Everything }), changed).
		Watches(&corev1.Namespace{}, those(func(namespace client.Object) client.ListOption { return client.InNamespace(namespace.GetName()) }), changed).
		WatchesRawSource(h.Clusters.Source(func(ctx context.Context, name string) []ctrl.Request { return find(ctx, index.WithCluster(name)) })).
		WithOptions(reconcile.Options())
}

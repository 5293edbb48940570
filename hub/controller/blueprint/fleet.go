package blueprint

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/blueprint"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/problem"
)

// fleetBlueprint is a Blueprint with a cluster selector, together with what one reconcile has read about it.
// The providers and the children are shared with the cache, and must not be changed.
type fleetBlueprint struct {
	client client.Client
	parent *v1alpha1.Blueprint
	// selected are the providers that match the selector and admit the parent's namespace, sorted by name.
	selected []*v1alpha1.ClusterProvider
	// children are the per-cluster Blueprints, keyed by the name of their cluster.
	children map[string]*v1alpha1.Blueprint
}

// reconcileFleet keeps one per-cluster Blueprint for each selected cluster. It creates, updates and deletes these
// children a few clusters at a time.
func (r *reconciler) reconcileFleet(ctx context.Context, b *v1alpha1.Blueprint) (reconcile.Result, error) {
	if r.access.Shard != shard.Default {
		// A selector can span all shards, so the default shard runs every fleet Blueprint.
		return reconcile.KeepStatus, nil
	}
	f, err := observeFleet(ctx, r.client, b)
	if err != nil {
		return reconcile.StoreStatus, err
	}
	switch {
	case b.DeletionTimestamp == nil:
		hadFinalizer, err := delivery.AddFinalizer(ctx, r.client, b)
		if err != nil {
			return reconcile.StoreStatus, err
		}
		if !hadFinalizer {
			return reconcile.KeepStatus, nil
		}
	case len(f.children) == 0:
		return delivery.RemoveFinalizer(ctx, r.client, b)
	case b.Spec.DeletionPolicy != v1alpha1.DeletionPolicyDelete:
		// Orphaning changes nothing that runs on a cluster, so all children go at once.
		status.Progressing(b, "deleting")
		return reconcile.StoreStatus, f.orphanChildren(ctx, sets.KeySet(f.children))
	}
	return f.rollOut(ctx)
}

// observeFleet reads the selected clusters and the children from the cache. Once the parent is being deleted, it leaves
// out the children that are not to be deleted with it.
func observeFleet(ctx context.Context, c client.Client, b *v1alpha1.Blueprint) (*fleetBlueprint, error) {
	var (
		providers v1alpha1.ClusterProviderList
		labelled  v1alpha1.BlueprintList
	)
	tenant, policies, err := policy.LookupTenant(ctx, c, b.Namespace)
	err = errors.Join(
		err,
		c.List(ctx, &providers, client.UnsafeDisableDeepCopy),
		c.List(ctx, &labelled, index.ChildrenOf(v1alpha1.BlueprintLabel, b), client.UnsafeDisableDeepCopy),
	)
	if err != nil {
		return nil, fmt.Errorf("list the clusters and their Blueprints: %w", err)
	}
	f := &fleetBlueprint{
		client:   c,
		parent:   b,
		selected: policy.Deliverable(*b.Spec.ClusterSelector, providers.Items, tenant, policies),
		children: map[string]*v1alpha1.Blueprint{},
	}
	for i := range labelled.Items {
		child := &labelled.Items[i]
		// A copy of a child under another name has the label too, but is not a child.
		if child.Name != blueprint.ChildName(b.Name, child.GetClusterName()) {
			continue
		}
		if b.DeletionTimestamp == nil || delivery.DeletedWithParent(child, b) {
			f.children[child.GetClusterName()] = child
		}
	}
	return f, nil
}

// rollOut updates the clusters that are next, and sets the parent's status. It counts the clusters also after a failed write.
func (f *fleetBlueprint) rollOut(ctx context.Context) (reconcile.Result, error) {
	patched, err := f.propagateSettings(ctx)
	if patched && err == nil {
		// The cache does not show the patches yet. Their events start another reconcile.
		return reconcile.KeepStatus, nil
	}
	if p := f.checkSpec(); p != nil {
		setProblem(f.parent, p)
		return reconcile.StoreStatus, err
	}

	if f.parent.Status.Rollout == nil {
		f.parent.Status.Rollout = &v1alpha1.RolloutStatus{}
	}
	clusters := f.progress()
	if err == nil {
		updateErr := f.updateNextClusters(ctx, clusters)
		deselected := rollout.RecordOrphans(f.parent.Status.Rollout, sets.KeySet(f.children), f.selected)
		err = errors.Join(updateErr, f.orphanChildren(ctx, deselected))
	}
	f.setStatus(clusters)
	return reconcile.StoreStatus, err
}

// checkSpec returns a problem if the parent is suspended or invalid. An invalid selector selects nothing, so going on
// would orphan every cluster.
func (f *fleetBlueprint) checkSpec() *problem.Problem {
	if f.parent.Spec.Suspend {
		return delivery.BlockedBySuspension().Problem
	}
	return problem.From(blueprint.Validate(f.parent), v1alpha1.InvalidSelectorReason)
}

// childSpec returns the spec that the child for a cluster should have.
func (f *fleetBlueprint) childSpec(cluster string) v1alpha1.BlueprintSpec {
	spec := *f.parent.Spec.DeepCopy()
	spec.ClusterProviderRef = &v1alpha1.ClusterProviderReference{Name: v1alpha1.ObjectName(cluster)}
	spec.ClusterSelector = nil
	spec.MaxConcurrent = nil
	return spec
}

// progress returns how far the rollout has come on each selected cluster. While the parent is being deleted, the
// rollout is a teardown: a cluster is outdated until its child is being deleted, and is left out once the child is gone.
func (f *fleetBlueprint) progress() (clusters []*rollout.ClusterProgress) {
	tearingDown := f.parent.DeletionTimestamp != nil
	for _, provider := range f.selected {
		child := f.children[provider.Name]
		if child == nil && tearingDown {
			continue
		}
		c := rollout.NewClusterProgress(provider)
		clusters = append(clusters, c)
		if child == nil {
			c.Outdated = true
			continue
		}

		childDeleting := child.DeletionTimestamp != nil
		c.Health, c.Cause = delivery.HealthOf(child)
		if childDeleting && c.Health <= delivery.Suspended {
			c.Health, c.Cause = delivery.Progressing, delivery.InProgress("deleting")
		}
		c.Outdated = !childDeleting && (tearingDown || !equality.Semantic.DeepEqual(child.Spec, f.childSpec(provider.Name)))
		c.Failed = c.Health >= delivery.Failing || c.Health == delivery.Progressing && child.Status.LastFailure != ""
		// A child has a deadline for as long as its layers are on their way to Ready.
		c.Unverified = !tearingDown && (child.Status.LastFailure != "" || child.Status.Deadline != nil)
		if tearingDown && c.CannotUpdate != nil {
			c.CannotUpdate = delivery.WithOrphanHint(c.CannotUpdate)
		}
	}
	return clusters
}

// setStatus sums up the clusters in the parent's status. If a child waits for the approval of an upgrade, the parent
// shows the first such upgrade, because the approval is given on the parent.
func (f *fleetBlueprint) setStatus(clusters []*rollout.ClusterProgress) {
	b := f.parent
	rollout.Summarize(b, b.Status.Rollout, clusters)
	b.Status.Upgrade = nil
	for _, c := range clusters {
		needsApproval := !c.Outdated && c.Cause != nil && c.Cause.Reason == v1alpha1.ApprovalRequiredReason
		if needsApproval && b.Status.Upgrade == nil {
			b.Status.Upgrade = f.children[c.Name].Status.Upgrade.DeepCopy()
		}
	}
}

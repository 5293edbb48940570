package blueprint

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/blueprint"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// propagateSettings copies to the children of all selected clusters at once what does not wait for the rollout:
// suspension, the deletion policy, the approval of an upgrade and a reconcile request. It reports whether it has
// patched a child.
func (f *fleetBlueprint) propagateSettings(ctx context.Context) (patched bool, _ error) {
	for _, provider := range f.selected {
		stored := f.children[provider.Name]
		if stored == nil {
			continue
		}
		child := f.withParentSettings(stored, provider.Name)
		if equality.Semantic.DeepEqual(stored, child) {
			continue
		}
		if err := f.client.Patch(ctx, child, client.MergeFrom(stored)); client.IgnoreNotFound(err) != nil {
			return patched, fmt.Errorf("patch Blueprint %s: %w", child.Name, err)
		}
		patched = true
	}
	return patched, nil
}

// withParentSettings returns a copy of a child that has the settings that propagateSettings passes on.
func (f *fleetBlueprint) withParentSettings(stored *v1alpha1.Blueprint, cluster string) *v1alpha1.Blueprint {
	parent := f.parent
	child := stored.DeepCopy()
	childDeleting := child.DeletionTimestamp != nil
	// A child that is being deleted can only change its policy to Orphan. It may be in the middle of being orphaned
	// because its cluster was deselected, and must not start to uninstall when the cluster is selected again.
	if !childDeleting || parent.Spec.DeletionPolicy == v1alpha1.DeletionPolicyOrphan {
		child.Spec.DeletionPolicy = parent.Spec.DeletionPolicy
	}
	// The rollout does not update a child that is being deleted, but its teardown may need a fix, such as for a
	// failing hook. Give that child the whole spec here.
	if childDeleting && child.Spec.DeletionPolicy == parent.Spec.DeletionPolicy && blueprint.Validate(parent) == nil {
		child.Spec = f.childSpec(cluster)
	}
	child.Spec.Suspend = parent.Spec.Suspend
	child.Spec.ApprovedUpgrade = parent.Spec.ApprovedUpgrade
	delivery.AdoptChild(parent, v1alpha1.BlueprintKind, child)
	return child
}

// updateNextClusters writes the children of the clusters that are next, and records the outcome in clusters.
// It stops at the first error, and the cluster with that error stays outdated.
func (f *fleetBlueprint) updateNextClusters(ctx context.Context, clusters []*rollout.ClusterProgress) error {
	for _, c := range rollout.NextToUpdate(clusters, f.parent.Spec.MaxConcurrent) {
		name := blueprint.ChildName(f.parent.Name, c.Name)
		if f.children[c.Name] == nil && f.isNameTaken(ctx, name) {
			c.MarkRejected(problem.New(v1alpha1.InvalidDeclarationReason,
				"Blueprint %s exists and does not belong to this Blueprint: delete it, or give this Blueprint another name", name))
			continue
		}
		err := f.writeChild(ctx, c.Name)
		switch {
		case err == nil, apierrors.IsAlreadyExists(err), apierrors.IsConflict(err):
			// Both errors mean that the cache is stale. The event that refreshes it starts another reconcile.
			c.MarkUpdated()
		case apierrors.IsInvalid(err), apierrors.IsForbidden(err):
			c.MarkRejected(problem.New(v1alpha1.InvalidDeclarationReason, "Blueprint %s: %s", name, phrase.Cause(err)))
		default:
			return fmt.Errorf("write the Blueprint for cluster %s: %w", c.Name, err)
		}
	}
	return nil
}

// isNameTaken reports whether a Blueprint that is no child of the parent has the given name.
func (f *fleetBlueprint) isNameTaken(ctx context.Context, name string) bool {
	var other v1alpha1.Blueprint
	err := f.client.Get(ctx, client.ObjectKey{Namespace: f.parent.Namespace, Name: name}, &other)
	return err == nil && other.Labels[v1alpha1.BlueprintLabel] != f.parent.Name
}

// writeChild creates or updates the child for a cluster. If the parent is being deleted, it also deletes the child.
func (f *fleetBlueprint) writeChild(ctx context.Context, cluster string) error {
	stored := f.children[cluster]
	if stored == nil {
		return f.client.Create(ctx, f.newChild(cluster))
	}
	child := stored.DeepCopy()
	child.Spec = f.childSpec(cluster)
	if f.parent.DeletionTimestamp == nil {
		return f.client.Update(ctx, child)
	}
	// Update the child's spec before deleting it, so that teardown uses the latest spec. Suspend the child meanwhile,
	// so that it does not install that spec. propagateSettings resumes the child in the next reconcile.
	child.Spec.Suspend = true
	if err := f.client.Update(ctx, child); err != nil {
		return err
	}
	return delivery.DeleteChild(ctx, f.client, child)
}

func (f *fleetBlueprint) newChild(cluster string) *v1alpha1.Blueprint {
	child := &v1alpha1.Blueprint{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: f.parent.Namespace,
			Name:      blueprint.ChildName(f.parent.Name, cluster),
			Labels:    map[string]string{v1alpha1.BlueprintLabel: f.parent.Name},
		},
		Spec: f.childSpec(cluster),
	}
	delivery.AdoptChild(f.parent, v1alpha1.BlueprintKind, child)
	return child
}

// orphanChildren deletes the children for the given clusters, and leaves what they have installed.
func (f *fleetBlueprint) orphanChildren(ctx context.Context, clusters sets.Set[string]) error {
	for cluster := range clusters {
		child := f.children[cluster]
		if err := delivery.OrphanChild(ctx, f.client, child, child.Spec.DeletionPolicy); err != nil {
			return fmt.Errorf("orphan Blueprint %s: %w", child.Name, err)
		}
	}
	return nil
}

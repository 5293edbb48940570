package delivery

import (
	"context"
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/release"
)

// AdoptChild makes the parent the controller of a child that has no controller, unless the parent is being deleted.
// It also copies the parent's reconcile request annotation to the child. It changes the child in memory only.
func AdoptChild(parent client.Object, parentKind string, child client.Object) {
	if parent.GetDeletionTimestamp() == nil && metav1.GetControllerOf(child) == nil {
		child.SetOwnerReferences(append(child.GetOwnerReferences(), release.OwnerReference(parent, parentKind)))
	}
	if token, ok := meta.ReconcileAnnotationValue(parent.GetAnnotations()); ok {
		child.SetAnnotations(labels.Merge(child.GetAnnotations(), labels.Set{meta.ReconcileRequestAnnotation: token}))
	}
}

// DeletedWithParent reports whether deleting the parent should delete the child. That is not so if the parent does not
// control the child, or was deleted with kubectl delete --cascade=orphan.
func DeletedWithParent(child, parent client.Object) bool {
	return metav1.IsControlledBy(child, parent) && !slices.Contains(parent.GetFinalizers(), metav1.FinalizerOrphanDependents)
}

// SetDeletionPolicy patches spec.deletionPolicy of a child, and no other field.
func SetDeletionPolicy(ctx context.Context, writer client.Writer, child client.Object, policy v1alpha1.DeletionPolicy) error {
	return PatchChild(ctx, writer, child, fmt.Sprintf(`{"spec": {"deletionPolicy": %q}}`, policy))
}

// PatchChild sends a JSON merge patch for a child. A child that is gone is no error. The child in memory is left unchanged,
// so it may be shared with the cache.
func PatchChild(ctx context.Context, writer client.Writer, child client.Object, patch string) error {
	scratch := child.DeepCopyObject().(client.Object)
	return client.IgnoreNotFound(writer.Patch(ctx, scratch, client.RawPatch(types.MergePatchType, []byte(patch))))
}

// DeleteChild deletes a child, unless the child is already being deleted. It never deletes a newer object of the same name.
func DeleteChild(ctx context.Context, writer client.Writer, child client.Object) error {
	if child.GetDeletionTimestamp() != nil {
		return nil
	}
	scratch := child.DeepCopyObject().(client.Object)
	return client.IgnoreNotFound(writer.Delete(ctx, scratch, client.Preconditions{UID: new(child.GetUID())}))
}

// OrphanChild deletes a child from the hub, and leaves the objects that the child has delivered on their cluster.
// To that end it first sets the child's deletion policy to Orphan, unless currentPolicy is Orphan already.
func OrphanChild(ctx context.Context, writer client.Writer, child client.Object, currentPolicy v1alpha1.DeletionPolicy) error {
	if currentPolicy != v1alpha1.DeletionPolicyOrphan {
		if err := SetDeletionPolicy(ctx, writer, child, v1alpha1.DeletionPolicyOrphan); err != nil {
			return err
		}
	}
	return DeleteChild(ctx, writer, child)
}

// HasDeletionTurn reports whether the deletion of a child's parent has reached the child's cluster.
func HasDeletionTurn(child client.Object) bool {
	return child.GetAnnotations()[v1alpha1.DeletionTurnAnnotation] == "true"
}

// AwaitDeletionTurn returns a Blocker for a deleted child of a BundleRelease or a fleet Blueprint, while the parent is being
// deleted too and has not reached the child's cluster. In a foreground deletion, the garbage collector deletes all children
// at once. It asks the API server, because the cache may show the child's deletion before the parent's.
func (a *ClusterAccess) AwaitDeletionTurn(ctx context.Context, child client.Object) (*Blocker, error) {
	owner := metav1.GetControllerOf(child)
	if owner == nil || owner.Kind != v1alpha1.BundleReleaseKind && owner.Kind != v1alpha1.BlueprintKind || HasDeletionTurn(child) {
		return nil, nil
	}
	parent := &metav1.PartialObjectMetadata{}
	parent.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(owner.Kind))
	if err := a.APIReader.Get(ctx, client.ObjectKey{Namespace: child.GetNamespace(), Name: owner.Name}, parent); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("get %s %s: %w", owner.Kind, owner.Name, err)
	}
	if parent.DeletionTimestamp == nil || !DeletedWithParent(child, parent) {
		return nil, nil
	}
	return &Blocker{Waiting: "waiting for its turn in the deletion of " + owner.Kind + " " + owner.Name}, nil
}

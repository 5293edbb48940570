package apply

import (
	"context"

	"github.com/fluxcd/pkg/ssa"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
)

// applyObject applies one object. It recovers from two refusals: it creates the release's namespace if that is missing,
// and it replaces a forced object whose immutable field has changed.
func (s *syncRun) applyObject(ctx context.Context, object *desiredObject) error {
	if object.live != nil && object.isOneOff() {
		return s.takeOverOneOff(ctx, object)
	}
	err := s.serverSideApply(ctx, object)
	switch {
	case apierrors.IsNotFound(err) && object.Namespace == s.release.Namespace:
		if err := s.createNamespace(ctx); err != nil {
			return s.explain(v1alpha1.ApplyFailedReason, "create the missing", ResourceID{Kind: "Namespace", Name: object.Namespace}, err)
		}
		err = s.serverSideApply(ctx, object)
	case err != nil && s.shouldReplace(ctx, object, err):
		if err := s.detachClaims(ctx, object.live); err != nil {
			return s.explain(v1alpha1.ApplyFailedReason, "keep the claims of", object.ResourceID, err)
		}
		if err := s.delete(ctx, object.live); err != nil {
			return s.explain(v1alpha1.ApplyFailedReason, "replace", object.ResourceID, err)
		}
		if err := s.waitUntilGone(ctx, []*unstructured.Unstructured{object.live}, s.deadline); err != nil {
			return err
		}
		object.live = nil
		err = s.serverSideApply(ctx, object)
	}
	if err != nil {
		return s.explain(v1alpha1.ApplyFailedReason, "apply", object.ResourceID, err)
	}
	s.cache.inSyncAt[object.ResourceID] = object.live.GetResourceVersion()
	return nil
}

// takeOverOneOff takes over a one-off object, which is created once and never updated, by changing only its owner
// annotation. With the old annotation, uninstalling the previous owner would delete the object.
func (r *releaseRun) takeOverOneOff(ctx context.Context, object *desiredObject) error {
	if !object.takeOver {
		return nil
	}
	changed := object.live.DeepCopy()
	changed.SetAnnotations(labels.Merge(changed.GetAnnotations(), labels.Set{v1alpha1.ReleaseAnnotation: r.owner.String()}))
	patch := client.MergeFromWithOptions(object.live, client.MergeFromWithOptimisticLock{})
	if err := r.asAccount.Patch(ctx, changed, patch, client.FieldOwner(r.owner.InventoryName())); err != nil {
		return r.explain(v1alpha1.ApplyFailedReason, "take over", object.ResourceID, err)
	}
	object.live = changed
	return nil
}

// serverSideApply applies an object, and stores the server's answer in the object's live field.
//
// Another release may have taken the object since it was read. The request is made so that the server then refuses it:
//   - An object that did not exist is applied without force, so another release's owner annotation is a field conflict.
//   - An object that was not ours is applied with the resourceVersion that was read.
func (r *releaseRun) serverSideApply(ctx context.Context, object *desiredObject) error {
	applied := object.desired.DeepCopy()
	options := []client.ApplyOption{client.FieldOwner(r.owner.InventoryName())}
	if object.live != nil {
		options = append(options, client.ForceOwnership)
		if annotatedOwner(object.live) != r.owner.String() {
			if err := r.takeOverManagedFields(ctx, object); err != nil {
				return err
			}
			applied.SetResourceVersion(object.live.GetResourceVersion())
		}
	}
	if err := r.asAccount.Apply(ctx, client.ApplyConfigurationFromUnstructured(applied), options...); err != nil {
		return err
	}
	object.live = applied
	return nil
}

// takeOverManagedFields makes this release the manager of the fields that the object's previous release, or Timoni, has
// applied. The next apply then removes each of these fields that this release does not set.
func (r *releaseRun) takeOverManagedFields(ctx context.Context, object *desiredObject) error {
	previousManagers := []ssa.FieldManager{
		{Name: inventoryName(annotatedOwner(object.live)), ExactMatch: true, OperationType: metav1.ManagedFieldsOperationApply},
		{Name: "timoni", ExactMatch: true, OperationType: metav1.ManagedFieldsOperationApply},
	}
	patches, err := ssa.PatchReplaceFieldsManagers(object.live, previousManagers, r.owner.InventoryName())
	if len(patches) == 0 {
		return err
	}
	changed := object.live.DeepCopy()
	changed.SetManagedFields(patches[0].Value)
	if err := r.asAccount.Patch(ctx, changed, client.MergeFromWithOptions(object.live, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	object.live = changed
	return nil
}

// createNamespace creates the release's target namespace. The namespace belongs to no release, and so is never pruned.
func (r *releaseRun) createNamespace(ctx context.Context) error {
	// The client can only map a kind that has been discovered, and the release may have no object in the core group.
	if _, err := r.kinds.serves(ctx, corev1.SchemeGroupVersion.WithKind("Namespace")); err != nil {
		return err
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.release.Namespace}}
	return client.IgnoreAlreadyExists(r.asAccount.Create(ctx, namespace, client.FieldOwner(sharedFieldManager)))
}

// shouldReplace reports whether an object whose update was refused is to be deleted and created again.
// The API server refuses an immutable field in the same way as an invalid field, so a dry run first checks that the server
// would accept the object as a new object. Otherwise a typo in a module would delete the object for good.
func (r *releaseRun) shouldReplace(ctx context.Context, object *desiredObject, updateErr error) bool {
	if !mayNeedReplacing(object, updateErr) {
		return false
	}
	return acceptedOnceOldIsGone(object, r.asAccount.Create(ctx, object.desired.DeepCopy(), client.DryRunAll))
}

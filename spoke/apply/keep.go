package apply

import (
	"context"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/ssa/utils"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/spoke/manifest"
)

const reasonHoldsData = "it holds data"

var (
	claimKind       = corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim")
	volumeKind      = corev1.SchemeGroupVersion.WithKind("PersistentVolume")
	statefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
)

// holdsData reports whether an object is a PersistentVolumeClaim or a PersistentVolume.
func holdsData(object *unstructured.Unstructured) bool {
	kind := object.GroupVersionKind().GroupKind()
	return kind == claimKind.GroupKind() || kind == volumeKind.GroupKind()
}

// asksForDeletion reports whether an object is annotated to be deleted although its kind is kept by default.
func asksForDeletion(live *unstructured.Unstructured) bool {
	return live.GetAnnotations()[pruneAnnotation] == enabled
}

// deletesItsClaims reports whether an object is a StatefulSet whose retention policy has its claims deleted with it.
func deletesItsClaims(object *unstructured.Unstructured) bool {
	policy := manifest.Get[string](object.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
	return object.GroupVersionKind().GroupKind() == statefulSetKind && policy == "Delete"
}

// reasonToKeep says why a release leaves one of its own objects on the cluster, judging by that object alone.
// It returns "" if the object may be deleted. adopt is the release's setting.
func reasonToKeep(live *unstructured.Unstructured, owner Owner, adopt bool) string {
	otherTool := deliveringTool(live, owner)
	switch {
	case live.GetAnnotations()[pruneAnnotation] == disabled:
		return "it is annotated with " + pruneAnnotation + ": " + disabled
	case otherTool != "" && !adopt:
		// Version 1 took such objects over without being asked to.
		return otherTool + " manages it too, and spec.adopt is not set"
	case asksForDeletion(live):
		return ""
	case holdsData(live):
		return reasonHoldsData
	case utils.IsNamespace(live) || utils.IsCRD(live):
		return "deleting it would delete objects that are not the release's"
	default:
		return ""
	}
}

// keptBecause is reasonToKeep, but also keeps a Namespace or a CRD whose deletion would take claims with it.
func (r *releaseRun) keptBecause(ctx context.Context, live *unstructured.Unstructured) (string, error) {
	reason := reasonToKeep(live, r.owner, r.release.Adopt)
	isContainer := utils.IsNamespace(live) || utils.IsCRD(live)
	if reason != "" || !isContainer {
		return reason, nil
	}
	namespace := metav1.NamespaceAll
	if utils.IsNamespace(live) {
		namespace = live.GetName()
	}
	claims, err := r.listClaims(ctx, namespace)
	if apierrors.IsForbidden(err) {
		return "the account may not list the claims that would be deleted with it", nil
	}
	for i := range claims {
		if claim := &claims[i]; isKeptClaim(claim) && (utils.IsNamespace(live) || isOwnedByKindOf(claim, live)) {
			return "deleting it would delete claims", nil
		}
	}
	return "", err
}

// isKeptClaim reports whether a claim must not be deleted as a side effect. A claim that a Pod or a StatefulSet owns was
// declared to go with its owner: as an ephemeral volume, or by a retention policy.
func isKeptClaim(claim *unstructured.Unstructured) bool {
	goesWithWorkload := slices.ContainsFunc(claim.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		return kindOf(ref) == statefulSetKind || kindOf(ref) == podKind
	})
	return claim.GetDeletionTimestamp() == nil && !asksForDeletion(claim) && !goesWithWorkload
}

// isOwnedByKindOf reports whether a claim has an owner of the kind that a CRD defines.
func isOwnedByKindOf(claim, crd *unstructured.Unstructured) bool {
	defined := schema.GroupKind{
		Group: manifest.Get[string](crd.Object, "spec", "group"),
		Kind:  manifest.Get[string](crd.Object, "spec", "names", "kind"),
	}
	return slices.ContainsFunc(claim.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return kindOf(ref) == defined })
}

func kindOf(ref metav1.OwnerReference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
}

func isCustom(object *unstructured.Unstructured) bool {
	group := object.GroupVersionKind().Group
	return strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io")
}

// ownedClaims returns the claims that the garbage collector would delete with a custom resource or a StatefulSet.
// It returns none if the account may not list claims, because such an account could otherwise delete no custom resource at all.
func (r *releaseRun) ownedClaims(ctx context.Context, live *unstructured.Unstructured) ([]unstructured.Unstructured, error) {
	if !isCustom(live) && !deletesItsClaims(live) {
		return nil, nil
	}
	claims, err := r.listClaims(ctx, live.GetNamespace())
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	isOwner := func(ref metav1.OwnerReference) bool { return ref.UID == live.GetUID() }
	return slices.DeleteFunc(claims, func(claim unstructured.Unstructured) bool {
		return !slices.ContainsFunc(claim.GetOwnerReferences(), isOwner)
	}), err
}

// detachClaims removes an object that is about to be deleted from the owners of the claims that are to stay.
func (r *releaseRun) detachClaims(ctx context.Context, live *unstructured.Unstructured) error {
	claims, err := r.ownedClaims(ctx, live)
	if err != nil {
		return err
	}
	for i := range claims {
		claim := &claims[i]
		if !isKeptClaim(claim) {
			continue
		}
		detached := claim.DeepCopy()
		detached.SetOwnerReferences(slices.DeleteFunc(claim.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == live.GetUID() }))
		patch := client.MergeFromWithOptions(claim, client.MergeFromWithOptimisticLock{})
		if err := r.asAccount.Patch(ctx, detached, patch, client.FieldOwner(sharedFieldManager)); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// listClaims lists the PersistentVolumeClaims of one namespace, or of all, as the account.
func (r *releaseRun) listClaims(ctx context.Context, namespace string) ([]unstructured.Unstructured, error) {
	served, err := r.kinds.serves(ctx, claimKind)
	if !served {
		return nil, err
	}
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(claimKind)
	err = r.asAccount.List(ctx, &list, client.InNamespace(namespace))
	return list.Items, err
}

package bundlerelease

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// finalize deletes the releases of a deleted bundle, and removes the finalizer once they are gone. All selected clusters
// go at once, each in the reverse order of its dependencies. The releases on other clusters are orphaned.
func (r *reconciler) finalize(ctx context.Context, b *v1alpha1.BundleRelease, seen observation) (reconcile.Result, error) {
	if len(seen.releases) == 0 {
		return delivery.RemoveFinalizer(ctx, r.client, b)
	}
	// An invalid selector selects nothing, so going on would orphan every cluster instead of cleaning it up.
	_, err := metav1.LabelSelectorAsSelector(&b.Spec.ClusterSelector)
	if err != nil && b.Spec.DeletionPolicy != v1alpha1.DeletionPolicyOrphan {
		status.Stalled(b, problem.New(v1alpha1.InvalidSelectorReason,
			"spec.clusterSelector: %s: correct it, or set spec.deletionPolicy to Orphan", phrase.Cause(err)))
		return reconcile.StoreStatus, nil
	}

	patched, patchErr := r.propagateSettings(ctx, b, seen)
	orphanErr := r.orphanReleases(ctx, seen, rollout.Deselected(sets.KeySet(seen.releases), seen.selected))
	if err := errors.Join(patchErr, orphanErr); err != nil {
		return reconcile.StoreStatus, err
	}
	if patched {
		// The cache does not show the patches yet. Their events start another reconcile.
		return reconcile.KeepStatus, nil
	}
	for _, provider := range seen.selected {
		if err := r.deleteReleases(ctx, sortedByName(seen.releases[provider.Name])); err != nil {
			return reconcile.StoreStatus, err
		}
	}
	setDeletionStatus(b, seen)
	return reconcile.StoreStatus, nil
}

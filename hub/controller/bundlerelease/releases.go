package bundlerelease

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/bundle"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// propagateSettings copies to the releases on all selected clusters at once what does not wait for the rollout:
// suspension, the deletion policy and a reconcile request. It reports whether it has patched a release.
func (r *reconciler) propagateSettings(ctx context.Context, b *v1alpha1.BundleRelease, seen observation) (patched bool, _ error) {
	for _, provider := range seen.selected {
		for _, stored := range seen.releases[provider.Name] {
			child := stored.DeepCopy()
			bundle.SyncLifecycle(b, child)
			delivery.AdoptChild(b, v1alpha1.BundleReleaseKind, child)
			if equality.Semantic.DeepEqual(stored, child) {
				continue
			}
			if err := r.client.Patch(ctx, child, client.MergeFrom(stored)); client.IgnoreNotFound(err) != nil {
				return patched, fmt.Errorf("patch ModuleRelease %s: %w", child.Name, err)
			}
			patched = true
		}
	}
	return patched, nil
}

// updateNextClusters updates the clusters that are next. On any other cluster where the deletion of obsolete releases
// has begun, it carries on with that deletion. An error on one cluster does not stop the others.
func (r *reconciler) updateNextClusters(ctx context.Context, b *v1alpha1.BundleRelease, clusters []*bundleCluster) error {
	next := sets.New(rollout.NextToUpdate(progressOf(clusters), b.Spec.MaxConcurrent)...)
	var errs []error
	for _, c := range clusters {
		if next.Has(c.progress) {
			errs = append(errs, r.updateCluster(ctx, c))
		} else if obsolete := c.obsoleteReleases(); slices.ContainsFunc(obsolete, isDeleting) {
			errs = append(errs, r.deleteReleases(ctx, obsolete))
		}
	}
	return errors.Join(errs...)
}

// updateCluster writes a cluster's outdated releases or, if there are none, starts to delete its obsolete releases.
// It records the outcome in c.progress. After an error the cluster stays outdated.
func (r *reconciler) updateCluster(ctx context.Context, c *bundleCluster) error {
	outdated := c.outdatedReleases()
	if len(outdated) == 0 {
		if err := r.deleteReleases(ctx, c.obsoleteReleases()); err != nil {
			return err
		}
	}
	// Dependencies are written first. Otherwise a dependent could start its new version on seeing that the old version
	// of its dependency is Ready.
	for _, want := range outdated {
		stored := c.existing[want.Name]
		if stored == nil && r.isNameTaken(ctx, want) {
			c.progress.MarkRejected(problem.New(v1alpha1.InvalidDeclarationReason,
				"ModuleRelease %s exists and does not belong to this bundle: delete it, or give the bundle another name", want.Name))
			return nil
		}
		err := r.writeRelease(ctx, stored, want)
		switch {
		case apierrors.IsAlreadyExists(err), apierrors.IsConflict(err):
			// The cache is stale. The event that refreshes it starts another reconcile, which writes the rest.
			c.progress.MarkUpdated()
			return nil
		case apierrors.IsInvalid(err), apierrors.IsForbidden(err):
			c.progress.MarkRejected(problem.New(v1alpha1.InvalidDeclarationReason, "ModuleRelease %s: %s", want.Name, phrase.Cause(err)))
			return nil
		case err != nil:
			return fmt.Errorf("write ModuleRelease %s: %w", want.Name, err)
		}
	}
	c.progress.MarkUpdated()
	return nil
}

// isNameTaken reports whether a ModuleRelease that is not part of the same bundle has the name of want.
func (r *reconciler) isNameTaken(ctx context.Context, want *v1alpha1.ModuleRelease) bool {
	var other v1alpha1.ModuleRelease
	err := r.client.Get(ctx, client.ObjectKeyFromObject(want), &other)
	return err == nil && other.Labels[v1alpha1.BundleLabel] != want.Labels[v1alpha1.BundleLabel]
}

// writeRelease gives the stored release the spec of want. If no release is stored, it creates want.
func (r *reconciler) writeRelease(ctx context.Context, stored, want *v1alpha1.ModuleRelease) error {
	if stored == nil {
		return r.client.Create(ctx, want)
	}
	child := stored.DeepCopy()
	child.Spec = want.Spec
	return r.client.Update(ctx, child)
}

// deleteReleases deletes the given releases of one cluster, except the releases that others among them depend on.
// A later call deletes those, once their dependents are gone.
func (r *reconciler) deleteReleases(ctx context.Context, releases []*v1alpha1.ModuleRelease) error {
	dependencies := release.DependedOn(releases)
	for _, child := range releases {
		if dependencies.Has(child.Name) {
			continue
		}
		if err := delivery.DeleteChild(ctx, r.client, child); err != nil {
			return fmt.Errorf("delete ModuleRelease %s: %w", child.Name, err)
		}
	}
	return nil
}

// orphanReleases deletes the bundle's releases for the given clusters, and leaves their objects on the clusters.
func (r *reconciler) orphanReleases(ctx context.Context, seen observation, clusters sets.Set[string]) error {
	for cluster := range clusters {
		for _, child := range seen.releases[cluster] {
			if err := delivery.OrphanChild(ctx, r.client, child, child.Spec.DeletionPolicy); err != nil {
				return fmt.Errorf("orphan ModuleRelease %s: %w", child.Name, err)
			}
		}
	}
	return nil
}

package bundlerelease

import (
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// setStatus records the versions that a bundle is rolling out, and sums up its clusters.
func setStatus(b *v1alpha1.BundleRelease, versions resolvedVersions, clusters []*bundleCluster) {
	b.Status.Modules = slices.Clone(versions.modules)
	rollout.Summarize(b, &b.Status.RolloutStatus, progressOf(clusters))
}

// setDeletionStatus sets the conditions of a bundle that is being deleted. The bundle is Progressing, unless the deletion
// of one of its releases is held up.
func setDeletionStatus(b *v1alpha1.BundleRelease, seen observation) {
	worst := delivery.Progressing
	worstCause := delivery.InProgress("deleting from " + phrase.Count(len(seen.releases), "cluster"))
	for _, provider := range seen.selected {
		for _, child := range sortedByName(seen.releases[provider.Name]) {
			health, cause := delivery.HealthOf(child)
			if health == delivery.Suspended {
				// A suspended release does not finish its deletion until someone resumes it.
				health = delivery.Failing
			}
			if isDeleting(child) && health > worst {
				worst = health
				worstCause = problem.New(cause.Reason, "cluster %s: module %s: %s", provider.Name, child.Spec.ReleaseName, cause.Message)
			}
		}
	}
	delivery.SetParentHealth(b, worst, worstCause)
}

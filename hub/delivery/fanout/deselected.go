package fanout

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/clamp"
)

// maxOrphanedListed is the length of status.orphaned.
const maxOrphanedListed = 1000

// orphanDeselected records the clusters that have dropped out of the selection, and orphans their children.
func (f *fleet[C]) orphanDeselected(ctx context.Context) error {
	return f.orphan(ctx, recordOrphans(f.parent.Status(), sets.KeySet(f.children), f.selected))
}

// withoutSelected returns the names in clusters that belong to none of the selected providers.
func withoutSelected(clusters sets.Set[string], selected []*v1alpha1.ClusterProvider) sets.Set[string] {
	deselected := clusters.Clone()
	for _, provider := range selected {
		deselected.Delete(provider.Name)
	}
	return deselected
}

// recordOrphans lists in s.Orphaned the clusters that have children but are no longer selected, and takes out the
// clusters that are selected again.
//
// It returns the clusters whose children may now be deleted: the clusters that the stored status already listed.
// Once its children are gone, the list is the only record that objects were left on a cluster. If the list is full,
// every deselected cluster is returned.
func recordOrphans(s *v1alpha1.RolloutStatus, withChildren sets.Set[string], selected []*v1alpha1.ClusterProvider) sets.Set[string] {
	stored := sets.New(s.Orphaned...)
	deselected := withoutSelected(withChildren, selected)
	orphaned := withoutSelected(stored.Union(deselected), selected)
	s.Orphaned = sets.List(orphaned)[:min(len(orphaned), maxOrphanedListed)]
	s.OrphanedClusters = clamp.Int32(len(s.Orphaned))
	if len(stored) >= maxOrphanedListed {
		return deselected
	}
	return deselected.Intersection(stored)
}

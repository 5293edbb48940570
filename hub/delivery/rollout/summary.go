package rollout

import (
	"fmt"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/clamp"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// These limits keep the status of a large fleet small.
const (
	maxFailedListed   = 20
	maxOrphanedListed = 1000
)

// healthForCurrentSpec returns the cluster's health with regard to the parent's current spec.
// An outdated cluster is never Ready, however healthy its children are.
func (c *ClusterProgress) healthForCurrentSpec() (Health, *problem.Problem) {
	switch {
	case !c.Outdated:
		return c.Health, c.Cause
	case c.CannotUpdate == nil:
		return Progressing, InProgress("waiting for its turn")
	case c.CannotUpdate.Reason == v1alpha1.ClusterNotReadyReason:
		return Failing, c.CannotUpdate
	default:
		return Stalled, c.CannotUpdate
	}
}

// Summarize writes the counts of a rollout to s, and sets the parent's conditions from the worst cluster.
func Summarize(parent status.Conditioned, s *v1alpha1.RolloutStatus, clusters []*ClusterProgress) {
	setCounts(s, clusters)
	if len(clusters) == 0 {
		status.Ready(parent, fmt.Sprintf("no cluster both matches spec.clusterSelector and lets namespace %s deliver", parent.GetNamespace()))
		return
	}
	summary := fmt.Sprintf("%d of %s ready", s.ReadyClusters, phrase.Count(len(clusters), "cluster"))
	worst := worstCluster(clusters)
	health, cause := worst.healthForCurrentSpec()
	switch {
	case health == Ready:
		cause = problem.New(meta.SucceededReason, "%s", summary)
	case hasHalted(clusters):
		cause = problem.New(v1alpha1.RolloutHaltedReason, "%s, and the rollout has halted; cluster %s: %s", summary, worst.Name, cause.Message)
	default:
		cause = problem.New(cause.Reason, "%s; cluster %s: %s", summary, worst.Name, cause.Message)
	}
	SetParentHealth(parent, health, cause)
}

func setCounts(s *v1alpha1.RolloutStatus, clusters []*ClusterProgress) {
	s.Clusters = clamp.Int32(len(clusters))
	s.UpdatedClusters, s.ReadyClusters, s.FailedClusters = 0, 0, 0
	s.Failed = nil
	for _, c := range clusters {
		if !c.Outdated {
			s.UpdatedClusters++
		}
		health, cause := c.healthForCurrentSpec()
		if health == Ready {
			s.ReadyClusters++
		}
		if health < Failing {
			continue
		}
		s.FailedClusters++
		if len(s.Failed) < maxFailedListed {
			s.Failed = append(s.Failed, v1alpha1.ClusterProblem{Cluster: c.Name, Reason: cause.Reason, Message: phrase.Line(cause.Message)})
		}
	}
}

// worstCluster returns the first of the clusters with the worst health. Among equally bad clusters it prefers an updated
// cluster, whose message says more about the current spec than "waiting for its turn". clusters must not be empty.
func worstCluster(clusters []*ClusterProgress) *ClusterProgress {
	worst := clusters[0]
	worstHealth, _ := worst.healthForCurrentSpec()
	for _, c := range clusters[1:] {
		health, _ := c.healthForCurrentSpec()
		if health > worstHealth || health == worstHealth && worst.Outdated && !c.Outdated {
			worst, worstHealth = c, health
		}
	}
	return worst
}

// hasHalted reports whether a failure keeps a cluster waiting that could otherwise be updated.
func hasHalted(clusters []*ClusterProgress) bool {
	var waiting, failing bool
	for _, c := range clusters {
		if c.Outdated && c.CannotUpdate == nil {
			waiting = true
		}
		if health, _ := c.healthForCurrentSpec(); health >= Failing && (!c.Outdated || c.Unverified) {
			failing = true
		}
	}
	return waiting && failing
}

// Deselected returns the names in clusters that belong to none of the selected providers.
func Deselected(clusters sets.Set[string], selected []*v1alpha1.ClusterProvider) sets.Set[string] {
	deselected := clusters.Clone()
	for _, provider := range selected {
		deselected.Delete(provider.Name)
	}
	return deselected
}

// RecordOrphans lists in s.Orphaned the clusters that have children but are no longer selected, and takes out the
// clusters that are selected again.
//
// It returns the clusters whose children may now be deleted: the clusters that the stored status already listed.
// Once its children are gone, the list is the only record that objects were left on a cluster. If the list is full,
// every deselected cluster is returned.
func RecordOrphans(s *v1alpha1.RolloutStatus, withChildren sets.Set[string], selected []*v1alpha1.ClusterProvider) sets.Set[string] {
	stored := sets.New(s.Orphaned...)
	deselected := Deselected(withChildren, selected)
	orphaned := Deselected(stored.Union(deselected), selected)
	s.Orphaned = sets.List(orphaned)[:min(len(orphaned), maxOrphanedListed)]
	s.OrphanedClusters = clamp.Int32(len(s.Orphaned))
	if len(stored) >= maxOrphanedListed {
		return deselected
	}
	return deselected.Intersection(stored)
}

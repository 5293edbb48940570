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

const maxFailedListed, maxOrphaned = 20, 1000

// standing is how a cluster does with what its parent wants now.
func (m *Member) standing() (Health, *problem.Problem) {
	switch {
	case !m.Behind:
		return m.Health, m.Cause
	case m.Obstacle == nil:
		return Progressing, problem.New(meta.ProgressingReason, "waiting for its turn")
	case m.Obstacle.Reason == v1alpha1.ClusterNotReadyReason:
		return Failing, m.Obstacle
	default:
		return Stalled, m.Obstacle
	}
}

// Summarize counts the clusters of a rollout, and gives the parent the health of the worst.
func Summarize(parent status.Object, s *v1alpha1.RolloutStatus, members []*Member) {
	s.Clusters, s.UpdatedClusters, s.ReadyClusters, s.FailedClusters, s.Failed = clamp.Int32(len(members)), 0, 0, 0, nil
	var (
		worst          = Ready
		blamed         *Member
		cause          *problem.Problem
		waits, blocked bool
	)
	for _, m := range members {
		health, p := m.standing()
		if !m.Behind {
			s.UpdatedClusters++
		}
		if health == Ready {
			s.ReadyClusters++
		} else if health >= Failing {
			s.FailedClusters++
			if len(s.Failed) < maxFailedListed {
				s.Failed = append(s.Failed, v1alpha1.ClusterProblem{Cluster: m.Cluster, Reason: p.Reason, Message: phrase.Line(p.Message)})
			}
		}
		waits, blocked = waits || m.Behind && m.Obstacle == nil, blocked || (!m.Behind || m.Broken) && health >= Failing
		// What the rollout has reached says more than what it has not.
		if health > worst || health == worst && blamed != nil && blamed.Behind && !m.Behind {
			worst, blamed, cause = health, m, p
		}
	}

	summary := fmt.Sprintf("%d of %s ready", s.ReadyClusters, phrase.Count(len(members), "cluster"))
	switch {
	case len(members) == 0:
		cause = problem.New(meta.SucceededReason, "no cluster both matches spec.clusterSelector and lets namespace %s deliver", parent.GetNamespace())
	case blamed == nil:
		cause = problem.New(meta.SucceededReason, "%s", summary)
	case waits && blocked:
		cause = problem.New(v1alpha1.RolloutHaltedReason, "%s, and the rollout has halted; cluster %s: %s", summary, blamed.Cluster, cause.Message)
	default:
		cause = problem.New(cause.Reason, "%s; cluster %s: %s", summary, blamed.Cluster, cause.Message)
	}
	Report(parent, worst, cause)
}

// Departed returns those of the clusters with children that are no longer selected.
func Departed(had sets.Set[string], selected []*v1alpha1.ClusterProvider) sets.Set[string] {
	departed := had.Clone()
	for _, provider := range selected {
		departed.Delete(provider.Name)
	}
	return departed
}

// ListOrphans adds the clusters that have departed to the status, and returns those whose children may go, since that is stored.
func ListOrphans(s *v1alpha1.RolloutStatus, had sets.Set[string], selected []*v1alpha1.ClusterProvider) sets.Set[string] {
	listed, departed := sets.New(s.Orphaned...), Departed(had, selected)
	all := Departed(listed.Union(departed), selected)
	s.Orphaned = sets.List(all)[:min(len(all), maxOrphaned)]
	s.OrphanedClusters = clamp.Int32(len(s.Orphaned))
	if len(listed) < maxOrphaned {
		return departed.Intersection(listed)
	}
	return departed
}

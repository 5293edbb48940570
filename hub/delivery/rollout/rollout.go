package rollout

import (
	"cmp"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/util/intstr"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

// Member is one cluster of a rollout.
type Member struct {
	Cluster string
	// Obstacle says why the rollout cannot reach it now.
	Obstacle *problem.Problem
	// Behind is true if it needs a turn. If not, Health and Cause are those of the worst of its children.
	Behind bool
	Health Health
	Cause  *problem.Problem
	// Troubled is true if a child has failed there, and has not succeeded since.
	Troubled bool
	// Broken is true if what it was last given has never succeeded. That may be why it cannot be reached.
	Broken bool
}

// MemberOf returns one that has no obstacle if its cluster is Ready.
func MemberOf(provider *v1alpha1.ClusterProvider) *Member {
	m := &Member{Cluster: provider.Name}
	if !conditions.IsReady(provider) {
		m.Obstacle = problem.New(v1alpha1.ClusterNotReadyReason, "%s", cmp.Or(conditions.GetMessage(provider, meta.ReadyCondition), "it has not been probed yet"))
	}
	return m
}

// Start notes that its turn has begun.
func (m *Member) Start() {
	m.Behind, m.Health, m.Cause = false, Progressing, problem.New(meta.ProgressingReason, "starting")
}

// Next returns the clusters whose turn it is. Those that are in trouble go first, and alone: nothing spreads
// until every cluster that has been reached is over its failure. Else those go first that are still in motion, and so keep their places.
func Next(members []*Member, maxConcurrent *intstr.IntOrString) (due []*Member) {
	limit, err := intstr.GetScaledValueFromIntOrPercent(cmp.Or(maxConcurrent, new(intstr.FromString("10%"))), len(members), true)
	if err != nil {
		return nil
	}
	var calm, moving, troubled []*Member
	halted := false
	for _, m := range members {
		switch {
		case !m.Behind && m.Health != Ready:
			limit, halted = limit-1, halted || m.Troubled
		case !m.Behind:
		case m.Obstacle != nil:
			halted = halted || m.Broken
		case m.Troubled:
			troubled = append(troubled, m)
		case m.Health == Progressing:
			moving = append(moving, m)
		default:
			calm = append(calm, m)
		}
	}
	if halted {
		return nil
	}
	due = troubled
	if len(due) == 0 {
		due = slices.Concat(moving, calm)
	}
	return due[:max(min(limit, len(due)), 0)]
}

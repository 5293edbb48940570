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

// ClusterProgress is how far a rollout has come on one of the selected clusters.
type ClusterProgress struct {
	Name string
	// Outdated is true if the cluster's children do not have the parent's current spec yet.
	Outdated bool
	// CannotUpdate says why the cluster cannot be updated now, such as that it is unreachable. It is nil otherwise.
	CannotUpdate *problem.Problem
	// Health and Cause come from the cluster's worst child.
	Health Health
	Cause  *problem.Problem
	// Failed is true if a child has failed and has not succeeded since, even if the child is Progressing again.
	Failed bool
	// Unverified is true if the cluster's last update has not been seen to succeed. If such a cluster is unreachable,
	// that update may be the cause.
	Unverified bool
}

// NewClusterProgress returns the progress of a provider's cluster, before its children are taken into account.
// CannotUpdate is set unless the provider is Ready.
func NewClusterProgress(provider *v1alpha1.ClusterProvider) *ClusterProgress {
	c := &ClusterProgress{Name: provider.Name}
	if !conditions.IsReady(provider) {
		message := cmp.Or(conditions.GetMessage(provider, meta.ReadyCondition), "the cluster has not been probed yet")
		c.CannotUpdate = problem.New(v1alpha1.ClusterNotReadyReason, "%s", message)
	}
	return c
}

// MarkUpdated records that the cluster's children have just been written, which the cache does not show yet.
func (c *ClusterProgress) MarkUpdated() {
	c.Outdated = false
	c.Health, c.Cause = Progressing, InProgress("starting")
}

// MarkRejected records that a child could not be written for a reason that only a person can remove.
// The cluster counts as updated and Stalled, so that the parent's status shows the cause.
func (c *ClusterProgress) MarkRejected(cause *problem.Problem) {
	c.Outdated = false
	c.Health, c.Cause = Stalled, cause
}

// NextToUpdate returns the outdated clusters that may be updated now, in the order of clusters within each rule below.
//
//   - An updated cluster counts against maxConcurrent until it is Ready. The default is 10%, rounded up.
//   - No cluster is updated while an updated cluster has failed, or while an outdated, Unverified cluster cannot be
//     updated. Any other cluster that cannot be updated is skipped.
//   - Outdated clusters that have failed go first, and alone, because the new spec may be their fix.
//   - Otherwise, clusters that are still applying an earlier spec go before the others. A second edit of the parent
//     therefore does not set more clusters in motion than maxConcurrent allows.
func NextToUpdate(clusters []*ClusterProgress, maxConcurrent *intstr.IntOrString) []*ClusterProgress {
	slots, err := intstr.GetScaledValueFromIntOrPercent(cmp.Or(maxConcurrent, new(intstr.FromString("10%"))), len(clusters), true)
	if err != nil {
		return nil
	}
	var failed, applying, idle []*ClusterProgress
	for _, c := range clusters {
		if c.haltsRollout() {
			return nil
		}
		if !c.Outdated && c.Health != Ready {
			slots--
		}
		if !c.Outdated || c.CannotUpdate != nil {
			continue
		}
		switch {
		case c.Failed:
			failed = append(failed, c)
		case c.Health == Progressing:
			applying = append(applying, c)
		default:
			idle = append(idle, c)
		}
	}
	candidates := failed
	if len(candidates) == 0 {
		candidates = slices.Concat(applying, idle)
	}
	return candidates[:max(min(slots, len(candidates)), 0)]
}

// haltsRollout reports whether the cluster has, or may have, a failure that the rollout has no newer spec to send for.
func (c *ClusterProgress) haltsRollout() bool {
	if c.Outdated {
		return c.CannotUpdate != nil && c.Unverified
	}
	return c.Health != Ready && c.Failed
}

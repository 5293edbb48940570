package fleettarget

import (
	"fmt"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/clamp"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

const maxIncompleteListed = 20

// mirrorState is the state of one cluster's target and rules, ordered from best to worst.
type mirrorState int

const (
	complete mirrorState = iota
	incomplete
	progressing
	failing
	stalled
)

// state returns the worst state among a cluster's target and rules, and its cause.
func (m clusterMirror) state() (worst mirrorState, cause *problem.Problem) {
	if m.denied != nil {
		return stalled, m.denied
	}
	for _, object := range m.objects {
		if state, p := stateOf(object.(status.Conditioned)); state > worst {
			worst, cause = state, p
		}
	}
	return worst, cause
}

func stateOf(object status.Conditioned) (mirrorState, *problem.Problem) {
	switch {
	case !status.ReadyIsCurrent(object):
		return progressing, problem.New(meta.ProgressingReason, "starting")
	case conditions.IsStalled(object):
		return stalled, status.Cause(object, meta.ReadyCondition)
	case conditions.IsFalse(object, meta.ReadyCondition):
		return failing, status.Cause(object, meta.ReadyCondition)
	case !conditions.IsReady(object):
		return progressing, status.Cause(object, meta.ReadyCondition)
	case conditions.IsFalse(object, v1alpha1.CompleteCondition):
		return incomplete, status.Cause(object, v1alpha1.CompleteCondition)
	default:
		return complete, nil
	}
}

// setStatus counts the clusters, and takes Ready and Complete from the worst of them.
func setStatus(fleet *v1alpha1.FleetTarget, mirrors []clusterMirror) {
	s := &fleet.Status
	*s = v1alpha1.FleetTargetStatus{CommonStatus: s.CommonStatus, Clusters: clamp.Int32(len(mirrors))}
	var (
		worst   mirrorState
		cause   *problem.Problem
		objects int
	)
	for _, m := range mirrors {
		state, p := m.state()
		if len(m.objects) > 0 {
			target := m.objects[0].(*v1alpha1.GitTarget)
			objects += int(target.Status.Objects)
			s.OpenPullRequests += clamp.Int32(len(target.Status.OpenPullRequests()))
		}
		if state <= incomplete {
			s.ReadyClusters++
		}
		if state == complete {
			s.CompleteClusters++
		} else if len(s.Incomplete) < maxIncompleteListed {
			s.Incomplete = append(s.Incomplete, v1alpha1.ClusterProblem{Cluster: m.cluster, Reason: p.Reason, Message: phrase.Line(p.Message)})
		}
		if state > worst {
			worst, cause = state, problem.New(p.Reason, "cluster %s: %s", m.cluster, p.Message)
		}
	}
	s.Objects = clamp.Int32(objects)

	summary := fmt.Sprintf("%d of %s ready", s.ReadyClusters, phrase.Count(len(mirrors), "cluster"))
	if s.OpenPullRequests > 0 {
		summary += ", " + phrase.Count(int(s.OpenPullRequests), "open pull request")
	}
	switch {
	case fleet.Spec.Suspend:
		status.Suspended(fleet)
		cause = status.Cause(fleet, meta.ReadyCondition)
	case len(mirrors) == 0:
		cause = problem.New(v1alpha1.NothingSelectedReason, "no cluster both matches spec.clusterSelector and admits namespace %s", fleet.Namespace)
		status.Ready(fleet, cause.Message)
	case worst == stalled:
		status.Stalled(fleet, problem.New(cause.Reason, "%s; %s", summary, cause.Message))
	case worst == failing:
		status.Retrying(fleet, problem.New(cause.Reason, "%s; %s", summary, cause.Message))
	case worst == progressing:
		status.Progressing(fleet, summary+"; "+cause.Message)
	default:
		status.Ready(fleet, summary)
	}
	if cause != nil {
		status.False(fleet, v1alpha1.CompleteCondition, cause)
	} else {
		status.True(fleet, v1alpha1.CompleteCondition, "everything selected is in Git, for every cluster")
	}
}

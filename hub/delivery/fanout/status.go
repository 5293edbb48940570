package fanout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/clamp"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// maxFailedListed is the length of status.failed.
const maxFailedListed = 20

// setStalled reports a spec that is wrong.
func (f *fleet[C]) setStalled(p *problem.Problem) {
	status.Stalled(f.object, p)
	s := f.parent.Status()
	s.Phase = v1alpha1.PhaseBlocked
	s.Blocked = []v1alpha1.Blockage{{Reason: p.Reason, Message: p.Message, Fix: "correct the spec"}}
}

// setStatus derives the parent's status from a plan that has been carried out.
func (f *fleet[C]) setStatus(p plan[C]) {
	s := f.parent.Status()
	s.Revisions = f.listRevisions(p.track)
	s.Revision = p.track.Tip
	s.Waves = listWaves(p)
	countClusters(s, p.clusters)
	var children []C
	for _, c := range p.clusters {
		children = append(children, c.children...)
	}
	latest := f.state.revisions[s.Revision]
	if len(p.clusters) == 0 {
		latest = nil
	}
	f.parent.Report(latest, children)

	f.addBlockages(p)
	blockages := p.rollout.SortedBlockages()
	s.Blocked = blockages[:min(len(blockages), rollout.MaxListed)]
	health, cause := f.summarize(p)
	delivery.SetParentHealth(f.object, health, cause)
	switch {
	case len(s.Blocked) > 0:
		s.Phase = v1alpha1.PhaseBlocked
	case health == delivery.Ready:
		s.Phase = v1alpha1.PhaseQuiescent
	default:
		s.Phase = v1alpha1.PhaseAdvancing
	}
}

func (f *fleet[C]) listRevisions(track *rollout.Track) (listed []v1alpha1.Revision) {
	for _, r := range track.Revisions {
		entry := v1alpha1.Revision{
			ID: r.ID, FirstSeen: *rollout.StatusTime(r.FirstSeen), Generation: f.generationOf(r.ID, track.Tip), RevisionOutcome: r.RevisionOutcome,
		}
		if stored := f.state.revisions[r.ID]; stored != nil {
			entry.Description = phrase.Line(stored.Description)
		}
		listed = append(listed, entry)
	}
	return listed
}

func listWaves[C Child](p plan[C]) (waves []v1alpha1.RevisionWave) {
	var grouper rollout.Grouper
	for i, w := range p.rollout.Waves {
		revisionOf := map[string]string{}
		for _, c := range p.clusters {
			if c.Wave == w {
				revisionOf[c.Name] = c.at
			}
		}
		progress := p.track.Progress[i]
		waves = append(waves, v1alpha1.RevisionWave{
			WaveStatus: w.Status, Revision: progress.Revision, ApprovedBy: progress.ApprovedBy, SoakingSince: progress.SoakingSince,
			Passed: progress.Passed, AwaitingApproval: progress.AwaitingApproval, Running: grouper.Group(p.track, revisionOf),
		})
	}
	return waves
}

// updated reports whether the cluster has been given all of the latest revision.
func (c *cluster[C]) updated() bool {
	return c.at == c.track.Tip && c.at != "" && c.cannotMove == nil && (c.target == nil || !c.target.Stale || c.next != "")
}

// verdict returns the cluster's health with regard to the latest revision. A cluster that lacks that revision is never
// Ready, however healthy its children are.
func (c *cluster[C]) verdict() (delivery.Health, *problem.Problem) {
	switch {
	case c.cannotMove != nil:
		return delivery.Stalled, c.cannotMove
	case c.Unreachable != "":
		return delivery.Failing, problem.New(v1alpha1.ClusterNotReadyReason, "%s", c.Unreachable)
	case c.health == delivery.Ready && !c.updated():
		return delivery.Progressing, delivery.InProgress("waiting for its turn")
	default:
		return c.health, c.cause
	}
}

func countClusters[C Child](s *v1alpha1.RolloutStatus, clusters []*cluster[C]) {
	s.Clusters = clamp.Int32(len(clusters))
	s.UpdatedClusters, s.ReadyClusters, s.FailedClusters, s.Failed = 0, 0, 0, nil
	for _, c := range clusters {
		if c.updated() {
			s.UpdatedClusters++
		}
		health, cause := c.verdict()
		if health == delivery.Ready {
			s.ReadyClusters++
		}
		if health < delivery.Failing {
			continue
		}
		s.FailedClusters++
		if len(s.Failed) < maxFailedListed {
			s.Failed = append(s.Failed, v1alpha1.ClusterProblem{Cluster: c.Name, Reason: cause.Reason, Message: phrase.Line(cause.Message)})
		}
	}
}

// addBlockages reports why there is no latest revision, and the clusters that have failed. The rollout itself reports the
// clusters that are unreachable.
func (f *fleet[C]) addBlockages(p plan[C]) {
	if cause := p.latest.problem; cause != nil {
		p.rollout.Blockages = append(p.rollout.Blockages, v1alpha1.Blockage{
			Reason: cause.Reason, Message: cause.Message, Fix: "remove the cause, so that the hub can tell the latest revision",
		})
	}
	for _, c := range p.clusters {
		health, cause := c.verdict()
		if health < delivery.Failing || c.Unreachable != "" && c.Failure == "" {
			continue
		}
		fix := "remove the cause, or publish a fix"
		if c.updated() && c.previous != "" && cause.Reason != v1alpha1.ApprovalRequiredReason {
			fix += fmt.Sprintf(", or go back with tideway rollout reject %s/%s %s -n %s",
				strings.ToLower(f.owner.Kind), f.owner.Name, rollout.ShortID(c.at), f.owner.Namespace)
		}
		p.rollout.BlockCluster(c.Cluster, v1alpha1.Blockage{Reason: cause.Reason, Message: cause.Message, Fix: fix})
	}
}

// summarize returns the parent's health, and the cause or the message that goes with it.
func (f *fleet[C]) summarize(p plan[C]) (delivery.Health, *problem.Problem) {
	s := f.parent.Status()
	if p.latest.problem != nil {
		return delivery.Failing, p.latest.problem
	}
	if len(p.clusters) == 0 && len(s.Blocked) == 0 {
		return delivery.Ready, problem.New(meta.SucceededReason, "no cluster both matches spec.clusterSelector and lets namespace %s deliver", f.owner.Namespace)
	}
	summary := fmt.Sprintf("%d of %s ready", s.ReadyClusters, phrase.Count(len(p.clusters), "cluster"))
	withSummary := func(cause *problem.Problem) *problem.Problem {
		return problem.New(cause.Reason, "%s; %s", summary, cause.Message)
	}
	health, cause := describeWorst(p.clusters)
	tipWithdrawn := p.track.IsWithdrawn(s.Revision)
	switch {
	case health >= delivery.Failing && !tipWithdrawn && hasHalted(p.clusters):
		return health, problem.New(v1alpha1.RolloutHaltedReason, "%s, and the rollout has halted; %s", summary, cause.Message)
	case health >= delivery.Failing && !tipWithdrawn:
		return health, withSummary(cause)
	case len(s.Blocked) > 0 && s.Blocked[0].Reason == v1alpha1.CheckNotPassedReason:
		return delivery.Failing, withSummary(rollout.Describe(s.Blocked[0]))
	case len(s.Blocked) > 0:
		return delivery.Stalled, withSummary(rollout.Describe(s.Blocked[0]))
	case health == delivery.Ready && !p.rollout.AwaitsChecks:
		return delivery.Ready, problem.New(meta.SucceededReason, "%s", summary)
	case p.rollout.Waiting != "":
		return delivery.Progressing, withSummary(delivery.InProgress(p.rollout.Waiting))
	default:
		return delivery.Progressing, withSummary(cause)
	}
}

// describeWorst returns the worst verdict of all clusters, with a cause that names the cluster. Among equally bad clusters
// it prefers a cluster in motion, whose message says more than "waiting for its turn".
func describeWorst[C Child](clusters []*cluster[C]) (worst delivery.Health, worstCause *problem.Problem) {
	worstInMotion := false
	for _, c := range clusters {
		health, cause := c.verdict()
		inMotion := c.health != delivery.Ready
		if health > worst || health == worst && inMotion && !worstInMotion {
			worst, worstInMotion = health, inMotion
			worstCause = problem.New(cause.Reason, "cluster %s: %s", c.Name, cause.Message)
		}
	}
	return worst, cmp.Or(worstCause, delivery.InProgress("starting"))
}

// hasHalted reports whether a failure keeps a cluster waiting that could otherwise be updated.
func hasHalted[C Child](clusters []*cluster[C]) bool {
	waits := func(c *cluster[C]) bool {
		return !c.updated() && c.Unreachable == "" && c.cannotMove == nil && c.Failure == ""
	}
	halts := func(c *cluster[C]) bool { return c.Failure != "" || c.Unreachable != "" && c.updated() }
	return slices.ContainsFunc(clusters, waits) && slices.ContainsFunc(clusters, halts)
}

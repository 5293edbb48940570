package wavefront

import (
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rollout"
)

// addTargets hands the sources of a cluster to the rollout. A source is left out if its cluster is in no wave, if it
// cannot be pinned, or if no node applies it, because it then shows nothing about a commit.
func (d *decider) addTargets(c *clusterGraph) {
	for _, s := range c.sources {
		// On an unhealthy cluster a node may be waiting for the node that has failed, and that failure is reported anyway.
		if c.Failure == "" {
			s.overdue = d.findOverdueNode(s)
			c.Overdue = c.Overdue || s.overdue != nil
		}
		if c.Wave == nil || s.ref == nil || len(s.nodes) == 0 {
			continue
		}
		s.target = &rollout.Target{Mover: s, At: s.commit(), Healthy: s.applied() || s.soaksThroughOtherPins(), Superseded: s.hasChangedRef()}
		if s.PinnedByWavefront {
			s.target.Previous = s.Previous
			s.target.GivenAt = s.PinnedAt
			s.target.Failure = s.failureAtPin()
		}
		s.ref.Add(c.Cluster, s.target)
		s.ref.sources[c.Wave.Index] = append(s.ref.sources[c.Wave.Index], s)
		d.vouchForFormerRef(s)
		s.withdrawIfUndone()
	}
}

// vouchForFormerRef is for a source that a commit has moved to another ref. Later waves still follow the former ref, and
// need that commit to make the same move. So the source goes on to stand for the commit's health on the former ref.
func (d *decider) vouchForFormerRef(s *trackedSource) {
	movedBy := s.MovedBy
	if s.hasChangedRef() {
		movedBy = s.Pin
	}
	if movedBy == "" {
		return
	}
	for _, r := range d.refs {
		left := s.hasChangedRef() && r.key.String() == s.PinnedRef
		if r == s.ref || r.Progress[s.cluster.Wave.Index].Revision != movedBy && (!left || !r.IsWithdrawn(movedBy)) {
			continue
		}
		s.departed = &rollout.Target{At: movedBy, Healthy: s.applied(), Departed: true}
		if left {
			s.departed.Previous, s.departed.Failure = s.Previous, s.target.Failure
		}
		r.Add(s.cluster.Cluster, s.departed)
	}
}

// withdrawIfUndone stops the commit from which someone has taken a source back, as tideway rollout undo does.
func (s *trackedSource) withdrawIfUndone() {
	if s.PinnedByWavefront || s.Pin == "" || !s.owned {
		return
	}
	// Where the annotation with the Wavefront's last pin is missing, that pin was the wave's commit if it was known by then.
	undone := s.Given
	if wave := s.target.WaveRevision(); undone == "" && s.Pin == s.Previous && wave != "" && !s.ref.Revision(wave).FirstSeen.After(s.PinnedAt) {
		undone = wave
	}
	wentBack := s.Pin == s.Previous || s.ref.Knows(s.Pin) && s.ref.IsNewer(undone, s.Pin)
	if wentBack && undone != s.Pin {
		s.ref.Withdraw(undone, v1alpha1.UndoneReason, "was undone on cluster "+s.cluster.Name+" by "+s.Holder)
	}
}

// failureAtPin returns a failure that the source's pin may have caused, or "".
func (s *trackedSource) failureAtPin() string {
	for _, n := range s.nodes {
		if n.Failure != "" && s.mayHaveBroken(n) {
			return n.title() + ": " + n.Failure
		}
	}
	return ""
}

// mayHaveBroken reports whether the source's pin may be the cause of a node's failure. A failure that is left from an earlier
// commit says nothing against the pin, which may even be its fix.
func (s *trackedSource) mayHaveBroken(n *graphNode) bool {
	isNew := s.PinnedByWavefront && n.Attempted == s.Pin && (n.FailingSince.IsZero() || n.FailingSince.After(s.PinnedAt))
	return isNew && !n.LacksArtifact && !s.suspectsOther(n.NestedSource)
}

// soaksThroughOtherPins reports whether a source's soak has begun, and its nodes lack nothing but nested nodes that have since
// been given a commit of another source. A busy repository of those nodes would otherwise keep the soak from ever ending.
func (s *trackedSource) soaksThroughOtherPins() bool {
	progress := s.ref.Progress[s.cluster.Wave.Index]
	if progress.Revision != s.Pin || progress.SoakingSince == nil {
		return false
	}
	return !slices.ContainsFunc(s.nodes, func(n *graphNode) bool {
		movedSince := func(other *trackedSource) bool {
			return other != s && other.Name == n.NestedSource && other.PinnedAt.After(progress.SoakingSince.Time)
		}
		excused := n.Unready == "" || slices.ContainsFunc(s.cluster.sources, movedSince)
		return !excused || !n.GenerationObserved || n.Applied != s.Pin || n.Failure != "" || n.Unreadable != ""
	})
}

// suspectsOther reports whether another source of the cluster has a pin that has yet to pass all waves. If a node of that
// source fails, its own pin gets the blame, and not the pin of the node that applies it.
func (s *trackedSource) suspectsOther(source string) bool {
	return slices.ContainsFunc(s.cluster.sources, func(other *trackedSource) bool {
		return other != s && other.Name == source && other.ref != nil && other.ref.Knows(other.Pin) && !other.ref.Revision(other.Pin).Completed
	})
}

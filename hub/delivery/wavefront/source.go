package wavefront

import (
	"cmp"
	"slices"

	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/spoke/flux"
)

// trackedSource is a source that the Wavefront should pin, or that still has the Wavefront's pin or annotations.
// It implements rollout.Mover.
type trackedSource struct {
	*flux.Source
	decider *decider
	cluster *clusterGraph
	// ref is nil if the source cannot be pinned.
	ref *trackedRef
	// departed stands for the source on the ref from which a commit has moved it, while that commit is still its wave's, or
	// has to be taken back.
	departed *rollout.Target
	// target is nil if the source takes no part in the waves.
	target *rollout.Target
	// nodes are the nodes that apply this source.
	nodes []*graphNode

	// owned is true if the source has this Wavefront's annotations.
	owned bool
	// labelled is true if the Wavefront would claim the source even without its pin.
	labelled bool
	// unpinning is true if the pin is to be removed, because the Wavefront is being deleted or the source has opted out.
	unpinning bool
	// overdue is a node that has neither applied the pin nor failed in time. It is only ever set on a healthy cluster.
	overdue *graphNode

	// These cache the results of group and Stuck. They are nil until the first call.
	cachedGroup *sourceGroup
	cachedStuck *bool
}

func (s *trackedSource) title() string { return titleOf(flux.GitRepository.Kind, s.Name) }

// commit returns the commit that the source stands at: its pin or, without a pin, the commit that Flux has fetched.
func (s *trackedSource) commit() string { return cmp.Or(s.Pin, s.Fetched) }

// waveCommit returns the commit that the source's wave has taken for its ref, or "" if none may spread.
func (s *trackedSource) waveCommit() string {
	if s.target == nil {
		return ""
	}
	return s.target.WaveRevision()
}

// pending reports whether the source has yet to be admitted to its wave's commit.
func (s *trackedSource) pending() bool { return s.target != nil && s.target.Pending() }

// ahead reports whether the source stands at another commit than its wave's, and that commit is not known to be older.
func (s *trackedSource) ahead() bool { return s.target != nil && s.target.Ahead() }

// hasChangedRef reports whether the source follows another repository or ref than it did when it got its pin.
func (s *trackedSource) hasChangedRef() bool {
	return s.PinnedByWavefront && s.PinnedRef != "" && s.ref != nil && s.PinnedRef != s.ref.key.String()
}

// applied reports whether Flux has fetched the source's commit, and all of the source's nodes are healthy with it in their
// current generation. It ignores Ready, which Flux resets during each periodic reconcile.
func (s *trackedSource) applied() bool {
	commit := s.commit()
	if commit == "" || s.Fetched != commit {
		return false
	}
	return !slices.ContainsFunc(s.nodes, func(n *graphNode) bool { return !n.GenerationObserved || !n.isHealthyAt(commit) })
}

// applying reports whether a Wavefront's pin has yet to take effect in good health. That stays true if applying it fails.
func (s *trackedSource) applying() bool {
	if !s.PinnedByWavefront || s.Holder != "" {
		return false
	}
	lacksPin := func(n *graphNode) bool { return !n.Suspended && !n.isHealthyAt(s.Pin) }
	return s.WritePending || s.Fetched != s.Pin || slices.ContainsFunc(s.nodes, lacksPin)
}

// Stuck implements rollout.Mover.
func (s *trackedSource) Stuck() bool {
	if s.cachedStuck == nil {
		s.cachedStuck = new(s.computeStuck())
	}
	return *s.cachedStuck
}

func (s *trackedSource) computeStuck() bool {
	if !s.pending() {
		blockage, _ := s.applyBlockage()
		return blockage != nil || s.ahead()
	}
	blockage, _ := s.admissionBlockage()
	if blockage != nil || s.target.LostPass() || s.WriteError != "" || s.unpinning && !s.owned {
		return true
	}
	return slices.ContainsFunc(s.group().ancestors, func(n *graphNode) bool {
		return n.source != nil && n.source.pending() && n.source.Stuck()
	})
}

// WaitsFor implements rollout.Mover.
func (s *trackedSource) WaitsFor() (tracks []*rollout.Track) {
	for _, ancestor := range s.group().ancestors {
		if ancestor.source != nil && ancestor.source.ref != nil {
			tracks = append(tracks, ancestor.source.ref.Track)
		}
	}
	return tracks
}

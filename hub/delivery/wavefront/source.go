package wavefront

import (
	"cmp"
	"slices"

	"tideway.dev/tideway/spoke/flux"
)

// trackedSource is a GitRepository that the Wavefront should pin, or that still has the Wavefront's pin or annotations.
type trackedSource struct {
	*flux.Source
	cluster *clusterGraph
	// ref is nil if the source follows a semver range.
	ref *trackedRef
	// nodes are the Kustomizations that apply this source.
	nodes []*graphNode

	// owned is true if the source has this Wavefront's annotations.
	owned bool
	// unpinning is true if the pin is to be removed, because the Wavefront is being deleted or no longer claims the source.
	unpinning bool
	// overdue is a node that has neither applied the pin nor failed in time. It is only ever set on a healthy cluster.
	overdue *graphNode

	// These cache the results of group and stuck. They are nil until the first call.
	cachedGroup *sourceGroup
	cachedStuck *bool
}

// commit returns the commit that the source stands at: its pin or, without a pin, the commit that Flux has fetched.
func (s *trackedSource) commit() string { return cmp.Or(s.Pin, s.Fetched) }

// waveCommit returns the commit that the source's wave has taken for its ref. It returns "" if there is no such commit,
// or if a forced push has dropped the commit from the ref.
func (s *trackedSource) waveCommit() string {
	if s.ref == nil || s.cluster.wave == nil {
		return ""
	}
	if commit := s.ref.Waves[s.cluster.wave.index].Commit; !s.ref.dropped(commit) {
		return commit
	}
	return ""
}

// isBehind reports whether a commit is known to be newer than the commit that the source stands at.
//
// A listing of refs shows no ancestry, so commits are ordered by when they were first seen. If the source stands at a
// commit that was never seen, only a commit that has appeared after the source was pinned is known to be newer.
func (s *trackedSource) isBehind(commit string) bool {
	if commit == "" || commit == s.commit() {
		return false
	}
	if s.commit() == "" {
		return true
	}
	if position, seen := s.ref.position[s.commit()]; seen {
		return position < s.ref.position[commit]
	}
	return s.PinnedByWavefront && !s.PinnedAt.IsZero() && s.ref.firstSeen(commit).After(s.PinnedAt)
}

// pending reports whether the source has yet to be admitted to its wave's commit.
func (s *trackedSource) pending() bool { return s.isBehind(s.waveCommit()) }

// ahead reports whether the source stands at another commit than its wave's, and that commit is not known to be older.
func (s *trackedSource) ahead() bool {
	return s.waveCommit() != "" && s.waveCommit() != s.commit() && !s.pending()
}

// withdrawn reports whether the wave's commit has lost its pass in the wave before, and so must spread no further.
func (s *trackedSource) withdrawn() bool { return s.ref.withdrawn(s.cluster.wave) }

// undone reports whether someone has taken the source back from its wave's commit, as tideway rollout undo does: the
// source is on hold at its previous commit, and the wave's commit was already known when the Wavefront last moved it.
func (s *trackedSource) undone() bool {
	heldAtPrevious := s.Holder != "" && s.Pin != "" && s.Pin == s.Previous
	return heldAtPrevious && s.pending() && !s.ref.firstSeen(s.waveCommit()).After(s.PinnedAt)
}

// applied reports whether Flux has fetched the source's commit, and all of the source's nodes have applied it in their
// current generation. It ignores Ready, which Flux resets during each periodic reconcile.
func (s *trackedSource) applied() bool {
	commit := s.commit()
	if commit == "" || s.Fetched != commit {
		return false
	}
	return !slices.ContainsFunc(s.nodes, func(n *graphNode) bool { return !n.GenerationObserved || n.Applied != commit })
}

// stuck reports whether the source will not come to run its wave's commit unless a person acts or a newer commit arrives.
func (s *trackedSource) stuck() bool {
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
	if blockage != nil || s.withdrawn() || s.WriteError != "" || s.unpinning && !s.owned {
		return true
	}
	return slices.ContainsFunc(s.group().ancestors, func(n *graphNode) bool {
		return n.source != nil && n.source.pending() && n.source.stuck()
	})
}

package wavefront

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/flux"
)

// admitWave goes through a wave's clusters by name. Those that are in motion go on, and the others start while there is room.
func (p *decider) admitWave(w *waveState) {
	limit, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(w.MaxConcurrent, new(intstr.FromString("10%"))), len(w.clusters), true)
	room := limit - int(w.counts.InMotion) - w.missing
	for _, c := range w.clusters {
		moving, started := c.inMotion(), false
		hasPlace := room > 0 || moving && room == 0 || c.applying()
		for _, s := range c.sources {
			started = p.tend(s, w.stop == "" && hasPlace) || started
		}
		if started && !moving {
			room--
		}
	}
}

// tend decides on one source, and reports whether that advances.
func (p *decider) tend(s *trackedSource, mayStart bool) bool {
	if b := s.refusal(); b != nil {
		p.block(s.cluster, s, nil, b)
	}
	if s.leaving && (!s.own || p.giveBack(s)) || s.cluster.wave == nil || s.cluster.invalid != nil {
		return false
	}
	// In the mode Shadow a source never comes to be pinned, and what would follow is of more interest.
	unpinned := s.Holder == "" && (!s.Ours || !s.own)
	if unpinned && p.writes() {
		p.pinInPlace(s)
		return false
	}
	if p.admissible(s) && mayStart {
		p.move(s, flux.PinWrite{Commit: s.target(), Previous: s.at()})
		return true
	} else if unpinned {
		p.pinInPlace(s)
	}
	return false
}

// pinInPlace changes nothing that runs. It also takes over the pin of a Wavefront that is gone, or has let go.
func (p *decider) pinInPlace(s *trackedSource) {
	if s.Ours {
		p.move(s, flux.PinWrite{Commit: s.Pin, Previous: s.Previous, PinnedAt: s.PinnedAt})
	} else if commit := cmp.Or(s.Fetched, s.target()); commit != "" {
		p.move(s, flux.PinWrite{Commit: commit})
	}
}

// admissible reports whether a source may have its wave's commit, and says why not if that takes someone.
func (p *decider) admissible(s *trackedSource) bool {
	c := s.cluster
	if !s.pending() {
		if b, n := s.stall(); b != nil {
			p.block(c, s, []string{n.Name}, b)
		} else if s.ahead() && s.target() == s.ref.Tip && p.writes() && (s.leaving || !p.isLast(c.wave)) {
			p.block(c, s, nil, cmp.Or(s.obstacle(), &v1alpha1.Blockage{
				Reason: v1alpha1.AheadOfWaveReason, Message: fmt.Sprintf("it is at %s, which is not known to be older than its wave's %s", Short(s.at()), Short(s.target())),
				Fix: fmt.Sprintf("wait for the next commit, or run tideway rollout pin %s %s %s, and then release", c.Name, s.Name, s.target()),
			}))
		}
		return false
	}
	switch b, n := s.blockage(); {
	case b == nil:
		return !s.withdrawn() && !slices.ContainsFunc(s.knot().ancestors, func(n *graphNode) bool { return !n.settled() })
	case n != nil:
		p.block(c, s, s.pathTo(n), b)
	case b.Reason == v1alpha1.HeldReason && (s.leaving || s.undone() || !p.isLast(c.wave)):
		// A hold that holds up nothing else is only listed as one.
		p.block(c, s, nil, b)
	}
	return false
}

// giveBack reports whether a source that is leaving may go now. Without its pin it jumps to the tip.
func (p *decider) giveBack(s *trackedSource) bool {
	if !s.Ours || s.ref == nil || p.Spec.DeletionPolicy == v1alpha1.UnpinPolicyUnpinNow || s.ref.Failure == "" && s.Pin == s.ref.Tip && !p.vouches(s) {
		p.move(s, flux.PinWrite{})
		return true
	}
	if s.cluster.wave == nil {
		p.block(s.cluster, s, nil, &v1alpha1.Blockage{
			Reason: v1alpha1.NotInAWaveReason, Message: "its pin is to be given back at the tip, and the cluster is in no wave", Fix: "put it into one",
		})
	}
	return false
}

// vouches reports whether later waves still need a source that is taken out: without its pin, it would no longer count for its own.
func (p *decider) vouches(s *trackedSource) bool {
	if p.deleting() || s.cluster.wave == nil {
		return false
	}
	index := s.cluster.wave.index
	return !slices.ContainsFunc(s.ref.sources[index], func(other *trackedSource) bool { return !other.leaving }) &&
		slices.ContainsFunc(slices.Concat(s.ref.sources[index+1:]...), func(later *trackedSource) bool { return later.Ours && later.behind(s.ref.Tip) })
}

func (p *decider) move(s *trackedSource, m flux.PinWrite) {
	m.Source, m.ResourceVersion, m.Wavefront = s.Name, s.ResourceVersion, p.Name
	switch {
	case !p.writes() && m.Commit != "":
		p.status.ShadowAdmitted = append(p.status.ShadowAdmitted, v1alpha1.Pin{Cluster: s.cluster.Name, Source: s.Name, Commit: m.Commit, Previous: m.Previous})
	case p.writes() && (!p.Spec.Suspend || p.deleting() && p.Spec.DeletionPolicy == v1alpha1.UnpinPolicyUnpinNow):
		p.decision.Moves[s.cluster.Name] = append(p.decision.Moves[s.cluster.Name], m)
	}
}

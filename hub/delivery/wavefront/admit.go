package wavefront

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/flux"
)

// admitSources decides on every source of a wave, cluster by cluster in the order of their names.
// A cluster that is not in motion yet starts only while the wave is below its maxConcurrent.
func (d *decider) admitSources(w *waveState) {
	limit, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(w.MaxConcurrent, new(intstr.FromString("10%"))), len(w.clusters), true)
	freeSlots := limit - int(w.counts.InMotion) - w.excessUnreachable
	for _, c := range w.clusters {
		// A cluster that is applying a pin always goes on, since a newer commit may be its fix. A cluster that is in
		// motion only because of an undo has a slot of its own, unless the wave is over its limit.
		inMotion := c.inMotion()
		hasSlot := freeSlots > 0 || inMotion && freeSlots == 0 || c.applying()
		started := false
		for _, s := range c.sources {
			admitted := d.decideSource(s, w.stoppedBy == "" && hasSlot)
			started = started || admitted
		}
		if started && !inMotion {
			freeSlots--
		}
	}
}

// decideSource removes, sets or moves the pin of one source, or reports what blocks the source. It moves the pin only if
// mayAdmit is true, and reports whether it has done so.
func (d *decider) decideSource(s *trackedSource, mayAdmit bool) (admitted bool) {
	if blockage := s.writeBlockage(); blockage != nil {
		d.blockSource(s, blockage)
	}
	if s.unpinning {
		switch {
		case !s.owned:
			return false
		case d.mayUnpin(s):
			d.addWrite(s, flux.PinWrite{})
			return false
		case s.cluster.wave == nil:
			d.blockSource(s, &v1alpha1.Blockage{
				Reason:  v1alpha1.NotInAWaveReason,
				Message: "the pin can be removed only at the tip, and a cluster that is in no wave does not move there",
				Fix:     "label the cluster so that a wave selects it",
			})
		}
	}
	if s.cluster.wave == nil || s.cluster.invalid != nil {
		return false
	}

	needsFirstPin := s.Holder == "" && (!s.PinnedByWavefront || !s.owned)
	if needsFirstPin && d.enforcing() {
		d.pinInPlace(s)
		return false
	}
	// In the mode Shadow the first pin is never written. So show the move that would follow it, if there is one.
	admissible := d.checkAdmission(s)
	if admissible && mayAdmit {
		d.addWrite(s, flux.PinWrite{Commit: s.waveCommit(), Previous: s.commit()})
		return true
	}
	if needsFirstPin {
		d.pinInPlace(s)
	}
	return false
}

// pinInPlace gives a source this Wavefront's pin at the commit where it stands, so nothing changes on the cluster.
// A source that has fetched nothing yet is pinned at its wave's commit.
func (d *decider) pinInPlace(s *trackedSource) {
	if s.PinnedByWavefront {
		// Take over the pin of another Wavefront, which is gone or no longer claims the source.
		d.addWrite(s, flux.PinWrite{Commit: s.Pin, Previous: s.Previous, PinnedAt: s.PinnedAt})
	} else if commit := cmp.Or(s.Fetched, s.waveCommit()); commit != "" {
		d.addWrite(s, flux.PinWrite{Commit: commit})
	}
}

// checkAdmission reports whether a source is behind its wave's commit and may move there now. If the source needs a
// person to act, it adds the blockage to the status.
func (d *decider) checkAdmission(s *trackedSource) (admissible bool) {
	if !s.pending() {
		d.reportNotPending(s)
		return false
	}
	switch blockage, cause := s.admissionBlockage(); {
	case blockage == nil:
		return !s.withdrawn() && !slices.ContainsFunc(s.group().ancestors, func(n *graphNode) bool { return !n.settled() })
	case cause != nil:
		d.blockSourceVia(s, s.pathTo(cause), blockage)
	case blockage.Reason == v1alpha1.HeldReason && (s.unpinning || s.undone() || !d.isLast(s.cluster.wave)):
		// A hold is a blockage only if it delays something: an unpinning, the rest of its wave after an undo, or a
		// later wave. Any other hold appears only in status.held.
		d.blockSource(s, blockage)
	}
	// A ref that cannot be listed gets no blockage here, because it is reported once for all of its sources.
	return false
}

// reportNotPending adds the blockage, if any, of a source that is at or ahead of its wave's commit.
func (d *decider) reportNotPending(s *trackedSource) {
	if blockage, n := s.applyBlockage(); blockage != nil {
		d.blockSourceVia(s, []string{n.Name}, blockage)
		return
	}
	// A source that is ahead keeps its wave's commit from soaking. That needs a person only if no newer commit is to
	// come, and if a later wave or the removal of the pin is waiting.
	if s.ahead() && s.waveCommit() == s.ref.Tip && d.enforcing() && (s.unpinning || !d.isLast(s.cluster.wave)) {
		d.blockSource(s, cmp.Or(s.sourceBlockage(), s.aheadBlockage()))
	}
}

// mayUnpin reports whether the Wavefront may remove its pin and annotations from a source now. Without a pin, a source
// jumps to the tip of its ref, so the pin normally stays until the waves have brought the source there.
func (d *decider) mayUnpin(s *trackedSource) bool {
	// With someone else's pin only the annotations go, and a semver range has no tip to wait for.
	if !s.PinnedByWavefront || s.ref == nil || d.Spec.DeletionPolicy == v1alpha1.UnpinPolicyUnpinNow {
		return true
	}
	return s.ref.Failure == "" && s.Pin == s.ref.Tip && !d.neededByLaterWaves(s)
}

// neededByLaterWaves reports whether a source that is no longer claimed has to keep its pin for the sake of later waves.
// If all sources of a ref in a wave lost their pins, the wave would stop testing the commits that later waves still lack.
func (d *decider) neededByLaterWaves(s *trackedSource) bool {
	// During a deletion every claimed source stays in the graph, with or without its pin.
	if d.deleting() || s.cluster.wave == nil {
		return false
	}
	index := s.cluster.wave.index
	if slices.ContainsFunc(s.ref.sources[index], func(other *trackedSource) bool { return !other.unpinning }) {
		return false
	}
	later := slices.Concat(s.ref.sources[index+1:]...)
	return slices.ContainsFunc(later, func(other *trackedSource) bool { return other.PinnedByWavefront && other.isBehind(s.ref.Tip) })
}

// addWrite adds a write to the decision. In the mode Shadow it lists a new pin in the status instead. A suspended
// Wavefront writes nothing, unless it is being deleted under the policy UnpinNow.
func (d *decider) addWrite(s *trackedSource, write flux.PinWrite) {
	write.Source = s.Name
	write.ResourceVersion = s.ResourceVersion
	write.Wavefront = d.Name
	cluster := s.cluster.Name
	if !d.enforcing() {
		if write.Commit != "" {
			pin := v1alpha1.Pin{Cluster: cluster, Source: s.Name, Commit: write.Commit, Previous: write.Previous}
			d.decision.Status.ShadowAdmitted = append(d.decision.Status.ShadowAdmitted, pin)
		}
		return
	}
	if !d.Spec.Suspend || d.deleting() && d.Spec.DeletionPolicy == v1alpha1.UnpinPolicyUnpinNow {
		d.decision.Writes[cluster] = append(d.decision.Writes[cluster], write)
	}
}

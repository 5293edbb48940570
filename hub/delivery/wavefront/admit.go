package wavefront

import (
	"cmp"
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/spoke/flux"
)

// Move implements rollout.Mover. It removes, sets or moves the pin of a source, or reports what blocks the source.
func (s *trackedSource) Move(turn rollout.Turn) bool {
	d := s.decider
	if blockage := s.writeBlockage(); blockage != nil {
		d.blockSource(s, blockage)
	}
	if s.unpinning {
		if !s.owned {
			return false
		}
		if d.mayUnpin(s, turn) {
			d.addWrite(s, flux.PinWrite{})
			return s.PinnedByWavefront
		}
	}
	if s.target == nil || s.cluster.invalid != nil {
		return false
	}

	needsFirstPin := s.Holder == "" && (!s.PinnedByWavefront || !s.owned)
	if needsFirstPin && d.enforcing() {
		d.pinInPlace(s)
		return false
	}
	if s.changedRefByWithdrawn() {
		return d.returnToFormerRef(s, turn)
	}
	// In the mode Shadow the first pin is never written. So show the move that would follow it, if there is one.
	turn.Forward = d.checkAdmission(s) && turn.Forward
	turn.Back = turn.Back && s.Holder == ""
	if commit, back := s.target.Next(turn); commit != "" {
		d.movePin(s, commit, back)
		return true
	}
	if needsFirstPin || s.hasChangedRef() && s.Pin == s.waveCommit() {
		d.pinInPlace(s)
	}
	return false
}

// movePin pins a source to another commit. After a rollback, tideway rollout undo must not lead to the rejected commit.
func (d *decider) movePin(s *trackedSource, commit string, back bool) {
	write := flux.PinWrite{Commit: commit, MovedBy: s.MovedBy}
	if !back {
		write.Previous = s.commit()
	}
	// A commit that has harmed the cluster must not pass on the strength of the commit that follows it here. But Flux
	// may well fail to find the commit on the ref to which the commit itself has moved the source.
	if s.hasChangedRef() && (s.cluster.Failure == "" || s.Failure != "") {
		write.MovedBy = s.Pin
	} else if s.ref.IsWithdrawn(s.MovedBy) {
		write.MovedBy = ""
	}
	d.addWrite(s, write)
}

// returnToFormerRef takes a source back from a withdrawn commit that has moved it to another ref. Flux then applies the
// earlier commit, which restores the ref.
func (d *decider) returnToFormerRef(s *trackedSource, turn rollout.Turn) bool {
	if s.departed == nil || s.departed.BackTo() == "" || !turn.Back {
		return false
	}
	d.addWrite(s, flux.PinWrite{Commit: s.departed.BackTo(), MovedBy: s.Pin, PinnedRef: s.PinnedRef})
	return true
}

// pinInPlace gives a source this Wavefront's pin at the commit where it stands, so nothing changes on the cluster.
// A source that has fetched nothing yet is pinned at its wave's commit.
func (d *decider) pinInPlace(s *trackedSource) {
	if !s.PinnedByWavefront {
		if commit := cmp.Or(s.Fetched, s.waveCommit()); commit != "" {
			d.addWrite(s, flux.PinWrite{Commit: commit})
		}
		return
	}
	// The pin is another Wavefront's, or was made for another ref that has the same commit.
	write := flux.PinWrite{Commit: s.Pin, Previous: s.Previous, PinnedAt: s.PinnedAt, MovedBy: s.MovedBy, PinnedRef: s.PinnedRef}
	if s.hasChangedRef() && s.Pin == s.waveCommit() {
		write.MovedBy, write.PinnedRef = s.Pin, ""
	}
	d.addWrite(s, write)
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
		return !s.testsFormerRef() && !slices.ContainsFunc(s.group().ancestors, func(n *graphNode) bool { return !n.settled() })
	case cause != nil:
		d.blockSourceVia(s, s.pathTo(cause), blockage)
	case blockage.Reason == v1alpha1.HeldReason && (s.unpinning || !d.rollout.IsLast(s.cluster.Wave)):
		// A hold is a blockage only if it delays an unpinning or a later wave. Any other hold appears only in status.held.
		d.blockSource(s, blockage)
	}
	// A ref that cannot be listed gets no blockage here, because it is reported once for all of its sources.
	return false
}

// testsFormerRef reports whether a source has to stay at the commit that has moved it to another ref, because that
// commit is soaking and a later wave needs it.
func (s *trackedSource) testsFormerRef() bool {
	if s.departed == nil || !s.hasChangedRef() || s.cluster.Failure != "" {
		return false
	}
	former, index := s.departed.Track, s.cluster.Wave.Index
	followedLater := slices.ContainsFunc(slices.Concat(former.Targets[index+1:]...), func(t *rollout.Target) bool { return !t.Departed })
	return followedLater && former.Knows(s.Pin) && !former.Progress[index].HasPassed()
}

// changedRefByWithdrawn reports whether a source follows its present ref only because of a commit that has been withdrawn.
func (s *trackedSource) changedRefByWithdrawn() bool {
	return s.hasChangedRef() && slices.ContainsFunc(s.decider.refs, func(r *trackedRef) bool {
		return r.key.String() == s.PinnedRef && (r.IsWithdrawn(s.Pin) || r.IsWithdrawn(s.MovedBy))
	})
}

// reportNotPending adds the blockage, if any, of a source that is at or ahead of its wave's commit.
func (d *decider) reportNotPending(s *trackedSource) {
	if blockage, n := s.applyBlockage(); blockage != nil {
		d.blockSourceVia(s, []string{n.Name}, blockage)
		return
	}
	if s.Holder != "" && s.target.BackTo() != "" {
		d.blockSource(s, s.sourceBlockage())
		return
	}
	// A source that is ahead keeps its wave's commit from soaking. That needs a person only if no newer commit is to
	// come. A hold in the last wave delays nothing, and appears only in status.held.
	matters := s.Holder == "" || s.unpinning || !d.rollout.IsLast(s.cluster.Wave)
	if s.ahead() && s.waveCommit() == s.ref.Tip && d.enforcing() && matters {
		d.blockSource(s, cmp.Or(s.sourceBlockage(), s.aheadBlockage()))
	}
}

// addWrite adds a write to the decision. In the mode Shadow it lists a new pin in the status instead. A suspended
// Wavefront writes nothing, unless it is being deleted under the policy UnpinNow.
func (d *decider) addWrite(s *trackedSource, write flux.PinWrite) {
	write.Source = s.Name
	write.ResourceVersion = s.ResourceVersion
	write.Wavefront = d.Name
	if write.Commit != "" {
		write.PinnedRef = cmp.Or(write.PinnedRef, s.ref.key.String())
	}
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

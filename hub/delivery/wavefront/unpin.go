package wavefront

import (
	"slices"
	"time"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rollout"
)

// maxListingAge is how old the listing of a ref may be when a pin is removed. A commit that was pushed after the listing
// would reach the cluster without its turn.
const maxListingAge = 3 * time.Second

// mayUnpin reports whether the Wavefront may remove its pin and annotations from a source now. Without a pin, a source
// jumps to the tip of its ref, so the pin normally stays until the waves have brought the source there in good health.
func (d *decider) mayUnpin(s *trackedSource, turn rollout.Turn) bool {
	// With someone else's pin only the annotations go, and a source that no node applies changes nothing.
	if !s.PinnedByWavefront || len(s.nodes) == 0 || d.Spec.DeletionPolicy == v1alpha1.UnpinPolicyUnpinNow {
		return true
	}
	if s.ref == nil {
		// There is no tip to wait for, so only the source's own label can release it.
		return s.OptedOut
	}
	if s.Pin != s.ref.Tip && s.target == nil {
		d.blockSource(s, notInAWaveBlockage)
	}
	atTip := s.ref.failure == "" && s.Pin == s.ref.Tip && !s.ref.IsWithdrawn(s.Pin)
	// A source that has opted out needs only a free slot. The earlier waves may have opted out too, and so stop this wave.
	hasTurn := turn.Forward || s.OptedOut && turn.Back
	if !atTip || !hasTurn || !s.applied() || !s.cluster.isHealthy() || d.neededByLaterWaves(s) {
		return false
	}
	if s.cluster.Wave != nil && (s.cluster.Wave.Failure != "" || d.rollout.AwaitsChecks) {
		return false
	}
	if !d.isRecent(d.Listings[s.ref.key.repository]) {
		d.decision.WantsListing = true
		return false
	}
	return true
}

// isRecent reports whether a listing is recent enough to remove a pin. It has to have begun after the deletion, whose
// time is rounded down to a second.
func (d *decider) isRecent(listing PolledRefs) bool {
	if d.deleting() && listing.Began.Before(d.DeletionTimestamp.Add(time.Second)) {
		return false
	}
	return d.Now.Sub(listing.Began.Add(listing.Took)) <= maxListingAge
}

// neededByLaterWaves reports whether a source has to keep its pin for the sake of later waves. If all sources of a ref in
// a wave left the Wavefront, the wave would stop testing the commits that later waves still lack.
func (d *decider) neededByLaterWaves(s *trackedSource) bool {
	// A labelled source stays in the graph, with or without its pin.
	if s.labelled || s.target == nil {
		return false
	}
	index := s.cluster.Wave.Index
	if slices.ContainsFunc(s.ref.sources[index], func(other *trackedSource) bool { return other.labelled || !other.unpinning }) {
		return false
	}
	later := slices.Concat(s.ref.sources[index+1:]...)
	return slices.ContainsFunc(later, func(other *trackedSource) bool { return other.PinnedByWavefront && other.target.IsBehind(s.ref.Tip) })
}

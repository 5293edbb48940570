package wavefront

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/spoke/flux"
)

// maxVia is the length of the chain of nodes in a blockage.
const maxVia = 20

// blockSource reports a blockage whose cause lies with the source itself.
func (d *decider) blockSource(s *trackedSource, blockage *v1alpha1.Blockage) {
	d.blockSourceVia(s, nil, blockage)
}

// blockSourceVia reports a blockage of a source whose cause is the last node in via. A long chain is cut in the middle.
func (d *decider) blockSourceVia(s *trackedSource, via []string, blockage *v1alpha1.Blockage) {
	entry := *blockage
	entry.Source = s.Name
	entry.Via = via
	if len(via) > maxVia {
		entry.Via = slices.Concat(via[:maxVia-2], []string{"…"}, via[len(via)-1:])
	}
	d.rollout.BlockCluster(s.cluster.Cluster, entry)
}

// reportCluster reports what makes a cluster of a wave unhealthy, and the sources there that escape the rollout.
func (d *decider) reportCluster(c *clusterGraph) {
	for _, s := range c.sources {
		if s.ref == nil && !s.OptedOut && (s.owned || c.Wave != nil && !d.deleting()) {
			d.blockSource(s, s.unpinnableBlockage())
		}
	}
	for _, e := range c.escapes {
		if !d.deleting() && d.follows(e.source) {
			d.rollout.BlockCluster(c.Cluster, e.blockage)
		}
	}
	if c.Wave == nil {
		return
	}
	if c.invalid != nil {
		d.rollout.BlockCluster(c.Cluster, *c.invalid)
		return
	}
	// A failed source shows in each of its nodes, and is reported once.
	reported := sets.New[string]()
	for _, n := range c.nodes {
		blockage := cmp.Or(n.failureBlockage(), n.unreadableBlockage())
		if blockage == nil || reported.Has(blockage.Message) {
			continue
		}
		reported.Insert(blockage.Message)
		blockage.Via = []string{n.Name}
		if n.source != nil {
			blockage.Source = n.source.Name
		}
		d.rollout.BlockCluster(c.Cluster, *blockage)
	}
}

// follows reports whether the Wavefront rolls out the ref of a source.
func (d *decider) follows(s *flux.Source) bool {
	url, err := parseRepository(s.URL)
	r := d.refsByRepository[refKey{url.key, s.Ref}]
	return err == nil && r != nil && len(slices.Concat(r.sources...)) > 0
}

// reportWavesWithoutPins reports each wave whose clusters are all seen to have no source to pin. Such a wave holds nothing
// back and tests nothing, so it also stops the later waves. During a deletion the waves empty by design.
func (d *decider) reportWavesWithoutPins() {
	if d.deleting() {
		return
	}
	mayPin := sets.New[*rollout.Wave]()
	for _, c := range d.clusters {
		if c.Unreachable != "" || slices.ContainsFunc(c.sources, func(s *trackedSource) bool { return s.target != nil }) {
			mayPin.Insert(c.Wave)
		}
	}
	for _, w := range d.rollout.Waves {
		// The rollout itself reports a declared wave that has no cluster.
		if mayPin.Has(w) || len(w.Clusters) == 0 && d.selectors.layout.Declared() {
			continue
		}
		w.Failure = "wave " + w.Name + " has no source to pin"
		d.rollout.BlockWave(w, v1alpha1.NothingPinnedReason, w.Failure+", so Flux applies new commits there at once",
			"set the label "+v1alpha1.PinnedLabel+"=true on the sources, and check the kustomizationSelector and delivery.allowWavefront")
	}
}

// reportRefsHeldBack reports why a ref's tip cannot reach a wave at all, for the refs that the wave's sources lag behind.
func (d *decider) reportRefsHeldBack() {
	for _, w := range d.rollout.Waves {
		for _, r := range d.refs {
			lags := slices.ContainsFunc(r.sources[w.Index], func(s *trackedSource) bool { return s.commit() != r.Tip })
			if !lags || r.failure != "" || w.StoppedBy != "" {
				continue
			}
			inFirstWave := d.rollout.CanEnter(r.Track) || r.Progress[0].Revision == r.Tip && len(r.Targets[0]) > 0
			switch {
			case r.Knows(r.Tip) && r.IsNewer(r.Progress[w.Index].Revision, r.Tip):
				d.rollout.BlockWave(w, v1alpha1.TipRewoundReason,
					fmt.Sprintf("%s of %s has gone back to %s, and a wave never moves backwards by itself", r.key.ref, r.url, rollout.ShortID(r.Tip)),
					fmt.Sprintf("push a new commit, or run tideway rollout reject %s %s", d.Name, rollout.ShortID(r.Progress[w.Index].Revision)))
			case w.Index > 0 && !inFirstWave:
				d.rollout.BlockWave(w, v1alpha1.NotInFirstWaveReason,
					fmt.Sprintf("no source in wave %s follows %s of %s, so its commits cannot pass the first wave", d.rollout.Waves[0].Name, r.key.ref, r.url),
					"let a source in the first wave follow that ref, or give these sources a Wavefront of their own")
			}
		}
	}
}

// reportUnreachableDuringDeletion reports the unreachable clusters that the rollout tolerates, but a deletion cannot.
func (d *decider) reportUnreachableDuringDeletion() {
	if !d.deleting() {
		return
	}
	d.rollout.Blockages = slices.DeleteFunc(d.rollout.Blockages, func(b v1alpha1.Blockage) bool { return b.Reason == v1alpha1.ClusterNotReadyReason })
	for _, c := range d.clusters {
		if c.Unreachable != "" {
			d.rollout.BlockCluster(c.Cluster, v1alpha1.Blockage{
				Reason: v1alpha1.ClusterNotReadyReason, Message: c.Unreachable, Fix: "make the cluster reachable again, since it may have pins to remove",
			})
		}
	}
}

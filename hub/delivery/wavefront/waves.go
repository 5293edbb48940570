package wavefront

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/clamp"
	"tideway.dev/tideway/internal/phrase"
)

// implicitWave is the name of the single wave of a Wavefront whose spec lists no waves.
const implicitWave = "all"

// waveState is a wave of the spec, with its clusters and their health.
type waveState struct {
	v1alpha1.Wave
	index    int
	clusters []*clusterGraph
	counts   v1alpha1.WaveStatus
	// failure says why no commit can soak in this wave: it is empty, unhealthy or not reachable enough.
	failure string
	// stoppedBy is the failure of an earlier wave. While it is set, this wave takes no commit and admits no source.
	stoppedBy string
	// excessUnreachable counts the unreachable clusters beyond maxUnavailable. They count against maxConcurrent,
	// because the commit that is being rolled out may be what has cut them off.
	excessUnreachable int
}

func (d *decider) isLast(w *waveState) bool { return w.index == len(d.waves)-1 }

// assessWave counts a wave's clusters, sets the wave's failure, and reports the clusters that cause the failure.
func (d *decider) assessWave(w *waveState) {
	var unhealthy, unreachable []string
	w.counts = v1alpha1.WaveStatus{Name: w.Name, Clusters: clamp.Int32(len(w.clusters))}
	for _, c := range w.clusters {
		if c.Unreachable != "" {
			unreachable = append(unreachable, c.Name)
		} else if !c.healthy() {
			unhealthy = append(unhealthy, c.Name)
			d.reportFailures(c)
		}
		if c.inMotion() {
			w.counts.InMotion++
		}
	}
	w.counts.Unhealthy = clamp.Int32(len(unhealthy))
	w.counts.Unreachable = clamp.Int32(len(unreachable))

	maxUnavailable, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(w.MaxUnavailable, new(intstr.FromInt32(0))), len(w.clusters), false)
	if d.hasWaves() {
		w.excessUnreachable = max(len(unreachable)-maxUnavailable, 0)
	}
	// Whatever maxUnavailable says, at least one cluster has to be seen to run a commit.
	tooManyUnreachable := len(unreachable) > min(maxUnavailable, len(w.clusters)-1)
	// During a deletion, Decide reports every unreachable cluster.
	if tooManyUnreachable && !d.deleting() {
		for _, c := range w.clusters {
			if c.Unreachable != "" {
				d.blockCluster(c, unreachableBlockage(c, "make the cluster reachable again, or allow for it in the wave's maxUnavailable"))
			}
		}
	}

	switch {
	case len(w.clusters) == 0 && d.hasWaves():
		w.failure = "wave " + w.Name + " selects no cluster"
		d.blockWave(w, v1alpha1.EmptyWaveReason,
			w.failure+" that allows a Wavefront",
			"correct its clusterSelector, set delivery.allowWavefront, or remove the wave")
	case len(unhealthy) > 0:
		w.failure = fmt.Sprintf("in wave %s, %s is unhealthy", w.Name, phrase.List(unhealthy, ", "))
	case tooManyUnreachable:
		w.failure = fmt.Sprintf("in wave %s, %s is unreachable", w.Name, phrase.List(unreachable, ", "))
	}
}

// reportFailures adds to the status what makes a cluster unhealthy.
func (d *decider) reportFailures(c *clusterGraph) {
	if c.invalid != nil {
		d.blockCluster(c, c.invalid)
		return
	}
	// A failed source shows in each of its nodes, and is reported once.
	reported := sets.New[string]()
	for _, n := range c.nodes {
		blockage := n.failureBlockage()
		if blockage == nil || reported.Has(blockage.Message) {
			continue
		}
		reported.Insert(blockage.Message)
		blockage.Via = []string{n.Name}
		if n.source != nil {
			blockage.Source = n.source.Name
		}
		d.blockCluster(c, blockage)
	}
}

// reportRefsHeldBack reports why a ref's tip cannot reach a wave at all, for the refs that the wave's sources lag behind.
func (d *decider) reportRefsHeldBack(w *waveState) {
	stopped := false
	for _, r := range d.refs {
		lags := slices.ContainsFunc(r.sources[w.index], func(s *trackedSource) bool { return s.commit() != r.Tip })
		if !lags || r.Failure != "" {
			continue
		}
		switch {
		case w.stoppedBy != "":
			stopped = true
		case r.knows(r.Tip) && r.isNewer(r.Waves[w.index].Commit, r.Tip):
			d.blockWave(w, v1alpha1.TipRewoundReason,
				fmt.Sprintf("%s of %s has gone back to %s, and a wave never moves backwards", r.Ref, r.URL, ShortHash(r.Tip)),
				"push a new commit, such as a revert")
		case w.index > 0 && len(r.sources[0]) == 0:
			d.blockWave(w, v1alpha1.NotInFirstWaveReason,
				fmt.Sprintf("no source in wave %s follows %s of %s, so its commits cannot pass the first wave", d.waves[0].Name, r.Ref, r.URL),
				"let a source in the first wave follow that ref, give these sources a Wavefront of their own, "+
					"or deselect them under the deletionPolicy UnpinNow")
		}
	}
	if stopped {
		d.blockWave(w, v1alpha1.WaveStoppedReason, w.stoppedBy, "fix that earlier wave first")
	}
}

package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/clamp"
	"tideway.dev/tideway/internal/phrase"
)

// Wave is a wave of the spec, or a default wave, with its clusters and their health.
type Wave struct {
	parsedWave
	Index    int
	Clusters []*Cluster
	// Status is set by Decide.
	Status v1alpha1.WaveStatus
	// Failure says why no revision can soak in this wave. The caller may set it before Decide, for a reason of its own.
	Failure string
	// StoppedBy is the failure of an earlier wave. While it is set, this wave takes no revision, and no cluster moves forward.
	StoppedBy string

	// excessUnreachable counts the unreachable clusters beyond maxUnavailable.
	excessUnreachable int
	// awaitsCheck is true while a check of a revision that has passed the wave has to give its first result.
	awaitsCheck bool
}

// limit returns how many clusters of a wave may be in motion.
func (r *Rollout) limit(w *Wave) int {
	maxConcurrent := cmp.Or(w.MaxConcurrent, r.MaxConcurrent, new(intstr.FromString("10%")))
	limit, _ := intstr.GetScaledValueFromIntOrPercent(maxConcurrent, len(w.Clusters), true)
	return limit
}

// assess finds out whether a wave is healthy. If it is not, the revisions that may be the cause lose their passes, and
// are rolled back if the failure policy says so.
func (r *Rollout) assess(w *Wave) {
	r.assessClusters(w)
	for _, t := range r.tracks {
		t.revokeSuspects(w)
		for _, target := range t.Targets[w.Index] {
			if target.Failure != "" {
				r.rollBack(w, t, target.At, fmt.Sprintf("it failed on cluster %s: %s", target.Cluster.Name, target.Failure))
			}
		}
	}
	if w.Failure == "" {
		for _, t := range r.tracks {
			r.assessChecks(w, t)
		}
	}
}

// assessClusters counts a wave's clusters, and sets the wave's failure from their state.
func (r *Rollout) assessClusters(w *Wave) {
	var unhealthy, unreachable, unknown []string
	w.Status = v1alpha1.WaveStatus{Name: w.Name, Clusters: clamp.Int32(len(w.Clusters))}
	for _, c := range w.Clusters {
		if c.Failure != "" {
			unhealthy = append(unhealthy, c.Name)
		}
		if !c.reachable() {
			unreachable = append(unreachable, c.Name)
		}
		if c.HealthUnknown {
			unknown = append(unknown, c.Name)
		}
		if c.InMotion {
			w.Status.InMotion++
		}
	}
	w.Status.Unhealthy = clamp.Int32(len(unhealthy))
	w.Status.Unreachable = clamp.Int32(len(unreachable))

	maxUnavailable, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(w.MaxUnavailable, new(intstr.FromInt32(0))), len(w.Clusters), false)
	w.excessUnreachable = max(len(unreachable)-maxUnavailable, 0)
	// Whatever maxUnavailable says, at least one cluster has to be seen to run a revision.
	tooManyUnreachable := len(unreachable) > min(maxUnavailable, len(w.Clusters)-1)
	for _, c := range w.Clusters {
		if tooManyUnreachable && !c.reachable() {
			r.BlockCluster(c, v1alpha1.Blockage{
				Reason: v1alpha1.ClusterNotReadyReason, Message: c.Unreachable,
				Fix: "make the cluster reachable again, or allow for it in the maxUnavailable of a wave",
			})
		}
	}

	// A default wave has no maxUnavailable. If no wave follows it, a cluster that is down for weeks would only keep its
	// revision from completing, and so from being safe from a rollback.
	goesOnWithout := !r.Layout.Declared() && r.IsLast(w) && len(unreachable) < len(w.Clusters)

	switch {
	case len(w.Clusters) == 0:
		w.Failure = "wave " + w.Name + " selects no cluster"
		if r.Layout.Declared() {
			r.BlockWave(w, v1alpha1.EmptyWaveReason, w.Failure, r.EmptyWaveFix)
		}
	case len(unhealthy) > 0:
		w.Failure = fmt.Sprintf("in wave %s, %s is unhealthy", w.Name, phrase.List(unhealthy, ", "))
	case tooManyUnreachable && !goesOnWithout:
		w.Failure = fmt.Sprintf("in wave %s, %s is unreachable", w.Name, phrase.List(unreachable, ", "))
	case len(unknown) > 0:
		w.Failure = fmt.Sprintf("in wave %s, the health of %s is unknown", w.Name, phrase.List(unknown, ", "))
	}
}

// revokeSuspects takes their passes from the revisions that may have harmed a wave: the wave's revision if any cluster
// has failed or has had a break since the soak began, and each revision that a failed cluster is at.
func (t *Track) revokeSuspects(w *Wave) {
	progress := &t.Progress[w.Index]
	var suspects []string
	for _, c := range w.Clusters {
		brokeDuringSoak := progress.SoakingSince != nil && c.BrokeAt.After(progress.SoakingSince.Time)
		if c.Failure != "" || brokeDuringSoak {
			suspects = []string{progress.Revision}
		}
	}
	for _, target := range t.Targets[w.Index] {
		if target.Cluster.Failure != "" {
			suspects = append(suspects, target.At)
		}
	}
	t.revokePasses(w.Index, func(id string) bool { return slices.Contains(suspects, id) })
}

// reportStopped adds a blockage if the failure of an earlier wave keeps a track's tip from a wave.
func (r *Rollout) reportStopped(w *Wave) {
	lags := func(t *Track) bool {
		return t.usable(t.Tip) && !t.TipUnknown && slices.ContainsFunc(t.Targets[w.Index], func(target *Target) bool {
			return !target.Departed && (target.At != t.Tip || target.Stale)
		})
	}
	if w.StoppedBy != "" && slices.ContainsFunc(r.tracks, lags) {
		r.BlockWave(w, v1alpha1.WaveStoppedReason, w.StoppedBy, "fix that earlier wave first")
	}
}

package rollout

import (
	"slices"
	"time"
)

const (
	// maxPassed is the number of passed revisions kept for each wave and track.
	maxPassed = 10
	// Health counts as current for maxHealthAge, and for healthAgePerAnswer longer for each object that has to be asked,
	// because it takes time to ask all of a large fleet.
	maxHealthAge       = 30 * time.Second
	healthAgePerAnswer = 100 * time.Millisecond
)

// updateSoak tracks for how long a whole wave has been seen healthy with its revision of a track. Once that is the wave's
// soak time, the revision has passed, and the next wave may take it.
func (r *Rollout) updateSoak(w *Wave, t *Track) {
	progress := &t.Progress[w.Index]
	runs := w.Failure == "" && t.usable(progress.Revision) && r.runsWaveRevision(w, t)
	if progress.HasPassed() {
		// A later break in health is told from an earlier one by this time.
		if runs && progress.SoakingSince == nil {
			progress.SoakingSince = StatusTime(r.Now)
		}
		return
	}
	checkedSince, checkedUntil, checksPass := r.checkedPeriod(w, t)
	if !runs || !checksPass {
		progress.SoakingSince = nil
		return
	}

	start := r.Now
	if progress.SoakingSince != nil {
		start = progress.SoakingSince.Time
	}
	start = latest(start, checkedSince)
	for _, c := range w.Clusters {
		if c.reachable() {
			start = latest(start, latest(c.KnownSince, c.BrokeAt))
		}
	}
	progress.SoakingSince = StatusTime(start)

	if r.hasSoaked(w, t, checkedUntil) && !t.lostPass(w) {
		r.pass(w, t)
	}
}

// hasSoaked reports whether the clusters and the checks of a wave have been seen healthy up to the end of the soak.
func (r *Rollout) hasSoaked(w *Wave, t *Track, checkedUntil time.Time) bool {
	progress := &t.Progress[w.Index]
	settled := !slices.ContainsFunc(w.Clusters, func(c *Cluster) bool { return c.Unsettled && c.reachable() })
	soak := w.Soak.Duration()
	if soak == 0 || t.Revision(progress.Revision).ExpeditedBy != "" {
		// Nothing follows the last wave, so it need not be asked again.
		return settled && (r.IsLast(w) || r.requireSeen(w.Clusters, r.freshSince()))
	}
	end := progress.SoakingSince.Add(soak)
	seen := r.requireSeen(w.Clusters, end)
	if r.Now.Before(end) {
		r.Recheck(end)
		r.wait("%s is soaking in wave %s", t.describe(progress.Revision), w.Name)
		return false
	}
	return settled && seen && !checkedUntil.Before(end)
}

// requireSeen reports whether all reachable clusters have been seen at a time or later. It asks for that where they have not.
func (r *Rollout) requireSeen(clusters []*Cluster, at time.Time) bool {
	seen := true
	for _, c := range clusters {
		if c.reachable() && c.SeenAt.Before(at) {
			c.WantSeenAt = latest(c.WantSeenAt, at)
			seen = false
		}
	}
	return seen
}

// freshSince returns the earliest time at which a cluster may have been seen for its health to count as current.
func (r *Rollout) freshSince() time.Time {
	age := maxHealthAge + time.Duration(r.Answerers)*healthAgePerAnswer
	return latest(r.Started, r.Now.Add(-age))
}

// pass records that a wave's revision has passed it.
func (r *Rollout) pass(w *Wave, t *Track) {
	progress := &t.Progress[w.Index]
	// The next wave's revision has to stay in the list however old it is, or it would lose its pass.
	takenByNextWave := func(id string) bool { return !r.IsLast(w) && id == t.Progress[w.Index+1].Revision }
	progress.Passed = append(trimOldest(progress.Passed, maxPassed-1, takenByNextWave), progress.Revision)

	mayFollow := func(later *Wave) bool { return len(t.Targets[later.Index]) > 0 || later.Status.Unreachable > 0 }
	if !slices.ContainsFunc(r.Waves[w.Index+1:], mayFollow) {
		t.Revision(progress.Revision).Completed = true
	}
}

// runsWaveRevision reports whether all reachable targets of a track in a wave are healthy with the wave's revision.
// A wave without such targets only has to be healthy, unless the revision would then pass without having run anywhere.
func (r *Rollout) runsWaveRevision(w *Wave, t *Track) bool {
	id := t.Progress[w.Index].Revision
	targets := t.Targets[w.Index]
	if id == "" || len(targets) == 0 && r.mustTest(w) {
		return false
	}
	return !slices.ContainsFunc(targets, func(target *Target) bool {
		return target.Cluster.reachable() && (target.At != id || !target.Healthy || target.Stale)
	})
}

// mustTest reports whether a wave has to run every revision itself. That is so for the first declared wave. The default
// waves say nothing about which clusters follow what, so a track may begin in the second of them.
func (r *Rollout) mustTest(w *Wave) bool { return w.Index == 0 && r.Layout.Declared() }

// lostPass reports whether a wave's revision no longer counts as passed in the wave before, because something has broken
// in an earlier wave since this wave took the revision.
func (t *Track) lostPass(w *Wave) bool {
	return w.Index > 0 && !slices.Contains(t.Progress[w.Index-1].Passed, t.Progress[w.Index].Revision)
}

package rollout

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
)

// giveTurns calls the Mover of each target in a wave, and keeps the clusters in motion within maxConcurrent.
//
// Clusters that are in motion already go first, and those that have failed first of all, because the next revision may be
// their fix. Each of them uses up a slot, whether or not it moves. But a cluster that has failed, or cannot be reached,
// keeps no other cluster from going back, since it may stay that way.
func (r *Rollout) giveTurns(w *Wave) {
	slots, backSlots := r.limit(w), r.limit(w)
	for _, c := range w.Clusters {
		if c.InMotion && !c.wantsToMove() {
			slots--
			if c.isAtWork() {
				backSlots--
			}
		}
	}
	// The revision that is being rolled out may be what has cut a cluster off. The default waves have no maxUnavailable
	// with which to allow for a cluster that is down, so they go on without such a cluster.
	cutOff := 0
	if r.Layout.Declared() {
		cutOff = w.excessUnreachable
	}
	gate := r.newGate(w)

	clusters := slices.Clone(w.Clusters)
	slices.SortStableFunc(clusters, func(a, b *Cluster) int { return cmp.Compare(a.priority(), b.priority()) })
	for _, c := range clusters {
		holdsSlot := c.InMotion && c.wantsToMove() && c.reachable()
		mayGoBack := c.reachable() && backSlots > 0
		mayGoForward := c.reachable() && slots > 0 && (holdsSlot || slots > cutOff)
		started := false
		for _, target := range c.targets {
			moved := target.Mover.Move(Turn{Forward: mayGoForward && gate.admits(target), Back: mayGoBack})
			started = started || moved
		}
		if holdsSlot || started && !c.InMotion {
			slots--
		}
		if holdsSlot && c.isAtWork() || started && (holdsSlot || !c.InMotion) {
			backSlots--
		}
	}
}

// isAtWork reports whether a cluster in motion may yet become healthy by itself.
func (c *Cluster) isAtWork() bool { return c.reachable() && (c.Failure == "" || c.Retrying) }

// priority orders the clusters of a wave. A lower value goes first.
func (c *Cluster) priority() int {
	switch {
	case c.InMotion && c.Failure != "":
		return 0
	case c.InMotion:
		return 1
	default:
		return 2
	}
}

// gate holds what keeps the targets of one wave from moving forward, besides the lack of a slot.
type gate struct {
	rollout *Rollout
	wave    *Wave
	// halted are the tracks whose revision has reached a cluster of the wave that has since failed or gone silent.
	halted sets.Set[*Track]
	// witnessed caches, for each track, whether the clusters before are seen to be healthy now.
	witnessed map[*Track]bool
	// opensAt is when the wave's windows are next open. It is computed on first use.
	opensAt *time.Time
}

func (r *Rollout) newGate(w *Wave) *gate {
	g := &gate{rollout: r, wave: w, halted: sets.New[*Track](), witnessed: map[*Track]bool{}}
	for _, c := range w.Clusters {
		suspect := c.Failure != "" || !c.reachable() && w.excessUnreachable > 0
		for _, target := range c.targets {
			if suspect && target.At == target.WaveRevision() && !target.Stale {
				g.halted.Insert(target.Track)
			}
		}
	}
	return g
}

func (g *gate) admits(target *Target) bool {
	t := target.Track
	if g.wave.StoppedBy != "" {
		return false
	}
	if !target.Pending() || target.LostPass() {
		// There is no revision to move to. The turn is only good for what the Mover may want to do besides.
		return !g.halted.Has(t)
	}
	// A cluster that has failed has little to lose, and one that has begun with the revision should not stay halfway.
	hasBegun := func(other *Target) bool { return other.Track == t && other.At == target.WaveRevision() }
	c := target.Cluster
	exempt := c.InMotion && (c.Failure != "" || slices.ContainsFunc(c.targets, hasBegun))
	if g.halted.Has(t) && !exempt {
		return false
	}
	if t.Revision(target.WaveRevision()).ExpeditedBy == "" && !g.windowIsOpen() {
		return false
	}
	if _, known := g.witnessed[t]; !known {
		g.witnessed[t] = g.rollout.seenHealthyBefore(g.wave, t)
	}
	return g.witnessed[t]
}

func (g *gate) windowIsOpen() bool {
	if g.opensAt == nil {
		g.opensAt = new(g.rollout.awaitWindow(g.wave))
	}
	return g.opensAt.Equal(g.rollout.Now)
}

// awaitWindow returns when a wave's windows next allow a change. If that is not now, it reports the wait.
func (r *Rollout) awaitWindow(w *Wave) time.Time {
	opensAt := w.windows.opensAt(r.Now)
	switch {
	case opensAt.IsZero():
		r.BlockWave(w, v1alpha1.InvalidWindowReason, "the windows of wave "+w.Name+" allow no change in the foreseeable future", "correct the windows")
		r.Recheck(r.Now.Add(time.Hour))
	case opensAt.After(r.Now):
		w.Status.OpensAt = &metav1.Time{Time: opensAt}
		r.wait("wave %s is waiting for its next window", w.Name)
		r.Recheck(opensAt)
	}
	return opensAt
}

// seenHealthyBefore reports whether the health of the earlier waves, and of the clusters of this wave that already have
// its revision of a track, is current. An approval may come days after the soak, so health has to be seen after it too.
func (r *Rollout) seenHealthyBefore(w *Wave, t *Track) bool {
	id := t.Progress[w.Index].Revision
	since := r.freshSince()
	if approval := t.findApproval(v1alpha1.ActionApprove, id, w.Name); approval != nil {
		since = latest(since, earliest(approval.Created, r.Now))
	}
	var witnesses []*Cluster
	for _, earlier := range r.Waves[:w.Index] {
		if earlier.awaitsCheck {
			return false
		}
		for _, c := range earlier.Clusters {
			if c.inDoubt() {
				r.wait("waiting for cluster %s to be healthy", c.Name)
				return false
			}
			if !c.InMotion {
				witnesses = append(witnesses, c)
			}
		}
	}
	for _, target := range t.Targets[w.Index] {
		if target.At == id && !target.Stale && !target.Cluster.InMotion {
			witnesses = append(witnesses, target.Cluster)
		}
	}
	return r.requireSeen(witnesses, since)
}

// inDoubt reports whether a cluster is not healthy although it is not trying a new revision.
func (c *Cluster) inDoubt() bool {
	triesRevision := func(t *Target) bool { return !slices.Contains(t.Track.Progress[c.Wave.Index].Passed, t.At) }
	return c.reachable() && c.Unsettled && !slices.ContainsFunc(c.targets, triesRevision)
}

// NextToRemove decides a deletion in place of Decide, and returns the clusters on which the removal may start now.
// remaining tells the clusters that are not empty yet. Those on which the removal has begun have to be InMotion.
//
// The waves are emptied one after another, within maxConcurrent and their windows. A removal that fails stops all others.
func (r *Rollout) NextToRemove(remaining func(*Cluster) bool) []*Cluster {
	for _, w := range r.Waves {
		left := slices.DeleteFunc(slices.Clone(w.Clusters), func(c *Cluster) bool { return !remaining(c) })
		if len(left) == 0 {
			continue
		}
		slots := r.limit(w)
		var waiting []*Cluster
		for _, c := range left {
			switch {
			case c.InMotion && c.Failure != "":
				return nil
			case c.InMotion:
				slots--
			case c.reachable():
				waiting = append(waiting, c)
			}
		}
		if slots <= 0 || len(waiting) == 0 || !r.awaitWindow(w).Equal(r.Now) {
			return nil
		}
		return waiting[:min(slots, len(waiting))]
	}
	return nil
}

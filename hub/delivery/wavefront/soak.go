package wavefront

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
)

// updateSoak tracks for how long a whole wave has run its commit of a ref in good health. Once that is the wave's soak
// time, the commit has passed, and the next wave may take it.
func (d *decider) updateSoak(w *waveState, r *trackedRef) {
	progress := &r.Waves[w.index]
	if w.counts.Unhealthy > 0 {
		r.revokePasses(w)
	}
	if w.failure != "" || !r.runsWaveCommit(w) {
		progress.SoakingSince = nil
		return
	}
	progress.SoakingSince = cmp.Or(progress.SoakingSince, statusTime(d.Now))
	if hasPassed(progress) || r.withdrawn(w) {
		return
	}
	if end := progress.SoakingSince.Add(w.Soak.Duration()); d.Now.Before(end) {
		d.recheckAt(end)
		return
	}
	// The next wave's commit has to stay in the list however old it is, or it would count as withdrawn there.
	takenByNextWave := func(commit string) bool { return !d.isLast(w) && commit == r.Waves[w.index+1].Commit }
	progress.Passed = append(trimOldest(progress.Passed, maxPassed-1, takenByNextWave), progress.Commit)
}

// runsWaveCommit reports whether all sources of a ref in a wave have applied the wave's commit.
//
// A later wave without such sources counts as running the commit, so it only has to be healthy for the soak time.
// The first wave does not, because the commit would then pass without having run anywhere.
func (r *trackedRef) runsWaveCommit(w *waveState) bool {
	commit := r.Waves[w.index].Commit
	sources := r.sources[w.index]
	if commit == "" || len(sources) == 0 && w.index == 0 {
		return false
	}
	return !slices.ContainsFunc(sources, func(s *trackedSource) bool { return s.commit() != commit || !s.applied() })
}

// revokePasses is for a wave with an unhealthy cluster. The suspects are the wave's commit, and any commit that an
// unhealthy cluster stands at. They no longer count as passed, in this wave or in any later wave.
func (r *trackedRef) revokePasses(w *waveState) {
	suspect := func(commit string) bool {
		onUnhealthyCluster := func(s *trackedSource) bool { return s.commit() == commit && !s.cluster.healthy() }
		return commit == r.Waves[w.index].Commit || slices.ContainsFunc(r.sources[w.index], onUnhealthyCluster)
	}
	for i := w.index; i < len(r.Waves); i++ {
		r.Waves[i].Passed = slices.DeleteFunc(r.Waves[i].Passed, suspect)
	}
}

// hasPassed reports whether a wave's current commit has finished its soak there.
func hasPassed(progress *v1alpha1.RefWave) bool {
	return slices.Contains(progress.Passed, progress.Commit)
}

// withdrawn reports whether a wave's commit no longer counts as passed in the wave before, because something has broken
// in an earlier wave since this wave took the commit.
func (r *trackedRef) withdrawn(w *waveState) bool {
	return w.index > 0 && !slices.Contains(r.Waves[w.index-1].Passed, r.Waves[w.index].Commit)
}

// refsFreeToAdvance returns the refs for which a wave may replace its commit with a newer commit.
//
// A wave keeps its commit until the commit has passed, or cannot pass. Even then the wave waits for each source that can
// still move to the commit, and for each pending source that depends on the ref. On a busy branch those sources would
// otherwise never be admitted. If something in the wave is broken, all refs are free, since any commit may be the fix.
func (d *decider) refsFreeToAdvance(w *waveState) sets.Set[*trackedRef] {
	// Without waves in the spec nothing soaks, and each cluster follows the tip.
	allFree := !d.hasWaves() || w.failure != ""
	stuck := sets.New[*trackedRef]()
	awaited := sets.New[*trackedRef]()
	for _, c := range w.clusters {
		for _, s := range c.sources {
			if s.undone() || s.overdue != nil {
				allFree = true
			}
			if s.stuck() {
				stuck.Insert(s.ref)
			} else if s.pending() {
				awaited.Insert(s.ref)
				for _, ancestor := range s.group().ancestors {
					if ancestor.source != nil {
						awaited.Insert(ancestor.source.ref)
					}
				}
			}
		}
	}

	free := sets.New[*trackedRef]()
	for _, r := range d.refs {
		progress := &r.Waves[w.index]
		noCommit := progress.Commit == "" || r.dropped(progress.Commit)
		finished := hasPassed(progress) || stuck.Has(r) || r.withdrawn(w)
		if allFree || noCommit || finished && !awaited.Has(r) {
			free.Insert(r)
		}
	}
	return free
}

// candidates returns the commits that a wave could take in place of its current commit, with the newest last.
// For the first wave they are the commits up to the tip, and for a later wave the commits that have passed the wave before.
func (r *trackedRef) candidates(w *waveState) []string {
	var commits []string
	if w.index > 0 {
		commits = slices.Clone(r.Waves[w.index-1].Passed)
	} else if r.knows(r.Tip) && len(r.sources[0]) > 0 {
		for _, c := range r.Commits[:r.position[r.Tip]+1] {
			commits = append(commits, c.Commit)
		}
	}
	return slices.DeleteFunc(commits, func(commit string) bool { return !r.isNewer(commit, r.Waves[w.index].Commit) || r.dropped(commit) })
}

// takeCommit gives a wave the newest of its candidates or, if the wave requires approval, the newest approved candidate.
// If the ref is not free to advance, it only records which commit will need an approval.
func (d *decider) takeCommit(w *waveState, r *trackedRef, free bool) {
	candidates := r.candidates(w)
	followedFromHereOn := slices.ContainsFunc(r.sources[w.index:], func(sources []*trackedSource) bool { return len(sources) > 0 })
	if len(candidates) == 0 || w.stoppedBy != "" || r.Failure != "" || !followedFromHereOn {
		return
	}
	progress := &r.Waves[w.index]
	newest := candidates[len(candidates)-1]
	if w.RequireApproval && !r.alreadyAt(w, newest) {
		candidates = slices.DeleteFunc(candidates, func(commit string) bool { return !d.approved(w, r, commit) })
		if !slices.Contains(candidates, newest) {
			progress.AwaitingApproval = newest
		}
	}
	if !free {
		return
	}
	if len(candidates) == 0 {
		d.blockWave(w, v1alpha1.ApprovalRequiredReason,
			fmt.Sprintf("%s of %s needs an approval", ShortHash(newest), r.URL),
			fmt.Sprintf("tideway rollout approve %s %s %s", d.Name, w.Name, ShortHash(newest)))
		return
	}
	progress.Commit = candidates[len(candidates)-1]
	progress.SoakingSince = nil
	// The wave may be running the commit already.
	d.updateSoak(w, r)
}

// alreadyAt reports whether every source of a ref in a wave is seen to stand at a commit. Taking that commit changes no
// cluster, and so needs no approval.
func (r *trackedRef) alreadyAt(w *waveState, commit string) bool {
	sources := r.sources[w.index]
	elsewhere := func(s *trackedSource) bool { return s.commit() != commit }
	return len(sources) > 0 && w.counts.Unreachable == 0 && !slices.ContainsFunc(sources, elsewhere)
}

// approved reports whether a RolloutApproval exists for this Wavefront, the wave, the ref's repository and the commit.
func (d *decider) approved(w *waveState, r *trackedRef, commit string) bool {
	return slices.ContainsFunc(d.Approvals, func(a v1alpha1.RolloutApproval) bool {
		if a.Spec.Commit != commit || a.Spec.Wave != w.Name || string(a.Spec.WavefrontRef.Name) != d.Name {
			return false
		}
		url, err := git.ParseURL(a.Spec.URL)
		return err == nil && url.Repository() == r.repository
	})
}

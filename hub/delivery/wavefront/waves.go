package wavefront

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/clamp"
	"tideway.dev/tideway/internal/phrase"
)

// soleWave is the name of the one wave of a Wavefront that has none.
const soleWave = "all"

type waveState struct {
	v1alpha1.Wave
	index    int
	clusters []*clusterGraph
	counts   v1alpha1.WaveStatus
	// trouble says why nothing passes it, and stop why it may not move: the trouble of an earlier one.
	trouble, stop string
	// missing counts the unreachable clusters that are not allowed for. The commit may have cut them off.
	missing int
}

func (p *decider) paced() bool { return len(p.Spec.Waves) > 0 }

func (p *decider) isLast(w *waveState) bool { return w.index == len(p.waves)-1 }

// assess counts a wave's clusters, and reports what is wrong with them.
func (p *decider) assess(w *waveState) {
	var unhealthy, unreachable []string
	w.counts = v1alpha1.WaveStatus{Name: w.Name, Clusters: clamp.Int32(len(w.clusters))}
	for _, c := range w.clusters {
		if c.Unreachable != "" {
			unreachable = append(unreachable, c.Name)
		} else if !c.healthy() {
			unhealthy = append(unhealthy, c.Name)
			p.reportFailures(c)
		}
		if c.inMotion() {
			w.counts.InMotion++
		}
	}
	w.counts.Unhealthy, w.counts.Unreachable = clamp.Int32(len(unhealthy)), clamp.Int32(len(unreachable))
	allowed, _ := intstr.GetScaledValueFromIntOrPercent(cmp.Or(w.MaxUnavailable, new(intstr.FromInt32(0))), len(w.clusters), false)
	tooFew := len(unreachable) > min(allowed, len(w.clusters)-1)
	if p.paced() {
		w.missing = max(len(unreachable)-allowed, 0)
	}
	for _, c := range w.clusters {
		if c.Unreachable != "" && tooFew && !p.deleting() {
			p.block(c, nil, nil, unreached(c, "bring it back, or allow for it in the wave's maxUnavailable"))
		}
	}
	switch {
	case len(w.clusters) == 0 && p.paced():
		w.trouble = "wave " + w.Name + " selects no cluster"
		p.blockWave(w, v1alpha1.EmptyWaveReason, w.trouble+" that allows a Wavefront", "correct its clusterSelector, set delivery.allowWavefront, or remove the wave")
	case len(unhealthy) > 0:
		w.trouble = fmt.Sprintf("in wave %s, %s is unhealthy", w.Name, phrase.List(unhealthy, ", "))
	case tooFew:
		w.trouble = fmt.Sprintf("in wave %s, %s is unreachable", w.Name, phrase.List(unreachable, ", "))
	}
}

func unreached(c *clusterGraph, fix string) *v1alpha1.Blockage {
	return &v1alpha1.Blockage{Reason: v1alpha1.ClusterNotReadyReason, Message: c.Unreachable, Fix: fix}
}

func (p *decider) reportFailures(c *clusterGraph) {
	if c.invalid != nil {
		p.block(c, nil, nil, c.invalid)
		return
	}
	told := sets.New[string]()
	for _, n := range c.nodes {
		if b := n.failure(); b != nil && !told.Has(b.Message) {
			told.Insert(b.Message)
			p.block(c, n.source, []string{n.Name}, b)
		}
	}
}

// soak keeps the time for which the whole wave has run its commit of a ref.
func (p *decider) soak(w *waveState, r *trackedRef) {
	at, sources := &r.Waves[w.index], r.sources[w.index]
	// A wave that does not have the ref only has to be healthy. The first cannot vouch for it.
	runs := at.Commit != "" && (len(sources) > 0 || w.index > 0) &&
		!slices.ContainsFunc(sources, func(s *trackedSource) bool { return s.at() != at.Commit || !s.applied() })
	if w.counts.Unhealthy > 0 {
		suspect := func(commit string) bool {
			return commit == at.Commit || slices.ContainsFunc(sources, func(s *trackedSource) bool { return s.at() == commit && !s.cluster.healthy() })
		}
		for i := w.index; i < len(r.Waves); i++ {
			r.Waves[i].Passed = slices.DeleteFunc(r.Waves[i].Passed, suspect)
		}
	}
	if !runs || w.trouble != "" {
		at.SoakingSince = nil
		return
	}
	at.SoakingSince = cmp.Or(at.SoakingSince, stamp(p.Now))
	if end := at.SoakingSince.Add(w.Soak.Duration()); hasPassed(at) || r.withdrawn(w) {
		return
	} else if p.Now.Before(end) {
		p.wakeAt(end)
	} else {
		// That of the next wave stays, or it would look as if it had broken here.
		spare := len(at.Passed) - maxPassed + 1
		at.Passed = append(slices.DeleteFunc(at.Passed, func(commit string) bool {
			spare--
			return spare >= 0 && (p.isLast(w) || commit != r.Waves[w.index+1].Commit)
		}), at.Commit)
	}
}

func hasPassed(at *v1alpha1.RefWave) bool { return slices.Contains(at.Passed, at.Commit) }

// withdrawn reports whether a wave's commit has broken in an earlier one, after it had passed there.
func (r *trackedRef) withdrawn(w *waveState) bool {
	return w.index > 0 && !slices.Contains(r.Waves[w.index-1].Passed, r.Waves[w.index].Commit)
}

// free returns the refs of which a wave may take a newer commit. It keeps one until that has passed, or cannot. Even then,
// whatever can still move with it, or waits for it, has its turn first: a busy branch would else starve that.
func (p *decider) free(w *waveState) sets.Set[*trackedRef] {
	awaited, stuck, free := sets.New[*trackedRef](), sets.New[*trackedRef](), sets.New[*trackedRef]()
	broken := !p.paced() || w.trouble != ""
	for _, c := range w.clusters {
		for _, s := range c.sources {
			broken = broken || s.undone() || s.overdue != nil
			if s.stuck() {
				stuck.Insert(s.ref)
			} else if s.pending() {
				awaited.Insert(s.ref)
				for _, n := range s.knot().ancestors {
					if n.source != nil {
						awaited.Insert(n.source.ref)
					}
				}
			}
		}
	}
	for _, r := range p.sorted {
		if at := &r.Waves[w.index]; broken || at.Commit == "" || r.dropped(at.Commit) || (stuck.Has(r) || hasPassed(at) || r.withdrawn(w)) && !awaited.Has(r) {
			free.Insert(r)
		}
	}
	return free
}

// offers returns the commits that are newer than the wave's, and that it may have. The newest is last.
func (r *trackedRef) offers(w *waveState) (offers []string) {
	if w.index > 0 {
		offers = slices.Clone(r.Waves[w.index-1].Passed)
	} else if r.knows(r.Tip) && len(r.sources[0]) > 0 {
		for _, c := range r.Commits[:r.order[r.Tip]+1] {
			offers = append(offers, c.Commit)
		}
	}
	return slices.DeleteFunc(offers, func(commit string) bool { return !r.newer(commit, r.Waves[w.index].Commit) || r.dropped(commit) })
}

// take gives a wave the newest commit that it is offered and, where that is needed, has an approval for.
func (p *decider) take(w *waveState, r *trackedRef, free bool) {
	at, offers, sources := &r.Waves[w.index], r.offers(w), r.sources[w.index]
	if len(offers) == 0 || w.stop != "" || r.Failure != "" || !slices.ContainsFunc(r.sources[w.index:], func(s []*trackedSource) bool { return len(s) > 0 }) {
		return
	}
	newest := offers[len(offers)-1]
	there := len(sources) > 0 && w.counts.Unreachable == 0 && !slices.ContainsFunc(sources, func(s *trackedSource) bool { return s.at() != newest })
	if w.RequireApproval && !there {
		offers = slices.DeleteFunc(offers, func(commit string) bool { return !p.approved(w, r, commit) })
		if !slices.Contains(offers, newest) {
			at.AwaitingApproval = newest
		}
	}
	switch {
	case !free:
	case len(offers) > 0:
		at.Commit, at.SoakingSince = offers[len(offers)-1], nil
		p.soak(w, r)
	default:
		p.blockWave(w, v1alpha1.ApprovalRequiredReason, fmt.Sprintf("%s of %s needs an approval", Short(newest), r.URL),
			fmt.Sprintf("tideway rollout approve %s %s %s", p.Name, w.Name, Short(newest)))
	}
}

func (p *decider) approved(w *waveState, r *trackedRef, commit string) bool {
	return slices.ContainsFunc(p.Approvals, func(a v1alpha1.RolloutApproval) bool {
		if a.Spec.Commit != commit || a.Spec.Wave != w.Name || string(a.Spec.WavefrontRef.Name) != p.Name {
			return false
		}
		url, err := git.ParseURL(a.Spec.URL)
		return err == nil && url.Repository() == r.repository
	})
}

// reportWave says what keeps a ref from reaching a wave at all.
func (p *decider) reportWave(w *waveState) {
	stopped := false
	for _, r := range p.sorted {
		sources := r.sources[w.index]
		lags := slices.ContainsFunc(sources, func(s *trackedSource) bool { return s.at() != r.Tip })
		switch at := r.Waves[w.index]; {
		case !lags || r.Failure != "":
		case w.stop != "":
			stopped = true
		case r.knows(r.Tip) && r.newer(at.Commit, r.Tip):
			p.blockWave(w, v1alpha1.TipRewoundReason, fmt.Sprintf("%s of %s has gone back to %s, and a wave never does", r.Ref, r.URL, Short(r.Tip)), "push a new commit, such as a revert")
		case w.index > 0 && len(r.sources[0]) == 0:
			p.blockWave(w, v1alpha1.NotInFirstWaveReason, fmt.Sprintf("no source in wave %s follows %s of %s, so nothing vouches for its commits", p.waves[0].Name, r.Ref, r.URL),
				"have one follow it, give these sources a Wavefront of their own, or take them out under the deletionPolicy UnpinNow")
		}
	}
	if stopped {
		p.blockWave(w, v1alpha1.WaveStoppedReason, w.stop, "see to that wave")
	}
}

package wavefront

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/flux"
)

// Cluster is one that allows a Wavefront.
type Cluster struct {
	Name   string
	Labels map[string]string
	// Unreachable says why there is no Snapshot.
	Unreachable string
	// OtherShard is true for one of another shard, which counts only if a wave selects it.
	OtherShard bool
	Snapshot   flux.Snapshot
}

// Listing is the last one of a repository.
type Listing struct {
	Began time.Time
	// Refs has the commit of each, unless there is a Failure.
	Refs    map[string]string
	Failure string
}

// Input is all that a decision depends on. Decide changes none of it.
type Input struct {
	*v1alpha1.Wavefront
	// Wavefronts are those of its shard, and may have this one too.
	Wavefronts []v1alpha1.Wavefront
	Approvals  []v1alpha1.RolloutApproval
	// Clusters are sorted by name, and Listings by git.URL.Repository.
	Clusters []Cluster
	Listings map[string]Listing
	Now      time.Time
}

// Decision is what one pass has come to.
type Decision struct {
	// Status is without its common part.
	Status v1alpha1.WavefrontStatus
	// Moves are by cluster.
	Moves map[string][]flux.PinWrite
	// Repositories has the spellings of each that has to be listed.
	Repositories map[string][]git.URL
	// GraphProblem is the first fault in a graph, or nil.
	GraphProblem *problem.Problem
	// OwnedSources counts the sources that still have something of this Wavefront's, or are about to.
	OwnedSources int
	// RecheckAt is when the next soak ends or a pin is overdue, or zero.
	RecheckAt time.Time
	// Lags are by wave.
	Lags map[string]WaveLag
}

// WaveLag is how far the sources of a wave are behind. A time is zero if none is.
type WaveLag struct {
	// Tip is when the oldest commit was first seen that one of them lacks, and Wave when the oldest was that the wave has taken and one lacks.
	Tip, Wave time.Time
}

type decider struct {
	Input
	selection wavefrontSelectors
	rivals    []wavefrontSelectors
	waves     []*waveState
	clusters  []*clusterGraph
	// refs are by their repository, and spellings by a source's own URL.
	refs, spellings map[refKey]*trackedRef
	sorted          []*trackedRef

	decision Decision
	status   *v1alpha1.WavefrontStatus
}

func selectionOf(w *v1alpha1.Wavefront) (s wavefrontSelectors, err error) {
	s.Wavefront = w
	s.nodes, err = metav1.LabelSelectorAsSelector(&w.Spec.KustomizationSelector)
	if err != nil {
		return s, problem.New(v1alpha1.InvalidSelectorReason, "spec.kustomizationSelector: %s", phrase.Cause(err))
	}
	for _, wave := range w.Spec.Waves {
		selector, err := metav1.LabelSelectorAsSelector(&wave.ClusterSelector)
		s.waves = append(s.waves, selector)
		if err != nil {
			return s, problem.New(v1alpha1.InvalidSelectorReason, "the clusterSelector of wave %s: %s", wave.Name, phrase.Cause(err))
		}
	}
	return s, nil
}

// Decide returns a *problem.Problem if a selector does not parse.
func Decide(in Input) (Decision, error) {
	own, err := selectionOf(in.Wavefront)
	if err != nil {
		return Decision{}, err
	}
	p := &decider{Input: in, selection: own, refs: map[refKey]*trackedRef{}, spellings: map[refKey]*trackedRef{}}
	p.decision, p.status = Decision{Moves: map[string][]flux.PinWrite{}, Repositories: map[string][]git.URL{}, Lags: map[string]WaveLag{}}, &p.decision.Status
	p.survey()
	stop := ""
	for _, w := range p.waves {
		w.stop = stop
		p.assess(w)
		for _, r := range p.sorted {
			p.soak(w, r)
		}
		free := p.free(w)
		for _, r := range p.sorted {
			p.take(w, r, free.Has(r))
		}
		p.admitWave(w)
		p.reportWave(w)
		if stop == "" {
			stop = w.trouble
		}
	}
	for _, c := range p.clusters {
		if c.Unreachable != "" && p.deleting() {
			p.block(c, nil, nil, unreached(c, "bring it back, since it may have pins"))
		}
		for _, s := range c.sources {
			if c.wave == nil {
				p.tend(s, false)
			}
		}
	}
	p.sumUp()
	return p.decision, nil
}

// survey finds the graphs and the refs.
func (p *decider) survey() {
	for i := range p.Wavefronts {
		if rival, err := selectionOf(&p.Wavefronts[i]); err == nil && rival.Name != p.Name && rival.DeletionTimestamp == nil {
			p.rivals = append(p.rivals, rival)
		}
	}
	for i, w := range p.Spec.Waves {
		p.waves = append(p.waves, &waveState{Wave: w, index: i})
	}
	if !p.paced() {
		p.waves = []*waveState{{Wave: v1alpha1.Wave{Name: soleWave, MaxConcurrent: new(intstr.FromString("100%"))}}}
	}
	p.recall()
	for _, given := range p.Clusters {
		if given.OtherShard && (!p.paced() || p.selection.waveOf(given) < 0) {
			continue
		}
		c := p.clusterOf(given)
		for _, s := range c.sources {
			if s.ref != nil && c.wave != nil {
				s.ref.sources[c.wave.index] = append(s.ref.sources[c.wave.index], s)
			}
		}
		p.clusters = append(p.clusters, c)
	}
	p.sortRefs()
	for _, r := range p.sorted {
		listing, listed := p.Listings[r.repository]
		r.observe(listing, listed)
		if len(r.urls) > 0 && !r.excess {
			p.decision.Repositories[r.repository] = append(p.decision.Repositories[r.repository], r.urls...)
		}
	}
}

func (p *decider) deleting() bool { return p.DeletionTimestamp != nil }

// writes is true on deletion whatever the mode: pins from before the mode Shadow must not stay frozen.
func (p *decider) writes() bool { return p.Spec.Mode == v1alpha1.WavefrontModeEnforce || p.deleting() }

func (p *decider) wakeAt(t time.Time) { p.decision.RecheckAt = earliest(p.decision.RecheckAt, t) }

// earliest takes zero for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

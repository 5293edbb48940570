package wavefront

import (
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/flux"
)

// ObservedCluster is the state of one cluster whose ClusterProvider or ClusterPolicy allows Wavefronts.
type ObservedCluster struct {
	Name   string
	Labels map[string]string
	// Unreachable says why the cluster's state is unknown. Snapshot is then empty.
	Unreachable string
	// OtherShard is true if the cluster is in another shard than the Wavefront. Such a cluster counts as unreachable
	// if a wave selects it, and is ignored otherwise.
	OtherShard bool
	Snapshot   flux.Snapshot
}

// PolledRefs is the result of the last attempt to list the refs of a repository.
type PolledRefs struct {
	// Began is when the request was sent. It counts as the time at which a new commit was first seen.
	Began time.Time
	// Refs maps the full name of each ref to its commit.
	Refs map[string]string
	// Failure says why the refs could not be listed.
	Failure string
}

// DecisionInput is everything that a decision depends on. Decide changes none of it.
type DecisionInput struct {
	*v1alpha1.Wavefront
	// Wavefronts are all Wavefronts of the same shard. The list may include the Wavefront that is being decided.
	Wavefronts []v1alpha1.Wavefront
	Approvals  []v1alpha1.RolloutApproval
	// Clusters must be sorted by name, which is the order in which the clusters of a wave start.
	Clusters []ObservedCluster
	// Listings are keyed by git.URL.Repository.
	Listings map[string]PolledRefs
	Now      time.Time
}

// PinDecision is the result of Decide.
type PinDecision struct {
	// Status is the Wavefront's new status, without the conditions and the rest of CommonStatus.
	Status v1alpha1.WavefrontStatus
	// Writes holds the pins to set or remove now, keyed by the name of the cluster.
	Writes map[string][]flux.PinWrite
	// Repositories are the repositories whose refs have to be listed, each with the URLs that sources use for it.
	Repositories map[string][]git.URL
	// GraphProblem is the first dependency cycle or conflict with another Wavefront, or nil if there is none.
	GraphProblem *problem.Problem
	// OwnedSources counts the sources that have this Wavefront's pin or annotations, or to which a write is pending.
	// A deletion waits for it to reach zero.
	OwnedSources int
	// RecheckAt is when the next soak ends or the next node becomes overdue. It is zero if nothing depends on the time.
	RecheckAt time.Time
	// Lags are keyed by the name of the wave.
	Lags map[string]WaveLag
}

// WaveLag tells how far the sources of a wave are behind. Each time is when a commit was first seen, and is zero if no
// source is behind.
type WaveLag struct {
	// BehindTip belongs to the oldest commit that a source of the wave lacks.
	BehindTip time.Time
	// BehindWave belongs to the oldest commit that the wave has taken, and to which one of its sources is not admitted yet.
	BehindWave time.Time
}

// decider holds the working state of one call of Decide.
type decider struct {
	DecisionInput
	selectors wavefrontSelectors
	// others are the other Wavefronts, which may claim the same sources.
	others []wavefrontSelectors

	waves    []*waveState
	clusters []*clusterGraph
	// refs is sorted by repository and name once the model has been built.
	refs []*trackedRef
	// refsByRepository is keyed by the normalized repository, and refsByURL by a URL as a source has written it.
	refsByRepository, refsByURL map[refKey]*trackedRef

	decision PinDecision
	// namedClusters counts the cluster names in status.refs, which are limited across all refs.
	namedClusters int
}

// Decide works out the pins to write and the new status. Its only error is a *problem.Problem for a selector that does
// not parse.
func Decide(in DecisionInput) (PinDecision, error) {
	selectors, err := parseSelectors(in.Wavefront)
	if err != nil {
		return PinDecision{}, err
	}
	d := &decider{
		DecisionInput:    in,
		selectors:        selectors,
		refsByRepository: map[refKey]*trackedRef{},
		refsByURL:        map[refKey]*trackedRef{},
		decision: PinDecision{
			Writes:       map[string][]flux.PinWrite{},
			Repositories: map[string][]git.URL{},
			Lags:         map[string]WaveLag{},
		},
	}
	d.buildModel()

	// The first wave with a failure stops all later waves.
	firstFailure := ""
	for _, w := range d.waves {
		w.stoppedBy = firstFailure
		d.decideWave(w)
		if firstFailure == "" {
			firstFailure = w.failure
		}
	}
	for _, c := range d.clusters {
		if c.Unreachable != "" && d.deleting() {
			d.blockCluster(c, unreachableBlockage(c, "make the cluster reachable again, since it may have pins to remove"))
		}
		if c.wave == nil {
			// A cluster in no wave gets no new commits, but its pins may have to be removed.
			for _, s := range c.sources {
				d.decideSource(s, false)
			}
		}
	}
	d.finishStatus()
	return d.decision, nil
}

// buildModel turns the input into waves, one graph for each cluster, and the refs that the sources follow.
func (d *decider) buildModel() {
	for i := range d.Wavefronts {
		other, err := parseSelectors(&d.Wavefronts[i])
		if err == nil && other.Name != d.Name && other.DeletionTimestamp == nil {
			d.others = append(d.others, other)
		}
	}
	for i, w := range d.Spec.Waves {
		d.waves = append(d.waves, &waveState{Wave: w, index: i})
	}
	if !d.hasWaves() {
		d.waves = []*waveState{{Wave: v1alpha1.Wave{Name: implicitWave, MaxConcurrent: new(intstr.FromString("100%"))}}}
	}

	d.restoreRefs()
	for _, observed := range d.Clusters {
		if observed.OtherShard && (!d.hasWaves() || d.selectors.waveOf(observed) < 0) {
			continue
		}
		d.addCluster(observed)
	}
	d.limitAndSortRefs()
	for _, r := range d.refs {
		listing, listed := d.Listings[r.repository]
		r.update(listing, listed)
		if r.isFollowed() && !r.overLimit {
			d.decision.Repositories[r.repository] = append(d.decision.Repositories[r.repository], r.urls...)
		}
	}
}

// decideWave lets a wave soak and take commits, and then admits its sources. The earlier waves have been decided.
func (d *decider) decideWave(w *waveState) {
	d.assessWave(w)
	for _, r := range d.refs {
		d.updateSoak(w, r)
	}
	free := d.refsFreeToAdvance(w)
	for _, r := range d.refs {
		d.takeCommit(w, r, free.Has(r))
	}
	d.admitSources(w)
	d.reportRefsHeldBack(w)
}

// hasWaves reports whether the spec lists waves. If not, all clusters are in one implicit wave that follows the tip.
func (d *decider) hasWaves() bool { return len(d.Spec.Waves) > 0 }

func (d *decider) deleting() bool { return d.DeletionTimestamp != nil }

// enforcing reports whether decisions become writes. A deletion writes in any mode, because pins from before a switch
// to the mode Shadow would otherwise stay for ever.
func (d *decider) enforcing() bool {
	return d.Spec.Mode == v1alpha1.WavefrontModeEnforce || d.deleting()
}

// recheckAt asks for another decision no later than t.
func (d *decider) recheckAt(t time.Time) { d.decision.RecheckAt = earliest(d.decision.RecheckAt, t) }

// earliest returns the earlier of two times, where the zero time means never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

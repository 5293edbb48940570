package wavefront

import (
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rollout"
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
	// if a declared wave selects it, and is ignored otherwise.
	OtherShard bool
	Snapshot   flux.Snapshot
}

// PolledRepository is a repository whose refs have to be listed.
type PolledRepository struct {
	// URLs are the URLs that sources use for a Git repository.
	URLs []git.URL
	// OCI is the URL of an OCI repository, and Insecure is true if a source reaches it by plain HTTP.
	OCI      string
	Insecure bool
	// Refs are the refs that sources follow.
	Refs []string
}

// PolledRefs is the result of the last attempt to list the refs of a repository.
type PolledRefs struct {
	// Began is when the request was sent. It counts as the time at which a new commit was first seen.
	Began time.Time
	// Took is how long the answer took.
	Took time.Duration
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
	// Listings have the keys of PinDecision.Repositories.
	Listings map[string]PolledRefs
	Checks   map[rollout.CheckKey]rollout.CheckResult
	Now      time.Time
}

// PinDecision is the result of Decide.
type PinDecision struct {
	// Status is the Wavefront's new status, without the conditions and the rest of CommonStatus.
	Status v1alpha1.WavefrontStatus
	// Waiting describes what an advancing rollout waits for. It may be empty.
	Waiting string
	// Writes holds the pins to set or remove now, keyed by the name of the cluster.
	Writes map[string][]flux.PinWrite
	// Repositories are the repositories to list, keyed by git.URL.Repository or by the URL of an OCI repository.
	Repositories map[string]PolledRepository
	// WantsListing is true if a pin could be removed, were the tip of its ref known more recently.
	WantsListing bool
	// Checks are the checks that have to run from now on.
	Checks map[rollout.CheckKey]v1alpha1.PrometheusQuery
	// GraphProblem is the first dependency cycle or conflict with another Wavefront, or nil if there is none.
	GraphProblem *problem.Problem
	// ShortInterval warns of the pinned GitRepositories that Flux clones often. It is nil if there is none.
	ShortInterval *problem.Problem
	// OwnedSources counts the sources that have this Wavefront's pin or annotations, or to which a write is pending.
	// A deletion waits for it to reach zero.
	OwnedSources int
	// RecheckAt is when to decide again even if nothing changes. It is zero if nothing depends on the time.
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

	rollout  *rollout.Rollout
	clusters []*clusterGraph
	// refs is sorted by repository and name once the model has been built.
	refs []*trackedRef
	// refsByRepository is keyed by the normalized repository, and refsByURL by a URL as a source has written it.
	refsByRepository, refsByURL map[refKey]*trackedRef

	decision PinDecision
}

// Decide works out the pins to write and the new status. Its only error is a *problem.Problem for a selector or a window
// that does not parse.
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
			Repositories: map[string]PolledRepository{},
			Lags:         map[string]WaveLag{},
		},
	}
	d.buildClusters()
	d.buildRefs()
	for _, c := range d.clusters {
		d.addTargets(c)
	}
	for _, c := range d.clusters {
		d.reportCluster(c)
	}
	d.reportWavesWithoutPins()

	var tracks []*rollout.Track
	for _, r := range d.refs {
		tracks = append(tracks, r.Track)
	}
	d.rollout.Decide(tracks)
	for _, c := range d.clusters {
		for _, s := range c.sources {
			if s.target == nil {
				// Such a source gets no new commits, but it may lose its pin.
				s.Move(rollout.Turn{Forward: true})
			}
		}
	}
	d.reportRefsHeldBack()
	d.reportUnreachableDuringDeletion()
	d.finishStatus()
	return d.decision, nil
}

// buildClusters builds the graph of each cluster, and puts the clusters into their waves.
func (d *decider) buildClusters() {
	for i := range d.Wavefronts {
		other, err := parseSelectors(&d.Wavefronts[i])
		if err == nil && other.Name != d.Name && other.DeletionTimestamp == nil {
			d.others = append(d.others, other)
		}
	}
	layout := d.selectors.layout
	var members []*rollout.Cluster
	for _, observed := range d.Clusters {
		selected := layout.Selects(observed.Labels)
		if observed.OtherShard && (!layout.Declared() || !selected) {
			continue
		}
		c := d.newClusterGraph(observed, selected)
		d.clusters = append(d.clusters, c)
		// The default waves leave out a cluster on which the Wavefront is seen to have nothing to do.
		if selected && (layout.Declared() || len(c.nodes) > 0 || c.Unreachable != "") {
			members = append(members, c.Cluster)
		}
	}

	settings := rollout.Settings{
		Name:          d.Name,
		Layout:        layout,
		EmptyWaveFix:  "correct its clusterSelector, set delivery.allowWavefront on its clusters, or remove the wave",
		KeptRevisions: maxCommits,
		Checks:        d.Checks,
		Now:           d.Now,
	}
	if d.enforcing() {
		settings.OnFailure = d.Spec.OnFailure
	}
	if !layout.Declared() {
		settings.MaxConcurrent = new(intstr.FromString("100%"))
	}
	d.rollout = rollout.New(settings, members)
}

func (d *decider) deleting() bool { return d.DeletionTimestamp != nil }

// enforcing reports whether decisions become writes.
func (d *decider) enforcing() bool { return d.Spec.Mode == v1alpha1.WavefrontModeEnforce }

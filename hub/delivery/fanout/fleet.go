package fanout

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/revision"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/problem"
)

// maxRevisions is the number of revisions that a parent keeps, besides older revisions that are still needed.
const maxRevisions = 10

// fleet is one parent with what one reconcile has read about it. All but the parent is shared with the cache, and must not
// be changed.
type fleet[C Child] struct {
	reconciler *Reconciler[C]
	state      *parentState
	parent     Parent[C]
	object     status.Conditioned
	settings   Settings
	owner      revision.Owner

	// selected is sorted by name.
	selected []*v1alpha1.ClusterProvider
	// children are keyed by the name of their cluster, and sorted by their own name.
	children  map[string][]C
	approvals []v1alpha1.ReleaseApproval
}

func (f *fleet[C]) client() client.Client { return f.reconciler.hub.Client }

func (f *fleet[C]) allChildren() iter.Seq[C] {
	return func(yield func(C) bool) {
		for _, children := range f.children {
			for _, child := range children {
				if !yield(child) {
					return
				}
			}
		}
	}
}

// pause stops the search for revisions, and the checks.
func (f *fleet[C]) pause() {
	f.reconciler.jobs.Pause(client.ObjectKeyFromObject(f.object))
	f.state.checks.Stop()
}

// parseSpec returns the parent's waves, or a problem if its spec is wrong. An invalid selector selects nothing, so going on
// would orphan every cluster.
func (f *fleet[C]) parseSpec() (rollout.Layout, *problem.Problem) {
	if err := f.parent.Validate(); err != nil {
		return rollout.Layout{}, problem.From(err, v1alpha1.InvalidSelectorReason)
	}
	layout, err := rollout.ParseWaves(f.settings.Waves)
	return layout, problem.From(err, v1alpha1.InvalidSelectorReason)
}

// rollOut updates the clusters that are next, and sets the parent's status. It counts the clusters also after a failed write.
func (f *fleet[C]) rollOut(ctx context.Context) (reconcile.Result, error) {
	// This comes first, because suspending or orphaning has to work even for a parent that is invalid.
	patched, err := f.propagateSettings(ctx)
	if err != nil {
		return reconcile.StoreStatus, err
	}
	if patched {
		// The cache does not show the patches yet. Their events start another reconcile.
		return reconcile.KeepStatus, nil
	}
	if f.settings.Suspend {
		f.pause()
		status.Suspended(f.object)
		return reconcile.StoreStatus, nil
	}
	layout, invalid := f.parseSpec()
	if invalid != nil {
		f.pause()
		f.setStalled(invalid)
		return reconcile.StoreStatus, nil
	}

	latest, reported, err := f.findLatest(ctx)
	if err != nil {
		return reconcile.StoreStatus, err
	}
	if !reported {
		return reconcile.Wait(f.object, "resolving the revision"), nil
	}
	stored := f.namedRevisions()
	p := f.plan(layout, latest)
	err = errors.Join(f.carryOut(ctx, p), f.orphanDeselected(ctx))
	f.setStatus(p)
	f.state.checks.Run(p.rollout.WantedChecks)
	f.reconciler.wakeAt(client.ObjectKeyFromObject(f.object), p.rollout.RecheckAt)
	// The new status may never be stored, so a revision stays for as long as the old one lists it.
	return reconcile.StoreStatus, errors.Join(err, f.pruneRevisions(ctx, stored.Union(f.namedRevisions())))
}

// findLatest returns the latest revision, which it has stored, or why there is none. Both are nil if no cluster is selected.
func (f *fleet[C]) findLatest(ctx context.Context) (_ resolved, reported bool, _ error) {
	if len(f.selected) == 0 {
		// No registry is asked on behalf of a parent that may deliver nowhere.
		f.pause()
		return resolved{}, true, nil
	}
	latest, reported := f.resolve()
	if !reported || latest.problem != nil {
		return latest, reported, nil
	}
	blocker, err := delivery.AsBlocker(f.storeRevision(ctx, latest.revision))
	if blocker != nil {
		return resolved{problem: blocker.Problem}, true, nil
	}
	return latest, true, err
}

// plan is one decision about a parent's clusters.
type plan[C Child] struct {
	rollout  *rollout.Rollout
	track    *rollout.Track
	clusters []*cluster[C]
	latest   resolved
}

// newRollout returns the selected clusters in their waves.
func (f *fleet[C]) newRollout(layout rollout.Layout) (*rollout.Rollout, []*cluster[C]) {
	var (
		clusters []*cluster[C]
		members  []*rollout.Cluster
	)
	for _, provider := range f.selected {
		c := newCluster(f, provider)
		clusters = append(clusters, c)
		members = append(members, c.Cluster)
	}
	return rollout.New(rollout.Settings{
		Answerers:     len(slices.Collect(f.allChildren())),
		Name:          strings.ToLower(f.owner.Kind) + "/" + f.owner.Name,
		Namespace:     f.owner.Namespace,
		Layout:        layout,
		MaxConcurrent: f.settings.MaxConcurrent,
		OnFailure:     f.settings.OnFailure,
		EmptyWaveFix:  "correct its clusterSelector, let namespace " + f.owner.Namespace + " deliver to its clusters, or remove the wave",
		KeptRevisions: maxRevisions,
		Checks:        f.state.checks.Results(f.settings.Waves),
		Started:       f.state.started,
		Now:           time.Now(),
	}, members), clusters
}

// plan decides what each cluster gets next. It writes nothing.
func (f *fleet[C]) plan(layout rollout.Layout, latest resolved) plan[C] {
	p := plan[C]{latest: latest}
	p.rollout, p.clusters = f.newRollout(layout)
	p.track = f.restoreTrack(p.rollout, latest)
	for _, c := range p.clusters {
		c.follow(p.rollout, p.track)
	}
	p.rollout.Decide([]*rollout.Track{p.track})

	// If the status with a new revision were lost, a cluster that had been given that revision could not be taken back.
	if stored := f.parent.Status(); stored.Revision != p.track.Tip {
		for _, c := range p.clusters {
			c.next = ""
		}
	}
	return p
}

// restoreTrack returns the revisions and the progress that the status has stored, with the latest revision as the tip.
func (f *fleet[C]) restoreTrack(r *rollout.Rollout, latest resolved) *rollout.Track {
	stored := f.parent.Status()
	var revisions []rollout.Revision
	for _, listed := range stored.Revisions {
		revisions = append(revisions, rollout.Revision{ID: listed.ID, FirstSeen: listed.FirstSeen.Time, RevisionOutcome: listed.RevisionOutcome})
	}
	progress := map[string]rollout.Progress{}
	for _, w := range stored.Waves {
		progress[w.Name] = rollout.Progress{Revision: w.Revision, ApprovedBy: w.ApprovedBy, SoakingSince: w.SoakingSince, Passed: w.Passed}
	}
	track := r.NewTrack("", stored.Revision, revisions, progress)
	track.Reverts, track.TipUnknown = true, latest.revision == nil
	if latest.revision != nil {
		track.Offer(latest.revision.ID, r.Now)
	}
	// Whoever edits the spec expects the edit to start at once. A new version or commit waits, so that a busy branch
	// does not keep every revision from finishing its soak.
	track.Urgent = f.generationOf(track.Tip, track.Tip) != f.generationOf(track.Progress[0].Revision, track.Tip)

	for _, a := range f.approvals {
		track.Approvals = append(track.Approvals, rollout.Approval{
			Name: a.Name, Wave: a.Spec.Wave, Revision: string(a.Spec.Revision), Action: a.Spec.Action, GivenBy: a.Spec.GivenBy, Created: a.CreationTimestamp.Time,
		})
	}
	for child := range f.allChildren() {
		track.Needed = append(track.Needed, revisionsOf(child)...)
	}
	return track
}

// generationOf returns the generation of the spec from which a revision was made. A tip that is new to the status has
// been made from the current spec.
func (f *fleet[C]) generationOf(id, tip string) int64 {
	stored := f.parent.Status()
	i := slices.IndexFunc(stored.Revisions, func(listed v1alpha1.Revision) bool { return listed.ID == id })
	if i < 0 || id == tip && tip != stored.Revision {
		return f.object.GetGeneration()
	}
	return stored.Revisions[i].Generation
}

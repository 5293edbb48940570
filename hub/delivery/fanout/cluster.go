package fanout

import (
	"cmp"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/api/equality"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/revision"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/internal/problem"
)

// cluster is one selected cluster with its children. It implements rollout.Mover.
type cluster[C Child] struct {
	*rollout.Cluster
	fleet    *fleet[C]
	provider *v1alpha1.ClusterProvider
	children []C

	rollout *rollout.Rollout
	track   *rollout.Track
	// target is nil if no wave selects the cluster.
	target *rollout.Target
	// at is the revision that the cluster has been given, and previous the revision before it. Both may be empty.
	at, previous string
	// obsolete are the children that the cluster's revision does not have.
	obsolete []C
	// health and cause come from the worst child, and childrenReady is true if all children but the obsolete ones are Ready.
	health        delivery.Health
	cause         *problem.Problem
	childrenReady bool

	// next is the revision to give the cluster now, or "". goesBack is true if that is a rollback.
	next     string
	goesBack bool
	// cannotMove says why the cluster cannot be given the revision that is due.
	cannotMove *problem.Problem
}

func newCluster[C Child](f *fleet[C], provider *v1alpha1.ClusterProvider) *cluster[C] {
	c := &cluster[C]{Cluster: &rollout.Cluster{Name: provider.Name, Labels: provider.Labels}, fleet: f, provider: provider, children: f.children[provider.Name]}
	if !conditions.IsReady(provider) {
		c.Unreachable = cmp.Or(conditions.GetMessage(provider, meta.ReadyCondition), "the cluster has not been probed yet")
	}
	return c
}

// follow finds out how far the cluster has come on a track, and hands the cluster to the rollout.
func (c *cluster[C]) follow(r *rollout.Rollout, track *rollout.Track) {
	c.rollout, c.track = r, track
	c.findRevision()
	stale := false
	if c.fleet.state.revisions[c.at] != nil {
		desired, err := c.desired(c.at)
		stale = err != nil || !c.has(c.at, desired)
		if err == nil {
			c.obsolete = c.fleet.parent.Obsolete(c.children, desired)
		}
	}
	blame := c.judgeHealth(r.Now)
	if until := c.fleet.state.recoveringUntil[c.Name]; r.Now.Before(until) && c.health != delivery.Ready {
		blame = ""
		r.Recheck(until)
	} else {
		delete(c.fleet.state.recoveringUntil, c.Name)
	}
	if c.Wave == nil {
		r.BlockCluster(c.Cluster, v1alpha1.Blockage{
			Reason: v1alpha1.NotInAWaveReason, Message: "no wave selects the cluster, so it gets no revision",
			Fix: "label the cluster so that a wave selects it, or add a last wave with an empty clusterSelector",
		})
		return
	}
	c.target = &rollout.Target{
		Mover: c, At: c.at, Previous: c.previous, Superseded: true, Stale: stale, Failure: blame,
		Healthy: c.health == delivery.Ready && c.Unreachable == "" && !c.runsOnlyPart(),
	}
	track.Add(c.Cluster, c.target)
}

// findRevision sets the cluster's revision from its children. If a write was cut short, the newest revision counts.
func (c *cluster[C]) findRevision() {
	for _, child := range c.children {
		id := child.GetAnnotations()[v1alpha1.RevisionAnnotation]
		if c.at == "" || c.track.IsNewer(id, c.at) {
			c.at, c.previous = id, child.GetAnnotations()[v1alpha1.PreviousRevisionAnnotation]
		}
	}
	if len(c.children) > 0 || c.fleet.state.revisions[c.track.Tip] == nil {
		return
	}
	// If all of a revision is suspended, there is no child to write it on.
	if desired, err := c.desired(c.track.Tip); err == nil && c.has(c.track.Tip, desired) {
		c.at = c.track.Tip
	}
}

// desired returns the children that the cluster should have in a revision. A cluster keeps the Secrets of the newest
// revision that it has ever had.
func (c *cluster[C]) desired(id string) ([]C, error) {
	r := c.fleet.state.revisions[id]
	if r == nil {
		return nil, revision.NotFound(id)
	}
	ref := v1alpha1.RevisionReference{ID: v1alpha1.RevisionID(id), Sources: r.Sources}
	if newest := c.newestSecrets(id); newest != id {
		newer := c.fleet.state.revisions[newest]
		if newer == nil {
			return nil, revision.NotFound(newest)
		}
		r, ref.RolledBackFrom = r.WithCredentialsOf(newer), v1alpha1.RevisionID(newest)
	}
	children, err := c.fleet.parent.Desired(r, c.provider)
	for _, child := range children {
		child.SetRevision(ref.DeepCopy())
	}
	return children, err
}

// newestSecrets returns the newest among a revision and the revisions whose Secrets the cluster's children have.
func (c *cluster[C]) newestSecrets(id string) string {
	if !c.track.Knows(id) {
		// The order of the revisions has been lost with the status, so only the children can tell.
		for _, child := range c.children {
			if ref := child.GetRevision(); ref != nil && string(ref.ID) == id {
				return string(cmp.Or(ref.RolledBackFrom, ref.ID))
			}
		}
	}
	for _, child := range c.children {
		for _, other := range revisionsOf(child) {
			if c.track.IsNewer(other, id) {
				id = other
			}
		}
	}
	return id
}

// has reports whether the cluster's children are as a revision wants them, apart from those that are obsolete.
func (c *cluster[C]) has(id string, desired []C) bool {
	unmarked := func(child C) bool { return child.GetAnnotations()[v1alpha1.RevisionAnnotation] != id }
	return !slices.ContainsFunc(c.children, unmarked) && !slices.ContainsFunc(desired, c.needsWrite)
}

// needsWrite reports whether a desired child is missing or differs. It is false for a suspended child: such a child holds
// up nothing, so every cluster would get the new spec, and all would apply it at once when the child is resumed.
func (c *cluster[C]) needsWrite(want C) bool {
	if c.fleet.parent.Inspect(want).Suspended {
		return false
	}
	stored, found := c.child(want.GetName())
	return !found || !c.fleet.parent.SameSpec(stored, want) || !equality.Semantic.DeepEqual(stored.GetRevision(), want.GetRevision())
}

func (c *cluster[C]) child(name string) (child C, found bool) {
	if i := slices.IndexFunc(c.children, func(child C) bool { return child.GetName() == name }); i >= 0 {
		return c.children[i], true
	}
	return child, false
}

// runsWithoutRevision reports whether the cluster's children name no revision, and already have the spec of the latest one.
// Such children follow their ConfigMaps, Secrets and refs by themselves, so giving them that revision changes nothing.
func (c *cluster[C]) runsWithoutRevision() bool {
	if len(c.children) == 0 || c.at != "" || c.track.TipUnknown {
		return false
	}
	desired, err := c.desired(c.track.Tip)
	return err == nil && len(c.fleet.parent.Obsolete(c.children, desired)) == 0 && !slices.ContainsFunc(desired, func(want C) bool {
		stored, found := c.child(want.GetName())
		return !c.fleet.parent.Inspect(want).Suspended && (!found || !c.fleet.parent.SameSpec(stored, want))
	})
}

// Stuck implements rollout.Mover.
func (c *cluster[C]) Stuck() bool {
	if !c.target.Pending() {
		return c.target.Ahead() || c.runsOnlyPart()
	}
	id := c.target.WaveRevision()
	_, err := c.desired(id)
	return err != nil || c.target.LostPass() || c.fleet.state.refused[c.Name] == id
}

// runsOnlyPart reports whether a part of the cluster's revision has been suspended since. The health of the rest does not
// speak for that revision.
func (c *cluster[C]) runsOnlyPart() bool {
	r := c.fleet.state.revisions[c.at]
	return r != nil && c.fleet.parent.SuspendsPartOf(r)
}

// WaitsFor implements rollout.Mover.
func (c *cluster[C]) WaitsFor() []*rollout.Track { return nil }

// Move implements rollout.Mover. It only notes the revision, which carryOut writes later.
func (c *cluster[C]) Move(turn rollout.Turn) bool {
	due, _ := c.target.Next(rollout.Turn{Forward: true, Back: true})
	if due == "" {
		return false
	}
	id, back := c.target.Next(turn)
	if _, err := c.desired(cmp.Or(id, due)); err != nil {
		c.cannotMove = problem.From(err, v1alpha1.InvalidValuesReason)
		return false
	}
	c.next, c.goesBack = id, back
	return id != ""
}

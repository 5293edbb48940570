package wavefront

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/flux"
)

// overdueAfter is how long a node may go without either applying its source's pin or failing, as it does when a
// readyExpr never becomes true. After that the node is reported, and its wave may take a newer commit with a fix.
const overdueAfter = time.Hour

// clusterGraph is a cluster with the nodes and sources that the Wavefront manages there.
type clusterGraph struct {
	ObservedCluster
	// wave is nil if no wave selects the cluster.
	wave *waveState
	// nodes has each node after its dependencies, unless there is a cycle.
	nodes   []*graphNode
	sources []*trackedSource
	// invalid is a dependency cycle or a conflict with another Wavefront. While it is set, no source here is admitted.
	invalid *v1alpha1.Blockage
}

// addCluster builds the graph of a cluster, and registers the cluster with its wave and its sources with their refs.
func (d *decider) addCluster(observed ObservedCluster) {
	c := &clusterGraph{ObservedCluster: observed}
	d.clusters = append(d.clusters, c)
	if i := d.selectors.waveOf(observed); i >= 0 {
		c.wave = d.waves[i]
		c.wave.clusters = append(c.wave.clusters, c)
	}
	selectedSources := d.addNodes(c)
	d.addSources(c, selectedSources)

	// On an unhealthy cluster a node may be waiting for the node that has failed, and that failure is reported anyway.
	healthy := c.healthy()
	for _, s := range c.sources {
		if healthy {
			s.overdue = d.findOverdueNode(s)
		}
		if s.ref != nil && c.wave != nil {
			s.ref.sources[c.wave.index] = append(s.ref.sources[c.wave.index], s)
		}
	}
}

// addNodes fills in a cluster's nodes: the Kustomizations that the selector matches, and all that they depend on.
// It returns the names of the sources of those nodes.
//
// A source that is no longer selected but still has this Wavefront's pin has to be walked to the tip before the pin is
// removed. So its nodes are in the graph too, though its name is not returned.
func (d *decider) addNodes(c *clusterGraph) (selectedSources sets.Set[string]) {
	nodes, cycle := buildGraph(c.Snapshot, d.selectors.selects)
	selectedSources = sets.New[string]()
	for _, n := range nodes {
		selectedSources.Insert(n.Source)
	}
	deselected := sets.New[string]()
	for _, s := range c.Snapshot.Sources {
		if d.owns(s) && !selectedSources.Has(s.Name) {
			deselected.Insert(s.Name)
		}
	}
	if len(deselected) > 0 {
		nodes, cycle = buildGraph(c.Snapshot, func(n *flux.Node) bool { return d.selectors.selects(n) || deselected.Has(n.Source) })
	}
	c.nodes = nodes
	if cycle != "" {
		c.invalid = &v1alpha1.Blockage{
			Reason:  v1alpha1.DependencyCycleReason,
			Message: "dependsOn has a cycle, " + cycle,
			Fix:     "remove one of these entries; if they come from a pinned source, move that source to the fix with tideway rollout pin",
		}
	}
	return selectedSources
}

// addSources fills in a cluster's sources: the GitRepositories that this Wavefront should pin, or has pinned before.
// A node whose source is not among them is a gate.
func (d *decider) addSources(c *clusterGraph, selectedSources sets.Set[string]) {
	otherClaims := d.claimsOfOthers(c.ObservedCluster)
	nodesBySource := map[string][]*graphNode{}
	for _, n := range c.nodes {
		nodesBySource[n.Source] = append(nodesBySource[n.Source], n)
	}
	for _, live := range c.Snapshot.Sources {
		claimed := isPinnable(live) && selectedSources.Has(live.Name)
		owned := d.owns(live)
		if !claimed && !owned {
			continue
		}
		s := &trackedSource{Source: live, cluster: c, nodes: nodesBySource[live.Name], owned: owned, unpinning: d.deleting() || !claimed}

		if other := otherClaims[live.Name]; other != nil && isPinnable(live) {
			if !s.unpinning && c.wave != nil {
				c.invalid = cmp.Or(c.invalid, conflictBlockage(live, other))
			} else if other.Spec.Mode == v1alpha1.WavefrontModeEnforce {
				// The other Wavefront takes over the pin. Removing it would let the source jump to its tip.
				continue
			}
		}
		for _, n := range s.nodes {
			n.source = s
		}
		if live.Ref != "" {
			s.ref = d.refOf(live)
		}
		c.sources = append(c.sources, s)
	}
}

func conflictBlockage(s *flux.Source, other *v1alpha1.Wavefront) *v1alpha1.Blockage {
	return &v1alpha1.Blockage{
		Reason:  v1alpha1.SourceConflictReason,
		Message: fmt.Sprintf("GitRepository %s is claimed by the Wavefront %s too", s.Name, other.Name),
		Fix:     "narrow the kustomizationSelector or the waves of one of the two Wavefronts",
	}
}

// isPinnable reports whether a source has opted in by its label, and follows a single ref rather than a semver range.
func isPinnable(s *flux.Source) bool { return s.OptedIn && s.Ref != "" }

// owns reports whether a source has this Wavefront's annotations. Someone else may have taken over the pin since.
func (d *decider) owns(s *flux.Source) bool { return s.HasWavefrontFields && s.Wavefront == d.Name }

// claimsOfOthers maps the name of each source on a cluster to another Wavefront that selects it. Where several do, a
// Wavefront in the mode Enforce is preferred.
func (d *decider) claimsOfOthers(c ObservedCluster) map[string]*v1alpha1.Wavefront {
	claims := map[string]*v1alpha1.Wavefront{}
	for _, other := range d.others {
		if other.waveOf(c) < 0 {
			continue
		}
		nodes, _ := buildGraph(c.Snapshot, other.selects)
		for _, n := range nodes {
			if claims[n.Source] == nil || other.Spec.Mode == v1alpha1.WavefrontModeEnforce {
				claims[n.Source] = other.Wavefront
			}
		}
	}
	return claims
}

// findOverdueNode returns a node of a source that has not applied the pin within overdueAfter, or nil. The time counts
// from the pin, or from the node's creation if that is later. It schedules a recheck for the nodes that still have time.
func (d *decider) findOverdueNode(s *trackedSource) *graphNode {
	if !s.PinnedByWavefront || s.PinnedAt.IsZero() {
		return nil
	}
	for _, n := range s.nodes {
		if n.Suspended || n.Applied == s.commit() {
			continue
		}
		start := s.PinnedAt
		if n.Created.After(start) {
			start = n.Created
		}
		deadline := start.Add(overdueAfter)
		if !d.Now.Before(deadline) {
			return n
		}
		d.recheckAt(deadline)
	}
	return nil
}

// applying reports whether a Wavefront's pin has yet to take effect on the cluster. That stays true if applying it fails.
func (c *clusterGraph) applying() bool {
	return slices.ContainsFunc(c.sources, func(s *trackedSource) bool {
		if !s.PinnedByWavefront || s.Holder != "" {
			return false
		}
		lacksPin := func(n *graphNode) bool { return !n.Suspended && n.Applied != s.Pin }
		return s.WritePending || s.Fetched != s.Pin || slices.ContainsFunc(s.nodes, lacksPin)
	})
}

// inMotion reports whether the cluster counts against its wave's maxConcurrent. A cluster where someone has undone the
// wave's commit keeps counting, so that the commit does not go on to the next cluster.
func (c *clusterGraph) inMotion() bool {
	return c.applying() || slices.ContainsFunc(c.sources, (*trackedSource).undone)
}

// healthy reports whether the graph is valid, and no node or pinned source has failed. It says nothing about whether the
// cluster is reachable.
func (c *clusterGraph) healthy() bool {
	return c.invalid == nil && !slices.ContainsFunc(c.nodes, func(n *graphNode) bool {
		return n.Failure != "" || n.missingDependency != "" || n.source != nil && n.source.Failure != ""
	})
}

package wavefront

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/spoke/flux"
)

// overdueAfter is how long a node may go without either applying its source's pin or failing, as it does when a
// readyExpr never becomes true. After that the node is reported, and its wave may take a newer commit with a fix.
const overdueAfter = time.Hour

// clusterGraph is a cluster with the nodes and sources that the Wavefront manages there.
type clusterGraph struct {
	*rollout.Cluster
	// nodes has each node after its dependencies, unless there is a cycle.
	nodes   []*graphNode
	sources []*trackedSource
	// escapes are the sources that nobody pins, although they have not opted out.
	escapes []escape
	// invalid is a dependency cycle or a conflict with another Wavefront. While it is set, no source here is admitted.
	invalid *v1alpha1.Blockage
}

// escape is a source that gets each commit at once, with the blockage that says why.
type escape struct {
	source   *flux.Source
	blockage v1alpha1.Blockage
}

// newClusterGraph builds the graph of a cluster, and judges its health. selected is true if a wave selects the cluster.
func (d *decider) newClusterGraph(observed ObservedCluster, selected bool) *clusterGraph {
	c := &clusterGraph{Cluster: &rollout.Cluster{Name: observed.Name, Labels: observed.Labels, Unreachable: observed.Unreachable, SeenAt: d.Now}}
	selectedSources := d.addNodes(c, observed.Snapshot)
	d.addSources(c, observed, selectedSources, selected)
	c.judgeHealth()
	return c
}

// addNodes fills in a cluster's nodes: the nodes that the selector matches, and all that they depend on or apply.
// It returns the names of the sources of those nodes.
//
// A source that has this Wavefront's pin stays with the Wavefront although no selected node uses it any more, since a
// node may lose a label by accident. So the source's nodes are in the graph too, though its name is not returned.
func (d *decider) addNodes(c *clusterGraph, snapshot flux.Snapshot) (selectedSources sets.Set[string]) {
	nodes, cycle := buildGraph(snapshot, d.selectors.selects)
	selectedSources = sourcesOf(nodes)
	deselected := sets.New[string]()
	for _, s := range snapshot.Sources {
		if d.owns(s) && !selectedSources.Has(s.Name) {
			deselected.Insert(s.Name)
		}
	}
	if len(deselected) > 0 {
		nodes, cycle = buildGraph(snapshot, func(n *flux.Node) bool { return d.selectors.selects(n) || deselected.Has(n.Source) })
	}
	c.nodes = nodes
	if cycle != "" {
		c.invalid = cycleBlockage(cycle)
	}
	return selectedSources
}

// addSources fills in the sources of a cluster that this Wavefront should pin, or has pinned before.
// A node whose source is not among them is a gate.
func (d *decider) addSources(c *clusterGraph, observed ObservedCluster, selectedSources sets.Set[string], inWave bool) {
	otherClaims := d.claimsOfOthers(observed)
	nodesBySource := map[string][]*graphNode{}
	for _, n := range c.nodes {
		nodesBySource[n.Source] = append(nodesBySource[n.Source], n)
	}
	for _, live := range observed.Snapshot.Sources {
		selected := selectedSources.Has(live.Name)
		claimed := selected && isOptedIn(live)
		owned := d.owns(live)
		if live.Pin == "" && live.Ref != "" && !live.OptedOut && (otherClaims[live.Name] == nil || !live.OptedIn) {
			if blockage := escapeBlockage(live, selected, inWave); blockage != nil {
				c.escapes = append(c.escapes, escape{live, *blockage})
			}
		}
		if !claimed && !owned {
			continue
		}
		s := &trackedSource{
			Source: live, decider: d, cluster: c, nodes: nodesBySource[live.Name],
			owned: owned, labelled: selected && live.OptedIn, unpinning: d.deleting() || live.OptedOut,
		}
		if other := otherClaims[live.Name]; other != nil && isOptedIn(live) {
			if claimed && !s.unpinning && inWave {
				c.invalid = cmp.Or(c.invalid, conflictBlockage(live, other))
			} else if other.Spec.Mode == v1alpha1.WavefrontModeEnforce {
				// The other Wavefront takes over the pin. Removing it would let the source jump to its tip.
				continue
			}
		}
		if live.Ref != "" || owned {
			for _, n := range s.nodes {
				n.source = s
			}
		}
		c.sources = append(c.sources, s)
	}
}

// isOptedIn reports whether a Wavefront may pin a source. A source that a Wavefront has pinned needs no label any more.
func isOptedIn(s *flux.Source) bool { return s.OptedIn || s.HasWavefrontFields && !s.OptedOut }

// owns reports whether a source has this Wavefront's annotations. Someone else may have taken over the pin since.
func (d *decider) owns(s *flux.Source) bool { return s.HasWavefrontFields && s.Wavefront == d.Name }

// claimsOfOthers maps the name of each source on a cluster to another Wavefront that selects it. Where several do, a
// Wavefront in the mode Enforce is preferred.
func (d *decider) claimsOfOthers(c ObservedCluster) map[string]*v1alpha1.Wavefront {
	claims := map[string]*v1alpha1.Wavefront{}
	for _, other := range d.others {
		if !other.layout.Selects(c.Labels) {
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

// judgeHealth sums up the nodes and the sources for the rollout.
func (c *clusterGraph) judgeHealth() {
	if c.invalid != nil {
		c.Failure = c.invalid.Message
	}
	for _, n := range c.nodes {
		if blockage := n.failureBlockage(); blockage != nil {
			c.Failure = cmp.Or(c.Failure, blockage.Message)
			c.Retrying = c.Retrying || n.hasYetToTryPin()
		}
		c.HealthUnknown = c.HealthUnknown || n.Unreadable != ""
		c.Unsettled = c.Unsettled || n.Unready != ""
		if n.KnownSince.After(c.KnownSince) {
			c.KnownSince = n.KnownSince
		}
		if n.BrokeAt.After(c.BrokeAt) {
			c.BrokeAt = n.BrokeAt
		}
	}
	c.InMotion = slices.ContainsFunc(c.sources, (*trackedSource).applying)
}

// isHealthy reports whether everything on the cluster is seen to be healthy now.
func (c *clusterGraph) isHealthy() bool {
	return c.Unreachable == "" && c.Failure == "" && !c.HealthUnknown && !c.Unsettled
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
		d.rollout.Recheck(deadline)
	}
	return nil
}

package wavefront

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/flux"
)

// clusterGraph is one with its graph.
type clusterGraph struct {
	Cluster
	// wave is nil if it is in none.
	wave    *waveState
	nodes   []*graphNode
	sources []*trackedSource
	// invalid says why nothing moves here.
	invalid *v1alpha1.Blockage
}

// trackedSource is a GitRepository that is to be pinned, or still has a pin of this Wavefront.
type trackedSource struct {
	*flux.Source
	cluster *clusterGraph
	// ref is nil for a semver range.
	ref   *trackedRef
	nodes []*graphNode
	// tied and isStuck are nil until they are needed.
	tied    *sourceGroup
	isStuck *bool
	// own is true if it has this Wavefront's marks, and leaving if those are to be given back.
	own, leaving bool
	// overdue is a node that has had all the time for its pin, on a healthy cluster.
	overdue *graphNode
}

// wavefrontSelectors is a Wavefront's selectors, parsed.
type wavefrontSelectors struct {
	*v1alpha1.Wavefront
	nodes labels.Selector
	waves []labels.Selector
}

// waveOf returns -1 for a cluster in none.
func (s wavefrontSelectors) waveOf(c Cluster) int {
	if len(s.waves) == 0 {
		return 0
	}
	return slices.IndexFunc(s.waves, func(wave labels.Selector) bool { return wave.Matches(labels.Set(c.Labels)) })
}

func (s wavefrontSelectors) selects(n *flux.Node) bool { return s.nodes.Matches(labels.Set(n.Labels)) }

func pinnable(s *flux.Source) bool { return s.Labelled && s.Ref != "" }

// rivalsOn returns who else claims each source of a cluster. One that enforces comes before one that does not.
func (p *decider) rivalsOn(c Cluster) map[string]*v1alpha1.Wavefront {
	claims := map[string]*v1alpha1.Wavefront{}
	for _, rival := range p.rivals {
		if rival.waveOf(c) < 0 {
			continue
		}
		nodes, _ := nodesOf(c.Snapshot, rival.selects)
		for _, n := range nodes {
			if claims[n.Source] == nil || rival.Spec.Mode == v1alpha1.WavefrontModeEnforce {
				claims[n.Source] = rival.Wavefront
			}
		}
	}
	return claims
}

func (p *decider) owns(s *flux.Source) bool { return s.Marked && s.Wavefront == p.Name }

// findNodes returns the sources of those that are selected. The graph also keeps the nodes of a source that has dropped out, while that has a pin.
func (p *decider) findNodes(c *clusterGraph) (selected sets.Set[string]) {
	nodes, cycle := nodesOf(c.Snapshot, p.selection.selects)
	selected = sets.New[string]()
	dropped := sets.New[string]()
	for _, n := range nodes {
		selected.Insert(n.Source)
	}
	for _, s := range c.Snapshot.Sources {
		if p.owns(s) && !selected.Has(s.Name) {
			dropped.Insert(s.Name)
		}
	}
	if len(dropped) > 0 {
		nodes, cycle = nodesOf(c.Snapshot, func(n *flux.Node) bool { return p.selection.selects(n) || dropped.Has(n.Source) })
	}
	c.nodes = nodes
	if cycle != "" {
		c.invalid = &v1alpha1.Blockage{
			Reason: v1alpha1.DependencyCycleReason, Message: "dependsOn leads in a circle, " + cycle,
			Fix: "remove one of these entries; if they come from a pinned source, move that with tideway rollout pin",
		}
	}
	return selected
}

func (p *decider) clusterOf(given Cluster) *clusterGraph {
	c := &clusterGraph{Cluster: given}
	if i := p.selection.waveOf(given); i >= 0 {
		c.wave = p.waves[i]
		c.wave.clusters = append(c.wave.clusters, c)
	}
	selected, rivals := p.findNodes(c), p.rivalsOn(given)
	users := map[string][]*graphNode{}
	for _, n := range c.nodes {
		users[n.Source] = append(users[n.Source], n)
	}
	for _, live := range c.Snapshot.Sources {
		claimed, own := pinnable(live) && selected.Has(live.Name), p.owns(live)
		if !claimed && !own {
			continue
		}
		s := &trackedSource{Source: live, cluster: c, nodes: users[live.Name], own: own, leaving: p.deleting() || !claimed}
		switch rival := rivals[live.Name]; {
		case rival == nil || !pinnable(live):
		case !s.leaving && c.wave != nil:
			c.invalid = cmp.Or(c.invalid, &v1alpha1.Blockage{
				Reason: v1alpha1.SourceConflictReason, Message: fmt.Sprintf("GitRepository %s is claimed by the Wavefront %s too", live.Name, rival.Name),
				Fix: "narrow the kustomizationSelector or the waves of one of the two",
			})
		case rival.Spec.Mode == v1alpha1.WavefrontModeEnforce:
			// That one takes over the pin.
			continue
		}
		for _, n := range s.nodes {
			n.source = s
		}
		if live.Ref != "" {
			s.ref = p.refOf(live)
		}
		c.sources = append(c.sources, s)
	}
	if c.healthy() {
		for _, s := range c.sources {
			s.overdue = p.findOverdue(s)
		}
	}
	return c
}

// findOverdue counts from the pin or, for a node that is younger, from its creation.
func (p *decider) findOverdue(s *trackedSource) *graphNode {
	for _, n := range s.nodes {
		if !s.Ours || s.PinnedAt.IsZero() || n.Suspended || n.Applied == s.at() {
			continue
		}
		due := slices.MaxFunc([]time.Time{s.PinnedAt, n.Created}, time.Time.Compare).Add(overdueAfter)
		if !p.Now.Before(due) {
			return n
		}
		p.wakeAt(due)
	}
	return nil
}

// at is the commit that it stands at.
func (s *trackedSource) at() string { return cmp.Or(s.Pin, s.Fetched) }

// target is its wave's commit, if there is one.
func (s *trackedSource) target() string {
	if s.ref == nil || s.cluster.wave == nil {
		return ""
	}
	if commit := s.ref.Waves[s.cluster.wave.index].Commit; !s.ref.dropped(commit) {
		return commit
	}
	return ""
}

func (s *trackedSource) withdrawn() bool { return s.ref.withdrawn(s.cluster.wave) }

// undone reports whether someone has taken it back from its wave's commit, as far as the times tell.
func (s *trackedSource) undone() bool {
	return s.Holder != "" && s.Pin != "" && s.Pin == s.Previous && s.pending() && !s.ref.Commits[s.ref.order[s.target()]].FirstSeen.After(s.PinnedAt)
}

// behind reports whether a commit is known to be newer. Refs carry no ancestry, so for a source at one that has never been
// seen, that is only a commit that has appeared since it was pinned.
func (s *trackedSource) behind(commit string) bool {
	if commit == "" || commit == s.at() {
		return false
	}
	wanted := s.ref.order[commit]
	if at, seen := s.ref.order[s.at()]; seen || s.at() == "" {
		return !seen || at < wanted
	}
	return s.Ours && !s.PinnedAt.IsZero() && s.ref.Commits[wanted].FirstSeen.After(s.PinnedAt)
}

func (s *trackedSource) pending() bool { return s.behind(s.target()) }

func (s *trackedSource) ahead() bool { return s.target() != "" && s.target() != s.at() && !s.pending() }

// applied reports whether all its nodes run the commit that it stands at. A node that Flux only looks at again still does.
func (s *trackedSource) applied() bool {
	return s.Fetched == s.at() && s.at() != "" && !slices.ContainsFunc(s.nodes, func(n *graphNode) bool { return !n.Current || n.Applied != s.at() })
}

// settled is what a node's dependents wait for.
func (n *graphNode) settled() bool {
	s := n.source
	return n.Ready && (s == nil || !s.pending() && !s.WritePending && s.Fetched == s.at() && n.Applied == s.at())
}

// applying is also true for one that has failed on its way.
func (c *clusterGraph) applying() bool {
	return slices.ContainsFunc(c.sources, func(s *trackedSource) bool {
		return s.Ours && s.Holder == "" && (s.WritePending || s.Fetched != s.Pin || slices.ContainsFunc(s.nodes, func(n *graphNode) bool { return !n.Suspended && n.Applied != s.Pin }))
	})
}

// inMotion is also true for one that has been taken back, so that its place does not go to the next victim.
func (c *clusterGraph) inMotion() bool {
	return c.applying() || slices.ContainsFunc(c.sources, (*trackedSource).undone)
}

func (c *clusterGraph) healthy() bool {
	return c.invalid == nil && !slices.ContainsFunc(c.nodes, func(n *graphNode) bool {
		return n.Failure != "" || n.missing != "" || n.source != nil && n.source.Failure != ""
	})
}

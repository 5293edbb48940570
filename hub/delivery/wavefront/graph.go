package wavefront

import (
	"slices"
	"strings"

	"tideway.dev/tideway/internal/graph"
	"tideway.dev/tideway/spoke/flux"
)

// graphNode is a Kustomization of the graph.
type graphNode struct {
	*flux.Node
	needs, neededBy []*graphNode
	// missing is a dependency that does not exist. That is the node's own failure, since its own source may bring the fix.
	missing string
	// source is nil for a gate.
	source *trackedSource
	// walk is the last one that has come by.
	walk *nodeTraversal
}

// nodeTraversal visits each node once.
type nodeTraversal struct{ visited []*graphNode }

func (w *nodeTraversal) enter(n *graphNode) bool {
	if n.walk == w {
		return false
	}
	n.walk, w.visited = w, append(w.visited, n)
	return true
}

// nodesOf returns those that match and all that they depend on, each after its dependencies. With a cycle they are in no order.
func nodesOf(snapshot flux.Snapshot, matches func(*flux.Node) bool) (nodes []*graphNode, cycle string) {
	all, w := make(map[string]*graphNode, len(snapshot.Nodes)), &nodeTraversal{}
	for _, n := range snapshot.Nodes {
		all[n.Name] = &graphNode{Node: n}
	}
	for _, n := range snapshot.Nodes {
		if matches(n) {
			w.enter(all[n.Name])
		}
	}
	for i := 0; i < len(w.visited); i++ {
		n := w.visited[i]
		for _, name := range n.DependsOn {
			if dependency := all[name]; dependency == nil {
				n.missing = name
			} else {
				n.needs, dependency.neededBy = append(n.needs, dependency), append(dependency.neededBy, n)
				w.enter(dependency)
			}
		}
	}
	order, circle := graph.Sort(w.visited, func(n *graphNode) []*graphNode { return n.needs })
	if circle == nil {
		return order, ""
	}
	return w.visited, strings.Join(namesOf(circle), " -> ")
}

func namesOf(nodes []*graphNode) (names []string) {
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	return names
}

// reach returns the nodes that a source leads to along some edges, where the nodes of one source count as one.
func reach(s *trackedSource, edges func(*graphNode) []*graphNode) []*graphNode {
	w := &nodeTraversal{}
	for _, n := range s.nodes {
		w.enter(n)
	}
	for i := 0; i < len(w.visited); i++ {
		for _, next := range edges(w.visited[i]) {
			if w.enter(next) && next.source != nil {
				for _, sibling := range next.source.nodes {
					w.enter(sibling)
				}
			}
		}
	}
	return w.visited
}

// sourceGroup is sources that each lead to the other, with the gates between them. Mostly it is one source. Within it nothing
// waits, so neither a monorepo nor sources whose nodes interleave can deadlock, and no failure blocks its own fix.
type sourceGroup struct {
	sources []*trackedSource
	// ancestors are all other nodes that these depend on, each after its own dependencies.
	ancestors []*graphNode
	members   []*graphNode
}

// knot is worked out when it is first needed, which in a quiet fleet is never.
func (s *trackedSource) knot() *sourceGroup {
	if s.tied != nil {
		return s.tied
	}
	above := reach(s, func(n *graphNode) []*graphNode { return n.neededBy })
	below := reach(s, func(n *graphNode) []*graphNode { return n.needs })
	k := &sourceGroup{sources: []*trackedSource{s}, members: slices.DeleteFunc(below, func(n *graphNode) bool { return !slices.Contains(above, n) })}
	s.tied = k
	w := &nodeTraversal{}
	for _, n := range k.members {
		w.enter(n)
		if n.source != nil && n.source.tied == nil {
			n.source.tied, k.sources = k, append(k.sources, n.source)
		}
	}
	var visit func(*graphNode)
	visit = func(n *graphNode) {
		for _, dependency := range n.needs {
			if w.enter(dependency) {
				visit(dependency)
				k.ancestors = append(k.ancestors, dependency)
			}
		}
	}
	for _, n := range k.members {
		visit(n)
	}
	return k
}

// pathTo returns a shortest way by dependsOn from a node of the source, or else of its knot, to another node.
func (s *trackedSource) pathTo(target *graphNode) []string {
	for _, starts := range [][]*graphNode{s.nodes, s.knot().members} {
		w, from := &nodeTraversal{}, map[*graphNode]*graphNode{}
		for _, n := range starts {
			w.enter(n)
		}
		for i := 0; i < len(w.visited) && target.walk != w; i++ {
			for _, next := range w.visited[i].needs {
				if w.enter(next) {
					from[next] = w.visited[i]
				}
			}
		}
		var path []*graphNode
		for n := target; n != nil && target.walk == w; n = from[n] {
			path = append(path, n)
		}
		slices.Reverse(path)
		if path != nil {
			return namesOf(path)
		}
	}
	return nil
}

package wavefront

import (
	"slices"
	"strings"

	"tideway.dev/tideway/internal/graph"
	"tideway.dev/tideway/spoke/flux"
)

// graphNode is a Kustomization or a HelmRelease with its edges in the dependency graph of one cluster.
type graphNode struct {
	*flux.Node
	dependencies, dependents []*graphNode
	// missingDependency names an entry of dependsOn that does not exist. That counts as a failure of this node, and not
	// of an ancestor, so that the node's own source can still move to a commit that fixes the entry.
	missingDependency string
	// source is nil for a gate.
	source *trackedSource
	// visitedBy is the last traversal that has visited the node.
	visitedBy *nodeTraversal
}

func (n *graphNode) title() string { return titleOf(flux.Kustomization.Kind, n.Name) }

// isHealthy reports whether the node and all objects of its inventory are seen to be healthy.
func (n *graphNode) isHealthy() bool { return n.Failure == "" && n.Unready == "" && n.Unreadable == "" }

func (n *graphNode) isHealthyAt(commit string) bool { return n.Applied == commit && n.isHealthy() }

// hasYetToTryPin reports whether Flux is still on its way to the pin of the node's source.
func (n *graphNode) hasYetToTryPin() bool {
	s := n.source
	return s != nil && s.PinnedByWavefront && (s.WritePending || s.Failure == "" && n.Attempted != s.Pin)
}

// settled reports whether the sources that depend on this node may move. A gate only has to be Ready and healthy. Any other
// node has to be so at its source's commit, with no newer commit due or being written.
func (n *graphNode) settled() bool {
	if !n.Ready || !n.isHealthy() {
		return false
	}
	s := n.source
	return s == nil || !s.pending() && !s.WritePending && s.Fetched == s.commit() && n.Applied == s.commit()
}

// nodeTraversal is the set of nodes that a search of the graph has visited. It marks the nodes themselves, which is
// faster than a map in a large fleet. So starting a traversal invalidates the earlier traversals of the same graph.
type nodeTraversal struct {
	// visited is in the order of the visits, and doubles as the queue of a breadth-first search.
	visited []*graphNode
}

func (t *nodeTraversal) has(n *graphNode) bool { return n.visitedBy == t }

// visit adds the nodes that have not been visited yet.
func (t *nodeTraversal) visit(nodes ...*graphNode) {
	for _, n := range nodes {
		if !t.has(n) {
			n.visitedBy = t
			t.visited = append(t.visited, n)
		}
	}
}

// buildGraph returns the nodes that match, all nodes that these depend on, and the HelmReleases that any of them
// apply. Each node comes after its dependencies. If dependsOn has a cycle, the nodes are in no such order, and cycle
// describes the cycle for a message.
func buildGraph(snapshot flux.Snapshot, matches func(*flux.Node) bool) (nodes []*graphNode, cycle string) {
	byName := make(map[string]*graphNode, len(snapshot.Nodes))
	applies := map[string][]*graphNode{}
	for _, n := range snapshot.Nodes {
		byName[n.Name] = &graphNode{Node: n}
		if n.AppliedBy != "" {
			applies[n.AppliedBy] = append(applies[n.AppliedBy], byName[n.Name])
		}
	}
	t := &nodeTraversal{}
	for _, n := range snapshot.Nodes {
		if matches(n) {
			t.visit(byName[n.Name])
		}
	}
	for i := 0; i < len(t.visited); i++ {
		n := t.visited[i]
		t.visit(applies[n.Name]...)
		for _, name := range n.DependsOn {
			dependency := byName[name]
			if dependency == nil {
				n.missingDependency = name
				continue
			}
			n.dependencies = append(n.dependencies, dependency)
			dependency.dependents = append(dependency.dependents, n)
			t.visit(dependency)
		}
	}
	sorted, inCycle := graph.Sort(t.visited, dependenciesOf)
	if inCycle != nil {
		return t.visited, strings.Join(namesOf(inCycle), " -> ")
	}
	return sorted, ""
}

func dependenciesOf(n *graphNode) []*graphNode { return n.dependencies }

func dependentsOf(n *graphNode) []*graphNode { return n.dependents }

func namesOf(nodes []*graphNode) (names []string) {
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	return names
}

// reachable returns a source's nodes, and all nodes that can be reached from them along the given edges. The nodes of
// one source move together, so reaching one of them reaches them all.
func reachable(s *trackedSource, edges func(*graphNode) []*graphNode) []*graphNode {
	t := &nodeTraversal{}
	t.visit(s.nodes...)
	for i := 0; i < len(t.visited); i++ {
		for _, next := range edges(t.visited[i]) {
			if t.has(next) {
				continue
			}
			t.visit(next)
			if next.source != nil {
				t.visit(next.source.nodes...)
			}
		}
	}
	return t.visited
}

// sourceGroup is a set of sources that all depend on each other. Usually it is a single source.
//
// Sources can form a cycle although their nodes do not: node a of source A depends on node b of source B, which depends
// on another node of A. If A and B each waited for the other to settle, neither would ever move. So nothing waits within
// a group. That also means that a failed node never blocks the commit that would fix it.
type sourceGroup struct {
	sources []*trackedSource
	// nodes are the nodes of the sources, and the gates between them.
	nodes []*graphNode
	// ancestors are the nodes outside the group that the group depends on, each after its own dependencies.
	ancestors []*graphNode
}

// group returns the group that a source belongs to. It is computed on first use, so a fleet with nothing pending does
// not pay for it.
func (s *trackedSource) group() *sourceGroup {
	if s.cachedGroup != nil {
		return s.cachedGroup
	}
	// The group is the strongly connected component of the source: what it can reach in both directions.
	dependents := reachable(s, dependentsOf)
	dependencies := reachable(s, dependenciesOf)
	g := &sourceGroup{
		sources: []*trackedSource{s},
		nodes:   slices.DeleteFunc(dependencies, func(n *graphNode) bool { return !slices.Contains(dependents, n) }),
	}
	s.cachedGroup = g
	for _, n := range g.nodes {
		if n.source != nil && n.source.cachedGroup == nil {
			n.source.cachedGroup = g
			g.sources = append(g.sources, n.source)
		}
	}
	// An ancestor may apply a node of the group, and inherit that node's failure. It must not block the commit with the fix.
	g.ancestors = slices.DeleteFunc(ancestorsOf(g.nodes), func(ancestor *graphNode) bool {
		return slices.ContainsFunc(g.sources, func(member *trackedSource) bool { return member.Name == ancestor.NestedSource })
	})
	return g
}

// ancestorsOf returns all other nodes that the given nodes depend on, each after its own dependencies.
func ancestorsOf(nodes []*graphNode) (ancestors []*graphNode) {
	t := &nodeTraversal{}
	t.visit(nodes...)
	var addDependencies func(*graphNode)
	addDependencies = func(n *graphNode) {
		for _, dependency := range n.dependencies {
			if t.has(dependency) {
				continue
			}
			t.visit(dependency)
			addDependencies(dependency)
			ancestors = append(ancestors, dependency)
		}
	}
	for _, n := range nodes {
		addDependencies(n)
	}
	return ancestors
}

// pathTo returns the names on a shortest chain of dependsOn from a node of the source to the target. If only other
// members of the source's group depend on the target, the chain starts at one of those.
func (s *trackedSource) pathTo(target *graphNode) []string {
	if path := shortestPath(s.nodes, target); path != nil {
		return namesOf(path)
	}
	return namesOf(shortestPath(s.group().nodes, target))
}

// shortestPath returns a shortest chain of dependencies from any of starts to target, or nil if there is none.
func shortestPath(starts []*graphNode, target *graphNode) []*graphNode {
	t := &nodeTraversal{}
	t.visit(starts...)
	cameFrom := map[*graphNode]*graphNode{}
	for i := 0; i < len(t.visited) && !t.has(target); i++ {
		for _, next := range t.visited[i].dependencies {
			if !t.has(next) {
				t.visit(next)
				cameFrom[next] = t.visited[i]
			}
		}
	}
	if !t.has(target) {
		return nil
	}
	var path []*graphNode
	for n := target; n != nil; n = cameFrom[n] {
		path = append(path, n)
	}
	slices.Reverse(path)
	return path
}

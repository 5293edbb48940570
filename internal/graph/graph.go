// Package graph orders things by what they depend on.
package graph

import "slices"

// Sort returns the roots and everything that they depend on. Each node comes after its dependencies, and otherwise
// keeps the given order. If there is a cycle, Sort returns only the cycle, with its first node repeated at the end.
func Sort[N comparable](roots []N, dependencies func(N) []N) (order, cycle []N) {
	var (
		path  []N
		done  = map[N]bool{}
		visit func(nodes []N)
	)
	visit = func(nodes []N) {
		for _, node := range nodes {
			if done[node] {
				continue
			}
			if i := slices.Index(path, node); i >= 0 {
				cycle = slices.Concat(path[i:], []N{node})
				return
			}
			path = append(path, node)
			visit(dependencies(node))
			if cycle != nil {
				return
			}
			path = path[:len(path)-1]
			done[node] = true
			order = append(order, node)
		}
	}
	visit(roots)
	if cycle != nil {
		return nil, cycle
	}
	return order, nil
}

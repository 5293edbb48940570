// Package graph orders things by what they depend on.
package graph

import "slices"

// Sort returns the roots and all that they depend on, each after its dependencies and otherwise as given.
// If they lead to a cycle, it returns that instead, with its first node again at its end.
func Sort[N comparable](roots []N, dependencies func(N) []N) (order, cycle []N) {
	var (
		path  []N
		done  = map[N]bool{}
		visit func(N) bool
	)
	visit = func(node N) (cyclic bool) {
		if done[node] {
			return false
		} else if i := slices.Index(path, node); i >= 0 {
			cycle = append(path[i:], node) //nolint:gocritic // The walk ends here.
			return true
		}
		path = append(path, node)
		if slices.ContainsFunc(dependencies(node), visit) {
			return true
		}
		path, done[node], order = path[:len(path)-1], true, append(order, node)
		return false
	}
	if slices.ContainsFunc(roots, visit) {
		return nil, cycle
	}
	return order, nil
}

package policy

import "tideway.dev/tideway/spoke"

// HoldScope says which objects a tenant's targets may keep Flux from reverting. The zero HoldScope allows none.
type HoldScope struct {
	namespaces    namespaceBounds
	clusterScoped bool
}

// HoldScope returns where the tenant may hold objects. A hold is a write, so the right to watch an object is not enough.
// The tenant has to be trusted with the Secrets of the object's namespace, to have a grant for holds, or to deliver there.
func (a Access) HoldScope(namespaces spoke.Namespaces) HoldScope {
	if a.override || a.deliversAsProvider {
		return HoldScope{namespaces: exactly(everything), clusterScoped: true}
	}
	var scope HoldScope
	if a.allowed || a.delivers {
		scope.namespaces = exactly(spoke.Only(a.tenant.Name))
	}
	for _, grant := range a.grants {
		if grant.Holds || grant.Secrets {
			scope.namespaces = scope.namespaces.union(a.namespacesOf(grant, namespaces))
			scope.clusterScoped = scope.clusterScoped || grant.ClusterScoped
		}
	}
	return scope
}

// Allows reports whether a hold may be placed in a namespace, which is "" for a cluster-scoped object.
func (s HoldScope) Allows(namespace string) bool {
	if namespace == "" {
		return s.clusterScoped
	}
	return s.namespaces.known.Has(namespace)
}

// MayAllow is Allows, except that it is also true where the answer depends on the labels of the namespace.
func (s HoldScope) MayAllow(namespace string) bool {
	return s.Allows(namespace) || namespace != "" && s.namespaces.possible.Has(namespace)
}

// ReadsNamespaces reports whether the scope depends on the labels of the cluster's namespaces.
func (s HoldScope) ReadsNamespaces() bool {
	return !s.namespaces.possible.Without(s.namespaces.certain).Empty()
}

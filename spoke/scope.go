package spoke

import "k8s.io/apimachinery/pkg/util/sets"

// Scope is a set of namespaces. It is not changed once it is shared.
type Scope struct {
	// All covers every namespace, present or future, and cluster-scoped objects.
	All bool
	// Names are the namespaces in the scope. Beside All, they are those known to exist,
	// which are watched one by one where a cluster-wide watch is forbidden.
	Names sets.Set[string]
	// Exhaustive says, beside All, that no other namespace exists at present.
	Exhaustive bool
}

// Only returns the scope of the named namespaces.
func Only(names ...string) Scope { return Scope{Names: sets.New(names...)} }

// Has reports whether the scope covers a namespace.
func (s Scope) Has(namespace string) bool { return s.All || s.Names.Has(namespace) }

// Empty reports whether the scope covers nothing.
func (s Scope) Empty() bool { return !s.All && len(s.Names) == 0 }

// Equal reports whether two scopes are the same.
func (s Scope) Equal(other Scope) bool {
	return s.All == other.All && s.Exhaustive == other.Exhaustive && s.Names.Equal(other.Names)
}

// Union returns what is in either scope.
func (s Scope) Union(other Scope) Scope {
	return Scope{All: s.All || other.All, Names: s.Names.Union(other.Names), Exhaustive: s.Exhaustive || other.Exhaustive}
}

// Intersection returns what is in both scopes.
func (s Scope) Intersection(other Scope) Scope {
	switch {
	case s.All:
		return other
	case other.All:
		return s
	default:
		return Scope{Names: s.Names.Intersection(other.Names)}
	}
}

// Without returns what s covers and other does not. All cannot leave out names, so it stays All.
func (s Scope) Without(other Scope) Scope {
	switch {
	case other.All:
		return Scope{}
	case s.All:
		return s
	default:
		return Scope{Names: s.Names.Difference(other.Names)}
	}
}

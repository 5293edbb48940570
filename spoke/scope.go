package spoke

import "k8s.io/apimachinery/pkg/util/sets"

// Scope is a set of namespaces. Scopes share their Names, also with the results of their methods, so the Names of a Scope must
// not be changed once it has been used.
type Scope struct {
	// All covers every namespace, present or future, and cluster-scoped objects.
	All bool
	// Names are the namespaces in the scope. If All is set, Names are the namespaces that are known to exist, which
	// are watched one by one when the credentials may not watch the whole cluster.
	Names sets.Set[string]
	// NamesComplete matters only if All is set. It says that Names holds every namespace that exists at present, so that
	// watching those namespaces one by one misses nothing.
	NamesComplete bool
}

// Only returns the scope of the named namespaces.
func Only(names ...string) Scope { return Scope{Names: sets.New(names...)} }

// Has reports whether the scope covers a namespace.
func (s Scope) Has(namespace string) bool { return s.All || s.Names.Has(namespace) }

// Empty reports whether the scope covers nothing.
func (s Scope) Empty() bool { return !s.All && len(s.Names) == 0 }

// Equal reports whether two scopes are the same.
func (s Scope) Equal(other Scope) bool {
	return s.All == other.All && s.NamesComplete == other.NamesComplete && s.Names.Equal(other.Names)
}

// Union returns the namespaces that are in either scope.
func (s Scope) Union(other Scope) Scope {
	return Scope{All: s.All || other.All, Names: union(s.Names, other.Names), NamesComplete: s.NamesComplete || other.NamesComplete}
}

// union and the other operations return one of their arguments if they can. Every type of a cluster has several scopes, which
// usually name the same namespaces, and so need no copies.
func union(a, b sets.Set[string]) sets.Set[string] {
	switch {
	case b != nil && b.IsSuperset(a):
		return b
	case a != nil && a.IsSuperset(b):
		return a
	default:
		return a.Union(b)
	}
}

// Intersection returns the namespaces that are in both scopes.
func (s Scope) Intersection(other Scope) Scope {
	switch {
	case s.All:
		return other
	case other.All:
		return s
	case other.Names.IsSuperset(s.Names):
		return Scope{Names: s.Names}
	default:
		return Scope{Names: s.Names.Intersection(other.Names)}
	}
}

// Without returns the namespaces that s covers and other does not. A Scope cannot express "all but these", so taking
// some names away from All leaves All.
func (s Scope) Without(other Scope) Scope {
	switch {
	case other.All:
		return Scope{}
	case s.All:
		return s
	case other.Empty():
		return Scope{Names: s.Names}
	default:
		return Scope{Names: s.Names.Difference(other.Names)}
	}
}

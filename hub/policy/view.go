package policy

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke"
)

// listCovers reports whether a list in a rule covers value. An empty list, or a list with "*", covers everything.
func listCovers(list []string, value string) bool {
	return len(list) == 0 || slices.Contains(list, value) || slices.Contains(list, v1alpha1.Wildcard)
}

func matches(rule v1alpha1.ResourceRule, resource schema.GroupResource) bool {
	return listCovers(rule.Resources, resource.Resource) && listCovers(rule.APIGroups, resource.Group)
}

// Selection is one admitted item of a rule.
type Selection struct {
	Rule          v1alpha1.ResourceRule
	ClusterScoped bool
	// Namespaces is where ordinary types may be watched, and Sensitive where sensitive ones may.
	Namespaces, Sensitive spoke.Scope
	// byLabel is set if the labels of namespaces decide what Namespaces has, and all namespaces are known.
	byLabel *labelDecision
}

// labelDecision is what a selection knows of the namespaces that it does not have.
type labelDecision struct {
	// possible are the namespaces that the right labels would have admitted.
	possible spoke.Scope
	existing map[string]labels.Set
}

// excludedNames returns the globs, in the syntax of path.Match, for the names that a rule's exclusions leave out of a type.
// It returns all as true if they leave out the whole type.
func excludedNames(rule v1alpha1.ResourceRule, resource schema.GroupResource) (globs []string, all bool) {
	for _, exclusion := range rule.Exclude {
		if !excludes(exclusion, resource) {
			continue
		}
		for _, glob := range exclusion.Names {
			// A shell negates a range with "!", which path.Match would take for one of the range's characters.
			globs = append(globs, strings.ReplaceAll(glob, "[!", "[^"))
		}
		all = all || listCovers(exclusion.Names, v1alpha1.Wildcard)
	}
	return globs, all
}

// excludes reports whether an exclusion applies to a type. An excluded Namespace must not come back as an OpenShift Project.
func excludes(exclusion v1alpha1.Exclusion, resource schema.GroupResource) bool {
	if original, isAlias := originalOf(resource); isAlias && original == spoke.NamespaceType.GroupResource() && excludes(exclusion, original) {
		return true
	}
	return listCovers(exclusion.APIGroups, resource.Group) && listCovers(exclusion.Resources, resource.Resource)
}

// covers reports whether a type is in the selection's lists, whether or not the selection means that type.
func (s Selection) covers(t spoke.Type) bool {
	_, isExcluded := excludedNames(s.Rule, t.GroupResource())
	return !isExcluded && s.ClusterScoped != t.Namespaced && matches(s.Rule, t.GroupResource())
}

func (s Selection) matches(t spoke.Type) bool { return s.covers(t) && isNamedEnough(s.Rule, t) }

// View is all that one target may see. The zero View sees nothing.
type View struct {
	Selections []Selection
	Sensitive  SensitiveTypes
	// IncludeNamespaces adds the Namespace objects of the namespaces that the selections cover.
	IncludeNamespaces bool
	// Admitted are the namespaces in which policy would let the selections see ordinary types. Flux's variables are read there.
	Admitted spoke.Scope
	// HubNamespace is set if the cluster is the hub itself, whose own Secrets are never mirrored.
	HubNamespace string
}

// OfDeletedNamespace returns what the view would see of a namespace that no longer exists, and whose labels may have admitted it.
// It returns false if the namespace exists, if that is not known, or if no labels could have admitted the namespace.
func (v View) OfDeletedNamespace(name string) (View, bool) {
	var selections []Selection
	for _, s := range v.Selections {
		if s.byLabel == nil || !s.byLabel.possible.Has(name) {
			continue
		}
		if _, exists := s.byLabel.existing[name]; !exists {
			selections = append(selections, Selection{Rule: s.Rule, Namespaces: spoke.Only(name), Sensitive: spoke.Only(name)})
		}
	}
	v.Selections = selections
	return v, len(selections) > 0
}

// Route returns what the view sees of a type, whether or not the cluster still serves it.
func (v View) Route(t spoke.Type) Route {
	route := Route{Type: t, Sensitive: v.Sensitive.Has(t.GroupResource())}
	var watched spoke.Scope
	for _, selection := range v.Selections {
		if selection.matches(t) {
			route.add(selection)
		}
		if v.IncludeNamespaces && t == spoke.NamespaceType && !selection.ClusterScoped {
			watched = watched.Union(selection.Namespaces)
		}
	}
	if !watched.Empty() && !route.Sensitive {
		route.Optional = route.Scope.Empty()
		route.Scope = everything
		route.filters = append(route.filters, itemFilter{namespaces: everything, names: withoutFallbackNames(watched), operations: AllOperations, generated: true})
	}
	if t.GroupResource() == secrets {
		route.excludedNamespace = v.HubNamespace
		route.Scope.Names = route.Scope.Names.Difference(sets.New(route.excludedNamespace))
	}
	return route
}

// Obsoletes reports whether only its type keeps the view's "*" from selecting an object, and a document of that type is of no
// use or does harm. A restore cannot write a read-only type, and a restored NodeClaim would launch a machine.
func (v View) Obsoletes(t spoke.Type, object *spoke.Object) bool {
	if !t.ReadOnly && !isOperatorState(t.GroupResource()) {
		return false
	}
	route := Route{Type: t, Sensitive: v.Sensitive.Has(t.GroupResource())}
	for _, selection := range v.Selections {
		if selection.matches(t) {
			return false
		}
		if selection.covers(t) {
			route.add(selection)
		}
	}
	return route.Selects(object).Has(spoke.Delete)
}

// Routes returns the served types that the view sees. An object has only one file, so each type comes once: in the
// allowed version that the server prefers, and under its original group rather than an alias.
func (v View) Routes(catalog *spoke.Catalog) []Route {
	routes := make([]Route, 0, len(catalog.Types))
	scopes := make(map[schema.GroupResource]spoke.Scope, len(catalog.Types))
	for _, t := range catalog.Types {
		if _, taken := scopes[t.GroupResource()]; taken || !v.readsVersion(t) {
			continue
		}
		route := v.Route(t)
		routes = append(routes, route)
		scopes[t.GroupResource()] = route.Scope
	}
	for i, route := range routes {
		if original, ok := originalOf(route.Type.GroupResource()); ok {
			routes[i].Scope = route.Scope.Without(scopes[original])
		}
	}
	return slices.DeleteFunc(routes, func(r Route) bool { return r.Scope.Empty() })
}

func (v View) readsVersion(t spoke.Type) bool {
	return v.IncludeNamespaces && t == spoke.NamespaceType ||
		slices.ContainsFunc(v.Selections, func(s Selection) bool { return s.matches(t) && listCovers(s.Rule.APIVersions, t.Version) })
}

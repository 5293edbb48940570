package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke"
)

// Unresolved explains each resource that the view names and the cluster does not serve.
func (v View) Unresolved(catalog *spoke.Catalog) []string {
	explanations := sets.New[string]()
	for _, selection := range v.Selections {
		for _, resource := range selection.Rule.Resources {
			if why := selection.unresolved(resource, catalog); why != "" {
				explanations.Insert(why)
			}
		}
	}
	return sets.List(explanations)
}

// Undiscovered returns the groups that failed discovery and may hold types that the view selects.
func (v View) Undiscovered(catalog *spoke.Catalog) []string {
	return slices.DeleteFunc(slices.Clone(catalog.FailedGroups), func(group string) bool {
		return !slices.ContainsFunc(v.Selections, func(s Selection) bool {
			_, isExcluded := excludedNames(s.Rule, schema.GroupResource{Group: group, Resource: v1alpha1.Wildcard})
			return !isExcluded && listCovers(s.Rule.APIGroups, group) && slices.ContainsFunc(s.Rule.Resources, func(resource string) bool {
				if resource == v1alpha1.Wildcard {
					return catalog.MayHideWritableTypes(group)
				}
				mayBeMeant := catalog.MayHideWritableTypes(group) || slices.Contains(s.Rule.APIGroups, group)
				return mayBeMeant && s.unresolved(resource, catalog) != ""
			})
		})
	})
}

// unresolved explains why a resource of the selection matches no served type, or returns "" if it matches one.
// It filters by resource, group, scope and version in turn, so that the message can name the filter that left nothing.
func (s Selection) unresolved(resource string, catalog *spoke.Catalog) string {
	types := where(catalog.Types, func(t spoke.Type) bool { return resource == t.Resource || resource == v1alpha1.Wildcard })
	if len(types) == 0 {
		return fmt.Sprintf("the cluster serves no type %s that can be listed: %s", resource, suggestion(resource, catalog))
	}
	inGroup := where(types, func(t spoke.Type) bool { return listCovers(s.Rule.APIGroups, t.Group) })
	switch {
	case len(inGroup) == 0 && resource == v1alpha1.Wildcard:
		return fmt.Sprintf("the cluster serves nothing in apiGroups %q: check their spelling, or install their CRDs", s.Rule.APIGroups)
	case len(inGroup) == 0:
		return fmt.Sprintf("%s is not in apiGroups %q: its group is %q", resource, s.Rule.APIGroups, types[0].Group)
	}
	if resource != v1alpha1.Wildcard {
		meant := where(inGroup, func(t spoke.Type) bool { return isNamedEnough(s.Rule, t) })
		if len(meant) == 0 {
			return fmt.Sprintf("%s is read-only: add its group %q to apiGroups to mirror it all the same", resource, inGroup[0].Group)
		}
		inGroup = meant
	}
	inScope := where(inGroup, func(t spoke.Type) bool { return t.Namespaced != s.ClusterScoped })
	switch {
	case len(inScope) == 0 && s.ClusterScoped:
		return fmt.Sprintf("%s is namespaced: select it in a WatchRule", inGroup[0])
	case len(inScope) == 0:
		return fmt.Sprintf("%s is cluster-scoped: select it in a ClusterWatchRule", inGroup[0])
	case !slices.ContainsFunc(inScope, func(t spoke.Type) bool { return listCovers(s.Rule.APIVersions, t.Version) }):
		return fmt.Sprintf("%s is not served in apiVersions %q: use %s, or omit apiVersions", inScope[0], s.Rule.APIVersions, inScope[0].Version)
	}
	return ""
}

func where(types []spoke.Type, keep func(spoke.Type) bool) []spoke.Type {
	drop := func(t spoke.Type) bool { return !keep(t) }
	if !slices.ContainsFunc(types, drop) {
		return types
	}
	return slices.DeleteFunc(slices.Clone(types), drop)
}

// suggestion advises on a resource that the cluster does not serve, with the nearest spelling if there is one.
func suggestion(resource string, catalog *spoke.Catalog) string {
	const maxTypos = 2
	advice, best := "use a plural that kubectl api-resources lists, or install its CRD", maxTypos+1
	for _, t := range catalog.Types {
		distance := min(levenshtein.Distance(resource, t.Resource, nil), levenshtein.Distance(resource, strings.ToLower(t.Kind), nil))
		if distance < best && distance < len(resource)/2 {
			advice, best = fmt.Sprintf("did you mean %s?", t.Resource), distance
		}
	}
	return advice
}

package policy

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke"
)

var secrets = schema.GroupResource{Resource: "secrets"}

// SensitiveTypes are the types whose content is as secret as a Secret's, beside Secrets themselves.
type SensitiveTypes []schema.GroupResource

// Has reports whether a type is sensitive.
func (s SensitiveTypes) Has(resource schema.GroupResource) bool {
	return resource == secrets || slices.Contains(s, resource)
}

func (s SensitiveTypes) all() []schema.GroupResource {
	return append([]schema.GroupResource{secrets}, s...)
}

func (s SensitiveTypes) namedBy(rule v1alpha1.ResourceRule) (string, bool) {
	for _, resource := range s.all() {
		if slices.Contains(rule.Resources, resource.Resource) && listed(rule.APIGroups, resource.Group) {
			return resource.String(), true
		}
	}
	return "", false
}

func (s SensitiveTypes) matchedBy(rule v1alpha1.ResourceRule) bool {
	return slices.ContainsFunc(s.all(), func(resource schema.GroupResource) bool { return matches(rule, resource) })
}

// listed reports whether a list in a rule covers value. An omitted list covers everything.
func listed(list []string, value string) bool {
	return len(list) == 0 || slices.Contains(list, value) || slices.Contains(list, v1alpha1.Wildcard)
}

func matches(rule v1alpha1.ResourceRule, resource schema.GroupResource) bool {
	return listed(rule.Resources, resource.Resource) && listed(rule.APIGroups, resource.Group)
}

// Selection is one admitted item of a rule.
type Selection struct {
	Rule          v1alpha1.ResourceRule
	ClusterScoped bool
	// Namespaces is where ordinary types may be watched, and Sensitive where sensitive ones may.
	Namespaces, Sensitive spoke.Scope
}

func (s Selection) matches(t spoke.Type) bool {
	return s.ClusterScoped != t.Namespaced && matches(s.Rule, t.GroupResource())
}

// View is all that one target may see. The zero View sees nothing.
type View struct {
	Selections []Selection
	Sensitive  SensitiveTypes
	// HubNamespace is set if the cluster is the hub itself, whose own Secrets are never mirrored.
	HubNamespace string
}

// Route is what a view sees of one type.
type Route struct {
	Type      spoke.Type
	Scope     spoke.Scope
	Sensitive bool
	// hidden is a namespace that is left out even of a scope of All.
	hidden string
}

// Has reports whether the route covers a namespace.
func (r Route) Has(namespace string) bool {
	return r.Scope.Has(namespace) && (r.hidden == "" || namespace != r.hidden)
}

// Route returns what the view sees of a type, whether or not the cluster still serves it.
func (v View) Route(t spoke.Type) Route {
	route := Route{Type: t, Sensitive: v.Sensitive.Has(t.GroupResource())}
	for _, selection := range v.Selections {
		switch {
		case !selection.matches(t):
		case route.Sensitive:
			route.Scope = route.Scope.Union(selection.Sensitive)
		default:
			route.Scope = route.Scope.Union(selection.Namespaces)
		}
	}
	if t.GroupResource() == secrets {
		route.hidden = v.HubNamespace
		route.Scope.Names.Delete(route.hidden)
	}
	return route
}

// Routes returns the served types that the view sees. An object has one file, so each type comes in one version:
// the one that the server prefers among those that the rules allow.
func (v View) Routes(catalog *spoke.Catalog) []Route {
	var routes []Route
	for _, t := range catalog.Types {
		if len(routes) > 0 && routes[len(routes)-1].Type.GroupResource() == t.GroupResource() || !v.readsVersion(t) {
			continue
		}
		if route := v.Route(t); !route.Scope.Empty() {
			routes = append(routes, route)
		}
	}
	return routes
}

func (v View) readsVersion(t spoke.Type) bool {
	return slices.ContainsFunc(v.Selections, func(s Selection) bool { return s.matches(t) && listed(s.Rule.APIVersions, t.Version) })
}

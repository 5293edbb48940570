package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke"
)

var secrets = schema.GroupResource{Resource: "secrets"}

// SensitiveTypes are the types, in addition to Secrets, that are encrypted or skipped like Secrets.
// A group of "*" matches every group.
type SensitiveTypes []schema.GroupResource

var typeName = regexp.MustCompile(`^(?:([a-z0-9.-]*)/)?([a-z0-9-]+)$`)

// ParseSensitiveTypes reads names of the form [group/]resource. Without a group, a name covers the resource in
// every group: encrypting too much is the safe mistake.
func ParseSensitiveTypes(names []string) (SensitiveTypes, error) {
	var types SensitiveTypes
	for _, name := range names {
		match := typeName.FindStringSubmatch(strings.TrimSpace(name))
		// A version or "core" in the place of the group would match nothing, and leave the type in the clear.
		if match == nil || match[1] == "core" || match[1] == "v1" {
			return nil, fmt.Errorf("%q is not of the form [group/]resource, with a lowercase plural such as example.com/credentials", name)
		}
		if !strings.Contains(name, "/") {
			match[1] = v1alpha1.Wildcard
		}
		types = append(types, schema.GroupResource{Group: match[1], Resource: match[2]})
	}
	return types, nil
}

// Has reports whether a type is sensitive.
func (s SensitiveTypes) Has(resource schema.GroupResource) bool {
	return resource == secrets || slices.Contains(s, resource) ||
		slices.Contains(s, schema.GroupResource{Group: v1alpha1.Wildcard, Resource: resource.Resource})
}

// inGroupsOf returns the sensitive resources that may be in the groups of a rule.
func (s SensitiveTypes) inGroupsOf(rule v1alpha1.ResourceRule) []string {
	var resources []string
	for _, t := range append(SensitiveTypes{secrets}, s...) {
		if t.Group == v1alpha1.Wildcard || listCovers(rule.APIGroups, t.Group) {
			resources = append(resources, t.Resource)
		}
	}
	return resources
}

// namedBy returns a sensitive resource that a rule lists by name.
func (s SensitiveTypes) namedBy(rule v1alpha1.ResourceRule) (string, bool) {
	for _, resource := range s.inGroupsOf(rule) {
		if slices.Contains(rule.Resources, resource) {
			return resource, true
		}
	}
	return "", false
}

// matchedBy reports whether a rule covers a sensitive type, by name or by wildcard.
func (s SensitiveTypes) matchedBy(rule v1alpha1.ResourceRule) bool {
	return slices.ContainsFunc(s.inGroupsOf(rule), func(resource string) bool { return listCovers(rule.Resources, resource) })
}

// Unserved returns the additional types that a cluster does not serve. Such a name may be misspelt, which would
// leave the objects of the intended type unencrypted.
func (s SensitiveTypes) Unserved(catalog *spoke.Catalog) []string {
	var names []string
	for _, sensitive := range s {
		if !slices.ContainsFunc(catalog.Types, func(t spoke.Type) bool {
			return t.Resource == sensitive.Resource && listCovers([]string{sensitive.Group}, t.Group)
		}) {
			names = append(names, strings.TrimPrefix(sensitive.Group+"/"+sensitive.Resource, v1alpha1.Wildcard+"/"))
		}
	}
	return names
}

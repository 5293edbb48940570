package spoke

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"tideway.dev/tideway/internal/apidiscovery"
)

// Type is one version of a resource that can be listed and watched.
type Type struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
}

// APIVersion returns the apiVersion of the type's objects.
func (t Type) APIVersion() string { return t.GroupVersion().String() }

// GroupKind returns the type's group and kind, which are the same in all its versions.
func (t Type) GroupKind() schema.GroupKind { return schema.GroupKind{Group: t.Group, Kind: t.Kind} }

// String names the type as kubectl does: "deployments.apps".
func (t Type) String() string { return t.GroupResource().String() }

// Catalog lists the types that a cluster serves. Callers share a Catalog, and must not change it.
type Catalog struct {
	// Types are sorted by group and resource, and then by the server's preference among versions.
	Types []Type
	// FailedGroups are the API groups whose discovery has failed, for example because an aggregated API server is down.
	// Types keeps the types of those groups as they were last seen, so that an outage does not look like their removal.
	FailedGroups []string
}

// Find returns the type of a kind in the given version. If the cluster does not serve that version, Find returns the
// version that the cluster prefers.
func (c *Catalog) Find(kind schema.GroupVersionKind) (found Type, ok bool) {
	for _, t := range c.Types {
		if t.GroupKind() == kind.GroupKind() && (!ok || t.Version == kind.Version) {
			found, ok = t, true
		}
	}
	return found, ok
}

// discover reads the cluster's types. If nothing has changed, it returns previous and not an equal copy, so that callers
// can detect a change by comparing pointers.
func (c *connection) discover(ctx context.Context, previous *Catalog) (*Catalog, error) {
	served, failed, err := apidiscovery.New(c.cluster.GetConfig(), c.cluster.GetHTTPClient().Transport, discoveryTimeout).Aggregated(ctx)
	if err != nil {
		return nil, fmt.Errorf("discover the cluster's types: %w", err)
	}

	catalog := &Catalog{Types: watchable(served)}
	failedGroups := sets.New[string]()
	for version := range failed {
		failedGroups.Insert(version.Group)
	}
	catalog.FailedGroups = sets.List(failedGroups)
	if previous != nil {
		for _, t := range previous.Types {
			if failed[t.GroupVersion()] != nil {
				catalog.Types = append(catalog.Types, t)
			}
		}
	}
	slices.SortStableFunc(catalog.Types, func(a, b Type) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Resource, b.Resource))
	})
	if reflect.DeepEqual(catalog, previous) {
		return previous, nil
	}
	return catalog, nil
}

// watchable returns the types that can be listed and watched, each group's preferred version first.
func watchable(served []apidiscovery.ServedVersion) (types []Type) {
	for _, version := range served {
		for _, resource := range version.Resources {
			t := Type{GroupVersionResource: version.WithResource(resource.Name), Kind: resource.Kind, Namespaced: resource.Namespaced}
			if wellFormed(t) && sets.New(resource.Verbs...).HasAll("list", "watch") {
				types = append(types, t)
			}
		}
	}
	return types
}

// wellFormed reports whether a type's resource, version and group consist of DNS labels. That excludes subresources such
// as pods/log, and names that would be unsafe in a URL or a file's path.
func wellFormed(t Type) bool {
	name := strings.TrimSuffix(t.Resource+"."+t.Version+"."+t.Group, ".")
	return !slices.ContainsFunc(strings.Split(name, "."), func(label string) bool {
		return len(validation.IsDNS1123Label(label)) > 0
	})
}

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

// Type is one version of a resource that can be listed.
type Type struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
	// ReadOnly is true if nobody can create, change or delete the type's objects.
	ReadOnly bool
	// Unwatchable is true if discovery does not offer a watch.
	Unwatchable bool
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

	// failedReadOnly holds the FailedGroups whose failed versions are known to have no type that can be written.
	failedReadOnly sets.Set[string]
	// readOnly holds the versions that had no type that can be written when they were last seen.
	readOnly sets.Set[schema.GroupVersion]
}

// readOnlyGroups are the aggregated APIs that are known to be read-only, even if they have been down since the hub started.
var readOnlyGroups = sets.New("metrics.k8s.io", "custom.metrics.k8s.io", "external.metrics.k8s.io", "packages.operators.coreos.com")

// MayHideWritableTypes reports whether the discovery of a group has failed, and the group may have types that people can write.
func (c *Catalog) MayHideWritableTypes(group string) bool {
	return slices.Contains(c.FailedGroups, group) && !c.failedReadOnly.Has(group) && !readOnlyGroups.Has(group)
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
	served, failed, err := apidiscovery.New(c.cluster.GetConfig(), c.http.Transport, discoveryTimeout).Aggregated(ctx)
	if err != nil {
		return nil, fmt.Errorf("discover the cluster's types: %w", err)
	}

	catalog := newCatalog(served, sets.KeySet(failed), cmp.Or(previous, &Catalog{}))
	if len(catalog.Types) > maxTypes {
		return nil, errTooManyTypes
	}
	if reflect.DeepEqual(catalog, previous) {
		return previous, nil
	}
	return catalog, nil
}

// newCatalog returns the catalog for the result of a discovery. For the versions that have failed, it keeps what previous knows.
func newCatalog(served []apidiscovery.ServedVersion, failed sets.Set[schema.GroupVersion], previous *Catalog) *Catalog {
	catalog := &Catalog{readOnly: previous.readOnly.Intersection(failed)}
	for _, version := range served {
		if failed.Has(version.GroupVersion) {
			continue
		}
		types := listable(version)
		catalog.Types = append(catalog.Types, types...)
		// A server that is starting may list no resource at all.
		if len(version.Resources) > 0 && !slices.ContainsFunc(types, func(t Type) bool { return !t.ReadOnly }) {
			catalog.readOnly.Insert(version.GroupVersion)
		}
	}
	for _, t := range previous.Types {
		if failed.Has(t.GroupVersion()) {
			catalog.Types = append(catalog.Types, t)
		}
	}
	slices.SortStableFunc(catalog.Types, func(a, b Type) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Resource, b.Resource))
	})

	failedGroups := groupsOf(failed)
	catalog.FailedGroups = sets.List(failedGroups)
	catalog.failedReadOnly = failedGroups.Difference(groupsOf(failed.Difference(catalog.readOnly)))
	return catalog
}

func groupsOf(versions sets.Set[schema.GroupVersion]) sets.Set[string] {
	groups := sets.New[string]()
	for version := range versions {
		groups.Insert(version.Group)
	}
	return groups
}

// listable returns the types of a version that can be listed.
func listable(version apidiscovery.ServedVersion) (types []Type) {
	for _, resource := range version.Resources {
		verbs := sets.New(resource.Verbs...)
		t := Type{
			GroupVersionResource: version.WithResource(resource.Name), Kind: resource.Kind, Namespaced: resource.Namespaced,
			// Deleting counts as writing, because it is all that a CustomResourceDefinition offers while it is being deleted.
			ReadOnly:    !verbs.HasAny("create", "update", "patch", "delete"),
			Unwatchable: !verbs.Has("watch"),
		}
		if wellFormed(t) && verbs.Has("list") {
			types = append(types, t)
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

package spoke

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/discovery"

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
	// Discovery gets its own HTTP client for the deadline in ctx. A timeout on the shared client would end the watches too.
	httpClient := &http.Client{Transport: apidiscovery.WithContext(ctx, c.cluster.GetHTTPClient().Transport)}
	client, err := discovery.NewDiscoveryClientForConfigAndClient(c.cluster.GetConfig(), httpClient)
	if err != nil {
		return nil, err
	}
	groups, lists, err := discovery.ServerGroupsAndResources(client)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, fmt.Errorf("discover the cluster's types: %w", err)
	}

	catalog := &Catalog{Types: watchable(groups, lists)}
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
func watchable(groups []*metav1.APIGroup, lists []*metav1.APIResourceList) []Type {
	resources := map[string][]metav1.APIResource{}
	for _, list := range lists {
		resources[list.GroupVersion] = list.APIResources
	}
	var types []Type
	for _, group := range groups {
		others := slices.DeleteFunc(slices.Clone(group.Versions), func(v metav1.GroupVersionForDiscovery) bool {
			return v == group.PreferredVersion
		})
		for _, version := range slices.Insert(others, 0, group.PreferredVersion) {
			for _, resource := range resources[version.GroupVersion] {
				t := Type{
					GroupVersionResource: schema.GroupVersionResource{Group: group.Name, Version: version.Version, Resource: resource.Name},
					Kind:                 resource.Kind,
					Namespaced:           resource.Namespaced,
				}
				if wellFormed(t) && sets.New(resource.Verbs...).HasAll("list", "watch") {
					types = append(types, t)
				}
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

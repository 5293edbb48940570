package apply

import (
	"context"
	"fmt"
	"strings"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/restmapper"

	"tideway.dev/tideway/internal/apidiscovery"
	"tideway.dev/tideway/internal/phrase"
)

// servedKinds remembers the kinds that a cluster was found to serve, and is the REST mapper for them.
//
// It discovers only the group versions that a release uses, with one request each. It never remembers that a kind is
// missing, because the release may define the kind a moment later. client-go's caching mappers do neither: they
// download every group, and miss a new kind in a group that they already know.
type servedKinds struct {
	// RESTMapper is client-go's mapper for resources. It makes no requests, and is rebuilt when resources grows.
	apimeta.RESTMapper
	discoverer *apidiscovery.Discoverer
	resources  map[schema.GroupVersionKind]metav1.APIResource
}

func newServedKinds(discoverer *apidiscovery.Discoverer) *servedKinds {
	return &servedKinds{
		RESTMapper: restmapper.NewDiscoveryRESTMapper(nil),
		discoverer: discoverer,
		resources:  map[schema.GroupVersionKind]metav1.APIResource{},
	}
}

// serves reports whether the cluster serves a kind. A failed discovery is an error, never a plain false.
func (k *servedKinds) serves(ctx context.Context, kind schema.GroupVersionKind) (bool, error) {
	if _, known := k.resources[kind]; known {
		return true, nil
	}
	resources, err := k.discoverer.Resources(ctx, kind.GroupVersion())
	if err != nil {
		return false, fmt.Errorf("discover %s: %s", kind.GroupVersion(), phrase.Cause(err))
	}
	k.remember(apidiscovery.ServedVersion{GroupVersion: kind.GroupVersion(), Resources: resources})
	_, served := k.resources[kind]
	return served, nil
}

// isNamespaced may be called only for a kind that serves has found.
func (k *servedKinds) isNamespaced(kind schema.GroupVersionKind) bool {
	return k.resources[kind].Namespaced
}

// findVersion returns a kind in the given version or, if the cluster no longer serves that version, in another version.
// served is false if the cluster serves the kind in no version, or if there is an error.
func (k *servedKinds) findVersion(ctx context.Context, kind schema.GroupVersionKind) (_ schema.GroupVersionKind, served bool, err error) {
	served, err = k.serves(ctx, kind)
	// The core group has only one version.
	if served || err != nil || kind.Group == "" {
		return kind, served, err
	}
	versions, err := k.discoverer.Versions(ctx, kind.Group)
	if err != nil {
		return kind, false, fmt.Errorf("discover %s: %s", kind.Group, phrase.Cause(err))
	}
	for _, version := range versions {
		kind.Version = version
		served, err = k.serves(ctx, kind)
		if served || err != nil {
			break
		}
	}
	return kind, served, err
}

// allNamespaced returns, in one version each, all the namespaced kinds whose objects can be listed and deleted.
func (k *servedKinds) allNamespaced(ctx context.Context) ([]schema.GroupVersionKind, error) {
	versions, err := k.discoverer.All(ctx)
	if err != nil {
		return nil, fmt.Errorf("discover the API groups: %s", phrase.Cause(err))
	}
	k.remember(versions...)
	var kinds []schema.GroupVersionKind
	seen := sets.New[schema.GroupKind]()
	for _, version := range versions {
		for _, resource := range version.Resources {
			kind := version.WithKind(resource.Kind)
			if resource.Namespaced && sets.New(resource.Verbs...).HasAll("list", "delete") && !seen.Has(kind.GroupKind()) {
				seen.Insert(kind.GroupKind())
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds, nil
}

// remember adds the kinds of some group versions, and rebuilds the mapper.
func (k *servedKinds) remember(versions ...apidiscovery.ServedVersion) {
	for _, version := range versions {
		for _, resource := range version.Resources {
			// A subresource, such as deployments/status, may repeat the kind of its parent.
			if !strings.Contains(resource.Name, "/") {
				k.resources[version.WithKind(resource.Kind)] = resource
			}
		}
	}
	byVersion := map[schema.GroupVersion][]metav1.APIResource{}
	for kind, resource := range k.resources {
		byVersion[kind.GroupVersion()] = append(byVersion[kind.GroupVersion()], resource)
	}
	// Every lookup names its version, so the mapper need not know which versions belong together or which is preferred.
	var groups []*restmapper.APIGroupResources
	for version, resources := range byVersion {
		groups = append(groups, &restmapper.APIGroupResources{
			Group:              metav1.APIGroup{Name: version.Group, Versions: []metav1.GroupVersionForDiscovery{{Version: version.Version}}},
			VersionedResources: map[string][]metav1.APIResource{version.Version: resources},
		})
	}
	k.RESTMapper = restmapper.NewDiscoveryRESTMapper(groups)
}

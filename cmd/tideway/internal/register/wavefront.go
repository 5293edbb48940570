package register

import (
	"maps"
	"slices"

	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"tideway.dev/tideway/spoke/flux"
)

// fluxResources are the resources of Flux that have health, by API group. They are granted even before Flux is installed.
var fluxResources = map[string][]string{
	sourcev1.GroupVersion.Group:      {"buckets", "externalartifacts", "helmcharts", "helmrepositories"},
	"kustomize.toolkit.fluxcd.io":    {"kustomizations"},
	"helm.toolkit.fluxcd.io":         {"helmreleases"},
	"image.toolkit.fluxcd.io":        {"imagepolicies", "imagerepositories", "imageupdateautomations"},
	"notification.toolkit.fluxcd.io": {"receivers"},
}

// wavefrontRules returns the RBAC rules that let the hub pin Flux's sources, and read the health of what Flux applies.
// The agent's chart has the same rules.
func wavefrontRules(customWithHealth []schema.GroupResource) []rbacv1.PolicyRule {
	rules := []rbacv1.PolicyRule{{
		APIGroups: []string{sourcev1.GroupVersion.Group}, Resources: []string{"gitrepositories", "ocirepositories"},
		Verbs: []string{"get", "list", "watch", "patch"},
	}}
	readable := maps.Clone(fluxResources)
	for _, resource := range slices.Concat(flux.BuiltInResources(), customWithHealth) {
		readable[resource.Group] = append(slices.Clip(readable[resource.Group]), resource.Resource)
	}
	for _, group := range slices.Sorted(maps.Keys(readable)) {
		resources := slices.Compact(slices.Sorted(slices.Values(readable[group])))
		rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{group}, Resources: resources, Verbs: []string{"list", "watch"}})
	}
	return rules
}

// customResourcesWithHealth returns the spoke's custom resources that have a status subresource, once for each version.
func (s *SpokeClient) customResourcesWithHealth() (resources []schema.GroupResource, _ error) {
	types, err := discovery.NewDiscoveryClientForConfig(s.config)
	if err != nil {
		return nil, err
	}
	// An aggregated API that is down must not stop the join. A Wavefront reports its kinds if it needs them.
	_, lists, err := types.ServerGroupsAndResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, s.describeError(err)
	}
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			return nil, s.describeError(err)
		}
		for _, resource := range list.APIResources {
			if flux.IsCustomWithHealth(version.Group, resource, list.APIResources) {
				resources = append(resources, schema.GroupResource{Group: version.Group, Resource: resource.Name})
			}
		}
	}
	return resources, nil
}

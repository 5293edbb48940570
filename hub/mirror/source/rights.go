package source

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/phrase"
)

// renewRoleCommand returns the command that adds a cluster's new API groups to the hub's role there.
// It returns "" for a cluster whose role neither tideway join nor the agent's chart has made.
func renewRoleCommand(provider *v1alpha1.ClusterProvider) string {
	switch kubeConfig := provider.Spec.KubeConfig; {
	case provider.Spec.Agent != nil:
		return "helm upgrade tideway-agent CHART --namespace tideway-system --reuse-values on cluster " + provider.Name
	case kubeConfig != nil && string(kubeConfig.SecretRef.Name) == "kubeconfig-"+provider.Name:
		return "tideway join " + provider.Name + " --spoke-kubeconfig FILE"
	default:
		return ""
	}
}

// newGroups returns the API groups that the hub may not read because they are newer than its role on the cluster.
//
// The role covers the same namespaces for every group. So a refusal counts only where no type of Kubernetes itself is
// refused too. Elsewhere the cause is the role's limit to some namespaces, which a new role would keep.
func newGroups(routes []policy.Route, mirrored mirror.Status, provider *v1alpha1.ClusterProvider) sets.Set[string] {
	if provider == nil || renewRoleCommand(provider) == "" {
		return nil
	}
	beyondRole := sets.New[string]()
	refusedIn := map[string]sets.Set[string]{}
	for _, route := range routes {
		group := route.Type.Group
		for namespace, err := range mirrored.Streams[route.Type.GroupResource()].Blocked {
			switch {
			case !apierrors.IsForbidden(err) || group == "" && route.Type.Resource == "secrets":
				// The role may leave out Secrets wherever it applies.
			case scheme.Scheme.IsGroupRegistered(group):
				beyondRole.Insert(namespace)
			case namespace == "" || route.Has(namespace):
				refusedIn[group] = refusedIn[group].Union(sets.New(namespace))
			}
		}
	}
	groups := sets.New[string]()
	for group, namespaces := range refusedIn {
		if !beyondRole.IsSuperset(namespaces) {
			groups.Insert(group)
		}
	}
	return groups
}

// describeNewGroups says in one line which groups the hub may not read, and which command fixes that.
func describeNewGroups(groups sets.Set[string], provider *v1alpha1.ClusterProvider) string {
	which := phrase.Line(sets.List(groups)[0])
	if groups.Len() > 1 {
		which += fmt.Sprintf(" and %d more", groups.Len()-1)
	}
	return fmt.Sprintf("the hub's role lacks the API group %s: run %s", which, renewRoleCommand(provider))
}

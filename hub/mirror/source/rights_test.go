package source

import (
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/spoke"
)

func TestWhichGroupsANewRoleWouldAdd(t *testing.T) {
	withAgent := v1alpha1.ClusterProviderSpec{Agent: &v1alpha1.Agent{}}
	for why, c := range map[string]struct {
		spec      v1alpha1.ClusterProviderSpec
		forbidden []string
		want      []string
	}{
		"a new group":                           {withAgent, []string{"widgets.example.com"}, []string{"example.com"}},
		"a new group, in a role with no Secret": {withAgent, []string{"widgets.example.com", "secrets"}, []string{"example.com"}},
		"the role is for other namespaces":      {withAgent, []string{"widgets.example.com", "deployments.apps"}, nil},
		"someone else has made the role":        {v1alpha1.ClusterProviderSpec{KubeConfig: &v1alpha1.KubeConfig{}}, []string{"widgets.example.com"}, nil},
	} {
		var routes []policy.Route
		mirrored := mirror.Status{Streams: map[schema.GroupResource]mirror.StreamStatus{}}
		for _, name := range c.forbidden {
			resource := schema.ParseGroupResource(name)
			routes = append(routes, policy.Route{Type: spoke.Type{GroupVersionResource: resource.WithVersion("v1")}})
			mirrored.Streams[resource] = mirror.StreamStatus{Blocked: map[string]error{"": apierrors.NewForbidden(resource, "", nil)}}
		}
		require.ElementsMatch(t, c.want, sets.List(newGroups(routes, mirrored, &v1alpha1.ClusterProvider{Spec: c.spec})), why)
	}
}

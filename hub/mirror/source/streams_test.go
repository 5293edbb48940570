package source

import (
	"errors"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/spoke"
)

// The view selects the ConfigMaps in the namespace shop and, as an optional type, the Namespace itself.
func TestSetStreams(t *testing.T) {
	var (
		configMaps = spoke.Type{
			GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, Kind: "ConfigMap", Namespaced: true,
		}
		catalog = &spoke.Catalog{Types: []spoke.Type{configMaps, spoke.NamespaceType}}
		view    = policy.View{
			IncludeNamespaces: true,
			Selections:        []policy.Selection{{Rule: v1alpha1.ResourceRule{Resources: []string{"configmaps"}}, Namespaces: spoke.Only("shop")}},
		}
		all       = spoke.Scope{All: true}
		live      = mirror.StreamStatus{Scope: all}
		forbidden = mirror.StreamStatus{Scope: all, Blocked: map[string]error{"": errors.New("no access")}, Forbidden: true}
	)
	blockedIn := func(namespace string) mirror.StreamStatus {
		return mirror.StreamStatus{Scope: all, Blocked: map[string]error{namespace: errors.New("the proxy says forbidden")}}
	}
	for why, c := range map[string]struct {
		configMaps, namespaces mirror.StreamStatus
		summary, reason        string
	}{
		"every type is watched": {live, live, "2/2", meta.SucceededReason},
		"a list is not in Git yet": {
			mirror.StreamStatus{Scope: all, Replaying: true}, live, "1/2", v1alpha1.StreamsReplayingReason,
		},
		"the mirror does not watch the type yet":   {mirror.StreamStatus{}, live, "1/2", v1alpha1.StreamsReplayingReason},
		"a selected namespace is blocked":          {blockedIn("shop"), live, "1/2", v1alpha1.StreamsBlockedReason},
		"another rule's namespace is blocked":      {blockedIn("other"), live, "2/2", meta.SucceededReason},
		"a required type is forbidden":             {forbidden, live, "1/2", v1alpha1.StreamsBlockedReason},
		"an optional type is forbidden":            {live, forbidden, "1/1", meta.SucceededReason},
		"an optional type fails for another cause": {live, blockedIn(""), "1/2", v1alpha1.StreamsBlockedReason},
	} {
		target := &v1alpha1.GitTarget{}
		counts := SetStreams(target, &v1alpha1.ClusterProvider{}, view, catalog, mirror.Status{Streams: map[schema.GroupResource]mirror.StreamStatus{
			configMaps.GroupResource():          c.configMaps,
			spoke.NamespaceType.GroupResource(): c.namespaces,
		}})
		require.Equal(t, c.summary, counts.Summary, why)
		require.Equal(t, c.reason, conditions.GetReason(target, v1alpha1.StreamsRunningCondition), why)
	}
}

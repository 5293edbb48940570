package policy

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke"
)

var (
	tenant   = Tenant{Name: "a", Labels: labels.Set{"team": "a"}}
	labelled = spoke.Namespaces{Labels: map[string]labels.Set{"a": nil, "a-prod": {"team": "a"}, "b-prod": {"team": "b"}}}

	configMapType = typeOf("", "v1", "configmaps")
	secretType    = typeOf("", "v1", "secrets")
)

func typeOf(group, version, resource string) spoke.Type {
	return spoke.Type{GroupVersionResource: schema.GroupVersionResource{Group: group, Version: version, Resource: resource}, Namespaced: true}
}

func parse[T any](t *testing.T, spec string) *T {
	t.Helper()
	object := new(T)
	require.NoError(t, yaml.UnmarshalStrict([]byte("spec: {"+spec+"}"), object))
	return object
}

func visible(d Decision, t spoke.Type) []string {
	scope := View{Selections: d.Selections}.Route(t).Scope
	if scope.All {
		return []string{"*"}
	}
	return sets.List(scope.Names)
}

func TestAdmitDeniesByDefault(t *testing.T) {
	for spec, admitted := range map[string]bool{
		"":                                   false,
		"allowedNamespaces: {}":              false,
		"allowSourceNamespaceOverride: true": false,
		"allowedNamespaces: {names: [b]}":    false,
		"allowedNamespaces: {selector: {}}":  true,
		"allowedNamespaces: {names: [b], selector: {matchLabels: {team: a}}}": true,
		"allowedNamespaces: {selector: {matchLabels: {'not a key': a}}}":      false,
		"grants: [{namespaces: {names: [a]}}]":                                true,
		"grants: [{namespaces: {selector: {}}, matchLabelKeys: [region]}]":    false,
	} {
		_, err := Admit(parse[v1alpha1.ClusterProvider](t, spec), tenant)
		require.Equal(t, admitted, err == nil, spec)
	}
}

func TestWatchRule(t *testing.T) {
	const (
		allowed  = "allowedNamespaces: {names: [a]}"
		override = allowed + ", allowSourceNamespaceOverride: true"
		byTeam   = "grants: [{namespaces: {selector: {}}, sourceNamespaces: {selector: {}}, matchLabelKeys: [team]}]"
		twoTiers = "grants: [{namespaces: {names: [a]}, sourceNamespaces: {selector: {}}}, " +
			"{namespaces: {names: [a]}, sourceNamespaces: {names: [a-prod]}, secrets: true}]"
		anywhere = "allowedSourceNamespaces: {selector: {}}"
		teamA    = "allowedSourceNamespaces: {selector: {matchLabels: {team: a}}}"
		own      = "{resources: ['*']}"
		star     = "{resources: ['*'], sourceNamespace: '*'}"
		refused  = "False/SourceNamespaceNotAllowed"
		admitted = "True/SourceNamespaceAllowed"
	)
	in := func(namespace string) string { return "{resources: ['*'], sourceNamespace: " + namespace + "}" }
	unreadable := spoke.Namespaces{Err: errors.New("forbidden")}

	for _, c := range []struct {
		why, provider, target, items string
		namespaces                   spoke.Namespaces
		verdict                      string
		ordinary, sensitive          []string
	}{
		{"own namespace needs no policy", allowed, "", own, unreadable, "True/LegacySourceNamespace", []string{"a"}, []string{"a"}},
		{"naming one's own is the same", allowed, "", in("a"), unreadable, "True/LegacySourceNamespace", []string{"a"}, []string{"a"}},
		{"the target must declare a policy", override, "", star, labelled, refused, nil, nil},
		{"a declared policy has no exception", override, teamA, own, labelled, refused, nil, nil},
		{"an empty matcher admits nothing", override, "allowedSourceNamespaces: {}", own, unreadable, refused, nil, nil},
		{"a target cannot widen the provider", allowed, anywhere, in("b-prod"), labelled, refused, nil, nil},
		{"nor with a wildcard", allowed, anywhere, star, labelled, refused, nil, nil},
		{"one denied item refuses all", override, teamA, in("a-prod") + "," + in("b-prod"), labelled, refused, nil, nil},
		{"a missing namespace has no labels", override, teamA, in("later"), labelled, refused, nil, nil},
		{"everything needs no labels", override, anywhere, star, unreadable, admitted, []string{"*"}, []string{"*"}},
		{"a name needs no labels", override, "allowedSourceNamespaces: {names: [x], selector: {matchLabels: {k: v}}}", in("x"), unreadable, admitted, []string{"x"}, []string{"x"}},
		{"a grant admits by itself, without Secrets", byTeam, anywhere, star, labelled, admitted, []string{"a-prod"}, nil},
		{"a grant is a ceiling even at home", byTeam, "", own, labelled, refused, nil, nil},
		{"both ways add up", allowed + ", " + byTeam, anywhere, star, labelled, admitted, []string{"a", "a-prod"}, []string{"a"}},
		{"override is only for allowed namespaces", "allowSourceNamespaceOverride: true, " + byTeam, anywhere, in("b-prod"), labelled, refused, nil, nil},
		{"grants do not mix", twoTiers, anywhere, star, labelled, admitted, []string{"*"}, []string{"a-prod"}},
		{"naming Secrets needs the opt-in there", twoTiers, anywhere, "{resources: [secrets], sourceNamespace: b-prod}", labelled, refused, nil, nil},
		{"nothing matches", override, "allowedSourceNamespaces: {selector: {matchLabels: {team: c}}}", star, labelled, "True/NoAdmittedSourceNamespaces", nil, nil},
		{"labels not listed yet", byTeam, anywhere, star, spoke.Namespaces{}, "Unknown/CheckingSourceNamespacePolicy", nil, nil},
		{"labels unreadable", override, teamA, in("a-prod"), unreadable, "False/SourceNamespacePolicyUnavailable", nil, nil},
	} {
		access, err := Admit(parse[v1alpha1.ClusterProvider](t, c.provider), tenant)
		require.NoError(t, err, c.why)
		d := access.WatchRule(parse[v1alpha1.WatchRule](t, "rules: ["+c.items+"]"),
			RuleContext{Target: parse[v1alpha1.GitTarget](t, c.target), Namespaces: c.namespaces})
		require.Equal(t, c.verdict, string(d.Status)+"/"+d.Reason, c.why)
		require.ElementsMatch(t, c.ordinary, visible(d, configMapType), c.why)
		require.ElementsMatch(t, c.sensitive, visible(d, secretType), c.why)
	}
}

func TestStaleLabelsKeepAScopeButResolveNoNewOne(t *testing.T) {
	access, err := Admit(parse[v1alpha1.ClusterProvider](t, "allowedNamespaces: {names: [a]}, allowSourceNamespaceOverride: true"), tenant)
	require.NoError(t, err)
	facts := RuleContext{
		Target:     parse[v1alpha1.GitTarget](t, "allowedSourceNamespaces: {selector: {matchLabels: {team: a}}}"),
		Namespaces: spoke.Namespaces{Labels: labelled.Labels, Err: errors.New("forbidden")},
	}
	rule := parse[v1alpha1.WatchRule](t, "rules: [{resources: [configmaps], sourceNamespace: '*'}]")
	require.Equal(t, metav1.ConditionFalse, access.WatchRule(rule, facts).Status)

	rule.Status.Conditions = []metav1.Condition{{Type: v1alpha1.SourceNamespaceAuthorizedCondition, Status: metav1.ConditionTrue}}
	kept := access.WatchRule(rule, facts)
	require.Equal(t, metav1.ConditionUnknown, kept.Status)
	require.Equal(t, []string{"a-prod"}, visible(kept, configMapType))

	rule.Generation++
	require.Empty(t, access.WatchRule(rule, facts).Selections)
}

func TestRoutesHaveOneVersionPerTypeAndHideTheHubsSecrets(t *testing.T) {
	all := spoke.Scope{All: true}
	view := View{HubNamespace: "hub", Selections: []Selection{
		{Rule: v1alpha1.ResourceRule{Resources: []string{"secrets", "widgets"}}, Namespaces: spoke.Only("a"), Sensitive: all},
		{Rule: v1alpha1.ResourceRule{Resources: []string{"widgets"}, APIVersions: []string{"v1"}}, Namespaces: spoke.Only("b")},
	}}
	routes := view.Routes(&spoke.Catalog{Types: []spoke.Type{configMapType, secretType, typeOf("x", "v2", "widgets"), typeOf("x", "v1", "widgets")}})

	require.Len(t, routes, 2)
	require.True(t, routes[0].Has("a"))
	require.False(t, routes[0].Has("hub"))
	require.Equal(t, "v2", routes[1].Type.Version)
	require.True(t, routes[1].Scope.Equal(spoke.Only("a", "b")))
}

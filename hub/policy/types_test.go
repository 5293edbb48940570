package policy

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke"
)

// viewOfItems returns the view through the items of a WatchRule, in the namespace shop.
func viewOfItems(t *testing.T, items string) (view View) {
	t.Helper()
	for _, item := range parse[v1alpha1.WatchRule](t, "rules: ["+items+"]").Spec.Rules {
		view.Selections = append(view.Selections, Selection{Rule: item.ResourceRule, Namespaces: spoke.Only("shop")})
	}
	return view
}

func TestARuleHasToNameTheTypesThatPeopleDoNotWrite(t *testing.T) {
	metrics, usage, polled := typeOf("metrics.k8s.io", "v1beta1", "pods"), typeOf("a.io", "v1", "usages"), typeOf("a.io", "v1", "gears")
	metrics.ReadOnly, metrics.Unwatchable, usage.ReadOnly, polled.Unwatchable = true, true, true, true
	reports := typeOf("reports.kyverno.io", "v1", "ephemeralreports")
	catalog := &spoke.Catalog{Types: []spoke.Type{typeOf("", "v1", "pods"), polled, usage, metrics, reports}}
	for items, want := range map[string][]string{
		"{resources: ['*']}":                               {"pods", "gears.a.io"},
		"{resources: ['*'], apiGroups: [metrics.k8s.io]}":  nil,
		"{resources: [pods]}":                              {"pods"},
		"{resources: [pods], apiGroups: [metrics.k8s.io]}": {"pods.metrics.k8s.io"},
		"{resources: [usages, ephemeralreports]}":          {"usages.a.io", "ephemeralreports.reports.kyverno.io"},
	} {
		view := viewOfItems(t, items)
		var watched []string
		for _, route := range view.Routes(catalog) {
			watched = append(watched, route.Type.String())
		}
		require.Equal(t, want, watched, items)
		require.Empty(t, view.Unresolved(catalog), items)
	}
	require.Len(t, viewOfItems(t, "{resources: [pods]}").Unresolved(&spoke.Catalog{Types: []spoke.Type{metrics}}), 1, "a name that selects nothing is explained")
}

func TestOnlyAFailedGroupThatMayHoldSelectedTypesCounts(t *testing.T) {
	catalog := &spoke.Catalog{Types: []spoke.Type{configMapType}, FailedGroups: []string{"a.io", "metrics.k8s.io"}}
	for items, want := range map[string][]string{
		"{resources: ['*']}": {"a.io"},
		"{resources: ['*'], exclude: [{apiGroups: [a.io]}]}": nil,
		"{resources: [configmaps]}":                          nil,
		"{resources: [gears]}":                               {"a.io"},
		"{resources: [pods], apiGroups: [metrics.k8s.io]}":   {"metrics.k8s.io"},
	} {
		require.ElementsMatch(t, want, viewOfItems(t, items).Undiscovered(catalog), items)
	}
}

func TestAnExcludedNamespaceDoesNotComeBackAsAProject(t *testing.T) {
	projects := typeOf("project.openshift.io", "v1", "projects")
	projects.Namespaced = false
	rule := v1alpha1.ResourceRule{Resources: []string{"*"}, Exclude: []v1alpha1.Exclusion{{Resources: []string{"namespaces"}}}}
	view := View{Selections: []Selection{{Rule: rule, ClusterScoped: true, Namespaces: everything}}}
	require.Empty(t, view.Routes(&spoke.Catalog{Types: []spoke.Type{spoke.NamespaceType, projects}}))
}

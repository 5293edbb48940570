package policy

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// namesOfOperations lists the operations in a set.
func namesOfOperations(set Operations) (names []spoke.WatchOperation) {
	for _, operation := range operations {
		if set.Has(operation) {
			names = append(names, operation)
		}
	}
	return names
}

func TestEachItemHasItsOwnOperations(t *testing.T) {
	item := func(label string, operations ...v1alpha1.Operation) Selection {
		selector := &metav1.LabelSelector{MatchLabels: map[string]string{label: "true"}}
		return Selection{
			Rule:       v1alpha1.ResourceRule{Resources: []string{"configmaps"}, Operations: operations, Selector: selector},
			Namespaces: spoke.Only("shop"),
		}
	}
	route := View{Selections: []Selection{item("all"), item("write", "CREATE", "UPDATE"), item("end", "UPDATE", "DELETE")}}.Route(configMapType)
	every := []spoke.WatchOperation{spoke.Create, spoke.Update, spoke.Delete}

	for name, tc := range map[string]struct {
		object spoke.Object
		want   []spoke.WatchOperation
	}{
		"an item without operations has them all": {spoke.Object{Namespace: "shop", Labels: labels.Set{"all": "true"}}, every},
		"another item's operations do not count":  {spoke.Object{Namespace: "shop", Labels: labels.Set{"write": "true"}}, every[:2]},
		"two matching items add up":               {spoke.Object{Namespace: "shop", Labels: labels.Set{"write": "true", "end": "true"}}, every},
		"no item matches the labels":              {spoke.Object{Namespace: "shop"}, nil},
		"no item covers the namespace":            {spoke.Object{Namespace: "bank", Labels: labels.Set{"all": "true"}}, nil},
		"a generated object is not selected":      {spoke.Object{Namespace: "shop", Labels: labels.Set{"all": "true"}, Origin: manifest.Origin{Generated: true}}, nil},
		"unless no controller can make it again": {
			spoke.Object{Namespace: "shop", Labels: labels.Set{"all": "true"}, Origin: manifest.Origin{Generated: true, Irreplaceable: true}}, every,
		},
	} {
		assert.Equal(t, tc.want, namesOfOperations(route.Selects(&tc.object)), name)
	}

	assert.Equal(t, []spoke.WatchOperation{spoke.Update}, namesOfOperations(route.OperationsIfDeselected(&spoke.Object{Namespace: "shop"})),
		"an object that has stopped matching gets only what every item allows")
	assert.Empty(t, namesOfOperations(route.OperationsIfDeselected(&spoke.Object{Namespace: "bank"})))
}

func TestAnExclusionNeedsAllOfItsListsToMatch(t *testing.T) {
	deployments := typeOf("apps", "v1", "deployments")
	for why, c := range map[string]struct {
		items    string
		t        spoke.Type
		selected bool
	}{
		"a whole type":           {"{resources: ['*'], exclude: [{resources: [configmaps]}]}", configMapType, false},
		"another type":           {"{resources: ['*'], exclude: [{resources: [configmaps]}]}", deployments, true},
		"a whole group":          {"{resources: ['*'], exclude: [{apiGroups: [apps]}]}", deployments, false},
		"a glob":                 {"{resources: ['*'], exclude: [{names: ['cache-[0-9]']}]}", configMapType, false},
		"a glob of another type": {"{resources: ['*'], exclude: [{apiGroups: [''], names: ['cache-*']}]}", deployments, true},
		"a negated range":        {"{resources: ['*'], exclude: [{names: ['cache-[!a-z]']}]}", configMapType, false},
		"a glob for a prefix":    {"{resources: ['*'], exclude: [{names: [cache]}]}", configMapType, true},
		"another item selects it": {
			"{resources: ['*'], exclude: [{names: ['cache-*']}]}, {resources: [configmaps]}", configMapType, true,
		},
	} {
		view := viewOfItems(t, c.items)
		assert.Equal(t, c.selected, view.Route(c.t).Selects(&spoke.Object{Namespace: "shop", Name: "cache-1"}) != 0, why)
	}
}

func TestANamespaceCountsAsDeletedOnlyIfTheListOfNamespacesLacksIt(t *testing.T) {
	const byLabel = "allowedSourceNamespaces: {selector: {matchLabels: {team: a}}}"
	access, err := Admit(parse[v1alpha1.ClusterProvider](t, "allowedNamespaces: {names: [a]}, allowSourceNamespaceOverride: true"), tenant)
	require.NoError(t, err)
	for why, c := range map[string]struct {
		target, name string
		namespaces   spoke.Namespaces
		deleted      bool
	}{
		"it is not listed":             {byLabel, "a-test", labelled, true},
		"it has only lost its label":   {byLabel, "b-prod", labelled, false},
		"no list has arrived":          {byLabel, "a-test", spoke.Namespaces{}, false},
		"the list is out of date":      {byLabel, "a-test", spoke.Namespaces{Labels: labelled.Labels, Err: errors.New("forbidden")}, false},
		"no label could have admitted": {"allowedSourceNamespaces: {names: [a-prod]}", "a-test", labelled, false},
	} {
		decision := access.WatchRule(parse[v1alpha1.WatchRule](t, "rules: [{resources: ['*'], sourceNamespace: '*'}]"),
			RuleContext{Target: parse[v1alpha1.GitTarget](t, c.target), Namespaces: c.namespaces})
		view, deleted := View{Selections: decision.Selections}.OfDeletedNamespace(c.name)
		assert.Equal(t, c.deleted, deleted, why)
		assert.Equal(t, c.deleted, view.Route(configMapType).Has(c.name), why)
	}
}

func TestAResourceThatMatchesNothingIsExplained(t *testing.T) {
	nodes := typeOf("", "v1", "nodes")
	nodes.Namespaced = false
	deployments := typeOf("apps", "v1", "deployments")
	catalog := &spoke.Catalog{Types: []spoke.Type{configMapType, deployments, nodes}}
	for name, tc := range map[string]struct {
		rule v1alpha1.ResourceRule
		// names is what the explanation has to point to.
		names string
	}{
		"a typo":                {v1alpha1.ResourceRule{Resources: []string{"confgmaps"}}, "configmaps"},
		"a singular":            {v1alpha1.ResourceRule{Resources: []string{"deployment"}}, "deployments"},
		"an unknown type":       {v1alpha1.ResourceRule{Resources: []string{"widgets"}}, "CRD"},
		"a cluster-scoped type": {v1alpha1.ResourceRule{Resources: []string{"nodes"}}, "ClusterWatchRule"},
		"the wrong group":       {v1alpha1.ResourceRule{Resources: []string{"deployments"}, APIGroups: []string{"batch"}}, `"apps"`},
		"the wrong version":     {v1alpha1.ResourceRule{Resources: []string{"deployments"}, APIVersions: []string{"v2"}}, "v1"},
	} {
		served := Selection{Rule: v1alpha1.ResourceRule{Resources: []string{"configmaps"}}}
		explanations := View{Selections: []Selection{served, {Rule: tc.rule}}}.Unresolved(catalog)
		require.Len(t, explanations, 1, name)
		assert.Contains(t, explanations[0], tc.names, name)
	}
}

func TestIncludeGeneratedDoesNotSelectWhatIsNeverMirrored(t *testing.T) {
	rule := v1alpha1.ResourceRule{Resources: []string{"configmaps"}, IncludeGenerated: true}
	route := View{Selections: []Selection{{Rule: rule, Namespaces: spoke.Only("shop")}}}.Route(configMapType)
	object := &spoke.Object{Namespace: "shop", Origin: manifest.Origin{Generated: true, Runtime: true}}
	require.Equal(t, AllOperations, route.Selects(object))
	object.NeverMirrored = true
	require.Zero(t, route.Selects(object))
	require.True(t, route.Obsoletes(object))
}

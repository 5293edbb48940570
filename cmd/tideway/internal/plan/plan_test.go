package plan

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/blueprint"
	"tideway.dev/tideway/spoke/apply"
	"tideway.dev/tideway/spoke/manifest"
)

func hidePassword(text string) string { return strings.ReplaceAll(text, "hunter2", "***") }

func TestSplitKindAndName(t *testing.T) {
	for name, c := range map[string]struct {
		argument string
		kinds    []string
	}{
		"a bare name may be of any kind":    {"shop", plannableKinds},
		"a kind in lower case":              {"blueprint/shop", []string{v1alpha1.BlueprintKind}},
		"a kind in the plural":              {"ModuleReleases/shop", []string{v1alpha1.ModuleReleaseKind}},
		"the short name of a Release":       {"twr/shop", []string{v1alpha1.ReleaseKind}},
		"a kind that has no plan fits none": {"gittarget/shop", nil},
	} {
		t.Run(name, func(t *testing.T) {
			kinds, objectName := splitKindAndName(c.argument)
			require.Equal(t, c.kinds, kinds)
			require.Equal(t, "shop", objectName)
		})
	}
}

func TestParseDocuments(t *testing.T) {
	for name, c := range map[string]struct {
		text  string
		kinds []string
		fails bool
	}{
		"each document is an object":        {text: "kind: A\n---\nkind: B", kinds: []string{"A", "B"}},
		"a List is replaced by its items":   {text: "{kind: List, items: [{kind: A}, {kind: B}]}", kinds: []string{"A", "B"}},
		"a key that is repeated is refused": {text: "kind: A\nkind: B", fails: true},
	} {
		t.Run(name, func(t *testing.T) {
			objects, err := parseDocuments([]byte(c.text))
			require.Equal(t, c.fails, err != nil)
			var kinds []string
			for _, object := range objects {
				kinds = append(kinds, object.GetKind())
			}
			require.Equal(t, c.kinds, kinds)
		})
	}
}

func TestDescribeChange(t *testing.T) {
	for name, c := range map[string]struct {
		before, after string
		secretive     bool
		fields        []string
	}{
		"changed, added and removed fields are listed": {
			before: `{"spec": {"a": 1, "b": 1, "same": 1}}`, after: `{"spec": {"a": 2, "c": 1, "same": 1}}`,
			fields: []string{"/spec/a", "/spec/b", "/spec/c"},
		},
		"a list counts as one field": {before: `{"a": [1, 2]}`, after: `{"a": [1, 3]}`, fields: []string{"/a"}},
		"the cluster's bookkeeping is left out": {
			before: `{"a": 1, "status": 1, "metadata": {"name": "x", "generation": 1}}`,
			after:  `{"a": 2, "status": 2, "metadata": {"name": "x", "generation": 2}}`,
			fields: []string{"/a"},
		},
		"an object with secret values has hidden names and no diff": {
			before: `{"hunter2": 1}`, after: `{"hunter2": 2}`, secretive: true, fields: []string{"/***"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			before, err := manifest.Decode([]byte(c.before))
			require.NoError(t, err)
			after, err := manifest.Decode([]byte(c.after))
			require.NoError(t, err)
			change := describeChange(apply.PlannedChange{Action: apply.Update, Before: before, After: after, MayHoldSecretValues: c.secretive}, hidePassword)
			require.Equal(t, c.fields, change.Fields)
			require.Equal(t, c.secretive, change.Diff == "")
		})
	}
}

func TestABlueprintsPlanListsEveryLayerButOnlyWhatChanges(t *testing.T) {
	layer := func(name string, action apply.Action) apply.PlannedChange {
		return apply.PlannedChange{ResourceID: apply.ResourceID{Kind: "Kustomization", Name: name}, Action: action}
	}
	var plan ClusterPlan
	plan.addSteps(blueprint.PlatformDryRun{Hide: hidePassword, Steps: []blueprint.DryRunStep{
		{PlannedChange: layer("stays", ""), IsLayer: true},
		{PlannedChange: layer("old", apply.Prune), IsLayer: true, DependsOn: []string{"stays"}, Objects: []apply.ResourceID{{Kind: "Job", Name: "hunter2"}}},
	}})
	require.Equal(t, []ReportedLayer{{Name: "stays"}, {Name: "old", DependsOn: []string{"stays"}, Action: apply.Prune}}, plan.Layers)
	require.Equal(t, []ReportedChange{
		{Action: apply.Prune, Object: "Kustomization/old"},
		{Action: apply.Prune, Object: "Job/***", Layer: "old"},
	}, plan.Changes)
}

func TestAnObjectThatMayBeNamedAfterAnEarlierSecretValueIsHidden(t *testing.T) {
	pruned := func(name string) apply.PlannedChange {
		return apply.PlannedChange{ResourceID: apply.ResourceID{Kind: "Job", Name: name}, Action: apply.Prune, MayHoldSecretValues: true}
	}
	var plan ClusterPlan
	plan.addChanges([]apply.PlannedChange{pruned("plain"), pruned("hunter1")}, []string{"Job/plain", "Job/(hidden)"}, hidePassword)
	require.Equal(t, []ReportedChange{{Action: apply.Prune, Object: "Job/plain"}, {Action: apply.Prune, Object: "Job/(hidden)"}}, plan.Changes)
}

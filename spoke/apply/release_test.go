package apply

import (
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"tideway.dev/tideway/api/v1alpha1"
)

func TestNormalize(t *testing.T) {
	const owned = "metadata: {annotations: {" + v1alpha1.ReleaseAnnotation + ": ModuleRelease/team/shop}}"
	for why, c := range map[string]struct{ object, want string }{
		"the owner is added and the status dropped": {"apiVersion: v1, kind: Pod, status: {a: 1}", "apiVersion: v1, kind: Pod, " + owned},
		"null annotations count as none": {
			"apiVersion: v1, kind: Pod, metadata: {annotations: null}", "apiVersion: v1, kind: Pod, " + owned,
		},
		"stringData overrides data": {
			"apiVersion: v1, kind: Secret, stringData: {a: b}, data: {a: eA==, c: eA==}",
			"apiVersion: v1, kind: Secret, data: {a: Yg==, c: eA==}, " + owned,
		},
		"a malformed apiVersion is refused": {object: "apiVersion: a/b/c, kind: Pod"},
		"an action with another value": {
			object: "apiVersion: v1, kind: Pod, metadata: {annotations: {action.timoni.sh/force: always}}",
		},
		"an action that is no string is refused": {object: "apiVersion: v1, kind: Pod, metadata: {annotations: {action.timoni.sh/wait: {a: b}}}"},
		"a number in stringData is refused":      {object: "apiVersion: v1, kind: Secret, stringData: {a: 1}"},
		"a list of annotations is refused":       {object: "apiVersion: v1, kind: Pod, metadata: {annotations: [a]}"},
	} {
		object := parseObject(t, "{"+c.object+"}")
		err := normalize(object, shop)
		if c.want == "" {
			require.Error(t, err, why)
			continue
		}
		require.NoError(t, err, why)
		require.Equal(t, parseObject(t, "{"+c.want+"}"), object, why)
	}
}

func TestAnErrorHidesARenderedSecretAndKeepsItsCause(t *testing.T) {
	steps, err := decodeSteps(releaseOf(t, "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {key: wombat}}"), shop)
	require.NoError(t, err)
	run := &releaseRun{secrets: secretValuesIn(steps[0])}
	err = run.explain(v1alpha1.ApplyFailedReason, "apply", steps[0][0].ResourceID, invalid(field.Forbidden(field.NewPath("data"), "wombat d29tYmF0")))
	require.NotRegexp(t, "wombat|d29tYmF0", err.Error())
	require.Equal(t, v1alpha1.ApplyFailedReason, reasonOf(err))
	require.True(t, apierrors.IsInvalid(err))
}

func TestContainsFields(t *testing.T) {
	for why, c := range map[string]struct {
		live, desired string
		want          bool
	}{
		"defaults are no difference":      {"{a: 1, b: 2}", "{a: 1}", true},
		"nor are defaults in a list item": {"{a: [{b: 1, c: 2}]}", "{a: [{b: 1}]}", true},
		"a value differs":                 {"{a: {b: 1}}", "{a: {b: 2}}", false},
		"a field is missing":              {"{b: 1}", "{a: 1}", false},
		"a list has one item more":        {"{a: [1, 2]}", "{a: [1]}", false},
		"a list is in another order":      {"{a: [1, 2]}", "{a: [2, 1]}", false},
	} {
		require.Equal(t, c.want, containsFields(parseObject(t, c.live).Object, parseObject(t, c.desired).Object), why)
	}
}

func TestAnInventoryClientAppliesOnlyWhatDiffersAndKeepsItsState(t *testing.T) {
	cluster := newFakeCluster()
	for _, c := range []struct {
		why, data, state string
		writes           int
	}{
		{why: "a missing object is created", data: "a: b, c: d", writes: 1},
		{why: "an equal object is left alone", data: "a: b, c: d", state: "saved"},
		{why: "a dropped field is a difference", data: "a: b", state: "saved", writes: 1},
	} {
		objects, err := cluster.open(t, shop).InventoryClient(t.Context(), nil)
		require.NoError(t, err)
		require.Equal(t, c.state, objects.State(), c.why)
		desired := parseObject(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: prod, name: a}, data: {"+c.data+"}}")
		claim, err := objects.Claim(t.Context(), desired)
		require.NoError(t, err)
		require.NoError(t, objects.Apply(t.Context(), claim))
		require.NoError(t, objects.Save(t.Context(), "saved"))
		require.Len(t, cluster.writes, c.writes, c.why)
		require.Equal(t, []Ref{RefOf(desired)}, objects.Tracked(), c.why)
	}
}

func TestAFailedReadOfAnotherOwnersInventoryGivesNoObjectAway(t *testing.T) {
	cluster := newFakeCluster()
	cluster.mustSync(t, shop, releaseOf(t, configMap("a", "1")+configMap("b", "1")))
	objects, err := cluster.open(t, Owner{Kind: "Blueprint", Namespace: "team", Name: "base"}).InventoryClient(t.Context(), nil)
	require.NoError(t, err)
	claim := func(name string) error {
		_, err := objects.Claim(t.Context(), parseObject(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: prod, name: "+name+"}}"))
		return err
	}

	cluster.failing = []string{"/api/v1/namespaces/" + v1alpha1.InventoryNamespace + "/configmaps/" + shop.InventoryName()}
	require.Equal(t, v1alpha1.InventoryFailedReason, reasonOf(claim("a")))

	cluster.failing = nil
	require.Equal(t, v1alpha1.OwnershipConflictReason, reasonOf(claim("b")))
}

package manifest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
)

// annotatedBy returns an entry of managedFields that owns annotations.
func annotatedBy(manager string, keys ...string) Value {
	owned := Fields{}
	for _, key := range keys {
		owned["f:"+key] = Fields{}
	}
	return Fields{"manager": manager, "operation": "Update", "apiVersion": "v1", "time": heldAt, "fieldsV1": Fields{"f:metadata": Fields{"f:annotations": owned}}}
}

func hotfixedConfigMap(annotations Fields, entries ...Value) Fields {
	hotfix := Fields{
		"manager": "kubectl-patch", "operation": "Update", "apiVersion": "v1", "time": "2030-01-01T00:00:00Z",
		"fieldsV1": Fields{"f:data": Fields{"f:key": Fields{}}},
	}
	return Fields{"apiVersion": "v1", "kind": "ConfigMap", "data": Fields{"key": "fixed"}, "metadata": Fields{
		"name": "web", "annotations": annotations, "managedFields": append(List{hotfix}, entries...),
	}}
}

const heldAt = "2030-01-01T00:00:01Z"

func heldAnnotations() Fields {
	return Fields{
		ReconcileDisabled.Key: "disabled", v1alpha1.HoldThroughAnnotation: ReconcileDisabled.Key,
		v1alpha1.HeldByAnnotation: `{"shop/east":"2030-01-01T01:00:00Z"}`, v1alpha1.HoldUntilAnnotation: "2030-01-01T01:00:00Z",
	}
}

func TestAHoldChangesNeitherTheManifestNorItsRecordNorItsWriters(t *testing.T) {
	plain := hotfixedConfigMap(Fields{})
	held := hotfixedConfigMap(heldAnnotations(), annotatedBy(v1alpha1.HoldManager, append([]string{ReconcileDisabled.Key}, HoldAnnotations...)...))
	wantFacts, wantRecord := Sanitize(plain, nil, nil)
	facts, record := Sanitize(held, nil, nil)
	require.Equal(t, plain, held)
	wantFacts.HasHold = true
	require.Equal(t, wantFacts, facts)
	require.Equal(t, wantRecord, record)
}

func TestWhoseAnnotationDisablesFlux(t *testing.T) {
	key := ReconcileDisabled.Key
	byHold := annotatedBy(v1alpha1.HoldManager, append([]string{key}, HoldAnnotations...)...)
	applied := heldAnnotations()
	applied[LastAppliedAnnotation] = `{"metadata":{"annotations":{"` + key + `":"disabled"}}}`
	for why, c := range map[string]struct {
		object    Fields
		byAPerson bool
	}{
		"there is no hold":                   {hotfixedConfigMap(Fields{key: "disabled"}, annotatedBy("kubectl-annotate", key)), true},
		"a server-side apply has set it too": {hotfixedConfigMap(heldAnnotations(), byHold, annotatedBy("kubectl", key)), true},
		"a client-side apply has set it too": {hotfixedConfigMap(applied, byHold), true},
		"no field manager is known":          {hotfixedConfigMap(heldAnnotations()), false},
		"only the switch of a hold is left":  {hotfixedConfigMap(Fields{key: "disabled"}, annotatedBy(v1alpha1.HoldManager, key)), false},
		"a rollback has copied a hold": {
			hotfixedConfigMap(heldAnnotations(), annotatedBy("kubectl-rollout", key, v1alpha1.HoldThroughAnnotation)), false,
		},
	} {
		Sanitize(c.object, nil, nil)
		require.Equal(t, c.byAPerson, ReconcileDisabled.IsOn(c.object), why)
		require.Nil(t, Get[Value](c.object, "metadata", "annotations", v1alpha1.HeldByAnnotation), why)
	}
}

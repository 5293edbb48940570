package mirror

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

func TestVariablesAreReadOnlyFromConfigMapsThatPolicyAdmits(t *testing.T) {
	from := &spoke.PostBuild{SubstituteFrom: []spoke.VariableSource{{Kind: "ConfigMap", Name: "values"}, {Kind: "Secret", Name: "passwords"}}}
	appliers := folder.Appliers{ApplyFolder: true, All: []spoke.Applier{
		{ID: manifest.Identity{Namespace: "shop"}, PostBuild: from}, {ID: manifest.Identity{Namespace: "flux-system"}, PostBuild: from},
	}}
	view := policy.View{Admitted: spoke.Only("shop")}
	got := wantedConfigMaps(appliers, view)
	require.Equal(t, sets.New(configMapIdentity(&spoke.Object{Namespace: "shop", Name: "values"})), got)
	require.Empty(t, wantedConfigMaps(folder.Appliers{All: appliers.All}, view), "nothing applies the folder")
	view.Sensitive = policy.SensitiveTypes{{Resource: "configmaps"}}
	require.Empty(t, wantedConfigMaps(appliers, view))
}

func TestAConfigMapIsKnownFromItsListUntilItIsForbidden(t *testing.T) {
	values := &spoke.Object{Namespace: "shop", Name: "values", YAML: spoke.NewText([]byte("data: {TAG: v1}\n"))}
	id, missing := configMapIdentity(values), configMapIdentity(&spoke.Object{Namespace: "shop", Name: "missing"})
	var w variableWatch
	require.True(t, w.want(sets.New(id, missing), &spoke.Cluster{}, time.Now()))
	require.True(t, w.blocksPlans())
	require.Empty(t, w.data())

	w.put(values)
	known := folder.ConfigMapData{id: {"TAG": "v1"}, missing: {}}
	for _, state := range []spoke.StreamState{{Live: spoke.Only("shop")}, {Errors: map[string]error{"shop": errors.New("timeout")}}} {
		w.setState(state)
		require.False(t, w.blocksPlans())
		require.Equal(t, known, w.data())
	}
	w.setState(spoke.StreamState{Errors: map[string]error{"shop": apierrors.NewForbidden(configMapType.GroupResource(), "", errors.New("no"))}})
	require.Empty(t, w.data())
}

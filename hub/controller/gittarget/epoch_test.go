package gittarget

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"tideway.dev/tideway/api/v1alpha1"
)

func TestAwaitsFleetTarget(t *testing.T) {
	scheme := runtime.NewScheme()
	require.NoError(t, v1alpha1.AddToScheme(scheme))
	for name, tc := range map[string]struct {
		parent, selects string
		observed        int64
		want            bool
	}{
		"the target has no FleetTarget":   {"", "prod", 1, false},
		"the spec is passed on":           {"all", "prod", 2, false},
		"the spec is not passed on yet":   {"all", "prod", 1, true},
		"the FleetTarget is deleted":      {"deleted", "prod", 2, true},
		"the cluster is no more selected": {"all", "test", 2, true},
		"the selector does not parse":     {"all", "not a label", 2, false},
	} {
		fleet := &v1alpha1.FleetTarget{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "all", Generation: 2}}
		fleet.Spec.ClusterSelector = metav1.LabelSelector{MatchLabels: map[string]string{"stage": tc.selects}}
		fleet.Status.ObservedGeneration = tc.observed
		target := &v1alpha1.GitTarget{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Labels: map[string]string{v1alpha1.FleetTargetLabel: tc.parent}}}
		provider := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: "east", Labels: map[string]string{"stage": "prod"}}}

		awaits, err := awaitsFleetTarget(t.Context(), fake.NewClientBuilder().WithScheme(scheme).WithObjects(fleet).Build(), target, provider)
		require.NoError(t, err, name)
		assert.Equal(t, tc.want, awaits, name)
	}
}

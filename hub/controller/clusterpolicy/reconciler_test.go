package clusterpolicy

import (
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
)

func TestSetStatus(t *testing.T) {
	prod := map[string]string{"env": "prod"}
	providers := []v1alpha1.ClusterProvider{{ObjectMeta: metav1.ObjectMeta{Labels: prod}}, {}}
	broken := metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "env", Operator: "In"}}}
	for name, tc := range map[string]struct {
		spec     v1alpha1.ClusterPolicySpec
		clusters int32
		reason   string
	}{
		"an empty selector applies to all":   {v1alpha1.ClusterPolicySpec{}, 2, meta.SucceededReason},
		"labels narrow the clusters":         {v1alpha1.ClusterPolicySpec{ClusterSelector: metav1.LabelSelector{MatchLabels: prod}}, 1, meta.SucceededReason},
		"a suspended policy applies to none": {v1alpha1.ClusterPolicySpec{Suspend: true}, 0, meta.SuspendedReason},
		"a broken selector applies to none":  {v1alpha1.ClusterPolicySpec{ClusterSelector: broken}, 0, v1alpha1.InvalidSelectorReason},
	} {
		object := &v1alpha1.ClusterPolicy{Spec: tc.spec, Status: v1alpha1.ClusterPolicyStatus{Clusters: 9}}
		setStatus(object, providers)
		assert.Equal(t, tc.clusters, object.Status.Clusters, name)
		assert.Equal(t, tc.reason, conditions.GetReason(object, meta.ReadyCondition), name)
	}
}

package overview

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/shard"
)

func TestEachRolloutIsExportedByItsOwnShard(t *testing.T) {
	waiting := &v1alpha1.BundleRelease{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "waiting"}}
	waiting.Status.Conditions = []metav1.Condition{notReady(v1alpha1.ApprovalRequiredReason)}
	waiting.Status.Blocked = []v1alpha1.Blockage{{Reason: v1alpha1.ApprovalRequiredReason}}
	suspended := waiting.DeepCopy()
	suspended.Name, suspended.Spec.Suspend = "suspended", true
	unfetched := &v1alpha1.BundleRelease{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "unfetched"}}
	unfetched.Status.Conditions = []metav1.Condition{notReady(v1alpha1.FetchFailedReason)}

	rolledBack := &v1alpha1.Blueprint{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "edge"}}
	rolledBack.Spec.ClusterSelector = &metav1.LabelSelector{}
	withdrawn := v1alpha1.RevisionOutcome{Withdrawn: &v1alpha1.Withdrawal{Reason: v1alpha1.RolledBackReason}}
	rolledBack.Status.Rollout = &v1alpha1.RolloutStatus{Revision: "b", Revisions: []v1alpha1.Revision{{ID: "b", RevisionOutcome: withdrawn}}}

	blocked := &v1alpha1.Wavefront{ObjectMeta: metav1.ObjectMeta{Name: "apps", Labels: map[string]string{v1alpha1.ShardLabel: "eu"}}}
	blocked.Status.Blocked = []v1alpha1.Blockage{{Reason: v1alpha1.NodeFailedReason}}
	hub := hubWith(t, waiting, suspended, unfetched, rolledBack, blocked)

	for name, want := range map[shard.Name][]string{
		shard.Default: {"awaiting_approval BundleRelease waiting shop", "failing BundleRelease unfetched shop", "rolled_back Blueprint edge shop"},
		"eu":          {"blocked Wavefront apps"},
	} {
		registry := prometheus.NewPedanticRegistry()
		registry.MustRegister(Metrics{Cache: hub, Shard: name, IsLeader: func() bool { return true }})
		families, err := registry.Gather()
		require.NoError(t, err)
		var raised []string
		for _, family := range families {
			for _, metric := range family.GetMetric() {
				series, isRollout := strings.CutPrefix(family.GetName(), "tideway_rollout_")
				for _, label := range metric.GetLabel() {
					series += " " + label.GetValue()
				}
				if isRollout && metric.GetGauge().GetValue() > 0 {
					raised = append(raised, strings.TrimSpace(series))
				}
			}
		}
		require.Equal(t, want, raised)
	}
}

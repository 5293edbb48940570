package watchrule

import (
	"errors"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/mirror/source"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

var configMaps = spoke.Type{
	GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, Kind: "ConfigMap", Namespaced: true,
}

func newWatchRule() anyRule {
	rule := &v1alpha1.WatchRule{ObjectMeta: metav1.ObjectMeta{Namespace: "team"}}
	return anyRule{Conditioned: rule, status: &rule.Status}
}

func newClusterWatchRule() anyRule {
	rule := &v1alpha1.ClusterWatchRule{}
	return anyRule{Conditioned: rule, status: &rule.Status}
}

// inEffect returns the observation for a rule whose ConfigMaps are being mirrored.
func inEffect() observation {
	selections := []policy.Selection{{Rule: v1alpha1.ResourceRule{Resources: []string{"configmaps"}}, Namespaces: spoke.Only("shop")}}
	seen := observation{
		target:   &v1alpha1.GitTarget{},
		decision: policy.Decision{Status: metav1.ConditionTrue, Reason: "Allowed", Selections: selections},
		view:     policy.View{Selections: selections},
		catalog:  &spoke.Catalog{Types: []spoke.Type{configMaps}},
	}
	status.Ready(seen.target, "")
	withStream(mirror.StreamStatus{})(&seen)
	return seen
}

func withStream(stream mirror.StreamStatus) func(*observation) {
	stream.Scope = spoke.Only("shop")
	return func(o *observation) {
		o.mirrored.Streams = map[schema.GroupResource]mirror.StreamStatus{configMaps.GroupResource(): stream}
	}
}

func withDecision(authorized metav1.ConditionStatus, reason string) func(*observation) {
	return func(o *observation) { o.decision = policy.Decision{Status: authorized, Reason: reason} }
}

func TestTheReadinessOfARule(t *testing.T) {
	for why, c := range map[string]struct {
		edit      func(*observation)
		suspended bool

		reason           string
		stalled, streams bool
	}{
		"in effect":                    {reason: meta.SucceededReason, streams: true},
		"suspended":                    {suspended: true, reason: meta.SuspendedReason},
		"the cluster has not answered": {edit: func(o *observation) { o.catalog = nil }, reason: meta.ProgressingReason},
		"a snapshot is under way":      {edit: withStream(mirror.StreamStatus{Replaying: true}), reason: meta.ProgressingReason, streams: true},
		"a namespace cannot be read": {
			edit: withStream(mirror.StreamStatus{Blocked: map[string]error{"shop": errors.New("timeout")}}), reason: v1alpha1.StreamsBlockedReason, streams: true,
		},
		"the resource is not served": {
			edit: func(o *observation) { o.catalog = &spoke.Catalog{} }, reason: v1alpha1.UnresolvedResourcesReason, streams: true,
		},
		"a selector does not parse": {
			edit:   func(o *observation) { o.decision.Invalid = errors.New("bad selector") },
			reason: v1alpha1.InvalidSelectorReason, stalled: true, streams: true,
		},
		"policy refuses the rule": {
			edit:   withDecision(metav1.ConditionFalse, v1alpha1.SourceNamespaceNotAllowedReason),
			reason: v1alpha1.SourceNamespaceNotAllowedReason, stalled: true,
		},
		"policy cannot read the namespaces at present": {
			edit:   withDecision(metav1.ConditionFalse, v1alpha1.SourceNamespacePolicyUnavailableReason),
			reason: v1alpha1.SourceNamespacePolicyUnavailableReason,
		},
		"policy has not decided": {
			edit: withDecision(metav1.ConditionUnknown, v1alpha1.CheckingSourceNamespacePolicyReason), reason: meta.ProgressingReason,
		},
		"the target is stalled": {
			edit: func(o *observation) {
				status.Stalled(o.target, problem.New(v1alpha1.TargetConflictReason, "conflict"))
				status.False(o.target, v1alpha1.StreamsRunningCondition, problem.New(v1alpha1.NotMirroringReason, "not mirroring"))
			},
			reason: v1alpha1.TargetConflictReason, stalled: true,
		},
	} {
		t.Run(why, func(t *testing.T) {
			rule := newWatchRule()
			setStatus(rule, inEffect())

			seen := inEffect()
			if c.edit != nil {
				c.edit(&seen)
			}
			rule.suspended = c.suspended
			setStatus(rule, seen)
			require.Equal(t, c.reason, conditions.GetReason(rule, meta.ReadyCondition))
			require.Equal(t, c.stalled, conditions.IsStalled(rule))
			require.Equal(t, c.streams, rule.status.Streams != nil)
		})
	}
}

func TestTheDecisionOnARuleWhoseTargetMayNotUseItsCluster(t *testing.T) {
	for why, c := range map[string]struct {
		rule         anyRule
		denied, want string
	}{
		"the provider may yet be created": {
			newWatchRule(), v1alpha1.ClusterProviderNotFoundReason, v1alpha1.CheckingSourceNamespacePolicyReason,
		},
		"a WatchRule is refused": {newWatchRule(), v1alpha1.NamespaceNotAuthorizedReason, v1alpha1.SourceNamespaceNotAllowedReason},
		"a ClusterWatchRule is refused": {
			newClusterWatchRule(), v1alpha1.NamespaceNotAuthorizedReason, v1alpha1.GitTargetNamespaceNotAuthorizedReason,
		},
	} {
		decision := decide(c.rule, source.TargetCluster{Denied: problem.New(c.denied, "denied")})
		require.Equal(t, c.want, decision.Reason, why)
		require.Empty(t, decision.Selections, why)
	}
}

func TestARuleWaitsForAMissingTarget(t *testing.T) {
	for _, rule := range []anyRule{newWatchRule(), newClusterWatchRule()} {
		setStatus(rule, inEffect())
		setTargetMissing(rule, client.ObjectKey{Name: "main"})
		require.Equal(t, v1alpha1.GitTargetNotFoundReason, conditions.GetReason(rule, meta.ReadyCondition))
		require.True(t, conditions.IsReconciling(rule))
		require.Nil(t, rule.status.Streams)
		require.Equal(t, rule.namespaced(), conditions.Has(rule, v1alpha1.SourceNamespaceAuthorizedCondition))
	}
}

package watchrule

import (
	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/mirror/source"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

// notInEffect is the message of the conditions that say nothing while a rule selects nothing, or its target is not mirroring.
const notInEffect = "the rule is not in effect: its Ready condition says why"

// anyRule is a WatchRule or a ClusterWatchRule.
type anyRule struct {
	status.Conditioned
	status    *v1alpha1.RuleStatus
	suspended bool
}

// namespaced is true for a WatchRule, and false for a ClusterWatchRule.
func (r anyRule) namespaced() bool { return r.GetNamespace() != "" }

// observation is everything that the status of a rule with an existing GitTarget is derived from.
type observation struct {
	target *v1alpha1.GitTarget
	// provider is nil if the target may not use its cluster.
	provider *v1alpha1.ClusterProvider
	// decision is what policy lets the rule select, and view is what the target sees through this rule alone.
	decision policy.Decision
	view     policy.View
	// catalog is the types that the cluster serves. It is nil until the cluster has answered.
	catalog *spoke.Catalog
	// mirrored is zero if the target's mirror is not running.
	mirrored mirror.Status
}

// decide returns what policy lets a rule select on its target's cluster.
func decide(rule anyRule, cluster source.TargetCluster) policy.Decision {
	if cluster.Denied == nil {
		return cluster.Decide(rule.Conditioned)
	}
	if cluster.Denied.Reason == v1alpha1.ClusterProviderNotFoundReason {
		return undecided(cluster.Denied.Message)
	}
	reason := v1alpha1.GitTargetNamespaceNotAuthorizedReason
	if rule.namespaced() {
		reason = v1alpha1.SourceNamespaceNotAllowedReason
	}
	return policy.Decision{Status: metav1.ConditionFalse, Reason: reason, Message: cluster.Denied.Message}
}

// undecided returns the decision for a rule on which policy cannot decide yet.
func undecided(message string) policy.Decision {
	return policy.Decision{Status: metav1.ConditionUnknown, Reason: v1alpha1.CheckingSourceNamespacePolicyReason, Message: message}
}

// setTargetMissing sets the status of a rule whose GitTarget does not exist.
func setTargetMissing(rule anyRule, target client.ObjectKey) {
	missing := problem.New(v1alpha1.GitTargetNotFoundReason, "GitTarget %s does not exist: create it, or correct spec.targetRef", target)
	status.False(rule, v1alpha1.GitTargetReadyCondition, missing)
	setAuthorized(rule, undecided("waiting for the GitTarget"))
	setNotInEffect(rule)
	if rule.suspended {
		status.Suspended(rule)
	} else {
		status.Retrying(rule, missing)
	}
}

// setStatus sets the status of a rule whose GitTarget exists.
func setStatus(rule anyRule, seen observation) {
	status.CopyCondition(rule, v1alpha1.GitTargetReadyCondition, seen.target, "GitTarget", meta.ReadyCondition)
	setAuthorized(rule, seen.decision)
	if seen.catalog != nil && len(seen.decision.Selections) > 0 && !rule.suspended {
		setResolved(rule, seen)
		setStreams(rule, seen)
	} else {
		setNotInEffect(rule)
	}
	setReady(rule, seen)
}

// setAuthorized sets SourceNamespaceAuthorized, which only a WatchRule has.
func setAuthorized(rule anyRule, decision policy.Decision) {
	if rule.namespaced() {
		status.Set(rule, v1alpha1.SourceNamespaceAuthorizedCondition, decision.Status, decision.Reason, decision.Message)
	}
}

// setResolved reports whether the cluster serves every resource that the rule names.
func setResolved(rule anyRule, seen observation) {
	const condition = v1alpha1.ResourcesResolvedCondition
	if unresolved := seen.view.Unresolved(seen.catalog); len(unresolved) > 0 {
		status.False(rule, condition, problem.New(v1alpha1.UnresolvedResourcesReason, "%s", phrase.List(unresolved, "; ")))
	} else {
		status.Set(rule, condition, metav1.ConditionTrue, v1alpha1.ResolvedReason, "the cluster serves every resource")
	}
}

func setStreams(rule anyRule, seen observation) {
	if conditions.GetReason(seen.target, v1alpha1.StreamsRunningCondition) == v1alpha1.NotMirroringReason {
		setNoStreams(rule)
	} else {
		rule.status.Streams = source.SetStreams(rule, seen.provider, seen.view, seen.catalog, seen.mirrored)
	}
}

func setNotInEffect(rule anyRule) {
	status.Set(rule, v1alpha1.ResourcesResolvedCondition, metav1.ConditionUnknown, v1alpha1.NotMirroringReason, notInEffect)
	setNoStreams(rule)
}

func setNoStreams(rule anyRule) {
	rule.status.Streams = nil
	status.False(rule, v1alpha1.StreamsRunningCondition, problem.New(v1alpha1.NotMirroringReason, notInEffect))
}

// setReady derives Ready from the conditions that are already set. A fault of the rule itself comes before a fault of its target.
func setReady(rule anyRule, seen observation) {
	decision := seen.decision
	streams := rule.status.Streams
	switch {
	case rule.suspended:
		status.Suspended(rule)
	case decision.Reason == v1alpha1.SourceNamespacePolicyUnavailableReason:
		status.Retrying(rule, problem.New(decision.Reason, "%s", decision.Message))
	case decision.Status == metav1.ConditionFalse:
		status.Stalled(rule, problem.New(decision.Reason, "%s", decision.Message))
	case decision.Invalid != nil:
		status.Stalled(rule, problem.From(decision.Invalid, v1alpha1.InvalidSelectorReason))
	case conditions.IsFalse(rule, v1alpha1.ResourcesResolvedCondition):
		status.SetReadyFrom(rule, v1alpha1.ResourcesResolvedCondition, false)
	case !conditions.IsReady(seen.target):
		status.SetReadyFrom(rule, v1alpha1.GitTargetReadyCondition, conditions.IsStalled(seen.target))
	case decision.Status == metav1.ConditionUnknown:
		status.Progressing(rule, decision.Message)
	case streams == nil:
		status.Progressing(rule, "waiting for the cluster")
	case streams.Blocked > 0:
		status.SetReadyFrom(rule, v1alpha1.StreamsRunningCondition, false)
	case streams.Replaying > 0:
		status.Progressing(rule, conditions.GetMessage(rule, v1alpha1.StreamsRunningCondition))
	default:
		status.Ready(rule, decision.Message)
	}
}

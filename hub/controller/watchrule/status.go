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
)

func (r anyRule) namespaced() bool { return r.GetNamespace() != "" }

func (r anyRule) setOrphaned(target client.ObjectKey) {
	missing := problem.New(v1alpha1.GitTargetNotFoundReason, "GitTarget %s does not exist: create it, or correct spec.targetRef", target)
	status.False(r, v1alpha1.GitTargetReadyCondition, missing)
	r.setAuthorized(undecided("waiting for the GitTarget"))
	r.setIdle()
	if r.suspended {
		status.Suspended(r)
	} else {
		status.Retrying(r, missing)
	}
}

// setStatus reports whether every resource that the rule names is served.
func (r anyRule) setStatus(target *v1alpha1.GitTarget, seen source.TargetCluster, running mirror.Status) bool {
	status.CopyCondition(r, v1alpha1.GitTargetReadyCondition, target, "GitTarget", meta.ReadyCondition)
	decision := r.decide(seen)
	r.setAuthorized(decision)

	var unresolved []string
	if view := seen.View(decision.Selections); seen.Catalog != nil && len(decision.Selections) > 0 && !r.suspended {
		unresolved = view.Unresolved(seen.Catalog)
		if len(unresolved) > 0 {
			status.False(r, v1alpha1.ResourcesResolvedCondition, problem.New(v1alpha1.UnresolvedResourcesReason, "%s", phrase.List(unresolved, "; ")))
		} else {
			status.Set(r, v1alpha1.ResourcesResolvedCondition, metav1.ConditionTrue, v1alpha1.ResolvedReason, "the cluster serves every resource")
		}
		if conditions.GetReason(target, v1alpha1.StreamsRunningCondition) == v1alpha1.NotMirroringReason {
			r.setNoStreams()
		} else {
			r.status.Streams = source.SetStreams(r, view, seen.Catalog, running)
		}
	} else {
		r.setIdle()
	}

	switch refusal := problem.New(decision.Reason, "%s", decision.Message); {
	case r.suspended:
		status.Suspended(r)
	case decision.Reason == v1alpha1.SourceNamespacePolicyUnavailableReason:
		status.Retrying(r, refusal)
	case decision.Status == metav1.ConditionFalse:
		status.Stalled(r, refusal)
	case decision.Invalid != nil:
		status.Stalled(r, problem.From(decision.Invalid, v1alpha1.InvalidSelectorReason))
	case len(unresolved) > 0:
		status.SetReadyFrom(r, v1alpha1.ResourcesResolvedCondition, false)
	case !conditions.IsReady(target):
		status.SetReadyFrom(r, v1alpha1.GitTargetReadyCondition, conditions.IsStalled(target))
	case decision.Status == metav1.ConditionUnknown:
		status.Progressing(r, decision.Message)
	case r.status.Streams == nil:
		status.Progressing(r, "waiting for the cluster")
	case r.status.Streams.Blocked > 0:
		status.SetReadyFrom(r, v1alpha1.StreamsRunningCondition, false)
	case r.status.Streams.Replaying > 0:
		status.Progressing(r, conditions.GetMessage(r, v1alpha1.StreamsRunningCondition))
	default:
		status.Ready(r, decision.Message)
	}
	return len(unresolved) == 0
}

func (r anyRule) decide(seen source.TargetCluster) policy.Decision {
	switch {
	case seen.Denied == nil:
		return seen.Decide(r.Object)
	case seen.Denied.Reason == v1alpha1.ClusterProviderNotFoundReason:
		return undecided(seen.Denied.Message)
	case r.namespaced():
		return policy.Decision{Status: metav1.ConditionFalse, Reason: v1alpha1.SourceNamespaceNotAllowedReason, Message: seen.Denied.Message}
	default:
		return policy.Decision{Status: metav1.ConditionFalse, Reason: v1alpha1.GitTargetNamespaceNotAuthorizedReason, Message: seen.Denied.Message}
	}
}

func undecided(message string) policy.Decision {
	return policy.Decision{Status: metav1.ConditionUnknown, Reason: v1alpha1.CheckingSourceNamespacePolicyReason, Message: message}
}

func (r anyRule) setAuthorized(decision policy.Decision) {
	if r.namespaced() {
		status.Set(r, v1alpha1.SourceNamespaceAuthorizedCondition, decision.Status, decision.Reason, decision.Message)
	}
}

const notInEffect = "the rule is not in effect: its Ready condition says why"

func (r anyRule) setIdle() {
	status.Set(r, v1alpha1.ResourcesResolvedCondition, metav1.ConditionUnknown, v1alpha1.NotMirroringReason, notInEffect)
	r.setNoStreams()
}

func (r anyRule) setNoStreams() {
	r.status.Streams = nil
	status.False(r, v1alpha1.StreamsRunningCondition, problem.New(v1alpha1.NotMirroringReason, notInEffect))
}

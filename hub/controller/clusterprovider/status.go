package clusterprovider

import (
	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/clamp"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

func setStatus(provider *v1alpha1.ClusterProvider, refusal *problem.Problem, state spoke.State) {
	dialled := refusal == nil && provider.Spec.Approved() && !provider.Spec.Suspend
	// A hub that has just started has no news until its first probe.
	if dialled && !state.Probed && !status.Pending(provider) && conditions.IsTrue(provider, v1alpha1.ReachableCondition) {
		return
	}
	setValidated(provider, refusal)
	setApproved(provider)
	if invalid := problem.From(policy.ValidateProvider(provider), v1alpha1.InvalidSelectorReason); invalid != nil {
		status.False(provider, v1alpha1.PolicyValidCondition, invalid)
	} else {
		status.True(provider, v1alpha1.PolicyValidCondition, "every selector parses")
	}
	setReachable(provider, dialled, state)
	var replaced *problem.Problem
	if dialled {
		replaced = recordIdentity(provider, state)
	}

	switch {
	case provider.Spec.Suspend:
		status.Suspended(provider)
	case refusal != nil:
		status.SetReadyFrom(provider, v1alpha1.ValidatedCondition, refusal.Reason != v1alpha1.KubeConfigSecretNotFoundReason)
	case !provider.Spec.Approved():
		status.SetReadyFrom(provider, v1alpha1.ApprovedCondition, true)
	case !conditions.IsTrue(provider, v1alpha1.ReachableCondition):
		status.SetReadyFrom(provider, v1alpha1.ReachableCondition, false)
	case replaced != nil:
		status.Stalled(provider, replaced)
	case !conditions.IsTrue(provider, v1alpha1.PolicyValidCondition):
		status.SetReadyFrom(provider, v1alpha1.PolicyValidCondition, true)
	default:
		status.Ready(provider, "connected to Kubernetes "+provider.Status.KubernetesVersion)
	}
}

func setValidated(provider *v1alpha1.ClusterProvider, refusal *problem.Problem) {
	switch {
	case refusal != nil:
		status.False(provider, v1alpha1.ValidatedCondition, refusal)
	case provider.Spec.Agent != nil:
		status.Set(provider, v1alpha1.ValidatedCondition, metav1.ConditionTrue, v1alpha1.ValidatedReason, "the cluster dials in through its agent")
	case provider.Spec.KubeConfig == nil:
		status.Set(provider, v1alpha1.ValidatedCondition, metav1.ConditionTrue, v1alpha1.InClusterReason, "this is the hub cluster itself")
	default:
		status.Set(provider, v1alpha1.ValidatedCondition, metav1.ConditionTrue, v1alpha1.ValidatedReason, "the kubeconfig is safe to use")
	}
}

func setApproved(provider *v1alpha1.ClusterProvider) {
	fix := "run tideway approve " + provider.Name + ", or set spec.approval to Approved, to connect"
	switch provider.Spec.Approval {
	case v1alpha1.ApprovalPending:
		status.False(provider, v1alpha1.ApprovedCondition, problem.New(v1alpha1.ApprovalPendingReason, "waiting for approval: %s", fix))
	case v1alpha1.ApprovalRevoked:
		status.False(provider, v1alpha1.ApprovedCondition, problem.New(v1alpha1.ApprovalRevokedReason, "the approval was revoked: %s", fix))
	default:
		status.Set(provider, v1alpha1.ApprovedCondition, metav1.ConditionTrue, v1alpha1.ApprovedReason, "the cluster may be dialled")
	}
}

// setReachable sets Registered too, which follows Reachable but never goes back to False.
func setReachable(provider *v1alpha1.ClusterProvider, dialled bool, state spoke.State) {
	switch {
	case !dialled:
		status.Set(provider, v1alpha1.ReachableCondition, metav1.ConditionUnknown, v1alpha1.NotConnectedReason,
			"only a cluster that is valid, approved and not suspended is dialled")
	case !state.Probed:
		status.Unknown(provider, v1alpha1.ReachableCondition, "waiting for the cluster's first answer")
	case state.Err != nil:
		status.False(provider, v1alpha1.ReachableCondition, problem.From(state.Err, v1alpha1.ClusterUnreachableReason))
	default:
		status.True(provider, v1alpha1.ReachableCondition, "the API server answers")
	}

	switch reachable := conditions.Get(provider, v1alpha1.ReachableCondition); {
	case reachable.Status == metav1.ConditionTrue:
		status.True(provider, v1alpha1.RegisteredCondition, "the cluster has answered")
	case conditions.IsTrue(provider, v1alpha1.RegisteredCondition):
		status.Set(provider, v1alpha1.RegisteredCondition, metav1.ConditionTrue, v1alpha1.CheckFailedReason, reachable.Message)
	default:
		status.False(provider, v1alpha1.RegisteredCondition, problem.New(v1alpha1.RegistrationFailedReason, "%s", reachable.Message))
	}
}

// recordIdentity returns a problem if another cluster answers than the recorded one.
func recordIdentity(provider *v1alpha1.ClusterProvider, state spoke.State) *problem.Problem {
	recorded := provider.Status.ClusterID
	switch {
	case state.Catalog == nil:
		return nil
	case spoke.DifferentClusters(recorded, state.ID) && provider.Annotations[v1alpha1.AcceptClusterIDAnnotation] != state.ID:
		return problem.New(v1alpha1.ClusterIdentityChangedReason,
			"cluster %s answers in place of %s, so nothing is mirrored: correct the kubeconfig or, if the cluster was rebuilt, "+
				"run kubectl annotate --overwrite clusterprovider %s %s=%[1]s",
			state.ID, recorded, provider.Name, v1alpha1.AcceptClusterIDAnnotation)
	case recorded == "" || spoke.IsFingerprint(recorded) || !spoke.IsFingerprint(state.ID):
		// A UID is never given up for a fingerprint.
		provider.Status.ClusterID = state.ID
	}
	provider.Status.KubernetesVersion, provider.Status.Nodes = state.Version, nil
	if state.Nodes.Known {
		provider.Status.Nodes = &v1alpha1.NodeCount{Ready: clamp.Int32(state.Nodes.Ready), Total: clamp.Int32(state.Nodes.Total)}
	}
	return nil
}

// setAttributing does not affect Ready: the mirror is whole without authors.
func setAttributing(provider *v1alpha1.ClusterProvider, routes *attribution.Routes) {
	const condition = v1alpha1.AttributingCondition
	if !provider.Spec.Attribution.Enabled {
		conditions.Delete(provider, condition)
		return
	}
	switch route := provider.AuditRoute(); routes.Get(route).State() {
	case attribution.Awaiting:
		status.Set(provider, condition, metav1.ConditionUnknown, v1alpha1.AwaitingAuditEventsReason, "no audit event has arrived on route "+route+" yet")
	case attribution.Receiving:
		status.True(provider, condition, "audit events arrive on route "+route)
	case attribution.Silent:
		status.False(provider, condition, problem.New(v1alpha1.AuditRouteSilentReason,
			"changes come without audit events on route %s, so their authors are unknown: check the API server's log and the files from tideway audit-config %s", route, provider.Name))
	case attribution.Closed:
		status.False(provider, condition, problem.New(v1alpha1.IngressDisabledReason, "the hub's ingress is off, so no audit event can arrive: set the chart's ingress.enabled"))
	}
}

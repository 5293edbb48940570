package clusterprovider

import (
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/clamp"
	"tideway.dev/tideway/internal/credential"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

// observation is what a reconcile has learnt about the connection to a ClusterProvider's cluster.
type observation struct {
	// invalid is why the Connector has refused the ClusterProvider, such as an unsafe kubeconfig. It is usually nil.
	invalid *problem.Problem
	// connectionDeclined is true if the hub lacks the memory to connect, and mirrorDeclined if it lacks the memory for a target.
	connectionDeclined, mirrorDeclined bool
	// cluster is zero if the cluster is not connected.
	cluster spoke.ClusterState
	// credential is the lifetime of the credential in use, or zero if that is not known.
	credential credential.Validity
	// auditRoute is the state of the cluster's audit route. It is set only if attribution is enabled.
	auditRoute attribution.RouteState
	// unreviewed are the types that keep changing without admission reviews.
	unreviewed []string
	now        time.Time
}

// setStatus derives the status from an observation, except for the parts that setPolicies and warnOfDuplicate set.
// It returns when the credential's expiry is to be warned of, which is the only change that time alone brings.
func setStatus(provider *v1alpha1.ClusterProvider, seen observation) (warnAt time.Time) {
	warnOfDecline(provider, seen)
	if seen.connectionDeclined {
		setNotConnected(provider, "the hub has no memory for the connection")
		status.SetReadyFrom(provider, v1alpha1.DeclinedCondition, false)
	} else {
		setReadiness(provider, seen.invalid, seen.cluster)
	}
	if provider.Annotations[v1alpha1.AcceptClusterIDAnnotation] == "" {
		// An acceptance also ends while the cluster is suspended or does not answer.
		provider.Status.ClusterIDAcceptedAt = nil
	}
	if provider.Spec.Attribution.ByAdmission() {
		setAttributingByAdmission(provider, seen.auditRoute, seen.unreviewed)
	} else {
		setAttributing(provider, seen.auditRoute)
	}
	warnOfPanic(provider, seen.cluster)
	return warnOfExpiry(provider, seen.credential, seen.now)
}

// setConnectFailed sets the status after Connect has failed on the hub's side, and so has left the cluster disconnected.
// Everything that was recorded about the cluster is kept. The reconcile loop reports the error itself in Ready.
func setConnectFailed(provider *v1alpha1.ClusterProvider) {
	setNotConnected(provider, "the hub has failed to set up the connection, and tries again")
}

// setNotConnected sets the conditions, apart from Ready, of a cluster that the hub should have dialled but has not.
func setNotConnected(provider *v1alpha1.ClusterProvider, why string) {
	setApproved(provider)
	setPolicyValid(provider)
	status.Set(provider, v1alpha1.ReachableCondition, metav1.ConditionUnknown, v1alpha1.NotConnectedReason, why)
	setRegistered(provider)
}

// setReadiness sets Ready and the conditions that Ready depends on, and records which cluster has answered.
// If there are several problems, Ready shows the problem that has to be solved first.
func setReadiness(provider *v1alpha1.ClusterProvider, invalid *problem.Problem, state spoke.ClusterState) {
	connected := invalid == nil && provider.Spec.Approved() && !provider.Spec.Suspend
	// A hub that has just started knows nothing until its first probe. Keep the status of a cluster that was reachable,
	// so that a restart does not make the whole fleet leave Ready.
	if connected && !state.Probed && !status.Pending(provider) && conditions.IsTrue(provider, v1alpha1.ReachableCondition) {
		return
	}
	setValidated(provider, invalid)
	setApproved(provider)
	setPolicyValid(provider)
	setReachable(provider, connected, state)
	setRegistered(provider)
	var identityChanged *problem.Problem
	if connected {
		identityChanged = recordCluster(provider, state)
	}

	switch {
	case provider.Spec.Suspend:
		status.Suspended(provider)
	case invalid != nil:
		// A missing Secret is often just about to be created, so it does not count as stalled.
		stalled := invalid.Reason != v1alpha1.KubeConfigSecretNotFoundReason
		status.SetReadyFrom(provider, v1alpha1.ValidatedCondition, stalled)
	case !provider.Spec.Approved():
		status.SetReadyFrom(provider, v1alpha1.ApprovedCondition, true)
	case !conditions.IsTrue(provider, v1alpha1.ReachableCondition):
		status.SetReadyFrom(provider, v1alpha1.ReachableCondition, false)
	case identityChanged != nil:
		status.Stalled(provider, identityChanged)
	case !conditions.IsTrue(provider, v1alpha1.PolicyValidCondition):
		status.SetReadyFrom(provider, v1alpha1.PolicyValidCondition, true)
	default:
		status.Ready(provider, "connected to Kubernetes "+provider.Status.KubernetesVersion)
	}
}

// setValidated reports whether the ClusterProvider describes a connection that the hub is willing to make.
func setValidated(provider *v1alpha1.ClusterProvider, invalid *problem.Problem) {
	switch {
	case invalid != nil:
		status.False(provider, v1alpha1.ValidatedCondition, invalid)
	case provider.Spec.Agent != nil:
		status.Set(provider, v1alpha1.ValidatedCondition, metav1.ConditionTrue, v1alpha1.ValidatedReason,
			"the cluster dials in through its agent")
	case provider.Spec.KubeConfig == nil:
		status.Set(provider, v1alpha1.ValidatedCondition, metav1.ConditionTrue, v1alpha1.InClusterReason, "this is the hub cluster itself")
	default:
		status.Set(provider, v1alpha1.ValidatedCondition, metav1.ConditionTrue, v1alpha1.ValidatedReason, "the kubeconfig is safe to use")
	}
}

// setApproved reports spec.approval as a condition.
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

// setPolicyValid reports whether the label selectors in the ClusterProvider's spec can be parsed.
func setPolicyValid(provider *v1alpha1.ClusterProvider) {
	if invalid := problem.From(policy.ValidateProvider(provider), v1alpha1.InvalidSelectorReason); invalid != nil {
		status.False(provider, v1alpha1.PolicyValidCondition, invalid)
	} else {
		status.True(provider, v1alpha1.PolicyValidCondition, "every selector parses")
	}
}

// setReachable reports the result of the latest probe. connected is false if the hub does not even try to reach the
// cluster.
func setReachable(provider *v1alpha1.ClusterProvider, connected bool, state spoke.ClusterState) {
	switch {
	case !connected:
		status.Set(provider, v1alpha1.ReachableCondition, metav1.ConditionUnknown, v1alpha1.NotConnectedReason,
			"only a cluster that is valid, approved and not suspended is dialled")
	case !state.Probed:
		status.Unknown(provider, v1alpha1.ReachableCondition, "waiting for the cluster's first answer")
	case state.Err != nil:
		status.False(provider, v1alpha1.ReachableCondition, problem.From(state.Err, v1alpha1.ClusterUnreachableReason))
	default:
		status.True(provider, v1alpha1.ReachableCondition, "the API server answers")
	}
}

// setRegistered derives Registered from Reachable, which must be set. Registered says that the cluster has answered at
// least once, so it never goes back to False. During a later outage, only its reason and its message change.
func setRegistered(provider *v1alpha1.ClusterProvider) {
	switch reachable := conditions.Get(provider, v1alpha1.ReachableCondition); {
	case reachable.Status == metav1.ConditionTrue:
		status.True(provider, v1alpha1.RegisteredCondition, "the cluster has answered")
	case conditions.IsTrue(provider, v1alpha1.RegisteredCondition):
		status.Set(provider, v1alpha1.RegisteredCondition, metav1.ConditionTrue, v1alpha1.CheckFailedReason, reachable.Message)
	default:
		status.False(provider, v1alpha1.RegisteredCondition, problem.New(v1alpha1.RegistrationFailedReason, "%s", reachable.Message))
	}
}

// recordCluster copies the cluster's ID, version and node counts into the status. If another cluster answers than the one
// on record, and the user has not accepted its ID, recordCluster copies nothing and returns the problem.
func recordCluster(provider *v1alpha1.ClusterProvider, state spoke.ClusterState) *problem.Problem {
	recorded := provider.Status.ClusterID
	switch {
	case state.Catalog == nil:
		// No probe has succeeded yet.
		return nil
	case spoke.DifferentClusters(recorded, state.ID) && provider.Annotations[v1alpha1.AcceptClusterIDAnnotation] != state.ID:
		return problem.New(v1alpha1.ClusterIdentityChangedReason,
			"cluster %s answers in place of %s, so nothing is mirrored: correct the kubeconfig or, if the cluster was rebuilt, "+
				"run kubectl annotate --overwrite clusterprovider %s %s=%[1]s",
			state.ID, recorded, provider.Name, v1alpha1.AcceptClusterIDAnnotation)
	case recorded == "" || spoke.IsFingerprint(recorded) || !spoke.IsFingerprint(state.ID):
		// The condition keeps a recorded UID from being replaced by a fingerprint, which identifies a cluster less surely.
		provider.Status.ClusterID = state.ID
	}
	switch {
	case provider.Annotations[v1alpha1.AcceptClusterIDAnnotation] != provider.Status.ClusterID:
		provider.Status.ClusterIDAcceptedAt = nil
	case provider.Status.ClusterIDAcceptedAt == nil || recorded != provider.Status.ClusterID:
		provider.Status.ClusterIDAcceptedAt = new(metav1.Now().Rfc3339Copy())
	}
	provider.Status.KubernetesVersion = state.Version
	provider.Status.Nodes = nil
	if state.Nodes.Known {
		provider.Status.Nodes = &v1alpha1.NodeCount{Ready: clamp.Int32(state.Nodes.Ready), Total: clamp.Int32(state.Nodes.Total)}
	}
	return nil
}

// setAttributing reports whether the cluster's audit events arrive. The condition does not affect Ready, because without
// audit events the mirror is still complete, and lacks only the authors of the changes.
func setAttributing(provider *v1alpha1.ClusterProvider, routeState attribution.RouteState) {
	const condition = v1alpha1.AttributingCondition
	if !provider.Spec.Attribution.Enabled {
		conditions.Delete(provider, condition)
		return
	}
	route := provider.AuditRoute()
	switch routeState {
	case attribution.Awaiting:
		status.Set(provider, condition, metav1.ConditionUnknown, v1alpha1.AwaitingAuditEventsReason,
			"no audit event has arrived on route "+route+" yet")
	case attribution.Receiving:
		status.True(provider, condition, "audit events arrive on route "+route)
	case attribution.Silent:
		status.False(provider, condition, problem.New(v1alpha1.AuditRouteSilentReason,
			"changes come without audit events on route %s, so their authors are unknown: "+
				"check the API server's log and the files from tideway audit-config %s", route, provider.Name))
	case attribution.NoIngress:
		status.False(provider, condition, problem.New(v1alpha1.IngressDisabledReason,
			"the hub's ingress is off, so no audit event can arrive: set the chart's ingress.enabled"))
	}
}

// setAttributingByAdmission reports whether the reviews of the cluster's webhook arrive.
func setAttributingByAdmission(provider *v1alpha1.ClusterProvider, routeState attribution.RouteState, unreviewed []string) {
	const condition = v1alpha1.AttributingCondition
	receiver, install := "the hub's ingress", "tideway join "+provider.Name+" --authors --spoke-kubeconfig FILE"
	if provider.Spec.Agent != nil {
		receiver, install = "the agent", "tideway invite "+provider.Name+" --authors"
	}
	switch {
	case routeState == attribution.NoIngress:
		status.False(provider, condition, problem.New(v1alpha1.IngressDisabledReason,
			"the hub's ingress is off, so no admission review can arrive: set the chart's ingress.enabled"))
	case routeState == attribution.Awaiting:
		status.Set(provider, condition, metav1.ConditionUnknown, v1alpha1.AwaitingReviewsReason, "no admission review has arrived yet")
	case routeState == attribution.Silent:
		status.False(provider, condition, problem.New(v1alpha1.WebhookSilentReason,
			"changes come without admission reviews, so their authors are unknown: "+
				"check that the API server can reach %s, and run %s", receiver, install))
	case len(unreviewed) > 0:
		status.Set(provider, condition, metav1.ConditionTrue, v1alpha1.TypesNotReviewedReason,
			"admission reviews arrive, but not for "+phrase.List(unreviewed, ", ")+": run "+install)
	default:
		status.True(provider, condition, "admission reviews arrive")
	}
}

package clusterprovider

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/clamp"
	"tideway.dev/tideway/internal/credential"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

// maxPoliciesListed limits status.policies. status.policyCount has the full number.
const maxPoliciesListed = 20

// setPolicies lists in the status the ClusterPolicies that apply to the cluster.
func setPolicies(provider *v1alpha1.ClusterProvider, policies []v1alpha1.ClusterPolicy) {
	var names []string
	for i := range policies {
		if policy.Applies(&policies[i], provider) {
			names = append(names, policies[i].Name)
		}
	}
	slices.Sort(names)
	provider.Status.Policies = names[:min(len(names), maxPoliciesListed)]
	provider.Status.PolicyCount = clamp.Int32(len(names))
}

// warnOfPanic sets Degraded while some work of the hub for this cluster has panicked recently.
func warnOfPanic(provider *v1alpha1.ClusterProvider, state spoke.ClusterState) {
	var warning *problem.Problem
	if state.Panicked != "" {
		warning = problem.New(v1alpha1.PanickedReason,
			"the hub has panicked while %s, and tries again: please report the stack in its log", state.Panicked)
	}
	status.Warn(provider, v1alpha1.DegradedCondition, warning)
}

// warnOfDecline sets Declined while the hub lacks the memory for the cluster's connection, or for one of its targets.
// A declined target leaves the ClusterProvider Ready, because the cluster's other targets and its releases go on.
func warnOfDecline(provider *v1alpha1.ClusterProvider, seen observation) {
	var warning *problem.Problem
	switch {
	case seen.connectionDeclined:
		warning = status.InsufficientMemory("connect to this cluster")
	case seen.mirrorDeclined:
		warning = status.InsufficientMemory("start a GitTarget of this cluster")
	}
	status.Warn(provider, v1alpha1.DeclinedCondition, warning)
}

// warnOfDuplicate sets DuplicateCluster if another ClusterProvider has the same cluster ID. sameCluster holds all the
// ClusterProviders with that ID, and may include provider itself.
func warnOfDuplicate(provider *v1alpha1.ClusterProvider, sameCluster []v1alpha1.ClusterProvider) {
	var others []string
	for _, other := range sameCluster {
		if other.Name != provider.Name {
			others = append(others, other.Name)
		}
	}
	var warning *problem.Problem
	if len(others) > 0 {
		warning = problem.New(v1alpha1.DuplicateClusterReason,
			"ClusterProvider %s reaches the same cluster, so it is watched twice and the policies of both apply: "+
				"remove one, unless that is meant", slices.Min(others))
	}
	status.Warn(provider, v1alpha1.DuplicateClusterCondition, warning)
}

// warnOfExpiry sets status.credentialExpiresAt, and sets CredentialExpiring if the credential is close to its end. It
// returns the time at which the warning starts, which is in the past if the end is not known.
func warnOfExpiry(provider *v1alpha1.ClusterProvider, validity credential.Validity, now time.Time) time.Time {
	switch last := provider.Status.CredentialExpiresAt; {
	case validity.Known():
		provider.Status.CredentialExpiresAt = new(metav1.NewTime(validity.Until))
	case last != nil && (provider.Spec.Agent != nil || provider.Spec.Suspend || !provider.Spec.Approved()):
		// The hub cannot see the credential while the agent is away, or while the cluster is suspended or not approved.
		// The credential still expires, so go by the time that was recorded last.
		validity.Until = last.Time
	default:
		provider.Status.CredentialExpiresAt = nil
	}
	var warning *problem.Problem
	if validity.Known() && !now.Before(validity.WarnAt()) {
		fix := "put a new one in the kubeconfig's Secret, as tideway rotate does"
		if provider.Spec.Agent != nil {
			fix = "the agent renews it while it can reach the hub, and needs tideway invite --replace afterwards"
		}
		warning = problem.New(v1alpha1.CredentialExpiringReason,
			"the credential ends at %s: %s", validity.Until.UTC().Format(time.RFC3339), fix)
	}
	status.Warn(provider, v1alpha1.CredentialExpiringCondition, warning)
	return validity.WarnAt()
}

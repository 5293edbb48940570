package gitprovider

import (
	"path"

	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/repo/auth"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/internal/problem"
)

// observation is what the status of a GitProvider is derived from, apart from the GitProvider itself.
type observation struct {
	// invalidURL is set if spec.url cannot be parsed. The other fields are then empty.
	invalidURL *problem.Problem
	// url is spec.url without its user name, for messages.
	url   string
	check auth.CheckStatus
}

// setStatus derives the status of a GitProvider. It changes only the object in memory.
func setStatus(provider *v1alpha1.GitProvider, seen observation) {
	if seen.invalidURL != nil {
		status.Stalled(provider, seen.invalidURL)
		return
	}
	setWritable(provider, seen.check)
	if seen.check.Checked {
		provider.Status.SigningPublicKey = seen.check.SigningPublicKey
	}
	setReady(provider, seen)
}

func setReady(provider *v1alpha1.GitProvider, seen observation) {
	check := seen.check
	_, templateErr := commitmsg.Parse(provider.Spec.Commit.Message)
	invalidGlob := validateGlobs(provider)
	switch {
	case provider.Spec.Suspend:
		status.Suspended(provider)
	case templateErr != nil:
		status.Stalled(provider, problem.From(templateErr, v1alpha1.CommitConfigInvalidReason))
	case invalidGlob != nil && check.Failure == nil:
		// The targets ignore a bad glob, so it must not hide a failure that stops them.
		status.Stalled(provider, invalidGlob)
	case !check.Checked:
		// If the stored status already answers the spec, the hub has merely restarted. Keep Ready until the first check.
		if status.Pending(provider) {
			status.Progressing(provider, "checking "+seen.url)
		}
	case check.Failure == nil:
		status.Ready(provider, "can push to "+seen.url)
	case check.Denied || check.Failure.Reason == v1alpha1.SecretMalformedReason:
		status.Stalled(provider, check.Failure)
	default:
		status.Retrying(provider, check.Failure)
	}
}

// validateGlobs checks spec.allowedBranches, which the CRD's schema cannot do.
func validateGlobs(provider *v1alpha1.GitProvider) *problem.Problem {
	for _, glob := range provider.Spec.AllowedBranches {
		if _, err := path.Match(glob, ""); err != nil {
			return problem.New(v1alpha1.BranchNotAllowedReason,
				"%q in spec.allowedBranches is not a glob, so it allows nothing: close its brackets", glob)
		}
	}
	return nil
}

// setWritable sets the Writable condition, which records whether the host lets the credentials push. Only an answer
// from the host changes True or False. An outage does not, so that the provider's GitTargets keep their folders meanwhile.
func setWritable(provider *v1alpha1.GitProvider, check auth.CheckStatus) {
	last := conditions.Get(provider, v1alpha1.WritableCondition)
	switch {
	case check.Checked && check.Failure == nil:
		provider.Status.EverWritable = true
		status.True(provider, v1alpha1.WritableCondition, "the host lets these credentials push")
	case check.Denied:
		status.False(provider, v1alpha1.WritableCondition, check.Failure)
	case last != nil && (last.Status != metav1.ConditionUnknown || !check.Checked):
		// Setting the same condition again updates its observedGeneration.
		status.Set(provider, v1alpha1.WritableCondition, last.Status, last.Reason, last.Message)
	case check.Checked:
		status.Set(provider, v1alpha1.WritableCondition, metav1.ConditionUnknown, check.Failure.Reason, check.Failure.Message)
	}
}

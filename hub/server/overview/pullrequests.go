package overview

import (
	"regexp"

	apimeta "k8s.io/apimachinery/pkg/api/meta"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
)

// webAddress matches the addresses that may become links. A pull request's address comes from a host that a tenant has chosen.
var webAddress = regexp.MustCompile(`^https?://[[:graph:]]+$`)

// pullRequestsOf returns a target's pull requests, with the open ones first. An address that is not safe to link to is left out.
func pullRequestsOf(target *v1alpha1.GitTarget) []v1alpha1.PullRequestStatus {
	requests := append([]v1alpha1.PullRequestStatus{}, target.Status.PullRequests...)
	for i, request := range requests {
		if !webAddress.MatchString(request.URL) {
			requests[i].URL = ""
		}
	}
	return requests
}

// pullRequestFindings returns the warnings about a target's pull requests and holds. None of them stops the mirror.
func pullRequestFindings(object string, target *v1alpha1.GitTarget) (findings []Finding) {
	var reverted, conflicting []string
	for _, request := range target.Status.OpenPullRequests() {
		if request.Reverted {
			reverted = append(reverted, phrase.Line(request.URL))
		}
		if request.Conflicting {
			conflicting = append(conflicting, phrase.Line(request.URL))
		}
	}
	if len(reverted) > 0 {
		findings = append(findings, Finding{
			Health: Warning, Step: GitStep, Object: object, Reason: v1alpha1.ChangeRevertedReason,
			Cause: "the cluster has lost a change whose only copy may be in " + phrase.List(reverted, ", "),
			Fix:   "merge the pull request to bring the change back, or close it",
		})
	}
	if len(conflicting) > 0 {
		findings = append(findings, Finding{
			Health: Warning, Step: GitStep, Object: object, Reason: "PullRequestConflicting",
			Cause: "branch " + target.Spec.Branch + " has other changes of the same lines as " + phrase.List(conflicting, ", "),
			Fix:   "resolve the conflict on the pull request's branch, or close the pull request",
		})
	}
	warn := func(conditionType string, step StepName) {
		if c := apimeta.FindStatusCondition(target.Status.Conditions, conditionType); c != nil {
			finding := conditionFinding(object, Warning, c)
			finding.Step = step
			findings = append(findings, finding)
		}
	}
	warn(v1alpha1.HoldFailingCondition, PolicyStep)
	warn(v1alpha1.PullRequestDegradedCondition, GitStep)
	return findings
}

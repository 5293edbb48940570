package gittarget

import (
	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// maxPullRequests limits status.pullRequests.
const maxPullRequests = 50

// proposalConfig returns how a target's mirror proposes its changes, or nil if the mirror pushes them.
func proposalConfig(target *v1alpha1.GitTarget, seen observation) *mirror.ProposalConfig {
	if target.Spec.PullRequests == nil {
		return nil
	}
	return &mirror.ProposalConfig{PullRequests: *target.Spec.PullRequests, Host: seen.remote.Host, Listed: target.Status.PullRequests}
}

// setPullRequests lists a target's pull requests, and warns of what the host has not accepted.
// Until the mirror has found its pull requests, both stay as they are stored.
func setPullRequests(target *v1alpha1.GitTarget, proposals mirror.ProposalStatus) {
	if target.Spec.PullRequests == nil {
		target.Status.PullRequests = nil
		conditions.Delete(target, v1alpha1.PullRequestDegradedCondition)
		return
	}
	if !proposals.Found {
		return
	}
	target.Status.PullRequests = proposals.PullRequests[:min(len(proposals.PullRequests), maxPullRequests)]

	var warning *problem.Problem
	if len(proposals.Warnings) > 0 {
		warning = problem.New(v1alpha1.RejectedByHostReason,
			"%s: correct spec.pullRequests, which applies to the next pull request", phrase.List(proposals.Warnings, "; "))
	}
	status.Warn(target, v1alpha1.PullRequestDegradedCondition, warning)
}

// whyUnmerged returns why the branch lacks changes that the target has proposed, or nil if it lacks none.
func whyUnmerged(target *v1alpha1.GitTarget, proposals mirror.ProposalStatus) *problem.Problem {
	if target.Spec.PullRequests == nil {
		return nil
	}
	open := linksOf(proposals.PullRequests, v1alpha1.PullRequestOpen)
	closed := linksOf(proposals.PullRequests, v1alpha1.PullRequestClosed)
	switch {
	case !proposals.Found:
		return problem.New(meta.ProgressingReason, "looking for the target's pull requests")
	case len(open) > 0:
		return problem.New(v1alpha1.PullRequestsOpenReason, "branch %s lacks the changes of %s: review %s",
			target.Spec.Branch, phrase.Count(len(open), "open pull request"), phrase.List(open, ", "))
	case len(closed) > 0:
		return problem.New(v1alpha1.PullRequestClosedReason,
			"the cluster still has the changes of %s (%s): apply the folder, or make the same changes in Git",
			phrase.Count(len(closed), "closed pull request"), phrase.List(closed, ", "))
	default:
		return nil
	}
}

// linksOf returns the addresses of the pull requests that are in one state, in the order of the list.
func linksOf(requests []v1alpha1.PullRequestStatus, state v1alpha1.PullRequestState) (links []string) {
	for _, request := range requests {
		if request.State == state {
			links = append(links, phrase.Line(request.URL))
		}
	}
	return links
}

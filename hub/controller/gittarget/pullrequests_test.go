package gittarget

import (
	"slices"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/mirror"
)

var (
	openRequest   = v1alpha1.PullRequestStatus{Number: 2, URL: "https://git.example.com/pulls/2", State: v1alpha1.PullRequestOpen}
	closedRequest = v1alpha1.PullRequestStatus{Number: 1, URL: "https://git.example.com/pulls/1", State: v1alpha1.PullRequestClosed}
)

func proposingTarget() *v1alpha1.GitTarget {
	return &v1alpha1.GitTarget{Spec: v1alpha1.GitTargetSpec{PullRequests: &v1alpha1.PullRequests{}}}
}

func found(requests ...v1alpha1.PullRequestStatus) observation {
	seen := mirroring()
	seen.mirrored.Proposals = mirror.ProposalStatus{Found: true, PullRequests: requests}
	return seen
}

func TestWhetherAProposingTargetIsComplete(t *testing.T) {
	for why, c := range map[string]struct {
		seen         observation
		reason, link string
	}{
		"the host has not been asked": {seen: mirroring(), reason: meta.ProgressingReason},
		"there is no pull request":    {seen: found(), reason: meta.SucceededReason},
		"one is open":                 {found(openRequest, closedRequest), v1alpha1.PullRequestsOpenReason, openRequest.URL},
		"one was closed":              {found(closedRequest), v1alpha1.PullRequestClosedReason, closedRequest.URL},
	} {
		target := proposingTarget()
		setStatus(target, c.seen, now)
		require.True(t, conditions.IsReady(target), why)
		require.Equal(t, c.reason, conditions.GetReason(target, v1alpha1.CompleteCondition), why)
		require.Contains(t, conditions.GetMessage(target, v1alpha1.CompleteCondition), c.link, why)
	}
}

func TestPullRequestsStayListedUntilTheMirrorHasFoundThem(t *testing.T) {
	target := proposingTarget()
	seen := found(slices.Repeat([]v1alpha1.PullRequestStatus{openRequest}, maxPullRequests+1)...)
	seen.mirrored.Proposals.Warnings = []string{"there is no label urgent"}
	setStatus(target, seen, now)
	setStatus(target, mirroring(), now)
	require.Len(t, target.Status.PullRequests, maxPullRequests)
	require.True(t, conditions.IsTrue(target, v1alpha1.PullRequestDegradedCondition))

	pushing := target.DeepCopy()
	pushing.Spec.PullRequests = nil
	setStatus(pushing, mirroring(), now)
	setStatus(target, found(), now)
	for _, target := range []*v1alpha1.GitTarget{target, pushing} {
		require.Empty(t, target.Status.PullRequests)
		require.False(t, conditions.Has(target, v1alpha1.PullRequestDegradedCondition))
	}
}

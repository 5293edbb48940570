package overview

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
)

func TestPullRequestsAndHoldsOnlyWarn(t *testing.T) {
	target := targetWith("a", "east", isFalse(v1alpha1.CompleteCondition, v1alpha1.PullRequestsOpenReason),
		metav1.Condition{Type: v1alpha1.HoldFailingCondition, Status: metav1.ConditionTrue, Reason: v1alpha1.HoldForbiddenReason})
	target.Status.PullRequests = []v1alpha1.PullRequestStatus{
		{Number: 3, URL: "https://git.example.com/pulls/3", State: v1alpha1.PullRequestOpen, Reverted: true},
		{Number: 2, URL: "javascript:alert(1)", State: v1alpha1.PullRequestOpen, Conflicting: true},
		{Number: 1, URL: "https://git.example.com/pulls/1", State: v1alpha1.PullRequestClosed},
	}
	clusters := fleetWith(providerList{providerWith("east")}, target).Clusters()
	require.Equal(t, []string{
		"Warning Git ChangeReverted", "Warning Git PullRequestConflicting", "Warning Policy HoldForbidden", "Warning Git PullRequestsOpen",
	}, brief(clusters[0].Findings()))
	require.Equal(t, 2, Sum(clusters).OpenPullRequests)

	listed := clusters[0].Targets[0].PullRequests
	require.Equal(t, "https://git.example.com/pulls/3", listed[0].URL)
	require.Empty(t, listed[1].URL)
	require.NotEmpty(t, target.Status.PullRequests[1].URL, "the target may be a cache's own")
}

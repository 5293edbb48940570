package reconcile

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/events"

	"tideway.dev/tideway/api/v1alpha1"
)

func TestWhichNewsOfAPullRequestGetsAnEvent(t *testing.T) {
	type requests = []v1alpha1.PullRequestStatus
	open := requests{{Number: 1, State: v1alpha1.PullRequestOpen}}
	reverted := requests{{Number: 1, State: v1alpha1.PullRequestOpen, Reverted: true}}
	for why, c := range map[string]struct {
		before, after requests
		want          []string
	}{
		"it is new":            {nil, open, []string{"Normal " + v1alpha1.PullRequestOpenedReason}},
		"it is reverted":       {open, reverted, []string{"Warning " + v1alpha1.ChangeRevertedReason}},
		"it is still reverted": {reverted, reverted, nil},
		"it is closed":         {open, requests{{Number: 1, State: v1alpha1.PullRequestClosed}}, nil},
	} {
		recorder := events.NewFakeRecorder(2)
		recordEvents(recorder, &statusPatch{
			before: &v1alpha1.GitTarget{Status: v1alpha1.GitTargetStatus{PullRequests: c.before}},
			after:  &v1alpha1.GitTarget{Status: v1alpha1.GitTargetStatus{PullRequests: c.after}},
		})
		close(recorder.Events)
		var recorded []string
		for event := range recorder.Events {
			recorded = append(recorded, strings.Join(strings.Fields(event)[:2], " "))
		}
		require.Equal(t, c.want, recorded, why)
	}
}

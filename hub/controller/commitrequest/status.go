package commitrequest

import (
	"cmp"
	"fmt"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/internal/problem"
)

func setOutcome(request *v1alpha1.CommitRequest, outcome mirror.RequestOutcome) {
	result := &problem.Problem{Reason: outcome.Reason, Message: cmp.Or(outcome.Message, "waiting for the target's mirror")}
	switch outcome.Reason {
	case "":
		status.Unknown(request, v1alpha1.PushedCondition, result.Message)
		status.Progressing(request, result.Message)
		return
	case v1alpha1.FinalizeFailedReason:
		status.False(request, v1alpha1.PushedCondition, result)
		status.Stalled(request, result)
		return
	case v1alpha1.CommittedReason:
		request.Status.SHA = outcome.SHA
		status.True(request, v1alpha1.PushedCondition, "the remote has the commit")
	default:
		status.False(request, v1alpha1.PushedCondition, result)
	}
	status.Ready(request, result.Message)
	status.Set(request, meta.ReadyCondition, metav1.ConditionTrue, result.Reason, result.Message)
}

func fail(request *v1alpha1.CommitRequest, format string, args ...any) {
	setOutcome(request, mirror.RequestOutcome{Reason: v1alpha1.FinalizeFailedReason, Message: fmt.Sprintf(format, args...)})
}

package commitrequest

import (
	"cmp"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/internal/problem"
)

// setOutcome sets a request's Ready and Pushed conditions. Only FinalizeFailed makes Ready False.
// A request that has found nothing to commit is Ready, but not Pushed.
func setOutcome(request *v1alpha1.CommitRequest, outcome mirror.RequestOutcome) {
	message := cmp.Or(outcome.Message, "waiting for the target's mirror")
	if !outcome.Finished() {
		status.Unknown(request, v1alpha1.PushedCondition, message)
		status.Progressing(request, message)
		return
	}

	result := &problem.Problem{Reason: outcome.Reason, Message: message}
	if outcome.Reason == v1alpha1.CommittedReason {
		request.Status.SHA = outcome.SHA
		request.Status.Branch = cmp.Or(outcome.Branch, request.Status.Branch)
		status.True(request, v1alpha1.PushedCondition, "the remote has the commit")
	} else {
		status.False(request, v1alpha1.PushedCondition, result)
	}
	if outcome.Reason == v1alpha1.FinalizeFailedReason {
		status.Stalled(request, result)
		return
	}
	// status.Ready removes the Reconciling condition, and the next line replaces the reason Succeeded with the outcome.
	status.Ready(request, message)
	status.Set(request, meta.ReadyCondition, metav1.ConditionTrue, outcome.Reason, message)
}

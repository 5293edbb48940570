package reconcile

import (
	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// Result tells the loop what to do with the status after a reconcile.
type Result int

const (
	// StoreStatus stores the status that the reconciler has set. With an error, the loop first sets Ready to False.
	StoreStatus Result = iota
	// KeepStatus leaves the stored status as it is: another shard runs the object, the status is final, or there is
	// nothing to report until something wakes the reconciler. With an error, the reconcile is still retried.
	KeepStatus
	// StoreUnfinished goes with an error, for a kind whose Ready=False is final. The loop sets Ready to Unknown instead.
	StoreUnfinished
)

// Wait is the result of a reconciler whose worker has not reported yet.
//
// A status that already answers the object's generation is kept, so that a restart of the hub does not make every
// object leave Ready. Any other status becomes Progressing, with the message.
func Wait(object status.Conditioned, message string) Result {
	current := object.GetCommonStatus().ObservedGeneration == object.GetGeneration()
	if current && conditions.Has(object, meta.ReadyCondition) && !hasFailed(object) {
		return KeepStatus
	}
	status.Progressing(object, message)
	return StoreStatus
}

// Failure returns the reason and the message with which a condition reports a reconciler's error.
func Failure(err error) *problem.Problem {
	return problem.New(meta.ReconciliationFailedReason, "%s", phrase.Cause(err))
}

// setFailed reports the error of a reconciler in Ready.
func setFailed(object status.Conditioned, result Result, err error) {
	cause := Failure(err)
	status.Retrying(object, cause)
	if result == StoreUnfinished {
		status.Set(object, meta.ReadyCondition, metav1.ConditionUnknown, cause.Reason, cause.Message)
	}
}

func hasFailed(object status.Conditioned) bool {
	return conditions.GetReason(object, meta.ReadyCondition) == meta.ReconciliationFailedReason
}

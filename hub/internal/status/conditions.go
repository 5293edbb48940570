package status

import (
	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/internal/problem"
)

// Set sets a condition. Its transition time moves only when its status does.
func Set(object Conditioned, conditionType string, status metav1.ConditionStatus, reason, message string) {
	// conditions.Set also moves the time when only the reason or the message changes, so put the time back.
	before := conditions.Get(object, conditionType)
	conditions.Set(object, &metav1.Condition{Type: conditionType, Status: status, Reason: reason, Message: message})
	if before == nil || before.Status != status {
		return
	}
	all := object.GetConditions()
	for i := range all {
		if all[i].Type == conditionType {
			all[i].LastTransitionTime = before.LastTransitionTime
		}
	}
}

// True sets a condition to True with the reason Succeeded.
func True(object Conditioned, conditionType, message string) {
	Set(object, conditionType, metav1.ConditionTrue, meta.SucceededReason, message)
}

// False sets a condition to False because of a problem.
func False(object Conditioned, conditionType string, p *problem.Problem) {
	Set(object, conditionType, metav1.ConditionFalse, p.Reason, p.Message)
}

// Unknown sets a condition to Unknown with the reason Progressing.
func Unknown(object Conditioned, conditionType, message string) {
	Set(object, conditionType, metav1.ConditionUnknown, meta.ProgressingReason, message)
}

// Warn sets a condition that is present only while there is a problem. A nil problem removes the condition.
func Warn(object Conditioned, conditionType string, p *problem.Problem) {
	if p == nil {
		conditions.Delete(object, conditionType)
	} else {
		Set(object, conditionType, metav1.ConditionTrue, p.Reason, p.Message)
	}
}

// CopyCondition copies a condition from another object, and puts that object's kind and name before the message.
func CopyCondition(object Conditioned, conditionType string, from Conditioned, kind, fromType string) {
	prefix := kind + " " + from.GetName() + ": "
	if c := conditions.Get(from, fromType); c != nil {
		Set(object, conditionType, c.Status, c.Reason, prefix+c.Message)
	} else {
		Unknown(object, conditionType, prefix+"not checked yet")
	}
}

// Ready says that an object works.
func Ready(object Conditioned, message string) {
	conditions.Delete(object, meta.ReconcilingCondition)
	conditions.Delete(object, meta.StalledCondition)
	True(object, meta.ReadyCondition, message)
}

// Progressing says that an object is on its way, and nothing has failed.
func Progressing(object Conditioned, message string) {
	reconciling(object, message)
	Unknown(object, meta.ReadyCondition, message)
}

// Retrying says that an object has a problem that may pass by itself.
func Retrying(object Conditioned, p *problem.Problem) {
	reconciling(object, p.Message)
	False(object, meta.ReadyCondition, p)
}

// Stalled says that an object has a problem that only a person can solve.
func Stalled(object Conditioned, p *problem.Problem) {
	conditions.Delete(object, meta.ReconcilingCondition)
	Set(object, meta.StalledCondition, metav1.ConditionTrue, p.Reason, p.Message)
	False(object, meta.ReadyCondition, p)
}

// Suspended says that an object has spec.suspend set.
func Suspended(object Conditioned) {
	conditions.Delete(object, meta.ReconcilingCondition)
	conditions.Delete(object, meta.StalledCondition)
	False(object, meta.ReadyCondition, problem.New(meta.SuspendedReason, "suspended: set spec.suspend to false to resume"))
}

// Cause returns the reason and the message of a condition that the object has.
func Cause(object Conditioned, conditionType string) *problem.Problem {
	c := conditions.Get(object, conditionType)
	return &problem.Problem{Reason: c.Reason, Message: c.Message}
}

// SetReadyFrom gives Ready the reason and the message of another of the object's conditions, which is not True.
// stalled says whether only a person can solve that problem.
func SetReadyFrom(object Conditioned, conditionType string, stalled bool) {
	switch p := Cause(object, conditionType); {
	case conditions.IsUnknown(object, conditionType) && p.Reason == meta.ProgressingReason:
		Progressing(object, p.Message)
	case stalled:
		Stalled(object, p)
	default:
		Retrying(object, p)
	}
}

func reconciling(object Conditioned, message string) {
	conditions.Delete(object, meta.StalledCondition)
	Set(object, meta.ReconcilingCondition, metav1.ConditionTrue, meta.ProgressingReason, message)
}

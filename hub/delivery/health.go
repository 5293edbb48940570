package delivery

import (
	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/problem"
)

// Health sums up the conditions of a child. A greater value is worse, so healths can be compared.
type Health int

const (
	// Ready means that the child is Ready in its current generation.
	Ready Health = iota
	// Suspended means that the child has spec.suspend set.
	Suspended
	// Progressing means that the child is at work or waits for a dependency.
	Progressing
	// Failing means that the child has a problem that may pass by itself.
	Failing
	// Stalled means that the child has a problem that only a person can solve.
	Stalled
)

// HealthOf returns the health of a child, and the reason and message that explain it. The cause is nil for a Ready child.
// A status that describes an earlier generation counts as Progressing, whatever its conditions say.
func HealthOf(child status.Conditioned) (_ Health, cause *problem.Problem) {
	if !status.ReadyIsCurrent(child) {
		return Progressing, InProgress("starting")
	}
	switch cause := status.Cause(child, meta.ReadyCondition); {
	case conditions.IsStalled(child):
		return Stalled, cause
	case conditions.IsTrue(child, meta.ReadyCondition):
		return Ready, nil
	case cause.Reason == meta.SuspendedReason:
		return Suspended, cause
	case conditions.IsFalse(child, meta.ReadyCondition) && cause.Reason != v1alpha1.DependencyNotReadyReason:
		return Failing, cause
	default:
		return Progressing, cause
	}
}

// InProgress returns the cause that goes with the health Progressing. It is text for a status, and never an error.
func InProgress(message string) *problem.Problem {
	return &problem.Problem{Reason: meta.ProgressingReason, Message: message}
}

// SetParentHealth sets a parent's conditions from the health of its worst child. A suspended child makes the parent
// Progressing. cause must not be nil: for a Ready parent it holds the message to show.
func SetParentHealth(parent status.Conditioned, worst Health, cause *problem.Problem) {
	switch worst {
	case Ready:
		status.Ready(parent, cause.Message)
	case Stalled:
		status.Stalled(parent, cause)
	case Failing:
		status.Retrying(parent, cause)
	default:
		status.Progressing(parent, cause.Message)
	}
}

// Package status sets the conditions of Tideway's kinds in the way that kstatus reads them: Ready, together with
// Reconciling while the hub is still trying, or Stalled when a person has to act. It changes objects in memory only.
package status

import (
	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"

	"tideway.dev/tideway/api/v1alpha1"
)

// Conditioned is an object of any of Tideway's kinds that has a status.
type Conditioned interface {
	conditions.Setter
	GetCommonStatus() *v1alpha1.CommonStatus
}

// ReadyIsCurrent reports whether Ready describes the object's current generation. That is so once a reconcile of the
// generation has succeeded, and also while its reconciles fail, which leaves status.observedGeneration behind.
func ReadyIsCurrent(object Conditioned) bool {
	ready := conditions.Get(object, meta.ReadyCondition)
	switch {
	case ready == nil:
		return false
	case ready.Reason == meta.ReconciliationFailedReason:
		return ready.ObservedGeneration == object.GetGeneration()
	default:
		return object.GetCommonStatus().ObservedGeneration == object.GetGeneration()
	}
}

// Pending reports whether an object has a generation or a reconcile request that its status does not answer yet.
func Pending(object Conditioned) bool {
	return object.GetCommonStatus().ObservedGeneration != object.GetGeneration() || Requested(object)
}

// Requested reports whether an object's reconcile annotation has a value that the hub has not handled yet.
func Requested(object Conditioned) bool {
	token, requested := meta.ReconcileAnnotationValue(object.GetAnnotations())
	return requested && token != object.GetCommonStatus().LastHandledReconcileAt
}

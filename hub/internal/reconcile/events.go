package reconcile

import (
	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
)

// maxEventNote is the API server's limit on the message of an Event.
const maxEventNote = 1024

// warningConditions do not affect Ready, and get an Event of their own when they appear.
var warningConditions = []string{
	v1alpha1.DegradedCondition, v1alpha1.CredentialExpiringCondition, v1alpha1.DuplicateClusterCondition, v1alpha1.HeldCondition,
	v1alpha1.DeclinedCondition, v1alpha1.ShortIntervalCondition,
}

// recordEvents reports what a stored patch has changed: the status or reason of Ready, new drift, and new warnings.
func recordEvents(recorder events.EventRecorder, patch *statusPatch) {
	record := func(eventType string, c *metav1.Condition) {
		recorder.Eventf(patch.after, nil, eventType, c.Reason, "Reconcile", "%s", phrase.Cut(c.Message, maxEventNote))
	}

	was, ready := conditions.Get(patch.before, meta.ReadyCondition), conditions.Get(patch.after, meta.ReadyCondition)
	if ready != nil && (was == nil || was.Status != ready.Status || was.Reason != ready.Reason) {
		eventType := corev1.EventTypeNormal
		if ready.Status == metav1.ConditionFalse && ready.Reason != meta.SuspendedReason || hasFailed(patch.after) {
			eventType = corev1.EventTypeWarning
		}
		record(eventType, ready)
		patch.log.Info("Readiness changed", "ready", ready.Status, "reason", ready.Reason, "message", ready.Message)
	}

	drift := conditions.Get(patch.after, v1alpha1.DriftedCondition)
	if drift != nil && drift.Reason != v1alpha1.NoDriftReason && drift.Message != conditions.GetMessage(patch.before, drift.Type) {
		record(corev1.EventTypeWarning, drift)
	}

	for _, conditionType := range warningConditions {
		if warning := conditions.Get(patch.after, conditionType); warning != nil && !conditions.Has(patch.before, conditionType) {
			record(corev1.EventTypeWarning, warning)
		}
	}
}

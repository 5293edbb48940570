package reconcile

import (
	"fmt"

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
	v1alpha1.DeclinedCondition, v1alpha1.ShortIntervalCondition, v1alpha1.PullRequestDegradedCondition, v1alpha1.HoldFailingCondition,
}

// recordEvents reports what a stored patch has changed: the status or reason of Ready, new drift, new warnings,
// and news of pull requests.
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

	if target, isTarget := patch.after.(*v1alpha1.GitTarget); isTarget {
		recordPullRequests(recorder, patch.before.(*v1alpha1.GitTarget), target)
	}
}

// recordPullRequests reports each pull request that has been opened, and each whose change the cluster has lost.
func recordPullRequests(recorder events.EventRecorder, before, after *v1alpha1.GitTarget) {
	known := map[int64]v1alpha1.PullRequestStatus{}
	for _, request := range before.Status.OpenPullRequests() {
		known[request.Number] = request
	}
	for _, request := range after.Status.OpenPullRequests() {
		record := func(eventType, reason, message string) {
			// The recorder merges Events that differ only in their message, so the action names the pull request.
			action := fmt.Sprintf("PullRequest%d", request.Number)
			recorder.Eventf(after, nil, eventType, reason, action, "%s", phrase.Cut(message, maxEventNote))
		}
		link := phrase.Line(request.URL)
		earlier, wasOpen := known[request.Number]
		if !wasOpen {
			record(corev1.EventTypeNormal, v1alpha1.PullRequestOpenedReason, "opened "+link+" for "+phrase.List(request.Objects, ", "))
		}
		if request.Reverted && !earlier.Reverted {
			record(corev1.EventTypeWarning, v1alpha1.ChangeRevertedReason,
				"the cluster has lost a change of "+link+", which may be its only copy: merge the pull request, or close it")
		}
	}
}

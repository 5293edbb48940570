// Package flux reads the state of Flux on a spoke, and writes the pins of its GitRepositories.
// What cannot be read is unknown, never empty, and a pin is written only over the version that was seen.
package flux

import (
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/apis/meta"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The kinds.
var (
	Kustomization = kustomizev1.GroupVersion.WithKind(kustomizev1.KustomizationKind)
	GitRepository = sourcev1.GroupVersion.WithKind(sourcev1.GitRepositoryKind)
)

// Ready returns that condition. It is Unknown while it is about an earlier generation.
func Ready(conditions []metav1.Condition, generation int64) metav1.Condition {
	if ready := apimeta.FindStatusCondition(conditions, meta.ReadyCondition); ready != nil && ready.ObservedGeneration == generation {
		return *ready
	}
	return metav1.Condition{Status: metav1.ConditionUnknown}
}

// Failed reports whether a Ready condition speaks against the object itself, and does not only wait for another.
func Failed(ready metav1.Condition) bool {
	return ready.Status == metav1.ConditionFalse && ready.Reason != meta.DependencyNotReadyReason && ready.Reason != meta.HealthCheckCanceledReason &&
		(ready.Reason != meta.ArtifactFailedReason || !strings.HasPrefix(ready.Message, "Source artifact not found"))
}

// LastRunFailed tells what Ready does not: that is Unknown each time that Flux looks at a Kustomization again.
func LastRunFailed(k *kustomizev1.Kustomization) bool {
	return len(k.Status.History) > 0 && k.Status.History[0].LastReconciledStatus != meta.ReconciliationSucceededReason
}

// Package flux reads the state of Flux on a spoke, and pins its GitRepositories to commits.
//
// State that cannot be read is reported as unknown, never as empty. A pin is written only over the resourceVersion
// that the decision to write it was based on.
package flux

import (
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/apis/meta"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These are the two kinds of Flux that a rollout works with.
var (
	Kustomization = kustomizev1.GroupVersion.WithKind(kustomizev1.KustomizationKind)
	GitRepository = sourcev1.GroupVersion.WithKind(sourcev1.GitRepositoryKind)
)

var (
	kustomizationResource = kustomizev1.GroupVersion.WithResource("kustomizations")
	gitRepositoryResource = sourcev1.GroupVersion.WithResource("gitrepositories")
)

// Ready returns the Ready condition of a Flux object with the given generation. The status is Unknown if the condition
// is missing or describes an earlier generation.
func Ready(conditions []metav1.Condition, generation int64) metav1.Condition {
	if ready := apimeta.FindStatusCondition(conditions, meta.ReadyCondition); ready != nil && ready.ObservedGeneration == generation {
		return *ready
	}
	return metav1.Condition{Status: metav1.ConditionUnknown}
}

// Failed reports whether a Ready condition shows a failure of the object itself. Flux also sets Ready to False while an
// object waits for a dependency or for its source's first artifact, and when a newer revision cancels a health check.
func Failed(ready metav1.Condition) bool {
	if ready.Status != metav1.ConditionFalse {
		return false
	}
	switch ready.Reason {
	case meta.DependencyNotReadyReason, meta.HealthCheckCanceledReason:
		return false
	case meta.ArtifactFailedReason:
		// Flux has no separate reason for an artifact that does not exist yet, so only the message tells.
		return !strings.HasPrefix(ready.Message, "Source artifact not found")
	default:
		return true
	}
}

// LastRunFailed reports whether Flux's last finished reconcile of a Kustomization failed. The Ready condition cannot
// tell, because Flux resets it to Unknown for the duration of each retry.
func LastRunFailed(k *kustomizev1.Kustomization) bool {
	return len(k.Status.History) > 0 && k.Status.History[0].LastReconciledStatus != meta.ReconciliationSucceededReason
}

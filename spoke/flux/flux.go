package flux

import (
	"cmp"
	"regexp"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/apis/meta"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/manifest"
)

const digestPrefix = "sha256:"

// These are the kinds of Flux that a Blueprint creates and a rollout works with.
var (
	Kustomization = kustomizev1.GroupVersion.WithKind(kustomizev1.KustomizationKind)
	GitRepository = sourcev1.GroupVersion.WithKind(sourcev1.GitRepositoryKind)
)

// userInURL matches the user name and the password in a URL.
var userInURL = regexp.MustCompile(`://[^/\s]*@`)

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

// failureOf returns the message of a condition, or its reason if it has no message.
func failureOf(condition metav1.Condition) string {
	return safeMessage(cmp.Or(condition.Message, condition.Reason))
}

// safeMessage returns a controller's message on one line, and without the credentials in any URL. Flux quotes a source's URL
// in full, with its password or token.
func safeMessage(message string) string {
	return phrase.Line(userInURL.ReplaceAllString(message, "://"))
}

// commitOf returns the commit hash or the digest in one of Flux's revisions, such as main@sha1:3f2a9c1 or v1@sha256:9b1e07d.
// A digest keeps its algorithm, as it does in an OCIRepository's spec.ref.digest.
func commitOf(revision string) string {
	if _, digest, found := strings.Cut(revision, digestPrefix); found {
		return digestPrefix + digest
	}
	return revision[strings.LastIndexAny(revision, ":/")+1:]
}

// conditionOf returns a condition of an object of any kind. The status is empty if the object has no such condition.
func conditionOf(object *unstructured.Unstructured, conditionType string) metav1.Condition {
	for _, fields := range manifest.MapsAt(object.Object, "status", "conditions") {
		if fields["type"] == conditionType {
			return metav1.Condition{
				Status:             metav1.ConditionStatus(manifest.Get[string](fields, "status")),
				Reason:             manifest.Get[string](fields, "reason"),
				Message:            manifest.Get[string](fields, "message"),
				ObservedGeneration: manifest.Get[int64](fields, "observedGeneration"),
			}
		}
	}
	return metav1.Condition{}
}

// currentCondition is like conditionOf, but leaves out a condition that says that it describes an earlier generation.
func currentCondition(object *unstructured.Unstructured, conditionType string) metav1.Condition {
	condition := conditionOf(object, conditionType)
	if condition.ObservedGeneration != 0 && condition.ObservedGeneration != object.GetGeneration() {
		return metav1.Condition{}
	}
	return condition
}

// generationObserved reports whether the status of a Flux object describes its current generation.
func generationObserved(object *unstructured.Unstructured) bool {
	return manifest.Get[int64](object.Object, "status", "observedGeneration") == object.GetGeneration()
}

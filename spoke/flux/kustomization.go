package flux

import (
	"cmp"
	"strings"
	"time"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/manifest"
)

// minDefaultTimeout is the least time that objects get to become healthy if their node names no timeout. Flux derives its
// default from the interval, and for a short interval that is too little to pull an image.
const minDefaultTimeout = 5 * time.Minute

// parseKustomization reads a Kustomization. An object that cannot be decoded becomes a failed node.
func parseKustomization(object *unstructured.Unstructured) *nodeStatus {
	n := newNodeStatus(object)
	var k kustomizev1.Kustomization
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &k); err != nil {
		n.Failure = "it cannot be read: " + phrase.Cause(err)
		return n
	}
	n.source = sourceReference(manifest.Get[manifest.Fields](object.Object, "spec", "sourceRef"), k.Namespace)
	n.Applied = commitOf(k.Status.LastAppliedRevision)
	n.Attempted = cmp.Or(commitOf(attemptedRevision(object)), n.Applied)
	n.waits = k.Spec.Wait
	n.timeout = k.GetTimeout()
	if k.Spec.Timeout == nil {
		n.timeout = max(n.timeout, minDefaultTimeout)
	}
	n.readInventory(object)
	n.history = readHistory(&k)

	lastFinished := n.Attempted
	if last := k.Status.History.Latest(); last != nil {
		n.digest = last.Digest
		lastFinished = cmp.Or(commitOf(last.Metadata["revision"]), n.Attempted)
	}
	n.unapplied = !n.GenerationObserved || n.Applied == "" || n.Applied != n.Attempted || lastFinished != n.Attempted

	ready := Ready(k.Status.Conditions, k.Generation)
	// Unlike Failed, a rollout counts a missing artifact as a failure: the node cannot show that a commit is healthy.
	n.lacksArtifact = ready.Status == metav1.ConditionFalse && ready.Reason == meta.ArtifactFailedReason && saysNoArtifact(ready.Message)
	switch {
	case Failed(ready) || n.lacksArtifact:
		n.Failure = failureOf(ready)
	case ready.Status != metav1.ConditionTrue && LastRunFailed(&k) && lastFinished == n.Attempted:
		// The failure of an earlier commit is left out, because it would count against the commit that Flux is trying now.
		n.Failure = "its last run has ended with " + phrase.Line(k.Status.History[0].LastReconciledStatus)
	}
	return n
}

// attemptedRevision returns the revision that Flux has last begun to apply. Flux sets lastAttemptedRevision only once it has
// found spec.path in the artifact. For a commit that lacks the path, only the Reconciling condition names the revision.
func attemptedRevision(kustomization *unstructured.Unstructured) string {
	message := conditionOf(kustomization, meta.ReconcilingCondition).Message
	if rest, fetching := strings.CutPrefix(message, "Fetching manifests for revision "); fetching {
		revision, _, _ := strings.Cut(rest, " ")
		return revision
	}
	return manifest.Get[string](kustomization.Object, "status", "lastAttemptedRevision")
}

// saysNoArtifact reports whether the message for the reason ArtifactFailed is about a source or an artifact that does not
// exist. Flux uses the same reason for an artifact that it cannot use.
func saysNoArtifact(message string) bool {
	return strings.Contains(message, "artifact not found") ||
		strings.Contains(message, ".toolkit.fluxcd.io \"") && strings.HasSuffix(message, "not found")
}

// saysDownloadFailed reports whether a failure is that of a download from source-controller, as during a restart of that controller.
func saysDownloadFailed(message string) bool { return strings.Contains(message, "failed to download") }

// awaitsFiles reports whether a new layer of a Blueprint has failed because its source is still pinned at a commit from before
// that layer. The Blueprint is about to suspend the layer until the pin moves.
func (n *nodeStatus) awaitsFiles() bool {
	return n.Labels[v1alpha1.BlueprintLabel] != "" && !n.GenerationObserved && strings.Contains(n.Failure, "no such file or directory")
}

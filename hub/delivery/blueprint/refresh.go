package blueprint

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/apply"
	"tideway.dev/tideway/spoke/manifest"
)

// refetchPeriod is how often the hub asks Flux to fetch a source that must not wait for its long interval.
const refetchPeriod = time.Minute

// readersOf returns the sources and the layers for which Flux reads a Secret on the spoke.
func (d *DesiredPlatform) readersOf(secret apply.Ref) []apply.Ref {
	if secret.Namespace != d.namespace {
		return nil
	}
	var readers []apply.Ref
	for _, source := range d.spec.Sources {
		if slices.Contains(sourceSecretNames(source.Name), secret.Name) {
			readers = append(readers, d.sourceRef(source))
		}
	}
	for _, layer := range d.regularLayers() {
		substitutes := slices.ContainsFunc(layer.SubstituteFrom, func(ref v1alpha1.SubstituteReference) bool {
			return ref.Kind == secretKind.Kind && string(ref.Name) == secret.Name
		})
		if substitutes || layer.Decryption != nil && secret.Name == decryptionName(layer.name()) {
			readers = append(readers, d.layerRef(layer.name()))
		}
	}
	return readers
}

// owedRequest returns the reconcile request that Flux has yet to handle for an object whose Secret has changed, or "".
// It drops a handled request from the marker. live may be nil.
func (m *platformMarker) owedRequest(live *unstructured.Unstructured) string {
	if live == nil {
		return ""
	}
	key := apply.RefOf(live).String()
	if lastHandledRequest(live) == m.Rereads[key] {
		delete(m.Rereads, key)
	}
	return m.Rereads[key]
}

func lastHandledRequest(live *unstructured.Unstructured) string {
	return manifest.Get[string](live.Object, "status", "lastHandledReconcileAt")
}

// requestReconcile sets Flux's reconcile request annotation on an object, unless token is empty or already there.
func requestReconcile(ctx context.Context, cluster *apply.InventoryClient, live *unstructured.Unstructured, token string) error {
	if token == "" || live.GetAnnotations()[meta.ReconcileRequestAnnotation] == token {
		return nil
	}
	return cluster.Patch(ctx, live, manifest.Fields{
		"metadata": manifest.Fields{"annotations": manifest.Fields{meta.ReconcileRequestAnnotation: token}},
	})
}

// refetchToken returns the reconcile request for a source that must not wait for its interval, or "". That is a source at
// the wrong commit, and one with a long interval that has failed or that no Wavefront has pinned yet. The token changes once
// in refetchPeriod, and with the Blueprint's own request.
func (d *DesiredPlatform) refetchToken(source v1alpha1.BlueprintSource, health sourceHealth, request string, now time.Time) string {
	lengthened := sourceInterval(d.spec, source) > source.Interval.Duration() || health.byTag
	unpinned := source.Labels[v1alpha1.PinnedLabel] == "true" && source.Ref.Commit == "" && health.pin.commit == ""
	if !health.wrongCommit && (!lengthened || health.ready.Status != metav1.ConditionFalse && !unpinned) {
		return ""
	}
	return fmt.Sprintf("%s%s-%d", refetchPrefix(d.expectedCommit(source)), digest(request), now.Truncate(refetchPeriod).Unix())
}

// refetchPrefix starts the requests to fetch a source for one commit.
func refetchPrefix(commit string) string { return digest(commit) + "-" }

// hasRefetched reports whether Flux has fetched a source since the hub has wanted it at the given commit.
func hasRefetched(live *unstructured.Unstructured, commit string) bool {
	return strings.HasPrefix(lastHandledRequest(live), refetchPrefix(commit))
}

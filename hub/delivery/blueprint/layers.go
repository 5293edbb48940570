package blueprint

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/apply"
	"tideway.dev/tideway/spoke/flux"
	"tideway.dev/tideway/spoke/manifest"
)

// maxFluxObjectsRead limits how many of a layer's Flux objects are read in search of the cause of its failure.
const maxFluxObjectsRead = 20

// layerApplier writes, suspends and resumes the layers' Kustomizations, and reports their health.
type layerApplier struct {
	cluster  *apply.InventoryClient
	live     liveLayers
	marker   *platformMarker
	redactor *messageRedactor
	// namespace holds the Kustomizations.
	namespace string
	// request is the value of the Blueprint's reconcile request annotation.
	request string
}

func newLayerApplier(seen platformSnapshot, live liveLayers) layerApplier {
	return layerApplier{
		cluster: seen.cluster, live: live, marker: seen.marker.state, redactor: seen.redactor,
		namespace: seen.desired.namespace, request: seen.request,
	}
}

// suspendBeforeSourcesChange suspends the layers for which mustSuspend is true. It has to run before the sources are written.
func (a layerApplier) suspendBeforeSourcesChange(ctx context.Context, claimed claimedObjects) error {
	for _, name := range slices.Sorted(maps.Keys(a.live)) {
		layer := a.live[name]
		_, declared := claimed.layers[name]
		source, sourceDeclared := claimed.sources[layer.Spec.SourceRef.Name]
		sourceChanges := a.marker.Target != nil && sourceDeclared && source.Live() != nil && source.NeedsApply()
		if !mustSuspend(layer, a.marker, declared, sourceChanges) {
			continue
		}
		suspend := manifest.Fields{
			"metadata": manifest.Fields{"annotations": manifest.Fields{suspendedByHubAnnotation: "true"}},
			"spec":     manifest.Fields{"suspend": true},
		}
		if err := a.live.patch(ctx, a.cluster, layer, suspend); err != nil {
			return err
		}
	}
	return nil
}

// mustSuspend reports whether a layer has to stop following its source, because the layer is to be pruned or an upgrade is
// about to change the source. Otherwise Flux would apply the new revision with the old settings, or the old revision with the new ones.
// A layer that is being removed is left running, because Flux does not prune a suspended layer.
func mustSuspend(layer liveLayer, marker *platformMarker, declared, sourceChanges bool) bool {
	if layer.Spec.Suspend || isBeingRemoved(layer, marker) {
		return false
	}
	return !declared || sourceChanges
}

func isBeingRemoved(layer liveLayer, marker *platformMarker) bool {
	return layer.DeletionTimestamp != nil || marker.isRemoving(layer.Name)
}

// applyAll writes each of the layers that has been claimed, and puts the health of all the layers into status.Layers.
// It has finished once the layers that goal names are Ready. layers must be in dependency order.
func (a layerApplier) applyAll(
	ctx context.Context, claimed claimedObjects, layers []declaredLayer, goal sets.Set[string], status *v1alpha1.BlueprintStatus,
) (stepResult, error) {
	var statuses []v1alpha1.LayerStatus
	required := withDependencies(goal, layers)
	deferred := sets.New[string]()
	ready := sets.New[string]()
	for _, layer := range layers {
		name := layer.name()
		sourceClaim := claimed.sources[string(layer.Source)]
		source, err := judgeSource(sourceClaim.ID(), sourceClaim.Live())
		if err != nil {
			return stepResult{}, err
		}
		// A layer is not written until its source has fetched the new revision, and its earlier Kustomization is gone.
		// Nor are the layers that depend on it.
		beingRemoved := a.live.has(name) && isBeingRemoved(a.live[name], a.marker)
		if source.outdated || beingRemoved || deferred.HasAny(layer.dependencies()...) {
			deferred.Insert(name)
		}
		if claim, isClaimed := claimed.layers[name]; isClaimed && !deferred.Has(name) {
			if err := a.write(ctx, claim); err != nil {
				return stepResult{}, err
			}
		}

		facts := layerFacts{
			source:              source,
			live:                a.live[name].Kustomization,
			beingRemoved:        a.live.has(name) && isBeingRemoved(a.live[name], a.marker),
			deferred:            deferred.Has(name),
			unreadyDependencies: slices.DeleteFunc(layer.dependencies(), ready.Has),
			previous:            findLayerStatus(status.Layers, name),
		}
		entry := a.statusOf(ctx, layer, facts)
		statuses = append(statuses, entry)
		if entry.State == v1alpha1.LayerReady {
			ready.Insert(name)
		}

		canRun := !facts.deferred && len(facts.unreadyDependencies) == 0 && entry.State != v1alpha1.LayerSuspended
		if required.Has(name) && canRun {
			if err := a.requestRetry(ctx, layer, source); err != nil {
				return stepResult{}, err
			}
		}
	}
	status.Layers = statuses
	return summarizeLayers(statuses, goal, required, a.namespace)
}

// withDependencies returns the named layers and all that they depend on, directly or not. layers must be in dependency order.
func withDependencies(names sets.Set[string], layers []declaredLayer) sets.Set[string] {
	all := names.Clone()
	for _, layer := range slices.Backward(layers) {
		if all.Has(layer.name()) {
			all.Insert(layer.dependencies()...)
		}
	}
	return all
}

// write applies a layer's Kustomization, and resumes it if the hub had suspended it. A person's suspension stays.
func (a layerApplier) write(ctx context.Context, claim apply.Claim) error {
	name := claim.ID().Name
	changed := claim.NeedsApply()
	// A dependency on itself is left over from a removal that was cancelled, or that an earlier Blueprint did not finish.
	// The removal patched it in, so applying may not take it out.
	if live := claim.Live(); live != nil && dependsOnItself(live) {
		if err := a.cluster.Patch(ctx, live, manifest.Fields{"spec": manifest.Fields{"dependsOn": nil}}); err != nil {
			return err
		}
		changed = true
	}
	if err := a.cluster.Apply(ctx, claim); err != nil {
		return err
	}
	// If nothing was written, the claim may be older than a.live, which has the patches of this reconcile.
	if changed || !a.live.has(name) {
		if err := a.live.update(claim.Live()); err != nil {
			return err
		}
	}
	if a.live[name].Annotations[suspendedByHubAnnotation] == "" {
		return nil
	}
	resume := manifest.Fields{
		"metadata": manifest.Fields{"annotations": manifest.Fields{suspendedByHubAnnotation: nil}},
		"spec":     manifest.Fields{"suspend": nil},
	}
	return a.live.patch(ctx, a.cluster, a.live[name], resume)
}

// statusOf returns a declared layer's entry for status.layers.
func (a layerApplier) statusOf(ctx context.Context, layer declaredLayer, facts layerFacts) v1alpha1.LayerStatus {
	health := judgeLayer(facts, a.redactor.redact)
	if health.lookForCause {
		health = health.withCause(a.findFailedFluxObject(ctx, a.live[layer.name()]))
	}
	entry := a.live.statusOf(layer.name(), health.state, health.message)
	entry.DependsOn = layer.dependencies()
	entry.Revision = facts.source.revision
	return entry
}

// findFailedFluxObject returns the name and the message of a failed HelmRelease, or other Flux object, in a layer, or "".
// The Kustomization's own message at best names such an object, and does not say why it has failed.
func (a layerApplier) findFailedFluxObject(ctx context.Context, layer liveLayer) string {
	refs := slices.DeleteFunc(layer.inventory(), func(ref apply.Ref) bool { return !strings.HasSuffix(ref.Group, ".toolkit.fluxcd.io") })
	for _, ref := range refs[:min(len(refs), maxFluxObjectsRead)] {
		// The cause only adds to a message, so an object that cannot be read is skipped.
		live, _ := a.cluster.Get(ctx, ref)
		if live == nil {
			continue
		}
		object, err := decode[fluxObject](live)
		if err != nil {
			continue
		}
		if ready := flux.Ready(object.Status.Conditions, object.Metadata.Generation); flux.Failed(ready) {
			return a.redactor.redact(ref.String()) + ": " + a.redactor.redact(ready.Message)
		}
	}
	return ""
}

// requestRetry asks Flux to reconcile a layer now, if retryToken has a value that the layer has not been given yet.
func (a layerApplier) requestRetry(ctx context.Context, layer declaredLayer, source sourceHealth) error {
	token := retryToken(layer, a.live, source, a.request)
	if token == "" || a.live[layer.name()].Annotations[meta.ReconcileRequestAnnotation] == token {
		return nil
	}
	annotate := manifest.Fields{"metadata": manifest.Fields{"annotations": manifest.Fields{meta.ReconcileRequestAnnotation: token}}}
	return a.live.patch(ctx, a.cluster, a.live[layer.name()], annotate)
}

// retryToken returns the value of Flux's reconcile request annotation for a layer whose Ready is False although its source
// and its dependencies, which must exist, are Ready. For any other layer it returns "". The token changes whenever a
// dependency becomes Ready again, and with the request, the revision or a spec. So Flux is asked once for each such event.
func retryToken(layer declaredLayer, live liveLayers, source sourceHealth, request string) string {
	own, exists := live[layer.name()]
	if !exists || source.ready.Status != metav1.ConditionTrue {
		return ""
	}
	if flux.Ready(own.Status.Conditions, own.Generation).Status != metav1.ConditionFalse {
		return ""
	}
	inputs := []string{request, source.revision, fmt.Sprint(own.Generation)}
	for _, name := range layer.dependencies() {
		dependency := live[name]
		ready := apimeta.FindStatusCondition(dependency.Status.Conditions, meta.ReadyCondition)
		if ready == nil || ready.Status != metav1.ConditionTrue {
			return ""
		}
		inputs = append(inputs, fmt.Sprint(ready.LastTransitionTime.Unix(), dependency.Generation))
	}
	return digest(inputs)
}

package blueprint

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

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
	desired  *DesiredPlatform
	cluster  *apply.InventoryClient
	live     liveLayers
	marker   *markerStore
	redactor *messageRedactor
	// request is the value of the Blueprint's reconcile request annotation.
	request string
}

func newLayerApplier(seen platformSnapshot, live liveLayers) layerApplier {
	return layerApplier{
		desired: seen.desired, cluster: seen.cluster, live: live, marker: seen.marker, redactor: seen.redactor, request: seen.request,
	}
}

// suspendBeforeSourcesChange suspends the layers for which mustSuspend is true. It has to run before the sources are written.
func (a layerApplier) suspendBeforeSourcesChange(ctx context.Context, claimed claimedObjects) error {
	for _, name := range slices.Sorted(maps.Keys(a.live)) {
		layer := a.live[name]
		claim, declared := claimed.layers[name]
		sourceChanges := a.changeOf(layer.Spec.SourceRef.Name, claimed).affects(declared && claim.NeedsApply())
		if !mustSuspend(layer, a.marker.state, declared, sourceChanges) {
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

// sourceChange says how the content of a source is about to change.
type sourceChange int

const (
	sourceStays sourceChange = iota
	// sourceAdvances is for a new commit, which the layers that stay as they are may apply as it comes.
	sourceAdvances
	// sourceSwitches is for an upgrade, and for a tag whose commit has to be checked before any layer applies it.
	sourceSwitches
)

// affects reports whether a layer has to wait until its source has changed.
func (c sourceChange) affects(layerChanges bool) bool {
	return c == sourceSwitches || c == sourceAdvances && layerChanges
}

// changeOf returns how the named source is about to change.
func (a layerApplier) changeOf(name string, claimed claimedObjects) sourceChange {
	claim, declared := claimed.sources[name]
	if !declared || claim.Live() == nil {
		return sourceStays
	}
	source, live := a.desired.source(v1alpha1.LayerName(name)), claim.Live()
	pin, commit := a.desired.foreignPinOf(source, live), a.desired.expectedCommit(source)
	moves := !isAtCommit(manifest.Get[string](live.Object, "status", "artifact", "revision"), commit)
	byTag := a.desired.resolvedTag(source) != "" && (verifiesTag(source) || needsTagName(live, commit))
	switch {
	case a.pinIsOutdated(source, pin):
		// The pin may stay for days, so the layers that stay as they are go on correcting drift.
		return sourceAdvances
	case pin.commit != "":
		return sourceStays
	case a.marker.state.Target != nil && claim.NeedsApply() || moves && byTag:
		return sourceSwitches
	case moves:
		return sourceAdvances
	default:
		return sourceStays
	}
}

func (a layerApplier) pinIsOutdated(source v1alpha1.BlueprintSource, pin foreignPin) bool {
	return pin.isOutdated(followedRef(source.URL, source.Ref), a.marker.state.EarlierPins[source.Name])
}

// checkSources returns the health of each source by its name, and asks Flux to fetch the sources that must not wait for
// their interval.
func (a layerApplier) checkSources(ctx context.Context, claimed claimedObjects) (map[string]sourceHealth, error) {
	sources := map[string]sourceHealth{}
	for _, source := range a.desired.spec.Sources {
		claim := claimed.sources[source.Name]
		live, commit := claim.Live(), a.desired.expectedCommit(source)
		health, err := judgeSource(claim.ID(), live)
		if err != nil {
			return nil, err
		}
		if live == nil {
			sources[source.Name] = health
			continue
		}
		health = health.expectCommit(commit, hasRefetched(live, commit))
		health.byTag = live.GetAnnotations()[tagCommitAnnotation] != ""
		health.pin = a.desired.foreignPinOf(source, live)
		health.pinOutdated = a.pinIsOutdated(source, health.pin)

		token := a.desired.refetchToken(source, health, a.request, time.Now())
		if owed := a.marker.state.owedRequest(live); owed != "" {
			// What Flux has reported so far is no evidence that the new Secret works.
			token = owed
			health.ready = metav1.Condition{Status: metav1.ConditionUnknown}
			health.revision, health.outdated = "", true
		}
		if err := requestReconcile(ctx, a.cluster, live, token); err != nil {
			return nil, err
		}
		sources[source.Name] = health
	}
	return sources, nil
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
	sources, err := a.checkSources(ctx, claimed)
	if err != nil {
		return stepResult{}, err
	}
	var statuses []v1alpha1.LayerStatus
	required := withDependencies(goal, layers)
	deferred := sets.New[string]()
	ready := sets.New[string]()
	waitsForPin := false
	for _, layer := range layers {
		name, source := layer.name(), sources[string(layer.Source)]
		// A layer is not written until its source has fetched the new revision, and its earlier Kustomization is gone.
		// Nor are the layers that depend on it. An outdated pin is no such wait, because it may last for days.
		beingRemoved := a.live.has(name) && isBeingRemoved(a.live[name], a.marker.state)
		if source.outdated && !source.pinOutdated || beingRemoved || deferred.HasAny(layer.dependencies()...) {
			deferred.Insert(name)
		}
		held := false
		if claim, isClaimed := claimed.layers[name]; isClaimed && !deferred.Has(name) {
			held, err = a.writeOrHold(ctx, layer, claim, source)
			if err != nil {
				return stepResult{}, err
			}
		}
		waitsForPin = waitsForPin || held || source.pinOutdated

		owed := a.marker.state.owedRequest(a.live[name].raw)
		facts := layerFacts{
			source:              source,
			live:                a.live[name].Kustomization,
			beingRemoved:        a.live.has(name) && isBeingRemoved(a.live[name], a.marker.state),
			deferred:            deferred.Has(name),
			lacksFiles:          held && !source.pinOutdated,
			rereading:           owed != "",
			unreadyDependencies: slices.DeleteFunc(layer.dependencies(), ready.Has),
			previous:            findLayerStatus(status.Layers, name),
		}
		entry := a.statusOf(ctx, layer, facts)
		statuses = append(statuses, entry)
		if entry.State == v1alpha1.LayerReady {
			ready.Insert(name)
		}

		canRun := !facts.deferred && len(facts.unreadyDependencies) == 0 && a.live.has(name) && !a.live[name].Spec.Suspend
		if required.Has(name) && canRun {
			token := cmp.Or(owed, retryToken(layer, a.live, source, a.request))
			if err := requestReconcile(ctx, a.cluster, a.live[name].raw, token); err != nil {
				return stepResult{}, err
			}
		}
	}
	status.Layers = statuses
	result, err := summarizeLayers(statuses, goal, required, a.desired.namespace)
	result.untimed = waitsForPin && result.waiting()
	return result, err
}

// writeOrHold writes a layer. If the layer has to wait for someone else to move its source's pin, it is written suspended,
// because a failing Kustomization would keep a Wavefront from moving the pin.
func (a layerApplier) writeOrHold(ctx context.Context, layer declaredLayer, claim apply.Claim, source sourceHealth) (held bool, _ error) {
	live := a.live[layer.name()].Kustomization
	suspendedByPerson := live != nil && live.Spec.Suspend && live.Annotations[suspendedByHubAnnotation] == ""
	switch {
	case source.pin.commit == "" || suspendedByPerson:
	case source.pinOutdated:
		held = claim.NeedsApply()
	default:
		inputs := digest([]string{source.pin.commit, a.request, digest(a.desired.layerObject(layer))})
		before := a.marker.state.Trials[layer.name()]
		var trial layerTrial
		trial, held = nextTrial(before, inputs, live, claim.NeedsApply())
		if trial != before {
			setEntry(&a.marker.state.Trials, layer.name(), trial)
			if err := a.marker.save(ctx); err != nil {
				return false, err
			}
		}
	}
	if !held {
		return false, a.write(ctx, claim)
	}
	claim, err := a.cluster.Amend(claim, a.desired.heldLayerObject(layer))
	if err == nil {
		err = a.cluster.Apply(ctx, claim)
	}
	if err != nil {
		return false, err
	}
	return true, a.live.update(claim.Live())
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
	refs := slices.DeleteFunc(layer.inventory(), func(ref apply.Ref) bool { return !isFluxObject(ref.ResourceID) })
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

package blueprint

import (
	"context"
	"slices"
	"strings"
	"time"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/apply"
	"tideway.dev/tideway/spoke/flux"
	"tideway.dev/tideway/spoke/manifest"
)

// removalGrace is how long a deletion may take where no layer's timeout applies. It is also the time that Flux gets on top
// of a layer's timeout, and the time after which the hub deletes a layer's objects itself.
const removalGrace = 30 * time.Second

// layerRemover removes layers one at a time, and checks that each layer's objects are really gone before the next layer goes.
// Its progress is in the marker's Removing.
type layerRemover struct {
	cluster  *apply.InventoryClient
	marker   *markerStore
	live     liveLayers
	redactor *messageRedactor
	// namespace holds the Kustomizations.
	namespace string
	// wanted names the layers that should be on the cluster, whose removal is cancelled. It is empty during a teardown.
	wanted sets.Set[string]
}

func newLayerRemover(seen platformSnapshot, live liveLayers, wanted sets.Set[string]) layerRemover {
	return layerRemover{
		cluster: seen.cluster, marker: seen.marker, live: live, redactor: seen.redactor,
		namespace: seen.desired.namespace, wanted: wanted,
	}
}

// removeLayers removes the named layers in the given order, after finishing a removal that has already begun.
// It has finished once all of them are gone. Until then, status.Layers shows the current one as Deleting.
func (r layerRemover) removeLayers(ctx context.Context, names []string, status *v1alpha1.BlueprintStatus) (stepResult, error) {
	result, err := r.waitForDepartingObjects(ctx)
	if err != nil || result.waiting() {
		return result, err
	}
	marker := r.marker.state
	for {
		if marker.Removing == nil {
			remaining := r.live.existing(names)
			if len(remaining) == 0 {
				return stepResult{}, nil
			}
			marker.Removing = &layerRemoval{Layer: remaining[0], Since: metav1.Now()}
		}
		entry := r.live.statusOf(marker.Removing.Layer, v1alpha1.LayerDeleting, "")
		result, err := r.continueRemoval(ctx)
		if err == nil && !result.waiting() {
			continue
		}
		// The removal overwrites the Kustomization's dependsOn, so only the last status still knows the dependencies.
		if len(entry.DependsOn) == 0 {
			entry.DependsOn = findLayerStatus(status.Layers, entry.Name).DependsOn
		}
		entry.Message = result.progress
		if err != nil {
			entry.Message = err.Error()
		}
		setLayerStatusLast(status, entry)
		return result, err
	}
}

// waitForDepartingObjects has finished once no object in the marker's Departing has left its layer and is still being deleted.
// The finalizer of such an object may need a controller from the layer that is to be removed next.
func (r layerRemover) waitForDepartingObjects(ctx context.Context) (stepResult, error) {
	stillInALayer := sets.New[apply.ResourceID]()
	for _, layer := range r.live {
		for _, ref := range layer.inventory() {
			stillInALayer.Insert(ref.ResourceID)
		}
	}
	for _, ref := range r.marker.state.Departing {
		if stillInALayer.Has(ref.ResourceID) {
			continue
		}
		object, err := r.cluster.Get(ctx, ref)
		if err != nil {
			return stepResult{}, err
		}
		if object != nil && object.GetDeletionTimestamp() != nil {
			return waitForDeletion(object, ref.String()+", which has left its layer,", removalGrace, r.redactor.redact)
		}
	}
	r.marker.state.Departing = nil
	return stepResult{}, nil
}

// continueRemoval takes the removal in the marker as far as it can go now. It has finished once the marker has no removal.
func (r layerRemover) continueRemoval(ctx context.Context) (stepResult, error) {
	marker := r.marker.state
	removal := marker.Removing
	if removal == nil {
		return stepResult{}, nil
	}
	layer, exists := r.live[removal.Layer]
	// If the layer is declared again, its Kustomization stays, or a new one adopts the objects that are left.
	// But a Kustomization that is being deleted has to be gone first.
	terminating := exists && layer.DeletionTimestamp != nil
	if r.wanted.Has(removal.Layer) && !terminating {
		marker.Removing = nil
		return stepResult{}, r.marker.save(ctx)
	}
	if exists {
		result, err := r.deleteKustomization(ctx, layer, removal)
		if err != nil || result.waiting() {
			return result, err
		}
	}

	blocking, err := r.checkObjects(ctx, removal)
	if err != nil {
		return stepResult{}, err
	}
	if !exists && blocking == nil {
		marker.Removing = nil
		return stepResult{}, r.marker.save(ctx)
	}
	if err := r.marker.save(ctx); err != nil {
		return stepResult{}, err
	}
	if blocking == nil {
		return waitForDeletion(layer.raw, "layer "+removal.Layer, layer.GetTimeout()+removalGrace, r.redactor.redact)
	}
	// If the Kustomization is gone and an object is not, Flux has already waited for the layer's timeout, or has skipped the layer.
	allowed := removalGrace
	if exists {
		allowed = layer.GetTimeout()
	}
	return waitForDeletion(blocking, apply.RefOf(blocking).String()+" of layer "+removal.Layer, allowed, r.redactor.redact)
}

// checkObjects drops the objects that are gone from removal.Objects, and deletes the others if hubMustPrune says so.
// It returns a remaining object for the status to name, if possible one with a finalizer, or nil if none remains.
func (r layerRemover) checkObjects(ctx context.Context, removal *layerRemoval) (*unstructured.Unstructured, error) {
	var (
		remaining []apply.Ref
		blocking  *unstructured.Unstructured
	)
	hubPrunes := hubMustPrune(r.live[removal.Layer].Kustomization)
	for _, ref := range removal.Objects {
		// While the Kustomization exists, one remaining object is reason enough to wait, so the others are not read.
		if blocking != nil && r.live.has(removal.Layer) {
			remaining = append(remaining, ref)
			continue
		}
		object, err := r.cluster.Get(ctx, ref)
		if err != nil {
			return nil, err
		}
		if object == nil || !isPrunedWithLayer(object, removal.Layer, r.namespace) {
			continue
		}
		if hubPrunes {
			if err := r.cluster.Delete(ctx, object); err != nil {
				return nil, err
			}
		}
		remaining = append(remaining, ref)
		if blocking == nil || len(blocking.GetFinalizers()) == 0 && len(object.GetFinalizers()) > 0 {
			blocking = object
		}
	}
	removal.Objects = remaining
	return blocking, nil
}

// hubMustPrune reports whether the hub deletes a layer's objects itself, because the Kustomization is gone (nil) or has been
// terminating for too long. Flux skips a layer that is suspended or whose ServiceAccount it does not find. And when Flux
// fails to delete an object it does not say why, whereas the hub's own request yields an error for the status.
func hubMustPrune(layer *kustomizev1.Kustomization) bool {
	return layer == nil || layer.DeletionTimestamp != nil && time.Since(layer.DeletionTimestamp.Time) > removalGrace
}

// deleteKustomization copies a layer's inventory into the marker, stops Flux from applying the layer, and then deletes the
// Kustomization. It has finished once the deletion has been requested.
func (r layerRemover) deleteKustomization(ctx context.Context, layer liveLayer, removal *layerRemoval) (stepResult, error) {
	terminating := layer.DeletionTimestamp != nil
	if !terminating || removal.Objects == nil {
		removal.Objects = layer.pruneCandidates()
	}
	if err := r.marker.save(ctx); err != nil {
		return stepResult{}, err
	}
	if terminating {
		return stepResult{}, nil
	}

	switch nextRemovalStep(layer, removal.Since.Time) {
	case stopApplying:
		dependOnItself := manifest.Fields{"spec": manifest.Fields{
			"suspend":   nil,
			"dependsOn": manifest.List{manifest.Fields{"name": layer.Name}},
		}}
		if err := r.live.patch(ctx, r.cluster, layer, dependOnItself); err != nil {
			return stepResult{}, err
		}
	case deleteNow:
		if err := r.protectNamespace(ctx, layer); err != nil {
			return stepResult{}, err
		}
		return stepResult{}, r.cluster.Delete(ctx, layer.raw)
	case reportFluxSilent:
		return stepResult{}, problem.New(v1alpha1.DeletionStuckReason,
			"Flux has not reacted to the removal of layer %s: check that kustomize-controller runs", layer.Name)
	}
	return waitingFor("Flux to stop applying layer %s, before it is deleted", layer.Name), nil
}

// removalStep is the next thing to do with a Kustomization that is to be removed, and has not been deleted yet.
type removalStep int

const (
	// stopApplying resumes the Kustomization and makes it depend on itself. Flux does not prune a suspended Kustomization,
	// and would apply a resumed one from whatever its source holds by now. One that depends on itself is pruned, but never applied.
	stopApplying removalStep = iota
	// waitForFlux waits until Flux reports the unmet dependency. Until then, a run may be under way that adds to the inventory.
	waitForFlux
	// deleteNow deletes the Kustomization, whose inventory is final.
	deleteNow
	// reportFluxSilent fails, because any run of Flux should have ended by now.
	reportFluxSilent
)

// nextRemovalStep returns the next step for a layer whose removal began at since.
func nextRemovalStep(layer liveLayer, since time.Time) removalStep {
	switch {
	case layer.Spec.Suspend || !dependsOnItself(layer.raw):
		return stopApplying
	case flux.Ready(layer.Status.Conditions, layer.Generation).Status == metav1.ConditionFalse:
		return deleteNow
	case time.Since(since) > layer.GetTimeout()+removalGrace:
		return reportFluxSilent
	default:
		return waitForFlux
	}
}

// dependsOnItself reports whether a Kustomization has the dependsOn that stopApplying gives it.
func dependsOnItself(kustomization *unstructured.Unstructured) bool {
	dependsOn := manifest.Get[manifest.List](kustomization.Object, "spec", "dependsOn")
	return len(dependsOn) == 1 && manifest.Equal(dependsOn[0], manifest.Fields{"name": kustomization.GetName()})
}

// protectNamespace disables pruning on the namespace of Flux's objects, if the layer's inventory has that namespace.
// layerObject adds a patch for this, but the patch misses a Namespace that has another name in the source and is renamed by targetNamespace.
func (r layerRemover) protectNamespace(ctx context.Context, layer liveLayer) error {
	ref := refTo(namespaceKind, "", r.namespace)
	if !slices.Contains(layer.pruneCandidates(), ref) {
		return nil
	}
	namespace, err := r.cluster.Get(ctx, ref)
	if err != nil || namespace == nil {
		return err
	}
	disablePruning := manifest.Fields{"metadata": manifest.Fields{"annotations": manifest.Fields{fluxPruneKey: kustomizev1.DisabledValue}}}
	return r.cluster.Patch(ctx, namespace, disablePruning)
}

// deleteObjects deletes objects that the hub has applied itself. It waits whenever it is given any: the objects are known
// to be gone only when a later reconcile no longer finds them.
func (r layerRemover) deleteObjects(ctx context.Context, objects []*unstructured.Unstructured) (stepResult, error) {
	if len(objects) == 0 {
		return stepResult{}, nil
	}
	for _, object := range objects {
		if err := r.cluster.Delete(ctx, object); err != nil {
			return stepResult{}, err
		}
	}
	return waitForDeletion(objects[0], apply.RefOf(objects[0]).String(), removalGrace, r.redactor.redact)
}

// isPrunedWithLayer reports whether an object has to be gone before the layer in the given namespace counts as removed.
// That is false for an object that Flux is told to leave alone, for one that another Kustomization has taken over, and
// for the namespace that holds the layers.
func isPrunedWithLayer(object *unstructured.Unstructured, layer, namespace string) bool {
	labels, annotations := object.GetLabels(), object.GetAnnotations()
	marked := func(key, value string) bool {
		return strings.EqualFold(labels[key], value) || strings.EqualFold(annotations[key], value)
	}
	leftAlone := marked(fluxPruneKey, kustomizev1.DisabledValue) ||
		marked(fluxReconcileKey, kustomizev1.DisabledValue) ||
		marked(fluxSSAKey, kustomizev1.IgnoreValue)
	if leftAlone || apply.RefOf(object) == refTo(namespaceKind, "", namespace) {
		return false
	}
	return labels[fluxNameLabel] == layer && labels[fluxNamespaceLabel] == namespace
}

// waitForDeletion returns a wait for an object that still exists, or an error once the object has been terminating for
// longer than allowed. name is what the message calls the object. It is redacted, since Flux may have built it from a Secret.
func waitForDeletion(object *unstructured.Unstructured, name string, allowed time.Duration, redact func(string) string) (stepResult, error) {
	since := object.GetDeletionTimestamp()
	if since == nil || time.Since(since.Time) < allowed {
		return waitingFor("%s to be deleted", redact(name)), nil
	}
	// A Namespace also has finalizers in its spec, which stay until all objects in the namespace are gone.
	specFinalizers, _, _ := unstructured.NestedStringSlice(object.Object, "spec", "finalizers")
	finalizers := strings.Join(append(object.GetFinalizers(), specFinalizers...), ", ")
	return stepResult{}, problem.New(v1alpha1.DeletionStuckReason,
		"%s is held by the finalizers [%s], so nothing else is deleted: check the controller that should remove them",
		redact(name), redact(finalizers))
}

package blueprint

import (
	"context"
	"slices"
	"strings"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/apply"
	"tideway.dev/tideway/spoke/manifest"
)

// reconcileTeardown takes the platform down. It has finished once everything is gone that is not to be kept.
func reconcileTeardown(ctx context.Context, seen platformSnapshot, status *v1alpha1.BlueprintStatus) (stepResult, error) {
	status.Upgrade = nil
	if seen.marker.inherited() {
		// This Blueprint has never written to the cluster, so it must not delete what an earlier one has left there.
		return stepResult{}, seen.connection.Orphan(ctx)
	}
	live, installed, err := findInstalledPlatform(ctx, seen)
	if err != nil || !installed {
		return stepResult{}, err
	}
	return newTeardown(seen, live).run(ctx, status)
}

// findInstalledPlatform reads the layers, and reports whether there is anything to tear down.
//
// Layers without a marker mean that the inventory has been lost. Then all declared objects are entered into a new
// inventory. That is safe, because an entry is deleted only if the object is annotated as this Blueprint's.
func findInstalledPlatform(ctx context.Context, seen platformSnapshot) (_ liveLayers, installed bool, _ error) {
	live, err := readLiveLayers(ctx, seen, true)
	if seen.marker.exists() || isTransient(err) || err != nil && seen.desired.wasInstalled {
		return live, true, err
	}
	if err != nil || len(live) == 0 {
		return nil, false, nil //nolint:nilerr // Neither a marker nor the status shows an install, which the lasting error would have stopped too.
	}
	for _, source := range seen.desired.spec.Sources {
		seen.cluster.Track(seen.desired.sourceRef(source))
	}
	for name := range seen.desired.spec.ConfigMaps {
		seen.cluster.Track(refTo(configMapKind, seen.desired.namespace, name))
	}
	for _, secret := range seen.secrets {
		seen.cluster.Track(secret.ref)
	}
	return live, true, nil
}

// teardown deletes a platform: it runs the hooks, removes the layers, and then deletes the Secrets, ConfigMaps and sources.
// The namespace and the marker go last, unless a layer is kept.
type teardown struct {
	desired    *DesiredPlatform
	connection *apply.Applier
	cluster    *apply.InventoryClient
	marker     *markerStore
	live       liveLayers
	hooks      hookRunner
	remover    layerRemover
}

func newTeardown(seen platformSnapshot, live liveLayers) teardown {
	remover := newLayerRemover(seen, live, sets.New[string]())
	return teardown{
		desired: seen.desired, connection: seen.connection, cluster: seen.cluster, marker: seen.marker, live: live,
		hooks:   newHookRunner(seen, live, remover),
		remover: remover,
	}
}

func (t teardown) run(ctx context.Context, status *v1alpha1.BlueprintStatus) (stepResult, error) {
	result, err := t.hooks.run(ctx, status)
	if err != nil || result.waiting() {
		return result, err
	}

	plan := planTeardown(t.desired.layers, t.live, t.marker.state)
	status.Layers = nil
	for _, name := range t.live.installOrder(t.marker.state.Needed) {
		state := v1alpha1.LayerWaiting
		if plan.kept.Has(name) {
			state = v1alpha1.LayerKept
		}
		status.Layers = append(status.Layers, t.live.statusOf(name, state, ""))
	}
	for _, name := range stillPruning(t.desired.layers, t.live) {
		stopPruning := manifest.Fields{"spec": manifest.Fields{"prune": false, "deletionPolicy": kustomizev1.DeletionPolicyOrphan}}
		if err := t.live.patch(ctx, t.cluster, t.live[name], stopPruning); err != nil {
			return stepResult{}, err
		}
	}
	result, err = t.remover.removeLayers(ctx, plan.removalOrder, status)
	if err != nil || result.waiting() {
		return result, err
	}

	stale, err := findStaleObjects(ctx, t.cluster, t.marker.state, t.live, neededByLayers(plan.kept, t.live, t.desired.namespace))
	if err != nil {
		return stepResult{}, err
	}
	result, err = t.remover.deleteObjects(ctx, stale)
	if err != nil || result.waiting() {
		return result, err
	}

	if len(plan.kept) > 0 {
		return stepResult{}, t.orphanKeptLayers(ctx)
	}
	return stepResult{}, t.deleteNamespaceAndMarker(ctx)
}

// stillPruning returns the layers that are declared with prune: false, and whose Kustomizations do not have that yet. A
// teardown does not apply the spec, but has to heed this part of it.
func stillPruning(layers []declaredLayer, live liveLayers) []string {
	var names []string
	for _, layer := range layers {
		kustomization, exists := live[layer.name()]
		if exists && !layer.prunes() && !kustomization.orphansObjects() && kustomization.DeletionTimestamp == nil {
			names = append(names, layer.name())
		}
	}
	return names
}

// orphanKeptLayers leaves the marker on the spoke, marked as orphaned, so that a later Blueprint may adopt the kept layers.
func (t teardown) orphanKeptLayers(ctx context.Context) error {
	if err := t.marker.save(ctx); err != nil {
		return err
	}
	return t.connection.Orphan(ctx)
}

func (t teardown) deleteNamespaceAndMarker(ctx context.Context) error {
	namespace, err := findDeletableNamespace(ctx, t.cluster, t.live, t.desired.namespace)
	if err != nil {
		return err
	}
	if namespace != nil {
		if err := t.cluster.Delete(ctx, namespace); err != nil {
			return err
		}
	}
	return t.cluster.DeleteInventory(ctx)
}

// teardownPlan divides the layers on the cluster into those that outlive the Blueprint and those that are removed.
type teardownPlan struct {
	kept sets.Set[string]
	// removalOrder has the hooks first, and then each layer before the layers that it depends on.
	removalOrder []string
}

// planTeardown keeps each layer with destroy: false, and all that it depends on: on the cluster, in the spec, or before an
// unfinished edit. A layer whose removal has already begun is not kept.
func planTeardown(layers []declaredLayer, live liveLayers, marker *platformMarker) teardownPlan {
	declared := map[string]declaredLayer{}
	for _, layer := range layers {
		declared[layer.name()] = layer
	}
	kept := sets.New[string]()
	var keep func(name string)
	keep = func(name string) {
		if kept.Has(name) || !live.has(name) || marker.isRemoving(name) {
			return
		}
		kept.Insert(name)
		for _, dependency := range slices.Concat(live[name].dependencies(), declared[name].dependencies(), marker.Needed[name]) {
			keep(dependency)
		}
	}
	for name, kustomization := range live {
		layer, isDeclared := declared[name]
		if layer.isKept() || !isDeclared && kustomization.Annotations[keptAnnotation] != "" {
			keep(name)
		}
	}

	var hooks, others []string
	for _, name := range slices.Backward(live.installOrder(marker.Needed)) {
		if kept.Has(name) {
			continue
		}
		if declared[name].DestroyOnly {
			hooks = append(hooks, name)
		} else {
			others = append(others, name)
		}
	}
	return teardownPlan{kept: kept, removalOrder: slices.Concat(hooks, others)}
}

// neededByLayers returns a test for the objects that the named layers may need: their sources with the Secrets of both, the
// objects in their substituteFrom, and the Secrets and ConfigMaps of every namespace in which they have objects.
// A HelmRelease or a Kustomization may deploy to any namespace, so a layer with either needs all Secrets and ConfigMaps.
func neededByLayers(names sets.Set[string], live liveLayers, fluxNamespace string) func(apply.ResourceID) bool {
	// referenced holds KIND/NAME of objects in fluxNamespace.
	referenced := sets.New[string]()
	namespaces := sets.New[string]()
	allNamespaces := false
	for name := range names {
		layer := live[name]
		source := layer.Spec.SourceRef
		referenced.Insert(source.Kind + "/" + source.Name)
		for _, secret := range append(sourceSecretNames(source.Name), decryptionName(name)) {
			referenced.Insert(secretKind.Kind + "/" + secret)
		}
		if layer.Spec.PostBuild != nil {
			for _, ref := range layer.Spec.PostBuild.SubstituteFrom {
				referenced.Insert(ref.Kind + "/" + ref.Name)
			}
		}
		for _, ref := range layer.inventory() {
			namespaces.Insert(ref.Namespace)
			if ref.Kind == layerKind.Kind || strings.HasPrefix(ref.Group, "helm.toolkit.") {
				allNamespaces = true
			}
		}
	}
	return func(id apply.ResourceID) bool {
		if id.Namespace == fluxNamespace && referenced.Has(id.Kind+"/"+id.Name) {
			return true
		}
		isCoreKind := id.Group == ""
		return isCoreKind && (allNamespaces || namespaces.Has(id.Namespace))
	}
}

// findDeletableNamespace returns the namespace of Flux's objects if the Blueprint has created it, and nothing in it would
// outlive the platform. Otherwise it returns nil. A kind that cannot be listed may have objects, so the namespace then stays.
func findDeletableNamespace(ctx context.Context, cluster *apply.InventoryClient, live liveLayers, name string) (*unstructured.Unstructured, error) {
	ref := refTo(namespaceKind, "", name)
	if !inInventory(cluster, ref) || name == v1alpha1.InventoryNamespace {
		return nil, nil
	}
	namespace, err := cluster.Get(ctx, ref)
	if err != nil || !cluster.Owns(namespace) {
		return nil, err
	}
	kinds, err := cluster.NamespacedKinds(ctx)
	if err != nil {
		return nil, nil //nolint:nilerr // An API that is down must not hold up the teardown.
	}
	for _, kind := range kinds {
		objects, err := cluster.List(ctx, kind, name)
		if err != nil {
			return nil, nil //nolint:nilerr // An API that is down must not hold up the teardown.
		}
		for i := range objects {
			if !cluster.Owns(&objects[i]) && outlivesPlatform(&objects[i], live, name) {
				return nil, nil
			}
		}
	}
	return namespace, nil
}

// clusterGenerated holds the kinds, and the objects as KIND/NAME, that Kubernetes and its controllers create unasked.
var clusterGenerated = sets.New("Event", "Endpoints", "Lease", "ConfigMap/kube-root-ca.crt", "ServiceAccount/default")

// outlivesPlatform reports whether an object that the hub has not applied is a reason to keep the namespace of Flux's objects.
// It is not if a layer prunes the object, if the object has an owner, or if the cluster has generated it.
func outlivesPlatform(object *unstructured.Unstructured, live liveLayers, namespace string) bool {
	layer := object.GetLabels()[fluxNameLabel]
	pruned := live.has(layer) && !live[layer].orphansObjects() && isPrunedWithLayer(object, layer, namespace)
	hasOwner := len(object.GetOwnerReferences()) > 0
	generated := clusterGenerated.HasAny(object.GetKind(), object.GetKind()+"/"+object.GetName())
	return !pruned && !hasOwner && !generated
}

package blueprint

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/fluxcd/cli-utils/pkg/object"
	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/graph"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/apply"
	"tideway.dev/tideway/spoke/manifest"
)

// liveLayer is a layer's Kustomization on the cluster. The typed form is for reading, and raw is for patching and deleting.
type liveLayer struct {
	*kustomizev1.Kustomization
	raw *unstructured.Unstructured
}

// dependencies returns the names in spec.dependsOn that refer to other Kustomizations in the same namespace.
func (l liveLayer) dependencies() []string {
	var names []string
	for _, dependency := range l.Spec.DependsOn {
		if cmp.Or(dependency.Namespace, l.Namespace) == l.Namespace && dependency.Name != l.Name {
			names = append(names, dependency.Name)
		}
	}
	return names
}

// inventory returns the objects that Flux has applied for the layer.
func (l liveLayer) inventory() []apply.Ref {
	if l.Status.Inventory == nil {
		return nil
	}
	var refs []apply.Ref
	for _, entry := range l.Status.Inventory.Entries {
		// Flux writes the entries with the inverse of this parser, so none is expected to fail.
		if id, err := object.ParseObjMetadata(entry.ID); err == nil {
			refs = append(refs, refTo(id.GroupKind.WithVersion(entry.Version), id.Namespace, id.Name))
		}
	}
	return refs
}

// orphansObjects reports whether deleting the layer leaves all of its objects.
func (l liveLayer) orphansObjects() bool {
	return l.GetDeletionPolicy() == kustomizev1.DeletionPolicyOrphan
}

// pruneCandidates returns the objects that deleting the layer may prune. A layer that orphans its objects has none.
// isPrunedWithLayer decides for each candidate.
func (l liveLayer) pruneCandidates() []apply.Ref {
	if l.orphansObjects() {
		return nil
	}
	return l.inventory()
}

// liveLayers holds the Kustomizations that the Blueprint owns on the cluster, by name.
// All parts of a reconcile share one map, and update it with the server's answer whenever they apply or patch a layer.
type liveLayers map[string]liveLayer

// readLiveLayers lists the Blueprint's Kustomizations. It fails if the ServiceAccount is missing or Flux is not installed.
// deleting chooses the advice in the message about a missing ServiceAccount.
func readLiveLayers(ctx context.Context, seen platformSnapshot, deleting bool) (liveLayers, error) {
	if err := seen.connection.RequireAccount(ctx, deleting); err != nil {
		return nil, err
	}
	kinds := []schema.GroupVersionKind{layerKind}
	for _, source := range seen.desired.spec.Sources {
		kinds = append(kinds, sourceKind(source))
	}
	for _, kind := range kinds {
		served, err := seen.cluster.Serves(ctx, kind)
		if err != nil {
			return nil, err
		}
		if !served {
			return nil, problem.New(v1alpha1.FluxNotInstalledReason,
				"the cluster does not serve %s in %s: install Flux there, with source-controller and kustomize-controller",
				kind.Kind, kind.GroupVersion())
		}
	}
	all, err := seen.cluster.List(ctx, layerKind, seen.desired.namespace)
	if err != nil {
		return nil, err
	}
	live := liveLayers{}
	for i := range all {
		if !seen.cluster.Owns(&all[i]) {
			continue
		}
		if err := live.update(&all[i]); err != nil {
			return nil, err
		}
	}
	return live, nil
}

// update adds a Kustomization, or replaces its earlier version.
func (live liveLayers) update(raw *unstructured.Unstructured) error {
	typed, err := decode[kustomizev1.Kustomization](raw)
	if err != nil {
		return err
	}
	live[typed.Name] = liveLayer{Kustomization: typed, raw: raw}
	return nil
}

// patch sends a merge patch for a layer, and keeps the server's answer.
func (live liveLayers) patch(ctx context.Context, cluster *apply.InventoryClient, layer liveLayer, fields manifest.Fields) error {
	if err := cluster.Patch(ctx, layer.raw, fields); err != nil {
		return err
	}
	return live.update(layer.raw)
}

func (live liveLayers) has(name string) bool {
	_, exists := live[name]
	return exists
}

// existing returns the given names without the layers that are not on the cluster.
func (live liveLayers) existing(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !live.has(name) })
}

// dependenciesOf returns the layers on the cluster that the named layer depends on.
func (live liveLayers) dependenciesOf(name string) []string {
	return live.existing(live[name].dependencies())
}

// installOrder returns the names of the layers, each after its dependencies. The dependencies that an edit has dropped
// (see platformMarker.Needed) count too, unless they would form a cycle. If dependsOn alone forms a cycle, the order is by name.
func (live liveLayers) installOrder(dropped map[string][]string) []string {
	names := slices.Sorted(maps.Keys(live))
	withDropped := func(name string) []string {
		return live.existing(append(live[name].dependencies(), dropped[name]...))
	}
	if order, cycle := graph.Sort(names, withDropped); cycle == nil {
		return order
	}
	if order, cycle := graph.Sort(names, live.dependenciesOf); cycle == nil {
		return order
	}
	return names
}

// undeclared returns the layers on the cluster that are not among the declared ones, in the order in which they are pruned:
// each before the layers that it depends on. dropped is as for installOrder.
func (live liveLayers) undeclared(declared []declaredLayer, dropped map[string][]string) []string {
	order := slices.DeleteFunc(live.installOrder(dropped), layerNames(declared).Has)
	slices.Reverse(order)
	return order
}

// statusOf returns a layer's entry for status.layers. If the layer is on the cluster, the entry has its dependencies
// and the number of its objects.
func (live liveLayers) statusOf(name string, state v1alpha1.LayerState, message string) v1alpha1.LayerStatus {
	status := v1alpha1.LayerStatus{Name: name, State: state, Message: message}
	if layer, exists := live[name]; exists {
		status.DependsOn = layer.dependencies()
		status.Objects = int32(len(layer.inventory())) //nolint:gosec // The whole inventory fits into one Kubernetes object.
	}
	return status
}

// findLayerStatus returns the entry of the named layer, or the zero value.
func findLayerStatus(statuses []v1alpha1.LayerStatus, name string) v1alpha1.LayerStatus {
	for _, status := range statuses {
		if status.Name == name {
			return status
		}
	}
	return v1alpha1.LayerStatus{}
}

// setLayerStatusLast puts a layer's entry at the end of status.layers, and removes its earlier entry.
func setLayerStatusLast(status *v1alpha1.BlueprintStatus, entry v1alpha1.LayerStatus) {
	status.Layers = slices.DeleteFunc(status.Layers, func(other v1alpha1.LayerStatus) bool { return other.Name == entry.Name })
	status.Layers = append(status.Layers, entry)
}

package blueprint

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/cli-utils/pkg/object"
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

func inventoryOf(k kustomization) (refs []apply.Ref) {
	if k.Status.Inventory == nil {
		return nil
	}
	for _, entry := range k.Status.Inventory.Entries {
		// Flux has written it with the inverse.
		if id, err := object.ParseObjMetadata(entry.ID); err == nil {
			refs = append(refs, refTo(id.GroupKind.WithVersion(entry.Version), id.Namespace, id.Name))
		}
	}
	return refs
}

// doomed returns the objects that go with a layer, unless they are left on purpose.
func doomed(k kustomization) []apply.Ref {
	if k.GetDeletionPolicy() == kustomizev1.DeletionPolicyOrphan {
		return nil
	}
	return inventoryOf(k)
}

// goesWith is false for an object of a layer that Flux leaves on purpose.
func (v *visit) goesWith(live *unstructured.Unstructured, layer string) bool {
	says := func(key, value string) bool {
		return strings.EqualFold(live.GetLabels()[fluxPrefix+key], value) || strings.EqualFold(live.GetAnnotations()[fluxPrefix+key], value)
	}
	if says("prune", kustomizev1.DisabledValue) || says("reconcile", kustomizev1.DisabledValue) || says("ssa", kustomizev1.IgnoreValue) ||
		apply.RefOf(live) == refTo(namespaceKind, "", v.namespace) {
		return false
	}
	return live.GetLabels()[fluxPrefix+"name"] == layer && live.GetLabels()[fluxPrefix+"namespace"] == v.namespace
}

func (v *visit) isRemoving(name string) bool {
	return v.marker.Removing != nil && v.marker.Removing.Layer == name
}

// noteDependents remembers the objects of the layers that depend on one that is to be pruned, before they are changed.
func (v *visit) noteDependents() {
	undeclared := sets.New(v.undeclared()...)
	affected, noted := undeclared.Clone(), sets.New(v.marker.Departing...)
	for _, name := range v.liveOrder() {
		if undeclared.Has(name) || !affected.HasAny(v.liveDependencies(name)...) {
			continue
		}
		affected.Insert(name)
		v.marker.Departing = append(v.marker.Departing, slices.DeleteFunc(doomed(v.live[name]), noted.Has)...)
	}
}

// noteDropped remembers the dependencies that the layers are about to lose.
func (v *visit) noteDropped() {
	needed := map[string][]string{}
	for _, name := range v.undeclared() {
		if dropped := v.marker.Needed[name]; dropped != nil {
			needed[name] = dropped
		}
	}
	for _, l := range v.standing() {
		if v.live[l.name()].raw == nil {
			continue
		}
		dropped := sets.New(v.liveDependencies(l.name())...).Insert(v.marker.Needed[l.name()]...).Delete(l.dependencies()...)
		if len(dropped) > 0 {
			needed[l.name()] = sets.List(dropped)
		}
	}
	v.marker.Needed = needed
}

// awaitDeparted returns nil once none of those is still going: it may need the controller that is to go next.
func (v *visit) awaitDeparted(ctx context.Context) error {
	staying := sets.New[apply.ID]()
	for _, k := range v.live {
		for _, ref := range inventoryOf(k) {
			staying.Insert(ref.ID)
		}
	}
	for _, ref := range v.marker.Departing {
		if staying.Has(ref.ID) {
			continue
		}
		if live, err := v.ledger.Get(ctx, ref); err != nil {
			return err
		} else if live != nil && live.GetDeletionTimestamp() != nil {
			return v.awaitGone(live, ref.String()+", which has left its layer,", minTimeout)
		}
	}
	v.marker.Departing = nil
	return nil
}

func dependsOnItself(live *unstructured.Unstructured) bool {
	needs := manifest.Get[manifest.List](live.Object, "spec", "dependsOn")
	return len(needs) == 1 && manifest.Equal(needs[0], manifest.Fields{"name": live.GetName()})
}

// removeLayers returns nil once these, and one that was going before, are gone. They go one by one, in this order.
func (v *visit) removeLayers(ctx context.Context, names []string) error {
	if err := v.awaitDeparted(ctx); err != nil {
		return err
	}
	for {
		if v.marker.Removing == nil {
			names = v.existing(names)
			if len(names) == 0 {
				return nil
			}
			v.marker.Removing = &removal{Layer: names[0], Since: metav1.Now()}
		}
		state := v.layerStatus(v.marker.Removing.Layer, v1alpha1.LayerDeleting, "")
		if err := v.goOnRemoving(ctx); err != nil {
			if before := v.before(state.Name); len(state.DependsOn) == 0 {
				state.DependsOn = before.DependsOn
			}
			state.Message = err.Error()
			v.status.Layers = append(slices.DeleteFunc(v.status.Layers, func(l v1alpha1.LayerStatus) bool { return l.Name == state.Name }), state)
			return err
		}
	}
}

// goOnRemoving returns nil once the marker's removal is over.
func (v *visit) goOnRemoving(ctx context.Context) error {
	r := v.marker.Removing
	k, exists := v.live[r.Layer]
	// If it is declared again, it stays, or Flux takes up what is left of it.
	if _, declared := v.declared[r.Layer]; declared && !v.deleting && (!exists || k.DeletionTimestamp == nil) {
		v.marker.Removing = nil
		return v.record(ctx)
	}
	if exists {
		if err := v.deleteLayer(ctx, k); err != nil {
			return err
		}
	}
	// Flux skips a layer that is suspended or whose account it does not find, and does not say why it fails to delete.
	takeOver := !exists || k.DeletionTimestamp != nil && time.Since(k.DeletionTimestamp.Time) > minTimeout
	var (
		remaining []apply.Ref
		first     *unstructured.Unstructured
	)
	for _, ref := range r.Objects {
		// While Flux is at it, one that remains is enough to know.
		if exists && first != nil {
			remaining = append(remaining, ref)
			continue
		}
		live, err := v.ledger.Get(ctx, ref)
		if err != nil {
			return err
		} else if live == nil || !v.goesWith(live, r.Layer) {
			continue
		}
		if takeOver {
			if err := v.ledger.Delete(ctx, live); err != nil {
				return err
			}
		}
		remaining = append(remaining, ref)
		if first == nil || len(first.GetFinalizers()) == 0 && len(live.GetFinalizers()) > 0 {
			first = live
		}
	}
	r.Objects = remaining
	if !exists && first == nil {
		v.marker.Removing = nil
	}
	if err := v.record(ctx); err != nil || v.marker.Removing == nil {
		return err
	} else if first == nil {
		return v.awaitGone(k.raw, "layer "+r.Layer, k.GetTimeout()+minTimeout)
	}
	// Once Flux has given up, its timeout is over.
	patience := minTimeout
	if exists {
		patience = k.GetTimeout()
	}
	return v.awaitGone(first, apply.RefOf(first).String()+" of layer "+r.Layer, patience)
}

// deleteLayer records a layer's inventory, and has Flux prune it. Flux prunes none that is suspended, and would apply
// one that is resumed, from whatever its source has by now. One that depends on itself is neither.
func (v *visit) deleteLayer(ctx context.Context, k kustomization) error {
	r := v.marker.Removing
	if k.DeletionTimestamp == nil || r.Objects == nil {
		r.Objects = doomed(k)
	}
	if err := v.record(ctx); err != nil || k.DeletionTimestamp != nil {
		return err
	}
	switch {
	case k.Spec.Suspend || !dependsOnItself(k.raw):
		if err := v.patch(ctx, k, manifest.Fields{"spec": manifest.Fields{"suspend": nil, "dependsOn": manifest.List{manifest.Fields{"name": k.Name}}}}); err != nil {
			return err
		}
	case flux.Ready(k.Status.Conditions, k.Generation).Status == metav1.ConditionFalse:
		if err := v.shieldNamespace(ctx, k); err != nil {
			return err
		}
		return v.ledger.Delete(ctx, k.raw)
	case time.Since(r.Since.Time) > k.GetTimeout()+minTimeout:
		return problem.New(v1alpha1.DeletionStuckReason, "Flux has not noticed that layer %s is to go: check that kustomize-controller runs", k.Name)
	}
	// A run that is under way may still add to the inventory.
	return waitFor("Flux to stop applying layer %s, before it is deleted", k.Name)
}

// shieldNamespace is for a layer that has come to the Blueprint's namespace by another name, which the patch in its spec misses.
func (v *visit) shieldNamespace(ctx context.Context, k kustomization) error {
	ref := refTo(namespaceKind, "", v.namespace)
	if !slices.Contains(doomed(k), ref) {
		return nil
	}
	live, err := v.ledger.Get(ctx, ref)
	if live == nil {
		return err
	}
	return v.ledger.Patch(ctx, live, manifest.Fields{"metadata": manifest.Fields{"annotations": manifest.Fields{fluxPrefix + "prune": kustomizev1.DisabledValue}}})
}

// awaitGone is a failure once an object has been going for longer than patience.
func (v *visit) awaitGone(live *unstructured.Unstructured, name string, patience time.Duration) error {
	if since := live.GetDeletionTimestamp(); since == nil || time.Since(since.Time) < patience {
		return waitFor("%s to go", v.quote(name))
	}
	// A namespace has finalizers of its own, which stand for all that is in it.
	finalizers, _, _ := unstructured.NestedStringSlice(live.Object, "spec", "finalizers")
	return problem.New(v1alpha1.DeletionStuckReason, "%s is held by the finalizers [%s], so all beneath it stays: check the controller that is to remove them",
		v.quote(name), v.quote(strings.Join(append(live.GetFinalizers(), finalizers...), ", ")))
}

// removeObjects returns nil once there are none.
func (v *visit) removeObjects(ctx context.Context, objects []*unstructured.Unstructured) error {
	for _, live := range objects {
		if err := v.ledger.Delete(ctx, live); err != nil {
			return err
		}
	}
	if len(objects) == 0 {
		return nil
	}
	return v.awaitGone(objects[0], apply.RefOf(objects[0]).String(), minTimeout)
}

package blueprint

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/apply"
)

// down returns nil once all is gone that is not to be kept.
func (v *visit) down(ctx context.Context) error {
	v.status.Upgrade = nil
	if found, err := v.findRemains(ctx); v.inherited() {
		return v.site.Orphan(ctx)
	} else if !found || err != nil {
		return err
	}
	if !v.marker.HooksDone {
		if err := v.within(v.hooks(), v.runHooks(ctx)); err != nil {
			return err
		}
		v.marker.HooksDone = true
		if err := v.record(ctx); err != nil {
			return err
		}
	}
	kept, going := v.fates()
	v.showLive(func(name string) v1alpha1.LayerStatus {
		if kept.Has(name) {
			return v.layerStatus(name, v1alpha1.LayerKept, "")
		}
		return v.layerStatus(name, v1alpha1.LayerWaiting, "")
	})
	if err := v.removeLayers(ctx, going); err != nil {
		return err
	}
	leftovers, err := v.leftovers(ctx, v.neededBy(kept))
	if err != nil {
		return err
	}
	if err := v.removeObjects(ctx, leftovers); err != nil {
		return err
	}
	if len(kept) > 0 {
		return v.leave(ctx)
	}
	namespace, err := v.spareNamespace(ctx)
	if namespace != nil {
		err = v.ledger.Delete(ctx, namespace)
	}
	if err != nil {
		return err
	}
	return v.ledger.Close(ctx)
}

// findRemains reads the layers, and reports whether there is anything to take down. If the marker is lost, it starts one
// from all that is declared: each of those is deleted only if it is marked as the Blueprint's.
func (v *visit) findRemains(ctx context.Context) (bool, error) {
	v.deleting = true
	if v.inherited() {
		return false, nil
	}
	if err := v.readLayers(ctx); v.ledger.Exists() || passes(err) {
		return true, err
	} else if err != nil || len(v.live) == 0 {
		return false, nil
	}
	for _, source := range v.spec.Sources {
		v.ledger.Enter(refTo(kindOf(source), v.namespace, source.Name))
	}
	for name := range v.spec.ConfigMaps {
		v.ledger.Enter(refTo(configMapKind, v.namespace, name))
	}
	for _, c := range v.copies {
		v.ledger.Enter(c.ref)
	}
	return true, nil
}

// runHooks returns nil once the destroyOnly layers are Ready. They run on the platform as it stands, unless that is
// halfway through an upgrade, lacks their source, or has been given other sources since the deletion, to repair a hook.
func (v *visit) runHooks(ctx context.Context) error {
	if len(v.hooks()) == 0 {
		return nil
	}
	sources := v.sourceRecords()
	v.marker.DeletedAt = cmp.Or(v.marker.DeletedAt, digest(sources))
	lacking := slices.ContainsFunc(v.hooks(), func(l layer) bool {
		return !v.isListed(refTo(kindOf(v.source(l.Source)), v.namespace, string(l.Source)))
	})
	claimed := v.hooks()
	if v.marker.Target != nil || lacking || v.marker.DeletedAt != digest(sources) {
		claimed, v.marker.Target = v.layers, sources
		v.noteDropped()
	}
	if err := v.survey(ctx, claimed); err != nil {
		return err
	}
	if err := v.record(ctx); err != nil {
		return err
	} else if v.marker.Target != nil {
		return v.raise(ctx, v.layers, v.hooks())
	}
	// A hook may need a credential that has been renewed. What belongs to an upgrade that has not begun stays out.
	var placing error
	if v.marker.isAt(sources) {
		if err := v.ledger.Apply(ctx, v.configMaps...); err != nil {
			return err
		}
		placing = v.placeSecrets(ctx)
	}
	return withCause(v.raiseLayers(ctx, v.layers, v.hooks()), placing)
}

// withCause is for the way down, where a Secret that cannot be placed matters only if it explains a failure.
func withCause(raising, placing error) error {
	if reasonOf(raising) == v1alpha1.LayerFailedReason && reasonOf(placing) == v1alpha1.SecretNotFoundReason {
		return problem.New(v1alpha1.LayerFailedReason, "%v; %v", raising, placing)
	}
	return raising
}

// fates returns the layers on the cluster that stay, and the others in the order in which they go: the hooks first.
func (v *visit) fates() (kept sets.Set[string], going []string) {
	kept = sets.New[string]()
	declared := map[string]layer{}
	for _, l := range v.layers {
		declared[l.name()] = l
	}
	var keep func(name string)
	keep = func(name string) {
		if !kept.Has(name) && v.live[name].raw != nil && !v.isRemoving(name) {
			kept.Insert(name)
			for _, dependency := range slices.Concat(v.live[name].dependencies(), declared[name].dependencies(), v.marker.Needed[name]) {
				keep(dependency)
			}
		}
	}
	for name, k := range v.live {
		if l, known := declared[name]; l.isKept() || !known && k.Annotations[keptAnnotation] != "" {
			keep(name)
		}
	}
	going = slices.DeleteFunc(v.liveOrder(), kept.Has)
	slices.Reverse(going)
	rank := map[bool]int{true: 0, false: 1}
	slices.SortStableFunc(going, func(a, b string) int {
		return cmp.Compare(rank[declared[a].DestroyOnly], rank[declared[b].DestroyOnly])
	})
	return kept, going
}

// neededBy tells the objects that these layers may need: their sources with the credentials, what they take variables from, and
// the Secrets and ConfigMaps of each namespace that they reach. Where a HelmRelease or a Kustomization reaches is not known.
func (v *visit) neededBy(layers sets.Set[string]) func(apply.ID) bool {
	named, namespaces, anywhere := sets.New[string](), sets.New[string](), false
	for name := range layers {
		k := v.live[name]
		named.Insert(k.Spec.SourceRef.Kind+"/"+k.Spec.SourceRef.Name, secretKind.Kind+"/"+credentialsName(v1alpha1.BlueprintSource{Name: k.Spec.SourceRef.Name}))
		if k.Spec.PostBuild != nil {
			for _, ref := range k.Spec.PostBuild.SubstituteFrom {
				named.Insert(ref.Kind + "/" + ref.Name)
			}
		}
		for _, ref := range inventoryOf(k) {
			namespaces.Insert(ref.Namespace)
			anywhere = anywhere || ref.Kind == layerKind.Kind || strings.HasPrefix(ref.Group, "helm.toolkit.")
		}
	}
	return func(id apply.ID) bool {
		return id.Namespace == v.namespace && named.Has(id.Kind+"/"+id.Name) || id.Group == "" && (anywhere || namespaces.Has(id.Namespace))
	}
}

// leave gives up the layers that are kept, for a Blueprint of the same name or another to go on with.
func (v *visit) leave(ctx context.Context) error {
	if err := v.record(ctx); err != nil {
		return err
	}
	return v.site.Orphan(ctx)
}

// spareNamespace returns the Blueprint's namespace if that has created it, and nothing else is there. What cannot be listed may be.
func (v *visit) spareNamespace(ctx context.Context) (*unstructured.Unstructured, error) {
	ref := refTo(namespaceKind, "", v.namespace)
	if !v.isListed(ref) || v.namespace == v1alpha1.InventoryNamespace {
		return nil, nil
	}
	namespace, err := v.ledger.Get(ctx, ref)
	if !v.ledger.Owns(namespace) {
		return nil, err
	}
	kinds, err := v.ledger.NamespacedKinds(ctx)
	inUse := func(kind schema.GroupVersionKind) bool {
		all, err := v.ledger.List(ctx, kind, v.namespace)
		return err != nil || slices.ContainsFunc(all, func(o unstructured.Unstructured) bool { return v.stays(&o) })
	}
	if err != nil || slices.ContainsFunc(kinds, inUse) {
		return nil, nil //nolint:nilerr // An API that is down must not hold up the deletion.
	}
	return namespace, nil
}

// incidental are the kinds, and the objects, that a cluster makes by itself.
var incidental = sets.New("Event", "Endpoints", "Lease", "ConfigMap/kube-root-ca.crt", "ServiceAccount/default")

// stays reports whether an object in the Blueprint's namespace would outlive it.
func (v *visit) stays(live *unstructured.Unstructured) bool {
	layer := live.GetLabels()[fluxPrefix+"name"]
	return !v.ledger.Owns(live) && (v.live[layer].raw == nil || !v.goesWith(live, layer)) && len(live.GetOwnerReferences()) == 0 &&
		!incidental.HasAny(live.GetKind(), live.GetKind()+"/"+live.GetName())
}

package blueprint

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	"github.com/fluxcd/pkg/apis/meta"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/graph"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/internal/redact"
	"tideway.dev/tideway/spoke/apply"
)

// visit is one look at a Blueprint on its cluster. An error with the reason Progressing says what it waits for.
type visit struct {
	*Design
	site   *apply.Site
	ledger *apply.Ledger
	marker marker
	// key is the hub's, for digests, and request the Blueprint's last.
	key     []byte
	request string
	// deleting is true on the way down.
	deleting bool
	// status starts as that of the last visit.
	status *v1alpha1.BlueprintStatus

	copies []*secretCopy
	hidden redact.Secrets
	// live has the Kustomizations that are this Blueprint's.
	live map[string]kustomization
	// sources and declared, which has layers, are by name.
	sources, declared map[string]apply.Claim
	configMaps        []apply.Claim
}

// kustomization is one on the cluster, in both forms.
type kustomization struct {
	*kustomizev1.Kustomization
	raw *unstructured.Unstructured
}

func (k kustomization) dependencies() (names []string) {
	for _, d := range k.Spec.DependsOn {
		if cmp.Or(d.Namespace, k.Namespace) == k.Namespace && d.Name != k.Name {
			names = append(names, d.Name)
		}
	}
	return names
}

func waitFor(format string, args ...any) error {
	return problem.New(meta.ProgressingReason, "waiting for "+format, args...)
}

func reasonOf(err error) string {
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		return p.Reason
	}
	return ""
}

// open reads the Secrets on the hub, and the marker.
func (d *Design) open(ctx context.Context, hub client.Reader, site *apply.Site, status *v1alpha1.BlueprintStatus) (_ *visit, err error) {
	v := &visit{Design: d, site: site, status: status, live: map[string]kustomization{}, sources: map[string]apply.Claim{}, declared: map[string]apply.Claim{}}
	if err := v.readSecrets(ctx, hub); err != nil {
		return nil, err
	}
	v.ledger, err = site.Ledger(ctx, v.hidden)
	if err != nil {
		return nil, err
	}
	v.marker, err = readMarker(v.ledger, d.owner)
	return v, err
}

// readLayers needs the account, and Flux.
func (v *visit) readLayers(ctx context.Context) error {
	if err := v.site.RequireAccount(ctx, v.deleting); err != nil {
		return err
	}
	kinds := []schema.GroupVersionKind{layerKind}
	for _, source := range v.spec.Sources {
		kinds = append(kinds, kindOf(source))
	}
	for _, kind := range kinds {
		if served, err := v.ledger.Serves(ctx, kind); err != nil {
			return err
		} else if !served {
			return problem.New(v1alpha1.FluxNotInstalledReason,
				"the cluster does not serve %s in %s: install Flux there, with source-controller and kustomize-controller", kind.Kind, kind.GroupVersion())
		}
	}
	all, err := v.ledger.List(ctx, layerKind, v.namespace)
	for i := 0; err == nil && i < len(all); i++ {
		if v.ledger.Owns(&all[i]) {
			err = v.see(&all[i])
		}
	}
	return err
}

func (v *visit) see(raw *unstructured.Unstructured) error {
	typed, err := decode[kustomizev1.Kustomization](raw)
	if err == nil {
		v.live[typed.Name] = kustomization{Kustomization: typed, raw: raw}
	}
	return err
}

// liveOrder returns the layers on the cluster, each after those that it depends on there and, if that makes no circle, those
// that it may still need. In a circle, they go by name.
func (v *visit) liveOrder() []string {
	names := slices.Sorted(maps.Keys(v.live))
	needs := func(name string) []string {
		return v.existing(append(v.live[name].dependencies(), v.marker.Needed[name]...))
	}
	for _, edges := range []func(string) []string{needs, v.liveDependencies} {
		if order, cycle := graph.Sort(names, edges); cycle == nil {
			return order
		}
	}
	return names
}

func (v *visit) liveDependencies(name string) []string {
	return v.existing(v.live[name].dependencies())
}

func (v *visit) existing(layers []string) []string {
	return slices.DeleteFunc(layers, func(name string) bool { return v.live[name].raw == nil })
}

// survey reads all that is declared, with these of the layers, and refuses what is someone else's. It writes nothing.
func (v *visit) survey(ctx context.Context, layers []layer) (err error) {
	for _, source := range v.spec.Sources {
		v.sources[source.Name], err = v.claim(ctx, v.sourceObject(source))
		if err != nil {
			return err
		}
	}
	for _, l := range layers {
		v.declared[l.name()], err = v.claim(ctx, v.layerObject(l))
		if err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(v.spec.ConfigMaps)) {
		claim, err := v.claim(ctx, v.object(configMapKind, v.namespace, name, &corev1.ConfigMap{Data: v.spec.ConfigMaps[name]}))
		v.configMaps = append(v.configMaps, claim)
		if err != nil {
			return err
		}
	}
	return v.claimSecrets(ctx)
}

// claim does not take what Flux applies, since the two would undo each other, and either might prune it.
func (v *visit) claim(ctx context.Context, want *unstructured.Unstructured) (apply.Claim, error) {
	claim, err := v.ledger.Claim(ctx, want)
	if err != nil || claim.Live() == nil || v.ledger.Owns(claim.Live()) {
		return claim, err
	}
	if labels := claim.Live().GetLabels(); labels[fluxPrefix+"name"] != "" {
		err = problem.New(v1alpha1.OwnershipConflictReason, "%s is applied by the Kustomization %s/%s: remove it from that, or give it another name here",
			claim.ID(), labels[fluxPrefix+"namespace"], labels[fluxPrefix+"name"])
	}
	return claim, err
}

// undeclared returns the layers on the cluster that are to be pruned, dependents first.
func (v *visit) undeclared() []string {
	order := slices.DeleteFunc(v.liveOrder(), func(name string) bool {
		return slices.ContainsFunc(v.standing(), func(l layer) bool { return l.name() == name })
	})
	slices.Reverse(order)
	return order
}

// leftovers returns the objects in the inventory, other than layers, that are still the Blueprint's and not to be kept.
// It forgets what is gone, or another's by now.
func (v *visit) leftovers(ctx context.Context, keep func(apply.ID) bool) (objects []*unstructured.Unstructured, _ error) {
	for _, ref := range v.ledger.Listed() {
		if keep(ref.ID) || ref.Kind == namespaceKind.Kind || ref.Kind == layerKind.Kind && v.live[ref.Name].raw != nil {
			continue
		}
		switch live, err := v.ledger.Get(ctx, ref); {
		case err != nil:
			return nil, err
		case !v.ledger.Owns(live):
			v.ledger.Forget(ref.ID)
			delete(v.marker.Secrets, ref.String())
		case ref.Kind != layerKind.Kind:
			objects = append(objects, live)
		}
	}
	return objects, nil
}

func (v *visit) isListed(ref apply.Ref) bool { return slices.Contains(v.ledger.Listed(), ref) }

// wanted has what is declared, even a Secret whose original is missing.
func (v *visit) wanted() sets.Set[apply.ID] {
	ids := sets.New[apply.ID]()
	for _, claim := range slices.Concat(v.configMaps, slices.Collect(maps.Values(v.sources)), slices.Collect(maps.Values(v.declared))) {
		ids.Insert(claim.ID())
	}
	for _, c := range v.copies {
		ids.Insert(c.ref.ID)
	}
	return ids
}

// within turns a wait into a failure once it has lasted for longer than these layers may take. Anything else ends the wait.
func (v *visit) within(layers []layer, err error) error {
	if reasonOf(err) != meta.ProgressingReason {
		if !passes(err) {
			v.status.Deadline = nil
		}
		return err
	}
	allowed := longestChain(layers)
	if v.status.Deadline == nil {
		v.status.Deadline = new(metav1.NewTime(time.Now().Add(allowed)).Rfc3339Copy())
	} else if time.Now().After(v.status.Deadline.Time) {
		return problem.New(v1alpha1.DeadlineExceededReason, "still %v, after the %s that the layers' timeouts add up to", err, allowed)
	}
	return err
}

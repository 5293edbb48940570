package blueprint

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/apply"
)

// Outlook is what would happen on a cluster.
type Outlook struct {
	// Version names the sources. Approval is the value that an upgrade would wait for.
	Version, Approval string
	// Steps are in their order. One with a layer that stays as it is has no Action.
	Steps []Step
	// Hide takes the values of the Secrets out of a text.
	Hide func(string) string
}

// Step is an object that the hub writes.
type Step struct {
	apply.Change
	// Layer is true for one. Those have DependsOn and, if they are pruned, the Objects that go with them.
	Layer     bool
	DependsOn []string
	Objects   []apply.ID
}

// Plan says what bringing a cluster to the design would do or, with destroy, what deleting it would. It writes nothing.
func (d *Design) Plan(ctx context.Context, hub client.Reader, site *apply.Site, destroy bool) (Outlook, error) {
	v, err := d.open(ctx, hub, site, &v1alpha1.BlueprintStatus{})
	if err != nil {
		return Outlook{}, err
	}
	outlook := Outlook{Version: describe(d.sourceRecords()), Hide: v.hidden.Hide}
	if destroy {
		outlook.Steps, err = v.planDown(ctx)
	} else if outlook.Steps, err = v.planUp(ctx); v.status.Upgrade != nil && v.status.Upgrade.Approval != d.spec.ApprovedUpgrade {
		outlook.Approval = v.status.Upgrade.Approval
	}
	return outlook, err
}

func (v *visit) planUp(ctx context.Context) (steps []Step, _ error) {
	leftovers, err := v.assess(ctx)
	if err != nil {
		return nil, err
	}
	if ref := refTo(namespaceKind, "", v.namespace); v.account == "" {
		if live, err := v.ledger.Get(ctx, ref); live == nil && err == nil {
			steps = append(steps, Step{Change: apply.Change{ID: ref.ID, Action: apply.Create}})
		}
	}
	claims := slices.Clone(v.configMaps)
	for _, c := range v.copies {
		switch {
		case apierrors.IsForbidden(c.obstacle) && !v.isListed(c.ref):
			steps = append(steps, Step{Change: apply.Change{ID: c.ref.ID, Action: apply.Create}})
		case c.obstacle != nil:
			return nil, c.obstacle
		case v.hasToReplace(c):
			steps = append(steps, Step{Change: apply.Change{ID: c.ref.ID, Action: apply.Replace}})
		default:
			claims = append(claims, c.claim)
		}
	}
	for _, source := range v.spec.Sources {
		claims = append(claims, v.sources[source.Name])
	}
	for _, claim := range claims {
		if change, err := v.ledger.Plan(ctx, claim); err != nil {
			return nil, err
		} else if change.Action != "" {
			steps = append(steps, Step{Change: change})
		}
	}
	for _, l := range v.standing() {
		change, err := v.ledger.Plan(ctx, v.declared[l.name()])
		steps = append(steps, Step{Change: change, Layer: true, DependsOn: l.dependencies()})
		if err != nil {
			return nil, err
		}
	}
	pruned, err := v.planRemoval(ctx, v.undeclared(), leftovers)
	return append(steps, pruned...), err
}

func (v *visit) planDown(ctx context.Context) (steps []Step, _ error) {
	if found, err := v.findRemains(ctx); !found || err != nil {
		return nil, err
	}
	for _, l := range v.hooks() {
		if !v.marker.HooksDone {
			steps = append(steps, Step{Change: apply.Change{ID: refTo(layerKind, v.namespace, l.name()).ID, Action: RunHook}, Layer: true, DependsOn: l.dependencies()})
		}
	}
	kept, going := v.fates()
	leftovers, err := v.leftovers(ctx, v.neededBy(kept))
	if err != nil {
		return nil, err
	}
	removed, err := v.planRemoval(ctx, going, leftovers)
	steps = append(steps, removed...)
	if err != nil {
		return nil, err
	}
	for _, name := range sets.List(kept) {
		steps = append(steps, Step{Change: apply.Change{ID: refTo(layerKind, v.namespace, name).ID}, Layer: true, DependsOn: v.live[name].dependencies()})
	}
	if len(kept) > 0 {
		return steps, nil
	}
	namespace, err := v.spareNamespace(ctx)
	if namespace != nil {
		steps = append(steps, Step{Change: apply.Change{ID: apply.RefOf(namespace).ID, Action: apply.Prune}})
	}
	return append(steps, Step{Change: apply.Change{ID: refTo(configMapKind, v1alpha1.InventoryNamespace, v.owner.InventoryName()).ID, Action: apply.Prune}}), err
}

// RunHook is the action of a destroyOnly layer, which is applied and then removed.
const RunHook apply.Action = "run"

func (v *visit) planRemoval(ctx context.Context, layers []string, leftovers []*unstructured.Unstructured) (steps []Step, _ error) {
	if r := v.marker.Removing; r != nil && !slices.Contains(layers, r.Layer) {
		layers = slices.Insert(layers, 0, r.Layer)
	}
	for _, name := range layers {
		step := Step{Change: apply.Change{ID: refTo(layerKind, v.namespace, name).ID, Action: apply.Prune}, Layer: true}
		var refs []apply.Ref
		if k, exists := v.live[name]; exists {
			refs, step.DependsOn = doomed(k), k.dependencies()
		} else {
			refs = v.marker.Removing.Objects
		}
		for _, ref := range refs {
			if live, err := v.ledger.Get(ctx, ref); err != nil {
				return nil, err
			} else if live != nil && v.goesWith(live, name) {
				step.Objects = append(step.Objects, ref.ID)
			}
		}
		steps = append(steps, step)
	}
	for _, live := range leftovers {
		steps = append(steps, Step{Change: apply.Change{ID: apply.RefOf(live).ID, Action: apply.Prune}})
	}
	return steps, nil
}

package blueprint

import (
	"context"
	"slices"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/apply"
)

// RunHook is the action of a destroyOnly layer in a teardown: the layer is applied, and then removed.
const RunHook apply.Action = "run"

// PlatformDryRun is what an install, an upgrade or a teardown would do on one cluster.
type PlatformDryRun struct {
	// Version names the declared sources.
	Version string
	// Approval is the value that spec.approvedUpgrade must be given, or "" if nothing would wait for approval.
	Approval string
	// Steps lists the objects. The step of a layer that stays as it is has no Action.
	Steps []DryRunStep
	// Hide removes the values of the Blueprint's Secrets from a text.
	Hide func(string) string
}

// DryRunStep is what the hub would do to one object.
type DryRunStep struct {
	apply.PlannedChange
	// IsLayer is true if the object is a layer's Kustomization. Only a layer has DependsOn and Objects.
	IsLayer   bool
	DependsOn []string
	// Objects would be deleted along with a layer that is pruned.
	Objects []apply.ResourceID
}

func objectStep(ref apply.Ref, action apply.Action) DryRunStep {
	return DryRunStep{PlannedChange: apply.PlannedChange{ResourceID: ref.ResourceID, Action: action}}
}

func layerStep(ref apply.Ref, action apply.Action, dependsOn []string) DryRunStep {
	return DryRunStep{PlannedChange: apply.PlannedChange{ResourceID: ref.ResourceID, Action: action}, IsLayer: true, DependsOn: dependsOn}
}

// Plan says what delivering the Blueprint would do on a cluster or, with destroy, what deleting the Blueprint would do.
// It writes nothing. Version and Approval may be set even if there is an error.
func (d *DesiredPlatform) Plan(ctx context.Context, hub client.Reader, connection *apply.Applier, destroy bool) (PlatformDryRun, error) {
	// A dry run stores no digest and asks Flux for nothing, so it needs neither the hub's key nor the reconcile request.
	seen, err := observe(ctx, d, hub, connection, nil, "")
	if err != nil {
		return PlatformDryRun{}, err
	}
	if d.spec.ClusterSelector != nil {
		seen.desired = d.assumingResolved(seen.marker.state)
	}
	dryRun := PlatformDryRun{Version: describeSources(d.sourceRecords()), Hide: seen.redactor.values.Hide}
	runner := dryRunner{desired: seen.desired, cluster: seen.cluster, marker: seen.marker.state}
	if destroy {
		if seen.marker.inherited() {
			return dryRun, nil
		}
		live, installed, err := findInstalledPlatform(ctx, seen)
		if err != nil || !installed {
			return dryRun, err
		}
		dryRun.Steps, err = runner.teardownSteps(ctx, live)
		return dryRun, err
	}

	plan, err := planInstall(ctx, seen)
	if err != nil {
		return dryRun, err
	}
	if needsApproval(plan.upgrade, d.spec.ApprovedUpgrade) {
		dryRun.Approval = plan.upgrade.Approval
	}
	dryRun.Steps, err = runner.installSteps(ctx, plan)
	return dryRun, err
}

// assumingResolved returns a fleet Blueprint as if each source that keeps its URL and ref stayed at the commit that the
// cluster's revision has for it. A dry run asks no Git host and no registry.
func (d *DesiredPlatform) assumingResolved(marker *platformMarker) *DesiredPlatform {
	assumed := *d
	for _, resolved := range marker.Resolved {
		isSource := func(record sourceRecord) bool { return record.Name == resolved.Name }
		before, after := marker.latestSources(), d.sourceRecords()
		i, j := slices.IndexFunc(before, isSource), slices.IndexFunc(after, isSource)
		if i >= 0 && j >= 0 && before[i].URL == after[j].URL && before[i].Ref == after[j].Ref {
			assumed.resolved = append(assumed.resolved, resolved)
		}
	}
	return &assumed
}

// dryRunner lists the steps that the installer or a teardown would take. It shares their decisions, and writes nothing.
type dryRunner struct {
	desired *DesiredPlatform
	cluster *apply.InventoryClient
	marker  *platformMarker
}

func (r dryRunner) installSteps(ctx context.Context, plan installPlan) ([]DryRunStep, error) {
	var steps []DryRunStep
	if r.desired.account == "" {
		if live, err := r.cluster.Get(ctx, r.desired.namespaceRef()); err == nil && live == nil {
			steps = append(steps, objectStep(r.desired.namespaceRef(), apply.Create))
		}
	}

	// The API server's dry run tells what happens to these.
	toApply := slices.Clone(plan.claimed.configMaps)
	for _, secret := range plan.claimed.secrets {
		switch {
		case apierrors.IsForbidden(secret.blocker) && !inInventory(r.cluster, secret.ref):
			// A layer may yet grant the right to place this Secret.
			steps = append(steps, objectStep(secret.ref, apply.Create))
		case secret.blocker != nil:
			return nil, secret.blocker
		case secret.mustBeReplaced():
			steps = append(steps, objectStep(secret.ref, apply.Replace))
		default:
			toApply = append(toApply, secret.claim)
		}
	}
	for _, source := range r.desired.spec.Sources {
		toApply = append(toApply, plan.claimed.sources[source.Name])
	}
	for _, claim := range toApply {
		change, err := r.cluster.Plan(ctx, claim)
		if err != nil {
			return nil, err
		}
		if change.Action != "" {
			steps = append(steps, DryRunStep{PlannedChange: change})
		}
	}

	layers := r.desired.regularLayers()
	for _, layer := range layers {
		change, err := r.cluster.Plan(ctx, plan.claimed.layers[layer.name()])
		if err != nil {
			return nil, err
		}
		steps = append(steps, DryRunStep{PlannedChange: change, IsLayer: true, DependsOn: layer.dependencies()})
	}
	removals, err := r.removalSteps(ctx, plan.live, plan.live.undeclared(layers, r.marker.Needed), plan.stale)
	if err != nil {
		return nil, err
	}
	return append(steps, removals...), nil
}

func (r dryRunner) teardownSteps(ctx context.Context, live liveLayers) ([]DryRunStep, error) {
	var steps []DryRunStep
	if !r.marker.HooksDone {
		for _, hook := range r.desired.hookLayers() {
			steps = append(steps, layerStep(r.desired.layerRef(hook.name()), RunHook, hook.dependencies()))
		}
	}
	for _, name := range stillPruning(r.desired.layers, live) {
		live[name].Spec.DeletionPolicy = kustomizev1.DeletionPolicyOrphan
	}
	plan := planTeardown(r.desired.layers, live, r.marker)
	stale, err := findStaleObjects(ctx, r.cluster, r.marker, live, neededByLayers(plan.kept, live, r.desired.namespace))
	if err != nil {
		return nil, err
	}
	removals, err := r.removalSteps(ctx, live, plan.removalOrder, stale)
	if err != nil {
		return nil, err
	}
	steps = append(steps, removals...)

	if len(plan.kept) > 0 {
		for _, name := range sets.List(plan.kept) {
			steps = append(steps, layerStep(r.desired.layerRef(name), "", live[name].dependencies()))
		}
		return steps, nil
	}
	namespace, err := findDeletableNamespace(ctx, r.cluster, live, r.desired.namespace)
	if err != nil {
		return nil, err
	}
	if namespace != nil {
		steps = append(steps, objectStep(apply.RefOf(namespace), apply.Prune))
	}
	marker := refTo(configMapKind, v1alpha1.InventoryNamespace, r.desired.owner.InventoryName())
	return append(steps, objectStep(marker, apply.Prune)), nil
}

// removalSteps lists the pruning of the named layers, of a layer whose removal has already begun, and of the stale objects.
func (r dryRunner) removalSteps(ctx context.Context, live liveLayers, names []string, stale []*unstructured.Unstructured) ([]DryRunStep, error) {
	if removal := r.marker.Removing; removal != nil && !slices.Contains(names, removal.Layer) {
		names = slices.Concat([]string{removal.Layer}, names)
	}
	var steps []DryRunStep
	for _, name := range names {
		step := layerStep(r.desired.layerRef(name), apply.Prune, nil)
		var candidates []apply.Ref
		if layer, exists := live[name]; exists {
			candidates = layer.pruneCandidates()
			step.DependsOn = layer.dependencies()
		} else {
			// Only the layer that is being removed can be missing from the cluster.
			candidates = r.marker.Removing.Objects
		}
		for _, ref := range candidates {
			object, err := r.cluster.Get(ctx, ref)
			if err != nil {
				return nil, err
			}
			if object != nil && isPrunedWithLayer(object, name, r.desired.namespace) {
				step.Objects = append(step.Objects, ref.ResourceID)
			}
		}
		steps = append(steps, step)
	}
	for _, object := range stale {
		steps = append(steps, objectStep(apply.RefOf(object), apply.Prune))
	}
	return steps, nil
}

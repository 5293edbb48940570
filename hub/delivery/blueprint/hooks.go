package blueprint

import (
	"context"
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/apply"
)

// hookRunner applies the destroyOnly layers, such as a last backup, at the start of a teardown.
type hookRunner struct {
	desired *DesiredPlatform
	cluster *apply.InventoryClient
	marker  *markerStore
	claimer objectClaimer
	tracker upgradeTracker
	applier platformApplier
}

func newHookRunner(seen platformSnapshot, live liveLayers, remover layerRemover) hookRunner {
	return hookRunner{
		desired: seen.desired,
		cluster: seen.cluster,
		marker:  seen.marker,
		claimer: newObjectClaimer(seen),
		tracker: upgradeTracker{desired: seen.desired, marker: seen.marker.state, live: live},
		applier: newPlatformApplier(seen, live, remover),
	}
}

// hookScope says how much of the Blueprint's spec is applied along with the hooks.
type hookScope int

const (
	// hooksOnly is for a spec with an upgrade that has not begun. Its ConfigMaps and Secrets belong to that upgrade, and stay out.
	hooksOnly hookScope = iota
	// hooksAndConfiguration adds the ConfigMaps and the Secrets, because a hook may need a credential that has been renewed.
	hooksAndConfiguration
	// wholeSpec adds the sources and all other layers too.
	wholeSpec
)

// chooseHookScope prefers to run the hooks on the platform as it is. The whole spec is applied only if an install or an
// upgrade is unfinished, a hook's source is missing, or the sources have been edited during the teardown to repair a hook.
func chooseHookScope(marker *platformMarker, sources []sourceRecord, sourceMissing bool) hookScope {
	switch {
	case marker.Target != nil || sourceMissing || marker.DeletedAt != digest(sources):
		return wholeSpec
	case marker.hasBegun(sources):
		return hooksAndConfiguration
	default:
		return hooksOnly
	}
}

// run has finished once the hooks have been Ready. The marker remembers that, so the hooks are not applied again after
// the teardown has removed them.
func (h hookRunner) run(ctx context.Context, status *v1alpha1.BlueprintStatus) (stepResult, error) {
	if h.marker.state.HooksDone {
		return stepResult{}, nil
	}
	result, err := h.apply(ctx, status)
	result, err = enforceDeadline(status, longestTimeoutChain(h.desired.hookLayers()), result, err)
	if err != nil || result.waiting() {
		return result, err
	}
	h.marker.state.HooksDone = true
	return stepResult{}, h.marker.save(ctx)
}

// apply chooses the scope, saves the marker, and writes the hooks. It has finished once the hooks are Ready.
func (h hookRunner) apply(ctx context.Context, status *v1alpha1.BlueprintStatus) (stepResult, error) {
	hooks := h.desired.hookLayers()
	if len(hooks) == 0 {
		return stepResult{}, nil
	}
	marker, sources := h.marker.state, h.desired.sourceRecords()
	if marker.DeletedAt == "" {
		marker.DeletedAt = digest(sources)
	}
	sourceMissing := slices.ContainsFunc(hooks, func(hook declaredLayer) bool {
		return !inInventory(h.cluster, h.desired.sourceRef(h.desired.source(hook.Source)))
	})
	scope := chooseHookScope(marker, sources, sourceMissing)

	toWrite := hooks
	if scope == wholeSpec {
		toWrite = h.desired.layers
		marker.Target = sources
		h.tracker.recordDroppedDependencies()
	}
	claimed, err := h.claimer.claimAll(ctx, toWrite)
	if err != nil {
		return stepResult{}, err
	}
	if err := h.marker.save(ctx); err != nil {
		return stepResult{}, err
	}

	outcome, err := h.write(ctx, scope, claimed, status)
	if err != nil {
		return stepResult{}, err
	}
	return outcome.forTeardown()
}

// write applies what the scope includes.
func (h hookRunner) write(
	ctx context.Context, scope hookScope, claimed claimedObjects, status *v1alpha1.BlueprintStatus,
) (applyOutcome, error) {
	goal := layerNames(h.desired.hookLayers())
	if scope == wholeSpec {
		return h.applier.applyAll(ctx, claimed, h.desired.layers, goal, status)
	}
	var outcome applyOutcome
	if scope == hooksAndConfiguration {
		var err error
		outcome, err = h.applier.applyConfiguration(ctx, claimed)
		if err != nil {
			return applyOutcome{}, err
		}
	}
	// Only the hooks are claimed, so only they are written. The other layers are passed for their health.
	outcome.layers, outcome.layersErr = h.applier.layers.applyAll(ctx, claimed, h.desired.layers, goal, status)
	return outcome, nil
}

package blueprint

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/apply"
)

// platformApplier writes a Blueprint's objects in a safe order. Both an install and the hooks of a teardown use it.
type platformApplier struct {
	cluster *apply.InventoryClient
	secrets secretPlacer
	sources sourceApplier
	layers  layerApplier
	remover layerRemover
}

func newPlatformApplier(seen platformSnapshot, live liveLayers, remover layerRemover) platformApplier {
	sources := newSourceApplier(seen)
	return platformApplier{
		cluster: seen.cluster,
		secrets: secretPlacer{cluster: seen.cluster, marker: seen.marker, digester: seen.digester, sources: sources},
		sources: sources,
		layers:  newLayerApplier(seen, live),
		remover: remover,
	}
}

// applyAll writes everything that has been claimed: ConfigMaps, Secrets, sources, and then layers. goal names the layers
// that have to become Ready. An error means that the layers were not reached.
func (a platformApplier) applyAll(
	ctx context.Context, claimed claimedObjects, layers []declaredLayer, goal sets.Set[string], status *v1alpha1.BlueprintStatus,
) (applyOutcome, error) {
	// applyConfiguration saves the marker before any source is written.
	a.sources.desired.recordEarlierPins(a.secrets.marker.state, claimed)
	if err := a.layers.suspendBeforeSourcesChange(ctx, claimed); err != nil {
		return applyOutcome{}, err
	}
	outcome, err := a.applyConfiguration(ctx, claimed)
	if err != nil {
		return applyOutcome{}, err
	}
	if err := a.sources.applyAll(ctx, claimed); err != nil {
		return applyOutcome{}, err
	}
	// A removal that has begun goes on even while the declared layers are not Ready. If the removal is waiting or stuck,
	// removeLayers reports that later, once the layers are Ready.
	_, err = a.remover.continueRemoval(ctx)
	if err != nil && reasonOf(err) != v1alpha1.DeletionStuckReason {
		return applyOutcome{}, err
	}
	outcome.layers, outcome.layersErr = a.layers.applyAll(ctx, claimed, layers, goal, status)
	return outcome, nil
}

// applyConfiguration writes the ConfigMaps and the Secrets. Trouble with a Secret is part of the outcome and not
// an error, because it must not hold up the layers.
func (a platformApplier) applyConfiguration(ctx context.Context, claimed claimedObjects) (applyOutcome, error) {
	if err := a.cluster.Apply(ctx, claimed.configMaps...); err != nil {
		return applyOutcome{}, err
	}
	result, err := a.secrets.placeAll(ctx, claimed)
	return applyOutcome{secrets: result, secretsErr: err}, nil
}

// applyOutcome is how far the Secrets and the layers have come. Neither holds up the other, so both may be waiting or
// failing at once, and the methods choose what the status reports.
type applyOutcome struct {
	secrets    stepResult
	secretsErr error
	layers     stepResult
	layersErr  error
}

// forInstall reports a Secret's failure first, since it may be why a layer fails. But a layer may yet create a Secret's
// namespace, or grant the rights there. So the layers come first if a Secret waits, or is forbidden while layers are still coming up.
func (o applyOutcome) forInstall() (stepResult, error) {
	rightsMayCome := apierrors.IsForbidden(o.secretsErr) && o.layers.waiting()
	if o.secretsErr != nil && !rightsMayCome {
		return stepResult{}, o.secretsErr
	}
	if o.layersErr != nil || o.layers.waiting() {
		return o.layers, o.layersErr
	}
	return o.secrets, nil
}

// forTeardown reports only on the layers, so that no Secret holds up a deletion. A missing Secret is mentioned next to
// a failed layer, since it may be the cause.
func (o applyOutcome) forTeardown() (stepResult, error) {
	if reasonOf(o.layersErr) == v1alpha1.LayerFailedReason && reasonOf(o.secretsErr) == v1alpha1.SecretNotFoundReason {
		return stepResult{}, problem.New(v1alpha1.LayerFailedReason, "%v; %v", o.layersErr, o.secretsErr)
	}
	// A hook that waits for a pin runs into the deadline, so that a person learns why the deletion does not end.
	return stepResult{progress: o.layers.progress}, o.layersErr
}

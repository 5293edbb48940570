package blueprint

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke/flux"
)

// maxCausesRead bounds the objects of Flux in a layer that are asked why it has failed.
const maxCausesRead = 20

// fluxObject is what all kinds of Flux have in common.
type fluxObject struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   struct {
		Conditions []metav1.Condition `json:"conditions"`
		Artifact   *meta.Artifact     `json:"artifact"`
	} `json:"status"`
}

type sourceState struct {
	name  string
	ready metav1.Condition
	// revision is empty unless the artifact is for the source as it is now. outdated is true if it is for an earlier one.
	revision string
	outdated bool
}

func (v *visit) sourceState(l layer) (sourceState, error) {
	claim := v.sources[string(l.Source)]
	s := sourceState{name: claim.ID().Kind + " " + claim.ID().Name, ready: flux.Ready(nil, 0)}
	if claim.Live() == nil {
		return s, nil
	}
	source, err := decode[fluxObject](claim.Live())
	if err != nil {
		return s, err
	}
	s.ready = flux.Ready(source.Status.Conditions, source.Metadata.Generation)
	stored := apimeta.FindStatusCondition(source.Status.Conditions, sourcev1.ArtifactInStorageCondition)
	current := s.ready.Status == metav1.ConditionTrue || stored != nil && stored.ObservedGeneration == source.Metadata.Generation
	if artifact := source.Status.Artifact; artifact != nil && current {
		s.revision = artifact.Revision
	} else {
		s.outdated = artifact != nil
	}
	return s, nil
}

// judge says how a declared layer does. unready are those of its dependencies that are not Ready, and held is true if it has not been written.
func (v *visit) judge(ctx context.Context, l layer, source sourceState, unready []string, held bool) v1alpha1.LayerStatus {
	is := func(state v1alpha1.LayerState, message string) v1alpha1.LayerStatus {
		s := v.layerStatus(l.name(), state, message)
		s.DependsOn, s.Revision = l.dependencies(), source.revision
		return s
	}
	k, exists := v.live[l.name()]
	switch {
	case source.ready.Status == metav1.ConditionFalse:
		return is(v1alpha1.LayerFailed, source.name+": "+v.quote(source.ready.Message))
	case source.revision == "":
		return is(v1alpha1.LayerWaiting, source.name+" has not been fetched")
	case v.isGoing(l.name()):
		return is(v1alpha1.LayerWaiting, "it is being deleted, and comes again then")
	case !exists || held:
		return is(v1alpha1.LayerWaiting, needs(unready))
	case k.Spec.Suspend:
		return is(v1alpha1.LayerSuspended, "")
	}
	ready := flux.Ready(k.Status.Conditions, k.Generation)
	applied := k.Status.ObservedGeneration == k.Generation && k.Status.LastAppliedRevision == source.revision
	failed := flux.Failed(ready)
	switch before := v.before(l.name()); {
	case applied && ready.Status == metav1.ConditionTrue:
		return is(v1alpha1.LayerReady, "")
	case len(unready) > 0:
		return is(v1alpha1.LayerWaiting, needs(unready))
	case failed:
		return is(v1alpha1.LayerFailed, v.causeWithin(ctx, k)+v.quote(ready.Message))
	// Each time that Flux looks at a layer again, Ready is Unknown for a while.
	case before.State == v1alpha1.LayerFailed && before.Revision == source.revision && !strings.HasPrefix(before.Message, source.name):
		return is(before.State, before.Message)
	case applied && !flux.LastRunFailed(k.Kustomization):
		return is(v1alpha1.LayerReady, "")
	default:
		return is(v1alpha1.LayerProgressing, strings.TrimSuffix(v.causeWithin(ctx, k), "; "))
	}
}

func needs(unready []string) string {
	if len(unready) == 0 {
		return ""
	}
	return "it needs " + phrase.List(unready, ", ")
}

// causeWithin returns the words of a HelmRelease, or another object of Flux in the layer, that has failed, and a semicolon.
// Flux's own message names such an object at best.
func (v *visit) causeWithin(ctx context.Context, k kustomization) string {
	read := 0
	for _, ref := range inventoryOf(k) {
		if !strings.HasSuffix(ref.Group, ".toolkit.fluxcd.io") {
			continue
		} else if read++; read > maxCausesRead {
			break
		}
		live, _ := v.ledger.Get(ctx, ref)
		if live == nil {
			continue
		}
		if object, err := decode[fluxObject](live); err == nil {
			if ready := flux.Ready(object.Status.Conditions, object.Metadata.Generation); flux.Failed(ready) {
				return fmt.Sprintf("%s: %s; ", v.quote(ref.String()), v.quote(ready.Message))
			}
		}
	}
	return ""
}

// before returns a layer's state at the last visit.
func (v *visit) before(name string) (state v1alpha1.LayerStatus) {
	if i := slices.IndexFunc(v.status.Layers, func(l v1alpha1.LayerStatus) bool { return l.Name == name }); i >= 0 {
		state = v.status.Layers[i]
	}
	return state
}

func (v *visit) layerStatus(name string, state v1alpha1.LayerState, message string) v1alpha1.LayerStatus {
	s := v1alpha1.LayerStatus{Name: name, State: state, Message: message}
	if k, exists := v.live[name]; exists {
		s.DependsOn, s.Objects = k.dependencies(), int32(len(inventoryOf(k))) //nolint:gosec // They fit into one object.
	}
	return s
}

// asFluxHasIt is for a layer on the cluster that the Blueprint, as it is now, says nothing about yet.
func (v *visit) asFluxHasIt(name string) v1alpha1.LayerStatus {
	k := v.live[name]
	switch ready := flux.Ready(k.Status.Conditions, k.Generation); {
	case k.Spec.Suspend:
		return v.layerStatus(name, v1alpha1.LayerSuspended, "")
	case flux.Failed(ready):
		return v.layerStatus(name, v1alpha1.LayerFailed, v.quote(ready.Message))
	case k.Status.ObservedGeneration == k.Generation:
		return v.layerStatus(name, v1alpha1.LayerReady, "")
	default:
		return v.layerStatus(name, v1alpha1.LayerProgressing, "")
	}
}

// showLive puts the layers on the cluster into the status.
func (v *visit) showLive(statusOf func(name string) v1alpha1.LayerStatus) {
	v.status.Layers = nil
	for _, name := range v.liveOrder() {
		v.status.Layers = append(v.status.Layers, statusOf(name))
	}
}

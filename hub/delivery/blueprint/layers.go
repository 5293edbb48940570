package blueprint

import (
	"context"
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/flux"
	"tideway.dev/tideway/spoke/manifest"
)

// raiseLayers applies those of the layers that have been claimed, and returns nil if those of the goal are Ready.
func (v *visit) raiseLayers(ctx context.Context, layers, goal []layer) error {
	var (
		all    []v1alpha1.LayerStatus
		held   = sets.New[string]()
		states = map[string]v1alpha1.LayerState{}
		wanted = sets.New[string]()
	)
	for _, l := range goal {
		wanted.Insert(l.name())
	}
	needed := wanted.Clone()
	for _, l := range slices.Backward(layers) {
		if needed.Has(l.name()) {
			needed.Insert(l.dependencies()...)
		}
	}
	for _, l := range layers {
		source, err := v.sourceState(l)
		if err != nil {
			return err
		}
		_, claimed := v.declared[l.name()]
		if source.outdated || held.HasAny(l.dependencies()...) || v.isGoing(l.name()) {
			held.Insert(l.name())
		} else if claimed {
			if err := v.write(ctx, l); err != nil {
				return err
			}
		}
		unready := slices.DeleteFunc(l.dependencies(), func(name string) bool { return states[name] == v1alpha1.LayerReady })
		state := v.judge(ctx, l, source, unready, held.Has(l.name()))
		all, states[l.name()] = append(all, state), state.State
		if needed.Has(l.name()) && !held.Has(l.name()) && len(unready) == 0 && state.State != v1alpha1.LayerSuspended {
			if err := v.retry(ctx, l, source); err != nil {
				return err
			}
		}
	}
	v.status.Layers = all
	return v.verdict(wanted, needed)
}

// isGoing reports whether a layer has to be gone before it can come again.
func (v *visit) isGoing(name string) bool {
	k, exists := v.live[name]
	return exists && (k.DeletionTimestamp != nil || v.isRemoving(name))
}

func (v *visit) write(ctx context.Context, l layer) error {
	claim := v.declared[l.name()]
	due := claim.Due()
	// Its removal has been called off, or was left halfway by a Blueprint that has orphaned it.
	if live := claim.Live(); live != nil && dependsOnItself(live) {
		if err := v.ledger.Patch(ctx, live, manifest.Fields{"spec": manifest.Fields{"dependsOn": nil}}); err != nil {
			return err
		}
		due = true
	}
	if err := v.ledger.Apply(ctx, claim); err != nil {
		return err
	}
	if _, seen := v.live[l.name()]; due || !seen {
		if err := v.see(claim.Live()); err != nil {
			return err
		}
	}
	if k := v.live[l.name()]; k.Annotations[pausedAnnotation] != "" {
		return v.setPaused(ctx, k, false)
	}
	return nil
}

// retry asks Flux for another try of a layer that is not Ready, once for each time that what it needs has become Ready.
func (v *visit) retry(ctx context.Context, l layer, source sourceState) error {
	k, exists := v.live[l.name()]
	if !exists || flux.Ready(k.Status.Conditions, k.Generation).Status != metav1.ConditionFalse || source.ready.Status != metav1.ConditionTrue {
		return nil
	}
	occasion := []string{v.request, source.revision, fmt.Sprint(k.Generation)}
	for _, name := range l.dependencies() {
		dependency := v.live[name]
		ready := apimeta.FindStatusCondition(dependency.Status.Conditions, meta.ReadyCondition)
		if ready == nil || ready.Status != metav1.ConditionTrue {
			return nil
		}
		occasion = append(occasion, fmt.Sprint(ready.LastTransitionTime.Unix(), dependency.Generation))
	}
	if token := digest(occasion); k.Annotations[meta.ReconcileRequestAnnotation] != token {
		return v.patch(ctx, k, manifest.Fields{"metadata": manifest.Fields{"annotations": manifest.Fields{meta.ReconcileRequestAnnotation: token}}})
	}
	return nil
}

// verdict is nil if the wanted layers are Ready. If not, it names the first of the needed layers in the worst state.
func (v *visit) verdict(wanted, needed sets.Set[string]) error {
	waiting := slices.DeleteFunc(slices.Clone(v.status.Layers), func(l v1alpha1.LayerStatus) bool { return l.State == v1alpha1.LayerReady || !needed.Has(l.Name) })
	if !slices.ContainsFunc(waiting, func(l v1alpha1.LayerStatus) bool { return wanted.Has(l.Name) }) {
		return nil
	}
	for _, state := range []v1alpha1.LayerState{v1alpha1.LayerFailed, v1alpha1.LayerSuspended, v1alpha1.LayerProgressing, v1alpha1.LayerWaiting} {
		i := slices.IndexFunc(waiting, func(l v1alpha1.LayerStatus) bool { return l.State == state })
		switch {
		case i < 0:
		case state == v1alpha1.LayerFailed:
			return problem.New(v1alpha1.LayerFailedReason, "layer %s: %s", waiting[i].Name, waiting[i].Message)
		case state == v1alpha1.LayerSuspended:
			return problem.New(v1alpha1.LayerSuspendedReason, "layer %s is suspended on the cluster: run flux resume kustomization %[1]s -n %s there", waiting[i].Name, v.namespace)
		case waiting[i].Message == "":
			return waitFor("layer %s", waiting[i].Name)
		default:
			return waitFor("layer %s (%s)", waiting[i].Name, waiting[i].Message)
		}
	}
	return nil
}

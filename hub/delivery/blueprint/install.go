package blueprint

import (
	"cmp"
	"context"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/apply"
	"tideway.dev/tideway/spoke/manifest"
)

// up returns nil once all layers are Ready, and all that is no longer declared is gone.
func (v *visit) up(ctx context.Context) error {
	leftovers, err := v.assess(ctx)
	if err != nil {
		return err
	}
	if u := v.status.Upgrade; u != nil && u.Approval != "" && u.Approval != v.spec.ApprovedUpgrade {
		v.status.Deadline = nil
		v.showLive(v.asFluxHasIt)
		return problem.New(v1alpha1.ApprovalRequiredReason, "the upgrade to %s would prune %s: see tideway plan, and set spec.approvedUpgrade to %q",
			phrase.Line(u.To), phrase.List(u.Prunes, ", "), u.Approval)
	}
	// Later, a node that is down must not hold up its own fix.
	if !v.ledger.Exists() {
		if err := v.within(v.standing(), v.awaitNodes(ctx)); err != nil {
			return err
		}
	}
	if err := v.begin(ctx); err != nil {
		return err
	}
	if err := v.within(v.standing(), v.raise(ctx, v.standing(), v.standing())); err != nil {
		return err
	}
	for _, l := range v.standing() {
		delete(v.marker.Needed, l.name())
	}
	if err := v.removeLayers(ctx, v.undeclared()); err != nil {
		return err
	}
	if err := v.removeObjects(ctx, leftovers); err != nil {
		return err
	}
	v.marker.Applied, v.marker.Target, v.marker.Approved, v.marker.Needed = v.sourceRecords(), nil, nil, nil
	if err := v.record(ctx); err != nil {
		return err
	}
	v.status.Upgrade, v.status.LastAppliedVersion = nil, describe(v.marker.Applied)
	return nil
}

// assess reads the cluster, and finds out whether this is an upgrade. It returns what is to be pruned beside layers.
func (v *visit) assess(ctx context.Context) ([]*unstructured.Unstructured, error) {
	if err := v.readLayers(ctx); err != nil {
		return nil, err
	}
	if err := v.survey(ctx, v.standing()); err != nil {
		return nil, err
	}
	for _, hook := range v.hooks() {
		if _, err := v.claim(ctx, v.layerObject(hook)); err != nil {
			return nil, err
		}
	}
	leftovers, err := v.leftovers(ctx, v.wanted().Has)
	if err != nil {
		return nil, err
	}
	var prunes []string
	for _, name := range v.undeclared() {
		prunes = append(prunes, refTo(layerKind, v.namespace, name).String())
	}
	for _, object := range leftovers {
		// That a source goes is the upgrade itself.
		if ref := apply.RefOf(object); ref.Group != sourcev1.GroupVersion.Group && object.GetAnnotations()[sourceAnnotation] == "" {
			prunes = append(prunes, ref.String())
		}
	}
	slices.Sort(prunes)
	v.status.Upgrade, v.status.LastAppliedVersion = v.marker.upgrade(v.sourceRecords(), prunes, v.inherited()), describe(v.marker.Applied)
	return leftovers, nil
}

func (v *visit) awaitNodes(ctx context.Context) error {
	for _, name := range v.spec.WaitForNodes {
		live, err := v.ledger.Get(ctx, refTo(corev1.SchemeGroupVersion.WithKind("Node"), "", string(name)))
		if err != nil {
			return err
		} else if live == nil {
			return waitFor("node %s to join", name)
		}
		node, err := decode[corev1.Node](live)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}) {
			return waitFor("node %s to be Ready", name)
		}
	}
	return nil
}

// begin records where the cluster is going, before anything there changes.
func (v *visit) begin(ctx context.Context) error {
	if target := v.sourceRecords(); !v.marker.isAt(target) {
		v.marker.Target, v.marker.Approved = target, nil
	}
	if u := v.status.Upgrade; u != nil && u.Approval != "" {
		v.marker.Approved, u.Approval = u.Prunes, ""
	}
	v.marker.DeletedAt, v.marker.HooksDone = "", false
	v.noteDependents()
	v.noteDropped()
	if err := v.record(ctx); err != nil || v.account != "" {
		return err
	}
	// Only one that the Blueprint has created is its own.
	if live, err := v.ledger.Get(ctx, refTo(namespaceKind, "", v.namespace)); live != nil || err != nil {
		return err
	}
	claim, err := v.ledger.Claim(ctx, v.object(namespaceKind, "", v.namespace, &corev1.Namespace{}))
	if err != nil || claim.Live() != nil {
		return err
	}
	return v.ledger.Apply(ctx, claim)
}

// raise applies all that has been claimed, and returns nil if the Secrets are placed and the goal, among the layers, is Ready.
func (v *visit) raise(ctx context.Context, layers, goal []layer) error {
	if err := v.pause(ctx); err != nil {
		return err
	}
	if err := v.ledger.Apply(ctx, v.configMaps...); err != nil {
		return err
	}
	placing := v.placeSecrets(ctx)
	if err := v.applySources(ctx); err != nil {
		return err
	}
	// A removal that has begun goes on, whatever the layers do. It is reported once they are Ready.
	if v.marker.Removing != nil {
		if err := v.goOnRemoving(ctx); err != nil && reasonOf(err) != meta.ProgressingReason && reasonOf(err) != v1alpha1.DeletionStuckReason {
			return err
		}
	}
	raising := v.raiseLayers(ctx, layers, goal)
	if v.deleting {
		return withCause(raising, placing)
	}
	for _, name := range v.undeclared() {
		v.status.Layers = slices.DeleteFunc(v.status.Layers, func(l v1alpha1.LayerStatus) bool { return l.Name == name })
		v.status.Layers = append(v.status.Layers, v.layerStatus(name, v1alpha1.LayerRetired, ""))
	}
	// A layer may yet bring a namespace, and the rights in it.
	if reasonOf(placing) == meta.ProgressingReason || apierrors.IsForbidden(placing) && reasonOf(raising) == meta.ProgressingReason {
		return cmp.Or(raising, placing)
	}
	return cmp.Or(placing, raising)
}

// applySources tries them all, since each may have had its credentials withdrawn by now.
func (v *visit) applySources(ctx context.Context) (failure error) {
	for _, source := range v.spec.Sources {
		err := v.requireCredentials(ctx, source)
		if err == nil {
			err = v.ledger.Apply(ctx, v.sources[source.Name])
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

// pause suspends the layers that must not follow their source: those that are to be pruned, and those whose source is
// about to change. Flux would else apply the new revision with the old settings, or the reverse.
func (v *visit) pause(ctx context.Context) error {
	for name, k := range v.live {
		source, sourced := v.sources[k.Spec.SourceRef.Name]
		_, declared := v.declared[name]
		changes := v.marker.Target != nil && sourced && source.Live() != nil && source.Due()
		if declared && !changes || k.Spec.Suspend || k.DeletionTimestamp != nil || v.isRemoving(name) {
			continue
		}
		if err := v.setPaused(ctx, k, true); err != nil {
			return err
		}
	}
	return nil
}

func (v *visit) setPaused(ctx context.Context, k kustomization, paused bool) error {
	var mark, suspend manifest.Value
	if paused {
		mark, suspend = "true", true
	}
	return v.patch(ctx, k, manifest.Fields{"metadata": manifest.Fields{"annotations": manifest.Fields{pausedAnnotation: mark}}, "spec": manifest.Fields{"suspend": suspend}})
}

func (v *visit) patch(ctx context.Context, k kustomization, fields manifest.Fields) error {
	if err := v.ledger.Patch(ctx, k.raw, fields); err != nil {
		return err
	}
	return v.see(k.raw)
}

package apply

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/ssa"
	ssaerrors "github.com/fluxcd/pkg/ssa/errors"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

// SyncResult is what a Sync has found, also if it then failed.
type SyncResult struct {
	// Inventory is nil if it could not be read.
	Inventory []ID
	// DriftKnown is true if Drifted is known. Corrected is true if those have been applied again.
	DriftKnown, DriftCorrected bool
	Drifted                    []ID
}

// SyncCache spares the next Sync the questions about objects that have not changed. The zero value knows nothing.
type SyncCache struct {
	fingerprint string
	// matches and healthy have the resourceVersion at which an object was found to be so.
	matches, healthy map[ID]string
}

// syncRun is a pass that writes.
type syncRun struct {
	*releaseRun
	memory   *SyncCache
	progress func(string)
	deadline time.Time
	outcome  SyncResult
	// upgrade is true if the cluster has not had these objects before, or not all of them, or another release has had one since.
	upgrade bool
}

// Sync brings a cluster to a release, and tells progress which object it waits for, at first none. If the cluster has had this very
// release, it looks for drift and at the objects' health, and writes nothing unless it is to correct drift.
func (s *Site) Sync(ctx context.Context, release RenderedRelease, memory *SyncCache, progress func(string)) (SyncResult, error) {
	p, err := s.begin(ctx, release)
	if err != nil {
		return SyncResult{}, err
	}
	if memory.fingerprint != release.Fingerprint || memory.matches == nil {
		*memory = SyncCache{fingerprint: release.Fingerprint, matches: map[ID]string{}, healthy: map[ID]string{}}
	}
	r := &syncRun{releaseRun: p, memory: memory, progress: func(string) {}, deadline: time.Now().Add(release.Timeout)}
	r.upgrade = p.inventory.fingerprint != release.Fingerprint || p.inventory.orphaned || slices.ContainsFunc(p.items(), func(it *releaseObject) bool { return it.foreign })
	if r.upgrade {
		r.progress = progress
	}
	err = r.run(ctx)
	r.outcome.Inventory = []ID{}
	for _, e := range p.inventory.sorted() {
		r.outcome.Inventory = append(r.outcome.Inventory, e.ID)
	}
	return r.outcome, err
}

func (r *syncRun) run(ctx context.Context) error {
	if r.upgrade {
		r.progress("")
		r.inventory.fingerprint, r.inventory.orphaned, r.inventory.secretive = "", false, r.secretive()
		for _, it := range r.items() {
			// A Job that has done its work and deleted itself does not run again because a later step is tried again.
			it.due = it.live != nil || !it.expires() || r.memory.healthy[it.ID] == ""
		}
	} else if err := r.findDrift(ctx); err != nil {
		return err
	}
	for _, step := range r.steps {
		definitions := slices.DeleteFunc(slices.Clone(step), func(it *releaseObject) bool { return !it.isDefinition() || !it.due })
		if err := r.applyDue(ctx, definitions); err != nil {
			return err
		}
		if err := r.await(ctx, definitions); err != nil {
			return err
		}
		if err := r.applyDue(ctx, step); err != nil {
			return err
		}
		if err := r.await(ctx, slices.DeleteFunc(slices.Clone(step), func(it *releaseObject) bool { return !r.Wait || it.action(waitAction) == disabled })); err != nil {
			return err
		}
	}
	r.outcome.DriftCorrected = r.CorrectDrift && len(r.outcome.Drifted) > 0
	if !r.upgrade {
		return nil
	}
	if r.Prune {
		if err := r.remove(ctx, r.stale(), r.deadline); err != nil {
			return err
		}
	}
	maps.DeleteFunc(r.inventory.entries, func(id ID, _ inventoryEntry) bool { return r.byID[id] == nil })
	r.inventory.fingerprint, r.inventory.secretive, r.outcome.DriftKnown = r.Fingerprint, len(r.Secrets) > 0, true
	return r.store(ctx, r.inventory)
}

// stale returns what the release no longer has. An item whose kind is not served yet has no final ID, and may be one of them.
func (p *releaseRun) stale() []inventoryEntry {
	return slices.DeleteFunc(p.inventory.sorted(), func(e inventoryEntry) bool {
		return p.byID[e.ID] != nil || slices.ContainsFunc(p.items(), func(it *releaseObject) bool {
			return !it.surveyed && it.groupKind() == e.groupKind() && it.Name == e.Name
		})
	})
}

func (r *syncRun) findDrift(ctx context.Context) error {
	for _, it := range r.items() {
		drifted := it.live == nil && !it.expires()
		if it.live != nil && it.action(oneOffAction) != enabled && r.memory.matches[it.ID] != it.live.GetResourceVersion() {
			is, _, err := r.compare(ctx, it)
			// It has been accepted before, so it is the live object that no longer fits.
			if err != nil && !apierrors.IsInvalid(err) {
				return r.refusal(v1alpha1.ApplyFailedReason, "compare", it.ID, err)
			}
			drifted = is != nil || err != nil
			if !drifted {
				r.memory.matches[it.ID] = it.live.GetResourceVersion()
			}
		}
		if drifted {
			it.due, r.outcome.Drifted = r.CorrectDrift, append(r.outcome.Drifted, it.ID)
		}
	}
	r.outcome.DriftKnown = true
	return nil
}

// applyDue records every item that is known by now, and only then applies some.
func (r *syncRun) applyDue(ctx context.Context, items []*releaseObject) error {
	due := slices.DeleteFunc(slices.Clone(items), func(it *releaseObject) bool { return !it.due })
	if len(due) == 0 {
		return nil
	}
	if err := r.awaitKinds(ctx, due); err != nil {
		return err
	}
	for id, it := range r.byID {
		r.inventory.entries[id] = it.inventoryEntry
	}
	if err := r.store(ctx, r.inventory); err != nil {
		return err
	}
	for _, it := range due {
		do := r.apply
		it.due = false
		if it.live != nil && it.action(oneOffAction) == enabled {
			do = r.inherit
		}
		if err := do(ctx, it); err != nil {
			return err
		}
	}
	return nil
}

// inherit changes nothing of a one-off object but its owner, if that is retired and would delete it.
func (r *syncRun) inherit(ctx context.Context, it *releaseObject) error {
	if !it.foreign {
		return nil
	}
	changed := it.live.DeepCopy()
	changed.SetAnnotations(labels.Merge(changed.GetAnnotations(), labels.Set{v1alpha1.ReleaseAnnotation: r.owner.String()}))
	if err := r.actor.Patch(ctx, changed, client.MergeFromWithOptions(it.live, client.MergeFromWithOptimisticLock{}), client.FieldOwner(r.owner.InventoryName())); err != nil {
		return r.refusal(v1alpha1.ApplyFailedReason, "take over", it.ID, err)
	}
	it.live = changed
	return nil
}

// Discovery may be a little behind a definition that is established.
const discoveryLag = 5 * time.Second

func (r *syncRun) awaitKinds(ctx context.Context, items []*releaseObject) error {
	return poll(ctx, time.Now().Add(discoveryLag), func() (waiting, err error) {
		if err := r.survey(ctx, items); err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(items, func(it *releaseObject) bool { return !it.surveyed }); i >= 0 {
			return problem.New(v1alpha1.ApplyFailedReason, "cannot apply %s, since the cluster does not serve that kind in %s: add what defines it to dependsOn, or to an earlier step",
				items[i], items[i].want.GetAPIVersion()), nil
		}
		return nil, nil
	})
}

func (r *syncRun) apply(ctx context.Context, it *releaseObject) error {
	err := r.write(ctx, it)
	switch {
	case apierrors.IsNotFound(err) && it.Namespace == r.Namespace:
		if err := r.createNamespace(ctx); err != nil {
			return r.refusal(v1alpha1.ApplyFailedReason, "create the missing", ID{Kind: "Namespace", Name: it.Namespace}, err)
		}
		err = r.write(ctx, it)
	case err != nil && r.replaces(ctx, it, err):
		if err := r.delete(ctx, it.live); err != nil {
			return r.refusal(v1alpha1.ApplyFailedReason, "replace", it.ID, err)
		}
		if err := r.awaitGone(ctx, map[ID]*unstructured.Unstructured{it.ID: it.live}, r.deadline); err != nil {
			return err
		}
		it.live = nil
		err = r.write(ctx, it)
	}
	if err != nil {
		return r.refusal(v1alpha1.ApplyFailedReason, "apply", it.ID, err)
	}
	return nil
}

// write forces its fields only on the object that was surveyed. If another release has created or adopted it since,
// the server refuses: the two differ in the annotation, or in the resourceVersion.
func (r *syncRun) write(ctx context.Context, it *releaseObject) error {
	object, options := it.want.DeepCopy(), []client.ApplyOption{client.FieldOwner(r.owner.InventoryName())}
	if it.live != nil {
		options = append(options, client.ForceOwnership)
		if ownerOf(it.live) != r.owner.String() {
			if err := r.succeed(ctx, it); err != nil {
				return err
			}
			object.SetResourceVersion(it.live.GetResourceVersion())
		}
	}
	err := r.actor.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), options...)
	if err == nil {
		it.live, r.memory.matches[it.ID] = object, object.GetResourceVersion()
	}
	return err
}

// succeed takes the fields of the release, or the instance of Timoni, that has had an object, so that applying removes those that are no longer wanted.
func (r *syncRun) succeed(ctx context.Context, it *releaseObject) error {
	patches, err := ssa.PatchReplaceFieldsManagers(it.live, []ssa.FieldManager{
		{Name: inventoryName(ownerOf(it.live)), ExactMatch: true, OperationType: metav1.ManagedFieldsOperationApply},
		{Name: "timoni", ExactMatch: true, OperationType: metav1.ManagedFieldsOperationApply},
	}, r.owner.InventoryName())
	if len(patches) == 0 {
		return err
	}
	changed := it.live.DeepCopy()
	changed.SetManagedFields(patches[0].Value)
	err = r.actor.Patch(ctx, changed, client.MergeFromWithOptions(it.live, client.MergeFromWithOptimisticLock{}))
	if err == nil {
		it.live = changed
	}
	return err
}

// createNamespace makes the target namespace, which then belongs to no release.
func (r *syncRun) createNamespace(ctx context.Context) error {
	namespace := &corev1.Namespace{}
	namespace.Name = r.Namespace
	if _, err := r.kinds.serves(ctx, corev1.SchemeGroupVersion.WithKind("Namespace")); err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(r.actor.Create(ctx, namespace, client.FieldOwner("tideway")))
}

// replaces reports whether the object is to be deleted and made again after a refusal. A server words an immutable
// field like any invalid one, so it is asked whether it would take the object as a new one.
func (p *releaseRun) replaces(ctx context.Context, it *releaseObject, refusal error) bool {
	if it.live == nil || it.action(forceAction) != enabled || apierrors.IsConflict(refusal) || !ssaerrors.IsImmutableError(refusal) {
		return false
	}
	err := p.actor.Create(ctx, it.want.DeepCopy(), client.DryRunAll)
	// What the old one holds, such as a node port or a share of a quota, is free once it is gone.
	return err == nil || apierrors.IsAlreadyExists(err) || strings.Contains(err.Error(), "already allocated") || strings.Contains(err.Error(), "exceeded quota")
}

func mentionsImmutable(cause string) bool {
	return strings.Contains(cause, "immutable") || strings.Contains(cause, "cannot change") || strings.Contains(cause, "updates to")
}

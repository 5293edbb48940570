package apply

import (
	"context"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/apply/order"
)

// discoveryLag is how long discovery may take to list the kind of a CRD that is already established.
const discoveryLag = 5 * time.Second

// SyncResult is what a Sync has found out. It is valid even if the Sync has failed.
type SyncResult struct {
	// Inventory lists the objects in the release's inventory. It is nil if the Sync failed before it could start to apply.
	Inventory []ResourceID
	// DriftKnown is true if Drifted is complete: every object has been compared with the cluster, or has just been applied.
	DriftKnown bool
	// Drifted lists the objects that were missing from the cluster, or differed from the release.
	Drifted []ResourceID
	// DriftCorrected is true if the objects in Drifted have been applied again.
	DriftCorrected bool
}

// Progress is what a Sync is doing.
type Progress struct {
	// Upgrading is false if the release has been applied in full before, and an object is no longer healthy.
	Upgrading bool
	// Awaited names the object that the Sync waits for. It is empty at the start of an upgrade.
	Awaited string
}

// SyncCache carries results from one Sync of a release to the next, so that an unchanged object needs no second dry run
// and no second health check. The zero value is an empty cache.
type SyncCache struct {
	// fingerprint identifies the rendered release that the results are valid for.
	fingerprint string
	// inSyncAt has the resourceVersion at which each object was last known to match the release.
	inSyncAt map[ResourceID]string
	// healthyAt has the resourceVersion at which each object was last known to be healthy.
	healthyAt map[ResourceID]string
}

// resetUnlessFor empties the cache unless its results are for the release with this fingerprint.
func (c *SyncCache) resetUnlessFor(fingerprint string) {
	if c.fingerprint != fingerprint || c.inSyncAt == nil {
		*c = SyncCache{fingerprint: fingerprint, inSyncAt: map[ResourceID]string{}, healthyAt: map[ResourceID]string{}}
	}
}

// syncRun is the state of one Sync.
type syncRun struct {
	*releaseRun
	cache *SyncCache
	// progress is told which object the run is waiting for.
	progress func(awaited string)
	deadline time.Time
	result   SyncResult
}

// Sync makes the cluster match a release. It works in one of two ways:
//   - If the release has not been applied in full, Sync upgrades: it applies every object, step by step, and then prunes.
//   - Otherwise Sync looks for drift and checks the objects' health. It then writes nothing, unless it is to correct drift.
//
// Sync calls progress when an upgrade starts, and for each object that it waits for.
func (a *Applier) Sync(ctx context.Context, release RenderedRelease, cache *SyncCache, progress func(Progress)) (SyncResult, error) {
	run, err := a.prepare(ctx, release)
	if err != nil {
		return SyncResult{}, err
	}
	cache.resetUnlessFor(release.Fingerprint)
	s := &syncRun{releaseRun: run, cache: cache, deadline: time.Now().Add(release.Timeout)}
	upgrading := needsUpgrade(run.inventory, release.Fingerprint, run.objects())
	s.progress = func(awaited string) { progress(Progress{Upgrading: upgrading, Awaited: awaited}) }
	if upgrading {
		err = s.upgrade(ctx)
	} else {
		err = s.checkDrift(ctx)
	}
	s.result.Inventory = []ResourceID{}
	for _, entry := range run.inventory.sortedEntries() {
		s.result.Inventory = append(s.result.Inventory, entry.ResourceID)
	}
	return s.result, err
}

// needsUpgrade reports whether all the objects have to be applied. They do if the release with this fingerprint has not
// been applied in full, or if the objects have since been orphaned, or if one of them has since had another owner.
func needsUpgrade(inventory *storedInventory, fingerprint string, objects []*desiredObject) bool {
	takesOver := slices.ContainsFunc(objects, func(o *desiredObject) bool { return o.takeOver })
	return inventory.fingerprint != fingerprint || inventory.orphaned || takesOver
}

// upgrade installs or upgrades the release. Only once every step has succeeded does it prune, and record the fingerprint.
func (s *syncRun) upgrade(ctx context.Context) error {
	s.progress("")
	s.inventory.hasSecretValues = s.mayHoldSecretValues()
	s.inventory.fingerprint = ""
	s.inventory.orphaned = false
	for _, object := range s.objects() {
		object.needsApply = !hasAlreadyRun(object, s.cache)
	}
	if err := s.applySteps(ctx); err != nil {
		return err
	}
	if err := s.waitAtTheEnd(ctx); err != nil {
		return err
	}
	if s.release.Prune {
		if err := s.deleteEntries(ctx, staleEntries(s.inventory, s.objects()), s.deadline); err != nil {
			return err
		}
	}
	maps.DeleteFunc(s.inventory.entries, func(id ResourceID, _ inventoryEntry) bool { return s.resolved[id] == nil })
	s.inventory.fingerprint = s.release.Fingerprint
	// The values of earlier versions and of earlier owners have been overwritten by now.
	s.inventory.hasSecretValues = len(s.release.Secrets) > 0
	s.result.DriftKnown = true
	return s.saveInventory(ctx, s.inventory)
}

// waitAtTheEnd waits for the health of a release whose steps have not waited, if the release requires health.
func (s *syncRun) waitAtTheEnd(ctx context.Context) error {
	if s.release.Wait || !s.release.RequireHealth {
		return nil
	}
	return s.waitUntilHealthy(ctx, filter(s.objects(), (*desiredObject).isAwaited))
}

// hasAlreadyRun reports whether an object is a Job that has succeeded and then deleted itself.
// Such a Job must not run again merely because a later step has failed and the upgrade is retried.
func hasAlreadyRun(object *desiredObject, cache *SyncCache) bool {
	return object.live == nil && object.deletesItself() && cache.healthyAt[object.ResourceID] != ""
}

// checkDrift finds the objects that have drifted, applies them again if the release says so, and checks every step's health.
// A deleted object that is not applied again fails the release.
func (s *syncRun) checkDrift(ctx context.Context) error {
	for _, object := range s.objects() {
		drifted, err := s.hasDrifted(ctx, object)
		if err != nil {
			return err
		}
		if drifted {
			object.needsApply = s.release.CorrectDrift
			s.result.Drifted = append(s.result.Drifted, object.ResourceID)
		}
	}
	s.result.DriftKnown = true
	if !s.release.CorrectDrift {
		if err := requireExistence(s.objects(), "set spec.driftPolicy to Correct, to have it created again"); err != nil {
			return err
		}
	}
	if err := s.applySteps(ctx); err != nil {
		return err
	}
	s.result.DriftCorrected = s.release.CorrectDrift && len(s.result.Drifted) > 0
	if err := requireExistence(s.objects(), "check the finalizers that keep it from being created again"); err != nil {
		return err
	}
	return s.waitAtTheEnd(ctx)
}

// requireExistence fails with this advice if an object that the release needs is gone, or is being deleted.
func requireExistence(objects []*desiredObject, advice string) error {
	for _, object := range objects {
		deleted := object.live == nil || object.live.GetDeletionTimestamp() != nil
		if deleted && !object.mayVanish() {
			return problem.New(v1alpha1.HealthCheckFailedReason, "%s has been deleted on the cluster: %s", object, advice)
		}
	}
	return nil
}

// hasDrifted reports whether an object is missing, or would be changed by applying it.
func (s *syncRun) hasDrifted(ctx context.Context, object *desiredObject) (bool, error) {
	if object.live == nil {
		return !object.deletesItself(), nil
	}
	if object.isOneOff() || s.cache.inSyncAt[object.ResourceID] == object.live.GetResourceVersion() {
		return false, nil
	}
	before, _, err := s.dryRun(ctx, object)
	switch {
	case apierrors.IsInvalid(err):
		// The cluster has accepted the desired object before, so it is the live object that has changed, as in an immutable field.
		return true, nil
	case err != nil:
		return false, s.explain(v1alpha1.ApplyFailedReason, "compare", object.ResourceID, err)
	case before != nil:
		return true, nil
	}
	s.cache.inSyncAt[object.ResourceID] = object.live.GetResourceVersion()
	return false, nil
}

func (s *syncRun) applySteps(ctx context.Context) error {
	for _, step := range s.steps {
		if err := s.applyStep(ctx, step); err != nil {
			return err
		}
	}
	return nil
}

// applyStep applies the objects of one step that need it, and then waits until the step is healthy, if the release waits.
// The step's CRDs and Namespaces go first, and are waited for in any case, because the other objects may need them.
func (s *syncRun) applyStep(ctx context.Context, step []*desiredObject) error {
	prerequisites := filter(step, func(o *desiredObject) bool { return o.needsApply && o.isPrerequisite() })
	if err := s.applyObjects(ctx, prerequisites); err != nil {
		return err
	}
	if err := s.waitUntilHealthy(ctx, prerequisites); err != nil {
		return err
	}
	rest := filter(step, func(o *desiredObject) bool { return o.needsApply })
	if err := s.applyObjects(ctx, quotasFirst(rest)); err != nil {
		return err
	}
	if !s.release.Wait {
		return nil
	}
	return s.waitUntilHealthy(ctx, filter(step, (*desiredObject).isAwaited))
}

// quotasFirst moves the ResourceQuotas ahead of the other objects. A release stops at the first refusal, so an upgrade
// that needs a larger quota would otherwise never get as far as raising the quota. And unlike a restore, whose objects
// have been admitted before, a release is meant to be limited by its own quota.
func quotasFirst(objects []*desiredObject) []*desiredObject {
	isQuota := func(o *desiredObject) bool { return order.StageOf(o.groupKind()) == order.Quotas }
	others := filter(objects, func(o *desiredObject) bool { return !isQuota(o) })
	return slices.Concat(filter(objects, isQuota), others)
}

// applyObjects applies objects in the given order. It first saves the inventory with every object that is resolved by now,
// also those of later steps, so that no object can exist on the cluster without being listed.
func (s *syncRun) applyObjects(ctx context.Context, objects []*desiredObject) error {
	if len(objects) == 0 {
		return nil
	}
	if err := s.waitUntilServed(ctx, objects); err != nil {
		return err
	}
	for id, object := range s.resolved {
		s.inventory.entries[id] = object.inventoryEntry
	}
	if err := s.saveInventory(ctx, s.inventory); err != nil {
		return err
	}
	for _, object := range objects {
		object.needsApply = false
		if err := s.applyObject(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// waitUntilServed resolves all the objects, and gives discovery a moment to list a kind that has just been defined.
func (s *syncRun) waitUntilServed(ctx context.Context, objects []*desiredObject) error {
	var unserved []*desiredObject
	done, err := poll(ctx, time.Now().Add(discoveryLag), func() (bool, error) {
		if err := s.resolve(ctx, objects); err != nil {
			return false, err
		}
		unserved = filter(objects, func(o *desiredObject) bool { return !o.resolved })
		return len(unserved) == 0, nil
	})
	if done || err != nil {
		return err
	}
	return problem.New(v1alpha1.ApplyFailedReason,
		"cannot apply %s, since the cluster does not serve that kind in %s: add what defines it to dependsOn, or to an earlier step",
		unserved[0], unserved[0].desired.GetAPIVersion())
}

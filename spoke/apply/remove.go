package apply

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke/apply/order"
)

// Uninstall deletes the objects in the owner's inventory, and then the inventory. It does nothing if the objects have been
// orphaned. Of the release's fields it uses only Wait, Timeout, Adopt and IsRetired, so the release need not have been rendered.
func (a *Applier) Uninstall(ctx context.Context, release RenderedRelease) error {
	inventory, err := a.loadInventory(ctx, a.owner.String())
	if err != nil || !inventory.exists() || inventory.orphaned {
		return err
	}
	if err := a.RequireAccount(ctx, true); err != nil {
		return err
	}
	// If the deletion stops halfway, a new release of the same name must not believe that it has been applied in full.
	inventory.fingerprint = ""
	if err := a.saveInventory(ctx, inventory); err != nil {
		return err
	}
	r := a.newRun(release, inventory)
	entries, err := r.entriesToUninstall(ctx)
	if err != nil {
		return err
	}
	if err := r.deleteEntries(ctx, entries, time.Now().Add(release.Timeout)); err != nil {
		return err
	}
	return a.deleteInventory(ctx, inventory)
}

// entriesToUninstall returns the inventory's entries, except for the objects of a predecessor that is no longer retired.
// When the renaming of a module is reverted, the release with the old name is about to take those objects back.
func (r *releaseRun) entriesToUninstall(ctx context.Context) ([]inventoryEntry, error) {
	entries := r.inventory.sortedEntries()
	for owner := range r.inventory.predecessors {
		if r.release.IsRetired(ctx, owner) {
			continue
		}
		predecessor, err := r.loadInventory(ctx, owner)
		if err != nil {
			return nil, err
		}
		entries = slices.DeleteFunc(entries, func(entry inventoryEntry) bool { return predecessor.owns(entry.ResourceID) })
	}
	return entries, nil
}

// Orphan marks the owner's inventory as orphaned, which lets other releases adopt the objects.
// The inventory stays on the cluster, so that a later release of the same name can carry on with it.
func (a *Applier) Orphan(ctx context.Context) error {
	inventory, err := a.loadInventory(ctx, a.owner.String())
	if err != nil || !inventory.exists() {
		return err
	}
	inventory.orphaned = true
	return a.saveInventory(ctx, inventory)
}

// staleEntries returns the inventory's entries that are not among the release's objects. The namespace of an unresolved
// object is not known yet, so such an object counts as every entry with the same kind and name.
func staleEntries(inventory *storedInventory, objects []*desiredObject) []inventoryEntry {
	wanted := map[ResourceID]bool{}
	wantedInAnyNamespace := map[ResourceID]bool{}
	withoutNamespace := func(id ResourceID) ResourceID { return ResourceID{Group: id.Group, Kind: id.Kind, Name: id.Name} }
	for _, object := range objects {
		if object.resolved {
			wanted[object.ResourceID] = true
		} else {
			wantedInAnyNamespace[withoutNamespace(object.ResourceID)] = true
		}
	}
	return slices.DeleteFunc(inventory.sortedEntries(), func(entry inventoryEntry) bool {
		return wanted[entry.ResourceID] || wantedInAnyNamespace[withoutNamespace(entry.ResourceID)]
	})
}

// deletionSteps groups entries by the step that applied them. The steps, and the kinds within each step, are in the
// reverse of the apply order. Quotas have no exception here, so they are deleted before the workloads.
func deletionSteps(entries []inventoryEntry) [][]inventoryEntry {
	sorted := slices.SortedStableFunc(slices.Values(entries), func(a, b inventoryEntry) int {
		return cmp.Or(cmp.Compare(b.Step, a.Step), order.Compare(b.groupKind(), a.groupKind()))
	})
	var steps [][]inventoryEntry
	for i, entry := range sorted {
		if i == 0 || entry.Step != sorted[i-1].Step {
			steps = append(steps, nil)
		}
		last := len(steps) - 1
		steps[last] = append(steps[last], entry)
	}
	return steps
}

// deleteEntries deletes each entry's object unless it is kept, last step first. If the release waits, each
// step is gone before the next is deleted, so that an operator outlives the objects whose finalizers it has to remove.
func (r *releaseRun) deleteEntries(ctx context.Context, entries []inventoryEntry, deadline time.Time) error {
	for _, step := range deletionSteps(entries) {
		deleted, err := r.deleteStep(ctx, step)
		if err != nil {
			return err
		}
		if !r.release.Wait {
			continue
		}
		if err := r.waitUntilGone(ctx, deleted, deadline); err != nil {
			return err
		}
	}
	return nil
}

// deleteStep asks for the deletion of one step's objects, and returns the objects that are now being deleted.
func (r *releaseRun) deleteStep(ctx context.Context, step []inventoryEntry) ([]*unstructured.Unstructured, error) {
	var deleted []*unstructured.Unstructured
	for _, entry := range step {
		live, err := r.deleteEntry(ctx, entry)
		if err != nil {
			return nil, r.explain(v1alpha1.PruneFailedReason, "delete", entry.ResourceID, err)
		}
		if live != nil {
			deleted = append(deleted, live)
		}
	}
	return deleted, nil
}

// deleteEntry asks for the deletion of an entry's object, and returns the object. It returns nil if the object is gone or stays.
func (r *releaseRun) deleteEntry(ctx context.Context, entry inventoryEntry) (*unstructured.Unstructured, error) {
	live, err := r.getOwned(ctx, entry)
	if live == nil {
		return nil, err
	}
	reason, err := r.keptBecause(ctx, live)
	if reason != "" || err != nil {
		return nil, err
	}
	if live.GetDeletionTimestamp() != nil {
		return live, nil
	}
	if err := r.detachClaims(ctx, live); err != nil {
		return nil, err
	}
	return live, r.delete(ctx, live)
}

// getOwned reads an entry's object. It returns nil if the object is gone, or is not annotated as the release's.
func (r *releaseRun) getOwned(ctx context.Context, entry inventoryEntry) (*unstructured.Unstructured, error) {
	kind, served, err := r.kinds.findVersion(ctx, entry.groupVersionKind())
	if !served {
		return nil, err
	}
	live, err := r.get(ctx, kind, entry.ResourceID)
	if live == nil || annotatedOwner(live) != r.owner.String() {
		return nil, err
	}
	return live, nil
}

// waitUntilGone returns nil once the deleted objects are gone. A new object with the same name does not count.
func (r *releaseRun) waitUntilGone(ctx context.Context, deleted []*unstructured.Unstructured, deadline time.Time) error {
	remaining := slices.SortedFunc(slices.Values(deleted), func(a, b *unstructured.Unstructured) int {
		return strings.Compare(RefOf(a).String(), RefOf(b).String())
	})
	// finalizers belong to the first of the remaining objects.
	var finalizers []string
	done, err := poll(ctx, deadline, func() (bool, error) {
		for len(remaining) > 0 {
			ref := RefOf(remaining[0])
			live, err := r.get(ctx, ref.groupVersionKind(), ref.ResourceID)
			if err != nil {
				return false, r.explain(v1alpha1.PruneFailedReason, "read", ref.ResourceID, err)
			}
			if live != nil && live.GetUID() == remaining[0].GetUID() {
				finalizers = live.GetFinalizers()
				return false, nil
			}
			remaining = remaining[1:]
		}
		return true, nil
	})
	if done || err != nil {
		return err
	}
	return problem.New(v1alpha1.PruneFailedReason,
		"%s is still there after %s, with the finalizers %s: check the controller that is to remove them",
		RefOf(remaining[0]), r.release.Timeout, phrase.Line("["+strings.Join(finalizers, ", ")+"]"))
}

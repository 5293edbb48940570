package apply

import (
	"cmp"
	"context"

	"github.com/fluxcd/pkg/ssa/utils"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/manifest"
)

// Action is what a Sync would do to an object.
type Action string

// The actions. Replace deletes an object and creates it again, and Prune deletes an object that has left the release.
// Keep leaves such an object on the cluster.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Prune   Action = "prune"
	Keep    Action = "keep"
)

// PlannedChange is what a Sync would do to one object.
type PlannedChange struct {
	ResourceID
	Action Action
	// Reason says why an object is kept.
	Reason string
	// Before is the object as the cluster has it. It is set only for an Update, and a Secret's values are masked in it.
	Before manifest.Fields
	// After is the object as the cluster would have it after the Update. A Secret's values are masked here too.
	After manifest.Fields
	// MayHoldSecretValues is true if Before or After may hold a value from a Secret. The caller must then show no values at all,
	// because Before may hold an earlier secret value, which the hub no longer knows and so cannot redact.
	MayHoldSecretValues bool
}

// Plan returns what a Sync of the release would change, according to the API server's dry run. It writes nothing.
func (a *Applier) Plan(ctx context.Context, release RenderedRelease) ([]PlannedChange, error) {
	r, err := a.prepare(ctx, release)
	if err != nil {
		return nil, err
	}
	var changes []PlannedChange
	for _, object := range r.objects() {
		change, err := r.planObject(ctx, object)
		if err != nil {
			return nil, err
		}
		if change.Action != "" {
			changes = append(changes, change)
		}
		if change.Action == Replace {
			claims, err := r.planOwnedClaims(ctx, object.live)
			if err != nil {
				return nil, r.explain(v1alpha1.ApplyFailedReason, "read the claims of", object.ResourceID, err)
			}
			changes = append(changes, claims...)
		}
	}
	if !release.Prune {
		return changes, nil
	}
	removals, err := r.planRemovals(ctx, staleEntries(r.inventory, r.objects()))
	return append(changes, removals...), err
}

// PlanUninstall returns what Uninstall would delete, and what it would keep. It writes nothing.
func (a *Applier) PlanUninstall(ctx context.Context, release RenderedRelease) ([]PlannedChange, error) {
	inventory, err := a.loadInventory(ctx, a.owner.String())
	if err != nil || inventory.orphaned {
		return nil, err
	}
	r := a.newRun(release, inventory)
	entries, err := r.entriesToUninstall(ctx)
	if err != nil {
		return nil, err
	}
	return r.planRemovals(ctx, entries)
}

func (r *releaseRun) planRemovals(ctx context.Context, entries []inventoryEntry) (changes []PlannedChange, _ error) {
	for _, entry := range entries {
		more, err := r.planRemoval(ctx, entry)
		if err != nil {
			return nil, r.explain(v1alpha1.PruneFailedReason, "read", entry.ResourceID, err)
		}
		changes = append(changes, more...)
	}
	for i := range changes {
		changes[i].MayHoldSecretValues = r.inventory.hasSecretValues
	}
	return changes, nil
}

// planRemoval returns what would happen to an object that leaves the release, and to the claims that the object owns.
func (r *releaseRun) planRemoval(ctx context.Context, entry inventoryEntry) ([]PlannedChange, error) {
	live, err := r.getOwned(ctx, entry)
	if live == nil {
		return nil, err
	}
	reason, err := r.keptBecause(ctx, live)
	if reason != "" || err != nil {
		return []PlannedChange{{ResourceID: entry.ResourceID, Action: Keep, Reason: reason}}, err
	}
	claims, err := r.planOwnedClaims(ctx, live)
	return append([]PlannedChange{{ResourceID: entry.ResourceID, Action: Prune}}, claims...), err
}

// planOwnedClaims returns what would happen to the claims of an object that is deleted.
func (r *releaseRun) planOwnedClaims(ctx context.Context, live *unstructured.Unstructured) (changes []PlannedChange, _ error) {
	claims, err := r.ownedClaims(ctx, live)
	for i := range claims {
		change := PlannedChange{ResourceID: RefOf(&claims[i]).ResourceID, Action: Prune, MayHoldSecretValues: r.inventory.hasSecretValues}
		if isKeptClaim(&claims[i]) {
			change.Action, change.Reason = Keep, reasonHoldsData
		}
		changes = append(changes, change)
	}
	return changes, err
}

// planObject returns what applying one object would do. The result has no Action if the object would stay as it is.
func (r *releaseRun) planObject(ctx context.Context, object *desiredObject) (PlannedChange, error) {
	change := PlannedChange{ResourceID: object.ResourceID, MayHoldSecretValues: r.mayHoldSecretValues() || utils.IsSecret(object.desired)}
	if !object.resolved {
		// No dry run is possible for a kind that the release has yet to define. The kind is assumed to be namespaced.
		change.Action = Create
		change.Namespace = cmp.Or(object.Namespace, r.release.Namespace)
		return change, nil
	}
	if object.live != nil && object.isOneOff() {
		if object.takeOver {
			// Only the annotation that names the owner changes.
			change.Action = Update
		}
		return change, nil
	}
	before, after, err := r.dryRun(ctx, object)
	switch {
	case object.live == nil && (err == nil || apierrors.IsNotFound(err)):
		// NotFound means that the object's namespace does not exist yet.
		change.Action = Create
	case err != nil && r.shouldReplace(ctx, object, err):
		change.Action = Replace
	case err != nil:
		return change, r.explain(v1alpha1.ApplyFailedReason, "apply", object.ResourceID, err)
	case before != nil:
		change.Action = Update
		change.Before = before.Object
		change.After = after.Object
	}
	return change, nil
}

package apply

import (
	"cmp"
	"context"

	"github.com/fluxcd/pkg/ssa/utils"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/manifest"
)

// Action is what a Sync would do to an object.
type Action string

// The actions. Replace deletes an object and creates it again, and Prune deletes an object that has left the release.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Prune   Action = "prune"
)

// PlannedChange is what a Sync would do to one object.
type PlannedChange struct {
	ResourceID
	Action Action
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
	}
	if !release.Prune {
		return changes, nil
	}
	for _, entry := range staleEntries(r.inventory, r.objects()) {
		live, err := r.getDeletable(ctx, entry)
		if err != nil {
			return nil, r.explain(v1alpha1.PruneFailedReason, "read", entry.ResourceID, err)
		}
		if live != nil {
			changes = append(changes, PlannedChange{ResourceID: entry.ResourceID, Action: Prune})
		}
	}
	return changes, nil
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

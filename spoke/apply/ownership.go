package apply

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
)

// annotatedOwner returns the owner that an object is annotated with, in the form of Owner.String, or "" if there is none.
func annotatedOwner(live *unstructured.Unstructured) string {
	return live.GetAnnotations()[v1alpha1.ReleaseAnnotation]
}

// ownershipFacts describe an object that our release wants, and that is annotated with another owner.
type ownershipFacts struct {
	// oneOff is true if our release only needs the object to exist, and never updates it.
	oneOff bool
	// inOurInventory and inTheirInventory are true if that inventory lists the object and is not orphaned.
	inOurInventory, inTheirInventory bool
	theirInventoryExists             bool
	// weReplaceThem is true if the other release is retired and ours is not, as when a bundle's module is renamed.
	weReplaceThem bool
}

// ownershipDecision is what a release does about an object that is annotated with another owner.
type ownershipDecision string

const (
	// leaveWithOwner uses a one-off object as it is.
	leaveWithOwner ownershipDecision = "leave"
	// adoptAbandoned takes an object that the other owner no longer claims.
	adoptAbandoned ownershipDecision = "adopt"
	// inheritFromRetired takes an object from a retired release, and records that release as a predecessor.
	inheritFromRetired ownershipDecision = "inherit"
	// ownershipConflict fails the release.
	ownershipConflict ownershipDecision = "conflict"
)

// decideOwnership trusts an object's annotation only if the annotated owner's inventory agrees. Anyone who can edit the
// object can set the annotation, but only the hub can write an inventory.
func decideOwnership(facts ownershipFacts) ownershipDecision {
	switch {
	case facts.inTheirInventory && facts.weReplaceThem:
		return inheritFromRetired
	case facts.inTheirInventory && facts.oneOff:
		return leaveWithOwner
	case facts.inTheirInventory:
		return ownershipConflict
	case !facts.oneOff:
		return adoptAbandoned
	case facts.inOurInventory && !facts.theirInventoryExists:
		// The one-off object was ours, and went to a successor that has since been deleted. It becomes ours again.
		return adoptAbandoned
	default:
		return leaveWithOwner
	}
}

// checkOwner fails if an object that has just been read belongs to another release or to another tool, and sets the object's
// takeOver if the object may be taken from another release. An object that nobody manages is simply adopted when it is applied.
func (r *releaseRun) checkOwner(ctx context.Context, object *desiredObject) error {
	if object.live == nil {
		return nil
	}
	us := r.owner.String()
	them := annotatedOwner(object.live)
	_, listed := r.inventory.entries[object.ResourceID]
	if them == us && listed {
		return nil
	}
	if them == "" || them == us {
		return r.checkOtherTools(object)
	}
	theirs, err := r.otherInventory(ctx, them)
	if err != nil {
		return err
	}
	facts := ownershipFacts{
		oneOff:               object.isOneOff(),
		inOurInventory:       r.inventory.owns(object.ResourceID),
		inTheirInventory:     theirs.owns(object.ResourceID),
		theirInventoryExists: theirs.exists(),
	}
	if facts.inTheirInventory {
		// Each question is a request to the hub, so it is asked only where the answer matters.
		facts.weReplaceThem = r.release.IsRetired(ctx, them) && !r.release.IsRetired(ctx, us)
	}

	decision := decideOwnership(facts)
	if decision == ownershipConflict {
		return problem.New(v1alpha1.OwnershipConflictReason,
			"%s belongs to %s: remove it from one of the two or, if that release is gone, delete the ConfigMap %s/%s on the cluster",
			object, phrase.Line(them), v1alpha1.InventoryNamespace, inventoryName(them))
	}
	if decision == inheritFromRetired {
		r.inventory.predecessors = r.inventory.predecessors.Union(theirs.predecessors).Insert(them).Delete(us)
	}
	object.takeOver = decision != leaveWithOwner
	if decision == adoptAbandoned && !facts.inOurInventory {
		// Another tool may have taken the object since its release gave it up.
		return r.checkOtherTools(object)
	}
	return nil
}

// checkOtherTools fails if the release would take an object from a tool other than Tideway without being allowed to.
// A one-off object is used as it is, and so is taken from nobody.
func (r *releaseRun) checkOtherTools(object *desiredObject) error {
	manager := otherManager(object.live, object.desired, r.owner)
	if manager == "" || r.release.Adopt || object.isOneOff() {
		return nil
	}
	return problem.New(v1alpha1.OwnershipConflictReason,
		"%s is managed by %s: remove it from the module, or stop that tool from managing it and set spec.adopt to true", object, manager)
}

// otherInventory returns the inventory of another owner. A run reads each such inventory once.
func (r *releaseRun) otherInventory(ctx context.Context, owner string) (*storedInventory, error) {
	if inventory, known := r.otherInventories[owner]; known {
		return inventory, nil
	}
	inventory, err := r.loadInventory(ctx, owner)
	if err != nil {
		return nil, err
	}
	r.otherInventories[owner] = inventory
	return inventory, nil
}

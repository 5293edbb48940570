package restore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/spoke/manifest"
)

// pruneTimeout limits the wait for the deliverers to take the objects that they have pruned off their lists.
const pruneTimeout = 15 * time.Second

// isHandedBack reports whether the deliverer of an object has begun to apply it on the cluster. Its repository may have changed since
// the snapshot, so it may have changed the object before the restore could compare the object.
func (p *Plan) isHandedBack(ctx context.Context, s *Step) bool {
	intent := p.intentFor(ctx, s.object)
	return intent == wanted || intent == unlisted
}

// verifyAbsent adds the finding for an object that the cluster lacks or is deleting. The object counts as missing, unless its
// deliverer has pruned it. A deliverer updates its list of objects only after it has pruned, so verifyAbsent waits for that
// update until deadline.
func (p *Plan) verifyAbsent(ctx context.Context, s *Step, whyMissing string, deadline time.Time) {
	intent := p.intentFor(ctx, s.object)
	for intent == wanted && time.Now().Before(deadline) && ctx.Err() == nil {
		backoff.Sleep(ctx, pollInterval, nil)
		intent = p.intentFor(ctx, s.object)
	}
	switch id, deliverer := s.object.Identity, delivererOf(s.object.Record); intent {
	case unwanted:
		p.addFinding(Differs, id, fmt.Sprintf("it is gone, and %s no longer applies it", deliverer))
	case unlisted:
		p.addFinding(Unverified, id, fmt.Sprintf("it is gone, and %s does not say whether it has pruned it: check that object's source", deliverer))
	default:
		p.addFinding(Missing, id, whyMissing)
	}
}

// deliveryIntent is what the status of a Kustomization, a HelmRelease or an Application says about one object.
type deliveryIntent int

const (
	// notApplying means that the deliverer is not known to have begun an apply on this cluster, or never applied the object.
	notApplying deliveryIntent = iota
	wanted
	unwanted
	// unlisted means that the deliverer has begun an apply, and keeps no list of its objects.
	unlisted
)

// intentFor returns what an object's deliverer wants of the object. A deliverer that has been pruned takes its objects with it,
// so for a deliverer that is gone, intentFor asks that deliverer's own deliverer.
func (p *Plan) intentFor(ctx context.Context, o export.FolderObject) deliveryIntent {
	for visited := sets.New[manifest.Identity](); !visited.Has(o.Identity); {
		visited.Insert(o.Identity)
		id := delivererOf(o.Record)
		if !p.folder.wasDelivered(o) {
			return notApplying
		}
		deliverer, err := p.findDeliverer(ctx, id)
		if err != nil {
			return notApplying
		}
		if deliverer != nil && manifest.LookUp(deliverer, "/metadata/deletionTimestamp") == nil {
			return intentOf(deliverer, o.Identity)
		}
		o = p.folder.deliverer(id)
	}
	return notApplying
}

// deliverer returns a folder's deliverer, or the zero value. An Application may be known only by its name.
func (s objectSet) deliverer(id manifest.Identity) export.FolderObject {
	if id.Namespace == "" {
		for _, o := range s.ofKind(id.GroupKind) {
			if o.Name == id.Name {
				return o
			}
		}
	}
	return s[id]
}

// wasDelivered reports whether the deliverer that an object's marks name has really applied the object on the old cluster.
// An operator may have copied its parent's marks to a generated object.
func (s objectSet) wasDelivered(o export.FolderObject) bool {
	id := delivererOf(o.Record)
	recorded := manifest.Fields{"status": s[id].Record.Status}
	hasInventory := manifest.LookUp(recorded, "/status/inventory") != nil
	return id.Name != "" && !o.Record.Generated && (!hasInventory || inventoryOf(recorded).Has(inventoryID(o.Identity)))
}

// hasBegunToApply reports whether a deliverer has begun an apply on this cluster. Flux sets lastAttemptedRevision and Argo CD
// sets operationState before they apply anything, and a restore writes neither field.
func hasBegunToApply(deliverer manifest.Fields) bool {
	status := manifest.Get[manifest.Fields](deliverer, "status")
	return status["lastAttemptedRevision"] != nil || status["operationState"] != nil
}

// intentOf returns what the status of a deliverer says about an object.
func intentOf(deliverer manifest.Fields, id manifest.Identity) deliveryIntent {
	status := manifest.Get[manifest.Fields](deliverer, "status")
	isWantedByArgo := func(resource manifest.Fields) bool {
		text := func(key string) string { return manifest.Get[string](resource, key) }
		return text("group") == id.Group && text("kind") == id.Kind && text("namespace") == id.Namespace && text("name") == id.Name &&
			resource["requiresPruning"] != true
	}
	switch {
	case !hasBegunToApply(deliverer):
		return notApplying
	case status["inventory"] == nil && status["resources"] == nil:
		return unlisted
	case inventoryOf(deliverer).Has(inventoryID(id)), slices.ContainsFunc(manifest.MapsAt(status, "resources"), isWantedByArgo):
		return wanted
	default:
		return unwanted
	}
}

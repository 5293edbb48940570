package restore

import (
	"context"
	"fmt"
	"slices"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/spoke/manifest"
)

// linkOwners adds a reference to each recorded owner that exists to an object. It returns the field manager that each reference
// is to get, by the owner's UID. awaitsOwner is true if an owner is in the folder and not on the cluster: the object then has to
// stay unfinished, so that the run which restores the owner adds the reference.
func (r *planRunner) linkOwners(ctx context.Context, s *Step, object manifest.Fields) (managers map[string]string, awaitsOwner bool, _ error) {
	managers = map[string]string{}
	for _, owner := range s.object.Record.Owners {
		live, err := r.plan.get(ctx, ownerID(s.object, owner))
		if err != nil {
			return nil, false, fmt.Errorf("read its owner: %w", err)
		}
		switch {
		case live != nil:
			uid := manifest.Get[string](live, "metadata", "uid")
			addOwnerReference(object, owner, uid)
			managers[uid] = owner.SetBy
		case r.plan.folder.ownerOf(s.object, owner).Name != "":
			awaitsOwner = true
			r.leaveToDo(s.object.Identity, fmt.Sprintf("its owner, the %s %s, has not been restored: restore the two together", owner.Kind, owner.Name))
		case s.object.GroupKind != export.CRDKind:
			// The controller that has generated a definition adopts it again.
			r.leaveToDo(s.object.Identity, fmt.Sprintf("its owner, the %s %s, is not in the folder, so it is not deleted with that owner", owner.Kind, owner.Name))
		}
	}
	return managers, awaitsOwner, nil
}

func addOwnerReference(object manifest.Fields, owner manifest.Owner, uid string) {
	if slices.ContainsFunc(manifest.MapsAt(object, "metadata", "ownerReferences"), func(ref manifest.Fields) bool { return ref["uid"] == uid }) {
		return
	}
	ref := manifest.Fields{"apiVersion": owner.APIVersion, "kind": owner.Kind, "name": owner.Name, "uid": uid}
	if owner.Controller {
		ref["controller"] = true
	}
	if owner.BlockOwnerDeletion {
		ref["blockOwnerDeletion"] = true
	}
	manifest.Put(object, "/metadata/ownerReferences", append(manifest.Get[manifest.List](object, "metadata", "ownerReferences"), ref))
}

// verifyOwners checks that a written object has each recorded owner that the cluster has. live is the object's record on the cluster.
func (p *Plan) verifyOwners(ctx context.Context, s *Step, live manifest.Record) {
	for _, owner := range s.object.Record.Owners {
		if slices.ContainsFunc(live.Owners, func(other manifest.Owner) bool { return other.Kind == owner.Kind && other.Name == owner.Name }) {
			continue
		}
		// linkOwners has reported an owner that does not exist.
		if existing, _ := p.get(ctx, ownerID(s.object, owner)); existing != nil {
			p.addFinding(s.lack(s.writes()), s.object.Identity, fmt.Sprintf("it lacks the reference to its owner, the %s %s", owner.Kind, owner.Name))
		}
	}
}

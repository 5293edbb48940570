package manifest

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// LiveFacts is what Sanitize learns from a live object but does not keep in the manifest. Adapt needs it to compare the
// manifest with a hand-written document, and the mirror needs it to tell who has made a change.
type LiveFacts struct {
	// Schema holds the defaults of a custom type that were left out of the manifest.
	Schema *Schema
	// ChangedAt is when a field outside the status was last set, to the second.
	ChangedAt time.Time
	// Manager is the field manager that has set a field at that time.
	Manager string
	// OtherManagers are the other field managers that have set a field in the same second.
	OtherManagers []string
	// Writes says which field manager has set which fields, and when. It is nil if there is only one manager, other than Flux or Argo CD.
	Writes []FieldWrite
	// HasRestartMark is true if the manifest has one of the fields of RestartPointers.
	HasRestartMark bool
	// LastScale is set if something other than an autoscaler has set the replica count through the scale subresource.
	// managedFields may record no time for such a write, so a new write is recognized by its manager and its count.
	LastScale *ScaleWrite
	// AppliedByFlux is true if a Flux Kustomization applies the object, and so may have substituted variables in it.
	AppliedByFlux bool
	// HasHold is true if some GitTarget has put a hold on the object.
	HasHold bool
	// RestoreUnfinished is true if a restore has created the object, and has been interrupted before it finished the object.
	RestoreUnfinished bool
	// PausedByRestore is true if a restore has paused the object, because the object controls an outside resource.
	PausedByRestore bool
	// Automated holds pointers to the fields that were left out of the manifest because an autoscaler or Argo CD sets them.
	Automated []string
	// Unowned holds pointers to the fields of the manifest that no author has set, so that a hand-written document may
	// lack them. Those are defaults that have gone stale, and the claim that the binder has chosen for a volume.
	Unowned []string
}

// FromGit reports whether Flux or Argo CD has made the last change, which means that the change came from a commit.
func (f LiveFacts) FromGit() bool { return f.Manager == fluxManager || isArgo(f.Manager) }

// recordOwnership sets the facts that an edit of a hand-written document needs. object has to be sanitized already.
func (all managedFields) recordOwnership(facts *LiveFacts, object Fields) {
	facts.Unowned = all.unowned(object)
	if all.scaledToZero(object) {
		facts.LastScale = &ScaleWrite{Replicas: "0"}
		facts.Unowned = slices.DeleteFunc(facts.Unowned, func(pointer string) bool { return pointer == ReplicasPointer })
		all = append(slices.Clip(all), zeroScaleEntry)
	}
	facts.Writes = all.writes(object)
	facts.HasRestartMark = hasRestartMark(object)
}

// unowned returns pointers to the fields of a sanitized object that no entry of managedFields covers. It returns none
// if managedFields cannot be relied on for that.
func (all managedFields) unowned(object Fields) (pointers []string) {
	// A Secret's data has no field manager if it was written as stringData.
	if typeKey(object) == "v1/Secret" || !all.describes(object) {
		return nil
	}
	owned := all.trees()
	for key, value := range object {
		if key == "apiVersion" || key == "kind" {
			continue
		}
		if key != "metadata" {
			findUnowned(&pointers, ChildPointer("", key), value, ownedUnder(owned, "f:"+key))
			continue
		}
		for _, name := range []string{"labels", "annotations"} {
			ownedKeys := ownedUnder(ownedUnder(owned, "f:metadata"), "f:"+name)
			findUnowned(&pointers, "/metadata/"+name, Get[Value](object, key, name), ownedKeys)
		}
	}
	return pointers
}

// describes reports whether there are entries, and all are in the object's API version. An entry that was written in another
// version has paths that may not fit the object.
func (all managedFields) describes(object Fields) bool {
	return len(all) > 0 && !slices.ContainsFunc(all, func(o managerEntry) bool { return o.apiVersion != object["apiVersion"] })
}

// trees returns the fieldsV1 tree of each entry.
func (all managedFields) trees() []Fields {
	owned := make([]Fields, len(all))
	for i, o := range all {
		owned[i] = o.fields
	}
	return owned
}

// ownedUnder descends into one key of several fieldsV1 trees. It returns the subtree of each tree that has the key.
func ownedUnder(owned []Fields, key string) (found []Fields) {
	for _, tree := range owned {
		if next, ok := tree[key].(Fields); ok {
			found = append(found, next)
		}
	}
	return found
}

// findUnowned appends to pointers the pointer of each part of value that has no field manager. pointer locates value, and
// owned holds the fieldsV1 subtree of each field manager that owns some of value.
func findUnowned(pointers *[]string, pointer string, value Value, owned []Fields) {
	if len(owned) == 0 && value != nil {
		*pointers = append(*pointers, pointer)
	}
	// An empty subtree means that its field manager owns the whole value.
	if len(owned) == 0 || slices.ContainsFunc(owned, func(tree Fields) bool { return len(tree) == 0 }) {
		return
	}
	switch value := value.(type) {
	case Fields:
		for key, field := range value {
			findUnowned(pointers, ChildPointer(pointer, key), field, ownedUnder(owned, "f:"+key))
		}
	case List:
		for i, item := range value {
			// Look only into the items that managedFields identifies by name. All other items count as owned.
			fields, _ := item.(Fields)
			if name := Get[string](fields, "name"); name != "" && !strings.ContainsAny(name, `"\`) {
				if found := ownedUnder(owned, `k:{"name":"`+name+`"}`); len(found) > 0 {
					findUnowned(pointers, pointer+"/"+strconv.Itoa(i), item, found)
				}
			}
		}
	}
}

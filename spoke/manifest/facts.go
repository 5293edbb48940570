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
	// LastScale is set if something other than an autoscaler has set the replica count through the scale subresource.
	// managedFields may record no time for such a write, so a new write is recognized by its manager and its count.
	LastScale *ScaleWrite
	// AppliedByFlux is true if a Flux Kustomization applies the object, and so may have substituted variables in it.
	AppliedByFlux bool
	// Automated holds pointers to the fields that were left out of the manifest because an autoscaler or Argo CD sets them.
	Automated []string
	// Unowned holds pointers to the fields of the manifest that have no field manager. Those are defaults that this
	// package does not know, and fields that an admission plugin has added.
	Unowned []string
}

// FromGit reports whether Flux or Argo CD has made the last change, which means that the change came from a commit.
func (f LiveFacts) FromGit() bool { return f.Manager == fluxManager || isArgo(f.Manager) }

// unowned returns pointers to the fields of a sanitized object that no entry of managedFields covers. It returns none
// if managedFields cannot be relied on for that.
func (all managedFields) unowned(object Fields) (pointers []string) {
	// A Secret's data has no field manager if it was written as stringData.
	if len(all) == 0 || typeKey(object) == "v1/Secret" {
		return nil
	}
	// An entry that was written in another API version has paths that may not fit the object.
	if slices.ContainsFunc(all, func(o managerEntry) bool { return o.apiVersion != object["apiVersion"] }) {
		return nil
	}
	owned := make([]Fields, len(all))
	for i, o := range all {
		owned[i] = o.fields
	}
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

package manifest

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// Facts are what a comparison with a hand-written document needs to know of a live object, beside its manifest.
type Facts struct {
	// Schema gave the defaults that the manifest lacks.
	Schema *Schema
	// Changed is when a field outside the status was last set, to the second, and Manager is the field manager that did it.
	Changed time.Time
	Manager string
	// OtherManagers are the other managers that have set a field in the same second.
	OtherManagers []string
	// LastScale is nil unless the scale subresource has set the replicas. managedFields has no time for that.
	LastScale *ScaleWrite
	// Flux is true if a Flux Kustomization applies the object, and so may have substituted variables in it.
	Flux bool
	// Automated points to the fields that the manifest lacks because an autoscaler or Argo CD governs them.
	Automated []string
	// Unowned points to the fields that no client has set: defaults, and what admission has added.
	Unowned []string
}

// FromGit reports whether the last change was a GitOps controller applying a commit.
func (f Facts) FromGit() bool { return f.Manager == fluxManager || isArgo(f.Manager) }

// unowned returns pointers to the fields of a sanitized object that managedFields credits to nobody.
func (all managedFields) unowned(object Fields) (pointers []string) {
	// Paths of another version do not fit the object, and a Secret's data can be set through stringData.
	if len(all) == 0 || typeKey(object) == "v1/Secret" ||
		slices.ContainsFunc(all, func(o managerEntry) bool { return o.apiVersion != object["apiVersion"] }) {
		return nil
	}
	claims := make([]Fields, len(all))
	for i, o := range all {
		claims[i] = o.fields
	}
	for key, value := range object {
		switch key {
		case "apiVersion", "kind":
		case "metadata":
			for _, name := range []string{"labels", "annotations"} {
				findUnowned(&pointers, "/metadata/"+name, Get[Value](object, key, name), ownedUnder(ownedUnder(claims, "f:metadata"), "f:"+name))
			}
		default:
			findUnowned(&pointers, Child("", key), value, ownedUnder(claims, "f:"+key))
		}
	}
	return pointers
}

// ownedUnder returns what each owner claims under a key.
func ownedUnder(claims []Fields, key string) (found []Fields) {
	for _, claim := range claims {
		if next, ok := claim[key].(Fields); ok {
			found = append(found, next)
		}
	}
	return found
}

func findUnowned(pointers *[]string, pointer string, value Value, claims []Fields) {
	if len(claims) == 0 && value != nil {
		*pointers = append(*pointers, pointer)
	}
	// A claim with nothing below it covers the whole value.
	if len(claims) == 0 || slices.ContainsFunc(claims, func(claim Fields) bool { return len(claim) == 0 }) {
		return
	}
	switch value := value.(type) {
	case Fields:
		for key, field := range value {
			findUnowned(pointers, Child(pointer, key), field, ownedUnder(claims, "f:"+key))
		}
	case List:
		for i, item := range value {
			// Only items that are known by their name are looked into. The others count as owned.
			fields, _ := item.(Fields)
			if name := Get[string](fields, "name"); name != "" && !strings.ContainsAny(name, `"\`) {
				if found := ownedUnder(claims, `k:{"name":"`+name+`"}`); len(found) > 0 {
					findUnowned(pointers, pointer+"/"+strconv.Itoa(i), item, found)
				}
			}
		}
	}
}

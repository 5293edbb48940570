package manifest

import (
	"slices"
	"strconv"
	"strings"
)

// dropAdmitted removes what mutating admission has added to a live object. Admission adds those fields again when the
// manifest is applied, and a webhook that appends a container would then produce a duplicate.
//
// The API server works out managedFields before it calls admission, so such a field has no field manager although the map
// or list that holds it has one. Where managedFields cannot show that, the field stays.
// createdAt is the object's creationTimestamp. The result is the value of Record.Admitted.
func (all managedFields) dropAdmitted(object Fields, s *Schema, createdAt string) (admitted []string) {
	if !all.describes(object) || !all.coversCreation(createdAt) {
		return nil
	}
	owned := all.trees()
	var pointers []string
	for _, name := range []string{"labels", "annotations"} {
		ownedKeys := ownedUnder(ownedUnder(owned, "f:metadata"), "f:"+name)
		for key := range Get[Fields](object, "metadata", name) {
			if len(ownedUnder(ownedKeys, "f:"+key)) == 0 {
				pointers = append(pointers, ChildPointer("/metadata/"+name, key))
			}
		}
	}
	// A Secret's data has no field manager if it was applied as stringData.
	if typeKey(object) != "v1/Secret" {
		for key, value := range object {
			if key != "metadata" {
				pointers = append(pointers, findAdmitted(ChildPointer("", key), value, ownedUnder(owned, "f:"+key))...)
			}
		}
	}
	// A default has no field manager either. It stays, because the server may have computed it from fields that have changed
	// since, and would now choose another value.
	unmanaged := slices.Clone(pointers)
	pointers = slices.DeleteFunc(pointers, func(pointer string) bool {
		// In a pod spec, serviceAccount defaults to serviceAccountName, and the reverse. So neither stays without the other.
		if strings.HasSuffix(pointer, "/serviceAccount") && slices.Contains(unmanaged, pointer+"Name") {
			return false
		}
		if pointer == ReplicasPointer && all.scaledToZero(object) {
			return true
		}
		// A restore gives a volume its claim without a field manager.
		return hasDefault(object, s, PointerTokens(pointer)) || strings.HasPrefix(pointer, "/spec/claimRef")
	})
	if len(pointers) > 0 {
		Remove(object, pointers)
	}
	// In these kinds, the values that the cluster assigns have no field manager either.
	if _, hasAssignedValues := dropAssignedByKind[typeKey(object)]; hasAssignedValues {
		return nil
	}
	for _, pointer := range slices.Sorted(slices.Values(pointers)) {
		if !strings.HasPrefix(pointer, "/metadata/") {
			admitted = append(admitted, pointer)
		}
	}
	return admitted
}

// creatorFields are fields that the request which creates an object owns, and that a later edit rarely takes over.
// The key "." marks a map as a whole, and the others are defaults of workloads and Services.
var creatorFields = [][]string{
	{"f:spec", "."},
	{"f:data", "."},
	{"f:spec", "f:dnsPolicy"},
	{"f:spec", "f:sessionAffinity"},
	{"f:spec", "f:template", "f:spec", "f:dnsPolicy"},
	{"f:spec", "f:jobTemplate", "f:spec", "f:template", "f:spec", "f:dnsPolicy"},
}

// coversCreation reports whether the entry of whoever wrote the whole object is evidently still there. People remove entries to
// end a conflict, and the server drops the entries of a version that is no longer served.
// An author's fields then have no manager either.
func (all managedFields) coversCreation(createdAt string) bool {
	return slices.ContainsFunc(all, func(o managerEntry) bool {
		created := o.time != "" && o.time == createdAt || slices.ContainsFunc(creatorFields, func(path []string) bool { return o.owns(path...) })
		return o.subresource == "" && (created || o.isApplyTool() && o.operation == "Apply")
	})
}

// findAdmitted returns pointers to the fields and items inside value that have no field manager. pointer locates value,
// and owned holds the fieldsV1 subtree of each field manager that owns some of value.
func findAdmitted(pointer string, value Value, owned []Fields) (pointers []string) {
	// An empty subtree means that its field manager owns the whole value.
	if len(owned) == 0 || slices.ContainsFunc(owned, func(tree Fields) bool { return len(tree) == 0 }) {
		return nil
	}
	visit := func(token string, child Value, childOwned []Fields) {
		switch child.(type) {
		case Fields, List:
			pointers = append(pointers, findAdmitted(ChildPointer(pointer, token), child, childOwned)...)
		}
		if len(childOwned) == 0 && !isZero(child) {
			pointers = append(pointers, ChildPointer(pointer, token))
		}
	}
	switch value := value.(type) {
	case Fields:
		for key, field := range value {
			visit(key, field, ownedUnder(owned, "f:"+key))
		}
	case List:
		for i, itemOwned := range ownedItems(value, owned) {
			visit(strconv.Itoa(i), value[i], itemOwned)
		}
	}
	return pointers
}

// isZero reports whether a built-in object may have a value without anyone having set it, as a NetworkPolicy has its empty
// podSelector. The server sees no change in such a value, and so credits it to nobody even if an author has written it.
func isZero(value Value) bool {
	return Equal(value, Fields{}) || Equal(value, "") || Equal(value, int64(0))
}

// ownedItems returns, for each item of a list, the subtrees of the field managers that own the item. It returns nil if
// the trees name an item that the list lacks: a webhook has then renamed an author's item, which must not be dropped.
// It also returns nil if two items have the same key, because managedFields cannot tell them apart.
func ownedItems(list List, owned []Fields) [][]Fields {
	byItem := make([][]Fields, len(list))
	for _, tree := range owned {
		for key := range tree {
			if key == "." {
				continue
			}
			i := itemIndex(list, key)
			if i < 0 || isRepeated(list, i, key) {
				return nil
			}
			byItem[i] = append(byItem[i], Get[Fields](tree, key))
		}
	}
	return byItem
}

// isRepeated reports whether a fieldsV1 key, which names item i of a list, names a later item too.
func isRepeated(list List, i int, key string) bool {
	return i+1 < len(list) && itemIndex(list[i+1:], key) >= 0
}

// hasDefault reports whether the API server has a default for the field at the tokens of a pointer.
func hasDefault(object Fields, s *Schema, tokens []string) bool {
	isField := func(d fieldDefault) bool {
		return d.key == tokens[len(tokens)-1] && slices.EqualFunc(d.parent, tokens[:len(tokens)-1], func(step, token string) bool {
			return step == "*" || step == token
		})
	}
	kind := typeKey(object)
	return slices.ContainsFunc(builtinDefaults[kind], isField) || slices.ContainsFunc(impliedDefaults[kind], isField) ||
		s.hasDefault(tokens)
}

package manifest

import (
	"cmp"
	"slices"
	"strings"
)

// StringDataField is the key of a Secret's stringData in a fieldsV1 tree. A server-side apply of stringData owns that field,
// which the server never stores, and does not own the keys that end up in data.
const StringDataField = "f:stringData"

// Manager is one entry of an object's managedFields, as a Record keeps it.
type Manager struct {
	Name string `json:"name"`
	// Operation is "Apply" for a server-side apply, and "Update" for every other write.
	Operation string `json:"operation"`
	// APIVersion is the version in which the manager has written the object.
	APIVersion  string `json:"apiVersion"`
	Subresource string `json:"subresource,omitempty"`
	// Fields is a fieldsV1 tree. For the first manager of a Record, it has only the fields that another manager owns too,
	// and the keys of a Secret that any manager has applied as stringData.
	Fields Fields `json:"fields,omitempty"`
}

// managersOf returns the field managers that own a part of a sanitized object, the main writer first. A controller that
// has only added a finalizer or a status is left out, so that its work causes no commit.
func (all managedFields) managersOf(manifest Fields) []Manager {
	writers := slices.DeleteFunc(slices.Clone(all), func(o managerEntry) bool { return o.subresource == "status" })
	hasStringData := typeKey(manifest) == "v1/Secret" && slices.ContainsFunc(writers, func(o managerEntry) bool { return o.owns(StringDataField) })
	// Most objects have one writer, and then no fields have to be compared.
	if len(writers) == 1 && !hasStringData && writers[0].subresource == "" && (writers[0].isApplyTool() || len(writers[0].fields) > 1) {
		return []Manager{writers[0].asManager(nil)}
	}
	for i := range writers {
		writers[i].fields = FieldsIn(manifest, writers[i].fields)
	}
	slices.SortFunc(writers, func(a, b managerEntry) int {
		return cmp.Or(cmp.Compare(a.manager, b.manager), cmp.Compare(a.operation, b.operation),
			cmp.Compare(a.subresource, b.subresource), cmp.Compare(a.apiVersion, b.apiVersion))
	})
	main := writers.mainWriter()
	if main < 0 {
		return nil
	}
	managers := []Manager{writers[main].asManager(nil)}
	for i, o := range writers {
		if i != main && o.fields != nil {
			managers = append(managers, o.asManager(o.fields))
			managers[0].Fields = addCommonFields(managers[0].Fields, writers[main].fields, o.fields)
		}
	}
	if hasStringData {
		managers[0].Fields = addCommonFields(managers[0].Fields, writers[main].fields,
			Fields{"f:data": writers[main].fields["f:data"], StringDataField: writers[main].fields[StringDataField]})
	}
	return managers
}

func (o managerEntry) asManager(fields Fields) Manager {
	return Manager{Name: o.manager, Operation: o.operation, APIVersion: o.apiVersion, Subresource: o.subresource, Fields: fields}
}

// mainWriter returns the index of the entry that has written the object itself, or -1 if no entry has. A tool that applies
// manifests goes first, and then the entry with the most fields. Among equals, the earlier entry wins.
func (all managedFields) mainWriter() int {
	main, mainIsTool, mainSize := -1, false, 0
	for i, o := range all {
		isTool, size := o.isApplyTool(), o.contentSize()
		if o.subresource == "" && (isTool && !mainIsTool || isTool == mainIsTool && size > mainSize) {
			main, mainIsTool, mainSize = i, isTool, size
		}
	}
	return main
}

// contentSize counts the fields that an entry owns, apart from the status, the owner references and the finalizers.
func (o managerEntry) contentSize() int {
	return countLeaves(o.fields) - countLeaves(Get[Fields](o.fields, "f:status")) -
		countLeaves(Get[Fields](o.fields, "f:metadata", "f:ownerReferences")) -
		countLeaves(Get[Fields](o.fields, "f:metadata", "f:finalizers"))
}

func countLeaves(tree Fields) (count int) {
	for key, value := range tree {
		if inside, _ := value.(Fields); len(inside) > 0 {
			count += countLeaves(inside)
		} else if key != "." {
			count++
		}
	}
	return count
}

// FieldsIn returns the part of a fieldsV1 tree that names fields which value has. It returns nil if there is none.
func FieldsIn(value Value, tree Fields) (found Fields) {
	for key, owned := range tree {
		child := childAt(value, key)
		if child == nil {
			continue
		}
		inside, _ := owned.(Fields)
		kept := FieldsIn(child, inside)
		if len(inside) == 0 {
			kept = Fields{}
		}
		if kept == nil {
			continue
		}
		if found == nil {
			found = Fields{}
		}
		found[key] = kept
	}
	// The key "." says that the manager owns the map or the item itself. That counts only beside a field inside it.
	if found != nil && tree["."] != nil {
		found["."] = Fields{}
	}
	return found
}

// childAt returns the field or the list item that a key of a fieldsV1 tree names, or nil.
func childAt(value Value, key string) Value {
	if name, isField := strings.CutPrefix(key, "f:"); isField {
		fields, _ := value.(Fields)
		if key == StringDataField && typeKey(fields) == "v1/Secret" {
			return fields["data"]
		}
		return fields[name]
	}
	list, _ := value.(List)
	return At(list, itemIndex(list, key))
}

// itemIndex returns the index of the list item that a fieldsV1 key such as k:{"name":"web"} or v:"x" names, or -1.
// An item may lack a key field whose value is the default, as a port of a manifest lacks its protocol.
func itemIndex(list List, key string) int {
	if text, isValue := strings.CutPrefix(key, "v:"); isValue {
		return slices.IndexFunc(list, func(item Value) bool { return compactJSON(item) == text })
	}
	text, isItem := strings.CutPrefix(key, "k:")
	if !isItem {
		return -1
	}
	keys, _ := Decode([]byte(text))
	best, mostMatched := -1, 0
	for i, item := range list {
		if matched := matchedKeys(item, keys); matched > mostMatched {
			best, mostMatched = i, matched
		}
	}
	return best
}

// matchedKeys counts the key fields that an item has with the same value. It returns 0 if any of them has another value.
func matchedKeys(item Value, keys Fields) (matched int) {
	fields, _ := item.(Fields)
	for name, want := range keys {
		value, present := fields[name]
		if present && !Equal(value, want) {
			return 0
		}
		if present {
			matched++
		}
	}
	return matched
}

// addCommonFields adds the fields that the fieldsV1 trees a and b both have to common, which may be nil, and returns it.
func addCommonFields(common, a, b Fields) Fields {
	for key := range a {
		insideA, insideB := Get[Fields](a, key), Get[Fields](b, key)
		if insideB == nil {
			continue
		}
		shared := addCommonFields(Get[Fields](common, key), insideA, insideB)
		if shared == nil && len(insideA)+len(insideB) == 0 {
			shared = Fields{}
		}
		if shared == nil {
			continue
		}
		if common == nil {
			common = Fields{}
		}
		common[key] = shared
	}
	return common
}

// ownerSetBy returns the field manager that has added an owner reference, or "" if managedFields does not say.
func (all managedFields) ownerSetBy(ref Fields) string {
	for _, o := range all {
		if o.owns("f:metadata", "f:ownerReferences", itemKey(ref, "uid")) {
			return o.manager
		}
	}
	return ""
}

// AppliedByTool reports whether a tool such as kubectl, Helm or Flux has applied the record's object.
func (r Record) AppliedByTool() bool {
	return slices.ContainsFunc(r.Managers, func(m Manager) bool {
		return managerEntry{manager: m.Name, subresource: m.Subresource}.isApplyTool()
	})
}

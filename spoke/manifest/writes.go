package manifest

import (
	"maps"
	"slices"
	"time"
	"unique"
)

// FieldWrite is one entry of managedFields: a field manager's latest write, and the fields that the manager owns.
type FieldWrite struct {
	Manager string
	// At is zero if the entry has no time, as for a write to the scale subresource.
	At time.Time
	// fields is the entry's fieldsV1 as JSON, which similar objects share. It is zero if the entry is the object's only one.
	fields unique.Handle[string]
}

// Size estimates the bytes of memory that the write takes, if no other object shares its fields.
func (w FieldWrite) Size() int { return valueOverhead + len(w.Manager) + len(w.fields.Value()) }

// ByApplier reports whether Flux or Argo CD has made the write by applying a commit.
func (w FieldWrite) ByApplier() bool { return IsApplier(w.Manager) }

// IsApplier reports whether a field manager is the part of Flux or Argo CD that applies commits.
// Argo CD's server does not count, because it writes what people change in its user interface.
func IsApplier(manager string) bool {
	return manager == fluxManager || manager == "argocd-controller" || manager == "argocd-application-controller"
}

// writes returns the value of LiveFacts.Writes.
func (all managedFields) writes(object Fields) []FieldWrite {
	entries := slices.DeleteFunc(slices.Clone(all), func(o managerEntry) bool { return o.subresource == "status" })
	// A write that only removes fields leaves no entry. Only the fields that an applier still owns tell that write from the applier's.
	isApplied := len(entries) == 1 && IsApplier(entries[0].manager) && entries.describes(object) && typeKey(object) != "v1/Secret"
	if len(entries) < 2 && !isApplied {
		return nil
	}
	writes := make([]FieldWrite, len(entries))
	for i, o := range entries {
		at, _ := time.Parse(time.RFC3339, o.time)
		writes[i] = FieldWrite{Manager: o.manager, At: at, fields: unique.Make(compactJSON(o.fields))}
	}
	return writes
}

// WriteFilter chooses among the differences between a document and its object, by who has written each field and when.
type WriteFilter struct {
	// Admits reports whether a field may be edited. owners are the writes that have set the field to its present value.
	Admits func(owners []FieldWrite) bool
	// AdmitsUnowned decides about a difference that managedFields says nothing of, such as a removed field or a new order of items.
	AdmitsUnowned bool
}

// Apply returns a document with those of its differences from wanted that the filter admits.
// facts are those of the object that wanted describes. Apply changes none of its arguments.
func (f WriteFilter) Apply(document, wanted Fields, facts LiveFacts) Fields {
	owners := fieldOwners{{write: FieldWrite{Manager: facts.Manager, At: facts.ChangedAt}}}
	if len(facts.Writes) > 0 {
		owners = nil
	}
	for _, write := range facts.Writes {
		if tree, _ := Decode([]byte(write.fields.Value())); len(tree) > 0 {
			owners = append(owners, fieldOwner{write: write, tree: tree})
		}
	}
	return Copy(f.fields(document, wanted, owners, false))
}

// fieldOwner is a write that owns some of a value. tree is its fieldsV1 for that value, and is empty if it owns all of the value.
type fieldOwner struct {
	write FieldWrite
	tree  Fields
}

type fieldOwners []fieldOwner

// under returns the owners of a field or an item. isKey recognizes its key in a fieldsV1 tree.
func (all fieldOwners) under(isKey func(key string) bool) (owners fieldOwners) {
	// A manager that has lost all its keys of a map to others has an empty tree too, and then owns nothing inside the map.
	if !slices.ContainsFunc(all, func(owner fieldOwner) bool { return len(owner.tree) > 0 }) {
		return all
	}
	for _, owner := range all {
		for key := range owner.tree {
			if isKey(key) {
				owners = append(owners, fieldOwner{write: owner.write, tree: Get[Fields](owner.tree, key)})
			}
		}
	}
	return owners
}

func (f WriteFilter) admits(owners fieldOwners) bool {
	if len(owners) == 0 {
		return f.AdmitsUnowned
	}
	writes := make([]FieldWrite, len(owners))
	for i, owner := range owners {
		writes[i] = owner.write
	}
	return f.Admits(writes)
}

// value returns the value that the document gets for a field. written is nil if the document lacks the field, and the result
// is nil if that stays so.
func (f WriteFilter) value(field string, written, wanted Value, owners fieldOwners, inValues bool) Value {
	if Equal(written, wanted) {
		return written
	}
	inValues = inValues || field == "values"
	switch wanted := wanted.(type) {
	case Fields:
		writtenFields, isMap := written.(Fields)
		admitted := f.fields(writtenFields, wanted, owners, inValues)
		switch {
		case isMap, len(admitted) > 0 && isOpenMap(field, inValues):
			return admitted
		case len(admitted) > 0:
			return wanted
		case len(wanted) > 0:
			return written
		}
	case List:
		// The items of a list without a merge key, such as a container's arguments, make sense only together.
		writtenList, isList := written.(List)
		if MergeKey(field, writtenList, wanted) != "" && len(wanted) > 0 {
			if admitted := f.list(field, writtenList, wanted, owners, inValues); isList || len(admitted) > 0 {
				return admitted
			}
			return written
		}
	}
	if f.admits(owners) {
		return wanted
	}
	return written
}

func (f WriteFilter) fields(written, wanted Fields, owners fieldOwners, inValues bool) Fields {
	admitted := make(Fields, len(written))
	maps.Copy(admitted, written)
	for name, value := range wanted {
		owners := owners.under(func(key string) bool { return key == "f:"+name })
		if field := f.value(name, written[name], value, owners, inValues); field != nil {
			admitted[name] = field
		}
	}
	maps.DeleteFunc(admitted, func(name string, _ Value) bool {
		_, isWanted := wanted[name]
		return !isWanted && f.AdmitsUnowned
	})
	return admitted
}

func (f WriteFilter) list(field string, written, wanted List, owners fieldOwners, inValues bool) List {
	origins := Align(field, written, wanted)
	admit := func(item Value, j int) Value {
		owners := owners.under(func(key string) bool { return itemIndex(wanted, key) == j })
		return f.value("", item, wanted[j], owners, inValues)
	}
	var items []placedItem
	for i, item := range written {
		if j := slices.Index(origins, i); j >= 0 {
			items = append(items, placedItem{value: admit(item, j), position: j})
		} else if !f.AdmitsUnowned {
			items = append(items, placedItem{value: item, position: -1})
		}
	}
	if f.AdmitsUnowned {
		sortByPosition(items)
	}
	for j, origin := range origins {
		if origin < 0 && admit(nil, j) != nil {
			items = insertByPosition(items, placedItem{value: wanted[j], position: j})
		}
	}
	return valuesOf(items)
}

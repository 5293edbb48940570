package manifest

import (
	"cmp"
	"maps"
	"slices"
)

// openMaps are the maps whose entries are valid one by one, so that a document can take one entry without the others.
var openMaps = []string{
	"metadata", "labels", "annotations", "spec", "template", "data", "binaryData", "stringData", "nodeSelector",
	"resources", "limits", "requests", "securityContext",
}

// isOpenMap reports whether a document can take single entries of the map called field. All maps in Helm values are open.
func isOpenMap(field string, inValues bool) bool {
	return inValues || field == "values" || slices.Contains(openMaps, field)
}

// Merge applies the difference between before and after to a document, and leaves the document's other fields as they are.
// Where the document differs from before in a field that has changed, the change wins unless documentWins is true.
// Merge changes none of its arguments, and the result shares no memory with them.
func Merge(document, before, after Fields, documentWins bool) Fields {
	return Copy(merger{documentWins: documentWins}.fields(document, before, after))
}

type merger struct {
	documentWins bool
	// inValues is true below a field called "values".
	inValues bool
}

// value merges a field that the document and after both have. before is nil if the field is new.
func (m merger) value(field string, written, before, after Value) Value {
	if Equal(before, after) {
		return written
	}
	m.inValues = m.inValues || field == "values"
	switch after := after.(type) {
	case Fields:
		if writtenFields, isMap := written.(Fields); isMap {
			beforeFields, _ := before.(Fields)
			return m.fields(writtenFields, beforeFields, after)
		}
	case List:
		if writtenList, isList := written.(List); isList {
			beforeList, _ := before.(List)
			return m.list(field, writtenList, beforeList, after)
		}
	}
	if m.documentWins && !Equal(written, before) {
		return written
	}
	if field == "image" {
		return mergeImage(written, before, after)
	}
	return after
}

func (m merger) fields(written, before, after Fields) Fields {
	merged := make(Fields, len(written))
	maps.Copy(merged, written)
	for key, value := range after {
		old, existed := before[key]
		_, isWritten := written[key]
		switch {
		case existed && Equal(old, value):
		case isWritten:
			merged[key] = m.value(key, written[key], old, value)
		case !existed:
			merged[key] = value
		case !m.documentWins:
			if part := m.changedPart(key, old, value); !isEmpty(part) {
				merged[key] = part
			}
		}
	}
	for key, old := range before {
		if _, remains := after[key]; remains {
			continue
		}
		if rest := m.restAfterRemoval(key, written[key], old); !isEmpty(rest) {
			merged[key] = rest
		} else {
			delete(merged, key)
		}
	}
	return merged
}

// changedPart returns what a document has to gain for a change inside a field that the document lacks.
// That is the whole field, unless its parts are valid by themselves.
func (m merger) changedPart(field string, before, after Value) Value {
	switch after := after.(type) {
	case Fields:
		if isOpenMap(field, m.inValues) {
			return m.value(field, Fields{}, before, after)
		}
	case List:
		if MergeKey(field, after) != "" {
			return m.value(field, List{}, before, after)
		}
	}
	return after
}

// restAfterRemoval returns what stays in the document of a field that the change has removed, or nil.
func (m merger) restAfterRemoval(field string, written, before Value) Value {
	switch written := written.(type) {
	case Fields:
		if isOpenMap(field, m.inValues) {
			return m.value(field, written, before, Fields{})
		}
	case List:
		return m.value(field, written, before, List{})
	}
	if m.documentWins && !Equal(written, before) {
		return written
	}
	return nil
}

// isEmpty reports whether a value is nil, an empty map or an empty list.
func isEmpty(value Value) bool { return value == nil || Equal(value, Fields{}) || Equal(value, List{}) }

// placedItem is an item of a merged list.
type placedItem struct {
	value Value
	// position is the item's index in the changed list, or -1 if only the document has the item.
	position int
}

func (m merger) list(field string, written, before, after List) List {
	if Equal(written, before) {
		return after
	}
	origins := Align(field, before, after)
	positions, removed := matchWrittenItems(field, written, before, after, origins)

	var items []placedItem
	for i, item := range written {
		j := positions[i]
		switch {
		case j >= 0:
			items = append(items, placedItem{value: m.value("", item, At(before, origins[j]), after[j]), position: j})
		case removed[i] == nil, m.documentWins && !Equal(item, removed[i]):
			items = append(items, placedItem{value: item, position: -1})
		}
	}
	survivors := slices.DeleteFunc(slices.Clone(origins), func(origin int) bool { return origin < 0 })
	if !slices.IsSorted(survivors) {
		sortByPosition(items)
	}
	for j, item := range after {
		isNew := origins[j] < 0
		hasChanged := !isNew && !m.documentWins && !Equal(before[origins[j]], item)
		if (isNew || hasChanged) && !slices.Contains(positions, j) {
			items = insertByPosition(items, placedItem{value: item, position: j})
		}
	}
	return valuesOf(items)
}

// matchWrittenItems returns the index in after of each written item, or -1. For a written item that the change has removed,
// removed has the item as it was before. origins is the alignment of before and after.
func matchWrittenItems(field string, written, before, after List, origins []int) (positions []int, removed List) {
	key := MergeKey(field, written, before, after)
	isSame := func(a, b Value) bool {
		if key == "" {
			return Equal(a, b)
		}
		return Equal(a.(Fields)[key], b.(Fields)[key])
	}
	positions = slices.Repeat([]int{-1}, len(written))
	removed = make(List, len(written))
	isFree := func(i int) bool { return i >= 0 && positions[i] < 0 && removed[i] == nil }
	pair := func(i, k int) {
		positions[i] = slices.Index(origins, k)
		if positions[i] < 0 {
			removed[i] = before[k]
		}
	}

	writtenAt := Align(field, written, before)
	for k, i := range writtenAt {
		if i >= 0 && isSame(written[i], before[k]) {
			pair(i, k)
		}
	}
	// The document may have a new or renamed item already.
	for j, item := range after {
		for i := range written {
			if isFree(i) && isSame(written[i], item) && !slices.Contains(positions, j) {
				positions[i] = j
			}
		}
	}
	// An item without a name may have another value in the document. Only its position tells, which is not enough to remove it.
	for k, i := range writtenAt {
		j := slices.Index(origins, k)
		if key != "name" && isFree(i) && j >= 0 && !slices.Contains(positions, j) {
			positions[i] = j
		}
	}
	return positions, removed
}

// sortByPosition sorts the items that have a position among themselves. The other items keep their places.
func sortByPosition(items []placedItem) {
	sorted := slices.DeleteFunc(slices.Clone(items), func(item placedItem) bool { return item.position < 0 })
	slices.SortFunc(sorted, func(a, b placedItem) int { return cmp.Compare(a.position, b.position) })
	for i, item := range items {
		if item.position >= 0 {
			items[i], sorted = sorted[0], sorted[1:]
		}
	}
}

// insertByPosition inserts an item before the first item that follows it in the changed list, or else at the end.
func insertByPosition(items []placedItem, item placedItem) []placedItem {
	next := slices.IndexFunc(items, func(other placedItem) bool { return other.position > item.position })
	if next < 0 {
		return append(items, item)
	}
	return slices.Insert(items, next, item)
}

func valuesOf(items []placedItem) List {
	list := make(List, len(items))
	for i, item := range items {
		list[i] = item.value
	}
	return list
}

// EqualApartFromEmpty is Equal, except that a field which is null or empty equals a missing field.
func EqualApartFromEmpty(a, b Value) bool { return Equal(withoutEmpty(a), withoutEmpty(b)) }

func withoutEmpty(value Value) Value {
	switch value := value.(type) {
	case Fields:
		fields := Fields{}
		for key, field := range value {
			if rest := withoutEmpty(field); !isEmpty(rest) {
				fields[key] = rest
			}
		}
		return fields
	case List:
		list := make(List, len(value))
		for i, item := range value {
			list[i] = withoutEmpty(item)
		}
		return list
	}
	return value
}

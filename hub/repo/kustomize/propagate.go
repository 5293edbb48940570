package kustomize

import (
	"slices"
	"strconv"

	"tideway.dev/tideway/spoke/manifest"
)

// The functions in this file propagate a change of a rendered object back to the patches and the source document that
// produce the object. They all work with three values:
//
//   - written is what one patch or the source document says,
//   - from is the rendered object, and
//   - to is the object that is wanted.
//
// The caller goes through the patches from the last applied to the first, and ends with the source document. Each of them
// takes the changes to the fields that it sets. Every change that is taken is also made to from, so that the next
// patch or document no longer sees a difference in that field.

// propagate applies to written the differences between from and to, for the fields that written sets. It returns the new
// written and the new from, and may modify both in place. field is the key that holds the values, which tells how list
// items are matched. With addNew, written also takes the fields and items that are new in to.
// Unless written sets the whole map, a removed key stays in from, so that the next patch or document loses the key too.
func propagate(field string, written, from, to manifest.Value, addNew bool) (newWritten, newFrom manifest.Value) {
	switch {
	case manifest.Equal(from, to):
		return written, from
	case manifest.Equal(written, from):
		return manifest.Copy(to), manifest.Copy(to)
	}
	if writtenMap, ok := written.(manifest.Fields); ok {
		if fromMap, toMap, ok := bothAs[manifest.Fields](from, to); ok {
			propagateFields(writtenMap, fromMap, toMap, addNew)
		}
	}
	if writtenList, ok := written.(manifest.List); ok {
		if fromList, toList, ok := bothAs[manifest.List](from, to); ok {
			written = propagateItems(field, writtenList, fromList, toList, addNew)
		}
	}
	return written, from
}

// bothAs returns two values as maps or as lists, and whether both of them have that type.
func bothAs[T manifest.Fields | manifest.List](a, b manifest.Value) (_, _ T, ok bool) {
	x, aIsT := a.(T)
	y, bIsT := b.(T)
	return x, y, aIsT && bIsT
}

// propagateFields is propagate for maps.
func propagateFields(written, from, to manifest.Fields, addNew bool) {
	for key, oldValue := range from {
		newValue, stays := to[key]
		writtenValue, isWritten := written[key]
		_, isMap := oldValue.(manifest.Fields)
		switch {
		case !stays:
			delete(written, key)
		case isWritten:
			written[key], from[key] = propagate(key, writtenValue, oldValue, newValue, addNew)
		case addNew && isMap:
			// The map comes from elsewhere, like labels that a kustomization adds. Write only the keys that are new in it.
			writtenValue, from[key] = propagate(key, manifest.Fields{}, oldValue, newValue, addNew)
			if !manifest.Equal(writtenValue, manifest.Fields{}) {
				written[key] = writtenValue
			}
		}
	}
	for key, value := range to {
		if _, existed := from[key]; !existed && addNew {
			written[key] = manifest.Copy(value)
			from[key] = manifest.Copy(value)
		}
	}
}

// propagateItems is propagate for lists. It keeps the items in their written order, which can differ from the rendered order.
func propagateItems(field string, written, from, to manifest.List, addNew bool) manifest.List {
	// writtenIndex[i] is the index in written of from[i], and fromIndex[j] is the index in from of to[j]. Both are -1 for none.
	writtenIndex := manifest.Align(field, written, from)
	fromIndex := manifest.Align(field, from, to)
	// A written item that is rendered counts as removed, unless the loop below finds it in to.
	removed := make([]bool, len(written))
	for _, at := range writtenIndex {
		if at >= 0 {
			removed[at] = true
		}
	}
	addedBefore := make([]manifest.List, len(written)+1)
	next := 0
	for j, i := range fromIndex {
		switch {
		case i >= 0 && writtenIndex[i] >= 0:
			at := writtenIndex[i]
			written[at], from[i] = propagate("", written[at], from[i], to[j], addNew)
			removed[at] = false
			next = max(next, at+1)
		case i < 0 && addNew:
			addedBefore[next] = append(addedBefore[next], manifest.Copy(to[j]))
		}
	}
	list := manifest.List{}
	for at, item := range written {
		list = append(list, addedBefore[at]...)
		if !removed[at] {
			list = append(list, item)
		}
	}
	return append(list, addedBefore[len(written)]...)
}

// propagateToJSONPatch is propagate for a JSON patch. It updates the values of the "add" and "replace" operations.
func propagateToJSONPatch(operations manifest.List, from, to manifest.Fields) {
	for _, item := range slices.Backward(operations) {
		if op, _ := item.(manifest.Fields); op["op"] == "add" || op["op"] == "replace" {
			op["value"], _ = propagateAt("", manifest.PointerTokens(manifest.Get[string](op, "path")), op["value"], from, to)
		}
	}
}

// propagateAt is propagate where written is only the value at a JSON pointer, whose parts are tokens, inside from and to.
func propagateAt(field string, tokens []string, written, from, to manifest.Value) (newWritten, newFrom manifest.Value) {
	if len(tokens) == 0 {
		return propagate(field, written, from, to, false)
	}
	token, rest := tokens[0], tokens[1:]
	if fromMap, toMap, ok := bothAs[manifest.Fields](from, to); ok && fromMap[token] != nil && toMap[token] != nil {
		written, fromMap[token] = propagateAt(token, rest, written, fromMap[token], toMap[token])
	}
	if fromList, toList, ok := bothAs[manifest.List](from, to); ok {
		i, err := strconv.Atoi(token)
		if err != nil {
			// The token is "-", which appends. Find the appended item by its value.
			i = slices.IndexFunc(fromList, func(item manifest.Value) bool { return manifest.Equal(item, written) })
		}
		if j := slices.Index(manifest.Align(field, fromList, toList), i); i >= 0 && j >= 0 {
			written, fromList[i] = propagateAt("", rest, written, fromList[i], toList[j])
		}
	}
	return written, from
}

// eachMapPair calls visit for each map inside from, at any depth, together with the corresponding map inside to.
func eachMapPair(field string, from, to manifest.Value, visit func(from, to manifest.Fields)) {
	if fromMap, toMap, ok := bothAs[manifest.Fields](from, to); ok {
		visit(fromMap, toMap)
		for key := range fromMap {
			eachMapPair(key, fromMap[key], toMap[key], visit)
		}
	}
	if fromList, toList, ok := bothAs[manifest.List](from, to); ok {
		for j, i := range manifest.Align(field, fromList, toList) {
			eachMapPair("", manifest.At(fromList, i), toList[j], visit)
		}
	}
}

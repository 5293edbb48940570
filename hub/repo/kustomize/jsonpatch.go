package kustomize

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"

	"tideway.dev/tideway/spoke/manifest"
)

// jsonPatch returns the RFC 6902 operations that turn from into to, which are the values at a JSON pointer.
// The operations have a fixed order, so that the same change always gives the same patch file.
func jsonPatch(pointer string, from, to manifest.Value) (ops manifest.List) {
	if manifest.Equal(from, to) {
		return nil
	}
	if fromMap, toMap, ok := bothAs[manifest.Fields](from, to); ok {
		for _, key := range manifest.RootKeyOrder.Keys(fromMap) {
			if value, stays := toMap[key]; stays {
				ops = append(ops, jsonPatch(manifest.ChildPointer(pointer, key), fromMap[key], value)...)
			} else {
				ops = append(ops, manifest.Fields{"op": "remove", "path": manifest.ChildPointer(pointer, key)})
			}
		}
		for _, key := range manifest.RootKeyOrder.Keys(toMap) {
			if _, existed := fromMap[key]; !existed {
				ops = append(ops, manifest.Fields{"op": "add", "path": manifest.ChildPointer(pointer, key), "value": toMap[key]})
			}
		}
		return ops
	}
	if fromList, toList, ok := bothAs[manifest.List](from, to); ok {
		return jsonPatchForList(pointer, fromList, toList)
	}
	return manifest.List{manifest.Fields{"op": "replace", "path": pointer, "value": to}}
}

// jsonPatchForList is jsonPatch for two lists. It touches only the items that differ. Each operation that uses an index follows
// a test of the item there. Should the base later put another item at that index, the build fails instead of patching the wrong item.
func jsonPatchForList(pointer string, from, to manifest.List) (ops manifest.List) {
	origins := manifest.Align(path.Base(pointer), from, to)
	at := func(i int) string { return manifest.ChildPointer(pointer, strconv.Itoa(i)) }
	// items is the list after the operations so far, and indexes has the index in from of each of its items.
	items := slices.Clone(from)
	var indexes []int
	for i, item := range slices.Backward(from) {
		j := slices.Index(origins, i)
		if j < 0 {
			ops = append(ops, testItem(at(i), items, i, nil), manifest.Fields{"op": "remove", "path": at(i)})
			items = slices.Delete(items, i, i+1)
			continue
		}
		indexes = slices.Insert(indexes, 0, i)
		if changes := jsonPatch(at(i), item, to[j]); len(changes) > 0 {
			ops = slices.Concat(ops, manifest.List{testItem(at(i), items, i, to[j])}, changes)
			items[i] = to[j]
		}
	}
	for j, origin := range origins {
		switch {
		case j == len(items):
			ops = append(ops, manifest.Fields{"op": "add", "path": pointer + "/-", "value": to[j]})
		case origin < 0:
			ops = append(ops, testItem(at(j), items, j, items[j]), manifest.Fields{"op": "add", "path": at(j), "value": to[j]})
		case indexes[j] == origin:
			continue
		default:
			i := slices.Index(indexes, origin)
			ops = append(ops, testItem(at(i), items, i, items[i]), manifest.Fields{"op": "move", "from": at(i), "path": at(j)})
			items, indexes = slices.Delete(items, i, i+1), slices.Delete(indexes, i, i+1)
		}
		items, indexes = slices.Insert(items, j, to[j]), slices.Insert(indexes, j, origin)
	}
	return ops
}

// identifyingFields are the fields that usually say which item of a list an item is, the most telling first.
var identifyingFields = []string{"name", "alert", "record", "host", "path", "key", "mountPath", "containerPort", "port", "type"}

// testItem returns the operation that checks that item i of a list is at a pointer. next is what the item is going to become, or nil.
// It tests one field that sets the item apart from the others. If no such field names the item, it prefers a field that the patch
// changes anyway, so that the base is free to change the other fields.
func testItem(pointer string, items manifest.List, i int, next manifest.Value) manifest.Fields {
	leaves := leavesOf("", items[i])
	nextLeaves := leavesOf("", next)
	shared := map[string]bool{}
	for other, item := range items {
		for leaf, value := range leavesOf("", item) {
			shared[leaf] = shared[leaf] || other != i && manifest.Equal(value, leaves[leaf])
		}
	}
	rank := func(leaf string) int {
		known := slices.Index(identifyingFields, path.Base(leaf))
		depth := len(manifest.PointerTokens(leaf))
		switch {
		case shared[leaf]:
			return len(identifyingFields) + 2
		case known >= 0 && depth == 1:
			return known
		case !manifest.Equal(leaves[leaf], nextLeaves[leaf]):
			return len(identifyingFields)
		default:
			return len(identifyingFields) + 1
		}
	}
	leaf := slices.MinFunc(slices.Collect(maps.Keys(leaves)), func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) })
	return manifest.Fields{"op": "test", "path": pointer + leaf, "value": leaves[leaf]}
}

// leavesOf returns the scalars and the empty collections in a value, by their pointers. pointer locates the value itself.
func leavesOf(pointer string, value manifest.Value) map[string]manifest.Value {
	leaves := map[string]manifest.Value{}
	switch value := value.(type) {
	case manifest.Fields:
		for key, field := range value {
			maps.Copy(leaves, leavesOf(manifest.ChildPointer(pointer, key), field))
		}
	case manifest.List:
		for i, item := range value {
			maps.Copy(leaves, leavesOf(manifest.ChildPointer(pointer, strconv.Itoa(i)), item))
		}
	}
	if len(leaves) == 0 {
		leaves[pointer] = value
	}
	return leaves
}

// FirstDifference returns the JSON pointer of the first field in which two objects differ, or "" if they are equal.
func FirstDifference(a, b manifest.Fields) string {
	for _, op := range jsonPatch("", a, b) {
		if fields := op.(manifest.Fields); fields["op"] != "test" {
			return manifest.Get[string](fields, "path")
		}
	}
	return ""
}

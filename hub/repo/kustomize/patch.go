package kustomize

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/spoke/manifest"
)

// CandidatePatches returns alternative patches that may turn a rendered object into want, or delete the object if want is nil.
// The most readable patch comes first: a merge patch, then a merge patch that keeps the order of lists, then a JSON patch.
// The caller uses the first that renders correctly. There are no patches if the object already equals want.
func (b *Build) CandidatePatches(o *RenderedObject, want manifest.Fields) []manifest.Value {
	from, to := b.unhashedCopies(o, want)
	if manifest.Equal(from, to) {
		return nil
	}
	// Kustomize requires a merge patch to have an apiVersion, a kind and a name.
	withIdentity := func(patch manifest.Fields) manifest.Value {
		patch["apiVersion"] = from["apiVersion"]
		patch["kind"] = from["kind"]
		metadata := manifest.Fields{"name": SourceIdentity(o.Identity, b.Root).Name}
		maps.Copy(metadata, manifest.Get[manifest.Fields](patch, "metadata"))
		patch["metadata"] = metadata
		return patch
	}
	if to == nil {
		return []manifest.Value{withIdentity(manifest.Fields{"$patch": "delete"})}
	}
	var patches []manifest.Value
	if merge, err := mergePatch(from, to); err == nil {
		short := withIdentity(withoutDirectives(merge))
		ordered := withIdentity(withoutDirectives(withListOrder(merge)))
		patches = slices.CompactFunc([]manifest.Value{short, ordered}, manifest.Equal)
	}
	return append(patches, jsonPatch("", from, to))
}

// withListOrder returns a copy of a strategic merge patch that does not reorder lists. Kustomize moves the items that a patch
// mentions to the front of their list, so the copy also mentions, by name only, the unchanged items before each changed item.
func withListOrder(patch manifest.Fields) manifest.Fields {
	patch = manifest.Copy(patch)
	eachMapPair("", patch, patch, func(fields, _ manifest.Fields) {
		for key := range fields {
			changed := manifest.Get[manifest.List](fields, key)
			order := manifest.Get[manifest.List](fields, "$setElementOrder/"+key)
			mergeKey := manifest.MergeKey(key, changed, order)
			if mergeKey == "" || len(changed) == 0 {
				continue
			}
			var items manifest.List
			for _, stub := range order {
				i := slices.IndexFunc(changed, func(item manifest.Value) bool {
					return manifest.Equal(item.(manifest.Fields)[mergeKey], stub.(manifest.Fields)[mergeKey])
				})
				if i >= 0 {
					items = append(items, changed[i])
					changed = slices.Concat(changed[:i], changed[i+1:])
				} else if len(changed) > 0 {
					items = append(items, stub)
				}
			}
			fields[key] = append(items, changed...)
		}
	})
	return patch
}

// withoutDirectives returns a copy of a strategic merge patch without the directives that kustomize does not know,
// such as $setElementOrder. Only $patch stays.
func withoutDirectives(patch manifest.Fields) manifest.Fields {
	patch = manifest.Copy(patch)
	eachMapPair("", patch, patch, func(fields, _ manifest.Fields) {
		maps.DeleteFunc(fields, func(key string, _ manifest.Value) bool { return strings.HasPrefix(key, "$") && key != "$patch" })
	})
	return patch
}

// mergePatch returns a strategic merge patch for a built-in kind, and a JSON merge patch for any other kind.
func mergePatch(from, to manifest.Fields) (manifest.Fields, error) {
	before, beforeErr := json.Marshal(from)
	after, afterErr := json.Marshal(to)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return nil, err
	}
	var text []byte
	kind := schema.FromAPIVersionAndKind(manifest.Get[string](from, "apiVersion"), manifest.Get[string](from, "kind"))
	typed, err := scheme.Scheme.New(kind)
	if err == nil {
		text, err = strategicpatch.CreateTwoWayMergePatch(before, after, typed)
	} else {
		text, err = jsonpatch.CreateMergePatch(before, after)
	}
	if err != nil {
		return nil, err
	}
	return manifest.Decode(text)
}

// jsonPatch returns the RFC 6902 operations that turn from into to, which are the values at a JSON pointer.
// The operations have a fixed order, so that the same change always gives the same patch file.
func jsonPatch(pointer string, from, to manifest.Value) (ops manifest.List) {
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
	if fromList, toList, ok := bothAs[manifest.List](from, to); ok && keepsIndexes(fromList, toList) {
		for i, item := range toList {
			if i < len(fromList) {
				ops = append(ops, jsonPatchForItem(manifest.ChildPointer(pointer, strconv.Itoa(i)), fromList[i], item)...)
			} else {
				ops = append(ops, manifest.Fields{"op": "add", "path": pointer + "/-", "value": item})
			}
		}
		return ops
	}
	if manifest.Equal(from, to) {
		return nil
	}
	return manifest.List{manifest.Fields{"op": "replace", "path": pointer, "value": to}}
}

// jsonPatchForItem is jsonPatch for a list item. If the item has a name, the operations start with a test of that name.
// Should the base later put another item at this index, the build then fails instead of patching the wrong item.
func jsonPatchForItem(pointer string, from, to manifest.Value) manifest.List {
	ops := jsonPatch(pointer, from, to)
	if fields, _ := from.(manifest.Fields); len(ops) > 0 && fields["name"] != nil {
		return slices.Insert(ops, 0, manifest.Value(manifest.Fields{"op": "test", "path": pointer + "/name", "value": fields["name"]}))
	}
	return ops
}

// keepsIndexes reports whether every item of from is at the same index in to, so that items were only changed or appended.
func keepsIndexes(from, to manifest.List) bool {
	fromIndex := manifest.Align("", from, to)
	for i := range from {
		if i >= len(fromIndex) || fromIndex[i] != i {
			return false
		}
	}
	return true
}

// SetPatch writes Tideway's own patch for an object to the named file, and lists that file in the root's "patches".
// A nil patch removes both the file and the entry. SetPatch fails if the file exists and is not such a patch.
func (e *Editor) SetPatch(name string, id manifest.Identity, patch manifest.Value) error {
	file, err := e.Files.Open(name)
	err = cmp.Or(e.CheckWritable(name), err)
	if err != nil {
		return err
	}
	old, index := file.FirstValue()
	isOwnPatch := e.UsesFile(name) && index >= 0 && document.HasMark(file.Documents[index].Text)
	switch {
	case file.ValueCount > 0 && !isOwnPatch:
		return fmt.Errorf("%s is in the way of a patch: rename it", name)
	case patch == nil:
		err = e.Files.Write(name, nil)
	case old != nil:
		file.SetDocument(index, patch)
	default:
		err = e.Files.Write(name, append([]byte(manifest.Mark), manifest.CompactLayout.Block(patch, 0)...))
	}
	if err != nil {
		return err
	}
	root, err := e.open(e.Root)
	if err != nil {
		return err
	}
	if patch != nil {
		root.addEntry("patches", name, manifest.Fields{"path": e.Root.referenceTo(name), "target": e.patchTarget(id)})
		return nil
	}
	return root.removeEntries("patches", []string{pathName(name)}, func(entry manifest.Value) bool {
		reference, _ := patchOf(entry)
		return e.Root.refersTo(reference, name)
	})
}

// patchTarget returns the "target" that selects an object in the root's "patches". Kustomize applies those patches
// before the root's own namespace, prefix and suffix, so the target leaves these out.
func (e *Editor) patchTarget(id manifest.Identity) manifest.Fields {
	source := SourceIdentity(id, e.Root)
	target := manifest.Fields{"kind": id.Kind, "name": source.Name}
	if source.Namespace != "" && e.Root.Namespace == "" {
		target["namespace"] = source.Namespace
	}
	if strings.Contains(id.Group, ".") {
		target["group"] = id.Group
	}
	return target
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

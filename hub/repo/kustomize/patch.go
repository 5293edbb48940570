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

// CandidatePatches returns the patches that may turn an object into want, or delete it if want is nil: the one that is
// easiest to read first. There is none if the two are equal.
func (b *Build) CandidatePatches(o *RenderedObject, want manifest.Fields) []manifest.Value {
	from, want := b.ends(o, want)
	if manifest.Equal(from, want) {
		return nil
	}
	named := func(patch manifest.Fields) manifest.Value {
		patch["apiVersion"], patch["kind"] = from["apiVersion"], from["kind"]
		metadata := manifest.Fields{"name": SourceIdentity(o.Identity, b.Root).Name}
		maps.Copy(metadata, manifest.Get[manifest.Fields](patch, "metadata"))
		patch["metadata"] = metadata
		return patch
	}
	if want == nil {
		return []manifest.Value{named(manifest.Fields{"$patch": "delete"})}
	}
	var patches []manifest.Value
	if merge, err := mergePatch(from, want); err == nil {
		short, ordered := withoutDirectives(merge), withoutDirectives(keepingOrder(merge))
		patches = slices.CompactFunc([]manifest.Value{named(short), named(ordered)}, manifest.Equal)
	}
	return append(patches, jsonPatch("", from, want))
}

// keepingOrder names the items that come before a patched one, since kustomize moves those that a patch names to the front.
func keepingOrder(patch manifest.Fields) manifest.Fields {
	patch = manifest.Copy(patch)
	eachPair("", patch, patch, func(fields, _ manifest.Fields) {
		for key := range fields {
			patched, order := manifest.Get[manifest.List](fields, key), manifest.Get[manifest.List](fields, "$setElementOrder/"+key)
			name := manifest.MergeKey(key, patched, order)
			if name == "" || len(patched) == 0 {
				continue
			}
			var items manifest.List
			for _, stub := range order {
				i := slices.IndexFunc(patched, func(item manifest.Value) bool {
					return manifest.Equal(item.(manifest.Fields)[name], stub.(manifest.Fields)[name])
				})
				if i >= 0 {
					items, patched = append(items, patched[i]), slices.Concat(patched[:i], patched[i+1:])
				} else if len(patched) > 0 {
					items = append(items, stub)
				}
			}
			fields[key] = append(items, patched...)
		}
	})
	return patch
}

// withoutDirectives keeps only $patch, which is the one that kustomize knows.
func withoutDirectives(patch manifest.Fields) manifest.Fields {
	patch = manifest.Copy(patch)
	eachPair("", patch, patch, func(fields, _ manifest.Fields) {
		maps.DeleteFunc(fields, func(key string, _ manifest.Value) bool { return strings.HasPrefix(key, "$") && key != "$patch" })
	})
	return patch
}

func mergePatch(from, want manifest.Fields) (manifest.Fields, error) {
	before, beforeErr := json.Marshal(from)
	after, afterErr := json.Marshal(want)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return nil, err
	}
	var text []byte
	typed, err := scheme.Scheme.New(schema.FromAPIVersionAndKind(manifest.Get[string](from, "apiVersion"), manifest.Get[string](from, "kind")))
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

// jsonPatch returns a JSON patch that is the same for the same values.
func jsonPatch(at string, from, to manifest.Value) (ops manifest.List) {
	if _, f, t, ok := allOf[manifest.Fields](from, from, to); ok {
		for _, key := range manifest.Root.Keys(f) {
			if value, stays := t[key]; stays {
				ops = append(ops, jsonPatch(manifest.Child(at, key), f[key], value)...)
			} else {
				ops = append(ops, manifest.Fields{"op": "remove", "path": manifest.Child(at, key)})
			}
		}
		for _, key := range manifest.Root.Keys(t) {
			if _, existed := f[key]; !existed {
				ops = append(ops, manifest.Fields{"op": "add", "path": manifest.Child(at, key), "value": t[key]})
			}
		}
	} else if _, f, t, ok := allOf[manifest.List](from, from, to); ok && startsAlike(f, t) {
		for i, item := range t {
			if i < len(f) {
				ops = append(ops, itemOperations(manifest.Child(at, strconv.Itoa(i)), f[i], item)...)
			} else {
				ops = append(ops, manifest.Fields{"op": "add", "path": at + "/-", "value": item})
			}
		}
	} else if !manifest.Equal(from, to) {
		ops = append(ops, manifest.Fields{"op": "replace", "path": at, "value": to})
	}
	return ops
}

// itemOperations has a build fail, and not patch the wrong item, once the base has put another at this index.
func itemOperations(at string, from, to manifest.Value) manifest.List {
	ops := jsonPatch(at, from, to)
	if fields, _ := from.(manifest.Fields); len(ops) > 0 && fields["name"] != nil {
		return slices.Insert(ops, 0, manifest.Value(manifest.Fields{"op": "test", "path": at + "/name", "value": fields["name"]}))
	}
	return ops
}

// startsAlike reports whether each item of from has kept its place.
func startsAlike(from, to manifest.List) bool {
	origins := manifest.Align("", from, to)
	for i := range from {
		if i >= len(origins) || origins[i] != i {
			return false
		}
	}
	return true
}

// SetPatch makes a file the root's patch for an object, or removes it if patch is nil.
func (e Editor) SetPatch(name string, id manifest.Identity, patch manifest.Value) error {
	file, err := e.Files.Open(name)
	err = cmp.Or(e.CheckWritable(name), err)
	if err != nil {
		return err
	}
	old, index := file.FirstValue()
	isEntry := func(entry manifest.Value) bool {
		fields, _ := entry.(manifest.Fields)
		return e.Root.names(fields["path"], name)
	}
	switch {
	case file.ValueCount > 0 && (!e.UsesFile(name) || index < 0 || !document.ParsedObject{Text: file.Documents[index].Text}.Marked()):
		return fmt.Errorf("%s is in the way of a patch: rename it", name)
	case patch == nil:
		err = e.Files.Write(name, nil)
	case old != nil:
		file.SetDocument(index, patch)
	default:
		err = e.Files.Write(name, append([]byte(manifest.Mark), manifest.Compact.Block(patch, 0)...))
	}
	if err != nil {
		return err
	}
	return e.edit(e.Root, func(fields manifest.Fields) error {
		if entries := manifest.Get[manifest.List](fields, "patches"); patch == nil {
			deleteEntries(fields, "patches", isEntry)
		} else if !slices.ContainsFunc(entries, isEntry) {
			fields["patches"] = append(entries, manifest.Fields{"path": e.Root.referenceTo(name), "target": e.targetOf(id)})
		}
		return nil
	})
}

// targetOf selects an object as the root's patches see it, which is before the root renames it.
func (e Editor) targetOf(id manifest.Identity) manifest.Fields {
	bare := SourceIdentity(id, e.Root)
	target := manifest.Fields{"kind": id.Kind, "name": bare.Name}
	if bare.Namespace != "" && e.Root.Namespace == "" {
		target["namespace"] = bare.Namespace
	}
	if strings.Contains(id.Group, ".") {
		target["group"] = id.Group
	}
	return target
}

// FirstDifference returns a pointer to a field in which two objects differ.
func FirstDifference(a, b manifest.Fields) string {
	for _, op := range jsonPatch("", a, b) {
		if fields := op.(manifest.Fields); fields["op"] != "test" {
			return manifest.Get[string](fields, "path")
		}
	}
	return ""
}

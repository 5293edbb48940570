package kustomize

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/spoke/manifest"
)

// EditScope limits which parts of a build an edit may change. An edit of a wide scope can change other objects too,
// for example through a shared patch. The caller then tries a narrower scope, and makes up the rest with a new patch.
type EditScope int

// The scopes are ordered from wide to narrow.
const (
	// EditAll may change the entries of "images" and "replicas", the existing patches, and the object's document or generator.
	EditAll EditScope = iota
	// EditEntries may change only the entries of "images" and "replicas".
	EditEntries
	// EditNothing leaves the whole change to a new patch. Editor.Remove still drops the object's "replicas" entry.
	EditNothing
)

// Editor changes the files of one build so that the build renders different objects. It collects the changes in Files.
type Editor struct {
	*Build
	Files *document.EditSet
	// CheckWritable returns an error if the file at a path must not be changed, for example because other overlays share it.
	CheckWritable func(path string) error
}

// Change edits the build's files so that o renders as want. Each changed field goes into the entry, patch or document
// that sets the field. Read-only files are skipped, so the result may be incomplete.
// Change leaves the file ownPatch alone: that is Tideway's patch for the object, which SetPatch maintains.
func (e Editor) Change(o *RenderedObject, want manifest.Fields, scope EditScope, ownPatch string) error {
	if scope == EditNothing {
		return nil
	}
	from, to := e.unhashedCopies(o, want)
	err := e.editLayers(func(_ *Kustomization, fields manifest.Fields) error {
		setImages(fields, from, to)
		setReplicas(fields, o, from, to)
		return nil
	})
	if err != nil || scope == EditEntries {
		return err
	}
	err = e.editPatches(o, func(patch manifest.Value, file string, _ bool) manifest.Value {
		if file == ownPatch {
			return patch
		}
		if operations, ok := patch.(manifest.List); ok {
			propagateToJSONPatch(operations, from, to)
			return patch
		}
		patch, _ = propagate("", patch, from, to, false)
		return patch
	})
	switch {
	case err != nil:
		return err
	case o.Generated:
		return e.changeGenerator(o, from, to)
	case e.CheckWritable(o.File) != nil:
		return nil
	}
	file, err := e.Files.Open(o.File)
	if err != nil {
		return err
	}
	if source, ok := file.Find(o.Source); ok {
		changed, _ := propagate("", manifest.Copy(source.Fields), from, to, true)
		file.SetObject(source, changed.(manifest.Fields))
	}
	return nil
}

// unhashedCopies returns copies of a rendered object and of its wanted state, without hashes in their references to generated objects.
func (b *Build) unhashedCopies(o *RenderedObject, want manifest.Fields) (from, to manifest.Fields) {
	from = o.Fields()
	to = manifest.Copy(want)
	b.StripHashes(from, o.Namespace)
	b.StripHashes(to, o.Namespace)
	return from, to
}

// Remove edits the build's files so that o is no longer rendered. It removes the object's "replicas" entries, and with
// EditAll also its source document and the patches that name the object. If the object is generated or its
// document is read-only, the document and the patches stay, and the caller has to delete the object with a patch.
func (e Editor) Remove(o *RenderedObject, scope EditScope) error {
	err := e.editLayers(func(_ *Kustomization, fields manifest.Fields) error {
		// Kustomize fails on a "replicas" entry that matches no object.
		if !e.hasScalableNamesake(o) {
			deleteEntries(fields, "replicas", func(entry manifest.Value) bool { return isReplicasEntryFor(entry, o) })
		}
		return nil
	})
	if err != nil || scope != EditAll || o.Generated || e.CheckWritable(o.File) != nil {
		return err
	}
	err = e.editPatches(o, func(patch manifest.Value, _ string, exclusive bool) manifest.Value {
		if exclusive {
			return nil
		}
		return patch
	})
	if err != nil {
		return err
	}
	return e.RemoveSource(o)
}

// hasScalableNamesake reports whether another workload of the build has the same source name as o.
// The two objects then share any "replicas" entry, because such an entry selects by name alone.
func (e Editor) hasScalableNamesake(o *RenderedObject) bool {
	for _, other := range e.Objects {
		if other != o && other.Source.Name == o.Source.Name && slices.Contains(scalableKinds, other.Kind) {
			return true
		}
	}
	return false
}

// RemoveSource removes an object's source document. If that empties the file, it also removes the file from "resources".
func (e Editor) RemoveSource(o *RenderedObject) error {
	file, err := e.Files.Open(o.File)
	if err != nil {
		return err
	}
	if source, ok := file.Find(o.Source); ok {
		file.SetObject(source, nil)
	}
	if !file.Empty() {
		return nil
	}
	return e.editLayers(func(k *Kustomization, fields manifest.Fields) error {
		deleteEntries(fields, "resources", func(entry manifest.Value) bool { return k.refersTo(entry, o.File) })
		return nil
	})
}

// AddResource adds a file to a kustomization's "resources", unless it is listed already.
// A sorted list stays sorted, and the new entry starts with "./" if the last entry does.
func (e Editor) AddResource(k *Kustomization, file string) error {
	return e.editKustomization(k, func(fields manifest.Fields) error {
		resources := manifest.Get[manifest.List](fields, "resources")
		if slices.ContainsFunc(resources, func(entry manifest.Value) bool { return k.refersTo(entry, file) }) {
			return nil
		}
		reference := k.referenceTo(file)
		last, _ := manifest.At(resources, len(resources)-1).(string)
		if strings.HasPrefix(last, "./") && !strings.HasPrefix(reference, ".") {
			reference = "./" + reference
		}
		at := len(resources)
		if len(resources) > 1 && slices.IsSortedFunc(resources, compareStrings) {
			at, _ = slices.BinarySearchFunc(resources, manifest.Value(reference), compareStrings)
		}
		fields["resources"] = slices.Insert(resources, at, manifest.Value(reference))
		return nil
	})
}

func compareStrings(a, b manifest.Value) int {
	x, _ := a.(string)
	y, _ := b.(string)
	return strings.Compare(x, y)
}

// referenceTo returns the path of a file relative to the kustomization. A path that kustomize would take for a URL gets "./" in front.
func (k *Kustomization) referenceTo(file string) string {
	reference, _ := filepath.Rel(k.Dir(), file)
	reference = filepath.ToSlash(reference)
	if isRemote(reference) {
		return "./" + reference
	}
	return reference
}

// refersTo reports whether an entry of the kustomization is the path of the given file.
func (k *Kustomization) refersTo(entry manifest.Value, file string) bool {
	reference, ok := entry.(string)
	return ok && path.Join(k.Dir(), reference) == file
}

// deleteEntries removes the matching entries from the list under key, and removes the key if no entry is left.
// An empty "resources" stays, because kustomize rejects a kustomization that has no fields.
func deleteEntries(fields manifest.Fields, key string, match func(manifest.Value) bool) {
	entries := manifest.Get[manifest.List](fields, key)
	if !slices.ContainsFunc(entries, match) {
		return
	}
	entries = slices.DeleteFunc(entries, match)
	fields[key] = entries
	if len(entries) == 0 && key != "resources" {
		delete(fields, key)
	}
}

// editLayers calls change with the fields of each writable kustomization of the build, starting with the root.
func (e Editor) editLayers(change func(*Kustomization, manifest.Fields) error) error {
	for _, k := range e.Layers {
		if e.CheckWritable(k.File) != nil {
			continue
		}
		err := e.editKustomization(k, func(fields manifest.Fields) error { return change(k, fields) })
		if err != nil {
			return err
		}
	}
	return nil
}

// editKustomization calls change with the fields of a kustomization file, and records whatever change does to them.
func (e Editor) editKustomization(k *Kustomization, change func(manifest.Fields) error) error {
	file, err := e.Files.Open(k.File)
	err = cmp.Or(e.CheckWritable(k.File), err)
	if err != nil {
		return err
	}
	_, index := file.FirstValue()
	if index < 0 {
		return k.problemAt("", "the kustomization is empty: give it \"resources: []\"")
	}
	fields, _ := file.Document(index).(manifest.Fields)
	if err := change(fields); err != nil {
		return err
	}
	file.SetDocument(index, fields)
	return nil
}

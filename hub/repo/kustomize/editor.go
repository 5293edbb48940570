package kustomize

import (
	"cmp"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/yamledit"
	"tideway.dev/tideway/spoke/manifest"
)

// EditScope is which files an edit may use. If the widest changes other objects too, a narrower one may not.
type EditScope int

// The reaches, from wide to narrow.
const (
	// EditAll is the entries of images and replicas, the patches, and the object's document or generator.
	EditAll EditScope = iota
	// EditEntries is the first of these only.
	EditEntries
	// EditNothing leaves it all to a new patch.
	EditNothing
)

// Editor stages changes to the files of one build.
type Editor struct {
	*Build
	Files *document.EditSet
	// CheckWritable says why a file must not be changed, or returns nil.
	CheckWritable func(path string) error
}

// Change puts each difference between an object and want into the file that the field comes from,
// as far as that can be written. It leaves the patch at the path own alone.
func (e Editor) Change(o *RenderedObject, want manifest.Fields, reach EditScope, own string) error {
	if reach == EditNothing {
		return nil
	}
	from, want := e.ends(o, want)
	err := e.eachLayer(func(_ *Kustomization, fields manifest.Fields) error {
		setImages(fields, from, want)
		setReplicas(fields, o, from, want)
		return nil
	})
	if err != nil || reach == EditEntries {
		return err
	}
	err = e.eachPatch(o, func(patch manifest.Value, at string, _ bool) manifest.Value {
		if operations, ok := patch.(manifest.List); ok && at != own {
			propagateToJSONPatch(operations, from, want)
		} else if at != own {
			patch, _ = propagate("", patch, from, want, false)
		}
		return patch
	})
	switch {
	case err != nil:
		return err
	case o.Generated:
		return e.changeGenerator(o, from, want)
	case e.CheckWritable(o.File) != nil:
		return nil
	}
	file, err := e.Files.Open(o.File)
	if err != nil {
		return err
	}
	if source, ok := file.Find(o.Source); ok {
		changed, _ := propagate("", manifest.Copy(source.Fields), from, want, true)
		file.SetObject(source, changed.(manifest.Fields))
	}
	return nil
}

// ends returns the two ends of a change as documents would have them.
func (b *Build) ends(o *RenderedObject, want manifest.Fields) (from, to manifest.Fields) {
	from, to = o.Fields(), manifest.Copy(want)
	b.StripHashes(from, o.Namespace)
	b.StripHashes(to, o.Namespace)
	return from, to
}

// Remove takes out an object's document, if that can be written, and what only serves that object.
func (e Editor) Remove(o *RenderedObject, reach EditScope) error {
	err := e.eachLayer(func(_ *Kustomization, fields manifest.Fields) error {
		if e.isOnlyOneNamed(o) {
			deleteEntries(fields, "replicas", func(entry manifest.Value) bool { return scales(entry, o) })
		}
		return nil
	})
	if err != nil || reach != EditAll || o.Generated || e.CheckWritable(o.File) != nil {
		return err
	}
	err = e.eachPatch(o, func(patch manifest.Value, _ string, exclusive bool) manifest.Value {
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

func (e Editor) isOnlyOneNamed(o *RenderedObject) bool {
	for _, other := range e.Objects {
		if other != o && other.Source.Name == o.Source.Name && slices.Contains(scalable, other.Kind) {
			return false
		}
	}
	return true
}

// RemoveSource takes out an object's document and, if that empties its file, the file's entry.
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
	return e.eachLayer(func(k *Kustomization, fields manifest.Fields) error {
		deleteEntries(fields, "resources", func(entry manifest.Value) bool { return k.names(entry, o.File) })
		return nil
	})
}

// AddResource adds a file to a kustomization's resources. A sorted list stays sorted.
func (e Editor) AddResource(k *Kustomization, file string) error {
	return e.edit(k, func(fields manifest.Fields) error {
		resources := manifest.Get[manifest.List](fields, "resources")
		if slices.ContainsFunc(resources, func(entry manifest.Value) bool { return k.names(entry, file) }) {
			return nil
		}
		reference, at := k.referenceTo(file), len(resources)
		compare := func(a, b manifest.Value) int { x, _ := a.(string); y, _ := b.(string); return strings.Compare(x, y) }
		if last, _ := manifest.At(resources, at-1).(string); strings.HasPrefix(last, "./") && !strings.HasPrefix(reference, ".") {
			reference = "./" + reference
		}
		if at > 1 && slices.IsSortedFunc(resources, compare) {
			at, _ = slices.BinarySearchFunc(resources, manifest.Value(reference), compare)
		}
		fields["resources"] = slices.Insert(resources, at, manifest.Value(reference))
		return nil
	})
}

func (k *Kustomization) referenceTo(file string) string {
	reference, _ := filepath.Rel(k.Dir(), file)
	reference = filepath.ToSlash(reference)
	if isRemote(reference) {
		return "./" + reference
	}
	return reference
}

// names reports whether an entry is a reference to a file.
func (k *Kustomization) names(entry manifest.Value, file string) bool {
	reference, ok := entry.(string)
	return ok && path.Join(k.Dir(), reference) == file
}

// deleteEntries removes an emptied list too, except that of the resources: kustomize refuses an empty kustomization.
func deleteEntries(fields manifest.Fields, key string, match func(manifest.Value) bool) {
	if entries := manifest.Get[manifest.List](fields, key); slices.ContainsFunc(entries, match) {
		entries = slices.DeleteFunc(entries, match)
		fields[key] = entries
		if len(entries) == 0 && key != "resources" {
			delete(fields, key)
		}
	}
}

// eachLayer lets change alter each kustomization that can be written, from the outermost in.
func (e Editor) eachLayer(change func(*Kustomization, manifest.Fields) error) error {
	for _, k := range e.Layers {
		if e.CheckWritable(k.File) != nil {
			continue
		}
		if err := e.edit(k, func(fields manifest.Fields) error { return change(k, fields) }); err != nil {
			return err
		}
	}
	return nil
}

func (e Editor) edit(k *Kustomization, change func(manifest.Fields) error) error {
	file, err := e.Files.Open(k.File)
	err = cmp.Or(e.CheckWritable(k.File), err)
	if err != nil {
		return err
	}
	_, index := file.FirstValue()
	if index < 0 {
		return k.problem("", "the kustomization is empty: give it \"resources: []\"")
	}
	fields, _ := file.Document(index).(manifest.Fields)
	err = change(fields)
	if err == nil {
		file.SetDocument(index, fields)
	}
	return err
}

// patchEdit returns what a patch is to become, or nil if it goes. at is its file, and exclusive says that it
// names its object.
type patchEdit func(patch manifest.Value, at string, exclusive bool) manifest.Value

// eachPatch visits the patches of an object that can be written, from the last that is applied to the first.
func (e Editor) eachPatch(o *RenderedObject, change patchEdit) error {
	return e.eachLayer(func(k *Kustomization, fields manifest.Fields) error {
		for _, key := range []string{"patchesJson6902", "patches", "patchesStrategicMerge"} {
			entries := manifest.Get[manifest.List](fields, key)
			for i, entry := range slices.Backward(entries) {
				var err error
				entries[i], err = e.patchEntry(k, entry, o, change)
				if err != nil {
					return err
				}
			}
			deleteEntries(fields, key, func(entry manifest.Value) bool { return entry == nil })
		}
		return nil
	})
}

// patchEntry returns what an entry of a list of patches is to become.
func (e Editor) patchEntry(k *Kustomization, entry manifest.Value, o *RenderedObject, change patchEdit) (manifest.Value, error) {
	fields, _ := entry.(manifest.Fields)
	target, reference, text := manifest.Get[manifest.Fields](fields, "target"), manifest.Get[string](fields, "path"), manifest.Get[string](fields, "patch")
	if bare, ok := entry.(string); ok && isInline(bare) {
		text = bare
	} else if ok {
		reference = bare
	}
	revise := func(content *document.ManifestFile, at string, current func(int) manifest.Value, set func(int, manifest.Value)) {
		for i := 0; content.ParsedFile != nil && i < len(content.Documents); i++ {
			if applies, exclusive := targets(target, content.Documents[i].Value, o); applies && current(i) != nil {
				set(i, change(current(i), at, exclusive))
			}
		}
	}

	if name, _ := k.resolve(reference); text == "" {
		if e.CheckWritable(name) != nil {
			return entry, nil //nolint:nilerr // Another layer may take the change.
		}
		file, err := e.Files.Open(name)
		if err != nil {
			return nil, err
		}
		revise(file.ManifestFile, name, file.Document, file.SetDocument)
		if file.Empty() && file.ValueCount > 0 {
			return nil, nil
		}
		return entry, nil
	}

	content, revision := document.Parse("", []byte(text)), yamledit.DocumentChanges{Set: map[int]manifest.Value{}}
	revise(content, k.File, func(i int) manifest.Value { return manifest.Copy(content.Documents[i].Value) },
		func(i int, value manifest.Value) { revision.Set[i] = value })
	if len(revision.Set) == 0 {
		return entry, nil
	}
	switch revised, err := content.Revise(revision); {
	case err != nil || revised == nil:
		return nil, err
	case fields == nil:
		return string(revised), nil
	default:
		fields["patch"] = string(revised)
		return fields, nil
	}
}

// targets reports whether a patch may apply to an object, and whether it names that object alone.
func targets(target manifest.Fields, patch manifest.Value, o *RenderedObject) (applies, exclusive bool) {
	kind, name := manifest.Get[string](target, "kind"), manifest.Get[string](target, "name")
	if fields, _ := patch.(manifest.Fields); target == nil {
		kind, name = manifest.Get[string](fields, "kind"), manifest.Get[string](fields, "metadata", "name")
	}
	if patch == nil || kind != "" && kind != o.Kind {
		return false, false
	}
	if o.goesBy(name) {
		return true, kind != ""
	}
	pattern, err := regexp.Compile("^(?:" + name + ")$")
	return target != nil && err == nil && (name == "" || pattern.MatchString(o.Name) || pattern.MatchString(o.Source.Name)), false
}

// goesBy reports whether the object has a name at some layer.
func (o *RenderedObject) goesBy(name string) bool {
	return name != "" && (name == o.Name || name == o.Source.Name || o.Source.Name != "" && strings.Contains(o.Name, name) && strings.Contains(name, o.Source.Name))
}

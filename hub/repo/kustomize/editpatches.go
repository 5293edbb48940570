package kustomize

import (
	"regexp"
	"slices"
	"strings"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/yamledit"
	"tideway.dev/tideway/spoke/manifest"
)

// patchEdit returns the new content of an existing patch, or nil to remove the patch. file is the patch's file, or
// the kustomization's file for an inline patch. exclusive is true if the patch selects its object by kind and name.
type patchEdit func(patch manifest.Value, file string, exclusive bool) manifest.Value

// editPatches calls change for each writable patch that may apply to an object.
// It starts with the patch that kustomize applies last, because that patch overrides the others.
func (e *Editor) editPatches(o *RenderedObject, change patchEdit) error {
	names := o.namesInLayers()
	return e.editLayers(e.layersOf(o), func(l *editedLayer) error {
		for _, key := range []string{"patchesJson6902", "patches", "patchesStrategicMerge"} {
			err := l.editEntries(key, names, func(entries manifest.List) (err error) {
				for i := len(entries) - 1; i >= 0 && err == nil; i-- {
					entries[i], err = e.editPatchEntry(l.Kustomization, entries[i], o, change)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// patchOf returns the path or the inline text of an entry in a list of patches.
func patchOf(entry manifest.Value) (reference, inline string) {
	// An entry of patchesStrategicMerge is a plain string: either the patch itself or its path.
	if text, ok := entry.(string); ok {
		return cutInline(text)
	}
	fields, _ := entry.(manifest.Fields)
	return manifest.Get[string](fields, "path"), manifest.Get[string](fields, "patch")
}

// editPatchEntry calls change for the patches behind one entry of a kustomization's list of patches.
// It returns the new entry, or nil if no patch is left and the entry has to be removed.
func (e *Editor) editPatchEntry(k *Kustomization, entry manifest.Value, o *RenderedObject, change patchEdit) (manifest.Value, error) {
	fields, _ := entry.(manifest.Fields)
	target := manifest.Get[manifest.Fields](fields, "target")
	reference, inline := patchOf(entry)
	if inline == "" {
		name, _ := k.resolve(reference)
		emptied, err := e.editPatchFile(name, target, o, change)
		if err != nil || emptied {
			return nil, err
		}
		return entry, nil
	}

	parsed := document.Parse("", []byte(inline))
	changes := yamledit.DocumentChanges{Set: map[int]manifest.Value{}}
	for i, doc := range documentsOf(parsed) {
		if applies, exclusive := patchApplies(target, doc.Value, o); applies {
			changes.Set[i] = change(manifest.Copy(doc.Value), k.File, exclusive)
		}
	}
	if len(changes.Set) == 0 {
		return entry, nil
	}
	revised, err := parsed.Revise(changes)
	switch {
	case err != nil || revised == nil:
		return nil, err
	case fields == nil:
		return string(revised), nil
	default:
		fields["patch"] = string(revised)
		return fields, nil
	}
}

// editPatchFile calls change for the patches in a file that may apply to an object. It reports whether that has removed
// all of the file's patches. A read-only file is skipped, because another kustomization may be able to take the change.
func (e *Editor) editPatchFile(name string, target manifest.Fields, o *RenderedObject, change patchEdit) (emptied bool, _ error) {
	if e.CheckWritable(name) != nil {
		return false, nil
	}
	file, err := e.Files.Open(name)
	if err != nil {
		return false, err
	}
	for _, i := range e.patchesFor(name, file, target, o) {
		applies, exclusive := patchApplies(target, file.Documents[i].Value, o)
		if !applies {
			continue
		}
		// The patch is nil if an earlier edit has removed it.
		if patch := file.Document(i); patch != nil {
			file.SetDocument(i, change(patch, name, exclusive))
		}
	}
	return file.Empty() && file.ValueCount > 0, nil
}

// patchesFor returns the indexes of the documents in a patch file that patchApplies has to be asked about.
func (e *Editor) patchesFor(name string, file *document.EditedFile, target manifest.Fields, o *RenderedObject) (indexes []int) {
	docs := documentsOf(file.ManifestFile)
	if target != nil {
		for i := range docs {
			indexes = append(indexes, i)
		}
		return indexes
	}
	byName, ok := e.patchesByName[name]
	if !ok {
		byName = map[string][]int{}
		for i, doc := range docs {
			fields, _ := doc.Value.(manifest.Fields)
			patched := manifest.Get[string](fields, "metadata", "name")
			byName[patched] = append(byName[patched], i)
		}
		e.patchesByName[name] = byName
	}
	for _, patched := range o.namesInLayers() {
		indexes = append(indexes, byName[patched]...)
	}
	slices.Sort(indexes)
	return slices.Compact(indexes)
}

// documentsOf returns the documents of a file, and none if the file as a whole does not parse.
func documentsOf(file *document.ManifestFile) []yamledit.Document {
	if file.ParsedFile == nil {
		return nil
	}
	return file.Documents
}

// patchApplies reports whether a patch may apply to an object, and whether it selects that object by kind and name.
// A patch without a target selects by its own kind and metadata.name. Label selectors are ignored, so applies can be a false positive.
func patchApplies(target manifest.Fields, patch manifest.Value, o *RenderedObject) (applies, exclusive bool) {
	kind, name := manifest.Get[string](target, "kind"), manifest.Get[string](target, "name")
	if target == nil {
		fields, _ := patch.(manifest.Fields)
		kind = manifest.Get[string](fields, "kind")
		name = manifest.Get[string](fields, "metadata", "name")
	}
	if patch == nil || kind != "" && kind != o.Kind {
		return false, false
	}
	if o.hasNameInSomeLayer(name) {
		return true, kind != ""
	}
	// The name in a target is a regular expression.
	pattern, err := regexp.Compile("^(?:" + name + ")$")
	if target == nil || err != nil {
		return false, false
	}
	return name == "" || pattern.MatchString(o.Name) || pattern.MatchString(o.Source.Name), false
}

// namesInLayers returns the object's source name, its rendered name, and the names in between. It may repeat names.
func (o *RenderedObject) namesInLayers() []string {
	names := []string{o.Name, o.Source.Name}
	if o.Source.Name == "" {
		return names
	}
	// A prefix or a suffix can itself contain the source name.
	first, last := strings.Index(o.Name, o.Source.Name), strings.LastIndex(o.Name, o.Source.Name)
	for start := range last + 1 {
		for end := max(start, first) + len(o.Source.Name); end <= len(o.Name); end++ {
			names = append(names, o.Name[start:end])
		}
	}
	return names
}

// hasNameInSomeLayer reports whether name is the object's source name, its rendered name,
// or a name in between, with only some of the layers' prefixes and suffixes.
func (o *RenderedObject) hasNameInSomeLayer(name string) bool {
	if name == "" {
		return false
	}
	if name == o.Name || name == o.Source.Name {
		return true
	}
	return o.Source.Name != "" && strings.Contains(o.Name, name) && strings.Contains(name, o.Source.Name)
}

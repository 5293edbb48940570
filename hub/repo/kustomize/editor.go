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

// Editor changes the files of one build so that the build renders different objects. It collects the changes in Files,
// which has all of them once Finish has been called. A change takes time in proportion to what concerns its object.
type Editor struct {
	*Build
	Files *document.EditSet
	// CheckWritable returns an error if the file at a path must not be changed, for example because other overlays share it.
	CheckWritable func(path string) error

	// layers holds the kustomizations that have been opened, by their files.
	layers map[string]*editedLayer
	// The other maps are filled when they are first needed. listedIn holds the layers that have each file in "resources".
	// workloads counts the scalable objects of each source name. patchesByName holds the indexes of each patch file's documents.
	listedIn      map[string][]*Kustomization
	workloads     map[string]int
	patchesByName map[string]map[string][]int
}

// NewEditor returns an Editor for a build, which must be that of files.Repo.
func NewEditor(b *Build, files *document.EditSet, checkWritable func(path string) error) *Editor {
	return &Editor{
		Build: b, Files: files, CheckWritable: checkWritable,
		layers: map[string]*editedLayer{}, patchesByName: map[string]map[string][]int{},
	}
}

// Finish puts the changes of the kustomizations into Files.
func (e *Editor) Finish() {
	for _, l := range e.layers {
		l.store()
	}
	clear(e.layers)
}

// layersOf returns the kustomizations that can change an object, starting with the root.
func (b *Build) layersOf(o *RenderedObject) []*Kustomization {
	if o.layers == nil {
		return b.Layers
	}
	return o.layers
}

// Change edits the build's files so that o renders as want. Each changed field goes into the entry, patch or document
// that sets the field. Read-only files are skipped, so the result may be incomplete.
// Change leaves the file ownPatch alone: that is Tideway's patch for the object, which SetPatch maintains.
func (e *Editor) Change(o *RenderedObject, want manifest.Fields, scope EditScope, ownPatch string) error {
	if scope == EditNothing {
		return nil
	}
	from, to := e.unhashedCopies(o, want)
	editsSource := scope == EditAll && !o.Generated && e.CheckWritable(o.File) == nil
	e.leaveTagsToFiles(o, from, to, e.CheckWritable)
	err := e.editLayers(e.layersOf(o), func(l *editedLayer) error {
		err := l.editEntries("images", changedImageNames(from, to), func(entries manifest.List) error {
			if editsSource {
				leaveTagsToSource(entries, from, to)
			}
			setImages(entries, from, to)
			return nil
		})
		return cmp.Or(err, l.editEntries("replicas", o.namesInLayers(), func(entries manifest.List) error {
			setReplicas(entries, o, from, to)
			return nil
		}))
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
func (e *Editor) Remove(o *RenderedObject, scope EditScope) error {
	err := e.editLayers(e.layersOf(o), func(l *editedLayer) error {
		// Kustomize fails on a "replicas" entry that matches no object.
		return l.removeEntries("replicas", o.namesInLayers(), func(entry manifest.Value) bool {
			return isReplicasEntryFor(entry, o) && !e.hasScalableNamesake(o)
		})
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

// hasScalableNamesake reports whether another workload of the build has the same source name as the workload o.
// The two objects then share any "replicas" entry, because such an entry selects by name alone.
func (e *Editor) hasScalableNamesake(o *RenderedObject) bool {
	if e.workloads == nil {
		e.workloads = map[string]int{}
		for _, other := range e.Objects {
			if slices.Contains(scalableKinds, other.Kind) {
				e.workloads[other.Source.Name]++
			}
		}
	}
	return e.workloads[o.Source.Name] > 1
}

// RemoveSource removes an object's source document. If that empties the file, it also removes the file from "resources".
func (e *Editor) RemoveSource(o *RenderedObject) error {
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
	return e.editLayers(e.layersListing(o.File), func(l *editedLayer) error {
		return l.removeEntries("resources", []string{pathName(o.File)}, func(entry manifest.Value) bool { return l.refersTo(entry, o.File) })
	})
}

// layersListing returns the layers that have a file in their "resources".
func (e *Editor) layersListing(file string) []*Kustomization {
	if e.listedIn == nil {
		e.listedIn = map[string][]*Kustomization{}
		for _, k := range e.Layers {
			for _, reference := range k.Resources {
				name := path.Join(k.Dir(), reference)
				e.listedIn[name] = append(e.listedIn[name], k)
			}
		}
	}
	return e.listedIn[file]
}

// AddResource adds a file to a kustomization's "resources", unless it is listed already.
// A sorted list stays sorted, and the new entry starts with "./" if the last entry does.
func (e *Editor) AddResource(k *Kustomization, file string) error {
	l, err := e.open(k)
	if err != nil {
		return err
	}
	reference := k.referenceTo(file)
	if n := len(k.Resources); n > 0 && strings.HasPrefix(k.Resources[n-1], "./") && !strings.HasPrefix(reference, ".") {
		reference = "./" + reference
	}
	l.addEntry("resources", file, reference)
	return nil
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

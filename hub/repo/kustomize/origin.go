package kustomize

import (
	"encoding/json"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/resource"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/spoke/manifest"
)

// addObject adds an object that kustomize has rendered to the build, and finds its source from its origin annotation.
func (f *buildFS) addObject(r *resource.Resource) error {
	origin, err := r.GetOrigin()
	if err != nil {
		return err
	}
	if !f.keepOriginAnnotations {
		if err := r.SetOrigin(nil); err != nil {
			return err
		}
	}
	text, err := r.MarshalJSON()
	if err != nil {
		return err
	}
	fields, err := manifest.Decode(text)
	if err != nil {
		return err
	}
	o := &RenderedObject{FileLine: document.FileLine{File: f.build.Root.File, Line: 1}}
	o.Identity, _ = manifest.IdentityOf(fields)
	o.JSON, err = json.Marshal(fields)
	if err != nil {
		return err
	}
	f.build.Objects[o.Identity] = o

	switch {
	case origin != nil && origin.ConfiguredIn != "":
		o.File = path.Join(f.build.Root.Dir(), filepath.ToSlash(origin.ConfiguredIn))
		o.Generated = true
		o.NameBeforeHash = NameBeforeHash(o.Name)
		f.findGenerator(o)
		if o.NameBeforeHash != "" {
			f.build.hashed[o.NameBeforeHash] = append(f.build.hashed[o.NameBeforeHash], o)
		}
	case origin != nil:
		o.File = path.Join(f.build.Root.Dir(), filepath.ToSlash(origin.Path))
		f.findSourceDocument(o)
	}
	return nil
}

// findSourceDocument records which document of o.File the object was rendered from. The origin annotation names only
// the file, and layers may have renamed the object. So among the documents of the object's kind, the document whose name
// is the longest part of the object's name wins, and an equal namespace breaks a tie.
func (f *buildFS) findSourceDocument(o *RenderedObject) {
	best := 0
	for _, source := range f.sources[o.File] {
		score := 1
		if strings.Contains(o.Name, source.Name) {
			score += 2 * len(source.Name)
		}
		if source.Namespace == o.Namespace {
			score++
		}
		if source.GroupKind != o.GroupKind || score <= best {
			continue
		}
		best = score
		o.FileLine = source.FileLine
		o.Source = source.Identity
		o.Marked = source.marked
		o.AloneInFile = source.aloneInFile
		o.Duplicate = source.duplicate
	}
}

// findGenerator records which generator an object comes from: the generator whose name is the longest part of the object's name.
func (f *buildFS) findGenerator(o *RenderedObject) {
	for _, k := range f.build.Layers {
		for _, g := range k.generators() {
			if !strings.Contains(o.Name, g.Name) || len(g.Name) < len(o.Source.Name) {
				continue
			}
			encrypted := slices.ContainsFunc(dataReferences(g), func(reference string) bool {
				resolved, _ := k.resolve(reference)
				return f.encryptedFiles.Has(resolved)
			})
			// Generators of the same name in several layers merge into one object, so an encrypted file in any of them counts.
			o.FromEncryptedFiles = encrypted || o.FromEncryptedFiles && g.Name == o.Source.Name
			o.Source = manifest.Identity{GroupKind: o.GroupKind, Name: g.Name}
			if k.File == o.File {
				o.Line = k.lineOf("name: " + g.Name)
			}
		}
	}
}

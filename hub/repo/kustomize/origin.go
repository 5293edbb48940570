package kustomize

import (
	"encoding/json"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"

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
	o := &RenderedObject{FileLine: document.FileLine{File: f.build.Root.File, Line: 1}}
	o.Identity, o.JSON, err = encodeObject(r)
	if err != nil {
		return err
	}
	switch {
	case origin != nil && origin.ConfiguredIn != "":
		o.File = path.Join(f.build.Root.Dir(), filepath.ToSlash(origin.ConfiguredIn))
		o.Generated = true
		o.NameBeforeHash = NameBeforeHash(o.Name)
		f.findGenerator(o)
	case origin != nil:
		o.File = path.Join(f.build.Root.Dir(), filepath.ToSlash(origin.Path))
		f.findSourceDocument(o)
	}
	return f.addRendered(o)
}

// encodeObject returns the identity of an object that kustomize has rendered, and the object as JSON with sorted keys.
func encodeObject(r *resource.Resource) (id manifest.Identity, text []byte, err error) {
	text, err = r.MarshalJSON()
	if err != nil {
		return id, nil, err
	}
	fields, err := manifest.Decode(text)
	if err != nil {
		return id, nil, err
	}
	id, _ = manifest.IdentityOf(fields)
	text, err = json.Marshal(fields)
	return id, text, err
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
		o.setSource(source)
	}
}

func (o *RenderedObject) setSource(source *sourceDocument) {
	o.FileLine = source.FileLine
	o.Source = source.Identity
	o.Marked = source.marked
	o.AloneInFile = source.aloneInFile
	o.Duplicate = source.duplicate
}

// readsEncryptedFile reports whether a generator of a kustomization has read a SOPS file.
func (f *buildFS) readsEncryptedFile(k *Kustomization, g types.GeneratorArgs) bool {
	return slices.ContainsFunc(dataReferences(g), func(reference string) bool {
		resolved, _ := k.resolve(reference)
		return f.encryptedFiles.Has(resolved)
	})
}

// findGenerator records which generator an object comes from: the generator whose name is the longest part of the object's name.
func (f *buildFS) findGenerator(o *RenderedObject) {
	for _, k := range f.build.Layers {
		for _, g := range k.generators() {
			if !strings.Contains(o.Name, g.Name) || len(g.Name) < len(o.Source.Name) {
				continue
			}
			encrypted := f.readsEncryptedFile(k, g)
			// Generators of the same name in several layers merge into one object, so an encrypted file in any of them counts.
			o.FromEncryptedFiles = encrypted || o.FromEncryptedFiles && g.Name == o.Source.Name
			o.Source = manifest.Identity{GroupKind: o.GroupKind, Name: g.Name}
			if k.File == o.File {
				o.Line = k.lineOfName(g.Name)
			}
		}
	}
}

package folder

import (
	"cmp"
	"fmt"
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// pendingEdit is the way to one edit.
type pendingEdit struct {
	Edit
	documentComparison
	// build has to render the object afterwards, or no longer render it. It is nil for a plain document.
	build *kustomize.Build
	// site is where a new document goes, and list the kustomization that has to name it.
	site candidateFile
	list *kustomize.Kustomization
	// revives is true if Tideway's patch has deleted the object from the build.
	revives bool
	// text is the document that was written from scratch.
	text []byte
}

func (s *pendingEdit) patchPath() string { return pathInputOf(s.Item).patchPath(s.build.Root) }

// patchable reports whether a patch may make up for what the step cannot do otherwise.
func (s *pendingEdit) patchable() bool {
	return s.Operation == spoke.Delete || !s.Sensitive && (s.revives || s.documentState == edited)
}

// place finds the file for a new document.
func (p *planBuilder) place(s *pendingEdit) error {
	subject := pathInputOf(s.Item)
	for _, b := range p.Index.sortedBuilds() {
		if s.doc == nil && b.UsesFile(subject.patchPath(b.Root)) && mayRenderIn(b.Root, subject.namespace) {
			s.build, s.revives = b, true
			return nil
		}
	}
	sites, err := p.sites(subject, p.Index.onlyRoot(subject.namespace))
	if err != nil {
		return refusal(v1alpha1.ObjectsRefusedReason, "%v", err)
	}
	if s.build != nil {
		// A document that moves must stay in its build, or the next apply would prune its object.
		sites = subject.besides(s.build.Root, "")
	}
	var first error
	for _, at := range sites {
		if err := p.Index.writable(at.path, nil); err != nil {
			return err
		}
		err = p.vacancy(at)
		if err == nil {
			s.site, p.claimed[at.path] = at, at.joinable
			return p.enlist(s)
		}
		first = cmp.Or(first, err)
	}
	return first
}

// vacancy says why a new document cannot go to a site, or returns nil.
func (p *planBuilder) vacancy(at candidateFile) error {
	file, err := p.Repo.File(at.path)
	if err != nil {
		return unsupported(err)
	}
	joinable, claimed := p.claimed[at.path]
	if !claimed && !file.ID.IsZero() && at.joinable {
		content, err := p.Index.reader.Read(p.Repo, file)
		if err != nil {
			return err
		}
		joinable = len(content.Objects) == content.ValueCount && (!p.Index.feedsKustomize(at.path) || p.Index.isResource(at.path)) &&
			!slices.ContainsFunc(content.Objects, func(o document.ParsedObject) bool { return o.Kind == "Secret" || o.Fields["sops"] != nil })
	}
	if (claimed || !file.ID.IsZero()) && (!joinable || !at.joinable) {
		return unsupported(fmt.Errorf("%s holds something other than this object: move that to another file", at.path))
	}
	return nil
}

// enlist finds the kustomization that has to name a new document's file, if that lies under one.
func (p *planBuilder) enlist(s *pendingEdit) error {
	k := p.Index.above(s.site.path)
	for _, b := range p.Index.sortedBuilds() {
		switch {
		case b.DependsOn(s.site.path):
			s.build = b
			return p.Index.writable(s.site.path, b)
		case k != nil && slices.ContainsFunc(b.Layers, func(layer *kustomize.Kustomization) bool { return layer.File == k.File }):
			s.build, s.list = b, k
			if !mayRenderIn(b.Root, s.Object.Namespace) {
				return refusal(v1alpha1.RenderDoesNotMatchLiveReason,
					"%s would move it to the namespace %s: mirror its namespace into another folder", b.Root.File, b.Root.Namespace)
			}
			return p.Index.writable(k.File, b)
		}
	}
	return nil
}

// stage makes a step's changes, as far as they go without a new patch.
func (p *planBuilder) stage(stage *document.EditSet, s *pendingEdit, reach kustomize.EditScope) error {
	var editor kustomize.Editor
	var rendered *kustomize.RenderedObject
	if s.build != nil {
		var err error
		editor, err = p.editor(stage, s)
		if err != nil {
			return err
		}
		rendered = s.in(editor.Build)
	}
	switch {
	case s.revives:
		return editor.SetPatch(s.patchPath(), s.Identity(), nil)
	case s.documentState == outdated && s.site.path == "":
		return p.rewrite(stage, s, rendered)
	case s.site.path != "":
		if err := p.create(stage, s, editor); err != nil || s.doc == nil {
			return err
		}
		if s.doc.build != nil {
			return editor.RemoveSource(s.doc.rendered)
		}
		return setPlain(stage, s.doc, nil)
	case s.build == nil:
		return setPlain(stage, s.doc, s.Document)
	case rendered == nil:
		return nil
	case s.Operation == spoke.Delete:
		return editor.Remove(rendered, reach)
	}
	adapted, _, err := p.adapt(rendered.Fields(), s.Item, editor.Build)
	if err != nil {
		return err
	}
	return editor.Change(rendered, adapted.Document, reach, s.patchPath())
}

func (p *planBuilder) editor(stage *document.EditSet, s *pendingEdit) (kustomize.Editor, error) {
	b, err := p.render(stage.Repo, s.build.Root.File)
	return kustomize.Editor{Build: b, Files: stage, CheckWritable: func(name string) error { return p.Index.writable(name, b) }}, err
}

// in returns the step's object in a build, or nil.
func (s *pendingEdit) in(b *kustomize.Build) *kustomize.RenderedObject {
	if s.doc != nil && s.doc.build != nil && s.site.path == "" {
		return b.Objects[s.doc.Identity]
	}
	if o, ok := b.Objects[s.Identity()]; ok {
		return o
	}
	for id, o := range b.Objects {
		if id.Covers(s.Identity()) {
			return o
		}
	}
	return nil
}

// setPlain changes a document, or removes it if fields is nil.
func setPlain(stage *document.EditSet, d *indexedDocument, fields manifest.Fields) error {
	file, err := stage.Open(d.File)
	if err != nil {
		return err
	}
	o, ok := file.Find(d.Identity)
	if !ok {
		return misread(file.ManifestFile, d)
	}
	file.SetObject(o, fields)
	return nil
}

// rewrite replaces a file that holds only the object. The name and the namespace stay as they are written.
func (p *planBuilder) rewrite(stage *document.EditSet, s *pendingEdit, rendered *kustomize.RenderedObject) (err error) {
	as := s.doc.Identity
	if rendered != nil {
		as = rendered.Source
	}
	s.text, err = p.Style.content(s.Item, as, nil)
	if err != nil {
		return refusal(v1alpha1.ObjectsRefusedReason, "%v", err)
	}
	return stage.Write(s.doc.File, s.text)
}

func (p *planBuilder) create(stage *document.EditSet, s *pendingEdit, editor kustomize.Editor) (err error) {
	as := s.Identity()
	if s.doc != nil && s.doc.build == nil && s.build == nil {
		as = s.doc.Identity
	} else if s.build != nil {
		as = kustomize.SourceIdentity(as, p.Index.layersOver(s.build, s.site.path)...)
	}
	s.text, err = p.Style.content(s.Item, as, editor.Build)
	if err != nil {
		return refusal(v1alpha1.ObjectsRefusedReason, "%v", err)
	}
	if s.site.joinable {
		var file *document.EditedFile
		file, err = stage.Open(s.site.path)
		if err == nil {
			file.Append(s.text)
		}
	} else {
		err = stage.Write(s.site.path, s.text)
	}
	if err != nil || s.list == nil {
		return err
	}
	return editor.AddResource(s.list, s.site.path)
}

// noteWritten spares parsing a file of Tideway's own when its object next changes.
func (p *planBuilder) noteWritten(s *pendingEdit) {
	if s.text != nil && !s.Sensitive && s.build == nil {
		p.Index.written.Insert(git.BlobID(s.text))
	}
}

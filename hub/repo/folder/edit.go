package folder

import (
	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// pendingEdit is an Edit that a plan has prepared, but has not yet accepted or refused.
type pendingEdit struct {
	Edit
	documentComparison
	// build is the build that has to render the object after the edit, or to stop rendering it. It is nil for a plain document.
	build *kustomize.Build
	// newFile is where a new or moved document goes. Its path is "" if the document stays where it is.
	newFile candidateFile
	// listIn is the kustomization whose "resources" newFile has to be added to, or nil.
	listIn *kustomize.Kustomization
	// undoesDeletePatch is true if Tideway's own patch deletes the object from the build, and the object now exists again.
	undoesDeletePatch bool
	// text is the document as it was last written from scratch. It is nil if the document is edited in place or removed.
	text []byte
}

// patchPath returns the file of Tideway's own patch for the object. The edit must have a build.
func (e *pendingEdit) patchPath() string { return pathInputOf(e.LiveObject).patchPath(e.build.Root) }

// allowsPatch reports whether a patch in the root kustomization may be used for the edit, when editing existing files is not enough.
// A patch is plaintext, so it may delete a sensitive object, but must not hold its values.
func (e *pendingEdit) allowsPatch() bool {
	return e.Operation == spoke.Delete || !e.protection.encrypts() && (e.undoesDeletePatch || e.state == needsEdit)
}

// renderedIn returns the edit's object as a build renders it, or nil if the build does not render the object.
func (e *pendingEdit) renderedIn(b *kustomize.Build) *kustomize.RenderedObject {
	if e.doc != nil && e.doc.build != nil && e.newFile.path == "" {
		return b.Objects[e.doc.Identity]
	}
	return b.Describing(e.Identity())
}

// applyEdit adds an edit's changes to an attempt. Under a kustomization, it changes only what scope allows, and adds no
// patch of Tideway's own, so the result may not match the live object yet.
func (p *planBuilder) applyEdit(editors *editors, edit *pendingEdit, scope kustomize.EditScope) error {
	files := editors.files
	// For a plain document, editor and rendered stay nil.
	var editor *kustomize.Editor
	var rendered *kustomize.RenderedObject
	if edit.build != nil {
		var err error
		editor, err = editors.of(edit)
		if err != nil {
			return err
		}
		rendered = edit.renderedIn(editor.Build)
	}
	switch {
	case edit.undoesDeletePatch:
		return editor.SetPatch(edit.patchPath(), edit.Identity(), nil)
	case edit.newFile.path != "":
		return p.writeNewFile(files, edit, editor)
	case edit.state == needsRewrite:
		return p.rewriteFile(files, edit, rendered)
	case edit.build == nil && edit.Operation == spoke.Delete:
		return removePlainDocument(files, edit.doc)
	case edit.build == nil:
		return p.editPlainDocument(files, edit)
	case rendered == nil:
		// An earlier edit of this plan has taken the object out of the build.
		return nil
	case edit.Operation == spoke.Delete:
		return editor.Remove(rendered, scope)
	}
	// Earlier edits of this plan may have changed what the build renders, so compare again.
	adapted, _, err := p.adapt(rendered.Fields(), edit.LiveObject, editor.Build)
	if err != nil {
		return err
	}
	adapted = p.limits.apply(edit.LiveObject, rendered.Fields(), adapted)
	return editor.Change(rendered, adapted.Document, scope, edit.patchPath())
}

// editPlainDocument edits a plain document in place, and brings its recovery record up to date if it has one.
func (p *planBuilder) editPlainDocument(files *document.EditSet, edit *pendingEdit) error {
	file, o, err := openPlainDocument(files, edit.doc)
	if err != nil {
		return err
	}
	file.SetObject(o, edit.adapted.Document)
	if p.holdsRecord(edit.doc) && !p.Proposing && edit.wanted == nil {
		file.SetRecord(o, p.record(edit.LiveObject))
	}
	return nil
}

func removePlainDocument(files *document.EditSet, doc *indexedDocument) error {
	file, o, err := openPlainDocument(files, doc)
	if err != nil {
		return err
	}
	file.SetObject(o, nil)
	return nil
}

// openPlainDocument opens the file of a plain document, and finds the document's object in it.
func openPlainDocument(files *document.EditSet, doc *indexedDocument) (*document.EditedFile, document.ManifestObject, error) {
	file, err := files.Open(doc.File)
	if err != nil {
		return nil, document.ManifestObject{}, err
	}
	o, ok := file.Find(doc.Identity)
	if !ok {
		return nil, o, refuseMisindexed(file.ManifestFile, doc)
	}
	return file, o, nil
}

// rewriteFile replaces a file that holds only the edit's object. The new document keeps the name and the namespace of
// the old document, which can differ from the live ones because of variables or kustomize.
func (p *planBuilder) rewriteFile(files *document.EditSet, edit *pendingEdit, rendered *kustomize.RenderedObject) (err error) {
	writtenAs := edit.doc.Identity
	if rendered != nil {
		writtenAs = rendered.Source
	}
	edit.text, err = p.newText(edit.LiveObject, writtenAs, nil, p.substitutionOf(edit.LiveObject, edit.build))
	if err != nil {
		return err
	}
	return files.Write(edit.doc.File, edit.text)
}

// writeNewFile writes the edit's object to edit.newFile, and lists that file in its kustomization.
// If the object had a document before, writeNewFile removes the old document.
func (p *planBuilder) writeNewFile(files *document.EditSet, edit *pendingEdit, editor *kustomize.Editor) (err error) {
	writtenAs := edit.Identity()
	var b *kustomize.Build
	if edit.build != nil {
		b = editor.Build
		writtenAs = kustomize.SourceIdentity(writtenAs, p.Index.layersAbove(edit.build, edit.newFile.path)...)
	} else if edit.doc != nil && edit.doc.build == nil {
		writtenAs = edit.doc.Identity
	}
	applier := p.Index.applierAt(edit.newFile.path)
	if b != nil && b.Applier != nil {
		applier = b.Applier
	}
	edit.text, err = p.newText(edit.LiveObject, writtenAs, b, p.substitutionBy(applier))
	if err != nil {
		return err
	}
	if err := addDocument(files, edit.newFile, edit.text); err != nil {
		return err
	}
	if edit.listIn != nil {
		if err := editor.AddResource(edit.listIn, edit.newFile.path); err != nil {
			return err
		}
	}
	switch {
	case edit.doc == nil:
		return nil
	case edit.doc.build != nil:
		return editor.RemoveSource(edit.doc.rendered)
	default:
		return removePlainDocument(files, edit.doc)
	}
}

// newText returns documentText for a document that is written under a substitution, or a refusal.
func (p *planBuilder) newText(live *LiveObject, writtenAs manifest.Identity, b *kustomize.Build, s substitution) ([]byte, error) {
	escapes, err := s.escapes(live)
	if err != nil {
		return nil, err
	}
	text, err := p.documentText(live, spelling{identity: writtenAs, build: b, escapes: escapes})
	if err != nil {
		return nil, refusal(v1alpha1.ObjectsRefusedReason, "%v", err)
	}
	return text, nil
}

// addDocument appends a document to a shareable file, or makes the document the whole content of any other file.
func addDocument(files *document.EditSet, to candidateFile, text []byte) error {
	if !to.shareable {
		return files.Write(to.path, text)
	}
	file, err := files.Open(to.path)
	if err != nil {
		return err
	}
	file.Append(text)
	return nil
}

// rememberCanonical tells the index that an edit has written a plain document from scratch.
// When the object changes next, the file can then be rewritten without parsing it.
func (p *planBuilder) rememberCanonical(edit *pendingEdit) {
	if edit.text != nil && !edit.protection.encrypts() && edit.build == nil {
		p.Index.justWritten.Insert(git.BlobID(edit.text))
	}
}

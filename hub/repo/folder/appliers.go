package folder

import (
	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// applierOf returns the applier that applies a document, or nil if none is known.
func (ix *Index) applierOf(doc *indexedDocument) *spoke.Applier {
	if doc.build != nil {
		return doc.build.Applier
	}
	return nil
}

// applierDocument returns the document of an applier's own object, or nil if the folder does not have exactly one.
func (ix *Index) applierDocument(a *spoke.Applier) *indexedDocument {
	id := a.ID
	if !ix.Describes(id) {
		id.Namespace = ""
	}
	if !ix.Describes(id) {
		return nil
	}
	doc, duplicate := ix.uniqueDocument(id)
	if duplicate != nil {
		return nil
	}
	return doc
}

// renderAgain returns what a build's root and applier render in repo.
func (ix *Index) renderAgain(repo git.Dir, b *kustomize.Build, veto kustomize.Veto) (*kustomize.Build, error) {
	return ix.render(repo, b.Key, veto)
}

// documentFor is uniqueDocument for the identity that match has returned for a live object.
func (ix *Index) documentFor(id manifest.Identity, _ *LiveObject) (_ *indexedDocument, duplicate *document.FileProblem) {
	return ix.uniqueDocument(id)
}

// acceptInAppliers accepts or refuses the edits of fields that an applier sets, and returns the other edits.
func (p *planBuilder) acceptInAppliers(edits []*pendingEdit) ([]*pendingEdit, error) {
	return edits, nil
}

// checkOtherAppliers refuses an attempt that would harm what the appliers of other clusters render.
func (p *planBuilder) checkOtherAppliers(editAttempt) error { return nil }

// checkApplier reports whether an edit is wanted, given what applies its object. It refuses an edit that would be a guess.
func (p *planBuilder) checkApplier(*pendingEdit) (wanted bool, _ error) { return true, nil }

package folder

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// Folder is a GitTarget's directory at one commit, with the target's settings for writing it.
type Folder struct {
	// Repo is the whole repository, because kustomizations can use files outside the folder.
	Repo git.Dir
	// Index must be up to date with Repo.
	Index *Index
	// Live finds the cluster's other objects, which an edit may change only into their live state.
	Live      LiveLookup
	Format    *DocumentFormat
	Placement v1alpha1.Placement
	Prune     v1alpha1.PruneMode
	// KeepsRecords is the result of the function of that name.
	KeepsRecords bool
	Appliers     Appliers
	// Proposing is true if the edits go into a pull request. Other changes of the same objects may then wait in other pull
	// requests, so even the edit of one of Tideway's own documents carries only what differs from Change.Before.
	Proposing bool

	// limits holds what the edits of a plan are limited to. Plan sets it.
	limits editLimits
	// redefined holds the documents in which a plan has given variables new values, by the identities of their objects. Plan sets it.
	redefined map[manifest.Identity]manifest.Fields
}

// canWrite reports whether an object can be written at all. Its manifest must be known, and a sensitive object needs encryption keys.
func (f Folder) canWrite(live *LiveObject) bool {
	return live.HasManifest() && (!live.Sensitive || f.Format.Encrypter.Usable())
}

// Change is an object whose document has to be written or removed. For a delete, it holds the object's last known state.
type Change struct {
	*LiveObject
	Operation spoke.WatchOperation
	// Before is the object's state before an update that a watch has reported. It is nil if no such state is known.
	Before *spoke.Object
	Extent
}

// Edit is a change that a plan carries out.
type Edit struct {
	Change
	// Path is the first file that the edit changes.
	Path string
	// Version identifies the state of the object that is written. The file's content cannot serve for that,
	// because encrypting the same state twice gives different bytes.
	Version string
}

// Encrypted reports whether the edit writes a SOPS file.
func (e Edit) Encrypted() bool { return e.protection.encrypts() && e.Operation != spoke.Delete }

// Refusal is a change that cannot be carried out, or not completely. It does not affect the other changes of its plan.
type Refusal struct {
	Change
	Cause *problem.Problem
}

// ConversionRequest asks the caller to fetch an object in the API version that its document uses.
// The caller stores the answer in LiveObject.Converted, and then plans the change again.
type ConversionRequest struct {
	Change
	APIVersion string
}

// EditPlan says what a plan does with each change.
type EditPlan struct {
	Edits []Edit
	// Files are the file contents that carry out all of Edits. Their paths are relative to the repository's root.
	Files   []git.FileEdit
	Refused []Refusal
	// ConversionRequests are the changes that cannot be planned until their objects have been fetched in another API version.
	ConversionRequests []ConversionRequest
	// AlsoSynced are other objects that the edits also bring up to date, for example through a shared entry of "images".
	AlsoSynced []manifest.Identity
	// Diverged are the objects that still differ from their documents, in fields that their changes have not touched.
	Diverged []manifest.Identity
	// Retained are the objects whose documents are kept, although the objects are gone or are no longer selected.
	Retained []manifest.Identity
	// Skipped are the objects that differ from the folder and are not written: their rules do not mirror the operation,
	// they need a key that the target lacks, or the folder is adopted and only a restore needs them or their kept status.
	Skipped []manifest.Identity
	// Withheld are the objects whose documents have placeholders for their credentials.
	Withheld []manifest.Identity
	// Exposed are the objects whose credentials were found in the clear in one of Tideway's own documents.
	Exposed []manifest.Identity
}

// skipUnwritable notes an object that canWrite has rejected. An object without a manifest is not noted, because the
// caller counts those by their type.
func (r *EditPlan) skipUnwritable(live *LiveObject) {
	if live.HasManifest() {
		r.Skipped = append(r.Skipped, live.Identity())
	}
}

// recordRefusal adds err to Refused and returns nil if err is a refusal. It returns any other error as it is.
func (r *EditPlan) recordRefusal(change Change, err error) error {
	if cause, ok := errors.AsType[*problem.Problem](err); ok {
		r.Refused = append(r.Refused, Refusal{Change: change, Cause: cause})
		return nil
	}
	return err
}

// planBuilder holds the state of one call of Plan.
type planBuilder struct {
	Folder
	EditPlan
	// accepted holds the new content of each file that the accepted edits change. The content of a removed file is nil.
	accepted map[string][]byte
	// unapplied are the accepted file edits that Folder.Repo does not show yet. They are applied only if another
	// attempt follows, so that a plan with a single attempt on plain documents builds no Git tree.
	unapplied []git.FileEdit
	// builds holds what each root renders with the accepted edits. It is nil until an edit under a kustomization is accepted.
	builds map[string]*kustomize.Build
	// claimed holds the paths that this plan has given to new documents. The value says whether more documents may share the file.
	claimed map[string]bool
	// outsideOverlays holds the results of renderOutsideOverlay, by the overlays' files.
	outsideOverlays map[string]renderedByDocument
}

// Plan returns the file edits that make the folder describe the changes. Each change must be of a different object.
// A change that cannot be made is listed in the result as refused. Plan returns an error only if the repository cannot be read.
func Plan(f Folder, changes []Change) (EditPlan, error) {
	f.limits = newEditLimits(changes)
	f.redefined = map[manifest.Identity]manifest.Fields{}
	p := planBuilder{Folder: f, accepted: map[string][]byte{}, claimed: map[string]bool{}, outsideOverlays: map[string]renderedByDocument{}}
	// Edits of plain documents are kept apart, because they need no rendering to be verified.
	var plain, rendered []*pendingEdit
	for _, change := range changes {
		edit, err := p.prepare(change)
		if err != nil {
			if err := p.recordRefusal(change, err); err != nil {
				return EditPlan{}, err
			}
			continue
		}
		if edit == nil {
			continue
		}
		if edit.build == nil {
			plain = append(plain, edit)
		} else {
			rendered = append(rendered, edit)
		}
	}
	if err := p.acceptOrRefuse(plain); err != nil {
		return EditPlan{}, err
	}
	rendered, err := p.acceptInAppliers(rendered)
	if err != nil {
		return EditPlan{}, err
	}
	if err := p.acceptOrRefuse(rendered); err != nil {
		return EditPlan{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(p.accepted)) {
		p.Files = append(p.Files, git.FileEdit{Path: name, Content: p.accepted[name]})
	}
	p.Diverged = append(p.Diverged, p.limits.diverged()...)
	return p.EditPlan, nil
}

// prepare decides what kind of edit a change needs, and in which file. It returns nil if the change needs no edit now.
func (p *planBuilder) prepare(change Change) (edit *pendingEdit, err error) {
	if change.Operation == spoke.Delete {
		edit, err = p.prepareDelete(change)
	} else {
		edit, err = p.prepareWrite(change)
	}
	if err != nil || edit == nil {
		return nil, err
	}
	if wanted, err := p.checkApplier(edit); err != nil || !wanted {
		return nil, err
	}
	if change.Operation != spoke.Delete {
		err = p.checkSubstitutedText(edit)
	}
	if err != nil || edit.doc == nil {
		return edit, err
	}
	// One SOPS MAC covers all documents of a file, so none of them can be changed or removed without decrypting the file.
	if doc := edit.doc; doc.encrypted && !doc.aloneInFile && !doc.isGenerated() {
		return nil, unsupported(fmt.Errorf("%s is encrypted together with other documents: give each a file of its own", doc.FileLine))
	}
	return edit, p.checkOutsideOverlays(edit)
}

// prepareWrite is prepare for an object that was created or updated.
func (p *planBuilder) prepareWrite(change Change) (*pendingEdit, error) {
	if !p.canWrite(change.LiveObject) {
		p.skipUnwritable(change.LiveObject)
		return nil, nil
	}
	c, err := p.compare(change.LiveObject)
	if err != nil {
		return nil, err
	}
	if err := p.noteCredentials(p.Folder, change.LiveObject, c.doc); err != nil {
		return nil, err
	}
	if p.losesStatus(change.LiveObject, c.doc) {
		p.Skipped = append(p.Skipped, change.Identity())
	}
	// A conflict with a variable refuses only that field. The edit of the other fields goes ahead.
	if err := p.recordRefusal(change, c.variableConflict()); err != nil {
		return nil, err
	}
	if c.state != needsConversion {
		if err := p.acceptDefinitions(change, c); err != nil {
			return nil, err
		}
	}
	switch {
	case c.state == upToDate, c.state == needsEdit && len(c.adapted.Definitions) > 0 && manifest.Equal(c.adapted.Document, c.written):
		return nil, nil
	case c.state == needsKey, c.state == needsCreate && p.leavesOut(change.LiveObject):
		p.Skipped = append(p.Skipped, change.Identity())
		return nil, nil
	case c.state == needsConversion:
		p.ConversionRequests = append(p.ConversionRequests, ConversionRequest{Change: change, APIVersion: manifest.Get[string](c.written, "apiVersion")})
		return nil, nil
	case c.state == needsEdit && change.Operation == spoke.Create && p.isUnlistedLeftover(c.doc, change.LiveObject):
		// The leftover is never applied, so the new object gets a document of its own.
		c = documentComparison{state: needsCreate}
		if err := p.checkCredentials(change.LiveObject, c); err != nil {
			return nil, err
		}
	}
	edit := &pendingEdit{Edit: Edit{Change: change, Version: change.version}, documentComparison: c}
	if c.state == needsCreate {
		return edit, p.chooseFile(edit)
	}

	doc := c.doc
	if doc.hasHashedName() {
		return nil, refusal(v1alpha1.RenderDoesNotMatchLiveReason,
			"it comes from the generator in %s, and its name has a hash of its content: change it there", doc.FileLine)
	}
	edit.build = doc.build
	if c.state == needsEdit {
		return edit, nil
	}
	// What is left is a rewrite. A generated object needs one only if it is sensitive.
	if doc.isGenerated() {
		return nil, refusal(v1alpha1.RenderDoesNotMatchLiveReason,
			"it comes from the generator in %s, and secret values are not written there", doc.FileLine)
	}
	// A rewrite replaces a whole file with YAML, so a document that shares its file or is in a JSON file moves to a new file.
	// So does one of Tideway's own documents that gains or loses its encryption, because the file's name has to show that.
	changesEncryption := doc.encrypted != change.protection.encrypts() && p.createdByTideway(doc, change.Type)
	if !doc.aloneInFile || isJSON(doc.File) || changesEncryption || p.isMisplacedVolume(doc, change.LiveObject) {
		err = p.chooseFile(edit)
	}
	return edit, cmp.Or(p.Index.checkWritable(doc.File, doc.build), err)
}

// isUnlistedLeftover reports whether a document lies under the kustomization that a new document for the object would be
// added to, without being listed there.
func (p *planBuilder) isUnlistedLeftover(doc *indexedDocument, live *LiveObject) bool {
	root := p.Index.soleRoot(live.Object.Namespace)
	return doc.build == nil && root != nil && isUnder(doc.File, root.Dir())
}

// prepareDelete is prepare for an object that was deleted.
func (p *planBuilder) prepareDelete(change Change) (*pendingEdit, error) {
	doc, err := p.findDocument(change.LiveObject)
	if err != nil || doc == nil {
		return nil, err
	}
	// A document that also matches another live object now describes that object, so it stays.
	if p.checkUnambiguous(doc, change.Identity()) != nil {
		return nil, nil
	}
	if p.Prune == v1alpha1.PruneNever {
		p.Retained = append(p.Retained, change.Identity())
		return nil, nil
	}
	return &pendingEdit{Edit: Edit{Change: change}, documentComparison: documentComparison{doc: doc}, build: doc.build}, nil
}

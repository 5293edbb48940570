package folder

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/hub/repo/postbuild"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// editableOptions are the keys of an applier's Spec that a plan may edit.
var editableOptions = []string{"patches", "images", "commonMetadata", "kustomize"}

// followDocument returns an applier with the editableOptions of its document, if the folder has that document and the cluster
// is going to apply it. A commit that edits the document then changes what the folder renders at once, as any other edit does.
func (ix *Index) followDocument(a *spoke.Applier) *spoke.Applier {
	if !ix.appliers.FromGit.Has(a.ID) || !kustomize.Transforms(a) {
		return a
	}
	doc := ix.applierDocument(a)
	if doc == nil || !doc.isApplied() || doc.encrypted {
		return a
	}
	written, _ := manifest.LookUp(doc.rendered.Fields(), a.Pointer).(manifest.Fields)
	if !manifest.Equal(written["path"], a.Spec["path"]) {
		return a
	}
	parent := VariablesOf(doc.build.Applier, ix.appliers.ConfigMaps)
	mode := parent.ModeFor(doc.rendered.Fields())
	followed := *a
	followed.Spec = maps.Clone(a.Spec)
	for _, key := range editableOptions {
		switch option := written[key]; {
		case option == nil || a.Spec[key] == nil:
		case mode == postbuild.Off || !postbuild.HasTemplate(option):
			followed.Spec[key] = option
		case mode == postbuild.On && len(postbuild.VariablesIn(option)) == 0:
			// The option has nothing but escapes, which the parent takes off.
			followed.Spec[key] = parent.Preview(option)
		}
	}
	return &followed
}

// acceptInAppliers accepts or refuses the edits of fields that an applier sets, and returns the other edits.
func (p *planBuilder) acceptInAppliers(edits []*pendingEdit) (others []*pendingEdit, _ error) {
	for _, edit := range edits {
		change, err := p.applierChangeFor(edit)
		if err == nil && change == nil {
			others = append(others, edit)
			continue
		}
		if err == nil {
			err = p.acceptInApplier(edit, change)
		}
		if err := p.recordRefusal(edit.Change, err); err != nil {
			return nil, err
		}
	}
	return others, nil
}

// applierChange is a change of an applier's options, with the applier's build before and after it.
type applierChange struct {
	before, after *kustomize.Build
	// pointer is the first field of the edited object that the change affects.
	pointer string
	// from and to are the applier's Spec before and after the change, as its document spells them. spellFor sets them.
	from, to manifest.Fields
}

// applierChangeFor returns the change of an applier's options that an edit needs, or nil if the applier sets none of the edit's fields.
func (p *planBuilder) applierChangeFor(edit *pendingEdit) (*applierChange, error) {
	if edit.build.Applier == nil || edit.state != needsEdit || edit.Operation == spoke.Delete || !kustomize.Transforms(edit.build.Applier) {
		return nil, nil
	}
	before := p.acceptedBuild(edit.build.Key)
	was := edit.renderedIn(before)
	if was == nil {
		return nil, nil
	}
	adapted, _, err := p.adapt(was.Fields(), edit.LiveObject, before)
	if err != nil {
		return nil, err
	}
	wanted := p.limits.apply(edit.LiveObject, was.Fields(), adapted).Document
	if before.LosesApplierTag(was, wanted) {
		return nil, refusal(v1alpha1.RenderDoesNotMatchLiveReason,
			"%s sets the tag of an image that now has a digest and no tag: give the image a tag, or change that object in Git", before)
	}
	changed := *before.Applier
	checkWritable := func(file string) error { return p.Index.checkWritable(file, before) }
	changed.Spec = before.ChangeApplier(was, wanted, checkWritable)
	if manifest.Equal(changed.Spec, before.Applier.Spec) {
		return nil, nil
	}
	after, err := p.Index.renderFor(p.Repo, before.Key, &changed, kustomize.NoVeto)
	if err != nil {
		return nil, err
	}
	is := edit.renderedIn(after)
	if is == nil {
		return nil, refusal(v1alpha1.RenderDoesNotMatchLiveReason, "%s sets what has changed, and would not render the object after an edit: change it by hand", before)
	}
	if bytes.Equal(was.JSON, is.JSON) {
		// The option that seemed to set the field does not apply to the object.
		return nil, nil
	}
	return &applierChange{before: before, after: after, pointer: kustomize.FirstDifference(was.Fields(), is.Fields())}, nil
}

// refuse returns the refusal of an edit whose change cannot go into the applier's document.
func (c *applierChange) refuse(reason, cause string) error {
	return refusal(reason, "%s sets %s, and %s: change that object in Git", c.before, c.pointer, cause)
}

// acceptInApplier adds an edit to the plan, of which change is the part that goes into the applier's document.
// If any part of the edit is refused, the plan stays as it was.
func (p *planBuilder) acceptInApplier(edit *pendingEdit, change *applierChange) error {
	if len(p.unapplied) > 0 {
		repo, err := p.Repo.With(p.unapplied)
		if err != nil {
			return err
		}
		p.Repo = repo
		p.unapplied = nil
	}
	attempt, err := p.tryApplierChange(edit, change)
	if err != nil {
		return err
	}
	saved := *p
	saved.accepted = maps.Clone(p.accepted)
	edit.Path = ""
	p.accept(attempt, []*pendingEdit{edit})
	if err := p.acceptSingle(edit); err != nil {
		*p = saved
		return err
	}
	if len(attempt.files) > 0 && !slices.ContainsFunc(p.Edits, func(listed Edit) bool { return listed.LiveObject == edit.LiveObject }) {
		edit.Path = attempt.files[0].Path
		p.Edits = append(p.Edits, edit.Edit)
	}
	onCluster := p.Index.selection.selected[change.before.Key]
	p.Index.editedAppliers[onCluster.ID] = onCluster
	return nil
}

// tryApplierChange writes a change into the applier's document, and verifies what the applier and its parent then render.
func (p *planBuilder) tryApplierChange(edit *pendingEdit, change *applierChange) (attempt editAttempt, err error) {
	doc := p.Index.applierDocument(change.before.Applier)
	if doc == nil {
		return attempt, change.refuse(v1alpha1.WriteBoundaryRefusedReason, "its document is not in the target's path")
	}
	if err := p.Index.checkWritable(doc.File, doc.build); err != nil {
		return attempt, change.refuse(v1alpha1.WriteBoundaryRefusedReason, err.Error())
	}
	attempt.alsoSynced, err = p.checkSideEffects(change.before, change.after, newEditedObjects([]*pendingEdit{edit}))
	if isRefusal(err) {
		return attempt, change.refuse(v1alpha1.RenderDoesNotMatchLiveReason, "another value there would change other objects too")
	}
	if err != nil {
		return attempt, err
	}
	attempt.files, err = p.writeApplierDocument(doc, change)
	if err != nil {
		return attempt, asRefusal(err)
	}
	attempt.repo, err = p.Repo.With(attempt.files)
	if err != nil {
		return attempt, asRefusal(err)
	}
	attempt.builds = map[string]*kustomize.Build{}
	for key := range p.Index.builds {
		b := p.acceptedBuild(key)
		if key == change.before.Key {
			b = change.after
		}
		attempt.builds[key] = b
		if !b.DependsOn(doc.File) {
			continue
		}
		attempt.builds[key], err = p.Index.renderAgain(attempt.repo, b, kustomize.NoVeto)
		if err != nil {
			return attempt, err
		}
		if !change.comesThrough(doc, b, attempt.builds[key]) {
			return attempt, change.refuse(v1alpha1.RenderDoesNotMatchLiveReason,
				fmt.Sprintf("%s would not pass on an edit of %s to that object alone", b, doc.FileLine))
		}
	}
	return attempt, p.checkOtherAppliers(attempt)
}

// writeApplierDocument returns the edit that makes a change in the applier's document. There is none if the document has the change.
func (p *planBuilder) writeApplierDocument(doc *indexedDocument, change *applierChange) ([]git.FileEdit, error) {
	files := document.NewEditSet(p.Repo, &p.Index.cache)
	file, err := files.Open(doc.File)
	if err != nil {
		return nil, err
	}
	id := doc.Identity
	if doc.rendered != nil {
		id = doc.rendered.Source
	}
	o, found := file.Find(id)
	if !found || doc.encrypted {
		return nil, change.refuse(v1alpha1.UnsupportedContentReason, doc.FileLine.String()+" is encrypted or generated")
	}
	applied := o.Fields
	if doc.rendered != nil {
		applied = doc.rendered.Fields()
	}
	if err := change.spellFor(p.substitutionInto(doc, applied).onCluster.Mode()); err != nil {
		return nil, err
	}
	fields := manifest.Copy(o.Fields)
	spec, _ := manifest.LookUp(fields, change.before.Applier.Pointer).(manifest.Fields)
	carried, complete := kustomize.CarryOptions(spec, change.from, change.to)
	if !complete {
		return nil, change.refuse(v1alpha1.RenderDoesNotMatchLiveReason,
			"it does not get that setting from "+doc.FileLine.String()+", but from a patch, a variable or a change on the cluster")
	}
	clear(spec)
	maps.Copy(spec, carried)
	file.SetObject(o, fields)
	return files.Edits()
}

// spellFor sets from and to. mode says whether a parent Kustomization substitutes into the applier's document.
func (c *applierChange) spellFor(mode postbuild.Mode) error {
	c.from, c.to = c.before.Applier.Spec, c.after.Applier.Spec
	switch mode {
	case postbuild.On:
		c.from, c.to = postbuild.EscapeValue(c.from).(manifest.Fields), postbuild.EscapeValue(c.to).(manifest.Fields)
	case postbuild.Uncertain:
		needsEscapes := func(pointer string) bool { return postbuild.HasTemplate(manifest.LookUp(c.to, pointer)) }
		if slices.ContainsFunc(differingPointers("", c.from, c.to), needsEscapes) {
			return c.refuse(v1alpha1.RenderDoesNotMatchLiveReason, "the hub cannot tell whether Flux substitutes for the ${ or $$ in that setting")
		}
	case postbuild.Off:
	}
	return nil
}

// comesThrough reports whether a build that reads the applier's document renders the change, and nothing else that is new.
func (c *applierChange) comesThrough(doc *indexedDocument, before, after *kustomize.Build) bool {
	if after.Failed || len(before.Objects) != len(after.Objects) {
		return before.Failed
	}
	for id, is := range after.Objects {
		if was := before.Objects[id]; id != doc.Identity && (was == nil || !bytes.Equal(was.JSON, is.JSON)) {
			return false
		}
	}
	rendered := after.Objects[doc.Identity]
	if rendered == nil {
		return true
	}
	spec, _ := manifest.LookUp(rendered.Fields(), c.before.Applier.Pointer).(manifest.Fields)
	carried, complete := kustomize.CarryOptions(spec, c.from, c.to)
	return complete && manifest.Equal(carried, spec)
}

// isAheadOfApplier reports whether the document of an applier differs from the applier only as it does after acceptInApplier,
// until the cluster has applied that commit. A resync must not take such an edit back.
func (ix *Index) isAheadOfApplier(live *LiveObject, c documentComparison) bool {
	if !spoke.IsApplierKind(live.Type.GroupKind()) || c.state != needsEdit || len(ix.selection.rendered) == 0 {
		return false
	}
	edited := ix.editedAppliers[live.Identity()]
	isUnchangedSinceEdit := edited != nil && slices.Contains(slices.Collect(maps.Values(ix.selection.selected)), edited)
	if !isUnchangedSinceEdit && !live.Object.FromGit() {
		return false
	}
	isOtherField := func(pointer string) bool {
		tokens := manifest.PointerTokens(pointer)
		return len(tokens) < 2 || !slices.ContainsFunc(editableOptions, func(option string) bool {
			return slices.Contains(tokens[1:min(len(tokens), 3)], option)
		})
	}
	return !slices.ContainsFunc(differingPointers("", c.written, c.adapted.Document), isOtherField)
}

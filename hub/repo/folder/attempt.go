package folder

import (
	"cmp"
	"errors"
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// editAttempt is the result of trying some edits on a copy of the repository. The plan either accepts it or throws it away.
// The edits of one attempt are either all of plain documents, or all under kustomizations.
type editAttempt struct {
	// files are the new file contents.
	files []git.FileEdit

	// The other fields matter only under kustomizations.

	// repo is the repository with files applied, and builds holds what each root renders there.
	repo   git.Dir
	builds map[string]*kustomize.Build
	// mismatches holds a refusal for each edit whose object does not render as the cluster has it.
	mismatches map[*pendingEdit]error
	// alsoSynced are other objects that the attempt has changed, each into the state that it has in the cluster.
	alsoSynced []manifest.Identity
}

// acceptOrRefuse adds each edit to the plan, or records its refusal. Rendering is slow, so it tries all edits together first,
// and splits them up only to find the edits that fail. It returns an error only if the repository cannot be read.
func (p *planBuilder) acceptOrRefuse(edits []*pendingEdit) error {
	if len(edits) == 0 {
		return nil
	}
	if len(edits) == 1 {
		err := p.acceptSingle(edits[0])
		return p.recordRefusal(edits[0].Change, err)
	}
	attempt, err := p.try(edits, kustomize.EditAll)
	if isRefusal(err) {
		// The refusal does not say which edit is to blame, so bisect.
		half := len(edits) / 2
		if err := p.acceptOrRefuse(edits[:half]); err != nil {
			return err
		}
		return p.acceptOrRefuse(edits[half:])
	}
	if err != nil {
		return err
	}
	if len(attempt.mismatches) == 0 {
		p.accept(attempt, edits)
		return nil
	}

	// Try the edits that rendered correctly again without the others. Then give each other edit its own chance with a patch.
	matching := slices.DeleteFunc(slices.Clone(edits), func(edit *pendingEdit) bool { return attempt.mismatches[edit] != nil })
	if err := p.acceptOrRefuse(matching); err != nil {
		return err
	}
	for _, edit := range edits {
		mismatch := attempt.mismatches[edit]
		if mismatch == nil {
			continue
		}
		cause := mismatch
		if edit.allowsPatch() {
			cause = p.acceptSingle(edit)
		}
		if err := p.recordRefusal(edit.Change, cause); err != nil {
			return err
		}
	}
	return nil
}

// acceptSingle adds one edit to the plan. Under a kustomization, it goes from the widest scope to the narrowest, and each time
// adds a patch for what is still missing. If no scope works, it returns the refusal of the widest scope.
func (p *planBuilder) acceptSingle(edit *pendingEdit) error {
	edits := []*pendingEdit{edit}
	// Two scopes can lead to the same files. A patch on top of those files is then tried only once.
	triedPatchOn := map[git.ID]bool{}
	var firstRefusal error
	for scope := kustomize.EditAll; scope <= kustomize.EditNothing; scope++ {
		attempt, err := p.try(edits, scope)
		if err == nil && attempt.mismatches[edit] != nil && edit.allowsPatch() && !triedPatchOn[attempt.repo.ID()] {
			triedPatchOn[attempt.repo.ID()] = true
			attempt, err = p.tryWithPatch(attempt, edit)
		}
		err = cmp.Or(err, attempt.mismatches[edit])
		if err == nil {
			p.accept(attempt, edits)
			return nil
		}
		if !isRefusal(err) || edit.build == nil || !edit.allowsPatch() {
			return err
		}
		firstRefusal = cmp.Or(firstRefusal, err)
	}
	if edit.doc == nil || problem.From(firstRefusal, "").Reason == v1alpha1.WriteBoundaryRefusedReason {
		return firstRefusal
	}
	// If the object's own document is read-only, that is the cause that the user needs to hear first.
	if unwritable := p.Index.checkWritable(edit.doc.File, edit.build); unwritable != nil {
		return refusal(v1alpha1.WriteBoundaryRefusedReason, "%v, and a patch in the overlay does not work: %v", unwritable, firstRefusal)
	}
	return firstRefusal
}

// try applies edits on top of the accepted edits, and verifies the result. It does not change what the plan has accepted.
func (p *planBuilder) try(edits []*pendingEdit, scope kustomize.EditScope) (editAttempt, error) {
	if len(p.unapplied) > 0 {
		repo, err := p.Repo.With(p.unapplied)
		if err != nil {
			return editAttempt{}, err
		}
		p.Repo = repo
		p.unapplied = nil
	}
	files := document.NewEditSet(p.Repo, &p.Index.cache)
	for _, edit := range edits {
		touchedBefore := len(files.Touched)
		if err := p.applyEdit(files, edit, scope); err != nil {
			return editAttempt{}, asRefusal(err)
		}
		edit.Path = ""
		if len(files.Touched) > touchedBefore {
			edit.Path = files.Touched[touchedBefore]
		}
	}
	return p.verify(files, nil, edits)
}

// asRefusal turns an error into a refusal of the object, unless the error is nil or means that the repository cannot be read.
func asRefusal(err error) error {
	if err == nil || isRefusal(err) || errors.Is(err, git.ErrUnreadable) {
		return err
	}
	return unsupported(err)
}

// tryWithPatch extends an attempt with Tideway's own patch for the edit's object, which makes up the remaining difference.
// The patch replaces any patch that Tideway wrote before, so that patches do not pile up and an unneeded patch is removed.
// If the build does not render the object, there is nothing to patch, and tryWithPatch returns base as it is.
func (p *planBuilder) tryWithPatch(base editAttempt, edit *pendingEdit) (editAttempt, error) {
	editor, err := p.newEditor(document.NewEditSet(base.repo, &p.Index.cache), edit)
	if err != nil {
		return base, err
	}
	if err := p.Index.checkWritable(edit.build.Root.File, edit.build); err != nil {
		return base, err
	}
	rendered := edit.renderedIn(editor.Build)
	if rendered == nil {
		return base, nil
	}
	// For a delete, want stays nil.
	var want manifest.Fields
	if edit.Operation != spoke.Delete {
		adapted, _, err := p.adapt(rendered.Fields(), edit.LiveObject, editor.Build)
		if err != nil {
			return base, err
		}
		want = adapted.Document
	}
	unpatchedBuild, err := p.renderWithoutPatch(editor, edit)
	if err != nil {
		return base, err
	}
	unpatched := edit.renderedIn(unpatchedBuild)
	if unpatched == nil {
		return base, nil
	}
	patches := unpatchedBuild.CandidatePatches(unpatched, want)
	if len(patches) == 0 {
		// The object is right without any patch. A nil patch removes the old patch.
		patches = []manifest.Value{nil}
	}

	var patched editAttempt
	for _, patch := range patches {
		editor.Files = document.NewEditSet(base.repo, &p.Index.cache)
		err = asRefusal(editor.SetPatch(edit.patchPath(), edit.Identity(), patch))
		if err != nil {
			continue
		}
		patched, err = p.verify(editor.Files, base.files, []*pendingEdit{edit})
		if err == nil && patched.mismatches[edit] == nil {
			edit.Path = cmp.Or(edit.Path, edit.patchPath())
			break
		}
	}
	return patched, err
}

// renderWithoutPatch returns the editor's build as it would be without Tideway's own patch for the edit's object.
// It uses up editor.Files.
func (p *planBuilder) renderWithoutPatch(editor kustomize.Editor, edit *pendingEdit) (*kustomize.Build, error) {
	if !editor.UsesFile(edit.patchPath()) {
		return editor.Build, nil
	}
	if err := editor.SetPatch(edit.patchPath(), edit.Identity(), nil); err != nil {
		return nil, asRefusal(err)
	}
	files, err := editor.Files.Edits()
	if err != nil {
		return nil, asRefusal(err)
	}
	repo, err := editor.Files.Repo.With(files)
	if err != nil {
		return nil, asRefusal(err)
	}
	return p.render(repo, edit.build.Root.File)
}

// render is Index.render, except that it can also reuse the build of the edits that the plan has accepted.
func (p *planBuilder) render(repo git.Dir, root string) (*kustomize.Build, error) {
	if b := p.acceptedBuild(root); b.UpToDate(repo) {
		return b, nil
	}
	return p.Index.render(repo, root)
}

// acceptedBuild returns what a root renders with the edits that the plan has accepted so far.
func (p *planBuilder) acceptedBuild(root string) *kustomize.Build {
	return cmp.Or(p.builds[root], p.Index.builds[root].Build)
}

// accept makes a successful attempt of the given edits part of the plan.
func (p *planBuilder) accept(attempt editAttempt, edits []*pendingEdit) {
	for _, file := range attempt.files {
		p.accepted[file.Path] = file.Content
	}
	if edits[0].build == nil {
		p.unapplied = attempt.files
	} else {
		p.Repo = attempt.repo
		p.builds = attempt.builds
	}
	p.AlsoSynced = append(p.AlsoSynced, attempt.alsoSynced...)
	for _, edit := range edits {
		p.rememberCanonical(edit)
		// An edit has touched no file if an earlier edit has already done its work.
		if edit.Path != "" {
			p.Edits = append(p.Edits, edit.Edit)
		}
	}
}

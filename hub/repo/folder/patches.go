package folder

import (
	"cmp"
	"slices"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// acceptWithPatches adds edits to the plan that need Tideway's own patches, or records their refusals. Like acceptOrRefuse,
// it tries all edits together first. An edit that still fails gets its own chance with the narrower scopes.
func (p *planBuilder) acceptWithPatches(edits []*pendingEdit) error {
	if len(edits) <= 1 {
		return p.acceptOrRefuse(edits)
	}
	attempt, err := p.try(edits, kustomize.EditAll)
	if err == nil {
		attempt, err = p.tryWithPatches(attempt, edits)
	}
	if isRefusal(err) {
		return bisect(edits, p.acceptWithPatches)
	}
	if err != nil {
		return err
	}
	matching, failing := attempt.partition(edits)
	if len(failing) == 0 {
		p.accept(attempt, edits)
		return nil
	}
	if err := p.acceptWithPatches(matching); err != nil {
		return err
	}
	for edit := range slices.Chunk(failing, 1) {
		if err := p.acceptOrRefuse(edit); err != nil {
			return err
		}
	}
	return nil
}

// patchChoice holds the patches that are left to try for an edit. The first of them is tried next.
type patchChoice struct {
	edit       *pendingEdit
	candidates []manifest.Value
}

// tryWithPatches extends an attempt of some edits with Tideway's own patch for each object that does not render right yet.
// The patch replaces any patch that Tideway wrote before, so that patches do not pile up and an unneeded patch is removed.
// If the builds render none of those objects, there is nothing to patch, and tryWithPatches returns base as it is.
func (p *planBuilder) tryWithPatches(base editAttempt, edits []*pendingEdit) (editAttempt, error) {
	_, failing := base.partition(edits)
	choices, err := p.candidatePatches(base.repo, failing)
	if err != nil || len(choices) == 0 {
		return base, err
	}
	for {
		patched, err := p.tryChoices(base, choices, edits)
		// With several edits, a refusal does not say whose patch is to blame.
		if err != nil && (len(edits) > 1 || !isRefusal(err)) {
			return patched, err
		}
		advanced := false
		for _, choice := range choices {
			if err == nil && patched.mismatches[choice.edit] == nil {
				choice.edit.Path = cmp.Or(choice.edit.Path, choice.edit.patchPath())
			} else if len(choice.candidates) > 1 {
				choice.candidates = choice.candidates[1:]
				advanced = true
			}
		}
		if !advanced {
			return patched, err
		}
	}
}

// tryChoices extends an attempt of some edits with the first patch of each choice.
func (p *planBuilder) tryChoices(base editAttempt, choices []*patchChoice, edits []*pendingEdit) (editAttempt, error) {
	editors := p.newEditors(base.repo)
	for _, choice := range choices {
		editor, err := editors.of(choice.edit)
		if err != nil {
			return editAttempt{}, err
		}
		if err := editor.SetPatch(choice.edit.patchPath(), choice.edit.Identity(), choice.candidates[0]); err != nil {
			return editAttempt{}, asRefusal(err)
		}
	}
	return p.verify(editors, base.files, edits)
}

// candidatePatches returns the patches that may make up the remaining difference in repo, for each edit whose object is rendered.
func (p *planBuilder) candidatePatches(repo git.Dir, edits []*pendingEdit) (choices []*patchChoice, _ error) {
	// For a delete, the wanted object stays nil.
	wanted := map[*pendingEdit]manifest.Fields{}
	editors := p.newEditors(repo)
	for _, edit := range edits {
		editor, err := editors.of(edit)
		if err != nil {
			return nil, err
		}
		if err := p.Index.checkWritable(edit.build.Root.File, edit.build); err != nil {
			return nil, err
		}
		rendered := edit.renderedIn(editor.Build)
		if rendered == nil {
			continue
		}
		wanted[edit] = nil
		if edit.Operation != spoke.Delete {
			adapted, _, err := p.adapt(rendered.Fields(), edit.LiveObject, editor.Build)
			if err != nil {
				return nil, err
			}
			wanted[edit] = p.limits.apply(edit.LiveObject, rendered.Fields(), adapted).Document
		}
		// The new patch is relative to the object as it renders without Tideway's old patch.
		if editor.UsesFile(edit.patchPath()) {
			if err := editor.SetPatch(edit.patchPath(), edit.Identity(), nil); err != nil {
				return nil, asRefusal(err)
			}
		}
	}
	files, err := editors.finish()
	if err != nil {
		return nil, err
	}
	repo, err = repo.With(files)
	if err != nil {
		return nil, asRefusal(err)
	}

	unpatched := p.newEditors(repo)
	for _, edit := range edits {
		want, isRendered := wanted[edit]
		if !isRendered {
			continue
		}
		editor, err := unpatched.of(edit)
		if err != nil {
			return nil, err
		}
		o := edit.renderedIn(editor.Build)
		if o == nil {
			continue
		}
		choice := &patchChoice{edit: edit, candidates: editor.CandidatePatches(o, want)}
		if len(choice.candidates) == 0 {
			// The object is right without any patch. A nil patch removes the old patch.
			choice.candidates = []manifest.Value{nil}
		}
		choices = append(choices, choice)
	}
	return choices, nil
}

package folder

import (
	"cmp"
	"errors"
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/internal/problem"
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
		return bisect(edits, p.acceptOrRefuse)
	}
	if err != nil {
		return err
	}
	if len(attempt.mismatches) == 0 {
		p.accept(attempt, edits)
		return nil
	}

	// Try the edits that rendered correctly again without the others. Then give the others a chance with patches.
	matching, failing := attempt.partition(edits)
	if err := p.acceptOrRefuse(matching); err != nil {
		return err
	}
	var patchable []*pendingEdit
	for _, edit := range failing {
		if edit.allowsPatch() {
			patchable = append(patchable, edit)
		} else if err := p.recordRefusal(edit.Change, attempt.mismatches[edit]); err != nil {
			return err
		}
	}
	return p.acceptWithPatches(patchable)
}

// bisect calls accept for each half of the edits.
func bisect(edits []*pendingEdit, accept func([]*pendingEdit) error) error {
	half := len(edits) / 2
	if err := accept(edits[:half]); err != nil {
		return err
	}
	return accept(edits[half:])
}

// partition returns the edits whose objects render as the cluster has them, and the other edits.
func (a editAttempt) partition(edits []*pendingEdit) (matching, failing []*pendingEdit) {
	for _, edit := range edits {
		if a.mismatches[edit] == nil {
			matching = append(matching, edit)
		} else {
			failing = append(failing, edit)
		}
	}
	return matching, failing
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
			attempt, err = p.tryWithPatches(attempt, edits)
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
	editors := p.newEditors(p.Repo)
	files := editors.files
	for _, edit := range edits {
		touchedBefore := len(files.Touched)
		if err := p.applyEdit(editors, edit, scope); err != nil {
			return editAttempt{}, asRefusal(err)
		}
		edit.Path = ""
		if len(files.Touched) > touchedBefore {
			edit.Path = files.Touched[touchedBefore]
		}
	}
	return p.verify(editors, nil, edits)
}

// asRefusal turns an error into a refusal of the object, unless the error is nil or means that the repository cannot be read.
func asRefusal(err error) error {
	if err == nil || isRefusal(err) || errors.Is(err, git.ErrUnreadable) {
		return err
	}
	return unsupported(err)
}

// render is Index.render, except that it can also reuse the build of the edits that the plan has accepted.
func (p *planBuilder) render(repo git.Dir, root string, veto kustomize.Veto) (*kustomize.Build, error) {
	b := p.acceptedBuild(root)
	if b.UpToDate(repo) {
		return b, nil
	}
	return p.Index.renderAgain(repo, b, veto)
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
		// An object has two edits if the definition of a variable changes together with the object's own document.
		isListed := len(edit.adapted.Definitions) > 0 && p.listsEditOf(edit.LiveObject)
		if edit.Path != "" && !isListed {
			p.Edits = append(p.Edits, edit.Edit)
		}
	}
}

func (r *EditPlan) listsEditOf(live *LiveObject) bool {
	return slices.ContainsFunc(r.Edits, func(edit Edit) bool { return edit.LiveObject == live })
}

package folder

import (
	"bytes"
	"maps"
	"slices"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// verify turns the changes in files into an attempt, and renders each root that those changes affect. It returns a refusal if
// the changes break a build or wrongly change another object. An edit whose own object renders wrongly is listed in
// the attempt's mismatches instead. earlier are the file edits of the same attempt that files.Repo already includes.
func (p *planBuilder) verify(files *document.EditSet, earlier []git.FileEdit, edits []*pendingEdit) (editAttempt, error) {
	changed, err := files.Edits()
	if err != nil {
		return editAttempt{}, asRefusal(err)
	}
	attempt := editAttempt{files: slices.Concat(earlier, changed)}
	if edits[0].build == nil {
		return attempt, nil
	}
	attempt.repo, err = files.Repo.With(changed)
	if err != nil {
		return editAttempt{}, asRefusal(err)
	}
	attempt.builds = map[string]*kustomize.Build{}
	for _, root := range slices.Sorted(maps.Keys(p.Index.builds)) {
		before := p.acceptedBuild(root)
		if !slices.ContainsFunc(attempt.files, func(file git.FileEdit) bool { return before.DependsOn(file.Path) }) {
			attempt.builds[root] = before
			continue
		}
		after, err := p.render(attempt.repo, root)
		if err != nil {
			return editAttempt{}, err
		}
		attempt.builds[root] = after
		alsoSynced, err := p.checkSideEffects(before, after, edits)
		if err != nil {
			return editAttempt{}, err
		}
		attempt.alsoSynced = append(attempt.alsoSynced, alsoSynced...)
	}
	attempt.mismatches = map[*pendingEdit]error{}
	for _, edit := range edits {
		root := edit.build.Root.File
		if mismatch := p.editMismatch(edit, attempt.builds[root]); mismatch != "" {
			attempt.mismatches[edit] = refusal(v1alpha1.RenderDoesNotMatchLiveReason, "after the edit, %s would %s", root, mismatch)
		}
	}
	return attempt, nil
}

// checkSideEffects compares a build before and after some edits. It returns a refusal if the edits break the build, or change
// another object into anything but that object's state in the cluster. It returns the other objects that do change into that state.
func (p *planBuilder) checkSideEffects(before, after *kustomize.Build, edits []*pendingEdit) (alsoSynced []manifest.Identity, _ error) {
	if after.Failed || len(after.Problems) > len(before.Problems) {
		return nil, refusal(v1alpha1.RenderDoesNotMatchLiveReason, "the edit would break the build: %v", after.Problems[len(after.Problems)-1])
	}
	affected := slices.AppendSeq(slices.Collect(maps.Keys(before.Objects)), maps.Keys(after.Objects))
	affected = slices.DeleteFunc(affected, func(id manifest.Identity) bool {
		was, is := before.Objects[id], after.Objects[id]
		if was != nil && is != nil && bytes.Equal(was.JSON, is.JSON) {
			return true
		}
		return slices.ContainsFunc(edits, func(edit *pendingEdit) bool {
			// If an edit's new document renders under an unexpected name, that is the edit's own mismatch and no side effect.
			isNewDocument := was == nil && is.File == edit.newFile.path && is.GroupKind == edit.Type.GroupKind()
			return isNewDocument || id.MayDescribe(edit.Identity())
		})
	})
	slices.SortFunc(affected, manifest.Identity.Compare)
	for _, id := range slices.Compact(affected) {
		live := p.Live.CoveredBy(id)
		if len(live) != 1 || !live[0].HasManifest() || before.Objects[id] == nil || p.liveMismatch(after, after.Objects[id], live[0]) != "" {
			return nil, refusal(v1alpha1.RenderDoesNotMatchLiveReason, "in %s, the edit would change %s too", after.Root.File, id)
		}
		alsoSynced = append(alsoSynced, live[0].Identity())
	}
	return alsoSynced, nil
}

// editMismatch says what a build does wrong with an edit's object, as words that follow "the kustomization would".
// It returns "" if the build is right.
func (p *planBuilder) editMismatch(edit *pendingEdit, b *kustomize.Build) string {
	o := edit.renderedIn(b)
	switch {
	case edit.Operation == spoke.Delete && o != nil:
		return "still render it"
	case edit.Operation == spoke.Delete:
		return ""
	case o == nil || edit.text == nil || !edit.protection.encrypts():
		return p.liveMismatch(b, o, edit.LiveObject)
	}
	// An encrypted document cannot be compared with the cluster, so check that the build passes it through unchanged.
	written, _ := manifest.Parse(edit.text)
	return fieldMismatch(o.Fields(), manifest.Adapt(o.Fields(), written, manifest.LiveFacts{}, nil))
}

// liveMismatch is editMismatch for a rendered object, which may be nil, and the live object that it should match.
func (p *planBuilder) liveMismatch(b *kustomize.Build, o *kustomize.RenderedObject, live *LiveObject) string {
	if o == nil {
		return "not render it under this name"
	}
	adapted, _, err := p.adapt(o.Fields(), live, b)
	if err != nil {
		return "render an object that cannot be compared with the cluster's"
	}
	return fieldMismatch(o.Fields(), adapted)
}

// fieldMismatch names the first field that adapting a rendered object had to change, or returns "" if it changed none.
func fieldMismatch(rendered manifest.Fields, adapted manifest.Adaptation) string {
	if !adapted.Changed {
		return ""
	}
	return "render " + kustomize.FirstDifference(rendered, adapted.Document) + " with another value than the cluster has"
}

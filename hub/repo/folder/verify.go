package folder

import (
	"bytes"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// verify turns the changes of the editors into an attempt, and renders each root that those changes affect. It returns a refusal if
// the changes break a build or wrongly change another object. An edit whose own object renders wrongly is listed in
// the attempt's mismatches instead. earlier are the file edits of the same attempt that the editors' repository already includes.
func (p *planBuilder) verify(editors *editors, earlier []git.FileEdit, edits []*pendingEdit) (editAttempt, error) {
	changed, err := editors.finish()
	if err != nil {
		return editAttempt{}, err
	}
	attempt := editAttempt{files: slices.Concat(earlier, changed)}
	if edits[0].build == nil {
		return attempt, nil
	}
	attempt.repo, err = editors.files.Repo.With(changed)
	if err != nil {
		return editAttempt{}, asRefusal(err)
	}
	edited := newEditedObjects(edits)
	attempt.builds = map[string]*kustomize.Build{}
	for _, root := range slices.Sorted(maps.Keys(p.Index.builds)) {
		before := p.acceptedBuild(root)
		if !slices.ContainsFunc(attempt.files, func(file git.FileEdit) bool { return before.DependsOn(file.Path) }) {
			attempt.builds[root] = before
			continue
		}
		after, err := p.render(attempt.repo, root, p.vetoSideEffects(before, edited))
		if err != nil {
			return editAttempt{}, err
		}
		attempt.builds[root] = after
		alsoSynced, err := p.checkSideEffects(before, after, edited)
		if err != nil {
			return editAttempt{}, err
		}
		attempt.alsoSynced = append(attempt.alsoSynced, alsoSynced...)
	}
	attempt.mismatches = map[*pendingEdit]error{}
	for _, edit := range edits {
		if mismatch := p.editMismatch(edit, attempt.builds[edit.build.Key]); mismatch != "" {
			attempt.mismatches[edit] = refusal(v1alpha1.RenderDoesNotMatchLiveReason, "after the edit, %s would %s", edit.build, mismatch)
		}
	}
	if err := p.checkOtherAppliers(attempt); err != nil {
		return editAttempt{}, err
	}
	return attempt, nil
}

// checkSideEffects compares a build before and after some edits. It returns a refusal if the edits break the build, or change
// another object into anything but that object's state in the cluster. It returns the other objects that do change into that state.
func (p *planBuilder) checkSideEffects(before, after *kustomize.Build, edited editedObjects) (alsoSynced []manifest.Identity, _ error) {
	if after.Failed || len(after.Problems) > len(before.Problems) {
		return nil, refusal(v1alpha1.RenderDoesNotMatchLiveReason, "the edit would break the build: %v", after.Problems[len(after.Problems)-1])
	}
	var affected []manifest.Identity
	for id, was := range before.Objects {
		if is := after.Objects[id]; (is == nil || !bytes.Equal(was.JSON, is.JSON)) && !edited.has(id) {
			affected = append(affected, id)
		}
	}
	for id, is := range after.Objects {
		// If an edit's new document renders under an unexpected name, that is the edit's own mismatch and no side effect.
		if before.Objects[id] == nil && !edited.has(id) && !edited.newDocuments.Has(newDocument{is.File, is.GroupKind}) {
			affected = append(affected, id)
		}
	}
	slices.SortFunc(affected, manifest.Identity.Compare)
	for _, id := range affected {
		live := p.liveObjectRenderedAs(after, id, after.Objects[id])
		if live == nil || before.Objects[id] == nil {
			return nil, sideEffectRefusal(after, id)
		}
		alsoSynced = append(alsoSynced, live.Identity())
	}
	return alsoSynced, nil
}

// vetoSideEffects returns a veto for the first object that checkSideEffects would refuse as wrongly changed.
// An edit of something that thousands of objects share is then refused without rendering them all.
func (p *planBuilder) vetoSideEffects(before *kustomize.Build, edited editedObjects) kustomize.Veto {
	return func(is *kustomize.RenderedObject) error {
		was := before.Objects[is.Identity]
		if was == nil || bytes.Equal(was.JSON, is.JSON) || edited.has(is.Identity) || p.liveObjectRenderedAs(before, is.Identity, is) != nil {
			return nil
		}
		return sideEffectRefusal(before, is.Identity)
	}
}

// liveObjectRenderedAs returns the one live object that an identity describes, if that object matches o. Otherwise it returns nil.
func (p *planBuilder) liveObjectRenderedAs(b *kustomize.Build, id manifest.Identity, o *kustomize.RenderedObject) *LiveObject {
	live := p.Live.CoveredBy(id)
	if len(live) != 1 || !live[0].HasManifest() || p.liveMismatch(b, o, live[0]) != "" {
		return nil
	}
	return live[0]
}

func sideEffectRefusal(b *kustomize.Build, id manifest.Identity) error {
	// The identity would give away an applier's namespace and name affixes, which policy may hide.
	if b.Applier != nil {
		return refusal(v1alpha1.RenderDoesNotMatchLiveReason,
			"the edit would also change another object that %s renders: change both objects alike, or make the change in Git", b)
	}
	return refusal(v1alpha1.RenderDoesNotMatchLiveReason, "in %s, the edit would change %s too", b, id)
}

// editedObjects finds the objects that the edits of an attempt are about.
type editedObjects struct {
	all          []manifest.Identity
	byName       map[string][]manifest.Identity
	newDocuments sets.Set[newDocument]
}

// newDocument is a file that an edit writes a document of a kind to.
type newDocument struct {
	file string
	kind schema.GroupKind
}

func newEditedObjects(edits []*pendingEdit) editedObjects {
	edited := editedObjects{byName: map[string][]manifest.Identity{}, newDocuments: sets.New[newDocument]()}
	for _, edit := range edits {
		id := edit.Identity()
		edited.all = append(edited.all, id)
		edited.byName[id.Name] = append(edited.byName[id.Name], id)
		edited.newDocuments.Insert(newDocument{edit.newFile.path, id.GroupKind})
	}
	return edited
}

// has reports whether the identity of a rendered object may describe one of the objects.
func (e editedObjects) has(rendered manifest.Identity) bool {
	if manifest.HasVariable(rendered.Name) {
		return slices.ContainsFunc(e.all, rendered.MayDescribe)
	}
	return slices.ContainsFunc(e.byName[rendered.Name], rendered.MayDescribe)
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
	return fieldMismatch(o.Fields(), p.limits.apply(live, o.Fields(), adapted))
}

// fieldMismatch names the first field that adapting a rendered object had to change, or returns "" if it changed none.
func fieldMismatch(rendered manifest.Fields, adapted manifest.Adaptation) string {
	// An adaptation also counts as changed if only the definition of a variable differs, which is an edit of its own.
	if !adapted.Changed || manifest.Equal(rendered, adapted.Document) {
		return ""
	}
	return "render " + kustomize.FirstDifference(rendered, adapted.Document) + " with another value than the cluster has"
}

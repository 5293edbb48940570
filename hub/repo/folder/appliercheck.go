package folder

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// applierLag is how long after a change of an applier Flux or Argo CD may still be applying the state before it.
const applierLag = time.Minute

// refuseUnreadable is the refusal for an object whose applier cannot be read.
func refuseUnreadable(name string) error {
	return refusal(v1alpha1.RenderDoesNotMatchLiveReason,
		"%s applies it, and neither the cluster nor the repository shows for certain how: let the hub list and watch that kind and its sources, "+
			"or set spec.applied to false if nothing applies the folder", name)
}

// appliedFromElsewhere returns the name of what applies an object that has no document, if a document in the folder would be a
// copy of something that Tideway does not render. It returns "" if the object may get a document.
func (f Folder) appliedFromElsewhere(live *LiveObject) string {
	ix := f.Index
	if f.KeepsRecords || !ix.selection.isApplied {
		return ""
	}
	name := spoke.ApplierOf(live.Object)
	if release := live.Object.Labels[manifest.HelmReleaseNameLabel]; name == "" && release != "" {
		return "HelmRelease " + live.Object.Labels[manifest.HelmReleaseNamespaceLabel] + "/" + release
	}
	facts := ix.factsOf(name)
	// An applier leaves behind what it no longer renders, unless it prunes.
	isLeftover := live.Seen == "" && live.Object.FromGit()
	switch {
	case name == "", facts.role == roleUnreadable:
		return ""
	case facts.role == roleAbsent && !live.Object.FromGit():
		return ""
	case facts.role == roleRendered && !facts.hasOtherSources && !isLeftover && !ix.leavesOutObjects(name):
		return ""
	default:
		return name
	}
}

// leavesOutObjects reports whether the applier of a name may apply objects that its builds lack.
func (ix *Index) leavesOutObjects(name string) bool {
	for _, b := range ix.builds {
		if b.Applier != nil && b.Applier.Name == name && b.LeavesOut() {
			return true
		}
	}
	return false
}

// isAsApplied reports whether no person has changed an object since a tool has applied it.
func isAsApplied(object *spoke.Object) bool {
	return object.FromGit() || slices.Contains([]string{"", "helm-controller", "kube-controller-manager"}, object.Manager) && object.LastScale == nil
}

// checkNewDocument refuses a first document for an object that an applier may apply from somewhere else.
func (f Folder) checkNewDocument(live *LiveObject) error {
	if name := f.appliedFromElsewhere(live); name != "" {
		return refusal(v1alpha1.WriteBoundaryRefusedReason,
			"%s applies it from something that Tideway does not render in this folder: make the change there, or leave the object out of the WatchRule", name)
	}
	if name := spoke.ApplierOf(live.Object); !f.KeepsRecords && name != "" && f.Index.factsOf(name).role == roleUnreadable {
		return refuseUnreadable(name)
	}
	return nil
}

// checkApplier reports whether an edit is wanted, given what applies its object. It refuses an edit that would be a guess.
func (p *planBuilder) checkApplier(edit *pendingEdit) (wanted bool, _ error) {
	ix := p.Index
	if p.KeepsRecords {
		return true, nil
	}
	name := spoke.ApplierOf(edit.Object)
	if edit.Operation != spoke.Delete && ix.mayBeFromEarlierApplier(name, edit.LiveObject) {
		return false, nil
	}
	if edit.doc == nil {
		return true, nil
	}
	facts := ix.factsOf(name)
	switch {
	case name == "", facts.role == roleRendered && edit.doc.isApplied():
		return true, nil
	case facts.role == roleUnreadable:
		return false, refuseUnreadable(name)
	case edit.Operation == spoke.Delete && ix.formerAppliers.Has(name):
		// The applier has pruned the object, because the applier has changed or has been deleted.
		return false, nil
	case facts.role == roleUnrenderable:
		return false, refusal(v1alpha1.RenderDoesNotMatchLiveReason,
			"%s applies it, and cannot be rendered because %s: make the change in Git", name, facts.why)
	case facts.role == roleAbsent || !ix.selection.isApplied:
		return true, nil
	case edit.Operation == spoke.Delete:
		return false, nil
	default:
		return false, refusal(v1alpha1.WriteBoundaryRefusedReason,
			"%s applies it, but not from %s: make the change in what that object applies", name, edit.doc.FileLine)
	}
}

// mayBeFromEarlierApplier reports whether the applier of a name has written an object's state so soon after the applier has
// changed that it may still have used its earlier options.
func (ix *Index) mayBeFromEarlierApplier(name string, live *LiveObject) bool {
	changedAt, hasChanged := ix.appliers.ChangedAt[name]
	return hasChanged && ix.formerAppliers.Has(name) && live.Object.FromGit() && !live.SeenAt.IsZero() && live.SeenAt.Sub(changedAt) < applierLag
}

// mayInferDelete reports whether a missing object says anything about a document. It does not if the document
// may be applied under another name, or if the folder is applied without the document.
func (ix *Index) mayInferDelete(doc *indexedDocument) bool {
	if doc.isApplied() {
		return true
	}
	return doc.marked || !ix.selection.hasUnreadable && !ix.appliers.Unknown && len(ix.selection.rendered) == 0
}

// checkOtherAppliers refuses an attempt that would break the build of an applier that the repository defines, or would change
// more there than it changes for this cluster.
func (p *planBuilder) checkOtherAppliers(attempt editAttempt) error {
	ix := p.Index
	if len(ix.selection.rendered) == 0 || len(attempt.files) == 0 {
		return nil
	}
	others, err := p.otherAppliersReading(attempt)
	if err != nil || len(others) == 0 {
		return err
	}
	allowed := sets.New[changedField]()
	for key, after := range attempt.builds {
		allowed = allowed.Union(changedFields(p.acceptedBuild(key), after))
	}
	for _, other := range others {
		key := other.key()
		before, err := ix.renderFor(p.Repo, key, other.Applier, kustomize.NoVeto)
		if err != nil {
			return err
		}
		after, err := ix.renderFor(attempt.repo, key, other.Applier, kustomize.NoVeto)
		if err != nil {
			return err
		}
		ix.overlayInputs = append(ix.overlayInputs, other.Declared)
		if before.Failed {
			continue
		}
		if after.Failed {
			return refusal(v1alpha1.WriteBoundaryRefusedReason,
				"the edit would break the build of %s in %s: make the change in Git, together with that object", other.Name, other.Declared)
		}
		for field := range changedFields(before, after) {
			if !allowed.Has(field) {
				return refusal(v1alpha1.WriteBoundaryRefusedReason,
					"the edit would change more than this for %s in %s: make the change in Git", other.Name, other.Declared)
			}
		}
	}
	return nil
}

// otherAppliersReading returns the repository's appliers that may read a file of an attempt, and that render differently from
// the cluster's own appliers.
func (p *planBuilder) otherAppliersReading(attempt editAttempt) (others []declaredApplier, _ error) {
	ix := p.Index
	changed, err := ix.declared.update(p.Repo, &ix.cache, ix.appliers)
	if err != nil {
		return nil, err
	}
	// The next Update would not learn of that change.
	ix.appliersChanged = ix.appliersChanged || changed && ix.selection.usesDeclared
	for _, file := range attempt.files {
		using := ix.graph.DirsUsing(file.Path)
		for _, d := range ix.declared.appliers {
			if reaches(&ix.graph, d.Applier, file.Path, using) && !slices.Contains(others, d) && !ix.rendersAlike(d.Applier) &&
				kustomize.WhyUnrenderable(p.Repo, d.Applier) == "" {
				others = append(others, d)
			}
		}
	}
	return others, nil
}

func (ix *Index) rendersAlike(other *spoke.Applier) bool {
	for _, a := range ix.selection.rendered {
		if kustomize.RenderAlike(a, other) {
			return true
		}
	}
	return false
}

// changedField is a field of a source document, without the indexes of lists. Its pointer is "" for a whole object.
type changedField struct {
	document writtenDocument
	pointer  string
}

// changedFields returns the fields in which two builds of one root differ.
func changedFields(before, after *kustomize.Build) sets.Set[changedField] {
	changed := sets.New[changedField]()
	if before == after {
		return changed
	}
	withoutHashes := func(b *kustomize.Build) map[manifest.Identity]*kustomize.RenderedObject {
		objects := map[manifest.Identity]*kustomize.RenderedObject{}
		for id, o := range b.Objects {
			id.Name = cmp.Or(o.NameBeforeHash, id.Name)
			objects[id] = o
		}
		return objects
	}
	was, is := withoutHashes(before), withoutHashes(after)
	for id := range sets.KeySet(was).Union(sets.KeySet(is)) {
		o := cmp.Or(was[id], is[id])
		source := writtenDocument{o.File, o.Source}
		switch {
		case was[id] == nil || is[id] == nil:
			changed.Insert(changedField{document: source})
		case !slices.Equal(was[id].JSON, is[id].JSON):
			for _, pointer := range differingPointers("", was[id].Fields(), is[id].Fields()) {
				changed.Insert(changedField{document: source, pointer: pointer})
			}
		}
	}
	return changed
}

// differingPointers returns the pointers to the scalars that two values do not have in common, without the indexes of lists.
func differingPointers(pointer string, a, b manifest.Value) (pointers []string) {
	if manifest.Equal(a, b) {
		return nil
	}
	mapA, _ := a.(manifest.Fields)
	mapB, _ := b.(manifest.Fields)
	for key := range sets.KeySet(mapA).Union(sets.KeySet(mapB)) {
		pointers = append(pointers, differingPointers(manifest.ChildPointer(pointer, key), mapA[key], mapB[key])...)
	}
	listA, _ := a.(manifest.List)
	listB, _ := b.(manifest.List)
	// Another applier may have added items, so equal items are paired first, wherever they are.
	isIn := func(list manifest.List) func(manifest.Value) bool {
		return func(item manifest.Value) bool {
			return slices.ContainsFunc(list, func(other manifest.Value) bool { return manifest.Equal(item, other) })
		}
	}
	onlyA, onlyB := slices.DeleteFunc(slices.Clone(listA), isIn(listB)), slices.DeleteFunc(slices.Clone(listB), isIn(listA))
	for i := range max(len(onlyA), len(onlyB)) {
		pointers = append(pointers, differingPointers(pointer, manifest.At(onlyA, i), manifest.At(onlyB, i))...)
	}
	if len(pointers) == 0 {
		return []string{pointer}
	}
	return pointers
}

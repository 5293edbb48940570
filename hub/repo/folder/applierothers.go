package folder

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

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

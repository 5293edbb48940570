package folder

import (
	"maps"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// updateBuilds renders the appliers and the roots that are new or whose inputs have changed, and drops the builds of
// appliers and roots that are gone. dir is the folder. stale holds the folder's changed paths, and updateBuilds adds the paths
// that have become or ceased to be inputs of kustomize.
// Without wasConsistent, nothing from the last Update is trusted. rescan says that the folder's filter may have changed.
func (ix *Index) updateBuilds(repo, dir git.Dir, stale sets.Set[string], wasConsistent, rescan bool) error {
	if rescan || stale.Has(path.Join(ix.path, MarkerFile)) {
		// The caller reports a marker that cannot be read.
		marker, _ := ReadMarker(dir)
		ix.appliersChanged = ix.appliersChanged || marker.HasRecords != ix.hasRecords
		ix.hasRecords = marker.HasRecords
	}
	reselect, err := ix.needsApplierSelection(repo, len(stale) > 0)
	if err != nil {
		return err
	}
	if !ix.followsGraph() && !slices.ContainsFunc(stale.UnsortedList(), kustomize.IsKustomizationFile) {
		if reselect {
			return ix.selectAppliers(repo)
		}
		return nil
	}
	if !wasConsistent {
		ix.graph = kustomize.Graph{}
	}
	changedPaths, kustomizationChanged, err := ix.graph.Update(repo, &ix.cache)
	if err != nil {
		return err
	}
	u := buildUpdate{Index: ix, repo: repo, changedPaths: changedPaths, trustsBuilds: wasConsistent}
	u.trustsDocuments = !kustomizationChanged && !rescan
	if !u.trustsDocuments {
		hadAny := len(ix.kustomizations) > 0
		ix.kustomizations = slices.DeleteFunc(ix.graph.All(), func(k *kustomize.Kustomization) bool { return !ix.includes(k.File) })
		ix.reachable = ix.graph.Reachable(ix.kustomizations...)
		u.changed = hadAny || len(ix.kustomizations)+len(ix.builds) > 0
	}
	if reselect || !u.trustsDocuments {
		if err := ix.selectAppliers(repo); err != nil {
			return err
		}
	}
	if err := u.run(reselect); err != nil {
		return err
	}
	if u.changed {
		before := ix.inputs
		ix.updateInputs()
		maps.Copy(stale, before.SymmetricDifference(ix.inputs))
		ix.rebuilt = true
	}
	return nil
}

// followsGraph reports whether Update keeps the graph up to date.
func (ix *Index) followsGraph() bool {
	return len(ix.kustomizations)+len(ix.builds) > 0 || ix.mayHaveAppliers()
}

// buildUpdate holds the state of one call of updateBuilds.
type buildUpdate struct {
	*Index
	repo         git.Dir
	changedPaths []string
	// trustsBuilds is true if a build is up to date unless it depends on one of changedPaths.
	trustsBuilds bool
	// trustsDocuments is true if the same objects of a build belong to the folder as before.
	trustsDocuments bool
	// changed is true if the kustomizations or the builds have changed.
	changed bool
}

// run brings the builds up to date. The appliers come first, because the roots that they include need no builds of their own.
func (u *buildUpdate) run(appliersChanged bool) error {
	for key, a := range u.selection.rendered {
		if err := u.updateBuild(key, a); err != nil {
			return err
		}
	}
	roots := sets.New[string]()
	if u.changed || appliersChanged {
		roots = u.unappliedRoots()
	} else {
		for key, b := range u.builds {
			if b.Applier == nil {
				roots.Insert(key)
			}
		}
	}
	for key, old := range u.builds {
		if !roots.Has(key) && u.selection.rendered[key] == nil {
			u.replaceDocuments(old.documents, nil)
			delete(u.builds, key)
			delete(u.lastRendered, key)
			delete(u.renderers, key)
			u.changed = true
		}
	}
	for root := range roots {
		if err := u.updateBuild(root, nil); err != nil {
			return err
		}
	}
	if !u.changed && !appliersChanged {
		return nil
	}
	return u.followDocuments()
}

// maxApplierDepth is how many levels of appliers below each other follow their documents in one Update.
const maxApplierDepth = 8

// followDocuments renders those appliers again whose documents have other options than their builds. That can change the
// documents of further appliers.
func (u *buildUpdate) followDocuments() error {
	for range maxApplierDepth {
		settled := true
		for _, key := range slices.Sorted(maps.Keys(u.selection.selected)) {
			followed := u.followDocument(u.selection.selected[key])
			if manifest.Equal(followed.Spec, u.selection.rendered[key].Spec) {
				continue
			}
			settled = false
			u.selection.rendered[key] = followed
			if err := u.updateBuild(key, followed); err != nil {
				return err
			}
		}
		if settled {
			break
		}
	}
	return nil
}

// updateBuild brings the build of an applier up to date or, if a is nil, the build of the root whose file is key.
func (u *buildUpdate) updateBuild(key string, a *spoke.Applier) error {
	old, built := u.builds[key]
	if built && u.trustsBuilds && old.Applier == a && !slices.ContainsFunc(u.changedPaths, old.DependsOn) && (a == nil || u.trustsDocuments) {
		return nil
	}
	b, err := u.renderFor(u.repo, key, a, kustomize.NoVeto)
	if err != nil {
		return err
	}
	docs := slices.DeleteFunc(indexBuild(b), func(doc *indexedDocument) bool { return !u.belongsToFolder(doc) })
	u.builds[key] = indexedBuild{Build: b, documents: docs}
	u.replaceDocuments(old.documents, docs)
	u.changed = true
	return nil
}

// belongsToFolder reports whether a rendered object counts as one of the folder's. An applier may apply much else besides.
func (ix *Index) belongsToFolder(doc *indexedDocument) bool {
	root := doc.build.Root
	isListed := ix.reachable.Has(doc.File) || ix.reachable.Has(path.Dir(doc.File))
	switch {
	case !doc.isApplied(), ix.includes(doc.File), isListed:
		return true
	case root.Generated && ix.excludes(doc.File):
		return false
	default:
		return isWithin(root.Dir(), ix.path)
	}
}

// unappliedRoots returns the files of the folder's roots, except for the roots that the build of an applier includes.
func (ix *Index) unappliedRoots() sets.Set[string] {
	roots := sets.New[string]()
	for _, k := range ix.graph.Roots(ix.kustomizations) {
		roots.Insert(k.File)
	}
	for key := range ix.selection.rendered {
		b := ix.builds[key]
		roots.Delete(b.Root.File)
		for _, layer := range b.Layers {
			roots.Delete(layer.File)
		}
	}
	return roots
}

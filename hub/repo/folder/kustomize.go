package folder

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/spoke"
)

// kustomizeIndex is the part of an Index that tracks kustomizations. Index.Update skips it for a folder that has none.
type kustomizeIndex struct {
	// graph covers the whole repository, so that it also shows which files are shared with overlays outside the folder.
	graph kustomize.Graph
	// kustomizations are the kustomizations inside the folder that its filter does not exclude.
	kustomizations []*kustomize.Kustomization
	// reachable are the paths that those kustomizations refer to.
	reachable sets.Set[string]
	// builds holds the build of each applier of the folder, and of each root among those kustomizations that no applier includes,
	// by the build's Key.
	builds map[string]indexedBuild
	// inputs are the kustomizations and the paths that they use. The files among them are not indexed as plain documents.
	inputs sets.Set[string]
	// overlayInputs holds the paths of the overlays outside the folder that plans have rendered since the last Checkpoint.
	overlayInputs []string
	// unparsableDirs are the directories whose kustomization does not parse. Every file in them might be an input.
	unparsableDirs []string
	// lastRendered holds the most recent build of each root, including builds of edits that a plan has only tried.
	// Once those edits are committed, the next Update finds its build here and need not run kustomize again.
	lastRendered map[string]*kustomize.Build
	// renderers holds the renderer of each root in lastRendered.
	renderers map[string]*kustomize.Renderer
	// rebuilt is true if the kustomizations or their builds may have changed since Index.Checkpoint.
	rebuilt bool
}

// indexedBuild is the build of a root, with the documents that it contributes to the index.
type indexedBuild struct {
	*kustomize.Build
	documents []*indexedDocument
}

func newKustomizeIndex() kustomizeIndex {
	return kustomizeIndex{
		builds: map[string]indexedBuild{}, lastRendered: map[string]*kustomize.Build{}, renderers: map[string]*kustomize.Renderer{},
	}
}

// updateBuilds renders the appliers and the roots that are new or whose inputs have changed, and drops those that are gone. dir is
// the folder. stale holds its changed paths, and updateBuilds adds the paths that have become or ceased to be inputs of kustomize.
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

// renderAgain returns what a build's root and applier render in repo.
func (ix *Index) renderAgain(repo git.Dir, b *kustomize.Build, veto kustomize.Veto) (*kustomize.Build, error) {
	return ix.renderFor(repo, b.Key, b.Applier, veto)
}

// render returns the build with a key in repo.
func (ix *Index) render(repo git.Dir, root string, veto kustomize.Veto) (*kustomize.Build, error) {
	return ix.renderFor(repo, root, ix.selection.rendered[root], veto)
}

// renderFor returns the build of an applier in repo or, if a is nil, the build of the root whose file is key.
// It runs kustomize only if no build that the index has is up to date.
func (ix *Index) renderFor(repo git.Dir, key string, a *spoke.Applier, veto kustomize.Veto) (b *kustomize.Build, err error) {
	for _, b := range []*kustomize.Build{ix.lastRendered[key], ix.builds[key].Build} {
		if b != nil && b.Applier == a && b.UpToDate(repo) {
			return b, nil
		}
	}
	if ix.renderers[key] == nil {
		ix.renderers[key] = kustomize.NewRenderer(key)
	}
	if a == nil {
		b, err = ix.renderers[key].Render(repo, &ix.cache, veto)
	} else {
		b, err = ix.renderers[key].RenderApplied(key, a, repo, &ix.cache, veto)
	}
	if err == nil {
		ix.lastRendered[key] = b
	}
	return b, err
}

// forgetRemovedRoots drops what has been rendered for roots whose files are gone, which includes overlays outside the folder,
// and for the appliers of other clusters.
func (ki *kustomizeIndex) forgetRemovedRoots(repo git.Dir) {
	for key := range ki.renderers {
		if _, isIndexed := ki.builds[key]; isIndexed {
			continue
		}
		name := key
		if b := ki.lastRendered[key]; b != nil && b.Applier != nil {
			name = b.Applier.Declared
		}
		if file, _ := repo.File(name); file.ID.IsZero() {
			delete(ki.renderers, key)
			delete(ki.lastRendered, key)
		}
	}
}

// updateInputs recomputes inputs and unparsableDirs.
func (ki *kustomizeIndex) updateInputs() {
	ki.inputs = ki.reachable.Clone()
	ki.unparsableDirs = nil
	for _, k := range ki.kustomizations {
		ki.inputs.Insert(k.File)
		if k.Problem != nil {
			ki.unparsableDirs = append(ki.unparsableDirs, k.Dir())
		}
	}
	for _, b := range ki.builds {
		for name := range b.Inputs() {
			ki.inputs.Insert(name)
		}
	}
}

func isUnder(name, dir string) bool { return dir == "." || strings.HasPrefix(name, dir+"/") }

// isKustomizeInput reports whether a kustomization of the folder uses a file, or may use it for all that Tideway can tell.
func (ki *kustomizeIndex) isKustomizeInput(name string) bool {
	return ki.inputs.Has(name) || slices.ContainsFunc(ki.unparsableDirs, func(dir string) bool { return isUnder(name, dir) })
}

// isResourceFile reports whether some build takes objects from a file, as opposed to patches or a generator's data.
func (ki *kustomizeIndex) isResourceFile(name string) bool {
	for _, b := range ki.builds {
		if slices.ContainsFunc(b.documents, func(doc *indexedDocument) bool { return doc.File == name && !doc.isGenerated() }) {
			return true
		}
	}
	return false
}

// sortedBuilds returns the builds, sorted by their keys, so that the builds of appliers come first.
func (ki *kustomizeIndex) sortedBuilds() (builds []*kustomize.Build) {
	for _, root := range slices.Sorted(maps.Keys(ki.builds)) {
		builds = append(builds, ki.builds[root].Build)
	}
	return builds
}

// kustomizationAbove returns the folder's kustomization in the nearest directory that contains a path, or nil if there is none.
func (ix *Index) kustomizationAbove(name string) *kustomize.Kustomization {
	for len(ix.kustomizations) > 0 && name != ix.path && name != "." {
		name = path.Dir(name)
		if k := ix.graph.InDir(name); k != nil && ix.includes(k.File) {
			return k
		}
	}
	return nil
}

// layersAbove returns the layers of a build that would transform a new document in the given file:
// the kustomization nearest to the file, every layer that includes that kustomization, and the root.
func (ix *Index) layersAbove(b *kustomize.Build, name string) []*kustomize.Kustomization {
	nearest := cmp.Or(ix.kustomizationAbove(name), b.Root)
	including := ix.graph.Including(nearest.Dir())
	return slices.DeleteFunc(slices.Clone(b.Layers), func(k *kustomize.Kustomization) bool {
		return k != b.Root && k.File != nearest.File && !including.Has(k.File)
	})
}

// soleRoot returns the root kustomization that new documents of a namespace are added to, or nil. Without appliers, the folder has to
// have exactly one root, and that root has to be able to render objects in the namespace.
func (ix *Index) soleRoot(namespace string) *kustomize.Kustomization {
	if len(ix.selection.rendered) > 0 {
		return ix.soleAppliedRoot(namespace)
	}
	if len(ix.builds) != 1 {
		return nil
	}
	for _, b := range ix.builds {
		if mayRenderInNamespace(b.Root, namespace) {
			return b.Root
		}
	}
	return nil
}

// soleAppliedRoot is soleRoot for a folder that has appliers. It prefers the appliers that put their objects into the namespace.
func (ix *Index) soleAppliedRoot(namespace string) *kustomize.Kustomization {
	var forNamespace, forAny []*kustomize.Build
	for key, a := range ix.selection.rendered {
		switch b := ix.builds[key].Build; {
		case namespace != "" && cmp.Or(b.Root.Namespace, a.DefaultNamespace) == namespace:
			forNamespace = append(forNamespace, b)
		case mayRenderInNamespace(b.Root, namespace):
			forAny = append(forAny, b)
		}
	}
	candidates := forNamespace
	if len(candidates) == 0 {
		candidates = forAny
	}
	if len(candidates) != 1 {
		return nil
	}
	b := candidates[0]
	if !isWithin(b.Root.Dir(), ix.path) {
		// The applier's own root is outside the folder, so the folder's outermost kustomization takes its place.
		roots := slices.DeleteFunc(ix.graph.Roots(ix.kustomizations), func(k *kustomize.Kustomization) bool { return !b.DependsOn(k.File) })
		if len(roots) != 1 {
			return nil
		}
		return roots[0]
	}
	if b.Root.Generated && b.DependsOn(path.Join(ix.path, cmp.Or(namespace, clusterDir), "resource", "name.yaml")) {
		// The applier takes a file from the default path.
		return nil
	}
	return b.Root
}

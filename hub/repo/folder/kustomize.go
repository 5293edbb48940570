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
)

// kustomizeIndex is the part of an Index that tracks kustomizations. Index.Update skips it for a folder that has none.
type kustomizeIndex struct {
	// graph covers the whole repository, so that it also shows which files are shared with overlays outside the folder.
	graph kustomize.Graph
	// kustomizations are the kustomizations inside the folder that its filter does not exclude.
	kustomizations []*kustomize.Kustomization
	// builds holds the build of each root among those kustomizations, keyed by the root's file.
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

// updateBuilds renders the roots that are new or whose inputs have changed, and drops the roots that are gone. stale holds the
// folder's changed paths, and updateBuilds adds the paths that have become or ceased to be inputs of kustomize.
// Without wasConsistent, nothing from the last Update is trusted. rescan says that the folder's filter may have changed.
func (ix *Index) updateBuilds(repo git.Dir, stale sets.Set[string], wasConsistent, rescan bool) error {
	if len(ix.kustomizations)+len(ix.builds) == 0 && !slices.ContainsFunc(stale.UnsortedList(), kustomize.IsKustomizationFile) {
		return nil
	}
	if !wasConsistent {
		ix.graph = kustomize.Graph{}
	}
	changedPaths, kustomizationChanged, err := ix.graph.Update(repo, &ix.cache)
	if err != nil {
		return err
	}
	changed := kustomizationChanged || rescan
	var roots []string
	if changed {
		roots = ix.updateRoots()
	} else {
		roots = slices.Collect(maps.Keys(ix.builds))
	}
	for _, root := range roots {
		old, built := ix.builds[root]
		if built && wasConsistent && !slices.ContainsFunc(changedPaths, old.DependsOn) {
			continue
		}
		b, err := ix.render(repo, root, kustomize.NoVeto)
		if err != nil {
			return err
		}
		docs := indexBuild(b)
		ix.builds[root] = indexedBuild{Build: b, documents: docs}
		ix.replaceDocuments(old.documents, docs)
		changed = true
	}
	if changed {
		before := ix.inputs
		ix.updateInputs()
		maps.Copy(stale, before.SymmetricDifference(ix.inputs))
		ix.rebuilt = true
	}
	return nil
}

// updateRoots takes the folder's kustomizations from the graph, and drops the builds of kustomizations that are no longer roots.
// It returns the files of the roots.
func (ix *Index) updateRoots() (roots []string) {
	ix.kustomizations = slices.DeleteFunc(ix.graph.All(), func(k *kustomize.Kustomization) bool { return !ix.includes(k.File) })
	for _, k := range ix.graph.Roots(ix.kustomizations) {
		roots = append(roots, k.File)
	}
	for root, old := range ix.builds {
		if !slices.Contains(roots, root) {
			ix.replaceDocuments(old.documents, nil)
			delete(ix.builds, root)
			delete(ix.lastRendered, root)
			delete(ix.renderers, root)
		}
	}
	return roots
}

// render returns the build of a root in repo. It runs kustomize only if no build that the index has is up to date.
func (ix *Index) render(repo git.Dir, root string, veto kustomize.Veto) (*kustomize.Build, error) {
	for _, b := range []*kustomize.Build{ix.lastRendered[root], ix.builds[root].Build} {
		if b != nil && b.UpToDate(repo) {
			return b, nil
		}
	}
	if ix.renderers[root] == nil {
		ix.renderers[root] = kustomize.NewRenderer(root)
	}
	b, err := ix.renderers[root].Render(repo, &ix.cache, veto)
	if err == nil {
		ix.lastRendered[root] = b
	}
	return b, err
}

// forgetRemovedRoots drops what has been rendered for roots whose files are gone. That includes overlays outside the folder.
func (ki *kustomizeIndex) forgetRemovedRoots(repo git.Dir) {
	for root := range ki.renderers {
		if file, _ := repo.File(root); file.ID.IsZero() {
			delete(ki.renderers, root)
			delete(ki.lastRendered, root)
		}
	}
}

// updateInputs recomputes inputs and unparsableDirs.
func (ki *kustomizeIndex) updateInputs() {
	ki.inputs = ki.graph.Reachable(ki.kustomizations...)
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

// sortedBuilds returns the builds, sorted by the paths of their roots.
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

// soleRoot returns the root kustomization that new documents of a namespace are added to.
// It returns nil unless the folder has exactly one root, and that root can render objects in the namespace.
func (ki *kustomizeIndex) soleRoot(namespace string) *kustomize.Kustomization {
	if len(ki.builds) != 1 {
		return nil
	}
	for _, b := range ki.builds {
		if mayRenderInNamespace(b.Root, namespace) {
			return b.Root
		}
	}
	return nil
}

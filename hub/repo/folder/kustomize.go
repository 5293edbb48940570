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

// renderAgain returns what a build's root and applier render in repo.
func (ix *Index) renderAgain(repo git.Dir, b *kustomize.Build, veto kustomize.Veto) (*kustomize.Build, error) {
	return ix.renderFor(repo, b.Key, b.Applier, veto)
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
		case len(a.SeparateBases) > 0 && len(ix.builds[key].documents) == 0:
			// Everything that the applier takes from the folder is in the builds of those bases.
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

package kustomize

import (
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
)

// Graph records which files and directories each kustomization of a repository refers to, without rendering anything.
// The zero value is the graph of an empty repository.
type Graph struct {
	// listing is the state of the repository at the last Update.
	listing git.DirListing
	// byFile holds the kustomizations by their paths.
	byFile map[string]*Kustomization
	// referrers holds, for each file or directory, the kustomizations that refer to it directly.
	referrers map[string][]*Kustomization
}

// Update brings the graph up to date with repo. It returns the paths of the files that have changed since the last
// Update, and whether any of those files is named like a kustomization. The first Update returns no paths.
func (g *Graph) Update(repo git.Dir, cache *document.ParseCache) (changedPaths []string, kustomizationChanged bool, _ error) {
	if g.byFile == nil {
		g.byFile = map[string]*Kustomization{}
	}
	first := g.listing == git.DirListing{}
	for file := range repo.ChangedSince(g.listing) {
		if !first {
			changedPaths = append(changedPaths, file.Path)
		}
		if !IsKustomizationFile(file.Path) {
			continue
		}
		kustomizationChanged = true
		delete(g.byFile, file.Path)
		if file.ID.IsZero() {
			continue
		}
		k, err := loadKustomization(repo, cache, file)
		if err != nil {
			return nil, false, err
		}
		if k != nil {
			g.byFile[file.Path] = k
		}
	}
	g.listing = repo.Listing()
	if kustomizationChanged {
		g.referrers = map[string][]*Kustomization{}
		for _, k := range g.All() {
			for _, referenced := range k.referencedPaths() {
				g.referrers[referenced] = append(g.referrers[referenced], k)
			}
		}
	}
	return changedPaths, kustomizationChanged, nil
}

// All returns the kustomizations, sorted by path.
func (g *Graph) All() []*Kustomization {
	return slices.SortedFunc(maps.Values(g.byFile), func(a, b *Kustomization) int { return strings.Compare(a.File, b.File) })
}

// InDir returns the kustomization of a directory, or nil if the directory has none.
func (g *Graph) InDir(dir string) *Kustomization {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if k, ok := g.byFile[path.Join(dir, name)]; ok {
			return k
		}
	}
	return nil
}

// Reachable returns the files and directories that the given kustomizations refer to, directly or through other kustomizations.
func (g *Graph) Reachable(from ...*Kustomization) sets.Set[string] {
	reached := sets.New[string]()
	queue := slices.Clone(from)
	for i := 0; i < len(queue); i++ {
		for _, referenced := range queue[i].referencedPaths() {
			if k := g.InDir(referenced); k != nil && !reached.Has(referenced) {
				queue = append(queue, k)
			}
			reached.Insert(referenced)
		}
	}
	return reached
}

// Roots returns the candidates that are applied as they are: they are not components, and no other candidate includes them.
// Every member of a cycle that no root includes counts as a root, so that its build fails and the cycle is reported.
func (g *Graph) Roots(candidates []*Kustomization) []*Kustomization {
	included := g.Reachable(candidates...)
	outermost := slices.DeleteFunc(slices.Clone(candidates), func(k *Kustomization) bool { return included.Has(k.Dir()) })
	covered := g.Reachable(outermost...)
	return slices.DeleteFunc(slices.Clone(candidates), func(k *Kustomization) bool {
		// A directory with several kustomization files is built only once.
		return k.Kind == types.ComponentKind || covered.Has(k.Dir()) || g.InDir(k.Dir()) != k
	})
}

// SharedWith tells whether editing a file for a root would change other overlays too. It returns their
// directories as text for a message, or "" if the edit is safe. A single overlay that includes the root is taken for
// the same deployment and does not count, whereas two such overlays do.
func (g *Graph) SharedWith(root *Kustomization, file string) string {
	// A generated root is not in the graph, so the directories that it lists take its place.
	own := []string{root.Dir()}
	if root.Generated {
		own = append(own, slices.DeleteFunc(root.referencedPaths(), func(name string) bool { return g.InDir(name) == nil })...)
	}
	if IsKustomizationFile(file) {
		file = path.Dir(file)
	}
	if others := g.outermostUsers(file, own...); len(others) > 0 {
		return others[0]
	}
	if wrappers := g.outermostUsers(root.Dir()); len(wrappers) > 1 {
		return wrappers[0] + " and " + wrappers[1]
	}
	return ""
}

// RootsUsing returns the outermost kustomizations that include a file or a directory, directly or not, sorted by directory.
func (g *Graph) RootsUsing(name string) (roots []*Kustomization) {
	for _, dir := range g.outermostUsers(name) {
		roots = append(roots, g.InDir(dir))
	}
	return roots
}

// Including returns the files of the kustomizations that refer to a path, directly or through other kustomizations.
func (g *Graph) Including(name string) sets.Set[string] {
	files := sets.New[string]()
	queue := []string{name}
	for i := 0; i < len(queue); i++ {
		for _, referrer := range g.referrers[queue[i]] {
			if !files.Has(referrer.File) {
				files.Insert(referrer.File)
				queue = append(queue, referrer.Dir())
			}
		}
	}
	return files
}

// DirsUsing returns the directories of the kustomizations that lie at or below a path, or that refer to anything there,
// directly or through other kustomizations.
func (g *Graph) DirsUsing(name string) sets.Set[string] {
	isWithin := func(other string) bool { return name == "." || other == name || strings.HasPrefix(other, name+"/") }
	dirs := sets.New[string]()
	var queue []string
	for referenced := range g.referrers {
		if isWithin(referenced) {
			queue = append(queue, referenced)
		}
	}
	for file, k := range g.byFile {
		if isWithin(file) {
			dirs.Insert(k.Dir())
			queue = append(queue, k.Dir())
		}
	}
	for i := 0; i < len(queue); i++ {
		for _, referrer := range g.referrers[queue[i]] {
			if !dirs.Has(referrer.Dir()) {
				dirs.Insert(referrer.Dir())
				queue = append(queue, referrer.Dir())
			}
		}
	}
	return dirs
}

// outermostUsers returns the sorted directories of the outermost kustomizations that include the path start.
// It follows no reference through the directories in skip, and leaves out components that nothing includes.
func (g *Graph) outermostUsers(start string, skip ...string) []string {
	seen := sets.New(skip...)
	outermost := sets.New[string]()
	queue := []string{start}
	for i := 0; i < len(queue); i++ {
		at := queue[i]
		if seen.Has(at) {
			continue
		}
		seen.Insert(at)
		if at != start && len(g.referrers[at]) == 0 && g.InDir(at).Kind != types.ComponentKind {
			outermost.Insert(at)
		}
		for _, referrer := range g.referrers[at] {
			queue = append(queue, referrer.Dir())
		}
	}
	return sets.List(outermost)
}

// BasesOutsideRepository returns the resources and components above the repository's root that the kustomizations
// under dir need, directly or not. Each path starts with "../".
func (g *Graph) BasesOutsideRepository(dir string) (bases []string) {
	underDir := slices.DeleteFunc(g.All(), func(k *Kustomization) bool { return dir != "." && !strings.HasPrefix(k.File, dir+"/") })
	reached := g.Reachable(underDir...)
	for _, k := range g.All() {
		if !reached.Has(k.Dir()) && !slices.Contains(underDir, k) {
			continue
		}
		for _, reference := range slices.Concat(k.Resources, k.Components) {
			if resolved, _ := k.resolve(reference); strings.HasPrefix(resolved, "../") {
				bases = append(bases, resolved)
			}
		}
	}
	return bases
}

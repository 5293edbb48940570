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

// Graph is which kustomization of a repository names what. The zero Graph is that of an empty repository.
type Graph struct {
	listing git.Listing
	files   map[string]*Kustomization
	// users are the kustomizations that name a path.
	users map[string][]*Kustomization
}

// Update makes it the graph of repo. It returns the paths that differ, and whether any is a kustomization's.
func (g *Graph) Update(repo git.Dir, reader *document.ParseCache) (paths []string, changed bool, err error) {
	if g.files == nil {
		g.files = map[string]*Kustomization{}
	}
	first := g.listing == git.Listing{}
	for file := range repo.Since(g.listing) {
		if !first {
			paths = append(paths, file.Path)
		}
		if !IsKustomizationFile(file.Path) {
			continue
		}
		changed = true
		delete(g.files, file.Path)
		if file.ID.IsZero() {
			continue
		}
		if k, err := load(repo, reader, file); err != nil {
			return nil, false, err
		} else if k != nil {
			g.files[file.Path] = k
		}
	}
	g.listing = repo.Listing()
	if changed {
		g.users = map[string][]*Kustomization{}
		for _, k := range g.All() {
			for _, reference := range k.references() {
				g.users[reference] = append(g.users[reference], k)
			}
		}
	}
	return paths, changed, nil
}

// All returns the kustomizations, sorted by path.
func (g *Graph) All() []*Kustomization {
	return slices.SortedFunc(maps.Values(g.files), func(a, b *Kustomization) int { return strings.Compare(a.File, b.File) })
}

// Has reports whether a file is a kustomization.
func (g *Graph) Has(file string) bool { return g.files[file] != nil }

// InDir returns the kustomization of a directory, or nil.
func (g *Graph) InDir(dir string) *Kustomization {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if k, ok := g.files[path.Join(dir, name)]; ok {
			return k
		}
	}
	return nil
}

// Reachable returns the paths that some kustomizations name, directly or not.
func (g *Graph) Reachable(from ...*Kustomization) sets.Set[string] {
	reached := sets.New[string]()
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		for _, reference := range queue[0].references() {
			if k := g.InDir(reference); k != nil && !reached.Has(reference) {
				queue = append(queue, k)
			}
			reached.Insert(reference)
		}
	}
	return reached
}

// Roots returns those of some kustomizations that are applied as they are: no components, and not part of another.
// Of a cycle, each is one, so that it is reported.
func (g *Graph) Roots(among []*Kustomization) []*Kustomization {
	reached := g.Reachable(among...)
	roots := slices.DeleteFunc(slices.Clone(among), func(k *Kustomization) bool { return reached.Has(k.Dir()) })
	covered := g.Reachable(roots...)
	return slices.DeleteFunc(slices.Clone(among), func(k *Kustomization) bool {
		return k.Kind == types.ComponentKind || covered.Has(k.Dir()) || g.InDir(k.Dir()) != k
	})
}

// SharedWith returns another overlay that an edit to a file for the sake of root would change too, or "".
// One overlay that wraps root is no other, but two are.
func (g *Graph) SharedWith(root, file string) string {
	if IsKustomizationFile(file) {
		file = path.Dir(file)
	}
	if others := g.tops(file, root); len(others) > 0 {
		return others[0]
	}
	if wrappers := g.tops(root, ""); len(wrappers) > 1 {
		return wrappers[0] + " and " + wrappers[1]
	}
	return ""
}

// RootsUsing returns the outermost kustomizations that reach a path, sorted.
func (g *Graph) RootsUsing(name string) (users []*Kustomization) {
	for _, dir := range g.tops(name, "") {
		users = append(users, g.InDir(dir))
	}
	return users
}

// tops returns the directories of the outermost kustomizations that reach a path other than through skip.
func (g *Graph) tops(start, skip string) []string {
	seen, tops := sets.New(skip), sets.New[string]()
	for queue := []string{start}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if seen.Has(at) {
			continue
		}
		seen.Insert(at)
		if k := g.InDir(at); len(g.users[at]) == 0 && at != start && k.Kind != types.ComponentKind {
			tops.Insert(at)
		}
		for _, user := range g.users[at] {
			queue = append(queue, user.Dir())
		}
	}
	return sets.List(tops)
}

// BasesOutsideRepository returns the bases above the repository's root that the kustomizations under a directory need.
func (g *Graph) BasesOutsideRepository(dir string) (bases []string) {
	own := slices.DeleteFunc(g.All(), func(k *Kustomization) bool { return dir != "." && !strings.HasPrefix(k.File, dir+"/") })
	reached := g.Reachable(own...)
	for _, k := range g.All() {
		for _, reference := range slices.Concat(k.Resources, k.Components) {
			if resolved, _ := k.resolve(reference); strings.HasPrefix(resolved, "../") && (reached.Has(k.Dir()) || slices.Contains(own, k)) {
				bases = append(bases, resolved)
			}
		}
	}
	return bases
}

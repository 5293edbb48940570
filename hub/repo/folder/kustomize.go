package folder

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
	"tideway.dev/tideway/internal/problem"
)

// kustomizeIndex is the part of an Index that is about kustomize. A folder without a kustomization pays nothing for it.
type kustomizeIndex struct {
	// graph covers the whole repository, to know which files other overlays share.
	graph kustomize.Graph
	// own are the folder's kustomizations, and builds what the roots among them render, by their files.
	own    []*kustomize.Kustomization
	builds map[string]indexedBuild
	// fed are the files that are no plain documents, and unreadable the directories where that cannot be told.
	fed        sets.Set[string]
	unreadable []string
	// lastRendered is the latest build of each root that a plan has rendered. The next move is likely to need it.
	lastRendered map[string]*kustomize.Build
	rebuilt      bool
}

type indexedBuild struct {
	*kustomize.Build
	descriptions []*indexedDocument
}

func newOverlays() kustomizeIndex {
	return kustomizeIndex{builds: map[string]indexedBuild{}, lastRendered: map[string]*kustomize.Build{}}
}

// moveOverlays renders the roots that a change reaches, and adds to paths the files whose role may have changed.
func (ix *Index) moveOverlays(repo git.Dir, paths sets.Set[string], settled, rescan bool) error {
	if len(ix.own)+len(ix.builds) == 0 && !slices.ContainsFunc(paths.UnsortedList(), kustomize.IsKustomizationFile) {
		return nil
	}
	if !settled {
		ix.graph = kustomize.Graph{}
	}
	differing, changed, err := ix.graph.Update(repo, &ix.reader)
	if err != nil {
		return err
	}
	roots := slices.Collect(maps.Keys(ix.builds))
	changed = changed || rescan
	if changed {
		ix.own, roots = slices.DeleteFunc(ix.graph.All(), func(k *kustomize.Kustomization) bool { return !ix.visible(k.File) }), nil
		for _, k := range ix.graph.Roots(ix.own) {
			roots = append(roots, k.File)
		}
	}
	for root, old := range ix.builds {
		if changed && !slices.Contains(roots, root) {
			ix.replace(old.descriptions, nil)
			delete(ix.builds, root)
			delete(ix.lastRendered, root)
		}
	}
	for _, root := range roots {
		if old, ok := ix.builds[root]; !ok || !settled || slices.ContainsFunc(differing, old.DependsOn) {
			b, err := ix.render(repo, root)
			if err != nil {
				return err
			}
			ix.builds[root], changed = indexedBuild{Build: b, descriptions: describeBuild(b)}, true
			ix.replace(old.descriptions, ix.builds[root].descriptions)
		}
	}
	if changed {
		before := ix.fed
		ix.findInputs()
		maps.Copy(paths, before.SymmetricDifference(ix.fed))
		ix.rebuilt = true
	}
	return nil
}

// render returns what a root renders in repo, without running kustomize if that is known.
func (ix *Index) render(repo git.Dir, root string) (*kustomize.Build, error) {
	for _, b := range []*kustomize.Build{ix.lastRendered[root], ix.builds[root].Build} {
		if b != nil && b.UpToDate(repo) {
			return b, nil
		}
	}
	b, err := kustomize.Render(repo, &ix.reader, root)
	ix.lastRendered[root] = b
	return b, err
}

func (ix *Index) findInputs() {
	ix.fed, ix.unreadable = ix.graph.Reachable(ix.own...), nil
	for _, k := range ix.own {
		ix.fed.Insert(k.File)
		if k.Problem != nil {
			ix.unreadable = append(ix.unreadable, k.Dir())
		}
	}
	for _, b := range ix.builds {
		ix.fed.Insert(slices.Collect(b.Inputs())...)
	}
}

func isUnder(name, dir string) bool { return dir == "." || strings.HasPrefix(name, dir+"/") }

func (o *kustomizeIndex) feedsKustomize(name string) bool {
	return o.fed.Has(name) || slices.ContainsFunc(o.unreadable, func(dir string) bool { return isUnder(name, dir) })
}

// above returns the folder's kustomization that is nearest above a path, or nil.
func (ix *Index) above(name string) *kustomize.Kustomization {
	for len(ix.own) > 0 && name != ix.path && name != "." {
		name = path.Dir(name)
		if k := ix.graph.InDir(name); k != nil && ix.visible(k.File) {
			return k
		}
	}
	return nil
}

// sortedBuilds returns the builds in the order of their roots.
func (o *kustomizeIndex) sortedBuilds() (builds []*kustomize.Build) {
	for _, root := range slices.Sorted(maps.Keys(o.builds)) {
		builds = append(builds, o.builds[root].Build)
	}
	return builds
}

// writable says why a file must not be changed for the sake of a build, which is nil for a plain document.
func (ix *Index) writable(name string, b *kustomize.Build) error {
	relative, inside := ix.inside(name)
	if !inside {
		return problem.New(v1alpha1.WriteBoundaryRefusedReason, "%s is outside the target's path", name)
	}
	switch why := ix.screen.hides(relative); {
	case why == hiddenByPattern:
		return problem.New(v1alpha1.IgnoreShadowsManagedPathReason, "%s hides %s: change the pattern, or spec.placement", ignoreFile, name)
	case why != "":
		return problem.New(v1alpha1.WriteBoundaryRefusedReason, "%s cannot be written, because %s", name, why)
	case b == nil:
		return nil
	}
	if others := ix.graph.SharedWith(b.Root.Dir(), name); others != "" {
		return problem.New(v1alpha1.WriteBoundaryRefusedReason, "%s is shared with %s", name, others)
	}
	return nil
}

// isResource reports whether some build takes objects from a file.
func (o *kustomizeIndex) isResource(name string) bool {
	for _, b := range o.builds {
		if slices.ContainsFunc(b.descriptions, func(d *indexedDocument) bool { return d.File == name && !d.rendered.Generated }) {
			return true
		}
	}
	return false
}

// layersOver returns the kustomizations of a build that a new document in a file passes through.
func (ix *Index) layersOver(b *kustomize.Build, name string) []*kustomize.Kustomization {
	nearest := cmp.Or(ix.above(name), b.Root)
	return slices.DeleteFunc(slices.Clone(b.Layers), func(k *kustomize.Kustomization) bool {
		return k != b.Root && k.File != nearest.File && !ix.graph.Reachable(k).Has(nearest.Dir())
	})
}

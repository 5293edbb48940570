package kustomize

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
	"github.com/gobwas/glob"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/api/konfig"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/yamledit"
	"tideway.dev/tideway/spoke/manifest"
)

const (
	sourceIgnoreFile = ".sourceignore"
	// maxSourceIgnoreSize is how much of such a file is read, because each pattern is tried on each path.
	maxSourceIgnoreSize = 64 << 10
	// fluxDefaultIgnore has those of the patterns that apply without a GitRepository's spec.ignore that can match a YAML file.
	fluxDefaultIgnore = ".github/\n.circleci/\n.travis.yml\n.gitlab-ci.yml\nappveyor.yml\n.drone.yml\ncloudbuild.yaml\n" +
		"codeship-services.yml\ncodeship-steps.yml\n.goreleaser.yml\n.sops.yaml\n.flux.yaml\n"
	argoSkipMarker = "+argocd:skip-file-rendering"
)

// scan knows which files an applier takes from a directory that has no kustomization.
type scan struct {
	dir string
	// listing is the state of dir at the time of the scan.
	listing git.DirListing
	// selects reports whether the applier reads the file at a path, which lies below dir and in none of the bases.
	selects func(name string) bool
	// bases are the directories below dir that have a kustomization. Flux includes them whole, and does not look into them.
	bases sets.Set[string]
	// hasJsonnet is true if Argo CD would evaluate a Jsonnet file.
	hasJsonnet bool
}

// baseOf returns the outermost of the bases that holds a path, or "".
func (s *scan) baseOf(name string) (base string) {
	for dir := path.Dir(name); dir != s.dir && dir != "."; dir = path.Dir(dir) {
		if s.bases.Has(dir) {
			base = dir
		}
	}
	return base
}

// dependsOn reports whether creating, changing or removing the file at a path can change the result. A nil scan depends on nothing.
func (s *scan) dependsOn(name string) bool {
	if s == nil || s.dir != "." && !strings.HasPrefix(name, s.dir+"/") {
		return false
	}
	return path.Base(name) == sourceIgnoreFile || s.baseOf(name) == "" && (IsKustomizationFile(name) || s.selects(name))
}

// upToDate reports whether the scan would have the same result in repo.
func (s *scan) upToDate(repo git.Dir) bool {
	if s == nil {
		return true
	}
	dir, err := repo.Sub(s.dir)
	if err != nil {
		return false
	}
	for file := range dir.ChangedSince(s.listing) {
		if s.dependsOn(path.Join(s.dir, file.Path)) {
			return false
		}
	}
	return true
}

// generate gives the root a kustomization that lists what the applier finds at its path.
func (root *appliedRoot) generate(spec manifest.Fields, f *buildFS) error {
	a := root.applier
	root.Kustomization = &Kustomization{File: path.Join(a.Folder.Path, konfig.DefaultKustomizationFileName()), Generated: true}
	root.FixKustomization()
	dir, err := root.repo.Sub(a.Folder.Path)
	if err != nil {
		root.Problem = new(root.problemAt("", "the path of "+a.Name+" is a file, a symlink or a submodule, or is in one"))
		return nil //nolint:nilerr // The problem fails the build.
	}
	var files []git.File
	for file := range dir.Files() {
		files = append(files, git.File{Path: path.Join(a.Folder.Path, file.Path), ID: file.ID})
	}
	// Both tools walk the directories in the order of their names, which decides the order of the objects.
	slices.SortFunc(files, func(a, b git.File) int { return slices.Compare(strings.Split(a.Path, "/"), strings.Split(b.Path, "/")) })

	root.scan = &scan{dir: a.Folder.Path, listing: dir.Listing(), bases: sets.New[string]()}
	if !a.IsFlux() {
		root.scan.useArgoRules(manifest.Get[manifest.Fields](spec, "directory"))
	} else if err := root.useFluxRules(files); err != nil {
		return err
	}
	listedBases := sets.New(a.SeparateBases...)
	for _, file := range files {
		if base := root.scan.baseOf(file.Path); base != "" {
			if !listedBases.Has(base) {
				listedBases.Insert(base)
				root.Resources = append(root.Resources, root.referenceTo(base))
			}
			continue
		}
		isResource, err := root.isResource(file, f)
		if err != nil {
			return err
		}
		if isResource {
			root.Resources = append(root.Resources, root.referenceTo(file.Path))
		}
	}
	return nil
}

// isResource reports whether a generated root lists a file. It leaves out the YAML of other tools, which adds no object.
func (root *appliedRoot) isResource(file git.File, f *buildFS) (bool, error) {
	if !root.scan.selects(file.Path) || IsKustomizationFile(file.Path) {
		return false, nil
	}
	if path.Ext(file.Path) == ".jsonnet" {
		root.scan.hasJsonnet = true
		return false, nil
	}
	if !root.applier.IsFlux() {
		text, err := root.repo.ReadAtMost(file, yamledit.MaxFileSize)
		if err != nil || bytes.Contains(text, []byte(argoSkipMarker)) {
			return false, err
		}
	}
	summary, err := f.summarizeFile(file)
	if err != nil {
		return false, err
	}
	return len(summary.objects)+len(summary.problems) > 0, nil
}

// useFluxRules makes the scan take the YAML files at any depth, except for those that source-controller leaves out of its artifact.
func (root *appliedRoot) useFluxRules(files []git.File) error {
	s := root.scan
	var ignoreFiles []git.File
	for dir := s.dir; dir != "."; {
		dir = path.Dir(dir)
		ignoreFiles = append(ignoreFiles, root.lookUp(path.Join(dir, sourceIgnoreFile)))
	}
	ignoreFiles = slices.DeleteFunc(append(ignoreFiles, files...), func(file git.File) bool {
		return file.ID.IsZero() || path.Base(file.Path) != sourceIgnoreFile
	})
	// A later pattern takes precedence, so the outer files come first.
	slices.SortStableFunc(ignoreFiles, func(a, b git.File) int { return strings.Count(a.Path, "/") - strings.Count(b.Path, "/") })

	var patterns []gitignore.Pattern
	for _, file := range ignoreFiles {
		content, err := root.repo.ReadAtMost(file, maxSourceIgnoreSize)
		if err != nil {
			return err
		}
		parts := strings.Split(file.Path, "/")
		patterns = append(patterns, git.IgnorePatterns(content, parts[:len(parts)-1])...)
	}
	patterns = append(patterns, git.IgnorePatterns([]byte(root.applier.Folder.Ignore), nil)...)
	if len(patterns) == 0 {
		patterns = git.IgnorePatterns([]byte(fluxDefaultIgnore), nil)
	}
	ignored := gitignore.NewMatcher(patterns)
	isIgnored := func(name string) bool { return ignored.Match(strings.Split(name, "/"), false) }

	s.selects = func(name string) bool {
		return (path.Ext(name) == ".yaml" || path.Ext(name) == ".yml") && !isIgnored(name)
	}
	for _, file := range files {
		if IsKustomizationFile(file.Path) && !isIgnored(file.Path) {
			s.bases.Insert(path.Dir(file.Path))
		}
	}
	return nil
}

// useArgoRules makes the scan follow the "directory" options of an Application's source.
func (s *scan) useArgoRules(options manifest.Fields) {
	recurse := manifest.Get[bool](options, "recurse")
	isIncluded := globMatcher(manifest.Get[string](options, "include"), true)
	isExcluded := globMatcher(manifest.Get[string](options, "exclude"), false)
	s.selects = func(name string) bool {
		relative := strings.TrimPrefix(name, s.dir+"/")
		return slices.Contains([]string{".yaml", ".yml", ".json", ".jsonnet"}, path.Ext(name)) &&
			(recurse || !strings.Contains(relative, "/")) && isIncluded(relative) && !isExcluded(relative)
	}
}

// globMatcher returns the test for one of Argo CD's patterns, in which "*" also matches a slash. An invalid pattern matches nothing.
func globMatcher(pattern string, ifEmpty bool) func(string) bool {
	compiled, err := glob.Compile(pattern)
	if pattern == "" || err != nil {
		return func(string) bool { return pattern == "" && ifEmpty }
	}
	return compiled.Match
}

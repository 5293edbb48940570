package cue

import (
	"errors"
	"path"
	"strings"
	"testing/fstest"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/internal/symlink"
)

// moduleFiles is the in-memory file system from which an evaluation reads. It has the module and its dependencies, and no links.
type moduleFiles struct {
	fstest.MapFS
	// mounted counts a file once for each path that leads to it. unpacked counts the entries of all the archives.
	mounted, unpacked fileBudget
}

// mount makes the folder from of an archive appear as the folder to, with each link replaced by what it leads to.
// Links elsewhere in the archive are not looked at.
func (f *moduleFiles) mount(archive *archiveFiles, from, to string) error {
	if source, err := archive.tree().Resolve(from); !isBadLink(err) && !archive.isFolder(source) {
		// findPackage reports a path that is wrong.
		return nil
	}
	err := archive.tree().Walk(from, func(entry symlink.Entry) error {
		if entry.Info.Mode().IsRegular() {
			f.MapFS[path.Join(to, entry.Name)] = &fstest.MapFile{Data: archive.MapFS[entry.Source].Data}
		}
		return f.mounted.spend(entry.Info.Size())
	})
	if isBadLink(err) {
		return problem.New(v1alpha1.InvalidModuleReason, "in the module's archive, %s: put a copy in its place", phrase.Cause(err))
	}
	return err
}

func isBadLink(err error) bool {
	_, found := errors.AsType[*symlink.Error](err)
	return found
}

func (a *archiveFiles) isFolder(name string) bool {
	return name == "." || (a.MapFS[name] != nil && a.MapFS[name].Mode.IsDir())
}

// moduleRootOf returns the nearest folder of the archive, at or above dir, that has a cue.mod/module.cue, or else dir itself.
func (a *archiveFiles) moduleRootOf(dir string) string {
	for above := dir; ; above = path.Dir(above) {
		_, err := a.tree().Resolve(path.Join(above, moduleFile))
		// A bad link on the way counts as found, so that mount names the link.
		if err == nil || isBadLink(err) {
			return above
		}
		if above == "." {
			return dir
		}
	}
}

// likelyLinkTo guesses which link in cue.mod once led to a package, from the places where the archive has that package.
func (a *archiveFiles) likelyLinkTo(importPath string) string {
	domain, _, _ := strings.Cut(importPath, "/")
	for name := range a.MapFS {
		if strings.Contains("/"+name, "/gen/"+importPath+"/") {
			return "cue.mod/gen/" + domain
		}
	}
	return "cue.mod/pkg/" + domain
}

func (a *archiveFiles) tree() symlink.Tree { return symlink.Tree{Files: a.MapFS} }

package folder

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
)

// CheckLocal is Check for a directory on this machine.
func CheckLocal(dir string) (report Report, err error) {
	err = InWorkTree(dir, func(repo git.Dir, path string) error {
		report, err = Check(repo, path)
		return err
	})
	return report, err
}

// InWorkTree calls use with the repository around a directory on this machine, and the directory's path in it.
// Outside a checkout, the repository is as wide as the directory's kustomizations need.
func InWorkTree(dir string, use func(repo git.Dir, path string) error) error {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a directory", dir)
	}
	at, err := git.Locate(dir)
	if err != nil {
		return err
	}
	for {
		wider, err := within(at, use)
		if err != nil || !wider {
			return err
		}
		at.Top, at.Path = filepath.Dir(at.Top), path.Join(filepath.Base(at.Top), at.Path)
	}
}

// within asks for a wider repository if a base lies beyond one that is no checkout.
func within(at git.Location, use func(repo git.Dir, path string) error) (wider bool, _ error) {
	root, err := os.OpenRoot(at.Top)
	if err != nil {
		return false, err
	}
	defer root.Close()
	repo, err := git.ReadWorkTree(root.FS(), at.Path)
	if err != nil {
		return false, err
	}
	if !at.IsCheckout && at.Top != filepath.Dir(at.Top) {
		var graph kustomize.Graph
		if _, _, err := graph.Update(repo, &document.ParseCache{}); err != nil {
			return false, err
		}
		if slices.ContainsFunc(graph.BasesOutsideRepository(at.Path), func(base string) bool {
			entries, _ := os.ReadDir(filepath.Join(at.Top, base))
			return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return kustomize.IsKustomizationFile(e.Name()) })
		}) {
			return true, nil
		}
	}
	return false, use(repo, at.Path)
}

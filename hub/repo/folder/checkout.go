package folder

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/hub/repo/document"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/kustomize"
)

// CheckLocal is Check for a directory on the local disk.
func CheckLocal(dir string, appliers Appliers) (report CheckReport, err error) {
	err = InWorkTree(dir, func(repo git.Dir, path string) error {
		report, err = Check(repo, path, appliers.InCheckout(dir))
		return err
	})
	return report, err
}

// InWorkTree calls use with the repository that contains a local directory, and with the directory's path in that repository.
// If the directory is not in a Git checkout, the repository is the nearest parent that holds all of its kustomizations' bases.
func InWorkTree(dir string, use func(repo git.Dir, path string) error) error {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a directory", dir)
	}
	at, err := git.Locate(dir)
	if err != nil {
		return err
	}
	for {
		needsParent, err := tryWorkTree(at, use)
		if err != nil || !needsParent {
			return err
		}
		at.Path = path.Join(filepath.Base(at.Top), at.Path)
		at.Top = filepath.Dir(at.Top)
	}
}

// tryWorkTree calls use with at.Top as the repository's root. If at.Top is not a Git checkout and a base lies above it,
// tryWorkTree does not call use, and reports that the parent directory has to be tried.
func tryWorkTree(at git.Location, use func(repo git.Dir, path string) error) (needsParent bool, _ error) {
	root, err := os.OpenRoot(at.Top)
	if err != nil {
		return false, err
	}
	defer root.Close()
	repo, err := git.ReadWorkTree(root.FS(), at.Path, keptFiles(at))
	if err != nil {
		return false, err
	}
	if !at.IsCheckout && at.Top != filepath.Dir(at.Top) {
		var graph kustomize.Graph
		if _, _, err := graph.Update(repo, &document.ParseCache{}); err != nil {
			return false, err
		}
		for _, base := range graph.BasesOutsideRepository(at.Path) {
			entries, _ := os.ReadDir(filepath.Join(at.Top, base))
			if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return kustomize.IsKustomizationFile(e.Name()) }) {
				return true, nil
			}
		}
	}
	return false, use(repo, at.Path)
}

// keptFiles returns the test for the files that are read although a .gitignore matches them. Those are the files that Git tracks,
// because the hub reads whatever is committed. In an export they are all files, because nobody need have committed an export.
func keptFiles(at git.Location) func(path string) bool {
	isTracked := at.Tracked()
	// A marker that cannot be read is reported when the folder is.
	content, _ := os.ReadFile(filepath.Join(at.Top, at.Path, MarkerFile))
	var marker Marker
	_ = yaml.Unmarshal(content, &marker)
	if marker.Target == ExportTarget || marker.Target != "" && !at.IsCheckout {
		return func(name string) bool { return isUnder(name, at.Path) || isTracked(name) }
	}
	return isTracked
}

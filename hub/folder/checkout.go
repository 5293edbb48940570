package folder

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"tideway.dev/tideway/hub/document"
	"tideway.dev/tideway/hub/git"
	"tideway.dev/tideway/hub/kustomize"
)

// CheckLocal is Check for a directory on this machine.
func CheckLocal(dir string) (Report, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return Report{}, err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return Report{}, fmt.Errorf("%s is not a directory", dir)
	}
	top, isCheckout := dir, false
	for at := dir; !isCheckout; at = filepath.Dir(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			top, isCheckout = at, true
		} else if at == filepath.Dir(at) {
			break
		}
	}
	for {
		report, wider, err := checkWithin(top, dir, !isCheckout)
		if err != nil || !wider {
			return report, err
		}
		top = filepath.Dir(top)
	}
}

// checkWithin takes top for the repository's root. Outside a checkout, it asks for a wider one if a base lies beyond.
func checkWithin(top, dir string, mayWiden bool) (_ Report, wider bool, _ error) {
	root, err := os.OpenRoot(top)
	if err != nil {
		return Report{}, false, err
	}
	defer root.Close()
	relative, _ := filepath.Rel(top, dir)
	repo, err := git.ReadWorkTree(root.FS(), filepath.ToSlash(relative))
	if err != nil {
		return Report{}, false, err
	}
	if mayWiden && top != filepath.Dir(top) {
		var graph kustomize.Graph
		if _, _, err := graph.Move(repo, &document.Reader{}); err != nil {
			return Report{}, false, err
		}
		if slices.ContainsFunc(graph.Beyond(filepath.ToSlash(relative)), func(base string) bool {
			entries, _ := os.ReadDir(filepath.Join(top, base))
			return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return kustomize.IsName(e.Name()) })
		}) {
			return Report{}, true, nil
		}
	}
	report, err := Check(repo, filepath.ToSlash(relative))
	return report, false, err
}

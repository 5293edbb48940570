package history

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
)

// OpenClone returns the checked-out branch of the Git checkout that contains dir. The branch's folders are the mirrored
// folders at or below dir, including those that have since been removed. If there are none, dir itself counts as a
// mirrored folder.
func OpenClone(dir string, sensitive policy.SensitiveTypes) (Branch, error) {
	at, err := git.Locate(dir)
	if err != nil {
		return Branch{}, err
	}
	noURL := func(git.ID) string { return "" }
	b := Branch{Name: at.Top, Reader: NewChangeReader(sensitive), Folders: map[string]MirroredFolder{}, CommitURL: noURL}
	b.Log, err = at.Log("HEAD")
	if err != nil {
		return b, err
	}
	tip, err := b.Reader.Tip(b.Log)
	if err != nil {
		return b, err
	}
	err = b.findFolders(tip, at.Path)
	if err != nil || len(b.Folders) > 0 {
		return b, err
	}
	if within, _ := tip.Sub(at.Path); within.ID().IsZero() {
		return b, fmt.Errorf("%s is not in the checked-out commit, and no cluster was mirrored there", dir)
	}
	b.Folders[at.Path] = MirroredFolder{Cluster: filepath.Base(filepath.Join(at.Top, at.Path)), Path: at.Path}
	return b, nil
}

// findFolders fills b.Folders with the mirrored folders at or below dir. It finds them by their marker files: at the
// tip, or else in the newest commit of their target. A marker holds only the cluster's ID, so the cluster's name is
// taken from the trailers of that commit.
func (b Branch) findFolders(tip git.Dir, dir string) error {
	pathByTarget := map[string]string{}
	addMarkedFolders := func(repo git.Dir) error {
		markers, err := folder.FindMarkers(repo, ".")
		for marked, marker := range markers {
			// If dir lies inside a mirrored folder, only that part of the folder is wanted.
			if slices.Contains(policy.Ancestors(dir), marked) {
				marked = dir
			}
			if _, known := pathByTarget[marker.Target]; !known {
				pathByTarget[marker.Target] = marked
			}
			if _, known := b.Folders[marked]; !known && slices.Contains(policy.Ancestors(marked), dir) {
				b.Folders[marked] = MirroredFolder{Cluster: path.Base(marked), Target: marker.Target, Path: marked}
			}
		}
		return err
	}
	if err := addMarkedFolders(tip); err != nil {
		return err
	}

	// Other people's commits are skipped. So is the zero commit that comes with an error at the end of a shallow history.
	seenTargets := sets.New("")
	for commit := range b.Log.Commits() {
		_, trailers := commitmsg.Split(commit.Message)
		if !commit.ByTideway || seenTargets.Has(trailers.Target) {
			continue
		}
		seenTargets.Insert(trailers.Target)
		if _, known := pathByTarget[trailers.Target]; !known {
			repo, err := b.Log.Dir(commit.ID, tip)
			if err != nil {
				return err
			}
			if err := addMarkedFolders(repo); err != nil {
				return err
			}
		}
		if f := b.Folders[pathByTarget[trailers.Target]]; f.Target == trailers.Target {
			f.Cluster = trailers.Cluster
			b.Folders[f.Path] = f
		}
	}
	return nil
}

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

// OfClone returns the checked-out branch around a directory, seen through the mirrored folders that are or were there.
// Without any, the directory itself is taken for one.
func OfClone(dir string, sensitive policy.SensitiveTypes) (Branch, error) {
	at, err := git.Locate(dir)
	if err != nil {
		return Branch{}, err
	}
	b := Branch{Name: at.Top, Reader: NewReader(sensitive), Folders: map[string]Folder{}, Page: func(git.ID) string { return "" }}
	b.Log, err = at.Log("HEAD")
	if err != nil {
		return b, err
	}
	tip, err := b.Reader.Tip(b.Log)
	if err != nil {
		return b, err
	}
	if err := b.findFolders(tip, at.Path); err != nil || len(b.Folders) > 0 {
		return b, err
	}
	if within, _ := tip.Sub(at.Path); within.ID().IsZero() {
		return b, fmt.Errorf("%s is not in the checked-out commit, and no cluster was mirrored there", dir)
	}
	b.Folders[at.Path] = Folder{Cluster: filepath.Base(filepath.Join(at.Top, at.Path)), Path: at.Path}
	return b, nil
}

// findFolders looks at the tip, and for each target that has no folder there, at its last commit.
// A marker has its cluster's id, and the name is in the commits.
func (b Branch) findFolders(tip git.Dir, dir string) error {
	byTarget := map[string]string{}
	add := func(repo git.Dir) error {
		markers, err := folder.Marked(repo, ".")
		for marked, marker := range markers {
			if slices.Contains(policy.Ancestors(dir), marked) {
				marked = dir
			}
			if _, known := byTarget[marker.Target]; !known {
				byTarget[marker.Target] = marked
			}
			if _, known := b.Folders[marked]; !known && slices.Contains(policy.Ancestors(marked), dir) {
				b.Folders[marked] = Folder{Cluster: path.Base(marked), Target: marker.Target, Path: marked}
			}
		}
		return err
	}
	err, named := add(tip), sets.New("")
	for commit := range b.Log.Revisions() {
		_, trailers := commitmsg.Split(commit.Message)
		if err != nil || named.Has(trailers.Target) {
			continue
		}
		if _, known := byTarget[trailers.Target]; !known {
			var repo git.Dir
			repo, err = b.Log.Dir(commit.ID, tip)
			if err == nil {
				err = add(repo)
			}
		}
		named.Insert(trailers.Target)
		if f := b.Folders[byTarget[trailers.Target]]; f.Target == trailers.Target {
			b.Folders[f.Path] = Folder{Cluster: trailers.Cluster, Target: f.Target, Path: f.Path}
		}
	}
	return err
}

package history

import (
	"path"
	"path/filepath"

	"tideway.dev/tideway/hub/folder"
	"tideway.dev/tideway/hub/git"
	"tideway.dev/tideway/hub/message"
	"tideway.dev/tideway/hub/policy"
)

// OfClone returns the checked-out branch around a directory, seen through the mirrored folders in that directory.
// Without any, the directory itself is taken for one.
func OfClone(dir string, sensitive policy.SensitiveTypes) (Branch, error) {
	at, err := git.Locate(dir)
	if err != nil {
		return Branch{}, err
	}
	b := Branch{Name: at.Top, Reader: NewReader(sensitive), Folders: map[string]Folder{}, Page: func(git.ID) string { return "" }}
	if b.Log, err = at.Log("HEAD"); err != nil {
		return b, err
	}
	tip, err := b.Reader.Tip(b.Log)
	if err != nil {
		return b, err
	}
	markers, err := folder.Marked(tip, at.Path)
	if err != nil {
		return b, err
	}
	if len(markers) == 0 {
		markers[at.Path] = folder.Marker{}
	}

	// A marker has its cluster's id. The name is in the commits.
	unnamed := map[string]string{}
	for dir, marker := range markers {
		b.Folders[dir] = Folder{Cluster: filepath.Base(filepath.Join(at.Top, dir)), Target: marker.Target, Path: dir}
		if path.Dir(marker.Target) != "." {
			unnamed[marker.Target] = dir
		}
	}
	for commit := range b.Log.Revisions() {
		if len(unnamed) == 0 {
			break
		}
		_, trailers := message.Split(commit.Message)
		if dir, ok := unnamed[trailers.Target]; ok {
			b.Folders[dir] = Folder{Cluster: trailers.Cluster, Target: trailers.Target, Path: dir}
			delete(unnamed, trailers.Target)
		}
	}
	return b, nil
}

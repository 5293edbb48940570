package export

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
)

// partialFile holds a file until it is whole.
const partialFile = ".tideway-partial"

// destination is the directory of an export. Nothing is written outside it, wherever its symlinks lead.
type destination struct {
	*os.Root
	repo   git.Dir
	marker folder.Marker
}

func openDestination(dir string, owner folder.Owner) (out destination, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return out, err
	}
	out.Root, err = os.OpenRoot(dir)
	if err != nil {
		return out, err
	}
	err = out.read(dir, owner)
	if err != nil {
		_ = out.Close()
	}
	return out, err
}

func (out *destination) read(dir string, owner folder.Owner) error {
	entries, err := fs.ReadDir(out.FS(), ".")
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == folder.MarkerFile }) &&
		slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !strings.HasPrefix(e.Name(), ".git") }) {
		return fmt.Errorf("%s is neither empty nor an earlier export: name a new folder", dir)
	}
	out.repo, err = git.ReadWorkTree(out.FS(), ".")
	if err != nil {
		return err
	}
	out.marker, err = folder.ReadMarker(out.repo)
	switch {
	case err != nil || !out.marker.Exists():
		return err
	case out.marker.Target != owner.Target:
		return fmt.Errorf("%s is the folder of the GitTarget %s: name a new folder", dir, phrase.Line(out.marker.Target))
	case spoke.DifferentClusters(out.marker.ClusterID, owner.ClusterID):
		return fmt.Errorf("%s is an export of another cluster: check --context, or name a new folder", dir)
	default:
		return nil
	}
}

func (out destination) write(edits []git.Edit, progress Progress, result *Export) error {
	for i, edit := range edits {
		progress("Writing", i+1, len(edits))
		if edit.Content == nil {
			if err := out.Remove(edit.Path); err != nil {
				return err
			}
			for dir := path.Dir(edit.Path); dir != "." && out.Remove(dir) == nil; {
				dir = path.Dir(dir)
			}
			result.Removed++
		} else if existing, _ := out.ReadFile(edit.Path); !bytes.Equal(existing, edit.Content) {
			if err := out.replace(edit); err != nil {
				return err
			}
			result.Written++
		}
	}
	return nil
}

func (out destination) replace(edit git.Edit) error {
	if err := out.MkdirAll(path.Dir(edit.Path), 0o700); err != nil {
		return err
	}
	if err := out.WriteFile(partialFile, edit.Content, 0o600); err != nil {
		return err
	}
	return out.Rename(partialFile, edit.Path)
}

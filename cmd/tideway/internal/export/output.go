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

// partialFile is the name under which each file is written before it is renamed, so that an interrupted export leaves no half file.
const partialFile = ".tideway-partial"

// outputDir is the directory that an export writes to. Nothing is written outside it, wherever its symlinks lead.
type outputDir struct {
	root *os.Root
	// files and marker are the contents of the directory, and its .tideway file, from when it was opened.
	files  git.Dir
	marker folder.Marker
}

// openOutputDir creates dir if necessary. It refuses a directory that is neither empty nor an earlier export of owner's cluster.
// The caller closes root.
func openOutputDir(dir string, owner folder.MarkerOwner) (outputDir, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return outputDir{}, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return outputDir{}, err
	}
	files, marker, err := readEarlierExport(root.FS(), dir, owner)
	if err != nil {
		_ = root.Close()
		return outputDir{}, err
	}
	return outputDir{root: root, files: files, marker: marker}, nil
}

// readEarlierExport returns the files and the marker in fsys, and fails if an export for owner must not write there.
// Git's own files, whose names start with .git, count as nothing. Messages call the directory dir.
func readEarlierExport(fsys fs.FS, dir string, owner folder.MarkerOwner) (git.Dir, folder.Marker, error) {
	entries, err := fs.ReadDir(fsys, ".")
	if err != nil {
		return git.Dir{}, folder.Marker{}, err
	}
	hasMarker := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == folder.MarkerFile })
	hasContent := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !strings.HasPrefix(e.Name(), ".git") })
	if hasContent && !hasMarker {
		return git.Dir{}, folder.Marker{}, fmt.Errorf("%s is neither empty nor an earlier export: name a new folder", dir)
	}
	// An export reads back every file that it has written, whatever a .gitignore says.
	files, err := git.ReadWorkTree(fsys, ".", func(string) bool { return true })
	if err != nil {
		return git.Dir{}, folder.Marker{}, err
	}
	marker, err := folder.ReadMarker(files)
	if err != nil || !marker.Exists() {
		return files, marker, err
	}
	if marker.Target != owner.Target {
		return files, marker, fmt.Errorf("%s is the folder of the GitTarget %s: name a new folder", dir, phrase.Line(marker.Target))
	}
	if spoke.DifferentClusters(marker.ClusterID, owner.ClusterID) {
		return files, marker, fmt.Errorf("%s is an export of another cluster: check --context, or name a new folder", dir)
	}
	return files, marker, nil
}

// write carries out the edits in their order, and counts the files in summary. A file that already has the content is not written again.
func (out outputDir) write(edits []git.FileEdit, progress ProgressFunc, summary *WriteSummary) error {
	for i, edit := range edits {
		progress("Writing", i+1, len(edits))
		if edit.Content == nil {
			if err := out.removeFile(edit.Path); err != nil {
				return err
			}
			summary.Removed++
			continue
		}
		existing, _ := out.root.ReadFile(edit.Path)
		if bytes.Equal(existing, edit.Content) {
			continue
		}
		if err := out.replaceFile(edit); err != nil {
			return err
		}
		summary.Written++
	}
	return nil
}

// removeFile removes a file, and each directory above it that has become empty.
func (out outputDir) removeFile(name string) error {
	if err := out.root.Remove(name); err != nil {
		return err
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		// Remove fails for a directory that is not empty.
		if err := out.root.Remove(dir); err != nil {
			break
		}
	}
	return nil
}

func (out outputDir) replaceFile(edit git.FileEdit) error {
	if err := out.root.MkdirAll(path.Dir(edit.Path), 0o700); err != nil {
		return err
	}
	if err := out.root.WriteFile(partialFile, edit.Content, 0o600); err != nil {
		return err
	}
	return out.root.Rename(partialFile, edit.Path)
}

package git

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
	"golang.org/x/text/encoding/unicode"
)

// IgnorePatterns returns the patterns in a file of gitignore syntax that lies in dir. Like Git, it skips a UTF-8 byte
// order mark and does not read UTF-16. textfile.Decode would, and so would hide files that Git commits.
func IgnorePatterns(content []byte, dir []string) (patterns []gitignore.Pattern) {
	// The decoder replaces what it cannot read, so there is no error to report.
	text, _ := unicode.UTF8BOM.NewDecoder().Bytes(content)
	for line := range strings.Lines(string(text)) {
		line = strings.TrimRight(line, "\r\n")
		if strings.TrimSpace(line) != "" && line[0] != '#' {
			patterns = append(patterns, gitignore.ParsePattern(line, dir))
		}
	}
	return patterns
}

// ReadWorkTree returns the files of a checkout as "git add --all" would commit them, so without the untracked files that a
// .gitignore hides. isTracked is asked about the files and directories that a pattern matches.
// The directory keep is read even if a pattern hides it as a whole, because the user has named it.
//
// Contents are read only on demand. The IDs are therefore hashes of the paths: they tell the files apart, but do not
// change with the contents.
func ReadWorkTree(fsys fs.FS, keep string, isTracked func(path string) bool) (Dir, error) {
	w := &workTree{fsys: fsys, keep: keep, isTracked: isTracked, files: map[ID]workTreeFile{}}
	root, _, err := w.readDir(nil, nil)
	return Dir{tree: root, blobs: w}, err
}

// workTree is a blobReader for the files of a checkout.
type workTree struct {
	fsys      fs.FS
	keep      string
	isTracked func(path string) bool
	files     map[ID]workTreeFile
}

type workTreeFile struct {
	path string
	size int64
}

// readDir returns the tree of a directory, which is given as its path elements. ignored holds the patterns of the
// .gitignore files above the directory. If the directory is the root of another checkout, isSubmodule is true and
// there is no tree.
func (w *workTree) readDir(dir []string, ignored []gitignore.Pattern) (_ *tree, isSubmodule bool, _ error) {
	dirPath := path.Join(append([]string{"."}, dir...)...)
	isRoot := len(dir) == 0
	isInKeep := w.keep == "." || strings.HasPrefix(dirPath+"/", w.keep+"/")
	listed, err := fs.ReadDir(w.fsys, dirPath)
	if errors.Is(err, fs.ErrPermission) && !isRoot && !isInKeep {
		// An unreadable directory elsewhere in the checkout is no reason to fail.
		return emptyTree, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	if len(dir) > maxDepth {
		return nil, false, fmt.Errorf("%s is nested more than %d deep", dirPath, maxDepth)
	}
	if content, err := fs.ReadFile(w.fsys, path.Join(dirPath, ".gitignore")); err == nil {
		ignored = slices.Concat(ignored, IgnorePatterns(content, dir))
	}

	var entries []treeEntry
	for _, item := range listed {
		if item.Name() == ".git" {
			if isRoot {
				continue
			}
			return nil, true, nil
		}
		parts := append(slices.Clip(dir), item.Name())
		itemPath := path.Join(dirPath, item.Name())
		leadsToKeep := strings.HasPrefix(w.keep+"/", itemPath+"/")
		isHidden := gitignore.NewMatcher(ignored).Match(parts, item.IsDir()) && !w.isTracked(itemPath)
		if isHidden && !leadsToKeep {
			continue
		}
		inherited := ignored
		if isHidden {
			inherited = nil
		}

		e := treeEntry{name: item.Name(), id: BlobID([]byte(itemPath))}
		switch {
		case item.IsDir():
			sub, isSubmodule, err := w.readDir(parts, inherited)
			if err != nil {
				return nil, false, err
			}
			e.sub = sub
			e.mode = filemode.Dir
			if isSubmodule {
				e.mode = filemode.Submodule
			}
		case item.Type().IsRegular():
			info, err := item.Info()
			if err != nil {
				return nil, false, err
			}
			e.mode = filemode.Regular
			w.files[e.id] = workTreeFile{path: itemPath, size: info.Size()}
		default:
			// Sockets and devices count as symlinks too, so that they are never opened.
			e.mode = filemode.Symlink
		}
		entries = append(entries, e)
	}
	return newTree(BlobID([]byte(dirPath)), entries), false, nil
}

func (w *workTree) size(id ID) int64 { return w.files[id].size }

func (w *workTree) read(id ID, limit int64) ([]byte, error) {
	file, err := w.fsys.Open(w.files[id].path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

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

	"tideway.dev/tideway/internal/textfile"
)

// Patterns returns the patterns in a file of gitignore syntax that lies in a directory.
func Patterns(content []byte, dir []string) (patterns []gitignore.Pattern) {
	for line := range strings.Lines(string(textfile.Decode(content))) {
		line = strings.TrimRight(line, "\r\n")
		if strings.TrimSpace(line) != "" && line[0] != '#' {
			patterns = append(patterns, gitignore.ParsePattern(line, dir))
		}
	}
	return patterns
}

// ReadWorkTree returns the files of a checkout as a commit of them all would hold them, less what .gitignore files
// hide outside keep. Contents are read when they are asked for, so the ids only tell the files apart.
func ReadWorkTree(fsys fs.FS, keep string) (Dir, error) {
	w := &workTree{fsys: fsys, keep: keep, files: map[ID]workFile{}}
	root, err := w.list(nil, nil)
	return Dir{tree: root, blobs: w}, err
}

type workTree struct {
	fsys  fs.FS
	keep  string
	files map[ID]workFile
}

type workFile struct {
	path string
	size int64
}

func (w *workTree) list(dir []string, ignored []gitignore.Pattern) (*tree, error) {
	at := path.Join(append([]string{"."}, dir...)...)
	listed, err := fs.ReadDir(w.fsys, at)
	if errors.Is(err, fs.ErrPermission) && len(dir) > 0 && !strings.HasPrefix(at+"/", w.keep+"/") && w.keep != "." {
		return emptyTree, nil
	} else if err != nil {
		return nil, err
	}
	if len(dir) > maxDepth {
		return nil, fmt.Errorf("%s is nested more than %d deep", at, maxDepth)
	}
	if content, err := fs.ReadFile(w.fsys, path.Join(at, ".gitignore")); err == nil {
		ignored = slices.Concat(ignored, Patterns(content, dir))
	}
	var entries []treeEntry
	for _, item := range listed {
		parts, name := append(slices.Clip(dir), item.Name()), path.Join(at, item.Name())
		e := treeEntry{name: item.Name(), mode: filemode.Symlink, id: BlobID([]byte(name))}
		switch kept := strings.HasPrefix(w.keep+"/", name+"/"); {
		case item.Name() == ".git" && len(dir) > 0:
			return nil, nil
		case item.Name() == ".git", !kept && gitignore.NewMatcher(ignored).Match(parts, item.IsDir()):
			continue
		case item.IsDir():
			e.sub, err = w.list(parts, ignored)
			if err != nil {
				return nil, err
			}
			e.mode = filemode.Dir
			if e.sub == nil {
				e.mode = filemode.Submodule
			}
		case item.Type().IsRegular():
			info, err := item.Info()
			if err != nil {
				return nil, err
			}
			e.mode, w.files[e.id] = filemode.Regular, workFile{path: name, size: info.Size()}
		}
		entries = append(entries, e)
	}
	return newTree(BlobID([]byte(at)), entries), nil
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

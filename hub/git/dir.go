package git

import (
	"cmp"
	"fmt"
	"iter"
	"path"
	"strings"
)

// ObstructedError says that a path cannot be used because of what is there already.
type ObstructedError struct{ Path string }

func (e *ObstructedError) Error() string {
	return fmt.Sprintf("%s is in the way: it is a symlink, a submodule, or a file where a directory belongs or the reverse; move it away", e.Path)
}

// File is a regular file.
type File struct {
	// Path is relative to the Dir that it was found in.
	Path string
	ID   ID
}

// Dir is a read-only directory of one commit. Symlinks and submodules are never followed.
type Dir struct {
	tree  *tree
	draft *Draft
}

// ID changes when anything in the directory does. It is zero for an empty one.
func (d Dir) ID() ID { return d.tree.id }

// Sub returns a directory below d, which is empty if it does not exist.
func (d Dir) Sub(dir string) (Dir, error) {
	if dir == "." {
		return d, nil
	}
	walked := 0
	for name := range strings.SplitSeq(dir, "/") {
		walked += len(name) + 1
		e, exists := d.tree.find(name)
		if exists && e.sub == nil {
			return Dir{}, &ObstructedError{Path: dir[:walked-1]}
		}
		d.tree = cmp.Or(e.sub, emptyTree)
	}
	return d, nil
}

// File returns the file at a path. Its ID is zero if there is none.
func (d Dir) File(name string) (File, error) {
	parent, err := d.Sub(path.Dir(name))
	if err != nil {
		return File{}, err
	}
	e, exists := parent.tree.find(path.Base(name))
	if exists && !e.isFile() {
		return File{}, &ObstructedError{Path: name}
	}
	return File{Path: name, ID: e.id}, nil
}

// Files yields the regular files at every depth.
func (d Dir) Files() iter.Seq[File] {
	return func(yield func(File) bool) { d.tree.walk("", yield) }
}

func (t *tree) walk(prefix string, yield func(File) bool) bool {
	for _, e := range t.entries {
		if e.sub != nil && !e.sub.walk(prefix+e.name+"/", yield) || e.isFile() && !yield(File{Path: prefix + e.name, ID: e.id}) {
			return false
		}
	}
	return true
}

// Size returns the length of a file without reading it.
func (d Dir) Size(file File) int64 {
	if i, ok := d.draft.index[file.ID]; ok {
		return int64(len(d.draft.objects[i].data))
	}
	return d.draft.store.objects[file.ID].length
}

// Read returns the content of a file. The caller must not change it.
func (d Dir) Read(file File) ([]byte, error) {
	if i, ok := d.draft.index[file.ID]; ok {
		return d.draft.objects[i].data, nil
	}
	o, err := d.draft.store.get(file.ID)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", file.Path, err)
	}
	return o.data, nil
}

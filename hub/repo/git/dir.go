package git

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"path"
	"strings"
)

// ErrUnreadable says that the content of a file is not to be had, whatever it is.
var ErrUnreadable = errors.New("cannot be read")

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
	blobs blobReader
}

// blobReader holds the contents of files.
type blobReader interface {
	size(id ID) int64
	// read returns at most limit bytes.
	read(id ID, limit int64) ([]byte, error)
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
func (d Dir) Size(file File) int64 { return d.blobs.size(file.ID) }

// Read returns the content of a file. The caller must not change it.
func (d Dir) Read(file File) ([]byte, error) { return d.Head(file, math.MaxInt64) }

// Head is Read of no more than limit bytes.
func (d Dir) Head(file File, limit int64) ([]byte, error) {
	content, err := d.blobs.read(file.ID, limit)
	if err != nil {
		return nil, fmt.Errorf("%s %w: %w", file.Path, ErrUnreadable, err)
	}
	return content, nil
}

// With returns the directory as edits would leave it.
func (d Dir) With(edits []Edit) (Dir, error) {
	scratch := &Draft{baseBlobs: d.blobs, head: loadedCommit{root: d.tree}, index: map[ID]int{}}
	root, err := scratch.apply(".", edits)
	return Dir{tree: root, blobs: scratch}, err
}

// Listing is the paths and the ids of a Dir's files, without their contents. The zero Listing is empty.
type Listing struct{ tree *tree }

// Listing returns what is needed to tell later what has changed.
func (d Dir) Listing() Listing { return Listing{d.tree} }

// Since yields the files that differ from a listing, with a zero ID for those that are gone.
// It does not look into directories that are the same.
func (d Dir) Since(before Listing) iter.Seq[File] {
	return func(yield func(File) bool) { d.tree.diff(cmp.Or(before.tree, emptyTree), "", yield) }
}

func (t *tree) diff(before *tree, prefix string, yield func(File) bool) bool {
	for now, was := t.entries, before.entries; t.id != before.id && len(now)+len(was) > 0; {
		var e, old treeEntry
		switch {
		case len(was) == 0 || len(now) > 0 && now[0].name < was[0].name:
			e, now = now[0], now[1:]
		case len(now) == 0 || now[0].name > was[0].name:
			old, was = was[0], was[1:]
		default:
			e, now, old, was = now[0], now[1:], was[0], was[1:]
		}
		if e.id == old.id && e.mode == old.mode {
			continue
		}
		name := prefix + cmp.Or(e.name, old.name)
		if e.fileID() != old.fileID() && !yield(File{Path: name, ID: e.fileID()}) ||
			!cmp.Or(e.sub, emptyTree).diff(cmp.Or(old.sub, emptyTree), name+"/", yield) {
			return false
		}
	}
	return true
}

func (e treeEntry) fileID() ID {
	if e.isFile() {
		return e.id
	}
	return ID{}
}

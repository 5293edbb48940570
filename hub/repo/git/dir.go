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

// ErrUnreadable says that a file's bytes could not be read from the repository. It says nothing about what the file holds.
var ErrUnreadable = errors.New("cannot be read")

// ObstructedError says that a path cannot be used, because something of another type is at Path: a symlink, a submodule,
// a file where a directory is needed, or a directory where a file is needed.
type ObstructedError struct{ Path string }

func (e *ObstructedError) Error() string {
	return e.Path + " is in the way: it is a symlink, a submodule, or a file where a directory belongs or the reverse; move it away"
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

// blobReader reads the contents of files.
type blobReader interface {
	size(id ID) int64
	// read returns at most limit bytes.
	read(id ID, limit int64) ([]byte, error)
}

// ID returns the ID of the directory's tree, which changes when anything below the directory does.
// It is zero for an empty or missing directory.
func (d Dir) ID() ID { return d.tree.id }

// Sub returns the directory at a path below d. A missing directory is returned as an empty one.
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

// File returns the file at a path below d. The file's ID is zero if the file does not exist.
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

// Files yields the regular files in the directory and in all directories below it.
func (d Dir) Files() iter.Seq[File] {
	return func(yield func(File) bool) { d.tree.walk("", yield) }
}

// walk yields the regular files below a tree, and returns false once yield does.
func (t *tree) walk(prefix string, yield func(File) bool) bool {
	for e := range t.entries() {
		more := true
		if e.sub != nil {
			more = e.sub.walk(prefix+e.name+"/", yield)
		} else if e.isFile() {
			more = yield(File{Path: prefix + e.name, ID: e.id})
		}
		if !more {
			return false
		}
	}
	return true
}

// Size returns the length of a file without reading it.
func (d Dir) Size(file File) int64 { return d.blobs.size(file.ID) }

// Read returns the content of a file. The caller must not change it.
func (d Dir) Read(file File) ([]byte, error) { return d.ReadAtMost(file, math.MaxInt64) }

// ReadAtMost returns the first limit bytes of a file, or the whole file if it is shorter. The caller must not change them.
func (d Dir) ReadAtMost(file File, limit int64) ([]byte, error) {
	content, err := d.blobs.read(file.ID, limit)
	if err != nil {
		return nil, fmt.Errorf("%s %w: %w", file.Path, ErrUnreadable, err)
	}
	return content, nil
}

// With returns the directory as it would be after the edits, whose paths are relative to d. It changes nothing.
func (d Dir) With(edits []FileEdit) (Dir, error) {
	scratch := &PendingPush{baseBlobs: d.blobs, head: loadedCommit{root: d.tree}}
	root, err := scratch.apply(".", edits)
	return Dir{tree: root, blobs: scratch}, err
}

// DirListing holds the paths and IDs of a Dir's files, but no access to their contents, so keeping a DirListing does not
// keep a store alive. The zero DirListing has no files.
type DirListing struct{ tree *tree }

// Listing returns the directory's current files, for a later call to ChangedSince.
func (d Dir) Listing() DirListing { return DirListing{d.tree} }

// ChangedSince yields the files that were added, changed or removed since a listing. A removed file has the zero ID.
// Unchanged directories are skipped, so the cost depends on the size of the change.
func (d Dir) ChangedSince(before DirListing) iter.Seq[File] {
	return func(yield func(File) bool) { d.tree.diff(cmp.Or(before.tree, emptyTree), "", yield) }
}

// diff yields the files that differ between before and t, and returns false once yield does.
func (t *tree) diff(before *tree, prefix string, yield func(File) bool) bool {
	if t.id == before.id {
		return true
	}
	for d := range differences(before, t) {
		// A side that lacks the name keeps the zero entry. A name that has changed from a file to a directory, or back,
		// makes two differences.
		var current, old treeEntry
		if d.inAfter {
			current = t.entry(d.afterIndex)
		}
		if d.inBefore {
			old = before.entry(d.beforeIndex)
		}
		name := prefix + cmp.Or(current.name, old.name)
		if current.fileID() != old.fileID() && !yield(File{Path: name, ID: current.fileID()}) {
			return false
		}
		if !cmp.Or(current.sub, emptyTree).diff(cmp.Or(old.sub, emptyTree), name+"/", yield) {
			return false
		}
	}
	return true
}

// fileID returns the ID of a regular file, and zero for any other entry.
func (e treeEntry) fileID() ID {
	if e.isFile() {
		return e.id
	}
	return ID{}
}

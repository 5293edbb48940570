package git

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
)

// These limits protect the hub from a crafted repository: a few small trees that refer to each other can describe
// billions of files.
const (
	maxEntries = 5_000_000
	maxDepth   = 200
)

// tree is a directory in memory. A tree is immutable: an edit creates new trees along the edited path, and shares all others.
type tree struct {
	id ID
	// entries are sorted by name.
	entries []treeEntry
	// size counts the entries of the tree and of all trees below it.
	size int
}

// treeEntry is a file, a directory, a symlink or a submodule in a tree.
type treeEntry struct {
	name string
	mode filemode.FileMode
	id   ID
	// sub is set for a directory.
	sub *tree
}

// emptyTree stands for any directory that is empty or missing. Its ID is zero, and not the ID of Git's empty tree.
var emptyTree = &tree{}

func (e treeEntry) isFile() bool { return e.mode == filemode.Regular || e.mode == filemode.Executable }

func (t *tree) find(name string) (treeEntry, bool) {
	i, ok := slices.BinarySearchFunc(t.entries, name, func(e treeEntry, name string) int { return strings.Compare(e.name, name) })
	if !ok {
		return treeEntry{}, false
	}
	return t.entries[i], true
}

// newTree returns a tree that keeps entries, which it sorts in place.
func newTree(id ID, entries []treeEntry) *tree {
	slices.SortFunc(entries, func(a, b treeEntry) int { return strings.Compare(a.name, b.name) })
	t := &tree{id: id, entries: entries, size: len(entries)}
	for _, e := range entries {
		if e.sub != nil {
			t.size += e.sub.size
		}
	}
	return t
}

// loadTree reads a root tree and all trees below it, and checks that the store has every file in them.
// It reuses each subtree of previous that is unchanged.
func loadTree(store objectReader, id ID, previous *tree) (*tree, error) {
	return treeLoader{store: store, loaded: map[ID]*tree{}}.load(id, previous, 0)
}

// treeLoader is the state of one call to loadTree. loaded makes sure that a tree that occurs at many paths is read once.
type treeLoader struct {
	store  objectReader
	loaded map[ID]*tree
}

// load reads the tree of a directory that lies depth levels below the root. previous is an earlier tree of the same path.
func (l treeLoader) load(id ID, previous *tree, depth int) (*tree, error) {
	if previous.id == id {
		return previous, nil
	}
	if t, ok := l.loaded[id]; ok {
		return t, nil
	}
	o, err := l.store.get(id)
	if err != nil {
		return nil, err
	}
	var decoded gitobject.Tree
	if err := decoded.Decode(o.encoded()); err != nil {
		return nil, fmt.Errorf("decode tree %s: %w", id, err)
	}
	entries := make([]treeEntry, len(decoded.Entries))
	for i, e := range decoded.Entries {
		entries[i] = treeEntry{name: e.Name, mode: e.Mode, id: e.Hash}
		switch {
		case e.Mode == filemode.Dir && depth == maxDepth:
			return nil, fmt.Errorf("the branch nests directories more than %d deep", maxDepth)
		case e.Mode == filemode.Dir:
			before, _ := previous.find(e.Name)
			entries[i].sub, err = l.load(e.Hash, cmp.Or(before.sub, emptyTree), depth+1)
			if err != nil {
				return nil, err
			}
		case e.Mode != filemode.Submodule && !l.store.has(e.Hash):
			return nil, errCloneDamaged
		}
	}
	t := newTree(id, entries)
	if t.size > maxEntries {
		return nil, fmt.Errorf("the branch has more than %d files", maxEntries)
	}
	l.loaded[id] = t
	return t, nil
}

// leafEdit puts the blob id at a path, or removes the file at that path if id is zero.
type leafEdit struct {
	path string
	id   ID
}

// withEdits returns the tree that results from the edits, and passes each new tree object to emit.
// As in Git, a directory that loses its last entry disappears.
func (t *tree) withEdits(edits []leafEdit, emit func(rawObject)) (*tree, error) {
	changed := map[string]treeEntry{}
	below := map[string][]leafEdit{}
	for _, edit := range edits {
		name, rest, nested := strings.Cut(edit.path, "/")
		existing, exists := t.find(name)
		fits := (nested && existing.sub != nil) || (!nested && existing.isFile())
		switch {
		case !exists && !safeName(name):
			return nil, fmt.Errorf("%q is not a name that Git accepts", name)
		case exists && !fits:
			return nil, &ObstructedError{Path: name}
		case nested:
			below[name] = append(below[name], leafEdit{path: rest, id: edit.id})
		default:
			changed[name] = treeEntry{name: name, mode: cmp.Or(existing.mode, filemode.Regular), id: edit.id}
		}
	}
	for name, edits := range below {
		existing, _ := t.find(name)
		sub, err := cmp.Or(existing.sub, emptyTree).withEdits(edits, emit)
		if err != nil {
			return nil, err
		}
		changed[name] = treeEntry{name: name, mode: filemode.Dir, id: sub.id, sub: sub}
	}

	entries := make([]treeEntry, 0, len(t.entries)+len(changed))
	for _, e := range t.entries {
		if replacement, ok := changed[e.name]; ok {
			e = replacement
			delete(changed, e.name)
		}
		entries = append(entries, e)
	}
	// The entries that are left in changed are new. A zero ID marks a removed file or an emptied directory.
	entries = slices.AppendSeq(entries, maps.Values(changed))
	entries = slices.DeleteFunc(entries, func(e treeEntry) bool { return e.id.IsZero() })
	if len(entries) == 0 {
		return emptyTree, nil
	}
	o := encodeTree(entries)
	emit(o)
	return newTree(o.id, entries), nil
}

// encodeTree returns the tree object for entries, which it sorts in place into Git's order.
func encodeTree(entries []treeEntry) rawObject {
	// Git sorts a directory as if its name ended in a slash.
	key := func(e treeEntry) string {
		if e.sub != nil {
			return e.name + "/"
		}
		return e.name
	}
	slices.SortFunc(entries, func(a, b treeEntry) int { return strings.Compare(key(a), key(b)) })
	var data []byte
	for _, e := range entries {
		data = strconv.AppendUint(data, uint64(e.mode), 8)
		data = append(data, ' ')
		data = append(data, e.name...)
		data = append(data, 0)
		data = append(data, e.id[:]...)
	}
	return newObject(plumbing.TreeObject, data)
}

// unsafeName matches the names for which git fsck, and so a host, may refuse a whole push: .git, .gitmodules and
// .gitattributes in the spellings that some file system treats as those names, and any name with a backslash, a colon
// or an invisible character.
var unsafeName = regexp.MustCompile(`(?i)^(\.git(modules|attributes)?|git~1)[. ]*$|[\p{C}\\:]`)

// safeName reports whether a file or a directory may be created under a name.
func safeName(name string) bool {
	return name != "" && name != "." && name != ".." && !unsafeName.MatchString(name)
}

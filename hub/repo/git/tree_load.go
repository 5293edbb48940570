package git

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
)

// maxIrregularTreeSize bounds a tree that Git would not have written, which takes ten times its size to decode.
const maxIrregularTreeSize = 4 << 20

// loadTree reads a root tree and all trees below it, and checks that the store has every file in them.
// It reuses each subtree of previous that is unchanged.
func loadTree(store objectReader, id ID, previous *tree) (*tree, error) {
	loader := treeLoader{store: store, loaded: map[ID]*tree{}}
	return loader.load(id, previous, 0)
}

// treeLoader is the state of one call to loadTree. loaded makes sure that a tree that occurs at many paths is read once.
type treeLoader struct {
	store  objectReader
	loaded map[ID]*tree
	// total measures the trees that have been reached so far, so that loading stops as soon as they exceed a limit.
	total treeSize
}

// checkLimits returns an error if the trees are too large for one commit.
func (s treeSize) checkLimits() error {
	switch {
	case s.entries > maxEntries:
		return tooLarge("%d files", maxEntries)
	case s.memory > maxTreeMemory:
		return tooLarge("%d MiB of directories", maxTreeMemory>>20)
	case s.paths > maxPathBytes:
		return tooLarge("%d MiB of paths", maxPathBytes>>20)
	default:
		return nil
	}
}

// charge adds to the total, and returns an error if the total then exceeds a limit.
func (l *treeLoader) charge(size treeSize) error {
	l.total.add(size)
	return l.total.checkLimits()
}

// load reads the tree of a directory that lies depth levels below the root. previous is an earlier tree of the same path.
func (l *treeLoader) load(id ID, previous *tree, depth int) (*tree, error) {
	if previous.id == id {
		return previous, l.charge(previous.size)
	}
	if t, ok := l.loaded[id]; ok {
		return t, l.charge(t.size)
	}
	o, err := l.store.get(id)
	if err != nil {
		return nil, err
	}
	entries, err := decodeTree(o)
	if err != nil {
		return nil, fmt.Errorf("decode tree %s: %w", id, err)
	}
	own := entries.ownSize()
	own.memory += treeOverhead
	if err := l.charge(own); err != nil {
		return nil, err
	}
	for i := range entries.len() {
		switch mode, name, entryID := entries.fields(i); {
		case mode == filemode.Dir && depth == maxDepth:
			return nil, tooLarge("%d levels of directories", maxDepth)
		case mode == filemode.Dir:
			// If previous lacks the name, this is the tree of another directory, which is only less likely to match.
			j, _ := previous.search(entryKey{name: name, isDir: true})
			sub, err := l.load(entryID, cmp.Or(previous.sub(j), emptyTree), depth+1)
			if err != nil {
				return nil, err
			}
			entries.setSub(i, sub)
		case mode != filemode.Submodule && !l.store.has(entryID):
			return nil, errCloneDamaged
		}
	}
	t := &tree{id: id}
	t.addPage(entries)
	l.loaded[id] = t
	// Only a finished tree knows the lengths of its paths.
	return t, t.size.checkLimits()
}

// decodeTree returns the entries of a tree object as one page, without their subtrees.
func decodeTree(o rawObject) (*page, error) {
	if p, ok := indexCanonicalTree(o); ok {
		return p, nil
	}
	// Some old tools have written padded modes, or entries out of order.
	if len(o.data) > maxIrregularTreeSize {
		return nil, tooLarge("%d MiB in a directory that is not in Git's usual form", maxIrregularTreeSize>>20)
	}
	var decoded gitobject.Tree
	if err := decoded.Decode(o.encoded()); err != nil {
		return nil, err
	}
	entries := make([]treeEntry, len(decoded.Entries))
	for i, e := range decoded.Entries {
		entries[i] = treeEntry{name: e.Name, mode: e.Mode, id: e.Hash}
	}
	return newPage(entries), nil
}

// canonicalModes are the modes that Git writes.
var canonicalModes = []string{"100644", "40000", "100755", "120000", "160000"}

// indexCanonicalTree returns a page that shares the object's data. It returns false unless Git could have written the object.
func indexCanonicalTree(o rawObject) (*page, bool) {
	if o.kind != plumbing.TreeObject {
		return nil, false
	}
	p := &page{data: o.data}
	for rest := o.data; len(rest) > 0; {
		header, tail, _ := bytes.Cut(rest, []byte{0})
		mode, name, _ := bytes.Cut(header, []byte{' '})
		if len(tail) < len(ID{}) || len(name) == 0 || !slices.Contains(canonicalModes, string(mode)) {
			return nil, false
		}
		p.starts = append(p.starts, uint32(len(o.data)-len(rest))) //nolint:gosec // No tree in memory is that large.
		rest = tail[len(ID{}):]
	}
	for i := 1; i < p.len(); i++ {
		if p.key(i-1).compare(p.key(i)) >= 0 {
			return nil, false
		}
	}
	return p, true
}

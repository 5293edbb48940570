package git

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"sort"
	"strconv"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// These limits protect the hub from a crafted repository: a few small trees that refer to each other can describe
// billions of files.
const (
	maxEntries = 5_000_000
	maxDepth   = 200
)

// tree is a directory in memory. A tree is immutable: an edit creates new trees along the edited path, and shares all others.
// It keeps its entries as Git encodes them, which takes little memory, and makes an edit little more than a copy.
type tree struct {
	id ID
	// data has the entries in Git's order, each as "<octal mode> <name>\x00<ID>".
	data []byte
	// starts has the offset of each entry in data.
	starts []uint32
	// subs has the tree of each entry that is a directory, at the entry's index. It ends at the last directory.
	subs []*tree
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

func (e treeEntry) key() entryKey {
	return entryKey{name: []byte(e.name), isDir: e.mode == filemode.Dir}
}

// entryKey is what Git sorts the entries of a tree by.
type entryKey struct {
	name  []byte
	isDir bool
}

// compare orders keys as Git does, which sorts a directory as if its name ended in a slash.
func (k entryKey) compare(other entryKey) int {
	common := min(len(k.name), len(other.name))
	return cmp.Or(bytes.Compare(k.name[:common], other.name[:common]), cmp.Compare(k.byteAt(common), other.byteAt(common)))
}

func (k entryKey) byteAt(i int) byte {
	switch {
	case i < len(k.name):
		return k.name[i]
	case k.isDir:
		return '/'
	default:
		return 0
	}
}

// newTree returns a tree with the given entries, which it sorts in place.
func newTree(id ID, entries []treeEntry) *tree {
	slices.SortFunc(entries, func(a, b treeEntry) int { return a.key().compare(b.key()) })
	t := &tree{id: id}
	for _, e := range entries {
		t.add(e)
	}
	return t
}

// add appends an entry to a tree that is being built.
func (t *tree) add(e treeEntry) {
	t.starts = append(t.starts, uint32(len(t.data))) //nolint:gosec // No tree in memory is that large.
	t.data = strconv.AppendUint(t.data, uint64(e.mode), 8)
	t.data = append(t.data, ' ')
	t.data = append(t.data, e.name...)
	t.data = append(t.data, 0)
	t.data = append(t.data, e.id[:]...)
	t.size++
	t.setSub(t.len()-1, e.sub)
}

// addRange appends the entries of another tree from start up to end to a tree that is being built.
func (t *tree) addRange(from *tree, start, end int) {
	shift := len(t.data) - from.offset(start)
	for i := start; i < end; i++ {
		t.starts = append(t.starts, uint32(from.offset(i)+shift)) //nolint:gosec // No tree in memory is that large.
		t.setSub(t.len()-1, from.sub(i))
	}
	t.data = append(t.data, from.span(start, end)...)
	t.size += end - start
}

// setSub gives an entry of a tree that is being built its subtree, unless sub is nil. The entries must get theirs in order.
func (t *tree) setSub(i int, sub *tree) {
	if sub != nil {
		t.subs = append(t.subs, make([]*tree, i+1-len(t.subs))...)
		t.subs[i] = sub
		t.size += sub.size
	}
}

func (t *tree) len() int { return len(t.starts) }

// offset returns where the entry at an index starts in data. The index after the last entry stands for the end of data.
func (t *tree) offset(i int) int {
	if i == t.len() {
		return len(t.data)
	}
	return int(t.starts[i])
}

// span returns the encoded entries from start up to end.
func (t *tree) span(start, end int) []byte { return t.data[t.offset(start):t.offset(end)] }

func (t *tree) sub(i int) *tree {
	if i < len(t.subs) {
		return t.subs[i]
	}
	return nil
}

// fields returns the parts of the entry at an index, without copying the name.
func (t *tree) fields(i int) (mode filemode.FileMode, name []byte, id ID) {
	encoded := t.span(i, i+1)
	for ; encoded[0] != ' '; encoded = encoded[1:] {
		mode = mode<<3 | filemode.FileMode(encoded[0]-'0')
	}
	idStart := len(encoded) - len(id)
	return mode, encoded[1 : idStart-1], ID(encoded[idStart:])
}

func (t *tree) key(i int) entryKey {
	mode, name, _ := t.fields(i)
	return entryKey{name: name, isDir: mode == filemode.Dir}
}

func (t *tree) entry(i int) treeEntry {
	mode, name, id := t.fields(i)
	return treeEntry{name: string(name), mode: mode, id: id, sub: t.sub(i)}
}

// entries yields the entries in Git's order.
func (t *tree) entries() iter.Seq[treeEntry] {
	return func(yield func(treeEntry) bool) {
		for i := range t.len() {
			if !yield(t.entry(i)) {
				return
			}
		}
	}
}

// search returns the index at which the entry with a key is, or would be inserted.
func (t *tree) search(key entryKey) (index int, found bool) {
	return sort.Find(t.len(), func(i int) int { return key.compare(t.key(i)) })
}

func (t *tree) find(name string) (treeEntry, bool) {
	for _, isDir := range []bool{false, true} {
		if i, found := t.search(entryKey{name: []byte(name), isDir: isDir}); found {
			mode, _, id := t.fields(i)
			return treeEntry{name: name, mode: mode, id: id, sub: t.sub(i)}, true
		}
	}
	return treeEntry{}, false
}

// difference is a key under which two trees do not have the same entry. In a tree that lacks the key, the index is the
// one at which the entry would be inserted.
type difference struct {
	beforeIndex, afterIndex int
	inBefore, inAfter       bool
}

// differences yields the differences between the entries of two trees, in Git's order.
func differences(before, after *tree) iter.Seq[difference] {
	return func(yield func(difference) bool) {
		for i, j := 0, 0; ; {
			equal := equalEntries(before, i, after, j)
			i, j = i+equal, j+equal
			d := difference{beforeIndex: i, afterIndex: j, inBefore: i < before.len(), inAfter: j < after.len()}
			if d.inBefore && d.inAfter {
				order := before.key(i).compare(after.key(j))
				d.inBefore, d.inAfter = order <= 0, order >= 0
			}
			if !d.inBefore && !d.inAfter || !yield(d) {
				return
			}
			if d.inBefore {
				i++
			}
			if d.inAfter {
				j++
			}
		}
	}
}

// equalEntries counts the entries that are the same in two trees, from the index i of a and the index j of b on.
func equalEntries(a *tree, i int, b *tree, j int) (count int) {
	limit := min(a.len()-i, b.len()-j)
	// Comparing many entries at once is much faster than comparing them one by one.
	for _, step := range []int{256, 1} {
		for count+step <= limit && bytes.Equal(a.span(i+count, i+count+step), b.span(j+count, j+count+step)) {
			count += step
		}
	}
	return count
}

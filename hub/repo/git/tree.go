package git

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// pageSize is the most entries that a page of a tree has.
const pageSize = 128

// tree is a directory in memory. A tree is immutable: an edit creates new trees along the edited path, and shares all
// others. The new trees also share the pages that the edit does not touch, so an edit of a large directory copies little.
type tree struct {
	id    ID
	pages []placedPage
	// count is the number of entries, and length is the size of the tree object in bytes.
	count, length int
	// size counts the entries of the tree and of all trees below it.
	size treeSize
}

// treeOverhead is about how many bytes of memory a tree takes beside its entries.
const treeOverhead = 256

// treeSize measures trees. A tree that occurs at several paths counts once for each.
type treeSize struct {
	entries int64
	// memory is in bytes, and so is paths, which is about the length of the paths of all entries.
	memory, paths int64
}

func (s *treeSize) add(other treeSize) {
	s.entries += other.entries
	s.memory += other.memory
	s.paths += other.paths
}

// placedPage is a page with the index of its first entry in a tree, and the offset of that entry in the tree object.
type placedPage struct {
	*page
	first, start int32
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

func sortEntries(entries []treeEntry) {
	slices.SortFunc(entries, func(a, b treeEntry) int { return a.key().compare(b.key()) })
}

// newTree returns a tree with the given entries, which it sorts in place.
func newTree(id ID, entries []treeEntry) *tree {
	t := &tree{id: id}
	t.addPage(newPage(entries))
	return t
}

// addPage appends entries to a tree that is being built. It splits a page that has too many into equal parts.
func (t *tree) addPage(p *page) {
	parts := (p.len() + pageSize - 1) / pageSize
	for i := range parts {
		part := p
		if parts > 1 {
			part = &page{}
			part.addRange(p, i*p.len()/parts, (i+1)*p.len()/parts)
		}
		t.pages = append(t.pages, placedPage{page: part, first: int32(t.count), start: int32(t.length)}) //nolint:gosec // No tree in memory is that large.
		t.count += part.len()
		t.length += len(part.data)
		t.size.add(part.ownSize())
		t.size.add(part.size)
	}
}

func (t *tree) len() int { return t.count }

// locate returns the page that has the entry at an index, and the entry's index in that page. The tree must not be empty.
func (t *tree) locate(i int) (placedPage, int) {
	p := t.pages[sort.Search(len(t.pages), func(n int) bool { return int(t.pages[n].first) > i })-1]
	return p, i - int(p.first)
}

// offset returns where the entry at an index starts in the tree object. The index after the last entry stands for its end.
func (t *tree) offset(i int) int {
	if i == t.count {
		return t.length
	}
	p, j := t.locate(i)
	return int(p.start) + p.offset(j)
}

// encode returns the content of the tree object. The caller must not change it.
func (t *tree) encode() []byte {
	if len(t.pages) == 1 {
		return t.pages[0].data
	}
	data := make([]byte, 0, t.length)
	for _, p := range t.pages {
		data = append(data, p.data...)
	}
	return data
}

// sub returns the tree of the entry at an index, or nil if there is no directory at that index.
func (t *tree) sub(i int) *tree {
	if i == t.count {
		return nil
	}
	p, j := t.locate(i)
	return p.sub(j)
}

func (t *tree) key(i int) entryKey {
	p, j := t.locate(i)
	return p.key(j)
}

func (t *tree) entry(i int) treeEntry {
	p, j := t.locate(i)
	mode, name, id := p.fields(j)
	return treeEntry{name: string(name), mode: mode, id: id, sub: p.sub(j)}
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
			p, j := t.locate(i)
			mode, _, id := p.fields(j)
			return treeEntry{name: name, mode: mode, id: id, sub: p.sub(j)}, true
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
	for i+count < a.len() && j+count < b.len() {
		pageA, indexA := a.locate(i + count)
		pageB, indexB := b.locate(j + count)
		if pageA.page == pageB.page && indexA == indexB {
			count += pageA.len() - indexA
			continue
		}
		for n := range min(pageA.len()-indexA, pageB.len()-indexB) {
			if !bytes.Equal(pageA.span(indexA+n, indexA+n+1), pageB.span(indexB+n, indexB+n+1)) {
				return count
			}
			count++
		}
	}
	return count
}

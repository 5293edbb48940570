package git

import (
	"slices"
	"strconv"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// page is a run of a tree's entries. It keeps them as Git encodes them, which takes little memory.
// A page does not change once it is part of a tree.
type page struct {
	// data has the entries in Git's order, each as "<octal mode> <name>\x00<ID>".
	data []byte
	// starts has the offset of each entry in data.
	starts []uint32
	// subs has the tree of each entry that is a directory, at the entry's index. It ends at the last directory.
	subs []*tree
	// size measures the trees in subs, and all trees below them.
	size treeSize
}

// newPage returns a page with the given entries, which it sorts in place.
func newPage(entries []treeEntry) *page {
	sortEntries(entries)
	p := &page{}
	for _, e := range entries {
		p.add(e)
	}
	return p
}

// add appends an entry to a page that is being built.
func (p *page) add(e treeEntry) {
	p.starts = append(p.starts, uint32(len(p.data))) //nolint:gosec // No tree in memory is that large.
	p.data = strconv.AppendUint(p.data, uint64(e.mode), 8)
	p.data = append(p.data, ' ')
	p.data = append(p.data, e.name...)
	p.data = append(p.data, 0)
	p.data = append(p.data, e.id[:]...)
	p.setSub(p.len()-1, e.sub)
}

// addRange appends the entries of another page from start up to end to a page that is being built.
func (p *page) addRange(from *page, start, end int) {
	p.starts = slices.Grow(p.starts, end-start)
	shift := len(p.data) - from.offset(start)
	for i := start; i < end; i++ {
		p.starts = append(p.starts, uint32(from.offset(i)+shift)) //nolint:gosec // No tree in memory is that large.
	}
	p.data = append(p.data, from.span(start, end)...)
	for i := start; i < min(end, len(from.subs)); i++ {
		p.setSub(p.len()-(end-i), from.sub(i))
	}
}

// setSub gives an entry of a page that is being built its subtree, unless sub is nil. The entries must get theirs in order.
func (p *page) setSub(i int, sub *tree) {
	if sub != nil {
		p.subs = append(p.subs, make([]*tree, i+1-len(p.subs))...)
		p.subs[i] = sub
		_, name, _ := p.fields(i)
		p.size.add(sub.size)
		p.size.add(treeSize{memory: treeOverhead, paths: sub.size.entries * int64(len(name)+len("/"))})
	}
}

// ownSize measures the page's entries, without the trees below them.
func (p *page) ownSize() treeSize {
	const besideName = len("40000 \x00") + len(ID{})
	return treeSize{entries: int64(p.len()), memory: int64(len(p.data)), paths: int64(len(p.data) - p.len()*besideName)}
}

func (p *page) len() int { return len(p.starts) }

// offset returns where the entry at an index starts in data. The index after the last entry stands for the end of data.
func (p *page) offset(i int) int {
	if i == p.len() {
		return len(p.data)
	}
	return int(p.starts[i])
}

// span returns the encoded entries from start up to end.
func (p *page) span(start, end int) []byte { return p.data[p.offset(start):p.offset(end)] }

func (p *page) sub(i int) *tree {
	if i < len(p.subs) {
		return p.subs[i]
	}
	return nil
}

// fields returns the parts of the entry at an index, without copying the name.
func (p *page) fields(i int) (mode filemode.FileMode, name []byte, id ID) {
	encoded := p.span(i, i+1)
	for ; encoded[0] != ' '; encoded = encoded[1:] {
		mode = mode<<3 | filemode.FileMode(encoded[0]-'0')
	}
	idStart := len(encoded) - len(id)
	return mode, encoded[1 : idStart-1], ID(encoded[idStart:])
}

func (p *page) key(i int) entryKey {
	mode, name, _ := p.fields(i)
	return entryKey{name: name, isDir: mode == filemode.Dir}
}

package git

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// leafEdit puts the blob id at a path, or removes the file at that path if id is zero. If dir is set, the path is a
// directory instead, and id is the ID of dir.
type leafEdit struct {
	path string
	id   ID
	dir  *tree
}

// treeObserver is told that an edit has replaced the tree of a directory that lies depth levels below the root.
type treeObserver func(before, after *tree, depth int)

// withEdits returns the tree that results from the edits. As in Git, a directory that loses its last entry disappears.
// depth is the level of t below the root.
func (t *tree) withEdits(edits []leafEdit, depth int, replaced treeObserver) (*tree, error) {
	changed := map[string]treeEntry{}
	below := map[string][]leafEdit{}
	for _, edit := range edits {
		name, rest, nested := strings.Cut(edit.path, "/")
		existing, exists := t.find(name)
		needsDir := nested || edit.dir != nil
		fits := (needsDir && existing.sub != nil) || (!needsDir && existing.isFile())
		switch {
		case !exists && !safeName(name):
			return nil, fmt.Errorf("%q is not a name that Git accepts", name)
		case exists && !fits:
			return nil, &ObstructedError{Path: name}
		case nested:
			edit.path = rest
			below[name] = append(below[name], edit)
		case needsDir:
			changed[name] = treeEntry{name: name, mode: filemode.Dir, id: edit.id, sub: edit.dir}
		default:
			changed[name] = treeEntry{name: name, mode: cmp.Or(existing.mode, filemode.Regular), id: edit.id}
		}
	}
	for name, edits := range below {
		existing, _ := t.find(name)
		sub, err := cmp.Or(existing.sub, emptyTree).withEdits(edits, depth+1, replaced)
		if err != nil {
			return nil, err
		}
		changed[name] = treeEntry{name: name, mode: filemode.Dir, id: sub.id, sub: sub}
	}
	edited := t.withEntries(slices.Collect(maps.Values(changed)))
	if edited.id != t.id {
		replaced(t, edited, depth)
	}
	return edited, nil
}

// withEntries returns the tree with entries added or replaced. An entry with the zero ID is removed instead.
// It sorts entries in place.
func (t *tree) withEntries(entries []treeEntry) *tree {
	sortEntries(entries)
	edited := &tree{pages: make([]placedPage, 0, len(t.pages)+1)}
	for i, p := range t.pages {
		// A page takes the entries that sort before the next page.
		count := len(entries)
		if i+1 < len(t.pages) {
			count = sort.Search(count, func(n int) bool { return entries[n].key().compare(t.pages[i+1].key(0)) >= 0 })
		}
		edited.addPage(p.withEntries(entries[:count]))
		entries = entries[count:]
	}
	edited.addPage((&page{}).withEntries(entries))
	if edited.len() == 0 {
		return emptyTree
	}
	hash := newObjectHash(plumbing.TreeObject, edited.length)
	for _, p := range edited.pages {
		hash.Write(p.data)
	}
	hash.Sum(edited.id[:0])
	return edited
}

// withEntries is tree.withEntries for a page, and for entries that are sorted.
func (p *page) withEntries(entries []treeEntry) *page {
	if len(entries) == 0 {
		return p
	}
	capacity := len(p.data)
	for _, e := range entries {
		capacity += len("100644 \x00") + len(e.name) + len(e.id)
	}
	edited := &page{data: make([]byte, 0, capacity), starts: make([]uint32, 0, p.len()+len(entries))}
	// next is the first entry of p that has been neither copied nor replaced.
	next := 0
	for _, e := range entries {
		key := e.key()
		i, found := sort.Find(p.len(), func(i int) int { return key.compare(p.key(i)) })
		edited.addRange(p, next, i)
		next = i
		if found {
			next++
		}
		if !e.id.IsZero() {
			edited.add(e)
		}
	}
	edited.addRange(p, next, p.len())
	return edited
}

// unsafeName matches the names for which git fsck, and so a host, may refuse a whole push: .git, .gitmodules and
// .gitattributes in the spellings that some file system treats as those names, and any name with a backslash, a colon
// or an invisible character.
var unsafeName = regexp.MustCompile(`(?i)^(\.git(modules|attributes)?|git~1)[. ]*$|[\p{C}\\:]`)

// safeName reports whether a file or a directory may be created under a name.
func safeName(name string) bool {
	return name != "" && name != "." && name != ".." && !unsafeName.MatchString(name)
}

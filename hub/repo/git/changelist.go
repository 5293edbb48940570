package git

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// ChangeList names what differs between two commits. It takes less work than a Difference.
type ChangeList struct {
	// Files has the regular files that differ, and Dirs the directories, starting with ".".
	Files, Dirs []ChangedPath
	// Contents has no files of its own, but reads those of both commits by their IDs.
	Contents Dir

	// matching has those of Dirs that hold a file, changed or not, with the sought text in its name.
	matching []string
}

// HasMatchIn reports whether a directory that differs, at or below dir, holds a file with the sought text in its name.
func (l ChangeList) HasMatchIn(dir string) bool {
	return slices.ContainsFunc(l.matching, func(path string) bool {
		rest, isBelow := strings.CutPrefix(path, dir)
		return dir == "." || isBelow && (rest == "" || rest[0] == '/')
	})
}

// ChangedPath is a file or a directory with its IDs in two commits. An ID is zero where there is no such thing.
type ChangedPath struct {
	Path          string
	Before, After ID
}

// ListChanges returns the ChangeList of two commits. The zero ID stands for the empty repository.
func (l Log) ListChanges(from, to ID, sought string) (ChangeList, error) {
	list := ChangeList{Dirs: make([]ChangedPath, 0, 4), Contents: Dir{tree: emptyTree, blobs: l.objects}}
	roots, err := l.rootsOf(from, to)
	if err != nil {
		return list, err
	}
	c := treeComparison{objects: l.objects, keep: sought}
	err = c.list(&list, ChangedPath{Path: ".", Before: roots[0], After: roots[1]}, 0)
	return list, err
}

// list adds a directory that lies depth levels below the root to a list, and all that differs in that directory.
func (c *treeComparison) list(list *ChangeList, dir ChangedPath, depth int) error {
	list.Dirs = append(list.Dirs, dir)
	rest, err := c.read([2]ID{dir.Before, dir.After}, depth)
	for err == nil {
		var pair [2]treeEntry
		pair, rest, err = c.nextPair(rest)
		path := cmp.Or(pair[0].name, pair[1].name)
		if err != nil || path == "" {
			break
		}
		isDir := pair[0].mode == filemode.Dir || pair[1].mode == filemode.Dir
		if !isDir && strings.Contains(path, c.keep) {
			list.matching = append(list.matching, dir.Path)
		}
		if depth > 0 {
			path = dir.Path + "/" + path
		}
		if isDir {
			err = c.list(list, ChangedPath{Path: path, Before: pair[0].id, After: pair[1].id}, depth+1)
		} else if before, after := pair[0].fileID(), pair[1].fileID(); before != after {
			list.Files = append(list.Files, ChangedPath{Path: path, Before: before, After: after})
		}
	}
	return err
}

package git

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

var errMalformedTree = errors.New("a tree is not in Git's format")

// Difference is what differs between two commits. Working it out takes time in proportion to the change, and not to the
// size of the repository.
type Difference struct {
	// Before and After are the root directories of the two commits, with nothing in them but the entries that differ, and
	// the entries that the caller has asked to keep next to those.
	Before, After Dir
}

// Paths returns the paths of the files that differ.
func (d Difference) Paths() (paths []string) {
	for file := range d.After.ChangedSince(d.Before.Listing()) {
		paths = append(paths, file.Path)
	}
	return paths
}

// Compare returns the Difference between two commits. The zero ID stands for the empty repository. In each directory
// that differs, the result also has the files whose names contain keep.
func (l Log) Compare(from, to ID, keep string) (Difference, error) {
	roots, err := l.rootsOf(from, to)
	if err != nil {
		return Difference{}, err
	}
	c := treeComparison{objects: l.objects, keep: keep}
	trees, err := c.compare(roots, 0)
	return Difference{Before: Dir{tree: trees[0], blobs: l.objects}, After: Dir{tree: trees[1], blobs: l.objects}}, err
}

// rootsOf returns the root trees of two commits. That of the zero ID is zero.
func (l Log) rootsOf(from, to ID) (roots [2]ID, _ error) {
	for i, id := range [...]ID{from, to} {
		if id.IsZero() {
			continue
		}
		commit, err := l.commit(id)
		if err != nil {
			return roots, err
		}
		roots[i] = commit.tree
	}
	return roots, nil
}

// treeComparison is the state of one call to Log.Compare. Its arrays have the side before, and then the side after.
type treeComparison struct {
	objects objectReader
	keep    string
	// entries counts the calls to nextPair, of which there are two for each differing entry at most.
	entries int
}

// compare returns two versions of a directory that lies depth levels below the root, without their common entries.
func (c *treeComparison) compare(ids [2]ID, depth int) (trees [2]*tree, _ error) {
	data, err := c.read(ids, depth)
	if err != nil {
		return trees, err
	}
	var entries [2][]treeEntry
	for rest := data; ; {
		var pair [2]treeEntry
		pair, rest, err = c.nextPair(rest)
		if err != nil {
			return trees, err
		}
		if pair[0].name == "" && pair[1].name == "" {
			break
		}
		if err := c.descend(&pair, depth); err != nil {
			return trees, err
		}
		for side, e := range pair {
			if e.name != "" {
				entries[side] = append(entries[side], e)
			}
		}
	}
	return [2]*tree{newTree(ids[0], entries[0]), newTree(ids[1], entries[1])}, nil
}

// read returns the data of two trees that lie depth levels below the root.
func (c *treeComparison) read(ids [2]ID, depth int) (data [2][]byte, _ error) {
	if depth > maxDepth {
		return data, fmt.Errorf("the branch nests directories more than %d deep", maxDepth)
	}
	for side, id := range ids {
		if id.IsZero() {
			continue
		}
		o, err := c.objects.get(id)
		if err != nil {
			return data, err
		}
		data[side] = o.data
	}
	return data, nil
}

// descend fills in the subtrees of two versions of an entry, if the entry is a directory.
func (c *treeComparison) descend(pair *[2]treeEntry, depth int) error {
	if pair[0].mode != filemode.Dir && pair[1].mode != filemode.Dir {
		return nil
	}
	subs, err := c.compare([2]ID{pair[0].id, pair[1].id}, depth+1)
	pair[0].sub, pair[1].sub = subs[0], subs[1]
	return err
}

// nextPair returns both versions of the next entry that differs or is to be kept, and the data that follows them.
// A side that lacks the entry has the zero treeEntry, and so do both sides at the end. Since Git sorts a file and a
// directory of one name apart, a pair never has one of each.
func (c *treeComparison) nextPair(data [2][]byte) (pair [2]treeEntry, rest [2][]byte, _ error) {
	c.entries++
	if c.entries > 4*maxEntries {
		return pair, rest, fmt.Errorf("the branch has more than %d files", maxEntries)
	}
	for {
		skip := c.skippable(data[0], data[1])
		data = [2][]byte{data[0][skip:], data[1][skip:]}
		for side := range data {
			var err error
			pair[side], rest[side], err = cutEntry(data[side])
			if err != nil {
				return pair, rest, err
			}
		}
		switch order := compareInGitOrder(pair[0], pair[1]); {
		case order < 0:
			pair[1], rest[1] = treeEntry{}, data[1]
		case order > 0:
			pair[0], rest[0] = treeEntry{}, data[0]
		case pair[0] == pair[1] && pair[0].mode == filemode.Dir:
			// A directory is not kept, whatever its name.
			data = rest
			continue
		}
		return pair, rest, nil
	}
}

// skippable returns the length of the entries with which the data of two trees both start, up to one that is to be kept.
func (c *treeComparison) skippable(a, b []byte) (length int) {
	common := commonPrefix(a, b)
	if kept := bytes.Index(a[:common], []byte(c.keep)); kept >= 0 {
		common = kept
	} else if common == len(a) && common == len(b) {
		return common
	}
	for {
		end := length + bytes.IndexByte(a[length:], 0) + 1 + len(ID{})
		if end > common {
			return length
		}
		length = end
	}
}

func commonPrefix(a, b []byte) (n int) {
	limit := min(len(a), len(b))
	for _, step := range [...]int{1024, 128, 16, 1} {
		for n+step <= limit && bytes.Equal(a[n:n+step], b[n:n+step]) {
			n += step
		}
	}
	return n
}

// cutEntry returns the first entry in the data of a tree, and the data after it. Empty data gives the zero treeEntry.
func cutEntry(data []byte) (e treeEntry, rest []byte, _ error) {
	if len(data) == 0 {
		return e, nil, nil
	}
	head, rest, _ := bytes.Cut(data, []byte{0})
	mode, name, _ := bytes.Cut(head, []byte(" "))
	if len(name) == 0 || len(rest) < len(e.id) {
		return e, nil, errMalformedTree
	}
	return treeEntry{name: string(name), mode: canonicalMode(mode), id: ID(rest)}, rest[len(e.id):], nil
}

// canonicalMode reads an octal mode as Git does, which ignores all permissions but that to execute.
func canonicalMode(text []byte) filemode.FileMode {
	var mode filemode.FileMode
	for _, digit := range text {
		mode = mode<<3 | filemode.FileMode(digit&7)
	}
	const typeBits, fileType, executeBits = 0o170000, 0o100000, 0o111
	switch kind := mode & typeBits; {
	case kind == filemode.Dir || kind == filemode.Symlink:
		return kind
	case kind != fileType:
		return filemode.Submodule
	case mode&executeBits != 0:
		return filemode.Executable
	default:
		return filemode.Regular
	}
}

// compareInGitOrder sorts a directory as if its name ended in a slash, and the zero treeEntry last.
func compareInGitOrder(a, b treeEntry) int {
	if a.name == "" || b.name == "" {
		return cmp.Compare(len(b.name), len(a.name))
	}
	return a.key().compare(b.key())
}

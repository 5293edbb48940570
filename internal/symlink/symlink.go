// Package symlink follows the symbolic links in a tree of files, such as a checkout or an archive.
// It never follows a link out of the tree, or into a .git folder.
package symlink

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// maxLinks is how many links one path may pass through. Linux has the same limit.
const maxLinks = 40

// These are the causes of an Error. Each continues a sentence that names the link.
var (
	ErrOutside  = errors.New("leads outside")
	ErrDangling = errors.New("leads to nothing")
	ErrLoop     = errors.New("leads back to itself")
)

// Error names a link that cannot be followed.
type Error struct {
	// Link is the link's path within the tree, and Target is the text in the link.
	Link, Target string
	Cause        error
}

func (e *Error) Error() string {
	return fmt.Sprintf("the link %.200q to %.200q %v", e.Link, e.Target, e.Cause)
}

func (e *Error) Unwrap() error { return e.Cause }

// Tree is a tree of files that may have links.
type Tree struct {
	// Files has to implement fs.ReadLinkFS if the tree has links.
	Files fs.FS
	// HostPath is the absolute path of a tree that is a folder of this machine. A link with an absolute target is followed only
	// if the target is below HostPath.
	HostPath string
}

// Resolve returns the path without links that name stands for.
func (t Tree) Resolve(name string) (string, error) {
	remaining := maxLinks
	return t.resolve(".", name, &remaining)
}

// resolve resolves name within dir, a path without links. remaining counts down the links that may still be followed.
func (t Tree) resolve(dir, name string, remaining *int) (string, error) {
	for part := range strings.SplitSeq(name, "/") {
		dir = path.Join(dir, part)
		if !fs.ValidPath(dir) || part == ".git" {
			return "", ErrOutside
		}
		info, err := fs.Lstat(t.Files, dir)
		if err == nil && info.Mode().Type() == fs.ModeSymlink {
			dir, err = t.follow(dir, remaining)
		}
		if err != nil {
			return "", err
		}
	}
	return dir, nil
}

// follow returns the path without links that a link leads to.
func (t Tree) follow(link string, remaining *int) (string, error) {
	target, err := fs.ReadLink(t.Files, link)
	if err != nil {
		return "", err
	}
	*remaining--
	if *remaining < 0 {
		return "", &Error{Link: link, Target: target, Cause: ErrLoop}
	}
	dir, name := path.Dir(link), filepath.ToSlash(target)
	if path.IsAbs(name) || filepath.IsAbs(target) {
		below, isBelow := strings.CutPrefix(name, filepath.ToSlash(t.HostPath)+"/")
		if t.HostPath == "" || !isBelow {
			return "", &Error{Link: link, Target: target, Cause: ErrOutside}
		}
		dir, name = ".", below
	}
	resolved, err := t.resolve(dir, name, remaining)
	_, namesLink := errors.AsType[*Error](err)
	switch {
	case err == nil || namesLink:
		return resolved, err
	case errors.Is(err, ErrOutside):
		return "", &Error{Link: link, Target: target, Cause: ErrOutside}
	default:
		return "", &Error{Link: link, Target: target, Cause: ErrDangling}
	}
}

// Entry is a file or a folder that Walk has found.
type Entry struct {
	// Name is the path from the walked folder, and may pass through links.
	Name string
	// Source is the entry's path in the tree, without links.
	Source string
	Info   fs.FileInfo
}

// Walk calls visit for each file and folder below dir, in lexical order, with each link replaced by what it leads to.
// It skips whatever is named .git. Links can multiply the entries, so visit has to limit their number.
func (t Tree) Walk(dir string, visit func(Entry) error) error {
	source, err := t.Resolve(dir)
	if err != nil {
		return err
	}
	return t.walk(".", []string{source}, visit)
}

// walk visits the entries of one folder. open lists the sources of the folders that the walk is in, and ends with this folder.
func (t Tree) walk(name string, open []string, visit func(Entry) error) error {
	dir := open[len(open)-1]
	children, err := fs.ReadDir(t.Files, dir)
	if err != nil {
		return err
	}
	for _, child := range children {
		if child.Name() == ".git" {
			continue
		}
		entry := Entry{Name: path.Join(name, child.Name()), Source: path.Join(dir, child.Name())}
		if child.Type() == fs.ModeSymlink {
			entry.Source, err = t.followInWalk(entry.Source, open)
			if err != nil {
				return err
			}
		}
		entry.Info, err = fs.Lstat(t.Files, entry.Source)
		if err == nil {
			err = visit(entry)
		}
		if err == nil && entry.Info.IsDir() {
			err = t.walk(entry.Name, append(slices.Clip(open), entry.Source), visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// followInWalk follows a link, and refuses a target that contains one of the open folders, because that walk would never end.
func (t Tree) followInWalk(link string, open []string) (string, error) {
	source, err := t.follow(link, new(maxLinks))
	if err != nil {
		return "", err
	}
	if source == "." || slices.ContainsFunc(open, func(dir string) bool { return strings.HasPrefix(dir+"/", source+"/") }) {
		// follow has just read the link.
		target, _ := fs.ReadLink(t.Files, link)
		return "", &Error{Link: link, Target: target, Cause: ErrLoop}
	}
	return source, nil
}

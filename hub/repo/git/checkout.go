package git

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"

	gogit "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/git/objectdir"
	"tideway.dev/tideway/internal/gencache"
)

// commitCacheSize, in bytes, lets a reader of a checkout come back to the last few thousand commits without decoding them again.
const commitCacheSize = 4 << 20

// Location is a directory on this machine, and the Git checkout that contains the directory.
type Location struct {
	// Top is the root of the checkout. If the directory is in no checkout, Top is the directory itself.
	Top        string
	IsCheckout bool
	// Path is the directory relative to Top, with forward slashes.
	Path string
}

// Locate finds the checkout that contains a directory. The directory need not exist, because the caller may want to
// read it from an earlier commit.
func Locate(dir string) (Location, error) {
	dir, err := resolveSymlinks(dir)
	if err != nil {
		return Location{}, err
	}
	for top := dir; ; top = filepath.Dir(top) {
		if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
			path, err := filepath.Rel(top, dir)
			return Location{Top: top, IsCheckout: true, Path: filepath.ToSlash(path)}, err
		}
		if top == filepath.Dir(top) {
			return Location{Top: dir, Path: "."}, nil
		}
	}
}

// resolveSymlinks makes a path absolute, and follows the symlinks in the part of the path that exists.
func resolveSymlinks(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		resolved, err = resolveSymlinks(filepath.Dir(dir))
		resolved = filepath.Join(resolved, filepath.Base(dir))
	}
	return resolved, err
}

// Tracked returns a function that reports whether the checkout's index has a file, or a file in a directory. The index is
// read at the first call. If it cannot be read, as with a split index, every path counts as tracked, so that no file is missed.
func (l Location) Tracked() func(path string) bool {
	tracked := sync.OnceValues(func() (sets.Set[string], error) {
		paths := sets.New[string]()
		if !l.IsCheckout {
			return paths, nil
		}
		repository, err := l.open()
		if err != nil {
			return nil, err
		}
		index, err := repository.Storer.Index()
		if err != nil {
			return nil, err
		}
		for _, entry := range index.Entries {
			for name := entry.Name; name != "." && !paths.Has(name); name = path.Dir(name) {
				paths.Insert(name)
			}
		}
		return paths, nil
	})
	return func(path string) bool {
		paths, err := tracked()
		return err != nil || paths.Has(path)
	}
}

func (l Location) open() (*gogit.Repository, error) {
	return gogit.PlainOpenWithOptions(l.Top, &gogit.PlainOpenOptions{EnableDotGitCommonDir: true})
}

// Log returns the history of the checkout as of a revision, such as HEAD~2, a tag or a commit.
func (l Location) Log(revision string) (Log, error) {
	if !l.IsCheckout {
		return Log{}, fmt.Errorf("%s is not in a Git checkout, so it has no history: clone the repository", l.Top)
	}
	repository, err := l.open()
	if err != nil {
		return Log{}, fmt.Errorf("open the checkout %s: %w; a plain git clone can be read", l.Top, err)
	}
	tip, err := resolve(repository, revision)
	if err != nil {
		return Log{}, fmt.Errorf("the checkout %s has no commit %q: see git log, or fetch it", l.Top, revision)
	}
	// The file system knows where a linked work tree keeps its objects.
	dir, err := repository.Storer.(*filesystem.Storage).Filesystem().Chroot("objects")
	if err != nil {
		return Log{}, err
	}
	objects, err := objectdir.Open(dir.Root())
	if err != nil {
		return Log{}, fmt.Errorf("open the checkout %s: %w", l.Top, err)
	}
	const fieldsSize = 500
	sizeOf := func(c *LogCommit) int { return len(c.Message) + fieldsSize }
	local := checkoutObjects{dir: objects, commits: gencache.New[ID](commitCacheSize, sizeOf)}
	return Log{tip: tip, objects: local, commit: local.commit}, nil
}

// resolve returns the commit that a revision names.
func resolve(repository *gogit.Repository, revision string) (ID, error) {
	// ResolveRevision loads every pack index into memory, which the usual revision does not need.
	if revision == plumbing.HEAD.String() {
		head, err := repository.Head()
		if err != nil {
			return ID{}, err
		}
		return head.Hash(), nil
	}
	id, err := repository.ResolveRevision(plumbing.Revision(revision))
	if err != nil {
		return ID{}, err
	}
	return *id, nil
}

// checkoutObjects is an objectReader for the .git directory of a checkout.
type checkoutObjects struct {
	dir     *objectdir.Reader
	commits *gencache.Cache[ID, *LogCommit]
}

// has always returns true, which saves a lookup on disk for every file of a tree. A missing object is reported when it is read.
func (checkoutObjects) has(ID) bool { return true }

func (d checkoutObjects) commit(id ID) (LogCommit, error) {
	if commit, found := d.commits.Get(id); found {
		return *commit, nil
	}
	o, err := d.dir.Read(id)
	if errors.Is(err, plumbing.ErrObjectNotFound) {
		err = ErrNotFetched
	}
	if err != nil {
		return LogCommit{}, err
	}
	commit, err := parseLogCommit(rawObject{id: id, kind: o.Type, data: o.Data})
	if err == nil {
		d.commits.Put(id, &commit)
	}
	return commit, err
}

func (d checkoutObjects) get(id ID) (rawObject, error) {
	o, err := d.dir.Read(id)
	return rawObject{id: id, kind: o.Type, data: o.Data}, explainMissing(id, err)
}

func (d checkoutObjects) size(id ID) int64 {
	size, _ := d.dir.Size(id)
	return size
}

func (d checkoutObjects) read(id ID, limit int64) ([]byte, error) {
	o, err := d.dir.ReadAtMost(id, limit)
	return o.Data, explainMissing(id, err)
}

func explainMissing(id ID, err error) error {
	if errors.Is(err, plumbing.ErrObjectNotFound) {
		return fmt.Errorf("the checkout lacks the object %s: clone the repository without --filter", id)
	}
	return err
}

package history

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// maxCached bounds the paths and the changes that a Reader keeps.
const maxCached = 200_000

// Change is what a commit has done to one object.
type Change struct {
	diff.Ref
	Operation spoke.Operation `json:"operation"`
	// Diff is only there where it was asked for. Hidden is true if it has keys and no values.
	Diff   string `json:"diff,omitempty"`
	Hidden bool   `json:"hidden,omitempty"`
}

// Reader works out what the commits of one branch change, and remembers it. It is safe for concurrent use
// where its Logs are.
type Reader struct {
	sensitive policy.SensitiveTypes

	mu sync.Mutex
	// lastLoaded is the tree that was loaded last. The next one is likely to share most of it.
	lastLoaded git.Dir
	files      map[git.ID][]string
	changes    map[folderAt][]Change
	cached     int
	// whole is the folder that was last read in full. The state before one commit is the state after the next in the feed.
	whole   folder.Contents
	wholeAt folderAt
}

type folderAt struct {
	commit git.ID
	path   string
}

// NewReader returns a Reader that hides the values of these types, beside those of Secrets.
func NewReader(sensitive policy.SensitiveTypes) *Reader {
	return &Reader{sensitive: sensitive, files: map[git.ID][]string{}, changes: map[folderAt][]Change{}}
}

// Tip returns the repository at the newest commit.
func (r *Reader) Tip(log git.Log) (git.Dir, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.dir(log, log.Tip())
}

// Files returns the paths that a commit changes.
func (r *Reader) Files(log git.Log, commit git.Revision) ([]string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if files, ok := r.files[commit.ID]; ok {
		return files, nil
	}
	before, after, err := r.repoAround(log, commit)
	if err != nil {
		return nil, err
	}
	files := changedPaths(before, after)
	r.makeRoom(len(files))
	r.files[commit.ID] = files
	return files, nil
}

// Changes returns what a commit does to the objects of a folder, sorted. The caller must not change them.
func (r *Reader) Changes(log git.Log, commit git.Revision, path string) ([]Change, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := folderAt{commit.ID, path}
	if changes, ok := r.changes[key]; ok {
		return changes, nil
	}
	before, after, err := r.folderAround(log, commit, path)
	if folder.IsUnusable(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var changes []Change
	for _, id := range slices.SortedFunc(maps.Keys(sets.New(before.Identities()...).Insert(after.Identities()...)), manifest.Identity.Compare) {
		was, existed := before.Find(id)
		is, exists := after.Find(id)
		change := Change{Ref: diff.RefOf(id), Operation: spoke.Update}
		switch {
		case existed == exists && (!exists || was.Digest == is.Digest):
			continue
		case !existed && !before.Obscures(id):
			change.Operation = spoke.Create
		case !exists && !after.Obscures(id):
			change.Operation = spoke.Delete
		}
		changes = append(changes, change)
	}
	r.makeRoom(len(changes))
	r.changes[key] = changes
	return changes, nil
}

// WithDiffs returns some of a commit's changes with their diffs.
func (r *Reader) WithDiffs(log git.Log, commit git.Revision, path string, changes []Change) ([]Change, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before, after, err := r.folderAround(log, commit, path)
	if err != nil {
		return nil, err
	}
	changes = slices.Clone(changes)
	for i := range changes {
		if err := r.setDiff(&changes[i], before, after); err != nil {
			return nil, err
		}
	}
	return changes, nil
}

func (r *Reader) setDiff(change *Change, sides ...folder.Contents) error {
	var (
		fields [2]manifest.Fields
		id     = change.Identity()
	)
	for i, side := range sides {
		d, ok := side.Find(id)
		if !ok && !side.Obscures(id) {
			continue
		}
		var err error
		if ok {
			fields[i], err = side.Fields(d)
			change.Hidden = change.Hidden || diff.IsSensitive(d, r.sensitive)
		}
		if errors.Is(err, git.ErrUnreadable) {
			return err
		} else if !ok || err != nil {
			// The parser's words could quote a secret.
			change.Diff = "\\ " + phrase.Line(id.String()) + " cannot be read on one side of this commit.\n"
			return nil
		}
	}
	if change.Hidden {
		fields = [2]manifest.Fields{diff.Hide(fields[0], nil), diff.Hide(fields[1], nil)}
	}
	change.Diff = diff.Cut(diff.Diff(diff.YAML(fields[0]), diff.YAML(fields[1])))
	return nil
}

// The methods below are called with the mutex held.

func (r *Reader) makeRoom(n int) {
	r.cached += n + 1
	if r.cached > maxCached {
		clear(r.files)
		clear(r.changes)
		r.cached = 0
	}
}

func (r *Reader) dir(log git.Log, id git.ID) (git.Dir, error) {
	dir, err := log.Dir(id, r.lastLoaded)
	if err == nil && !id.IsZero() {
		r.lastLoaded = dir
	}
	return dir, err
}

func (r *Reader) repoAround(log git.Log, commit git.Revision) (before, after git.Dir, err error) {
	after, err = r.dir(log, commit.ID)
	if err == nil {
		before, err = r.dir(log, commit.Parent())
	}
	return before, after, err
}

// folderAround returns as much of a folder, before and after a commit, as holds all that the commit changes.
func (r *Reader) folderAround(log git.Log, commit git.Revision, path string) (before, after folder.Contents, _ error) {
	repoBefore, repoAfter, err := r.repoAround(log, commit)
	if err != nil {
		return before, after, err
	}
	dirBefore, errBefore := repoBefore.Sub(path)
	dirAfter, errAfter := repoAfter.Sub(path)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return before, after, err
	}
	files := changedPaths(dirBefore, dirAfter)
	before, ownBefore, errBefore := folder.ReadOwn(repoBefore, path, files)
	after, ownAfter, errAfter := folder.ReadOwn(repoAfter, path, files)
	if err := errors.Join(errBefore, errAfter); err != nil || ownBefore && ownAfter {
		return before, after, err
	}
	after, err = r.readWhole(repoAfter, folderAt{commit.ID, path})
	if err == nil {
		before, err = r.readWhole(repoBefore, folderAt{commit.Parent(), path})
	}
	return before, after, err
}

func (r *Reader) readWhole(repo git.Dir, at folderAt) (folder.Contents, error) {
	if r.wholeAt != at {
		contents, err := folder.Read(repo, at.path)
		if err != nil {
			return contents, err
		}
		r.whole, r.wholeAt = contents, at
	}
	return r.whole, nil
}

func changedPaths(before, after git.Dir) (paths []string) {
	for file := range after.Since(before.Listing()) {
		paths = append(paths, file.Path)
	}
	return paths
}

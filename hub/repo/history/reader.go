package history

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// maxCached bounds the number of paths and changes that a ChangeReader caches.
const maxCached = 200_000

// ObjectChange is what a commit has done to one object.
type ObjectChange struct {
	diff.ObjectRef
	Operation spoke.WatchOperation `json:"operation"`
	// Time is when the object reached the state that the commit has.
	Time time.Time `json:"time"`
	// Earliest is set if the change combines several edits, or if its time is not known exactly. It lies between Earliest and Time.
	Earliest time.Time `json:"earliest,omitzero"`
	// Diff is empty unless the query asks for diffs.
	Diff string `json:"diff,omitempty"`
	// Hidden is true if the object is sensitive or has credentials, so that Diff does not show all of its values.
	Hidden bool `json:"hidden,omitempty"`
}

// ChangeReader works out which files and objects the commits of one branch change, and caches the results.
// It is safe for concurrent use, provided that the Logs that are passed to it are.
type ChangeReader struct {
	sensitive policy.SensitiveTypes

	mu sync.Mutex
	// lastLoaded is the root directory that was loaded last. The next commit is likely to share most of its trees.
	lastLoaded git.Dir
	// files and changes are the caches, and cached counts the items in both.
	files   map[git.ID][]string
	changes map[folderAt][]ObjectChange
	cached  int
	// whole is the folder that was last read in full, and wholeAt says which folder that is. Keeping it halves the reads,
	// because a folder before one commit is the same folder after the next older commit.
	whole   folder.Manifests
	wholeAt folderAt
}

// folderAt identifies a mirrored folder at one commit.
type folderAt struct {
	commit git.ID
	path   string
}

// NewChangeReader returns a ChangeReader that hides the values of Secrets and of the given types.
func NewChangeReader(sensitive policy.SensitiveTypes) *ChangeReader {
	return &ChangeReader{sensitive: sensitive, files: map[git.ID][]string{}, changes: map[folderAt][]ObjectChange{}}
}

// Tip returns the root directory of the newest commit.
func (r *ChangeReader) Tip(log git.Log) (git.Dir, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.dir(log, log.Tip())
}

// Files returns the paths that a commit changes on the branch. For a merge, that includes what the merge brings in.
func (r *ChangeReader) Files(log git.Log, commit git.LogCommit) ([]string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if files, ok := r.files[commit.ID]; ok {
		return files, nil
	}
	before, after, err := r.repoBetween(log, commit.Parent(), commit.ID)
	if err != nil {
		return nil, err
	}
	files := changedPaths(before, after)
	if commit.Partial {
		// A deeper fetch may give the commit another Parent.
		return files, nil
	}
	r.makeRoom(len(files))
	r.files[commit.ID] = files
	return files, nil
}

// Changes returns what a commit does to the objects in the folder at path, sorted by identity. A folder that Tideway
// cannot use has no changes, and a merge has only the changes that none of the merged commits has made.
// The changes have no times yet. The result is cached, so the caller must not modify it.
func (r *ChangeReader) Changes(log git.Log, commit git.LogCommit, path string) ([]ObjectChange, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := folderAt{commit: commit.ID, path: path}
	if changes, ok := r.changes[key]; ok {
		return changes, nil
	}
	if commit.Partial {
		return nil, git.ErrNotFetched
	}
	before, after, err := r.folderAround(log, commit, path)
	if folder.IsUnusable(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var changes []ObjectChange
	for _, id := range differingDocuments(before, after) {
		_, existed := before.Find(id)
		_, exists := after.Find(id)
		// An object that may be in an unreadable file is not known to be absent, so its change counts as an update.
		change := ObjectChange{ObjectRef: diff.RefOf(id), Operation: spoke.Update}
		switch {
		case existed && exists && folder.OnlyRecordDiffers(before, after, id):
			continue
		case !existed && !before.MayDescribe(id):
			change.Operation = spoke.Create
		case !exists && !after.MayDescribe(id):
			change.Operation = spoke.Delete
		}
		changes = append(changes, change)
	}
	changes, err = r.withoutMerged(log, commit, path, folderEdit{before: before, after: after}, changes)
	if err != nil {
		return nil, err
	}
	r.makeRoom(len(changes))
	r.changes[key] = changes
	return changes, nil
}

// differingDocuments returns the objects whose documents differ between two versions of a folder, sorted.
func differingDocuments(before, after folder.Manifests) []manifest.Identity {
	ids := sets.New(before.Identities()...)
	ids.Insert(after.Identities()...)
	sorted := slices.SortedFunc(maps.Keys(ids), manifest.Identity.Compare)
	return slices.DeleteFunc(sorted, func(id manifest.Identity) bool { return sameDocument(before, after, id) })
}

// changedDocuments returns the objects whose documents a commit changes on the branch, and a version of the folder that
// has those documents as they were before. Unlike Changes, it counts recovery records, and what a merge brings in.
func (r *ChangeReader) changedDocuments(log git.Log, commit git.LogCommit, path string) (folder.Manifests, []manifest.Identity, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	read := r.folderBetween
	if !commit.ByTideway {
		// A person may have changed a kustomize base outside the folder.
		read = r.wholeFolderBetween
	}
	before, after, err := read(log, commit.Parent(), commit.ID, path)
	if folder.IsUnusable(err) {
		return before, nil, nil
	}
	if err != nil {
		return before, nil, err
	}
	return before, differingDocuments(before, after), nil
}

// WithDiffs returns a copy of changes with Diff and Hidden filled in. changes is all or part of a result of Changes.
func (r *ChangeReader) WithDiffs(log git.Log, commit git.LogCommit, path string, changes []ObjectChange) ([]ObjectChange, error) {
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

// setDiff fills in the Diff and Hidden fields of a change. It fails only if the repository cannot be read.
func (r *ChangeReader) setDiff(change *ObjectChange, before, after folder.Manifests) error {
	id := change.Identity()
	// The note gives no cause, because a parser's error could quote a secret.
	setUnreadable := func() {
		change.Diff = "\\ " + phrase.Line(id.String()) + " cannot be read on one side of this commit.\n"
	}

	// A side that lacks the object keeps nil fields.
	var fields [2]manifest.Fields
	for i, side := range []folder.Manifests{before, after} {
		document, found := side.Find(id)
		if !found {
			if side.MayDescribe(id) {
				setUnreadable()
				return nil
			}
			continue
		}
		change.Hidden = change.Hidden || diff.IsSensitive(document, r.sensitive)
		var err error
		fields[i], err = side.Fields(document)
		if errors.Is(err, git.ErrUnreadable) {
			return err
		}
		if err != nil {
			setUnreadable()
			return nil
		}
	}
	if change.Hidden {
		fields = [2]manifest.Fields{diff.HideValues(fields[0], nil), diff.HideValues(fields[1], nil)}
	} else {
		fields[0], fields[1], change.Hidden = diff.HideCredentials(fields[0], fields[1])
	}
	change.Diff = diff.Truncate(diff.Unified(diff.YAML(fields[0]), diff.YAML(fields[1])))
	return nil
}

// The methods below are called with the mutex held.

// makeRoom accounts for a new cache entry of n items, and empties both caches if they would be too large.
func (r *ChangeReader) makeRoom(n int) {
	r.cached += n + 1
	if r.cached > maxCached {
		clear(r.files)
		clear(r.changes)
		r.cached = 0
	}
}

// dir returns the root directory of a commit.
func (r *ChangeReader) dir(log git.Log, id git.ID) (git.Dir, error) {
	dir, err := log.Dir(id, r.lastLoaded)
	if err == nil && !id.IsZero() {
		r.lastLoaded = dir
	}
	return dir, err
}

// repoBetween returns the root directories of two commits.
func (r *ChangeReader) repoBetween(log git.Log, from, to git.ID) (before, after git.Dir, err error) {
	after, err = r.dir(log, to)
	if err == nil {
		before, err = r.dir(log, from)
	}
	return before, after, err
}

// folderAround returns the contents of a folder before and after a commit.
func (r *ChangeReader) folderAround(log git.Log, commit git.LogCommit, path string) (before, after folder.Manifests, _ error) {
	return r.folderBetween(log, commit.Parent(), commit.ID, path)
}

// folderBetween returns the contents of a folder at two commits. If the commits differ only in plain files that
// Tideway has created, it reads just those files. Otherwise it reads the whole folder, because a change to one file,
// such as a kustomization, can then affect the objects in other files.
func (r *ChangeReader) folderBetween(log git.Log, from, to git.ID, path string) (before, after folder.Manifests, _ error) {
	repoBefore, repoAfter, err := r.repoBetween(log, from, to)
	if err != nil {
		return before, after, err
	}
	dirBefore, errBefore := repoBefore.Sub(path)
	dirAfter, errAfter := repoAfter.Sub(path)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return before, after, err
	}
	files := changedPaths(dirBefore, dirAfter)
	before, ownBefore, errBefore := folder.ReadOwnFiles(repoBefore, path, files)
	after, ownAfter, errAfter := folder.ReadOwnFiles(repoAfter, path, files)
	if err := errors.Join(errBefore, errAfter); err != nil || (ownBefore && ownAfter) {
		return before, after, err
	}
	return r.wholeFolderBetween(log, from, to, path)
}

// wholeFolderBetween returns all contents of a folder at two commits.
func (r *ChangeReader) wholeFolderBetween(log git.Log, from, to git.ID, path string) (before, after folder.Manifests, _ error) {
	repoBefore, repoAfter, err := r.repoBetween(log, from, to)
	if err == nil {
		after, err = r.readWhole(repoAfter, folderAt{commit: to, path: path})
	}
	if err == nil {
		before, err = r.readWhole(repoBefore, folderAt{commit: from, path: path})
	}
	return before, after, err
}

// readWhole reads all files of a folder, unless that folder is the one that was read last.
func (r *ChangeReader) readWhole(repo git.Dir, at folderAt) (folder.Manifests, error) {
	if r.wholeAt != at {
		contents, err := folder.Read(repo, at.path)
		if err != nil {
			return contents, err
		}
		r.whole, r.wholeAt = contents, at
	}
	return r.whole, nil
}

// changedPaths returns the paths of the files that differ between two directories.
func changedPaths(before, after git.Dir) (paths []string) {
	for file := range after.ChangedSince(before.Listing()) {
		paths = append(paths, file.Path)
	}
	return paths
}

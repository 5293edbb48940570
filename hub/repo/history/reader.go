package history

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

// maxKeptObjects bounds the objects in the folders that a ChangeReader keeps, apart from the folder that it read last.
const maxKeptObjects = 20_000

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

// ChangeReader works out which files and objects the commits of one branch change. It is fastest for commits that follow
// each other. It is safe for concurrent use, provided that the Logs that are passed to it are.
type ChangeReader struct {
	sensitive policy.SensitiveTypes

	mu sync.Mutex
	// lastLoaded is the root directory that was loaded last. The next commit is likely to share most of its trees.
	lastLoaded git.Dir
	// lastDifference is the difference between the commits in lastCompared, which is needed once for each of its folders.
	lastDifference git.Difference
	lastCompared   [2]git.ID
	// kept holds the folders that had to be read in full, by path, and keptObjects counts their objects.
	// For another commit, only the files that differ are read again.
	kept        map[string]folderEdit
	keptObjects int
}

// NewChangeReader returns a ChangeReader that hides the values of Secrets and of the given types.
func NewChangeReader(sensitive policy.SensitiveTypes) *ChangeReader {
	return &ChangeReader{sensitive: sensitive, kept: map[string]folderEdit{}}
}

// Dir returns the root directory of a commit.
func (r *ChangeReader) Dir(log git.Log, id git.ID) (git.Dir, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.dir(log, id)
}

// Difference returns what a commit changes on the branch. For a merge, that includes what the merge brings in.
func (r *ChangeReader) Difference(log git.Log, commit git.LogCommit) (git.Difference, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.compare(log, commit.Parent(), commit.ID)
}

// Changes returns what a commit does to the objects in the folder at path, sorted by identity. A folder that Tideway
// cannot use has no changes, and a merge has only the changes that none of the merged commits has made.
// The changes have no times yet.
func (r *ChangeReader) Changes(log git.Log, commit git.LogCommit, path string) ([]ObjectChange, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if commit.Partial {
		return nil, git.ErrNotFetched
	}
	edit, err := r.folderBetween(log, commit.Parent(), commit.ID, path)
	if folder.IsUnusable(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	before, after := edit.before, edit.after
	var changes []ObjectChange
	for _, id := range edit.differing {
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
	return r.withoutMerged(log, commit, path, edit, changes)
}

// newFolderEdit returns the edit between two versions of a folder, which differ in no other objects than the candidates.
func newFolderEdit(before, after folder.Manifests, candidates ...[]manifest.Identity) folderEdit {
	ids := slices.DeleteFunc(slices.Concat(candidates...), func(id manifest.Identity) bool { return sameDocument(before, after, id) })
	slices.SortFunc(ids, manifest.Identity.Compare)
	return folderEdit{before: before, after: after, differing: slices.Clone(slices.Compact(ids))}
}

// changedDocuments returns the objects whose documents a commit changes on the branch. Unlike Changes, it counts recovery
// records, and what a merge brings in.
func (r *ChangeReader) changedDocuments(log git.Log, commit git.LogCommit, path string) ([]manifest.Identity, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	read := r.folderBetween
	if !commit.ByTideway {
		// A person may have changed a kustomize base outside the folder.
		read = r.rereadWhole
	}
	edit, err := read(log, commit.Parent(), commit.ID, path)
	if folder.IsUnusable(err) {
		return nil, nil
	}
	return edit.differing, err
}

// folderBefore returns a version of a folder that has the changedDocuments of a commit as they were before that commit.
// The result stays valid.
func (r *ChangeReader) folderBefore(log git.Log, commit git.LogCommit, path string) (folder.Manifests, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	readBefore := func(log git.Log, from, _ git.ID, path string) (edit folderEdit, _ error) {
		repo, err := r.dir(log, from)
		if err == nil {
			edit.before, err = folder.Read(repo, path)
		}
		return edit, err
	}
	if !commit.ByTideway {
		edit, err := readBefore(log, commit.Parent(), commit.ID, path)
		return edit.before, err
	}
	edit, err := r.readEdit(log, commit.Parent(), commit.ID, path, readBefore)
	return edit.before, err
}

// WithDiffs returns a copy of changes with Diff and Hidden filled in. changes is all or part of a result of Changes
// for the commit to, whose Parent is from.
func (r *ChangeReader) WithDiffs(log git.Log, from, to git.ID, path string, changes []ObjectChange) ([]ObjectChange, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit, err := r.folderBetween(log, from, to, path)
	if err != nil {
		return nil, err
	}
	changes = slices.Clone(changes)
	for i := range changes {
		if err := r.setDiff(&changes[i], edit.before, edit.after); err != nil {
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

// compare returns the difference between two commits.
func (r *ChangeReader) compare(log git.Log, from, to git.ID) (git.Difference, error) {
	if r.lastCompared != [2]git.ID{from, to} {
		difference, err := log.Compare(from, to, folder.KustomizationStem)
		if err != nil {
			return difference, err
		}
		r.lastDifference, r.lastCompared = difference, [2]git.ID{from, to}
	}
	return r.lastDifference, nil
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

// folderBetween returns the contents of a folder at two commits. The result is valid until the next call.
func (r *ChangeReader) folderBetween(log git.Log, from, to git.ID, path string) (folderEdit, error) {
	return r.readEdit(log, from, to, path, r.rereadWhole)
}

// readEdit returns the contents of a folder at two commits. If the commits differ only in plain files that Tideway has
// created, it reads just those files. Otherwise it calls readWhole, because a change to one file, such as a
// kustomization, can then affect the objects in other files.
func (r *ChangeReader) readEdit(
	log git.Log, from, to git.ID, path string, readWhole func(log git.Log, from, to git.ID, path string) (folderEdit, error),
) (folderEdit, error) {
	change, err := r.compare(log, from, to)
	if err != nil {
		return folderEdit{}, err
	}
	dirBefore, errBefore := change.Before.Sub(path)
	dirAfter, errAfter := change.After.Sub(path)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return folderEdit{}, err
	}
	files := git.Difference{Before: dirBefore, After: dirAfter}.Paths()
	before, ownBefore, errBefore := folder.ReadOwnFiles(change.Before, path, files)
	after, ownAfter, errAfter := folder.ReadOwnFiles(change.After, path, files)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return folderEdit{}, err
	}
	if !ownBefore || !ownAfter {
		return readWhole(log, from, to, path)
	}
	return newFolderEdit(before, after, before.Identities(), after.Identities()), nil
}

// readWhole returns all contents of a folder at two commits.
func (r *ChangeReader) readWhole(log git.Log, from, to git.ID, path string) (folderEdit, error) {
	repoBefore, repoAfter, err := r.repoBetween(log, from, to)
	if err != nil {
		return folderEdit{}, err
	}
	before, errBefore := folder.Read(repoBefore, path)
	after, errAfter := folder.Read(repoAfter, path)
	if err := cmp.Or(errAfter, errBefore); err != nil {
		return folderEdit{}, err
	}
	return newFolderEdit(before, after, before.Identities(), after.Identities()), nil
}

// rereadWhole is readWhole in a time that depends on the size of the change, because it updates its previous result.
func (r *ChangeReader) rereadWhole(log git.Log, from, to git.ID, path string) (folderEdit, error) {
	previous, isKept := r.kept[path]
	if !isKept {
		if r.keptObjects > maxKeptObjects {
			clear(r.kept)
			r.keptObjects = 0
		}
		edit, err := r.readWhole(log, from, to, path)
		if err == nil {
			r.kept[path] = edit
			r.keptObjects += len(edit.after.Identities()) + 1
		}
		return edit, err
	}
	delete(r.kept, path)
	repoBefore, repoAfter, err := r.repoBetween(log, from, to)
	if err != nil {
		return folderEdit{}, err
	}
	// The folder after this commit is usually the folder before the previous one, so the two sides change places.
	after, changedAfter, errAfter := previous.before.Reread(repoAfter)
	before, changedBefore, errBefore := previous.after.Reread(repoBefore)
	if err := cmp.Or(errAfter, errBefore); err != nil {
		return folderEdit{}, err
	}
	r.kept[path] = newFolderEdit(before, after, previous.differing, changedAfter, changedBefore)
	return r.kept[path], nil
}

package historyindex

import (
	"errors"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/history"
)

const (
	// maxForeignMessage is how much of the message of someone else's commit a record keeps. The feed shows less.
	maxForeignMessage = 8 << 10
	// elsewhereDepth is how many elements of a path outside the folders a record keeps.
	elsewhereDepth = 3
)

// record is what the index keeps of one commit.
type record struct {
	Commit git.LogCommit
	Parent git.ID
	// Folders has the folders in which the commit changes a file, sorted.
	Folders []folderRecord
	// Elsewhere has the starts of the paths of all other changed files.
	Elsewhere []string
}

// folderRecord is what a commit does in one folder.
type folderRecord struct {
	history.FolderChanges
	// Unknown is true if the changes could not be worked out.
	Unknown bool
}

// newRecord works out what a commit does in the folders. A commit that cannot be read must not keep the earlier ones
// out of the index, so it gets a record too. newRecord fails only for a lack of memory, which may pass.
func newRecord(log git.Log, reader *history.ChangeReader, commit git.LogCommit, folders sets.Set[string]) (record, error) {
	r := record{Commit: commit, Parent: commit.Parent()}
	r.Commit.Merged = nil
	if !commit.ByTideway && !commit.Proposed {
		message := strings.TrimSpace(commit.Message)
		r.Commit.Message = message[:min(len(message), maxForeignMessage)]
	}
	difference, err := reader.Difference(log, commit)
	if err != nil {
		r.Elsewhere = []string{"."}
		for _, folder := range sets.List(folders) {
			r.Folders = append(r.Folders, folderRecord{FolderChanges: history.FolderChanges{Path: folder}, Unknown: true})
		}
		return r, nil
	}
	changed, elsewhere := sets.New[string](), sets.New[string]()
	for _, file := range difference.Paths() {
		// Folders can be nested, because an invalid target keeps the folder that it has written. A reader may see only one of them.
		enclosing := slices.DeleteFunc(policy.Ancestors(path.Dir(file)), func(dir string) bool { return !folders.Has(dir) })
		changed.Insert(enclosing...)
		if len(enclosing) == 0 {
			elements := strings.Split(file, "/")
			elsewhere.Insert(strings.Join(elements[:min(len(elements), elsewhereDepth)], "/"))
		}
	}
	r.Elsewhere = elsewhere.UnsortedList()
	for _, folder := range sets.List(changed) {
		changes, err := reader.Changes(log, commit, folder)
		if errors.Is(err, git.ErrHubIsFull) {
			return record{}, err
		}
		r.Folders = append(r.Folders, folderRecord{FolderChanges: history.FolderChanges{Path: folder, Changes: changes}, Unknown: err != nil})
	}
	return r, nil
}

// changesIn implements history.Commit.Changes for a reader who may see some folders.
func (r *record) changesIn(folders map[string]history.MirroredFolder) (known []history.FolderChanges, err error) {
	for _, f := range r.Folders {
		switch _, isVisible := folders[f.Path]; {
		case !isVisible:
		case f.Unknown:
			err = git.ErrNotFetched
		default:
			known = append(known, f.FolderChanges)
		}
	}
	return known, err
}

// overlapping returns the folders that are one of the paths, or lie above or below one.
func overlapping(folders sets.Set[string], paths []string) (found []string) {
	exact, above := sets.New(paths...), sets.New[string]()
	for _, path := range paths {
		above.Insert(policy.Ancestors(path)...)
	}
	for folder := range folders {
		if above.Has(folder) || exact.HasAny(policy.Ancestors(folder)...) {
			found = append(found, folder)
		}
	}
	return found
}

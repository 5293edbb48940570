package historyindex

import (
	"maps"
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
	Folders []history.FolderChanges
	// Unknown is true if the changes in those folders could not be worked out.
	Unknown bool
	// Elsewhere has the starts of the paths of all other changed files.
	Elsewhere []string
}

// newRecord works out what a commit does in the folders. A commit that cannot be read must not keep the earlier ones
// out of the index, so it gets a record too.
func newRecord(log git.Log, reader *history.ChangeReader, commit git.LogCommit, folders sets.Set[string]) record {
	r := record{Commit: commit, Parent: commit.Parent()}
	r.Commit.Merged = nil
	if !commit.ByTideway {
		message := strings.TrimSpace(commit.Message)
		r.Commit.Message = message[:min(len(message), maxForeignMessage)]
	}
	changed, elsewhere := sets.New[string](), sets.New[string]()
	if difference, err := reader.Difference(log, commit); err != nil {
		r.Unknown, changed = true, folders
		elsewhere.Insert(".")
	} else {
		for _, file := range difference.Paths() {
			if path, found := history.FolderOf(folders, file); found {
				changed.Insert(path)
			} else {
				elements := strings.Split(file, "/")
				elsewhere.Insert(strings.Join(elements[:min(len(elements), elsewhereDepth)], "/"))
			}
		}
	}
	r.Elsewhere = elsewhere.UnsortedList()
	for _, path := range slices.Sorted(maps.Keys(changed)) {
		changes, err := reader.Changes(log, commit, path)
		r.Unknown = r.Unknown || err != nil
		r.Folders = append(r.Folders, history.FolderChanges{Path: path, Changes: changes})
	}
	return r
}

// changesIn implements history.Commit.Changes for a reader who may see some folders.
func (r *record) changesIn(folders map[string]history.MirroredFolder) (visible []history.FolderChanges, _ error) {
	for _, f := range r.Folders {
		if _, isVisible := folders[f.Path]; isVisible {
			visible = append(visible, f)
		}
	}
	if r.Unknown && len(visible) > 0 {
		return nil, git.ErrNotFetched
	}
	return visible, nil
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

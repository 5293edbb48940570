package history

import (
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/phrase"
)

const maxMessage = 4 << 10

// Branch is a history, and the folders through which it is seen.
type Branch struct {
	// Name is unique among the branches of a search.
	Name   string
	Log    git.Log
	Reader *Reader
	// Folders are by their paths.
	Folders map[string]Folder
	// Page returns where the host shows a commit, or "".
	Page func(git.ID) string
}

// Folder is where one cluster is mirrored.
type Folder struct {
	Cluster string `json:"cluster"`
	// Target is namespace/name.
	Target string `json:"target"`
	Path   string `json:"path"`
}

// Entry is what one commit has done to one folder.
type Entry struct {
	Commit string `json:"commit"`
	URL    string `json:"url,omitempty"`
	Folder
	// Time is when it was committed, and Seen when its last change was made or seen.
	Time time.Time `json:"time"`
	Seen time.Time `json:"seen"`

	Author string `json:"author"`
	Email  string `json:"email"`
	// User, Impersonator, FieldManagers and Origin are from Tideway's trailers. Anyone else's commit has none.
	User          string           `json:"user,omitempty"`
	Impersonator  string           `json:"impersonator,omitempty"`
	FieldManagers []string         `json:"fieldManagers,omitempty"`
	Origin        commitmsg.Origin `json:"origin,omitempty"`
	Message       string           `json:"message"`

	// ChangeCount is the number of changes that the query selects, of which Changes may be a part.
	ChangeCount int      `json:"changeCount"`
	Changes     []Change `json:"changes"`
}

// Entry returns a commit as one folder sees it.
func (b Branch) Entry(commit git.Revision, f Folder, q Query) (Entry, error) {
	changes, err := b.Reader.Changes(b.Log, commit, f.Path)
	if err != nil {
		return Entry{}, err
	}
	text, trailers := commitmsg.Split(commit.Message)
	e := Entry{
		Commit: commit.ID.String(), URL: b.Page(commit.ID), Folder: f, Time: commit.Committed, Seen: commit.Authored,
		Author: phrase.Line(commit.Author.Name), Email: phrase.Line(commit.Author.Email), Message: phrase.Cut(text, maxMessage),
		User: trailers.User, Impersonator: trailers.Impersonator, FieldManagers: trailers.FieldManagers, Origin: trailers.Origin,
		Changes: []Change{},
	}
	for _, change := range changes {
		if !q.Matches(change.Identity()) {
			continue
		}
		e.ChangeCount++
		if len(e.Changes) < q.MaxChanges {
			e.Changes = append(e.Changes, change)
		}
	}
	if q.Diffs && len(e.Changes) > 0 {
		e.Changes, err = b.Reader.WithDiffs(b.Log, commit, f.Path, e.Changes)
	}
	return e, err
}

func matchesAuthor(commit git.Revision, author string) bool {
	if author == "" {
		return true
	}
	_, trailers := commitmsg.Split(commit.Message)
	names := strings.Join([]string{commit.Author.Name, commit.Author.Email, trailers.User, trailers.Impersonator}, "\n")
	return strings.Contains(strings.ToLower(names), strings.ToLower(author))
}

// branchCursor goes down a branch.
type branchCursor struct {
	Branch
	next  func() (git.Revision, error, bool)
	stop  func()
	since time.Time

	// commit is zero at the end.
	commit git.Revision
	// time is that of the commit, or of a newer one if that is earlier: clocks differ, and the feed must not go back and forth.
	time time.Time
	err  error
}

// newBranchCursor starts at the first commit that the query and the position leave.
func newBranchCursor(b Branch, q Query, from feedPosition) *branchCursor {
	w := &branchCursor{Branch: b, since: q.Since}
	w.next, w.stop = iter.Pull2(b.Log.Revisions())
	passed := from.Commit == ""
	for w.advance(); !w.commit.ID.IsZero(); w.advance() {
		if order := w.time.Compare(from.Time); !passed && b.Name == from.Branch && w.commit.ID.String() == from.Commit {
			passed = true
			if from.Path == "" {
				continue
			}
		} else if !passed {
			passed = order < 0 || order == 0 && b.Name > from.Branch
		}
		if passed && (q.Until.IsZero() || !w.time.After(q.Until)) {
			break
		}
	}
	return w
}

func (w *branchCursor) advance() {
	w.commit, w.err, _ = w.next()
	if w.time.IsZero() || w.commit.Committed.Before(w.time) {
		w.time = w.commit.Committed
	}
	if w.err != nil || w.time.Before(w.since) {
		w.commit = git.Revision{}
	}
}

// changedFolders returns the folders in which the commit changes a file, sorted.
func (w *branchCursor) changedFolders() ([]Folder, error) {
	files, err := w.Reader.Files(w.Log, w.commit)
	dirs, folders := map[string]bool{}, map[string]Folder{}
	for _, file := range files {
		dirs[path.Dir(file)] = true
	}
	for dir := range dirs {
		for _, above := range policy.Ancestors(dir) {
			if f, ok := w.Folders[above]; ok {
				folders[above] = f
				break
			}
		}
	}
	return slices.SortedFunc(maps.Values(folders), func(a, b Folder) int { return strings.Compare(a.Path, b.Path) }), err
}

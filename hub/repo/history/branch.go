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

// maxMessage is how many bytes of a commit message an Entry holds.
const maxMessage = 4 << 10

// Branch is the history of a Git branch, and the mirrored folders on that branch that the caller may see.
type Branch struct {
	// Name must be unique among the branches of one Search.
	Name   string
	Log    git.Log
	Reader *ChangeReader
	// Folders is keyed by the path of the folder.
	Folders map[string]MirroredFolder
	// CommitURL returns the address of the host's web page for a commit, or "" if there is no such page.
	CommitURL func(git.ID) string
}

// MirroredFolder is the directory of a branch to which one cluster is mirrored.
type MirroredFolder struct {
	Cluster string `json:"cluster"`
	// Target is the namespace/name of the GitTarget that writes the folder.
	Target string `json:"target"`
	Path   string `json:"path"`
}

// Entry describes what one commit has changed in one mirrored folder.
type Entry struct {
	Commit string `json:"commit"`
	URL    string `json:"url,omitempty"`
	MirroredFolder
	// Time is the committer date. Seen is the author date, which is when the commit's last change was made or seen.
	Time time.Time `json:"time"`
	Seen time.Time `json:"seen"`

	Author string `json:"author"`
	Email  string `json:"email"`
	// User, Impersonator, FieldManagers and Origin come from Tideway's trailers, and are empty for anyone else's commit.
	User          string           `json:"user,omitempty"`
	Impersonator  string           `json:"impersonator,omitempty"`
	FieldManagers []string         `json:"fieldManagers,omitempty"`
	Origin        commitmsg.Origin `json:"origin,omitempty"`
	Message       string           `json:"message"`

	// ChangeCount counts all changes that the query selects. Changes lists at most Query.MaxChanges of them.
	ChangeCount int            `json:"changeCount"`
	Changes     []ObjectChange `json:"changes"`
}

// Entry returns the changes that a commit makes in one folder, limited to the objects that the query selects.
func (b Branch) Entry(commit git.LogCommit, f MirroredFolder, q Query) (Entry, error) {
	changes, err := b.Reader.Changes(b.Log, commit, f.Path)
	if err != nil {
		return Entry{}, err
	}
	text, trailers := commitmsg.Split(commit.Message)
	e := Entry{
		Commit: commit.ID.String(), URL: b.CommitURL(commit.ID), MirroredFolder: f, Time: commit.Committed, Seen: commit.Authored,
		Author: phrase.Line(commit.Author.Name), Email: phrase.Line(commit.Author.Email), Message: phrase.Cut(text, maxMessage),
		User: trailers.User, Impersonator: trailers.Impersonator, FieldManagers: trailers.FieldManagers, Origin: trailers.Origin,
		Changes: []ObjectChange{},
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

// matchesAuthor reports whether a commit satisfies Query.Author.
func matchesAuthor(commit git.LogCommit, author string) bool {
	if author == "" {
		return true
	}
	_, trailers := commitmsg.Split(commit.Message)
	names := strings.Join([]string{commit.Author.Name, commit.Author.Email, trailers.User, trailers.Impersonator}, "\n")
	return strings.Contains(strings.ToLower(names), strings.ToLower(author))
}

// branchCursor steps through the commits of one branch, from the newest to the oldest.
type branchCursor struct {
	Branch
	next func() (git.LogCommit, error, bool)
	stop func()
	// since is the time of the oldest commit to visit.
	since time.Time

	// commit is the current commit. Its ID is zero once the cursor has ended.
	commit git.LogCommit
	// time orders the commit in the feed. It is the earliest committer date of this commit and all newer ones. Clocks
	// differ, so a commit's own date can be later than its child's, and the feed must never go forward in time.
	time time.Time
	// err says why the cursor has ended early.
	err error
}

// newBranchCursor returns a cursor at the newest commit that earlier pages have not finished, and that is not after q.Until.
// from is where the previous page has ended.
func newBranchCursor(b Branch, q Query, from feedPosition) *branchCursor {
	c := &branchCursor{Branch: b, since: q.Since}
	c.next, c.stop = iter.Pull2(b.Log.Commits())
	c.advance()
	if from.Commit != "" {
		c.skipTo(from)
	}
	for !c.atEnd() && !q.Until.IsZero() && c.time.After(q.Until) {
		c.advance()
	}
	return c
}

// skipTo advances past the commits that come before a position in the feed, and past the position's own commit if the
// previous page has finished that commit.
func (c *branchCursor) skipTo(from feedPosition) {
	for !c.atEnd() {
		if c.Name == from.Branch && c.commit.ID.String() == from.Commit {
			if from.Path == "" {
				c.advance()
			}
			return
		}
		if c.time.Before(from.Time) || (c.time.Equal(from.Time) && c.Name > from.Branch) {
			return
		}
		c.advance()
	}
}

func (c *branchCursor) atEnd() bool { return c.commit.ID.IsZero() }

// advance moves to the next older commit. The cursor ends after the root commit, on an error, and at a commit before since.
func (c *branchCursor) advance() {
	c.commit, c.err, _ = c.next()
	if c.time.IsZero() || c.commit.Committed.Before(c.time) {
		c.time = c.commit.Committed
	}
	if c.err != nil || c.time.Before(c.since) {
		c.commit = git.LogCommit{}
	}
}

// changedFolders returns the mirrored folders in which the current commit changes a file, sorted by path.
func (c *branchCursor) changedFolders() ([]MirroredFolder, error) {
	files, err := c.Reader.Files(c.Log, c.commit)
	if err != nil {
		return nil, err
	}
	dirs := map[string]bool{}
	for _, file := range files {
		dirs[path.Dir(file)] = true
	}
	folders := map[string]MirroredFolder{}
	for dir := range dirs {
		for _, above := range policy.Ancestors(dir) {
			if f, ok := c.Folders[above]; ok {
				folders[above] = f
				break
			}
		}
	}
	return slices.SortedFunc(maps.Values(folders), func(a, b MirroredFolder) int { return strings.Compare(a.Path, b.Path) }), nil
}

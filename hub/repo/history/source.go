package history

import (
	"iter"
	"path"
	"time"

	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/moment"
)

// Source gives the commits of one branch, and what they change. It is a Clone, or the hub's index.
type Source interface {
	// Commits yields the commits as git.Log.DatedCommits does. It may leave out those that are outside the scope.
	Commits(scope Scope) iter.Seq2[Commit, error]
	// Has reports whether the Source has a commit.
	Has(id git.ID) bool
}

// NoCommits is the Source of a branch that is missing or cannot be read. The statuses of its targets still count.
type NoCommits struct{}

// Commits implements Source.
func (NoCommits) Commits(Scope) iter.Seq2[Commit, error] { return func(func(Commit, error) bool) {} }

// Has implements Source.
func (NoCommits) Has(git.ID) bool { return false }

// Scope says which commits a search needs.
type Scope struct {
	// Now is the latest time that a commit with a wrong date can get.
	Now time.Time
	// Folders is as in Branch. A commit is outside the scope if it neither changes such a folder nor is made for its target.
	Folders map[string]MirroredFolder
	// Filter is that of every Query that is passed to Commit.Changes, unless the Query selects all objects.
	Filter diff.Filter
	// Until, unless it is zero, puts the commits outside the scope that mention no earlier time.
	Until time.Time
}

// Commit is a commit of a Source.
type Commit struct {
	git.DatedCommit
	// Changes returns what the commit does in the folders in which it changes a file, sorted by path. It may leave out the
	// objects and the folders that the query's Filter does not select. If the changes in a folder cannot be worked
	// out, it returns the other folders together with git.ErrNotFetched. Changes is nil for a commit outside the scope.
	Changes func(Query) ([]FolderChanges, error)
}

// FolderChanges is what one commit does to the objects in one folder.
type FolderChanges struct {
	Path string
	// Changes is sorted by identity, and has no times yet.
	Changes []ObjectChange
}

// Mentions returns the earliest time at which a commit of Tideway's says that a change or a gap has begun, and the commit's target.
func Mentions(commit git.LogCommit) (earliest time.Time, target string) {
	c := parseCommit(Commit{DatedCommit: git.DatedCommit{LogCommit: commit}})
	earliest = moment.Earlier(commit.Committed, c.bounds().firstBegun)
	for _, gap := range c.trailers.Gaps {
		earliest = moment.Earlier(earliest, gap.From)
	}
	return earliest, c.trailers.Target
}

// innermostFolder returns the path of the innermost of the folders that a file lies in.
func innermostFolder[T any](folders map[string]T, file string) (_ string, found bool) {
	for dir := path.Dir(file); ; dir = path.Dir(dir) {
		if _, found := folders[dir]; found || dir == "." || dir == "/" {
			return dir, found
		}
	}
}

package git

import (
	"cmp"
	"errors"
	"iter"
	"time"
)

// ErrNotFetched says that a commit is older than the fetched part of the history.
var ErrNotFetched = errors.New("the earlier history has not been fetched")

// LogCommit is a commit in a Log.
type LogCommit struct {
	ID      ID
	Message string
	Author  CommitIdentity
	// Authored and Committed are the author date and the committer date. In a commit of Tideway's, the author date is
	// when the change was seen in the cluster.
	Authored, Committed time.Time

	tree    ID
	parents []ID
}

// Parent returns the first parent, which is zero for a root commit.
func (r LogCommit) Parent() ID {
	if len(r.parents) == 0 {
		return ID{}
	}
	return r.parents[0]
}

// readLogCommit reads a commit, and returns ErrNotFetched if the commit is missing.
func readLogCommit(from objectReader, id ID) (LogCommit, error) {
	if !from.has(id) {
		return LogCommit{}, ErrNotFetched
	}
	c, err := readCommit(from, id)
	if err != nil {
		return LogCommit{}, err
	}
	return LogCommit{
		ID: id, Message: c.Message, Author: CommitIdentity{Name: c.Author.Name, Email: c.Author.Email},
		Authored: c.Author.When.UTC(), Committed: c.Committer.When.UTC(), tree: c.TreeHash, parents: c.ParentHashes,
	}, nil
}

// Log is the history of a branch as of one commit. The zero Log has no commits.
type Log struct {
	tip     ID
	objects objectReader
	commit  func(ID) (LogCommit, error)
}

// Tip returns the newest commit, which is zero if there is none.
func (l Log) Tip() ID { return l.tip }

// Commits yields the commits, newest first, following first parents. If it cannot reach the root commit, the last
// thing that it yields is an error, which is ErrNotFetched at the end of a shallow history.
func (l Log) Commits() iter.Seq2[LogCommit, error] {
	return func(yield func(LogCommit, error) bool) {
		for id := l.tip; !id.IsZero(); {
			r, err := l.commit(id)
			if !yield(r, err) || err != nil {
				return
			}
			id = r.Parent()
		}
	}
}

// Dir returns the root directory at a commit, or an empty directory for the zero ID. It reuses the trees that the commit
// shares with near, so pass a Dir of a neighbouring commit to load only the difference. near may be the zero Dir.
func (l Log) Dir(id ID, near Dir) (Dir, error) {
	if id.IsZero() {
		return Dir{tree: emptyTree, blobs: l.objects}, nil
	}
	r, err := l.commit(id)
	if err != nil {
		return Dir{}, err
	}
	root, err := loadTree(l.objects, r.tree, cmp.Or(near.tree, emptyTree))
	return Dir{tree: root, blobs: l.objects}, err
}

package git

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"tideway.dev/tideway/hub/repo/commitmsg"
)

// ErrNotFetched says that a commit is older than the fetched part of the history.
var ErrNotFetched = errors.New("the earlier history has not been fetched")

// LogCommit is a commit in a Log.
type LogCommit struct {
	ID                ID
	Message           string
	Author, Committer CommitIdentity
	// Authored and Committed are the author date and the committer date. In a commit of Tideway's, the author date is
	// when the change was seen in the cluster.
	Authored, Committed time.Time
	// ByTideway is true if a hub has made the commit.
	ByTideway bool
	// Proposed is true if a hub has made the commit for a pull request, or if a host has made it from such commits by a
	// rebase or a squash that has kept their trailers.
	Proposed bool

	// Mainline is true if the commit has been the tip of the branch, and false if a merge has brought the commit in.
	Mainline bool
	// Merged holds the parents of a merge, except for Parent.
	Merged []MergedBranch
	// Partial is true for a merge whose sides part before the fetched history begins, and for the commits that such a
	// merge may have brought in. Their place in the order is a guess.
	Partial bool

	tree    ID
	parents []ID
	parent  ID
}

// MergedBranch is a line of commits that a merge has brought into the mainline.
type MergedBranch struct {
	Tip ID
	// Bases are the latest common ancestors of Tip and the merge's Parent. Criss-cross merges have several, and
	// unrelated histories have none.
	Bases []ID
}

// Parent returns the commit that the branch had before this commit. It is zero for a root commit. For a merge it need
// not be the first parent: git pull puts the branch behind the second parent.
func (c LogCommit) Parent() ID { return c.parent }

// Parents returns all parents of the commit. The caller must not change them.
func (c LogCommit) Parents() []ID { return c.parents }

// PushedByHub reports whether a hub has made the commit on the tip of the branch, so that its date says when it has arrived there.
// A commit of a pull request arrives later, and possibly after newer commits.
func (c LogCommit) PushedByHub() bool { return c.ByTideway && !c.Proposed }

// IsFor reports whether a hub has made the commit for a GitTarget, which is given as namespace/name.
func (c LogCommit) IsFor(target string) bool {
	return c.ByTideway && strings.Contains(c.Message, "\nTideway-Target: "+target+"\n")
}

// Log is the history of a branch as of one commit. The zero Log has no commits.
type Log struct {
	tip     ID
	objects objectReader
	commit  func(ID) (LogCommit, error)
	// followed, if it is set, selects the commits that the mainline has to pass through.
	followed func(LogCommit) bool
}

// Tip returns the newest commit, which is zero if there is none.
func (l Log) Tip() ID { return l.tip }

// Find returns a commit without its place in the history, so without Mainline, Merged and Partial.
func (l Log) Find(id ID) (LogCommit, error) {
	if l.commit == nil {
		return LogCommit{}, ErrNotFetched
	}
	commit, err := l.commit(id)
	// A host may copy the trailers into the message of a merge, but the merged commits have the changes then.
	commit.Proposed = len(commit.parents) < 2 && commitmsg.NamesProposal(commit.Message, commit.ByTideway)
	return commit, err
}

// Has reports whether a commit has been fetched.
func (l Log) Has(id ID) bool {
	_, err := l.Find(id)
	return err == nil
}

// CanCompare reports whether enough history has been fetched to tell what a commit changes.
func (l Log) CanCompare(commit LogCommit) bool {
	return !commit.Partial && !slices.ContainsFunc(commit.parents, func(parent ID) bool { return !l.Has(parent) })
}

// Following returns the Log with a mainline that passes through the commits of one GitTarget. That makes a difference
// only where someone has merged two branches to which hubs write.
func (l Log) Following(target string) Log {
	l.followed = func(c LogCommit) bool { return c.IsFor(target) }
	return l
}

// Commits yields every commit, newest first, and each before its parents. The commits that a merge has brought in come
// right after the merge. No date of other people's commits decides where a commit of the mainline comes.
//
// If Commits cannot reach the root commit, the last thing that it yields is an error, which is ErrNotFetched at the end
// of a shallow history.
func (l Log) Commits() iter.Seq2[LogCommit, error] {
	return func(yield func(LogCommit, error) bool) {
		for id := l.tip; !id.IsZero(); {
			commits, next, err := l.step(id)
			if err != nil {
				yield(LogCommit{}, err)
				return
			}
			for _, commit := range commits {
				if !yield(*commit, nil) {
					return
				}
			}
			id = next
		}
	}
}

// step returns a commit of the mainline or, for a merge, all commits down to the point where the history is one line
// again. next is the commit of the mainline that follows them.
func (l Log) step(id ID) (_ []*LogCommit, next ID, _ error) {
	commit, err := l.Find(id)
	if err != nil {
		return nil, ID{}, err
	}
	if len(commit.parents) < 2 {
		commit.Mainline = true
		return []*LogCommit{&commit}, commit.parent, nil
	}
	region, err := l.explore(&commit)
	if err != nil {
		return nil, ID{}, err
	}
	commits, next := region.inOrder()
	return commits, next, nil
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

package historyindex

import (
	"bytes"
	"encoding/hex"
	"iter"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/internal/moment"
)

// View is the indexed history of one tip. It reads from the disk as it goes, and is safe for concurrent use.
// The zero View has no commits and covers no folder.
type View struct {
	tip     git.ID
	folders sets.Set[string]
	chain   []*segment
	// hole is the commit that follows the chain if that commit has yet to be indexed, and otherwise zero.
	hole git.ID
	// isTruncated is true if the chain ends because the earlier commits are too old.
	isTruncated bool
}

// Tip returns the newest commit.
func (v *View) Tip() git.ID { return v.tip }

// Covers reports whether the View has the changes in a folder. A View must not be asked about any other folder.
func (v *View) Covers(folder string) bool { return v.folders.Has(folder) }

// IsComplete reports whether the View has all commits that the Index will get. That can turn false when a reader finds
// a file damaged.
func (v *View) IsComplete() bool {
	return len(v.chain) > 0 && v.hole.IsZero() && !slices.ContainsFunc(v.chain, isLost)
}

// IsTruncated reports whether the branch has commits that are too old to be indexed.
func (v *View) IsTruncated() bool { return v.isTruncated }

// Has implements history.Source.
func (v *View) Has(id git.ID) bool {
	_, s := v.findID(id[:], id.String())
	return s != nil
}

// findID returns the newest ID whose text starts with a prefix, and its segment. start has the prefix's whole bytes.
func (v *View) findID(start []byte, prefix string) (git.ID, *segment) {
	for _, s := range v.chain {
		for id := range s.ids() {
			if bytes.HasPrefix(id, start) && strings.HasPrefix(hex.EncodeToString(id), prefix) {
				return git.ID(id), s
			}
		}
	}
	return git.ID{}, nil
}

// Commits implements history.Source. It ends with git.ErrNotFetched unless it comes to the root commit.
func (v *View) Commits(scope history.Scope) iter.Seq2[history.Commit, error] {
	targets := sets.New[string]()
	for _, folder := range scope.Folders {
		targets.Insert(folder.Target)
	}
	isNeeded := func(s, next *segment) bool {
		// The changes of other people count no earlier than the commit of Tideway's before them.
		isTooLate := !scope.Until.IsZero() && moment.Earlier(s.Earliest, next.TopDate).After(scope.Until)
		return !isTooLate && s.concerns(scope.Folders, targets)
	}
	return func(yield func(history.Commit, error) bool) {
		for commit, err := range v.read(scope, isNeeded) {
			if !yield(commit.Commit, err) {
				return
			}
		}
	}
}

// Commit is an indexed commit.
type Commit struct {
	history.Commit
	// Parent is the commit that the branch had before, which the git.LogCommit of an indexed commit does not know.
	Parent git.ID
}

// Find returns the newest commit whose ID starts with a prefix. Its Changes are those in the given folders.
func (v *View) Find(prefix string, folders map[string]history.MirroredFolder) (_ Commit, found bool) {
	start, _ := hex.DecodeString(prefix[:len(prefix)&^1])
	id, within := v.findID(start, prefix)
	if within == nil {
		return Commit{}, false
	}
	for commit := range v.read(history.Scope{Now: time.Now(), Folders: folders}, func(s, _ *segment) bool { return s == within }) {
		if commit.ID == id {
			return commit, true
		}
	}
	return Commit{}, false
}

// read yields the commits with their dates, and skips the segments that are not needed where it can.
func (v *View) read(scope history.Scope, isNeeded func(s, next *segment) bool) iter.Seq2[Commit, error] {
	return func(yield func(Commit, error) bool) {
		// waiting holds the records whose commits have yet to get their dates. A nil stands for a skipped segment.
		var waiting []*record
		undated := func(yield func(git.LogCommit, error) bool) {
			for i, s := range v.chain {
				// The dates of other people's commits depend on the nearest commits of Tideway's, so those have to stay.
				if i+1 < len(v.chain) && !s.TopDate.IsZero() && !v.chain[i+1].TopDate.IsZero() && !isNeeded(s, v.chain[i+1]) {
					waiting = append(waiting, nil)
					if !yield(git.LogCommit{ID: s.Top, ByTideway: true, Mainline: true, Authored: s.TopDate, Committed: s.TopDate}, nil) {
						return
					}
					continue
				}
				for r, err := range s.records() {
					if err != nil {
						yield(git.LogCommit{}, err)
						return
					}
					waiting = append(waiting, r)
					if !yield(r.Commit, nil) {
						return
					}
				}
			}
			if len(v.chain) == 0 || !v.chain[len(v.chain)-1].Next.IsZero() {
				yield(git.LogCommit{}, git.ErrNotFetched)
			}
		}
		for dated, err := range git.WithDates(undated, scope.Now) {
			if err != nil {
				yield(Commit{}, err)
				return
			}
			commit := Commit{Commit: history.Commit{DatedCommit: dated}}
			if r := waiting[0]; r != nil {
				commit.Parent = r.Parent
				commit.Changes = func(history.Query) ([]history.FolderChanges, error) { return r.changesIn(scope.Folders) }
			}
			waiting = waiting[1:]
			if !yield(commit, nil) {
				return
			}
		}
	}
}

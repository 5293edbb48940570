package git

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"time"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
	"k8s.io/apimachinery/pkg/util/sets"
)

// FileEdit writes a file, or removes the file if Content is nil.
type FileEdit struct {
	Path    string
	Content []byte
}

// CommitIdentity is the author or the committer of a commit.
type CommitIdentity struct{ Name, Email string }

// Commit describes a commit to make.
type Commit struct {
	// Dir is the directory that the edits must stay in, or "." for the whole repository. All commits of one call
	// of a Writer's Plan must have the same Dir.
	Dir string
	// Edits have paths that are relative to the repository's root, not to Dir.
	Edits             []FileEdit
	Message           string
	Author, Committer CommitIdentity
	// Seen is when the change was seen in the cluster. It becomes the author date.
	Seen time.Time
	// Committed is the committer date. The zero time stands for now. A worker replaces it with the time of the push.
	Committed time.Time
}

// ChangeKey identifies one version of one YAML document. Unlike a commit ID, it stays the same when the writer plans
// again, so the worker can use it to bisect a refused push.
type ChangeKey struct {
	// Path is the document's file, relative to the repository's root.
	Path string
	// Part tells the documents of one file apart.
	Part string
	// Version tells the contents of one document apart.
	Version string
}

// loadedCommit is a commit whose trees are in memory. A branch without commits has the zero ID and emptyTree.
type loadedCommit struct {
	commit ID
	root   *tree
}

// PendingPush collects the commits that one writer wants to add to a branch. They exist only in memory until the host
// accepts them. The worker may put them on top of other writers' commits, so their IDs are provisional.
type PendingPush struct {
	// baseBlobs has the contents of the files that are not among objects.
	baseBlobs blobReader
	// history starts at the base, which is the commit that the writer plans on.
	history *lazyHistory
	head    loadedCommit
	commits []draftCommit
	// folder is the Dir of the commits, and objects holds the new blobs and trees at and below it.
	folder  string
	objects objectSet
	// hasNamedInputs and outsideFiles are set by NameInputs.
	hasNamedInputs bool
	outsideFiles   []string
	// branchRequired is set by RequireBranch.
	branchRequired bool
	// landed holds the commits of earlier, unanswered pushes that have turned out to be on the branch, and earlier the
	// IDs with which all commits of those pushes were sent.
	landed  sets.Set[ID]
	earlier CommitIDs

	// planner is the registration whose writer is adding commits. It is nil if the commits are never sent.
	planner *Registration
	sides   SideBranches
	// changes holds what Include has let into the push.
	changes []offeredChange
	// trial holds the only changes that a bisection allows in this push. It is empty if no bisection is under way.
	trial sets.Set[ChangeKey]
}

// draftCommit is a planned commit, without its edits.
type draftCommit struct {
	Commit
	// id is the provisional ID, and folder is the ID of the folder's tree after the commit.
	id, folder ID
}

func newPendingPush(store *objectStore, base loadedCommit) *PendingPush {
	return &PendingPush{baseBlobs: store, head: base, history: &lazyHistory{store: store, tip: base}}
}

// NewPendingPush returns a PendingPush that starts from an empty repository and is never sent, for planning without a remote.
func NewPendingPush() *PendingPush {
	return newPendingPush(&objectStore{}, loadedCommit{root: emptyTree})
}

// Include records a change that the writer is about to commit, and reports whether the change may be in this push.
// It may not while the worker bisects a refused push and tries other changes; the writer then keeps the change, and
// wakes the worker again after Pushed.
//
// refusedBefore says that the writer is retrying a change that the host has refused earlier.
func (p *PendingPush) Include(change ChangeKey, refusedBefore bool) bool {
	if len(p.trial) > 0 && !p.trial.Has(change) {
		return false
	}
	p.changes = append(p.changes, offeredChange{key: change, registration: p.planner, refusedBefore: refusedBefore})
	return true
}

// Dir returns a directory of the head commit, so it includes the edits that have been committed so far.
func (p *PendingPush) Dir(dir string) (Dir, error) { return Dir{tree: p.head.root, blobs: p}.Sub(dir) }

// size implements blobReader.
func (p *PendingPush) size(id ID) int64 {
	if o := p.objects.find(id); o != nil {
		return int64(o.size())
	}
	return p.baseBlobs.size(id)
}

// read implements blobReader.
func (p *PendingPush) read(id ID, limit int64) ([]byte, error) {
	if o := p.objects.find(id); o != nil {
		content, err := p.objects.content(o)
		return content[:min(int64(len(content)), limit)], err
	}
	return p.baseBlobs.read(id, limit)
}

// Base returns the commit that the writer plans on. It is zero if there is no commit to build on.
func (p *PendingPush) Base() ID { return p.history.tip.commit }

// Head returns the commit that was added last, or Base if none has been added.
func (p *PendingPush) Head() ID { return p.head.commit }

// RequireBranch makes the worker create a missing branch even if no commit is added. A missing branch starts from the
// default branch, which may already have all of the writer's files.
func (p *PendingPush) RequireBranch() { p.branchRequired = true }

// NameInputs says that the plan rests only on the writer's folder, and on some files outside it, which need not exist.
// The worker does not push the commits once any of those has changed. It keeps a slow plan across all other commits.
func (p *PendingPush) NameInputs(folder string, outsideFiles []string) {
	p.folder, p.outsideFiles, p.hasNamedInputs = folder, outsideFiles, true
}

// inputsAreUnchangedIn reports whether a root tree has the writer's folder and the named files as the base has them.
func (p *PendingPush) inputsAreUnchangedIn(root *tree) bool {
	then, now := p.BaseDir(), Dir{tree: root}
	for _, name := range p.outsideFiles {
		before, beforeErr := then.File(name)
		after, afterErr := now.File(name)
		if before != after || (beforeErr == nil) != (afterErr == nil) {
			return false
		}
	}
	before, beforeErr := then.Sub(p.folder)
	after, afterErr := now.Sub(p.folder)
	return beforeErr == nil && afterErr == nil && before.ID() == after.ID()
}

// apply adds the blobs and trees that result from applying edits to the head, and returns the new root tree.
// It fails if an edit lies outside dir.
func (p *PendingPush) apply(dir string, edits []FileEdit) (*tree, error) {
	leaves := make([]leafEdit, len(edits))
	for i, edit := range edits {
		isClean := edit.Path == path.Clean("/" + edit.Path)[1:]
		isInside := dir == "." || strings.HasPrefix(edit.Path, dir+"/")
		if !isClean || !isInside {
			return nil, fmt.Errorf("write %q: the path leaves its folder", edit.Path)
		}
		leaves[i].path = edit.Path
		if edit.Content != nil {
			leaves[i].id = BlobID(edit.Content)
		}
	}
	folderDepth := 0
	if dir != "." {
		folderDepth = strings.Count(dir, "/") + 1
	}
	var replaced [][2]*tree
	root, err := p.head.root.withEdits(leaves, 0, func(before, after *tree, depth int) {
		if depth >= folderDepth {
			replaced = append(replaced, [2]*tree{before, after})
		}
	})
	if err != nil {
		return nil, err
	}
	for i, edit := range edits {
		if edit.Content != nil {
			before, _ := Dir{tree: p.head.root}.File(edit.Path)
			p.objects.replaceBlob(before.ID, rawObject{id: leaves[i].id, kind: plumbing.BlobObject, data: edit.Content})
		}
	}
	for _, trees := range replaced {
		p.objects.replaceTree(trees[0], trees[1])
	}
	return root, nil
}

// Commit adds a commit on top of the head, and returns the commit's provisional ID.
func (p *PendingPush) Commit(c Commit) (ID, error) {
	if p.planner != nil && len(p.commits) > 0 && c.Dir != p.folder {
		return ID{}, fmt.Errorf("commit to %q: the same plan has a commit to %q", c.Dir, p.folder)
	}
	root, err := p.apply(c.Dir, c.Edits)
	if err != nil {
		return ID{}, err
	}
	folder, err := Dir{tree: root}.Sub(c.Dir)
	if err != nil {
		return ID{}, err
	}
	c.Edits = nil
	c.Committed = cmp.Or(c.Committed, time.Now())
	commit, err := c.encode(root, nil, p.head.commit)
	if err != nil {
		return ID{}, err
	}
	p.folder = c.Dir
	p.commits = append(p.commits, draftCommit{Commit: c, id: commit.id, folder: folder.ID()})
	p.head = loadedCommit{commit: commit.id, root: root}
	return commit.id, nil
}

// at returns the author or committer line for a time. Git needs a name, so an empty name becomes "Tideway".
func (p CommitIdentity) at(when time.Time) gitobject.Signature {
	return gitobject.Signature{Name: cmp.Or(identText(p.Name), "Tideway"), Email: identText(p.Email), When: when.UTC()}
}

// identText makes text safe as the name or the address in an author line. It drops angle brackets, which would end
// the field early, and control characters, with which the text could add a header to the commit.
func identText(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if r == '<' || r == '>' || unicode.IsControl(r) {
			return -1
		}
		return r
	}, text))
}

package git

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"strings"
	"time"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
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
	// Dir is the directory that the edits must stay in, or "." for the whole repository.
	Dir string
	// Edits have paths that are relative to the repository's root, not to Dir.
	Edits             []FileEdit
	Message           string
	Author, Committer CommitIdentity
	// Seen is when the change was seen in the cluster. It becomes the author date.
	Seen time.Time
	// Committed is the committer date. The zero time stands for now.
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

// PendingPush collects the commits that one push will add to a branch. They exist only in memory until the host accepts them.
type PendingPush struct {
	// baseBlobs has the contents of the files that are not among objects.
	baseBlobs blobReader
	// history starts at the base, which is the commit that the push builds on.
	history *lazyHistory
	head    loadedCommit
	// objects holds the new blobs, trees and commits, and index gives the position of each in objects.
	objects []rawObject
	index   map[ID]int
	// branchRequired is set by RequireBranch.
	branchRequired bool
	// signer is nil if commits are not signed.
	signer ssh.Signer
	// landed holds the commits of earlier, unanswered pushes that have turned out to be on the branch.
	landed sets.Set[ID]

	// planner is the registration whose writer is adding commits.
	planner *Registration
	// changes holds what Include has let into the push.
	changes []offeredChange
	// trial holds the only changes that a bisection allows in this push. It is empty if no bisection is under way.
	trial sets.Set[ChangeKey]
}

func newPendingPush(store *objectStore, base loadedCommit) *PendingPush {
	return &PendingPush{baseBlobs: store, head: base, history: &lazyHistory{store: store, tip: base}, index: map[ID]int{}}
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
	if i, ok := p.index[id]; ok {
		return int64(len(p.objects[i].data))
	}
	return p.baseBlobs.size(id)
}

// read implements blobReader.
func (p *PendingPush) read(id ID, limit int64) ([]byte, error) {
	if i, ok := p.index[id]; ok {
		return p.objects[i].data[:min(p.size(id), limit)], nil
	}
	return p.baseBlobs.read(id, limit)
}

// Base returns the commit that the push builds on. It is zero if there is no commit to build on.
func (p *PendingPush) Base() ID { return p.history.tip.commit }

// Head returns the commit that was added last, or Base if none has been added.
func (p *PendingPush) Head() ID { return p.head.commit }

// RequireBranch makes the worker create a missing branch even if no commit is added. A missing branch starts from the
// default branch, which may already have all of the writer's files.
func (p *PendingPush) RequireBranch() { p.branchRequired = true }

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
			blob := newObject(plumbing.BlobObject, edit.Content)
			p.add(blob)
			leaves[i].id = blob.id
		}
	}
	return p.head.root.withEdits(leaves, p.add)
}

// Commit adds a commit on top of the head, and returns the commit's ID.
func (p *PendingPush) Commit(c Commit) (ID, error) {
	root, err := p.apply(c.Dir, c.Edits)
	if err != nil {
		return ID{}, err
	}
	treeID := root.id
	if root == emptyTree {
		// emptyTree has the zero ID, but a commit needs a real tree object.
		empty := encodeTree(nil)
		p.add(empty)
		treeID = empty.id
	}

	commit := gitobject.Commit{
		TreeHash:  treeID,
		Author:    c.Author.at(c.Seen),
		Committer: c.Committer.at(cmp.Or(c.Committed, time.Now())),
		Message:   c.Message,
	}
	if !p.head.commit.IsZero() {
		commit.ParentHashes = []ID{p.head.commit}
	}
	data, err := p.signAndEncode(&commit)
	if err != nil {
		return ID{}, fmt.Errorf("encode a commit: %w", err)
	}
	object := newObject(plumbing.CommitObject, data)
	p.add(object)
	p.head = loadedCommit{commit: object.id, root: root}
	return object.id, nil
}

// signAndEncode returns the content of a commit object, with an SSH signature if the push has a signer.
func (p *PendingPush) signAndEncode(commit *gitobject.Commit) ([]byte, error) {
	unsigned, err := encodeCommit(commit)
	if err != nil || p.signer == nil {
		return unsigned, err
	}
	signature, err := sshsig.Sign(bytes.NewReader(unsigned), p.signer, sshsig.HashSHA512, "git")
	if err != nil {
		return nil, err
	}
	// Git keeps SSH signatures in the same header as PGP signatures.
	commit.PGPSignature = string(sshsig.Armor(signature))
	return encodeCommit(commit)
}

func encodeCommit(commit *gitobject.Commit) ([]byte, error) {
	encoded := &plumbing.MemoryObject{}
	if err := commit.Encode(encoded); err != nil {
		return nil, err
	}
	return contentOf(encoded)
}

// add puts an object into the push, unless the push already has it.
func (p *PendingPush) add(object rawObject) {
	if _, ok := p.index[object.id]; !ok {
		p.index[object.id] = len(p.objects)
		p.objects = append(p.objects, object)
	}
}

// commits returns the IDs of the added commits, oldest first.
func (p *PendingPush) commits() (ids []ID) {
	for _, object := range p.objects {
		if object.kind == plumbing.CommitObject {
			ids = append(ids, object.id)
		}
	}
	return ids
}

// plan has one writer add its commits. If the writer fails, plan removes everything that the writer has added.
func (p *PendingPush) plan(registration *Registration) error {
	head := p.head
	objectCount := len(p.objects)
	changeCount := len(p.changes)

	p.planner = registration
	err := registration.writer.Plan(p)
	if err != nil {
		for _, object := range p.objects[objectCount:] {
			delete(p.index, object.id)
		}
		p.head = head
		p.objects = p.objects[:objectCount]
		p.changes = p.changes[:changeCount]
	}
	return err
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

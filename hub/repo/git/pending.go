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

// Edit writes a file, or removes it if Content is nil.
type Edit struct {
	Path    string
	Content []byte
}

// Person is the author or the committer of a commit.
type Person struct{ Name, Email string }

// Commit describes a commit to make.
type Commit struct {
	// Dir is the directory that the edits must stay in. Their paths are relative to the repository's root.
	Dir               string
	Edits             []Edit
	Message           string
	Author, Committer Person
	// Seen is when the change was seen. It becomes the author date.
	Seen time.Time
}

// loadedCommit is a commit and its tree.
type loadedCommit struct {
	commit ID
	root   *tree
}

// Draft is the commits that one push will add to a branch.
type Draft struct {
	// baseBlobs has the files that the draft's own objects do not.
	baseBlobs blobReader
	history   *lazyHistory
	head      loadedCommit
	objects   []rawObject
	index     map[ID]int
	// branchRequired is true if a writer has files on the branch, so the branch should exist.
	branchRequired bool
	// signer is nil if commits are not signed.
	signer ssh.Signer
	landed sets.Set[ID]

	// planner is the seat whose writer is adding commits.
	planner *Seat
	changes []offeredChange
	// trial is nil unless a search limits the changes that may be in this push.
	trial sets.Set[Change]
}

// Change names one state of one document, in a way that does not depend on the commit that carries it.
type Change struct {
	// Path is relative to the repository's root, and Part tells the documents of that file apart.
	Path, Part string
	Version    string
}

// Admit has to be asked before a change is committed. It says no while the worker pushes a part of the changes,
// to find one that the host refuses; the writer then keeps that change for a later push.
// A change that was set aside before is offered with again.
func (d *Draft) Admit(change Change, again bool) bool {
	if d.trial != nil && !d.trial.Has(change) {
		return false
	}
	d.changes = append(d.changes, offeredChange{Change: change, seat: d.planner, again: again})
	return true
}

func newPendingPush(s *objectStore, base loadedCommit) *Draft {
	return &Draft{baseBlobs: s, head: base, history: &lazyHistory{store: s, tip: base}, index: map[ID]int{}}
}

// NewDraft returns a draft on no branch at all, for planning without a remote.
func NewDraft() *Draft { return newPendingPush(&objectStore{}, loadedCommit{root: emptyTree}) }

// Dir returns a directory as the commits so far leave it.
func (d *Draft) Dir(dir string) (Dir, error) { return Dir{tree: d.head.root, blobs: d}.Sub(dir) }

func (d *Draft) size(id ID) int64 {
	if i, ok := d.index[id]; ok {
		return int64(len(d.objects[i].data))
	}
	return d.baseBlobs.size(id)
}

func (d *Draft) read(id ID, limit int64) ([]byte, error) {
	if i, ok := d.index[id]; ok {
		return d.objects[i].data[:min(d.size(id), limit)], nil
	}
	return d.baseBlobs.read(id, limit)
}

// Base returns the commit that the draft starts from, which is zero if there is none.
func (d *Draft) Base() ID { return d.history.tip.commit }

// Head returns the latest commit, which is zero if there is none.
func (d *Draft) Head() ID { return d.head.commit }

// RequireBranch has the branch created even if no commit is made, because the default branch has the files already.
func (d *Draft) RequireBranch() { d.branchRequired = true }

// apply adds the objects of the tree that edits lead to.
func (d *Draft) apply(dir string, edits []Edit) (*tree, error) {
	leaves := make([]leafEdit, len(edits))
	for i, edit := range edits {
		if edit.Path != path.Clean("/" + edit.Path)[1:] || dir != "." && !strings.HasPrefix(edit.Path, dir+"/") {
			return nil, fmt.Errorf("write %q: the path leaves its folder", edit.Path)
		}
		leaves[i].path = edit.Path
		if edit.Content != nil {
			blob := newObject(plumbing.BlobObject, edit.Content)
			d.add(blob)
			leaves[i].id = blob.id
		}
	}
	return d.head.root.withEdits(leaves, d.add)
}

// Commit adds a commit and returns its id.
func (d *Draft) Commit(c Commit) (ID, error) {
	root, err := d.apply(c.Dir, c.Edits)
	if err != nil {
		return ID{}, err
	}
	treeID := root.id
	if root == emptyTree {
		empty := encodeTree(nil)
		d.add(empty)
		treeID = empty.id
	}

	commit := gitobject.Commit{
		TreeHash:  treeID,
		Author:    c.Author.at(c.Seen),
		Committer: c.Committer.at(time.Now()),
		Message:   c.Message,
	}
	if !d.head.commit.IsZero() {
		commit.ParentHashes = []ID{d.head.commit}
	}
	data, err := d.encode(&commit)
	if err != nil {
		return ID{}, fmt.Errorf("encode a commit: %w", err)
	}
	o := newObject(plumbing.CommitObject, data)
	d.add(o)
	d.head = loadedCommit{commit: o.id, root: root}
	return o.id, nil
}

func (d *Draft) encode(commit *gitobject.Commit) ([]byte, error) {
	encoded := &plumbing.MemoryObject{}
	if err := commit.Encode(encoded); err != nil {
		return nil, err
	}
	data, err := contentOf(encoded)
	if err != nil || d.signer == nil || commit.PGPSignature != "" {
		return data, err
	}
	signature, err := sshsig.Sign(bytes.NewReader(data), d.signer, sshsig.HashSHA512, "git")
	if err != nil {
		return nil, err
	}
	commit.PGPSignature = string(sshsig.Armor(signature))
	return d.encode(commit)
}

func (d *Draft) add(o rawObject) {
	if _, ok := d.index[o.id]; !ok {
		d.index[o.id] = len(d.objects)
		d.objects = append(d.objects, o)
	}
}

func (d *Draft) commits() (ids []ID) {
	for _, o := range d.objects {
		if o.kind == plumbing.CommitObject {
			ids = append(ids, o.id)
		}
	}
	return ids
}

// plan has a seat's writer add its commits, and takes them all back if it fails.
func (d *Draft) plan(seat *Seat) error {
	head, count, changes := d.head, len(d.objects), len(d.changes)
	d.planner = seat
	err := seat.writer.Plan(d)
	if err != nil {
		for _, o := range d.objects[count:] {
			delete(d.index, o.id)
		}
		d.head, d.objects, d.changes = head, d.objects[:count], d.changes[:changes]
	}
	return err
}

func (p Person) at(when time.Time) gitobject.Signature {
	return gitobject.Signature{Name: cmp.Or(identText(p.Name), "Tideway"), Email: identText(p.Email), When: when.UTC()}
}

// identText drops what would end a name or an address early, or forge a header.
func identText(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if r == '<' || r == '>' || unicode.IsControl(r) {
			return -1
		}
		return r
	}, text))
}

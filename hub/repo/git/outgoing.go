package git

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"

	"tideway.dev/tideway/hub/repo/commitmsg"
)

// CommitIDs gives the ID with which each planned commit was sent to the host.
type CommitIDs map[ID]ID

// Sent returns the ID with which a planned commit was sent. Any other ID is returned as it is.
func (ids CommitIDs) Sent(planned ID) ID {
	if sent, ok := ids[planned]; ok {
		return sent
	}
	return planned
}

// outgoingPush puts the planned commits of several writers on top of each other. Each writer has changed only its own
// folder, so only the commits and the trees above that folder have to be made again.
type outgoingPush struct {
	onto *revision
	head loadedCommit
	// signer is nil if commits are not signed.
	signer ssh.Signer
	// commits are the IDs of the new commits, oldest first.
	commits []ID
	// objects has the commits and the trees above the folders, and then the objects of each writer.
	objects []*objectSet
}

func newOutgoingPush(onto *revision, signer ssh.Signer) *outgoingPush {
	return &outgoingPush{onto: onto, head: onto.base, signer: signer, objects: []*objectSet{{}}}
}

// fits reports whether a writer's commits can go on top of the head, because their inputs are as they were when the writer planned.
func (o *outgoingPush) fits(planned *PendingPush) bool {
	return len(planned.commits) == 0 || planned.inputsAreUnchangedIn(o.head.root)
}

// add appends the commits of a writer whose plan fits. They are dated now, so that the dates on the branch do not go back.
func (o *outgoingPush) add(planned *PendingPush) (CommitIDs, error) {
	ids := make(CommitIDs, len(planned.commits))
	for i, draft := range planned.commits {
		// Only the ID of an earlier state of the folder is needed, because the next commit replaces that state.
		folder := &tree{id: draft.folder}
		if i == len(planned.commits)-1 {
			dir, _ := planned.Dir(planned.folder)
			folder = dir.tree
		}
		root, err := o.withFolder(planned.folder, folder)
		if err != nil {
			return nil, err
		}
		draft.Committed = time.Now()
		draft.Message = commitmsg.Redate(draft.Message, draft.Committed)
		commit, err := draft.encode(root, o.signer, o.head.commit)
		if err != nil {
			return nil, err
		}
		if root.id.IsZero() {
			o.objects[0].add(emptyTreeObject)
		}
		o.objects[0].add(commit)
		o.head = loadedCommit{commit: commit.id, root: root}
		o.commits = append(o.commits, commit.id)
		ids[draft.id] = commit.id
	}
	o.objects = append(o.objects, &planned.objects)
	return ids, nil
}

// withFolder returns the head's root tree with another tree at a path.
func (o *outgoingPush) withFolder(path string, folder *tree) (*tree, error) {
	if path == "." {
		return folder, nil
	}
	edit := leafEdit{path: path, id: folder.id, dir: folder}
	return o.head.root.withEdits([]leafEdit{edit}, 0, func(before, after *tree, _ int) { o.objects[0].replaceTree(before, after) })
}

// storeIn adds all that the head needs to a store. A store has the files of each of its commits and takes no deltas,
// so the earlier commits are added only if the push has no delta.
func (o *outgoingPush) storeIn(store *objectStore) {
	hasDeltas := false
	for _, set := range o.objects {
		hasDeltas = hasDeltas || set.hasDeltas
		for _, object := range set.objects {
			if object.base == nil && object.kind != plumbing.CommitObject {
				store.put(rawObject{id: object.id, kind: object.kind, data: object.packed()})
			}
		}
	}
	for _, id := range o.commits {
		if !hasDeltas || id == o.head.commit {
			store.put(o.objects[0].find(id).rawObject)
		}
	}
}

// emptyTreeObject is the tree of a commit without files. emptyTree cannot serve for that, because it has the zero ID.
var emptyTreeObject = newObject(plumbing.TreeObject, nil)

// encode returns the commit object, with an SSH signature unless signer is nil. A zero parent stands for none.
func (c Commit) encode(root *tree, signer ssh.Signer, parents ...ID) (rawObject, error) {
	commit := &gitobject.Commit{TreeHash: root.id, Author: c.Author.at(c.Seen), Committer: c.Committer.at(c.Committed), Message: c.Message}
	if root.id.IsZero() {
		commit.TreeHash = emptyTreeObject.id
	}
	commit.ParentHashes = slices.DeleteFunc(parents, ID.IsZero)
	data, err := signAndEncode(commit, signer)
	if err != nil {
		return rawObject{}, fmt.Errorf("encode a commit: %w", err)
	}
	return newObject(plumbing.CommitObject, data), nil
}

func signAndEncode(commit *gitobject.Commit, signer ssh.Signer) ([]byte, error) {
	unsigned, err := encodeCommit(commit)
	if err != nil || signer == nil {
		return unsigned, err
	}
	signature, err := sshsig.Sign(bytes.NewReader(unsigned), signer, sshsig.HashSHA512, "git")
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

package git

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
	"github.com/stretchr/testify/require"
)

// putRandomTree stores a tree whose names sort differently as files and as directories.
func putRandomTree(store *objectStore, r *rand.Rand, depth int) ID {
	var entries []treeEntry
	for _, name := range []string{"a", "a-b", "a.yaml", "a0", "b", "keep", "z"} {
		blob := newObject(plumbing.BlobObject, fmt.Append(nil, r.IntN(8)/7))
		store.put(blob)
		switch n := r.IntN(12); {
		case n == 0:
		case n == 1:
			entries = append(entries, treeEntry{name: name, mode: filemode.Symlink, id: blob.id})
		case n < 5 && depth > 0:
			entries = append(entries, treeEntry{name: name, mode: filemode.Dir, id: putRandomTree(store, r, depth-1)})
		default:
			entries = append(entries, treeEntry{name: name, mode: filemode.Regular, id: blob.id})
		}
	}
	o := newObject(plumbing.TreeObject, newTree(ID{}, entries).encode())
	store.put(o)
	return o.id
}

func TestCompareFindsWhatAComparisonOfWholeTreesFinds(t *testing.T) {
	store := newObjectStore(t.TempDir())
	defer store.close()
	// The commits of this Log have the IDs of their trees.
	log := Log{objects: store, commit: func(id ID) (LogCommit, error) { return LogCommit{tree: id}, nil }}
	r := rand.New(rand.NewPCG(1, 1)) //nolint:gosec // Seeded, so that a failure repeats.
	var from ID
	for range 300 {
		to := putRandomTree(store, r, 2)
		var whole Difference
		var err error
		whole.Before, err = log.Dir(from, Dir{})
		require.NoError(t, err)
		whole.After, err = log.Dir(to, Dir{})
		require.NoError(t, err)

		got, err := log.Compare(from, to, "kee")
		require.NoError(t, err)
		require.Equal(t, whole.Paths(), got.Paths())
		want, _ := whole.After.File("keep")
		kept, _ := got.After.File("keep")
		require.Equal(t, want, kept)

		list, err := log.ListChanges(from, to, "kee")
		require.NoError(t, err)
		var listed []string
		for _, file := range list.Files {
			listed = append(listed, file.Path)
		}
		require.ElementsMatch(t, whole.Paths(), listed)
		require.True(t, list.HasMatchIn(".") || kept.ID.IsZero())
		for file := range got.After.Files() {
			require.True(t, slices.Contains(got.Paths(), file.Path) || path.Base(file.Path) == "keep", file.Path)
		}
		from = to
	}
}

func TestACommitIsDecodedAsGoGitDecodesIt(t *testing.T) {
	const tree, parent = "tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904\n", "parent 1111111111111111111111111111111111111111\n"
	for _, text := range []string{
		tree + parent + parent + "author Ada L. <ada@example.com> 100 +0200\ncommitter Bob <> 200 -0130\n\nsubject\n\nbody\n",
		tree + "author  <a<b>c> -5\ncommitter nobody\ngpgsig -----BEGIN\n \n line\nencoding latin1\n\n\nsigned",
		tree + "committer Bob <b> soon +0000\nauthor Ada <a> 1 +0000\n" + parent,
		tree + "author Ada <a>\n\n",
		tree + "parent 11\n\n",
		parent + tree,
	} {
		o := newObject(plumbing.CommitObject, []byte(text))
		var want gitobject.Commit
		wantErr := want.Decode(o.encoded())
		got, err := parseLogCommit(o)
		require.Equal(t, wantErr != nil, err != nil, text)
		if err == nil {
			require.Equal(t, LogCommit{
				ID: o.id, Message: want.Message, tree: want.TreeHash, parents: want.ParentHashes, parent: cmp.Or(want.ParentHashes...),
				Author: CommitIdentity{Name: want.Author.Name, Email: want.Author.Email}, Authored: want.Author.When.UTC(),
				Committer: CommitIdentity{Name: want.Committer.Name, Email: want.Committer.Email}, Committed: want.Committer.When.UTC(),
			}, got)
		}
	}
}

package git

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/stretchr/testify/require"
)

// Each commit edits a large directory and a large file, and some commits undo the one before.
func TestManyCommitsToALargeDirectoryCostLittleMoreThanOne(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // Seeded, so that a failure repeats.
	onto := newClone("", "main").latest()
	pending := newPendingPush(onto.store, onto.base)
	var list []byte
	var first []FileEdit
	for i := range 3000 {
		name := fmt.Sprintf("east/shop/item-%d.yaml", i)
		first = append(first, FileEdit{Path: name, Content: []byte("first")})
		list = fmt.Appendf(list, "- %s\n", name)
	}
	commit := func(edits ...FileEdit) {
		_, err := pending.Commit(Commit{Dir: "east", Edits: edits, Message: "edit\n"})
		require.NoError(t, err)
	}
	commit(append(first, FileEdit{Path: "east/list", Content: list})...)
	earlyDir, err := pending.Dir("east")
	require.NoError(t, err)
	const rounds = 60
	for i := range rounds {
		edited, removed := first[r.IntN(1500)], first[1500+i]
		commit(FileEdit{Path: edited.Path, Content: fmt.Append(nil, i)}, FileEdit{Path: "east/list", Content: fmt.Appendf(bytes.Clone(list), "%d", i)})
		commit(edited, FileEdit{Path: "east/list", Content: list})
		commit(FileEdit{Path: removed.Path}, FileEdit{Path: fmt.Sprint("east/shop/a", i, "/new"), Content: []byte("new")})
	}
	commit(FileEdit{Path: "east/list", Content: append(bytes.Clone(list), "last"...)})
	file, err := earlyDir.File("list")
	require.NoError(t, err)
	content, err := earlyDir.Read(file)
	require.NoError(t, err)
	require.Equal(t, list, content, "a version that has become a delta can still be read")

	outgoing := newOutgoingPush(onto, nil)
	_, err = outgoing.add(pending)
	require.NoError(t, err)
	size := pushSize{}.plus(&pending.objects)
	require.Greater(t, size.whole, int64(15<<20))
	require.Less(t, size.packed, int64(400<<10))

	var pack bytes.Buffer
	_, err = newPackStream(outgoing.objects...).WriteTo(&pack)
	require.NoError(t, err)
	repo := t.TempDir()
	runGit(t, repo, nil, "init", "--bare")
	runGit(t, repo, pack.Bytes(), "index-pack", "--stdin", "--strict")
	head := outgoing.head.commit.String()
	require.Equal(t, fmt.Sprint(3*rounds+2), runGit(t, repo, nil, "rev-list", "--count", head))
	require.Len(t, strings.Fields(runGit(t, repo, nil, "ls-tree", "-r", "--name-only", head)), 3001)
	require.NoError(t, unpack(t.Context(), &pack, newObjectStore(""), defaultLimits), "bases may come after their deltas")

	outgoing.storeIn(onto.store)
	_, err = loadTree(onto.store, outgoing.head.root.id, emptyTree)
	require.NoError(t, err, "the store has all that the head needs")
	require.False(t, onto.store.has(outgoing.commits[0]), "the store has no commit without its trees")
}

func TestAFileThatAnotherPathStillHasStaysWhole(t *testing.T) {
	pending := NewPendingPush()
	content := bytes.Repeat([]byte("line\n"), minDeltaSize)
	for _, edits := range [][]FileEdit{{{Path: "a", Content: content}, {Path: "b", Content: content}}, {{Path: "a", Content: content[5:]}}} {
		_, err := pending.Commit(Commit{Dir: ".", Edits: edits})
		require.NoError(t, err)
	}
	require.Nil(t, pending.objects.find(BlobID(content)).base)
}

func TestATreeThatGitWouldNotHaveWrittenIsRead(t *testing.T) {
	id := string(bytes.Repeat([]byte{1}, len(ID{})))
	for _, data := range []string{"100644 b\x00" + id + "100644 a\x00" + id, "100644 a\x00" + id + "0100644 b\x00" + id} {
		decoded, err := decodeTree(newObject(plumbing.TreeObject, []byte(data)))
		require.NoError(t, err)
		require.Equal(t, "100644 a\x00"+id+"100644 b\x00"+id, string(decoded.data))
	}
	_, err := decodeTree(newObject(plumbing.TreeObject, []byte("100644 a\x00short")))
	require.Error(t, err)
}

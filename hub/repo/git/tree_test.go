package git

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/stretchr/testify/require"
)

func TestEditsAcrossPagesGiveTheTreeOfTheRemainingEntries(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6)) //nolint:gosec // Seeded, so that a failure repeats.
	files := map[string]ID{}
	before := emptyTree
	for round := range 200 {
		edits := map[string]ID{}
		start := r.IntN(1000)
		for i := range []int{1, 3, 2 * pageSize}[r.IntN(3)] {
			// Whole runs of names come and go, so that pages split and become empty.
			edits[fmt.Sprintf("%04d", start+i)] = ID{byte(round % 3)}
		}
		var entries, remaining []treeEntry
		for name, id := range edits {
			entries = append(entries, treeEntry{name: name, mode: filemode.Regular, id: id})
		}
		after := before.withEntries(entries)

		maps.DeleteFunc(edits, func(name string, id ID) bool { return files[name] == id })
		maps.Copy(files, edits)
		maps.DeleteFunc(files, func(_ string, id ID) bool { return id.IsZero() })
		for name, id := range files {
			remaining = append(remaining, treeEntry{name: name, mode: filemode.Regular, id: id})
		}
		require.Equal(t, string(newPage(remaining).data), string(after.encode()))
		changed := map[string]ID{}
		for file := range (Dir{tree: after}).ChangedSince(DirListing{before}) {
			changed[file.Path] = file.ID
		}
		require.Equal(t, edits, changed)
		if before != emptyTree && after != emptyTree {
			restored, err := packfile.PatchDelta(after.encode(), treeDelta(after, before))
			require.NoError(t, err)
			require.Equal(t, before.id, hashObject(plumbing.TreeObject, restored))
		}
		before = after
	}
}

func TestAnEditOfALargeDirectoryCopiesLittleOfIt(t *testing.T) {
	entries := make([]treeEntry, 100_000)
	for i := range entries {
		entries[i] = treeEntry{name: fmt.Sprintf("item-%06d.yaml", i), mode: filemode.Regular, id: ID{1}}
	}
	large := newTree(ID{}, entries)
	edit := []treeEntry{{name: "item-050000.yaml", mode: filemode.Regular, id: ID{2}}}
	require.Less(t, allocatedBy(func() { large.withEntries(edit) }), uint64(100<<10))
}

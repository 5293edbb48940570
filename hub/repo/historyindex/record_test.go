package historyindex

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/history"
)

func TestAFolderWithinAnotherTakesNoCommitsFromIt(t *testing.T) {
	t.Parallel()
	b := newBranch(t, 10)
	b.push(b.mirror(b.marks, "clusters/east", 5))
	b.folders = sets.New("clusters", "clusters/east")
	b.update()
	for folder := range b.folders {
		require.Len(t, b.search(b.indexed(folder), history.Query{}).Items, 5, folder)
	}
}

func TestAnUnreadableFolderHidesNoOtherFolderOfItsCommit(t *testing.T) {
	t.Parallel()
	b := newBranch(t, 10)
	b.push(b.mirror(b.marks, "east", 1))
	b.update()
	var r record
	for newest, err := range b.index.View().chain[0].records() {
		require.NoError(t, err)
		r = *newest
		break
	}
	r.Folders = append(r.Folders, folderRecord{FolderChanges: history.FolderChanges{Path: "west"}, Unknown: true})
	builder := newSegmentBuilder()
	require.NoError(t, builder.add(r))
	s, err := builder.finish(b.index.files, git.ID{}, b.folders)
	require.NoError(t, err)
	b.index.view.Store(&View{chain: []*segment{s}})

	page := b.search(b.indexed("east"), history.Query{})
	require.Len(t, page.Items, 1)
	require.Empty(t, page.Skipped)
	page = b.search(b.indexed("east", "west"), history.Query{})
	require.Len(t, page.Items, 1)
	require.NotEmpty(t, page.Skipped)
}

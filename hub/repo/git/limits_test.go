package git

import (
	"bytes"
	"fmt"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/stretchr/testify/require"
)

func TestAnObjectIsJudgedByItsDeclaredSize(t *testing.T) {
	const dump = 400 << 20
	for why, c := range map[string]struct {
		limits   packLimits
		kind     plumbing.ObjectType
		size     int64
		accepted int
	}{
		"a huge tree":                    {defaultLimits, plumbing.TreeObject, maxTreeSize + 1, 0},
		"a huge commit":                  {defaultLimits, plumbing.CommitObject, maxCommitSize + 1, 0},
		"a huge tag":                     {defaultLimits, plumbing.TagObject, maxCommitSize + 1, 0},
		"a blob that would overflow":     {defaultLimits, plumbing.BlobObject, 1<<63 - 1, 0},
		"many blobs":                     {defaultLimits, plumbing.BlobObject, maxBlobSize, 256},
		"dumps at the tip":               {defaultLimits, plumbing.BlobObject, dump, 81},
		"dumps in a writer's history":    {historyLimits, plumbing.BlobObject, dump, 2},
		"messages in a writer's history": {historyLimits, plumbing.CommitObject, 1 << 20, 64},
	} {
		budget := packBudget{limits: c.limits}
		for range c.accepted {
			require.NoError(t, budget.charge(c.kind, c.size), why)
		}
		require.ErrorIs(t, budget.charge(c.kind, c.size), errTooLarge, why)
	}
}

func TestASmallPackOfDeltasStopsAtTheLimits(t *testing.T) {
	const versions, size = 20, 64 << 10
	var set objectSet
	var before ID
	for i := range versions {
		blob := newObject(plumbing.BlobObject, fmt.Appendf(sqlDump(size), "%d", i))
		set.replaceBlob(before, blob)
		before = blob.id
	}
	var pack bytes.Buffer
	_, err := newPackStream(&set).WriteTo(&pack)
	require.NoError(t, err)
	require.Less(t, pack.Len(), size)

	for why, c := range map[string]struct {
		dir   string
		lower func(*packLimits)
		want  error
	}{
		"memory stands in for a missing data directory": {"", func(*packLimits) {}, nil},
		"but only up to a limit":                        {"", func(l *packLimits) { l.inMemory = 4 * size }, errMemoryFull},
		"which files on disk do not count toward":       {t.TempDir(), func(l *packLimits) { l.inMemory = 0 }, nil},
		"a delta counts as its result":                  {t.TempDir(), func(l *packLimits) { l.stored = 4 * size }, errTooLarge},
		"objects are counted":                           {t.TempDir(), func(l *packLimits) { l.objects = versions - 1 }, errTooLarge},
	} {
		limits := defaultLimits
		c.lower(&limits)
		store := newObjectStore(c.dir)
		require.ErrorIs(t, unpack(t.Context(), bytes.NewReader(pack.Bytes()), store, limits), c.want, why)
		if c.want != nil {
			require.Less(t, store.totalSize(), int64(5*size), why)
		}
		store.close()
	}
}

func TestOnlySmallBranchesGrowWhileTheHubIsFull(t *testing.T) {
	require.NoError(t, checkRoom(largeBranchMemory+1))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(1 << 10))
	require.NoError(t, checkRoom(largeBranchMemory))
	require.ErrorIs(t, checkRoom(largeBranchMemory+1), ErrHubIsFull)
}

// countingStore counts the objects that are read from it.
type countingStore struct {
	*objectStore
	gets int
}

func (s *countingStore) get(id ID) (rawObject, error) {
	s.gets++
	return s.objectStore.get(id)
}

// addTree stores a directory with count entries, whose names start with name. They are submodules if sub is zero.
func (s *countingStore) addTree(name string, count int, sub ID, more ...treeEntry) ID {
	for i := range count {
		e := treeEntry{name: fmt.Sprint(name, i), mode: filemode.Dir, id: sub}
		if sub.IsZero() {
			e.mode = filemode.Submodule
		}
		more = append(more, e)
	}
	o := newObject(plumbing.TreeObject, newPage(more).data)
	s.put(o)
	return o.id
}

func TestLoadingTreesStopsAsSoonAsTheyAreTooLarge(t *testing.T) {
	s := &countingStore{objectStore: newObjectStore("")}
	long := strings.Repeat("x", 1<<20)
	thousand, heavy := s.addTree("", 1000, ID{}), s.addTree(long, 1, ID{})
	// The entry z comes last, so it is read only if loading goes on to the end.
	last := treeEntry{name: "z", mode: filemode.Dir, id: s.addTree("unread", 1, ID{})}

	for why, root := range map[string]ID{
		"many files":         s.addTree("", 6000, thousand, last),
		"large directories":  s.addTree("", 300, heavy, last),
		"long paths":         s.addTree(long, 1, thousand),
		"directories of few": s.addTree("", 2000, s.addTree("", 1000, s.addTree("", 1, ID{})), last),
	} {
		s.gets = 0
		_, err := loadTree(s, root, emptyTree)
		require.ErrorIs(t, err, errTooLarge, why)
		require.LessOrEqual(t, s.gets, 3, why)
	}

	half := treeEntry{name: "a", mode: filemode.Dir, id: s.addTree("", 150, heavy)}
	previous, err := loadTree(s, s.addTree("", 0, ID{}, half), emptyTree)
	require.NoError(t, err)
	_, err = loadTree(s, s.addTree("b", 150, heavy, half), previous)
	require.ErrorIs(t, err, errTooLarge, "the trees of an earlier fetch count too")
}

func TestAHistoryThatIsTooLargeEndsEarlyAndFailsNoWriter(t *testing.T) {
	for cause, want := range map[error]error{
		errMemoryFull: ErrNotFetched, errBaseNotSpooled: ErrNotFetched, errDownloadTooLong: ErrNotFetched, errDownloadStalled: errDownloadStalled,
	} {
		history := lazyHistory{store: newObjectStore(""), deepen: func(int) error { return cause }}
		_, err := history.find(ID{1})
		require.ErrorIs(t, err, want)
	}
}

package historyindex

import (
	crand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/history"
)

// The hub builds on the tip, while people with wrong clocks commit to branches of their own, merge in both directions,
// and rewind the branch. The index is brought up to date at random times.
func TestTheIndexGivesTheFeedOfACloneWhateverIsMerged(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(seed, 1)) //nolint:gosec // Seeded, so that a failure repeats.
			b := newBranch(t, 10)
			start := b.clock
			tip := b.marks
			sides, tips := []int{tip, tip, tip}, []int{tip}
			byHand := func(parents ...int) int {
				date := b.clock.Add(time.Duration(r.IntN(3)-1) * 1000 * time.Hour)
				return b.commit("side", date, "by hand", parents, "east/hand.yaml", configMap("hand", b.marks))
			}
			for range 150 {
				switch i := r.IntN(len(sides)); r.IntN(14) {
				case 0:
					sides[i] = byHand(sides[i])
				case 1:
					sides[i] = byHand(sides[i], tip)
				case 2:
					tip = byHand(sides[i], tip)
				case 3:
					tip = byHand(tip, sides[i])
				case 4, 5:
					sides[i] = tip
				case 6:
					tip = byHand(tip)
				case 7:
					tip = tips[max(len(tips)-1-r.IntN(6), 0)]
				case 8:
					b.push(tip)
					b.update()
				default:
					tip = b.mirror(tip, []string{"east", "west"}[r.IntN(2)], 1+r.IntN(8))
				}
				tips = append(tips, tip)
			}
			b.push(b.mirror(tip, "west", 1))
			middle := start.Add(b.clock.Sub(start) / 2)
			for range 2 {
				b.update()
				b.requireSameAsClone("", history.Query{})
				b.requireSameAsClone("east", history.Query{Until: middle})
				b.requireSameAsClone("west", history.Query{Since: middle})
				b.restart("another key, so that the index is built in one go")
			}
		})
	}
}

func TestASearchThatSkipsSegmentsMissesNoLateChangeAndNoGap(t *testing.T) {
	t.Parallel()
	b := newBranch(t, 10)
	tip := b.mirror(b.marks, "east", 200)
	early := b.clock.Add(-time.Hour)
	tip = b.mirror(tip, "west", 100)
	late := trailers("east")
	late.Gaps = []commitmsg.Gap{{From: early.Add(-time.Minute), To: early, Reason: "HubStopped"}}
	tip = b.commit("main", b.clock, late.Compose("late"), []int{tip}, "east/late.yaml", configMap("late", 1))
	b.push(b.mirror(tip, "west", 40))
	b.update()
	b.requireSameAsClone("east", history.Query{Until: early})
	require.Len(t, b.search(b.indexed("east"), history.Query{Until: early}).Gaps, 1)

	read := 0
	for commit := range b.index.View().Commits(history.Scope{Now: time.Now(), Folders: visible("east")}) {
		read++
		found, ok := b.index.View().Find(commit.ID.String()[:9], visible("east"))
		require.True(t, ok)
		require.Equal(t, commit.ID, found.ID)
	}
	require.Less(t, read, b.marks, "the newest segment has only commits of west")
}

func TestWorkIsProportionalToTheNewCommitsAlsoAfterARestart(t *testing.T) {
	t.Parallel()
	b := newBranch(t, 10)
	tip := b.mirror(b.marks, "east", 600)
	b.push(tip)
	require.Greater(t, b.update(), 600)

	b.restart("key")
	require.Zero(t, b.update())
	for range 20 {
		tip = b.mirror(tip, "west", 2)
		b.push(tip)
		require.Equal(t, FirstDepth, b.update())
	}
	require.Less(t, len(b.index.View().chain), 8, "small segments are joined")
	b.restart("key")
	require.Zero(t, b.update())
	b.requireSameAsClone("", history.Query{})
}

func TestAnUnfinishedIndexSaysSo(t *testing.T) {
	t.Parallel()
	b := newBranch(t, 10)
	b.push(b.mirror(b.marks, "east", 100))
	lastHour := history.Query{Since: b.clock.Add(-time.Hour)}
	require.NotEmpty(t, b.search(b.indexed("east"), lastHour).Shallow)
	missing, _ := b.index.Next(b.tip(), b.folders)
	b.add(missing)
	require.False(t, b.index.View().IsComplete())
	require.NotEmpty(t, b.search(b.indexed("east"), lastHour).Shallow)
	b.update()
	require.Empty(t, b.search(b.indexed("east"), lastHour).Shallow)
}

func TestADamagedIndexIsRebuilt(t *testing.T) {
	for name, damage := range map[string]func(data []byte) []byte{
		"removed":   func([]byte) []byte { return nil },
		"emptied":   func([]byte) []byte { return []byte{} },
		"cut short": func(data []byte) []byte { return data[:len(data)-1] },
		"zeroed":    func(data []byte) []byte { return make([]byte, len(data)) },
		"one bit":   func(data []byte) []byte { data[len(data)-50] ^= 1; return data },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBranch(t, 10)
			b.push(b.mirror(b.marks, "east", 200))
			b.update()
			for _, restarts := range []bool{false, true} {
				for _, file := range b.files() {
					data, err := os.ReadFile(file) //nolint:gosec // The test's own file.
					require.NoError(t, errors.Join(err, os.Remove(file)))
					if damaged := damage(data); damaged != nil {
						require.NoError(t, os.WriteFile(file, damaged, 0o600))
					}
				}
				if restarts {
					b.restart("key")
				} else {
					require.NotEmpty(t, b.search(b.indexed("east"), history.Query{}).Shallow)
					require.False(t, b.index.View().IsComplete())
				}
				require.Positive(t, b.update())
				b.requireSameAsClone("", history.Query{})
			}
		})
	}
}

func TestNothingIsOnTheDiskInTheClear(t *testing.T) {
	t.Parallel()
	b := newBranch(t, 10)
	b.push(b.commit("main", b.clock, "the password is hunter2", nil, "east/x.yaml", configMap("prices", 1)))
	b.update()
	require.NotEmpty(t, b.files())
	for _, file := range b.files() {
		data, err := os.ReadFile(file) //nolint:gosec // The test's own file.
		require.NoError(t, err)
		require.NotRegexp(t, "hunter2|prices|value-|example", string(data))
	}
}

func TestMemoryStandsInForADirectoryThatCannotBeWritten(t *testing.T) {
	t.Parallel()
	b := newBranch(t, 10)
	b.data = filepath.Join(b.data, "file")
	require.NoError(t, os.WriteFile(b.data, nil, 0o600))
	b.restart("key")
	tip := b.mirror(b.marks, "east", 50)
	b.push(tip)
	b.update()
	b.requireSameAsClone("", history.Query{})

	b.index.files.inMemory.Add(2 * maxInMemory)
	b.push(b.mirror(tip, "east", 1))
	missing, _ := b.index.Next(b.tip(), b.folders)
	window, err := b.fetcher.Fetch(t.Context(), b.access, missing.From, missing.Depth)
	require.NoError(t, err)
	require.ErrorIs(t, b.index.Add(t.Context(), missing, window), errNoRoom)
}

func TestAFolderThatIsMirroredLaterGetsItsEarlierChanges(t *testing.T) {
	t.Parallel()
	b := newBranch(t, 10)
	b.push(b.mirror(b.mirror(b.marks, "west", 20), "east", 200))
	b.folders = sets.New("east")
	b.update()
	b.folders = sets.New("east", "untouched")
	require.Zero(t, b.update())
	b.folders = sets.New("east", "west")
	require.Positive(t, b.update())
	b.requireSameAsClone("west", history.Query{})
}

func TestTheIndexEndsOnlyBeyondNinetyDays(t *testing.T) {
	t.Parallel()
	b := newBranch(t, 200)
	tip := b.mirror(b.marks, "east", 4500)
	b.clock = time.Now().AddDate(0, 0, -Days).Truncate(time.Second)
	since := b.clock
	b.push(b.mirror(tip, "west", minCommits+100))
	b.update()
	require.True(t, b.index.View().IsTruncated())
	page, err := history.Search(t.Context(), []history.Branch{b.indexed("west")}, history.Query{Since: since, Limit: 2 * minCommits})
	require.NoError(t, err)
	require.Len(t, page.Items, minCommits+100)
	require.Empty(t, page.Shallow)
}

func TestAHostThatSendsOnlyTipsIsIndexedToo(t *testing.T) {
	t.Parallel()
	b := newBranch(t, 10)
	b.onlyTips.Store(true)
	b.push(b.mirror(b.marks, "east", 300))
	b.update()
	b.requireSameAsClone("", history.Query{})
}

func TestALargeFileIsDownloadedOnce(t *testing.T) {
	t.Parallel()
	const size = 17 << 20
	b := newBranch(t, 10)
	dump := make([]byte, size)
	_, _ = crand.Read(dump)
	b.git("", "config", "core.compression", "0")
	tip := b.mirror(b.commit("main", b.clock, "dump", nil, "dump.sql", string(dump)), "east", 300)
	b.push(tip)
	b.update()
	b.push(b.mirror(tip, "east", 1))
	b.update()
	require.Less(t, b.sent.Load(), int64(size*3/2))
	b.requireSameAsClone("", history.Query{})
}

func TestUnusedIndexesAreRemoved(t *testing.T) {
	dir := t.TempDir()
	for name, age := range map[string]time.Duration{"old": unusedFor + time.Hour, "recent": unusedFor - time.Hour} {
		require.NoError(t, os.Mkdir(filepath.Join(dir, name), 0o700))
		require.NoError(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Now().Add(-age)))
	}
	NewStore(dir, nil).RemoveUnused()
	require.NoDirExists(t, filepath.Join(dir, "old"))
	require.DirExists(t, filepath.Join(dir, "recent"))
}

package dashboard

import (
	"errors"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/historyindex"
)

func TestEveryBranchIsReadInFull(t *testing.T) {
	t.Parallel()
	r := newMirroredRepo(t)
	for branch := range 6 {
		r.mirror(strconv.Itoa(branch), 200, 0)
	}
	r.requireComplete(6 * 200)
}

func TestNewCommitsAndDiffsDoNotWaitForTheEarlierHistory(t *testing.T) {
	t.Parallel()
	r := newMirroredRepo(t)
	r.mirror("main", 300, 0)
	began, held := make(chan struct{}), make(chan struct{})
	release := sync.OnceFunc(func() { close(held) })
	defer release()
	hold := sync.OnceFunc(func() {
		close(began)
		<-held
	})
	r.setAdmit(func(depth int) bool {
		if depth >= deepFrom {
			hold()
		}
		return true
	})
	page := r.search(10_000, 0)
	require.True(t, page.Indexing)
	require.Len(t, page.Warnings, 1)
	<-began

	r.mirror("main", 1, 0)
	page = r.search(1, time.Minute)
	require.Equal(t, r.git("", "rev-parse", "main"), page.Items[0].Commit)
	require.False(t, page.Indexing, "the page lacks nothing")
	root := plumbing.NewHash(r.git("", "rev-parse", "main~300"))
	require.NoError(t, r.cached("main").withCommit(t.Context(), root, func(window git.Window) error {
		_, err := window.Dir(root, git.Dir{})
		return err
	}))

	release()
	r.requireComplete(301)
}

func TestIndexingTakesNoPlaceAmongTheFetches(t *testing.T) {
	t.Parallel()
	r := newMirroredRepo(t)
	r.mirror("main", historyindex.FirstDepth, 0)
	cached := r.cached("main")
	_, state := cached.read(t.Context(), r.targets)
	require.True(t, state.upToDate())
	fetches := cached.provider.limits.fetches
	require.True(t, fetches.provider.TryAcquire(fetches.perProvider))
	r.requireComplete(historyindex.FirstDepth)
}

func TestAHistoryThatDoesNotFitAtOnceIsIndexedInSmallerParts(t *testing.T) {
	t.Parallel()
	r := newMirroredRepo(t)
	r.mirror("main", 40, 10<<10)
	r.limitScratch("main", 150<<10)
	r.requireComplete(40)
}

func TestACommitThatNeverFitsIsReportedAndNotFetchedAgain(t *testing.T) {
	t.Parallel()
	r := newMirroredRepo(t)
	r.mirror("main", 1, 200<<10)
	r.mirror("main", 30, 0)
	r.limitScratch("main", 100<<10)
	page := r.searchAll()
	require.Len(t, page.Items, 29)
	require.False(t, page.Indexing)
	require.Len(t, page.Warnings, 1)
	require.Contains(t, page.Warnings[0], git.ErrWindowTooLarge.Error())

	var fetches atomic.Int64
	r.setAdmit(func(int) bool { return fetches.Add(1) > 0 })
	r.endPauses("main")
	require.Equal(t, page.Warnings, r.searchAll().Warnings)
	require.Zero(t, fetches.Load())

	r.mirror("main", 1, 0)
	r.endPauses("main")
	require.Len(t, r.searchAll().Items, 30)
}

func TestTheRequestThatStartsARetrySaysThatTheHubIsIndexing(t *testing.T) {
	for name, failsFrom := range map[string]int{"shallow": historyindex.FirstDepth + 1, "deep": deepFrom} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newMirroredRepo(t)
			r.mirror("main", 200, 0)
			r.setAdmit(func(depth int) bool { return depth < failsFrom })
			page := r.searchAll()
			require.False(t, page.Indexing)
			require.Len(t, page.Warnings, 1)

			r.setAdmit(nil)
			r.endPauses("main")
			require.True(t, r.search(10_000, 0).Indexing)
			r.requireComplete(200)
		})
	}
}

func TestWhatARequestHearsOfAWorkersFailure(t *testing.T) {
	failure := errors.New("no route")
	later := time.Now().Add(time.Hour)
	for name, c := range map[string]struct {
		worker     indexWorker
		err        error
		isRetrying bool
	}{
		"a paused worker's error is reported":         {indexWorker{err: failure, retryAt: later}, failure, false},
		"a retry after a quick failure is waited for": {indexWorker{err: failure}, nil, false},
		"a retry after a slow failure is not":         {indexWorker{err: failure, running: true, took: time.Minute}, failure, true},
	} {
		isRetrying, err := c.worker.failure()
		require.Equal(t, c.err, err, name)
		require.Equal(t, c.isRetrying, isRetrying, name)
	}
}

func TestALostIndexIsRebuiltForTheRequestThatNotices(t *testing.T) {
	t.Parallel()
	r := newMirroredRepo(t)
	dir := t.TempDir()
	r.server.branches.indexes = historyindex.NewStore(dir, []byte("key"))
	r.mirror("main", 40, 0)
	r.requireComplete(40)
	r.waitForIndexer("main")
	require.NoError(t, os.RemoveAll(dir))
	r.requireComplete(40)
	r.waitForIndexer("main")
}

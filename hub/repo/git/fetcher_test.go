package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// historyHost is a fakeHost that can answer the requests for earlier commits in a way of its own.
type historyHost struct {
	*fakeHost
	access RepoAccess
	// answerEarlier, unless it is nil, answers the requests for a commit other than the tip.
	answerEarlier func(context.Context) (status int, body string, _ error)
}

func newHistoryHost(t *testing.T) *historyHost {
	t.Helper()
	url, err := ParseURL("https://git.example.com/fleet.git")
	require.NoError(t, err)
	h := &historyHost{fakeHost: &fakeHost{url: url, store: newObjectStore("")}}
	h.access = RepoAccess{URL: url, Credentials: Credentials{HTTP: &http.Client{Transport: h}}}
	h.commit("notes")
	return h
}

func (h *historyHost) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet || h.answerEarlier == nil {
		return h.fakeHost.RoundTrip(request)
	}
	wants, _ := io.ReadAll(request.Body)
	if bytes.Contains(wants, []byte("want "+h.tip.String())) {
		return h.fakeHost.RoundTrip(request)
	}
	status, body, err := h.answerEarlier(request.Context())
	if err != nil {
		return nil, err
	}
	header := http.Header{"Content-Type": {"application/x-git-answer"}}
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(body)), Request: request}, nil
}

func readFirstFile(window Window) error {
	dir, err := window.Dir(window.Tip(), Dir{})
	if err == nil {
		_, err = dir.Read(slices.Collect(dir.Files())[0])
	}
	return err
}

func TestAHistoryFetcherDropsADamagedScratchFile(t *testing.T) {
	for name, next := range map[string]func(*historyHost, Window){
		"a reader has noticed": func(_ *historyHost, window Window) {
			require.ErrorIs(t, readFirstFile(window), ErrDamaged)
			require.True(t, window.IsDamaged())
		},
		"nobody has noticed": func(*historyHost, Window) {},
		"there is a new tip": func(host *historyHost, _ Window) { host.commit("other notes") },
	} {
		host := newHistoryHost(t)
		fetcher := NewHistoryFetcher(t.TempDir(), "main", 1<<20)
		first, err := fetcher.Fetch(t.Context(), host.access, host.tip, 1)
		require.NoError(t, err)
		require.NoError(t, first.store.file.Truncate(0))
		next(host, first)

		second, err := fetcher.Fetch(t.Context(), host.access, host.tip, 2)
		require.NoError(t, err, name)
		require.NoError(t, readFirstFile(second), name)
	}
}

func TestOnlyARefusalMakesAHistoryFetcherStartFromTheTip(t *testing.T) {
	errorLine := func(text string) string { return fmt.Sprintf("%04xERR %s", len(text)+8, text) }
	for name, c := range map[string]struct {
		status    int
		body      string
		err       error
		isRefusal bool
	}{
		"Git refuses":           {http.StatusOK, errorLine("upload-pack: not our ref 1234"), nil, true},
		"JGit refuses":          {http.StatusOK, errorLine("want 12ab not valid"), nil, true},
		"the host fails":        {http.StatusOK, errorLine("out of memory"), nil, false},
		"a proxy fails":         {http.StatusBadGateway, "", nil, false},
		"the connection breaks": {0, "", errors.New("connection reset by peer"), false},
	} {
		host := newHistoryHost(t)
		earlier := host.tip
		host.commit("other notes")
		host.answerEarlier = func(context.Context) (int, string, error) { return c.status, c.body, c.err }
		_, err := NewHistoryFetcher(t.TempDir(), "main", 1<<20).Fetch(t.Context(), host.access, earlier, 2)
		require.Equal(t, c.isRefusal, err == nil, "%s: %v", name, err)
		require.Equal(t, c.isRefusal, host.fetches > 0, name)
	}
}

func TestAHistoryFetcherGivesUpOnAHostThatDoesNotGetOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := newHistoryHost(t)
		host.answerEarlier = func(ctx context.Context) (int, string, error) {
			<-ctx.Done()
			return 0, "", ctx.Err()
		}
		fetcher := NewHistoryFetcher(t.TempDir(), "main", 1<<20)
		_, err := fetcher.Fetch(t.Context(), host.access, host.tip, 1)
		require.NoError(t, err)
		start := time.Now()
		_, err = fetcher.Fetch(t.Context(), host.access, ID{1}, 2)
		require.Error(t, err)
		require.Equal(t, progressTimeout, time.Since(start))
	})
}

func TestAHistoryFetcherKeepsNoMoreThanItsLimit(t *testing.T) {
	const limit = 4 << 10
	host := newHistoryHost(t)
	fetcher := NewHistoryFetcher(t.TempDir(), "main", limit)
	var err error
	for i := 0; err == nil; i++ {
		require.Less(t, i, 100)
		host.commit(fmt.Sprint(i))
		_, err = fetcher.Fetch(t.Context(), host.access, host.tip, 1)
		require.LessOrEqual(t, fetcher.store.totalSize(), int64(limit))
	}
	require.ErrorIs(t, err, ErrWindowTooLarge)
}

func TestAStoredWindowKnowsTheSizeOfItsCommits(t *testing.T) {
	host := newHistoryHost(t)
	fetcher := NewHistoryFetcher(t.TempDir(), "main", 1<<20)
	_, err := fetcher.Fetch(t.Context(), host.access, host.tip, 2)
	require.NoError(t, err)
	window, found := fetcher.Stored(t.Context(), host.tip, 2)
	require.True(t, found)
	require.Positive(t, window.BytesPerCommit)
}

func TestAForkFreesItsScratchSpaceAndLeavesTheOriginalAlone(t *testing.T) {
	host := newHistoryHost(t)
	fetcher := NewHistoryFetcher(t.TempDir(), "main", 1<<20)
	original, err := fetcher.Fetch(t.Context(), host.access, host.tip, 1)
	require.NoError(t, err)
	fork, err := fetcher.Fork(t.Context())
	require.NoError(t, err)
	for range 20 {
		host.commit("notes")
	}
	window, err := fork.Fetch(t.Context(), host.access, host.tip, 20)
	require.NoError(t, err)

	fork.Trim()
	require.Less(t, fork.store.totalSize(), window.store.totalSize()/10)
	require.ErrorIs(t, window.store.file.Sync(), os.ErrClosed)
	fork.Close()
	require.ErrorIs(t, fork.store.file.Sync(), os.ErrClosed)
	require.NoError(t, readFirstFile(original))
}

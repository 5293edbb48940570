package wavefront

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/auth"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/test/fleet"
)

func TestAHostIsAskedOnceForEachRepositoryAndForFewAtATime(t *testing.T) {
	const limit, count = 2, 6
	server, err := fleet.StartGitServer(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(server.Stop)
	var (
		mu                sync.Mutex
		open, most, asked int
	)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		mu.Lock()
		open, most, asked = open+1, max(most, open+1), asked+1
		mu.Unlock()
		// A slow host gives the others the chance to overlap.
		time.Sleep(50 * time.Millisecond)
		mu.Lock()
		open--
		mu.Unlock()
		backend.ServeHTTP(w, r)
	})

	repositories := map[string][]git.URL{}
	for i := range count {
		for _, suffix := range []string{"", ".git", "/"} {
			url, err := git.ParseURL(fmt.Sprint(server.URL, "-", i, suffix))
			require.NoError(t, err)
			repositories[url.Repository()] = append(repositories[url.Repository()], url)
		}
	}
	var listed sync.WaitGroup
	listed.Add(count)
	poller := NewPoller(t.Context(), v1alpha1.Poll{Interval: "1h", PerHostConcurrency: limit}, auth.Options{}, "", func(string, bool, bool) { listed.Done() })
	poller.Follow(repositories)
	poller.Follow(repositories)
	listed.Wait()
	require.Len(t, poller.Listings(), count)
	mu.Lock()
	defer mu.Unlock()
	require.Equal(t, count, asked)
	require.LessOrEqual(t, most, limit)
}

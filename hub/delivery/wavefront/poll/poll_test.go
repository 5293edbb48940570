package poll

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/wavefront"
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
		asked++
		open++
		most = max(most, open)
		mu.Unlock()
		// A slow answer gives the other requests the chance to overlap with this request.
		time.Sleep(50 * time.Millisecond)
		mu.Lock()
		open--
		mu.Unlock()
		backend.ServeHTTP(w, r)
	})

	repositories := map[string]wavefront.PolledRepository{}
	for i := range count {
		for _, suffix := range []string{"", ".git", "/"} {
			url, err := git.ParseURL(fmt.Sprint(server.URL, "-", i, suffix))
			require.NoError(t, err)
			repositories[url.Repository()] = wavefront.PolledRepository{URLs: append(repositories[url.Repository()].URLs, url)}
		}
	}
	var listed sync.WaitGroup
	listed.Add(count)
	spec := v1alpha1.Poll{Interval: "1h", PerHostConcurrency: limit}
	poller := New(t.Context(), spec, auth.Options{}, "", func(string, bool, bool) { listed.Done() })
	poller.Follow(repositories)
	poller.Follow(repositories)
	listed.Wait()
	require.Len(t, poller.Listings(), count)
	mu.Lock()
	defer mu.Unlock()
	require.Equal(t, count, asked)
	require.LessOrEqual(t, most, limit)
}

func TestACredentialServesOnlyWhatIsUnderItsPrefix(t *testing.T) {
	var spec v1alpha1.Poll
	for secret, prefix := range map[v1alpha1.ObjectName]string{
		"host": "https://git.example.com", "team": "https://git.example.com/team/", "ssh": "ssh://git@git.example.com/team",
	} {
		spec.Credentials = append(spec.Credentials, v1alpha1.PollCredentials{URLPrefix: prefix, SecretRef: v1alpha1.SecretReference{Name: secret}})
	}
	poller := &RefPoller{spec: spec}
	for why, c := range map[string]struct {
		url  string
		want v1alpha1.ObjectName
	}{
		"the longest prefix wins":              {"https://git.example.com/team/a.git", "team"},
		"a prefix ends at a path segment":      {"https://git.example.com/teammate/a", "host"},
		"dots cannot stay under a prefix":      {"https://git.example.com/team/../a", "host"},
		"the SSH user does not matter":         {"ssh://git.example.com/team/a", "ssh"},
		"a longer host name is another host":   {"https://git.example.com.example.net/team/a", ""},
		"another port is another host":         {"https://git.example.com:8443/team/a", ""},
		"plain HTTP gets no HTTPS credentials": {"http://git.example.com/team/a", ""},
	} {
		t.Run(why, func(t *testing.T) {
			url, err := git.ParseURL(c.url)
			require.NoError(t, err)
			require.Equal(t, c.want, poller.secretFor(url))
		})
	}
}

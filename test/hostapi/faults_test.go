package hostapi_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/githost"
	"tideway.dev/tideway/test/hostapi"
)

func TestNothingIsSentDuringARateLimit(t *testing.T) {
	useUpQuota := func(s *hostapi.Settings) { s.QuotaResetsAt = time.Now().Add(30 * time.Minute) }
	for _, c := range []struct {
		name  string
		host  *hostapi.Host
		limit func(*hostapi.Settings)
		pause time.Duration
	}{
		{"GitHub's quota", hostapi.NewGitHub(t), useUpQuota, 30 * time.Minute},
		{"GitLab's quota", hostapi.NewGitLab(t), useUpQuota, 30 * time.Minute},
		{"a secondary limit", hostapi.NewGitHub(t), func(s *hostapi.Settings) { s.SecondaryLimit, s.RetryAfter = true, "600" }, 10 * time.Minute},
		{"a secondary limit without a header", hostapi.NewGitHub(t), func(s *hostapi.Settings) { s.SecondaryLimit = true }, time.Minute},
	} {
		t.Run(c.name, func(t *testing.T) {
			client := clientOf(t, standIn{c.host})
			c.host.Configure(c.limit)
			_, _, openErr := client.Open(t.Context(), hotfix("tideway/a"))
			_, _, getErr := client.Get(t.Context(), 1)
			for _, err := range []error{openErr, getErr, client.Check(t.Context())} {
				require.False(t, git.AsHostError(err).Denied)
				require.InEpsilon(t, c.pause, git.AsHostError(err).RetryAfter, 0.5)
			}
			require.Equal(t, 1, c.host.Counted())
		})
	}
}

func TestAReadOnlyTokenIsToldWhichRightItLacks(t *testing.T) {
	for right, host := range map[string]*hostapi.Host{"Pull requests": hostapi.NewGitHub(t), "scope api": hostapi.NewGitLab(t)} {
		host.Configure(func(s *hostapi.Settings) { s.ReadOnly = true })
		_, _, err := clientOf(t, standIn{host}).Open(t.Context(), hotfix("tideway/a"))
		require.True(t, git.AsHostError(err).Denied)
		require.ErrorContains(t, err, right)
	}
}

func TestPollingAnUnchangedPullRequestIsFreeOnGitHub(t *testing.T) {
	host := hostapi.NewGitHub(t)
	client := clientOf(t, standIn{host})
	opened := open(t, client, hotfix("tideway/a"))
	for range 5 {
		require.NoError(t, client.Check(t.Context()))
		require.Equal(t, opened, get(t, client, opened.Number))
	}
	require.Equal(t, 3, host.Counted())
}

func TestAGitHubPlanWithoutDraftsStillGetsThePullRequest(t *testing.T) {
	host := hostapi.NewGitHub(t)
	host.Configure(func(s *hostapi.Settings) { s.NoDrafts = true })
	wanted := hotfix("tideway/a")
	wanted.Draft = true
	opened, warnings, err := clientOf(t, standIn{host}).Open(t.Context(), wanted)
	require.NoError(t, err)
	require.Equal(t, githost.Open, opened.State)
	require.Len(t, warnings, 1)
}

func TestARepositoryThatHasMovedOnGitHubKeepsItsPullRequests(t *testing.T) {
	host := hostapi.NewGitHub(t)
	client := connect(t, strings.Replace(host.URL, "acme", "former", 1), host.APIURL, git.Credentials{Password: host.Token()})
	opened := open(t, client, hotfix("tideway/a"))
	require.Equal(t, opened.Number, find(t, client, "tideway/a"))
}

func TestLabelsAndReviewersFollowAfterAnOutage(t *testing.T) {
	host := hostapi.NewGitHub(t)
	var failed atomic.Bool
	client := clientThrough(t, standIn{host}, func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/labels") && !failed.Swap(true) {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		backend.ServeHTTP(w, r)
	})
	wanted := hotfix("tideway/a")
	wanted.Labels, wanted.Reviewers = []string{"hotfix"}, []string{"alice", "acme/ops"}
	open(t, client, wanted)
	require.Empty(t, host.PullRequests()[0].Labels)
	get(t, client, 1)
	require.Equal(t, []string{"hotfix"}, host.PullRequests()[0].Labels)
	require.Equal(t, []string{"alice", "ops"}, host.PullRequests()[0].Reviewers)
}

func TestLabelsFollowAPullRequestThatWasOpenedUnnoticed(t *testing.T) {
	host := hostapi.NewGitHub(t)
	var recovered atomic.Bool
	client := clientThrough(t, standIn{host}, func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if !recovered.Load() {
			w.WriteHeader(http.StatusGatewayTimeout)
			w = httptest.NewRecorder()
		}
		backend.ServeHTTP(w, r)
	})
	wanted := hotfix("tideway/a")
	wanted.Labels = []string{"hotfix"}
	_, _, err := client.Open(t.Context(), wanted)
	require.Error(t, err)
	recovered.Store(true)
	get(t, client, find(t, client, "tideway/a"))
	require.Equal(t, []string{"hotfix"}, host.PullRequests()[0].Labels)
}

func TestAReviewerWhomGitLabDropsIsReported(t *testing.T) {
	wanted := hotfix("tideway/a")
	wanted.Reviewers = []string{"alice", "carol"}
	_, warnings, err := clientOf(t, standIn{hostapi.NewGitLab(t)}).Open(t.Context(), wanted)
	require.NoError(t, err)
	require.Len(t, warnings, 1)
	require.Contains(t, warnings[0], "carol")
}

func TestFinishedStopsAtTheMostRecentlyUpdated(t *testing.T) {
	for _, host := range []*hostapi.Host{hostapi.NewGitHub(t), hostapi.NewGitLab(t)} {
		host.Add(hostapi.PullRequest{Base: "main", Branch: "tideway/forgotten", State: "merged"})
		recent := host.Add(hostapi.PullRequest{Base: "main", Branch: "tideway/recent", State: "open"})
		for range 700 {
			host.Add(hostapi.PullRequest{Base: "main", Branch: "renovate/x", State: "merged"})
		}
		host.SetState(recent, "merged")
		require.Equal(t, map[string]githost.State{"tideway/recent": githost.Merged}, finished(t, clientOf(t, standIn{host})))
	}
}

func TestNeitherARedirectNorALinkLeadsToAnotherServer(t *testing.T) {
	var reached atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer other.Close()
	host := standIn{hostapi.NewGitLab(t)}

	redirected := clientThrough(t, host, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
	})
	require.ErrorContains(t, redirected.Check(t.Context()), "spec.host.apiURL")

	linked := clientThrough(t, host, func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if !r.URL.Query().Has("page") {
			w.Header().Set("Link", "<"+other.URL+`/?page=2>; rel="next"`)
		}
		backend.ServeHTTP(w, r)
	})
	require.Zero(t, find(t, linked, "tideway/a"))
	require.False(t, reached.Load())
}

func TestAStrangeAnswerIsAnErrorThatQuotesNothingPrivate(t *testing.T) {
	host := standIn{hostapi.NewGitHub(t)}
	for _, c := range []struct {
		name   string
		status int
		body   string
	}{
		{"a sign-in page", http.StatusOK, "<html>private</html>"},
		{"another API's object", http.StatusOK, `{"name": "private"}`},
		{"another API's list", http.StatusOK, `[{"name": "private"}]`},
		{"an endless answer", http.StatusOK, "[" + strings.Repeat(" ", 32<<20) + "]"},
		{"a server's error", http.StatusInternalServerError, `{"message": "private"}`},
		{"a denial that is no JSON", http.StatusForbidden, "private"},
		{"an echo of the token", http.StatusForbidden, `{"message": "` + strings.Repeat("x", 280) + host.Token() + `"}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			client := clientThrough(t, host, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
				w.WriteHeader(c.status)
				_, _ = w.Write([]byte(c.body))
			})
			_, _, getErr := client.Get(t.Context(), 1)
			_, _, findErr := client.Find(t.Context(), "main", "tideway/a")
			for _, err := range []error{getErr, findErr} {
				require.NotEmpty(t, git.AsHostError(err).Message)
				require.NotContains(t, err.Error(), "private")
				require.NotContains(t, err.Error(), host.Token()[:10])
			}
		})
	}
}

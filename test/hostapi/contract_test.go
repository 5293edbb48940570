package hostapi_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/githost"
	"tideway.dev/tideway/test/fleet"
	"tideway.dev/tideway/test/hostapi"
)

// contract has what a githost.Client promises on every host. Each promise gets a repository of its own.
var contract = map[string]func(*testing.T, subject){
	"a pull request is opened once, updated and closed": opensUpdatesAndCloses,
	"a merge is seen after the branch is gone":          seesAMerge,
	"a draft stays a draft":                             keepsADraft,
	"a bad label or reviewer is only a warning":         addsLabelsAndReviewers,
	"a fork cannot pass for the hub":                    ignoresForks,
	"an old pull request is found behind many others":   findsOldPullRequests,
	"a missing right is no missing pull request":        tellsDenialFromAbsence,
	"a lost reply opens no second pull request":         survivesALostReply,
	"long texts are cut":                                cutsLongTexts,
}

func runContract(t *testing.T, newSubject func(*testing.T) subject) {
	t.Helper()
	for name, promise := range contract {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			promise(t, newSubject(t))
		})
	}
}

func TestGitHub(t *testing.T) {
	runContract(t, func(t *testing.T) subject { t.Helper(); return standIn{hostapi.NewGitHub(t)} })
}

func TestGitLab(t *testing.T) {
	runContract(t, func(t *testing.T) subject { t.Helper(); return standIn{hostapi.NewGitLab(t)} })
}

func TestGitea(t *testing.T) {
	gitea := fleet.NewGitea(t)
	runContract(t, func(t *testing.T) subject { t.Helper(); return realGitea{GiteaRepo: gitea.NewRepo(t), t: t} })
	for name, promise := range onlyOnGitea {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			promise(t, realGitea{GiteaRepo: gitea.NewRepo(t), t: t})
		})
	}
}

func opensUpdatesAndCloses(t *testing.T, s subject) {
	t.Helper()
	client := clientOf(t, s)
	require.NoError(t, client.Check(t.Context()))
	s.push("tideway/east/alice")
	require.Zero(t, find(t, client, "tideway/east/alice"))

	opened := open(t, client, hotfix("tideway/east/alice"))
	require.Regexp(t, `^http://127\.0\.0\.1:\d+/.*/fleet/.*/1$`, opened.URL)
	want := githost.PullRequest{Number: 1, URL: opened.URL, State: githost.Open, Title: "Scale web", Body: "By alice", Branch: "tideway/east/alice", Base: "main"}
	require.Equal(t, want, opened)
	require.Equal(t, want, open(t, client, hotfix("tideway/east/alice")))
	require.Equal(t, want, get(t, client, 1))
	require.EqualValues(t, 1, find(t, client, "tideway/east/alice"))
	require.Zero(t, find(t, client, "tideway/east"))
	_, exists, err := client.Find(t.Context(), "other", "tideway/east/alice")
	require.NoError(t, err)
	require.False(t, exists)
	require.Empty(t, finished(t, client))

	require.NoError(t, client.Update(t.Context(), 1, "Scale web twice", ""))
	require.NoError(t, client.Comment(t.Context(), 1, "Undone"))
	require.NoError(t, client.Close(t.Context(), 1))
	require.NoError(t, client.Close(t.Context(), 1))
	want.Title, want.Body, want.State = "Scale web twice", "", githost.Closed
	require.Equal(t, want, get(t, client, 1))
	require.Equal(t, []string{"Undone"}, s.see(1).Comments)

	require.EqualValues(t, 2, open(t, client, hotfix("tideway/east/alice")).Number)
	s.finish(2, githost.Closed)
	require.EqualValues(t, 2, find(t, client, "tideway/east/alice"), "the newest")
	s.reopen(1)
	require.EqualValues(t, 1, find(t, client, "tideway/east/alice"), "the open one")
}

func seesAMerge(t *testing.T, s subject) {
	t.Helper()
	client := clientOf(t, s)
	s.push("tideway/a")
	opened := open(t, client, hotfix("tideway/a"))
	require.Equal(t, opened, get(t, client, opened.Number))
	s.finish(opened.Number, githost.Merged)
	s.deleteBranch("tideway/a")
	s.finish(s.propose("main", "theirs", false), githost.Closed)

	require.NoError(t, client.Close(t.Context(), opened.Number))
	opened.State = githost.Merged
	require.Equal(t, opened, get(t, client, opened.Number))
	require.Equal(t, opened.Number, find(t, client, "tideway/a"))
	require.Equal(t, map[string]githost.State{"tideway/a": githost.Merged}, finished(t, client))
}

func keepsADraft(t *testing.T, s subject) {
	t.Helper()
	client := clientOf(t, s)
	s.push("tideway/a")
	wanted := hotfix("tideway/a")
	wanted.Draft = true
	require.Equal(t, wanted.Title, open(t, client, wanted).Title)
	require.True(t, s.see(1).Draft)
	require.NoError(t, client.Update(t.Context(), 1, "Other", "Text"))
	require.True(t, s.see(1).Draft)
	require.Equal(t, "Other", get(t, client, 1).Title)

	s.push("tideway/b")
	open(t, client, hotfix("tideway/b"))
	for _, title := range []string{"WIP: x", "Draft: x"} {
		require.NoError(t, client.Update(t.Context(), 2, githost.Plain(title), ""))
		require.False(t, s.see(2).Draft)
	}
}

func addsLabelsAndReviewers(t *testing.T, s subject) {
	t.Helper()
	s.admit()
	s.push("tideway/a")
	wanted := hotfix("tideway/a")
	// The label is too long for GitHub, has a comma that GitLab would split at, and does not exist on Gitea.
	badLabel := strings.Repeat("x,", 30)
	wanted.Labels, wanted.Reviewers = []string{"hotfix", badLabel, "drift"}, []string{"nobody", "alice", "elsewhere/ops"}
	_, warnings, err := clientOf(t, s).Open(t.Context(), wanted)
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"hotfix", "drift"}, s.see(1).Labels)
	require.Equal(t, []string{"alice"}, s.see(1).Reviewers)
	require.Len(t, warnings, 3)
	for _, name := range []string{badLabel, "nobody", "elsewhere/ops"} {
		require.Contains(t, strings.Join(warnings, "\n"), name)
	}
}

func ignoresForks(t *testing.T, s subject) {
	t.Helper()
	client := clientOf(t, s)
	theirs := s.propose("main", "tideway/a", true)
	require.Zero(t, find(t, client, "tideway/a"))
	_, exists, err := client.Get(t.Context(), theirs)
	require.NoError(t, err)
	require.False(t, exists)

	s.push("tideway/a")
	require.NotEqual(t, theirs, open(t, client, hotfix("tideway/a")).Number)
	s.finish(theirs, githost.Closed)
	require.Empty(t, finished(t, client))
}

func findsOldPullRequests(t *testing.T, s subject) {
	t.Helper()
	want := map[string]githost.State{}
	stillOpen := s.propose("main", "tideway/open", false)
	for i := range s.pageSize() + 1 {
		branch := fmt.Sprint("tideway/", i)
		s.finish(s.propose("main", branch, false), githost.Closed)
		want[branch] = githost.Closed
	}
	// Gitea before 1.22 cannot look a pull request up by its branches.
	withoutLookUp := clientThrough(t, s, func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if strings.Contains(r.URL.Path, "/pulls/main/") {
			http.NotFound(w, r)
			return
		}
		backend.ServeHTTP(w, r)
	})
	for _, client := range []githost.Client{clientOf(t, s), withoutLookUp} {
		require.Equal(t, want, finished(t, client))
		require.Equal(t, stillOpen, find(t, client, "tideway/open"))
		require.Equal(t, stillOpen+1, find(t, client, "tideway/0"))
		require.Zero(t, find(t, client, "tideway/none"))
	}
}

func tellsDenialFromAbsence(t *testing.T, s subject) {
	t.Helper()
	client := clientOf(t, s)
	number := s.propose("main", "tideway/a", false)
	require.NoError(t, client.Check(t.Context()))
	_, exists, err := client.Get(t.Context(), number+1)
	require.NoError(t, err)
	require.False(t, exists)

	repository, api, token := s.addresses()
	s.revokeRights()
	for _, client := range []githost.Client{client, connect(t, repository, api, git.Credentials{Password: token + "-wrong"})} {
		_, _, getErr := client.Get(t.Context(), number)
		_, _, findErr := client.Find(t.Context(), "main", "tideway/a")
		_, finishedErr := client.Finished(t.Context(), "main", "tideway/")
		_, _, openErr := client.Open(t.Context(), hotfix("tideway/a"))
		for _, err := range []error{getErr, findErr, finishedErr, openErr, client.Close(t.Context(), number), client.Check(t.Context())} {
			require.True(t, git.AsHostError(err).Denied, "%v", err)
			require.ErrorContains(t, err, "token")
			require.NotContains(t, err.Error(), token)
		}
	}
}

func survivesALostReply(t *testing.T, s subject) {
	t.Helper()
	var posts atomic.Int64
	client := clientThrough(t, s, func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if r.Method != http.MethodPost {
			backend.ServeHTTP(w, r)
			return
		}
		posts.Add(1)
		backend.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	})
	s.push("tideway/a")
	require.EqualValues(t, 1, open(t, client, hotfix("tideway/a")).Number)
	require.EqualValues(t, 1, posts.Load())
}

func cutsLongTexts(t *testing.T, s subject) {
	t.Helper()
	client := clientOf(t, s)
	s.push("tideway/a")
	wanted := hotfix("tideway/a")
	wanted.Title, wanted.Body, wanted.Draft = strings.Repeat("long ", 100), strings.Repeat("- `größe`\n", 10000), true
	opened := open(t, client, wanted)
	require.Len(t, opened.Title, githost.MaxTitle)
	require.True(t, strings.HasSuffix(opened.Body, "- `größe`\n\n..."))
	require.NoError(t, client.Update(t.Context(), 1, wanted.Title, wanted.Body))
	require.NoError(t, client.Comment(t.Context(), 1, wanted.Body))
}

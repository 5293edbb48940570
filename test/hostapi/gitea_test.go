package hostapi_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/githost"
	"tideway.dev/tideway/test/fleet"
)

// onlyOnGitea has the promises that only a real Gitea can check. TestGitea runs them.
var onlyOnGitea = map[string]func(*testing.T, realGitea){
	"the token for pushing is enough":               worksWithThePushScope,
	"a team reviews, with its organization's label": asksATeam,
	"a push to refs/for cannot pass for the hub":    ignoresPushedPullRequests,
	"text from a cluster acts on nothing":           keepsTextInert,
	"a pull request can be merged in each style":    mergesInEachStyle,
}

func worksWithThePushScope(t *testing.T, g realGitea) {
	t.Helper()
	client := connect(t, g.URL, g.APIURL, git.Credentials{Username: "git", Password: g.NewToken("write:repository")})
	g.push("tideway/a")
	wanted := hotfix("tideway/a")
	wanted.Labels = []string{"hotfix"}
	_, warnings, err := client.Open(t.Context(), wanted)
	require.NoError(t, err)
	require.Len(t, warnings, 1)
	require.Contains(t, warnings[0], "write:issue")
	require.NoError(t, client.Comment(t.Context(), 1, "Undone"))
	require.NoError(t, client.Close(t.Context(), 1))
	require.Equal(t, []string{"Undone"}, g.Comments(1))
}

func asksATeam(t *testing.T, g realGitea) {
	t.Helper()
	var team struct{ ID int64 }
	require.NoError(t, json.Unmarshal([]byte(g.Admin(http.MethodPost, "/orgs/"+g.Owner+"/teams",
		`{"name": "ops", "includes_all_repositories": true, "units_map": {"repo.code": "write", "repo.pulls": "write"}}`)), &team))
	g.Admin(http.MethodPut, fmt.Sprintf("/teams/%d/members/bot", team.ID), "")
	g.Admin(http.MethodPost, "/orgs/"+g.Owner+"/labels", `{"name": "Drift", "color": "#00ff00"}`)
	g.push("tideway/a")
	wanted := hotfix("tideway/a")
	wanted.Labels, wanted.Reviewers = []string{"drift"}, []string{g.Owner + "/ops"}
	open(t, connect(t, g.URL, g.APIURL, git.Credentials{BearerToken: g.NewToken("write:repository", "read:organization")}), wanted)
	require.Equal(t, []string{"Drift"}, g.see(1).Labels)
	require.Contains(t, g.Admin(http.MethodGet, g.Path+"/pulls/1/reviews", ""), `"name":"ops"`)
}

func ignoresPushedPullRequests(t *testing.T, g realGitea) {
	t.Helper()
	dir := g.Repo.Clone()
	g.Repo.Git("-C", dir, "commit", "--allow-empty", "--message", "Theirs")
	_, err := fleet.Git(t.Context(), dir, "push", strings.Replace(g.URL, "://", "://bot:"+g.Token+"@", 1), "HEAD:refs/for/main/a")
	require.NoError(t, err)
	g.WaitForOpen(1)
	client := clientOf(t, g)
	require.Zero(t, find(t, client, "bot/a"))
	_, exists, err := client.Get(t.Context(), 1)
	require.NoError(t, err)
	require.False(t, exists)
}

func keepsTextInert(t *testing.T, g realGitea) {
	t.Helper()
	for range 2 {
		g.Admin(http.MethodPost, g.Path+"/issues", `{"title": "An issue"}`)
	}
	text := fmt.Sprintf("closes #1 ` fixes %s/fleet#1 |\n\nresolves %s/issues/1 @boss <b>bold</b> [link](/x)", g.Owner, strings.TrimSuffix(g.URL, ".git"))
	client := clientOf(t, g)
	g.push("tideway/a")
	body := "| What |\n|---|\n| " + githost.Code(text) + " |\n\n- " + githost.Code(text) + "\n\n" + githost.Plain(text)
	opened := open(t, client, githost.NewPullRequest{Base: "main", Branch: "tideway/a", Title: githost.Plain(text), Body: body})
	require.NoError(t, client.Comment(t.Context(), opened.Number, body))
	g.Merge(opened.Number, "squash")

	// Gitea reads the commits of one push together, so the second issue being closed shows that it has read both.
	dir := g.Repo.Clone()
	g.Repo.Git("-C", dir, "commit", "--allow-empty", "--message", body)
	g.Repo.Git("-C", dir, "commit", "--allow-empty", "--message", "closes #2")
	g.Admin(http.MethodDelete, g.Path+"/branch_protections/main", "")
	g.Repo.Git("-C", dir, "push", strings.Replace(g.URL, "://", "://bot:"+g.Token+"@", 1), "main")
	fleet.Eventually(t, func() error {
		if issue := g.Admin(http.MethodGet, g.Path+"/issues/2", ""); !strings.Contains(issue, `"state":"closed"`) {
			return fmt.Errorf("the second issue is open: %s", issue)
		}
		return nil
	})
	require.Contains(t, []string{"[]", "null"}, strings.TrimSpace(g.Admin(http.MethodGet, g.Path+"/issues/1/timeline", "")))

	request, err := json.Marshal(map[string]string{"Text": body, "Mode": "comment", "Context": g.Owner + "/fleet"})
	require.NoError(t, err)
	page := g.Admin(http.MethodPost, g.Path+"/markdown", string(request))
	require.Equal(t, 1, strings.Count(page, "<td>"), page)
	require.Equal(t, 2, strings.Count(page, "<code"), page)
	require.NotRegexp(t, "<(a|b)[ >]", page)
}

func mergesInEachStyle(t *testing.T, g realGitea) {
	t.Helper()
	client := clientOf(t, g)
	for _, style := range []string{"merge", "rebase"} {
		g.push("tideway/" + style)
		number := open(t, client, hotfix("tideway/"+style)).Number
		require.Equal(t, []string{"tideway/" + style + ".txt"}, g.Files(number))
		require.Equal(t, []string{"+changed"}, g.ChangedLines(number))
		require.Equal(t, "boss", g.Commits(number)[0].Author.Name)
		g.Commit("README.md", style)
		g.Merge(number, style)
		require.Equal(t, githost.Merged, get(t, client, number).State)
	}
	require.Equal(t, []string{"main", "tideway/merge", "tideway/rebase"}, g.Branches())
}

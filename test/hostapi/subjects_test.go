package hostapi_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/githost"
	"tideway.dev/tideway/test/fleet"
	"tideway.dev/tideway/test/hostapi"
)

// subject is a repository on some host, with what other people can do there.
type subject interface {
	// addresses returns the repository's URL, the root of the API and a token.
	addresses() (repository, api, token string)
	// pageSize is the length of the longest page of a list.
	pageSize() int
	push(branch string)
	// propose opens a pull request for a new branch, which is in a fork if fork is true.
	propose(base, branch string, fork bool) int64
	// finish merges or closes a pull request.
	finish(number int64, state githost.State)
	reopen(number int64)
	deleteBranch(branch string)
	// admit lets alice review, and creates the labels hotfix and drift.
	admit()
	revokeRights()
	see(number int64) hostapi.PullRequest
}

type standIn struct{ *hostapi.Host }

func (s standIn) addresses() (repository, api, token string) { return s.URL, s.APIURL, s.Token() }
func (standIn) pageSize() int                                { return 100 }
func (standIn) push(string)                                  {}
func (standIn) deleteBranch(string)                          {}
func (standIn) admit()                                       {}
func (s standIn) finish(number int64, state githost.State)   { s.SetState(number, string(state)) }
func (s standIn) reopen(number int64)                        { s.SetState(number, "open") }
func (s standIn) see(number int64) hostapi.PullRequest       { return s.PullRequests()[number-1] }

func (s standIn) propose(base, branch string, fork bool) int64 {
	return s.Add(hostapi.PullRequest{Title: "Theirs", Base: base, Branch: branch, State: "open", Fork: fork})
}

func (s standIn) revokeRights() {
	s.Configure(func(settings *hostapi.Settings) { settings.NoRights = true })
}

type realGitea struct {
	*fleet.GiteaRepo
	t *testing.T
}

func (g realGitea) addresses() (repository, api, token string) { return g.URL, g.APIURL, g.Token }
func (realGitea) pageSize() int                                { return 10 }
func (g realGitea) push(branch string)                         { g.CommitOn(branch, branch+".txt", "changed") }
func (g realGitea) deleteBranch(branch string)                 { g.DeleteBranch(branch) }
func (g realGitea) reopen(number int64)                        { g.Edit(number, `{"state": "open"}`) }
func (g realGitea) revokeRights()                              { g.Admin(http.MethodDelete, g.Path+"/collaborators/bot", "") }

func (g realGitea) propose(base, branch string, fork bool) int64 {
	path, head := g.Path, branch
	if fork {
		g.Admin(http.MethodPost, g.Path+"/forks", fmt.Sprintf(`{"name": %q}`, g.Owner))
		path, head = "/repos/boss/"+g.Owner, "boss:"+branch
		g.Admin(http.MethodPost, path+"/contents/theirs", fmt.Sprintf(`{"content": "eA==", "new_branch": %q}`, branch))
	} else {
		// A branch without a commit of its own is much faster to make, and is enough for a pull request.
		g.Admin(http.MethodPost, path+"/branches", fmt.Sprintf(`{"new_branch_name": %q}`, branch))
	}
	var created fleet.GiteaPullRequest
	answer := g.Admin(http.MethodPost, g.Path+"/pulls", fmt.Sprintf(`{"title": "Theirs", "base": %q, "head": %q}`, base, head))
	require.NoError(g.t, json.Unmarshal([]byte(answer), &created))
	return created.Number
}

func (g realGitea) finish(number int64, state githost.State) {
	if state == githost.Merged {
		g.Merge(number, "squash")
	} else {
		g.Close(number)
	}
}

func (g realGitea) admit() {
	g.Admin(http.MethodPost, "/admin/users",
		`{"username": "alice", "email": "alice@example.com", "password": "made-up-for-a-test", "must_change_password": false}`)
	g.Admin(http.MethodPut, g.Path+"/collaborators/alice", `{"permission": "write"}`)
	g.Admin(http.MethodPost, g.Path+"/labels", `{"name": "hotfix", "color": "#ff0000"}`)
	g.Admin(http.MethodPost, "/orgs/"+g.Owner+"/labels", `{"name": "drift", "color": "#00ff00"}`)
}

func (g realGitea) see(number int64) hostapi.PullRequest {
	pull := g.PullRequest(number)
	seen := hostapi.PullRequest{Title: pull.Title, Body: pull.Body, Draft: pull.Draft, Comments: g.Comments(number)}
	for _, label := range pull.Labels {
		seen.Labels = append(seen.Labels, label.Name)
	}
	for _, reviewer := range pull.Reviewers {
		seen.Reviewers = append(seen.Reviewers, reviewer.Login)
	}
	return seen
}

// connect returns the hub's client for a repository. The type of the host is derived from the address of the API.
func connect(t *testing.T, repository, api string, credentials git.Credentials) githost.Client {
	t.Helper()
	parsed, err := git.ParseURL(repository)
	require.NoError(t, err)
	endpoint, err := githost.Locate(githost.Settings{URL: parsed, APIURL: api})
	require.NoError(t, err)
	return githost.New(endpoint, func(context.Context, bool) (git.Credentials, error) { return credentials, nil })
}

func clientOf(t *testing.T, s subject) githost.Client {
	t.Helper()
	repository, api, token := s.addresses()
	return connect(t, repository, api, git.Credentials{Password: token})
}

// clientThrough returns a client whose requests pass an interceptor on their way to the host.
func clientThrough(t *testing.T, s subject, intercept fleet.Interceptor) githost.Client {
	t.Helper()
	repository, api, token := s.addresses()
	target, err := url.Parse(api)
	require.NoError(t, err)
	origin := &url.URL{Scheme: target.Scheme, Host: target.Host}
	backend := httputil.NewSingleHostReverseProxy(origin)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { intercept(w, r, backend) }))
	t.Cleanup(proxy.Close)
	return connect(t, repository, strings.Replace(api, origin.String(), proxy.URL, 1), git.Credentials{Password: token})
}

// hotfix describes a pull request for a branch.
func hotfix(branch string) githost.NewPullRequest {
	return githost.NewPullRequest{Base: "main", Branch: branch, Title: "Scale web", Body: "By alice"}
}

// open opens a pull request, which has to work without a warning.
func open(t *testing.T, client githost.Client, wanted githost.NewPullRequest) githost.PullRequest {
	t.Helper()
	opened, warnings, err := client.Open(t.Context(), wanted)
	require.NoError(t, err)
	require.Empty(t, warnings)
	return opened
}

// get returns a pull request that has to exist.
func get(t *testing.T, client githost.Client, number int64) githost.PullRequest {
	t.Helper()
	found, exists, err := client.Get(t.Context(), number)
	require.NoError(t, err)
	require.True(t, exists)
	return found
}

// find returns the number of a branch's pull request against main, or 0.
func find(t *testing.T, client githost.Client, branch string) int64 {
	t.Helper()
	found, exists, err := client.Find(t.Context(), "main", branch)
	require.NoError(t, err)
	require.Equal(t, exists, found.Number != 0)
	return found.Number
}

// finished returns the state of each of the hub's finished pull requests against main, by its branch.
func finished(t *testing.T, client githost.Client) map[string]githost.State {
	t.Helper()
	pulls, err := client.Finished(t.Context(), "main", "tideway/")
	require.NoError(t, err)
	states := map[string]githost.State{}
	for _, pull := range pulls {
		states[pull.Branch] = pull.State
	}
	return states
}

// Package hostapi has stand-ins for the REST APIs of GitHub and GitLab. They follow those hosts' API references in what the hub
// uses: pull requests, paging, conditional requests, rate limits and errors. They share no code with the hub's clients.
//
// The tests of this package hold the hub's clients to one contract, on both stand-ins and on a real Gitea.
package hostapi

import (
	"crypto/rand"
	"crypto/rsa"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// PullRequest is a pull request as a stand-in stores it.
type PullRequest struct {
	Number       int64
	Title, Body  string
	Branch, Base string
	// State is "open", "closed" or "merged".
	State string
	Draft bool
	// Fork is true if the branch is in another repository.
	Fork                        bool
	Labels, Reviewers, Comments []string

	// updated orders the pull requests by their last change.
	updated int
}

// Settings are what a test may change about a host.
type Settings struct {
	// Token is accepted by the API, and as the password for Git.
	Token string
	// NoRights makes the repository invisible to the API's callers, and ReadOnly lets them change nothing.
	NoRights, ReadOnly bool
	// NoDrafts is for a GitHub plan without draft pull requests.
	NoDrafts bool
	// QuotaResetsAt is in the future while the primary rate limit is used up.
	QuotaResetsAt time.Time
	// SecondaryLimit makes GitHub refuse every request, with RetryAfter as the header of that name unless it is empty.
	SecondaryLimit bool
	RetryAfter     string

	// AppKey verifies the GitHub App with the ID 1 and the installation 2.
	AppKey *rsa.PublicKey
	// Git serves the repository as /fleet.git, to callers with GitPassword. If it is nil, the host has only an API.
	Git         http.Handler
	GitPassword string
	// HasBranch reports whether a branch exists. If it is nil, every branch does.
	HasBranch func(name string) bool
}

// Host is a server with one repository. The users alice and carol, and on GitHub the team ops, may review.
type Host struct {
	// URL is the repository's address for Git, and APIURL the root of the API.
	URL, APIURL string

	origin, repository string
	api                http.Handler

	mu       sync.Mutex
	settings Settings
	pulls    []*PullRequest
	changes  int
	// counted is the number of requests that count against the rate limit.
	counted   int
	appTokens []string
}

// start starts a host whose API is served below apiPath.
func start(t *testing.T, repository, apiPath string, api func(*Host) http.Handler) *Host {
	t.Helper()
	h := &Host{repository: repository, settings: Settings{Token: rand.Text()}}
	h.api = http.StripPrefix(apiPath, api(h))
	server := httptest.NewServer(http.HandlerFunc(h.serve))
	t.Cleanup(server.Close)
	h.origin, h.URL, h.APIURL = server.URL, server.URL+"/"+repository+".git", server.URL+apiPath
	return h
}

func (h *Host) serve(w http.ResponseWriter, r *http.Request) {
	if rest, isGit := strings.CutPrefix(r.URL.Path, "/"+h.repository+".git/"); isGit {
		h.serveGit(w, r, rest)
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.api.ServeHTTP(w, r)
}

// serveGit passes a request on to the Git server, and exchanges a valid token for that server's password.
func (h *Host) serveGit(w http.ResponseWriter, r *http.Request, path string) {
	_, password, _ := r.BasicAuth()
	h.mu.Lock()
	settings, valid := h.settings, h.accepts(password)
	h.mu.Unlock()
	if settings.Git == nil {
		http.NotFound(w, r)
		return
	}
	r = r.Clone(r.Context())
	r.URL.Path = "/fleet.git/" + path
	r.Header.Del("Authorization")
	if valid {
		r.SetBasicAuth("git", settings.GitPassword)
	}
	settings.Git.ServeHTTP(w, r)
}

func (h *Host) accepts(token string) bool {
	return token == h.settings.Token || slices.Contains(h.appTokens, token)
}

// Configure changes the host's settings.
func (h *Host) Configure(change func(*Settings)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change(&h.settings)
}

// Token returns the token that the host accepts.
func (h *Host) Token() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.settings.Token
}

// RevokeAppTokens makes the tokens invalid that the GitHub App has got so far.
func (h *Host) RevokeAppTokens() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.appTokens = nil
}

// Counted returns how many requests have counted against the rate limit, or have been refused for it.
func (h *Host) Counted() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.counted
}

// PullRequests returns all pull requests, oldest first.
func (h *Host) PullRequests() []PullRequest {
	h.mu.Lock()
	defer h.mu.Unlock()
	all := make([]PullRequest, len(h.pulls))
	for i, pull := range h.pulls {
		all[i] = *pull
	}
	return all
}

// Add stores someone else's pull request, and returns its number.
func (h *Host) Add(pull PullRequest) int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.add(pull).Number
}

// SetState makes a pull request "open", "closed" or "merged". It changes nothing in Git.
func (h *Host) SetState(number int64, state string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pulls[number-1].State = state
	h.touch(h.pulls[number-1])
}

func (h *Host) add(pull PullRequest) *PullRequest {
	pull.Number = int64(len(h.pulls) + 1)
	h.pulls = append(h.pulls, &pull)
	h.touch(&pull)
	return &pull
}

func (h *Host) touch(pull *PullRequest) {
	h.changes++
	pull.updated = h.changes
}

// openFor returns the open pull request for two branches of the repository, or nil.
func (h *Host) openFor(base, branch string) *PullRequest {
	for _, pull := range h.pulls {
		if pull.State == "open" && !pull.Fork && pull.Base == base && pull.Branch == branch {
			return pull
		}
	}
	return nil
}

func (h *Host) hasBranch(name string) bool {
	return name != "" && (h.settings.HasBranch == nil || h.settings.HasBranch(name))
}

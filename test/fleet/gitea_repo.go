package fleet

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/rand"
)

// GiteaRepo is a private repository of an organization on a real Gitea. Only an admin may push to its branch main.
// The user "bot" is no admin, and may push other branches and open pull requests.
type GiteaRepo struct {
	// Repo reads main on Gitea's disk, and has the URL and the passwords for RunFlux. Write with Commit, and not through Repo.
	Repo *Repo
	// Owner is the organization, and Path is the repository's path in the API.
	Owner, Path string
	// URL, SSHURL and APIURL are for a GitProvider.
	URL, SSHURL, APIURL string
	// Token belongs to the user "bot", and has the scopes write:repository and write:issue.
	Token string

	gitea *Gitea
	t     *testing.T
}

// GiteaPullRequest is a pull request on Gitea.
type GiteaPullRequest struct {
	Number      int64
	URL         string `json:"html_url"`
	Title, Body string
	// State is "open" or "closed". A merged pull request is closed.
	State                    string
	Merged, Mergeable, Draft bool
	// The Label of Head is the branch's name, also after the branch has been deleted.
	Head, Base struct{ Label, SHA string }
	Labels     []struct{ Name string }
	Reviewers  []struct{ Login string } `json:"requested_reviewers"`
}

// GiteaCommit is a commit of a pull request.
type GiteaCommit struct {
	Message           string
	Author, Committer struct{ Name, Email string }
}

// NewRepo creates a repository whose main has the given files, as pairs of path and content, and a README.md.
// Parallel tests may each create their own on one Gitea.
func (g *Gitea) NewRepo(t *testing.T, pairs ...string) *GiteaRepo {
	t.Helper()
	owner := "org" + rand.String(7)
	r := &GiteaRepo{
		gitea: g, t: t, Owner: owner, Path: "/repos/" + owner + "/fleet", APIURL: g.api,
		URL:    strings.Replace(g.HTTPURL, "/bot/", "/"+owner+"/", 1),
		SSHURL: strings.Replace(g.SSHURL, "/bot/", "/"+owner+"/", 1),
	}
	r.Admin(http.MethodPost, "/orgs", fmt.Sprintf(`{"username": %q}`, owner))
	r.Admin(http.MethodPost, "/orgs/"+owner+"/repos", `{"name": "fleet", "private": true, "default_branch": "main", "auto_init": true, "readme": "Default"}`)
	r.Admin(http.MethodPut, r.Path+"/collaborators/bot", `{"permission": "write"}`)
	r.Admin(http.MethodPost, r.Path+"/branch_protections",
		fmt.Sprintf(`{"rule_name": "main", "enable_push": true, "enable_push_whitelist": true, "push_whitelist_usernames": [%q]}`, giteaAdmin))
	r.Token = r.NewToken("write:repository", "write:issue")
	r.Repo = &Repo{Branch: "main", t: t, GitServer: &GitServer{
		Dir: filepath.Join(g.repositories, owner, "fleet.git"), URL: r.URL, Password: r.Token, ReadOnlyPassword: r.NewToken("read:repository"),
	}}
	if len(pairs) > 0 {
		r.Commit(pairs...)
	}
	return r
}

// Admin sends a request to the API as the admin "boss", and returns the response body. Any status from 300 up fails the test.
func (r *GiteaRepo) Admin(method, path, body string) string {
	r.t.Helper()
	answer, err := r.gitea.send(r.t.Context(), giteaAdmin, method, path, body)
	require.NoError(r.t, err)
	return answer
}

// NewToken returns a further token of the user "bot".
func (r *GiteaRepo) NewToken(scopes ...string) string {
	r.t.Helper()
	answer, err := r.gitea.send(r.t.Context(), "bot", http.MethodPost, "/users/bot/tokens",
		fmt.Sprintf(`{"name": %q, "scopes": ["%s"]}`, rand.String(12), strings.Join(scopes, `", "`)))
	require.NoError(r.t, err)
	var token struct{ SHA1 string }
	require.NoError(r.t, json.Unmarshal([]byte(answer), &token))
	return token.SHA1
}

// Commit writes files to main in one commit of the admin. They are given as pairs of path and content.
func (r *GiteaRepo) Commit(pairs ...string) {
	r.t.Helper()
	r.CommitOn("main", pairs...)
}

// CommitOn is like Commit, for any branch. A new branch starts from main. An empty content deletes the file.
func (r *GiteaRepo) CommitOn(branch string, pairs ...string) {
	r.t.Helper()
	start := branch
	if r.Repo.OnBranch(branch).Tip() == "" {
		start = "main"
	}
	var files []string
	for pair := range slices.Chunk(pairs, 2) {
		blob, err := Git(r.t.Context(), r.Repo.Dir, "rev-parse", "--verify", "--quiet", start+":"+pair[0])
		operation := "update"
		if err != nil {
			operation, blob = "create", ""
		} else if pair[1] == "" {
			operation = "delete"
		}
		files = append(files, fmt.Sprintf(`{"operation": %q, "path": %q, "sha": %q, "content": %q}`,
			operation, pair[0], strings.TrimSpace(blob), base64.StdEncoding.EncodeToString([]byte(pair[1]))))
	}
	r.Admin(http.MethodPost, r.Path+"/contents",
		fmt.Sprintf(`{"branch": %q, "new_branch": %q, "message": "Edit by hand", "files": [%s]}`, start, branch, strings.Join(files, ",")))
}

// Branches returns the names of all branches in order, including main.
func (r *GiteaRepo) Branches() []string {
	r.t.Helper()
	return strings.Fields(r.Repo.Git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"))
}

// PullRequests returns the pull requests whose state is "open", "closed" or "all", oldest first.
func (r *GiteaRepo) PullRequests(state string) []GiteaPullRequest {
	r.t.Helper()
	var all []GiteaPullRequest
	for page := 1; ; page++ {
		some := giteaGet[[]GiteaPullRequest](r, fmt.Sprintf("/pulls?state=%s&sort=oldest&limit=%d&page=%d", state, giteaPageSize, page))
		all = append(all, some...)
		if len(some) < giteaPageSize {
			return all
		}
	}
}

// WaitForOpen waits until exactly n pull requests are open, and returns them, oldest first.
func (r *GiteaRepo) WaitForOpen(n int) (open []GiteaPullRequest) {
	r.t.Helper()
	Eventually(r.t, func() error {
		open = r.PullRequests("open")
		if len(open) != n {
			return fmt.Errorf("%d pull requests are open, want %d: %+v", len(open), n, open)
		}
		return nil
	})
	return open
}

// PullRequest returns one pull request.
func (r *GiteaRepo) PullRequest(number int64) GiteaPullRequest {
	r.t.Helper()
	return giteaGet[GiteaPullRequest](r, fmt.Sprint("/pulls/", number))
}

// Diff returns the changes of a pull request as Gitea shows them.
func (r *GiteaRepo) Diff(number int64) string {
	r.t.Helper()
	return r.Admin(http.MethodGet, fmt.Sprintf("%s/pulls/%d.diff", r.Path, number), "")
}

// ChangedLines returns the lines that a pull request removes and adds, each with its - or +.
func (r *GiteaRepo) ChangedLines(number int64) (lines []string) {
	r.t.Helper()
	inHunk := false
	for line := range strings.SplitSeq(r.Diff(number), "\n") {
		inHunk = strings.HasPrefix(line, "@@") || (inHunk && !strings.HasPrefix(line, "diff "))
		if inHunk && (strings.HasPrefix(line, "+") || strings.HasPrefix(line, "-")) {
			lines = append(lines, line)
		}
	}
	return lines
}

// Files returns the paths of the files that a pull request changes.
func (r *GiteaRepo) Files(number int64) (paths []string) {
	r.t.Helper()
	for _, file := range giteaGet[[]struct{ Filename string }](r, fmt.Sprintf("/pulls/%d/files", number)) {
		paths = append(paths, file.Filename)
	}
	return paths
}

// Commits returns the commits of a pull request, oldest first.
func (r *GiteaRepo) Commits(number int64) (commits []GiteaCommit) {
	r.t.Helper()
	for _, entry := range giteaGet[[]struct{ Commit GiteaCommit }](r, fmt.Sprintf("/pulls/%d/commits", number)) {
		commits = append(commits, entry.Commit)
	}
	slices.Reverse(commits)
	return commits
}

// Comments returns the comments on a pull request, followed by the texts of its reviews.
func (r *GiteaRepo) Comments(number int64) (texts []string) {
	r.t.Helper()
	for _, path := range []string{"/issues/%d/comments", "/pulls/%d/reviews"} {
		for _, comment := range giteaGet[[]struct{ Body string }](r, fmt.Sprintf(path, number)) {
			if comment.Body != "" {
				texts = append(texts, comment.Body)
			}
		}
	}
	return texts
}

// Merge merges a pull request as the admin, as soon as Gitea finds it mergeable. The style is "merge", "squash" or "rebase".
// The branch is left for the hub to delete.
func (r *GiteaRepo) Merge(number int64, style string) {
	r.t.Helper()
	Eventually(r.t, func() error {
		if !r.PullRequest(number).Mergeable {
			return errors.New("the pull request is not mergeable")
		}
		_, err := r.gitea.send(r.t.Context(), giteaAdmin, http.MethodPost, fmt.Sprintf("%s/pulls/%d/merge", r.Path, number), fmt.Sprintf(`{"Do": %q}`, style))
		return err
	})
}

// Close closes a pull request as the admin.
func (r *GiteaRepo) Close(number int64) {
	r.t.Helper()
	r.Edit(number, `{"state": "closed"}`)
}

// Edit changes a pull request as the admin. The fields are JSON, such as {"title": "Mine"} or {"state": "open"}.
func (r *GiteaRepo) Edit(number int64, fields string) {
	r.t.Helper()
	r.Admin(http.MethodPatch, fmt.Sprint(r.Path, "/pulls/", number), fields)
}

// DeleteBranch deletes a branch as the admin.
func (r *GiteaRepo) DeleteBranch(branch string) {
	r.t.Helper()
	r.Admin(http.MethodDelete, r.Path+"/branches/"+branch, "")
}

// giteaGet decodes the answer for a path below the repository's.
func giteaGet[T any](r *GiteaRepo, path string) (result T) {
	r.t.Helper()
	require.NoError(r.t, json.Unmarshal([]byte(r.Admin(http.MethodGet, r.Path+path, "")), &result))
	return result
}

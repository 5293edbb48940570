package githost

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// giteaDraft matches the prefixes that make a pull request a draft, unless the server is set up with others.
var giteaDraft = regexp.MustCompile(`(?i)^(?:wip:|\[wip\])\s*`)

// giteaPageSize is the largest page that a server gives by default.
const giteaPageSize = "50"

// gitea speaks version 1 of the API of Gitea and Forgejo.
type gitea struct {
	api *restAPI
	// repo is the repository's path in the API.
	repo string
}

type giteaPullRequest struct {
	Number int64       `json:"number"`
	URL    string      `json:"html_url"`
	State  string      `json:"state"`
	Title  string      `json:"title"`
	Body   string      `json:"body"`
	Merged bool        `json:"merged"`
	Draft  *bool       `json:"draft"`
	Labels []label     `json:"labels"`
	Head   giteaBranch `json:"head"`
	Base   giteaBranch `json:"base"`
}

type giteaBranch struct {
	// Label is the branch's name. It is empty for a pull request that was pushed to refs/for/, which any reader may do.
	Label *string `json:"label"`
	// Ref becomes refs/pull/N/head once the branch is deleted.
	Ref    string `json:"ref"`
	RepoID int64  `json:"repo_id"`
}

func (p giteaPullRequest) record(string) record {
	prefix, title := splitDraft(p.Title, giteaDraft)
	branch := p.Head.Ref
	if p.Head.Label != nil {
		branch = *p.Head.Label
	}
	return record{
		PullRequest: PullRequest{
			Number: p.Number, URL: p.URL, State: stateOf(p.State, p.Merged),
			Title: title, Body: p.Body, Branch: branch, Base: p.Base.Ref,
		},
		foreign:     branch == "" || p.Head.RepoID != p.Base.RepoID,
		draftPrefix: prefix, draft: p.Draft, labels: labelNames(p.Labels),
	}
}

func (g gitea) pull(number int64) string  { return fmt.Sprint(g.repo, "/pulls/", number) }
func (g gitea) issue(number int64) string { return fmt.Sprint(g.repo, "/issues/", number) }

func (g gitea) list(ctx context.Context, query url.Values, enough func([]record) bool) (page[record], error) {
	return list[giteaPullRequest](ctx, g.api, g.repo+"/pulls", query, enough)
}

func (g gitea) probe(ctx context.Context) error {
	_, err := g.list(ctx, url.Values{"state": {"open"}, "limit": {"1"}}, firstPage)
	return err
}

func (g gitea) get(ctx context.Context, number int64, etag string) (record, answer, error) {
	return fetch[giteaPullRequest](ctx, g.api, request{method: http.MethodGet, path: g.pull(number), etag: etag})
}

// ofBranch avoids reading all of a long list, which Gitea cannot filter by branch.
func (g gitea) ofBranch(ctx context.Context, base, branch string) ([]record, error) {
	query := func(state string) url.Values {
		return url.Values{"state": {state}, "base_branch": {base}, "limit": {giteaPageSize}}
	}
	newest, err := g.list(ctx, query("all"), firstPage)
	if err != nil || newest.last {
		return newest.items, err
	}
	some, exists, err := g.lookUp(ctx, base, branch)
	if err != nil {
		return nil, err
	}
	if exists && some.State == Open {
		return []record{some}, nil
	}
	if !exists {
		trusted, err := g.lookUpWorks(ctx, base, newest.items)
		if err != nil || trusted {
			return newest.items, err
		}
	}

	// The list starts with the newest, so it is of no interest beyond a known pull request, except for the open ones.
	all, err := g.list(ctx, query("all"), func(records []record) bool {
		return slices.ContainsFunc(records, func(r record) bool { return r.proposes(base, branch) })
	})
	if err != nil || all.last {
		return all.items, err
	}
	open, err := g.list(ctx, query("open"), allPages)
	return append(all.items, open.items...), err
}

// lookUp returns any one of the pull requests of a branch.
func (g gitea) lookUp(ctx context.Context, base, branch string) (record, bool, error) {
	path := g.repo + "/pulls/" + url.PathEscape(base) + "/" + escapePath(branch)
	found, _, err := fetch[giteaPullRequest](ctx, g.api, request{method: http.MethodGet, path: path})
	if hasStatus(err, http.StatusNotFound) {
		return record{}, false, nil
	}
	return found, err == nil && found.proposes(base, branch), err
}

// lookUpWorks tries lookUp on one of the known pull requests. It never finds anything on a server before Gitea 1.22,
// or behind a proxy that decodes the slash in the name of a base.
func (g gitea) lookUpWorks(ctx context.Context, base string, known []record) (bool, error) {
	index := slices.IndexFunc(known, func(r record) bool { return r.proposes(base, r.Branch) })
	if index < 0 {
		return false, nil
	}
	_, found, err := g.lookUp(ctx, base, known[index].Branch)
	return found, err
}

func (g gitea) finished(ctx context.Context, base string) ([]record, error) {
	query := url.Values{"state": {"closed"}, "base_branch": {base}, "sort": {"recentupdate"}, "limit": {giteaPageSize}}
	found, err := g.list(ctx, query, recentlyUpdated)
	return found.items, err
}

func (g gitea) create(ctx context.Context, wanted NewPullRequest) (record, []string, error) {
	labels, err := g.lookUpLabels(ctx, wanted.Labels)
	if err != nil {
		return record{}, nil, err
	}
	body := struct {
		Title  string  `json:"title"`
		Body   string  `json:"body"`
		Head   string  `json:"head"`
		Base   string  `json:"base"`
		Labels []int64 `json:"labels,omitempty"`
	}{Title: wanted.Title, Body: wanted.Body, Head: wanted.Branch, Base: wanted.Base, Labels: labels}
	if wanted.Draft {
		body.Title = "WIP: " + body.Title
	}
	created, _, err := fetch[giteaPullRequest](ctx, g.api, request{method: http.MethodPost, path: g.repo + "/pulls", body: body})
	if wanted.Draft && created.draft != nil && !*created.draft {
		return created, []string{"the pull request is no draft: add WIP: to the server's WORK_IN_PROGRESS_PREFIXES"}, err
	}
	return created, nil, err
}

// lookUpLabels returns the IDs of those of the named labels that it finds in the repository, or else in its organization.
func (g gitea) lookUpLabels(ctx context.Context, names []string) (ids []int64, _ error) {
	owner, _, _ := strings.Cut(g.api.endpoint.Repository, "/")
	for _, path := range []string{g.repo + "/labels", "/orgs/" + url.PathEscape(owner) + "/labels"} {
		if len(names) == 0 {
			break
		}
		for one, err := range pages[label](ctx, g.api, path, url.Values{"limit": {giteaPageSize}}) {
			// The owner may be a user, and the token may lack the scope for this list.
			if err != nil && !isRefusal(err) {
				return nil, err
			}
			for _, found := range one.items {
				if rest := without(names, []string{found.Name}); len(rest) < len(names) {
					ids, names = append(ids, found.ID), rest
				}
			}
		}
	}
	return ids, nil
}

func (g gitea) complete(ctx context.Context, created record, wanted NewPullRequest) ([]string, error) {
	warnings, err := g.addLabels(ctx, created.Number, without(wanted.Labels, created.labels))
	if err != nil {
		return warnings, err
	}
	more, err := requestReviews(ctx, g.api, g.pull(created.Number), wanted.Reviewers)
	return append(warnings, more...), err
}

// addLabels adds labels by their names. Newer servers allow that, and find an organization's label even for a token that may
// not list those labels.
func (g gitea) addLabels(ctx context.Context, number int64, names []string) (warnings []string, _ error) {
	if len(names) == 0 {
		return nil, nil
	}
	var present []label
	_, err := g.api.call(ctx, request{method: http.MethodPost, path: g.issue(number) + "/labels", body: addedLabels{Labels: names}}, &present)
	if err != nil && !isRefusal(err) {
		return nil, err
	}
	cause := "create it in the repository or in its organization"
	if hasStatus(err, http.StatusForbidden) {
		cause = "give the token the scope write:issue"
	}
	for _, name := range without(names, labelNames(present)) {
		warnings = append(warnings, labelWarning(name, cause))
	}
	return warnings, nil
}

func (g gitea) update(ctx context.Context, number int64, title, body string) error {
	current, _, err := g.get(ctx, number, "")
	if err != nil {
		return err
	}
	edit := change{Title: current.draftPrefix + title, Body: &body}
	if current.draft != nil && *current.draft && current.draftPrefix == "" {
		// The title has a prefix of the server's own, which a new title would lose.
		edit.Title = ""
	}
	_, err = g.api.call(ctx, request{method: http.MethodPatch, path: g.pull(number), body: edit}, nil)
	return err
}

func (g gitea) comment(ctx context.Context, number int64, text string) error {
	_, err := g.api.call(ctx, request{method: http.MethodPost, path: g.issue(number) + "/comments", body: change{Body: &text}}, nil)
	if hasStatus(err, http.StatusForbidden) {
		// A token with only the scope for pushing may not comment, but may leave a review that consists of a comment.
		review := map[string]string{"event": "COMMENT", "body": text}
		_, err = g.api.call(ctx, request{method: http.MethodPost, path: g.pull(number) + "/reviews", body: review}, nil)
	}
	return err
}

func (g gitea) close(ctx context.Context, number int64) error {
	_, err := g.api.call(ctx, request{method: http.MethodPatch, path: g.pull(number), body: change{State: "closed"}}, nil)
	return err
}

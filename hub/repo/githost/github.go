package githost

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// github speaks the REST API of github.com, ghe.com and GitHub Enterprise Server.
type github struct {
	api *restAPI
	// repo is the repository's path in the API.
	repo string
}

type githubPullRequest struct {
	Number int64  `json:"number"`
	URL    string `json:"html_url"`
	State  string `json:"state"`
	Title  string `json:"title"`
	Body   string `json:"body"`
	// A list has only MergedAt.
	Merged   bool         `json:"merged"`
	MergedAt string       `json:"merged_at"`
	Head     githubBranch `json:"head"`
	Base     githubBranch `json:"base"`
}

type githubBranch struct {
	Ref string `json:"ref"`
	// Label is owner:branch.
	Label string                     `json:"label"`
	Repo  nullable[githubRepository] `json:"repo"`
}

type githubRepository struct {
	ID       int64  `json:"id"`
	FullName string `json:"full_name"`
}

func (p githubPullRequest) record(repository string) record {
	return record{
		PullRequest: PullRequest{
			Number: p.Number, URL: p.URL, State: stateOf(p.State, p.Merged || p.MergedAt != ""),
			Title: p.Title, Body: p.Body, Branch: p.Head.Ref, Base: p.Base.Ref,
		},
		foreign: p.fromFork(repository),
	}
}

// fromFork compares the repositories of the two branches by the best of the fields that are there.
func (p githubPullRequest) fromFork(repository string) bool {
	head, base := p.Head.Repo.value, p.Base.Repo.value
	if base.FullName != "" {
		repository = base.FullName
	}
	owner, _, _ := strings.Cut(repository, "/")
	headOwner, _, hasOwner := strings.Cut(p.Head.Label, ":")
	switch {
	case p.Head.Repo.isNull:
		return true
	case head.ID != 0 && base.ID != 0:
		return head.ID != base.ID
	case head.FullName != "":
		return !strings.EqualFold(head.FullName, repository)
	default:
		return hasOwner && !strings.EqualFold(headOwner, owner)
	}
}

// change is the body that edits a pull request on GitHub or Gitea, or adds a comment.
type change struct {
	Title string  `json:"title,omitempty"`
	Body  *string `json:"body,omitempty"`
	State string  `json:"state,omitempty"`
}

// addedLabels is the body that adds labels by their names on GitHub or Gitea.
type addedLabels struct {
	Labels []string `json:"labels"`
}

func (g github) pull(number int64) string  { return fmt.Sprint(g.repo, "/pulls/", number) }
func (g github) issue(number int64) string { return fmt.Sprint(g.repo, "/issues/", number) }

func (g github) list(ctx context.Context, query url.Values, enough func([]record) bool) (page[record], error) {
	return list[githubPullRequest](ctx, g.api, g.repo+"/pulls", query, enough)
}

func (g github) probe(ctx context.Context) error {
	_, err := g.list(ctx, url.Values{"per_page": {"1"}}, firstPage)
	return err
}

func (g github) get(ctx context.Context, number int64, etag string) (record, answer, error) {
	return fetch[githubPullRequest](ctx, g.api, request{method: http.MethodGet, path: g.pull(number), etag: etag})
}

func (g github) ofBranch(ctx context.Context, base, branch string) ([]record, error) {
	query := func(repository string) url.Values {
		owner, _, _ := strings.Cut(repository, "/")
		return url.Values{"state": {"all"}, "base": {base}, "head": {owner + ":" + branch}, "per_page": {"100"}}
	}
	found, err := g.list(ctx, query(g.api.endpoint.Repository), allPages)
	if err != nil || !found.redirected {
		return found.items, err
	}
	// The repository has moved, and the filter needs the name of its present owner.
	var moved githubRepository
	if _, err := g.api.call(ctx, request{method: http.MethodGet, path: g.repo}, &moved); err != nil {
		return nil, err
	}
	if moved.FullName == "" {
		return nil, notAnAPI()
	}
	found, err = g.list(ctx, query(moved.FullName), allPages)
	return found.items, err
}

func (g github) finished(ctx context.Context, base string) ([]record, error) {
	query := url.Values{"state": {"closed"}, "base": {base}, "sort": {"updated"}, "direction": {"desc"}, "per_page": {"100"}}
	found, err := g.list(ctx, query, recentlyUpdated)
	return found.items, err
}

func (g github) create(ctx context.Context, wanted NewPullRequest) (record, []string, error) {
	body := struct {
		Title string `json:"title"`
		Body  string `json:"body"`
		Head  string `json:"head"`
		Base  string `json:"base"`
		Draft bool   `json:"draft,omitempty"`
	}{Title: wanted.Title, Body: wanted.Body, Head: wanted.Branch, Base: wanted.Base, Draft: wanted.Draft}
	created, _, err := fetch[githubPullRequest](ctx, g.api, request{method: http.MethodPost, path: g.repo + "/pulls", body: body})
	if wanted.Draft && hasStatus(err, http.StatusUnprocessableEntity) && explains(err, "draft pull requests") {
		wanted.Draft = false
		created, _, err = g.create(ctx, wanted)
		return created, []string{"the pull request is no draft, because the repository's plan has no drafts: remove spec.pullRequests.draft"}, err
	}
	return created, nil, err
}

func (g github) complete(ctx context.Context, created record, wanted NewPullRequest) ([]string, error) {
	warnings, err := g.addLabels(ctx, created.Number, wanted.Labels)
	if err != nil {
		return warnings, err
	}
	more, err := requestReviews(ctx, g.api, g.pull(created.Number), wanted.Reviewers)
	return append(warnings, more...), err
}

// addLabels adds labels, which GitHub creates if they are new. After a refusal, it tries each label alone.
func (g github) addLabels(ctx context.Context, number int64, names []string) (warnings []string, _ error) {
	if len(names) == 0 {
		return nil, nil
	}
	_, err := g.api.call(ctx, request{method: http.MethodPost, path: g.issue(number) + "/labels", body: addedLabels{Labels: names}}, nil)
	if !isRefusal(err) {
		return nil, err
	}
	if len(names) == 1 {
		return []string{labelWarning(names[0], err.Error())}, nil
	}
	for _, name := range names {
		more, err := g.addLabels(ctx, number, []string{name})
		warnings = append(warnings, more...)
		if err != nil {
			return warnings, err
		}
	}
	return warnings, nil
}

func (g github) update(ctx context.Context, number int64, title, body string) error {
	_, err := g.api.call(ctx, request{method: http.MethodPatch, path: g.pull(number), body: change{Title: title, Body: &body}}, nil)
	return err
}

func (g github) comment(ctx context.Context, number int64, text string) error {
	_, err := g.api.call(ctx, request{method: http.MethodPost, path: g.issue(number) + "/comments", body: change{Body: &text}}, nil)
	return err
}

func (g github) close(ctx context.Context, number int64) error {
	_, err := g.api.call(ctx, request{method: http.MethodPatch, path: g.pull(number), body: change{State: "closed"}}, nil)
	return err
}

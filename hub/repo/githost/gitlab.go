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

// gitlabDraft matches the prefixes that make a merge request a draft.
var gitlabDraft = regexp.MustCompile(`(?i)^(?:(?:draft:|\[draft\]|\(draft\))\s*)+`)

// gitlabStates has the State for each of GitLab's. A merge request is locked while it is being merged.
var gitlabStates = map[string]State{"opened": Open, "locked": Open, "merged": Merged, "closed": Closed}

// gitlab speaks version 4 of GitLab's REST API.
type gitlab struct {
	api *restAPI
	// project is the project's path in the API.
	project string
}

type gitlabMergeRequest struct {
	IID           int64           `json:"iid"`
	URL           string          `json:"web_url"`
	State         string          `json:"state"`
	Title         string          `json:"title"`
	Description   string          `json:"description"`
	SourceBranch  string          `json:"source_branch"`
	TargetBranch  string          `json:"target_branch"`
	SourceProject nullable[int64] `json:"source_project_id"`
	TargetProject int64           `json:"target_project_id"`
	Project       int64           `json:"project_id"`
	// Reviewers is nil if the answer does not list them.
	Reviewers []gitlabUser `json:"reviewers"`
}

type gitlabUser struct {
	ID       int64  `json:"id"`
	Username string `json:"username"`
}

func (m gitlabMergeRequest) record(string) record {
	prefix, title := splitDraft(m.Title, gitlabDraft)
	source, target := m.SourceProject.value, max(m.TargetProject, m.Project)
	return record{
		PullRequest: PullRequest{
			Number: m.IID, URL: m.URL, State: gitlabStates[m.State],
			Title: title, Body: m.Description, Branch: m.SourceBranch, Base: m.TargetBranch,
		},
		foreign:     m.SourceProject.isNull || (source != 0 && target != 0 && source != target),
		draftPrefix: prefix,
	}
}

// gitlabChange is the body that opens or edits a merge request.
type gitlabChange struct {
	SourceBranch string  `json:"source_branch,omitempty"`
	TargetBranch string  `json:"target_branch,omitempty"`
	Title        string  `json:"title,omitempty"`
	Description  *string `json:"description,omitempty"`
	// Labels are separated by commas.
	Labels      string  `json:"labels,omitempty"`
	ReviewerIDs []int64 `json:"reviewer_ids,omitempty"`
	StateEvent  string  `json:"state_event,omitempty"`
}

func (g gitlab) mergeRequest(number int64) string {
	return fmt.Sprint(g.project, "/merge_requests/", number)
}

func (g gitlab) list(ctx context.Context, query url.Values, enough func([]record) bool) ([]record, error) {
	found, err := list[gitlabMergeRequest](ctx, g.api, g.project+"/merge_requests", query, enough)
	return found.items, err
}

func (g gitlab) probe(ctx context.Context) error {
	_, err := g.list(ctx, url.Values{"state": {"opened"}, "per_page": {"1"}}, firstPage)
	return err
}

func (g gitlab) get(ctx context.Context, number int64, etag string) (record, answer, error) {
	return fetch[gitlabMergeRequest](ctx, g.api, request{method: http.MethodGet, path: g.mergeRequest(number), etag: etag})
}

func (g gitlab) ofBranch(ctx context.Context, base, branch string) ([]record, error) {
	return g.list(ctx, url.Values{"state": {"all"}, "source_branch": {branch}, "target_branch": {base}, "per_page": {"100"}}, allPages)
}

func (g gitlab) finished(ctx context.Context, base string) (records []record, _ error) {
	for _, state := range []string{"merged", "closed"} {
		query := url.Values{"state": {state}, "target_branch": {base}, "order_by": {"updated_at"}, "sort": {"desc"}, "per_page": {"100"}}
		found, err := g.list(ctx, query, recentlyUpdated)
		if err != nil {
			return nil, err
		}
		records = append(records, found...)
	}
	return records, nil
}

func (g gitlab) create(ctx context.Context, wanted NewPullRequest) (record, []string, error) {
	reviewers, warnings, err := g.lookUpReviewers(ctx, wanted.Reviewers)
	if err != nil {
		return record{}, nil, err
	}
	body := gitlabChange{SourceBranch: wanted.Branch, TargetBranch: wanted.Base, Title: wanted.Title, Description: &wanted.Body}
	if wanted.Draft {
		body.Title = "Draft: " + body.Title
	}
	var labels []string
	for _, name := range wanted.Labels {
		if strings.Contains(name, ",") {
			warnings = append(warnings, labelWarning(name, "remove the comma, which GitLab does not allow in a label"))
		} else {
			labels = append(labels, name)
		}
	}
	body.Labels = strings.Join(labels, ",")
	for _, reviewer := range reviewers {
		body.ReviewerIDs = append(body.ReviewerIDs, reviewer.ID)
	}

	var created gitlabMergeRequest
	if _, err := g.api.call(ctx, request{method: http.MethodPost, path: g.project + "/merge_requests", body: body}, &created); err != nil {
		return record{}, warnings, err
	}
	found := created.record("")
	if !found.valid() {
		return record{}, warnings, notAnAPI()
	}
	// GitLab drops a reviewer without saying so.
	for _, reviewer := range reviewers {
		if created.Reviewers != nil && !slices.ContainsFunc(created.Reviewers, func(kept gitlabUser) bool { return kept.ID == reviewer.ID }) {
			warnings = append(warnings, reviewerWarning(reviewer.Username, "check that the user may see the project, and that its plan allows several reviewers"))
		}
	}
	return found, warnings, nil
}

// lookUpReviewers returns the users with the given names, because GitLab takes reviewers only by their IDs.
func (g gitlab) lookUpReviewers(ctx context.Context, names []string) (reviewers []gitlabUser, warnings []string, _ error) {
	for _, name := range names {
		if strings.Contains(name, "/") {
			warnings = append(warnings, reviewerWarning(name, "name users, because GitLab takes no group as a reviewer"))
			continue
		}
		username := strings.TrimPrefix(name, "@")
		var users []gitlabUser
		_, err := g.api.call(ctx, request{method: http.MethodGet, path: "/users", query: url.Values{"username": {username}}}, &users)
		index := slices.IndexFunc(users, func(user gitlabUser) bool { return strings.EqualFold(user.Username, username) })
		switch {
		case isRefusal(err):
			warnings = append(warnings, reviewerWarning(name, "let the token look up users"))
		case err != nil:
			return nil, nil, err
		case index < 0:
			warnings = append(warnings, reviewerWarning(name, "check the name, for which GitLab has no user"))
		default:
			reviewers = append(reviewers, users[index])
		}
	}
	return reviewers, warnings, nil
}

// complete has nothing to do, because create sends the labels and the reviewers.
func (gitlab) complete(context.Context, record, NewPullRequest) ([]string, error) { return nil, nil }

func (g gitlab) update(ctx context.Context, number int64, title, body string) error {
	current, _, err := g.get(ctx, number, "")
	if err != nil {
		return err
	}
	return g.edit(ctx, number, gitlabChange{Title: current.draftPrefix + title, Description: &body})
}

func (g gitlab) comment(ctx context.Context, number int64, text string) error {
	_, err := g.api.call(ctx, request{method: http.MethodPost, path: g.mergeRequest(number) + "/notes", body: change{Body: &text}}, nil)
	return err
}

func (g gitlab) close(ctx context.Context, number int64) error {
	return g.edit(ctx, number, gitlabChange{StateEvent: "close"})
}

func (g gitlab) edit(ctx context.Context, number int64, body gitlabChange) error {
	_, err := g.api.call(ctx, request{method: http.MethodPut, path: g.mergeRequest(number), body: body}, nil)
	return err
}

package githost

import (
	"context"
	"net/http"
	"strings"
)

// reviewRequest is the body with which GitHub and Gitea are asked for reviews.
type reviewRequest struct {
	Users []string `json:"reviewers,omitempty"`
	Teams []string `json:"team_reviewers,omitempty"`
}

// requestReviews asks users, and teams that are given as organization/team, to review the pull request at a path.
// One name that the host does not accept fails the whole request, so after a refusal each name is tried alone.
func requestReviews(ctx context.Context, api *restAPI, pullPath string, reviewers []string) (warnings []string, _ error) {
	owner, _, _ := strings.Cut(api.endpoint.Repository, "/")
	var asked []string
	var body reviewRequest
	for _, name := range reviewers {
		organization, team, isTeam := strings.Cut(strings.TrimPrefix(name, "@"), "/")
		switch {
		case !isTeam:
			body.Users = append(body.Users, strings.TrimPrefix(name, "@"))
		case strings.EqualFold(organization, owner):
			body.Teams = append(body.Teams, team)
		default:
			warnings = append(warnings, reviewerWarning(name, "name a team of "+owner+", which owns the repository"))
			continue
		}
		asked = append(asked, name)
	}
	if len(asked) == 0 {
		return warnings, nil
	}

	_, err := api.call(ctx, request{method: http.MethodPost, path: pullPath + "/requested_reviewers", body: body}, nil)
	if !isRefusal(err) {
		return warnings, err
	}
	if len(asked) == 1 {
		cause := "check the name, and that it has access to the repository"
		if explained := asFailure(err).explanation; explained != "" {
			cause += " (" + explained + ")"
		}
		return append(warnings, reviewerWarning(asked[0], cause)), nil
	}
	for _, name := range asked {
		more, err := requestReviews(ctx, api, pullPath, []string{name})
		warnings = append(warnings, more...)
		if err != nil {
			return warnings, err
		}
	}
	return warnings, nil
}

package hostapi

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

// NewGitLab starts a stand-in for GitLab with the project acme/platform/fleet.
// Like GitLab's free plan, it keeps one reviewer for each merge request.
func NewGitLab(t *testing.T) *Host {
	t.Helper()
	return NewGitLabFor(t, "acme/platform/fleet")
}

// NewGitLabFor is like NewGitLab, for a project with another path.
func NewGitLabFor(t *testing.T, project string) *Host {
	t.Helper()
	return start(t, project, "/api/v4", func(h *Host) http.Handler { return gitlab{h}.routes() })
}

type gitlab struct{ *Host }

func (g gitlab) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /users", g.users)
	project := func(method, path string, handler http.HandlerFunc) {
		mux.HandleFunc(method+" /projects/{project}/merge_requests"+path, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.PathValue("project") != g.repository || g.settings.NoRights:
				reply(w, http.StatusNotFound, object{"message": "404 Project Not Found"})
			case g.settings.ReadOnly && method != http.MethodGet:
				reply(w, http.StatusForbidden, object{"error": "insufficient_scope", "scope": "api"})
			default:
				handler(w, r)
			}
		})
	}
	project(http.MethodGet, "", g.list)
	project(http.MethodPost, "", g.create)
	project(http.MethodGet, "/{number}", g.withPull("404 Not found", g.get))
	project(http.MethodPut, "/{number}", g.withPull("404 Not found", g.edit))
	project(http.MethodPost, "/{number}/notes", g.withPull("404 Not found", g.comment))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !g.accepts(cmp.Or(r.Header.Get("Private-Token"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))):
			reply(w, http.StatusUnauthorized, object{"message": "401 Unauthorized"})
		case !g.count(w, "RateLimit-"):
			w.Header().Set("Retry-After", strconv.Itoa(int(time.Until(g.settings.QuotaResetsAt).Seconds())+1))
			http.Error(w, "Retry later", http.StatusTooManyRequests)
		default:
			mux.ServeHTTP(w, r)
		}
	})
}

func gitlabUsers(names []string) []object {
	users := []object{}
	for _, name := range names {
		if index := slices.Index(reviewers, name); index >= 0 {
			users = append(users, object{"id": index + 1, "username": name})
		}
	}
	return users
}

func (gitlab) users(w http.ResponseWriter, r *http.Request) {
	reply(w, http.StatusOK, gitlabUsers([]string{strings.ToLower(r.URL.Query().Get("username"))}))
}

func gitlabState(pull *PullRequest) string { return strings.Replace(pull.State, "open", "opened", 1) }

func (g gitlab) encode(pull *PullRequest) object {
	encoded := object{
		"id": 9000 + pull.Number, "iid": pull.Number, "web_url": fmt.Sprintf("%s/%s/-/merge_requests/%d", g.origin, g.repository, pull.Number),
		"state": gitlabState(pull), "title": pull.Title, "description": pull.Body, "draft": pull.Draft,
		"source_branch": pull.Branch, "target_branch": pull.Base, "project_id": 1, "source_project_id": 1, "target_project_id": 1,
		"labels": append([]string{}, pull.Labels...), "reviewers": gitlabUsers(pull.Reviewers),
	}
	if pull.Fork {
		encoded["source_project_id"] = 2
	}
	return encoded
}

func (g gitlab) list(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	state := cmp.Or(query.Get("state"), "all")
	if !slices.Contains([]string{"opened", "closed", "locked", "merged", "all"}, state) {
		reply(w, http.StatusBadRequest, object{"error": "state does not have a valid value"})
		return
	}
	pulls := g.selected(query.Get("order_by") == "updated_at", func(pull *PullRequest) bool {
		return (state == "all" || state == gitlabState(pull)) &&
			unsetOr(query.Get("source_branch"), pull.Branch) && unsetOr(query.Get("target_branch"), pull.Base)
	})
	if query.Get("sort") == "asc" {
		slices.Reverse(pulls)
	}
	replyPage(w, r, g.APIURL+"/projects/"+url.PathEscape(g.repository)+"/merge_requests", 20, pulls, g.encode)
}

func (g gitlab) get(w http.ResponseWriter, _ *http.Request, pull *PullRequest) {
	reply(w, http.StatusOK, g.encode(pull))
}

// gitlabTitleFits answers 400 for a title that GitLab refuses.
func gitlabTitleFits(w http.ResponseWriter, title string) bool {
	fits := title != "" && utf8.RuneCountInString(title) <= 255
	if !fits {
		reply(w, http.StatusBadRequest, object{"message": object{"title": []string{"is blank or too long"}}})
	}
	return fits
}

func isGitLabDraft(title string) bool {
	return slices.ContainsFunc([]string{"draft:", "[draft]", "(draft)"}, func(prefix string) bool {
		return strings.HasPrefix(strings.ToLower(title), prefix)
	})
}

func (g gitlab) create(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Title, Description, Labels string
		Source                     string `json:"source_branch"`
		Target                     string `json:"target_branch"`
		ReviewerIDs                []int  `json:"reviewer_ids"`
	}
	if !decode(w, r, &body) || !gitlabTitleFits(w, body.Title) {
		return
	}
	if !g.hasBranch(body.Source) || !g.hasBranch(body.Target) {
		reply(w, http.StatusBadRequest, object{"message": object{"source_branch": []string{"does not exist"}}})
		return
	}
	if open := g.openFor(body.Target, body.Source); open != nil {
		reply(w, http.StatusConflict, object{"message": []string{fmt.Sprint("Another open merge request already exists for this source branch: !", open.Number)}})
		return
	}
	pull := g.add(PullRequest{
		Title: body.Title, Body: body.Description, Branch: body.Source, Base: body.Target, State: "open", Draft: isGitLabDraft(body.Title),
		Labels: strings.FieldsFunc(body.Labels, func(r rune) bool { return r == ',' }),
	})
	if ids := body.ReviewerIDs; len(ids) > 0 && ids[0] >= 1 && ids[0] <= len(reviewers) {
		pull.Reviewers = []string{reviewers[ids[0]-1]}
	}
	reply(w, http.StatusCreated, g.encode(pull))
}

func (g gitlab) edit(w http.ResponseWriter, r *http.Request, pull *PullRequest) {
	body := struct {
		Title, Description string
		StateEvent         string `json:"state_event"`
	}{Title: pull.Title, Description: pull.Body}
	if !decode(w, r, &body) || !gitlabTitleFits(w, body.Title) {
		return
	}
	pull.Title, pull.Body, pull.Draft = body.Title, body.Description, isGitLabDraft(body.Title)
	if body.StateEvent == "close" && pull.State == "open" {
		pull.State = "closed"
	}
	reply(w, http.StatusOK, g.encode(pull))
}

func (gitlab) comment(w http.ResponseWriter, r *http.Request, pull *PullRequest) {
	var body struct{ Body string }
	if !decode(w, r, &body) {
		return
	}
	if body.Body == "" {
		reply(w, http.StatusBadRequest, object{"error": "body is missing"})
		return
	}
	pull.Comments = append(pull.Comments, body.Body)
	reply(w, http.StatusCreated, object{"id": len(pull.Comments), "body": body.Body})
}

package hostapi

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/golang-jwt/jwt/v5"
)

// NewGitHub starts a stand-in for GitHub Enterprise Server with the repository acme/fleet.
// That repository was once former/fleet, which redirects to it.
func NewGitHub(t *testing.T) *Host {
	t.Helper()
	return start(t, "acme/fleet", "/api/v3", func(h *Host) http.Handler { return github{h}.routes() })
}

type github struct{ *Host }

// githubByID is the repository's path in links and redirects.
const githubByID = "/repositories/1"

func (g github) routes() http.Handler {
	repo := http.NewServeMux()
	repo.HandleFunc("GET /pulls", g.list)
	repo.HandleFunc("POST /pulls", g.create)
	repo.Handle("GET /pulls/{number}", g.withPull("Not Found", g.get))
	repo.Handle("PATCH /pulls/{number}", g.withPull("Not Found", g.edit))
	repo.Handle("POST /pulls/{number}/requested_reviewers", g.withPull("Not Found", g.requestReviews))
	repo.Handle("POST /issues/{number}/labels", g.withPull("Not Found", g.addLabels))
	repo.Handle("POST /issues/{number}/comments", g.withPull("Not Found", g.comment))

	mux := http.NewServeMux()
	mux.HandleFunc("POST /app/installations/2/access_tokens", g.issueToken)
	for _, path := range []string{"/repos/" + g.repository, githubByID} {
		mux.Handle(path+"/", g.guard(http.StripPrefix(path, repo)))
		mux.Handle("GET "+path, g.guard(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			reply(w, http.StatusOK, object{"id": 1, "full_name": g.repository})
		})))
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		rest, moved := strings.CutPrefix(r.URL.RequestURI(), "/repos/former/fleet")
		switch {
		case !moved:
			reply(w, http.StatusNotFound, object{"message": "Not Found"})
		case r.Method == http.MethodGet:
			http.Redirect(w, r, g.APIURL+githubByID+rest, http.StatusMovedPermanently)
		default:
			http.Redirect(w, r, g.APIURL+githubByID+rest, http.StatusTemporaryRedirect)
		}
	})
	return mux
}

// guard checks the token, the rate limits and the rights.
func (g github) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		switch {
		case (scheme != "Bearer" && scheme != "token") || !g.accepts(token):
			reply(w, http.StatusUnauthorized, object{"message": "Bad credentials"})
		case !g.count(w, "X-RateLimit-"):
			reply(w, http.StatusForbidden, object{"message": "API rate limit exceeded for user ID 1."})
		case g.settings.SecondaryLimit:
			if g.settings.RetryAfter != "" {
				w.Header().Set("Retry-After", g.settings.RetryAfter)
			}
			reply(w, http.StatusForbidden, object{"message": "You have exceeded a secondary rate limit."})
		case g.settings.NoRights:
			reply(w, http.StatusNotFound, object{"message": "Not Found"})
		case g.settings.ReadOnly && r.Method != http.MethodGet:
			reply(w, http.StatusForbidden, object{"message": "Resource not accessible by integration"})
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (g github) issueToken(w http.ResponseWriter, r *http.Request) {
	_, err := jwt.Parse(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), func(*jwt.Token) (any, error) {
		if g.settings.AppKey == nil {
			return nil, jwt.ErrInvalidKey
		}
		return g.settings.AppKey, nil
	}, jwt.WithValidMethods([]string{"RS256"}), jwt.WithIssuer("1"), jwt.WithExpirationRequired())
	if err != nil {
		reply(w, http.StatusUnauthorized, object{"message": "A JSON web token could not be decoded"})
		return
	}
	token := rand.Text()
	g.appTokens = append(g.appTokens, token)
	reply(w, http.StatusCreated, object{"token": token, "expires_at": time.Now().Add(time.Hour)})
}

// summary is a pull request as a list has it, without the field merged.
func (g github) summary(pull *PullRequest) object {
	branch := func(name, repository string, id int) object {
		owner, _, _ := strings.Cut(repository, "/")
		return object{"ref": name, "label": owner + ":" + name, "repo": object{"id": id, "full_name": repository}}
	}
	encoded := object{
		"id": 9000 + pull.Number, "number": pull.Number, "html_url": fmt.Sprintf("%s/%s/pull/%d", g.origin, g.repository, pull.Number),
		"state": pull.State, "title": pull.Title, "body": nil, "draft": pull.Draft, "merged_at": nil,
		"head": branch(pull.Branch, g.repository, 1), "base": branch(pull.Base, g.repository, 1),
	}
	if pull.Body != "" {
		encoded["body"] = pull.Body
	}
	if pull.State == "merged" {
		encoded["state"], encoded["merged_at"] = "closed", "2026-01-02T03:04:05Z"
	}
	if pull.Fork {
		// A fork of the same organization passes the filter by head.
		encoded["head"] = branch(pull.Branch, g.repository+"-fork", 2)
	}
	return encoded
}

func (g github) detail(pull *PullRequest) object {
	encoded := g.summary(pull)
	encoded["merged"] = pull.State == "merged"
	return encoded
}

func (g github) list(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	state, head := cmp.Or(query.Get("state"), "open"), query.Get("head")
	pulls := g.selected(query.Get("sort") == "updated", func(pull *PullRequest) bool {
		// GitHub ignores a head without an owner.
		return (state == "all" || (state == "open") == (pull.State == "open")) && unsetOr(query.Get("base"), pull.Base) &&
			(!strings.Contains(head, ":") || head == "acme:"+pull.Branch)
	})
	// Only the order of creation is descending by default.
	if query.Get("direction") == "asc" || (query.Get("direction") == "" && query.Get("sort") == "updated") {
		slices.Reverse(pulls)
	}
	replyPage(w, r, g.APIURL+githubByID+"/pulls", 30, pulls, g.summary)
}

func (g github) get(w http.ResponseWriter, r *http.Request, pull *PullRequest) {
	etag := fmt.Sprintf(`W/"%d"`, pull.updated)
	w.Header().Set("ETag", etag)
	if r.Header.Get("If-None-Match") == etag {
		g.counted--
		w.WriteHeader(http.StatusNotModified)
		return
	}
	reply(w, http.StatusOK, g.detail(pull))
}

func validationFailed(w http.ResponseWriter, detail object) {
	detail["resource"] = "PullRequest"
	reply(w, http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []object{detail}})
}

func githubFits(title, body string) bool {
	return utf8.RuneCountInString(title) <= 256 && utf8.RuneCountInString(body) <= 65536
}

func (g github) create(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Title, Body, Head, Base string
		Draft                   bool
	}
	if !decode(w, r, &body) {
		return
	}
	switch {
	case !g.hasBranch(body.Head) || !g.hasBranch(body.Base):
		validationFailed(w, object{"field": "head", "code": "invalid"})
	case body.Title == "" || !githubFits(body.Title, body.Body):
		validationFailed(w, object{"code": "custom", "message": "the title is missing, or a text is too long"})
	case g.openFor(body.Base, body.Head) != nil:
		validationFailed(w, object{"code": "custom", "message": "A pull request already exists for acme:" + body.Head + "."})
	case body.Draft && g.settings.NoDrafts:
		validationFailed(w, object{"code": "custom", "message": "Draft pull requests are not supported in this repository."})
	default:
		pull := g.add(PullRequest{Title: body.Title, Body: body.Body, Branch: body.Head, Base: body.Base, State: "open", Draft: body.Draft})
		reply(w, http.StatusCreated, g.detail(pull))
	}
}

func (g github) edit(w http.ResponseWriter, r *http.Request, pull *PullRequest) {
	body := struct{ Title, Body, State string }{Title: pull.Title, Body: pull.Body}
	if !decode(w, r, &body) {
		return
	}
	switch {
	case !githubFits(body.Title, body.Body):
		validationFailed(w, object{"code": "custom", "message": "a text is too long"})
	case body.State != "" && pull.State == "merged":
		validationFailed(w, object{"field": "state", "code": "custom", "message": "state cannot be changed"})
	default:
		pull.Title, pull.Body, pull.State = body.Title, body.Body, cmp.Or(body.State, pull.State)
		reply(w, http.StatusOK, g.detail(pull))
	}
}

func (g github) requestReviews(w http.ResponseWriter, r *http.Request, pull *PullRequest) {
	var body struct {
		Reviewers []string
		Teams     []string `json:"team_reviewers"`
	}
	if !decode(w, r, &body) {
		return
	}
	if slices.ContainsFunc(body.Reviewers, func(name string) bool { return !slices.Contains(reviewers, name) }) ||
		slices.ContainsFunc(body.Teams, func(name string) bool { return name != "ops" }) {
		reply(w, http.StatusUnprocessableEntity, object{"message": "Reviews may only be requested from collaborators."})
		return
	}
	pull.Reviewers = union(pull.Reviewers, body.Reviewers, body.Teams)
	reply(w, http.StatusCreated, g.summary(pull))
}

func (github) addLabels(w http.ResponseWriter, r *http.Request, pull *PullRequest) {
	var body struct{ Labels []string }
	if !decode(w, r, &body) {
		return
	}
	if slices.ContainsFunc(body.Labels, func(name string) bool { return utf8.RuneCountInString(name) > 50 }) {
		validationFailed(w, object{"field": "name", "code": "invalid"})
		return
	}
	pull.Labels = union(pull.Labels, body.Labels)
	var labels []object
	for _, name := range pull.Labels {
		labels = append(labels, object{"name": name})
	}
	reply(w, http.StatusOK, labels)
}

func (github) comment(w http.ResponseWriter, r *http.Request, pull *PullRequest) {
	var body struct{ Body string }
	if !decode(w, r, &body) {
		return
	}
	if body.Body == "" || !githubFits("", body.Body) {
		validationFailed(w, object{"field": "body", "code": "invalid"})
		return
	}
	pull.Comments = append(pull.Comments, body.Body)
	reply(w, http.StatusCreated, object{"id": len(pull.Comments), "body": body.Body})
}

// union returns the names in any of the lists, in order.
func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

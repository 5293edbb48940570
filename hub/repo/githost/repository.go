package githost

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
)

const (
	// checkInterval is how long Check remembers a success.
	checkInterval = 5 * time.Minute
	// maxCached is how many pull requests are kept for conditional requests, and how many for being completed.
	maxCached = 500
)

// repository is the Client for every type of host. It has what the hosts share, and leaves the rest to a dialect.
type repository struct {
	endpoint Endpoint
	host     dialect

	mu           sync.Mutex
	checkedUntil time.Time
	// cached has the open pull requests that came with an ETag. GitHub does not count a request for an unchanged one.
	cached map[int64]cachedRecord
	// incomplete has, by branch, the labels and the reviewers that an outage or a rate limit has held up. Get adds them.
	incomplete map[string]NewPullRequest
}

type cachedRecord struct {
	record record
	etag   string
}

// New returns the Client of the repository at an Endpoint from Locate.
func New(endpoint Endpoint, credentials Credentials) Client {
	api := &restAPI{endpoint: endpoint, credentials: credentials}
	r := &repository{endpoint: endpoint, cached: map[int64]cachedRecord{}, incomplete: map[string]NewPullRequest{}}
	switch endpoint.Type {
	case v1alpha1.GitLab:
		r.host = gitlab{api: api, project: "/projects/" + url.PathEscape(endpoint.Repository)}
	case v1alpha1.Gitea:
		r.host = gitea{api: api, repo: "/repos/" + escapePath(endpoint.Repository)}
	default:
		r.host = github{api: api, repo: "/repos/" + escapePath(endpoint.Repository)}
	}
	return r
}

// Check implements Client.
func (r *repository) Check(ctx context.Context) error {
	r.mu.Lock()
	remembered := time.Now().Before(r.checkedUntil)
	r.mu.Unlock()
	if remembered {
		return nil
	}
	if err := r.host.probe(ctx); err != nil {
		return r.describe("list the pull requests", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.checkedUntil = time.Now().Add(checkInterval)
	return nil
}

// Get implements Client.
func (r *repository) Get(ctx context.Context, number int64) (PullRequest, bool, error) {
	found, err := r.getCached(ctx, number)
	if hasStatus(err, http.StatusNotFound, http.StatusGone) {
		// Hosts also answer 404 to credentials that have lost their rights. The pull request is certainly missing only if
		// the credentials can list the others, and a second look does not find it either.
		err = r.host.probe(ctx)
		if err != nil {
			return PullRequest{}, false, r.describe("list the pull requests", err)
		}
		found, err = r.getCached(ctx, number)
		if hasStatus(err, http.StatusNotFound, http.StatusGone) {
			return PullRequest{}, false, nil
		}
	}
	if err != nil {
		return PullRequest{}, false, r.describe(fmt.Sprint("read pull request ", number), err)
	}
	if found.foreign {
		return PullRequest{}, false, nil
	}
	r.resume(ctx, found)
	return r.public(found), true, nil
}

// getCached reads a pull request, with a conditional request if the pull request is cached.
func (r *repository) getCached(ctx context.Context, number int64) (record, error) {
	r.mu.Lock()
	cached := r.cached[number]
	r.mu.Unlock()
	found, got, err := r.host.get(ctx, number, cached.etag)
	if err != nil {
		return record{}, err
	}
	if got.notModified() {
		return cached.record, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.cached, number)
	if len(r.cached) >= maxCached {
		clear(r.cached)
	}
	if etag := got.header.Get("ETag"); etag != "" && found.State == Open && len(found.Body) <= MaxBody {
		r.cached[number] = cachedRecord{record: found, etag: etag}
	}
	return found, nil
}

// Find implements Client.
func (r *repository) Find(ctx context.Context, base, branch string) (PullRequest, bool, error) {
	found, ok, err := r.find(ctx, base, branch)
	if err != nil || !ok {
		return PullRequest{}, false, r.describe("list the pull requests", err)
	}
	return r.public(found), true, nil
}

func (r *repository) find(ctx context.Context, base, branch string) (best record, ok bool, _ error) {
	records, err := r.host.ofBranch(ctx, base, branch)
	if err != nil {
		return record{}, false, err
	}
	for _, found := range records {
		if found.proposes(base, branch) && (!ok || prefer(found, best)) {
			best, ok = found, true
		}
	}
	return best, ok, nil
}

// prefer reports whether Find should return a rather than b.
func prefer(a, b record) bool {
	if (a.State == Open) != (b.State == Open) {
		return a.State == Open
	}
	return a.Number > b.Number
}

// Finished implements Client.
func (r *repository) Finished(ctx context.Context, base, branchPrefix string) ([]PullRequest, error) {
	records, err := r.host.finished(ctx, base)
	if err != nil {
		return nil, r.describe("list the pull requests", err)
	}
	var finished []PullRequest
	// A pull request is listed twice if an update moves the pages between two requests.
	seen := map[int64]bool{}
	for _, found := range records {
		if !found.foreign && found.State != Open && found.hasBase(base) && strings.HasPrefix(found.Branch, branchPrefix) && !seen[found.Number] {
			seen[found.Number] = true
			finished = append(finished, r.public(found))
		}
	}
	return finished, nil
}

// Open implements Client.
func (r *repository) Open(ctx context.Context, wanted NewPullRequest) (PullRequest, []string, error) {
	wanted.Title, wanted.Body = fitTitle(wanted.Title), fitBody(wanted.Body)
	created, warnings, err := r.host.create(ctx, wanted)
	if err != nil {
		// The branch may have had a pull request before, or the host may have opened one and its reply got lost.
		existing, ok, findErr := r.find(ctx, wanted.Base, wanted.Branch)
		if findErr != nil && !isRefusal(err) {
			r.postpone(wanted)
		}
		if !ok || existing.State != Open {
			return PullRequest{}, nil, r.describe("open a pull request", err)
		}
		created = existing
	}
	return r.public(created), append(warnings, r.complete(ctx, created, wanted)...), nil
}

// complete adds the labels and the reviewers of a new pull request, or notes that this has to be tried again.
func (r *repository) complete(ctx context.Context, created record, wanted NewPullRequest) (warnings []string) {
	r.takePostponed(wanted.Branch)
	warnings, err := r.host.complete(ctx, created, wanted)
	if err != nil {
		r.postpone(wanted)
	}
	return warnings
}

func (r *repository) postpone(wanted NewPullRequest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.incomplete) < maxCached {
		r.incomplete[wanted.Branch] = NewPullRequest{Branch: wanted.Branch, Labels: wanted.Labels, Reviewers: wanted.Reviewers}
	}
}

func (r *repository) takePostponed(branch string) (NewPullRequest, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	wanted, ok := r.incomplete[branch]
	delete(r.incomplete, branch)
	return wanted, ok
}

// resume completes a pull request that Open has had to leave incomplete.
func (r *repository) resume(ctx context.Context, found record) {
	wanted, ok := r.takePostponed(found.Branch)
	if !ok || found.State != Open {
		return
	}
	for _, warning := range r.complete(ctx, found, wanted) {
		log.FromContext(ctx).Info("A pull request lacks a label or a reviewer", "pullRequest", found.Number, "cause", warning)
	}
}

// Update implements Client.
func (r *repository) Update(ctx context.Context, number int64, title, body string) error {
	return r.describe(fmt.Sprint("update pull request ", number), r.host.update(ctx, number, fitTitle(title), fitBody(body)))
}

// Comment implements Client.
func (r *repository) Comment(ctx context.Context, number int64, text string) error {
	return r.describe(fmt.Sprint("comment on pull request ", number), r.host.comment(ctx, number, fitBody(text)))
}

// Close implements Client. It succeeds if someone else has merged or closed the pull request first.
func (r *repository) Close(ctx context.Context, number int64) error {
	err := r.host.close(ctx, number)
	if err != nil {
		if found, getErr := r.getCached(ctx, number); getErr == nil && found.State != Open {
			return nil
		}
	}
	return r.describe(fmt.Sprint("close pull request ", number), err)
}

// public returns a pull request for a caller. Its URL is shown as a link, so an address that is no web page is replaced.
func (r *repository) public(found record) PullRequest {
	const maxURL = 2048
	page, err := url.Parse(found.URL)
	if err != nil || (page.Scheme != "https" && page.Scheme != "http") || page.Host == "" || page.User != nil || len(found.URL) > maxURL {
		found.URL = pageOf(r.endpoint, found.Number)
	} else {
		found.URL = page.String()
	}
	return found.PullRequest
}

// pageOf derives the address of a pull request's page from the address of the API.
func pageOf(endpoint Endpoint, number int64) string {
	sections := map[v1alpha1.GitHostType]string{v1alpha1.GitHub: "pull", v1alpha1.GitLab: "-/merge_requests", v1alpha1.Gitea: "pulls"}
	root, selfHosted := strings.CutSuffix(endpoint.APIURL, apiPaths[endpoint.Type])
	if !selfHosted {
		root = strings.Replace(root, "://api.", "://", 1)
	}
	return fmt.Sprintf("%s/%s/%s/%d", root, escapePath(endpoint.Repository), sections[endpoint.Type], number)
}

// describe turns a failure into a *git.HostError. It returns nil, and an error from the Credentials, as they are.
// A denial also makes Check forget its last success.
func (r *repository) describe(action string, err error) error {
	failed, ok := errors.AsType[*failure](err)
	if !ok {
		return err
	}
	denied := hasStatus(err, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound)
	if denied {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.checkedUntil = time.Time{}
	}
	return &git.HostError{
		Message: fmt.Sprintf("cannot %s in %s at %s: %s", action, r.endpoint.Repository, r.endpoint.APIURL, failed.message),
		Denied:  denied, RetryAfter: failed.retryAfter,
	}
}

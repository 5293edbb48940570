package githost

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/internal/phrase"
)

const (
	// requestTimeout bounds one request with its answer.
	requestTimeout = 30 * time.Second
	// maxAnswer bounds the size of one answer. A page of pull requests with the longest bodies that GitHub allows has a third of it.
	maxAnswer = 32 << 20
	// firstPause is the pause after a rate limit for which the host names no time. It doubles up to maxPauseDoublings times.
	firstPause        = time.Minute
	maxPauseDoublings = 4
)

// Credentials returns what to sign in with. Its Password or its BearerToken is set. If the host has just refused the last
// result, refused is true, and the function should look for newer credentials.
type Credentials func(ctx context.Context, refused bool) (git.Credentials, error)

// restAPI sends requests to the API of one host, and keeps the pauses that the host asks for.
type restAPI struct {
	endpoint    Endpoint
	credentials Credentials

	mu          sync.Mutex
	pausedUntil time.Time
	// limitsInARow counts the rate limits since the last request that was served.
	limitsInARow int
}

// request is one call of the API.
type request struct {
	method string
	// path is escaped, and relative to the API's address.
	path  string
	query url.Values
	// body is sent as JSON unless it is nil.
	body any
	// etag makes the request conditional.
	etag string
}

// answer is a host's response, whose body has been read.
type answer struct {
	status int
	header http.Header
	body   []byte
	// redirected is true if the answer comes from another path, as it does after a repository has been renamed.
	redirected bool
	// pause is how long the headers ask the client to wait.
	pause time.Duration
}

// call sends a request, and decodes the JSON of the answer into result, unless result is nil or nothing has been modified.
func (a *restAPI) call(ctx context.Context, r request, result any) (answer, error) {
	if pause := a.remainingPause(); pause > 0 {
		return answer{}, rateLimited(0, pause)
	}
	credentials, err := a.credentials(ctx, false)
	if err != nil {
		// The request for an App's token may have met a rate limit.
		a.notePause(answer{pause: git.AsHostError(err).RetryAfter}, false)
		return answer{}, err
	}
	got, err := a.send(ctx, r, credentials)
	if err == nil && got.status == http.StatusUnauthorized {
		// The Secret may have been rotated, or the App's token revoked. The host has not acted, so any request may be repeated.
		newer, loadErr := a.credentials(ctx, true)
		if loadErr == nil && (newer.Password != credentials.Password || newer.BearerToken != credentials.BearerToken) {
			credentials = newer
			got, err = a.send(ctx, r, credentials)
		}
	}
	if err != nil {
		return answer{}, &failure{message: credentials.Mask(phrase.Cause(err))}
	}

	limited := isRateLimit(got)
	pause := a.notePause(got, limited)
	switch {
	case limited:
		return got, rateLimited(got.status, pause)
	case got.notModified() && r.etag != "":
		return got, nil
	case got.status >= http.StatusMultipleChoices:
		return got, refusal(a.endpoint.Type, got, credentials)
	case result != nil && json.Unmarshal(got.body, result) != nil:
		return got, notAnAPI()
	default:
		return got, nil
	}
}

// send makes one request. Its error is for a request that got no complete answer.
func (a *restAPI) send(ctx context.Context, r request, credentials git.Credentials) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	outgoing, err := a.newRequest(ctx, r)
	if err != nil {
		return answer{}, err
	}
	authorize(outgoing, a.endpoint.Type, credentials)
	client := http.Client{Transport: credentials.Transport(), CheckRedirect: git.FollowWithinOrigin}
	response, err := client.Do(outgoing)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return answer{}, failed.Err
	}
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	if err != nil {
		return answer{}, err
	}
	if len(body) > maxAnswer {
		return answer{}, errors.New("the answer is larger than 32 MiB")
	}
	return answer{
		status: response.StatusCode, header: response.Header, body: body,
		redirected: response.Request.URL.Path != outgoing.URL.Path, pause: git.RetryAfter(response),
	}, nil
}

func (a *restAPI) newRequest(ctx context.Context, r request) (*http.Request, error) {
	var body bytes.Buffer
	if r.body != nil {
		if err := json.NewEncoder(&body).Encode(r.body); err != nil {
			return nil, err
		}
	}
	outgoing, err := http.NewRequestWithContext(ctx, r.method, a.endpoint.APIURL+r.path, &body)
	if err != nil {
		return nil, err
	}
	outgoing.URL.RawQuery = r.query.Encode()
	outgoing.Header.Set("User-Agent", "tideway")
	outgoing.Header.Set("Accept", "application/json")
	if a.endpoint.Type == v1alpha1.GitHub {
		outgoing.Header.Set("Accept", "application/vnd.github+json")
		outgoing.Header.Set("X-GitHub-Api-Version", "2022-11-28")
	}
	if r.body != nil {
		outgoing.Header.Set("Content-Type", "application/json")
	}
	if r.etag != "" {
		outgoing.Header.Set("If-None-Match", r.etag)
	}
	return outgoing, nil
}

// authorize adds the credentials in the form that a type of host expects.
func authorize(r *http.Request, hostType v1alpha1.GitHostType, c git.Credentials) {
	switch {
	case c.BearerToken != "":
		r.Header.Set("Authorization", "Bearer "+c.BearerToken)
	case hostType == v1alpha1.Gitea && c.Username != "":
		// Gitea takes a token as well as the user's own password here.
		r.SetBasicAuth(c.Username, c.Password)
	case hostType == v1alpha1.GitLab && c.Username != "oauth2":
		// With the user name oauth2, the password may be an OAuth token, which GitLab only takes as a bearer token.
		r.Header.Set("Private-Token", c.Password)
	default:
		r.Header.Set("Authorization", "Bearer "+c.Password)
	}
}

func (a *restAPI) remainingPause() time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	return time.Until(a.pausedUntil)
}

// notePause starts the pause that an answer asks for, and returns its length. An answer that has used up the quota asks for
// one too, although its request was served.
func (a *restAPI) notePause(got answer, limited bool) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	pause := got.pause
	switch {
	case !limited:
		a.limitsInARow = 0
	case pause == 0 && got.header.Get("Retry-After") != "":
		pause = time.Second
	case pause == 0:
		pause = firstPause << min(a.limitsInARow, maxPauseDoublings)
		a.limitsInARow++
	}
	if until := time.Now().Add(pause); until.After(a.pausedUntil) {
		a.pausedUntil = until
	}
	return pause
}

func (a answer) notModified() bool { return a.status == http.StatusNotModified }

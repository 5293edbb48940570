package githost

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/git"
)

// transportFunc answers requests without a network.
type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func clientWith(hostType v1alpha1.GitHostType, transport transportFunc) Client {
	return New(Endpoint{Type: hostType, APIURL: "https://git.invalid" + apiPaths[hostType], Repository: "acme/fleet"},
		func(context.Context, bool) (git.Credentials, error) {
			return git.Credentials{Password: "hunter2", HTTP: &http.Client{Transport: transport}}, nil
		})
}

// answering returns a transport that always gives one answer, with headers as pairs of name and value.
func answering(status int, body string, headers ...string) transportFunc {
	return func(r *http.Request) (*http.Response, error) {
		response := &http.Response{Request: r, StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}
		for i := 0; i < len(headers); i += 2 {
			response.Header.Set(headers[i], headers[i+1])
		}
		return response, nil
	}
}

func TestASilentHostTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		err := clientWith(v1alpha1.GitHub, func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		}).Check(t.Context())
		require.NotEmpty(t, git.AsHostError(err).Message)
		require.Equal(t, requestTimeout, time.Since(start))
	})
}

func TestThePauseDoublesWhileALimitNamesNoTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := clientWith(v1alpha1.GitHub, answering(http.StatusTooManyRequests, ""))
		for _, minutes := range []time.Duration{1, 2, 4, 8, 16, 16} {
			pause := git.AsHostError(client.Check(t.Context())).RetryAfter
			require.Equal(t, minutes*time.Minute, pause)
			time.Sleep(pause)
		}
	})
}

func TestTheLastRequestOfAQuotaIsServedAndStartsAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := clientWith(v1alpha1.Gitea, answering(http.StatusOK, "[]", "RateLimit-Remaining", "0", "RateLimit-Reset", "30"))
		_, _, err := client.Find(t.Context(), "main", "a")
		require.NoError(t, err)
		require.Equal(t, 30*time.Second, git.AsHostError(client.Check(t.Context())).RetryAfter)
		time.Sleep(30 * time.Second)
		require.NoError(t, client.Check(t.Context()))
	})
}

func TestARedirectNeverDropsTheEncryption(t *testing.T) {
	var schemes []string
	err := clientWith(v1alpha1.GitHub, func(r *http.Request) (*http.Response, error) {
		schemes = append(schemes, r.URL.Scheme)
		return answering(http.StatusMovedPermanently, "", "Location", "http://git.invalid"+r.URL.Path)(r)
	}).Check(t.Context())
	require.Error(t, err)
	require.Equal(t, []string{"https"}, schemes)
}

func TestADraftWithGiteasOwnPrefixKeepsItsTitle(t *testing.T) {
	var sent []byte
	client := clientWith(v1alpha1.Gitea, func(r *http.Request) (*http.Response, error) {
		if r.Method == http.MethodPatch {
			sent, _ = io.ReadAll(r.Body)
		}
		return answering(http.StatusOK, `{"number": 1, "state": "open", "title": "Entwurf: a", "draft": true}`)(r)
	})
	require.NoError(t, client.Update(t.Context(), 1, "b", "text"))
	require.JSONEq(t, `{"body": "text"}`, string(sent))
}

func TestSparseAnswers(t *testing.T) {
	for _, c := range []struct {
		name     string
		hostType v1alpha1.GitHostType
		body     string
		// page is empty for a fork's pull request.
		page string
	}{
		{"only the required fields", v1alpha1.GitHub, `{"number": 1, "state": "open", "head": {"ref": "a"}}`, "/acme/fleet/pull/1"},
		{"a script for a page", v1alpha1.GitHub, `{"number": 1, "state": "open", "html_url": "javascript:x"}`, "/acme/fleet/pull/1"},
		{"a deleted fork", v1alpha1.GitHub, `{"number": 1, "state": "open", "head": {"ref": "a", "repo": null}}`, ""},
		{"a fork by its label", v1alpha1.GitHub, `{"number": 1, "state": "open", "head": {"label": "other:a"}}`, ""},
		{"a fork by its name", v1alpha1.GitHub, `{"number": 1, "state": "open", "head": {"repo": {"full_name": "other/fleet"}}}`, ""},
		{"a merge under way", v1alpha1.GitLab, `{"iid": 1, "state": "locked", "description": null}`, "/acme/fleet/-/merge_requests/1"},
		{"a deleted fork on GitLab", v1alpha1.GitLab, `{"iid": 1, "state": "opened", "source_project_id": null}`, ""},
		{"no label on Gitea", v1alpha1.Gitea, `{"number": 1, "state": "open", "head": {"ref": "a"}}`, "/acme/fleet/pulls/1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, exists, err := clientWith(c.hostType, answering(http.StatusOK, c.body)).Get(t.Context(), 1)
			require.NoError(t, err)
			require.Equal(t, c.page != "", exists)
			require.Equal(t, exists, got.State == Open)
			require.Equal(t, c.page, strings.TrimPrefix(got.URL, "https://git.invalid"))
		})
	}
}

func TestNextQuery(t *testing.T) {
	for _, c := range []struct{ name, header, value, want string }{
		{"no header", "Server", "a", ""},
		{"the last page", "Link", `<https://a.invalid/?page=1>; rel="prev", <https://a.invalid/?page=1>; rel="first"`, ""},
		{"a link", "Link", `<https://a.invalid/?page=1>; rel="prev", <https://a.invalid/?page=3>; rel="next"`, "page=3&state=all"},
		{"a cursor", "Link", `</?after=x,y>; rel=next`, "after=x%2Cy&page=3&state=all"},
		{"GitLab's header", "X-Next-Page", "3", "page=3&state=all"},
		{"a total that is not reached", "X-Total-Count", "21", "page=3&state=all"},
		{"a total that is reached", "X-Total-Count", "20", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			next := nextQuery(url.Values{"state": {"all"}, "page": {"2"}}, http.Header{c.header: {c.value}}, 2, 20)
			require.Equal(t, c.want, next.Encode())
		})
	}
}

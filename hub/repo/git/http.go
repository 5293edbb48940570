package git

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing/transport"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"

	"tideway.dev/tideway/internal/phrase"
)

const (
	maxQuotedBody = 300
	maxRetryAfter = time.Hour
)

var defaultHTTPClient = sync.OnceValue(func() *http.Client { return NewHTTPClient(nil) })

// NewHTTPClient returns a client that follows $HTTPS_PROXY, and gives up on a silent connection.
func NewHTTPClient(config *tls.Config) *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         dial,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: listTimeout,
		IdleConnTimeout:     stallTimeout * 3 / 4,
	}}
}

func (a Access) httpTransport() transport.Transport {
	return githttp.NewClient(&http.Client{Transport: checkedTransport{cmp.Or(a.Credentials.HTTP, defaultHTTPClient()).Transport}})
}

func (a Access) httpAuth() transport.AuthMethod {
	switch c := a.Credentials; {
	case c.BearerToken != "":
		return &githttp.TokenAuth{Token: c.BearerToken}
	case c.Password != "":
		// Hosts that take a token as the password accept any user name, but not none.
		return &githttp.BasicAuth{Username: cmp.Or(c.Username, a.URL.user, "git"), Password: c.Password}
	default:
		return nil
	}
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: listTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return stallTimeoutConn{conn}, nil
}

// stallTimeoutConn fails once nothing has moved in either direction for stallTimeout.
type stallTimeoutConn struct{ net.Conn }

func (c stallTimeoutConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout))
	return c.Conn.Read(p)
}

func (c stallTimeoutConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout))
	return c.Conn.Write(p)
}

// checkedTransport turns failed responses into HostErrors before go-git, which would quote their whole body.
// A tenant chooses the URL, so the body may be that of any server that the hub can reach.
type checkedTransport struct{ next http.RoundTripper }

func (t checkedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	isGit := strings.HasPrefix(response.Header.Get("Content-Type"), "application/x-git-")
	if class := response.StatusCode / 100; class == 3 || class == 2 && isGit {
		return response, nil
	}
	defer response.Body.Close()
	return nil, responseError(response)
}

func responseError(response *http.Response) *HostError {
	status := response.StatusCode
	e := &HostError{Message: fmt.Sprintf("the host answers HTTP %d %s", status, http.StatusText(status)), RetryAfter: RetryAfter(response)}
	if status == http.StatusForbidden && strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain") {
		words, _ := io.ReadAll(io.LimitReader(response.Body, maxQuotedBody))
		if text := phrase.Line(string(words)); text != "" {
			e.Message += " (" + text + ")"
		}
	}
	switch {
	case e.RetryAfter > 0 || status == http.StatusTooManyRequests:
		e.Message += "; waiting as it asks"
	case status == http.StatusUnauthorized:
		e.Denied, e.Message = true, e.Message+"; check the username and the password or token in the Secret that spec.secretRef names"
	case status == http.StatusForbidden:
		e.Denied, e.Message = true, e.Message+"; give these credentials the right to read and push"
	case status == http.StatusNotFound:
		e.Denied, e.Message = true, e.Message+"; check the URL, that the repository exists, and that these credentials may see it"
	case status == http.StatusRequestEntityTooLarge:
		e.Rejected = true
	case status < http.StatusMultipleChoices:
		e.Message = "the answer is not that of a Git server; check that the URL is the one that git clone takes, and the credentials"
	}
	return e
}

// RetryAfter returns how long a response asks to wait, through Retry-After or an exhausted rate limit.
func RetryAfter(response *http.Response) time.Duration {
	value := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if until, err := http.ParseTime(value); err == nil {
		return min(max(time.Until(until), 0), maxRetryAfter)
	}
	// GitHub and GitLab name the time at which a limit resets.
	for _, prefix := range []string{"X-Ratelimit-", "Ratelimit-"} {
		reset, err := strconv.ParseInt(response.Header.Get(prefix+"Reset"), 10, 64)
		if err == nil && response.Header.Get(prefix+"Remaining") == "0" {
			return min(max(time.Until(time.Unix(reset, 0)), time.Second), maxRetryAfter)
		}
	}
	return 0
}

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
	// maxQuotedBody is how many bytes of a response an error message may quote.
	maxQuotedBody = 300
	// maxRetryAfter caps the wait that a host can ask for.
	maxRetryAfter = time.Hour
	// maxRedirects is how many redirects one request to an API follows.
	maxRedirects = 5
)

var defaultHTTPClient = sync.OnceValue(func() *http.Client { return NewHTTPClient(nil) })

// NewHTTPClient returns a client that follows $HTTPS_PROXY, and gives up on a connection that stalls.
// config may be nil, for the default TLS settings.
func NewHTTPClient(config *tls.Config) *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         dial,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: listTimeout,
		// Close an idle connection before it would count as stalled.
		IdleConnTimeout: stallTimeout * 3 / 4,
	}}
}

func (a RepoAccess) httpTransport() transport.Transport {
	return githttp.NewClient(&http.Client{Transport: checkedTransport{next: a.Credentials.Transport()}})
}

// Transport returns the transport that has the credentials' CA and client certificate. It adds no password or token.
func (c Credentials) Transport() http.RoundTripper {
	return cmp.Or(c.HTTP, defaultHTTPClient()).Transport
}

// Mask replaces the password and the token in a text, because a host may echo them in its answer.
func (c Credentials) Mask(text string) string {
	for _, secret := range c.secrets() {
		text = strings.ReplaceAll(text, secret, "***")
	}
	return text
}

// FollowWithinOrigin is the redirect policy for requests to an API. It returns the redirect itself to the caller if following
// would take the credentials to another scheme, host or port, or would turn a write into a GET.
func FollowWithinOrigin(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects || !SameOrigin(next.URL, via[0].URL) || next.Method != via[0].Method {
		return http.ErrUseLastResponse
	}
	return nil
}

// httpAuth returns the bearer token or the password in go-git's form, or nil for anonymous requests.
func (a RepoAccess) httpAuth() transport.AuthMethod {
	c := a.Credentials
	switch {
	case c.BearerToken != "":
		return &githttp.TokenAuth{Token: c.BearerToken}
	case c.Password != "":
		// Hosts that take a token as the password accept any user name, as long as it is not empty.
		return &githttp.BasicAuth{Username: cmp.Or(c.Username, a.URL.user, "git"), Password: c.Password}
	default:
		return nil
	}
}

// dial opens a connection to a host, for HTTP or SSH, that times out when it stalls.
func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: listTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return stallTimeoutConn{conn}, nil
}

// stallTimeoutConn is a connection that fails once no data has moved in either direction for stallTimeout.
type stallTimeoutConn struct{ net.Conn }

func (c stallTimeoutConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout))
	return c.Conn.Read(p)
}

func (c stallTimeoutConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout))
	return c.Conn.Write(p)
}

// checkedTransport turns every response that is neither a redirect nor a Git server's answer into a HostError, before
// go-git sees that response. go-git would quote the whole body in its error. A tenant chooses the URL, so that would let
// the tenant read from any server that the hub can reach.
type checkedTransport struct{ next http.RoundTripper }

func (t checkedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	isGit := strings.HasPrefix(response.Header.Get("Content-Type"), "application/x-git-")
	if class := response.StatusCode / 100; class == 3 || (class == 2 && isGit) {
		return response, nil
	}
	defer response.Body.Close()
	return nil, responseError(response)
}

// responseError describes a response that is of no use. It quotes only the start of a plain-text 403, which is where
// hosts explain a denial.
func responseError(response *http.Response) *HostError {
	status := response.StatusCode
	e := &HostError{Message: fmt.Sprintf("the host answers HTTP %d %s", status, http.StatusText(status)), RetryAfter: RetryAfter(response)}
	if status == http.StatusForbidden && strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain") {
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxQuotedBody))
		if text := phrase.Line(string(body)); text != "" {
			e.Message += " (" + text + ")"
		}
	}
	switch {
	case e.RetryAfter > 0 || status == http.StatusTooManyRequests:
		e.Message += "; waiting as it asks"
	case status == http.StatusUnauthorized:
		e.Denied = true
		e.Message += "; check the username and the password or token in the Secret that spec.secretRef names"
	case status == http.StatusForbidden:
		e.Denied = true
		e.Message += "; give these credentials the right to read and push"
	case status == http.StatusNotFound:
		e.Denied = true
		e.Message += "; check the URL, that the repository exists, and that these credentials may see it"
	case status == http.StatusRequestEntityTooLarge:
		// Treat this as a refused push, so that the worker bisects and sends the changes in smaller parts.
		e.Rejected = true
	case status < http.StatusMultipleChoices:
		e.Message = "the host does not answer like a Git server; check the credentials, and that git clone accepts the URL"
	}
	return e
}

// RetryAfter returns how long a response asks the client to wait, through Retry-After or the headers of an exhausted
// rate limit. It returns zero if the response asks for no wait.
func RetryAfter(response *http.Response) time.Duration {
	value := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if until, err := http.ParseTime(value); err == nil {
		return min(max(time.Until(until), 0), maxRetryAfter)
	}
	// GitHub and GitLab name the time at which a limit resets. Some proxies count the seconds until then.
	for _, prefix := range []string{"X-Ratelimit-", "Ratelimit-"} {
		reset, err := strconv.ParseInt(response.Header.Get(prefix+"Reset"), 10, 64)
		if err == nil && response.Header.Get(prefix+"Remaining") == "0" {
			wait := time.Until(time.Unix(reset, 0))
			if reset <= int64(maxRetryAfter/time.Second) {
				wait = time.Duration(reset) * time.Second
			}
			return min(max(wait, time.Second), maxRetryAfter)
		}
	}
	return 0
}

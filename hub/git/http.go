package git

import (
	"context"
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
	maxHostWords  = 300
	maxRetryAfter = time.Hour
)

var httpTransport = sync.OnceValue(func() transport.Transport {
	return githttp.NewClient(&http.Client{Transport: checkedTransport{&http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         dial,
		TLSHandshakeTimeout: listTimeout,
		IdleConnTimeout:     stallTimeout * 3 / 4,
	}}})
})

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: listTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return stallingConn{conn}, nil
}

// stallingConn fails once nothing has moved in either direction for stallTimeout.
type stallingConn struct{ net.Conn }

func (c stallingConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(stallTimeout))
	return c.Conn.Read(p)
}

func (c stallingConn) Write(p []byte) (int, error) {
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
	return nil, failure(response)
}

func failure(response *http.Response) *HostError {
	status := response.StatusCode
	e := &HostError{Message: fmt.Sprintf("the host answers HTTP %d %s", status, http.StatusText(status)), RetryAfter: retryAfter(response)}
	if status == http.StatusForbidden && strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain") {
		words, _ := io.ReadAll(io.LimitReader(response.Body, maxHostWords))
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

func retryAfter(response *http.Response) time.Duration {
	value := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if until, err := http.ParseTime(value); err == nil {
		return min(max(time.Until(until), 0), maxRetryAfter)
	}
	return 0
}

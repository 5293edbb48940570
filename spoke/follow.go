package spoke

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"tideway.dev/tideway/internal/backoff"
)

// reconnectTimeout is how long a request waits for a broken connection to be restored or replaced.
const reconnectTimeout = 15 * time.Second

var reconnectPauses = backoff.Schedule{First: 100 * time.Millisecond, Max: 2 * time.Second}

// FollowingTransport returns a config and a transport for a caller that builds its own clients, once the cluster with this ID
// has answered. The transport outlives the connection. It sends each request on the connection that is current then, also if
// that has another credential or another address than the returned config.
//
// The transport checks the cluster's ID again on each new connection and after each failure, and sends nothing to another cluster.
// A request that meets a broken connection or a rejected credential is repeated for a few seconds. An open watch ends
// with its connection, and can be opened again on the same transport.
//
// guard wraps each single try of a request, and so can refuse a write that has become stale while it waited.
func (c *Cluster) FollowingTransport(
	ctx context.Context, id string, guard func(http.RoundTripper) http.RoundTripper,
) (*rest.Config, http.RoundTripper, error) {
	stale := c.retrySignal()
	conn, err := c.verifiedConnection(ctx, id)
	if err != nil {
		return nil, nil, stableError(err)
	}
	first := &verifiedRoute{conn: conn, stale: stale}
	return conn.cluster.GetConfig(), &followingTransport{
		cluster: c, id: id, guard: guard, base: conn.baseURL(), unread: newUnreadCount(), route: first,
	}, nil
}

type followingTransport struct {
	cluster *Cluster
	id      string
	guard   func(http.RoundTripper) http.RoundTripper
	// base is the address for which the caller builds its requests.
	base   *url.URL
	unread *byteCount

	mu sync.Mutex
	// route is nil after a failure, until the cluster's ID has been checked again.
	route *verifiedRoute
}

// verifiedRoute is a connection on which the right cluster has answered.
type verifiedRoute struct {
	conn *connection
	// stale is closed when the connection is replaced, or the probe has found a change.
	stale <-chan struct{}
}

// RoundTrip implements http.RoundTripper.
func (t *followingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	deadline := time.Now().Add(reconnectTimeout)
	repeatable := request.Body == nil || request.Body == http.NoBody || request.GetBody != nil
	for tries := 1; ; tries++ {
		response, err := t.try(request, tries > 1)
		_, broken := errors.AsType[brokenConnectionError](err)
		rejected := err == nil && response.StatusCode == http.StatusUnauthorized
		if !broken && !rejected {
			return response, err
		}
		t.setRoute(nil)
		if !repeatable || ctx.Err() != nil || t.cluster.ctx.Err() != nil || time.Now().After(deadline) {
			return response, err
		}
		if rejected {
			_ = response.Body.Close()
		}
		if !backoff.Sleep(ctx, reconnectPauses.After(tries), nil) {
			return nil, ctx.Err()
		}
	}
}

// try sends a request once. isRepeat says that an earlier try has used up the request's body.
func (t *followingTransport) try(request *http.Request, isRepeat bool) (*http.Response, error) {
	conn, err := t.currentConnection(request.Context())
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	moved := request.Clone(request.Context())
	moved.URL, moved.Host = rebase(request.URL, t.base, conn.baseURL()), ""
	if isRepeat && request.GetBody != nil {
		moved.Body, err = request.GetBody()
		if err != nil {
			return nil, err
		}
	}
	return t.guard(breakDetector{next: conn.callerTransport(t.unread)}).RoundTrip(moved)
}

// currentConnection returns the cluster's connection, and first checks the ID unless the last check still holds.
func (t *followingTransport) currentConnection(ctx context.Context) (*connection, error) {
	t.mu.Lock()
	route := t.route
	t.mu.Unlock()
	if route != nil {
		select {
		case <-route.stale:
		default:
			return route.conn, nil
		}
	}
	// The probe's error is no reason to stop here, because it may be about the credential that has just been replaced.
	stale := t.cluster.retrySignal()
	conn := t.cluster.connection()
	id, err := conn.clusterID(ctx)
	if err != nil {
		return nil, brokenConnectionError{err}
	}
	if DifferentClusters(t.id, id) {
		conn.probeNow.Send()
		return nil, errOtherCluster
	}
	t.setRoute(&verifiedRoute{conn: conn, stale: stale})
	return conn, nil
}

func (t *followingTransport) setRoute(route *verifiedRoute) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.route = route
}

// baseURL returns the address of the API server, with the path prefix that a proxy in front of the server may need.
func (c *connection) baseURL() *url.URL { return c.rest.Get().AbsPath().URL() }

// rebase returns the URL that is to one base address what target is to another.
func rebase(target, from, to *url.URL) *url.URL {
	moved := *target
	moved.Scheme, moved.Host = to.Scheme, to.Host
	if from.Path != to.Path {
		moved.Path = strings.TrimSuffix(to.Path, "/") + strings.TrimPrefix(target.Path, strings.TrimSuffix(from.Path, "/"))
		moved.RawPath = ""
	}
	return &moved
}

// brokenConnectionError is a failure of the connection, as opposed to a refusal by the caller's guard.
type brokenConnectionError struct{ error }

func (e brokenConnectionError) Unwrap() error { return e.error }

// breakDetector marks the errors of a transport as brokenConnectionErrors.
type breakDetector struct{ next http.RoundTripper }

// RoundTrip implements http.RoundTripper.
func (d breakDetector) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := d.next.RoundTrip(request)
	if err != nil {
		return nil, brokenConnectionError{err}
	}
	return response, nil
}

package spoke

import (
	"cmp"
	"context"
	"net/http"
	"sync"

	"golang.org/x/sync/singleflight"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"tideway.dev/tideway/internal/backoff"
)

// connection is the client for a cluster under one set of credentials. The probe and the watches share its HTTP client,
// so that whatever breaks the watches also fails the probe.
type connection struct {
	// ctx ends when the provider replaces the connection or disengages the cluster.
	ctx     context.Context
	cluster cluster.Cluster
	// http is the cluster's HTTP client with limits on the size of the answers, and rest uses it.
	http *http.Client
	rest *rest.RESTClient
	// probeNow cuts the probe's pause short.
	probeNow backoff.Nudge
	// idRequests merges the requests for the cluster's ID that are made at the same time.
	idRequests singleflight.Group
	// catchPanic is the CatchPanic method of the Cluster that owns the connection.
	catchPanic func(work string, do func() error) error

	mu sync.Mutex
	// watchCtx is the parent of every open watch. A failed probe cancels and replaces it, because a watch on a
	// connection that has gone silent would not notice the outage.
	watchCtx      context.Context
	cancelWatches context.CancelFunc
	// uidForbidden is true if the credentials may not read the kube-system namespace. Remembering that spares the
	// cluster a forbidden request before every list and watch.
	uidForbidden bool
}

func (c *Cluster) newConnection(ctx context.Context, engaged cluster.Cluster) (*connection, error) {
	metered := *engaged.GetHTTPClient()
	metered.Transport = meteredTransport{next: cmp.Or(metered.Transport, http.DefaultTransport), unread: c.memory.unread, limit: maxAnswerSize}
	client, err := rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(engaged.GetConfig()), &metered)
	if err != nil {
		return nil, err
	}
	conn := &connection{ctx: ctx, cluster: engaged, http: &metered, rest: client, probeNow: backoff.NewNudge(), catchPanic: c.CatchPanic}
	conn.watchCtx, conn.cancelWatches = context.WithCancel(ctx)
	return conn, nil
}

// get builds a GET request that skips the client's rate limiter, so that it does not queue behind lists.
// client-go does not retry the request: that is left to the caller.
func (c *connection) get(path ...string) *rest.Request {
	return c.rest.Get().AbsPath(path...).Throttle(nil).MaxRetries(0)
}

// watchContext returns a context that ends at the next failed probe, or with the connection.
func (c *connection) watchContext() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.watchCtx
}

// interruptWatches ends the watches that are open now. Watches that are opened afterwards are not affected.
func (c *connection) interruptWatches() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cancelWatches()
	c.watchCtx, c.cancelWatches = context.WithCancel(c.ctx)
}

// mergeContexts returns a context that has the values of a, and ends as soon as a or b does.
func mergeContexts(a, b context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(a)
	stop := context.AfterFunc(b, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

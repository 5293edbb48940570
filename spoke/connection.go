package spoke

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"golang.org/x/sync/singleflight"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/internal/phrase"
)

// connection is one set of credentials for a cluster. The probe and the watches share its HTTP client,
// so the probe fails when they do.
type connection struct {
	ctx      context.Context
	cluster  cluster.Cluster
	rest     *rest.RESTClient
	probeNow backoff.Nudge
	identity singleflight.Group
	// guard is that of the Cluster, once the connection has one.
	guard func(work string, do func() error) error

	mu sync.Mutex
	// watches ends when the probe fails: a watch on a silent connection would wait forever.
	watches    context.Context
	endWatches context.CancelFunc
	// uidForbidden spares the cluster a forbidden request before every watch.
	uidForbidden bool
}

func newConnection(ctx context.Context, engaged cluster.Cluster) (*connection, error) {
	client, err := rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(engaged.GetConfig()), engaged.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	conn := &connection{ctx: ctx, cluster: engaged, rest: client, probeNow: backoff.NewNudge()}
	conn.watches, conn.endWatches = context.WithCancel(ctx)
	return conn, nil
}

// get starts a request that does not queue behind lists, and leaves retries to its caller.
func (c *connection) get(path ...string) *rest.Request {
	return c.rest.Get().AbsPath(path...).Throttle(nil).MaxRetries(0)
}

func (c *connection) watchContext() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.watches
}

func (c *connection) interruptWatches() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endWatches()
	c.watches, c.endWatches = context.WithCancel(c.ctx)
}

// both returns a context that ends with either parent.
func both(a, b context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(a)
	stop := context.AfterFunc(b, cancel)
	return ctx, func() { stop(); cancel() }
}

// contextTransport gives requests the context that the discovery client does not take.
type contextTransport struct {
	ctx  context.Context
	next http.RoundTripper
}

func (t contextTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	return t.next.RoundTrip(request.WithContext(t.ctx))
}

// stable returns an error with err's cause in words that do not change between tries.
func stable(err error) error { return errors.New(phrase.Cause(err)) }

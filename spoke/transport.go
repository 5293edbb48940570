package spoke

import (
	"cmp"
	"context"
	"net/http"

	"k8s.io/client-go/rest"
)

// VerifiedTransport returns the config and the transport of the current connection, for a caller that builds its own clients.
// It first checks that the cluster with this ID answers on that connection.
func (c *Cluster) VerifiedTransport(ctx context.Context, id string) (*rest.Config, http.RoundTripper, error) {
	conn, err := c.verifiedConnection(ctx, id)
	if err != nil {
		return nil, nil, stableError(err)
	}
	return conn.cluster.GetConfig(), conn.callerTransport(newUnreadCount()), nil
}

// callerTransport returns the connection's transport for a caller outside this package. The caller's watches count as one
// long answer each, so they have a count of unread bytes of their own, and do not use up the limit of the streams.
func (c *connection) callerTransport(unread *byteCount) http.RoundTripper {
	return meteredTransport{next: cmp.Or(c.cluster.GetHTTPClient().Transport, http.DefaultTransport), unread: unread, limit: maxObjectSize}
}

// IsCurrentConfig reports whether a config from VerifiedTransport still belongs to the cluster's current connection.
// If not, clients that were built from the config have to be built again. The method makes no request.
func (c *Cluster) IsCurrentConfig(config *rest.Config) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.conn != nil && c.conn.cluster.GetConfig() == config
}

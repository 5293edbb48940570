package spoke

import (
	"context"
	"net/http"

	"k8s.io/client-go/rest"
)

// Reach returns the means to send requests of one's own, once the cluster with this id has answered on them.
func (c *Cluster) Reach(ctx context.Context, id string) (*rest.Config, http.RoundTripper, error) {
	conn, err := c.reach(ctx, id)
	if err != nil {
		return nil, nil, stable(err)
	}
	return conn.cluster.GetConfig(), conn.cluster.GetHTTPClient().Transport, nil
}

// Uses reports whether the connection that Reach has returned a config for is still the cluster's. It makes no request.
func (c *Cluster) Uses(config *rest.Config) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.conn != nil && c.conn.cluster.GetConfig() == config
}

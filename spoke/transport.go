package spoke

import (
	"cmp"
	"net/http"
)

// callerTransport returns the connection's transport for a caller outside this package. The caller's watches count as one
// long answer each, so they have a count of unread bytes of their own, and do not use up the limit of the streams.
func (c *connection) callerTransport(unread *byteCount) http.RoundTripper {
	return meteredTransport{next: cmp.Or(c.cluster.GetHTTPClient().Transport, http.DefaultTransport), unread: unread, limit: maxObjectSize}
}

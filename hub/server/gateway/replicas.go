package gateway

import (
	"bytes"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/hub/internal/authority"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/pki"
)

// replicaHost is the TLS server name that replicas use for each other. Every replica's own certificate includes it.
const replicaHost = "replica.tideway.invalid"

// replicaTransport returns the transport to other replicas. Both sides authenticate with a certificate from the hub's CA.
func replicaTransport(own *authority.Certificate) *http.Transport {
	return &http.Transport{
		DialContext: (&net.Dialer{Timeout: 3 * time.Second}).DialContext, IdleConnTimeout: idleTimeout / 2, MaxIdleConnsPerHost: 32,
		TLSHandshakeTimeout: 3 * time.Second, ResponseHeaderTimeout: requestTimeout,
		TLSClientConfig: &tls.Config{
			MinVersion: tls.VersionTLS13, ServerName: replicaHost, RootCAs: own.Authority.Pool,
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own.Get() },
		},
	}
}

func noLeaderError(owner shard.Name) error {
	return newPeerError(http.StatusServiceUnavailable, "shard %s has no leader that this replica can reach", owner)
}

// runsShard reports whether this replica leads a shard. Without leader election, there is no other replica to forward to.
func (s *Server) runsShard(name shard.Name) bool {
	return s.hub.Lease == nil || name == s.hub.Shard && s.hub.Lease.Leads()
}

// fromReplica reports whether a request comes from another replica of the hub.
func fromReplica(r *http.Request) bool {
	if len(r.TLS.VerifiedChains) == 0 {
		return false
	}
	_, isReplica := pki.NameWithRole(r.TLS.VerifiedChains[0][0], pki.Replica)
	return isReplica
}

// leaderAddress returns the gateway address of a shard's leader, from the shard's Lease.
// The address is cached for shard.RetryPeriod, so that many forwarded requests do not each read the Lease.
func (s *Server) leaderAddress(ctx context.Context, owner shard.Name) (string, error) {
	if address, ok := s.leaders.Get(owner); ok {
		return address.(string), nil
	}
	address, err := s.hub.Lease.LeaderAddress(ctx, owner)
	if client.IgnoreNotFound(err) != nil {
		return "", err
	}
	if address == "" {
		return "", noLeaderError(owner)
	}
	s.leaders.Set(owner, address, shard.RetryPeriod)
	return address, nil
}

// postToLeader sends a body to a shard's leader. A failure leads to status 503, so that an API server sends its batch again.
func (s *Server) postToLeader(ctx context.Context, owner shard.Name, path, authorization string, body []byte) error {
	address, err := s.leaderAddress(ctx, owner)
	if err != nil {
		return err
	}
	//nolint:gosec // The address comes from the shard's Lease, not from the peer.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+address+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", authorization)
	response, err := s.replicas.RoundTrip(request)
	if err != nil {
		return noLeaderError(owner)
	}
	_ = response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return newPeerError(http.StatusServiceUnavailable, "the leader of shard %s answers with status %d", owner, response.StatusCode)
	}
	return nil
}

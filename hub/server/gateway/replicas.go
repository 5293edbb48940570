package gateway

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/hub/internal/authority"
	"tideway.dev/tideway/hub/shard"
)

// replicaHost is the name under which the replicas know each other.
const replicaHost = "replica.tideway.invalid"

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

// leaderAddress reads a shard's lease about once a second, however many ask.
func (s *Server) leaderAddress(ctx context.Context, owner shard.Name) (string, error) {
	if address, ok := s.leaders.Get(owner); ok {
		return address.(string), nil
	}
	address, err := s.hub.Lease.LeaderAddress(ctx, owner)
	if client.IgnoreNotFound(err) != nil {
		return "", err
	} else if address == "" {
		return "", noLeaderError(owner)
	}
	s.leaders.Set(owner, address, shard.RetryPeriod)
	return address, nil
}

package gateway

import (
	"crypto/x509"
	"encoding/base64"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"

	"github.com/coder/websocket"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/pki"
)

// forwardedHeader carries the agent's certificate in a forwarded request. The forwarding replica has verified the certificate.
// The header is ignored unless the request comes from a replica.
const forwardedHeader = "Tideway-Agent-Certificate"

// TunnelServer serves the tunnels of the clusters that this replica runs. Each method takes an agent's verified certificate.
type TunnelServer interface {
	// Expects reports whether this replica is ready for the agent's tunnel.
	Expects(*x509.Certificate) bool
	// Serve runs a tunnel over conn until the tunnel ends. It calls opened once the tunnel can be used.
	Serve(certificate *x509.Certificate, conn net.Conn, opened func()) error
	// Renewed records that the agent has a new certificate.
	Renewed(*x509.Certificate)
}

// forAgent returns a handler that authenticates an agent, and calls serve if this replica runs the agent's cluster.
// Otherwise the handler forwards the request. A request is never forwarded twice, so that it cannot loop between replicas.
func (s *Server) forAgent(serve func(http.ResponseWriter, *http.Request, knownAgent) error) peerHandler {
	return func(w http.ResponseWriter, r *http.Request) error {
		certificate, ok := agentCertificate(r)
		if !ok {
			return newPeerError(http.StatusUnauthorized, "this needs an agent's certificate")
		}
		agent, err := s.authenticateAgent(r.Context(), certificate)
		if err != nil {
			return err
		}
		s.keepOpen(w, r)
		if fromReplica(r) || s.runsShard(shard.Of(agent.provider)) {
			return serve(w, r, agent)
		}
		return s.forwardAgentRequest(w, r, agent)
	}
}

// agentCertificate returns the peer's verified certificate or, if the peer is a replica, the certificate in forwardedHeader.
func agentCertificate(r *http.Request) (*x509.Certificate, bool) {
	if len(r.TLS.VerifiedChains) == 0 {
		return nil, false
	}
	if !fromReplica(r) {
		return r.TLS.VerifiedChains[0][0], true
	}
	der, _ := base64.StdEncoding.DecodeString(r.Header.Get(forwardedHeader))
	certificate, err := x509.ParseCertificate(der)
	return certificate, err == nil
}

// renew issues a new certificate for an agent's present key. It also serves a cluster that is suspended or awaits approval,
// so that the agent's certificate does not expire during the wait.
func (s *Server) renew(w http.ResponseWriter, r *http.Request, agent knownAgent) error {
	request, err := readCertificateRequest(r)
	if err != nil {
		return err
	}
	if pki.Fingerprint(request.RawSubjectPublicKeyInfo) != pki.Fingerprint(agent.certificate.RawSubjectPublicKeyInfo) {
		return newPeerError(http.StatusForbidden, "a certificate is renewed for the same key only")
	}
	renewed, err := s.issueCertificate(w, request, agent.provider.Name)
	if err != nil {
		return err
	}
	s.hub.Tunnels.Renewed(renewed)
	s.hub.AgentChanged(agent.provider.Name)
	return nil
}

// tunnel upgrades an agent's request to a WebSocket, and serves the cluster's tunnel over it until the tunnel ends.
func (s *Server) tunnel(w http.ResponseWriter, r *http.Request, agent knownAgent) error {
	cluster := agent.provider.Name
	switch {
	case !agent.provider.Spec.Approved():
		return newPeerError(http.StatusForbidden, "cluster %s waits for approval: run tideway approve %[1]s on the hub", cluster)
	case agent.provider.Spec.Suspend:
		return newPeerError(http.StatusForbidden, "cluster %s is suspended: run tideway resume %[1]s on the hub", cluster)
	case !s.hub.Tunnels.Expects(agent.certificate):
		return newPeerError(http.StatusServiceUnavailable, "no replica of shard %s runs cluster %s yet", shard.Of(agent.provider), cluster)
	}
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return nil //nolint:nilerr // Accept has already sent the error response.
	}
	logger := log.FromContext(r.Context()).WithValues("cluster", cluster)
	defer func() { _ = socket.CloseNow() }()
	err = s.hub.Tunnels.Serve(agent.certificate, websocket.NetConn(r.Context(), socket, websocket.MessageBinary), func() {
		logger.Info("An agent has connected")
		s.hub.AgentChanged(cluster)
	})
	logger.Info("An agent has disconnected", "cause", err)
	s.hub.AgentChanged(cluster)
	return nil
}

// forwardAgentRequest proxies an agent's request to the leader of its cluster's shard.
func (s *Server) forwardAgentRequest(w http.ResponseWriter, r *http.Request, agent knownAgent) error {
	owner := shard.Of(agent.provider)
	address, err := s.leaderAddress(r.Context(), owner)
	if err != nil {
		return err
	}
	var failure error
	proxy := &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(&url.URL{Scheme: "https", Host: address})
			request.Out.Header.Set(forwardedHeader, base64.StdEncoding.EncodeToString(agent.certificate.Raw))
		},
		Transport:    s.replicas,
		ErrorLog:     stdlog.New(io.Discard, "", 0),
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { failure = noLeaderError(owner) },
	}
	proxy.ServeHTTP(w, r)
	return failure
}

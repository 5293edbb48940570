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

// forwardedHeader carries the agent's certificate from the replica that has verified it. It counts from a replica only.
const forwardedHeader = "Tideway-Agent-Certificate"

// Tunnels are those of the clusters that this replica runs. Each method takes an agent's verified certificate.
type Tunnels interface {
	Expects(*x509.Certificate) bool
	Serve(certificate *x509.Certificate, conn net.Conn, opened func()) error
	Renewed(*x509.Certificate)
}

// forAgent answers a known agent in the replica that runs its cluster.
func (s *Server) forAgent(serve func(http.ResponseWriter, *http.Request, knownAgent) error) peerHandler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if len(r.TLS.VerifiedChains) == 0 {
			return newPeerError(http.StatusUnauthorized, "this needs an agent's certificate")
		}
		certificate := r.TLS.VerifiedChains[0][0]
		forwarded := fromReplica(r)
		if forwarded {
			der, _ := base64.StdEncoding.DecodeString(r.Header.Get(forwardedHeader))
			var err error
			certificate, err = x509.ParseCertificate(der)
			if err != nil {
				return newPeerError(http.StatusUnauthorized, "this needs an agent's certificate")
			}
		}
		a, err := s.authenticateAgent(r.Context(), certificate)
		if err != nil {
			return err
		}
		s.keepOpen(w, r)
		if lease := s.hub.Lease; forwarded || lease == nil || shard.Of(a.provider) == s.hub.Shard && lease.Held() {
			return serve(w, r, a)
		}
		return s.forwardAgentRequest(w, r, a)
	}
}

// renew serves a cluster that is pending or suspended too, so that its agent outlasts the wait.
func (s *Server) renew(w http.ResponseWriter, r *http.Request, a knownAgent) error {
	request, err := readCertificateRequest(r)
	if err != nil {
		return err
	}
	if pki.Pin(request.RawSubjectPublicKeyInfo) != pki.Pin(a.certificate.RawSubjectPublicKeyInfo) {
		return newPeerError(http.StatusForbidden, "a certificate is renewed for the same key only")
	}
	renewed, err := s.issueCertificate(w, request, a.provider.Name)
	if err == nil {
		s.hub.Tunnels.Renewed(renewed)
		s.hub.Changed(a.provider.Name)
	}
	return err
}

func (s *Server) tunnel(w http.ResponseWriter, r *http.Request, a knownAgent) error {
	cluster := a.provider.Name
	switch {
	case !a.provider.Spec.Approved():
		return newPeerError(http.StatusForbidden, "cluster %s waits for approval: run tideway approve %[1]s on the hub", cluster)
	case a.provider.Spec.Suspend:
		return newPeerError(http.StatusForbidden, "cluster %s is suspended: run tideway resume %[1]s on the hub", cluster)
	case !s.hub.Tunnels.Expects(a.certificate):
		return newPeerError(http.StatusServiceUnavailable, "no replica of shard %s runs cluster %s yet", shard.Of(a.provider), cluster)
	}
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return nil //nolint:nilerr // Accept has answered.
	}
	logger := log.FromContext(r.Context()).WithValues("cluster", cluster)
	defer func() { _ = socket.CloseNow() }()
	err = s.hub.Tunnels.Serve(a.certificate, websocket.NetConn(r.Context(), socket, websocket.MessageBinary), func() {
		logger.Info("An agent has connected")
		s.hub.Changed(cluster)
	})
	logger.Info("An agent has disconnected", "cause", err)
	s.hub.Changed(cluster)
	return nil
}

// forwardAgentRequest passes a request on to the leader of the cluster's shard, once.
func (s *Server) forwardAgentRequest(w http.ResponseWriter, r *http.Request, a knownAgent) error {
	owner := shard.Of(a.provider)
	address, err := s.leaderAddress(r.Context(), owner)
	if err != nil {
		return err
	}
	var failure error
	(&httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(&url.URL{Scheme: "https", Host: address})
			request.Out.Header.Set(forwardedHeader, base64.StdEncoding.EncodeToString(a.certificate.Raw))
		},
		Transport:    s.replicas,
		ErrorLog:     stdlog.New(io.Discard, "", 0),
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { failure = noLeaderError(owner) },
	}).ServeHTTP(w, r)
	return failure
}

// Package gateway is where the spokes reach the hub.
//
// Every replica serves it. A peer is nobody until it has shown an invite, a certificate of the hub's CA or the token
// of an audit route, and until then its connections, requests and bytes are limited. What belongs to another replica
// is passed on to that one.
package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tideway.dev/tideway/hub/internal/authority"
	"tideway.dev/tideway/hub/internal/secrets"
	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/agentapi"
	"tideway.dev/tideway/internal/auditapi"
	"tideway.dev/tideway/internal/pki"
)

const (
	requestTimeout = 10 * time.Second
	idleTimeout    = 30 * time.Second
	maxHeaderBytes = 8 << 10
)

// Options configure the ingress.
type Options struct {
	// BindAddress is "0" to turn it off.
	BindAddress string
	// URL is how the spokes reach it.
	URL string
	// CertificateDir has tls.crt, tls.key and perhaps ca.crt. If it is empty, the hub's own CA signs for the ingress.
	CertificateDir string
	// AgentLifetime is that of an agent's certificate.
	AgentLifetime time.Duration
	AgentImage    string
}

// On reports whether the ingress listens.
func (o Options) On() bool { return o.BindAddress != "0" }

// Validate names the flag that is wrong.
func (o Options) Validate() error {
	if !o.On() {
		return nil
	}
	if u, err := url.Parse(o.URL); err != nil || u.Scheme != "https" || u.Hostname() == "" || o.URL != "https://"+u.Host {
		return errors.New("--ingress-url must say how the spokes reach the ingress, as https://host or https://host:port")
	}
	if o.AgentLifetime < minAgentLifetime {
		return fmt.Errorf("--agent-certificate-lifetime must be at least %s", minAgentLifetime)
	}
	return nil
}

// Hub is what the ingress needs of the replica that runs it.
type Hub struct {
	Namespace string
	// Cache reads ClusterProviders, and the Secrets in Namespace.
	Cache     client.Reader
	Secrets   secrets.Store
	Tunnels   Tunnels
	Audit     *attribution.Routes
	Sensitive policy.SensitiveTypes
	// Changed says that a cluster's agent has connected, or has a new certificate.
	Changed func(cluster string)
	Shard   shard.Name
	// Lease is nil without leader election.
	Lease *shard.Lease
}

// Server is the ingress of one replica.
type Server struct {
	Options
	hub        Hub
	authority  *pki.Authority
	selfIssued *authority.Certificate
	fromFiles  *fileCertificate
	// enrollLimiter limits the requests that come with no certificate.
	enrollLimiter *rate.Limiter
	auditLimiters routeLimiters
	listener      *limitedListener
	replicas      *http.Transport
	leaders       *cache.Expiring
}

// New listens, and creates the hub's CA if there is none yet.
func New(ctx context.Context, options Options, hub Hub) (*Server, error) {
	ca, err := authority.Load(ctx, hub.Secrets, hub.Namespace)
	if err != nil {
		return nil, err
	}
	address, _ := url.Parse(options.URL)
	own := &authority.Certificate{Authority: ca, Hosts: []string{address.Hostname(), replicaHost}}
	s := &Server{
		Options: options, hub: hub, authority: ca, selfIssued: own, replicas: replicaTransport(own), leaders: cache.NewExpiring(),
		enrollLimiter: rate.NewLimiter(enrollmentsPerSecond, 2*enrollmentsPerSecond), auditLimiters: routeLimiters{byRoute: map[string]*routeLimiter{}},
	}
	if options.CertificateDir != "" {
		s.fromFiles, err = watchCertificate(options.CertificateDir)
		if err != nil {
			return nil, err
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", options.BindAddress)
	if err != nil {
		return nil, fmt.Errorf("open the ingress: %w", err)
	}
	s.listener = newLimitedListener(listener)
	return s, nil
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (s *Server) NeedLeaderElection() bool { return false }

// Start serves until ctx ends.
func (s *Server) Start(ctx context.Context) error {
	if s.fromFiles != nil {
		go func() { _ = s.fromFiles.Start(ctx) }()
	}
	routes, small := http.NewServeMux(), func(h peerHandler) http.Handler { return http.MaxBytesHandler(h, agentapi.MaxMessage) }
	routes.Handle("POST "+agentapi.EnrollPath+"{cluster}", small(s.enroll))
	routes.Handle("POST "+agentapi.RenewPath, small(s.forAgent(s.renew)))
	routes.Handle("GET "+agentapi.TunnelPath, small(s.forAgent(s.tunnel)))
	routes.Handle("POST "+auditapi.Path+"{route}", peerHandler(s.serveAudit))

	server := &http.Server{
		Handler:     closeAfterResponse(routes),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connectionKey{}, conn)
		},
		ConnState: s.listener.onConnState, IdleTimeout: idleTimeout,
		// These end with the upgrade to a tunnel.
		ReadHeaderTimeout: requestTimeout, ReadTimeout: requestTimeout, WriteTimeout: 2 * requestTimeout, MaxHeaderBytes: maxHeaderBytes,
		// Anyone can fail a handshake as often as they like.
		ErrorLog: stdlog.New(io.Discard, "", 0),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	err := server.Serve(tls.NewListener(s.listener, &tls.Config{
		MinVersion: tls.VersionTLS13, ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: s.authority.Pool, GetCertificate: s.servingCertificate,
	}))
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("serve the ingress: %w", err)
}

// peerError is an answer for the peer to read.
type peerError struct {
	status  int
	message string
}

func newPeerError(status int, format string, args ...any) error {
	return &peerError{status: status, message: fmt.Sprintf(format, args...)}
}

func (r *peerError) Error() string { return r.message }

// peerHandler tells a peer nothing of an error that is no refusal.
type peerHandler func(http.ResponseWriter, *http.Request) error

func (h peerHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := h(w, r)
	if refused, ok := errors.AsType[*peerError](err); ok {
		http.Error(w, refused.message, refused.status)
	} else if err != nil {
		log.FromContext(r.Context()).Error(err, "Cannot answer a spoke")
		http.Error(w, "the hub cannot answer at present: see its log", http.StatusServiceUnavailable)
	}
}

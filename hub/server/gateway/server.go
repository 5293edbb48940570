// Package gateway is the HTTPS server through which spokes reach the hub. Agents enroll, renew their certificates and open
// their tunnels here, and the spokes send their audit events and admission reviews here. The flags, the chart's values and
// the ConfigMap call it the "ingress".
//
// Every replica serves the gateway, and forwards a request about a cluster to the leader of that cluster's shard.
// A peer is anonymous until it presents an invite's token, a certificate from the hub's CA, or the token of an audit route or a webhook.
// The connections, requests and bytes of anonymous peers are limited.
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
	"tideway.dev/tideway/internal/admissionapi"
	"tideway.dev/tideway/internal/agentapi"
	"tideway.dev/tideway/internal/auditapi"
	"tideway.dev/tideway/internal/pki"
)

const (
	requestTimeout = 10 * time.Second
	idleTimeout    = 30 * time.Second
	maxHeaderBytes = 8 << 10

	// minAgentLifetime is the lowest value of --agent-certificate-lifetime.
	minAgentLifetime = 5 * time.Second
)

// Options configure the gateway.
type Options struct {
	// BindAddress is the address to listen on, or "0" to turn the gateway off.
	BindAddress string
	// URL is the address under which the spokes reach the gateway.
	URL string
	// CertificateDir holds tls.crt, tls.key and optionally ca.crt. If it is "", the hub's own CA issues the serving certificate.
	CertificateDir string
	// AgentLifetime is how long an agent's certificate is valid.
	AgentLifetime time.Duration
	// AgentImage is the container image that tideway invite puts into the Helm command that it prints.
	AgentImage string
}

// Enabled reports whether the hub should run the gateway.
func (o Options) Enabled() bool { return o.BindAddress != "0" }

// Validate checks the options. Its error names the flag to correct.
func (o Options) Validate() error {
	if !o.Enabled() {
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

// HubServices holds the parts of the hub replica that the gateway uses.
type HubServices struct {
	Namespace string
	// Cache reads ClusterProviders, and the Secrets in Namespace.
	Cache     client.Reader
	Secrets   secrets.Store
	Tunnels   TunnelServer
	Audit     *attribution.AuditRoutes
	Sensitive policy.SensitiveTypes
	// AgentChanged is called when a cluster's agent has connected, has disconnected or has renewed its certificate.
	AgentChanged func(cluster string)
	Shard        shard.Name
	// Lease is nil without leader election.
	Lease *shard.Lease
}

// Server is the gateway of one replica.
type Server struct {
	Options
	hub HubServices
	// authority is the hub's CA, which signs the certificates of agents and replicas.
	authority *pki.Authority
	// selfIssued is this replica's certificate from the hub's CA.
	selfIssued *authority.Certificate
	// fromFiles is the serving certificate in CertificateDir, or nil if that option is not set.
	fromFiles *fileCertificate
	// enrollLimiter limits enrollment requests, which anyone can send without a certificate.
	enrollLimiter                 *rate.Limiter
	auditLimiters, reviewLimiters routeLimiters
	listener                      *limitedListener
	// replicas carries the requests that are forwarded to other replicas.
	replicas http.RoundTripper
	// leaders caches the address of each shard's leader.
	leaders *cache.Expiring
	// unreportedLosses has the clusters of which this replica has lost a review, and has yet to tell the leader.
	unreportedLosses *cache.Expiring
}

// New opens the gateway's port, and creates the hub's CA if there is none yet. The options must have passed Validate.
func New(ctx context.Context, options Options, hub HubServices) (*Server, error) {
	ca, err := authority.Load(ctx, hub.Secrets, hub.Namespace)
	if err != nil {
		return nil, err
	}
	address, _ := url.Parse(options.URL)
	selfIssued := &authority.Certificate{Authority: ca, Hosts: []string{address.Hostname(), replicaHost}}
	s := &Server{
		Options:          options,
		hub:              hub,
		authority:        ca,
		selfIssued:       selfIssued,
		replicas:         replicaTransport(selfIssued),
		leaders:          cache.NewExpiring(),
		unreportedLosses: cache.NewExpiring(),
		enrollLimiter:    rate.NewLimiter(enrollmentsPerSecond, 2*enrollmentsPerSecond),
		auditLimiters:    routeLimiters{byRoute: map[string]*routeLimiter{}},
		reviewLimiters:   routeLimiters{byRoute: map[string]*routeLimiter{}},
	}
	if options.CertificateDir != "" {
		s.fromFiles, err = watchCertificate(options.CertificateDir)
		if err != nil {
			return nil, err
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", options.BindAddress)
	if err != nil {
		return nil, fmt.Errorf("open the gateway on --ingress-bind-address: %w", err)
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
	server := &http.Server{
		Handler:     closeAfterResponse(s.routes()),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connectionKey{}, conn)
		},
		ConnState:      s.listener.onConnState,
		MaxHeaderBytes: maxHeaderBytes,
		// The timeouts stop applying once a connection is upgraded to a tunnel.
		ReadHeaderTimeout: requestTimeout,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      2 * requestTimeout,
		IdleTimeout:       idleTimeout,
		// The server logs each failed TLS handshake, which would let anyone flood the log.
		ErrorLog: stdlog.New(io.Discard, "", 0),
	}
	stop := context.AfterFunc(ctx, func() { _ = server.Close() })
	defer stop()
	err := server.Serve(tls.NewListener(s.listener, &tls.Config{
		MinVersion: tls.VersionTLS13,
		// API servers, and agents that have yet to enroll, have no certificate.
		ClientAuth:     tls.VerifyClientCertIfGiven,
		ClientCAs:      s.authority.Pool,
		GetCertificate: s.servingCertificate,
	}))
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("serve the gateway: %w", err)
}

func (s *Server) routes() http.Handler {
	limitBody := func(h peerHandler) http.Handler { return http.MaxBytesHandler(h, agentapi.MaxMessage) }
	routes := http.NewServeMux()
	routes.Handle("POST "+agentapi.EnrollPath+"{cluster}", limitBody(s.enroll))
	routes.Handle("POST "+agentapi.RenewPath, limitBody(s.forAgent(s.renew)))
	routes.Handle("GET "+agentapi.TunnelPath, limitBody(s.forAgent(s.tunnel)))
	routes.Handle("POST "+auditapi.Path+"{route}", peerHandler(s.serveAudit))
	routes.Handle("POST "+admissionapi.Path+"{cluster}/{token}", peerHandler(s.serveReview))
	routes.Handle("POST "+agentapi.ReviewsPath, s.forAgent(s.serveAgentReviews))
	routes.Handle("POST "+forwardedReviewsPath+"{cluster}", peerHandler(s.serveForwardedReviews))
	return routes
}

// peerError is an error whose HTTP status and message are meant for the peer.
type peerError struct {
	status  int
	message string
}

func newPeerError(status int, format string, args ...any) error {
	return &peerError{status: status, message: fmt.Sprintf(format, args...)}
}

func (r *peerError) Error() string { return r.message }

// peerHandler is an HTTP handler that returns its error. A peerError is sent to the peer.
// Any other error may reveal the hub's internals, so it is logged, and the peer gets a plain 503.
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

// Package dashboard serves the fleet's state and history, as a web page and as a JSON API. It is read-only.
//
// Every replica of every shard serves the whole fleet, because the state comes from the statuses on the hub and the content
// comes from Git. Each response is built only from the objects that its user may see, so no list, total or event can
// reveal another tenant's objects.
package dashboard

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/auth"
	"tideway.dev/tideway/hub/repo/historyindex"
	"tideway.dev/tideway/hub/server/dashboard/access"
	"tideway.dev/tideway/hub/server/overview"
	"tideway.dev/tideway/hub/shard"
)

const (
	requestTimeout = 30 * time.Second
	maxHeaderBytes = 64 << 10
	// maxConcurrentReads limits how many requests search or compare Git content at once, to leave CPU for the mirrors.
	maxConcurrentReads = 2
)

// Options configure the dashboard.
type Options struct {
	// BindAddress is the address to listen on, or "0" to turn the dashboard off.
	BindAddress string
	// CertificateDir holds tls.crt and tls.key. If it is "", the dashboard serves plain HTTP.
	CertificateDir string
	access.Options
}

// Enabled reports whether the hub should run the dashboard.
func (o Options) Enabled() bool { return o.BindAddress != "0" }

// HubResources holds the parts of the hub replica that the dashboard uses.
type HubResources struct {
	Namespace string
	Shard     shard.Name
	// IsLeader reports whether this replica leads Shard.
	IsLeader  func() bool
	Cache     cache.Cache
	Remotes   auth.Options
	Sensitive policy.SensitiveTypes
}

// Server is the dashboard of one replica.
type Server struct {
	hub           HubResources
	authenticator *access.Authenticator
	branches      *branchCache
	listener      net.Listener
	// certificate is nil if the dashboard serves plain HTTP.
	certificate *certwatcher.CertWatcher
	readSlots   *semaphore.Weighted
	streams     eventStreamCounts
	shards      *overview.ShardLeases
	// changes counts the changes to ClusterProviders and GitTargets. Each event stream polls it to learn when to look again.
	changes atomic.Uint64
}

// New opens the dashboard's port, and creates the key for session cookies if there is none yet.
func New(ctx context.Context, options Options, hub HubResources) (_ *Server, err error) {
	s := &Server{
		hub:       hub,
		shards:    overview.NewShardLeases(hub.Remotes.Secrets.Reader, hub.Namespace),
		readSlots: semaphore.NewWeighted(maxConcurrentReads),
		streams:   eventStreamCounts{byUser: map[string]int{}},
	}
	s.authenticator, err = access.NewAuthenticator(ctx, options.Options, hub.Remotes.Secrets, hub.Namespace)
	if err != nil {
		return nil, err
	}
	indexKey, err := s.authenticator.DeriveKey("history index")
	if err != nil {
		return nil, err
	}
	s.branches = newBranchCache(ctx, hub, historyindex.NewStore(filepath.Join(hub.Remotes.ScratchDir, "history"), indexKey))
	if dir := options.CertificateDir; dir != "" {
		s.certificate, err = certwatcher.New(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
		if err != nil {
			return nil, fmt.Errorf("--dashboard-cert-dir: %w", err)
		}
	}
	if err := errors.Join(s.countChanges(ctx, &v1alpha1.ClusterProvider{}), s.countChanges(ctx, &v1alpha1.GitTarget{})); err != nil {
		return nil, err
	}
	s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", options.BindAddress)
	if err != nil {
		return nil, fmt.Errorf("open the dashboard: %w", err)
	}
	return s, nil
}

// countChanges makes every change to an object of a kind increment s.changes.
func (s *Server) countChanges(ctx context.Context, kind client.Object) error {
	informer, err := s.hub.Cache.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	changed := func(any) { s.changes.Add(1) }
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(_, object any) { changed(object) },
	})
	return err
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (s *Server) NeedLeaderElection() bool { return false }

// Start serves until ctx ends.
func (s *Server) Start(ctx context.Context) (err error) {
	server := &http.Server{
		Handler:           withSecurityHeaders(s.routes()),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      2 * requestTimeout,
		IdleTimeout:       2 * requestTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		// The server logs each failed TLS handshake, which would let anyone flood the log.
		ErrorLog: stdlog.New(io.Discard, "", 0),
	}
	stop := context.AfterFunc(ctx, func() { _ = server.Close() })
	defer stop()
	go s.branches.evictIdle()
	if s.certificate == nil {
		err = server.Serve(s.listener)
	} else {
		go func() { _ = s.certificate.Start(ctx) }()
		server.TLSConfig = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: s.certificate.GetCertificate}
		err = server.ServeTLS(s.listener, "", "")
	}
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("serve the dashboard: %w", err)
}

func (s *Server) routes() http.Handler {
	routes := http.NewServeMux()
	const api = "GET /api/v1/"
	routes.Handle(api+"session", apiHandler(s.serveSession))
	routes.Handle(api+"clusters", jsonRoute(s, listClusters))
	routes.Handle(api+"clusters/{name}", jsonRoute(s, getCluster))
	routes.Handle(api+"targets", jsonRoute(s, listTargets))
	routes.Handle(api+"targets/{namespace}/{name}", jsonRoute(s, getTarget))
	routes.Handle(api+"targets/{namespace}/{name}/commits/{commit}", jsonRoute(s, getCommit))
	routes.Handle(api+"releases", jsonRoute(s, listReleases))
	routes.Handle(api+"rollouts", jsonRoute(s, listRollouts))
	routes.Handle(api+"changes", jsonRoute(s, listChanges))
	routes.Handle(api+"activity", jsonRoute(s, getActivity))
	routes.Handle(api+"compare/clusters", jsonRoute(s, compareClusters))
	routes.Handle(api+"compare/object", jsonRoute(s, compareObject))
	routes.Handle(api+"events", apiHandler(s.serveEvents))
	routes.Handle("GET /api/", apiHandler(func(http.ResponseWriter, *http.Request) error {
		return newAPIError(http.StatusNotFound, "there is no such route: see /api/v1/openapi.yaml")
	}))
	s.authenticator.Register(routes)
	registerPages(routes)
	return routes
}

// securityPolicy is the Content-Security-Policy. It lets a page load only the dashboard's own files.
// Its Trusted Types rules make the browser refuse to turn any string into markup, as through innerHTML.
const securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// withSecurityHeaders adds the security headers to every response, and rejects a POST from another origin.
func withSecurityHeaders(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", securityPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

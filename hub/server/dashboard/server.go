// Package dashboard serves the fleet's state and history, to a browser and as JSON. It is read-only.
//
// Every replica of every shard serves all of the fleet: state comes from the statuses on the hub, and content from Git.
// Each answer is made from the objects that its reader may see, so no list, total or event can hold another's.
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
	"tideway.dev/tideway/hub/server/dashboard/access"
	"tideway.dev/tideway/hub/server/overview"
	"tideway.dev/tideway/hub/shard"
)

const (
	requestTimeout = 30 * time.Second
	maxHeaderBytes = 64 << 10
	// maxConcurrentReads bounds the processors that reading Git takes from the mirrors.
	maxConcurrentReads = 2
)

// Options configure the dashboard.
type Options struct {
	// BindAddress is "0" to turn it off.
	BindAddress string
	// CertificateDir has tls.crt and tls.key. If it is empty, the dashboard serves plain HTTP.
	CertificateDir string
	access.Options
}

// On reports whether the dashboard listens.
func (o Options) On() bool { return o.BindAddress != "0" }

// Hub is what the dashboard needs of the replica that runs it.
type Hub struct {
	Namespace string
	Shard     shard.Name
	// Leads reports whether this replica runs its shard.
	Leads     func() bool
	Cache     cache.Cache
	Remotes   auth.Options
	Sensitive policy.SensitiveTypes
}

// Server is the dashboard of one replica.
type Server struct {
	hub           Hub
	authenticator *access.Authenticator
	branches      *branchCache
	listener      net.Listener
	certificate   *certwatcher.CertWatcher
	readSlots     *semaphore.Weighted
	streams       eventStreamCounts
	shards        *overview.Shards
	// changes counts the changes to providers and targets.
	changes atomic.Uint64
}

// New listens.
func New(ctx context.Context, options Options, hub Hub) (_ *Server, err error) {
	s := &Server{
		hub: hub, branches: newBranchCache(ctx, hub.Remotes, hub.Sensitive), shards: overview.NewShards(hub.Remotes.Secrets.Reader, hub.Namespace),
		readSlots: semaphore.NewWeighted(maxConcurrentReads), streams: eventStreamCounts{byUser: map[string]int{}},
	}
	s.authenticator, err = access.NewAuthenticator(ctx, options.Options, hub.Remotes.Secrets, hub.Namespace)
	if err != nil {
		return nil, err
	}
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

func (s *Server) countChanges(ctx context.Context, kind client.Object) error {
	informer, err := s.hub.Cache.GetInformer(ctx, kind)
	if err == nil {
		changed := func(any) { s.changes.Add(1) }
		_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc: changed, DeleteFunc: changed, UpdateFunc: func(_, object any) { changed(object) },
		})
	}
	return err
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (s *Server) NeedLeaderElection() bool { return false }

// Start serves until ctx ends.
func (s *Server) Start(ctx context.Context) (err error) {
	server := &http.Server{
		Handler:           withSecurityHeaders(s.routes()),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: requestTimeout, WriteTimeout: 2 * requestTimeout, IdleTimeout: 2 * requestTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		// Anyone can fail a handshake as often as they like.
		ErrorLog: stdlog.New(io.Discard, "", 0),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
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

// securityPolicy lets a page run its own files and nothing else. With Trusted Types, no string can become markup.
const securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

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

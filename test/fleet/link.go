package fleet

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// linkPrefix is the URL path under which a Link serves its cluster. Clusters behind a management server have such a prefix, and
// this way every test checks that the hub keeps it.
const linkPrefix = "/k8s/clusters/spoke"

// Link stands for the network between the hub and a spoke. It is a TLS proxy that records lists, watches and connections, and
// into which a test can inject faults.
type Link struct {
	t      *testing.T
	server *httptest.Server

	mu          sync.Mutex
	cluster     *Cluster
	backend     http.Handler
	interceptor Interceptor
	lists       []string
	watches     map[*http.Request]string
	connections int
}

// NewLink starts a link to a cluster.
func NewLink(t *testing.T, to *Cluster) *Link {
	t.Helper()
	l := &Link{t: t, watches: map[*http.Request]string{}}
	l.server = httptest.NewUnstartedServer(http.StripPrefix(linkPrefix, http.HandlerFunc(l.serve)))
	l.server.EnableHTTP2 = true
	l.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	l.server.Config.ConnState = l.countConnection
	l.server.StartTLS()
	l.Redirect(to)
	t.Cleanup(func() {
		_ = l.server.Config.Close()
		l.server.Close()
	})
	return l
}

// Kubeconfig returns an admin's kubeconfig that reaches the cluster through the link.
func (l *Link) Kubeconfig() *clientcmdapi.Config {
	l.mu.Lock()
	defer l.mu.Unlock()
	config := l.cluster.Kubeconfig()
	config.Clusters["default"] = &clientcmdapi.Cluster{
		Server:                   l.server.URL + linkPrefix,
		CertificateAuthorityData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: l.server.Certificate().Raw}),
	}
	return config
}

// Redirect puts another cluster at the link's address, and drops the open connections.
func (l *Link) Redirect(to *Cluster) {
	l.t.Helper()
	target, err := url.Parse(to.Config.Host)
	require.NoError(l.t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.FlushInterval, proxy.ErrorLog = -1, log.New(io.Discard, "", 0)
	proxy.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(to.Config))
	require.NoError(l.t, err)

	l.mu.Lock()
	l.cluster, l.backend = to, proxy
	l.mu.Unlock()
	l.server.CloseClientConnections()
}

// Intercept replaces the interceptor, and drops the open connections.
func (l *Link) Intercept(interceptor Interceptor) {
	l.mu.Lock()
	l.interceptor = interceptor
	l.mu.Unlock()
	l.server.CloseClientConnections()
}

// Cut fails every request until Restore is called.
func (l *Link) Cut() {
	l.Intercept(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) })
}

// Restore removes any fault.
func (l *Link) Restore() { l.Intercept(nil) }

// IsWatch reports whether a request is a watch.
func IsWatch(r *http.Request) bool { return r.URL.Query().Get("watch") == "true" }

func (l *Link) serve(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	backend, interceptor := l.backend, l.interceptor
	if IsWatch(r) {
		l.watches[r] = r.URL.Path
	} else if limit := r.URL.Query().Get("limit"); limit != "" && limit != "1" {
		l.lists = append(l.lists, r.URL.Path)
	}
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.watches, r)
	}()
	if interceptor != nil {
		interceptor(w, r, backend)
	} else {
		backend.ServeHTTP(w, r)
	}
}

func (l *Link) countConnection(_ net.Conn, state http.ConnState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch state {
	case http.StateNew:
		l.connections++
	case http.StateClosed:
		l.connections--
	}
}

// Connections returns the number of open connections.
func (l *Link) Connections() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.connections
}

// Lists returns the URL path of every paginated list request for a resource so far. Requests with limit=1 are left out.
func (l *Link) Lists(resource string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.lists), func(p string) bool { return path.Base(p) != resource })
}

// WaitForWatches waits until the open watches have exactly these URL paths.
func (l *Link) WaitForWatches(paths ...string) {
	l.t.Helper()
	slices.Sort(paths)
	Eventually(l.t, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		var open []string
		for _, p := range l.watches {
			open = append(open, p)
		}
		slices.Sort(open)
		if !slices.Equal(open, paths) {
			return fmt.Errorf("the open watches are %q, want %q", open, paths)
		}
		return nil
	})
}

// SilentAddress returns an address that accepts connections and never answers.
func SilentAddress(t *testing.T) string {
	t.Helper()
	listener, err := listen(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			// Every connection stays open until the listener is closed.
			defer conn.Close()
		}
	}()
	return listener.Addr().String()
}

// WaitForNoConnections waits until the hub has closed every connection.
func (l *Link) WaitForNoConnections() {
	l.t.Helper()
	Eventually(l.t, func() error {
		if n := l.Connections(); n > 0 {
			return fmt.Errorf("%d connections are still open", n)
		}
		return nil
	})
}

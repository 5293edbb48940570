package fleet

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy is an HTTP CONNECT proxy. It ignores the requested host name, and connects to the requested port on loopback.
type Proxy struct {
	URL string
	// Tunnels counts the connections that the proxy has established, including closed connections.
	Tunnels atomic.Int64

	open sync.Map
}

// NewProxy starts a proxy for a test.
func NewProxy(t *testing.T) *Proxy {
	t.Helper()
	p := &Proxy{}
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	upstream, err := new(net.Dialer).DialContext(r.Context(), "tcp", "127.0.0.1:"+r.URL.Port())
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer upstream.Close()
	downstream, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer downstream.Close()
	p.Tunnels.Add(1)
	p.open.Store(downstream, nil)
	defer p.open.Delete(downstream)
	_, _ = io.WriteString(downstream, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(upstream, downstream)
		_ = upstream.Close()
	}()
	_, _ = io.Copy(downstream, upstream)
}

// Cut drops the open connections.
func (p *Proxy) Cut() {
	for conn := range p.open.Range {
		_ = conn.(net.Conn).Close()
	}
}

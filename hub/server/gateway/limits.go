package gateway

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// The limits on peers that have shown no credential yet, for each replica. Behind a load balancer all may share one source.
const (
	maxAnonymousConns          = 1024
	maxAnonymousConnsPerSource = 128
	connectionsPerSecond       = 200
	enrollmentsPerSecond       = 10

	minAgentLifetime = 5 * time.Second
)

// limitedListener closes the connections that are past the limits, before their handshake.
type limitedListener struct {
	net.Listener
	rate *rate.Limiter

	mu       sync.Mutex
	admitted map[net.Conn]netip.Prefix
	sources  map[netip.Prefix]int
}

func newLimitedListener(listener net.Listener) *limitedListener {
	return &limitedListener{
		Listener: listener, rate: rate.NewLimiter(connectionsPerSecond, 2*connectionsPerSecond),
		admitted: map[net.Conn]netip.Prefix{}, sources: map[netip.Prefix]int{},
	}
}

// Accept implements net.Listener.
func (d *limitedListener) Accept() (net.Conn, error) {
	for {
		conn, err := d.Listener.Accept()
		if err != nil || d.admit(conn) {
			return conn, err
		}
		_ = conn.Close()
	}
}

func (d *limitedListener) admit(conn net.Conn) bool {
	// One machine has a whole IPv6 network.
	address := conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
	source, _ := address.Prefix(min(address.BitLen(), 64))
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.admitted) >= maxAnonymousConns || d.sources[source] >= maxAnonymousConnsPerSource || !d.rate.Allow() {
		return false
	}
	d.admitted[conn] = source
	d.sources[source]++
	return true
}

func (d *limitedListener) onConnState(conn net.Conn, state http.ConnState) {
	if state == http.StateClosed || state == http.StateHijacked {
		d.release(conn)
	}
}

// connectionKey finds a request's connection in its context.
type connectionKey struct{}

// closeAfterResponse ends a connection with its first answer, unless keepOpen is called.
func closeAfterResponse(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		next.ServeHTTP(w, r)
	})
}

// keepOpen is for a peer that is no stranger.
func (s *Server) keepOpen(w http.ResponseWriter, r *http.Request) {
	w.Header().Del("Connection")
	s.listener.release(r.Context().Value(connectionKey{}).(net.Conn))
}

// release stops counting a connection.
func (d *limitedListener) release(conn net.Conn) {
	conn = conn.(*tls.Conn).NetConn()
	d.mu.Lock()
	defer d.mu.Unlock()
	if source, ok := d.admitted[conn]; ok {
		delete(d.admitted, conn)
		d.sources[source]--
		if d.sources[source] == 0 {
			delete(d.sources, source)
		}
	}
}

package gateway

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"sync"

	"golang.org/x/time/rate"
)

// Each replica puts these limits on anonymous peers, which have not presented a credential yet.
// The limit per source is generous, because behind a load balancer all peers may share one address.
const (
	maxAnonymousConns          = 1024
	maxAnonymousConnsPerSource = 128
	connectionsPerSecond       = 200
	enrollmentsPerSecond       = 10
)

// limitedListener closes new connections that exceed the limits on anonymous peers, before their TLS handshake.
// A connection counts against the limits until it ends or its peer has authenticated.
type limitedListener struct {
	net.Listener
	rate *rate.Limiter

	mu sync.Mutex
	// admitted holds the source of each connection that counts against the limits.
	admitted map[net.Conn]netip.Prefix
	// sources counts the admitted connections of each source.
	sources map[netip.Prefix]int
}

func newLimitedListener(listener net.Listener) *limitedListener {
	return &limitedListener{
		Listener: listener, rate: rate.NewLimiter(connectionsPerSecond, 2*connectionsPerSecond),
		admitted: map[net.Conn]netip.Prefix{}, sources: map[netip.Prefix]int{},
	}
}

// Accept implements net.Listener.
func (l *limitedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		admitted := l.admit(conn)
		if admitted {
			return conn, nil
		}
		_ = conn.Close()
	}
}

// admit starts counting a new connection, or returns false if the connection would exceed a limit.
func (l *limitedListener) admit(conn net.Conn) bool {
	// A source is one IPv4 address or one IPv6 /64 network, because a single machine can use any address in its /64.
	address := conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
	source, _ := address.Prefix(min(address.BitLen(), 64))
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.admitted) >= maxAnonymousConns || l.sources[source] >= maxAnonymousConnsPerSource {
		return false
	}
	withinRate := l.rate.Allow()
	if !withinRate {
		return false
	}
	l.admitted[conn] = source
	l.sources[source]++
	return true
}

// onConnState is the HTTP server's ConnState hook. It releases a connection that is closed, or is upgraded to a tunnel.
func (l *limitedListener) onConnState(conn net.Conn, state http.ConnState) {
	if state == http.StateClosed || state == http.StateHijacked {
		l.release(conn)
	}
}

// connectionKey is the context key under which a request's connection is stored.
type connectionKey struct{}

// closeAfterResponse closes a connection after its first response, unless the handler calls keepOpen.
func closeAfterResponse(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		next.ServeHTTP(w, r)
	})
}

// keepOpen lets an authenticated peer reuse its connection, and stops counting the connection as anonymous.
func (s *Server) keepOpen(w http.ResponseWriter, r *http.Request) {
	w.Header().Del("Connection")
	s.listener.release(r.Context().Value(connectionKey{}).(net.Conn))
}

// release stops counting a connection, given as the *tls.Conn that the HTTP server sees. A second call does nothing.
func (l *limitedListener) release(conn net.Conn) {
	conn = conn.(*tls.Conn).NetConn()
	l.mu.Lock()
	defer l.mu.Unlock()
	if source, ok := l.admitted[conn]; ok {
		delete(l.admitted, conn)
		l.sources[source]--
		if l.sources[source] == 0 {
			delete(l.sources, source)
		}
	}
}

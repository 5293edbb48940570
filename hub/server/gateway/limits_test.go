package gateway

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// fakeConn is a connection that has nothing but a remote address.
type fakeConn struct {
	net.Conn
	remote netip.Addr
}

func (c *fakeConn) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(c.remote, 1))
}

func connFrom(address string) net.Conn { return &fakeConn{remote: netip.MustParseAddr(address)} }

func TestAnonymousConnectionsAreLimitedBySource(t *testing.T) {
	for name, c := range map[string]struct {
		busy, next string
		admitted   bool
	}{
		"a busy address gets no more":      {"192.0.2.1", "192.0.2.1", false},
		"its neighbour is not affected":    {"192.0.2.1", "192.0.2.2", true},
		"its IPv6 form is the same source": {"192.0.2.1", "::ffff:192.0.2.1", false},
		"an IPv6 /64 is one source":        {"2001:db8::1", "2001:db8::2", false},
		"another /64 is not affected":      {"2001:db8::1", "2001:db8:0:1::1", true},
	} {
		t.Run(name, func(t *testing.T) {
			listener := newLimitedListener(nil)
			for range maxAnonymousConnsPerSource {
				require.True(t, listener.admit(connFrom(c.busy)))
			}
			require.Equal(t, c.admitted, listener.admit(connFrom(c.next)))
		})
	}
}

func TestAConnectionGivesUpItsPlaceOnlyOnce(t *testing.T) {
	listener := newLimitedListener(nil)
	var last net.Conn
	for range maxAnonymousConnsPerSource {
		last = connFrom("192.0.2.1")
		require.True(t, listener.admit(last))
	}
	// The peer authenticates, and later closes its connection.
	listener.release(tls.Server(last, nil))
	listener.onConnState(tls.Server(last, nil), http.StateClosed)
	require.True(t, listener.admit(connFrom("192.0.2.1")))
	require.False(t, listener.admit(connFrom("192.0.2.1")))
}

func TestAnAuditRouteIsLimitedOnItsOwn(t *testing.T) {
	for name, exhaust := range map[string]func(*routeLimiter){
		"too many batches in flight": func(l *routeLimiter) {
			for range maxBatchesInFlight {
				l.admit()
			}
		},
		"too many batches in a second": func(l *routeLimiter) {
			for range 2 * batchesPerSecond {
				l.admit()
				l.release()
			}
		},
		"too many bytes in a second": func(l *routeLimiter) { l.spend(2 * batchBytesPerSecond) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				limiters := routeLimiters{byRoute: map[string]*routeLimiter{}}
				exhaust(limiters.forRoute("busy"))
				require.False(t, limiters.forRoute("busy").admit())
				require.True(t, limiters.forRoute("quiet").admit())
			})
		})
	}
}

func TestARefusedBatchHoldsNoPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiters := routeLimiters{byRoute: map[string]*routeLimiter{}}
		limiter := limiters.forRoute("busy")
		limiter.spend(2 * batchBytesPerSecond)
		for range maxBatchesInFlight {
			require.False(t, limiter.admit())
		}
		time.Sleep(time.Second)
		require.True(t, limiter.admit())
	})
}

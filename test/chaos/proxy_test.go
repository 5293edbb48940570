//go:build linux

package chaos

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// tcpProxy forwards TCP connections from the hub to an API server. A fault can drop or stall the connections.
type tcpProxy struct {
	net.Listener
	to string

	mu sync.Mutex
	// passing is a closed channel while bytes may pass, and an open channel during a stall. The open connections last until end
	// cancels current.
	passing chan struct{}
	current context.Context
	end     context.CancelFunc
}

func newTCPProxy(t *testing.T, to string) *tcpProxy {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	w := &tcpProxy{Listener: listener, to: to, passing: make(chan struct{}), end: func() {}}
	close(w.passing)
	w.drop()
	t.Cleanup(func() {
		_ = listener.Close()
		w.drop()
	})
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go w.forward(near)
		}
	}()
	return w
}

// drop ends the open connections.
func (w *tcpProxy) drop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.end()
	w.current, w.end = context.WithCancel(context.Background())
}

// stall holds back all traffic, even the closing of a connection, until release is called.
func (w *tcpProxy) stall() (release func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	passing := make(chan struct{})
	w.passing = passing
	return func() { close(passing) }
}

func (w *tcpProxy) state() (context.Context, chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.current, w.passing
}

// forward copies bytes in both directions between the hub's connection and the server, until either side ends or is dropped.
func (w *tcpProxy) forward(near net.Conn) {
	defer near.Close()
	ctx, _ := w.state()
	ctx, end := context.WithCancel(ctx)
	defer end()
	far, err := new(net.Dialer).DialContext(ctx, "tcp", w.to)
	if err != nil {
		w.waitOutStall(ctx)
		return
	}
	defer far.Close()
	pump := func(to io.Writer, from io.Reader) {
		defer end()
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			if !w.waitOutStall(ctx) || err != nil {
				return
			} else if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
		}
	}
	go pump(far, near)
	go pump(near, far)
	<-ctx.Done()
}

// waitOutStall blocks during a stall, and reports whether the connection is still open.
func (w *tcpProxy) waitOutStall(ctx context.Context) bool {
	_, passing := w.state()
	select {
	case <-passing:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

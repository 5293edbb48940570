// Package agent holds the tunnels that agents have opened, and dials through them.
// A tunnel exists only while its cluster is engaged, and only for the key that the cluster has enrolled.
package agent

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/hashicorp/yamux"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/agentapi"
	"tideway.dev/tideway/internal/pki"
	"tideway.dev/tideway/internal/problem"
)

// ErrUnexpectedAgent refuses a tunnel.
var ErrUnexpectedAgent = errors.New("the hub does not expect this agent at present")

// Tunnels are the tunnels of one replica. The zero value has none.
type Tunnels struct {
	mu    sync.Mutex
	slots map[string]*TunnelSlot
}

// TunnelSlot is the place for one cluster's tunnel.
type TunnelSlot struct {
	ctx     context.Context
	cluster string
	key     string

	mu          sync.Mutex
	session     *yamux.Session
	certificate *x509.Certificate
}

// Expect admits the agent that has a key, until ctx ends. key is empty if none has enrolled.
func (t *Tunnels) Expect(ctx context.Context, cluster, key string) *TunnelSlot {
	s := &TunnelSlot{ctx: ctx, cluster: cluster, key: key}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.slots == nil {
		t.slots = map[string]*TunnelSlot{}
	}
	t.slots[cluster] = s
	context.AfterFunc(ctx, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.slots[cluster] == s {
			delete(t.slots, cluster)
		}
	})
	return s
}

func (t *Tunnels) slotFor(certificate *x509.Certificate) *TunnelSlot {
	t.mu.Lock()
	defer t.mu.Unlock()
	cluster, isAgent := pki.Holder(certificate, pki.Agent)
	if s := t.slots[cluster]; isAgent && s != nil && s.key == pki.Pin(certificate.RawSubjectPublicKeyInfo) {
		return s
	}
	return nil
}

// Expects reports whether Serve would take a tunnel from the holder of a verified certificate.
func (t *Tunnels) Expects(certificate *x509.Certificate) bool { return t.slotFor(certificate) != nil }

// Renewed records an agent's new certificate.
func (t *Tunnels) Renewed(certificate *x509.Certificate) {
	if s := t.slotFor(certificate); s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.certificate = certificate
	}
}

// Serve makes conn the tunnel of the certificate's cluster, in place of any other, and returns when it has ended.
// It calls opened once the tunnel can be dialled.
func (t *Tunnels) Serve(certificate *x509.Certificate, conn net.Conn, opened func()) error {
	s := t.slotFor(certificate)
	if s == nil {
		return ErrUnexpectedAgent
	}
	session, err := yamux.Client(conn, agentapi.SessionConfig())
	if err != nil {
		return fmt.Errorf("open a tunnel: %w", err)
	}
	defer session.Close()
	// An agent has nothing to ask of the hub.
	if err := session.GoAway(); err != nil {
		return fmt.Errorf("open a tunnel: %w", err)
	}
	s.mu.Lock()
	previous := s.session
	s.session, s.certificate = session, certificate
	s.mu.Unlock()
	if previous != nil {
		_ = previous.Close()
	}
	opened()
	select {
	case <-session.CloseChan():
	case <-s.ctx.Done():
	}
	return nil
}

// Certificate returns the latest that the agent has shown or been given, or nil.
func (s *TunnelSlot) Certificate() *x509.Certificate {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.certificate
}

// Dial opens a connection to the agent's relay.
func (s *TunnelSlot) Dial(context.Context, string, string) (net.Conn, error) {
	s.mu.Lock()
	session := s.session
	s.mu.Unlock()
	switch {
	case s.key == "":
		return nil, problem.New(v1alpha1.AgentNotConnectedReason, "no agent has enrolled: install it with the command that tideway invite %s prints", s.cluster)
	case session != nil:
		if conn, err := session.Open(); err == nil {
			return conn, nil
		}
	}
	return nil, problem.New(v1alpha1.AgentNotConnectedReason, "the agent is not connected: see its log on the cluster")
}

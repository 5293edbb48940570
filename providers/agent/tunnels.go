// Package agent is the hub's end of the tunnels that agents open. It lets the hub dial a cluster through its tunnel.
//
// A tunnel exists only while its cluster is engaged, and only for the key that the cluster's agent has enrolled.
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

// ErrUnexpectedAgent is the error of Serve if the agent's cluster is not engaged on this replica, or has enrolled another
// key.
var ErrUnexpectedAgent = errors.New("the hub does not expect this agent at present")

// Tunnels holds the tunnels of one replica of the hub. The zero value is ready to use.
type Tunnels struct {
	mu    sync.Mutex
	slots map[string]*TunnelSlot
}

// TunnelSlot holds the current tunnel of one engaged cluster. The slot exists before the agent connects, and stays the
// same when the agent reconnects.
type TunnelSlot struct {
	ctx     context.Context
	cluster string
	// key is the pin of the agent's public key, or empty if no agent has enrolled.
	key string

	mu sync.Mutex
	// session is nil until the agent has connected for the first time.
	session     *yamux.Session
	certificate *x509.Certificate
}

// Expect creates the slot for a cluster, in place of any earlier slot. Until ctx ends, Serve accepts tunnels for the
// cluster from the agent whose public key has the pin key. key is empty if no agent has enrolled yet.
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

// slotFor returns the slot that expects the agent with this certificate, or nil if there is none.
func (t *Tunnels) slotFor(certificate *x509.Certificate) *TunnelSlot {
	t.mu.Lock()
	defer t.mu.Unlock()
	cluster, isAgent := pki.NameWithRole(certificate, pki.Agent)
	if s := t.slots[cluster]; isAgent && s != nil && s.key == pki.Fingerprint(certificate.RawSubjectPublicKeyInfo) {
		return s
	}
	return nil
}

// Expects reports whether Serve would accept a tunnel from the agent with this certificate. The caller must have verified
// the certificate.
func (t *Tunnels) Expects(certificate *x509.Certificate) bool { return t.slotFor(certificate) != nil }

// Renewed records that the hub has issued a new certificate to an agent, so that the ClusterProvider shows the new expiry.
func (t *Tunnels) Renewed(certificate *x509.Certificate) {
	if s := t.slotFor(certificate); s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.certificate = certificate
	}
}

// Serve makes conn the tunnel of the cluster that the certificate names, and closes any earlier tunnel of that cluster. It
// calls opened once the tunnel can be dialled, and returns when the tunnel has ended.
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
	// Refuse the streams that the agent might open. Only the hub sends requests through a tunnel.
	if err := session.GoAway(); err != nil {
		return fmt.Errorf("open a tunnel: %w", err)
	}
	s.mu.Lock()
	previous := s.session
	s.session = session
	s.certificate = certificate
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

// Certificate returns the latest certificate that the agent has presented or been issued, or nil if there is none yet.
func (s *TunnelSlot) Certificate() *x509.Certificate {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.certificate
}

// Dial opens a connection through the tunnel to the agent, which relays it to the API server. Dial has the signature of
// rest.Config.Dial, and ignores the address.
func (s *TunnelSlot) Dial(context.Context, string, string) (net.Conn, error) {
	if s.key == "" {
		return nil, problem.New(v1alpha1.AgentNotConnectedReason,
			"no agent has enrolled: install it with the command that tideway invite %s prints", s.cluster)
	}
	s.mu.Lock()
	session := s.session
	s.mu.Unlock()
	if session != nil {
		conn, err := session.Open()
		if err == nil {
			return conn, nil
		}
	}
	return nil, problem.New(v1alpha1.AgentNotConnectedReason, "the agent is not connected: see its log on the cluster")
}

// Package authority loads the hub's own certificate authority, and issues a replica's TLS certificates from it.
// The CA is generated once into the hub's key Secret, so all replicas share it and it survives restarts.
package authority

import (
	"context"
	"crypto/tls"
	"fmt"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/hub/internal/secrets"
	"tideway.dev/tideway/internal/credential"
	"tideway.dev/tideway/internal/pki"
)

const (
	// certificateEntry and privateKeyEntry are the entries of the hub's key Secret that hold the CA.
	certificateEntry = "ca.crt"
	privateKeyEntry  = "ca.key"
	// lifetime is how long a replica's certificate is valid.
	lifetime = 30 * 24 * time.Hour
)

// Load returns the CA of the hub that runs in namespace, and generates that CA if there is none yet.
func Load(ctx context.Context, store secrets.Store, namespace string) (*pki.Authority, error) {
	name := client.ObjectKey{Namespace: namespace, Name: secrets.HubKeys}
	data, _, err := store.Ensure(ctx, name, func(key string) bool { return key == privateKeyEntry }, func() (map[string][]byte, error) {
		certificate, key, err := pki.Generate()
		return map[string][]byte{certificateEntry: certificate, privateKeyEntry: key}, err
	})
	if err != nil {
		return nil, err
	}
	authority, err := pki.Load(data[certificateEntry], data[privateKeyEntry])
	if err != nil {
		return nil, fmt.Errorf("%w: restore %s and %s in Secret %s, or remove both and invite every agent again",
			err, certificateEntry, privateKeyEntry, name)
	}
	return authority, nil
}

// Certificate is a replica's TLS certificate for Hosts, which is issued and renewed on demand.
// Its private key exists only in the memory of the process.
type Certificate struct {
	Authority *pki.Authority
	Hosts     []string

	mu      sync.Mutex
	current *tls.Certificate
}

// Get returns the current certificate. It first issues a new certificate if there is none, or if renewal is due.
func (c *Certificate) Get() (_ *tls.Certificate, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil || time.Now().After(credential.OfCertificate(c.current.Leaf).RenewAt()) {
		c.current, err = c.Authority.Issue(pki.Replica, "tideway", lifetime, c.Hosts...)
	}
	return c.current, err
}

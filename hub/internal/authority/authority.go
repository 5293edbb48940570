// Package authority keeps the hub's own CA, and the certificates that a replica has from it.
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
	certificateKey, keyKey = "ca.crt", "ca.key"
	lifetime               = 30 * 24 * time.Hour
)

// Load returns the CA of the hub in a namespace, and creates it if there is none yet.
func Load(ctx context.Context, store secrets.Store, namespace string) (*pki.Authority, error) {
	name := client.ObjectKey{Namespace: namespace, Name: secrets.HubKeys}
	data, _, err := store.Ensure(ctx, name, func(key string) bool { return key == keyKey }, func() (map[string][]byte, error) {
		certificate, key, err := pki.Generate()
		return map[string][]byte{certificateKey: certificate, keyKey: key}, err
	})
	if err != nil {
		return nil, err
	}
	authority, err := pki.Load(data[certificateKey], data[keyKey])
	if err != nil {
		return nil, fmt.Errorf("%w: restore %s and %s in Secret %s, or remove both and invite every agent again", err, certificateKey, keyKey, name)
	}
	return authority, nil
}

// Certificate is a replica's certificate, which renews itself. Its key never leaves the process.
type Certificate struct {
	Authority *pki.Authority
	Hosts     []string

	mu      sync.Mutex
	current *tls.Certificate
}

// Get returns a certificate that is far from its end.
func (c *Certificate) Get() (_ *tls.Certificate, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil || time.Now().After(credential.OfCertificate(c.current.Leaf).RenewAt()) {
		c.current, err = c.Authority.Issue(pki.Replica, "tideway", lifetime, c.Hosts...)
	}
	return c.current, err
}

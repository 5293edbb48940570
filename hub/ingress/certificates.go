package ingress

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/hub/secrets"
	"tideway.dev/tideway/internal/agentapi"
	"tideway.dev/tideway/internal/credential"
	"tideway.dev/tideway/internal/pki"
)

const (
	caCertificateKey, caKeyKey = "ca.crt", "ca.key"
	ownLifetime                = 30 * 24 * time.Hour
	// replicaHost is the name under which the replicas know each other.
	replicaHost = "replica.tideway.invalid"
)

func loadAuthority(ctx context.Context, store secrets.Store, namespace string) (*pki.Authority, error) {
	name := client.ObjectKey{Namespace: namespace, Name: secrets.HubKeys}
	data, _, err := store.Ensure(ctx, name, func(key string) bool { return key == caKeyKey }, func() (map[string][]byte, error) {
		certificate, key, err := pki.Generate()
		return map[string][]byte{caCertificateKey: certificate, caKeyKey: key}, err
	})
	if err != nil {
		return nil, err
	}
	authority, err := pki.Load(data[caCertificateKey], data[caKeyKey])
	if err != nil {
		return nil, fmt.Errorf("%w: restore %s and %s in Secret %s, or remove both and invite every agent again", err, caCertificateKey, caKeyKey, name)
	}
	return authority, nil
}

// ownCertificate is a replica's certificate from the hub's CA. Its key never leaves the process.
type ownCertificate struct {
	authority *pki.Authority
	hosts     []string

	mu      sync.Mutex
	current *tls.Certificate
}

func (o *ownCertificate) get() (_ *tls.Certificate, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.current == nil || time.Now().After(credential.OfCertificate(o.current.Leaf).RenewAt()) {
		o.current, err = o.authority.Issue(pki.Replica, "tideway", ownLifetime, o.hosts...)
	}
	return o.current, err
}

// givenCertificate is one from files, which are read again when they change.
type givenCertificate struct {
	*certwatcher.CertWatcher
	// authority is nil if there is no ca.crt.
	authority *x509.Certificate
}

func watchCertificate(dir string) (*givenCertificate, error) {
	watcher, err := certwatcher.New(filepath.Join(dir, corev1.TLSCertKey), filepath.Join(dir, corev1.TLSPrivateKeyKey))
	if err != nil {
		return nil, fmt.Errorf("read the ingress's certificate: %w", err)
	}
	text, err := os.ReadFile(filepath.Clean(filepath.Join(dir, caCertificateKey)))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
		return &givenCertificate{CertWatcher: watcher}, nil
	}
	authorities, parseErr := cert.ParseCertsPEM(text)
	if err := cmp.Or(err, parseErr); err != nil {
		return nil, fmt.Errorf("read %s of the ingress's certificate: %w", caCertificateKey, err)
	}
	return &givenCertificate{CertWatcher: watcher, authority: authorities[0]}, nil
}

// certificate returns a chain that ends in the CA that agents have pinned.
func (s *Server) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if s.given == nil || hello.ServerName == replicaHost {
		return s.own.get()
	}
	given, err := s.given.GetCertificate(hello)
	if err != nil || s.given.authority == nil {
		return given, err
	}
	chained := *given
	chained.Certificate = append(slices.Clip(given.Certificate), s.given.authority.Raw)
	return &chained, nil
}

// Publish tells tideway invite how the ingress is reached. s is nil while it is off.
func (s *Server) Publish(ctx context.Context, writer client.Writer, namespace string) error {
	published := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: agentapi.IngressConfigMap}}
	switch {
	case s == nil:
	case s.given == nil:
		published.Data = map[string]string{agentapi.URLKey: s.URL, agentapi.PinKey: pki.Pin(s.authority.Certificate.RawSubjectPublicKeyInfo)}
	case s.given.authority != nil:
		published.Data = map[string]string{agentapi.URLKey: s.URL, agentapi.PinKey: pki.Pin(s.given.authority.RawSubjectPublicKeyInfo)}
	default:
		published.Data = map[string]string{agentapi.URLKey: s.URL}
	}
	if s != nil {
		published.Data[agentapi.ImageKey] = s.AgentImage
	}
	err := writer.Update(ctx, published)
	switch {
	case s == nil && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err)):
		return nil
	case apierrors.IsNotFound(err):
		err = writer.Create(ctx, published)
	}
	if err != nil {
		return fmt.Errorf("write ConfigMap %s: %w", agentapi.IngressConfigMap, err)
	}
	return nil
}

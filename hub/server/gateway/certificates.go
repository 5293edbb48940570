package gateway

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
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/internal/agentapi"
	"tideway.dev/tideway/internal/auditapi"
	"tideway.dev/tideway/internal/pki"
)

const caCertificateKey = "ca.crt"

// fileCertificate is one from files, which are read again when they change.
type fileCertificate struct {
	*certwatcher.CertWatcher
	// authority is nil if there is no ca.crt.
	authority *x509.Certificate
}

func watchCertificate(dir string) (*fileCertificate, error) {
	watcher, err := certwatcher.New(filepath.Join(dir, corev1.TLSCertKey), filepath.Join(dir, corev1.TLSPrivateKeyKey))
	if err != nil {
		return nil, fmt.Errorf("read the ingress's certificate: %w", err)
	}
	text, err := os.ReadFile(filepath.Clean(filepath.Join(dir, caCertificateKey)))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
		return &fileCertificate{CertWatcher: watcher}, nil
	}
	authorities, parseErr := cert.ParseCertsPEM(text)
	if err := cmp.Or(err, parseErr); err != nil {
		return nil, fmt.Errorf("read %s of the ingress's certificate: %w", caCertificateKey, err)
	}
	return &fileCertificate{CertWatcher: watcher, authority: authorities[0]}, nil
}

// servingCertificate returns a chain that ends in the CA that agents have pinned.
func (s *Server) servingCertificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if s.fromFiles == nil || hello.ServerName == replicaHost {
		return s.selfIssued.Get()
	}
	given, err := s.fromFiles.GetCertificate(hello)
	if err != nil || s.fromFiles.authority == nil {
		return given, err
	}
	chained := *given
	chained.Certificate = append(slices.Clip(given.Certificate), s.fromFiles.authority.Raw)
	return &chained, nil
}

// Publish tells tideway invite and tideway audit-config how the ingress is reached. s is nil while it is off.
func (s *Server) Publish(ctx context.Context, writer client.Writer, namespace string) error {
	published := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: agentapi.IngressConfigMap}}
	if s != nil {
		published.Data = s.publishedData()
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

func (s *Server) publishedData() map[string]string {
	var sensitive []string
	for _, t := range s.hub.Sensitive {
		sensitive = append(sensitive, t.Group+"/"+t.Resource)
	}
	data := map[string]string{agentapi.URLKey: s.URL, agentapi.ImageKey: s.AgentImage, auditapi.SensitiveKey: strings.Join(sensitive, ",")}
	ca := s.authority.Certificate
	if s.fromFiles != nil {
		ca = s.fromFiles.authority
	}
	if ca != nil {
		data[agentapi.PinKey], data[auditapi.CAKey] = pki.Pin(ca.RawSubjectPublicKeyInfo), string(pki.Encode(ca.Raw))
	}
	return data
}

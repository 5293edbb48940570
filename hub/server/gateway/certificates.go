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

// fileCertificate is a serving certificate from tls.crt and tls.key, which are read again when they change.
type fileCertificate struct {
	*certwatcher.CertWatcher
	// authority is the first certificate in ca.crt, which is read only at the start. It is nil if that file is missing or empty.
	authority *x509.Certificate
}

func watchCertificate(dir string) (*fileCertificate, error) {
	watcher, err := certwatcher.New(filepath.Join(dir, corev1.TLSCertKey), filepath.Join(dir, corev1.TLSPrivateKeyKey))
	if err != nil {
		return nil, fmt.Errorf("read the gateway's certificate from --ingress-cert-dir: %w", err)
	}
	text, err := os.ReadFile(filepath.Clean(filepath.Join(dir, caCertificateKey)))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
		return &fileCertificate{CertWatcher: watcher}, nil
	}
	authorities, parseErr := cert.ParseCertsPEM(text)
	if err := cmp.Or(err, parseErr); err != nil {
		return nil, fmt.Errorf("read %s from --ingress-cert-dir: %w", caCertificateKey, err)
	}
	return &fileCertificate{CertWatcher: watcher, authority: authorities[0]}, nil
}

// servingCertificate picks the certificate for a TLS handshake. Other replicas always get the certificate from the hub's CA.
// A certificate from files is sent with its CA appended, because agents know only that CA's fingerprint.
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

// Publish writes the ConfigMap from which tideway invite and tideway audit-config learn how to reach the gateway.
func (s *Server) Publish(ctx context.Context, writer client.Writer, namespace string) error {
	configMap := emptyConfigMap(namespace)
	configMap.Data = s.publishedData()
	err := writer.Update(ctx, configMap)
	if apierrors.IsNotFound(err) {
		err = writer.Create(ctx, configMap)
	}
	if err != nil {
		return fmt.Errorf("write ConfigMap %s: %w", agentapi.IngressConfigMap, err)
	}
	return nil
}

// Unpublish empties the ConfigMap that Publish writes, for a hub whose gateway is off.
// Such a hub may have no ConfigMap, or no permission to update it, and neither is an error.
func Unpublish(ctx context.Context, writer client.Writer, namespace string) error {
	err := writer.Update(ctx, emptyConfigMap(namespace))
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return fmt.Errorf("write ConfigMap %s: %w", agentapi.IngressConfigMap, err)
	}
	return nil
}

func emptyConfigMap(namespace string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: agentapi.IngressConfigMap}}
}

// publishedData returns the ConfigMap's data. It names no CA if the serving certificate comes from files without a ca.crt.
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
		data[agentapi.PinKey] = pki.Fingerprint(ca.RawSubjectPublicKeyInfo)
		data[auditapi.CAKey] = string(pki.Encode(ca.Raw))
	}
	return data
}

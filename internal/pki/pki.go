// Package pki is the hub's own certificate authority, which signs the certificates of the hub's replicas and of the
// agents. The package also loads the CAs that users configure.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"time"

	"k8s.io/client-go/util/keyutil"
)

const (
	authorityLifetime = 30 * 365 * 24 * time.Hour
	// backdating allows for clocks that differ: a certificate is valid from this long before it was signed, or from a
	// tenth of its lifetime before if that is less.
	backdating = time.Hour
)

// Role is what the holder of a certificate may do. It is the subject's organizational unit.
type Role string

// The roles.
const (
	Agent   Role = "agent"
	Replica Role = "replica"
)

// NameWithRole returns the common name of a verified certificate, and whether the certificate has the given role.
func NameWithRole(certificate *x509.Certificate, role Role) (string, bool) {
	units := certificate.Subject.OrganizationalUnit
	return certificate.Subject.CommonName, len(units) == 1 && units[0] == string(role)
}

// Fingerprint identifies the public key in a certificate or a request, given as its SubjectPublicKeyInfo.
func Fingerprint(publicKeyInfo []byte) string {
	sum := sha256.Sum256(publicKeyInfo)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// NewKey generates a private key, and also returns its PEM encoding.
func NewKey() (crypto.Signer, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	text, err := keyutil.MarshalPrivateKeyToPEM(key)
	return key, text, err
}

// Encode returns a certificate as PEM.
func Encode(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// Generate returns the certificate and the key of a new authority, as PEM.
func Generate() (certificate, key []byte, err error) {
	signer, key, err := NewKey()
	if err != nil {
		return nil, nil, err
	}
	template := valid(authorityLifetime)
	template.Subject = pkix.Name{CommonName: "Tideway hub"}
	template.IsCA, template.BasicConstraintsValid, template.MaxPathLenZero, template.KeyUsage = true, true, true, x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, template, template, signer.Public(), signer)
	return Encode(der), key, err
}

func valid(lifetime time.Duration) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{NotBefore: now.Add(-min(backdating, lifetime/10)), NotAfter: now.Add(lifetime), KeyUsage: x509.KeyUsageDigitalSignature}
}

// Authority signs certificates.
type Authority struct {
	Certificate *x509.Certificate
	// Pool trusts only Certificate.
	Pool *x509.CertPool
	key  crypto.PrivateKey
}

// Load reads an authority from the PEM certificate and key that Generate has returned.
func Load(certificate, key []byte) (*Authority, error) {
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, fmt.Errorf("read the hub's CA: %w", err)
	}
	if !pair.Leaf.IsCA {
		return nil, errors.New("read the hub's CA: its certificate is not a CA certificate")
	}
	a := &Authority{Certificate: pair.Leaf, Pool: x509.NewCertPool(), key: pair.PrivateKey}
	a.Pool.AddCert(a.Certificate)
	return a, nil
}

// Sign returns a client certificate for a key, as DER. If hosts are given, it is also a server certificate for them.
func (a *Authority) Sign(key crypto.PublicKey, role Role, name string, lifetime time.Duration, hosts ...string) ([]byte, error) {
	template := valid(lifetime)
	template.Subject = pkix.Name{CommonName: name, OrganizationalUnit: []string{string(role)}}
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	if len(hosts) > 0 {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return x509.CreateCertificate(rand.Reader, template, a.Certificate, key, a.key)
}

// Issue returns a new key with its certificate, followed by the authority's own.
func (a *Authority) Issue(role Role, name string, lifetime time.Duration, hosts ...string) (*tls.Certificate, error) {
	key, _, err := NewKey()
	if err != nil {
		return nil, err
	}
	der, err := a.Sign(key.Public(), role, name, lifetime, hosts...)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der, a.Certificate.Raw}, PrivateKey: key, Leaf: leaf}, err
}

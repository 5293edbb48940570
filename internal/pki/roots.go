package pki

import (
	"crypto/x509"

	"tideway.dev/tideway/internal/textfile"
)

// SystemRoots returns a copy of the system's trusted CAs. The pool is empty on a system that has none.
func SystemRoots() *x509.CertPool {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return x509.NewCertPool()
	}
	return roots
}

// AddRoots adds the certificates in a PEM file to roots, and reports whether the file held any.
func AddRoots(roots *x509.CertPool, file []byte) bool {
	return roots.AppendCertsFromPEM(textfile.Decode(file))
}

// Package credential reads how long a token or a certificate lasts. It verifies neither.
package credential

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"strings"
	"time"
)

// Annotations on a kubeconfig's Secret that let the hub renew its token.
const (
	// ServiceAccountAnnotation is the token's ServiceAccount, as namespace/name.
	ServiceAccountAnnotation = "tideway.dev/service-account"
	// LifetimeAnnotation is the duration to ask for.
	LifetimeAnnotation = "tideway.dev/token-lifetime"
)

const longestWarning = 14 * 24 * time.Hour

// Validity is when a credential begins and ends. It is zero for a credential that has no expiry, or none that can be read.
type Validity struct{ From, Until time.Time }

// Known reports whether the credential says when it ends.
func (v Validity) Known() bool { return !v.Until.IsZero() }

// RenewAt returns when a third of the lifetime has passed. The other two thirds allow for outages.
func (v Validity) RenewAt() time.Time { return v.From.Add(v.Until.Sub(v.From) / 3) }

// WarnAt returns when a third of the lifetime is left, or two weeks if that is less.
func (v Validity) WarnAt() time.Time { return v.Until.Add(-min(v.Until.Sub(v.From)/3, longestWarning)) }

// OfToken reads the claims of a JSON Web Token.
func OfToken(token string) Validity {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return Validity{}
	}
	var claims struct{ Iat, Exp int64 }
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err == nil {
		err = json.Unmarshal(payload, &claims)
	}
	// A status cannot hold a time past the year 9999.
	if err != nil || claims.Exp <= 0 || claims.Exp >= 1<<37 {
		return Validity{}
	}
	return Validity{From: time.Unix(claims.Iat, 0), Until: time.Unix(claims.Exp, 0)}
}

// OfCertificate returns the validity of a certificate, which may be nil.
func OfCertificate(certificate *x509.Certificate) Validity {
	if certificate == nil {
		return Validity{}
	}
	return Validity{From: certificate.NotBefore, Until: certificate.NotAfter}
}

// OfPEM reads the first certificate in data.
func OfPEM(data []byte) Validity {
	block, _ := pem.Decode(data)
	if block == nil {
		return Validity{}
	}
	certificate, _ := x509.ParseCertificate(block.Bytes)
	return OfCertificate(certificate)
}

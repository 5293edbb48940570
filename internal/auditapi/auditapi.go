// Package auditapi is what the hub and tideway audit-config agree on.
package auditapi

import (
	"crypto/subtle"
	"time"
)

// Path is followed by a route's name, and takes its token as a bearer token.
const Path = "/audit-webhook/"

// MaxBatch bounds the body of a request, in bytes.
const MaxBatch = 16 << 20

// SecretName returns the Secret in the hub's namespace that holds a route's tokens.
func SecretName(route string) string { return "audit-" + route }

// The keys of that Secret.
const (
	TokenKey = "auditToken"
	// PreviousKey is the token before a rotation, which lasts until PreviousUntilKey, in RFC 3339.
	PreviousKey      = "previousToken"
	PreviousUntilKey = "previousUntil"
)

// Accepts reports whether a token is good for the route that has this Secret.
func Accepts(secret map[string][]byte, token string) bool {
	is := func(key string) bool {
		return token != "" && subtle.ConstantTimeCompare(secret[key], []byte(token)) == 1
	}
	until, _ := time.Parse(time.RFC3339, string(secret[PreviousUntilKey]))
	return is(TokenKey) || is(PreviousKey) && time.Now().Before(until)
}

// Keys of the ConfigMap in which the hub publishes its ingress.
const (
	// CAKey is empty if the system's CAs vouch for the ingress.
	CAKey = "ca.crt"
	// SensitiveKey lists the additional sensitive types, as group/resource, with commas between them.
	SensitiveKey = "sensitiveResources"
)

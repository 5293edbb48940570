// Package auditapi defines the route and the object names that the hub and the command tideway audit-config share.
package auditapi

import (
	"crypto/subtle"
	"time"
)

// Path is where API servers send audit events. It is followed by a route's name, and takes that route's bearer token.
const Path = "/audit-webhook/"

// MaxBatch bounds the body of a request, in bytes.
const MaxBatch = 16 << 20

// SecretName returns the Secret in the hub's namespace that holds a route's tokens.
func SecretName(route string) string { return "audit-" + route }

// The keys of the Secret that SecretName returns.
const (
	TokenKey = "auditToken"
	// PreviousKey holds the token from before a rotation. It is accepted until the RFC 3339 time in PreviousUntilKey.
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

// The keys that audit-config and --authors read from agentapi.IngressConfigMap.
const (
	// CAKey holds the hub's CA. It is empty if a public CA has signed the gateway's certificate.
	CAKey = "ca.crt"
	// SensitiveKey lists the additional sensitive types, as group/resource, with commas between them.
	SensitiveKey = "sensitiveResources"
)

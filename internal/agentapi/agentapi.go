// Package agentapi is what the hub, the agent and the command line agree on.
//
// An invite is a token, of which the hub keeps a hash. An agent trades it once for a certificate, and the hub then knows
// the cluster by that key alone. With the certificate the agent opens a WebSocket, in which the hub opens a yamux stream
// for each of its requests.
package agentapi

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"time"

	"github.com/hashicorp/yamux"
)

// The routes of the ingress. The first two take a certificate request and return a certificate, both as DER.
const (
	// EnrollPath is followed by the cluster's name, and takes the invite as a bearer token.
	EnrollPath = "/agent/v1/enroll/"
	RenewPath  = "/agent/v1/renew"
	TunnelPath = "/agent/v1/tunnel"
)

// MaxMessage bounds the body of each of those requests and answers.
const MaxMessage = 8 << 10

// HostSuffix ends the made-up host under which the hub knows a cluster that has an agent.
const HostSuffix = ".agent.tideway.invalid"

// SecretName returns the Secret in the hub's namespace that says who may speak for a cluster. It holds no credential.
func SecretName(cluster string) string { return "agent-" + cluster }

// The keys of that Secret.
const (
	TokenHashKey = "token.sha256"
	// ExpiresAtKey is when the token ends, in RFC 3339.
	ExpiresAtKey = "expiresAt"
	// AgentKeyKey is the pin of the key that has used the token.
	AgentKeyKey = "agentKey"
)

// HashToken returns what is stored of a token.
func HashToken(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return hex.AppendEncode(nil, sum[:])
}

// IngressConfigMap is where the hub says how it is reached, in its own namespace. Its URL is empty while the ingress is off.
const IngressConfigMap = "tideway-ingress"

// The keys of that ConfigMap.
const (
	URLKey   = "url"
	ImageKey = "image"
	// PinKey is empty if the system's CAs vouch for the ingress.
	PinKey = "caPin"
)

// OwnLabel marks the Secrets of the agent itself, with the value "true". They are never mirrored.
const OwnLabel = "tideway.dev/agent"

// SessionConfig returns the settings of both ends of a tunnel. Pings keep proxies from closing it, and find a dead one.
func SessionConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.KeepAliveInterval, config.ConnectionWriteTimeout, config.StreamOpenTimeout = 15*time.Second, 20*time.Second, 20*time.Second
	config.MaxStreamWindowSize, config.LogOutput = 1<<20, io.Discard
	return config
}

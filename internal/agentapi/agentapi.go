// Package agentapi defines the protocol and the object names that the hub, the agent and the command line share.
//
// An invite is a token, of which the hub keeps a hash. An agent exchanges the token once for a client certificate, and
// from then on the hub recognizes the cluster by the certificate's key. With the certificate the agent opens a WebSocket, in which the hub opens a yamux stream
// for each of its requests.
package agentapi

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"time"

	"github.com/hashicorp/yamux"
)

// The routes of the hub's gateway. EnrollPath and RenewPath take a certificate request and return a certificate, both as DER.
const (
	// EnrollPath is followed by the cluster's name, and takes the invite as a bearer token.
	EnrollPath = "/agent/v1/enroll/"
	RenewPath  = "/agent/v1/renew"
	TunnelPath = "/agent/v1/tunnel"
	// ReviewsPath takes an admissionapi.Batch as JSON.
	ReviewsPath = "/agent/v1/reviews"
)

// MaxMessage limits the size of a certificate request and of its response, in bytes.
const MaxMessage = 8 << 10

// HostSuffix ends the made-up host under which the hub knows a cluster that has an agent.
const HostSuffix = ".agent.tideway.invalid"

// SecretName returns the Secret in the hub's namespace that records a cluster's invite and its agent's key.
// It holds only hashes, and no credential.
func SecretName(cluster string) string { return "agent-" + cluster }

// The keys of the Secret that SecretName returns.
const (
	TokenHashKey = "token.sha256"
	// ExpiresAtKey is when the invite expires, in RFC 3339.
	ExpiresAtKey = "expiresAt"
	// AgentKeyKey is the fingerprint of the key of the agent that has used the invite.
	AgentKeyKey = "agentKey"
)

// HashToken returns the hash of an invite's token, which the hub stores instead of the token.
func HashToken(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return hex.AppendEncode(nil, sum[:])
}

// IngressConfigMap is the ConfigMap in the hub's namespace that tells the command line how spokes reach the hub's
// gateway. The URL in it is empty while the gateway is off.
const IngressConfigMap = "tideway-ingress"

// The keys of IngressConfigMap.
const (
	URLKey   = "url"
	ImageKey = "image"
	// PinKey holds the fingerprint of the hub's CA. It is empty if a public CA has signed the gateway's certificate.
	PinKey = "caPin"
)

// OwnLabel marks the Secrets of the agent itself, with the value "true". They are never mirrored.
const OwnLabel = "tideway.dev/agent"

// SessionConfig returns the settings of both ends of a tunnel. Pings keep proxies from closing it, and detect a dead tunnel.
func SessionConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.KeepAliveInterval, config.ConnectionWriteTimeout, config.StreamOpenTimeout = 15*time.Second, 20*time.Second, 20*time.Second
	config.MaxStreamWindowSize, config.LogOutput = 1<<20, io.Discard
	return config
}

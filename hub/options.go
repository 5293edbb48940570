package hub

import (
	"time"

	"tideway.dev/tideway/hub/delivery/cue"
	"tideway.dev/tideway/hub/delivery/module"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/server/dashboard"
	"tideway.dev/tideway/hub/server/gateway"
	"tideway.dev/tideway/hub/shard"
)

// disabledAddress turns a listener off.
const disabledAddress = "0"

// Options configure a hub.
type Options struct {
	// Namespace is the namespace that the hub runs in. It holds the spokes' kubeconfigs and the hub's keys.
	Namespace string
	// DataDir holds caches only, so it may be empty at any start.
	DataDir string
	// MemoryLimit is the limit of the hub's own process, in bytes, near which it starts no more clusters. 0 means no limit.
	MemoryLimit int64
	// These are addresses to listen on. The address "0" turns a listener off.
	HealthProbeAddress, MetricsAddress, PprofAddress string
	// MaxClusterSize limits the bytes of the objects that the hub keeps of one cluster.
	MaxClusterSize int64
	// SensitiveTypes are the types whose objects are handled like Secrets.
	SensitiveTypes policy.SensitiveTypes
	// DefaultKnownHosts names a ConfigMap in Namespace with the SSH host keys to fall back on. It may be empty.
	DefaultKnownHosts string

	// Shard is the shard that this replica runs.
	Shard shard.Name
	// Heartbeat records until when a hub has watched the shard's clusters.
	Heartbeat *shard.Heartbeat
	// Lease elects the leader among the replicas of the shard. It is nil without leader election.
	Lease *shard.Lease
	// Ingress configures the server that agents connect to, and that receives the spokes' audit events.
	Ingress   gateway.Options
	Dashboard dashboard.Options

	// WebhookAddress is where the admission webhook for CommitRequests listens. The address "0" turns it off.
	WebhookAddress string
	// AttributionGrace is how long a change waits for the audit event that names its author.
	AttributionGrace time.Duration
	// CommitRequestTTL is how long a finished CommitRequest is kept.
	CommitRequestTTL time.Duration

	// DefaultServiceAccount is impersonated for releases and Blueprints that name no service account. It may be empty.
	DefaultServiceAccount string
	Registries            module.Registries
	RenderLimits          cue.Limits
}

// isLeader reports whether this replica may write now. Without leader election, it always may.
func (o Options) isLeader() bool { return o.Lease == nil || o.Lease.Held() }

package mirror

import (
	"context"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/githost"
	"tideway.dev/tideway/spoke"
)

// Config is everything that the mirror of one GitTarget needs in order to run.
type Config struct {
	Name types.NamespacedName
	UID  types.UID
	// Created is when the GitTarget was created.
	Created time.Time
	SourceConfig
	DestinationConfig
	// RequestedAt is the GitTarget's reconcile annotation. A new value closes the commit windows, starts a resync,
	// and retries whatever has failed.
	RequestedAt string
	// Gaps is the target's log of gaps, which the mirror adds to. It is the same in every Config of a target.
	Gaps *GapLog
	// LastComparison is what the GitTarget's status said about the folder when this process took the target over.
	LastComparison LastComparison
	// Epoch is what Mirrors.Epoch returned before any of the objects that the Config is derived from was read.
	Epoch Epoch
}

// SourceConfig says what a target mirrors.
type SourceConfig struct {
	ClusterName, ClusterID string
	// IDConfirmed is true if the cluster has answered with ClusterID as the UID of its kube-system namespace.
	// A fingerprint confirms nothing, because a rebuilt cluster may have the same address and CA.
	IDConfirmed bool
	// AcceptedAt is when a person accepted ClusterID in place of another cluster's id. It is zero if nobody has, or if
	// that was not meant for this target.
	AcceptedAt time.Time
	// View is what policy lets the target see. Queued changes outside the view are dropped.
	View policy.View
	// Undecided is true while policy waits for the labels of the cluster's namespaces, and so may yet widen the view.
	Undecided bool
	// LacksLabels is true while a rule selects nothing because those labels cannot be read.
	LacksLabels bool
	// Rules names the rules that are in effect.
	Rules []string
	// Omitted names the rules that are suspended or refused, and the selected API groups whose types cannot be discovered.
	// Each has the time at which that began, or zero if that is not known.
	Omitted map[string]time.Time
	// Cluster is the connection on which the types in Routes are watched, and Catalog has all its types.
	// All three are empty while the cluster is not connected.
	Cluster *spoke.Cluster
	Catalog *spoke.Catalog
	Routes  []policy.Route
	// Audit finds the author of a change in the cluster's audit events. It is nil if attribution is off.
	Audit *attribution.AuditRoute
	// AuthorKeys say where an audit event has the author's name and email address.
	AuthorKeys attribution.ExtraKeys
}

// DestinationConfig says where and how a target writes.
type DestinationConfig struct {
	Remote       git.Remote
	Branch, Path string
	// Paused keeps the changes queued. A paused mirror does not contact the Git host.
	Paused bool
	// HostReady says that the GitProvider is Ready. When it turns true, a failed push is retried without further backoff.
	HostReady bool

	// A commit window closes when it has had no change for CommitWindow, and at the latest MaxDelay after it opened.
	CommitWindow, MaxDelay time.Duration
	Committer              git.CommitIdentity
	Messages               *commitmsg.Templates

	Format    *folder.DocumentFormat
	Placement v1alpha1.Placement
	GitEdits  v1alpha1.GitEditsMode
	// Proposals is nil unless the target proposes its changes in pull requests.
	Proposals *ProposalConfig
	// HasPushed says that the target has written to the folder before.
	HasPushed bool

	Prune v1alpha1.PruneMode
	// ApprovedPrune is the token with which a person has approved held deletes.
	ApprovedPrune string
	// PruneHeld says that deletes were already held when the mirror started.
	PruneHeld bool
}

// ProposalConfig says how a target proposes its changes.
type ProposalConfig struct {
	v1alpha1.PullRequests
	// Host returns the API of the Git host.
	Host func(context.Context) (githost.Client, error)
	// Listed has the pull requests in the GitTarget's status.
	Listed []v1alpha1.PullRequestStatus
}

// configEffects is what a running mirror has to do because its Config has changed.
type configEffects struct {
	// replan means that a plan made with the old Config must not be pushed, and that a resync follows.
	replan bool
	resync bool
	// flushAttribution ends the wait for authors, because the audit route is no longer the same.
	flushAttribution bool
	closeWindows     bool
	// retryPush ends the backoff after a failed push.
	retryPush bool
}

// compareConfigs returns the effects of replacing old with next. Formats are compared by pointer, so the caller keeps
// the old pointer for an equal format. Changes of View and Routes are not covered: their effect depends on the objects.
func compareConfigs(old, next Config) configEffects {
	requested := old.RequestedAt != next.RequestedAt
	switchesMode := (old.Proposals == nil) != (next.Proposals == nil)
	return configEffects{
		replan: switchesMode || old.Prune != next.Prune || old.Format != next.Format || old.GitEdits != next.GitEdits ||
			!reflect.DeepEqual(old.Placement, next.Placement),
		resync:           requested || old.Cluster != next.Cluster || old.ApprovedPrune != next.ApprovedPrune || old.Undecided != next.Undecided,
		flushAttribution: old.Audit != next.Audit,
		closeWindows:     requested || old.CommitWindow != next.CommitWindow || old.MaxDelay != next.MaxDelay,
		retryPush:        requested || switchesMode || next.HostReady && !old.HostReady || !next.AcceptedAt.Equal(old.AcceptedAt),
	}
}

// deniedBy returns a test for the changes that a view does not admit.
// A delete is admitted also for an object that no rule selects any more, if the rules that cover the object mirror deletes.
func deniedBy(view policy.View) func(queuedChange) bool {
	routes := map[*spoke.Type]policy.Route{}
	return func(c queuedChange) bool {
		route, ok := routes[c.Type]
		if !ok {
			route = view.Route(*c.Type)
			routes[c.Type] = route
		}
		if route.Selects(c.Object) != 0 {
			return false
		}
		return c.Operation != spoke.Delete || !route.OperationsIfDeselected(c.Object).Has(spoke.Delete)
	}
}

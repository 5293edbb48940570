package hub

import (
	"context"
	"errors"

	"tideway.dev/tideway/hub/controller/blueprint"
	"tideway.dev/tideway/hub/controller/bundlerelease"
	"tideway.dev/tideway/hub/controller/clusterpolicy"
	"tideway.dev/tideway/hub/controller/clusterprovider"
	"tideway.dev/tideway/hub/controller/clusterprovider/token"
	"tideway.dev/tideway/hub/controller/commitrequest"
	"tideway.dev/tideway/hub/controller/fleettarget"
	"tideway.dev/tideway/hub/controller/gitprovider"
	"tideway.dev/tideway/hub/controller/gittarget"
	releasecontroller "tideway.dev/tideway/hub/controller/release"
	"tideway.dev/tideway/hub/controller/watchrule"
	"tideway.dev/tideway/hub/controller/wavefront"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/fanout"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/delivery/revision"
	"tideway.dev/tideway/hub/delivery/sourceref"
	"tideway.dev/tideway/hub/mirror/source"
	"tideway.dev/tideway/hub/shard"
)

// setupClusterControllers adds the controllers that connect the spokes and renew their tokens.
func (c *components) setupClusterControllers(provider SpokeProvider) error {
	clusterProviders := &clusterprovider.Reconciler{
		Reader:         c.mgr.GetClient(),
		Connector:      provider,
		Fleet:          c.fleet,
		Shard:          c.options.Shard,
		ConnectionGate: c.connectionGate,
		MirrorGate:     c.mirrorGate,
		Flush:          c.mirrors.Flush,
		Audit:          c.auditRoutes,
		ClusterChanges: &c.clusterChanges,
		RouteChanges:   &c.auditRouteChanges,
	}
	tokens := &token.Reconciler{
		Client:    c.mgr.GetClient(),
		Recorder:  c.mgr.GetEventRecorder("tideway"),
		Namespace: c.options.Namespace,
		Clusters:  provider,
		IsLeader:  c.options.isLeader,
	}
	return errors.Join(clusterProviders.SetupWithManager(c.mgr), tokens.SetupWithManager(c.mgr))
}

// setupMirrorControllers adds the controllers that mirror the spokes into Git. hubClusterID lets them recognize the hub
// cluster among the spokes.
func (c *components) setupMirrorControllers(hubClusterID string) error {
	sources := &source.Observer{
		Reader:    c.mgr.GetClient(),
		Fleet:     c.fleet,
		Sensitive: c.options.SensitiveTypes,
		Shard:     c.options.Shard,
		Hub:       source.HubIdentity{ClusterID: hubClusterID, Namespace: c.options.Namespace},
	}
	gitProviders := &gitprovider.Reconciler{
		Remotes: c.remotes,
		Shard:   c.options.Shard,
		Checks:  &c.gitProviderChanges,
	}
	gitTargets := &gittarget.Reconciler{
		Reader:    c.mgr.GetClient(),
		Writer:    c.mgr.GetClient(),
		Holds:     c.holds,
		Sources:   sources,
		Remotes:   c.remotes,
		Keys:      c.keyring,
		Mirrors:   c.mirrors,
		Gate:      c.mirrorGate,
		Recorder:  c.mgr.GetEventRecorder("tideway"),
		Audit:     c.auditRoutes,
		Heartbeat: c.options.Heartbeat,
		Clusters:  &c.clusterChanges,
		Checks:    &c.gitProviderChanges,
		Targets:   &c.targetChanges,
	}
	watchRules := &watchrule.Reconciler{
		Reader:   c.mgr.GetClient(),
		Sources:  sources,
		Mirrors:  c.mirrors,
		Clusters: &c.clusterChanges,
		Targets:  &c.targetChanges,
	}
	commitRequests := &commitrequest.Reconciler{
		Client:           c.mgr.GetClient(),
		APIReader:        c.mgr.GetAPIReader(),
		Sources:          sources,
		Mirrors:          c.mirrors,
		Targets:          &c.targetChanges,
		CaptureRequester: c.options.WebhookAddress != disabledAddress,
		TTL:              c.options.CommitRequestTTL,
	}
	return errors.Join(
		gitProviders.SetupWithManager(c.mgr),
		gitTargets.SetupWithManager(c.mgr),
		watchRules.SetupWithManager(c.mgr),
		commitRequests.SetupWithManager(c.mgr),
	)
}

// clusterAccess returns what decides whether an object may write to its cluster.
func (c *components) clusterAccess() *delivery.ClusterAccess {
	return &delivery.ClusterAccess{
		Reader:                c.mgr.GetClient(),
		APIReader:             c.mgr.GetAPIReader(),
		Fleet:                 c.fleet,
		Shard:                 c.options.Shard,
		DefaultServiceAccount: c.options.DefaultServiceAccount,
		ClusterChanges:        &c.clusterChanges,
	}
}

// fanoutHub returns what the kinds that deliver through children need.
func (c *components) fanoutHub() fanout.Hub {
	return fanout.Hub{
		Client:     c.mgr.GetClient(),
		Secrets:    c.waitingReader,
		Revisions:  revision.Store{Reader: c.mgr.GetAPIReader(), Writer: c.mgr.GetClient(), Namespace: c.options.Namespace},
		DigestKey:  c.keyring.DigestKey,
		MustOrphan: c.clusterAccess().MustOrphan,
	}
}

// setupDeliveryControllers adds the controllers that write to the spokes.
func (c *components) setupDeliveryControllers(ctx context.Context) error {
	access := c.clusterAccess()
	deployer := &release.Deployer{
		Builder:   c.modules,
		Revisions: revision.Store{Reader: c.waitingReader, Namespace: c.options.Namespace},
		DigestKey: c.keyring.DigestKey,
		IsLeader:  c.options.isLeader,
	}
	return errors.Join(
		releasecontroller.Setup(ctx, c.mgr, access, deployer),
		blueprint.Setup(ctx, c.mgr, access, deployer, c.fanoutHub(), sourceref.Resolver{Git: c.authOptions}),
		wavefront.Setup(ctx, c.mgr, access, deployer, c.authOptions, c.options.Namespace),
	)
}

// setupFleetWideControllers adds the controllers of the kinds that select clusters across all shards. Only the default
// shard runs them.
func (c *components) setupFleetWideControllers(ctx context.Context) error {
	if c.options.Shard != shard.Default {
		return nil
	}
	clusterPolicies := &clusterpolicy.Reconciler{Reader: c.mgr.GetClient()}
	fleetTargets := &fleettarget.Reconciler{Client: c.mgr.GetClient()}
	return errors.Join(
		clusterPolicies.SetupWithManager(c.mgr),
		fleetTargets.SetupWithManager(c.mgr),
		bundlerelease.Setup(ctx, c.mgr, c.fanoutHub(), c.modules),
	)
}

// Package hub wires the hub together, and makes no decisions of its own. Run builds the shared components, and hands
// them to the controllers (controllers.go) and the servers (servers.go).
//
// Mirrored objects flow one way: from the spokes' streams through policy to a target's mirror, and on to the worker of
// its Git branch. Status flows back as copies, together with a signal that wakes the reconciler. So no reconciler polls,
// or waits for a spoke or a Git host.
package hub

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"tideway.dev/tideway/hub/controller/clusterprovider"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/secrets"
	"tideway.dev/tideway/hub/internal/wake"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/mirror/hold"
	"tideway.dev/tideway/hub/repo/auth"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/sops"
	"tideway.dev/tideway/hub/server/gateway"
	"tideway.dev/tideway/hub/server/overview"
	"tideway.dev/tideway/internal/memory"
	"tideway.dev/tideway/spoke"
)

// SpokeProvider finds the spokes and connects to them. The command passes it in, because the hub imports no provider.
type SpokeProvider interface {
	multicluster.Provider
	clusterprovider.Connector
}

// Run runs the hub until ctx ends, and then pushes the commits that are still pending. mgr comes from NewManager.
func Run(ctx context.Context, mgr ctrl.Manager, provider SpokeProvider, tunnels gateway.TunnelServer, options Options) error {
	// The UID of the namespace kube-system identifies a cluster.
	var kubeSystem corev1.Namespace
	if err := mgr.GetAPIReader().Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &kubeSystem); err != nil {
		return fmt.Errorf("identify the hub cluster: %w", err)
	}
	err := index.Setup(ctx, mgr.GetFieldIndexer())
	if apimeta.IsNoMatchError(err) {
		return errors.New("the hub cluster lacks Tideway's kinds: run tideway crds | kubectl apply --server-side -f -")
	}
	if err != nil {
		return err
	}
	// The multicluster manager runs the provider, and tells the Fleet about each spoke that comes or goes.
	// Everything else is added to mgr, which the multicluster manager starts.
	multiclusterManager, err := mcmanager.WithMultiCluster(mgr, provider)
	if err != nil {
		return fmt.Errorf("create the multicluster manager: %w", err)
	}

	waitingReader, err := newWaitingReader(mgr)
	if err != nil {
		return fmt.Errorf("connect to the hub cluster: %w", err)
	}

	// The Git workers outlive ctx, so that they can push what is pending during the shutdown.
	gitLifetime, stopGit := context.WithCancel(context.WithoutCancel(ctx))
	defer stopGit()
	c := newComponents(ctx, gitLifetime, mgr, waitingReader, options)

	err = errors.Join(
		multiclusterManager.Add(c.fleet),
		mgr.Add(c.connectionGate),
		mgr.Add(c.mirrorGate),
		mgr.Add(c.mirrors),
		mgr.Add(c.auditRoutes),
		c.setupWebhook(ctx),
		c.setupGateway(ctx, tunnels),
		c.setupDashboard(ctx),
		c.setupClusterControllers(provider),
		c.setupMirrorControllers(string(kubeSystem.UID)),
		c.setupDeliveryControllers(ctx),
		c.setupFleetWideControllers(ctx),
		c.registerMetrics(),
		setupLease(ctx, mgr, options, c.mirrors),
		setupProbes(mgr),
	)
	if err != nil {
		return fmt.Errorf("set up the hub: %w", err)
	}
	return multiclusterManager.Start(ctx)
}

// components are the long-lived parts of the hub that the controllers and the servers share.
type components struct {
	mgr     ctrl.Manager
	options Options

	// Through these signals, background workers wake the reconcilers. Each carries the name of what has changed.
	clusterChanges, auditRouteChanges wake.Signal[string]
	gitProviderChanges, targetChanges wake.Signal[client.ObjectKey]

	// fleet holds the connection to each spoke.
	fleet *spoke.Fleet
	// connectionGate and mirrorGate let a connection and a target's watches start only while there is memory for them.
	connectionGate, mirrorGate *memory.Gate
	// secrets reads Secrets from the API server, since the cache holds only the hub's own.
	secrets secrets.Store
	// waitingReader reads the inputs of releases and Blueprints from the API server, and waits while that server is down.
	waitingReader client.Reader
	// keyring holds the keys for encrypting Secrets in Git, and for hashing secret values.
	keyring *sops.Keyring
	// authOptions say where to find the credentials and host keys for Git hosts.
	authOptions auth.Options
	// remotes holds the Git remote of each GitProvider.
	remotes *auth.Registry
	// gitWorkers has one writer for each branch.
	gitWorkers *git.WorkerPool
	// mirrors turns the changes on the spokes into commits, for each GitTarget.
	mirrors *mirror.Mirrors
	// holds keeps Flux from reverting the objects whose changes wait in a pull request.
	holds *hold.Keeper
	// auditRoutes match the spokes' audit events to changes, to find their authors.
	auditRoutes *attribution.AuditRoutes
	// modules fetches and renders the modules of releases.
	modules *release.Builder
}

// newComponents builds the components, and starts none of them. Their background work ends with ctx, except for the work
// of the Git workers, which ends with gitLifetime.
func newComponents(ctx, gitLifetime context.Context, mgr ctrl.Manager, waitingReader client.Reader, options Options) *components {
	c := &components{mgr: mgr, options: options, waitingReader: waitingReader}
	c.fleet = spoke.NewFleet(spoke.Limits{ClusterSize: options.MaxClusterSize, HubMemory: options.MemoryLimit}, c.clusterChanges.Notify)
	c.connectionGate = memory.NewGate(memory.ForConnections(options.MemoryLimit), memory.GoHeap{}, c.clusterChanges.Notify)
	c.mirrorGate = memory.NewGate(memory.ForMirrors(options.MemoryLimit), memory.GoHeap{}, c.clusterChanges.Notify)
	c.secrets = secrets.Store{Reader: mgr.GetAPIReader(), Writer: mgr.GetClient()}
	c.keyring = sops.NewKeyring(c.secrets, options.Namespace, mgr.GetEventRecorder("tideway"), c.targetChanges.Notify)
	c.authOptions = auth.Options{
		Secrets:           c.secrets,
		ScratchDir:        options.DataDir,
		DefaultKnownHosts: client.ObjectKey{Namespace: options.Namespace, Name: options.DefaultKnownHosts},
	}
	c.remotes = auth.NewRegistry(ctx, c.authOptions, c.gitProviderChanges.Notify)
	c.gitWorkers = git.NewWorkerPool(gitLifetime, options.DataDir, options.isLeader)
	c.mirrors = mirror.New(c.gitWorkers, c.targetChanges.Notify)
	clusterByName := func(name string) (hold.Cluster, bool) { return c.fleet.Get(name) }
	c.holds = hold.NewKeeper(ctx, clusterByName, options.isLeader, c.targetChanges.Notify)
	c.auditRoutes = attribution.NewAuditRoutes(options.AttributionGrace, options.Ingress.Enabled(), c.auditRouteChanges.Notify,
		options.SensitiveTypes...)
	c.modules = release.NewBuilder(waitingReader, options.Registries, options.RenderLimits)
	return c
}

func (c *components) registerMetrics() error {
	return errors.Join(
		metrics.Registry.Register(c.modules.Metrics()),
		metrics.Registry.Register(overview.Metrics{Cache: c.mgr.GetClient(), Shard: c.options.Shard, IsLeader: c.options.isLeader}),
		metrics.Registry.Register(c.auditRoutes),
		metrics.Registry.Register(c.fleet),
		metrics.Registry.Register(c.mirrors),
		metrics.Registry.Register(c.gitWorkers.Metrics()),
	)
}

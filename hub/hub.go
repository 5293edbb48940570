// Package hub puts the hub together.
//
// Data goes one way: from the spokes' streams through policy to a target's mirror, and on to the worker of its
// branch. Status comes back as copies, with a wake-up; no reconciler polls, or waits for a spoke or a Git host.
package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"tideway.dev/tideway/api/v1alpha1"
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
	"tideway.dev/tideway/hub/delivery/cue"
	"tideway.dev/tideway/hub/delivery/module"
	"tideway.dev/tideway/hub/delivery/release"
	"tideway.dev/tideway/hub/internal/authority"
	"tideway.dev/tideway/hub/internal/index"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/secrets"
	"tideway.dev/tideway/hub/internal/wake"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/mirror/source"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/hub/repo/auth"
	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/sops"
	"tideway.dev/tideway/hub/server/dashboard"
	"tideway.dev/tideway/hub/server/gateway"
	"tideway.dev/tideway/hub/server/overview"
	"tideway.dev/tideway/hub/server/webhook"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/backoff"
	"tideway.dev/tideway/spoke"
)

// Options configure a hub.
type Options struct {
	// Namespace is the hub's own. It holds the spokes' kubeconfigs.
	Namespace string
	DataDir   string
	// An address of "0" turns a listener off.
	HealthProbeAddress, MetricsAddress, PprofAddress string
	SensitiveTypes                                   policy.SensitiveTypes
	// DefaultKnownHosts names a ConfigMap in Namespace, or is empty.
	DefaultKnownHosts string

	Shard shard.Name
	// Lease is nil without leader election.
	Lease     *shard.Lease
	Ingress   gateway.Options
	Dashboard dashboard.Options

	WebhookAddress string
	// AttributionGrace is how long a change waits for its audit event.
	AttributionGrace time.Duration
	CommitRequestTTL time.Duration

	// DefaultServiceAccount is that of the releases that name none. It may be empty.
	DefaultServiceAccount string
	Registries            module.Registries
	RenderLimits          cue.Limits
}

// Provider finds and reaches the clusters.
type Provider interface {
	multicluster.Provider
	clusterprovider.Connector
}

func (o Options) leads() bool { return o.Lease == nil || o.Lease.Held() }

// NewScheme returns Tideway's kinds and the built-in ones.
func NewScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	return scheme
}

// ControllerOptions returns the options of every controller, for the providers that add controllers of their own.
func ControllerOptions() controller.Options { return reconcile.Options() }

// NewManager returns a manager whose cache holds no Secrets but those of the hub's namespace.
func NewManager(config *rest.Config, options Options) (ctrl.Manager, error) {
	managing := ctrl.Options{
		Scheme: NewScheme(),
		Cache: cache.Options{
			DefaultTransform: cache.TransformStripManagedFields(),
			ByObject:         map[client.Object]cache.ByObject{&corev1.Secret{}: {Namespaces: map[string]cache.Config{options.Namespace: {}}}},
		},
		Client:                  client.Options{FieldOwner: "tideway"},
		Metrics:                 metricsserver.Options{BindAddress: options.MetricsAddress},
		HealthProbeBindAddress:  options.HealthProbeAddress,
		PprofBindAddress:        options.PprofAddress,
		GracefulShutdownTimeout: new(mirror.DrainTimeout + 5*time.Second),
	}
	if options.Lease != nil {
		config = rest.CopyConfig(config)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return shard.Fence(next, options.Lease.Held, shard.StatusPatches)
		})
		managing.LeaderElection, managing.LeaderElectionResourceLockInterface = true, options.Lease
		managing.LeaderElectionID, managing.LeaderElectionReleaseOnCancel = string(options.Shard), true
		managing.LeaseDuration, managing.RenewDeadline, managing.RetryPeriod = new(shard.LeaseDuration), new(shard.RenewDeadline), new(shard.RetryPeriod)
	}
	mgr, err := ctrl.NewManager(config, managing)
	if err != nil {
		return nil, fmt.Errorf("connect to the hub cluster: %w", err)
	}
	return mgr, nil
}

// Run runs the hub until ctx ends, and then pushes what is pending.
func Run(ctx context.Context, local ctrl.Manager, provider Provider, tunnels gateway.Tunnels, options Options) error {
	var kubeSystem corev1.Namespace
	if err := local.GetAPIReader().Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &kubeSystem); err != nil {
		return fmt.Errorf("identify the hub cluster: %w", err)
	}
	if err := index.Setup(ctx, local.GetFieldIndexer()); apimeta.IsNoMatchError(err) {
		return errors.New("the hub cluster lacks Tideway's kinds: run tideway crds | kubectl apply --server-side -f -")
	} else if err != nil {
		return err
	}
	mgr, err := mcmanager.WithMultiCluster(local, provider)
	if err != nil {
		return fmt.Errorf("create the multicluster manager: %w", err)
	}

	// The Git workers outlive ctx, to push what is pending.
	workers, stopWorkers := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWorkers()
	var (
		clusters, routes wake.Signal[string]
		checks, targets  wake.Signal[client.ObjectKey]

		fleet = spoke.NewFleet(clusters.Notify)
		store = secrets.Store{Reader: local.GetAPIReader(), Writer: local.GetClient()}
		keys  = sops.NewKeyring(store, options.Namespace, local.GetEventRecorder("tideway"), targets.Notify)
		hosts = auth.Options{
			Secrets: store, ScratchDir: options.DataDir,
			DefaultKnownHosts: client.ObjectKey{Namespace: options.Namespace, Name: options.DefaultKnownHosts},
		}
		remotes = auth.NewRegistry(ctx, hosts, checks.Notify)
		pool    = git.NewPool(workers, options.DataDir, options.leads)
		mirrors = mirror.New(pool, targets.Notify)
		audit   = attribution.NewRoutes(options.AttributionGrace, options.Ingress.On(), routes.Notify)
		reader  = local.GetClient()
		modules = release.NewBuilder(local.GetAPIReader(), options.Registries, options.RenderLimits)
		sources = &source.Observer{
			Reader: reader, Fleet: fleet, Sensitive: options.SensitiveTypes, Shard: options.Shard,
			Hub: source.Hub{ClusterID: string(kubeSystem.UID), Namespace: options.Namespace},
		}
	)
	deliveries := releasecontroller.Hub{
		Client: reader, Fleet: fleet, Shard: options.Shard, DefaultServiceAccount: options.DefaultServiceAccount, Clusters: &clusters,
		Courier: &release.Courier{Builder: modules, DigestKey: keys.DigestKey, Leads: options.leads},
	}
	if err := errors.Join(
		mgr.Add(fleet),
		local.Add(mirrors),
		local.Add(audit),
		setupWebhook(ctx, local, store, options),
		(&clusterprovider.Reconciler{
			Reader: reader, Connector: provider, Fleet: fleet, Shard: options.Shard, Flush: mirrors.Flush,
			Audit: audit, Clusters: &clusters, Routes: &routes,
		}).SetupWithManager(local),
		(&token.Reconciler{Client: reader, Recorder: local.GetEventRecorder("tideway"), Namespace: options.Namespace, Clusters: provider}).SetupWithManager(local),
		setupFleetWide(ctx, local, modules, options.Shard),
		setupIngress(ctx, local, options, gateway.Hub{
			Namespace: options.Namespace, Cache: reader, Secrets: store, Tunnels: tunnels, Shard: options.Shard, Lease: options.Lease,
			Audit: audit, Sensitive: options.SensitiveTypes,
			Changed: func(name string) { fleet.Refresh(name); clusters.Notify(name) },
		}),
		setupDashboard(ctx, local, hosts, options),
		(&gitprovider.Reconciler{Remotes: remotes, Shard: options.Shard, Checks: &checks}).SetupWithManager(local),
		(&gittarget.Reconciler{
			Reader: reader, Sources: sources, Remotes: remotes, Keys: keys, Mirrors: mirrors, Audit: audit,
			Clusters: &clusters, Checks: &checks, Targets: &targets,
		}).SetupWithManager(local),
		(&watchrule.Reconciler{Reader: reader, Sources: sources, Mirrors: mirrors, Clusters: &clusters, Targets: &targets}).SetupWithManager(local),
		(&commitrequest.Reconciler{
			Client: reader, Live: local.GetAPIReader(), Sources: sources, Mirrors: mirrors, Targets: &targets,
			Capture: options.WebhookAddress != "0", TTL: options.CommitRequestTTL,
		}).SetupWithManager(local),
		releasecontroller.Setup(ctx, local, deliveries),
		blueprint.Setup(ctx, local, deliveries),
		wavefront.Setup(ctx, local, deliveries, hosts, options.Namespace),
		metrics.Registry.Register(modules.Metrics()),
		metrics.Registry.Register(overview.Metrics{Cache: reader, Shard: options.Shard, Leads: options.leads}),
		metrics.Registry.Register(audit),
		metrics.Registry.Register(fleet),
		metrics.Registry.Register(mirrors),
		metrics.Registry.Register(pool.Metrics()),
		local.AddHealthzCheck("process", healthz.Ping),
		local.AddReadyzCheck("cache", cacheSynced(local.GetCache())),
	); err != nil {
		return fmt.Errorf("set up the hub: %w", err)
	}
	return mgr.Start(ctx)
}

// setupFleetWide adds the kinds that the default shard runs for all.
func setupFleetWide(ctx context.Context, mgr ctrl.Manager, modules *release.Builder, own shard.Name) error {
	if own != shard.Default {
		return nil
	}
	return errors.Join(
		(&clusterpolicy.Reconciler{Reader: mgr.GetClient()}).SetupWithManager(mgr),
		(&fleettarget.Reconciler{Client: mgr.GetClient()}).SetupWithManager(mgr),
		bundlerelease.Setup(ctx, mgr, modules),
	)
}

func setupIngress(ctx context.Context, mgr ctrl.Manager, options Options, hub gateway.Hub) (err error) {
	var server *gateway.Server
	if options.Ingress.On() {
		server, err = gateway.New(ctx, options.Ingress, hub)
		if err == nil {
			err = mgr.Add(server)
		}
	}
	if err != nil || options.Shard != shard.Default {
		return err
	}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		for failures := 1; ; failures++ {
			err := server.Publish(ctx, mgr.GetClient(), options.Namespace)
			if err == nil || !backoff.Sleep(ctx, backoff.After(failures), nil) {
				return nil
			}
			mgr.GetLogger().Error(err, "Cannot publish the ingress")
		}
	}))
}

func setupDashboard(ctx context.Context, mgr ctrl.Manager, hosts auth.Options, options Options) error {
	if !options.Dashboard.On() {
		return nil
	}
	server, err := dashboard.New(ctx, options.Dashboard, dashboard.Hub{
		Namespace: options.Namespace, Shard: options.Shard, Leads: options.leads, Cache: mgr.GetCache(), Remotes: hosts, Sensitive: options.SensitiveTypes,
	})
	if err != nil {
		return err
	}
	return mgr.Add(server)
}

func setupWebhook(ctx context.Context, mgr ctrl.Manager, store secrets.Store, options Options) error {
	if options.WebhookAddress == "0" {
		return nil
	}
	ca, err := authority.Load(ctx, store, options.Namespace)
	if err != nil {
		return err
	}
	return webhook.Setup(mgr, ca, options.Namespace, options.WebhookAddress)
}

func cacheSynced(c cache.Cache) healthz.Checker {
	return func(request *http.Request) error {
		ctx, cancel := context.WithTimeout(request.Context(), 200*time.Millisecond)
		defer cancel()
		if !c.WaitForCacheSync(ctx) {
			return errors.New("the hub's own objects have not been read yet")
		}
		return nil
	}
}

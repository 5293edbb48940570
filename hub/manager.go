package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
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
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/revision"
	"tideway.dev/tideway/hub/internal/outage"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/shard"
)

// NewScheme returns a scheme with Tideway's kinds and the built-in kinds of Kubernetes.
func NewScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(v1alpha1.AddToScheme(scheme))
	return scheme
}

// ControllerOptions returns the options of every controller, for the providers that add controllers of their own.
func ControllerOptions() controller.Options { return reconcile.Options() }

// NewManager returns the controller-runtime manager for the hub cluster. Of all Secrets, it caches only the Secrets in the
// hub's own namespace, without those that store revisions.
func NewManager(config *rest.Config, options Options) (ctrl.Manager, error) {
	waitingClient, err := outage.NewHTTPClient(config)
	if err != nil {
		return nil, fmt.Errorf("connect to the hub cluster: %w", err)
	}
	notARevision, err := labels.Parse("!" + revision.OwnerLabel)
	if err != nil {
		return nil, err
	}
	managerOptions := ctrl.Options{
		Scheme: NewScheme(),
		Cache: cache.Options{
			HTTPClient:       waitingClient,
			DefaultTransform: cache.TransformStripManagedFields(),
			ByObject: map[client.Object]cache.ByObject{
				&corev1.Secret{}: {Namespaces: map[string]cache.Config{options.Namespace: {LabelSelector: notARevision}}},
			},
		},
		Client:                 client.Options{FieldOwner: "tideway"},
		Metrics:                metricsserver.Options{BindAddress: options.MetricsAddress},
		HealthProbeBindAddress: options.HealthProbeAddress,
		PprofBindAddress:       options.PprofAddress,
		// At shutdown, the mirrors need their time to push the pending commits.
		GracefulShutdownTimeout: new(mirror.DrainTimeout + 5*time.Second),
	}
	if options.Lease != nil {
		// A replica that has lost its lease must not write over the statuses and the objects of its successor.
		config = rest.CopyConfig(config)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return shard.Fence(next, options.Lease.Held, shard.OwnKinds)
		})
		managerOptions.LeaderElection = true
		managerOptions.LeaderElectionResourceLockInterface = options.Lease
		managerOptions.LeaderElectionID = string(options.Shard)
		managerOptions.LeaderElectionReleaseOnCancel = true
		managerOptions.LeaseDuration = new(shard.ElectorLeaseDuration)
		managerOptions.RenewDeadline = new(shard.ElectorRenewDeadline)
		managerOptions.RetryPeriod = new(shard.RetryPeriod)
	}
	mgr, err := ctrl.NewManager(config, managerOptions)
	if err != nil {
		return nil, fmt.Errorf("connect to the hub cluster: %w", err)
	}
	return mgr, nil
}

// newWaitingReader returns an uncached reader of the hub cluster that waits out an outage of the API server. It is for
// background jobs, which would otherwise report the outage as a failure of their release.
func newWaitingReader(mgr ctrl.Manager) (client.Reader, error) {
	waitingClient, err := outage.NewHTTPClient(mgr.GetConfig())
	if err != nil {
		return nil, err
	}
	return client.New(mgr.GetConfig(), client.Options{HTTPClient: waitingClient, Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
}

// setupLease adds the leader's work on the shard's lease. The heartbeat ends with ctx, as the watches do, and so before the
// pending commits are pushed.
func setupLease(ctx context.Context, mgr ctrl.Manager, options Options, mirrors *mirror.Mirrors) error {
	return mgr.Add(manager.RunnableFunc(func(leading context.Context) error {
		watching, stop := context.WithCancel(ctx)
		defer stop()
		context.AfterFunc(leading, stop)
		if options.Lease == nil {
			options.Heartbeat.Run(watching)
			return nil
		}
		return options.Lease.Lead(watching, func(ctx context.Context) {
			outage.CatchUp(ctx, mgr.GetAPIReader(), mgr.GetClient())
			mirrors.ExpireConfigs()
		})
	}))
}

// setupProbes adds the liveness and readiness checks. Neither depends on a spoke or a Git host. An outage of the hub's own API
// server fails neither: a restart would lose the changes that the hub holds, and the gateway has to stay in its Service.
func setupProbes(mgr ctrl.Manager) error {
	cacheSynced := func(request *http.Request) error {
		ctx, cancel := context.WithTimeout(request.Context(), 200*time.Millisecond)
		defer cancel()
		if !mgr.GetCache().WaitForCacheSync(ctx) {
			return errors.New("the hub's own objects have not been read yet")
		}
		return nil
	}
	return errors.Join(mgr.AddHealthzCheck("process", healthz.Ping), mgr.AddReadyzCheck("cache", cacheSynced))
}

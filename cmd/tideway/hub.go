package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	ctrl "sigs.k8s.io/controller-runtime"

	"tideway.dev/tideway/hub"
	"tideway.dev/tideway/hub/server/dashboard"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/memory"
	"tideway.dev/tideway/providers"
	"tideway.dev/tideway/providers/agent"
	"tideway.dev/tideway/providers/clusterapi"
	"tideway.dev/tideway/providers/clusterprofile"
	"tideway.dev/tideway/providers/discovery"
	"tideway.dev/tideway/providers/kubeconfig"
	"tideway.dev/tideway/spoke"
)

// hubFlags are the flags of tideway hub. Most flags write straight into Options, and parse fills in the rest of Options.
type hubFlags struct {
	hub.Options
	gate                       kubeconfig.Gate
	cluster                    kubeconfigFlags
	logLevel, shard, replicaIP string
	leaderElect                bool
	sensitive                  []string
	clusterAPI, clusterProfile string
	modules                    moduleFlags
	maxClusterSize             resource.QuantityValue
}

func hubCommand() *cobra.Command {
	var f hubFlags
	cmd := &cobra.Command{
		Use:   "hub",
		Short: "Run the hub",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context()) },
	}
	f.addTo(cmd)
	return cmd
}

func (f *hubFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.cluster.path, "kubeconfig", "",
		"kubeconfig of the hub cluster (default: $KUBECONFIG, ~/.kube/config, or the Pod's ServiceAccount)")
	flags.StringVar(&f.Namespace, "namespace", podNamespace(),
		"the hub's own namespace, which holds the spokes' kubeconfigs; $POD_NAMESPACE sets the default")
	flags.StringVar(&f.DataDir, "data-dir", filepath.Join(os.TempDir(), "tideway"),
		"scratch space for Git objects, and the dashboard's index of the history; it may vanish at any time")
	flags.StringVar(&f.HealthProbeAddress, "health-probe-bind-address", ":8081", "address of /healthz and /readyz; 0 turns them off")
	flags.StringVar(&f.MetricsAddress, "metrics-bind-address", ":8080", "address of /metrics; 0 turns it off")
	flags.BoolVar(&f.leaderElect, "leader-elect", false, "run as one of several replicas, of which one leads")
	flags.StringVar(&f.shard, "shard", "",
		"run only the clusters whose label tideway.dev/shard has this value (default: the clusters without that label)")
	flags.StringVar(&f.replicaIP, "replica-ip", os.Getenv("POD_IP"),
		"address at which the other replicas reach this replica's ingress; $POD_IP sets the default")
	flags.StringVar(&f.Ingress.BindAddress, "ingress-bind-address", "0",
		"address that agents and audit webhooks connect to; 0 turns it off")
	flags.StringVar(&f.Ingress.URL, "ingress-url", "", "URL at which the spokes reach the ingress")
	flags.StringVar(&f.Ingress.CertificateDir, "ingress-cert-dir", "",
		"directory with tls.crt, tls.key and optionally ca.crt (default: a certificate from the hub's own CA)")
	flags.DurationVar(&f.Ingress.AgentLifetime, "agent-certificate-lifetime", 90*24*time.Hour,
		"lifetime of an agent's certificate; the agent renews it after a third of that")
	flags.StringVar(&f.Ingress.AgentImage, "agent-image", "",
		"agent image, as repository:tag, that tideway invite puts into its Helm command")
	flags.DurationVar(&f.AttributionGrace, "attribution-grace", 3*time.Second,
		"how long a change waits for the audit event that names its author, from 2s to 1m")
	flags.StringVar(&f.WebhookAddress, "webhook-bind-address", "0", "address of the admission webhook for CommitRequests; 0 turns it off")
	flags.DurationVar(&f.CommitRequestTTL, "commit-request-ttl", 24*time.Hour, "how long a CommitRequest is kept after it has finished")
	flags.StringVar(&f.clusterAPI, "cluster-api", "",
		"register the clusters of Cluster API, with this configuration in YAML or JSON; {} registers all clusters")
	flags.StringVar(&f.clusterProfile, "cluster-profile", "",
		"register the clusters of ClusterProfiles, with a configuration as for --cluster-api")
	addAccountFlag(cmd, &f.DefaultServiceAccount)
	f.modules.addTo(cmd)
	f.maxClusterSize.Quantity = *resource.NewQuantity(spoke.DefaultMaxClusterSize, resource.BinarySI)
	flags.Var(&f.maxClusterSize, "max-cluster-size", "how many bytes of watched objects the hub keeps of one cluster")
	addSensitiveFlag(cmd, &f.sensitive)
	flags.StringVar(&f.DefaultKnownHosts, "default-known-hosts-configmap", "",
		"ConfigMap in the hub's namespace with SSH host keys, for GitProviders that give none")
	flags.BoolVar(&f.gate.AllowExec, "insecure-kubeconfig-exec", false,
		"let a spoke's kubeconfig run exec and auth-provider plugins on the hub")
	flags.BoolVar(&f.gate.AllowInsecureTLS, "insecure-kubeconfig-tls", false,
		"let a spoke's kubeconfig skip TLS verification or use plain http")
	flags.BoolVar(&f.gate.AllowProxy, "insecure-kubeconfig-proxy", false, "let a spoke's kubeconfig name a proxy")
	flags.StringVar(&f.PprofAddress, "pprof-bind-address", "0", "address of /debug/pprof, which has no login; 0 turns it off")
	flags.StringVar(&f.logLevel, "log-level", "info", "debug, info or error")
	addDashboardFlags(flags, &f.Dashboard)
}

func addDashboardFlags(flags *pflag.FlagSet, o *dashboard.Options) {
	flags.StringVar(&o.BindAddress, "dashboard-bind-address", "0", "address of the dashboard and its API; 0 turns them off")
	flags.StringVar(&o.CertificateDir, "dashboard-cert-dir", "", "directory with tls.crt and tls.key (default: plain HTTP)")
	flags.StringVar(&o.URL, "dashboard-url", "", "URL at which browsers reach the dashboard; OIDC needs it")
	flags.DurationVar(&o.SessionLifetime, "dashboard-session-lifetime", 12*time.Hour, "how long a browser stays signed in")
	flags.StringVar(&o.OIDC.Issuer, "oidc-issuer-url", "", "identity provider of the dashboard (default: tokens only)")
	flags.StringVar(&o.OIDC.ClientID, "oidc-client-id", "",
		"the dashboard's client ID at the identity provider; $OIDC_CLIENT_SECRET holds the client's secret, if any")
	flags.StringVar(&o.OIDC.CAFile, "oidc-ca-file", "", "CA of the identity provider (default: the system's)")
	flags.StringSliceVar(&o.OIDC.Scopes, "oidc-scopes", []string{"email", "profile"}, "scopes to request in addition to openid")
	flags.StringVar(&o.OIDC.UsernameClaim, "oidc-username-claim", "email", "claim with the user's name")
	flags.StringVar(&o.OIDC.UsernamePrefix, "oidc-username-prefix", "oidc:", "prefix for the user's name in RBAC checks")
	flags.StringVar(&o.OIDC.GroupsClaim, "oidc-groups-claim", "groups", "claim with the user's groups")
	flags.StringVar(&o.OIDC.GroupsPrefix, "oidc-groups-prefix", "oidc:", "prefix for each of the user's groups in RBAC checks")
	o.OIDC.ClientSecret = strings.TrimSpace(os.Getenv("OIDC_CLIENT_SECRET"))
}

// parse validates the flags, and fills in the options that are derived from them.
func (f *hubFlags) parse() (err error) {
	f.SensitiveTypes, err = parseSensitive(f.sensitive)
	if err != nil {
		return err
	}
	f.MaxClusterSize = f.maxClusterSize.Value()
	if f.MaxClusterSize < 1<<20 {
		return errors.New("--max-cluster-size must be at least 1Mi")
	}
	f.Registries, f.RenderLimits, err = f.modules.parse()
	if err != nil {
		return err
	}
	if f.DefaultServiceAccount != "" && len(validation.IsDNS1123Subdomain(f.DefaultServiceAccount)) > 0 {
		return errors.New("--default-service-account must be the name of a ServiceAccount, without a namespace")
	}
	f.Shard, err = shard.Parse(f.shard)
	if err != nil {
		return fmt.Errorf("--shard: %w", err)
	}
	if err := cmp.Or(f.Ingress.Validate(), f.Dashboard.Validate()); err != nil {
		return err
	}
	if f.AttributionGrace < 2*time.Second || f.AttributionGrace > time.Minute {
		return errors.New("--attribution-grace must be from 2s to 1m")
	}
	if f.CommitRequestTTL < 5*time.Second {
		return errors.New("--commit-request-ttl must be at least 5s")
	}
	return nil
}

func (f *hubFlags) run(ctx context.Context) error {
	// Collect garbage sooner than Go's default, to save memory. That costs little CPU,
	// because most of the heap is manifests as bytes, which the collector does not have to scan.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
	if err := f.parse(); err != nil {
		return err
	}
	go memory.TrimAfterBursts(ctx)
	logger, err := setUpLog(f.logLevel)
	if err != nil {
		return err
	}
	f.divideMemory()
	config, err := f.cluster.load("")
	if err != nil {
		return err
	}
	f.Heartbeat, err = shard.NewHeartbeat(config, f.Namespace, f.Shard)
	if err != nil {
		return err
	}
	if f.leaderElect {
		f.Lease = shard.NewLease(f.Heartbeat, f.replicaAddress())
	}

	mgr, err := hub.NewManager(config, f.Options)
	if err != nil {
		return err
	}
	clusterAPIErr := f.setUpDiscovery(mgr, clusterapi.Source(), f.clusterAPI)
	clusterProfileErr := f.setUpDiscovery(mgr, clusterprofile.Source(), f.clusterProfile)
	if err := errors.Join(clusterAPIErr, clusterProfileErr); err != nil {
		return err
	}
	logger.Info("Starting the hub", "version", currentVersion(), "namespace", f.Namespace, "shard", f.Shard,
		"memoryLimitMiB", f.MemoryLimit>>20, "renderMemoryMiB", f.RenderLimits.Memory>>20)
	tunnels := &agent.Tunnels{}
	provider := providers.New(providers.Options{
		Hub: config, Secrets: mgr.GetClient(), Namespace: f.Namespace, Gate: f.gate, Tunnels: tunnels,
	})
	return hub.Run(ctx, mgr, provider, tunnels, f.Options)
}

// divideMemory makes the limits of the hub's own process and of its evaluations fit into the container.
func (f *hubFlags) divideMemory() {
	shares := memory.Divide(memory.Limits{
		Container: memory.ContainerLimit(os.DirFS("/")), Go: memory.GoLimit(), Evaluation: f.RenderLimits.Memory,
	})
	f.MemoryLimit = shares.Hub
	f.RenderLimits.Memory = shares.Evaluation
	f.RenderLimits.MemoryIsAtMaximum = shares.EvaluationIsAtMaximum
	if shares.Hub > 0 {
		debug.SetMemoryLimit(shares.Hub)
	}
}

// replicaAddress returns the host and port at which the other replicas reach this replica's ingress.
// It is empty if the ingress is off, or if neither --replica-ip nor the bind address gives a host.
func (f *hubFlags) replicaAddress() string {
	host, port, err := net.SplitHostPort(f.Ingress.BindAddress)
	host = cmp.Or(f.replicaIP, host)
	if err != nil || host == "" {
		return ""
	}
	return net.JoinHostPort(host, port)
}

// setUpDiscovery adds the controller that registers the clusters of a source. flag is the value of --<source.Name>,
// and is empty if the source is off. Every shard validates that value, but only the default shard runs the controller.
func (f *hubFlags) setUpDiscovery(mgr ctrl.Manager, source discovery.ClusterSource, flag string) error {
	if flag == "" {
		return nil
	}
	config, err := discovery.ParseConfig(flag)
	if err != nil {
		return fmt.Errorf("--%s: %w", source.Name, err)
	}
	if f.Shard != shard.Default {
		return nil
	}
	return discovery.Setup(mgr, hub.ControllerOptions(), f.Namespace, source, config)
}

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
	"k8s.io/apimachinery/pkg/util/validation"
	ctrl "sigs.k8s.io/controller-runtime"

	"tideway.dev/tideway/hub"
	"tideway.dev/tideway/hub/server/dashboard"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/providers"
	"tideway.dev/tideway/providers/agent"
	"tideway.dev/tideway/providers/clusterapi"
	"tideway.dev/tideway/providers/clusterprofile"
	"tideway.dev/tideway/providers/discovery"
	"tideway.dev/tideway/providers/kubeconfig"
)

type hubFlags struct {
	hub.Options
	gate                       kubeconfig.Gate
	cluster                    kubeconfigFlags
	logLevel, shard, replicaIP string
	leaderElect                bool
	sensitive                  []string
	clusterAPI, clusterProfile string
	modules                    moduleFlags
}

func hubCommand() *cobra.Command {
	var f hubFlags
	cmd := &cobra.Command{
		Use:   "hub",
		Short: "Run the hub",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.cluster.path, "kubeconfig", "", "kubeconfig of the hub cluster (default: $KUBECONFIG, ~/.kube/config, or the Pod's ServiceAccount)")
	flags.StringVar(&f.Namespace, "namespace", podNamespace(),
		"the hub's own namespace, which holds the spokes' kubeconfigs; $POD_NAMESPACE sets the default")
	flags.StringVar(&f.DataDir, "data-dir", filepath.Join(os.TempDir(), "tideway"), "scratch space for Git objects; it may vanish at any time")
	flags.StringVar(&f.HealthProbeAddress, "health-probe-bind-address", ":8081", "address of /healthz and /readyz; 0 turns them off")
	flags.StringVar(&f.MetricsAddress, "metrics-bind-address", ":8080", "address of /metrics; 0 turns it off")
	flags.BoolVar(&f.leaderElect, "leader-elect", false, "run as one of several replicas, of which one leads")
	flags.StringVar(&f.shard, "shard", "", "run only the clusters whose label tideway.dev/shard has this value (default: those without one)")
	flags.StringVar(&f.replicaIP, "replica-ip", os.Getenv("POD_IP"), "address under which the other replicas reach this one's ingress; $POD_IP sets the default")
	flags.StringVar(&f.Ingress.BindAddress, "ingress-bind-address", "0", "address that agents and audit webhooks connect to; 0 turns it off")
	flags.StringVar(&f.Ingress.URL, "ingress-url", "", "URL under which the spokes reach the ingress")
	flags.StringVar(&f.Ingress.CertificateDir, "ingress-cert-dir", "", "directory with tls.crt, tls.key and perhaps ca.crt (default: the hub's own CA signs)")
	flags.DurationVar(&f.Ingress.AgentLifetime, "agent-certificate-lifetime", 90*24*time.Hour, "lifetime of an agent's certificate, which it renews after a third")
	flags.StringVar(&f.Ingress.AgentImage, "agent-image", "", "image, as repository:tag, for tideway invite to name")
	flags.DurationVar(&f.AttributionGrace, "attribution-grace", 3*time.Second, "how long a change waits for the audit event that names its author, from 2s to 1m")
	flags.StringVar(&f.WebhookAddress, "webhook-bind-address", "0", "address of the admission webhook for CommitRequests; 0 turns it off")
	flags.DurationVar(&f.CommitRequestTTL, "commit-request-ttl", 24*time.Hour, "how long a CommitRequest is kept after it has finished")
	flags.StringVar(&f.clusterAPI, "cluster-api", "", "register the clusters of Cluster API, with this configuration in YAML or JSON; {} takes all")
	flags.StringVar(&f.clusterProfile, "cluster-profile", "", "the same for ClusterProfiles")
	addAccountFlag(cmd, &f.DefaultServiceAccount)
	f.modules.addTo(cmd)
	addSensitiveFlag(cmd, &f.sensitive)
	flags.StringVar(&f.DefaultKnownHosts, "default-known-hosts-configmap", "",
		"ConfigMap in the hub's namespace with SSH host keys, for GitProviders that give none")
	flags.BoolVar(&f.gate.AllowExec, "insecure-kubeconfig-exec", false, "let a spoke's kubeconfig run exec and auth-provider plugins on the hub")
	flags.BoolVar(&f.gate.AllowInsecureTLS, "insecure-kubeconfig-tls", false, "let a spoke's kubeconfig skip TLS verification or use plain http")
	flags.BoolVar(&f.gate.AllowProxy, "insecure-kubeconfig-proxy", false, "let a spoke's kubeconfig name a proxy")
	flags.StringVar(&f.PprofAddress, "pprof-bind-address", "0", "address of /debug/pprof, which has no login; 0 turns it off")
	flags.StringVar(&f.logLevel, "log-level", "info", "debug, info or error")
	addDashboardFlags(flags, &f.Dashboard)
	return cmd
}

func addDashboardFlags(flags *pflag.FlagSet, o *dashboard.Options) {
	flags.StringVar(&o.BindAddress, "dashboard-bind-address", "0", "address of the dashboard and its API; 0 turns them off")
	flags.StringVar(&o.CertificateDir, "dashboard-cert-dir", "", "directory with tls.crt and tls.key (default: plain HTTP)")
	flags.StringVar(&o.URL, "dashboard-url", "", "URL under which browsers reach the dashboard; OIDC needs it")
	flags.DurationVar(&o.SessionLifetime, "dashboard-session-lifetime", 12*time.Hour, "how long a browser stays signed in")
	flags.StringVar(&o.OIDC.Issuer, "oidc-issuer-url", "", "identity provider of the dashboard (default: tokens only)")
	flags.StringVar(&o.OIDC.ClientID, "oidc-client-id", "", "the dashboard's client there; $OIDC_CLIENT_SECRET has its secret, if it has one")
	flags.StringVar(&o.OIDC.CAFile, "oidc-ca-file", "", "CA of the identity provider (default: the system's)")
	flags.StringSliceVar(&o.OIDC.Scopes, "oidc-scopes", []string{"email", "profile"}, "scopes to ask for beside openid")
	flags.StringVar(&o.OIDC.UsernameClaim, "oidc-username-claim", "email", "claim with the user's name")
	flags.StringVar(&o.OIDC.UsernamePrefix, "oidc-username-prefix", "oidc:", "put before that name, for RBAC")
	flags.StringVar(&o.OIDC.GroupsClaim, "oidc-groups-claim", "groups", "claim with the user's groups")
	flags.StringVar(&o.OIDC.GroupsPrefix, "oidc-groups-prefix", "oidc:", "put before each group, for RBAC")
	o.OIDC.ClientSecret = strings.TrimSpace(os.Getenv("OIDC_CLIENT_SECRET"))
}

func (f *hubFlags) run(ctx context.Context) (err error) {
	// Most of the heap is manifests, which the collector need not scan, so collecting sooner costs little.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
	f.SensitiveTypes, err = parseSensitive(f.sensitive)
	if err != nil {
		return err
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
	logger, err := setUpLog(f.logLevel)
	if err != nil {
		return err
	}
	config, err := f.cluster.load("")
	if err != nil {
		return err
	}
	if f.leaderElect {
		f.Lease, err = shard.NewLease(config, f.Namespace, f.Shard, f.replicaAddress())
		if err != nil {
			return err
		}
	}

	mgr, err := hub.NewManager(config, f.Options)
	if err != nil {
		return err
	}
	if err := errors.Join(f.setUpDiscovery(mgr, clusterapi.Source(), f.clusterAPI), f.setUpDiscovery(mgr, clusterprofile.Source(), f.clusterProfile)); err != nil {
		return err
	}
	logger.Info("Starting the hub", "version", currentVersion(), "namespace", f.Namespace, "shard", f.Shard)
	tunnels := &agent.Tunnels{}
	provider := providers.New(providers.Options{Hub: config, Secrets: mgr.GetClient(), Namespace: f.Namespace, Gate: f.gate, Tunnels: tunnels})
	return hub.Run(ctx, mgr, provider, tunnels, f.Options)
}

// replicaAddress is empty if the other replicas have no way to this one.
func (f *hubFlags) replicaAddress() string {
	host, port, err := net.SplitHostPort(f.Ingress.BindAddress)
	host = cmp.Or(f.replicaIP, host)
	if err != nil || host == "" {
		return ""
	}
	return net.JoinHostPort(host, port)
}

// setUpDiscovery takes the value of the flag that is named like the source.
func (f *hubFlags) setUpDiscovery(mgr ctrl.Manager, source discovery.Source, flag string) error {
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

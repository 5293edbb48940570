package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"tideway.dev/tideway/hub"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/providers"
	"tideway.dev/tideway/providers/kubeconfig"
)

type hubFlags struct {
	hub.Options
	gate       kubeconfig.Gate
	kubeconfig string
	logLevel   string
	sensitive  []string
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
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig of the hub cluster (default: $KUBECONFIG, ~/.kube/config, or the Pod's ServiceAccount)")
	flags.StringVar(&f.Namespace, "namespace", cmp.Or(os.Getenv("POD_NAMESPACE"), "tideway-system"),
		"the hub's own namespace, which holds the spokes' kubeconfigs; $POD_NAMESPACE sets the default")
	flags.StringVar(&f.DataDir, "data-dir", filepath.Join(os.TempDir(), "tideway"), "scratch space for Git objects; it may vanish at any time")
	flags.StringVar(&f.HealthProbeAddress, "health-probe-bind-address", ":8081", "address of /healthz and /readyz; 0 turns them off")
	flags.StringVar(&f.MetricsAddress, "metrics-bind-address", ":8080", "address of /metrics; 0 turns it off")
	flags.StringSliceVar(&f.sensitive, "additional-sensitive-resources", nil, "types to treat like Secrets, as [group/]resource")
	flags.StringVar(&f.DefaultKnownHosts, "default-known-hosts-configmap", "",
		"ConfigMap in the hub's namespace with SSH host keys, for GitProviders that give none")
	flags.BoolVar(&f.gate.AllowExec, "insecure-kubeconfig-exec", false, "let a spoke's kubeconfig run exec and auth-provider plugins on the hub")
	flags.BoolVar(&f.gate.AllowInsecureTLS, "insecure-kubeconfig-tls", false, "let a spoke's kubeconfig skip TLS verification or use plain http")
	flags.BoolVar(&f.gate.AllowProxy, "insecure-kubeconfig-proxy", false, "let a spoke's kubeconfig name a proxy")
	flags.StringVar(&f.logLevel, "log-level", "info", "debug, info or error")
	return cmd
}

func (f *hubFlags) run(ctx context.Context) (err error) {
	if f.SensitiveTypes, err = policy.ParseSensitiveTypes(f.sensitive); err != nil {
		return fmt.Errorf("--additional-sensitive-resources: %w", err)
	}
	var level slog.Level
	if level.UnmarshalText([]byte(f.logLevel)) != nil {
		return fmt.Errorf("--log-level is %q: use debug, info or error", f.logLevel)
	}
	// At higher verbosity client-go would log request bodies, Secrets among them.
	logger := logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: max(level, slog.LevelInfo-1)}))
	ctrl.SetLogger(logger)
	klog.SetLogger(logger)

	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("no hub cluster is configured: pass --kubeconfig")
	} else if err != nil {
		return fmt.Errorf("load the hub's kubeconfig: %w", err)
	}
	// The API server's priority and fairness does the limiting.
	config.QPS, config.UserAgent = -1, "tideway/"+currentVersion()

	mgr, err := hub.NewManager(config, f.Options)
	if err != nil {
		return err
	}
	logger.Info("Starting the hub", "version", currentVersion(), "namespace", f.Namespace)
	provider := providers.New(providers.Options{Hub: config, Secrets: mgr.GetClient(), Namespace: f.Namespace, Gate: f.gate})
	return hub.Run(ctx, mgr, provider, f.Options)
}

package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/cmd/tideway/internal/register"
	"tideway.dev/tideway/hub"
)

const (
	defaultNamespace = "tideway-system"
	requestTimeout   = 20 * time.Second
)

func podNamespace() string { return cmp.Or(os.Getenv("POD_NAMESPACE"), defaultNamespace) }

// kubeconfigFlags name a cluster as kubectl's flags do.
type kubeconfigFlags struct{ path, context string }

func (f *kubeconfigFlags) addTo(cmd *cobra.Command, cluster string) {
	cmd.Flags().StringVar(&f.path, "kubeconfig", "", "kubeconfig of "+cluster+" (default: as for kubectl)")
	cmd.Flags().StringVar(&f.context, "context", "", "context of "+cluster+" (default: the current one)")
	completeFlag(cmd, "context", func() []string {
		config, _ := f.clientConfig().RawConfig()
		return slices.Sorted(maps.Keys(config.Contexts))
	})
}

func (f kubeconfigFlags) clientConfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.path
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context})
}

// load takes the prefix of the flags, for its messages.
func (f kubeconfigFlags) load(prefix string) (*rest.Config, error) {
	config, err := f.clientConfig().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("no cluster is configured: pass --%skubeconfig", prefix)
	} else if err != nil {
		return nil, fmt.Errorf("check --%skubeconfig and --%[1]scontext: %w", prefix, err)
	}
	// The API server's priority and fairness does the limiting.
	config.QPS, config.UserAgent = -1, "tideway/"+currentVersion()
	return config, nil
}

// client returns one for Tideway's kinds and the built-in ones.
func (f kubeconfigFlags) client(timeout time.Duration) (client.Client, error) {
	config, err := f.load("")
	if err != nil {
		return nil, err
	}
	config.Timeout = timeout
	return client.New(config, client.Options{Scheme: hub.NewScheme()})
}

// namespace returns that of the context.
func (f kubeconfigFlags) namespace() string {
	namespace, _, _ := f.clientConfig().Namespace()
	return namespace
}

func (f kubeconfigFlags) contextName() string {
	config, _ := f.clientConfig().RawConfig()
	return cmp.Or(f.context, config.CurrentContext)
}

// silenceLog is for the commands that talk to a person.
func silenceLog() {
	ctrl.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
}

func setUpLog(name string) (logr.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(name)) != nil {
		return logr.Logger{}, fmt.Errorf("--log-level is %q: use debug, info or error", name)
	}
	// At higher verbosity client-go would log request bodies, Secrets among them.
	logger := logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: max(level, slog.LevelInfo-1)}))
	ctrl.SetLogger(logger)
	klog.SetLogger(logger)
	return logger, nil
}

// runOnHub gives a command the flags that name the hub, and has it run against that.
func runOnHub(cmd *cobra.Command, run func(hub *register.HubClient, args []string) error) *cobra.Command {
	var (
		cluster   kubeconfigFlags
		namespace string
	)
	cluster.addTo(cmd, "the hub cluster")
	cmd.Flags().StringVarP(&namespace, "namespace", "n", defaultNamespace, "the hub's own namespace")
	cmd.ValidArgsFunction = cluster.completeClusters
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := cluster.load("")
		if err != nil {
			return err
		}
		hub, err := register.NewHubClient(config, namespace, cmd.OutOrStdout())
		if err != nil {
			return err
		}
		return run(hub, args)
	}
	return cmd
}

// addSpokeFlags gives a command the flags that name a spoke. The function that it returns gives nil for an optional one that is not named.
func addSpokeFlags(cmd *cobra.Command, required bool) func() (*register.SpokeClient, error) {
	var cluster kubeconfigFlags
	cmd.Flags().StringVar(&cluster.path, "spoke-kubeconfig", "", "an admin's kubeconfig of the spoke; its credential stays on this machine")
	cmd.Flags().StringVar(&cluster.context, "spoke-context", "", "context of the spoke, in that kubeconfig or in your own")
	return func() (*register.SpokeClient, error) {
		if cluster == (kubeconfigFlags{}) && required {
			return nil, errors.New("name the spoke with --spoke-kubeconfig or --spoke-context")
		} else if cluster == (kubeconfigFlags{}) {
			return nil, nil
		}
		config, err := cluster.load("spoke-")
		if err != nil {
			return nil, err
		}
		return register.ConnectSpoke(cmd.Context(), config)
	}
}

// addConfirmFlag gives a command the flag --yes, and returns the function that asks without it.
func addConfirmFlag(cmd *cobra.Command) func(question string) error {
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask for confirmation")
	return func(question string) error {
		if *yes {
			return nil
		}
		cmd.PrintErr(question, " [y/N] ")
		answers := make(chan string, 1)
		go func() {
			answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
			answers <- strings.ToLower(strings.TrimSpace(answer))
		}()
		select {
		case answer := <-answers:
			if answer == "y" || answer == "yes" {
				return nil
			}
		case <-cmd.Context().Done():
		}
		return errors.New("not confirmed, so nothing was changed: answer y, or pass --yes")
	}
}

func addRegistrationFlags(cmd *cobra.Command, policy *register.ProviderSettings, access *register.SpokeAccess) {
	flags := cmd.Flags()
	flags.StringToStringVarP(&policy.Labels, "label", "l", nil, "labels for the ClusterProvider, as key=value")
	flags.StringSliceVar(&policy.AllowedNamespaces, "allowed-namespaces", nil, "hub namespaces that may each mirror the spoke namespace of their own name")
	flags.StringSliceVar(&policy.Granted, "grant", nil, "hub namespaces that may mirror all that the hub can read there")
	flags.StringSliceVar(&access.Namespaces, "only-namespaces", nil, "the only spoke namespaces that the hub gets rights in")
	flags.StringSliceVar(&access.Deliver, "deliver", nil, "hub namespaces that may release as the ServiceAccounts in the spoke namespace of their own name")
	secrets, write := flags.Bool("secrets", false, "let the hub read Secrets"), flags.Bool("write", false, "let the hub write what it may read")
	pins := flags.Bool("wavefront", false, "let Wavefronts pin the GitRepositories of Flux")
	cmd.PreRun = func(*cobra.Command, []string) {
		policy.DeliveryNamespaces = access.Deliver
		if flags.Changed("wavefront") {
			access.Wavefront, policy.AllowWavefront = pins, pins
		}
		if flags.Changed("secrets") {
			access.Secrets = secrets
		}
		if flags.Changed("write") {
			access.Write = write
		}
	}
}

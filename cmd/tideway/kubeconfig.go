package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/hub"
)

const (
	defaultNamespace = "tideway-system"
	requestTimeout   = 20 * time.Second
)

// podNamespace returns the default of --namespace for the hub and the agent. The charts set $POD_NAMESPACE.
func podNamespace() string { return cmp.Or(os.Getenv("POD_NAMESPACE"), defaultNamespace) }

// kubeconfigFlags select a cluster, as kubectl's --kubeconfig and --context do.
type kubeconfigFlags struct{ path, context string }

// given reports whether the user has set either flag.
func (f kubeconfigFlags) given() bool { return f != kubeconfigFlags{} }

// addTo adds --kubeconfig and --context to a command. cluster says, in their help texts, which cluster they select.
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

// load returns the configuration of the selected cluster. prefix is "" or "spoke-", so that errors name the right flags.
func (f kubeconfigFlags) load(prefix string) (*rest.Config, error) {
	config, err := f.clientConfig().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("no cluster is configured: pass --%skubeconfig", prefix)
	}
	if err != nil {
		return nil, fmt.Errorf("check --%skubeconfig and --%[1]scontext: %w", prefix, err)
	}
	// Turn off the client-side rate limit, and leave that job to the API server's priority and fairness.
	config.QPS = -1
	config.UserAgent = "tideway/" + currentVersion()
	return config, nil
}

// client returns a client of the selected cluster that knows Tideway's kinds and the built-in kinds.
func (f kubeconfigFlags) client(timeout time.Duration) (client.Client, error) {
	config, err := f.load("")
	if err != nil {
		return nil, err
	}
	config.Timeout = timeout
	return client.New(config, client.Options{Scheme: hub.NewScheme()})
}

// namespace returns the default namespace of the selected context.
func (f kubeconfigFlags) namespace() string {
	namespace, _, _ := f.clientConfig().Namespace()
	return namespace
}

func (f kubeconfigFlags) contextName() string {
	config, _ := f.clientConfig().RawConfig()
	return cmp.Or(f.context, config.CurrentContext)
}

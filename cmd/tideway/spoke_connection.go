package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/providers"
)

// spokeConnectionFlags has the flags of a command that reaches a spoke with the hub's kubeconfig for it, or with the person's own.
type spokeConnectionFlags struct {
	hub, spoke   kubeconfigFlags
	hubNamespace string
}

func (f *spokeConnectionFlags) addTo(cmd *cobra.Command) {
	f.hub.addTo(cmd, "the hub cluster")
	flags := cmd.Flags()
	flags.StringVar(&f.spoke.path, "spoke-kubeconfig", "", "your own kubeconfig of the cluster")
	flags.StringVar(&f.spoke.context, "spoke-context", "", "context of the cluster, in that kubeconfig or in your usual one")
	flags.StringVar(&f.hubNamespace, "hub-namespace", defaultNamespace, "the hub's own namespace, which holds the spokes' kubeconfigs")
}

// configLoader lets the person's own kubeconfig stand for one cluster only.
func (f *spokeConnectionFlags) configLoader(hub client.Client) func(context.Context, string) (*rest.Config, error) {
	first := ""
	return func(ctx context.Context, cluster string) (config *rest.Config, err error) {
		first = cmp.Or(first, cluster)
		switch {
		case f.spoke == kubeconfigFlags{}:
			config, err = f.configFromHub(ctx, hub, cluster)
		case cluster != first:
			err = errors.New("your kubeconfig reaches one cluster: name that with --cluster")
		default:
			config, err = f.spoke.load("spoke-")
		}
		if err != nil {
			return nil, err
		}
		config.Timeout, config.WarningHandlerWithContext = requestTimeout, rest.NoWarnings{}
		return config, nil
	}
}

func (f *spokeConnectionFlags) configFromHub(ctx context.Context, hub client.Client, cluster string) (config *rest.Config, err error) {
	var provider v1alpha1.ClusterProvider
	config, err = f.hub.load("")
	if err == nil {
		err = hub.Get(ctx, client.ObjectKey{Name: cluster}, &provider)
	}
	if err == nil {
		config, err = providers.Config(ctx, providers.Options{Hub: config, Secrets: hub, Namespace: f.hubNamespace}, &provider)
	}
	if err != nil {
		return nil, fmt.Errorf("%s; or reach the cluster yourself, with --spoke-context", phrase.Cause(err))
	}
	return config, nil
}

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

// spokeConnectionFlags are the flags of the commands that use both the hub and a spoke: plan, and rollout pin, undo and release.
// Such a command reaches the spoke with the kubeconfig that the hub stores for it, unless the user names their own.
type spokeConnectionFlags struct {
	hub, spoke   kubeconfigFlags
	hubNamespace string
}

func (f *spokeConnectionFlags) addTo(cmd *cobra.Command) {
	f.hub.addTo(cmd, "the hub cluster")
	flags := cmd.Flags()
	flags.StringVar(&f.spoke.path, "spoke-kubeconfig", "", "your own kubeconfig of the cluster")
	flags.StringVar(&f.spoke.context, "spoke-context", "", "context of the cluster, in --spoke-kubeconfig or in your usual kubeconfig")
	flags.StringVar(&f.hubNamespace, "hub-namespace", defaultNamespace, "namespace of the hub, which holds the spokes' kubeconfigs")
}

// configLoader returns a function that gives the configuration for a spoke, by the name of its ClusterProvider.
// The user's own kubeconfig selects a single cluster, so with that kubeconfig the function refuses a second name.
func (f *spokeConnectionFlags) configLoader(hub client.Client) func(context.Context, string) (*rest.Config, error) {
	first := ""
	return func(ctx context.Context, cluster string) (config *rest.Config, err error) {
		first = cmp.Or(first, cluster)
		switch {
		case !f.spoke.given():
			config, err = f.configFromHub(ctx, hub, cluster)
			if err != nil {
				err = fmt.Errorf("%s; or reach the cluster yourself, with --spoke-context", phrase.Cause(err))
			}
		case cluster != first:
			err = errors.New("your kubeconfig reaches one cluster: name that cluster with --cluster")
		default:
			config, err = f.spoke.load("spoke-")
		}
		if err != nil {
			return nil, err
		}
		config.Timeout = requestTimeout
		config.WarningHandlerWithContext = rest.NoWarnings{}
		return config, nil
	}
}

// configFromHub returns the configuration with which the hub itself reaches a spoke.
// If that comes from a Secret on the hub, the user needs the right to read the Secret.
func (f *spokeConnectionFlags) configFromHub(ctx context.Context, hub client.Client, cluster string) (*rest.Config, error) {
	hubConfig, err := f.hub.load("")
	if err != nil {
		return nil, err
	}
	var provider v1alpha1.ClusterProvider
	if err := hub.Get(ctx, client.ObjectKey{Name: cluster}, &provider); err != nil {
		return nil, err
	}
	return providers.RESTConfig(ctx, providers.Options{Hub: hubConfig, Secrets: hub, Namespace: f.hubNamespace}, &provider)
}

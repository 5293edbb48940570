package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"tideway.dev/tideway/cmd/tideway/internal/register"
)

// runOnHub completes a command that registers or changes a cluster. It adds the flags that name the hub,
// and sets RunE to call run with a client for that hub.
func runOnHub(cmd *cobra.Command, run func(hub *register.HubClient, args []string) error) *cobra.Command {
	var (
		cluster   kubeconfigFlags
		namespace string
	)
	cluster.addTo(cmd, "the hub cluster")
	cmd.Flags().StringVarP(&namespace, "namespace", "n", defaultNamespace, "namespace in which the hub runs")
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

// spokeAdminFlags name a spoke on which the user is an admin, for the commands that manage the hub's ServiceAccount there.
type spokeAdminFlags struct{ kubeconfig kubeconfigFlags }

func (f *spokeAdminFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.kubeconfig.path, "spoke-kubeconfig", "", "an admin's kubeconfig of the spoke; its credential stays on this machine")
	flags.StringVar(&f.kubeconfig.context, "spoke-context", "", "context of the spoke, in --spoke-kubeconfig or in your usual kubeconfig")
}

// connect returns a client for the spoke. The user has to name the spoke, because the current context is taken to be the hub.
func (f *spokeAdminFlags) connect(ctx context.Context) (*register.SpokeClient, error) {
	if !f.kubeconfig.given() {
		return nil, errors.New("name the spoke with --spoke-kubeconfig or --spoke-context")
	}
	config, err := f.kubeconfig.load("spoke-")
	if err != nil {
		return nil, err
	}
	return register.ConnectSpoke(ctx, config)
}

// addRegistrationFlags adds the flags that join and invite share. They fill settings and access before the command runs.
func addRegistrationFlags(cmd *cobra.Command, settings *register.ProviderSettings, access *register.SpokeAccess) {
	flags := cmd.Flags()
	flags.StringToStringVarP(&settings.Labels, "label", "l", nil, "labels for the ClusterProvider, as key=value")
	flags.StringSliceVar(&settings.AllowedNamespaces, "allowed-namespaces", nil,
		"hub namespaces that may each mirror the spoke namespace with the same name")
	flags.StringSliceVar(&settings.Granted, "grant", nil, "hub namespaces that may mirror everything that the hub can read on the spoke")
	flags.StringSliceVar(&access.Namespaces, "only-namespaces", nil, "give the hub rights in these spoke namespaces only")
	flags.StringSliceVar(&access.Deliver, "deliver", nil,
		"hub namespaces that may each deliver releases, as the ServiceAccounts of the spoke namespace with the same name")
	secrets := flags.Bool("secrets", false, "let the hub read Secrets")
	write := flags.Bool("write", false, "let the hub write everything that it may read, which holds need")
	wavefront := flags.Bool("wavefront", false, "let Wavefronts pin Flux's sources on the spoke, and read the health of what Flux applies")
	authors := flags.Bool("authors", false, "name the author of each change, through a webhook on the spoke that allows every write")
	// A boolean flag that was not given stays nil, so that registering a cluster again keeps the earlier value.
	cmd.PreRun = func(*cobra.Command, []string) {
		settings.DeliveryNamespaces = access.Deliver
		if flags.Changed("wavefront") {
			access.Wavefront = wavefront
			settings.AllowWavefront = wavefront
		}
		if flags.Changed("authors") {
			settings.Authors = authors
		}
		if flags.Changed("secrets") {
			access.Secrets = secrets
		}
		if flags.Changed("write") {
			access.Write = write
		}
	}
}

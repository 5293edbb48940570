package main

import (
	"time"

	"github.com/spf13/cobra"

	"tideway.dev/tideway/cmd/tideway/internal/register"
)

func joinCommand() *cobra.Command {
	var j register.JoinOptions
	cmd := &cobra.Command{
		Use:   "join NAME --spoke-kubeconfig FILE",
		Short: "Register a cluster that the hub can dial",
		Long: "Join makes a ServiceAccount on the spoke, stores a kubeconfig for it on the hub, and waits until the cluster is Ready.\n" +
			"If it fails, it takes back what it has changed. Running it again changes only what its flags mention.",
		Example: "  tideway join east --spoke-context east --label env=prod --grant platform",
		Args:    cobra.ExactArgs(1),
	}
	openSpoke := addSpokeFlags(cmd, true)
	addRegistrationFlags(cmd, &j.ProviderSettings, &j.SpokeAccess)
	flags := cmd.Flags()
	flags.StringVar(&j.Server, "server", "", "address under which the hub reaches the spoke (default: the one in the kubeconfig)")
	flags.StringVar(&j.AccountNamespace, "spoke-namespace", defaultNamespace, "namespace of the ServiceAccount")
	flags.DurationVar(&j.TokenLifetime, "token-lifetime", 30*24*time.Hour, "lifetime of each token; the hub renews it after a third")
	flags.BoolVar(&j.Replace, "replace", false, "put a rebuilt cluster in the place of the one with this name, and leave it suspended")
	flags.DurationVar(&j.Timeout, "timeout", time.Minute, "how long to wait for Ready; 0 does not wait")
	dryRun := flags.Bool("dry-run", false, "print the manifests, and change nothing")
	return runOnHub(cmd, func(hub *register.HubClient, args []string) error {
		spoke, err := openSpoke()
		if err != nil {
			return err
		}
		j.Name = args[0]
		if *dryRun {
			return hub.PrintJoin(cmd.Context(), spoke, j, cmd.OutOrStdout())
		}
		return hub.Join(cmd.Context(), spoke, j)
	})
}

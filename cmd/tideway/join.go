package main

import (
	"time"

	"github.com/spf13/cobra"

	"tideway.dev/tideway/cmd/tideway/internal/register"
)

func joinCommand() *cobra.Command {
	var (
		j          register.JoinOptions
		spokeAdmin spokeAdminFlags
	)
	cmd := &cobra.Command{
		Use:   "join NAME --spoke-kubeconfig FILE",
		Short: "Register a cluster that the hub can connect to directly",
		Long: "Join creates a ServiceAccount on the spoke, stores a kubeconfig for it on the hub, and waits until the cluster is Ready.\n" +
			"If it fails, it undoes its changes. If you run it again, it keeps the rights and labels whose flags you leave out.",
		Example: "  tideway join east --spoke-context east --label env=prod --grant platform",
		Args:    cobra.ExactArgs(1),
	}
	spokeAdmin.addTo(cmd)
	addRegistrationFlags(cmd, &j.ProviderSettings, &j.SpokeAccess)
	flags := cmd.Flags()
	flags.StringVar(&j.Server, "server", "", "address at which the hub reaches the spoke (default: the one in the kubeconfig)")
	flags.StringVar(&j.AccountNamespace, "spoke-namespace", defaultNamespace, "namespace of the ServiceAccount")
	flags.DurationVar(&j.TokenLifetime, "token-lifetime", 30*24*time.Hour,
		"lifetime of each token; the hub renews a token after a third of that")
	flags.BoolVar(&j.Replace, "replace", false,
		"let this cluster take over the name and the mirrored folders of another, and suspend the cluster")
	flags.DurationVar(&j.Timeout, "timeout", time.Minute, "how long to wait for Ready; 0 does not wait")
	dryRun := flags.Bool("dry-run", false, "print the manifests, and change nothing")
	return runOnHub(cmd, func(hub *register.HubClient, args []string) error {
		spoke, err := spokeAdmin.connect(cmd.Context())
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

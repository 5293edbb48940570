package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"tideway.dev/tideway/cmd/tideway/internal/register"
)

func inviteCommand() *cobra.Command {
	var invite register.InviteOptions
	cmd := &cobra.Command{
		Use:     "invite NAME",
		Short:   "Register a cluster that connects through an agent, and print the command that installs the agent",
		Example: "  tideway invite edge-1 --label env=edge --grant platform",
		Args:    cobra.ExactArgs(1),
	}
	addRegistrationFlags(cmd, &invite.ProviderSettings, &invite.SpokeAccess)
	flags := cmd.Flags()
	flags.DurationVar(&invite.TTL, "ttl", 24*time.Hour, "how long the agent's one-time token is valid")
	flags.BoolVar(&invite.Approve, "approve", false, "approve the cluster now, which trusts whoever uses the token first")
	flags.BoolVar(&invite.Replace, "replace", false,
		"let a rebuilt cluster take over this name: lock out the old agent, and suspend the cluster")
	flags.StringVar(&invite.Chart, "chart", "charts/tideway-agent", "where Helm finds the agent's chart")
	return runOnHub(cmd, func(hub *register.HubClient, args []string) error {
		invite.Name = args[0]
		command, err := hub.Invite(cmd.Context(), invite)
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), command)
		}
		return err
	})
}

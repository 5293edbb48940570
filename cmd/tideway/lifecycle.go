package main

import (
	"time"

	"github.com/spf13/cobra"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/cmd/tideway/internal/register"
)

// stateCommands returns approve, revoke, suspend and resume, which each set one field in the spec of a ClusterProvider.
func stateCommands() []*cobra.Command {
	type spec = v1alpha1.ClusterProviderSpec
	command := func(verb, state, short string, edit func(*spec)) *cobra.Command {
		cmd := &cobra.Command{Use: verb + " NAME...", Short: short, Args: cobra.MinimumNArgs(1)}
		return runOnHub(cmd, func(hub *register.HubClient, names []string) error {
			for _, name := range names {
				if err := hub.EditSpec(cmd.Context(), name, state, edit); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return []*cobra.Command{
		command("approve", "approved", "Let the hub connect to a cluster",
			func(s *spec) { s.Approval = v1alpha1.ApprovalApproved }),
		command("revoke", "revoked", "Disconnect a cluster, and drop its pending changes",
			func(s *spec) { s.Approval = v1alpha1.ApprovalRevoked }),
		command("suspend", "suspended", "Disconnect a cluster, and pause its GitTargets",
			func(s *spec) { s.Suspend = true }),
		command("resume", "resumed", "Reconnect a suspended cluster",
			func(s *spec) { s.Suspend = false }),
	}
}

func rotateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate NAME --spoke-kubeconfig FILE",
		Short: "Invalidate all of the hub's tokens for a joined cluster, and issue a new token",
		Args:  cobra.ExactArgs(1),
	}
	var spokeAdmin spokeAdminFlags
	spokeAdmin.addTo(cmd)
	timeout := cmd.Flags().Duration("timeout", time.Minute, "how long to wait for Ready; 0 does not wait")
	return runOnHub(cmd, func(hub *register.HubClient, args []string) error {
		spoke, err := spokeAdmin.connect(cmd.Context())
		if err != nil {
			return err
		}
		return hub.Rotate(cmd.Context(), spoke, args[0], *timeout)
	})
}

func leaveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "leave NAME [--spoke-kubeconfig FILE]",
		Short: "Remove a cluster from the hub, and the hub's account and webhook from the cluster; its files stay in Git",
		Args:  cobra.ExactArgs(1),
	}
	var spokeAdmin spokeAdminFlags
	spokeAdmin.addTo(cmd)
	confirm := addConfirmFlag(cmd)
	return runOnHub(cmd, func(hub *register.HubClient, args []string) error {
		if !spokeAdmin.kubeconfig.given() {
			// The spoke is optional, because it may no longer exist.
			return hub.Leave(cmd.Context(), nil, args[0], confirm)
		}
		spoke, err := spokeAdmin.connect(cmd.Context())
		if err != nil {
			return err
		}
		return hub.Leave(cmd.Context(), spoke, args[0], confirm)
	})
}

func approvePruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve-prune --cluster NAME",
		Short: "Show the deletes that a cluster's GitTargets hold back, and approve them",
		Args:  cobra.NoArgs,
	}
	cluster := cmd.Flags().String("cluster", "", "name of the ClusterProvider")
	confirm := addConfirmFlag(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("cluster"))
	return runOnHub(cmd, func(hub *register.HubClient, _ []string) error {
		return hub.ApprovePrune(cmd.Context(), *cluster, confirm)
	})
}

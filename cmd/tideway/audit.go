package main

import (
	"time"

	"github.com/spf13/cobra"

	"tideway.dev/tideway/cmd/tideway/internal/register"
)

func auditConfigCommand() *cobra.Command {
	var audit register.AuditOptions
	cmd := &cobra.Command{
		Use:   "audit-config NAME --out DIR",
		Short: "Write the files with which a cluster's API server tells the hub who has made a change",
		Args:  cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.StringVar(&audit.Dir, "out", "", "directory for policy.yaml and webhook.kubeconfig")
	flags.StringVar(&audit.NodeDir, "node-dir", "/etc/kubernetes/tideway", "where the API server will find them, for the flags that are printed")
	flags.StringSliceVar(&audit.Sensitive, "sensitive", nil, "further types whose bodies must not be logged, as group/resource")
	flags.BoolVar(&audit.Rotate, "rotate", false, "give the route a new token")
	flags.DurationVar(&audit.Overlap, "overlap", 24*time.Hour, "how long the old token lasts after --rotate; 0 ends it now")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return runOnHub(cmd, func(hub *register.HubClient, args []string) error {
		audit.Name = args[0]
		return hub.ConfigureAudit(cmd.Context(), audit)
	})
}

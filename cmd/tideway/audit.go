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
		Short: "Write the audit configuration with which a cluster tells the hub who made each change",
		Args:  cobra.ExactArgs(1),
	}
	flags := cmd.Flags()
	flags.StringVar(&audit.Dir, "out", "", "directory for policy.yaml and webhook.kubeconfig")
	flags.StringVar(&audit.NodeDir, "node-dir", "/etc/kubernetes/tideway",
		"directory of those files on the control-plane nodes, used in the printed kube-apiserver flags")
	flags.StringSliceVar(&audit.Sensitive, "sensitive", nil, "further types whose bodies must not be logged, as group/resource")
	flags.BoolVar(&audit.Rotate, "rotate", false, "replace the token with which the API server sends audit events")
	flags.DurationVar(&audit.Overlap, "overlap", 24*time.Hour, "how long the old token stays valid after --rotate; 0 revokes it at once")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return runOnHub(cmd, func(hub *register.HubClient, args []string) error {
		audit.Name = args[0]
		return hub.ConfigureAudit(cmd.Context(), audit)
	})
}

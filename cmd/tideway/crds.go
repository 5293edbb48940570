package main

import (
	"github.com/spf13/cobra"

	"tideway.dev/tideway/api/crds"
)

func crdsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "crds",
		Short:   "Print the CustomResourceDefinitions",
		Example: "  tideway crds | kubectl apply --server-side -f -",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return crds.Write(cmd.OutOrStdout()) },
	}
}

// Command tideway mirrors a fleet of Kubernetes clusters into Git.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	ctrl "sigs.k8s.io/controller-runtime"
)

func main() {
	root := &cobra.Command{
		Use:           "tideway",
		Short:         "Mirror a fleet of Kubernetes clusters into Git",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(hubCommand(), crdsCommand(), versionCommand())
	if err := root.ExecuteContext(ctrl.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

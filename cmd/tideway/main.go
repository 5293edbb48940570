// Command tideway mirrors a fleet of Kubernetes clusters into Git.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	ctrl "sigs.k8s.io/controller-runtime"
)

// A command with this annotation ends with status 1 for errFindings, and with 2 if it fails, as diff does.
const reportsFindings = "reports-findings"

var errFindings = errors.New("there are findings")

func main() {
	root := &cobra.Command{
		Use:           "tideway",
		Short:         "Mirror a fleet of Kubernetes clusters into Git",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(hubCommand(), agentCommand(), checkCommand(), crdsCommand(), versionCommand(),
		joinCommand(), inviteCommand(), rotateCommand(), leaveCommand(), approvePruneCommand(), auditConfigCommand(), commitCommand())
	root.AddCommand(switchCommands()...)
	cmd, err := root.ExecuteContextC(ctrl.SetupSignalHandler())
	if err == nil {
		return
	}
	if errors.Is(err, errFindings) {
		os.Exit(1)
	}
	fmt.Fprintln(os.Stderr, "error:", err)
	if _, ok := cmd.Annotations[reportsFindings]; ok {
		os.Exit(2)
	}
	os.Exit(1)
}

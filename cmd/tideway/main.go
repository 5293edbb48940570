// Command tideway mirrors a fleet of Kubernetes clusters into Git, and delivers releases to that fleet.
//
// The one program is the hub, the agent and the command line for people. This package only parses flags and prints results,
// mostly in a file that is named after the command. The work is done in the packages that it calls.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	ctrl "sigs.k8s.io/controller-runtime"
)

func main() {
	root := rootCommand()
	// kubectl completes the arguments of a plugin by running a program named kubectl_complete-<plugin>.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	cmd, err := root.ExecuteContextC(ctrl.SetupSignalHandler())
	status, failed := exitStatus(cmd, err)
	if failed {
		fmt.Fprintln(os.Stderr, "error:", err)
	}
	os.Exit(status)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "tideway",
		Short:         "Mirror a fleet of Kubernetes clusters into Git, and deliver releases to it",
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRun: func(cmd *cobra.Command, _ []string) {
			// Only the hub and the agent have this flag, and they set up their own log.
			if cmd.Flags().Lookup("log-level") == nil {
				silenceLog()
			}
		},
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Daily work", statusCommand(), historyCommand(), diffCommand(), exportCommand(), restoreCommand(), drillCommand(), commitCommand(), checkCommand())
	group("Delivery", renderCommand(), planCommand(), rolloutCommand())
	group("Registering clusters", append(stateCommands(),
		joinCommand(), inviteCommand(), rotateCommand(), leaveCommand(), approvePruneCommand(), auditConfigCommand())...)
	group("Running", hubCommand(), agentCommand(), crdsCommand(), versionCommand())
	root.AddCommand(evaluateCommand())
	return root
}

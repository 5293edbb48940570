// Command tideway mirrors a fleet of Kubernetes clusters into Git, and delivers releases to it.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	ctrl "sigs.k8s.io/controller-runtime"
)

// A command with this annotation ends with status 1 for errFindings, and with 2 if it fails, as diff does.
const reportsFindings = "reports-findings"

var errFindings = errors.New("there are findings")

func main() {
	root := &cobra.Command{
		Use:           "tideway",
		Short:         "Mirror a fleet of Kubernetes clusters into Git, and deliver releases to it",
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRun: func(cmd *cobra.Command, _ []string) {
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
	group("Daily work", statusCommand(), historyCommand(), diffCommand(), exportCommand(), restoreCommand(), commitCommand(), checkCommand())
	group("Delivery", renderCommand(), planCommand(), rolloutCommand())
	group("Registering clusters", append(stateCommands(),
		joinCommand(), inviteCommand(), rotateCommand(), leaveCommand(), approvePruneCommand(), auditConfigCommand())...)
	group("Running", hubCommand(), agentCommand(), crdsCommand(), versionCommand())
	root.AddCommand(evaluateCommand())
	// kubectl completes a plugin's arguments by running a program of this name.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	cmd, err := root.ExecuteContextC(ctrl.SetupSignalHandler())
	if err == nil {
		return
	}
	if errors.Is(err, errFindings) {
		os.Exit(1)
	} else if errors.Is(err, errBlocked) {
		os.Exit(2)
	}
	fmt.Fprintln(os.Stderr, "error:", err)
	if _, ok := cmd.Annotations[reportsFindings]; ok {
		os.Exit(2)
	}
	os.Exit(1)
}

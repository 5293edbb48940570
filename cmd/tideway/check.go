package main

import (
	"fmt"
	"io"
	"path"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/internal/phrase"
)

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check DIR",
		Short: "Show how a GitTarget would treat the files in a folder",
		Long: "Check runs the hub's analysis on a local folder, with no cluster, and changes nothing.\n" +
			"The exit status is 0 if all of the folder can be used, 1 if it has problems, and 2 if it cannot be checked.",
		Example:           "  tideway check clusters/prod-eu\n  tideway check . -o json",
		Args:              cobra.ExactArgs(1),
		Annotations:       map[string]string{reportsFindings: ""},
		ValidArgsFunction: completeFolders(1),
	}
	output := addOutputFlag(cmd, "table")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		report, err := folder.CheckLocal(args[0])
		if err != nil {
			return err
		}
		if err := printAs(output, cmd.OutOrStdout(), report, func(out terminal.Output) { printCheckReport(out, report) }); err != nil {
			return err
		}
		if len(report.Problems) > 0 {
			return errFindings
		}
		return nil
	}
	return cmd
}

func printCheckReport(out io.Writer, report folder.CheckReport) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if len(report.Objects) > 0 {
		fmt.Fprintln(table, "KIND\tNAME\tFILE\tHANDLING")
	}
	for _, o := range report.Objects {
		handling := string(o.Handling)
		if o.Reason != "" {
			handling += ": " + o.Reason
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n",
			phrase.Line(o.Kind), phrase.Line(path.Join(o.Namespace, o.Name)), phrase.Line(o.String()), phrase.Line(handling))
	}
	if len(report.LeftAlone) > 0 {
		fmt.Fprintln(table, "\nLeft alone:")
	}
	for _, file := range report.LeftAlone {
		fmt.Fprintf(table, "  %s: %s\n", phrase.Line(file.File), file.Reason)
	}
	if len(report.Problems) > 0 {
		fmt.Fprintln(table, "\nProblems:")
	}
	for _, problem := range report.Problems {
		fmt.Fprintf(table, "  %v\n", problem)
	}
	fmt.Fprintf(table, "\n%s, %s\n", phrase.Count(len(report.Objects), "object"), phrase.Count(len(report.Problems), "problem"))
	_ = table.Flush()
}

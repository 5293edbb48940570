package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
)

func checkCommand() *cobra.Command {
	var cluster kubeconfigFlags
	cmd := &cobra.Command{
		Use:   "check DIR",
		Short: "Show how a GitTarget would treat the files in a folder",
		Long: "Check runs the hub's analysis on a local folder, and changes nothing. It renders the folder as the Flux Kustomizations\n" +
			"and Argo CD Applications in the repository do or, with --context or --kubeconfig, as those on that cluster do.\n" +
			"The exit status is 0 if all of the folder can be used, 1 if it has problems, and 2 if it cannot be checked.",
		Example:           "  tideway check clusters/prod-eu\n  tideway check apps/prod --context prod-eu\n  tideway check . -o json",
		Args:              cobra.ExactArgs(1),
		Annotations:       map[string]string{reportsFindings: ""},
		ValidArgsFunction: completeFolders(1),
	}
	output := addOutputFlag(cmd, "table")
	cluster.addTo(cmd, "the cluster that applies the folder")
	cmd.Flags().Lookup("kubeconfig").Usage = "kubeconfig of the cluster that applies the folder (default: no cluster is asked)"
	cmd.Flags().Lookup("context").Usage = "context of the cluster that applies the folder (default: no cluster is asked)"
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		appliers, err := appliersToCheck(cmd.Context(), cluster)
		if err != nil {
			return err
		}
		if len(appliers.Partial) > 0 {
			warn(cmd, []string{"you may not list Flux's and Argo CD's objects in the whole cluster, so their documents in the repository stand in for them"})
		}
		report, err := folder.CheckLocal(args[0], appliers)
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

// appliersToCheck returns the appliers of the cluster that the user has named, or else those of the repository.
func appliersToCheck(ctx context.Context, flags kubeconfigFlags) (folder.Appliers, error) {
	if !flags.given() {
		return folder.DeclaredAppliers(), nil
	}
	config, err := flags.load("")
	if err != nil {
		return folder.Appliers{}, err
	}
	cluster, err := spoke.Dial(ctx, config)
	if err != nil {
		return folder.Appliers{}, err
	}
	return export.ListAppliers(ctx, cluster, flags.namespace())
}

func printCheckReport(out io.Writer, report folder.CheckReport) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	// An object is listed once for each overlay or applier that renders it, so the table then says which.
	hasOverlays := hasSeveralOverlays(report.Objects)
	switch {
	case hasOverlays:
		fmt.Fprintln(table, "KIND\tNAME\tFILE\tRENDERED BY\tHANDLING")
	case len(report.Objects) > 0:
		fmt.Fprintln(table, "KIND\tNAME\tFILE\tHANDLING")
	}
	for _, o := range report.Objects {
		handling := string(o.Handling)
		if o.Reason != "" {
			handling += ": " + o.Reason
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t", phrase.Line(o.Kind), phrase.Line(path.Join(o.Namespace, o.Name)), phrase.Line(o.String()))
		if hasOverlays {
			fmt.Fprintf(table, "%s\t", phrase.Line(cmp.Or(o.Applier, o.Kustomization, "-")))
		}
		fmt.Fprintln(table, phrase.Line(handling))
	}
	if len(report.NotRendered) > 0 {
		fmt.Fprintln(table, "\nNot rendered:")
	}
	for _, applier := range report.NotRendered {
		fmt.Fprintf(table, "  %s: %s\n", phrase.Line(applier.Applier), applier.Reason)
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

// hasSeveralOverlays reports whether an applier renders one of the objects, or two roots render some.
func hasSeveralOverlays(objects []folder.ObjectReport) bool {
	first := ""
	return slices.ContainsFunc(objects, func(o folder.ObjectReport) bool {
		first = cmp.Or(first, o.Kustomization)
		return o.Applier != "" || o.Kustomization != "" && o.Kustomization != first
	})
}

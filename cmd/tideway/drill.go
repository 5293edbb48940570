package main

import (
	"strings"

	"github.com/spf13/cobra"

	"tideway.dev/tideway/cmd/tideway/internal/drill"
	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/internal/phrase"
)

type drillFlags struct {
	selectionFlags
	bases  []string
	output *outputFormat
}

func drillCommand() *cobra.Command {
	var f drillFlags
	cmd := &cobra.Command{
		Use:   "drill DIR",
		Short: "Prove that a folder restores, on a throwaway API server",
		Long: "Drill starts an API server without controllers, restores a folder into it, and compares the two. It touches no real cluster.\n" +
			"It takes kube-apiserver and etcd from $KUBEBUILDER_ASSETS or the PATH.\n" +
			"The exit status is 0 if the folder restores, 1 if it does not, and 2 if the drill cannot tell.",
		Example:           "  tideway drill clusters/east --age-key-file east.agekey\n  tideway drill clusters/east --at 24h -o junit > drill.xml",
		Args:              cobra.ExactArgs(1),
		Annotations:       map[string]string{reportsFindings: ""},
		ValidArgsFunction: completeFolders(1),
		RunE:              func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	f.addFolderFlagsTo(cmd)
	addSensitiveFlag(cmd, &f.sensitive)
	f.output = addOutputFlag(cmd, "junit")
	cmd.Flags().StringArrayVar(&f.bases, "base", nil, "a folder to restore first, with what a new cluster would have already, such as CRDs")
	return cmd
}

func (f *drillFlags) run(cmd *cobra.Command, dir string) error {
	selection, err := f.selection()
	if err != nil {
		return err
	}
	loader, err := f.loader(cmd, selection)
	if err != nil {
		return err
	}
	folder, err := loadFolder(cmd, loader, selection, dir, f.at)
	if err != nil {
		return err
	}
	bases := make([]export.ManifestFolder, len(f.bases))
	for i, base := range f.bases {
		bases[i], err = loader.Load(base, "")
		if err != nil {
			return err
		}
	}
	report, err := drill.Run(cmd.Context(), folder, bases, loader.Progress)
	if err != nil {
		return err
	}

	if f.output.name == "junit" {
		err = report.WriteJUnit(cmd.OutOrStdout())
	} else {
		err = printAs(f.output, cmd.OutOrStdout(), report, func(out terminal.Output) { printDrill(out, report) })
	}
	switch {
	case err != nil:
		return err
	case report.Result == drill.Failed:
		return errFindings
	case report.Result == drill.Unproven:
		return errUnproven
	default:
		return nil
	}
}

var drillVerdicts = map[drill.Result]string{
	drill.Restored: "The folder restores", drill.Failed: "The folder does not restore", drill.Unproven: "The drill cannot tell whether the folder restores",
}

func printDrill(out terminal.Output, report drill.Report) {
	out.Line(terminal.Plain, "From: %s", report.Source)
	for _, problem := range report.Problems {
		out.Line(terminal.Red, "Failed: %s", problem)
	}
	for _, o := range report.Objects {
		switch {
		case o.Result == drill.Failed:
			out.Line(terminal.Red, "Failed: %s: %s", o.ObjectRef, o.Message)
		case o.Result == drill.Unproven:
			out.Line(terminal.Yellow, "Not proved: %s: %s", o.ObjectRef, o.Message)
		case o.Message != "":
			out.Line(terminal.Plain, "Note: %s: %s", o.ObjectRef, o.Message)
		}
	}
	if len(report.Volumes) > 0 {
		out.Line(terminal.Plain, "The data on %s is not in the folder.", phrase.Count(len(report.Volumes), "volume"))
	}
	if len(report.StatusesLeftOut) > 0 {
		out.Line(terminal.Plain, "The status is not restored for: %s.", strings.Join(report.StatusesLeftOut, ", "))
	}
	out.Line(terminal.Bold, "%s: %d restored, %d failed, %d not proved, %d left out.", drillVerdicts[report.Result],
		report.Count(drill.Restored), report.Count(drill.Failed)+len(report.Problems), report.Count(drill.Unproven), report.Count(drill.LeftOut))
}

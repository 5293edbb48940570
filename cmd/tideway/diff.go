package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"tideway.dev/tideway/cmd/tideway/internal/export"
	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/hub/repo/diff"
	"tideway.dev/tideway/internal/phrase"
)

type diffFlags struct {
	selectionFlags
	otherAt string
	ignored []string
}

func diffCommand() *cobra.Command {
	var f diffFlags
	cmd := &cobra.Command{
		Use:   "diff DIR [OTHER]",
		Short: "Compare a folder with a cluster, or with another folder",
		Long: "Diff compares the types and the namespaces that the folder has. It never shows a credential.\n" +
			"The exit status is 0 if nothing differs, 1 if something does, and 2 if something could not be compared.",
		Example: "  tideway diff clusters/east                         # with the cluster\n" +
			"  tideway diff clusters/east --at 2h -n shop         # what has changed there in two hours\n" +
			"  tideway diff clusters/east clusters/west",
		Args:              cobra.RangeArgs(1, 2),
		Annotations:       map[string]string{reportsFindings: ""},
		ValidArgsFunction: completeFolders(2),
	}
	f.addTo(cmd, "also find the cluster's objects of types and namespaces that the folder does not have")
	f.addFolderFlagsTo(cmd)
	output := addOutputFlag(cmd, "name")
	cmd.Flags().StringVar(&f.otherAt, "other-at", "", "like --at, for the second folder")
	cmd.Flags().StringArrayVar(&f.ignored, "ignore", nil,
		"a field to leave out of the comparison, as a JSON pointer such as /spec/replicas")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := f.compare(cmd, args)
		if err != nil {
			return err
		}
		printText := func(out terminal.Output) { printComparison(out, c, output.name == "name") }
		if err := printAs(output, cmd.OutOrStdout(), c, printText); err != nil {
			return err
		}
		warn(cmd, c.Problems)
		if c.Unverified > 0 {
			warn(cmd, []string{"the values of " + phrase.Count(c.Unverified, "encrypted object") + " were not compared: pass --age-key-file"})
		}
		if c.Withheld > 0 {
			warn(cmd, []string{"the credentials of " + phrase.Count(c.Withheld, "object") + " were not compared, because the folder does not have them"})
		}
		for _, field := range c.Uncompared {
			warn(cmd, []string{field + " was not compared, because the value of its variable cannot be read"})
		}
		stderr(cmd).Line(terminal.Faint, "%s, %d the same.", phrase.Count(len(c.Differences), "difference"), c.Same)
		if len(c.Problems) > 0 {
			return errors.New("not all could be compared")
		}
		if len(c.Differences) > 0 {
			return errFindings
		}
		return nil
	}
	return cmd
}

// compare compares one folder with the cluster, or two folders with each other.
func (f *diffFlags) compare(cmd *cobra.Command, dirs []string) (c export.DiffReport, err error) {
	for _, pointer := range f.ignored {
		if !strings.HasPrefix(pointer, "/") {
			return c, fmt.Errorf("--ignore: %q is not a JSON pointer such as /spec/replicas", pointer)
		}
	}
	differ := export.Differ{Everything: f.all, Ignored: f.ignored, Progress: stderr(cmd).Progress()}
	differ.ObjectSelector, err = f.selection()
	if err != nil {
		return c, err
	}
	if len(dirs) == 1 && f.otherAt != "" {
		return c, errors.New("--other-at needs a second folder, which may be the same one")
	}
	if len(dirs) == 1 {
		folder, cluster, err := f.loadFolderAsApplied(cmd, differ.ObjectSelector, dirs[0])
		if err != nil {
			return c, err
		}
		return differ.CompareWithCluster(cmd.Context(), folder, cluster)
	}
	loader, err := f.loader(cmd, differ.ObjectSelector)
	if err != nil {
		return c, err
	}
	left, leftErr := loadFolder(cmd, loader, differ.ObjectSelector, dirs[0], f.at)
	right, rightErr := loadFolder(cmd, loader, differ.ObjectSelector, dirs[1], f.otherAt)
	if err := cmp.Or(leftErr, rightErr); err != nil {
		return c, err
	}
	return differ.CompareFolders(left, right)
}

// differenceMarks are the prefixes of the lines of --output name.
var differenceMarks = map[diff.DifferenceKind]string{diff.Differs: "~", diff.OnlyLeft: "-", diff.OnlyRight: "+"}

func printComparison(out terminal.Output, c export.DiffReport, namesOnly bool) {
	for _, d := range c.Differences {
		if namesOnly {
			out.Line(terminal.Plain, "%s %s", differenceMarks[d.State], d.ObjectRef)
			continue
		}
		left, right := "in", "in"
		switch d.State {
		case diff.OnlyRight:
			left = "is not in"
		case diff.OnlyLeft:
			right = "is not in"
		}
		out.Line(terminal.Bold, "--- %s %s %s", d.ObjectRef, left, c.Left)
		out.Line(terminal.Bold, "+++ %s %s %s", d.ObjectRef, right, c.Right)
		out.Diff(d.Diff)
	}
}

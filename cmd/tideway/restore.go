package main

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"tideway.dev/tideway/cmd/tideway/internal/restore"
	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/internal/phrase"
)

// maxStepsListed is the length up to which a plan lists every object. A longer plan is summarized, unless the output is wide.
const maxStepsListed = 40

type restoreFlags struct {
	selectionFlags
	existing            string
	includeJobs, dryRun bool
	output              *outputFormat
	confirm             func(question string) error
}

func restoreCommand() *cobra.Command {
	var f restoreFlags
	cmd := &cobra.Command{
		Use:   "restore DIR",
		Short: "Apply a folder to a cluster",
		Long: "Restore shows its plan and the destination, and asks for confirmation.\n" +
			"It deletes nothing, continues after an object has failed, and can be run again.\n" +
			"The exit status is 0 if every object was restored, 1 if some were not, and 2 if nothing was tried.",
		Example: "  tideway restore clusters/east --context rebuilt --age-key-file east.agekey\n" +
			"  tideway restore clusters/east --at 2h -n shop --only deploy/web --existing=update",
		Args:              cobra.ExactArgs(1),
		Annotations:       map[string]string{reportsFindings: ""},
		ValidArgsFunction: completeFolders(1),
		RunE:              func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	f.addTo(cmd, "all namespaces, as is the default")
	f.addFolderFlagsTo(cmd)
	f.output = addOutputFlag(cmd, "wide")
	f.confirm = addConfirmFlag(cmd)
	cmd.Flags().StringVar(&f.existing, "existing", "keep", "what to do with objects that already exist: keep or update")
	cmd.Flags().BoolVar(&f.includeJobs, "include-jobs", false, "create Jobs and bare Pods too, which runs them")
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "show the plan, and change nothing")
	completeFlag(cmd, "existing", func() []string { return []string{"keep", "update"} })
	return cmd
}

func (f *restoreFlags) run(cmd *cobra.Command, dir string) error {
	plan, err := f.plan(cmd, dir)
	if err != nil {
		return err
	}
	writes := plan.Count(restore.Create, restore.Update)
	// With JSON or YAML on standard output, the plan that the user has to confirm goes to standard error. A dry run needs no such copy.
	out := terminal.Of(cmd.OutOrStdout())
	if f.output.machineReadable() {
		out = stderr(cmd)
	}
	if !f.output.machineReadable() || !f.dryRun {
		printRestorePlan(out, plan, f.cluster.contextName(), f.output.name == "wide")
	}
	if writes > 0 && !f.dryRun {
		if err := f.confirm(fmt.Sprintf("Write %s to %s?", phrase.Count(writes, "object"), plan.Server)); err != nil {
			return err
		}
		plan.Apply(cmd.Context())
	}
	if err := printAs(f.output, cmd.OutOrStdout(), plan, func(out terminal.Output) { printRestoreResult(out, plan) }); err != nil {
		return err
	}
	if plan.Count(restore.Fail)+len(plan.Problems) > 0 {
		return errFindings
	}
	return nil
}

func (f *restoreFlags) plan(cmd *cobra.Command, dir string) (_ *restore.Plan, err error) {
	if f.existing != "keep" && f.existing != "update" {
		return nil, errors.New("--existing must be keep or update")
	}
	options := restore.Options{UpdateExisting: f.existing == "update", IncludeJobs: f.includeJobs, Progress: stderr(cmd).Progress()}
	options.ObjectSelector, err = f.selection()
	if err != nil {
		return nil, err
	}
	folder, cluster, err := f.loadFolderAndCluster(cmd, options.ObjectSelector, dir)
	if err != nil {
		return nil, err
	}
	return restore.NewPlan(cmd.Context(), folder, cluster, options)
}

var actionColours = map[restore.StepAction]terminal.Colour{
	restore.Create: terminal.Green, restore.Update: terminal.Yellow, restore.Fail: terminal.Red, restore.Unchanged: terminal.Faint,
}

// printRestorePlan prints what a restore would do, and to which cluster.
func printRestorePlan(out terminal.Output, plan *restore.Plan, context string, wide bool) {
	out.Line(terminal.Plain, "From: %s", plan.Source)
	out.Line(terminal.Bold, "To:   %s (context %s, cluster id %s)", plan.Server, cmp.Or(context, emptyCell), plan.ClusterID)
	fmt.Fprintln(out)
	out.Table(stepRows(plan.Steps, !wide && len(plan.Steps) > maxStepsListed))
	fmt.Fprintln(out)
	for _, problem := range plan.Problems {
		out.Line(terminal.Red, "Not restored: %s", problem)
	}
	out.Line(terminal.Plain, "Plan: %s. Nothing is deleted.", countActions(plan, "to create", "to update", "to fail"))
}

// stepRows returns the table of a plan's steps. With summarize, the steps with the same action and kind share a row that counts them.
// An update of an existing object, and a step with a note, always keep their own row, because the user has to see them.
func stepRows(steps []restore.Step, summarize bool) [][]terminal.Cell {
	type stepGroup struct {
		action restore.StepAction
		kind   string
	}
	grouped := func(step restore.Step) bool { return summarize && step.Note == "" && step.Action != restore.Update }
	counts := map[stepGroup]int{}
	for _, step := range steps {
		if grouped(step) {
			counts[stepGroup{step.Action, step.Kind}]++
		}
	}
	rows := [][]terminal.Cell{terminal.Cells("ACTION", "KIND", "OBJECT", "NOTE")}
	listed := map[stepGroup]bool{}
	for _, step := range steps {
		name := path.Join(step.Namespace, step.Name)
		group := stepGroup{step.Action, step.Kind}
		if grouped(step) && counts[group] > 1 {
			if listed[group] {
				continue
			}
			listed[group] = true
			name = "(" + strconv.Itoa(counts[group]) + " objects)"
		}
		row := terminal.Cells(string(step.Action), step.Kind, name, step.Note)
		row[0].Colour = actionColours[step.Action]
		rows = append(rows, row)
	}
	return rows
}

func printRestoreResult(out terminal.Output, plan *restore.Plan) {
	if !plan.Applied {
		out.Line(terminal.Plain, "Nothing was changed.")
		return
	}
	for _, step := range plan.Steps {
		if step.Action == restore.Fail {
			out.Line(terminal.Red, "Failed: %s: %s", step.ObjectRef, step.Note)
		}
	}
	out.Line(terminal.Bold, "Done: %s.", countActions(plan, "created", "updated", "failed"))
}

// countActions returns a summary such as "3 created, 1 unchanged". The caller gives the words that differ between a plan and a result.
// Counts of zero are left out, except for the count of created objects.
func countActions(plan *restore.Plan, create, update, fail string) string {
	var counts []string
	for _, part := range []struct {
		action restore.StepAction
		words  string
	}{
		{restore.Create, create},
		{restore.Update, update},
		{restore.Unchanged, "unchanged"},
		{restore.Keep, "left as they are"},
		{restore.Skip, "skipped"},
		{restore.Fail, fail},
	} {
		if n := plan.Count(part.action); n > 0 || part.action == restore.Create {
			counts = append(counts, fmt.Sprint(n, " ", part.words))
		}
	}
	return strings.Join(counts, ", ")
}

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

// A plan of up to this many steps is shown whole.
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
		Short: "Apply a folder to the cluster at hand",
		Long: "Restore shows its plan and the destination, and asks. It deletes nothing, goes on past a failure, and can be run again.\n" +
			"The exit status is 0 if all went through, 1 if some object did not, and 2 if nothing was tried.",
		Example: "  tideway restore clusters/east --context rebuilt --age-key-file east.agekey\n" +
			"  tideway restore clusters/east --at 2h -n shop --only deploy/web --existing=update",
		Args:              cobra.ExactArgs(1),
		Annotations:       map[string]string{reportsFindings: ""},
		ValidArgsFunction: completeFolders(1),
		RunE:              func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	f.addTo(cmd, "all namespaces, as is the default")
	f.addFolderFlagsTo(cmd)
	f.output, f.confirm = addOutputFlag(cmd, "wide"), addConfirmFlag(cmd)
	cmd.Flags().StringVar(&f.existing, "existing", "keep", "keep or update the objects that exist")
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
	writes, out := plan.Count(restore.Create, restore.Update), terminal.Of(cmd.OutOrStdout())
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
	} else if plan.Count(restore.Fail)+len(plan.Problems) > 0 {
		return errFindings
	}
	return nil
}

func (f *restoreFlags) plan(cmd *cobra.Command, dir string) (_ *restore.Plan, err error) {
	if f.existing != "keep" && f.existing != "update" {
		return nil, errors.New("--existing is keep or update")
	}
	options := restore.Options{UpdateExisting: f.existing == "update", IncludeJobs: f.includeJobs, Progress: stderr(cmd).Progress()}
	options.Selection, err = f.selection()
	if err != nil {
		return nil, err
	}
	folder, cluster, err := f.loadFolderAndCluster(cmd, options.Selection, dir)
	if err != nil {
		return nil, err
	}
	return restore.NewPlan(cmd.Context(), folder, cluster, options)
}

var actionColours = map[restore.Action]terminal.Colour{
	restore.Create: terminal.Green, restore.Update: terminal.Yellow, restore.Fail: terminal.Red, restore.Unchanged: terminal.Faint,
}

// printRestorePlan counts the steps of a long plan by their kind. It names each that changes what exists, or has a note.
func printRestorePlan(out terminal.Output, plan *restore.Plan, context string, wide bool) {
	out.Line(terminal.Plain, "From: %s", plan.Source)
	out.Line(terminal.Bold, "To:   %s (context %s, cluster id %s)", plan.Server, cmp.Or(context, emptyCell), plan.ClusterID)
	type group struct {
		action restore.Action
		kind   string
	}
	counts, counted := map[group]int{}, func(s restore.Step) bool {
		return !wide && len(plan.Steps) > maxStepsListed && s.Note == "" && s.Action != restore.Update
	}
	for _, step := range plan.Steps {
		if counted(step) {
			counts[group{step.Action, step.Kind}]++
		}
	}
	rows := [][]terminal.Cell{{}, terminal.Cells("ACTION", "KIND", "OBJECT", "NOTE")}
	for _, step := range plan.Steps {
		name, key := path.Join(step.Namespace, step.Name), group{step.Action, step.Kind}
		if counted(step) && counts[key] == 0 {
			continue
		} else if counted(step) && counts[key] > 1 {
			name, counts[key] = "("+strconv.Itoa(counts[key])+" objects)", 0
		}
		rows = append(rows, append([]terminal.Cell{{Text: string(step.Action), Colour: actionColours[step.Action]}}, terminal.Cells(step.Kind, name, step.Note)...))
	}
	out.Table(append(rows, nil))
	for _, problem := range plan.Problems {
		out.Line(terminal.Red, "Not restored: %s", problem)
	}
	out.Line(terminal.Plain, "Plan: %s. Nothing is deleted.", countActions(plan, "to create", "to update", "to fail"))
}

func printRestoreResult(out terminal.Output, plan *restore.Plan) {
	if !plan.Applied {
		out.Line(terminal.Plain, "Nothing was changed.")
		return
	}
	for _, step := range plan.Steps {
		if step.Action == restore.Fail {
			out.Line(terminal.Red, "Failed: %s: %s", step.Ref, step.Note)
		}
	}
	out.Line(terminal.Bold, "Done: %s.", countActions(plan, "created", "updated", "failed"))
}

func countActions(plan *restore.Plan, create, update, fail string) string {
	var counts []string
	for _, part := range []struct {
		action restore.Action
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

package main

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"

	"tideway.dev/tideway/cmd/tideway/internal/restore"
	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/internal/phrase"
)

// maxStepsListed is the length up to which a plan lists every object. A longer plan is summarized, unless the output is wide.
const maxStepsListed = 40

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
	if len(plan.Volumes) > 0 {
		out.Table(volumeRows(plan.Volumes))
		fmt.Fprintln(out)
	}
	if len(plan.StatusesLeftOut) > 0 {
		out.Line(terminal.Plain, "The status is not restored for: %s. keepStatus records the parts that a controller cannot work out again.",
			strings.Join(plan.StatusesLeftOut, ", "))
	}
	for _, problem := range plan.Problems {
		out.Line(terminal.Red, "Not restored: %s", problem)
	}
	out.Line(terminal.Plain, "Plan: %s. Nothing is deleted.", countActions(plan, "to create", "to update", "to fail"))
}

// volumeRows returns the table of the disks that a folder knows of.
func volumeRows(volumes []restore.Volume) [][]terminal.Cell {
	rows := [][]terminal.Cell{terminal.Cells("CLAIM", "VOLUME", "CLASS", "DISK", "ATTACHED")}
	for _, v := range volumes {
		attached := "no"
		if v.Attached {
			attached = "yes"
		}
		rows = append(rows, terminal.Cells(cmp.Or(v.Claim, emptyCell), v.Name, cmp.Or(v.StorageClass, emptyCell), cmp.Or(v.Disk, emptyCell), attached))
	}
	return rows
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

var findingLabels = map[restore.FindingType]struct {
	text   string
	colour terminal.Colour
}{
	restore.Missing: {"Missing", terminal.Red}, restore.Unverified: {"Not checked", terminal.Yellow},
	restore.Differs: {"Differs", terminal.Yellow}, restore.ToDo: {"To do", terminal.Plain},
}

// printRestoreResult prints what a restore has done, and what the comparison afterwards has found.
func printRestoreResult(out terminal.Output, plan *restore.Plan) {
	for _, step := range plan.Steps {
		if step.Action == restore.Fail && plan.Applied {
			out.Line(terminal.Red, "Failed: %s: %s", step.ObjectRef, step.Note)
		}
	}
	for _, finding := range plan.Findings {
		label := findingLabels[finding.Type]
		out.Line(label.colour, "%s: %s: %s", label.text, finding.ObjectRef, finding.Message)
	}
	if plan.Verified {
		out.Line(terminal.Plain, "Compared %s with the folder: %d missing, %d not checked, %d different, %d to do.",
			phrase.Count(plan.Count(restore.Create, restore.Update, restore.Unchanged, restore.Keep), "object"), plan.CountFindings(restore.Missing),
			plan.CountFindings(restore.Unverified), plan.CountFindings(restore.Differs), plan.CountFindings(restore.ToDo))
	}
	if plan.Applied {
		out.Line(terminal.Bold, "Done: %s.", countActions(plan, "created", "updated", "failed"))
	} else {
		out.Line(terminal.Plain, "Nothing was changed.")
	}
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

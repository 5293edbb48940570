package main

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/hub/delivery/rolloutview"
	"tideway.dev/tideway/internal/phrase"
)

var phaseColours = map[v1alpha1.WavefrontPhase]terminal.Colour{
	v1alpha1.PhaseQuiescent: terminal.Green, v1alpha1.PhaseAdvancing: terminal.Yellow, v1alpha1.PhaseBlocked: terminal.Red,
}

// printRollout prints a rollout: a summary, a table of waves for each track, the checks and the closed windows,
// the pins that need attention, and whatever blocks the rollout.
func printRollout(out terminal.Output, v rolloutview.View) {
	title, counts := summarizeRollout(v)
	out.Line(phaseColours[v.Phase], "%s: %s", title, cmp.Or(string(v.Phase), "the hub has not started it yet"))
	if message := v.ReadyMessage(); message != "" {
		out.Line(terminal.Plain, "%s", message)
	}
	out.Line(terminal.Plain, "%s", counts)
	if short := apimeta.FindStatusCondition(v.Conditions, v1alpha1.ShortIntervalCondition); short != nil {
		out.Line(terminal.Yellow, "warning: %s", short.Message)
	}
	for _, track := range v.Tracks {
		fmt.Fprintln(out)
		out.Line(terminal.Bold, "%s", trackTitle(track))
		out.Table(waveRows(v, track, time.Now()))
		printDecisions(out, track)
	}
	printTableIfAny(out, conditionRows(v.Waves))
	if w, ok := v.Object.(*v1alpha1.Wavefront); ok {
		printTableIfAny(out, pinRows(w.Status))
	}
	if len(v.Blocked) > 0 {
		fmt.Fprintln(out)
		printBlockages(out, v, v.Blocked)
	}
}

// summarizeRollout returns the name of a rollout, and a line that counts its clusters.
func summarizeRollout(v rolloutview.View) (title, counts string) {
	if w, ok := v.Object.(*v1alpha1.Wavefront); ok {
		c := w.Status.Counts
		return fmt.Sprintf("%s (%s)", w.Name, w.Spec.Mode),
			fmt.Sprintf("%s (%d in no wave, %d unreachable), %s (%s); %d pinned, %d pending, %d held",
				phrase.Count(int(c.Clusters), "cluster"), c.Unassigned, c.Unreachable,
				phrase.Count(int(c.Nodes), "node"), phrase.Count(int(c.Gates), "gate"), c.Pinned, c.Pending, c.Held)
	}
	c := v.Clusters
	return v.String(), fmt.Sprintf("%s: %d updated, %d ready, %d failed", phrase.Count(int(c.Selected), "cluster"), c.Updated, c.Ready, c.Failed)
}

// printTableIfAny prints a blank line and a table, unless the table has only its header.
func printTableIfAny(out terminal.Output, rows [][]terminal.Cell) {
	if len(rows) > 1 {
		fmt.Fprintln(out)
		out.Table(rows)
	}
}

// revisionCell returns the abbreviated id of a revision for a table.
func revisionCell(id string) string { return cmp.Or(rollout.ShortID(id), emptyCell) }

func trackTitle(track rolloutview.Track) string {
	if track.URL != "" {
		return fmt.Sprintf("%s %s, at %s", track.URL, track.Ref, revisionCell(track.Latest))
	}
	return strings.TrimSuffix("Latest revision "+revisionCell(track.Latest)+": "+track.Revision(track.Latest).Description, ": ")
}

func waveRows(v rolloutview.View, track rolloutview.Track, now time.Time) [][]terminal.Cell {
	rows := [][]terminal.Cell{terminal.Cells("WAVE", strings.ToUpper(v.Noun()), "STATE", "RUNNING")}
	for _, wave := range track.Waves {
		var running []string
		for _, group := range wave.Running {
			revision := cmp.Or(rollout.ShortID(group.Revision), "nothing")
			clusters := cmp.Or(phrase.List(group.Clusters, ", "), fmt.Sprint(group.Count))
			running = append(running, revision+" on "+clusters)
		}
		state := waveState(track, wave, v.Wave(wave.Name), now)
		rows = append(rows, terminal.Cells(wave.Name, revisionCell(wave.Revision), state, cmp.Or(strings.Join(running, "; "), emptyCell)))
	}
	return rows
}

// waveState returns the column STATE: how far a wave has come with its revision.
func waveState(track rolloutview.Track, at rolloutview.Progress, wave rolloutview.Wave, now time.Time) string {
	switch {
	case at.AwaitingApproval != "":
		return rollout.ShortID(at.AwaitingApproval) + " needs approval"
	case at.Revision == "":
		return "offered nothing"
	case track.Revision(at.Revision).Withdrawn != nil:
		return "withdrawn"
	case at.Passed:
		return "passed"
	case at.SoakingSince != nil:
		soaked := now.Sub(at.SoakingSince.Time).Truncate(time.Second)
		return fmt.Sprintf("soaking for %s of %s", soaked, time.Duration(wave.SoakSeconds*float64(time.Second)))
	case wave.OpensAt != nil:
		return "waiting for its window"
	default:
		return "rolling out"
	}
}

// printDecisions prints who has approved the waves' revisions, and which revisions are expedited or withdrawn.
func printDecisions(out terminal.Output, track rolloutview.Track) {
	for _, wave := range track.Waves {
		if wave.ApprovedBy != "" {
			out.Line(terminal.Plain, "%s is approved for wave %s by %s", rollout.ShortID(wave.Revision), wave.Name, wave.ApprovedBy)
		}
	}
	for _, r := range track.Revisions {
		if r.ExpeditedBy != "" {
			out.Line(terminal.Plain, "%s is expedited by %s", rollout.ShortID(r.ID), r.ExpeditedBy)
		}
		if r.Withdrawn != nil {
			out.Line(terminal.Yellow, "%s is withdrawn: it %s", rollout.ShortID(r.ID), r.Withdrawn.Message)
		}
	}
}

// conditionRows lists what the waves need besides health: their checks, and their windows while those are closed.
func conditionRows(waves []rolloutview.Wave) [][]terminal.Cell {
	rows := [][]terminal.Cell{terminal.Cells("WAVE", "NEEDS", "STATE")}
	for _, wave := range waves {
		if wave.OpensAt != nil {
			rows = append(rows, terminal.Cells(wave.Name, "window", "closed until "+wave.OpensAt.UTC().Format(time.RFC3339)))
		}
		for _, check := range wave.Checks {
			state := terminal.Cell{Text: "passed", Colour: terminal.Green}
			if !check.Passed {
				state = terminal.Cell{Text: strings.TrimSuffix("not passed: "+check.Message, ": "), Colour: terminal.Red}
			}
			rows = append(rows, append(terminal.Cells(wave.Name, "check "+check.Name), state))
		}
	}
	return rows
}

// pinRows lists the pins of a Wavefront that need attention.
func pinRows(s v1alpha1.WavefrontStatus) [][]terminal.Cell {
	rows := [][]terminal.Cell{terminal.Cells("CLUSTER", "SOURCE", "COMMIT", "NOTE")}
	for _, h := range s.Held {
		rows = append(rows, terminal.Cells(h.Cluster, h.Source, revisionCell(h.Commit), "held by "+h.Owner))
	}
	for _, p := range s.Pinned {
		if p.State != v1alpha1.PinSettled {
			rows = append(rows, terminal.Cells(p.Cluster, p.Source, revisionCell(p.Commit), string(p.State)))
		}
	}
	for _, p := range s.ShadowAdmitted {
		rows = append(rows, terminal.Cells(p.Cluster, p.Source, revisionCell(p.Commit), "would be pinned"))
	}
	return rows
}

// printExplanation prints the result of rollout explain. A failure that is no blockage, such as a module that cannot be
// fetched, holds up every cluster.
func printExplanation(out terminal.Output, v rolloutview.View, chain []v1alpha1.Blockage) {
	if message := v.ReadyMessage(); v.Failing() && message != "" {
		out.Line(terminal.Red, "The %s is not Ready: %s", v, message)
	} else if len(chain) == 0 {
		out.Line(terminal.Plain, "Nothing is known to block that. The phase is %s.", cmp.Or(string(v.Phase), "not known yet"))
	}
	printBlockages(out, v, chain)
}

// printBlockages prints the cause and the fix of each blockage, and how many more did not fit into the status.
func printBlockages(out terminal.Output, v rolloutview.View, chain []v1alpha1.Blockage) {
	for _, b := range chain {
		colour := terminal.Red
		if b.Reason == v1alpha1.ApprovalRequiredReason {
			colour = terminal.Yellow
		}
		out.Line(colour, "%s", strings.TrimSuffix(b.Reason+" at "+rollout.Locate(b), " at "))
		if len(b.Via) > 1 {
			out.Line(terminal.Plain, "  Via:   %s", strings.Join(b.Via, " -> "))
		}
		out.Line(terminal.Plain, "  Cause: %s", b.Message)
		if b.Fix != "" {
			out.Line(terminal.Plain, "  Fix:   %s", b.Fix)
		}
	}
	if more := v.BlockedCount - len(v.Blocked); more > 0 {
		out.Line(terminal.Plain, "%d more are blocked, which the status has no room for.", more)
	}
}

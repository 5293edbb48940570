package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/hub/delivery/wavefront"
	"tideway.dev/tideway/internal/phrase"
)

var phaseColours = map[v1alpha1.WavefrontPhase]terminal.Colour{
	v1alpha1.PhaseQuiescent: terminal.Green, v1alpha1.PhaseAdvancing: terminal.Yellow, v1alpha1.PhaseBlocked: terminal.Red,
}

// printRollout prints the status of a Wavefront: a summary, a table of waves for each Git ref,
// the pins that need attention, and whatever blocks the rollout.
func printRollout(out terminal.Output, w *v1alpha1.Wavefront) {
	s, c := w.Status, w.Status.Counts
	out.Line(phaseColours[s.Phase], "%s (%s): %s", w.Name, w.Spec.Mode, cmp.Or(string(s.Phase), "the hub has not looked at it yet"))
	// The blockages are listed below, so show the Ready message only if it has something else to say.
	if len(s.Blocked) == 0 || w.Spec.Suspend || w.DeletionTimestamp != nil || conditions.IsStalled(w) {
		out.Line(terminal.Plain, "%s", conditions.GetMessage(w, meta.ReadyCondition))
	}
	out.Line(terminal.Plain, "%s (%d in no wave, %d unreachable), %s (%s); %d pinned, %d pending, %d held",
		phrase.Count(int(c.Clusters), "cluster"), c.Unassigned, c.Unreachable,
		phrase.Count(int(c.Nodes), "node"), phrase.Count(int(c.Gates), "gate"), c.Pinned, c.Pending, c.Held)
	for _, r := range s.Refs {
		fmt.Fprintln(out)
		out.Line(terminal.Bold, "%s %s, at %s", r.URL, r.Ref, cmp.Or(wavefront.ShortHash(r.Tip), emptyCell))
		out.Table(waveRows(r.Waves))
	}
	notes := [][]terminal.Cell{terminal.Cells("CLUSTER", "SOURCE", "COMMIT", "NOTE")}
	for _, h := range s.Held {
		notes = append(notes, terminal.Cells(h.Cluster, h.Source, cmp.Or(wavefront.ShortHash(h.Commit), emptyCell), "held by "+h.Owner))
	}
	for _, p := range s.Pinned {
		if p.State != v1alpha1.PinSettled {
			notes = append(notes, terminal.Cells(p.Cluster, p.Source, wavefront.ShortHash(p.Commit), string(p.State)))
		}
	}
	for _, p := range s.ShadowAdmitted {
		notes = append(notes, terminal.Cells(p.Cluster, p.Source, wavefront.ShortHash(p.Commit), "would be pinned"))
	}
	if len(notes) > 1 {
		fmt.Fprintln(out)
		out.Table(notes)
	}
	if len(s.Blocked) > 0 {
		fmt.Fprintln(out)
		printBlockages(out, w, s.Blocked)
	}
}

func waveRows(waves []v1alpha1.RefWave) [][]terminal.Cell {
	rows := [][]terminal.Cell{terminal.Cells("WAVE", "COMMIT", "STATE", "RUNNING")}
	for _, wave := range waves {
		var running []string
		for _, group := range wave.Running {
			commit := cmp.Or(wavefront.ShortHash(group.Commit), "nothing")
			clusters := cmp.Or(phrase.List(group.Clusters, ", "), fmt.Sprint(group.Count))
			running = append(running, commit+" on "+clusters)
		}
		commit := cmp.Or(wavefront.ShortHash(wave.Commit), emptyCell)
		rows = append(rows, terminal.Cells(wave.Name, commit, waveState(wave), cmp.Or(strings.Join(running, "; "), emptyCell)))
	}
	return rows
}

// waveState returns the column STATE: how far a wave has come with its commit.
func waveState(at v1alpha1.RefWave) string {
	switch {
	case at.AwaitingApproval != "":
		return wavefront.ShortHash(at.AwaitingApproval) + " needs approval"
	case at.Commit == "":
		return "offered nothing"
	case slices.Contains(at.Passed, at.Commit):
		return "passed"
	case at.SoakingSince != nil:
		return "soaking for " + time.Since(at.SoakingSince.Time).Truncate(time.Second).String()
	default:
		return "rolling out"
	}
}

// printBlockages prints the cause and the fix of each blockage, and how many more did not fit into the Wavefront's status.
func printBlockages(out terminal.Output, w *v1alpha1.Wavefront, chain []v1alpha1.Blockage) {
	if len(chain) == 0 {
		out.Line(terminal.Plain, "Nothing is known to block that. The phase is %s.", cmp.Or(string(w.Status.Phase), "not known yet"))
	}
	for _, b := range chain {
		out.Line(terminal.Red, "%s", strings.TrimSuffix(b.Reason+" at "+wavefront.DescribeLocation(b), " at "))
		if len(b.Via) > 1 {
			out.Line(terminal.Plain, "  Via:   %s", strings.Join(b.Via, " -> "))
		}
		out.Line(terminal.Plain, "  Cause: %s", b.Message)
		out.Line(terminal.Plain, "  Fix:   %s", b.Fix)
	}
	if more := int(w.Status.Counts.Blocked) - len(w.Status.Blocked); more > 0 {
		out.Line(terminal.Plain, "%d more are blocked, which the Wavefront's status has no room for.", more)
	}
}

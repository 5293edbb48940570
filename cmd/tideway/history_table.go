package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/spoke"
)

var operationColours = map[spoke.WatchOperation]terminal.Colour{
	spoke.Create: terminal.Green, spoke.Update: terminal.Yellow, spoke.Delete: terminal.Red,
}

// historyRow is one change of a commit, or stands for the changes that the commit's entry does not list.
type historyRow struct {
	history.ObjectChange
	entry *history.Entry
	// unlisted is the number of changes that the row stands for, or 0 for a row with a single change.
	unlisted int
}

// historyRows returns the changes of all entries, with the latest first. The changes of different commits interleave.
func historyRows(entries []history.Entry) []historyRow {
	var rows []historyRow
	for i := range entries {
		entry := &entries[i]
		oldest := entry.ChangedAt
		for _, change := range entry.Changes {
			rows = append(rows, historyRow{ObjectChange: change, entry: entry})
			oldest = slices.MinFunc([]time.Time{oldest, change.Time}, time.Time.Compare)
		}
		if unlisted := entry.ChangeCount - len(entry.Changes); unlisted > 0 {
			rows = append(rows, historyRow{ObjectChange: history.ObjectChange{Time: oldest}, entry: entry, unlisted: unlisted})
		}
	}
	slices.SortStableFunc(rows, func(a, b historyRow) int { return b.Time.Compare(a.Time) })
	return rows
}

// note says in which way a row is not one step, made on the cluster at a known time. It is empty for such a step.
func (r historyRow) note() string {
	var parts []string
	if r.entry.Origin == "" {
		parts = append(parts, "edited in Git")
	} else if r.entry.Origin != commitmsg.OriginEvent {
		parts = append(parts, string(r.entry.Origin))
	}
	if !r.Earliest.IsZero() {
		parts = append(parts, "since "+localTime(r.Earliest))
	}
	return strings.Join(parts, ", ")
}

// printHistory prints a table with a row for each changed object or, if diffs is set, each change with its diff.
func printHistory(out terminal.Output, entries []history.Entry, diffs, wide bool) {
	rows := historyRows(entries)
	if diffs {
		printPatches(out, rows)
	} else if len(rows) > 0 {
		out.Table(historyTable(rows, wide))
	}
}

func printPatches(out terminal.Output, rows []historyRow) {
	for _, r := range rows {
		e := r.entry
		details := strings.TrimSuffix(fmt.Sprintf("%.7s, %s, %s", e.Commit, e.Actor, r.note()), ", ")
		out.Line(terminal.Bold, "%s %s on %s, by %s at %s (%s)", r.Operation, r.ObjectRef, e.Cluster, e.By, localTime(r.Time), details)
		out.Diff(r.Diff)
		if r.Diff == "" && r.Hidden {
			out.Line(terminal.Faint, "Only values that are never shown have changed.")
		}
		fmt.Fprintln(out)
	}
}

func historyTable(rows []historyRow, wide bool) [][]terminal.Cell {
	table := [][]terminal.Cell{terminal.Cells("TIME", "CLUSTER", "AUTHOR", "ACTOR", "CHANGE", "OBJECT", "COMMIT", "NOTE")}
	if wide {
		table[0] = append(table[0], terminal.Cells("TARGET", "ORIGIN", "MANAGER", "MESSAGE")...)
	}
	for _, r := range rows {
		e := r.entry
		operation, object := terminal.Cell{Text: string(r.Operation), Colour: operationColours[r.Operation]}, r.String()
		if r.unlisted > 0 {
			operation, object = terminal.Cell{Text: emptyCell}, "("+phrase.Count(r.unlisted, "more object")+")"
		}
		cells := append(terminal.Cells(localTime(r.Time), e.Cluster, e.By, string(e.Actor)), operation)
		cells = append(cells, terminal.Cells(object, fmt.Sprintf("%.7s", e.Commit), cmp.Or(r.note(), emptyCell))...)
		if wide {
			subject, _, _ := strings.Cut(e.Message, "\n")
			managers := cmp.Or(strings.Join(e.FieldManagers, ","), emptyCell)
			cells = append(cells, terminal.Cells(cmp.Or(e.Target, emptyCell), cmp.Or(string(e.Origin), emptyCell), managers, subject)...)
		}
		table = append(table, cells)
	}
	return table
}

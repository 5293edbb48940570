package main

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"

	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/hub/server/overview"
	"tideway.dev/tideway/internal/phrase"
)

const emptyCell = "-"

var healthColours = map[overview.Health]terminal.Colour{
	overview.Failing: terminal.Red, overview.Warning: terminal.Yellow, overview.Progressing: terminal.Cyan, overview.Healthy: terminal.Green,
}

func healthCell(health overview.Health) terminal.Cell {
	return terminal.Cell{Text: string(health), Colour: healthColours[health]}
}

func printStatus(out terminal.Output, report overview.Report, withTargets, wide bool) {
	if len(report.Clusters)+len(report.Releases) == 0 {
		out.Line(terminal.Plain, "No clusters found. Register one with tideway join.")
	} else if len(report.Clusters) > 0 {
		out.Table(clusterRows(report.Clusters, wide))
	}
	if withTargets && len(report.Targets) > 0 {
		fmt.Fprintln(out)
		out.Table(targetRows(report.Targets))
	}
	if len(report.Releases) > 0 {
		fmt.Fprintln(out)
		out.Table(releaseRows(report.Releases))
	}
	printFindings(out, report.Findings)
	if withTargets {
		printObjects(out, report.Targets)
	} else if len(report.Clusters) > 0 {
		var counts []string
		for _, health := range overview.States {
			if n := report.Totals.ByHealth[health]; n > 0 {
				counts = append(counts, fmt.Sprint(n, " ", health))
			}
		}
		fmt.Fprintf(out, "\n%s: %s\n", phrase.Count(report.Totals.Clusters, "cluster"), strings.Join(counts, ", "))
	}
}

func clusterRows(clusters []overview.Cluster, wide bool) [][]terminal.Cell {
	rows := [][]terminal.Cell{terminal.Cells("CLUSTER", "HEALTH", "VERSION", "TARGETS", "OBJECTS", "PENDING", "DELAY", "LAST COMMIT")}
	if wide {
		rows[0] = append(rows[0], terminal.Cells("NODES", "SHARD", "LABELS")...)
	}
	for _, c := range clusters {
		row := append([]terminal.Cell{{Text: c.Name}, healthCell(c.Health), {Text: cmp.Or(c.Version, emptyCell)}, {Text: strconv.Itoa(c.TargetCount)}}, progressCells(c.Progress)...)
		if wide {
			nodes := emptyCell
			if c.Nodes != nil {
				nodes = fmt.Sprintf("%d/%d", c.Nodes.Ready, c.Nodes.Total)
			}
			row = append(row, terminal.Cells(nodes, cmp.Or(c.Shard, emptyCell), labels.FormatLabels(c.Labels))...)
		}
		rows = append(rows, row)
	}
	return rows
}

func targetRows(targets []overview.Target) [][]terminal.Cell {
	rows := [][]terminal.Cell{terminal.Cells("TARGET", "HEALTH", "BRANCH", "PATH", "OBJECTS", "PENDING", "DELAY", "LAST COMMIT")}
	for _, t := range targets {
		rows = append(rows, append([]terminal.Cell{{Text: t.Namespace + "/" + t.Name}, healthCell(t.Health), {Text: t.Branch}, {Text: t.Path}}, progressCells(t.Progress)...))
	}
	return rows
}

var fullHashSuffix = regexp.MustCompile(`([0-9a-f]{8})[0-9a-f]{32,}$`)

// releaseRows has one for all the clusters on which an application has the same version and health.
func releaseRows(releases []overview.Release) [][]terminal.Cell {
	type standing struct {
		application, version string
		health               overview.Health
	}
	var order []standing
	clusters := map[standing][]string{}
	for _, r := range releases {
		s := standing{r.Application, fullHashSuffix.ReplaceAllString(cmp.Or(r.Version, r.Digest, emptyCell), "$1"), r.Health}
		clusters[s] = append(clusters[s], r.Cluster)
		if len(clusters[s]) == 1 {
			order = append(order, s)
		}
	}
	rows := [][]terminal.Cell{terminal.Cells("RELEASE", "HEALTH", "VERSION", "CLUSTERS")}
	for _, s := range order {
		rows = append(rows, []terminal.Cell{{Text: s.application}, healthCell(s.health), {Text: s.version}, {Text: phrase.List(clusters[s], ", ")}})
	}
	return rows
}

func progressCells(p overview.Progress) []terminal.Cell {
	delay, commit := emptyCell, emptyCell
	if d, known := p.Delay(time.Now()); known && d < 10*time.Second {
		delay = fmt.Sprintf("%.1fs", d.Seconds())
	} else if known {
		delay = duration.HumanDuration(d)
	}
	if p.LastPush != nil {
		commit = fmt.Sprintf("%.7s %s ago", p.LastPush.Commit, duration.HumanDuration(time.Since(p.LastPush.Time.Time)))
	}
	return terminal.Cells(strconv.Itoa(p.Objects), strconv.Itoa(p.Pending), delay, commit)
}

// printFindings says a cause once, however many objects have it.
func printFindings(out terminal.Output, findings []overview.Finding) {
	objects := map[[2]string][]string{}
	for _, f := range findings {
		objects[[2]string{f.Reason, f.Cause}] = append(objects[[2]string{f.Reason, f.Cause}], f.Object)
	}
	for _, f := range findings {
		key := [2]string{f.Reason, f.Cause}
		if objects[key] == nil {
			continue
		}
		fmt.Fprintf(out, "\n%s %s\n", out.Paint(healthColours[f.Health], string(f.Health)+":"), out.Paint(terminal.Bold, phrase.List(objects[key], ", ")))
		out.Line(terminal.Plain, "  Reason: %s", f.Reason)
		out.Line(terminal.Plain, "  Cause:  %s", f.Cause)
		delete(objects, key)
		if f.Fix != "" {
			out.Line(terminal.Plain, "  Fix:    %s", f.Fix)
		}
	}
}

func printObjects(out terminal.Output, targets []overview.Target) {
	for _, t := range targets {
		for _, list := range []struct {
			title string
			overview.Objects
		}{{"Refused", t.Refused}, {"Skipped", t.Skipped}, {"Diverged", t.Diverged}, {"Held", t.Held}} {
			if list.Count > 0 {
				fmt.Fprintln(out)
				out.Line(terminal.Bold, "%s in %s/%s: %d", list.title, t.Namespace, t.Name, list.Count)
			}
			for _, o := range list.First {
				out.Line(terminal.Plain, "  %s", strings.TrimSuffix(o.Name+": "+o.Cause, ": "))
			}
		}
	}
}

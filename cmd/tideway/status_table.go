package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/hub/server/overview"
	"tideway.dev/tideway/internal/phrase"
)

// emptyCell stands in a table for a value that is missing or unknown.
const emptyCell = "-"

var healthColours = map[overview.HealthState]terminal.Colour{
	overview.Failing: terminal.Red, overview.Warning: terminal.Yellow, overview.Progressing: terminal.Cyan, overview.Healthy: terminal.Green,
}

func healthCell(health overview.HealthState) terminal.Cell {
	return terminal.Cell{Text: string(health), Colour: healthColours[health]}
}

// printStatus prints a report as tables. withTargets is for the view of one cluster: it adds the cluster's GitTargets
// and the objects that they could not mirror, in place of the fleet's totals.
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
	printPullRequests(out, report.Targets)
	printFindings(out, report.Findings)
	if withTargets {
		printObjects(out, report.Targets)
	} else if len(report.Clusters) > 0 {
		var counts []string
		for _, health := range overview.HealthStates {
			if n := report.Totals.ByHealth[health]; n > 0 {
				counts = append(counts, fmt.Sprint(n, " ", health))
			}
		}
		fmt.Fprintf(out, "\n%s: %s\n", phrase.Count(report.Totals.Clusters, "cluster"), strings.Join(counts, ", "))
	}
}

func clusterRows(clusters []overview.ClusterSummary, wide bool) [][]terminal.Cell {
	rows := [][]terminal.Cell{terminal.Cells("CLUSTER", "HEALTH", "VERSION", "TARGETS", "OBJECTS", "PENDING", "DELAY", "LAST COMMIT")}
	if wide {
		rows[0] = append(rows[0], terminal.Cells("NODES", "SHARD", "LABELS")...)
	}
	for _, c := range clusters {
		row := []terminal.Cell{{Text: c.Name}, healthCell(c.Health), {Text: cmp.Or(c.Version, emptyCell)}, {Text: strconv.Itoa(c.TargetCount)}}
		row = append(row, progressCells(c.MirrorProgress)...)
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

func targetRows(targets []overview.TargetSummary) [][]terminal.Cell {
	rows := [][]terminal.Cell{terminal.Cells("TARGET", "HEALTH", "BRANCH", "PATH", "OBJECTS", "PENDING", "DELAY", "LAST COMMIT")}
	for _, t := range targets {
		row := []terminal.Cell{{Text: t.Namespace + "/" + t.Name}, healthCell(t.Health), {Text: t.Branch}, {Text: t.Path}}
		rows = append(rows, append(row, progressCells(t.MirrorProgress)...))
	}
	return rows
}

// fullHashSuffix matches a commit hash or a digest at the end of a version, and captures its first eight digits.
var fullHashSuffix = regexp.MustCompile(`([0-9a-f]{8})[0-9a-f]{32,}$`)

// releaseRows returns the table of releases. The clusters on which an application has the same version and health share a row.
func releaseRows(releases []overview.ReleaseSummary) [][]terminal.Cell {
	type releaseGroup struct {
		application, version string
		health               overview.HealthState
	}
	var groups []releaseGroup
	clusters := map[releaseGroup][]string{}
	for _, r := range releases {
		version := fullHashSuffix.ReplaceAllString(cmp.Or(r.Version, r.Digest, emptyCell), "$1")
		if r.FailingVersion != "" {
			version += " (" + fullHashSuffix.ReplaceAllString(r.FailingVersion, "$1") + " fails)"
		}
		group := releaseGroup{r.Application, version, r.Health}
		if clusters[group] == nil {
			groups = append(groups, group)
		}
		clusters[group] = append(clusters[group], r.Cluster)
	}
	rows := [][]terminal.Cell{terminal.Cells("RELEASE", "HEALTH", "VERSION", "CLUSTERS")}
	for _, group := range groups {
		rows = append(rows, []terminal.Cell{
			{Text: group.application}, healthCell(group.health), {Text: group.version}, {Text: phrase.List(clusters[group], ", ")},
		})
	}
	return rows
}

// progressCells returns the columns OBJECTS, PENDING, DELAY and LAST COMMIT.
func progressCells(p overview.MirrorProgress) []terminal.Cell {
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

// printFindings prints each distinct reason and cause once, under the names of all the objects that it affects.
func printFindings(out terminal.Output, findings []overview.Finding) {
	type findingKey struct{ reason, cause string }
	var distinct []overview.Finding
	objects := map[findingKey][]string{}
	for _, f := range findings {
		key := findingKey{f.Reason, f.Cause}
		if objects[key] == nil {
			distinct = append(distinct, f)
		}
		objects[key] = append(objects[key], f.Object)
	}
	for _, f := range distinct {
		names := phrase.List(objects[findingKey{f.Reason, f.Cause}], ", ")
		fmt.Fprintf(out, "\n%s %s\n", out.Paint(healthColours[f.Health], string(f.Health)+":"), out.Paint(terminal.Bold, names))
		out.Line(terminal.Plain, "  Reason: %s", f.Reason)
		out.Line(terminal.Plain, "  Cause:  %s", f.Cause)
		if f.Fix != "" {
			out.Line(terminal.Plain, "  Fix:    %s", f.Fix)
		}
	}
}

// printObjects lists, for each GitTarget, the objects that Git does not have as the cluster has them, the credentials to
// rotate, the holds and the gaps.
func printObjects(out terminal.Output, targets []overview.TargetSummary) {
	for _, t := range targets {
		lists := []struct {
			title   string
			objects overview.ObjectSample
		}{
			{"Refused", t.Refused},
			{"Skipped", t.Skipped},
			{"Withheld", t.Withheld},
			{"Credentials to rotate", t.Exposed},
			{"Sampled", t.Noisy},
			{"Diverged", t.Diverged},
			{"Held", t.Held},
			{"Holds against Flux", holdSample(t.Holds)},
			{"Gaps", gapSample(t.Gaps)},
		}
		for _, list := range lists {
			if list.objects.Count > 0 {
				fmt.Fprintln(out)
				out.Line(terminal.Bold, "%s in %s/%s: %d", list.title, t.Namespace, t.Name, list.objects.Count)
			}
			for _, o := range list.objects.First {
				out.Line(terminal.Plain, "  %s", strings.TrimSuffix(o.Name+": "+o.Cause, ": "))
			}
		}
	}
}

// gapSample describes gaps in the form of a list of objects, with the latest gap first.
func gapSample(gaps []v1alpha1.Gap) overview.ObjectSample {
	sample := overview.ObjectSample{Count: len(gaps)}
	for _, gap := range slices.Backward(gaps) {
		end := "now"
		if gap.To != nil {
			end = localTime(gap.To.Time)
		}
		sample.First = append(sample.First, overview.SampledObject{Name: localTime(gap.From.Time) + " to " + end, Cause: string(gap.Reason)})
	}
	return sample
}

func localTime(t time.Time) string { return t.Local().Format(time.RFC3339) }

package main

import (
	"cmp"
	"fmt"
	"path"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/cmd/tideway/internal/terminal"
	"tideway.dev/tideway/hub/server/overview"
	"tideway.dev/tideway/internal/phrase"
)

// printPullRequests prints one table of the pull requests of all targets, if there are any.
func printPullRequests(out terminal.Output, targets []overview.TargetSummary) {
	rows := [][]terminal.Cell{terminal.Cells("PULL REQUEST", "STATE", "TARGET", "AUTHOR", "OBJECTS")}
	for _, t := range targets {
		for _, request := range t.PullRequests {
			link := cmp.Or(request.URL, "#"+strconv.FormatInt(request.Number, 10))
			author := cmp.Or(phrase.Line(request.Author), emptyCell)
			objects := phrase.Line(phrase.List(request.Objects, ", "))
			rows = append(rows, []terminal.Cell{{Text: link}, stateCell(request), {Text: t.Namespace + "/" + t.Name}, {Text: author}, {Text: objects}})
		}
	}
	if len(rows) > 1 {
		fmt.Fprintln(out)
		out.Table(rows)
	}
}

func stateCell(request v1alpha1.PullRequestStatus) terminal.Cell {
	cell := terminal.Cell{Text: string(request.State)}
	if request.Reverted {
		cell = terminal.Cell{Text: cell.Text + ", reverted", Colour: terminal.Yellow}
	}
	if request.Conflicting {
		cell = terminal.Cell{Text: cell.Text + ", conflicting", Colour: terminal.Yellow}
	}
	return cell
}

// holdSample describes holds in the form of a list of objects.
func holdSample(holds []v1alpha1.HeldObject) overview.ObjectSample {
	sample := overview.ObjectSample{Count: len(holds)}
	for _, hold := range holds {
		object := overview.SampledObject{
			Name:  schema.GroupResource{Group: hold.Group, Resource: hold.Resource}.String() + " " + path.Join(hold.Namespace, hold.Name),
			Cause: "not placed yet",
		}
		if hold.Placed {
			object.Cause = "until " + localTime(hold.Until.Time)
		}
		sample.First = append(sample.First, object)
	}
	return sample
}

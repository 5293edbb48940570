package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"

	"tideway.dev/tideway/test/browser"
)

const runs = 9

// Each script gives milliseconds, up to the end of the frame that shows the result.
const (
	prelude = `const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
		const rows = () => document.querySelectorAll(".row .name").length;
		const enter = async (name, value) => {
			const start = performance.now(), field = Object.assign(document.getElementsByName(name)[0], {value});
			field.dispatchEvent(new Event("input", {bubbles: true}));
			await painted();
			return performance.now() - start;
		};`
	load    = `while (rows() < %d) await painted(); await painted(); return performance.now();`
	search  = `const took = await enter("q", "prod"); if (rows() === 0 || rows() === %d) throw new Error("nothing was filtered"); return took;`
	reset   = `const took = await enter("q", ""); if (rows() !== %d) throw new Error("rows are missing"); return took;`
	regroup = `const took = await enter("group", "region"); if (rows() !== %d) throw new Error("rows are missing"); return took;`
)

func (s stage) time() error {
	steps := []struct {
		name, script string
		took         []float64
	}{
		{name: "From the request to every row", script: load},
		{name: "A search", script: search},
		{name: "Clearing it", script: reset},
		{name: "Grouping by a label", script: regroup},
	}
	for range runs {
		if err := errors.Join(s.Open("about:blank"), s.Open(s.url)); err != nil {
			return err
		}
		for i, step := range steps {
			took, err := browser.Evaluate[float64](s.Browser, "(async () => {"+prelude+fmt.Sprintf(step.script, s.clusters)+"})()")
			if err != nil {
				return fmt.Errorf("%s: %w", step.name, err)
			}
			steps[i].took = append(steps[i].took, took)
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "The fleet view with %d clusters\tMedian\tRange\n", s.clusters)
	for _, step := range steps {
		slices.Sort(step.took)
		fmt.Fprintf(table, "%s\t%.0f ms\t%.0f to %.0f ms\n", step.name, step.took[runs/2], step.took[0], step.took[runs-1])
	}
	return table.Flush()
}

package browser

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

const runs = 9

// These scripts each time one action on the fleet view. A script returns the milliseconds until the end of the frame that shows
// the action's result. The prelude defines the functions that the scripts share.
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
	regroup = `const took = await enter("group", "env"); if (rows() !== %d) throw new Error("rows are missing"); return took;`
)

// Timing holds how long one action took in each of several runs, shortest first.
type Timing struct {
	Name string
	Took []time.Duration
}

func (t Timing) String() string {
	return fmt.Sprintf("%d ms (%d to %d)", t.Took[runs/2].Milliseconds(), t.Took[0].Milliseconds(), t.Took[runs-1].Milliseconds())
}

// TimeFleetView signs in to a dashboard, and times loading the fleet view, searching, clearing the search and grouping by a
// label. Some of the clusters, but not all, must have the label env=prod.
func (b *Browser) TimeFleetView(url, token string, clusters int) ([]Timing, error) {
	if err := errors.Join(b.Open(url+"/#token="+token), b.WaitFor(".verdict")); err != nil {
		return nil, err
	}
	timings := []Timing{{Name: "from the request to every row"}, {Name: "a search"}, {Name: "clearing it"}, {Name: "grouping by a label"}}
	for range runs {
		if err := errors.Join(b.Open("about:blank"), b.Open(url)); err != nil {
			return nil, err
		}
		for i, script := range []string{load, search, reset, regroup} {
			took, err := Evaluate[float64](b, "(async () => {"+prelude+fmt.Sprintf(script, clusters)+"})()")
			if err != nil {
				return nil, fmt.Errorf("%s: %w", timings[i].Name, err)
			}
			timings[i].Took = append(timings[i].Took, time.Duration(took*float64(time.Millisecond)))
			slices.Sort(timings[i].Took)
		}
	}
	return timings, nil
}

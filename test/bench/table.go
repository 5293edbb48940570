package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"syscall"
	"text/tabwriter"
	"time"
)

const mebibyte = 1 << 20

// cost is the wall time, CPU time and peak memory in bytes of one run. CPU and memory count only the hub or the baseline script,
// not the servers.
type cost struct {
	wall, cpu time.Duration
	peak      int64
}

func costOf(wall time.Duration, process *os.ProcessState) cost {
	// Maxrss is in bytes on macOS, and in KiB elsewhere.
	peak := process.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak <<= 10
	}
	return cost{wall: wall, cpu: process.UserTime() + process.SystemTime(), peak: peak}
}

func (c cost) String() string {
	return fmt.Sprintf("%.2f s, %.2f s CPU, %d MiB", c.wall.Seconds(), c.cpu.Seconds(), c.peak/mebibyte)
}

// median returns the cost with the median wall time.
func median(costs []cost) cost {
	return slices.SortedFunc(slices.Values(costs), func(a, b cost) int { return cmp.Compare(a.wall, b.wall) })[len(costs)/2]
}

type resultRow struct{ work, measured, target, verdict string }

// resultTable has a row for each measurement.
type resultTable []resultRow

// addRow adds and logs a measurement. The row has no target until setTarget gives it one.
func (t *resultTable) addRow(work, format string, args ...any) {
	*t = append(*t, resultRow{work: work, measured: fmt.Sprintf(format, args...)})
	log.Printf("%s: "+format, append([]any{work}, args...)...)
}

// setTarget gives the last row a target, and records whether the measurement meets that target.
func (t resultTable) setTarget(target string, holds bool) {
	t[len(t)-1].target, t[len(t)-1].verdict = target, map[bool]string{true: "holds", false: "MISSED"}[holds]
}

// print writes the table to standard output. It returns an error if any target was missed.
func (t resultTable) print() error {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	for _, r := range append(resultTable{{"WORK", "MEASURED", "TARGET", ""}}, t...) {
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\n", r.work, r.measured, r.target, r.verdict)
	}
	if err := out.Flush(); err != nil || !slices.ContainsFunc(t, func(r resultRow) bool { return r.verdict == "MISSED" }) {
		return err
	}
	return errors.New("a target is missed")
}

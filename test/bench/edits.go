package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"time"

	"tideway.dev/tideway/test/fleet"
)

// edits measures how long a single edit takes to reach Git: first in a new repository, then in a repository with a long history.
func (b *bench) edits(ctx context.Context, spoke *fleet.Cluster) error {
	if err := b.runTrial(ctx, spoke, func(t *trial) (err error) {
		b.oneEdit, err = t.timeEdits(ctx, "1,000 objects", 1000)
		b.table.setTarget("0.15 s", err == nil && b.oneEdit.total <= 150*time.Millisecond)
		return err
	}); err != nil {
		return err
	}
	return b.runTrial(ctx, spoke, func(t *trial) error {
		if err := t.writeHistory(ctx, 100_000); err != nil {
			return err
		}
		took, err := t.timeEdits(ctx, "behind 100,000 commits", 1000)
		b.table.setTarget("2 × that", err == nil && took.total <= 2*b.oneEdit.total)
		return err
	})
}

// writeHistory fills the branch with commits that have nothing to do with the mirror.
func (t *trial) writeHistory(ctx context.Context, commits int) error {
	var stream strings.Builder
	for i := range commits {
		fmt.Fprintf(&stream, "commit refs/heads/main\ncommitter A <a@example.com> %d +0000\ndata 4\nEdit\nM 644 inline notes.txt\ndata 6\n%06d\n", 1_700_000_000+i, i)
	}
	cmd := exec.CommandContext(ctx, "git", "-C", t.git.Dir, "fast-import", "--quiet")
	cmd.Env, cmd.Stdin = fleet.GitEnv(), strings.NewReader(stream.String())
	return cmd.Run()
}

// editTime is the time from the start of an update request to the spoke until the end of the push that records the update.
// The field own leaves out the time that the Git server takes.
type editTime struct{ total, own time.Duration }

// timeEdits mirrors the objects, edits some of them one at a time, and returns the median times.
func (t *trial) timeEdits(ctx context.Context, name string, objects int) (editTime, error) {
	const edits = 21
	if _, err := t.mirror(ctx, configMaps, objects, 0); err != nil {
		return editTime{}, err
	}
	defer t.profile(ctx, fmt.Sprint("edits-", objects), 5)()
	before, err := t.usage(ctx, false)
	var total, own []time.Duration
	for i := 0; i < edits && err == nil; i++ {
		time.Sleep(200 * time.Millisecond)
		started := time.Now()
		t.serving.Store(0)
		file, text, editErr := edit(ctx, t.spoke, i*(objects/edits), perNamespace)
		pushed, waitErr := t.waitFor(ctx, started, t.fileContains(ctx, "bench/"+file, text))
		total = append(total, pushed.Sub(started))
		own = append(own, pushed.Sub(started)-time.Duration(t.serving.Load()))
		err = errors.Join(editErr, waitErr)
	}
	after, usageErr := t.usage(ctx, false)
	if err := errors.Join(err, usageErr); err != nil {
		return editTime{}, err
	}
	slices.Sort(total)
	slices.Sort(own)
	took := editTime{total: total[edits/2], own: own[edits/2]}
	t.table.addRow("One edit, "+name, "%.3f s, %.3f s of it outside the Git server, %.3f s CPU",
		took.total.Seconds(), took.own.Seconds(), (after.cpu-before.cpu).Seconds()/edits)
	return took, nil
}

// underLoad mirrors the objects, counts the watches that the hub opens for them, and then runs the burst and the outage.
func (t *trial) underLoad(ctx context.Context, objects int) error {
	watches := func() (float64, error) {
		page, err := t.spoke.GetRaw(ctx, "/metrics")
		return fleet.SumMetric(page, "apiserver_longrunning_requests", `resource="configmaps"`, `verb="WATCH"`), err
	}
	before, beforeErr := watches()
	_, err := t.mirror(ctx, configMaps, objects, time.Second)
	after, afterErr := watches()
	if err := errors.Join(beforeErr, err, afterErr); err != nil {
		return err
	}
	t.table.addRow("Watches for one type in 100 namespaces", "%.0f", after-before)
	t.table.setTarget("1", after-before == 1)
	if err := t.burst(ctx); err != nil {
		return err
	}
	return t.outage(ctx)
}

// editMany makes concurrent edits, spread over the given number of objects. The last edit starts only after all others have
// finished, and done reports whether that last edit is in Git.
func (t *trial) editMany(ctx context.Context, edits, objects int) (done func() bool, _ error) {
	err := inParallel(ctx, 1, edits, func(ctx context.Context, i int) error {
		_, _, err := edit(ctx, t.spoke, i%objects, perNamespace)
		return err
	})
	file, text, lastErr := edit(ctx, t.spoke, 0, perNamespace)
	return t.fileContains(ctx, "bench/"+file, text), errors.Join(err, lastErr)
}

// burst edits 5,000 objects, and measures how long after the last edit all of them are in Git.
func (t *trial) burst(ctx context.Context) error {
	const edits = 5000
	tip, tipErr := fleet.Git(ctx, t.git.Dir, "rev-parse", "main")
	before, usageErr := t.usage(ctx, false)
	done, err := t.editMany(ctx, edits, edits)
	if err := errors.Join(tipErr, usageErr, err); err != nil {
		return err
	}
	last := time.Now()
	pushed, err := t.waitFor(ctx, last, done)
	after, usageErr := t.usage(ctx, false)
	changed, diffErr := fleet.Git(ctx, t.git.Dir, "diff", "--name-only", strings.TrimSpace(tip), "main")
	t.table.addRow("A burst of 5,000 edits, after the last", "%.2f s, %.2f s CPU", pushed.Sub(last).Seconds(), (after.cpu - before.cpu).Seconds())
	t.table.setTarget("3 s", pushed.Sub(last) <= 3*time.Second && strings.Count(changed, "\n") == edits)
	return errors.Join(err, usageErr, diffErr)
}

// outage measures how much the hub's heap grows while the Git server is down. The commit window is zero, so each edit is a
// separate commit, and the edits add up to more than twice what the hub may keep in memory.
func (t *trial) outage(ctx context.Context) error {
	const rounds, edits = 10, 2500
	if _, err := t.hub.Kubectl(ctx, "", "-n", fleet.HubNamespace, "patch", "gitprovider/bench", "--type=merge", "-p", `{"spec": {"push": {"commitWindow": "0s"}}}`); err != nil {
		return err
	}
	t.git.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	before, err := t.usage(ctx, true)
	var (
		done func() bool
		most float64
	)
	for i := 0; i < rounds && err == nil; i++ {
		var now hubUsage
		done, err = t.editMany(ctx, edits, 2000)
		if err == nil {
			now, err = t.usage(ctx, true)
			most = max(most, now.heap-before.heap)
		}
	}
	if err != nil {
		return err
	}
	t.timePushes()
	_, err = t.waitFor(ctx, time.Time{}, done)
	t.table.addRow("25,000 edits while Git is down", "the heap grows by %.1f MiB at most", most)
	t.table.setTarget("16 MiB", most <= 16)
	return err
}

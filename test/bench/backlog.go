package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"tideway.dev/tideway/test/fleet"
)

// backlog is the part "backlog": 900 commits to one directory of 10,000 objects pile up while Git is down.
func (b *bench) backlog(ctx context.Context, spoke *fleet.Cluster) error {
	const objects = 10_000
	if err := populate(ctx, spoke, 0, 1, 1, configMap); err != nil {
		return err
	}
	if err := inParallel(ctx, 1, objects, func(ctx context.Context, i int) error {
		return spoke.Client.Create(ctx, configMap(namespaceName(0), i))
	}); err != nil {
		return err
	}
	return b.runTrial(ctx, spoke, func(t *trial) error {
		if _, err := t.mirror(ctx, configMaps, objects, 0); err != nil {
			return err
		}
		if err := t.recoverBacklog(ctx, "10,000", objects); err != nil {
			return err
		}
		// Other people's files make the directory ten times as large. The edit waits until the hub has read them.
		err := t.importFiles(ctx, 9*objects, func(i int) string { return fmt.Sprintf("bench/%s/configmaps/item-%d.txt", namespaceName(0), i) })
		if err == nil {
			_, err = t.timeEdit(ctx, 0, objects)
		}
		if err != nil {
			return err
		}
		return t.recoverBacklog(ctx, "100,000", objects)
	})
}

// recoverBacklog makes edits while Git is down, and measures by how much the hub's resident memory rises from before the
// outage until the edits are in Git.
func (t *trial) recoverBacklog(ctx context.Context, entries string, objects int) error {
	const edits = 900
	tip, tipErr := fleet.Git(ctx, t.git.Dir, "rev-parse", "main")
	before, usageErr := t.usage(ctx, false)
	// This makes Linux forget the peak of the first snapshot.
	resetErr := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", t.operator.PID()), []byte("5"), 0o600)
	if err := errors.Join(tipErr, usageErr, resetErr); err != nil {
		return err
	}
	t.git.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	var done func() bool
	for i := range edits {
		file, text, err := edit(ctx, t.spoke, i*(objects/edits), objects)
		if err != nil {
			return err
		}
		done = t.fileContains(ctx, "bench/"+file, text)
	}
	t.timePushes()
	if _, err := t.waitFor(ctx, time.Time{}, done); err != nil {
		return err
	}
	peak, peakErr := t.peakResident()
	after, usageErr := t.usage(ctx, false)
	count, countErr := fleet.Git(ctx, t.git.Dir, "rev-list", "--count", strings.TrimSpace(tip)+"..main")
	count = strings.TrimSpace(count)
	t.table.addRow("900 edits in a directory of "+entries+" while Git is down", "%.0f MiB more at the peak, %.1f s CPU, %s commits",
		peak-before.resident, (after.cpu - before.cpu).Seconds(), count)
	t.table.setTarget("16 MiB; every commit", peak-before.resident <= 16 && count == strconv.Itoa(edits))
	return errors.Join(peakErr, usageErr, countErr)
}

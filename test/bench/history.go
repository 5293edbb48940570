package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/test/fleet"
)

const (
	historyCommits = 50_000
	// quietBranches is how many more branches the dashboard reads, each with a few commits.
	quietBranches = 60
)

// history is the part "history": 50,000 commits in 89 days, read in a clone and through the dashboard.
func (b *bench) history(ctx context.Context, spoke *fleet.Cluster) error {
	long := fleet.LongHistory{
		Branch: "main", Folder: "main", Cluster: "bench", Target: "tideway-system/main",
		Objects: 1000, Commits: historyCommits, Age: 89 * 24 * time.Hour,
	}
	return b.runTrial(ctx, spoke, func(t *trial) error {
		histories := []fleet.LongHistory{long}
		for i := range quietBranches {
			name := fmt.Sprint("quiet-", i)
			histories = append(histories, fleet.LongHistory{
				Branch: name, Folder: name, Cluster: "bench", Target: "tideway-system/" + name, Objects: 5, Commits: 5, Age: long.Age,
			})
		}
		if err := fleet.WriteHistories(ctx, t.git.Dir, histories...); err != nil {
			return err
		}
		if err := t.historyInClone(ctx, long); err != nil {
			return err
		}
		return t.historyOnDashboard(ctx, histories)
	})
}

func (t *trial) historyInClone(ctx context.Context, long fleet.LongHistory) error {
	clone := filepath.Join(t.dir, "clone")
	if _, err := fleet.Git(ctx, t.dir, "clone", "--quiet", t.git.Dir, clone); err != nil {
		return err
	}
	gitLog, oneObject, lastHour, err := t.timeHistory(ctx, clone, long)
	if err != nil {
		return err
	}
	t.table.addRow("One object's history in 50,000 commits", "%s; git log: %s", oneObject, gitLog)
	t.table.setTarget("twice the time of git log", oneObject.wall <= 2*gitLog.wall)
	t.table.addRow("The last hour of 50,000 commits", "%s", lastHour)
	t.table.setTarget("0.5 s", lastHour.wall < 500*time.Millisecond)

	// A tenth of the commits, in a tenth of the time, has as many in its last hour.
	long.Branch, long.Commits, long.Age = "short", long.Commits/10, long.Age/10
	writeErr := fleet.WriteHistories(ctx, clone, long)
	_, err = fleet.Git(ctx, clone, "checkout", "--quiet", long.Branch)
	if err := errors.Join(writeErr, err); err != nil {
		return err
	}
	_, tenth, _, err := t.timeHistory(ctx, clone, long)
	t.table.addRow("One object's history in 5,000 commits", "%s", tenth)
	t.table.setTarget("a twelfth of that in 50,000, or more", oneObject.cpu <= 12*tenth.cpu && oneObject.peak <= 12*tenth.peak)
	return err
}

// timeHistory returns the median costs of git log and tideway history for one object, and of tideway history for the last hour.
func (t *trial) timeHistory(ctx context.Context, clone string, long fleet.LongHistory) (gitLog, oneObject, lastHour cost, _ error) {
	commands := [][]string{
		{"git", "log", "--", long.File(307)},
		{t.binary, "history", "cm/item-307", "-n", "ns-3"},
		{t.binary, "history", "--since", "1h"},
	}
	costs := make([][]cost, len(commands))
	for range t.runs {
		for i, command := range commands {
			cmd := exec.CommandContext(ctx, command[0], command[1:]...)
			cmd.Dir, cmd.Env = clone, append(fleet.GitEnv(), "KUBECONFIG="+os.DevNull)
			started := time.Now()
			if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "item-") {
				return cost{}, cost{}, cost{}, errors.Join(err, fmt.Errorf("%v lists no change: %s", command, out))
			}
			costs[i] = append(costs[i], costOf(time.Since(started), cmd.ProcessState))
		}
	}
	return median(costs[0]), median(costs[1]), median(costs[2]), nil
}

// historyTarget has no rule, so the hub writes nothing to its folder.
const historyTarget = `---
apiVersion: tideway.dev/v1alpha1
kind: GitTarget
metadata: {namespace: tideway-system, name: %[1]s}
spec: {providerRef: {name: bench}, clusterProviderRef: {name: bench}, branch: %[1]s, path: %[1]s}
`

func (t *trial) historyOnDashboard(ctx context.Context, histories []fleet.LongHistory) error {
	var targets strings.Builder
	for _, h := range histories {
		fmt.Fprintf(&targets, historyTarget, h.Branch)
	}
	if err := t.register(ctx, []string{"limitranges"}, 0); err != nil {
		return err
	}
	if _, err := t.hub.Kubectl(ctx, "", "delete", "-n", "tideway-system", "watchrule/bench", "gittarget/bench"); err != nil {
		return err
	}
	if _, err := t.hub.Kubectl(ctx, targets.String(), "create", "-f", "-"); err != nil {
		return err
	}
	for _, row := range []string{"The dashboard finds the first commit of 61 branches", "The same after a restart"} {
		if err := t.start(ctx); err != nil {
			return err
		}
		if _, err := t.hub.Kubectl(ctx, "", "wait", "-n", "tideway-system", "gittargets", "--all", "--for=condition=Validated"); err != nil {
			return err
		}
		before, err := t.usage(ctx, true)
		if err != nil {
			return err
		}
		started, sent := time.Now(), t.git.BytesSent.Load()
		snapshots, err := t.countSnapshots(ctx)
		if err != nil {
			return err
		}
		took := time.Since(started)
		after, err := t.usage(ctx, true)
		if err != nil {
			return err
		}
		whole, err := t.stop(time.Now())
		if err != nil {
			return err
		}
		t.table.addRow(row, "%d found in %.1f s, %.1f s CPU, %d MiB fetched; peak %.0f MiB more, heap %.0f MiB more", snapshots, took.Seconds(),
			(after.cpu - before.cpu).Seconds(), (t.git.BytesSent.Load()-sent)/mebibyte, float64(whole.peak/mebibyte)-before.resident, after.heap-before.heap)
		t.table.setTarget("89 days of every branch", snapshots == len(histories))
	}
	return nil
}

// countSnapshots asks the dashboard for the oldest day of all branches until that day is indexed, and counts the snapshots in it.
func (t *trial) countSnapshots(ctx context.Context) (count int, _ error) {
	for deadline := time.Now().Add(waitTimeout); time.Now().Before(deadline); {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, t.operator.DashboardURL+"/api/v1/changes?until=88d20h&limit=500", nil)
		if err != nil {
			return 0, err
		}
		request.Header.Set("Authorization", "Bearer "+t.hub.Config.BearerToken)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return 0, err
		}
		var page history.Page
		err = errors.Join(json.NewDecoder(response.Body).Decode(&page), response.Body.Close())
		if err != nil || response.StatusCode != http.StatusOK {
			return 0, errors.Join(err, errors.New("the dashboard answers "+response.Status))
		}
		if page.Indexing {
			continue
		}
		for _, entry := range page.Items {
			if entry.Origin == commitmsg.OriginSnapshot {
				count++
			}
		}
		return count, nil
	}
	return 0, errors.New("the history has not been indexed")
}

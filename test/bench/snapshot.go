package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

var configMaps = []string{"configmaps"}

// small is the part "small": snapshots, restarts and edits with 1,000 and 10,000 ConfigMaps.
func (b *bench) small(ctx context.Context, spoke *fleet.Cluster) error {
	if err := populate(ctx, spoke, 0, 1000, perNamespace, configMap); err != nil {
		return err
	}
	s, err := b.snapshots(ctx, spoke, "1,000 ConfigMaps", configMaps, 1000, true)
	if err != nil {
		return err
	}
	b.table.setTarget("no slower than the script", s.first.wall <= s.script.wall)
	if err := b.edits(ctx, spoke); err != nil {
		return err
	}
	if err := populate(ctx, spoke, 1000, 10_000, perNamespace, configMap); err != nil {
		return err
	}
	s, err = b.snapshots(ctx, spoke, "10,000", configMaps, 10_000, true)
	if err != nil {
		return err
	}
	b.table.setTarget("half the script's time; 200 MiB", s.first.wall <= s.script.wall/2 && s.first.peak <= 200*mebibyte)
	b.noteRestart("10,000", s)
	b.tenThousand = s.first
	return b.runTrial(ctx, spoke, func(t *trial) error { return t.underLoad(ctx, 10_000) })
}

// large is the part "large": a snapshot, a restart and edits with 100,000 ConfigMaps.
func (b *bench) large(ctx context.Context, spoke *fleet.Cluster) error {
	const objects = 100_000
	if err := populate(ctx, spoke, 0, objects, perNamespace, configMap); err != nil {
		return err
	}
	s, err := b.snapshots(ctx, spoke, "100,000", configMaps, objects, false)
	if err != nil {
		return err
	}
	// These targets are relative to the results of the part "small", so they are checked only if that part has run.
	relative := b.oneEdit.total > 0
	if relative {
		b.table.setTarget("12 × the time for 10,000; 700 MiB", s.first.wall <= 12*b.tenThousand.wall && s.first.peak <= 700*mebibyte)
	}
	b.noteRestart("100,000", s)
	return b.runTrial(ctx, spoke, func(t *trial) error {
		took, err := t.timeEdits(ctx, "100,000 objects", objects)
		if relative && err == nil {
			b.table.setTarget("outside the Git server, 2 × that at 1,000", took.own <= 2*b.oneEdit.own)
		}
		return err
	})
}

// mix is the part "mix": a snapshot and a restart with 5,000 objects of five kinds.
func (b *bench) mix(ctx context.Context, spoke *fleet.Cluster) error {
	if _, err := spoke.Shell(ctx, "", `echo "$CRD" | kubectl create -f -`, "CRD="+routeDefinition); err != nil {
		return err
	}
	if err := spoke.WaitForDefinitions(ctx); err != nil {
		return err
	}
	if err := populate(ctx, spoke, 0, 5000, perNamespace, mixed); err != nil {
		return err
	}
	s, err := b.snapshots(ctx, spoke, "5,000 of five kinds", mixedTypes, 5000, true)
	if err == nil {
		b.noteRestart("5,000 of five kinds", s)
	}
	return err
}

// snapshotCosts holds the median costs for one set of objects. The first snapshot is timed until its last push, and the restart
// until the GitTarget is Complete. The field commits counts the pushes during all restarts, which should be zero.
type snapshotCosts struct {
	script, first, restart cost
	commits                int64
}

// snapshots measures the first snapshot, a restart and, if withScript is set, the baseline script.
func (b *bench) snapshots(ctx context.Context, spoke *fleet.Cluster, name string, types []string, objects int, withScript bool) (s snapshotCosts, _ error) {
	var scripts, firsts, restarts []cost
	runs := b.runs
	if !withScript {
		// Only the largest snapshot runs without the script. It takes too long to repeat, and long enough not to vary much.
		runs = 1
	}
	for range runs {
		if err := b.runTrial(ctx, spoke, func(t *trial) error {
			first, err := t.firstSnapshot(ctx, types, objects)
			if err != nil {
				return err
			}
			pushes := t.git.Pushes.Load()
			restart, err := t.restart(ctx, objects)
			firsts, restarts, s.commits = append(firsts, first), append(restarts, restart), s.commits+t.git.Pushes.Load()-pushes
			return err
		}); err != nil {
			return s, err
		}
		if !withScript {
			continue
		}
		if err := b.runTrial(ctx, spoke, func(t *trial) error {
			took, err := t.script(ctx, types)
			scripts = append(scripts, took)
			if err == nil && !t.hasObjects(ctx, objects)() {
				err = errors.New("the script has left objects out")
			}
			return err
		}); err != nil {
			return s, err
		}
	}
	s.first, s.restart = median(firsts), median(restarts)
	if withScript {
		s.script = median(scripts)
		b.table.addRow("The script, "+name, "%s", s.script)
	}
	b.table.addRow("First snapshot, "+name, "%s", s.first)
	return s, nil
}

func (b *bench) noteRestart(name string, s snapshotCosts) {
	b.table.addRow("Restart, "+name, "%s, %d commits", s.restart, s.commits)
	b.table.setTarget("no commit; no slower than the first", s.commits == 0 && s.restart.wall <= s.first.wall)
}

// mirror starts a hub with a new mirror of the spoke, and waits until the GitTarget is Complete. It returns the time of the push
// that put the last object into Git.
func (t *trial) mirror(ctx context.Context, types []string, objects int, window time.Duration) (time.Time, error) {
	if err := t.register(ctx, types, window); err != nil {
		return time.Time{}, err
	} else if err := t.start(ctx); err != nil {
		return time.Time{}, err
	}
	defer t.profile(ctx, fmt.Sprint("snapshot-", objects), objects/5000+1)()
	pushed, err := t.waitFor(ctx, time.Time{}, t.hasObjects(ctx, objects))
	if err == nil {
		_, err = t.waitUntilComplete(ctx)
	}
	return pushed, err
}

func (t *trial) firstSnapshot(ctx context.Context, types []string, objects int) (cost, error) {
	pushed, err := t.mirror(ctx, types, objects, 0)
	if err != nil {
		return cost{}, err
	}
	return t.stop(pushed)
}

func benchTarget() *v1alpha1.GitTarget {
	return &v1alpha1.GitTarget{ObjectMeta: metav1.ObjectMeta{Namespace: fleet.HubNamespace, Name: "bench"}}
}

// restart starts the hub again, and returns its cost until the GitTarget is Complete. It first removes the target's conditions,
// so that Complete proves that the hub has compared the folder with the cluster again.
func (t *trial) restart(ctx context.Context, objects int) (cost, error) {
	if err := t.hub.Client.Status().Patch(ctx, benchTarget(), client.RawPatch(types.MergePatchType, []byte(`{"status": {"conditions": null}}`))); err != nil {
		return cost{}, err
	} else if err := t.start(ctx); err != nil {
		return cost{}, err
	}
	wait := t.profile(ctx, fmt.Sprint("restart-", objects), objects/5000+1)
	ready, err := t.waitUntilComplete(ctx)
	wait()
	if err != nil {
		return cost{}, err
	}
	return t.stop(ready)
}

// waitUntilComplete waits until the GitTarget is Complete, and returns the time at which it saw that.
func (t *trial) waitUntilComplete(ctx context.Context) (time.Time, error) {
	for target, deadline := benchTarget(), time.Now().Add(waitTimeout); time.Now().Before(deadline); time.Sleep(25 * time.Millisecond) {
		if err := t.hub.Client.Get(ctx, client.ObjectKeyFromObject(target), target); err != nil || conditions.IsTrue(target, v1alpha1.CompleteCondition) {
			return time.Now(), err
		}
	}
	return time.Time{}, errors.New("the target has not become Complete")
}

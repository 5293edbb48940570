package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"filippo.io/age"

	"tideway.dev/tideway/test/fleet"
)

// waitTimeout is how long a trial waits for a push, or for a GitTarget to become Complete.
const waitTimeout = 10 * time.Minute

// trial is one measurement, with its own Git server and its own hub process.
type trial struct {
	*bench
	dir      string
	spoke    *fleet.Cluster
	git      *fleet.GitServer
	operator *fleet.Operator
	// pushed is the time at which the Git server finished its latest push.
	pushed atomic.Pointer[time.Time]
	// serving is the total time that the Git server has spent on requests, in nanoseconds.
	serving atomic.Int64
}

// runTrial calls measure with a new trial. Afterwards it stops the trial's Git server, and the hub if measure has started one.
func (b *bench) runTrial(ctx context.Context, spoke *fleet.Cluster, measure func(*trial) error) (err error) {
	t := &trial{bench: b, spoke: spoke}
	t.dir, err = os.MkdirTemp(b.dir, "trial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(t.dir)
	t.git, err = fleet.StartGitServer(ctx, t.dir)
	if err != nil {
		return err
	}
	defer t.git.Stop()
	t.timePushes()
	err = measure(t)
	if t.operator == nil {
		return err
	}
	if log := t.operator.Log(); err != nil {
		t.operator.Kill()
		return fmt.Errorf("%w; the hub's log ends in:\n%s", err, log[max(len(log)-3000, 0):])
	}
	return t.operator.Stop()
}

// timePushes makes the Git server update t.pushed and t.serving. It replaces any fault that was injected.
func (t *trial) timePushes() {
	t.pushed.Store(&time.Time{})
	t.git.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		started := time.Now()
		backend.ServeHTTP(w, r)
		t.serving.Add(int64(time.Since(started)))
		if fleet.IsPush(r) {
			t.pushed.Store(new(time.Now()))
		}
	})
}

func (t *trial) start(ctx context.Context) (err error) {
	operator, err := fleet.StartOperator(ctx, t.binary, t.hub, t.dir, nil)
	if err == nil {
		t.operator = operator
	}
	return err
}

// stop stops the hub and returns its cost. The wall time runs from the hub's start to until.
func (t *trial) stop(until time.Time) (cost, error) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", t.operator.PID()))
	err := t.operator.Stop()
	c := costOf(until.Sub(t.operator.Started), t.operator.Usage())
	// On Linux, a child's Maxrss includes the peak memory of its parent, so use the child's own VmHWM instead.
	if _, rest, found := strings.Cut(string(status), "VmHWM:"); found && err == nil {
		_, err = fmt.Sscan(rest, &c.peak)
		c.peak <<= 10
	}
	return c, err
}

// waitFor calls done after each push that ends later than since. Once done returns true, it returns the end time of the latest
// push.
func (t *trial) waitFor(ctx context.Context, since time.Time, done func() bool) (time.Time, error) {
	for deadline := time.Now().Add(waitTimeout); ctx.Err() == nil && time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if pushed := *t.pushed.Load(); pushed.After(since) {
			// done may see the result of a push that is newer than this one, so the time is loaded again below.
			since = pushed
			if done() {
				return *t.pushed.Load(), nil
			}
		}
	}
	return since, errors.Join(ctx.Err(), errors.New("the push has not come"))
}

// hasObjects returns a check that the branch has files for exactly this many objects.
func (t *trial) hasObjects(ctx context.Context, objects int) func() bool {
	return func() bool {
		files, _ := fleet.Git(ctx, t.git.Dir, "ls-tree", "-r", "--name-only", "main")
		return strings.Count(files, "/item-") == objects
	}
}

// fileContains returns a check that a file on the branch contains text.
func (t *trial) fileContains(ctx context.Context, file, text string) func() bool {
	return func() bool {
		content, _ := fleet.Git(ctx, t.git.Dir, "cat-file", "blob", "main:"+file)
		return strings.Contains(content, text)
	}
}

const gitProvider = `---
{apiVersion: v1, kind: Secret, metadata: {namespace: tideway-system, name: git}, stringData: {password: %q}}
---
apiVersion: tideway.dev/v1alpha1
kind: GitProvider
metadata: {namespace: tideway-system, name: bench}
spec: {url: %q, secretRef: {name: git}, allowedBranches: ["*"], push: {maxPerMinute: 60, commitWindow: %s}}
`

const mirror = `---
{apiVersion: v1, kind: Secret, metadata: {namespace: tideway-system, name: bench}, stringData: {value: %q}}
---
apiVersion: tideway.dev/v1alpha1
kind: ClusterProvider
metadata: {name: bench}
spec:
  kubeConfig: {secretRef: {name: bench}}
  allowedNamespaces: {names: [tideway-system]}
  allowSourceNamespaceOverride: true
---
apiVersion: tideway.dev/v1alpha1
kind: GitTarget
metadata: {namespace: tideway-system, name: bench}
spec:
  providerRef: {name: bench}
  clusterProviderRef: {name: bench}
  branch: main
  path: bench
  allowedSourceNamespaces: {selector: {matchLabels: {bench: "true"}}}
  encryption: {age: {recipients: {publicKeys: [%s]}}}
---
apiVersion: tideway.dev/v1alpha1
kind: WatchRule
metadata: {namespace: tideway-system, name: bench}
spec: {targetRef: {name: bench}, rules: [{resources: [%s], sourceNamespace: "*"}]}
`

// register creates the hub objects that mirror these resource types of the spoke. It replaces the objects of an earlier trial.
func (t *trial) register(ctx context.Context, types []string, window time.Duration) error {
	kubeconfig, readErr := os.ReadFile(t.spoke.KubeconfigPath)
	identity, keyErr := age.GenerateX25519Identity()
	if err := errors.Join(readErr, keyErr); err != nil {
		return err
	}
	_, err := t.hub.Kubectl(ctx, fmt.Sprintf(gitProvider, t.git.Password, t.git.URL, window)+
		fmt.Sprintf(mirror, kubeconfig, identity.Recipient(), strings.Join(types, ",")), "replace", "--force", "-f", "-")
	return err
}

// hubUsage is the hub's resource usage, read from its metrics. The fields resident, heap and stacks are in MiB.
type hubUsage struct {
	cpu                                       time.Duration
	resident, heap, stacks, goroutines, files float64
}

// usage reads the hub's resource usage. If collected is set, it first makes the hub run a garbage collection, so that the figure
// for the live heap is current.
func (t *trial) usage(ctx context.Context, collected bool) (hubUsage, error) {
	// A sync.Pool lets go of its buffers only at the second collection.
	for i := 0; collected && i < 2; i++ {
		if _, err := fleet.Fetch(ctx, t.operator.ProfileURL+"/heap?gc=1"); err != nil {
			return hubUsage{}, err
		}
	}
	page, err := fleet.Fetch(ctx, t.operator.MetricsURL)
	return hubUsage{
		cpu:      time.Duration(fleet.SumMetric(page, "process_cpu_seconds_total") * float64(time.Second)),
		resident: fleet.SumMetric(page, "process_resident_memory_bytes") / mebibyte, heap: fleet.SumMetric(page, "go_gc_heap_live_bytes") / mebibyte,
		stacks:     fleet.SumMetric(page, "go_memstats_stack_inuse_bytes") / mebibyte,
		goroutines: fleet.SumMetric(page, "go_goroutines"), files: fleet.SumMetric(page, "process_open_fds"),
	}, err
}

// profile starts to take a CPU profile and then a heap profile, if the flag -profiles is set. The returned function waits for
// both.
func (t *trial) profile(ctx context.Context, name string, seconds int) (wait func()) {
	var taking sync.WaitGroup
	if t.profiles != "" {
		taking.Go(func() {
			for _, kind := range [][2]string{{"profile", fmt.Sprint("seconds=", seconds)}, {"heap", "gc=1"}} {
				profile, _ := fleet.Fetch(ctx, t.operator.ProfileURL+"/"+kind[0]+"?"+kind[1])
				_ = os.WriteFile(filepath.Join(t.profiles, name+"."+kind[0]), []byte(profile), 0o600)
			}
		})
	}
	return taking.Wait
}

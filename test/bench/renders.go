package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"tideway.dev/tideway/internal/memory"
	"tideway.dev/tideway/test/fleet"
)

// tenantSource holds the packages that the part "renders" evaluates, each in a folder.
var tenantSource = fleet.Files{
	"innocent/a.cue": `package fleet
one: {kind: "BundleRelease", metadata: name: "one", spec: {
	clusterSelector: matchLabels: none: "true"
	modules: [{name: "app", module: url: "oci://registry.invalid/app"}]
}}`,
	"slow/a.cue": `package fleet
import "list"
_n: list.Range(0, 1000, 1)
never: [for a in _n for b in _n for c in _n if a+b+c < 0 {a}]`,
	"growing/a.cue": `package fleet
import "list"
_n: list.Range(0, 1000, 1)
huge: {for a in _n for b in _n {"\(a)-\(b)": value: a}}`,
	// The last line takes 2 GB in one allocation.
	"greedy/a.cue": `package fleet
import ("list", "strings")
_a: strings.Repeat("x", 1000000)
huge: strings.Join(list.Repeat(["y"], 2000), _a)`,
}

// sourceDefinition stands in for Flux's own, so that the benchmark can write a source's status and count the downloads.
const sourceDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gitrepositories.source.toolkit.fluxcd.io}
spec:
  group: source.toolkit.fluxcd.io
  scope: Namespaced
  names: {plural: gitrepositories, kind: GitRepository}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`

const tenantWithSource = `---
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {namespace: %[1]s, name: apps}
status: {artifact: {url: "%[2]s/%[1]s", revision: main, digest: "sha256:%[3]x"}}
`

const sourceRelease = `---
apiVersion: tideway.dev/v1alpha1
kind: Release
metadata: {namespace: %s, name: %s}
spec: {sourceRef: {kind: GitRepository, name: apps}, path: %s, allowedClusters: ["*"]}
`

// renders is the part "renders": what slow and greedy CUE costs the hub and the other tenants.
func (b *bench) renders(ctx context.Context, spoke *fleet.Cluster) error {
	return b.runTrial(ctx, spoke, func(t *trial) error {
		var deniedDownloads atomic.Int64
		archive := tenantSource.Tarball()
		source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.URL.Path, "/denied") {
				deniedDownloads.Add(1)
			}
			_, _ = w.Write(archive)
		}))
		defer source.Close()
		if err := errors.Join(t.createTenants(ctx, source.URL, archive), t.start(ctx)); err != nil {
			return err
		}

		took, err := t.renderBeside(ctx, []string{"slow", "slow", "slow"}, "first", "denied-a", "denied-b")
		b.table.addRow("A render beside slow CUE in two namespaces that may deliver nowhere", "%.1f s; %d downloads for those",
			took.Seconds(), deniedDownloads.Load())
		b.table.setTarget("no download", deniedDownloads.Load() == 0 && err == nil)
		if err != nil {
			return err
		}
		return t.measureGreedy(ctx)
	})
}

// createTenants creates namespaces that each have a source. Those whose names start with "denied" may deliver to no cluster.
func (t *trial) createTenants(ctx context.Context, url string, archive []byte) error {
	var tenants strings.Builder
	for _, name := range []string{"denied-a", "denied-b", "greedy-a", "greedy-b", "first", "second"} {
		fmt.Fprintf(&tenants, tenantWithSource, name, url, sha256.Sum256(archive))
	}
	_, err := t.hub.Shell(ctx, "", `printf %s "$DEFINITION" | kubectl create -f -
		kubectl wait crd/gitrepositories.source.toolkit.fluxcd.io --for=condition=Established
		printf %s "$TENANTS" | kubectl create -f -`, "DEFINITION="+sourceDefinition, "TENANTS="+tenants.String())
	kubeconfig, readErr := os.ReadFile(t.spoke.KubeconfigPath)
	m := newSimulatedCluster("bench", 0, kubeconfig)
	m.cluster.Spec.Delivery.AllowedNamespaces = fleet.NamespacesNamed("greedy-a", "greedy-b", "first", "second")
	return errors.Join(err, readErr, t.hub.Client.Create(ctx, m.secret), t.hub.Client.Create(ctx, m.cluster))
}

// renderBeside creates a Release for each path in each of the other namespaces, and then an innocent Release. It returns how
// long the innocent Release takes to become Ready.
func (t *trial) renderBeside(ctx context.Context, paths []string, innocent string, others ...string) (time.Duration, error) {
	var releases strings.Builder
	for _, namespace := range others {
		for i, path := range paths {
			fmt.Fprintf(&releases, sourceRelease, namespace, fmt.Sprint(path, i), path)
		}
	}
	fmt.Fprintf(&releases, sourceRelease, innocent, "innocent", "innocent")
	if _, err := t.hub.Kubectl(ctx, releases.String(), "create", "-f", "-"); err != nil {
		return 0, err
	}
	started := time.Now()
	_, err := t.hub.Kubectl(ctx, "", "wait", "-n", innocent, "release/innocent", "--for=condition=Ready", "--timeout=30s")
	return time.Since(started), err
}

// measureGreedy measures the memory of the hub's children while six modules run out of memory.
func (t *trial) measureGreedy(ctx context.Context) error {
	sampling, stop := context.WithCancel(ctx)
	defer stop()
	peaks := make(chan int64, 1)
	go func() {
		var peak int64
		for ; sampling.Err() == nil; time.Sleep(2 * time.Millisecond) {
			peak = max(peak, childrenMemory(t.operator.PID()))
		}
		peaks <- peak
	}()
	took, err := t.renderBeside(ctx, []string{"growing", "greedy", "growing"}, "second", "greedy-a", "greedy-b")
	_, waitErr := t.hub.Shell(ctx, "", `for namespace in greedy-a greedy-b; do
		kubectl wait -n $namespace releases --all --timeout=60s --for='jsonpath={.status.conditions[?(@.type=="Ready")].reason}=LimitExceeded'
	done`)
	stop()
	peak, budget := <-peaks, memory.EvaluationBudget(512*mebibyte)
	t.table.addRow("Six modules that run out of memory", "%d MiB in all children; another render takes %.1f s", peak/mebibyte, took.Seconds())
	t.table.setTarget(fmt.Sprintf("%d MiB", budget/mebibyte), peak > 0 && peak <= budget && errors.Join(err, waitErr) == nil)
	return errors.Join(err, waitErr)
}

// childrenMemory returns the resident memory of a process's children on Linux, in bytes, without the pages of the shared binary.
func childrenMemory(pid int) (sum int64) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for child := range strings.FieldsSeq(string(children)) {
			status, _ := os.ReadFile("/proc/" + child + "/status")
			if _, rest, found := strings.Cut(string(status), "RssAnon:"); found {
				kibibytes, _ := strconv.ParseInt(strings.Fields(rest)[0], 10, 64)
				sum += kibibytes << 10
			}
		}
	}
	return sum
}

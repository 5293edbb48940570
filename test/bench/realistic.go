package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// settleTime is how long the hub is left alone before its memory is read.
const settleTime = 10 * time.Second

// everything is the FleetTarget of the getting-started guide, with a key so that its targets become Complete.
const everything = `
apiVersion: tideway.dev/v1alpha1
kind: FleetTarget
metadata: {namespace: tideway-system, name: everything}
spec:
  clusterSelector: {}
  template: {providerRef: {name: bench}, branch: main, path: "clusters/{cluster}", encryption: {age: {recipients: {publicKeys: [%s]}}}}
  rules: [{resources: ["*"]}]
  clusterRules: [{resources: ["*"]}]
`

const grantedCluster = `---
{apiVersion: v1, kind: Secret, metadata: {namespace: tideway-system, name: %[1]s}, stringData: {value: %[2]q}}
---
apiVersion: tideway.dev/v1alpha1
kind: ClusterProvider
metadata: {name: %[1]s}
spec:
  kubeConfig: {secretRef: {name: %[1]s}}
  grants: [{namespaces: {names: [tideway-system]}, sourceNamespaces: {selector: {}}, clusterScoped: true, secrets: true}]
`

// realisticFleet is a trial in which each cluster is a registration of the realistic cluster.
type realisticFleet struct {
	*trial
	kubeconfig []byte
	// proxy is nil if the hub reaches the spoke directly.
	proxy    *spokeProxy
	clusters int
	empty    hubUsage
}

// realistic is the part "realistic": what an ordinary cluster costs if all of it is mirrored.
func (b *bench) realistic(ctx context.Context, spoke *fleet.Cluster) error {
	if err := b.createRealisticCluster(ctx, spoke); err != nil {
		return err
	}
	proxy, err := startSpokeProxy(spoke)
	if err != nil {
		return err
	}
	defer proxy.stop()
	if err := b.withRealisticFleet(ctx, spoke, proxy, func(f *realisticFleet) error { return f.measureOneCluster(ctx) }); err != nil {
		return err
	}
	if err := b.withRealisticFleet(ctx, spoke, proxy, func(f *realisticFleet) error {
		return f.measureGrowth(ctx, "clusters that differ", min(b.realisticClusters, 50))
	}); err != nil {
		return err
	}
	return b.withRealisticFleet(ctx, spoke, nil, func(f *realisticFleet) error {
		if err := f.measureGrowth(ctx, "equal clusters", 1, 10, min(b.realisticClusters, 50), b.realisticClusters); err != nil {
			return err
		}
		return f.measureIdleAndRestart(ctx)
	})
}

// withRealisticFleet calls measure with a new hub, which has the FleetTarget and no cluster yet.
func (b *bench) withRealisticFleet(ctx context.Context, spoke *fleet.Cluster, proxy *spokeProxy, measure func(*realisticFleet) error) error {
	return b.runTrial(ctx, spoke, func(t *trial) (err error) {
		f := &realisticFleet{trial: t, proxy: proxy}
		f.kubeconfig, err = t.startEmptyHub(ctx, 0)
		if err != nil {
			return err
		}
		identity, err := age.GenerateX25519Identity()
		if err != nil {
			return err
		}
		_, createErr := t.hub.Kubectl(ctx, fmt.Sprintf(everything, identity.Recipient()), "create", "-f", "-")
		time.Sleep(settleTime)
		f.empty, err = t.usage(ctx, true)
		if err := errors.Join(createErr, err); err != nil {
			return err
		}
		if err := measure(f); err != nil {
			return err
		}
		return f.removeAll(ctx)
	})
}

// removeAll leaves the hub cluster and the spoke as the next trial needs them.
func (f *realisticFleet) removeAll(ctx context.Context) error {
	_, hubErr := f.hub.Shell(ctx, "", `kubectl -n tideway-system delete fleettargets,gittargets,watchrules,clusterwatchrules,clusterproviders,gitproviders --all
		kubectl -n tideway-system delete secret git`)
	_, err := f.spoke.Shell(ctx, "", "kubectl delete serviceaccount/hub clusterrolebinding/hub")
	return errors.Join(hubErr, err)
}

// grow registers clusters until there are this many, and waits until all their targets are Complete.
func (f *realisticFleet) grow(ctx context.Context, clusters int) error {
	var manifests strings.Builder
	for ; f.clusters < clusters; f.clusters++ {
		name, kubeconfig := fmt.Sprintf("cluster-%04d", f.clusters), f.kubeconfig
		if f.proxy != nil {
			var err error
			kubeconfig, err = f.proxy.redirect(kubeconfig, name)
			if err != nil {
				return err
			}
		}
		fmt.Fprintf(&manifests, grantedCluster, name, kubeconfig)
	}
	if _, err := f.hub.Kubectl(ctx, manifests.String(), "apply", "--server-side", "-f", "-"); err != nil {
		return err
	}
	return f.waitUntilComplete(ctx)
}

// waitUntilComplete waits until every cluster has a target that is Complete.
func (f *realisticFleet) waitUntilComplete(ctx context.Context) error {
	complete := 0
	for deadline := time.Now().Add(waitTimeout); time.Now().Before(deadline); time.Sleep(time.Second) {
		var targets v1alpha1.GitTargetList
		if err := f.hub.Client.List(ctx, &targets); err != nil {
			return err
		}
		complete = 0
		for _, target := range targets.Items {
			if conditions.IsTrue(&target, v1alpha1.CompleteCondition) {
				complete++
			}
		}
		if complete == f.clusters {
			return nil
		}
	}
	return fmt.Errorf("only %d of %d targets are Complete", complete, f.clusters)
}

// startAgain starts the stopped hub. It first clears the targets' conditions, so that only the new hub can make them Complete.
func (f *realisticFleet) startAgain(ctx context.Context) error {
	var targets v1alpha1.GitTargetList
	if err := f.hub.Client.List(ctx, &targets); err != nil {
		return err
	}
	for _, target := range targets.Items {
		if err := f.hub.Client.Status().Patch(ctx, &target, client.RawPatch(types.MergePatchType, []byte(`{"status": {"conditions": null}}`))); err != nil {
			return err
		}
	}
	return f.start(ctx)
}

// measureGrowth registers clusters up to each size in turn, and measures what each cluster costs.
func (f *realisticFleet) measureGrowth(ctx context.Context, label string, sizes ...int) error {
	for _, size := range sizes {
		if size <= f.clusters {
			continue
		}
		waitForProfile := f.profile(ctx, fmt.Sprint(label, "-", size), 5+size)
		if err := f.grow(ctx, size); err != nil {
			return err
		}
		waitForProfile()
		time.Sleep(settleTime)
		now, nowErr := f.usage(ctx, false)
		live, err := f.usage(ctx, true)
		if err := errors.Join(nowErr, err); err != nil {
			return err
		}
		f.profile(ctx, fmt.Sprint(label, "-", size, "-idle"), 1)()
		n, work := float64(size), fmt.Sprintf("Each of %d %s", size, label)
		resident, goroutines := (now.resident-f.empty.resident)/n, (now.goroutines-f.empty.goroutines)/n
		cpu := (now.cpu - f.empty.cpu).Seconds() / n
		f.table.addRow(work, "%.1f MiB resident, %.1f of heap, %.1f of stacks, %.0f goroutines, %.2f s CPU up to the first push",
			resident, (live.heap-f.empty.heap)/n, (now.stacks-f.empty.stacks)/n, goroutines, cpu)
		// The first clusters also pay for the parts of the binary and the buffers that all clusters share.
		if size >= 50 {
			f.table.setTarget("7 MiB, 450, 1 s", resident <= 7 && goroutines <= 450 && cpu <= 1)
		}
	}
	return nil
}

// measureIdleAndRestart counts the requests of an idle fleet, and measures a restart of its hub.
func (f *realisticFleet) measureIdleAndRestart(ctx context.Context) error {
	n := float64(f.clusters)
	before, beforeErr := hubRequestCounts(ctx, f.spoke)
	time.Sleep(time.Minute)
	after, err := hubRequestCounts(ctx, f.spoke)
	if err := errors.Join(beforeErr, err); err != nil {
		return err
	}
	idle := (after[0] - before[0]) / n
	f.table.addRow("Their requests when idle", "%.1f a minute each, before any watch is renewed", idle)
	f.table.setTarget("15", idle <= 15)

	first, err := f.stop(time.Now())
	if err := errors.Join(err, f.startAgain(ctx)); err != nil {
		return err
	}
	f.table.addRow("Their hub's peak memory so far", "%d MiB", first.peak/mebibyte)
	defer f.profile(ctx, "realistic-restart", f.clusters)()
	if err := f.waitUntilComplete(ctx); err != nil {
		return err
	}
	took := time.Since(f.operator.Started)
	used, usageErr := f.usage(ctx, false)
	peak, peakErr := f.peakResident()
	restarted, err := hubRequestCounts(ctx, f.spoke)
	if err := errors.Join(usageErr, peakErr, err); err != nil {
		return err
	}
	// The clusters that have started first are idle while the others wait.
	requests, cpu := (restarted[0]-after[0])/n-idle*took.Minutes(), used.cpu.Seconds()/n
	f.table.addRow("A restart of their hub", "%.0f s, %.0f MiB at the peak; each cluster %.0f requests beside its probes, %.2f s CPU",
		took.Seconds(), peak, requests, cpu)
	f.table.setTarget("420, 1 s", requests <= 420 && cpu <= 1)
	return nil
}

// measureOneCluster measures the requests of a start and of a stall, and creates the Pods in between to measure what they cost.
func (f *realisticFleet) measureOneCluster(ctx context.Context) error {
	if err := f.grow(ctx, 1); err != nil {
		return err
	}
	if err := f.measurePods(ctx); err != nil {
		return err
	}
	if err := f.operator.Stop(); err != nil {
		return err
	}
	before := f.proxy.requests.Load()
	if err := f.startAgain(ctx); err != nil {
		return err
	}
	if err := f.waitUntilComplete(ctx); err != nil {
		return err
	}
	start := f.proxy.requests.Load() - before
	page, err := fleet.Fetch(ctx, f.operator.MetricsURL)
	if err != nil {
		return err
	}
	f.table.addRow("Requests at its start", "%d, for %.0f watches", start, fleet.SumMetric(page, "tideway_streams"))
	f.table.setTarget("420", start <= 420)

	time.Sleep(settleTime)
	before = f.proxy.requests.Load()
	f.proxy.stall.Lock()
	time.Sleep(30 * time.Second)
	f.proxy.stall.Unlock()
	// The lists that follow an interruption come within a minute.
	time.Sleep(70 * time.Second)
	stall := f.proxy.requests.Load() - before
	f.table.addRow("Requests for a stall of 30 s", "%d, with those of the next 70 s", stall)
	f.table.setTarget("a start", stall <= start)
	return f.waitUntilComplete(ctx)
}

func (f *realisticFleet) measurePods(ctx context.Context) error {
	time.Sleep(settleTime)
	without, usageErr := f.usage(ctx, true)
	pods, err := createPods(ctx, f.spoke.Client)
	if err := errors.Join(usageErr, err); err != nil {
		return err
	}
	with, err := f.usage(ctx, true)
	if err != nil {
		return err
	}
	bytesBefore := f.proxy.watchBytes.Load()
	if err := writeStatuses(ctx, f.spoke, pods); err != nil {
		return err
	}
	time.Sleep(time.Second)
	written, usageErr := f.usage(ctx, false)
	whole, err := f.spoke.GetRaw(ctx, "/api/v1/namespaces/"+pods[0].Namespace+"/pods/"+pods[0].Name)
	n := float64(len(pods))
	kept, read := (with.heap-without.heap)*1024/n, float64(f.proxy.watchBytes.Load()-bytesBefore)/1024/n
	cpu := (written.cpu - with.cpu).Seconds() * 1000 / n
	f.table.addRow(fmt.Sprintf("A Pod of %.1f KiB that is never written", float64(len(whole))/1024),
		"%.2f KiB kept; %.1f KiB read and %.2f ms CPU for each status write", kept, read, cpu)
	f.table.setTarget("0.2 KiB; 4 KiB, 0.2 ms", kept <= 0.2 && read <= 4 && cpu <= 0.2)
	return errors.Join(usageErr, err)
}

func writeStatuses(ctx context.Context, spoke *fleet.Cluster, pods []*corev1.Pod) error {
	return inParallel(ctx, 0, len(pods), func(ctx context.Context, i int) error { return writePodStatus(ctx, spoke.Client, pods[i]) })
}

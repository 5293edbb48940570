package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

const (
	tenantObjects = 5
	// endlessCluster is the name under which the spokeProxy serves a list of ConfigMaps that never ends.
	endlessCluster = "endless-0000"
)

// limits is the part "limits": what a spoke can make the hub spend on objects that are never mirrored.
func (b *bench) limits(ctx context.Context, spoke *fleet.Cluster) error {
	if err := populate(ctx, spoke, 0, tenantObjects, tenantObjects, configMap); err != nil {
		return err
	}
	proxy, err := startSpokeProxy(spoke)
	if err != nil {
		return err
	}
	defer proxy.stop()
	if err := b.withRealisticFleet(ctx, spoke, proxy, func(f *realisticFleet) error { return f.besideEndlessSpoke(ctx) }); err != nil {
		return err
	}
	return b.besideHiddenNamespace(ctx, spoke)
}

// besideHiddenNamespace compares the peaks of a first snapshot without and with large objects that the target may not see.
func (b *bench) besideHiddenNamespace(ctx context.Context, spoke *fleet.Cluster) error {
	snapshot := func() (c cost, _ error) {
		err := b.runTrial(ctx, spoke, func(t *trial) (err error) {
			c, err = t.firstSnapshot(ctx, configMaps, tenantObjects)
			return err
		})
		return c, err
	}
	alone, err := snapshot()
	if err != nil {
		return err
	}
	if err := spoke.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "hidden"}}); err != nil {
		return err
	}
	if err := inParallel(ctx, 0, 200, func(ctx context.Context, i int) error {
		return spoke.Client.Create(ctx, fleet.ConfigMap("hidden", fmt.Sprint("large-", i), rand.String(1_000_000)))
	}); err != nil {
		return err
	}
	beside, err := snapshot()
	if err != nil {
		return err
	}
	more := max(beside.peak-alone.peak, 0) / mebibyte
	b.table.addRow("Five ConfigMaps, beside 200 of 1 MB that the target may not see", "%d MiB more at the peak", more)
	b.table.setTarget("64 MiB", more < 64)
	return nil
}

// besideEndlessSpoke registers a healthy cluster and an endless one, and edits the healthy one until the other is blocked.
func (f *realisticFleet) besideEndlessSpoke(ctx context.Context) error {
	if err := f.grow(ctx, 1); err != nil {
		return err
	}
	before, peakErr := f.peakResident()
	kubeconfig, redirectErr := f.proxy.redirect(f.kubeconfig, endlessCluster)
	_, err := f.hub.Kubectl(ctx, fmt.Sprintf(grantedCluster, endlessCluster, kubeconfig), "create", "-f", "-")
	if err := errors.Join(peakErr, redirectErr, err); err != nil {
		return err
	}
	registered := time.Now()
	var longest time.Duration
	for !f.hasTargetOverLimit(ctx) {
		if time.Since(registered) > waitTimeout {
			return errors.New("the endless cluster has not been blocked")
		}
		started := time.Now()
		file, text, editErr := edit(ctx, f.spoke, 0, tenantObjects)
		pushed, err := f.waitFor(ctx, started, f.fileContains(ctx, "clusters/cluster-0000/"+file, text))
		if err := errors.Join(editErr, err); err != nil {
			return err
		}
		longest = max(longest, pushed.Sub(started))
		time.Sleep(2 * time.Second)
	}
	peak, err := f.peakResident()
	f.table.addRow("A spoke whose list never ends", "blocked after %.0f s, %.0f MiB more at the peak; an edit elsewhere takes %.1f s at most",
		time.Since(registered).Seconds(), peak-before, longest.Seconds())
	f.table.setTarget("twice the limit of 256 MiB; 2 s and the window of 1 s", peak-before <= 512 && longest < 3*time.Second)
	return err
}

func (f *realisticFleet) hasTargetOverLimit(ctx context.Context) bool {
	var targets v1alpha1.GitTargetList
	if err := f.hub.Client.List(ctx, &targets); err != nil {
		return false
	}
	for _, target := range targets.Items {
		if strings.Contains(conditions.GetMessage(&target, v1alpha1.CompleteCondition), "--max-cluster-size") {
			return true
		}
	}
	return false
}

// endlessList returns a list of ConfigMaps of 64 KiB that goes on until it is closed.
func endlessList() io.ReadCloser {
	list, w := io.Pipe()
	go func() {
		_, err := io.WriteString(w, `{"kind": "ConfigMapList", "apiVersion": "v1", "metadata": {"resourceVersion": "1"}, "items": [`)
		for i := 0; err == nil; i++ {
			_, err = fmt.Fprintf(w, `{"metadata": {"namespace": "default", "name": "item-%d"}, "data": {"value": %q}},`, i, rand.String(64<<10))
		}
	}()
	return list
}

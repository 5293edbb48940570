package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"tideway.dev/tideway/test/fleet"
)

const (
	soakClusters = 30
	soakSamples  = 20
)

// soak is the part "soak", which looks for leaks. Every second, one cluster leaves, a cluster with a new name joins, and twenty
// objects are edited.
func (b *bench) soak(ctx context.Context, spoke *fleet.Cluster) error {
	return b.runTrial(ctx, spoke, func(t *trial) error {
		kubeconfig, err := t.startEmptyHub(ctx, soakClusters)
		var (
			members [soakClusters]simulatedCluster
			samples []soakSample
			joined  int
			data    float64
		)
		for started := time.Now(); err == nil && len(samples) < soakSamples; joined++ {
			next := time.After(time.Second)
			err = t.replace(ctx, &members[joined%soakClusters], joined, kubeconfig)
			for i := 0; i < perCluster && err == nil; i++ {
				_, _, err = edit(ctx, spoke, (joined*7+i)%soakClusters*perCluster+i, perCluster)
			}
			data = max(data, t.dataSize())
			<-next
			if err == nil && time.Since(started) > b.soakFor*time.Duration(len(samples)+1)/soakSamples {
				var s soakSample
				s, err = t.sample(ctx, data)
				samples, data = append(samples, s), 0
				log.Printf("%d have joined: %.0f goroutines, %.0f files, %.1f MiB of heap, %.1f MiB of data", joined+1, s[0], s[1], s[2], s[3])
			}
		}
		if err != nil {
			return err
		}
		t.profile(ctx, "soak", 1)()
		// The first quarter is a warm-up, so the second quarter is compared with the last. The comparison uses each quarter's
		// highest value, because the hub drops garbage from its data directory in steps.
		const quarter = soakSamples / 4
		for i, name := range []string{"goroutines", "file descriptors", "MiB of heap", "MiB of data"} {
			highest := func(some []soakSample) float64 {
				return slices.MaxFunc(some, func(a, b soakSample) int { return int(1000 * (a[i] - b[i])) })[i]
			}
			early, late := highest(samples[quarter:2*quarter]), highest(samples[3*quarter:])
			b.table.addRow(fmt.Sprintf("Soak of %s, %d joins: %s", b.soakFor, joined, name), "%.1f in the second quarter, %.1f in the last", early, late)
			b.table.setTarget("flat within 10%", late <= 1.1*early)
		}
		return nil
	})
}

// replace removes the cluster m, if there is one yet, and registers the cluster with number n in its place. Every tenth cluster
// has its own branch, so that branch workers start and stop too.
func (t *trial) replace(ctx context.Context, m *simulatedCluster, n int, kubeconfig []byte) (err error) {
	if m.cluster != nil {
		for _, object := range m.objects() {
			err = errors.Join(err, t.hub.Client.Delete(ctx, object))
		}
	}
	slot := n % soakClusters
	*m = newSimulatedCluster(fmt.Sprint("cluster-", n), slot, kubeconfig)
	if slot%10 == 0 {
		m.target.Spec.Branch = fmt.Sprint("own-", slot)
	}
	return errors.Join(err, t.join(ctx, *m))
}

// soakSample holds, in this order: goroutines, open file descriptors, MiB of heap, and the most MiB in the data directory since
// the previous sample.
type soakSample [4]float64

// sample waits until every GitTarget is Complete, and then measures the hub. It fails if the hub has left named files in its data
// directory, or has not used the directory at all.
func (t *trial) sample(ctx context.Context, data float64) (soakSample, error) {
	if err := t.waitForTargets(ctx); err != nil {
		return soakSample{}, err
	}
	time.Sleep(2 * time.Second)
	u, err := t.usage(ctx, true)
	if left, _ := os.ReadDir(t.operator.DataDir); len(left) > 0 || data == 0 {
		err = errors.Join(err, fmt.Errorf("the data directory has %d files left behind, and %.1f MiB in use", len(left), data))
	}
	return soakSample{u.goroutines, u.files, u.heap, data}, err
}

// dataSize returns the size in MiB of the files that the hub has open in its data directory.
func (t *trial) dataSize() (size float64) {
	for _, path := range t.operator.ScratchFiles() {
		if info, err := os.Stat(path); err == nil {
			size += float64(info.Size()) / mebibyte
		}
	}
	return size
}

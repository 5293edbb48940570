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

// soak has a cluster leave and another join every second, and makes twenty edits a second. Every name is new.
func (b *bench) soak(ctx context.Context, spoke *fleet.Cluster) error {
	return b.try(ctx, spoke, func(t *trial) error {
		kubeconfig, err := t.prepare(ctx, soakClusters)
		var (
			members [soakClusters]member
			samples []sample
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
				var s sample
				s, err = t.sample(ctx, data)
				samples, data = append(samples, s), 0
				log.Printf("%d have joined: %.0f goroutines, %.0f files, %.1f MiB of heap, %.1f MiB of data", joined+1, s[0], s[1], s[2], s[3])
			}
		}
		if err != nil {
			return err
		}
		t.profile(ctx, "soak", 1)()
		// The first quarter is a warm-up. Garbage in the data directory is dropped in steps, so the highest values are compared.
		const quarter = soakSamples / 4
		for i, name := range []string{"goroutines", "file descriptors", "MiB of heap", "MiB of data"} {
			highest := func(some []sample) float64 {
				return slices.MaxFunc(some, func(a, b sample) int { return int(1000 * (a[i] - b[i])) })[i]
			}
			early, late := highest(samples[quarter:2*quarter]), highest(samples[3*quarter:])
			b.table.note(fmt.Sprintf("Soak of %s, %d joins: %s", b.soakFor, joined, name), "%.1f in the second quarter, %.1f in the last", early, late)
			b.table.judge("flat within 10%", late <= 1.1*early)
		}
		return nil
	})
}

// replace gives every tenth cluster a branch of its own, so that workers come and go too.
func (t *trial) replace(ctx context.Context, m *member, n int, kubeconfig []byte) (err error) {
	if m.cluster != nil {
		for _, object := range m.objects() {
			err = errors.Join(err, t.hub.Client.Delete(ctx, object))
		}
	}
	slot := n % soakClusters
	*m = newMember(fmt.Sprint("cluster-", n), slot, kubeconfig)
	if slot%10 == 0 {
		m.target.Spec.Branch = fmt.Sprint("own-", slot)
	}
	return errors.Join(err, t.join(ctx, *m))
}

// sample is goroutines, file descriptors, and MiB of heap and, at its highest since the last, of the data directory.
type sample [4]float64

// sample fails unless every cluster comes to be in Git.
func (t *trial) sample(ctx context.Context, data float64) (sample, error) {
	if err := t.waitForTargets(ctx); err != nil {
		return sample{}, err
	}
	time.Sleep(2 * time.Second)
	u, err := t.usage(ctx, true)
	if left, _ := os.ReadDir(t.operator.DataDir); len(left) > 0 || data == 0 {
		err = errors.Join(err, fmt.Errorf("the data directory has %d files left behind, and %.1f MiB in use", len(left), data))
	}
	return sample{u.goroutines, u.files, u.heap, data}, err
}

func (t *trial) dataSize() (size float64) {
	for _, path := range t.operator.ScratchFiles() {
		if info, err := os.Stat(path); err == nil {
			size += float64(info.Size()) / mebibyte
		}
	}
	return size
}

//go:build linux

package chaos

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/test/fleet"
)

var (
	seeds  = flag.Int("seeds", 3, "number of runs")
	first  = flag.Uint64("seed", 1, "seed of the first run; the others follow it")
	arenas = flag.Int("arenas", 1, "runs at once, each with three API servers")
	// A hub may wait for minutes before it finds out that a cluster was restored.
	patience = flag.Duration("patience", 4*time.Minute, "how long the hub gets to catch up")
)

func TestThePromisesHoldUnderFaults(t *testing.T) {
	binary, err := fleet.BuildTideway(t.Context(), t.TempDir())
	require.NoError(t, err)
	queue := make(chan uint64, *seeds)
	for i := range uint64(*seeds) { //nolint:gosec // The value is a small count from a flag.
		queue <- *first + i
	}
	close(queue)
	// Catch signals, so that the cleanups run. Otherwise the servers would outlive this process.
	interrupted, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var running sync.WaitGroup
	for range min(*arenas, *seeds) {
		a := newServerSet(t)
		running.Go(func() {
			for seed := range queue {
				if interrupted.Err() != nil {
					t.Errorf("interrupted before seed %d", seed)
					return
				}
				t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
					r := a.newRun(t, binary, seed, faults)
					if err := r.play(*patience); err != nil {
						t.Error(err)
					}
				})
			}
		})
	}
	running.Wait()
}

// serverSet is a hub cluster and two spokes. Runs reuse these servers, one run at a time.
type serverSet struct {
	hub    *fleet.Cluster
	spokes map[string]*fleet.Cluster
}

func newServerSet(t *testing.T) *serverSet {
	t.Helper()
	dir := t.TempDir()
	hub, hubErr := fleet.StartHubCluster(t.Context(), filepath.Join(dir, "hub"))
	// east has no watch cache, because the cache would hide etcd's compaction from the hub's watches.
	east, eastErr := fleet.StartCluster(t.Context(), filepath.Join(dir, "east"), "watch-cache=false")
	west, westErr := fleet.StartCluster(t.Context(), filepath.Join(dir, "west"))
	for _, cluster := range []*fleet.Cluster{hub, east, west} {
		if cluster != nil {
			t.Cleanup(func() { require.NoError(t, cluster.Stop()) })
		}
	}
	require.NoError(t, errors.Join(hubErr, eastErr, westErr))
	return &serverSet{hub: hub, spokes: map[string]*fleet.Cluster{"east": east, "west": west}}
}

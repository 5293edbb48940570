package mirror

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/spoke"
)

func event(operation spoke.Operation, name, content string) queuedChange {
	return queuedChange{Change: folder.Change{
		Item:      &folder.Item{Type: &spoke.Type{Kind: "Thing"}, Object: &spoke.Object{Name: name, YAML: []byte(content)}},
		Operation: operation,
	}}
}

func TestAWindowClosesAfterSilenceOrAtTheLongestDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := Config{DestinationConfig: DestinationConfig{CommitWindow: 5 * time.Second, MaxDelay: time.Minute}}
		target := newTarget(config, nil, newMetrics(), func() {})
		editThenWait := func(d time.Duration) (closed int) {
			target.mu.Lock()
			target.enqueue(event(spoke.Update, "a", ""))
			target.mu.Unlock()
			time.Sleep(d)
			synctest.Wait()
			target.mu.Lock()
			defer target.mu.Unlock()
			return len(target.queue.closed)
		}

		require.Equal(t, 0, editThenWait(4*time.Second))
		require.Equal(t, 0, editThenWait(4*time.Second), "an edit starts the silence again")
		require.Equal(t, 1, editThenWait(5*time.Second))
		for range 14 {
			require.Equal(t, 1, editThenWait(4*time.Second))
		}
		require.Equal(t, 2, editThenWait(4*time.Second), "a minute after its first edit")
	})
}

// However windows, collapses, failed pushes and lost replies fall, the remote ends with the cluster's state,
// and the queue stays within its budget.
func TestTheQueueDropsNothing(t *testing.T) {
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // Seeded, so that a failure repeats.
		var (
			q               commitQueue
			cluster, remote = map[string]string{}, map[string]string{}
			inFlight        uint64
		)
		push := func() (last uint64) {
			batches, last := q.due()
			for _, b := range batches {
				for _, c := range b.changes {
					remote[c.Object.Name] = string(c.Object.YAML)
					if c.Operation == spoke.Delete {
						delete(remote, c.Object.Name)
					}
				}
			}
			return last
		}
		for step := range 6000 {
			name, operation := fmt.Sprint("object-", r.IntN(300)), spoke.Create
			if _, exists := cluster[name]; exists {
				operation = []spoke.Operation{spoke.Update, spoke.Delete}[r.IntN(2)]
			}
			cluster[name] = strconv.Itoa(step)
			if operation == spoke.Delete {
				delete(cluster, name)
			}
			c := event(operation, name, cluster[name])
			c.author.Username = fmt.Sprint("user-", r.IntN(3))
			if q.windowOf(c.Identity()) != nil && q.windowOf(c.Identity()).changeOrigin != c.changeOrigin {
				q.close(q.windowOf(c.Identity()))
			}
			w := q.add(c, time.Time{})
			switch dice := r.IntN(2000); {
			case dice == 0:
				inFlight = push()
			case dice == 1:
				q.dropClosed(func(c queuedChange) bool { return c.last <= inFlight })
			case dice < 1500:
				q.close(w)
			}
			require.LessOrEqual(t, len(q.closed), maxWaitingCommits)
		}
		for len(q.open) > 0 {
			q.close(q.open[0])
		}
		push()
		require.Equal(t, cluster, remote, "seed %d", seed)
	}
}

func TestShortLivedObjectsDoNotPileUpDuringAnOutage(t *testing.T) {
	var q commitQueue
	for i := range 10 * maxWaitingCommits {
		for _, operation := range []spoke.Operation{spoke.Create, spoke.Delete} {
			q.close(q.add(event(operation, strconv.Itoa(i), ""), time.Time{}))
		}
	}
	require.LessOrEqual(t, q.len(), maxWaitingCommits+1)
}

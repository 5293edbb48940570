package mirror

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/spoke"
)

func TestWindowDeadline(t *testing.T) {
	for why, c := range map[string]struct {
		window commitWindow
		want   time.Time
	}{
		"the quiet period follows the latest change": {commitWindow{openedAt: at(0), changedAt: at(10)}, at(15)},
		"the longest delay cuts the quiet period":    {commitWindow{openedAt: at(0), changedAt: at(58)}, at(60)},
		"listed states do not wait": {
			commitWindow{openedAt: at(0), changedAt: at(10), changeOrigin: changeOrigin{listed: true}}, at(0),
		},
	} {
		require.Equal(t, c.want, c.window.deadline(5*time.Second, time.Minute), why)
	}
}

func TestTwoEventsOfOneObjectBecomeOneChange(t *testing.T) {
	for why, c := range map[string]struct {
		first, second spoke.WatchOperation
		planned       uint64
		// want is empty if no change is left.
		want spoke.WatchOperation
	}{
		"an update of a new object is still a create": {first: spoke.Create, second: spoke.Update, want: spoke.Create},
		"a delete cancels a create":                   {first: spoke.Create, second: spoke.Delete},
		"a create that may be pushed needs a delete":  {first: spoke.Create, second: spoke.Delete, planned: 1, want: spoke.Delete},
		"a recreated object is updated":               {first: spoke.Delete, second: spoke.Create, want: spoke.Update},
		"a delete replaces an update":                 {first: spoke.Update, second: spoke.Delete, want: spoke.Delete},
	} {
		q := commitQueue{planned: c.planned}
		first := changeOf(c.first, "a", "old")
		q.add(first, at(0))
		window := q.add(changeOf(c.second, "a", "new"), at(1))
		require.Equal(t, c.want, window.changes[first.Identity()].Operation, why)
	}
}

func TestCoalescingKeepsAnAuthorOnlyIfThereIsOne(t *testing.T) {
	for why, c := range map[string]struct{ last, want changeOrigin }{
		"one author":  {last: alice, want: alice},
		"two authors": {last: bob, want: unresolved},
	} {
		var q commitQueue
		for i := range maxQueuedWindows + 1 {
			change := changeOf(spoke.Update, "a", strconv.Itoa(i))
			change.changeOrigin = alice
			if i == maxQueuedWindows {
				change.changeOrigin = c.last
			}
			q.close(q.add(change, epoch))
		}
		windows, _ := q.takeDue()
		require.Len(t, windows, 1, why)
		require.True(t, windows[0].coalesced, why)
		require.Equal(t, c.want, windows[0].changeOrigin, why)
	}
}

// In any random order of events, closed windows, failed pushes and lost replies, the remote ends with the cluster's state,
// and the queue stays within its limit.
func TestTheQueueDropsNothing(t *testing.T) {
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // The seed is fixed, so that a failure can be repeated.
		var (
			q               commitQueue
			cluster, remote = map[string]string{}, map[string]string{}
			inFlight        uint64
		)
		push := func() (last uint64) {
			windows, last := q.takeDue()
			for _, window := range windows {
				for _, c := range window.changes {
					remote[c.Object.Name] = c.Object.ResourceVersion
					if c.Operation == spoke.Delete {
						delete(remote, c.Object.Name)
					}
				}
			}
			return last
		}
		for step := range 6000 {
			name := fmt.Sprint("object-", r.IntN(300))
			operation := spoke.Create
			if _, exists := cluster[name]; exists {
				operation = []spoke.WatchOperation{spoke.Update, spoke.Delete}[r.IntN(2)]
			}
			cluster[name] = strconv.Itoa(step)
			if operation == spoke.Delete {
				delete(cluster, name)
			}
			c := changeOf(operation, name, cluster[name])
			c.author.Username = fmt.Sprint("user-", r.IntN(3))
			if other := q.windowOf(c.Identity()); other != nil && other.changeOrigin != c.changeOrigin {
				q.close(other)
			}
			w := q.add(c, time.Time{})
			switch dice := r.IntN(2000); {
			case dice == 0:
				inFlight = push()
			case dice == 1:
				q.dropClosed(func(c queuedChange) bool { return c.lastEvent <= inFlight })
			case dice < 1500:
				q.close(w)
			}
			require.LessOrEqual(t, len(q.closed), maxQueuedWindows)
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
	for i := range 10 * maxQueuedWindows {
		for _, operation := range []spoke.WatchOperation{spoke.Create, spoke.Delete} {
			q.close(q.add(changeOf(operation, strconv.Itoa(i), ""), time.Time{}))
		}
	}
	require.LessOrEqual(t, q.len(), maxQueuedWindows+1)
}

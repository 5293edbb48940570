package spoke

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"tideway.dev/tideway/internal/backoff"
)

// relistDelays gives the time from an interruption to the list that follows it. The delay doubles while interruptions
// keep coming, so that a proxy that cuts every watch costs about one list an hour.
var relistDelays = backoff.Schedule{First: 45 * time.Second, Max: time.Hour}

const (
	// relistJitter spreads the lists of clusters that come back at the same moment. It is not part of relistDelays,
	// because a Schedule adds no jitter to its longest pause.
	relistJitter = 0.25
	// minReplayTime is how long a resumed watch runs even if a list is overdue. The watch delivers each missed change
	// separately, so that each can be attributed to its author. A list would show only the final state.
	minReplayTime = 5 * time.Second
	// maxWatchGap is the longest time between two watches that is not an interruption. No cluster is restored so quickly.
	maxWatchGap = 5 * time.Second
)

// relistTimer schedules a list some time after a stream's watch was interrupted, even though the watch has resumed.
//
// The cluster may have been restored from a backup during the interruption. A restored cluster hands out the
// resourceVersions that it has lost a second time. Once it has passed the stream's resourceVersion, it accepts the resumed
// watch without an error, and only a list shows what the restore has changed.
type relistTimer struct {
	// nextWatchAt is when the next watch starts if nothing goes wrong: at the end of the latest list, or at the timeout
	// of the latest watch.
	nextWatchAt time.Time
	// openingTime is how long the latest watch took to open. The server's timeout may end that much after nextWatchAt.
	openingTime time.Duration
	// dueAt is when the stream has to list. It is zero if no list is scheduled.
	dueAt time.Time
	// isPostponed is true if postpone has set dueAt.
	isPostponed bool
	// lastDueAt is the latest dueAt. Unlike dueAt, it is kept after the list.
	lastDueAt time.Time
	// relistsInARow counts the lists that were scheduled since the stream last went relistDelays.Max without one.
	relistsInARow int
}

// recordList cancels the scheduled list, because the stream has just listed.
func (t *relistTimer) recordList(now time.Time) {
	t.nextWatchAt, t.openingTime = now, 0
	t.dueAt, t.isPostponed = time.Time{}, false
}

// recordHandover notes that the stream has ended its watch in order to open another at once, which is no interruption.
func (t *relistTimer) recordHandover(now time.Time) {
	t.nextWatchAt, t.openingTime = now, 0
}

// postpone schedules a list for a late time, unless a list is scheduled already. If wanted is false, it withdraws such a list, so
// that startWatch schedules an early one.
func (t *relistTimer) postpone(wanted bool, until time.Time) {
	switch {
	case wanted && t.dueAt.IsZero():
		t.dueAt, t.isPostponed = until, true
	case !wanted && t.isPostponed:
		t.dueAt, t.isPostponed = time.Time{}, false
	}
}

// wasInterrupted reports whether a watch that starts now follows an interruption: the previous watch has ended before its
// timeout, or more than maxWatchGap has passed since the previous list or watch should have ended.
func (t *relistTimer) wasInterrupted(now time.Time) bool {
	return now.Before(t.nextWatchAt) || now.After(t.nextWatchAt.Add(t.openingTime+maxWatchGap))
}

// isDue reports whether a list is scheduled and its time has come.
func (t *relistTimer) isDue(now time.Time) bool { return !t.dueAt.IsZero() && !now.Before(t.dueAt) }

// startWatch records that a watch starts now, and schedules a list if the watch follows an interruption.
// It returns the timeout for the watch, shortened if necessary so that the watch ends just after the list becomes due.
func (t *relistTimer) startWatch(now time.Time, interrupted bool, timeout time.Duration) time.Duration {
	if interrupted && t.dueAt.IsZero() {
		if now.Sub(t.lastDueAt) > relistDelays.Max {
			t.relistsInARow = 0
		}
		t.relistsInARow++
		t.dueAt = now.Add(wait.Jitter(relistDelays.After(t.relistsInARow), relistJitter))
		t.lastDueAt = t.dueAt
	}
	if !t.dueAt.IsZero() {
		// The API server takes a timeout in whole seconds, so round up.
		untilDue := max(t.dueAt.Sub(now), minReplayTime)
		timeout = min(timeout, untilDue.Truncate(time.Second)+time.Second)
	}
	t.nextWatchAt = now.Add(timeout)
	return timeout
}

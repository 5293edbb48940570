package spoke

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const usualWatchTimeout = 7 * time.Minute

// countRelists simulates a stream for a span of time, and counts its scheduled lists. Each watch lasts until its
// timeout, or is cut after cutAfter if that comes first.
func countRelists(span, cutAfter time.Duration) int {
	var timer relistTimer
	now := time.Now()
	end := now.Add(span)
	timer.recordList(now)
	relists := 0
	for now.Before(end) {
		if timer.isDue(now) && !timer.wasInterrupted(now) {
			timer.recordList(now)
			relists++
		}
		timeout := timer.startWatch(now, timer.wasInterrupted(now), usualWatchTimeout)
		now = now.Add(min(timeout, cutAfter))
	}
	return relists
}

func TestOnlyAnInterruptedWatchIsFollowedByAList(t *testing.T) {
	require.Zero(t, countRelists(24*time.Hour, time.Hour))
	require.Equal(t, 1, countRelists(150*time.Second, 30*time.Second))
	require.InDelta(t, 25, countRelists(24*time.Hour, time.Minute), 5, "a proxy that cuts every watch costs about a list an hour")
}

func TestTheRelistDelayDoublesUpToAnHourAndResetsAfterAQuietHour(t *testing.T) {
	var timer relistTimer
	now := time.Now()
	requireDelay := func(seconds time.Duration) {
		t.Helper()
		timer.startWatch(now, true, usualWatchTimeout)
		delay := timer.dueAt.Sub(now)
		require.GreaterOrEqual(t, delay, seconds*time.Second)
		require.LessOrEqual(t, delay, seconds*time.Second*5/4)
		now = timer.dueAt
		timer.recordList(now)
	}
	for _, delay := range []time.Duration{45, 90, 180, 360, 720, 1440, 2880, 3600, 3600} {
		requireDelay(delay)
	}
	now = now.Add(time.Hour + time.Second)
	requireDelay(45)
}

func TestAResumedWatchReplaysBeforeAnOverdueList(t *testing.T) {
	var timer relistTimer
	now := time.Now()
	timer.startWatch(now, true, usualWatchTimeout)
	require.Equal(t, minReplayTime+time.Second, timer.startWatch(now.Add(time.Hour), true, usualWatchTimeout))
}

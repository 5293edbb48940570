package spoke

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// listsIn counts those of a stream whose watches last as long as they were asked to, or are cut after a time.
func listsIn(span, cutAfter time.Duration) (lists int) {
	var d relistTimer
	now := time.Now()
	d.listed(now)
	for end := now.Add(span); now.Before(end); {
		if d.isDue(now) && !d.broken(now) {
			d.listed(now)
			lists++
		}
		now = now.Add(min(d.watching(now, d.broken(now), 7*time.Minute), cutAfter))
	}
	return lists
}

func TestOnlyABrokenWatchIsCheckedByAList(t *testing.T) {
	require.Zero(t, listsIn(24*time.Hour, time.Hour))
	require.Equal(t, 1, listsIn(150*time.Second, 30*time.Second))
	require.InDelta(t, 25, listsIn(24*time.Hour, time.Minute), 5, "a proxy that cuts every watch costs about a list an hour")
}

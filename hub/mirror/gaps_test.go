package mirror

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/commitmsg"
	"tideway.dev/tideway/spoke"
)

func TestAGapIsNamedByTheNextCommitAndMakesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		require.Empty(t, m.config.Gaps.Gaps(), "the first snapshot follows no gap")
		from := time.Now()
		m.handler.StateChanged(spoke.StreamState{Errors: map[string]error{"": errors.New("refused")}})
		m.wait(time.Minute)
		require.Nil(t, m.config.Gaps.Gaps()[0].To)
		m.handler.StateChanged(spoke.StreamState{Live: shop})
		require.Zero(t, m.push())
		want := []commitmsg.Gap{{From: from, To: from.Add(time.Minute), Reason: "WatchInterrupted"}}
		require.Equal(t, want, m.config.Gaps.uncommitted(time.Now()))

		m.handler.Changed(spoke.Update, configMap("a", "second"))
		m.wait(5 * time.Second)
		require.Equal(t, 1, m.push())
		require.Equal(t, m.status().LastCommit, m.config.Gaps.Gaps()[0].Commit)
		require.Empty(t, m.config.Gaps.uncommitted(time.Now()))
	})
}

func TestTheChangesThatAStoppedMirrorDropsLieInAGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		m.wait(time.Minute)
		changed := time.Now()
		m.handler.Changed(spoke.Update, configMap("a", "second"))
		m.wait(time.Minute)
		m.target.noteDroppedChanges()
		require.Equal(t, changed, m.config.Gaps.openSince())
	})
}

func TestAGapLogLosesNoGapThatACommitHasYetToName(t *testing.T) {
	log := NewGapLog(nil)
	for i := range 3 * maxGaps {
		log.Open(at(float64(10*i)), v1alpha1.GapHubStopped)
		log.close(at(float64(10*i + 1)))
	}
	gaps := log.uncommitted(at(1000))
	require.Len(t, gaps, maxGaps)
	require.Equal(t, at(0), gaps[0].From)

	log.Open(at(575), v1alpha1.GapNotMirroring)
	require.Len(t, log.Gaps(), maxGaps-1, "a gap takes in the gaps that it covers")
	require.Equal(t, at(575), log.openSince())
}

package backoff

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestPausesDoubleUpToTheLimit(t *testing.T) {
	schedule := Schedule{First: time.Second, Max: 5 * time.Second}
	for attempts, want := range map[int]time.Duration{
		0: time.Second, 1: time.Second, 2: 2 * time.Second, 3: 4 * time.Second, 4: 5 * time.Second, math.MaxInt: 5 * time.Second,
	} {
		assert.Equal(t, want, schedule.After(attempts), "after %d attempts", attempts)
	}
}

func TestJitterStaysWithinItsFractionAndTheLimit(t *testing.T) {
	schedule := Schedule{First: time.Second, Max: 2 * time.Second, Jitter: 0.5}
	for range 100 {
		assert.GreaterOrEqual(t, schedule.After(1), time.Second)
		assert.LessOrEqual(t, schedule.After(1), 1500*time.Millisecond)
		assert.Equal(t, 2*time.Second, schedule.After(2))
	}
}

func TestTwoNudgesCutOneSleepShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, nudge := time.Now(), NewNudge()
		nudge.Send()
		nudge.Send()
		Sleep(t.Context(), time.Hour, nudge)
		assert.Zero(t, time.Since(start))
		Sleep(t.Context(), time.Hour, nudge)
		assert.Equal(t, time.Hour, time.Since(start))
	})
}

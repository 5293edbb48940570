package release

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/problem"
)

func TestAWeakCacheKeepsAValueOnlyWhileItIsHeld(t *testing.T) {
	var cache weakCache[lazyValue[int]]
	created := 0
	get := func(name string) *lazyValue[int] {
		return cache.get(keyOf(cacheKey{}, name), func() *lazyValue[int] {
			created++
			return newLazyValue[int]()
		})
	}
	held := get("held")
	get("dropped")
	runtime.GC()
	require.Same(t, held, get("held"))
	get("dropped")
	require.Equal(t, 3, created)
}

func TestWhichResultsALazyValueKeeps(t *testing.T) {
	overLimit := problem.New(v1alpha1.LimitExceededReason, "too slow")
	for why, c := range map[string]struct {
		err      error
		later    time.Duration
		computed int
	}{
		"a value is kept for good":          {later: time.Hour, computed: 1},
		"a plain failure is tried again":    {err: errors.New("down"), computed: 2},
		"a failed download is tried again":  {err: problem.New(v1alpha1.FetchFailedReason, "down"), computed: 2},
		"a runaway module is not run again": {err: overLimit, later: limitErrorTTL - time.Second, computed: 1},
		"a runaway module gets another try": {err: overLimit, later: limitErrorTTL, computed: 2},
	} {
		t.Run(why, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				lazy := newLazyValue[int]()
				computed := 0
				for range 2 {
					value, err := lazy.get(t.Context(), func() (*int, error) {
						computed++
						return new(7), c.err
					})
					require.Equal(t, c.err, err)
					require.Equal(t, c.err == nil, value != nil)
					time.Sleep(c.later)
				}
				require.Equal(t, c.computed, computed)
			})
		})
	}
}

func TestCallersWaitForOneComputationButMayGiveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lazy := newLazyValue[string]()
		go func() {
			_, _ = lazy.get(t.Context(), func() (*string, error) {
				time.Sleep(time.Minute)
				return new("first"), nil
			})
		}()
		synctest.Wait()
		second := func() (*string, error) { return new("second"), nil }

		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := lazy.get(impatient, second)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		value, err := lazy.get(t.Context(), second)
		require.NoError(t, err)
		require.Equal(t, "first", *value)
	})
}

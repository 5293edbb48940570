package job

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var shop = client.ObjectKey{Name: "shop"}

// countRuns reports how many jobs the object has had, by adding one to the state that it inherits.
func countRuns(ctx context.Context, before int, report func(int)) {
	report(before + 1)
	<-ctx.Done()
}

func TestWhenAJobIsReplaced(t *testing.T) {
	nothing := func(*Pool[string, int], client.ObjectKey) {}
	for why, c := range map[string]struct {
		between func(*Pool[string, int], client.ObjectKey)
		inputs  string
		// wantState and wantReported are what the second Ensure returns, and wantLater is the state once all has settled.
		wantState    int
		wantReported bool
		wantLater    int
	}{
		"the same inputs keep the job":                 {nothing, "first", 1, true, 1},
		"new inputs start a job from the last state":   {nothing, "second", 1, false, 2},
		"a paused job starts again from its own state": {(*Pool[string, int]).Pause, "first", 1, false, 2},
		"a forgotten job leaves no state":              {(*Pool[string, int]).Forget, "first", 0, false, 1},
	} {
		t.Run(why, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pool := NewPool[string, int](func(client.ObjectKey) {})
				pool.Ensure(t.Context(), shop, "first", countRuns)
				synctest.Wait()

				c.between(pool, shop)
				state, reported := pool.Ensure(t.Context(), shop, c.inputs, countRuns)
				require.Equal(t, c.wantState, state)
				require.Equal(t, c.wantReported, reported)

				synctest.Wait()
				state, reported = pool.Ensure(t.Context(), shop, c.inputs, countRuns)
				require.Equal(t, c.wantLater, state)
				require.True(t, reported)
			})
		})
	}
}

func TestAReplacedJobDelaysOnlyItsSuccessorAndCannotReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		woken := make(chan client.ObjectKey, 10)
		pool := NewPool[string, int](func(name client.ObjectKey) { woken <- name })
		finish := make(chan struct{})
		pool.Ensure(t.Context(), shop, "first", func(_ context.Context, _ int, report func(int)) {
			<-finish
			report(100)
		})
		pool.Ensure(t.Context(), shop, "second", countRuns)
		other := client.ObjectKey{Name: "other"}
		pool.Ensure(t.Context(), other, "first", countRuns)
		synctest.Wait()
		require.Len(t, woken, 1)
		require.Equal(t, other, <-woken)

		close(finish)
		synctest.Wait()
		require.Len(t, woken, 1)
		state, _ := pool.Ensure(t.Context(), shop, "second", countRuns)
		require.Equal(t, 1, state)
	})
}

func TestAJobThatHasFinishedIsNotRunAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool[string, int](func(client.ObjectKey) {})
		runs := 0
		for range 2 {
			pool.Ensure(t.Context(), shop, "first", func(context.Context, int, func(int)) { runs++ })
			synctest.Wait()
		}
		require.Equal(t, 1, runs)
	})
}

func TestALaterJobWaitsForAForgottenOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool[string, int](func(client.ObjectKey) {})
		finish := make(chan struct{})
		pool.Ensure(t.Context(), shop, "first", func(context.Context, int, func(int)) { <-finish })
		pool.Forget(shop)
		reported := func() bool {
			pool.Ensure(t.Context(), shop, "first", countRuns)
			synctest.Wait()
			_, reported := pool.Ensure(t.Context(), shop, "first", countRuns)
			return reported
		}
		require.False(t, reported())
		close(finish)
		require.True(t, reported())

		pool.Forget(shop)
		synctest.Wait()
		require.Empty(t, pool.jobs)
	})
}

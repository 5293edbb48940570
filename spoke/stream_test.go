package spoke

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestAStreamRecoversFromACutWatch(t *testing.T) {
	for _, c := range []struct {
		name    string
		fault   func(*fakeAPI)
		wait    time.Duration
		lists   int
		history []string
	}{
		{
			name: "the watch resumes without a list", fault: func(*fakeAPI) {}, wait: 40 * time.Second,
			lists: 1, history: []string{"live"},
		},
		{
			name: "one list follows later, during which the stream stays live", fault: func(*fakeAPI) {}, wait: time.Hour,
			lists: 2, history: []string{"live"},
		},
		{
			name: "an expired resourceVersion needs a list, but is no failure", fault: func(f *fakeAPI) { f.expireNextWatch = true },
			wait: 2 * time.Second, lists: 2, history: []string{"live", "pending", "live"},
		},
		{
			name: "a cluster that has gone back in time is listed at once", fault: func(f *fakeAPI) { f.version = 50 },
			wait: 2 * time.Second, lists: 2, history: []string{"live", "pending", "live"},
		},
		{
			name: "a revoked permission blocks the stream", fault: func(f *fakeAPI) { f.forbidden = []string{"a"} },
			wait: time.Minute, lists: 1, history: []string{"live", "blocked"},
		},
		{
			name: "nothing is read from another cluster at the same address", fault: func(f *fakeAPI) { f.uid = "west-uid" },
			wait: time.Hour, lists: 1, history: []string{"live", "blocked"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				api := &fakeAPI{uid: fakeClusterID, version: 100}
				_, handler := subscribeToFake(t, api, Only("a"))
				api.cutWatches(func() { c.fault(api) })
				time.Sleep(c.wait)
				require.Len(t, api.listed(), c.lists)
				require.Equal(t, c.history, handler.history())
			})
		})
	}
}

func TestAWatchThatTakesLongToOpenIsFollowedByAList(t *testing.T) {
	for delay, lists := range map[time.Duration]int{time.Second: 1, maxWatchGap + time.Second: 2} {
		synctest.Test(t, func(t *testing.T) {
			api := &fakeAPI{uid: fakeClusterID, version: 100, watchDelay: delay}
			_, handler := subscribeToFake(t, api, Only("a"))
			time.Sleep(90 * time.Second)
			require.Len(t, api.listed(), lists, delay)
			require.Equal(t, Only("a"), handler.lastState().Live)
		})
	}
}

func TestAWatchThatNeverOpensBlocksItsStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, handler := subscribeToFake(t, &fakeAPI{uid: fakeClusterID, version: 100, watchDelay: 24 * time.Hour}, Only("a"))
		time.Sleep(requestTimeout)
		require.Equal(t, []string{"blocked"}, handler.history())
	})
}

func TestAWatchThatABusyServerEndsIsResumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &fakeAPI{uid: fakeClusterID, version: 100}
		_, handler := subscribeToFake(t, api, Only("a"))
		_, err := io.WriteString(api.firstWatch(), `{"type": "ERROR", "object": {"code": 429, "reason": "TooManyRequests", "message": "busy"}}`)
		require.NoError(t, err)
		time.Sleep(10 * time.Second)
		require.Equal(t, []string{"live", "blocked", "live"}, handler.history())
		require.Len(t, api.listed(), 1)
	})
}

func TestAWatchResumesAfterAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &fakeAPI{uid: fakeClusterID, version: 100}
		_, handler := subscribeToFake(t, api, Only("a"))
		api.cutWatches(func() { api.down = true })
		time.Sleep(10 * time.Minute)
		require.False(t, apierrors.IsForbidden(handler.lastState().Errors["a"]))

		api.change(func() { api.down = false })
		time.Sleep(35 * time.Second)
		require.Equal(t, []string{"live", "blocked", "live"}, handler.history())
		require.Len(t, api.listed(), 1)
	})
}

func TestAForbiddenClusterWideStreamFallsBackToNamespacesAndReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &fakeAPI{uid: fakeClusterID, version: 100, forbidden: []string{clusterWide, "b"}}
		_, handler := subscribeToFake(t, api, Scope{All: true, Names: sets.New("a", "b")})
		state := handler.lastState()
		require.Equal(t, Only("a"), state.Live)
		require.Len(t, state.Errors, 2)
		for _, namespace := range []string{clusterWide, "b"} {
			require.True(t, apierrors.IsForbidden(state.Errors[namespace]), namespace)
		}

		api.change(func() { api.forbidden = nil })
		time.Sleep(time.Minute)
		require.True(t, handler.lastState().Live.All)
		require.Empty(t, handler.lastState().Errors)
	})
}

func TestANamespaceThatIsAddedToAClusterWideStreamIsListedAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &fakeAPI{uid: fakeClusterID, version: 100}
		subscription, handler := subscribeToFake(t, api, Only("a", "b", "c", "d", "e"))
		wider := Only("a", "b", "c", "d", "e", "f")
		subscription.SetScope(wider)
		synctest.Wait()
		require.Equal(t, []string{clusterWide, "f"}, api.listed())
		require.Equal(t, wider, handler.lastState().Live)
		require.Len(t, handler.objects, 2)
	})
}

func TestRecoveryFrom(t *testing.T) {
	resource := configMaps.GroupResource()
	for _, c := range []struct {
		name string
		err  error
		want watchRecovery
	}{
		{"compacted history needs a list", apierrors.NewResourceExpired("too old"), recoverByRelist},
		{"changes may be missed while the type is forbidden", apierrors.NewForbidden(resource, "", errors.New("no")), recoverByRestart},
		{"a removed type may come back with other objects", apierrors.NewNotFound(resource, ""), recoverByRestart},
		{"a rotated credential is no failure", fmt.Errorf("get: %w", context.Canceled), recoverOnNewConnection},
		{"an overloaded server keeps its history", apierrors.NewTooManyRequests("busy", 1), recoverByRetry},
		{"a server without watches is polled", apierrors.NewMethodNotSupported(resource, "watch"), recoverByPolling},
		{"a timeout is an outage", context.DeadlineExceeded, recoverByRetry},
	} {
		t.Run(c.name, func(t *testing.T) { require.Equal(t, c.want, recoveryFrom(c.err)) })
	}
}

func TestAccessChecksBecomeRareUnlessASubscriberIsBlocked(t *testing.T) {
	require.Less(t, accessCheckPause(2, false), 2*time.Second)
	require.Equal(t, 5*time.Minute, accessCheckPause(3, false))
	require.Equal(t, 30*time.Second, accessCheckPause(100, true))
}

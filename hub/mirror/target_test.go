package mirror

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/mirror/attribution"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/spoke"
)

func TestAWindowClosesAfterAQuietPeriodOrAtTheLongestDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		commitsAfterEditAnd := func(d time.Duration) int {
			m.handler.Changed(spoke.Update, configMap("a", "t"+time.Now().Format("150405")))
			m.wait(d)
			return m.push()
		}

		require.Zero(t, commitsAfterEditAnd(4*time.Second))
		require.Zero(t, commitsAfterEditAnd(4*time.Second), "an edit starts the quiet period again")
		require.Equal(t, 1, commitsAfterEditAnd(5*time.Second))
		for range 14 {
			require.Zero(t, commitsAfterEditAnd(4*time.Second))
		}
		require.Equal(t, 1, commitsAfterEditAnd(4*time.Second), "a minute after the window's first edit")
	})
}

func TestAChangeStaysPendingUntilTheRemoteHasAcceptedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		seen := time.Now()
		m.handler.Changed(spoke.Create, configMap("b", "new"))
		m.wait(5 * time.Second)
		m.writer.Failed(errors.New("the host is down"))

		status := m.status()
		require.Equal(t, v1alpha1.PushFailedReason, status.Failure.Reason)
		require.Equal(t, 1, status.Pending)
		require.Equal(t, seen, status.PendingSince)

		m.wait(10 * time.Second)
		require.Equal(t, 1, m.push())
		status = m.status()
		require.Nil(t, status.Failure)
		require.Zero(t, status.Pending)
		require.Equal(t, 2, status.Objects)
		require.Equal(t, 15*time.Second, status.LastDelay)
	})
}

func TestAPushWhoseReplyWasLostIsNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		for _, value := range []string{"second", "third"} {
			m.handler.Changed(spoke.Update, configMap("a", value))
			m.wait(5 * time.Second)
		}
		require.NoError(t, m.writer.Plan(m.branch))
		m.writer.Failed(errors.New("the connection was reset"))

		require.Zero(t, m.push())
		require.Contains(t, m.fileOfA(), "third")
		require.Zero(t, m.status().Pending)
	})
}

func TestADeleteIsInferredOnlyWhereTheWatchIsLive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		m.handler.StateChanged(spoke.StreamState{Pending: true})
		m.handler.Listed(shop, nil, "2")
		m.wait(resyncDelay)
		require.Zero(t, m.push())
		require.NotEmpty(t, m.fileOfA())

		m.handler.StateChanged(spoke.StreamState{Live: shop})
		require.Equal(t, 1, m.push())
		require.Empty(t, m.fileOfA())
	})
}

func TestAnEmptiedClusterWithAnUnconfirmedIDDoesNotEmptyASmallFolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		m.reconfigure(func(c *Config) { c.IDConfirmed = false })
		m.handler.Listed(shop, nil, "2")
		m.wait(resyncDelay)
		require.Zero(t, m.push())
		require.NotEmpty(t, m.fileOfA())
		require.Equal(t, 1, m.status().PendingPrune.Documents)
	})
}

func TestAQueuedChangeIsCommittedBeforeALaterList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		m.handler.Changed(spoke.Update, configMap("a", "seen"))
		m.handler.Listed(shop, []*spoke.Object{configMap("a", "listed")}, "2")
		require.Equal(t, 2, m.push())
		require.Contains(t, m.fileOfA(), "listed")
	})
}

func TestTighteningPolicyDropsQueuedAndUnattributedChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		m.handler.Changed(spoke.Create, configMap("queued", "x"))
		m.reconfigure(func(c *Config) { c.Audit = attribution.NewAuditRoutes(time.Hour, true, func(string) {}).Get("east") })
		m.handler.Changed(spoke.Create, configMap("unattributed", "x"))
		require.Equal(t, 2, m.status().Pending)

		m.reconfigure(func(c *Config) { c.View = policy.View{} })
		require.Zero(t, m.status().Pending)
		m.wait(time.Minute)
		require.Zero(t, m.push())
	})
}

func TestAChangeWaitsForItsAuthorUntilTheGraceEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		m.reconfigure(func(c *Config) {
			c.Audit = attribution.NewAuditRoutes(3*time.Second, true, func(string) {}).Get("east")
			c.CommitWindow = 0
		})
		m.handler.Changed(spoke.Update, configMap("a", "second"))
		m.wait(2900 * time.Millisecond)
		require.Zero(t, m.push())
		m.wait(200 * time.Millisecond)
		require.Equal(t, 1, m.push())
	})
}

// newRequest returns a request that is clearly younger than the mirror, so that the branch's history is not searched.
func newRequest(m *testMirror, name string, delay time.Duration) RequestSpec {
	m.wait(clockMargin)
	return RequestSpec{Name: name, UID: types.UID(name), Message: name, Created: time.Now(), Delay: delay}
}

func TestRequestsAreServedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		first := newRequest(m, "first", 30*time.Second)
		second := RequestSpec{Name: "second", UID: "second", Created: time.Now()}
		m.outcomes(first, second)
		m.handler.Changed(spoke.Update, configMap("a", "second"))

		m.wait(29 * time.Second)
		require.Zero(t, m.push(), "the delay keeps the window open beyond its quiet period")
		require.False(t, m.outcomes(first, second)[1].Finished())

		m.wait(time.Second)
		require.Equal(t, 1, m.push())
		outcomes := m.outcomes(first, second)
		require.Equal(t, v1alpha1.CommittedReason, outcomes[0].Reason)
		require.Equal(t, m.branch.Head().String(), outcomes[0].SHA)
		require.Equal(t, v1alpha1.NoWindowInGraceReason, outcomes[1].Reason)
	})
}

func TestAPausedMirrorDoesNotEndARequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		request := newRequest(m, "request", 0)
		m.outcomes(request)
		m.reconfigure(func(c *Config) { c.Paused = true })
		m.wait(time.Minute)
		outcome := m.outcomes(request)[0]
		require.False(t, outcome.Finished())
		require.True(t, outcome.Paused)

		m.handler.Changed(spoke.Update, configMap("a", "second"))
		m.reconfigure(func(c *Config) { c.Paused = false })
		require.Equal(t, 1, m.push())
		require.Equal(t, v1alpha1.CommittedReason, m.outcomes(request)[0].Reason)
	})
}

func TestARequestFailsIfPolicyDropsItsClosedWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		request := newRequest(m, "request", 0)
		m.handler.Changed(spoke.Update, configMap("a", "second"))
		m.outcomes(request)
		m.wait(watchLag)
		require.True(t, m.outcomes(request)[0].WindowClosed)

		m.reconfigure(func(c *Config) { c.View = policy.View{} })
		require.Equal(t, v1alpha1.FinalizeFailedReason, m.outcomes(request)[0].Reason)
	})
}

func TestARequestThatMayBeOlderThanTheMirrorWaitsForTheHistory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		request := RequestSpec{Name: "old", UID: "old", Created: time.Now()}
		m.outcomes(request)
		m.wait(time.Minute)
		require.False(t, m.outcomes(request)[0].Finished())

		notified := false
		s := m.target.lock()
		s.notify = func() { notified = true }
		m.target.unlock()
		m.push()
		require.True(t, notified)
		require.Equal(t, v1alpha1.NoWindowInGraceReason, m.outcomes(request)[0].Reason)
	})
}

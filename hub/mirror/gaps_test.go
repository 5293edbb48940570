package mirror

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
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

func TestAGapLastsWhileARuleLacksTheLabelsOfNamespaces(t *testing.T) {
	for name, lose := range map[string]func(*testMirror){
		"after a new connection":   func(m *testMirror) { m.reconfigure(func(c *Config) { c.Cluster, c.View = nil, policy.View{} }) },
		"after a change of a rule": func(*testMirror) {},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := newTestMirror(t)
				from, cluster := time.Now(), m.config.Cluster
				lose(m)
				m.reconfigure(func(c *Config) { c.Cluster, c.View, c.LacksLabels = cluster, policy.View{}, true })
				m.wait(time.Minute)
				require.Equal(t, from, m.config.Gaps.openSince())

				m.reconfigure(func(c *Config) { c.View, c.LacksLabels = viewOf(), false })
				m.wait(time.Minute)
				m.handler.StateChanged(spoke.StreamState{Live: shop})
				require.Equal(t, from.Add(2*time.Minute), m.config.Gaps.Gaps()[0].To.Time)
			})
		})
	}
}

func TestATypeThatIsForbiddenAtFirstGetsItsGapOnceItIsAllowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		from := time.Now()
		m.reconfigure(func(c *Config) { c.Cluster = nil })
		m.reconfigure(func(c *Config) { c.Cluster = &spoke.Cluster{} })
		forbidden := apierrors.NewForbidden(configMaps.GroupResource(), "", errors.New("no role"))
		m.handler.StateChanged(spoke.StreamState{Errors: map[string]error{"shop": forbidden}})
		m.wait(time.Minute)
		m.push()
		require.Zero(t, m.config.Gaps.openSince(), "the type may never be allowed")

		m.handler.StateChanged(spoke.StreamState{Live: shop})
		gaps := m.config.Gaps.Gaps()
		last := gaps[len(gaps)-1]
		require.Equal(t, from, last.From.Time)
		require.Equal(t, from.Add(time.Minute), last.To.Time)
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

func TestASuspendedRuleGetsItsGapWhenItResumes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		m.reconfigure(func(c *Config) { c.Rules = []string{"WatchRule main"} })
		m.wait(time.Minute)
		dropped := time.Now()
		m.handler.Changed(spoke.Create, configMap("b", "new"))
		m.wait(time.Second)
		m.reconfigure(func(c *Config) {
			c.View, c.Rules, c.Omitted = policy.View{}, nil, map[string]time.Time{"WatchRule main": {}}
		})
		m.wait(time.Hour)
		require.Empty(t, m.config.Gaps.Gaps(), "the rule may never resume")

		m.reconfigure(func(c *Config) { c.View, c.Omitted = viewOf(), nil })
		m.wait(time.Second)
		m.handler.StateChanged(spoke.StreamState{Live: shop})
		require.Equal(t, []commitmsg.Gap{{From: dropped, To: time.Now(), Reason: "NotMirroring"}}, m.config.Gaps.uncommitted(time.Now()))
	})
}

func TestARuleThatHasNeverBeenAllowedLeavesNoGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		m.reconfigure(func(c *Config) { c.Omitted = map[string]time.Time{"WatchRule new": time.Now()} })
		m.wait(time.Hour)
		m.reconfigure(func(c *Config) { c.Omitted = nil })
		require.Empty(t, m.config.Gaps.Gaps())
	})
}

func TestAnAPIGroupThatIsDownAtFirstGetsItsGapOnceItAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		from := time.Now()
		m.reconfigure(func(c *Config) { c.Cluster = nil })
		m.wait(time.Minute)
		m.reconfigure(func(c *Config) {
			c.Cluster, c.Omitted = &spoke.Cluster{}, map[string]time.Time{"API group example.com": {}}
		})
		m.handler.StateChanged(spoke.StreamState{Live: shop})
		m.wait(time.Hour)
		require.Zero(t, m.config.Gaps.openSince())

		m.reconfigure(func(c *Config) { c.Omitted = nil })
		want := []commitmsg.Gap{
			{From: from, To: from.Add(time.Minute), Reason: "NotMirroring"}, {From: from.Add(time.Minute), To: time.Now(), Reason: "NotMirroring"},
		}
		require.Equal(t, want, m.config.Gaps.uncommitted(time.Now()))
	})
}

func TestChangesThatCollapseLieInAGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newTestMirror(t)
		from := time.Now()
		for range maxQueuedWindows/2 + 1 {
			m.handler.Changed(spoke.Create, configMap("brief", "x"))
			m.handler.Changed(spoke.Delete, configMap("brief", "x"))
			m.wait(time.Second)
		}
		want := []commitmsg.Gap{{From: from, To: time.Now().Add(-time.Second), Reason: "Coalesced"}}
		require.Equal(t, want, m.config.Gaps.uncommitted(time.Now()))
	})
}

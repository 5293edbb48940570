package fanout_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/intstr"

	"tideway.dev/tideway/api/v1alpha1"
)

var seeds = flag.Uint64("seeds", 12, "how many random fleets the property test tries for each kind")

// sampleSlack is by how much a soak may fall short in truth, because a child checks its health only every few seconds.
const sampleSlack = 6 * time.Second

// checker checks each change of a child against what has really happened on the clusters. It reads no progress from the
// status, and shares no code with the rollout.
type checker struct {
	*simulation
	random *rand.Rand
	waves  []v1alpha1.Wave
	policy v1alpha1.FailurePolicy
	// home is the wave of each cluster, whose label may be lost for a while.
	home map[*spoke]string

	// since is when a wave began to run a revision in good health under the hub's eyes, and soaked is true once that has
	// lasted for the wave's soak time. Both are keyed by "wave revision".
	since  map[string]time.Time
	soaked map[string]bool
	// approved is keyed likewise, and rejected by the revision.
	approved, rejected map[string]bool
	// brokenUntil keeps a break long enough for a child to see it.
	brokenUntil     time.Time
	published       int
	moves, reverses uint64
}

func newChecker(t *testing.T, kind string, seed uint64) *checker {
	t.Helper()
	c := &checker{
		random: rand.New(rand.NewPCG(seed, 0)), //nolint:gosec // A failing seed has to be repeatable.
		home:   map[*spoke]string{}, soaked: map[string]bool{}, approved: map[string]bool{}, rejected: map[string]bool{}, published: 1,
	}
	var clusters []string
	for i := range 2 + c.random.IntN(2) {
		wave := testWave(fmt.Sprint("w", i), []v1alpha1.Period{"", "", "10s"}[c.random.IntN(3)])
		wave.MaxConcurrent = new(intstr.FromInt(1 + c.random.IntN(2)))
		wave.RequireApproval = c.random.IntN(4) == 0
		c.waves = append(c.waves, wave)
		for j := range 1 + c.random.IntN(3) {
			clusters = append(clusters, fmt.Sprintf("c%d%d=%s", j, i, wave.Name))
		}
	}
	slices.Sort(clusters)
	c.simulation = newSimulation(t, kind, c.waves, clusters...)
	for _, s := range c.spokes {
		c.home[s] = s.wave
	}
	c.policy = []v1alpha1.FailurePolicy{v1alpha1.FailurePolicyHalt, v1alpha1.FailurePolicyRollback}[c.random.IntN(2)]
	c.setFailurePolicy(c.policy)
	return c
}

func (c *checker) approveAll() {
	for _, wave := range c.status().Waves {
		if key := wave.Name + " " + wave.AwaitingApproval; !c.approved[key] {
			c.approved[key] = true
			c.record(v1alpha1.ActionApprove, wave.Name, wave.AwaitingApproval)
		}
	}
}

// disturb may publish, rewind, approve or reject a revision, break something, drop a label, stop the hub, or heal the fleet.
func (c *checker) disturb() {
	s := c.spokes[c.random.IntN(len(c.spokes))]
	switch roll := c.random.IntN(120); {
	case roll < 4:
		c.published++
		c.latest.Store(int64(c.published))
		c.bad[c.published] = roll == 0
	case roll == 4:
		c.latest.Store(max(c.latest.Load()-1, 1))
	case roll == 5:
		c.setPassword(c.password + 1)
	case roll == 6 && s.given.ID != "":
		c.rejected[string(s.given.ID)] = true
		c.record(v1alpha1.ActionReject, "", string(s.given.ID))
	case roll == 7:
		s.down = true
	case roll == 8:
		s.broken, c.brokenUntil = true, time.Now().Add(2*sampleSlack)
	case roll == 9:
		s.wave = ""
	case roll == 10:
		c.killHub()
	case roll < 15:
		c.losesStatus = true
	case roll < 35:
		c.approveAll()
	case roll < 55 && time.Now().After(c.brokenUntil):
		c.heal()
	}
}

func (c *checker) heal() {
	for _, s := range c.spokes {
		s.down, s.broken, s.wave = false, false, c.home[s]
	}
	if c.reconcile == nil {
		c.startHub()
	}
}

// watchSoaks updates since and soaked.
func (c *checker) watchSoaks() {
	running := map[string]time.Time{}
	for _, wave := range c.waves {
		var ids []v1alpha1.RevisionID
		healthy := c.reconcile != nil
		for _, child := range c.children() {
			if s := c.spokeOf(child); s.wave == wave.Name {
				ids = append(ids, s.given.ID)
				healthy = healthy && !s.down && !s.broken && !c.bad[s.running.version] && s.running == c.contentOf(child)
			}
		}
		if len(slices.Compact(ids)) == 1 && healthy {
			key := wave.Name + " " + string(ids[0])
			running[key] = cmp.Or(c.since[key], time.Now())
			c.soaked[key] = c.soaked[key] || time.Since(running[key]) >= wave.Soak.Duration()-sampleSlack
		}
	}
	c.since = running
}

// checkMoves checks every child that the last decision has given another revision.
func (c *checker) checkMoves() {
	started := map[string]int{}
	for _, child := range c.children() {
		s, given := c.spokeOf(child), *child.GetRevision()
		before := s.given
		s.given = given
		if given.ID == before.ID {
			continue
		}
		id, index := string(given.ID), slices.IndexFunc(c.waves, func(w v1alpha1.Wave) bool { return w.Name == s.wave })
		require.GreaterOrEqual(c.t, index, 0, "%s has moved although it is in no wave", s.name)
		require.False(c.t, c.rejected[id], "%s has been given a rejected revision", s.name)
		require.GreaterOrEqual(c.t, c.contentOf(child).password, s.running.password, "a replaced credential is back on %s", s.name)
		started[s.wave]++
		require.LessOrEqual(c.t, started[s.wave], c.waves[index].MaxConcurrent.IntValue())
		if given.RolledBackFrom != "" && (c.rejected[string(before.ID)] || c.policy == v1alpha1.FailurePolicyRollback) {
			c.reverses++
			continue
		}
		c.moves++
		for _, earlier := range c.waves[:index] {
			require.True(c.t, c.soaked[earlier.Name+" "+id], "%s has been given %s, which has not soaked in %s", s.name, id, earlier.Name)
		}
		require.True(c.t, !c.waves[index].RequireApproval || c.approved[s.wave+" "+id], "%s has been given %s without an approval", s.name, id)
	}
}

// checkRemovals checks that no cluster is being emptied while an earlier wave still runs something.
func (c *checker) checkRemovals() {
	for _, child := range c.children() {
		if child.GetDeletionTimestamp() != nil {
			earlier := func(other *spoke) bool { return other.wave < c.spokeOf(child).wave && other.running != content{} }
			require.False(c.t, slices.ContainsFunc(c.spokes, earlier), "%s is emptied before its turn", child.GetClusterName())
		}
	}
}

func (c *checker) step(now func() bool) {
	c.decide()
	require.NoError(c.t, c.lastErr)
	c.checkMoves()
	c.checkRemovals()
	c.act(now)
	c.watchSoaks()
}

func TestNothingReachesAWaveEarlyAndAHealthyFleetArrives(t *testing.T) {
	var moves, reverses uint64
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			forBothKinds(t, func(t *testing.T, kind string) {
				c := newChecker(t, kind, seed)
				for range 150 {
					c.disturb()
					c.step(func() bool { return c.random.IntN(5) > 0 })
				}
				moves, reverses = moves+c.moves, reverses+c.reverses

				c.heal()
				c.latest.Store(int64(c.published + 1))
				tip := content{version: c.published + 1, password: c.password}
				lags := func(running content) bool { return running != tip }
				for i := 0; slices.ContainsFunc(c.running(), lags) || c.reason() != meta.SucceededReason; i++ {
					require.Less(t, i, 300, "the fleet does not arrive at %v, but at %v: %+v", tip, c.running(), c.status())
					c.approveAll()
					c.step(always)
				}
				require.NoError(t, c.hub.Delete(t.Context(), c.parent()))
				for i := 0; c.parent() != nil; i++ {
					require.Less(t, i, 100, "the deletion does not end")
					c.step(always)
				}
			})
		})
	}
	require.Greater(t, moves, *seeds*10, "too few clusters have moved for the checks to mean much")
	require.Greater(t, reverses, *seeds/2, "too few clusters were taken back for the checks to mean much")
}

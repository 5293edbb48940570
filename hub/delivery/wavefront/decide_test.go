package wavefront

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rolloutview"
	"tideway.dev/tideway/spoke/flux"
)

var (
	infra = nodeSpec{node: "infra", source: "infra", repository: "infra"}
	app   = nodeSpec{node: "app", source: "app", repository: "app", needs: []string{"infra"}}
)

// twoWaves returns a fleet that has settled at the first commits. Cluster a is in the wave staging, which soaks for 10s,
// and cluster b is in the wave prod.
func twoWaves(t *testing.T, nodes ...nodeSpec) *simulation {
	t.Helper()
	w := newSimulation(t, testWave("staging", "10s"), testWave("prod", ""))
	w.add("a", "staging", nodes...)
	w.add("b", "prod", nodes...)
	w.run(15)
	require.Equal(t, v1alpha1.PhaseQuiescent, w.Status.Phase)
	return w
}

func optOut(c ObservedCluster) {
	c.Snapshot.Sources[0].OptedIn, c.Snapshot.Sources[0].OptedOut = false, true
}

func TestABusyBranchStarvesNeitherTheLastWaveNorWhatDependsOnIt(t *testing.T) {
	for _, soak := range []v1alpha1.Period{"", "10s"} {
		w := twoWaves(t, infra, app)
		w.Spec.Waves[0].Soak = soak
		first, wanted := w.push("infra"), w.push("app")
		for range 80 {
			w.push("infra")
			w.run(1)
		}
		require.Greater(t, w.pins()[2], first)
		require.Equal(t, wanted, w.pins()[3])
		require.LessOrEqual(t, len(w.Status.Refs[1].Commits), maxCommits+20)
	}
}

func TestABreakInHealthResetsTheSoak(t *testing.T) {
	w := twoWaves(t, infra)
	old, next := w.pins()[0], w.push("infra")
	w.run(9)
	w.broken["a infra"] = true
	w.run(2)
	require.Equal(t, []string{v1alpha1.NodeFailedReason, v1alpha1.WaveStoppedReason}, w.reasons())
	w.heal()
	w.run(10)
	require.Equal(t, []string{next, old}, w.pins())
	w.run(2)
	require.Equal(t, []string{next, next}, w.pins())
}

func TestABlockedNodeIsFollowedToItsRootCause(t *testing.T) {
	w := twoWaves(t, nodeSpec{node: "gate"}, nodeSpec{node: "infra", source: "infra", repository: "infra", needs: []string{"gate"}}, app)
	w.broken["a gate"] = true
	w.run(1)
	w.push("app")
	w.run(1)
	view := rolloutview.OfWavefront(w.Wavefront)
	chain := view.Explain("a", "app")
	require.Len(t, chain, 1)
	require.Equal(t, []string{"app", "infra", "gate"}, chain[0].Via)
	chain = view.Explain("b", "app")
	require.Equal(t, []string{"in wave staging, a is unhealthy", "Kustomization gate: broken"}, []string{chain[0].Message, chain[1].Message})
}

func TestACommitThatWasNeverSeenIsLeftOnlyForALaterOne(t *testing.T) {
	w := newSimulation(t, testWave("staging", ""), testWave("prod", ""))
	w.add("a", "staging", infra)
	w.add("b", "prod", infra)
	unseen := []string{w.tips[urlOf("infra")], w.tips[urlOf("infra")]}
	w.push("infra")
	w.run(5)
	require.Equal(t, unseen, w.pins())
	require.Equal(t, []string{v1alpha1.AheadOfWaveReason}, w.reasons())
	later := w.push("infra")
	w.run(5)
	require.Equal(t, []string{later, later}, w.pins())

	// A source that has fetched nothing starts at its wave's commit, not at the tip.
	w.Spec.Waves[0].Soak = "1h"
	tip := w.push("infra")
	w.add("c", "prod", infra)
	w.Clusters[2].Snapshot.Sources[0].Fetched = ""
	w.add("d", "prod", infra)
	w.run(3)
	require.Equal(t, []string{tip, later, later, tip}, w.pins())
	require.Equal(t, v1alpha1.Pin{Cluster: "d", Source: "infra", Commit: tip, State: v1alpha1.PinAheadOfWave}, w.Status.Pinned[0])
}

func TestWhatStopsACommit(t *testing.T) {
	suspendSource := func(w *simulation) {
		s := w.Clusters[0].Snapshot.Sources[0]
		s.Suspended, s.Holder = true, "flux"
	}
	addOtherWavefront := func(w *simulation) {
		w.Wavefronts = []v1alpha1.Wavefront{{ObjectMeta: metav1.ObjectMeta{Name: "other"}}}
	}
	for reason, c := range map[string]struct {
		change func(*simulation)
		// staging is true if the commit still reaches that wave, and invalid if the graph is reported as invalid.
		staging, invalid bool
	}{
		v1alpha1.DependencyCycleReason:  {change: func(w *simulation) { w.Clusters[0].Snapshot.Nodes[0].DependsOn = []string{"app"} }, invalid: true},
		v1alpha1.SourceConflictReason:   {change: addOtherWavefront, invalid: true},
		v1alpha1.ListingFailedReason:    {change: func(w *simulation) { w.down[urlOf("infra")] = true }},
		v1alpha1.HeldReason:             {change: suspendSource},
		v1alpha1.ClusterNotReadyReason:  {change: func(w *simulation) { w.down["a"] = true }},
		v1alpha1.EmptyWaveReason:        {change: func(w *simulation) { w.Clusters[0].Labels = nil }},
		v1alpha1.NotPinnableReason:      {change: func(w *simulation) { w.Clusters[0].Snapshot.Sources[1].Ref = "" }},
		v1alpha1.HealthUnknownReason:    {change: func(w *simulation) { w.Clusters[0].Snapshot.Nodes[1].Unreadable = "forbidden" }, staging: true},
		v1alpha1.NotInFirstWaveReason:   {change: func(w *simulation) { w.Clusters[0].Snapshot.Sources[1].Ref = "" }},
		v1alpha1.ApprovalRequiredReason: {change: func(w *simulation) { w.Spec.Waves[1].RequireApproval = true }, staging: true},
	} {
		t.Run(reason, func(t *testing.T) {
			w := twoWaves(t, infra, app)
			c.change(w)
			next := w.push("app")
			w.run(30)
			require.Contains(t, w.reasons(), reason)
			require.Equal(t, []bool{c.staging, false, c.invalid}, []bool{w.pins()[1] == next, w.pins()[3] == next, w.last.GraphProblem != nil})
		})
	}
}

func TestAWaveDoesNotFollowABranchBack(t *testing.T) {
	w := twoWaves(t, infra)
	old, next := w.pins()[0], w.push("infra")
	w.run(15)
	w.tips[urlOf("infra")] = old
	w.run(15)
	require.Equal(t, []string{next, next}, w.pins())
	require.Contains(t, w.reasons(), v1alpha1.TipRewoundReason)
}

func TestPinsAreFrozenRemovedOrTakenOver(t *testing.T) {
	w := twoWaves(t, infra)
	old, next := w.pins()[0], w.push("infra")
	w.Spec.Mode = v1alpha1.WavefrontModeShadow
	w.run(3)
	require.Equal(t, []v1alpha1.Pin{{Cluster: "a", Source: "infra", Commit: next, Previous: old}}, w.Status.ShadowAdmitted)
	w.Spec.Mode, w.Spec.Suspend = v1alpha1.WavefrontModeEnforce, true
	w.run(3)
	require.Equal(t, []string{old, old}, w.pins())
	require.EqualValues(t, 1, w.Status.Counts.Pending)

	// Another Wavefront takes over the orphaned pins. A source that opts out follows its wave up to the tip, and
	// only then loses its pin.
	w.Name, w.Spec.Suspend = "successor", false
	w.run(1)
	optOut(w.Clusters[1])
	w.run(5)
	require.Equal(t, []string{next, old}, w.pins())
	w.run(10)
	require.Equal(t, []string{next, ""}, w.pins())

	w.push("infra")
	w.DeletionTimestamp, w.Spec.DeletionPolicy = &metav1.Time{Time: w.Now}, v1alpha1.UnpinPolicyUnpinNow
	w.run(1)
	require.Equal(t, []string{"", ""}, w.pins())
}

// narrowProd is like twoWaves, but prod has the four clusters b to e, which move one at a time.
func narrowProd(t *testing.T) *simulation {
	t.Helper()
	w := newSimulation(t, testWave("staging", "10s"), testWave("prod", ""))
	w.Spec.Waves[1].MaxConcurrent = new(intstr.FromInt32(1))
	w.add("a", "staging", infra)
	for _, name := range []string{"b", "c", "d", "e"} {
		w.add(name, "prod", infra)
	}
	w.run(15)
	return w
}

func TestACommitSpreadsNoFurtherOnceItHasDoneHarm(t *testing.T) {
	for why, harm := range map[string]func(w *simulation, old string){
		"it cuts a cluster off": func(w *simulation, _ string) { w.down["b"] = true },
		"it is undone": func(w *simulation, old string) {
			s := w.Clusters[1].Snapshot.Sources[0]
			s.Pin, s.Holder, s.PinnedByWavefront = old, "someone", false
		},
		"it breaks in staging after all, whose fix is soaking": func(w *simulation, _ string) {
			w.bad[w.pins()[0]] = true
			w.act(always)
			w.run(2)
			w.push("infra")
		},
		"it is dropped from the branch": func(w *simulation, old string) { w.tips[urlOf("infra")] = old },
	} {
		t.Run(why, func(t *testing.T) {
			w := narrowProd(t)
			old, bad := w.pins()[0], w.push("infra")
			for w.pins()[1] != bad {
				w.run(1)
			}
			harm(w, old)
			w.run(8)
			require.Equal(t, []string{old, old, old}, w.pins()[2:])
			clear(w.down)
			fix := w.push("infra")
			w.run(40)
			require.Equal(t, []string{fix, fix, fix}, w.pins()[2:])
		})
	}
}

func TestAHoldAndABusyBranchDoNotStarveTheEndOfAWave(t *testing.T) {
	w := narrowProd(t)
	s, old := w.Clusters[1].Snapshot.Sources[0], w.pins()[0]
	w.Spec.Waves[0].Soak, s.Holder, s.PinnedByWavefront = "", "someone", false
	for range 30 {
		w.push("infra")
		w.run(1)
	}
	require.NotContains(t, w.pins()[2:], old)
}

func TestSourcesThatOptOutTogetherReachTheTipInOrder(t *testing.T) {
	w := twoWaves(t, infra)
	old, next := w.pins()[0], w.push("infra")
	optOut(w.Clusters[0])
	optOut(w.Clusters[1])
	w.broken["a infra"] = true
	w.run(20)
	require.Equal(t, []string{next, old}, w.pins())
	w.heal()
	w.run(20)
	require.Equal(t, []string{"", ""}, w.pins())
}

func TestACommitThatHasBrokenInTheFirstWaveDoesNotReachTheThird(t *testing.T) {
	for _, breaksAfter := range []int{15, 22} {
		w := newSimulation(t, testWave("staging", "10s"), testWave("canary", "6s"), testWave("prod", ""))
		w.add("a", "staging", infra)
		w.add("b", "canary", infra)
		w.add("c", "prod", infra)
		w.run(25)
		w.Spec.Waves[2].RequireApproval = true
		old, bad := w.pins()[0], w.push("infra")
		w.run(breaksAfter)
		require.Equal(t, []string{bad, bad, old}, w.pins())
		w.broken["a infra"] = true
		w.run(2)
		fix := w.push("infra")
		w.run(2)
		w.heal()
		w.Spec.Waves[2].RequireApproval = false
		for range 30 {
			w.run(1)
			require.NotEqual(t, bad, w.pins()[2])
		}
		require.Equal(t, []string{fix, fix, fix}, w.pins())
	}
}

func TestACommitThatIsDroppedStaysSoAfterTheNextPush(t *testing.T) {
	w := twoWaves(t, infra)
	w.Spec.Waves[1].RequireApproval = true
	old, dropped := w.pins()[0], w.push("infra")
	w.run(15)
	w.tips[urlOf("infra")], w.Spec.Waves[1].RequireApproval = old, false
	w.run(1)
	next := w.push("infra")
	for range 15 {
		w.run(1)
		require.NotEqual(t, dropped, w.pins()[1])
	}
	require.Equal(t, []string{next, next}, w.pins())
}

func TestANodeThatWaitsForEverIsReportedAndLetsItsFixIn(t *testing.T) {
	w := twoWaves(t, infra)
	w.add("c", "staging", infra)
	w.run(3)
	old := w.pins()[0]
	w.push("infra")
	w.decide()
	w.act(func() bool { return false })
	w.decide()
	require.Empty(t, w.reasons())
	w.Now = w.last.RecheckAt
	w.decide()
	require.Equal(t, []string{v1alpha1.NodeOverdueReason}, w.reasons())
	fix := w.push("infra")
	w.decide()
	w.act(func() bool { return false })
	require.Equal(t, []string{fix, old, old}, w.pins())
}

func TestANewNodeOnAnOldPinIsNotOverdue(t *testing.T) {
	w := twoWaves(t, infra)
	w.Now = w.Now.Add(2 * overdueAfter)
	nodes := &w.Clusters[0].Snapshot.Nodes
	*nodes = append(*nodes, &flux.Node{Name: "new", Source: "infra", Created: w.Now})
	w.decide()
	require.Empty(t, w.reasons())
	w.Now = w.Now.Add(overdueAfter)
	w.decide()
	require.Equal(t, []string{v1alpha1.NodeOverdueReason}, w.reasons())
}

func TestACommitThatBreaksAfterItsWaveHasMovedOnGoesNoFurther(t *testing.T) {
	w := twoWaves(t, infra)
	w.add("c", "staging", infra)
	w.run(15)
	w.Spec.Waves[1].RequireApproval = true
	old, bad := w.pins()[0], w.push("infra")
	w.run(20)
	next := w.push("infra")
	w.decide()
	w.act(func() bool { return false })
	require.Equal(t, []string{next, old, bad}, w.pins())
	w.bad[bad], w.Spec.Waves[1].RequireApproval = true, false
	nodeNamed(w.Clusters[2], "infra").Failure = "broken"
	for range 20 {
		w.run(1)
		require.NotEqual(t, bad, w.pins()[1])
	}
	require.Equal(t, []string{next, next, next}, w.pins())
}

func TestWhichClustersMove(t *testing.T) {
	w := twoWaves(t, infra)
	w.add("c", "prod", infra)
	w.add("d", "none", infra)
	w.run(3)
	old, next := w.pins()[0], w.push("infra")
	for i := 0; i < 20 && w.pins()[1] != next; i++ {
		w.run(1)
	}
	require.Equal(t, []string{next, next, old, ""}, w.pins(), "a tenth of a wave, rounded up")
	w.run(10)
	require.Equal(t, []string{next, next, next, ""}, w.pins())
	require.EqualValues(t, 1, w.Status.Counts.Unassigned)

	w.Spec.Waves, w.Clusters[3].OtherShard, w.down["d"] = nil, true, true
	last := w.push("infra")
	w.run(1)
	require.Equal(t, []string{last, last, last, ""}, w.pins(), "without waves, all of its own shard")
	require.Empty(t, w.reasons())
}

func TestUnfollowedRefsAreForgottenToStayWithinTheLimit(t *testing.T) {
	w := twoWaves(t, infra)
	w.down["b"] = true
	for i := range maxRefs + 1 {
		w.Clusters[0].Snapshot.Sources[0].Ref = fmt.Sprint("refs/tags/v", i)
		w.decide()
	}
	require.Len(t, w.Status.Refs, maxRefs)
	w.Clusters[0].Snapshot.Sources[0].Ref = testRef
	w.decide()
	require.NotContains(t, w.reasons(), v1alpha1.ListingFailedReason)
}

func TestAnAncestorWhosePinIsBeingWrittenHoldsItsDependents(t *testing.T) {
	w := twoWaves(t, infra, app)
	next, ancestor := w.push("app"), sourceNamed(w.Clusters[0], "infra")
	ancestor.WritePending = true
	w.decide()
	require.Empty(t, w.last.Writes)
	ancestor.WritePending = false
	w.run(1)
	require.Equal(t, next, w.pins()[1])
}

func TestAnEditedNodeStartsTheSoakAgain(t *testing.T) {
	w := twoWaves(t, infra)
	old, next := w.pins()[0], w.push("infra")
	w.run(8)
	nodeNamed(w.Clusters[0], "infra").GenerationObserved = false
	w.run(20)
	nodeNamed(w.Clusters[0], "infra").GenerationObserved = true
	w.run(8)
	require.Equal(t, []string{next, old}, w.pins())
	w.run(5)
	require.Equal(t, []string{next, next}, w.pins())
}

func TestAFirstPinThatIsOnItsWayHoldsADeletion(t *testing.T) {
	w := newSimulation(t)
	w.add("a", "", infra)
	w.DeletionTimestamp = new(metav1.NewTime(w.Now))
	w.decide()
	require.Zero(t, w.last.OwnedSources)
	sourceNamed(w.Clusters[0], "infra").WritePending = true
	w.decide()
	require.Equal(t, 1, w.last.OwnedSources)
}

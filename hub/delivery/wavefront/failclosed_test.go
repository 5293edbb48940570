package wavefront

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/spoke/flux"
)

func TestAPinnedSourceStaysPinnedWhenALabelIsLost(t *testing.T) {
	for why, lose := range map[string]func(*simulation){
		"the source's": func(w *simulation) {
			for _, c := range w.Clusters {
				c.Snapshot.Sources[0].OptedIn = false
			}
		},
		"the Kustomization's": func(w *simulation) { w.Spec.KustomizationSelector.MatchLabels = map[string]string{"no": "node"} },
	} {
		t.Run(why, func(t *testing.T) {
			w := twoWaves(t, infra)
			old := w.pins()[0]
			lose(w)
			w.run(5)
			bad := w.push("infra")
			w.bad[bad] = true
			w.run(30)
			require.Equal(t, []string{bad, old}, w.pins())
		})
	}
}

func TestSourcesThatEscapeTheRolloutAreReported(t *testing.T) {
	for why, c := range map[string]struct {
		change  func(staging, prod *flux.Source)
		reasons []string
	}{
		"no source has the label": {
			func(staging, prod *flux.Source) { staging.OptedIn, prod.OptedIn = false, false },
			[]string{v1alpha1.NothingPinnedReason, v1alpha1.NothingPinnedReason},
		},
		"one source lacks it": {
			func(_, prod *flux.Source) { prod.OptedIn = false },
			[]string{v1alpha1.NothingPinnedReason, v1alpha1.NotPinnedReason},
		},
		"a labelled source cannot be pinned": {
			func(_, prod *flux.Source) { prod.Ref, prod.Unpinnable = "", "it is an ExternalArtifact" },
			[]string{v1alpha1.NothingPinnedReason, v1alpha1.NotPinnableReason},
		},
	} {
		t.Run(why, func(t *testing.T) {
			w := newSimulation(t, testWave("staging", ""), testWave("prod", ""))
			w.add("a", "staging", infra)
			w.add("b", "prod", infra)
			c.change(w.Clusters[0].Snapshot.Sources[0], w.Clusters[1].Snapshot.Sources[0])
			w.run(3)
			require.Equal(t, c.reasons, w.reasons())
		})
	}
}

func TestAnAppliedCommitWhoseObjectsAreNotHealthyDoesNotPass(t *testing.T) {
	w := twoWaves(t, infra)
	old, next := w.pins()[0], w.push("infra")
	w.run(1)
	w.Clusters[0].Snapshot.Nodes[0].Unready = "Deployment/web: 0 of 1 available"
	w.run(60)
	require.Equal(t, []string{next, old}, w.pins())
	require.Equal(t, v1alpha1.PhaseAdvancing, w.Status.Phase)
}

func TestOnlyHealthThatWasSeenCounts(t *testing.T) {
	for why, interrupt := range map[string]func(*simulation){
		"the hub was down": func(w *simulation) {
			w.hubDown = true
			w.run(60)
			w.hubDown = false
		},
		"health broke between two decisions": func(w *simulation) { w.Clusters[0].Snapshot.Nodes[0].BrokeAt = w.Now.Add(time.Millisecond) },
	} {
		t.Run(why, func(t *testing.T) {
			w := twoWaves(t, infra)
			old, next := w.pins()[0], w.push("infra")
			w.run(9)
			interrupt(w)
			w.run(9)
			require.Equal(t, []string{next, old}, w.pins())
			w.run(3)
			require.Equal(t, []string{next, next}, w.pins())
		})
	}
}

// awaitingApproval returns a fleet whose next commit has passed staging, and waits for its approval for prod.
func awaitingApproval(t *testing.T) (w *simulation, old, next string) {
	t.Helper()
	w = twoWaves(t, infra)
	w.Spec.Waves[1].RequireApproval = true
	old, next = w.pins()[0], w.push("infra")
	w.run(15)
	require.Equal(t, next, w.Status.Refs[0].Waves[1].AwaitingApproval)
	return w, old, next
}

func TestAShortBreakAfterTheSoakStartsItAgain(t *testing.T) {
	w, old, next := awaitingApproval(t)
	w.approve()
	w.Clusters[0].Snapshot.Nodes[0].BrokeAt = w.Now
	w.run(9)
	require.Equal(t, []string{next, old}, w.pins())
	w.run(3)
	require.Equal(t, []string{next, next}, w.pins())
}

func TestAnUndoneCommitGoesNoFurtherUntilItIsRetried(t *testing.T) {
	w, old, next := awaitingApproval(t)
	w.approve()
	undo(w.Clusters[0].Snapshot.Sources[0])
	w.run(20)
	require.Contains(t, w.reasons(), v1alpha1.UndoneReason)
	w.heal()
	w.run(20)
	require.Equal(t, []string{old, old}, w.pins(), "releasing the source does not bring the commit back")
	w.record(v1alpha1.ActionRetry, "infra", next)
	w.run(20)
	require.Equal(t, []string{next, next}, w.pins())
}

func TestARejectedCommitLeavesEveryWaveInTurns(t *testing.T) {
	w := narrowProd(t)
	old, next := w.pins()[0], w.push("infra")
	w.run(30)
	w.record(v1alpha1.ActionReject, "infra", next)
	w.run(2)
	require.Equal(t, []string{old, old, next, next, next}, w.pins())
	w.Approvals = nil
	w.run(30)
	require.Equal(t, []string{old, old, old, old, old}, w.pins())
	require.Equal(t, []string{v1alpha1.RejectedReason}, w.reasons())
}

func TestRollbackTakesBackOnlyACommitThatIsStillOnItsWay(t *testing.T) {
	w := twoWaves(t, infra)
	w.Spec.OnFailure = v1alpha1.FailurePolicyRollback
	old, bad := w.pins()[0], w.push("infra")
	w.bad[bad] = true
	w.run(20)
	require.Equal(t, []string{old, old}, w.pins())
	require.Equal(t, []string{v1alpha1.RolledBackReason}, w.reasons())

	fix := w.push("infra")
	w.run(20)
	w.broken["a infra"] = true
	w.run(20)
	require.Equal(t, []string{fix, fix}, w.pins())
}

func TestAFailureThatIsLeftFromAnEarlierCommitCausesNoRollback(t *testing.T) {
	w := twoWaves(t, infra)
	w.Spec.OnFailure = v1alpha1.FailurePolicyRollback
	w.broken["a infra"] = true
	w.run(2)
	fix := w.push("infra")
	for range 5 {
		w.decide()
		w.act(func() bool { return false })
	}
	require.Equal(t, fix, w.pins()[0])
}

func TestAnExpeditedCommitSkipsTheSoakAndTheWindowsButNeitherChecksNorApproval(t *testing.T) {
	w := twoWaves(t, infra)
	w.Spec.Waves[0].Soak, w.Spec.Waves[0].Checks = "1h", []v1alpha1.Check{{Name: "errors"}}
	w.Spec.Waves[1].RequireApproval = true
	w.Spec.Waves[1].Windows = []v1alpha1.Window{{Kind: v1alpha1.WindowAllow, Schedule: "0 0 1 1 *", Duration: "1h"}}
	old := w.pins()[0]
	w.push("infra")
	w.run(5)
	hotfix := w.push("infra")
	w.record(v1alpha1.ActionExpedite, "infra", hotfix)
	w.checks = map[string]rollout.CheckResult{"staging": {Failure: "zero"}}
	w.run(10)
	require.Equal(t, []string{v1alpha1.CheckNotPassedReason, v1alpha1.WaveStoppedReason}, w.reasons())
	clear(w.checks)
	w.run(5)
	require.Equal(t, []string{hotfix, old}, w.pins())
	w.approve()
	w.run(3)
	require.Equal(t, []string{hotfix, hotfix}, w.pins())
	require.Equal(t, "alice", w.Status.Refs[0].Commits[2].ExpeditedBy)
}

func TestAClosedWindowHoldsAWaveButNotARollback(t *testing.T) {
	w := twoWaves(t, infra)
	w.Spec.Waves[1].Windows = []v1alpha1.Window{{Kind: v1alpha1.WindowAllow, Schedule: "0 9 * * *", Duration: "1h"}}
	old, next := w.pins()[0], w.push("infra")
	w.run(30)
	require.Equal(t, []string{next, old}, w.pins())
	require.Equal(t, 9, w.last.RecheckAt.UTC().Hour())
	w.Now = w.Status.Waves[1].OpensAt.Time
	w.run(2)
	require.Equal(t, []string{next, next}, w.pins())
	w.Now = w.Now.Add(2 * time.Hour)
	w.record(v1alpha1.ActionReject, "infra", next)
	w.run(3)
	require.Equal(t, []string{old, old}, w.pins())
}

func TestOnlyAConclusiveFailureOfACheckCausesARollback(t *testing.T) {
	w := twoWaves(t, infra)
	w.Spec.OnFailure, w.Spec.Waves[0].Checks = v1alpha1.FailurePolicyRollback, []v1alpha1.Check{{Name: "errors"}}
	w.checks = map[string]rollout.CheckResult{"staging": {Failure: "no data"}}
	old, next := w.pins()[0], w.push("infra")
	w.run(30)
	require.Equal(t, []string{next, old}, w.pins())
	w.checks["staging"] = rollout.CheckResult{Failure: "zero", Conclusive: true}
	w.run(3)
	require.Equal(t, []string{old, old}, w.pins())
}

func TestADeletionRemovesEachPinOnceItsClusterIsHealthyAtTheTip(t *testing.T) {
	w := twoWaves(t, infra)
	old, bad := w.pins()[0], w.push("infra")
	w.bad[bad] = true
	w.DeletionTimestamp = &metav1.Time{Time: w.Now}
	w.run(30)
	require.Equal(t, []string{bad, old}, w.pins())
	w.push("infra")
	w.run(5)
	require.Equal(t, []string{"", old}, w.pins())
	w.run(15)
	require.Equal(t, []string{"", ""}, w.pins())
}

func TestAPinIsNotRemovedOnAnOldListing(t *testing.T) {
	w := twoWaves(t, infra)
	w.DeletionTimestamp = &metav1.Time{Time: w.Now.Add(time.Second)}
	w.decide()
	require.Empty(t, w.last.Writes)
	require.True(t, w.last.WantsListing)
}

func TestACommitThatMovesTheSourceToAnotherBranchRollsOutLikeAnyOther(t *testing.T) {
	const release = "refs/heads/release"
	for why, c := range map[string]struct{ sameTip, unfetchable bool }{
		"the branch is at that commit":      {sameTip: true},
		"the branch is further on":          {},
		"the branch does not have a commit": {unfetchable: true},
	} {
		t.Run(why, func(t *testing.T) {
			w := twoWaves(t, infra)
			old, move := w.pins()[0], w.push("infra")
			tip := "9999999"
			if c.sameTip {
				tip = move
			}
			w.branches = map[string]string{release: tip}
			for second := range 60 {
				w.run(1)
				for _, cluster := range w.Clusters {
					s := cluster.Snapshot.Sources[0]
					s.Failure = ""
					if s.Pin == move {
						s.Ref = release
					}
					if s.Pin == move && c.unfetchable {
						s.Failure = "object not found"
					}
				}
				require.True(t, second > 10 || w.pins()[1] == old, "prod has moved before the soak")
			}
			require.Equal(t, []string{tip, tip}, w.pins())
			require.Equal(t, v1alpha1.PhaseQuiescent, w.Status.Phase)
			require.Len(t, w.Status.Refs, 1)
		})
	}
}

func TestWithoutWavesProductionGoesLast(t *testing.T) {
	w := newSimulation(t)
	w.add("a", "", infra, nodeSpec{node: "own", source: "own", repository: "own"})
	w.add("b", "", infra)
	w.Clusters[0].Labels["environment"] = "production"
	w.run(3)
	old, bad := w.pins()[0], w.push("infra")
	w.bad[bad] = true
	w.run(10)
	require.Equal(t, []string{old, bad}, []string{w.pins()[0], w.pins()[2]})
	fix, own := w.push("infra"), w.push("own")
	w.run(10)
	require.Equal(t, []string{fix, own, fix}, w.pins(), "a repository that only production follows rolls out too")
}

func TestAHelmReleaseBringsItsSourceIntoTheRollout(t *testing.T) {
	w := newSimulation(t)
	w.add("a", "", nodeSpec{node: "apps"}, nodeSpec{node: "HelmRelease/ns/web", source: "chart", repository: "chart"})
	w.Spec.KustomizationSelector.MatchLabels = map[string]string{"rollout": "true"}
	nodeNamed(w.Clusters[0], "apps").Labels = w.Spec.KustomizationSelector.MatchLabels
	nodeNamed(w.Clusters[0], "HelmRelease/ns/web").AppliedBy = "apps"
	w.Clusters[0].Snapshot.Sources[0].Interval = time.Minute
	w.run(2)
	require.Equal(t, []string{w.tips[urlOf("chart")]}, w.pins())
	require.Equal(t, v1alpha1.ShortIntervalReason, w.last.ShortInterval.Reason)
}

func TestALabelledSourceThatNoWavefrontPinsIsReported(t *testing.T) {
	for reason, escape := range map[string]func(*simulation){
		v1alpha1.NotInAWaveReason: func(w *simulation) { w.add("c", "production", infra) },
		v1alpha1.NotPinnedReason: func(w *simulation) {
			w.add("c", "prod", infra)
			w.Clusters[2].Snapshot.Nodes = nil
		},
	} {
		t.Run(reason, func(t *testing.T) {
			w := twoWaves(t, infra)
			escape(w)
			w.run(3)
			require.Equal(t, []string{reason}, w.reasons())
			w.Clusters[2].Snapshot.Sources[0].OptedIn, w.Clusters[2].Snapshot.Sources[0].OptedOut = false, true
			w.run(1)
			require.Empty(t, w.reasons())
		})
	}
}

func TestAnAncestorThatInheritsAFailureNeitherBlocksItsFixNorIsBlamed(t *testing.T) {
	w := twoWaves(t, infra, nodeSpec{node: "web", source: "web", repository: "web", needs: []string{"infra"}})
	// The node infra applies the node web.
	run := func(seconds int) {
		for range seconds {
			parent := nodeNamed(w.Clusters[0], "infra")
			w.run(1)
			parent.NestedSource = ""
			if child := nodeNamed(w.Clusters[0], "web"); child.Failure != "" {
				parent.Failure, parent.NestedSource = child.Failure, child.Source
			}
		}
	}
	soaking := w.push("infra")
	run(3)
	w.bad[w.push("web")] = true
	run(5)
	fix := w.push("web")
	run(30)
	require.Equal(t, []string{soaking, fix, soaking, fix}, w.pins())

	w.Spec.OnFailure = v1alpha1.FailurePolicyRollback
	soaking = w.push("infra")
	run(3)
	w.bad[w.push("web")] = true
	run(30)
	require.Equal(t, []string{soaking, fix, soaking, fix}, w.pins())
}

func TestAFailureThatThePinCannotHaveCausedIsNoReasonForARollback(t *testing.T) {
	for why, excuse := range map[string]func(w *simulation, n *flux.Node){
		"it began before the pin": func(w *simulation, n *flux.Node) { n.FailingSince = w.Now },
		"a download has failed":   func(_ *simulation, n *flux.Node) { n.LacksArtifact = true },
	} {
		t.Run(why, func(t *testing.T) {
			w := twoWaves(t, infra)
			w.Spec.OnFailure = v1alpha1.FailurePolicyRollback
			w.broken["a infra"] = true
			excuse(w, w.Clusters[0].Snapshot.Nodes[0])
			old, next := w.pins()[0], w.push("infra")
			w.run(20)
			require.Equal(t, []string{next, old}, w.pins())
		})
	}
}

func TestACheckThatStillShowsARolledBackCommitDoesNotWithdrawTheCommitBefore(t *testing.T) {
	w, old, next := awaitingApproval(t)
	w.Spec.OnFailure, w.Spec.Waves[0].Checks = v1alpha1.FailurePolicyRollback, []v1alpha1.Check{{Name: "errors"}}
	w.push("infra")
	w.run(3)
	w.checks = map[string]rollout.CheckResult{"staging": {Failure: "zero", Conclusive: true}}
	w.run(10)
	require.Equal(t, []string{next, old}, w.pins())
}

func TestAClusterThatStaysBrokenDoesNotKeepTheOthersOnARejectedCommit(t *testing.T) {
	w := narrowProd(t)
	old, next := w.pins()[0], w.push("infra")
	w.run(30)
	w.broken["b infra"] = true
	w.record(v1alpha1.ActionReject, "infra", next)
	w.run(30)
	require.Equal(t, []string{old, old, old, old, old}, w.pins())
}

func TestASourceThatWentBackToACommitThatWasNeverSeenGoesOnAfterARetry(t *testing.T) {
	w := newSimulation(t)
	w.add("a", "", infra)
	unseen := w.tips[urlOf("infra")]
	w.push("infra")
	w.run(3)
	require.Equal(t, []string{v1alpha1.AheadOfWaveReason}, w.reasons(), "a cluster that is not at the tip is not Ready")
	next := w.push("infra")
	w.bad[next] = true
	w.run(3)
	// The commit before is the one that the source has skipped.
	w.record(v1alpha1.ActionReject, "infra", next)
	w.run(3)
	require.Equal(t, []string{unseen}, w.pins())
	clear(w.bad)
	w.record(v1alpha1.ActionRetry, "infra", next)
	w.run(3)
	require.Equal(t, []string{next}, w.pins())
}

func TestDeletingARetryDoesNotRepeatAnEarlierOne(t *testing.T) {
	w := twoWaves(t, infra)
	w.Spec.OnFailure = v1alpha1.FailurePolicyRollback
	old, bad := w.pins()[0], w.push("infra")
	w.bad[bad] = true
	for range 2 {
		w.run(10)
		w.record(v1alpha1.ActionRetry, "infra", bad)
	}
	w.run(10)
	w.Approvals = w.Approvals[:1]
	w.run(1)
	require.Equal(t, []string{old, old}, w.pins())
}

func TestACommitThatMovesTheSourceToAnotherBranchIsTakenBackLikeAnyOther(t *testing.T) {
	const release = "refs/heads/release"
	for why, withdraw := range map[string]func(w *simulation, commit string){
		"it is rejected": func(w *simulation, commit string) { w.record(v1alpha1.ActionReject, "infra", commit) },
		"it fails": func(w *simulation, commit string) {
			w.Spec.OnFailure, w.bad[commit] = v1alpha1.FailurePolicyRollback, true
		},
	} {
		t.Run(why, func(t *testing.T) {
			w := twoWaves(t, infra)
			old, move := w.pins()[0], w.push("infra")
			w.branches = map[string]string{release: "9999999"}
			staging := w.Clusters[0].Snapshot.Sources[0]
			run := func(seconds int) {
				for range seconds {
					// Flux changes the ref a moment after the hub has changed the pin.
					pin := staging.Pin
					w.run(1)
					staging.Ref = map[bool]string{true: release, false: testRef}[pin == move]
				}
			}
			run(4)
			withdraw(w, move)
			run(30)
			require.Equal(t, []string{old, old}, w.pins())
			fix := w.push("infra")
			run(30)
			require.Equal(t, []string{fix, fix}, w.pins())
		})
	}
}

func TestSuspendingASourceUndoesNothing(t *testing.T) {
	w := twoWaves(t, infra)
	w.push("infra")
	w.run(3)
	prod := w.Clusters[1].Snapshot.Sources[0]
	// A pin of version 1 lacks the annotation that repeats it.
	prod.Given, prod.PinnedAt, prod.Suspended, prod.Holder = "", w.Now, true, "flux"
	w.run(20)
	require.NotContains(t, w.reasons(), v1alpha1.UndoneReason)
}

func TestAllSourcesCanOptOut(t *testing.T) {
	w := narrowProd(t)
	for _, c := range w.Clusters {
		c.Snapshot.Sources[0].OptedIn, c.Snapshot.Sources[0].OptedOut = false, true
	}
	w.run(10)
	require.Equal(t, make([]string, 5), w.pins())
}

func TestABusyRepositoryOfANestedNodeDoesNotStarveTheSoakOfItsParent(t *testing.T) {
	w := twoWaves(t, infra, nodeSpec{node: "web", source: "web", repository: "web"})
	parent, next := nodeNamed(w.Clusters[0], "infra"), w.push("infra")
	w.run(5)
	w.push("web")
	w.run(2)
	parent.Unready, parent.NestedSource = "web is not ready", "web"
	w.run(20)
	require.NotEqual(t, next, w.pins()[2], "nothing passes while the cluster is not healthy")
	parent.Unready, parent.NestedSource = "", ""
	w.run(2)
	require.Equal(t, next, w.pins()[2])
}

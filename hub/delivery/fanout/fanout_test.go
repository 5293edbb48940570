package fanout_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
)

var first = content{version: 1, password: 1}

// settled returns a fleet that runs the first revision. The clusters prod1 and prod2 sort before stg.
func settled(t *testing.T, kind string, waves ...v1alpha1.Wave) *simulation {
	t.Helper()
	s := newSimulation(t, kind, waves, "prod1=prod", "prod2=prod", "stg=staging")
	s.runUntil(func() bool {
		s.approve()
		revisions := s.status().Revisions
		return len(revisions) == 1 && revisions[0].Completed
	})
	require.Equal(t, []content{first, first, first}, s.running())
	require.Equal(t, meta.SucceededReason, s.reason())
	return s
}

func TestAChangedSecretOrVersionTakesTurnsAndProductionGoesLast(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind string) {
		s := settled(t, kind)
		before := first
		for _, next := range []content{{1, 2}, {2, 2}} {
			s.latest.Store(int64(next.version))
			s.setPassword(next.password)
			for _, want := range [][]content{{before, before, next}, {next, before, next}, {next, next, next}} {
				s.runUntil(func() bool { return slices.Equal(want, s.running()) })
			}
			before = next
		}
		s.run(5)
		writes := s.hub.writes
		s.run(400)
		require.Equal(t, writes, s.hub.writes, "a quiet fleet causes no writes")
	})
}

func TestARollbackKeepsTheNewerCredential(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind string) {
		s := settled(t, kind)
		s.bad[2] = true
		s.latest.Store(2)
		s.setPassword(2)
		s.run(10)
		require.Equal(t, []content{first, first, {2, 2}}, s.running())
		require.Equal(t, v1alpha1.RolloutHaltedReason, s.reason())

		s.setFailurePolicy(v1alpha1.FailurePolicyRollback)
		s.run(10)
		require.Equal(t, []content{first, first, {1, 2}}, s.running())
		require.Equal(t, v1alpha1.RolledBackReason, s.reason())

		// Whoever restores the old value means it.
		s.latest.Store(1)
		s.setPassword(1)
		s.run(10)
		require.Equal(t, []content{first, first, first}, s.running())
		require.Equal(t, meta.SucceededReason, s.reason())
	})
}

func TestHealthIsSeenAgainBeforeAnApprovedRevisionGoesOn(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind string) {
		prod := testWave("prod", "")
		prod.RequireApproval = true
		s := settled(t, kind, testWave("staging", "10s"), prod)
		s.latest.Store(2)
		s.runUntil(func() bool { return s.reason() == v1alpha1.ApprovalRequiredReason })
		s.spokes[2].broken = true
		s.run(2)
		s.approve()
		s.run(30)
		require.Equal(t, []content{first, first, {2, 1}}, s.running())
		s.spokes[2].broken = false
		s.runUntil(func() bool { return s.reason() == meta.SucceededReason })
		require.Equal(t, "alice", s.status().Waves[1].ApprovedBy)
	})
}

func TestTheTimeForWhichTheHubWasDownDoesNotCount(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind string) {
		s := settled(t, kind, testWave("staging", "20s"), testWave("prod", ""))
		s.latest.Store(2)
		s.run(15)
		s.killHub()
		s.run(60)
		s.startHub()
		s.run(19)
		require.Equal(t, []content{first, first, {2, 1}}, s.running())
		s.runUntil(func() bool { return s.reason() == meta.SucceededReason })
	})
}

func TestADeletionTakesTurnsAndStopsWhereItFails(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind string) {
		s := settled(t, kind)
		s.spokes[2].uninstallFails = true
		require.NoError(t, s.hub.Delete(t.Context(), s.parent()))
		s.run(30)
		require.Equal(t, []content{first, first, first}, s.running())
		require.Equal(t, v1alpha1.PruneFailedReason, s.reason())
		s.spokes[2].uninstallFails = false
		for _, want := range [][]content{{first, first, {}}, {{}, first, {}}, {{}, {}, {}}} {
			s.runUntil(func() bool { return slices.Equal(want, s.running()) })
		}
		s.runUntil(func() bool { return s.parent() == nil })
		var secrets corev1.SecretList
		require.NoError(t, s.hub.List(t.Context(), &secrets))
		require.Len(t, secrets.Items, 1, "the revisions go with their parent")
	})
}

func TestOldRevisionsAreDeleted(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind string) {
		s := settled(t, kind)
		for password := 2; password < 20; password++ {
			s.setPassword(password)
			s.runUntil(func() bool { return s.spokes[1].running.password == password })
		}
		s.run(5)
		var secrets corev1.SecretList
		require.NoError(t, s.hub.List(t.Context(), &secrets))
		require.Len(t, s.status().Revisions, 10)
		require.Len(t, secrets.Items, 11)
	})
}

func TestChildrenThatNameNoRevisionAreAdoptedWithoutAnApproval(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind string) {
		prod := testWave("prod", "")
		prod.RequireApproval = true
		s := settled(t, kind, testWave("staging", "1s"), prod)
		var approvals v1alpha1.ReleaseApprovalList
		require.NoError(t, s.hub.List(t.Context(), &approvals))
		for i := range approvals.Items {
			require.NoError(t, s.hub.Delete(t.Context(), &approvals.Items[i]))
		}
		for _, c := range s.children() {
			c.SetAnnotations(nil)
			c.(interface {
				SetRevision(*v1alpha1.RevisionReference)
			}).SetRevision(nil)
			s.update(c)
		}
		s.decide()
		for _, c := range s.children() {
			require.Equal(t, s.status().Revision, string(c.GetRevision().ID))
		}
	})
}

func TestAParentLeavesReadyWhateverTheHubAnswers(t *testing.T) {
	for why, c := range map[string]struct {
		answer    error
		wantError bool
		reason    string
		failed    int32
	}{
		"the cache is stale":     {answer: apierrors.NewAlreadyExists(schema.GroupResource{}, ""), reason: meta.ProgressingReason},
		"the child is forbidden": {answer: apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("quota")), reason: v1alpha1.InvalidDeclarationReason, failed: 1},
		"the server fails":       {answer: apierrors.NewInternalError(errors.New("etcd is down")), wantError: true, reason: meta.ProgressingReason},
	} {
		t.Run(why, func(t *testing.T) {
			forBothKinds(t, func(t *testing.T, kind string) {
				s := newSimulation(t, kind, nil, "a=", "b=")
				s.hub.createErr = c.answer
				s.run(5)
				require.Equal(t, c.wantError, s.lastErr != nil)
				require.Equal(t, c.reason, s.reason())
				require.Equal(t, []int32{2, 0, c.failed}, []int32{s.status().Clusters, s.status().ReadyClusters, s.status().FailedClusters})
			})
		})
	}
}

func TestAWrongSpecAndAClusterInNoWaveAreReportedAndOrphanNothing(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind string) {
		s := settled(t, kind, testWave("staging", ""), testWave("prod", ""))
		s.spokes[1].wave = ""
		s.latest.Store(2)
		s.run(20)
		require.Equal(t, []content{{2, 1}, first, {2, 1}}, s.running())
		require.Equal(t, v1alpha1.NotInAWaveReason, s.reason())

		wrong := map[string]string{"not a key": ""}
		parent := s.parent()
		switch parent := parent.(type) {
		case *v1alpha1.BundleRelease:
			parent.Spec.ClusterSelector.MatchLabels = wrong
		case *v1alpha1.Blueprint:
			parent.Spec.ClusterSelector.MatchLabels = wrong
		}
		s.update(parent)
		s.run(5)
		require.Equal(t, v1alpha1.InvalidSelectorReason, s.reason())
		require.Len(t, s.children(), 3)
	})
}

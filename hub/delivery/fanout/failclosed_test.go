package fanout_test

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
)

// edit changes the spec of a parent whose kind the test knows.
func edit[P *v1alpha1.BundleRelease | *v1alpha1.Blueprint](s *simulation, change func(P)) {
	parent := s.parent()
	change(parent.(P))
	s.update(parent)
}

func TestARevertDuringARollbackLeadsToTheRevertedRevision(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind string) {
		s := settled(t, kind, testWave("staging", "20s"), testWave("prod", ""))
		for _, version := range []int{2, 3} {
			s.latest.Store(int64(version))
			s.runUntil(func() bool { return s.spokes[1].running.version == version })
			s.run(3)
		}
		s.record(v1alpha1.ActionReject, "", s.status().Revision)
		s.latest.Store(2)
		for range 60 {
			s.run(1)
			require.NotContains(t, s.running(), first)
		}
		require.Equal(t, []content{{2, 1}, {2, 1}, {2, 1}}, s.running())
	})
}

func TestProductionDoesNotBecomeTheCanaryWhenStagingIsRemoved(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind string) {
		s := settled(t, kind)
		s.bad[2] = true
		s.latest.Store(2)
		s.run(10)
		production := metav1.LabelSelector{MatchLabels: map[string]string{"env": "prod"}}
		if kind == v1alpha1.BlueprintKind {
			edit(s, func(b *v1alpha1.Blueprint) { b.Spec.ClusterSelector = &production })
		} else {
			edit(s, func(b *v1alpha1.BundleRelease) { b.Spec.ClusterSelector = production })
		}
		s.run(20)
		require.Equal(t, []content{first, first}, s.running()[:2])
		require.Equal(t, v1alpha1.EmptyWaveReason, s.reason())
		s.latest.Store(3)
		s.runUntil(func() bool { return s.spokes[1].running.version == 3 })
	})
}

func TestSuspendingTheModuleThatFailsDoesNotLetItsRevisionPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := settled(t, v1alpha1.BundleReleaseKind)
		s.bad[2] = true
		s.latest.Store(2)
		s.run(10)
		bad := s.status().Revision
		edit(s, func(b *v1alpha1.BundleRelease) { b.Spec.Modules[0].Suspend = true })
		s.runUntil(func() bool { return s.status().Waves[1].Revision == s.status().Revision && s.status().Revision != bad })
		require.NotContains(t, s.status().Waves[0].Passed, bad)
	})
}

func TestAWaveWhoseChildrenAreRefusedTakesTheFix(t *testing.T) {
	forBothKinds(t, func(t *testing.T, kind string) {
		s := newSimulation(t, kind, []v1alpha1.Wave{testWave("staging", "")}, "stg=staging")
		s.hub.createErr = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("this version is not allowed"))
		s.run(5)
		s.latest.Store(2)
		s.run(5)
		require.Equal(t, s.status().Revisions[1].ID, s.status().Waves[0].Revision)
	})
}

func TestAReleaseThatARollbackCreatesAgainKeepsItsDeletionPolicy(t *testing.T) {
	for _, policy := range []v1alpha1.DeletionPolicy{v1alpha1.DeletionPolicyOrphan, ""} {
		synctest.Test(t, func(t *testing.T) {
			s := newSimulation(t, v1alpha1.BundleReleaseKind, nil, "stg=staging")
			edit(s, func(b *v1alpha1.BundleRelease) {
				b.Spec.Modules = append(b.Spec.Modules, *b.Spec.Modules[0].DeepCopy())
				b.Spec.Modules[1].Name, b.Spec.Modules[1].DeletionPolicy = "database", policy
			})
			s.runUntil(func() bool { return s.reason() == meta.SucceededReason })
			s.run(3)
			edit(s, func(b *v1alpha1.BundleRelease) { b.Spec.Modules = b.Spec.Modules[:1] })
			s.runUntil(func() bool { return len(s.children()) == 1 })
			s.record(v1alpha1.ActionReject, "", s.status().Revision)
			s.runUntil(func() bool { return len(s.children()) == 2 })
			i := slices.IndexFunc(s.children(), func(c child) bool { return c.(*v1alpha1.ModuleRelease).Spec.ReleaseName == "database" })
			require.Equal(t, policy, s.children()[i].(*v1alpha1.ModuleRelease).Spec.DeletionPolicy)
		})
	}
}

func TestTheHubDoesNotSignInToANewHostWithTheOldToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := settled(t, v1alpha1.BlueprintKind)
		login := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: tenant, Name: "git"}, Data: map[string][]byte{"password": []byte("old")}}
		s.create(login)
		moveTo := func(url string) {
			edit(s, func(b *v1alpha1.Blueprint) {
				b.Spec.Sources[0].URL, b.Spec.Sources[0].SecretRef = url, &v1alpha1.SecretReference{Name: "git"}
			})
			s.run(30)
		}
		moveTo("https://old.example.com/platform")
		moveTo("https://new.example.com/platform")
		require.Equal(t, v1alpha1.CredentialRefusedReason, s.reason())
		login.Data["password"] = []byte("new")
		s.update(login)
		s.runUntil(func() bool { return s.reason() == meta.SucceededReason })
	})
}

func TestATeardownUsesAnEditDuringTheDeletionButNoSpecThatWasHeldBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		prod := testWave("prod", "")
		prod.RequireApproval = true
		s := settled(t, v1alpha1.BlueprintKind, testWave("staging", "1s"), prod)
		s.spokes[0].uninstallFails = true
		urlOnProd := func() string {
			i := slices.IndexFunc(s.children(), func(c child) bool { return c.GetClusterName() == "prod1" })
			return s.children()[i].(*v1alpha1.Blueprint).Spec.Sources[0].URL
		}
		edit(s, func(b *v1alpha1.Blueprint) { b.Spec.Sources[0].URL = "https://git.example.com/unapproved" })
		s.runUntil(func() bool { return s.reason() == v1alpha1.ApprovalRequiredReason })
		require.NoError(t, s.hub.Delete(t.Context(), s.parent()))
		s.runUntil(func() bool { return s.reason() == v1alpha1.PruneFailedReason })
		require.Empty(t, urlOnProd())
		edit(s, func(b *v1alpha1.Blueprint) { b.Spec.Sources[0].URL = "https://git.example.com/fix" })
		s.run(2)
		require.Equal(t, "https://git.example.com/fix", urlOnProd())
	})
}

func TestAFixIsGivenTimeToEndAnEarlierFailureOfABlueprint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := settled(t, v1alpha1.BlueprintKind)
		s.setFailurePolicy(v1alpha1.FailurePolicyRollback)
		s.spokes[2].broken = true
		s.run(int(childInterval.Seconds()) + 5)
		s.latest.Store(2)
		s.run(170)
		require.Equal(t, []content{first, first, {2, 1}}, s.running())
		s.run(20)
		require.Equal(t, []content{first, first, first}, s.running())
	})
}

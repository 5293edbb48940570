package blueprint

import (
	"context"
	"errors"
	"testing"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/problem"
)

// halfRolledOut returns a fleet Blueprint that is Ready with its child on cluster a, and now selects cluster b too.
// The hub gives the same answer to every write.
func halfRolledOut(answer error) *fleetBlueprint {
	f := &fleetBlueprint{
		parent: &v1alpha1.Blueprint{
			ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "platform", UID: "parent"},
			Spec:       v1alpha1.BlueprintSpec{ClusterSelector: &metav1.LabelSelector{}},
		},
		client: interceptor.NewClient(nil, interceptor.Funcs{
			Get: func(_ context.Context, _ client.WithWatch, key client.ObjectKey, _ client.Object, _ ...client.GetOption) error {
				return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
			},
			Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error { return answer },
			Patch: func(context.Context, client.WithWatch, client.Object, client.Patch, ...client.PatchOption) error {
				return answer
			},
		}),
	}
	for _, name := range []string{"a", "b"} {
		provider := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: name}}
		status.Ready(provider, "")
		f.selected = append(f.selected, provider)
	}
	f.children = map[string]*v1alpha1.Blueprint{"a": f.newChild("a")}
	status.Ready(f.children["a"], "")
	status.Ready(f.parent, "")
	return f
}

func TestAFleetBlueprintCountsItsClustersAndLeavesReadyWhateverTheHubAnswers(t *testing.T) {
	serverError := apierrors.NewInternalError(errors.New("etcd is down"))
	for why, c := range map[string]struct {
		answer error
		// requested makes the parent patch its existing child before it creates the new child.
		requested bool

		wantError       bool
		reason          string
		updated, failed int32
	}{
		"the child is created": {reason: meta.ProgressingReason, updated: 2},
		"the cache is stale":   {answer: apierrors.NewAlreadyExists(schema.GroupResource{}, ""), reason: meta.ProgressingReason, updated: 2},
		"the child is forbidden": {
			answer: apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("quota")),
			reason: v1alpha1.InvalidDeclarationReason, updated: 2, failed: 1,
		},
		"creating fails with a 500": {answer: serverError, wantError: true, reason: meta.ProgressingReason, updated: 1},
		"patching fails with a 500": {answer: serverError, requested: true, wantError: true, reason: meta.ProgressingReason, updated: 1},
	} {
		t.Run(why, func(t *testing.T) {
			f := halfRolledOut(c.answer)
			if c.requested {
				f.parent.Annotations = map[string]string{meta.ReconcileRequestAnnotation: "now"}
			}
			result, err := f.rollOut(t.Context())
			require.Equal(t, reconcile.StoreStatus, result)
			require.Equal(t, c.wantError, err != nil)
			require.Equal(t, c.reason, conditions.GetReason(f.parent, meta.ReadyCondition))
			s := f.parent.Status.Rollout
			require.Equal(t, []int32{2, c.updated, 1, c.failed}, []int32{s.Clusters, s.UpdatedClusters, s.ReadyClusters, s.FailedClusters})
		})
	}
}

func TestAnInvalidSelectorOrphansNoCluster(t *testing.T) {
	f := halfRolledOut(nil)
	f.parent.Spec.ClusterSelector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "tier", Operator: "Resembles"}}
	f.selected = nil
	_, err := f.rollOut(t.Context())
	require.NoError(t, err)
	require.Equal(t, v1alpha1.InvalidSelectorReason, conditions.GetReason(f.parent, meta.StalledCondition))
	require.Nil(t, f.parent.Status.Rollout)
}

func TestTheParentShowsTheUpgradeThatAChildNeedsApproved(t *testing.T) {
	f := halfRolledOut(nil)
	status.Stalled(f.children["a"], problem.New(v1alpha1.ApprovalRequiredReason, "approve"))
	f.children["a"].Status.Upgrade = &v1alpha1.UpgradeStatus{}
	_, err := f.rollOut(t.Context())
	require.NoError(t, err)
	require.NotNil(t, f.parent.Status.Upgrade)
	require.Equal(t, v1alpha1.RolloutHaltedReason, conditions.GetReason(f.parent, meta.ReadyCondition))
}

func TestAChildThatIsBeingDeletedCanOnlyChangeItsPolicyToOrphan(t *testing.T) {
	const orphan, uninstall = v1alpha1.DeletionPolicyOrphan, v1alpha1.DeletionPolicyDelete
	for why, c := range map[string]struct {
		deleting            bool
		child, parent, want v1alpha1.DeletionPolicy
	}{
		"a live child follows its parent":   {false, orphan, uninstall, uninstall},
		"a teardown can be given up":        {true, uninstall, orphan, orphan},
		"orphaning never becomes uninstall": {true, orphan, uninstall, orphan},
	} {
		t.Run(why, func(t *testing.T) {
			f := halfRolledOut(nil)
			f.parent.Spec.DeletionPolicy = c.parent
			child := f.children["a"]
			child.Spec.DeletionPolicy = c.child
			if c.deleting {
				child.DeletionTimestamp = new(metav1.Now())
			}
			require.Equal(t, c.want, f.withParentSettings(child, "a").Spec.DeletionPolicy)
		})
	}
}

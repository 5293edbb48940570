package commitrequest

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/mirror"
	"tideway.dev/tideway/hub/mirror/source"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/problem"
)

var errUnavailable = errors.New("the API server is unavailable")

// fakeHub stands for the cache or for the API server. It has at most one object of each kind, and cannot delete.
type fakeHub struct {
	client.Client
	observation
	// getErr fails every Get.
	getErr error
}

// newHub returns a hub with a target that is mirroring, after the edits.
func newHub(edits ...func(*fakeHub)) *fakeHub {
	hub := &fakeHub{observation: observation{
		target: &v1alpha1.GitTarget{}, clusterProvider: &v1alpha1.ClusterProvider{}, gitProvider: &v1alpha1.GitProvider{},
	}}
	status.True(hub.target, v1alpha1.ValidatedCondition, "")
	status.Ready(hub.target, "")
	for _, edit := range edits {
		edit(hub)
	}
	return hub
}

func (h *fakeHub) Get(_ context.Context, name client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if h.getErr != nil {
		return h.getErr
	}
	for _, object := range []client.Object{h.target, h.clusterProvider, h.gitProvider} {
		if stored := reflect.ValueOf(object); stored.Type() == reflect.TypeOf(into) && !stored.IsNil() {
			reflect.ValueOf(into).Elem().Set(stored.Elem())
			return nil
		}
	}
	return apierrors.NewNotFound(schema.GroupResource{}, name.Name)
}

func (h *fakeHub) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

func (h *fakeHub) Delete(context.Context, client.Object, ...client.DeleteOption) error {
	return errUnavailable
}

func newReconciler(cache, live *fakeHub) *Reconciler {
	return &Reconciler{
		Client:    cache,
		APIReader: live,
		Sources:   &source.Observer{Reader: cache, Shard: shard.Default},
		Mirrors:   mirror.New(nil, func(client.ObjectKey) {}),
	}
}

func suspendTarget(h *fakeHub)   { h.target.Spec.Suspend = true }
func suspendCluster(h *fakeHub)  { h.clusterProvider.Spec.Suspend = true }
func suspendGit(h *fakeHub)      { h.gitProvider.Spec.Suspend = true }
func deleteTarget(h *fakeHub)    { h.target = nil }
func editTarget(h *fakeHub)      { h.target.Generation++ }
func failReads(h *fakeHub)       { h.getErr = errUnavailable }
func reportSuspended(h *fakeHub) { status.Suspended(h.target) }

func reportStalled(h *fakeHub) {
	status.Stalled(h.target, problem.New(v1alpha1.BranchNotAllowedReason, "the branch is not allowed"))
}

func reportReconcileError(h *fakeHub) {
	status.Retrying(h.target, problem.New(meta.ReconciliationFailedReason, "timeout"))
}

func reportUnchecked(h *fakeHub) {
	conditions.Delete(h.target, v1alpha1.ValidatedCondition)
	status.Progressing(h.target, "")
}

func TestTheOutcomeFollowsTheLiveSpecs(t *testing.T) {
	const (
		waits  = ""
		failed = v1alpha1.FinalizeFailedReason
	)
	var (
		stopped   = mirrorReport{}
		waiting   = mirrorReport{running: true}
		paused    = mirrorReport{running: true, outcome: mirror.RequestOutcome{Paused: true}}
		closed    = mirrorReport{running: true, outcome: mirror.RequestOutcome{Paused: true, WindowClosed: true}}
		noWindow  = mirrorReport{running: true, outcome: mirror.RequestOutcome{Reason: v1alpha1.NoWindowInGraceReason}}
		mismatch  = mirrorReport{running: true, outcome: mirror.RequestOutcome{Reason: v1alpha1.WindowMismatchReason}}
		committed = mirrorReport{running: true, outcome: mirror.RequestOutcome{Reason: v1alpha1.CommittedReason}}
	)
	for why, c := range map[string]struct {
		// live is nil if the cache is up to date.
		cache, live *fakeHub
		report      mirrorReport
		want        string
	}{
		"a waiting request needs no live read":          {newHub(), newHub(failReads), waiting, waits},
		"no window on a working target":                 {newHub(), nil, noWindow, v1alpha1.NoWindowInGraceReason},
		"suspended before status and mirror know":       {newHub(suspendTarget), nil, waiting, failed},
		"the cluster is suspended":                      {newHub(suspendCluster), nil, waiting, failed},
		"the GitProvider is suspended":                  {newHub(suspendGit), nil, waiting, failed},
		"suspended without a mirror":                    {newHub(suspendTarget), nil, stopped, failed},
		"a cluster that may not be the tenant's":        {newHub(suspendCluster, reportUnchecked), nil, stopped, waits},
		"suspended while the request was waiting":       {newHub(suspendTarget), nil, paused, failed},
		"deleted while the request was waiting":         {newHub(deleteTarget), nil, closed, failed},
		"a closed window outlasts a suspension":         {newHub(suspendTarget, reportSuspended), nil, closed, waits},
		"a commit outlasts the target":                  {newHub(deleteTarget), nil, committed, v1alpha1.CommittedReason},
		"the cache has missed a suspension":             {newHub(), newHub(suspendTarget), noWindow, failed},
		"the cache has missed the cluster's suspension": {newHub(), newHub(suspendCluster), mismatch, failed},
		"the cache has missed a delete":                 {newHub(), newHub(deleteTarget), noWindow, failed},
		"the cache has missed the creation":             {newHub(deleteTarget), newHub(reportUnchecked), stopped, waits},
		"the cache has missed a resume": {
			newHub(suspendTarget, reportSuspended), newHub(editTarget, reportSuspended), paused, waits,
		},
		"the status has missed the cluster's resume": {newHub(reportSuspended), nil, paused, waits},
		"the target is stalled":                      {newHub(reportStalled), nil, stopped, failed},
		"the target is barred from pushing":          {newHub(reportStalled), nil, paused, failed},
		"the stalled target has just been edited":    {newHub(reportStalled, editTarget), nil, stopped, waits},
		"the cache has missed that edit":             {newHub(reportStalled), newHub(reportStalled, editTarget), stopped, waits},
		"the target's reconcile will be retried":     {newHub(reportReconcileError), nil, paused, waits},
		"a pause for a first check will end":         {newHub(reportUnchecked), nil, paused, waits},
	} {
		t.Run(why, func(t *testing.T) {
			if c.live == nil {
				c.live = c.cache
			}
			outcome, err := newReconciler(c.cache, c.live).confirmedOutcome(t.Context(), client.ObjectKey{Name: "main"}, c.report)
			require.NoError(t, err)
			require.Equal(t, c.want, outcome.Reason)
		})
	}
}

func TestAnErrorNeitherFinishesARequestNorReplacesItsOutcome(t *testing.T) {
	onOtherShard := func(h *fakeHub) { h.clusterProvider.Status.Shard = "other" }
	for why, c := range map[string]struct {
		cache, live *fakeHub
		finished    bool
		want        reconcile.Result
		wantErr     error
	}{
		"the request has failed":        {cache: newHub(suspendTarget), live: newHub(suspendTarget), want: reconcile.StoreStatus},
		"another shard runs the target": {cache: newHub(onOtherShard), want: reconcile.KeepStatus},
		"the cache cannot be read":      {cache: newHub(failReads), want: reconcile.KeepStatus, wantErr: errUnavailable},
		"a failure cannot be confirmed": {
			cache: newHub(suspendTarget), live: newHub(failReads), want: reconcile.StoreUnfinished, wantErr: errUnavailable,
		},
		"a finished request cannot be deleted": {cache: newHub(), finished: true, want: reconcile.KeepStatus, wantErr: errUnavailable},
	} {
		t.Run(why, func(t *testing.T) {
			request := &v1alpha1.CommitRequest{}
			if c.finished {
				setOutcome(request, mirror.RequestOutcome{Reason: v1alpha1.CommittedReason, SHA: "abc"})
			}
			result, err := newReconciler(c.cache, c.live).Reconcile(t.Context(), request)
			require.ErrorIs(t, err, c.wantErr)
			require.Equal(t, c.want, result)
		})
	}
}

func TestSetOutcome(t *testing.T) {
	for reason, want := range map[string]struct{ ready, pushed metav1.ConditionStatus }{
		"":                             {metav1.ConditionUnknown, metav1.ConditionUnknown},
		v1alpha1.CommittedReason:       {metav1.ConditionTrue, metav1.ConditionTrue},
		v1alpha1.NoWindowInGraceReason: {metav1.ConditionTrue, metav1.ConditionFalse},
		v1alpha1.AlreadyPresentReason:  {metav1.ConditionTrue, metav1.ConditionFalse},
		v1alpha1.FinalizeFailedReason:  {metav1.ConditionFalse, metav1.ConditionFalse},
	} {
		request := &v1alpha1.CommitRequest{}
		setOutcome(request, mirror.RequestOutcome{})
		setOutcome(request, mirror.RequestOutcome{Reason: reason, SHA: "abc"})

		require.Equal(t, want.ready, conditions.Get(request, meta.ReadyCondition).Status, reason)
		require.Equal(t, want.pushed, conditions.Get(request, v1alpha1.PushedCondition).Status, reason)
		require.Equal(t, want.pushed == metav1.ConditionTrue, request.Status.SHA != "", reason)
		require.Equal(t, !request.Finished(), conditions.IsReconciling(request), reason)
		if request.Finished() {
			require.Equal(t, reason, conditions.GetReason(request, meta.ReadyCondition))
		}
	}
}

func TestRequestsReachTheMirrorInTheOrderOfTheirCreation(t *testing.T) {
	request := func(name, createdRevision string, attributed metav1.ConditionStatus) v1alpha1.CommitRequest {
		r := v1alpha1.CommitRequest{
			ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: "50"},
			Spec:       v1alpha1.CommitRequestSpec{RequestedBy: "alice", CloseDelaySeconds: 2},
			Status:     v1alpha1.CommitRequestStatus{CreatedRevision: createdRevision},
		}
		if attributed != "" {
			status.Set(&r, v1alpha1.AuthorAttributedCondition, attributed, "Reason", "")
		}
		return r
	}
	specs := specsInOrder([]v1alpha1.CommitRequest{
		request("behind the new one", "60", metav1.ConditionTrue),
		request("new", "", ""),
		request("unverified", "10", metav1.ConditionFalse),
		request("verified", "9", metav1.ConditionTrue),
	})
	require.Equal(t, []mirror.RequestSpec{
		{Name: "verified", Username: "alice", Delay: 2 * time.Second},
		{Name: "unverified", Delay: 2 * time.Second},
	}, specs)
}

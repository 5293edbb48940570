package hold

import (
	"context"
	"errors"
	"maps"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/policy"
	"tideway.dev/tideway/internal/moment"
	"tideway.dev/tideway/spoke"
	"tideway.dev/tideway/spoke/manifest"
)

var configMaps = spoke.Type{GroupVersionResource: schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}}

// fakeCluster has one object, the ConfigMap shop/web, whose UID is "1".
type fakeCluster struct {
	mu          sync.Mutex
	annotations manifest.Fields
	writeErr    error
	// fluxCommit is "" if Flux's objects cannot be read.
	fluxCommit string
}

func (c *fakeCluster) State() spoke.ClusterState { return spoke.ClusterState{} }

func (c *fakeCluster) Metadata(context.Context, string, spoke.ObjectRef) (manifest.Fields, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return manifest.Fields{"metadata": manifest.Fields{"uid": "1", "annotations": maps.Clone(c.annotations)}}, nil
}

func (c *fakeCluster) Annotate(_ context.Context, _ string, _ spoke.ObjectRef, _, changes manifest.Fields, _ string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.writeErr == nil {
		maps.Copy(c.annotations, changes)
		maps.DeleteFunc(c.annotations, func(_ string, value manifest.Value) bool { return value == nil })
	}
	return c.writeErr
}

func (c *fakeCluster) FluxCommit(context.Context, string, types.NamespacedName) (string, bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.fluxCommit, c.fluxCommit != "", nil
}

func (c *fakeCluster) change(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()
}

// current returns the object's annotations, once the Keepers have done what is due.
func (c *fakeCluster) current() manifest.Fields {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.annotations)
}

// testTarget plays the reconciler of a target in the hub namespace shop, whose holds last an hour.
type testTarget struct {
	t       *testing.T
	cluster *fakeCluster
	keeper  *Keeper
	stop    context.CancelFunc
	spec    Spec
}

func newTestTarget(t *testing.T, name string, cluster *fakeCluster) *testTarget {
	t.Helper()
	provider := &v1alpha1.ClusterProvider{Spec: v1alpha1.ClusterProviderSpec{
		AllowedNamespaces: &v1alpha1.NamespaceMatcher{Selector: &metav1.LabelSelector{}},
	}}
	access, err := policy.Admit(provider, policy.Tenant{Name: "shop"})
	require.NoError(t, err)
	target := &testTarget{t: t, cluster: cluster, stop: func() {}, spec: Spec{
		Target: types.NamespacedName{Namespace: "shop", Name: name}, ClusterID: "east", Duration: time.Hour,
		Scope: access.HoldScope(spoke.Namespaces{}), HasFinalizer: true,
	}}
	target.restart()
	return target
}

// restart replaces the Keeper by one that has no wishes yet.
func (x *testTarget) restart() {
	x.stop()
	var ctx context.Context
	ctx, x.stop = context.WithCancel(x.t.Context())
	x.keeper = NewKeeper(ctx, func(string) (Cluster, bool) { return x.cluster, true }, func() bool { return true }, func(types.NamespacedName) {})
	x.spec.Wishes = Wishes{}
}

// reconcile stores the report as the status, as often as it takes to place or to remove a hold.
func (x *testTarget) reconcile() (report Report) {
	for range 3 {
		report = x.keeper.Apply(x.spec)
		x.spec.Stored = report.Holds
		synctest.Wait()
	}
	return report
}

func wishAt(changedAt time.Time) Wishes {
	object := &spoke.Object{Namespace: "shop", Name: "web", UID: "1", Labels: map[string]string{manifest.FluxNameLabel: "apps"}}
	return Wishes{Complete: true, Objects: []Wish{{Type: configMaps, Object: object, ChangedAt: changedAt}}}
}

func (x *testTarget) hotfix() Report {
	x.spec.Wishes = wishAt(time.Now())
	return x.reconcile()
}

func (x *testTarget) requireHeldUntil(until time.Time) {
	x.t.Helper()
	annotations := x.cluster.current()
	require.Equal(x.t, "disabled", annotations[manifest.ReconcileDisabled.Key])
	require.Equal(x.t, moment.Format(until), annotations[v1alpha1.HoldUntilAnnotation])
}

func (x *testTarget) requireReleased() {
	x.t.Helper()
	require.Equal(x.t, Report{}, x.reconcile())
	require.Empty(x.t, x.cluster.current())
}

func withTarget(t *testing.T, name string, test func(t *testing.T, x *testTarget)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			test(t, newTestTarget(t, "first", &fakeCluster{annotations: manifest.Fields{}, fluxCommit: "old"}))
		})
	})
}

func TestWhatEndsAHold(t *testing.T) {
	merge := func(x *testTarget) {
		x.spec.Wishes.Objects[0].MergedAt, x.spec.Wishes.Objects[0].MergedIn = time.Now(), []string{"merge"}
	}
	for why, end := range map[string]func(x *testTarget){
		"the wish ends":         func(x *testTarget) { x.spec.Wishes = Wishes{Complete: true} },
		"the spec has no hold":  func(x *testTarget) { x.spec.Duration = 0 },
		"policy allows no hold": func(x *testTarget) { x.spec.Scope, x.spec.Wishes = policy.HoldScope{}, Wishes{} },
		"the time is up":        func(*testTarget) { time.Sleep(time.Hour) },
		"the time is up, and a longer hold comes too late": func(x *testTarget) {
			x.spec.Duration = 2 * time.Hour
			x.reconcile()
			time.Sleep(time.Hour)
		},
		"the time is up after a restart without the Git host": func(x *testTarget) {
			x.restart()
			x.reconcile()
			x.requireHeldUntil(time.Now().Add(time.Hour))
			time.Sleep(time.Hour)
		},
		"the status has lost the hold, whose request has ended meanwhile": func(x *testTarget) {
			x.spec.Stored = nil
			x.restart()
			x.spec.Wishes = wishAt(time.Unix(0, 0))
			x.spec.Wishes.Objects[0].WasFoundHeld = true
		},
		"the time was up before a restart": func(x *testTarget) {
			x.restart()
			time.Sleep(2 * time.Hour)
		},
		"the target is gone": func(x *testTarget) {
			x.keeper.Release(x.spec.Target)
			require.Empty(x.t, x.cluster.current())
			x.spec = Spec{}
		},
		"Flux gets the merge": func(x *testTarget) {
			merge(x)
			x.reconcile()
			time.Sleep(time.Minute)
			x.requireHeldUntil(time.Now().Add(59 * time.Minute))
			x.cluster.change(func() { x.cluster.fluxCommit = "merge" })
			time.Sleep(askInterval)
		},
		"nobody can tell whether Flux has the merge": func(x *testTarget) {
			x.cluster.change(func() { x.cluster.fluxCommit = "" })
			merge(x)
		},
		"the cluster answers again": func(x *testTarget) {
			x.cluster.change(func() { x.cluster.writeErr = errors.New("connection refused") })
			x.spec.Duration = 0
			report := x.reconcile()
			require.Len(x.t, report.Holds, 1)
			require.Equal(x.t, time.Now(), report.FailingSince)
			x.cluster.change(func() { x.cluster.writeErr = nil })
			time.Sleep(maxRetryPause)
		},
	} {
		withTarget(t, why, func(t *testing.T, x *testTarget) {
			require.True(t, x.hotfix().Holds[0].Placed)
			x.requireHeldUntil(time.Now().Add(time.Hour))
			end(x)
			x.requireReleased()
		})
	}
}

func TestWhenAHoldIsPlaced(t *testing.T) {
	withTarget(t, "not before the stored target lists it and has its finalizer", func(t *testing.T, x *testTarget) {
		x.spec.Wishes = wishAt(time.Now())
		require.Len(t, x.keeper.Apply(x.spec).Holds, 1)
		require.Empty(t, x.cluster.current())
		x.spec.HasFinalizer = false
		x.reconcile()
		require.Empty(t, x.cluster.current())
	})
	withTarget(t, "not on another object of the same name", func(_ *testing.T, x *testTarget) {
		x.spec.Wishes = wishAt(time.Now())
		x.spec.Wishes.Objects[0].Object.UID = "0"
		x.requireReleased()
	})
	withTarget(t, "not where policy forbids it", func(t *testing.T, x *testTarget) {
		x.spec.Scope = policy.HoldScope{}
		require.Equal(t, v1alpha1.HoldNotAllowedReason, x.hotfix().Problem.Reason)
		require.Empty(t, x.cluster.current())
	})
	withTarget(t, "as soon as the hub has the right", func(t *testing.T, x *testTarget) {
		until := time.Now().Add(time.Hour)
		x.cluster.writeErr = apierrors.NewForbidden(configMaps.GroupResource(), "web", errors.New("no"))
		report := x.hotfix()
		require.Equal(t, v1alpha1.HoldForbiddenReason, report.Problem.Reason)
		require.False(t, report.Holds[0].Placed)
		x.cluster.change(func() { x.cluster.writeErr = nil })
		time.Sleep(maxRetryPause)
		x.requireHeldUntil(until)
		require.Nil(t, x.reconcile().Problem)
	})
	withTarget(t, "for longer only after a later change", func(_ *testing.T, x *testTarget) {
		first := time.Now()
		x.hotfix()
		time.Sleep(time.Minute)
		x.restart()
		x.spec.Wishes = wishAt(first)
		x.reconcile()
		x.requireHeldUntil(first.Add(time.Hour))
		x.hotfix()
		x.requireHeldUntil(time.Now().Add(time.Hour))
	})
	withTarget(t, "until the last of two targets lets go", func(t *testing.T, x *testTarget) {
		other := newTestTarget(t, "second", x.cluster)
		other.spec.Duration = 2 * time.Hour
		other.hotfix()
		x.hotfix()
		x.requireHeldUntil(time.Now().Add(2 * time.Hour))
		other.spec.Duration = 0
		require.Empty(t, other.reconcile().Holds)
		x.requireHeldUntil(time.Now().Add(time.Hour))
		time.Sleep(time.Hour)
		x.requireReleased()
	})
}

func TestAHoldLeavesAPersonsAnnotationAlone(t *testing.T) {
	for value, through := range map[string]manifest.Value{"disabled": nil, "enabled": manifest.ApplyIgnored.Key} {
		withTarget(t, value, func(t *testing.T, x *testTarget) {
			own := manifest.Fields{manifest.ReconcileDisabled.Key: value}
			x.cluster.annotations = maps.Clone(own)
			x.hotfix()
			require.Equal(t, through, x.cluster.current()[v1alpha1.HoldThroughAnnotation])
			time.Sleep(time.Hour)
			require.Equal(t, own, x.cluster.current())
		})
	}
}

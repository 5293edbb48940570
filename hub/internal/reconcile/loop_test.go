package reconcile

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/shard"
)

var (
	key         = client.ObjectKey{Namespace: "team", Name: "all"}
	errRefused  = apierrors.NewInternalError(errors.New("etcd is full"))
	errConflict = apierrors.NewConflict(schema.GroupResource{Resource: "gittargets"}, "east", errors.New("modified"))
)

// testLoop runs a loop on one FleetTarget, inside a synctest bubble. The FleetTarget was Ready in generation 1,
// and now has generation 2 and a reconcile request.
type testLoop struct {
	t         *testing.T
	client    client.Client
	recorder  *events.FakeRecorder
	loop      *Loop[v1alpha1.FleetTarget, *v1alpha1.FleetTarget]
	reconcile func(*v1alpha1.FleetTarget) (Result, error)
	forgotten []client.ObjectKey
}

func newTestLoop(t *testing.T, intercept interceptor.Funcs) *testLoop {
	t.Helper()
	scheme := runtime.NewScheme()
	require.NoError(t, v1alpha1.AddToScheme(scheme))
	object := &v1alpha1.FleetTarget{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Generation: 1}}
	status.Ready(object, "all is well")
	acknowledge(object)
	object.Generation = 2
	object.Annotations = map[string]string{meta.ReconcileRequestAnnotation: "now"}

	l := &testLoop{t: t, recorder: events.NewFakeRecorder(10)}
	l.client = fake.NewClientBuilder().WithScheme(scheme).WithObjects(object).WithStatusSubresource(object).WithInterceptorFuncs(intercept).Build()
	l.loop = &Loop[v1alpha1.FleetTarget, *v1alpha1.FleetTarget]{reader: l.client, outbox: newOutbox(l.client, l.recorder), reconciler: l}
	go func() { _ = l.loop.outbox.Start(t.Context()) }()
	return l
}

func (l *testLoop) Reconcile(_ context.Context, object *v1alpha1.FleetTarget) (Result, error) {
	return l.reconcile(object)
}

func (l *testLoop) Forget(name client.ObjectKey) { l.forgotten = append(l.forgotten, name) }

// run reconciles once with a reconciler that counts three clusters, sets Ready, and returns result and err.
func (l *testLoop) run(result Result, err error) error {
	l.reconcile = func(object *v1alpha1.FleetTarget) (Result, error) {
		object.Status.Clusters = 3
		status.Ready(object, "all is well")
		return result, err
	}
	_, returned := l.loop.Reconcile(l.t.Context(), ctrl.Request{NamespacedName: key})
	return returned
}

func (l *testLoop) stored() *v1alpha1.FleetTarget {
	synctest.Wait()
	object := &v1alpha1.FleetTarget{}
	require.NoError(l.t, l.client.Get(l.t.Context(), key, object))
	return object
}

// events returns the type and the reason of each Event since the last call.
func (l *testLoop) events() (recorded []string) {
	synctest.Wait()
	for len(l.recorder.Events) > 0 {
		words := strings.Fields(<-l.recorder.Events)
		recorded = append(recorded, words[0]+" "+words[1])
	}
	return recorded
}

func TestWhatIsStoredAfterAReconcile(t *testing.T) {
	failed := []string{"Warning " + meta.ReconciliationFailedReason}
	for name, tc := range map[string]struct {
		result       Result
		err          error
		clusters     int32
		ready        bool
		acknowledged bool
		events       []string
	}{
		"success answers the generation and the request": {clusters: 3, ready: true, acknowledged: true},
		"an error keeps the counts and ends Ready":       {err: errRefused, clusters: 3, events: failed},
		"a conflict is no failure of the object":         {err: fmt.Errorf("update: %w", errConflict), clusters: 3, ready: true},
		"a conflict does not hide another error":         {err: fmt.Errorf("update: %w", errors.Join(errConflict, errRefused)), clusters: 3, events: failed},
		"an unfinished object reports its error too":     {result: StoreUnfinished, err: errRefused, clusters: 3, events: failed},
		"a kept status is not written":                   {result: KeepStatus, ready: true},
		"a final status outlasts an error":               {result: KeepStatus, err: errRefused, ready: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := newTestLoop(t, interceptor.Funcs{})
				assert.Equal(t, tc.err, l.run(tc.result, tc.err), "the controller retries after an error")
				stored := l.stored()
				assert.Equal(t, tc.clusters, stored.Status.Clusters)
				assert.Equal(t, tc.ready, conditions.IsReady(stored))
				assert.Equal(t, tc.result == StoreUnfinished, conditions.IsUnknown(stored, meta.ReadyCondition))
				assert.Equal(t, tc.acknowledged, stored.Status.ObservedGeneration == 2)
				assert.Equal(t, tc.acknowledged, !status.Requested(stored))
				assert.Equal(t, tc.events, l.events())
			})
		})
	}
}

func TestALastingFailureIsWrittenOnceAndEndsWithItsCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newTestLoop(t, interceptor.Funcs{})
		require.Error(t, l.run(StoreStatus, errRefused))
		first := l.stored()
		assert.Contains(t, conditions.GetMessage(first, meta.ReadyCondition), "etcd is full")

		time.Sleep(time.Minute)
		require.Error(t, l.run(StoreStatus, errRefused))
		time.Sleep(time.Minute)
		assert.Equal(t, first.ResourceVersion, l.stored().ResourceVersion)

		require.NoError(t, l.run(StoreStatus, nil))
		assert.True(t, conditions.IsReady(l.stored()))
		assert.Equal(t, []string{"Warning " + meta.ReconciliationFailedReason, "Normal " + meta.SucceededReason}, l.events())
	})
}

func TestAnErrorIsPutDownToTheCacheOnlyForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newTestLoop(t, interceptor.Funcs{})
		missing := apierrors.NewNotFound(schema.GroupResource{Resource: "Namespace"}, "team")
		require.Error(t, l.run(StoreStatus, missing))
		assert.True(t, conditions.IsReady(l.stored()))

		time.Sleep(maxCacheLag)
		require.Error(t, l.run(StoreStatus, missing))
		assert.False(t, conditions.IsReady(l.stored()))

		require.NoError(t, l.run(StoreStatus, nil))
		assert.True(t, conditions.IsReady(l.stored()))
		require.Error(t, l.run(StoreStatus, missing))
		assert.True(t, conditions.IsReady(l.stored()), "a success has ended the series")
	})
}

func TestAnErrorWhoseTextKeepsChangingIsNotWrittenAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newTestLoop(t, interceptor.Funcs{})
		message := func() string { return conditions.GetMessage(l.stored(), meta.ReadyCondition) }
		require.Error(t, l.run(StoreStatus, errors.New("request 1")))
		assert.Equal(t, "request 1", message())
		require.Error(t, l.run(StoreStatus, errors.New("request 2")))
		assert.Equal(t, "request 1", message())
		time.Sleep(repeatedFailureDelay)
		assert.Equal(t, "request 2", message())
	})
}

func TestARefusedPatchIsRetriedAndGetsItsEventOnlyOnceStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recovery := time.Now().Add(time.Minute)
		l := newTestLoop(t, interceptor.Funcs{SubResourcePatch: func(
			ctx context.Context, c client.Client, _ string, object client.Object, patch client.Patch, options ...client.SubResourcePatchOption,
		) error {
			if time.Now().Before(recovery) {
				return errRefused
			}
			return c.Status().Patch(ctx, object, patch, options...)
		}})
		require.Error(t, l.run(StoreStatus, errRefused))
		assert.Empty(t, l.events())
		time.Sleep(2 * time.Minute)
		assert.False(t, conditions.IsReady(l.stored()))
		assert.Len(t, l.events(), 1)
	})
}

func TestAWriteThatWaitsForTheLeaseIsNoFailureOfTheObject(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newTestLoop(t, interceptor.Funcs{})
		l.reconcile = func(*v1alpha1.FleetTarget) (Result, error) {
			return StoreStatus, fmt.Errorf("create a child: %w", shard.ErrNotLeading)
		}
		result, err := l.loop.Reconcile(t.Context(), ctrl.Request{NamespacedName: key})
		require.NoError(t, err)
		assert.Positive(t, result.RequeueAfter)
		assert.True(t, conditions.IsReady(l.stored()))
		assert.Empty(t, l.events())
	})
}

func TestAStatusIsStoredAsSoonAsTheLeaseIsHeldAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recovery := time.Now().Add(2 * time.Minute)
		l := newTestLoop(t, interceptor.Funcs{SubResourcePatch: func(
			ctx context.Context, c client.Client, _ string, object client.Object, patch client.Patch, options ...client.SubResourcePatchOption,
		) error {
			if time.Now().Before(recovery) {
				return shard.ErrNotLeading
			}
			return c.Status().Patch(ctx, object, patch, options...)
		}})
		require.NoError(t, l.run(StoreStatus, nil))
		time.Sleep(time.Until(recovery) + shard.RetryPeriod)
		assert.EqualValues(t, 3, l.stored().Status.Clusters)
	})
}

func TestADeletedObjectIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newTestLoop(t, interceptor.Funcs{})
		require.NoError(t, l.client.Delete(t.Context(), l.stored()))
		require.NoError(t, l.run(StoreStatus, errRefused))
		assert.Equal(t, []client.ObjectKey{key}, l.forgotten)
	})
}

func TestWait(t *testing.T) {
	ready := func(object *v1alpha1.FleetTarget) { status.Ready(object, "") }
	for name, tc := range map[string]struct {
		generation int64
		before     func(*v1alpha1.FleetTarget)
		result     Result
		reason     string
	}{
		"a restart keeps Ready":                {1, ready, KeepStatus, meta.SucceededReason},
		"a new generation is progressing":      {2, ready, StoreStatus, meta.ProgressingReason},
		"an object without a status gets one":  {1, func(*v1alpha1.FleetTarget) {}, StoreStatus, meta.ProgressingReason},
		"an error that has passed is not kept": {1, func(object *v1alpha1.FleetTarget) { setFailed(object, StoreStatus, errRefused) }, StoreStatus, meta.ProgressingReason},
	} {
		object := &v1alpha1.FleetTarget{ObjectMeta: metav1.ObjectMeta{Generation: tc.generation}}
		object.Status.ObservedGeneration = 1
		tc.before(object)
		assert.Equal(t, tc.result, Wait(object, "connecting"), name)
		assert.Equal(t, tc.reason, conditions.GetReason(object, meta.ReadyCondition), name)
	}
}

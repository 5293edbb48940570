package bundlerelease

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/delivery"
	"tideway.dev/tideway/hub/delivery/bundle"
	"tideway.dev/tideway/hub/delivery/module"
	"tideway.dev/tideway/hub/delivery/rollout"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/internal/problem"
)

// fixedVersion resolves every module to the same version.
type fixedVersion string

func (v fixedVersion) Resolve(context.Context, string, v1alpha1.ModuleReference) (module.Module, error) {
	return module.Module{Version: string(v)}, nil
}

func bundleOf(modules ...string) *v1alpha1.BundleRelease {
	b := &v1alpha1.BundleRelease{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "shop", UID: "parent"}}
	for _, name := range modules {
		b.Spec.Modules = append(b.Spec.Modules, v1alpha1.BundleModule{Name: name, Module: v1alpha1.ModuleReference{Version: "1.0.0"}})
	}
	status.Ready(b, "")
	return b
}

func readyProvider(name string) *v1alpha1.ClusterProvider {
	provider := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: name}}
	status.Ready(provider, "")
	return provider
}

// readyReleases returns the releases of a bundle on cluster a, up to date and Ready.
func readyReleases(t *testing.T, b *v1alpha1.BundleRelease) map[string]*v1alpha1.ModuleRelease {
	t.Helper()
	releases, err := bundle.DesiredReleases(b, b.Spec.Modules, readyProvider("a"))
	require.NoError(t, err)
	byName := map[string]*v1alpha1.ModuleRelease{}
	for _, r := range releases {
		status.Ready(r, "")
		byName[r.Name] = r
	}
	return byName
}

func TestABundleCountsItsClustersAndLeavesReadyWhateverTheHubAnswers(t *testing.T) {
	serverError := apierrors.NewInternalError(errors.New("etcd is down"))
	for why, c := range map[string]struct {
		// answer is what the API server returns for every write.
		answer error
		// requested makes the bundle patch its existing release before it creates the new release.
		requested bool

		wantError       bool
		reason          string
		updated, failed int32
	}{
		"the release is created": {reason: meta.ProgressingReason, updated: 2},
		"the cache is stale":     {answer: apierrors.NewAlreadyExists(schema.GroupResource{}, ""), reason: meta.ProgressingReason, updated: 2},
		"the release is forbidden": {
			answer: apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("quota")),
			reason: v1alpha1.InvalidDeclarationReason, updated: 2, failed: 1,
		},
		"creating fails with a 500": {answer: serverError, wantError: true, reason: meta.ProgressingReason, updated: 1},
		"patching fails with a 500": {answer: serverError, requested: true, wantError: true, reason: meta.ProgressingReason, updated: 1},
	} {
		t.Run(why, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				hub := interceptor.NewClient(nil, interceptor.Funcs{
					Get: func(_ context.Context, _ client.WithWatch, key client.ObjectKey, _ client.Object, _ ...client.GetOption) error {
						return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
					},
					Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error { return c.answer },
					Patch: func(context.Context, client.WithWatch, client.Object, client.Patch, ...client.PatchOption) error {
						return c.answer
					},
				})
				b := bundleOf("web")
				seen := observation{
					selected: []*v1alpha1.ClusterProvider{readyProvider("a"), readyProvider("b")},
					releases: map[string]map[string]*v1alpha1.ModuleRelease{"a": readyReleases(t, b)},
				}
				b.Spec.Modules[0].Module.Version = "1.x"
				if c.requested {
					b.Annotations = map[string]string{meta.ReconcileRequestAnnotation: "now"}
				}
				r := newReconciler(t.Context(), hub, fixedVersion("1.0.0"))
				r.resolveVersions(b)
				synctest.Wait()

				result, err := r.rollOut(t.Context(), b, seen)
				require.Equal(t, reconcile.StoreStatus, result)
				require.Equal(t, c.wantError, err != nil)
				require.Equal(t, c.reason, conditions.GetReason(b, meta.ReadyCondition))
				s := b.Status
				require.Equal(t, []int32{2, c.updated, 1, c.failed}, []int32{s.Clusters, s.UpdatedClusters, s.ReadyClusters, s.FailedClusters})
				require.Equal(t, []v1alpha1.ResolvedModule{{Name: "web", Version: "1.0.0"}}, s.Modules)
			})
		})
	}
}

// countingResolver counts the requests to a registry.
type countingResolver struct{ requests atomic.Int32 }

func (c *countingResolver) Resolve(context.Context, string, v1alpha1.ModuleReference) (module.Module, error) {
	c.requests.Add(1)
	return module.Module{}, nil
}

func TestABundleThatMayDeliverNowhereAsksNoRegistry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var registry countingResolver
		r := newReconciler(t.Context(), nil, &registry)
		b := bundleOf("web")
		_, err := r.rollOut(t.Context(), b, observation{selected: []*v1alpha1.ClusterProvider{readyProvider("a")}})
		require.NoError(t, err)
		synctest.Wait()
		require.EqualValues(t, 1, registry.requests.Load())

		_, err = r.rollOut(t.Context(), b, observation{})
		require.NoError(t, err)
		time.Sleep(time.Hour)
		require.EqualValues(t, 1, registry.requests.Load())
		require.True(t, conditions.IsReady(b))
	})
}

func TestTheProgressOfOneCluster(t *testing.T) {
	retryAfter := func(reason string) func(*v1alpha1.BundleModule, *v1alpha1.ModuleRelease) {
		return func(_ *v1alpha1.BundleModule, web *v1alpha1.ModuleRelease) {
			status.Progressing(web, "")
			web.Status.History = []v1alpha1.Attempt{{Reason: reason}}
		}
	}
	for why, c := range map[string]struct {
		// change is given the module web and its release, which is up to date and Ready.
		change func(*v1alpha1.BundleModule, *v1alpha1.ModuleRelease)
		// dropped removes the bundle's other module.
		dropped bool
		want    rollout.ClusterProgress
	}{
		"nothing has changed": {},
		"a new version needs an update": {
			change: func(m *v1alpha1.BundleModule, _ *v1alpha1.ModuleRelease) { m.Module.Version = "2.0.0" },
			want:   rollout.ClusterProgress{Outdated: true},
		},
		"a suspended module gets no new version, and holds up nothing": {
			change: func(m *v1alpha1.BundleModule, web *v1alpha1.ModuleRelease) {
				m.Module.Version = "2.0.0"
				m.Suspend = true
				status.Suspended(web)
			},
		},
		"a retry still counts as failed": {
			change: retryAfter(v1alpha1.ApplyFailedReason),
			want:   rollout.ClusterProgress{Health: delivery.Progressing, Failed: true, Unverified: true},
		},
		"an outage says nothing against the spec": {
			change: retryAfter(v1alpha1.ClusterNotReadyReason),
			want:   rollout.ClusterProgress{Health: delivery.Progressing, Failed: true},
		},
		"deleting a dropped module is an update": {dropped: true, want: rollout.ClusterProgress{Outdated: true}},
		"a dropped module stays until the others are Ready": {
			change:  func(_ *v1alpha1.BundleModule, web *v1alpha1.ModuleRelease) { status.Progressing(web, "") },
			dropped: true,
			want:    rollout.ClusterProgress{Health: delivery.Progressing},
		},
	} {
		t.Run(why, func(t *testing.T) {
			b := bundleOf("web", "worker")
			existing := readyReleases(t, b)
			if c.change != nil {
				c.change(&b.Spec.Modules[0], sortedByName(existing)[0])
			}
			if c.dropped {
				b.Spec.Modules = b.Spec.Modules[:1]
			}
			got := *newBundleCluster(b, b.Spec.Modules, readyProvider("a"), existing).progress
			got.Name, got.Cause = "", nil
			require.Equal(t, c.want, got)
		})
	}
}

func TestTheStatusOfABundleThatIsBeingDeleted(t *testing.T) {
	fail := func(o status.Conditioned) { status.Retrying(o, problem.New(v1alpha1.PruneFailedReason, "failed")) }
	for why, c := range map[string]struct {
		set      func(status.Conditioned)
		deleting bool
		want     string
	}{
		"a release is being uninstalled":            {func(o status.Conditioned) { status.Progressing(o, "") }, true, meta.ProgressingReason},
		"an uninstall fails":                        {fail, true, v1alpha1.PruneFailedReason},
		"a suspended release holds the deletion up": {status.Suspended, true, meta.SuspendedReason},
		"a failure before the deletion is ignored":  {fail, false, meta.ProgressingReason},
	} {
		t.Run(why, func(t *testing.T) {
			b := bundleOf("web")
			releases := readyReleases(t, b)
			web := sortedByName(releases)[0]
			c.set(web)
			if c.deleting {
				web.DeletionTimestamp = new(metav1.Now())
			}
			setDeletionStatus(b, observation{
				selected: []*v1alpha1.ClusterProvider{readyProvider("a")},
				releases: map[string]map[string]*v1alpha1.ModuleRelease{"a": releases},
			})
			require.Equal(t, c.want, conditions.GetReason(b, meta.ReadyCondition))
		})
	}
}

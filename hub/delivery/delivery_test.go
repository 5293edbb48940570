package delivery

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/internal/reconcile"
	"tideway.dev/tideway/hub/internal/status"
	"tideway.dev/tideway/hub/shard"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/spoke"
)

// accessWith returns the access of the default shard, which has connected to no cluster yet.
func accessWith(t *testing.T, objects ...client.Object) *ClusterAccess {
	t.Helper()
	scheme := runtime.NewScheme()
	require.NoError(t, errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team"}}
	reader := fake.NewClientBuilder().WithScheme(scheme).WithObjects(namespace).WithObjects(objects...).Build()
	return &ClusterAccess{Reader: reader, Fleet: spoke.NewFleet(spoke.Limits{ClusterSize: spoke.DefaultMaxClusterSize}, func(string) {}), Shard: shard.Default}
}

func releaseOn(cluster v1alpha1.ObjectName) *v1alpha1.ModuleRelease {
	r := &v1alpha1.ModuleRelease{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "shop", ResourceVersion: "1"}}
	r.Spec.ClusterProviderRef.Name = cluster
	return r
}

func TestAnObjectBelongsToTheShardOfItsProvider(t *testing.T) {
	east := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: "east", Labels: map[string]string{v1alpha1.ShardLabel: "blue"}}}
	for why, c := range map[string]struct {
		cluster   v1alpha1.ObjectName
		replica   shard.Name
		wantOther bool
	}{
		"the provider's shard runs it":                  {"east", "blue", false},
		"the default shard then does not":               {"east", shard.Default, true},
		"without a provider, the default shard runs it": {"missing", shard.Default, false},
		"without a provider, no other shard does":       {"missing", "blue", true},
	} {
		t.Run(why, func(t *testing.T) {
			access := accessWith(t, east.DeepCopy())
			access.Shard = c.replica
			lookup, err := access.FindProvider(t.Context(), releaseOn(c.cluster))
			require.NoError(t, err)
			require.Equal(t, c.wantOther, lookup.OtherShard)
			require.Equal(t, c.cluster == "missing", lookup.Provider == nil)
		})
	}
}

func TestWhatKeepsAnObjectFromItsCluster(t *testing.T) {
	closed := &v1alpha1.ClusterProvider{}
	open := &v1alpha1.ClusterProvider{}
	open.Spec.Delivery.AllowedNamespaces = &v1alpha1.NamespaceMatcher{Names: []v1alpha1.NamespaceName{"team"}}
	down := open.DeepCopy()
	status.Retrying(down, problem.New("Unreachable", "no answer"))

	for why, c := range map[string]struct {
		provider       *v1alpha1.ClusterProvider
		defaultAccount string
		// wantReason is empty for a mere wait.
		wantReason string
	}{
		"the provider does not exist":               {nil, "deployer", v1alpha1.ClusterProviderNotFoundReason},
		"the namespace is not allowed":              {closed, "deployer", v1alpha1.NamespaceNotAuthorizedReason},
		"no account is not the provider's identity": {open, "", v1alpha1.ProviderIdentityNotAllowedReason},
		"policy comes before the cluster's health":  {down, "", v1alpha1.ProviderIdentityNotAllowedReason},
		"the cluster is down":                       {down, "deployer", v1alpha1.ClusterNotReadyReason},
		"the cluster has not answered yet":          {open, "deployer", ""},
	} {
		t.Run(why, func(t *testing.T) {
			access := accessWith(t)
			access.DefaultServiceAccount = c.defaultAccount
			_, blocker, err := access.Connect(t.Context(), releaseOn("east"), "", c.provider)
			require.NoError(t, err)
			require.NotNil(t, blocker)
			if c.wantReason == "" {
				require.Nil(t, blocker.Problem)
				require.NotEmpty(t, blocker.Waiting)
			} else {
				require.Equal(t, c.wantReason, blocker.Problem.Reason)
			}
		})
	}
}

func TestASourceIsFetchedOnlyForANamespaceThatMayDeliver(t *testing.T) {
	closed := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: "closed"}}
	open := &v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: "open"}}
	open.Spec.Delivery.AllowedNamespaces = &v1alpha1.NamespaceMatcher{Names: []v1alpha1.NamespaceName{"team"}}
	for why, c := range map[string]struct {
		cluster    v1alpha1.ObjectName
		oneIsOpen  bool
		wantReason string
	}{
		"its cluster admits it":                  {"open", true, ""},
		"its cluster does not, though one does":  {"closed", true, v1alpha1.NamespaceNotAuthorizedReason},
		"it names no cluster, and one admits it": {"", true, ""},
		"it names no cluster, and none does":     {"", false, v1alpha1.NamespaceNotAuthorizedReason},
		"its cluster is gone, and one admits it": {"missing", true, ""},
		"its cluster is gone, and none does":     {"missing", false, v1alpha1.ClusterProviderNotFoundReason},
	} {
		t.Run(why, func(t *testing.T) {
			access := accessWith(t, closed.DeepCopy())
			if c.oneIsOpen {
				access = accessWith(t, closed.DeepCopy(), open.DeepCopy())
			}
			lookup, err := access.FindProvider(t.Context(), releaseOn(c.cluster))
			require.NoError(t, err)
			blocker, err := access.AdmitDetection(t.Context(), releaseOn(c.cluster), lookup.Provider)
			require.NoError(t, err)
			if c.wantReason == "" {
				require.Nil(t, blocker)
			} else {
				require.Equal(t, c.wantReason, blocker.Problem.Reason)
			}
		})
	}
}

func TestOnlyARealFailureToPatchAFinalizerIsAnError(t *testing.T) {
	for why, c := range map[string]struct {
		answer    error
		wantError bool
	}{
		"the patch succeeds":     {},
		"the cache is stale":     {answer: apierrors.NewConflict(schema.GroupResource{}, "shop", errors.New("stale"))},
		"the object is gone":     {answer: apierrors.NewNotFound(schema.GroupResource{}, "shop")},
		"the API server refuses": {answer: apierrors.NewInternalError(errors.New("etcd is down")), wantError: true},
	} {
		t.Run(why, func(t *testing.T) {
			writer := interceptor.NewClient(nil, interceptor.Funcs{
				Patch: func(context.Context, client.WithWatch, client.Object, client.Patch, ...client.PatchOption) error {
					return c.answer
				},
			})
			object := releaseOn("east")
			hadFinalizer, err := AddFinalizer(t.Context(), writer, object)
			require.False(t, hadFinalizer)
			require.Equal(t, c.wantError, err != nil)

			object.Finalizers = []string{v1alpha1.DeliveryFinalizer}
			hadFinalizer, err = AddFinalizer(t.Context(), writer, object)
			require.NoError(t, err)
			require.True(t, hadFinalizer)

			result, err := RemoveFinalizer(t.Context(), writer, object)
			require.Equal(t, c.wantError, err != nil)
			require.Equal(t, c.wantError, result == reconcile.StoreStatus)
		})
	}
}

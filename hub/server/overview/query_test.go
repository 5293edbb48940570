package overview

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/shard"
)

// hubWith returns a fake API server with these objects.
func hubWith(t *testing.T, objects ...client.Object) client.WithWatch {
	t.Helper()
	scheme := runtime.NewScheme()
	require.NoError(t, errors.Join(v1alpha1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme)))
	return fake.NewClientBuilder().WithScheme(scheme).WithObjects(objects...).Build()
}

func TestAReportHasTheSelectedClustersAndEachFindingOnce(t *testing.T) {
	east := providerWith("east")
	east.Labels = map[string]string{"env": "prod"}
	objects := []client.Object{
		east, providerWith("west"), providerWith("spare"), targetWith("main", "east", notReady("Host")),
		moduleRelease("web", "west", notReady("Invalid")),
	}
	for name, reason := range map[string]string{"same-reason": "Host", "own-reason": "Typo"} {
		rule := &v1alpha1.WatchRule{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
		rule.Spec.TargetRef.Name = "main"
		rule.Status.Conditions = []metav1.Condition{notReady(reason)}
		objects = append(objects, rule)
	}
	for _, name := range []string{"repo", "unused"} {
		provider := &v1alpha1.GitProvider{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
		provider.Status.Conditions = []metav1.Condition{notReady("Host")}
		objects = append(objects, provider)
	}
	hub := hubWith(t, append(objects, &v1alpha1.ClusterPolicy{ObjectMeta: metav1.ObjectMeta{Name: "new"}})...)
	failingInShop := []string{"GitTarget shop/main", "ModuleRelease shop/web", "GitProvider shop/unused", "WatchRule shop/own-reason"}
	ofEast := []string{"GitTarget shop/main", "WatchRule shop/own-reason"}

	for name, c := range map[string]struct {
		query              FleetQuery
		clusters, findings []string
	}{
		"everything, with the worst first": {
			FleetQuery{Selector: labels.Everything()},
			[]string{"east", "spare", "west"},
			slices.Concat(failingInShop, []string{"ClusterPolicy new", "ClusterProvider spare", "ClusterProvider west"}),
		},
		"a namespace has only the clusters that it uses, and no cluster-scoped kinds": {
			FleetQuery{Namespace: "shop", Selector: labels.Everything()},
			[]string{"east", "west"},
			slices.Concat(failingInShop, []string{"ClusterProvider west"}),
		},
		"a cluster brings only its targets' rules": {FleetQuery{Cluster: "east", Selector: labels.Everything()}, []string{"east"}, ofEast},
		"so does a selector":                       {FleetQuery{Selector: labels.SelectorFromSet(east.Labels)}, []string{"east"}, ofEast},
	} {
		t.Run(name, func(t *testing.T) {
			report, err := c.query.BuildReport(t.Context(), hub, NewShardLeases(hub, "hub"))
			require.NoError(t, err)
			var clusters, findings []string
			for _, cluster := range report.Clusters {
				clusters = append(clusters, cluster.Name)
			}
			for _, finding := range report.Findings {
				findings = append(findings, finding.Object)
			}
			require.Equal(t, c.clusters, clusters)
			require.Equal(t, c.findings, findings)
		})
	}
}

func TestAForbiddenKindIsAskedForOnlyOnce(t *testing.T) {
	asked := 0
	hub := interceptor.NewClient(hubWith(t, targetWith("main", "east")), interceptor.Funcs{
		List: func(ctx context.Context, next client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			if _, isProviders := list.(*v1alpha1.ClusterProviderList); !isProviders {
				return next.List(ctx, list, options...)
			}
			asked++
			return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))
		},
	})
	query := FleetQuery{Selector: labels.Everything()}
	for range 2 {
		report, err := query.BuildReport(t.Context(), hub, NewShardLeases(hub, "hub"))
		require.NoError(t, err)
		require.Len(t, report.Clusters, 1)
	}
	require.Equal(t, 1, asked)

	query.Selector = labels.SelectorFromSet(labels.Set{"env": "prod"})
	_, err := query.BuildReport(t.Context(), hub, NewShardLeases(hub, "hub"))
	require.Error(t, err, "without the providers' labels, a selector would silently match nothing")
}

func TestSettled(t *testing.T) {
	require.True(t, Report{}.Settled())
	for worst, want := range map[HealthState]bool{Failing: false, Warning: false, Progressing: false, Unmirrored: true, Suspended: true} {
		require.Equal(t, want, Report{Findings: []Finding{{Health: worst}}}.Settled(), worst)
	}
}

func TestLeasesTellWhichShardsAreAbandoned(t *testing.T) {
	renewed := func(age time.Duration) []client.Object {
		return []client.Object{&coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: "hub", Name: shard.Default.LeaseName()},
			Spec:       coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: time.Now().Add(-age)}},
		}}
	}
	for name, c := range map[string]struct {
		leases           []client.Object
		abandoned, known bool
	}{
		"a fresh Lease means that the hub runs": {renewed(0), false, true},
		"an old Lease means that it does not":   {renewed(time.Hour), true, true},
		"without a Lease, nothing is known":     {nil, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			abandoned, known := NewShardLeases(hubWith(t, c.leases...), "hub").Abandoned(t.Context(), FleetObjects{})
			require.Equal(t, c.abandoned, abandoned.Has(shard.Default))
			require.Equal(t, c.known, known)
		})
	}
}

func TestOnlyTheLeaderExportsItsOwnActiveTargets(t *testing.T) {
	elsewhere := providerWith("west")
	elsewhere.Status.Shard = "other"
	hub := hubWith(t, providerWith("east"), elsewhere, targetWith("active", "east"), targetWith("foreign", "west"),
		targetWith("suspended", "east", notReady(meta.SuspendedReason)))
	for isLeader, want := range map[bool]int{true: 1, false: 0} {
		registry := prometheus.NewPedanticRegistry()
		registry.MustRegister(Metrics{Cache: hub, Shard: shard.Default, IsLeader: func() bool { return isLeader }})
		families, err := registry.Gather()
		require.NoError(t, err)
		series := map[string]int{}
		for _, family := range families {
			series[family.GetName()] = len(family.GetMetric())
		}
		require.Equal(t, 1, series["tideway_leading"])
		require.Equal(t, want, series["tideway_target_ready"])
	}
}

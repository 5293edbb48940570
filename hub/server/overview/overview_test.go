package overview

import (
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/shard"
)

type providerList = []*v1alpha1.ClusterProvider

func TestAClusterIsAsHealthyAsItsWorstPart(t *testing.T) {
	incomplete := targetWith("b", "east", isFalse(v1alpha1.CompleteCondition, "Gap"))
	cutOff := targetWith("a", "east", notReady("Down"), isFalse(v1alpha1.ClusterProviderReadyCondition, "Down"))
	up := providerList{providerWith("east")}
	down := providerList{providerWith("east", notReady("Down"))}
	abandoned := fleetWith(up, incomplete)
	abandoned.Abandoned = sets.New(shard.Default)
	otherAbandoned := fleetWith(up, targetWith("a", "east"))
	otherAbandoned.Abandoned = sets.New[shard.Name]("other")

	for name, c := range map[string]struct {
		fleet    FleetObjects
		health   HealthState
		findings []string
	}{
		"all is well":                                  {fleetWith(up, targetWith("a", "east")), Healthy, nil},
		"no target means not mirrored":                 {fleetWith(up), Unmirrored, []string{"Unmirrored Policy NoTargets"}},
		"a failure matters more than having no target": {fleetWith(down), Failing, []string{"Failing Cluster Down"}},
		"one bad target is enough":                     {fleetWith(up, targetWith("a", "east"), incomplete), Warning, []string{"Warning Git Gap"}},
		"a target does not repeat its provider":        {fleetWith(down, cutOff), Failing, []string{"Failing Cluster Down"}},
		"a target speaks for a hidden provider":        {fleetWith(nil, cutOff), Failing, []string{"Failing Cluster Down"}},
		"an abandoned shard's statuses are void":       {abandoned, Failing, []string{"Failing Cluster HubNotRunning"}},
		"another shard's outage does not matter":       {otherAbandoned, Healthy, nil},
	} {
		t.Run(name, func(t *testing.T) {
			clusters := c.fleet.Clusters()
			require.Len(t, clusters, 1)
			require.Equal(t, c.health, clusters[0].Health)
			require.Equal(t, c.findings, brief(clusters[0].Findings()))
		})
	}
}

func TestClustersAreSortedAndSummed(t *testing.T) {
	mirroring := func(name, cluster string, objects, pending int32, pendingFor, pushedAgo time.Duration) *v1alpha1.GitTarget {
		target := targetWith(name, cluster)
		target.Status.Objects = objects
		target.Status.Pending = pending
		target.Status.PendingSince = ago(pendingFor)
		target.Status.LastPushTime = ago(pushedAgo)
		return target
	}
	clusters := fleetWith(providerList{providerWith("b"), providerWith("a"), providerWith("z", notReady("Down"))},
		mirroring("one", "a", 10, 1, time.Second, time.Minute),
		mirroring("two", "a", 20, 2, time.Minute, time.Hour),
		targetWith("idle", "a"),
		mirroring("three", "b", 5, 4, time.Second, time.Hour),
	).Clusters()

	require.Equal(t, []string{"z", "a", "b"}, []string{clusters[0].Name, clusters[1].Name, clusters[2].Name})
	require.Equal(t, MirrorProgress{
		Objects: 30, Pending: 3, PendingSince: ago(time.Minute), LastPush: &Push{Target: "shop/one", Time: *ago(time.Minute)},
	}, clusters[1].MirrorProgress)
	require.Equal(t, Totals{Clusters: 3, ByHealth: map[HealthState]int{Failing: 1, Healthy: 2}, Targets: 4, Objects: 35, Pending: 7}, Sum(clusters))
}

func TestTheRevisionFollowsVersionsAndNotOrder(t *testing.T) {
	first := targetWith("a", "east")
	first.UID = "a"
	second := targetWith("b", "east")
	second.UID = "b"
	before := fleetWith(nil, first, second).Clusters()[0].Revision
	require.Equal(t, before, fleetWith(nil, second, first).Clusters()[0].Revision)
	second.ResourceVersion = "2"
	require.NotEqual(t, before, fleetWith(nil, first, second).Clusters()[0].Revision)
}

func TestDelay(t *testing.T) {
	pushed := &Push{DelaySeconds: 1.5}
	for name, c := range map[string]struct {
		progress MirrorProgress
		want     time.Duration
		known    bool
	}{
		"nothing has happened yet":                   {MirrorProgress{}, 0, false},
		"with nothing pending, the last push counts": {MirrorProgress{LastPush: pushed}, 1500 * time.Millisecond, true},
		"a pending change beats the last push":       {MirrorProgress{LastPush: pushed, PendingSince: ago(time.Minute)}, time.Minute, true},
		"clock skew gives no negative delay":         {MirrorProgress{PendingSince: ago(-time.Minute)}, 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			delay, known := c.progress.Delay(testNow)
			require.Equal(t, c.want, delay)
			require.Equal(t, c.known, known)
		})
	}
}

func TestSearch(t *testing.T) {
	cluster := ClusterSummary{Name: "east", Version: "v1.36", Health: Failing, Finding: &Finding{Reason: "Down"}, Labels: map[string]string{"env": "prod"}}
	for name, c := range map[string]struct {
		search string
		want   bool
	}{
		"an empty search matches":          {"", true},
		"words match parts, in any case":   {"EAS 1.36 failing down prod", true},
		"every word must match":            {"east west", false},
		"commas separate words":            {"env=prod,east", true},
		"a label's value must match whole": {"env=pro", false},
		"!= excludes a value":              {"env!=prod", false},
		"!= matches a missing label":       {"tier!=gold", true},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, c.want, cluster.Matches(c.search)) })
	}
}

func TestReleaseHealth(t *testing.T) {
	ready := isTrue(meta.ReadyCondition)
	for name, c := range map[string]struct {
		conditions []metav1.Condition
		want       HealthState
	}{
		"Ready without drift is healthy":    {[]metav1.Condition{ready, isFalse(v1alpha1.DriftedCondition, "None")}, Healthy},
		"drift is a warning":                {[]metav1.Condition{ready, isTrue(v1alpha1.DriftedCondition)}, Warning},
		"a failure matters more than drift": {[]metav1.Condition{notReady("Any"), isTrue(v1alpha1.DriftedCondition)}, Failing},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, c.want, summarizeRelease(moduleRelease("web", "east", c.conditions...)).Health)
		})
	}
}

func TestABundlesReleasesAreOneApplication(t *testing.T) {
	objects := []ReleaseObject{moduleRelease("web", "east")}
	for _, cluster := range []string{"west", "east"} {
		release := moduleRelease("child-"+cluster, cluster)
		release.Labels = map[string]string{v1alpha1.BundleLabel: "base"}
		release.Spec.ReleaseName = "web"
		objects = append(objects, release)
	}
	var got []string
	for _, release := range SummarizeReleases(objects) {
		got = append(got, release.Application+" "+release.Cluster)
	}
	require.Equal(t, []string{"shop/base/web east", "shop/base/web west", "shop/web east"}, got)
}

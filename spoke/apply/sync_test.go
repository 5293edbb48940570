package apply

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/manifest"
)

const configMapPath = "/api/v1/namespaces/prod/configmaps/"

var (
	widget    = plainObject("example.com/v1", "Widget", "w")
	widgetCRD = plainObject("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com")
)

func TestWhatAnUpgradeWrites(t *testing.T) {
	frozen := func(value string, actions ...string) string {
		return strings.Replace(configMap("a", value, actions...), "kind:", "immutable: true, kind:", 1)
	}
	quota := plainObject("v1", "ResourceQuota", "q")
	service := plainObject("v1", "Service", "s")
	for why, c := range map[string]struct {
		before, after []string
		noPrune       bool
		writes        string
		reason        string
	}{
		"steps go before kinds, and kinds before names": {
			after:  []string{service + configMap("z", "1") + configMap("b", "1"), configMap("a", "1")},
			writes: "PATCH configmaps/b, PATCH configmaps/z, PATCH services/s, PATCH configmaps/a",
		},
		"a kind is found right after its own step has defined it": {
			after:  []string{widget + widgetCRD},
			writes: "PATCH customresourcedefinitions/widgets.example.com, PATCH widgets/w",
		},
		"a kind that nothing defines stops its step": {after: []string{widget + service}, reason: v1alpha1.ApplyFailedReason},
		"a new quota limits its own release":         {after: []string{service + quota}, writes: "PATCH resourcequotas/q, PATCH services/s"},
		"an existing quota goes first, to make room": {
			before: []string{quota}, after: []string{quota + service},
			writes: "PATCH resourcequotas/q, PATCH services/s",
		},
		"stale objects are pruned after applying, last step first": {
			before: []string{configMap("a", "1") + service, configMap("b", "1")}, after: []string{configMap("c", "1")},
			writes: "PATCH configmaps/c, DELETE configmaps/b, DELETE services/s, DELETE configmaps/a",
		},
		"without prune nothing is deleted": {
			before: []string{service}, after: []string{configMap("a", "1")}, noPrune: true,
			writes: "PATCH configmaps/a",
		},
		"a failed upgrade prunes nothing": {
			before: []string{service}, after: []string{configMap("a", "1"), widget},
			writes: "PATCH configmaps/a", reason: v1alpha1.ApplyFailedReason,
		},
		"a one-off object is created": {after: []string{configMap("a", "1", "one-off: enabled")}, writes: "PATCH configmaps/a"},
		"a one-off object is never updated": {
			before: []string{configMap("a", "1")}, after: []string{configMap("a", "2", "one-off: enabled")},
		},
		"an immutable object is not replaced unasked": {
			before: []string{frozen("1")}, after: []string{frozen("2")},
			writes: "PATCH configmaps/a", reason: v1alpha1.ApplyFailedReason,
		},
		"a forced object is replaced": {
			before: []string{frozen("1")}, after: []string{frozen("2", "force: enabled")},
			writes: "PATCH configmaps/a, DELETE configmaps/a, PATCH configmaps/a",
		},
		"an object that is rendered twice stops everything": {after: []string{service, service}, reason: v1alpha1.InvalidModuleReason},
	} {
		t.Run(why, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster := newFakeCluster()
				cluster.mustSync(t, shop, releaseOf(t, c.before...))
				release := releaseOf(t, c.after...)
				release.Prune = !c.noPrune
				_, err := cluster.sync(t, shop, release)
				require.Equal(t, c.reason, reasonOf(err), err)
				require.Equal(t, c.writes, strings.Join(cluster.writes, ", "))
			})
		})
	}
}

func TestAReleaseThatWaitsOnlyAtTheEndPrunesNothingIfItIsUnhealthy(t *testing.T) {
	cluster := newFakeCluster()
	cluster.mustSync(t, shop, releaseOf(t, configMap("old", "1")))
	release := releaseOf(t, configMap("new", "1"))
	release.Wait, release.RequireHealth, release.CustomHealthKinds = false, true, []schema.GroupKind{{Kind: "ConfigMap"}}
	release.CustomHealth = func(context.Context, []*unstructured.Unstructured) ([]status.Status, error) {
		return []status.Status{status.FailedStatus}, nil
	}
	_, err := cluster.sync(t, shop, release)
	require.Equal(t, v1alpha1.HealthCheckFailedReason, reasonOf(err))
	require.Equal(t, []string{"PATCH configmaps/new"}, cluster.writes)
}

func TestReplacingACustomResourceKeepsItsClaims(t *testing.T) {
	database := func(class, force string) RenderedRelease {
		return releaseOf(t, widgetCRD, `{apiVersion: example.com/v1, kind: Widget, immutable: true, data: {class: `+class+`},
			metadata: {name: db, annotations: {action.timoni.sh/force: `+force+`}}}`)
	}
	cluster := newFakeCluster()
	cluster.served["/api/v1"] = append(cluster.served["/api/v1"], namespacedResource("PersistentVolumeClaim"))
	cluster.mustSync(t, shop, database("fast", disabled))
	owner := cluster.objects["/apis/example.com/v1/namespaces/prod/widgets/db"].GetUID()
	claim := `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: prod, resourceVersion: "1",
		ownerReferences: [{apiVersion: example.com/v1, kind: Widget, name: db, uid: "` + string(owner) + `"}]}}`
	const claims = "/api/v1/namespaces/prod/persistentvolumeclaims"
	cluster.objects[claims] = parseObject(t, "{apiVersion: v1, kind: PersistentVolumeClaimList, items: ["+claim+"]}")
	cluster.objects[claims+"/data"] = parseObject(t, claim)

	_, err := cluster.sync(t, shop, database("slow", disabled))
	require.ErrorContains(t, err, "would be lost")
	changes, err := cluster.open(t, shop).Plan(t.Context(), database("slow", enabled))
	require.NoError(t, err)
	require.Contains(t, changes, PlannedChange{ResourceID: RefOf(parseObject(t, claim)).ResourceID, Action: Keep, Reason: reasonHoldsData})
	cluster.mustSync(t, shop, database("slow", enabled))
	require.Contains(t, strings.Join(cluster.writes, ", "), "PATCH persistentvolumeclaims/data, DELETE widgets/db")
	require.Empty(t, cluster.objects[claims+"/data"].GetOwnerReferences())
}

func TestNothingIsAppliedUnlessTheInventoryListsIt(t *testing.T) {
	cluster := newFakeCluster()
	cluster.failing = []string{"/api/v1/namespaces/" + v1alpha1.InventoryNamespace + "/configmaps"}
	_, err := cluster.sync(t, shop, releaseOf(t, configMap("a", "1")))
	require.Equal(t, v1alpha1.InventoryFailedReason, reasonOf(err))
	require.Empty(t, cluster.writes)
}

func TestAnUnchangedReleaseCostsOneDiscoveryPerGroupVersionAndOneReadPerObject(t *testing.T) {
	cluster := newFakeCluster()
	release := releaseOf(t, configMap("a", "1")+configMap("b", "1"))
	var cache SyncCache
	for range 2 {
		_, err := cluster.open(t, shop).Sync(t.Context(), release, &cache, func(Progress) {})
		require.NoError(t, err)
	}
	require.Equal(t, []string{
		"GET /api/v1/namespaces/" + v1alpha1.InventoryNamespace + "/configmaps/" + shop.InventoryName(),
		"GET /api/v1", "GET " + configMapPath + "a", "GET " + configMapPath + "b",
	}, cluster.requests)
}

func TestDriftIsReportedAndCorrectedOnlyOnRequest(t *testing.T) {
	for why, c := range map[string]struct {
		correct bool
		writes  []string
	}{
		"reporting writes nothing":                    {},
		"correcting applies just the drifted objects": {correct: true, writes: []string{"PATCH configmaps/deleted", "PATCH configmaps/edited"}},
	} {
		t.Run(why, func(t *testing.T) {
			cluster := newFakeCluster()
			oneOff := configMap("once", "1", "one-off: enabled")
			release := releaseOf(t, configMap("edited", "1")+configMap("deleted", "1")+configMap("same", "1")+oneOff)
			release.CorrectDrift = c.correct
			cluster.mustSync(t, shop, release)
			delete(cluster.objects, configMapPath+"deleted")
			for _, name := range []string{"edited", "once"} {
				cluster.objects[configMapPath+name].Object["data"] = manifest.Fields{"value": "by hand"}
			}
			result, err := cluster.sync(t, shop, release)
			require.Equal(t, c.correct, err == nil, "a deleted object fails the release until it is back: %v", err)
			require.True(t, result.DriftKnown)
			require.Equal(t, []string{"ConfigMap/prod/deleted", "ConfigMap/prod/edited"}, names(result.Drifted))
			require.Equal(t, c.correct, result.DriftCorrected)
			require.Equal(t, c.writes, cluster.writes)
		})
	}
}

func TestWhichObjectsMayVanish(t *testing.T) {
	const oneOff = "metadata: {name: a, annotations: {action.timoni.sh/one-off: enabled}}"
	for object, want := range map[string]bool{
		"apiVersion: apps/v1, kind: Deployment":                               false,
		"apiVersion: batch/v1, kind: Job, spec: {ttlSecondsAfterFinished: 0}": true,
		"apiVersion: batch/v1, kind: Job":                                     true,
		"apiVersion: v1, kind: Pod, " + oneOff:                                true,
		"apiVersion: v1, kind: PersistentVolumeClaim, " + oneOff:              false,
	} {
		desired := parseObject(t, "{"+object+"}")
		missing := &desiredObject{desired: desired, inventoryEntry: inventoryEntry{Ref: RefOf(desired)}}
		require.Equal(t, want, requireExistence([]*desiredObject{missing}, "") == nil, object)
	}
}

func TestAStepWaitsForTheHealthOfTheStepBefore(t *testing.T) {
	for why, c := range map[string]struct {
		health                status.Status
		actions               []string
		noWait, requireHealth bool
		reason                string
		takes                 time.Duration
	}{
		"healthy goes on at once":              {health: status.CurrentStatus},
		"failed stops at once":                 {health: status.FailedStatus, reason: v1alpha1.HealthCheckFailedReason},
		"in progress stops at the timeout":     {health: status.InProgressStatus, reason: v1alpha1.HealthCheckFailedReason, takes: time.Minute},
		"an object can opt out of the wait":    {health: status.FailedStatus, actions: []string{"wait: disabled"}},
		"a rollout's release waits at the end": {health: status.FailedStatus, noWait: true, requireHealth: true, reason: v1alpha1.HealthCheckFailedReason},
		"a release can opt out of all waits":   {health: status.FailedStatus, noWait: true},
	} {
		t.Run(why, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster := newFakeCluster()
				release := releaseOf(t, configMap("a", "1", c.actions...), plainObject("v1", "Service", "s"))
				release.Wait, release.RequireHealth = !c.noWait, c.requireHealth
				release.CustomHealthKinds = []schema.GroupKind{{Kind: "ConfigMap"}}
				checks := 0
				release.CustomHealth = func(context.Context, []*unstructured.Unstructured) ([]status.Status, error) {
					checks++
					return []status.Status{c.health}, nil
				}
				start := time.Now()
				_, err := cluster.sync(t, shop, release)
				require.Equal(t, c.reason, reasonOf(err))
				require.Equal(t, c.takes, time.Since(start))
				require.Equal(t, c.reason == "" || c.noWait, slices.Contains(cluster.writes, "PATCH services/s"))
				require.LessOrEqual(t, checks, 1, "an object that has not changed is not checked again")
			})
		})
	}
}

func TestAnotherReleasesObjectIsAConflictUntilItIsOrphaned(t *testing.T) {
	cluster := newFakeCluster()
	other := Owner{Kind: "ModuleRelease", Namespace: "team", Name: "other"}
	cluster.mustSync(t, other, releaseOf(t, configMap("shared", "theirs")))
	release := releaseOf(t, configMap("own", "1"), configMap("shared", "ours"))
	release.IsRetired = func(context.Context, string) bool { return false }

	_, err := cluster.sync(t, shop, release)
	require.Equal(t, v1alpha1.OwnershipConflictReason, reasonOf(err))
	require.Empty(t, cluster.writes, "a conflict in a later step is found before the first write")

	require.NoError(t, cluster.open(t, other).Orphan(t.Context()))
	cluster.mustSync(t, shop, release)
	require.Equal(t, shop.String(), cluster.objects[configMapPath+"shared"].GetAnnotations()[v1alpha1.ReleaseAnnotation])
}

func TestASuccessorLeavesInheritedObjectsToAPredecessorThatIsWantedAgain(t *testing.T) {
	for why, c := range map[string]struct {
		stillRetired bool
		writes       []string
	}{
		"the rename was reverted": {writes: []string{"DELETE configmaps/new"}},
		"the rename stands":       {stillRetired: true, writes: []string{"DELETE configmaps/inherited", "DELETE configmaps/new"}},
	} {
		t.Run(why, func(t *testing.T) {
			cluster := newFakeCluster()
			old := Owner{Kind: "ModuleRelease", Namespace: "team", Name: "old"}
			cluster.mustSync(t, old, releaseOf(t, configMap("inherited", "1")))
			retired := true
			release := releaseOf(t, configMap("inherited", "1")+configMap("new", "1"))
			release.IsRetired = func(_ context.Context, owner string) bool { return retired && owner == old.String() }
			cluster.mustSync(t, shop, release)
			retired = c.stillRetired
			require.NoError(t, cluster.open(t, shop).Uninstall(t.Context(), release))
			require.Equal(t, c.writes, cluster.writes)
		})
	}
}

func TestUninstallNeverTakesUnknownForGone(t *testing.T) {
	const v1, v2, object = "/apis/example.com/v1", "/apis/example.com/v2", "/namespaces/prod/widgets/w"
	for why, c := range map[string]struct {
		change         func(*fakeCluster)
		writes, reason string
	}{
		"the last step goes first": {change: func(*fakeCluster) {}, writes: "DELETE widgets/w, DELETE configmaps/a"},
		"a kind that is no longer served has no objects": {
			change: func(c *fakeCluster) { delete(c.served, v1) },
			writes: "DELETE configmaps/a",
		},
		"an object is deleted in the version that is served now": {
			change: func(c *fakeCluster) {
				c.served[v2] = c.served[v1]
				delete(c.served, v1)
				c.objects[v2+object] = c.objects[v1+object]
				c.objects[v2+object].SetAPIVersion("example.com/v2")
			},
			writes: "DELETE widgets/w, DELETE configmaps/a",
		},
		"a failed discovery of the version stops the deletion": {
			change: func(c *fakeCluster) { c.failing = []string{v1} },
			reason: v1alpha1.PruneFailedReason,
		},
		"a failed discovery of the group stops the deletion": {
			change: func(c *fakeCluster) {
				delete(c.served, v1)
				c.failing = []string{"/apis/example.com"}
			},
			reason: v1alpha1.PruneFailedReason,
		},
		"a finalizer holds up the earlier steps": {
			change: func(c *fakeCluster) { c.objects[v1+object].SetFinalizers([]string{"example.com/hold"}) },
			writes: "DELETE widgets/w", reason: v1alpha1.PruneFailedReason,
		},
	} {
		t.Run(why, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster := newFakeCluster()
				cluster.served[v1] = []metav1.APIResource{namespacedResource("Widget")}
				release := releaseOf(t, configMap("a", "1"), widget)
				cluster.mustSync(t, shop, release)
				c.change(cluster)
				err := cluster.open(t, shop).Uninstall(t.Context(), release)
				require.Equal(t, c.reason, reasonOf(err), err)
				require.Equal(t, c.writes, strings.Join(cluster.writes, ", "))
				inventory := cluster.objects["/api/v1/namespaces/"+v1alpha1.InventoryNamespace+"/configmaps/"+shop.InventoryName()]
				require.Equal(t, c.reason != "", inventory != nil, "the inventory stays until the objects are gone")
			})
		})
	}
}

func TestPlanNamesEachChangeAndWritesNothing(t *testing.T) {
	cluster := newFakeCluster()
	cluster.mustSync(t, shop, releaseOf(t, configMap("same", "1")+configMap("changed", "1")+configMap("stale", "1")))
	next := releaseOf(t, configMap("same", "1")+configMap("changed", "2")+configMap("new", "1")+widget)
	changes, err := cluster.open(t, shop).Plan(t.Context(), next)
	require.NoError(t, err)
	actions := map[string]Action{}
	for _, change := range changes {
		actions[change.Name] = change.Action
	}
	require.Equal(t, map[string]Action{"changed": Update, "new": Create, "w": Create, "stale": Prune}, actions)
	require.Empty(t, cluster.writes)
}

package blueprint

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/apply"
)

func TestDetectUpgrade(t *testing.T) {
	v1, v2, v3 := sourcesAt("1"), sourcesAt("2"), sourcesAt("3")
	one, two := []string{"a"}, []string{"a", "b"}
	for name, c := range map[string]struct {
		marker                 platformMarker
		prunes                 []string
		inherited              bool
		isUpgrade, hasApproval bool
	}{
		"a first install is no upgrade":                   {},
		"a first install that finds layers to prune asks": {prunes: one, isUpgrade: true, hasApproval: true},
		"an edit during a first install prunes unasked":   {marker: platformMarker{Target: v2}, prunes: one},
		"an edit that keeps the sources prunes unasked":   {marker: platformMarker{Applied: v2}, prunes: one},
		"an inherited platform that fits is adopted":      {marker: platformMarker{Applied: v2}, inherited: true},
		"pruning an inherited platform asks": {
			marker: platformMarker{Applied: v2}, prunes: one, inherited: true, isUpgrade: true, hasApproval: true,
		},
		"an upgrade that prunes nothing does not ask": {marker: platformMarker{Applied: v1}, isUpgrade: true},
		"an upgrade that prunes asks":                 {marker: platformMarker{Applied: v1}, prunes: one, isUpgrade: true, hasApproval: true},
		"an upgrade that has pruned half does not ask again": {
			marker: platformMarker{Applied: v1, Target: v2, Approved: two}, prunes: one, isUpgrade: true,
		},
		"an upgrade that would now prune more asks again": {
			marker: platformMarker{Applied: v1, Target: v2, Approved: one}, prunes: two, isUpgrade: true, hasApproval: true,
		},
		"going back from an unfinished upgrade asks again": {
			marker: platformMarker{Applied: v2, Target: v3, Approved: one}, prunes: one, isUpgrade: true, hasApproval: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			upgrade := detectUpgrade(&c.marker, v2, c.prunes, c.inherited)
			require.Equal(t, c.isUpgrade, upgrade != nil)
			require.Equal(t, c.hasApproval, needsApproval(upgrade, "anything"))
		})
	}
}

func TestAnApprovalIsForOneUpgradeAndWhatItPrunes(t *testing.T) {
	upgradeTo := func(tag string, prunes ...string) *v1alpha1.UpgradeStatus {
		return detectUpgrade(&platformMarker{Applied: sourcesAt("1")}, sourcesAt(tag), prunes, false)
	}
	approval := upgradeTo("2", "a").Approval
	require.False(t, needsApproval(upgradeTo("2", "a"), approval))
	require.True(t, needsApproval(upgradeTo("3", "a"), approval))
	require.True(t, needsApproval(upgradeTo("2", "a", "b"), approval))
}

func TestSourcesAndTheirCredentialsArePrunedWithoutApproval(t *testing.T) {
	tracker := upgradeTracker{desired: declare(t, "stays"), marker: &platformMarker{}, live: onCluster(t, "stays", "old")}
	prunes := tracker.prunes([]*unstructured.Unstructured{
		parseObject(t, "{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: t}}"),
		parseObject(t, "{apiVersion: v1, kind: Secret, metadata: {name: t-credentials, annotations: {tideway.dev/for-source: t}}}"),
		parseObject(t, "{apiVersion: v1, kind: Secret, metadata: {namespace: web, name: db}}"),
	})
	require.Equal(t, []string{"Kustomization/infra/old", "Secret/web/db"}, prunes)
}

func TestBeginMovesTheMarkerToTheDeclaredSources(t *testing.T) {
	v1, v2, v3 := sourcesAt("1"), sourcesAt("2"), sourcesAt("3")
	old := []string{"old"}
	for name, c := range map[string]struct {
		before, want platformMarker
		upgrade      *v1alpha1.UpgradeStatus
	}{
		"a first install gets a target":                {want: platformMarker{Target: v2}},
		"an edit that keeps the sources has no target": {before: platformMarker{Applied: v2}, want: platformMarker{Applied: v2}},
		"an approval is remembered": {
			before:  platformMarker{Applied: v1},
			upgrade: &v1alpha1.UpgradeStatus{Prunes: old, Approval: "abc"},
			want:    platformMarker{Applied: v1, Target: v2, Approved: old},
		},
		"an upgrade under way keeps its approval": {
			before:  platformMarker{Applied: v1, Target: v2, Approved: old},
			upgrade: &v1alpha1.UpgradeStatus{},
			want:    platformMarker{Applied: v1, Target: v2, Approved: old},
		},
		"the approval of another target is dropped": {
			before: platformMarker{Applied: v1, Target: v3, Approved: old}, want: platformMarker{Applied: v1, Target: v2},
		},
		"an earlier teardown is forgotten": {
			before: platformMarker{Applied: v2, DeletedAt: "abc", HooksDone: true}, want: platformMarker{Applied: v2},
		},
	} {
		t.Run(name, func(t *testing.T) {
			upgradeTracker{desired: declare(t), marker: &c.before}.begin(c.upgrade)
			c.want.Needed = map[string][]string{}
			require.Equal(t, c.want, c.before)
			require.False(t, needsApproval(c.upgrade, ""), "the status no longer asks for an approval")
		})
	}
}

func TestOnlyTheDependentsOfAPrunedLayerHaveDepartingObjects(t *testing.T) {
	holds := func(name string) string {
		return "status: {inventory: {entries: [{id: web_" + name + "__ConfigMap, v: v1}]}}"
	}
	tracker := upgradeTracker{desired: declare(t, "direct", "indirect", "unrelated"), marker: &platformMarker{}, live: onCluster(t,
		"old "+holds("old"),
		"direct "+dependsOn("old")+", "+holds("direct"),
		"indirect "+dependsOn("direct")+", "+holds("indirect"),
		"unrelated "+holds("unrelated"),
	)}
	want := []apply.Ref{refTo(configMapKind, "web", "direct"), refTo(configMapKind, "web", "indirect")}
	tracker.recordDepartingObjects()
	require.Equal(t, want, tracker.marker.Departing)
	tracker.recordDepartingObjects()
	require.Equal(t, want, tracker.marker.Departing, "a later reconcile adds no duplicates")
}

func TestADroppedDependencyIsRememberedUntilTheLayerIsReady(t *testing.T) {
	marker := &platformMarker{}
	needed := map[string][]string{"apps": {"controller"}}
	edited := declare(t, "apps", "controller")

	upgradeTracker{desired: edited, marker: marker, live: onCluster(t, "apps "+dependsOn("controller"), "controller")}.begin(nil)
	require.Equal(t, needed, marker.Needed)

	applied := onCluster(t, "apps", "controller")
	upgradeTracker{desired: edited, marker: marker, live: applied}.begin(nil)
	require.Equal(t, needed, marker.Needed, "the cluster no longer shows the dependency")

	emptied := upgradeTracker{desired: declare(t), marker: marker, live: applied}
	emptied.begin(nil)
	emptied.layersReady()
	require.Equal(t, []string{"apps", "controller"}, emptied.undeclaredLayers(), "apps never became Ready without the controller")

	upgradeTracker{desired: edited, marker: marker, live: applied}.layersReady()
	require.Empty(t, marker.Needed)
}

func TestFinishLeavesOnlyTheAppliedSources(t *testing.T) {
	marker := &platformMarker{Applied: sourcesAt("1"), Target: sourcesAt("2"), Approved: []string{"a"}, Needed: map[string][]string{"a": {"b"}}}
	upgradeTracker{desired: declare(t), marker: marker}.finish()
	require.Equal(t, &platformMarker{Applied: sourcesAt("2")}, marker)
}

func TestARollbackPrunesOnlyWithApproval(t *testing.T) {
	prunes := []string{"Kustomization/infra/new"}
	for why, c := range map[string]struct {
		marker platformMarker
		prunes []string
		waits  bool
	}{
		"from other sources":            {marker: platformMarker{Applied: sourcesAt("1"), Target: sourcesAt("2"), Approved: prunes}, prunes: prunes, waits: true},
		"from a commit of the same ref": {marker: platformMarker{Applied: sourcesAt("1")}, prunes: prunes, waits: true},
		"once it has been approved":     {marker: platformMarker{Target: sourcesAt("1"), Approved: prunes}, prunes: prunes},
		"with nothing to prune":         {marker: platformMarker{Applied: sourcesAt("2")}},
	} {
		require.Equal(t, c.waits, needsApproval(detectRollback(&c.marker, sourcesAt("1"), c.prunes), ""), why)
	}
}

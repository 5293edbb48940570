package compat

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/spoke/manifest"
	"tideway.dev/tideway/test/fleet"
)

const (
	platformSourceKey  = "GitRepository/" + namespace + "/platform"
	platformSourceFile = "east/" + namespace + "/source.toolkit.fluxcd.io/gitrepositories/platform.yaml"
)

// requireMigrationToRevisions checks the migration of a recording from before revisions. Each child of a bundle or a fleet
// Blueprint gets a revision, and the Blueprint's source is pinned at the commit that it has already fetched. The later checks
// then expect those changes, and no others.
func (u *upgrade) requireMigrationToRevisions() {
	children := 0
	for _, recorded := range u.recorded["hub"] {
		labels := recorded.GetLabels()
		_, hasRevision, _ := unstructured.NestedMap(recorded.Object, "spec", "revision")
		if hasRevision || labels[v1alpha1.BundleLabel] == "" && labels[v1alpha1.BlueprintLabel] == "" {
			continue
		}
		children++
		waitFor(u.Hub, recorded.GetKind()+"/"+recorded.GetName(), "jsonpath={.spec.revision.id}")
		recorded.SetGeneration(recorded.GetGeneration() + 1)
		require.NoError(u.t, unstructured.SetNestedField(recorded.Object, recorded.GetGeneration(), "status", "observedGeneration"))
	}
	if children == 0 {
		return
	}
	for key, object := range listObjects(u.t, u.Hub) {
		if strings.HasPrefix(key, "Secret/"+fleet.HubNamespace+"/tideway-revision-") {
			u.loaded["hub"][key] = object
		}
	}
	u.requireSourceIsPinnedInPlace()

	// Version 1 called the Blueprint Ready although no Pod of this Deployment ran. This plays the controller that starts one.
	const web = "Deployment/" + namespace + "/web"
	platform := &v1alpha1.Blueprint{ObjectMeta: named("platform")}
	u.Hub.WaitUntil(platform, func() bool { return strings.Contains(conditions.GetMessage(platform, meta.ReadyCondition), web) })
	require.NoError(u.t, u.Spoke.ReportRolledOut(u.t.Context(), namespace, "web"))
	running := listObjects(u.t, u.Spoke)[web]
	require.Equal(u.t, u.recorded["east"][web].Object["spec"], running.Object["spec"])
	u.recorded["east"][web] = running
	u.Hub.WaitForReady(platform)
	u.requireMarkersHaveOnlyGained()
}

// requireMarkersHaveOnlyGained checks the markers of the Blueprints, which now also bind each credential to its host.
func (u *upgrade) requireMarkersHaveOnlyGained() {
	live := listObjects(u.t, u.Spoke)
	for key, recorded := range u.recorded["east"] {
		stateOf := func(marker *unstructured.Unstructured) (state manifest.Fields) {
			require.NoError(u.t, json.Unmarshal([]byte(manifest.Get[string](marker.Object, "data", "state")), &state))
			return state
		}
		if strings.HasPrefix(recorded.GetName(), "tideway-blueprint-") {
			require.Empty(u.t, losses(key, stateOf(recorded), stateOf(live[key])))
			require.Empty(u.t, losses(key, recorded.Object["data"], live[key].Object["data"], "state"))
			u.recorded["east"][key] = live[key]
			u.spokeWrites.forget("/configmaps/" + recorded.GetName())
		}
	}
}

func (u *upgrade) requireSourceIsPinnedInPlace() {
	recorded := u.recorded["east"][platformSourceKey]
	fetched := manifest.Get[string](recorded.Object, "status", "artifact", "revision")
	waitFor(u.Spoke, "gitrepository/platform", "jsonpath={.spec.ref.commit}="+strings.TrimPrefix(fetched, "v1@sha1:"))
	live := listObjects(u.t, u.Spoke)[platformSourceKey]
	require.Empty(u.t, losses(platformSourceKey, recorded.Object["spec"], live.Object["spec"], "interval"))

	// This plays Flux, which finds that it has the commit.
	status := manifest.Get[manifest.Fields](live.Object, "status")
	for _, fields := range append(manifest.MapsAt(status, "conditions"), status) {
		fields["observedGeneration"] = live.GetGeneration()
	}
	require.NoError(u.t, u.Spoke.Client.Status().Update(u.t.Context(), live))
	u.recorded["east"][platformSourceKey] = listObjects(u.t, u.Spoke)[platformSourceKey]
	u.spokeWrites.forget("/gitrepositories/platform")
	u.Repo.WaitForText(platformSourceFile, "commit: ")
}

// forget drops the writes to the object whose path ends in suffix.
func (l *writeLog) forget(suffix string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests = slices.DeleteFunc(l.requests, func(write string) bool { return strings.HasSuffix(write, suffix) })
}

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/test/fleet"
)

// revisionsStatus is the rollout of a bundle or a Blueprint. Its texts hold markup, as a cluster could send it.
const revisionsStatus = `{phase: Blocked, clusters: 3, updatedClusters: 1, readyClusters: 1, revision: cccccccccccccccc,
  revisions: [
    {id: aaaaaaaaaaaaaaaa, firstSeen: "2026-01-01T00:00:00.000000Z", completed: true},
    {id: bbbbbbbbbbbbbbbb, firstSeen: "2026-01-02T00:00:00.000000Z", withdrawn: {reason: RolledBack, message: "has <img id=injected src=x>"}},
    {id: cccccccccccccccc, firstSeen: "2026-01-03T00:00:00.000000Z", description: web 1.2.0, expeditedBy: bob}],
  waves: [
    {name: staging, clusters: 1, inMotion: 0, unhealthy: 0, unreachable: 0, revision: cccccccccccccccc,
      checks: [{name: errors, passed: false, message: no data}], running: [{revision: cccccccccccccccc, count: 1, clusters: [stg]}]},
    {name: prod, clusters: 2, inMotion: 0, unhealthy: 0, unreachable: 0, revision: aaaaaaaaaaaaaaaa, approvedBy: alice, passed: [aaaaaaaaaaaaaaaa],
      opensAt: "2026-01-05T09:00:00Z", running: [{revision: aaaaaaaaaaaaaaaa, count: 2, clusters: [east, west]}]}],
  blocked: [{wave: staging, reason: CheckNotPassed, message: "check errors: no data", fix: check the query}]}`

func TestTheDashboardShowsEachUserTheRolloutsThatTheyMayList(t *testing.T) {
	f := fleet.Alone(t)
	// This shard runs none of the objects below, so their statuses stay as the test writes them.
	f.Upgrade("shards: [idle]")
	f.Start("--shard=idle")
	other := f.Hub.Namespace(f.Name+"-other", nil).Name
	const kind = "{apiVersion: tideway.dev/v1alpha1, kind: "
	for namespace, name := range map[string]string{f.Name: "own", other: "foreign"} {
		f.Hub.Apply(kind+"BundleRelease, metadata: {name: "+name+"}, spec: {clusterSelector: {}, modules: [{name: a, module: {path: example.com/a}}]}}\n---\n"+
			kind+"Blueprint, metadata: {name: "+name+"}, spec: {clusterSelector: {}, sources: [{name: a, url: 'oci://h/a'}], kustomizations: [{name: a, source: a}]}}",
			"-n", namespace)
		f.Hub.MustKubectl("-n", namespace, "patch", "bundlerelease", name, "--subresource=status", "--type=merge", "-p", "status: "+revisionsStatus)
		f.Hub.MustKubectl("-n", namespace, "patch", "blueprint", name, "--subresource=status", "--type=merge", "-p", "status: {rollout: "+revisionsStatus+"}")
	}
	f.Hub.Apply(kind + "Wavefront, metadata: {name: apps}, spec: {kustomizationSelector: {}}}")

	type page struct{ Items []struct{ Kind, Name string } }
	listed := func(c dashboardClient) (names []string) {
		for _, item := range decode[page](t, c.get("rollouts")).Items {
			names = append(names, item.Kind+"/"+item.Name)
		}
		return names
	}
	admin, tenant := adminOf(t, f), tenantOf(t, f)
	admin.waitFor("rollouts", `"kind":"Wavefront"`)
	fleet.Eventually(t, func() error {
		if body := admin.get("rollouts"); strings.Count(body, "web 1.2.0") < 4 {
			return fmt.Errorf("the hub has not seen every status yet: %s", body)
		}
		return nil
	})
	require.Subset(t, listed(admin), []string{"Wavefront/apps", "Blueprint/own", "BundleRelease/own", "Blueprint/foreign", "BundleRelease/foreign"})
	require.Equal(t, []string{"Blueprint/own", "BundleRelease/own"}, listed(tenant))

	window := newTestBrowser(t, tenant.url+"/rollouts#token="+tenant.token)
	window.see("li.wave.Warning", "staging", "ccccccc", "Check errors has not passed: no data")
	window.see("li.wave.Healthy", "prod", "east", "Approved by alice", "The window is closed until")
	window.see("section", "BundleRelease", "web 1.2.0", "expedited by bob", "withdrawn: it has <img id=injected src=x>", "check the query")
	require.Equal(t, "null", window.value(`document.getElementById("injected")`))
}

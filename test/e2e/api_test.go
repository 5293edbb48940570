package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/hub/server/overview"
	"tideway.dev/tideway/test/fleet"
)

// routesTo returns requests that together cover every route of the API but /events, for a target and for the ConfigMap "prices"
// in a namespace. The requests in lists return filtered results. The requests in named name one cluster or target.
func routesTo(target *v1alpha1.GitTarget, namespace string) (lists, named []string) {
	cluster, key := string(target.Spec.ClusterProviderRef.Name), target.Namespace+"/"+target.Name
	lists = []string{
		"session", "clusters", "clusters?search=" + cluster, "targets", "targets?cluster=" + cluster, "targets?namespace=" + target.Namespace,
		"changes", "changes?namespace=" + namespace, "activity", "compare/object?kind=cm&name=prices&namespace=" + namespace, "releases", "rollouts",
	}
	return lists, []string{
		"clusters/" + cluster, "targets/" + key, "targets/" + key + "/commits/" + target.Status.LastCommit, "changes?cluster=" + cluster,
		"changes?target=" + key, "activity?cluster=" + cluster, "activity?target=" + key, "compare/clusters?left=" + cluster + "&right=" + cluster,
	}
}

func TestATenantReachesNothingOfAnotherByAnyRoute(t *testing.T) {
	f := fleet.For(t)
	// The other tenant shares the cluster, the repository and the branch, and has a cluster of its own too.
	other := f.Name + "-rival"
	f.Hub.Namespace(other, nil)
	f.Spoke.Namespace(other, nil)
	own, foreign := f.ConfigMap("prices", "ours"), fleet.ConfigMap(other, "prices", "rival-value")
	f.Spoke.Create(own, foreign)
	m := f.NewMirror("configmaps")
	m.Cluster.Spec.AllowedNamespaces = fleet.NamespacesNamed(f.Name, other)
	m.Start()
	theirs := f.NewMirror("configmaps")
	for _, object := range []metav1.Object{theirs.Credentials, theirs.Git, theirs.Target, theirs.Rule} {
		object.SetNamespace(other)
	}
	shared, sharedRule := theirs.Sibling("shared", "rival-shared")
	theirs.Cluster.Name, theirs.Cluster.Labels, theirs.Cluster.Spec.AllowedNamespaces = other, map[string]string{"owner": "rival"}, fleet.NamespacesNamed(other)
	theirs.Target.Spec.ClusterProviderRef.Name, theirs.Target.Spec.Path = v1alpha1.ObjectName(other), "rival-own"
	f.Hub.Create(theirs.Credentials, theirs.Cluster, theirs.Git, theirs.Rule, theirs.Target, sharedRule, shared)
	for _, target := range []*v1alpha1.GitTarget{m.Target, theirs.Target, shared} {
		f.Hub.WaitUntil(target, func() bool { return target.Status.LastCommit != "" })
	}
	tenant, admin := tenantOf(t, f), adminOf(t, f)
	until := tenant.events()

	lists, named := routesTo(theirs.Target, other)
	_, onShared := routesTo(shared, other)
	asked := sets.New("/events")
	for _, route := range slices.Concat(lists, named) {
		path, _, _ := strings.Cut(route, "?")
		asked.Insert("/" + strings.NewReplacer(other+"/main", "{targetNamespace}/{targetName}", other, "{name}", theirs.Target.Status.LastCommit, "{commit}").Replace(path))
	}
	document, err := openAPI()
	require.NoError(t, err)
	require.ElementsMatch(t, document.Paths.InMatchingOrder(), sets.List(asked), "every route is tried")

	require.Contains(t, admin.waitFor(named[2], "rival-value"), other)
	for _, route := range named {
		admin.get(route)
		status, body := tenant.request(route)
		require.Equal(t, http.StatusNotFound, status, route)
		_, absent := tenant.request(strings.ReplaceAll(route, "rival", "nobody"))
		require.Equal(t, absent, strings.ReplaceAll(body, "rival", "nobody"), "it is answered like what does not exist")
		status, _ = dashboardClient{t: t, url: tenant.url}.request(route)
		require.Equal(t, http.StatusUnauthorized, status, route)
	}
	for _, route := range slices.Concat(lists, []string{onShared[0], onShared[3], onShared[7], "clusters?labelSelector=owner", "changes?labelSelector=owner"}) {
		require.NotContains(t, tenant.get(route), "rival", route)
	}
	require.Contains(t, admin.get("clusters?search="+url.QueryEscape("RIVAL owner=rival env!=prod")), other)
	require.NotContains(t, admin.get("clusters?search="+url.QueryEscape("owner!=rival")), `"name":"`+other)
	totals := overview.Totals{Clusters: 1, ByHealth: map[overview.HealthState]int{overview.Healthy: 1}, Targets: 1, Objects: 1}
	require.Equal(t, totals, decode[struct{ Totals overview.Totals }](t, tenant.get("clusters")).Totals)
	status, _ := tenant.request("targets/" + f.Name + "/main/commits/" + shared.Status.LastCommit)
	require.Equal(t, http.StatusNotFound, status, "their commit is on the same branch")

	setValue(f.Spoke, foreign, "rival-change")
	f.Repo.WaitForText("rival-own/"+other+"/configmaps/prices.yaml", "rival-change")
	editAndWaitForCommit(f, own)
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.LastCommit == f.Repo.Log("%H", "--", "east")[1] })
	require.NotContains(t, until(m.Target.Status.LastCommit), "rival")

	// A GitTarget that names the other tenant's cluster or folder must not reveal anything about either.
	toCluster, _ := m.Sibling("to-cluster", "elsewhere")
	toCluster.Spec.ClusterProviderRef.Name = v1alpha1.ObjectName(other)
	toFolder, _ := m.Sibling("to-folder", "rival-shared")
	f.Hub.Create(toCluster, toFolder)
	f.Hub.WaitFor(toCluster, "Validated", "False")
	f.Hub.WaitFor(toFolder, "Validated", "False")
	require.NotRegexp(t, `"(labels|version|clusterID)"`, tenant.waitFor("clusters/"+other, "NamespaceNotAuthorized"))
	tenant.waitFor("targets/"+f.Name+"/to-folder", "TargetConflict")
	require.NotContains(t, tenant.get("changes")+tenant.get(lists[9])+tenant.get(onShared[7]), "rival")

	f.Hub.MustKubectl("-n", f.Name, "delete", "rolebinding", "tenant-tideway-view")
	until(`"totals":{"clusters":0,`)
	f.Hub.MustKubectl("-n", f.Name, "delete", "serviceaccount", "tenant")
	until(`"status":401`)
}

func TestContentIsARightOfItsOwnAndHasNoSecretValue(t *testing.T) {
	f := fleet.For(t)
	const value = "correct-horse-battery"
	stored, file := secret(f, "database", value)
	stored.Annotations = map[string]string{"note": value}
	f.Spoke.Create(stored, f.ConfigMap("prices", "one"))
	m := f.NewMirror("configmaps", "secrets")
	encryptFor(m, newIdentity(t))
	m.Start()
	f.Hub.WaitFor(m.Target, "Complete", "True")
	snapshot := f.Repo.Tip()
	require.Contains(t, f.Repo.Read(file), "ENC[")
	// Someone commits an unencrypted Secret. The API must hide its value too.
	f.Repo.Commit("east/plain.yaml", fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {namespace: %s, name: plain}\nstringData: {password: %s}\n", f.Name, value))
	byHand := f.Repo.Tip()

	tenant, commits := tenantOf(t, f), "targets/"+f.Name+"/main/commits/"
	shown := tenant.waitFor(commits+byHand, "password: (hidden)") + tenant.waitFor(commits+snapshot, "value: (hidden)") + tenant.get("changes")
	compare := "compare/object?kind=secret&namespace=" + f.Name + "&name="
	shown += tenant.waitFor(compare+"database", `"hidden":true`) + tenant.waitFor(compare+"plain", `"hidden":true`)
	for _, leak := range []string{value, base64.StdEncoding.EncodeToString([]byte(value)), "ENC[", "tideway.dev/digest"} {
		require.NotContains(t, shown, leak)
	}

	for _, role := range []string{"tideway-view", "tideway-fleet-view"} {
		watcher := newDashboardClient(t, f, f.Name, role, role)
		require.Contains(t, watcher.get("targets"), `"name":"main"`)
		for _, route := range []string{"changes", "activity", commits + snapshot, "compare/object?kind=cm&name=prices", "compare/clusters?left=" + f.Name + "&right=" + f.Name} {
			status, body := watcher.request(route)
			require.Equal(t, http.StatusForbidden, status, route)
			require.Contains(t, body, "gittargets/content")
		}
	}
}

func TestTheFeedIsFilteredAndPaged(t *testing.T) {
	f := fleet.For(t)
	f.Spoke = f.Spoke.ByHand()
	objects, _ := configMaps(f, 3)
	m := f.Mirror("configmaps")
	for _, object := range objects {
		editAndWaitForCommit(f, object)
	}
	f.Spoke.Delete(objects[0])
	f.Repo.WaitForFiles(f.File("item-01"), f.File("item-02"))
	tenant := tenantOf(t, f)
	tenant.waitFor("changes", "DELETE")

	list := func(query string) (changes []string) {
		for token := ""; ; {
			page := decode[history.Page](t, tenant.get("changes?limit=2&"+query+"&continue="+token))
			require.Empty(t, page.Warnings)
			for _, entry := range page.Items {
				for _, change := range entry.Changes {
					changes = append(changes, string(change.Operation)+" "+change.Name)
				}
			}
			token = page.Continue
			if token == "" {
				return changes
			}
		}
	}
	all := []string{"DELETE item-00", "UPDATE item-02", "UPDATE item-01", "UPDATE item-00", "CREATE item-00", "CREATE item-01", "CREATE item-02"}
	for query, want := range map[string][]string{
		"": all, "since=1h&cluster=" + f.Name: all, "kind=ConfigMap&namespace=" + f.Name: all, "author=TIDEWAY": all,
		"name=item-01": {"UPDATE item-01", "CREATE item-01"}, "until=1h": nil, "kind=deploy": nil, "namespace=default": nil, "author=nobody": nil,
	} {
		require.Equal(t, want, list(query), query)
	}
	counted := 0
	for _, bucket := range decode[struct{ Buckets []struct{ Changes int } }](t, tenant.get("activity?since=1h")).Buckets {
		counted += bucket.Changes
	}
	require.Len(t, all, counted)

	second, rule := m.Sibling("second", "second")
	f.Hub.Create(rule, second)
	f.Hub.WaitForReady(second)
	tenant.waitFor("targets/"+f.Name+"/second", `"health":"Healthy","findings":[]`)
	first := decode[struct{ Continue string }](t, tenant.waitFor("targets?limit=1", `"name":"main"`))
	require.Regexp(t, `"name":"second".*\]}\n$`, tenant.get("targets?limit=1&continue="+first.Continue))

	for route, message := range map[string]string{
		"changes?nmespace=a": "no parameter", "changes?since=yesterday": "neither like", "changes?limit=0": "from 1 to 500", "changes?continue=x": "start again",
		"clusters?health=Fine": "must be one of", "clusters?labelSelector=" + url.QueryEscape("a in ("): "labelSelector", "compare/clusters?left=a": "right is required",
	} {
		status, body := tenant.request(route)
		require.Equal(t, http.StatusBadRequest, status, route)
		require.Contains(t, body, message)
	}
}

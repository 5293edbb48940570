package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// everyConfigMap is the URL path of a cluster-wide watch of ConfigMaps.
const everyConfigMap = "/api/v1/configmaps"

// configMapsOf returns the URL path of a watch of the ConfigMaps in one namespace.
func configMapsOf(namespace string) string { return "/api/v1/namespaces/" + namespace + "/configmaps" }

// namespaces creates n namespaces on the spoke with a ConfigMap each, and returns their names and files.
func namespaces(f *fleet.Fleet, n int) (names, files []string) {
	for i := range n {
		name := fmt.Sprintf("%s-%d", f.Name, i)
		f.Spoke.Namespace(name, map[string]string{"test": f.Name})
		f.Spoke.Create(fleet.ConfigMap(name, "prices", "one"))
		names, files = append(names, name), append(files, fleet.File(name, "prices"))
	}
	return names, files
}

func TestTenTargetsShareOneWatchThatEndsWithTheirRules(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 1)
	m := f.Mirror("configmaps")
	rules := []client.Object{m.Rule}
	for i := range 9 {
		name := fmt.Sprintf("copy-%d", i)
		target, rule := m.Sibling(name, name)
		f.Hub.Create(target, rule)
		rules, files = append(rules, rule), append(files, strings.Replace(files[0], "east", name, 1))
	}
	setValue(f.Spoke, objects[0], "second")
	for _, file := range files {
		f.Repo.WaitForText(file, "second")
	}
	f.Link.WaitForWatches(configMapsOf(f.Name))
	require.Len(t, f.Link.Lists("configmaps"), 1)

	f.Hub.Delete(rules...)
	f.Link.WaitForWatches()
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Retention.RetainedDocuments == 1 })
	f.Repo.WaitForFiles(files...)
}

func TestManyNamespacesShareOneClusterWideWatch(t *testing.T) {
	f := fleet.For(t)
	names, files := namespaces(f, 7)
	m := f.NewMirror("configmaps")
	m.WatchAll(fleet.NamespacesNamed(names[:2]...))
	m.Start()
	f.Link.WaitForWatches(configMapsOf(names[0]), configMapsOf(names[1]))

	admit := func(n int) {
		f.Hub.Update(m.Target, func() { m.Target.Spec.AllowedSourceNamespaces = fleet.NamespacesNamed(names[:n]...) })
		f.Repo.WaitForFiles(files[:n]...)
		f.Link.WaitForWatches(everyConfigMap)
	}
	admit(6)
	lists := len(f.Link.Lists("configmaps"))
	admit(7)
	require.Equal(t, []string{configMapsOf(names[6])}, f.Link.Lists("configmaps")[lists:], "one more namespace costs a list of that one")
	editAndWaitForCommit(f, fleet.ConfigMap(names[6], "prices", ""))
}

func TestNamespaceScopedCredentialsGetAWatchPerNamespace(t *testing.T) {
	f := fleet.For(t)
	names, files := namespaces(f, 6)
	var watches []string
	for _, name := range names[:5] {
		f.Spoke.Allow(f.Name, name, "configmaps")
		watches = append(watches, configMapsOf(name))
	}
	m := f.NewMirror("configmaps")
	m.ActAs(f.Name)
	m.WatchAll(fleet.NamespacesNamed(names...))
	m.Create()

	f.Repo.WaitForFiles(files[:5]...)
	f.Link.WaitForWatches(watches...)
	require.Contains(t, f.Hub.WaitFor(m.Target, "Complete", "False/StreamsBlocked"), "configmaps in "+names[5])

	f.Spoke.Allow(f.Name, "", "configmaps")
	f.Repo.WaitForFiles(files...)
	f.Link.WaitForWatches(everyConfigMap)
	f.Hub.WaitFor(m.Target, "Complete", "True")
}

func TestAForbiddenTypeIsBlockedAndTheRestFlow(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 1)
	f.Spoke.MustKubectl("create", "serviceaccount", "web", "-n", f.Name)
	files = append(files, "east/"+f.Name+"/serviceaccounts/web.yaml")
	f.Spoke.Allow(f.Name, f.Name, "configmaps")
	m := f.NewMirror("configmaps", "serviceaccounts")
	m.ActAs(f.Name)
	m.Create()

	require.Contains(t, f.Hub.WaitFor(m.Rule, "StreamsRunning", "False/StreamsBlocked"), `cannot list resource "serviceaccounts"`)
	f.Hub.WaitFor(m.Target, "Complete", "False/StreamsBlocked")
	f.Hub.WaitForReady(m.Target)
	require.Equal(t, &v1alpha1.StreamsStatus{Summary: "1/2", Total: 2, Ready: 1, Blocked: 1}, m.Target.Status.Streams)
	editAndWaitForCommit(f, objects[0])

	binding := f.Spoke.Allow(f.Name, f.Name, "serviceaccounts")
	f.Repo.WaitForFiles(files...)
	f.Hub.WaitFor(m.Target, "Complete", "True")

	// A revoked permission takes effect only when the watch is opened again. Link.Restore below drops the connections to force
	// that.
	f.Spoke.Delete(binding)
	fleet.Eventually(t, func() error {
		if _, err := f.Spoke.Kubectl(t.Context(), "", "get", "serviceaccounts", "-n", f.Name, "--as", f.Name); err == nil {
			return fmt.Errorf("user %s may still read", f.Name)
		}
		return nil
	})
	f.Link.Restore()
	f.Hub.WaitUntil(m.Target, func() bool { return strings.Contains(conditionMessage(m.Target, "StreamsRunning"), "forbidden") })
	f.RequestReconcile(m.Target)
	editAndWaitForCommit(f, objects[0])
	require.ElementsMatch(t, files, f.Repo.Files(), "unknown is not absent")
}

func TestAWatchResumesAfterADisconnect(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 2)
	m := f.Mirror("configmaps")
	editAndWaitForCommit(f, objects[0])

	f.Link.Cut()
	f.Hub.WaitFor(m.Cluster, "Reachable", "False")
	f.Hub.WaitFor(m.Target, "Complete", "False")
	setValue(f.Spoke, objects[0], "second")
	setValue(f.Spoke, objects[0], "third")
	f.Spoke.Delete(objects[1])
	require.Equal(t, files, f.Repo.Files(), "a lost cluster deletes nothing")

	f.Link.Restore()
	f.Repo.WaitForFiles(files[0])
	require.Equal(t, []string{"snapshot", "event", "event", "event", "event"}, f.Repo.Trailers("Tideway-Origin"))
	require.Len(t, f.Link.Lists("configmaps"), 1)
	f.Hub.WaitFor(m.Target, "Complete", "True")
}

func TestAnExpiredWatchListsAgain(t *testing.T) {
	f := fleet.For(t)
	f.UsePrivateSpoke("watch-cache=false", "etcd-compaction-interval=1s")
	objects, files := configMaps(f, 2)
	m := f.Mirror("configmaps")
	editAndWaitForCommit(f, objects[0])
	f.Link.Cut()
	f.Hub.WaitFor(m.Target, "StreamsRunning", "False")
	setValue(f.Spoke, objects[0], "second")
	f.Spoke.Delete(objects[1])
	fleet.Eventually(t, func() error {
		missed := &client.ListOptions{Raw: &metav1.ListOptions{
			ResourceVersion: objects[0].ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchExact,
		}}
		if err := f.Spoke.Client.List(t.Context(), &corev1.ConfigMapList{}, missed); !apierrors.IsResourceExpired(err) {
			return errors.Join(errors.New("etcd has not been compacted yet"), err)
		}
		return nil
	})

	f.Link.Restore()
	f.Repo.WaitForFiles(files[0])
	require.Contains(t, f.Repo.Read(files[0]), "second")
	require.Len(t, f.Link.Lists("configmaps"), 2)
	require.Equal(t, []string{"snapshot", "event", "snapshot"}, f.Repo.Trailers("Tideway-Origin"))
	gaps := f.Repo.Trailers("Tideway-Unobserved-Since")
	require.Empty(t, gaps[0])
	require.Regexp(t, `^\d{4}-.*Z$`, gaps[2])
}

func TestATypeThatAppearsLaterIsPickedUp(t *testing.T) {
	f := fleet.For(t)
	_, files := configMaps(f, 1)
	m := f.NewMirror("configmaps")
	m.Rule.Spec.Rules = append(m.Rule.Spec.Rules, v1alpha1.NamespacedResourceRule{
		ResourceRule: v1alpha1.ResourceRule{Resources: []string{"widgets"}, APIGroups: []string{widgetGroup(f)}, APIVersions: []string{"v1"}},
	})
	m.Create()
	f.Hub.WaitFor(m.Rule, "ResourcesResolved", "False/UnresolvedResources")
	f.Repo.WaitForFiles(files...)

	crd := widgetCRD(f, "v2", "v1")
	f.Spoke.Create(crd)
	widget := applyWidget(t, f, "v2", "gear", "spec: {teeth: 12}")
	f.Repo.WaitForText(widget, "apiVersion: "+widgetGroup(f)+"/v1\n")
	f.Hub.WaitForReady(m.Rule)

	f.Spoke.Delete(crd)
	f.Repo.WaitForFiles(files...)
}

func TestAMisspeltTypeIsNamedWithItsFix(t *testing.T) {
	f := fleet.For(t)
	m := f.NewMirror("confgmaps", "services").Create()
	unresolved := f.Hub.WaitFor(m.Rule, "Ready", "False/UnresolvedResources")
	require.Contains(t, unresolved, "did you mean configmaps?")
	f.Hub.WaitFor(m.Rule, "StreamsRunning", "True")
	f.Hub.WaitFor(m.Target, "Complete", "False/UnresolvedResources")
}

func TestADeadAggregatedAPICostsOnlyItsOwnTypes(t *testing.T) {
	f := fleet.For(t)
	// A dead API breaks kubectl's discovery too, so it gets a cluster that no other test uses.
	f.UsePrivateSpoke()
	f.Spoke.Create(f.ConfigMap("prices", "one"))
	f.Spoke.Apply(`
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.dead.example.com}
spec: {group: dead.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: default, name: nobody}}
`)
	m := f.NewMirror("*")
	m.Rule.Spec.Rules[0].APIGroups = []string{"", "dead.example.com"}
	m.Create()

	f.Repo.WaitForFiles(f.File("prices"))
	require.Contains(t, f.Hub.WaitFor(m.Target, "Complete", "False/StreamsBlocked"), "dead.example.com")
	f.Hub.WaitForReady(m.Cluster, m.Target)
}

func TestADeadConversionWebhookCostsOnlyItsOwnType(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 1)
	crd := widgetCRD(f, "v1", "v2")
	f.Spoke.Create(crd)
	files = append(files, applyWidget(t, f, "v1", "gear", "spec: {teeth: 12}"))
	m := f.NewMirror("configmaps", "widgets")
	m.Rule.Spec.Rules[0].APIGroups = []string{"", widgetGroup(f)}
	m.Start()
	f.Repo.WaitForFiles(files...)

	f.Spoke.Update(crd, func() {
		crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
			Strategy: apiextensionsv1.WebhookConverter,
			Webhook: &apiextensionsv1.WebhookConversion{
				ConversionReviewVersions: []string{"v1"},
				// The Git server speaks no TLS, so every call fails.
				ClientConfig: &apiextensionsv1.WebhookClientConfig{URL: new(strings.Replace(f.Repo.URL, "http", "https", 1))},
			},
		}
	})
	require.Contains(t, f.Hub.WaitFor(m.Target, "StreamsRunning", "False/StreamsBlocked"), "widgets."+widgetGroup(f))
	editAndWaitForCommit(f, objects[0])
	require.ElementsMatch(t, files, f.Repo.Files())

	f.Spoke.Update(crd, func() { crd.Spec.Conversion = nil })
	f.Hub.WaitFor(m.Target, "Complete", "True")
}

func TestEveryNamespaceIsNotCompleteWhenOnlySomeCanBeNamed(t *testing.T) {
	f := fleet.For(t)
	_, files := configMaps(f, 1)
	f.Spoke.Allow(f.Name, f.Name, "configmaps")
	m := f.NewMirror("configmaps")
	m.ActAs(f.Name)
	m.Rule.Spec.Rules = append(m.Rule.Spec.Rules, m.Rule.Spec.Rules[0])
	m.WatchAll(fleet.NamespacesLabelled(nil))
	m.Create()

	f.Repo.WaitForFiles(files...)
	require.Contains(t, f.Hub.WaitFor(m.Target, "Complete", "False/StreamsBlocked"), "at the cluster scope")
}

func TestATargetReportsWhenGitAnswersFirstAndNoListSucceeds(t *testing.T) {
	f := fleet.For(t)
	f.Repo.Commit("README.md", "by hand")
	m := f.NewMirror("configmaps")
	m.ActAs(f.Name)
	f.Link.Cut()
	m.Create()
	f.Hub.WaitFor(m.Target, "Pushed", "True")

	f.Link.Restore()
	require.Contains(t, f.Hub.WaitFor(m.Target, "Ready", "False/StreamsBlocked"), "forbidden")
}

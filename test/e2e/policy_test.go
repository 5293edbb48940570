package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

const authorized = v1alpha1.SourceNamespaceAuthorizedCondition

// setNamespaceLabels replaces the labels of a namespace.
func setNamespaceLabels(cluster fleet.TestCluster, name string, labels map[string]string) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	cluster.Update(namespace, func() { namespace.Labels = labels })
}

func TestAClusterAdmitsNobodyByDefault(t *testing.T) {
	f := fleet.For(t)
	_, files := configMaps(f, 1)
	m := f.NewMirror("configmaps")
	m.Cluster.Spec.AllowedNamespaces = nil
	m.Create()
	clusterRule := m.ClusterRule("namespaces")
	f.Hub.Create(clusterRule)

	f.Hub.WaitForReady(m.Cluster, m.Git)
	require.Contains(t, f.Hub.WaitFor(m.Target, "Stalled", "True/NamespaceNotAuthorized"), "spec.allowedNamespaces")
	require.False(t, conditions.Has(m.Target, "SourceClusterReachable"), "a stranger learns nothing about the cluster")
	f.Hub.WaitFor(m.Rule, authorized, "False/SourceNamespaceNotAllowed")
	f.Hub.WaitFor(clusterRule, "Ready", "False/GitTargetNamespaceNotAuthorized")
	require.Empty(t, f.Link.Lists("configmaps"))
	f.Hub.Delete(clusterRule)

	f.Hub.Update(m.Cluster, func() {
		m.Cluster.Spec.AllowedNamespaces = fleet.NamespacesLabelled(map[string]string{"tenant": f.Name})
	})
	setNamespaceLabels(f.Hub, f.Name, map[string]string{"tenant": f.Name})
	f.Hub.WaitFor(m.Rule, authorized, "True/LegacySourceNamespace")
	f.Repo.WaitForFiles(files...)

	setNamespaceLabels(f.Hub, f.Name, nil)
	f.Hub.WaitFor(m.Target, "Ready", "False/NamespaceNotAuthorized")
	f.Link.WaitForWatches()
	require.Equal(t, files, f.Repo.Files())
}

func TestAnotherNamespaceNeedsBothTheTargetAndTheProvider(t *testing.T) {
	f := fleet.For(t)
	configMaps(f, 1)
	names, files := namespaces(f, 1)
	m := f.NewMirror("configmaps")
	other := m.Rule.Spec.Rules[0]
	other.SourceNamespace = names[0]
	m.Rule.Spec.Rules = append(m.Rule.Spec.Rules, other)
	m.Create()
	refused := func(text string) {
		f.Hub.WaitUntil(m.Rule, func() bool { return strings.Contains(conditionMessage(m.Rule, authorized), text) })
		f.Hub.WaitFor(m.Rule, authorized, "False/SourceNamespaceNotAllowed")
		f.Hub.WaitFor(m.Rule, "Stalled", "True")
		require.Empty(t, f.Link.Lists("configmaps"), "one denied item refuses the whole rule")
	}
	refused("set its spec.allowedSourceNamespaces")
	f.Hub.WaitFor(m.Target, "Complete", "False/RulesRefused")

	f.Hub.Update(m.Target, func() { m.Target.Spec.AllowedSourceNamespaces = fleet.NamespacesNamed(names[0]) })
	refused("does not admit namespace " + f.Name + ":")

	f.Hub.Update(m.Target, func() { m.Target.Spec.AllowedSourceNamespaces = fleet.NamespacesNamed(names[0], f.Name) })
	refused("spec.grants")

	f.Hub.Update(m.Cluster, func() { m.Cluster.Spec.AllowSourceNamespaceOverride = true })
	f.Hub.WaitFor(m.Rule, authorized, "True/SourceNamespaceAllowed")
	f.Repo.WaitForFiles(files[0], f.File("item-00"))
}

func TestLabelsAdmitANamespaceAndRevokeItWithItsPendingChanges(t *testing.T) {
	f := fleet.For(t)
	names, files := namespaces(f, 2)
	mirrored := map[string]string{"mirror": f.Name}
	m := f.NewMirror("configmaps")
	m.SetCommitWindow(time.Hour)
	m.WatchAll(fleet.NamespacesLabelled(mirrored))
	m.Create()
	f.Hub.WaitFor(m.Rule, authorized, "True/NoAdmittedSourceNamespaces")

	setNamespaceLabels(f.Spoke, names[0], mirrored)
	setNamespaceLabels(f.Spoke, names[1], mirrored)
	f.Repo.WaitForFiles(files...)
	f.Hub.WaitFor(m.Rule, authorized, "True/SourceNamespaceAllowed")
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Objects == 2 && m.Target.Status.Pending == 0 })
	setValue(f.Spoke, fleet.ConfigMap(names[0], "prices", ""), "admitted")
	setValue(f.Spoke, fleet.ConfigMap(names[1], "prices", ""), "revoked")
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == 2 })

	setNamespaceLabels(f.Spoke, names[1], nil)
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == 1 })
	f.Link.WaitForWatches("/api/v1/namespaces", configMapsOf(names[0]))
	f.RequestReconcile(m.Target)
	f.Repo.WaitForText(files[0], "admitted")
	require.NotContains(t, f.Repo.History(), "revoked")
	require.Equal(t, files, f.Repo.Files(), "the revoked namespace's files stay")
}

func TestDeletingANamespaceIsNoRevocation(t *testing.T) {
	f := fleet.For(t)
	names, files := namespaces(f, 2)
	m := f.NewMirror("configmaps")
	m.SetCommitWindow(time.Hour)
	m.WatchAll(fleet.NamespacesLabelled(map[string]string{"test": f.Name}))
	m.Start()

	// Do the namespace controller's work: delete the namespace's content, and then remove its finalizer.
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: names[1]}}
	f.Spoke.Delete(fleet.ConfigMap(names[1], "prices", ""), namespace)
	f.Spoke.Get(namespace)
	namespace.Spec.Finalizers = nil
	require.NoError(t, f.Spoke.Client.SubResource("finalize").Update(t.Context(), namespace))
	f.Hub.WaitUntil(m.Rule, func() bool { return conditionMessage(m.Rule, authorized) == "watches "+names[0] })
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == 1 })

	f.RequestReconcile(m.Target)
	f.Repo.WaitForFiles(files[0])
}

func TestLabelsThatCannotBeRead(t *testing.T) {
	f := fleet.For(t)
	names, files := namespaces(f, 1)
	f.Spoke.Allow(f.Name, "", "configmaps")
	m := f.NewMirror("configmaps")
	m.ActAs(f.Name)
	m.WatchAll(fleet.NamespacesLabelled(map[string]string{"test": f.Name}))
	answer := make(chan struct{})
	f.Link.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if r.URL.Path == "/api/v1/namespaces" {
			select {
			case <-answer:
			case <-r.Context().Done():
			}
		}
		backend.ServeHTTP(w, r)
	})
	m.Create()
	f.Hub.WaitForReady(m.Cluster)
	f.Hub.WaitUntil(m.Rule, func() bool { return strings.Contains(conditionMessage(m.Rule, authorized), "whose labels decide") })
	f.Hub.WaitFor(m.Rule, authorized, "Unknown/CheckingSourceNamespacePolicy")

	close(answer)
	require.Contains(t, f.Hub.WaitFor(m.Rule, authorized, "False/SourceNamespacePolicyUnavailable"), "list and watch namespaces")
	require.Empty(t, f.Link.Lists("configmaps"))

	f.Hub.Update(m.Kubeconfig, func() { m.UseKubeconfig(f.Link.Kubeconfig()) })
	f.Hub.WaitFor(m.Rule, authorized, "True/SourceNamespaceAllowed")
	f.Repo.WaitForFiles(files...)

	f.Hub.Update(m.Kubeconfig, func() { m.ActAs(f.Name) })
	f.Hub.WaitFor(m.Rule, authorized, "Unknown/SourceNamespacePolicyUnavailable")
	editAndWaitForCommit(f, fleet.ConfigMap(names[0], "prices", ""))
}

func TestOneGrantServesEveryTeamAndIsItsCeiling(t *testing.T) {
	f := fleet.For(t)
	names, files := namespaces(f, 2)
	f.Spoke.MustKubectl("create", "secret", "generic", "db", "-n", names[0])
	setNamespaceLabels(f.Hub, f.Name, map[string]string{"team": f.Name})
	setNamespaceLabels(f.Spoke, names[0], map[string]string{"team": f.Name})
	setNamespaceLabels(f.Spoke, names[1], map[string]string{"team": "others"})
	everyone := fleet.NamespacesLabelled(nil)
	m := f.NewMirror("*")
	m.Rule.Spec.Rules[0].APIGroups = []string{""}
	m.WatchAll(everyone)
	m.Cluster.Spec.AllowedNamespaces, m.Cluster.Spec.AllowSourceNamespaceOverride = nil, false
	m.Cluster.Spec.Grants = []v1alpha1.Grant{{Namespaces: *everyone, SourceNamespaces: *everyone, MatchLabelKeys: []string{"team"}}}
	m.Start()
	require.Equal(t, files[:1], f.Repo.Files())
	require.Empty(t, f.Link.Lists("secrets"))

	clusterRule := m.ClusterRule("priorityclasses")
	clusterRule.Spec.Rules[0].IncludeGenerated = true
	_, secretsRule := m.Sibling("secrets", "")
	secretsRule.Spec.TargetRef.Name, secretsRule.Spec.Rules[0].Resources = "main", []string{"secrets"}
	f.Hub.Create(clusterRule, secretsRule)
	require.Contains(t, f.Hub.WaitFor(clusterRule, "Stalled", "True/GitTargetNamespaceNotAuthorized"), "clusterScoped")
	require.Contains(t, f.Hub.WaitFor(secretsRule, authorized, "False/SourceNamespaceNotAllowed"), "set secrets")

	f.Hub.Update(m.Cluster, func() { m.Cluster.Spec.Grants[0].Secrets, m.Cluster.Spec.Grants[0].ClusterScoped = true, true })
	f.Hub.WaitForReady(clusterRule, secretsRule)
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Skipped == 1 })
	require.Contains(t, f.Repo.Files(), "east/_cluster/scheduling.k8s.io/priorityclasses/system-node-critical.yaml")
}

func TestABadSelectorAdmitsNothingAndHarmsNoOtherGrant(t *testing.T) {
	f := fleet.For(t)
	_, files := configMaps(f, 1)
	bad := &v1alpha1.NamespaceMatcher{Selector: &metav1.LabelSelector{
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "team", Operator: "Equals", Values: []string{"a"}}},
	}}
	m := f.NewMirror("configmaps")
	m.Cluster.Spec.Grants = []v1alpha1.Grant{{Namespaces: *bad}}
	m.Start()
	require.Contains(t, f.Hub.WaitFor(m.Cluster, "Stalled", "True/InvalidSelector"), "spec.grants[0].namespaces.selector.matchExpressions[0].operator")
	require.Equal(t, files, f.Repo.Files())

	f.Hub.Update(m.Target, func() { m.Target.Spec.AllowedSourceNamespaces = bad })
	require.Contains(t, f.Hub.WaitFor(m.Target, "Stalled", "True/InvalidSelector"), "spec.allowedSourceNamespaces")
	f.Link.WaitForWatches()
}

func TestTheOlderOfTwoOverlappingTargetsWins(t *testing.T) {
	f := fleet.For(t)
	_, files := configMaps(f, 1)
	m := f.Mirror("configmaps")
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.LastCommit != "" })

	// Another spelling of the URL is the same repository.
	provider := &v1alpha1.GitProvider{ObjectMeta: metav1.ObjectMeta{Namespace: f.Name, Name: "other"}, Spec: m.Git.Spec}
	provider.Spec.URL = strings.TrimSuffix(provider.Spec.URL, ".git") + "/"
	inside, rule := m.Sibling("inside", "./east/inside/")
	inside.Spec.ProviderRef.Name = "other"
	root, _ := m.Sibling("root", ".")
	beside, _ := m.Sibling("beside", "eastern")
	beside.Spec.Branch = "other"
	f.Hub.Create(provider, inside, rule)
	require.Contains(t, f.Hub.WaitFor(inside, "Stalled", "True/TargetConflict"), f.Name+"/main")
	f.Hub.Create(root, beside)
	f.Hub.WaitFor(root, "Validated", "False/TargetConflict")
	f.Hub.WaitForReady(m.Target, beside)
	require.Equal(t, files, f.Repo.Files())

	f.Hub.Delete(root, m.Target)
	f.Repo.WaitForFiles(files[0], strings.Replace(files[0], "east", "east/inside", 1))
}

func TestNobodyCanSquatOnAnothersRepository(t *testing.T) {
	f := fleet.For(t)
	_, files := configMaps(f, 1)
	m := f.NewMirror("configmaps")

	// Two older GitTargets claim the whole repository, and neither may block the real target: one has read-only credentials, and
	// the other may not use its cluster.
	own := metav1.ObjectMeta{Namespace: f.Name, Name: "reader"}
	reader := &v1alpha1.GitProvider{ObjectMeta: own, Spec: *m.Git.Spec.DeepCopy()}
	reader.Spec.SecretRef.Name = "reader"
	unproven, _ := m.Sibling("a-unproven", ".")
	unproven.Spec.ProviderRef.Name = "reader"
	unauthorized, _ := m.Sibling("a-unauthorized", ".")
	unauthorized.Spec.ClusterProviderRef.Name = "nobodys"
	f.Hub.Create(&corev1.Secret{ObjectMeta: own, StringData: map[string]string{"password": f.Repo.ReadOnlyPassword}}, reader, unproven, unauthorized)

	m.Start()
	require.Equal(t, files, f.Repo.Files())
	require.Contains(t, f.Hub.WaitFor(unproven, "Ready", "False/ConnectionFailed"), "this account may not push")
}

func TestOnlyAllowedBranchesAreWritten(t *testing.T) {
	f := fleet.For(t)
	_, files := configMaps(f, 1)
	m := f.NewMirror("configmaps")
	m.Git.Spec.AllowedBranches, m.Target.Spec.Branch = []string{"main"}, "mirror/east"
	m.Create()
	f.Hub.WaitFor(m.Target, "Stalled", "True/BranchNotAllowed")

	f.Hub.Update(m.Git, func() { m.Git.Spec.AllowedBranches = []string{"mirror/*"} })
	f.Repo.OnBranch("mirror/east").WaitForFiles(files...)
}

// The target "root" loses a conflict over the folder, and must not block a third target that overlaps only with it. Nor may it
// win the folder when the winner's password expires.
func TestAnExpiredTokenKeepsTheFolderAndALoserBlocksNobody(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 1)
	m := f.Mirror("configmaps")
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.LastCommit != "" })
	other := f.NewMirror()
	other.Credentials.Name, other.Git.Name, other.Git.Spec.SecretRef.Name = "other", "other", "other"
	root, _ := m.Sibling("root", ".")
	west, rule := m.Sibling("west", "west")
	root.Spec.ProviderRef.Name, west.Spec.ProviderRef.Name = "other", "other"
	f.Hub.Create(other.Credentials, other.Git, root)
	f.Hub.WaitFor(root, "Ready", "False/TargetConflict")
	f.Hub.Create(west, rule)
	f.Repo.WaitForFiles(files[0], strings.Replace(files[0], "east", "west", 1))

	f.Hub.Update(m.Credentials, func() { m.Credentials.Data["password"] = []byte("expired") })
	setValue(f.Spoke, objects[0], "second")
	f.Hub.WaitFor(m.Git, "Writable", "False")
	f.Hub.WaitFor(m.Target, "Ready", "False/ConnectionFailed")
	f.RequestReconcile(root)
	require.Equal(t, "TargetConflict", conditions.GetReason(root, "Validated"))
}

func TestADisconnectIsNoRevocation(t *testing.T) {
	f := fleet.For(t)
	names, files := namespaces(f, 1)
	m := f.NewMirror("configmaps")
	m.SetCommitWindow(time.Hour)
	m.WatchAll(fleet.NamespacesLabelled(map[string]string{"test": f.Name}))
	m.Start()
	setValue(f.Spoke, fleet.ConfigMap(names[0], "prices", ""), "second")
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == 1 })

	f.Hub.Update(m.Cluster, func() { m.Cluster.Spec.Suspend = true })
	f.Hub.WaitFor(m.Rule, authorized, "Unknown/SourceNamespacePolicyUnavailable")
	f.Hub.WaitFor(m.Target, "Ready", "False/Suspended")
	f.Hub.Update(m.Cluster, func() { m.Cluster.Spec.Suspend = false })

	f.Repo.WaitForText(files[0], "second")
	require.Equal(t, []string{"snapshot", "event"}, f.Repo.Trailers("Tideway-Origin"))
}

// The Git host stalls a push while the policy stops allowing the change in it. The hub must abort the push, and drop the change.
func TestARevocationRecallsAPushThatTheHostHasNotTaken(t *testing.T) {
	f := fleet.For(t)
	objects, _ := configMaps(f, 1)
	m := f.Mirror("configmaps")
	var arrived, abandoned atomic.Bool
	f.Repo.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if !fleet.IsPush(r) {
			backend.ServeHTTP(w, r)
			return
		}
		arrived.Store(true)
		select {
		case <-r.Context().Done():
			abandoned.Store(true)
		case <-time.After(fleet.WaitTimeout / 2):
			backend.ServeHTTP(w, r)
		}
	})
	setValue(f.Spoke, objects[0], "revoked")
	require.Eventually(t, arrived.Load, fleet.WaitTimeout, 10*time.Millisecond)

	f.Hub.Update(m.Target, func() { m.Target.Spec.AllowedSourceNamespaces = fleet.NamespacesNamed("another") })
	require.Eventually(t, abandoned.Load, fleet.WaitTimeout, 10*time.Millisecond)
	f.Repo.Up()
	f.RequestReconcile(m.Target)
	require.Zero(t, m.Target.Status.Pending)
	require.NotContains(t, f.Repo.History(), "revoked")
}

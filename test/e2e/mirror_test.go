package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

func TestAnEditBecomesACommit(t *testing.T) {
	f := fleet.For(t)
	prices := f.ConfigMap("prices", "one")
	f.Spoke.Create(prices)
	m := f.Mirror("configmaps")

	require.Equal(t, fmt.Sprintf(`# Mirrored by Tideway.
apiVersion: v1
kind: ConfigMap
metadata:
  name: prices
  namespace: %s
data:
  value: one
# Recovery record: {"managers":[{"name":"e2e.test","operation":"Update","apiVersion":"v1"}]}
`, f.Name), f.Repo.Read(f.File("prices")), "Ready means that the first snapshot is on the remote")

	setValue(f.Spoke, prices, "two")
	f.Repo.WaitForText(f.File("prices"), "value: two")
	f.Spoke.Create(f.ConfigMap("stock", "one"))
	f.Spoke.Delete(prices)
	f.Repo.WaitForFiles(f.File("stock"))

	require.Equal(t, []string{
		f.Name + ": snapshot of configmaps, 1 changed",
		f.Name + ": UPDATE configmaps " + f.Name + "/prices",
		f.Name + ": CREATE configmaps " + f.Name + "/stock",
		f.Name + ": DELETE configmaps " + f.Name + "/prices",
	}, f.Repo.Log("%s"))

	kubeSystem := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "kube-system"}}
	f.Spoke.Get(kubeSystem)
	require.Equal(t, []string{"snapshot", "event", "event", "event"}, f.Repo.Trailers("Tideway-Origin"))
	require.Equal(t, slices.Repeat([]string{f.Name}, 4), f.Repo.Trailers("Tideway-Cluster"))
	require.Equal(t, slices.Repeat([]string{string(kubeSystem.UID)}, 4), f.Repo.Trailers("Tideway-Cluster-ID"))
	require.Equal(t, slices.Repeat([]string{f.Name + "/main"}, 4), f.Repo.Trailers("Tideway-Target"))
	require.Contains(t, f.Repo.Read("east/.tideway"), fmt.Sprintf("formatVersion: 1\ntarget: \"%s/main\"\nclusterID: %q\n", f.Name, kubeSystem.UID))

	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.LastCommit == f.Repo.Tip() })
	require.EqualValues(t, 1, m.Target.Status.Objects)
	require.Zero(t, m.Target.Status.Pending)
	require.Equal(t, "1/1", m.Target.Status.Streams.Summary)
	require.NotNil(t, m.Target.Status.LastPushTime)
	f.Hub.WaitFor(m.Target, "Complete", "True")
	require.Regexp(t, `OBJECTS +STREAMS +READY +COMPLETE.*\ngittarget\S+/main +\w+ +1 +1/1 +True +True`, f.Hub.MustKubectl("get", "tideway", "-n", f.Name))
}

func TestObjectsSettleInAnyOrder(t *testing.T) {
	f := fleet.For(t)
	f.Spoke.Create(f.ConfigMap("prices", "one"))
	m := f.NewMirror("configmaps")

	f.Hub.Create(m.Rule)
	f.Hub.WaitFor(m.Rule, "Ready", "False/GitTargetNotFound")
	f.Hub.Create(m.Target)
	f.Hub.WaitFor(m.Target, "Validated", "False/ProviderNotFound")
	f.Hub.Create(m.Git)
	f.Hub.WaitFor(m.Git, "Ready", "False/SecretNotFound")
	f.Hub.WaitFor(m.Target, "Validated", "False/ClusterProviderNotFound")
	f.Hub.Create(m.Cluster)
	f.Hub.WaitFor(m.Cluster, "Validated", "False/KubeConfigSecretNotFound")
	f.Hub.Create(m.Kubeconfig, m.Credentials)

	f.Hub.WaitForReady(m.Cluster, m.Git, m.Target, m.Rule)
	f.Repo.WaitForFiles(f.File("prices"))
}

func TestWhatTheServerSetsMakesNoCommit(t *testing.T) {
	f := fleet.For(t)
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: f.Name, Name: "limits"}}
	f.Spoke.Create(quota)
	f.Mirror("resourcequotas")
	file := "east/" + f.Name + "/resourcequotas/limits.yaml"

	quota.Status.Used = corev1.ResourceList{corev1.ResourcePods: {}}
	require.NoError(t, f.Spoke.Client.Status().Update(t.Context(), quota))
	f.Spoke.Annotate(quota, corev1.LastAppliedConfigAnnotation, "{}")
	f.Spoke.Annotate(quota, "owner", "payments")
	f.Repo.WaitForText(file, "owner: payments")

	require.Len(t, f.Repo.Log("%s"), 2)
	require.NotRegexp(t, "status|uid|resourceVersion|creationTimestamp|managedFields|last-applied", f.Repo.Read(file))
}

func TestClusterScopedObjectsGetTheirOwnFolder(t *testing.T) {
	f := fleet.For(t)
	m := f.Mirror("configmaps")
	rule := m.ClusterRule("clusterroles")
	f.Hub.Create(rule)
	f.Spoke.Create(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: f.Name + ":Reader"}})

	f.Repo.WaitForText("east/_cluster/rbac.authorization.k8s.io/clusterroles/"+f.Name+"%3A%52eader.yaml", "kind: ClusterRole")
	f.Hub.WaitForReady(rule)
}

func TestAWindowMakesOneCommitOfManyEdits(t *testing.T) {
	f := fleet.For(t)
	m := f.NewMirror("configmaps")
	m.SetCommitWindow(time.Hour)
	m.Git.Spec.Commit.Committer = v1alpha1.Committer{Name: "Fleet <Bot>\ngpgsig x", Email: "bot@example.com"}
	m.Git.Spec.Commit.Message.GroupTemplate = "{{.Count}} on {{.GitTarget}}, {{.Operations.CREATE}} new:{{range .Resources}} {{.Name}}{{end}}\n\nTideway-Origin: forged"
	m.Start()

	objects, files := configMaps(f, 3)
	setValue(f.Spoke, objects[0], "second")
	f.Spoke.Create(f.ConfigMap("last", "one"))
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == 4 })
	require.Empty(t, f.Repo.Tip(), "the window is still open")

	f.RequestReconcile(m.Target)
	f.Repo.WaitForFiles(append(files, f.File("last"))...)
	require.Equal(t, []string{"4 on main, 4 new: item-01 item-02 item-00 last"}, f.Repo.Log("%s"))
	require.Equal(t, []string{"event"}, f.Repo.Trailers("Tideway-Origin"))
	require.Equal(t, []string{"Fleet Botgpgsig x|bot@example.com"}, f.Repo.Log("%cn|%ce"))
	require.Contains(t, f.Repo.Read(files[0]), "second")

	var authored, committed int64
	_, err := fmt.Sscan(f.Repo.Log("%at %ct")[0], &authored, &committed)
	require.NoError(t, err)
	require.Less(t, authored, committed+1, "the author date is when the change was seen")
}

func TestThePushBudgetBatchesAStorm(t *testing.T) {
	f := fleet.For(t)
	f.Spoke = f.Spoke.ByHand()
	counter := f.ConfigMap("counter", "0")
	f.Spoke.Create(counter)
	m := f.NewMirror("configmaps")
	m.Git.Spec.Push.MaxPerMinute = 12
	started := time.Now()
	m.Start()

	// Each of these edits waits for its own push, so together they use up the budget of 12 pushes.
	for range 12 {
		editAndWaitForCommit(f, counter)
	}
	for i := range 30 {
		setValue(f.Spoke, counter, "v"+strconv.Itoa(i))
	}
	editAndWaitForCommit(f, counter)

	require.Len(t, f.Repo.Log("%s"), 1+12+30+1, "batching pushes merges no commits")
	require.LessOrEqual(t, f.Repo.Pushes.Load(), 12+int64(time.Since(started)/(5*time.Second)))
}

func TestSecretsAreSkippedAndCounted(t *testing.T) {
	f := fleet.For(t)
	const marker = "marker-that-must-not-leave"
	f.Spoke.Create(f.ConfigMap("prices", "one"))
	f.Spoke.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: db}, stringData: {key: %s}}", f.Name, marker), "--validate=false")
	m := f.Mirror("configmaps", "secrets")

	require.Contains(t, f.Hub.WaitFor(m.Target, "Complete", "False/ObjectsSkipped"), "1 object")
	require.EqualValues(t, 1, m.Target.Status.Skipped)
	require.EqualValues(t, 1, m.Target.Status.Objects)
	f.Repo.WaitForFiles(f.File("prices"))
	require.NotContains(t, f.Repo.History()+f.Operator.Log(), marker)

	f.Spoke.MustKubectl("delete", "secret", "db", "-n", f.Name)
	f.Hub.WaitFor(m.Target, "Complete", "True")
}

func TestSuspendPausesAndResumeCatchesUp(t *testing.T) {
	for name, pick := range map[string]func(*fleet.Mirror) (object conditioned, suspend *bool){
		"ClusterProvider": func(m *fleet.Mirror) (conditioned, *bool) { return m.Cluster, &m.Cluster.Spec.Suspend },
		"GitProvider":     func(m *fleet.Mirror) (conditioned, *bool) { return m.Git, &m.Git.Spec.Suspend },
		"GitTarget":       func(m *fleet.Mirror) (conditioned, *bool) { return m.Target, &m.Target.Spec.Suspend },
		"WatchRule":       func(m *fleet.Mirror) (conditioned, *bool) { return m.Rule, &m.Rule.Spec.Suspend },
	} {
		t.Run(name, func(t *testing.T) {
			f := fleet.For(t)
			objects, files := configMaps(f, 2)
			m := f.Mirror("configmaps")
			object, suspend := pick(m)

			f.Hub.Update(object, func() { *suspend = true })
			f.Hub.WaitFor(object, "Ready", "False/Suspended")
			f.Hub.WaitFor(m.Target, "Complete", "False")
			setValue(f.Spoke, objects[0], "second")
			f.Spoke.Delete(objects[1])
			if name == "GitProvider" {
				f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == 2 })
			} else {
				f.Link.WaitForWatches()
			}
			require.Len(t, f.Repo.Log("%s"), 1)

			f.Hub.Update(object, func() { *suspend = false })
			f.Repo.WaitForFiles(files[0])
			f.Repo.WaitForText(files[0], "second")
			f.Hub.WaitFor(m.Target, "Complete", "True")
		})
	}
}

func TestEachChangeOfReadyEmitsOneEvent(t *testing.T) {
	f := fleet.For(t)
	m := f.NewMirror("configmaps")
	f.Hub.Create(m.Rule)
	f.Hub.WaitFor(m.Rule, "Ready", "False/GitTargetNotFound")
	f.RequestReconcile(m.Rule)
	f.RequestReconcile(m.Rule)
	f.Hub.Update(m.Rule, func() { m.Rule.Spec.Suspend = true })

	fleet.Eventually(t, func() error {
		var events eventsv1.EventList
		require.NoError(t, f.Hub.Client.List(t.Context(), &events, client.InNamespace(f.Name)))
		var got []string
		for _, event := range events.Items {
			require.Nil(t, event.Series)
			got = append(got, event.Type+" "+event.Reason)
		}
		if want := []string{"Warning GitTargetNotFound", "Normal Suspended"}; !slices.Equal(got, want) {
			return fmt.Errorf("the events are %q, want %q", got, want)
		}
		return nil
	})
}

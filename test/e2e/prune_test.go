package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// One target for each prune mode mirrors the same objects, beside hand-written files. One object is deleted while the hub
// watches, and another while the hub is stopped.
func TestPruneModesWithADeleteWhileTheHubWasDown(t *testing.T) {
	f := fleet.Alone(t)
	f.Start()
	objects, _ := configMaps(f, 3)
	const kept, seen, missed = "item-00", "item-01", "item-02"
	handWritten := fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: %s, name: by-hand}\n", f.Name)
	const unwatched = "---\n# not watched\napiVersion: v1\nkind: Service\nmetadata: {namespace: elsewhere, name: web}\n"
	file := func(mode v1alpha1.PruneMode, name string) string {
		return fmt.Sprintf("%s/%s/configmaps/%s.yaml", mode, f.Name, name)
	}

	m := f.NewMirror("configmaps")
	f.Hub.Create(m.Kubeconfig, m.Credentials, m.Cluster, m.Git)
	targets := map[v1alpha1.PruneMode]*v1alpha1.GitTarget{}
	modes := []v1alpha1.PruneMode{v1alpha1.PruneNever, v1alpha1.PruneOnEvent, v1alpha1.PruneAlways}
	for _, mode := range modes {
		f.Repo.Commit(string(mode)+"/mine.yaml", handWritten, string(mode)+"/mixed.yaml", strings.Replace(handWritten, "by-hand", "mixed", 1)+unwatched)
	}
	for i, mode := range modes {
		target, rule := m.Sibling(fmt.Sprint("target-", i), string(mode))
		target.Spec.Prune.Mode, targets[mode] = mode, target
		f.Hub.Create(rule, target)
		f.Hub.WaitForReady(rule)
	}
	f.Spoke.Delete(objects[1])
	f.Hub.WaitUntil(targets["Never"], func() bool { return targets["Never"].Status.Retention.RetainedDocuments == 3 })

	f.Stop()
	f.Spoke.Delete(objects[2])
	f.Start()

	f.Repo.WaitForFiles(
		file("Never", kept), file("Never", seen), file("Never", missed), "Never/mine.yaml", "Never/mixed.yaml",
		file("OnEvent", kept), "OnEvent/mine.yaml", "OnEvent/mixed.yaml",
		file("Always", kept), "Always/mixed.yaml")
	require.Equal(t, strings.TrimPrefix(unwatched, "---\n"), f.Repo.Read("Always/mixed.yaml"))
	for mode, retained := range map[v1alpha1.PruneMode]int32{"Never": 4, "OnEvent": 2, "Always": 0} {
		target := targets[mode]
		f.Hub.WaitUntil(target, func() bool { return target.Status.Retention.RetainedDocuments == retained })
		require.Equal(t, mode, target.Status.Retention.Mode)
	}
}

func TestLosingMostOfAFolderIsHeldUntilApproved(t *testing.T) {
	f := fleet.Alone(t)
	f.Start()
	objects, files := configMaps(f, 24)
	m := f.Mirror("configmaps")
	loseMost := func() {
		f.Stop()
		for _, object := range objects[2:] {
			f.Spoke.Delete(object)
		}
		f.Start()
	}

	loseMost()
	held := f.Hub.WaitFor(m.Target, "PruneHeld", "True")
	require.Contains(t, held, "22 documents")
	f.Hub.WaitFor(m.Target, "Complete", "False/PruneHeld")
	f.Hub.Annotate(m.Target, v1alpha1.ApprovePruneAnnotation, "yes")
	f.Stop()
	f.Start()
	editAndWaitForCommit(f, objects[0])
	require.Equal(t, files, f.Repo.Files(), "the hold outlives a restart and a wrong value, and edits still flow")

	f.Hub.Annotate(m.Target, v1alpha1.ApprovePruneAnnotation, pruneToken(held))
	f.Repo.WaitForFiles(files[:2]...)
	f.Hub.WaitFor(m.Target, "Complete", "True")
	require.False(t, conditions.Has(m.Target, "PruneHeld"))

	for _, object := range objects[2:] {
		f.Spoke.Create(f.ConfigMap(object.Name, "first"))
	}
	f.Repo.WaitForFiles(files...)
	loseMost()
	require.NotEqual(t, held, f.Hub.WaitFor(m.Target, "PruneHeld", "True"), "the old approval does not cover the same loss again")
	require.Equal(t, files, f.Repo.Files())
}

func TestDeletesThatWereSeenAreNeverHeld(t *testing.T) {
	f := fleet.For(t)
	configMaps(f, 24)
	f.Mirror("configmaps")
	f.Spoke.MustKubectl("delete", "configmaps", "--all", "--wait=false", "-n", f.Name)
	f.Repo.WaitForFiles()
}

func TestASuccessorHoldsItsInferredDeletes(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 2)
	m := f.Mirror("configmaps")
	f.Hub.Delete(m.Target)
	f.Link.WaitForWatches()
	f.Spoke.Delete(objects[1])

	successor, rule := m.Sibling("successor", "east")
	f.Hub.Create(successor, rule)
	require.Contains(t, f.Hub.WaitFor(successor, "PruneHeld", "True"), "written by the GitTarget "+f.Name+"/main")
	require.Equal(t, files, f.Repo.Files())

	// Restoring the missing object ends the hold, and the folder's marker then names the new target.
	f.Spoke.Create(f.ConfigMap(objects[1].Name, "first"))
	f.Hub.WaitFor(successor, "Complete", "True")
	editAndWaitForCommit(f, objects[0])
	require.Contains(t, f.Repo.Read("east/.tideway"), f.Name+"/successor")
}

func TestARestartMakesNoCommitAndNeedsNoDataDirectory(t *testing.T) {
	f := fleet.Alone(t)
	f.Start()
	objects, files := configMaps(f, 3)
	m := f.Mirror("configmaps")

	f.Operator.Kill()
	require.NoError(t, os.RemoveAll(f.Operator.DataDir))
	// A file in its place makes the directory unusable, as a full disk would.
	require.NoError(t, os.WriteFile(f.Operator.DataDir, nil, 0o600))
	f.Start()
	f.Link.WaitForWatches(configMapsOf(f.Name))
	f.RequestReconcile(m.Target)
	f.Hub.WaitFor(m.Target, "Complete", "True")
	editAndWaitForCommit(f, objects[0])

	require.Equal(t, []string{"snapshot", "event"}, f.Repo.Trailers("Tideway-Origin"))
	require.Equal(t, files, f.Repo.Files())
}

func TestSIGTERMPushesWhatIsPending(t *testing.T) {
	f := fleet.Alone(t)
	f.Start()
	objects, files := configMaps(f, 1)
	setNamespaceLabels(f.Spoke, f.Name, map[string]string{"test": f.Name})
	m := f.NewMirror("configmaps")
	m.WatchAll(fleet.NamespacesLabelled(map[string]string{"test": f.Name}))
	m.SetCommitWindow(time.Hour)
	m.Git.Spec.Push.MaxPerMinute = 1
	m.Start()
	setValue(f.Spoke, objects[0], "second")
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == 1 })

	f.Stop()
	require.Contains(t, f.Repo.Read(files[0]), "second")
}

func TestSIGTERMEndsAHubWhoseControllersAreBusy(t *testing.T) {
	f := fleet.Alone(t)
	m := f.NewMirror("configmaps").Create()
	for i := range 8 {
		f.Hub.Create(m.Sibling(fmt.Sprint("copy-", i), fmt.Sprint("copy-", i)))
	}
	// A hub is busiest just after it starts. Stop fails the test unless the hub exits with status 0.
	for i := range 6 {
		f.Start()
		time.Sleep(time.Duration(i) * 80 * time.Millisecond)
		f.Stop()
	}
}

func TestTheFirstHoldOfAFolderCanBeApproved(t *testing.T) {
	f := fleet.For(t)
	_, files := configMaps(f, 1)
	var stale strings.Builder
	for i := range 25 {
		fmt.Fprintf(&stale, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: stale-%d}}\n", f.Name, i)
	}
	f.Repo.Commit("east/stale.yaml", stale.String())
	m := f.NewMirror("configmaps")
	m.Target.Spec.Prune.Mode = v1alpha1.PruneAlways
	m.Create()

	f.Hub.Annotate(m.Target, v1alpha1.ApprovePruneAnnotation, pruneToken(f.Hub.WaitFor(m.Target, "PruneHeld", "True")))
	f.Repo.WaitForFiles(files...)
}

func TestATypeAndANamespaceThatWentWhileTheHubWasDownArePruned(t *testing.T) {
	f := fleet.Alone(t)
	f.Start()
	crd := widgetCRD(f, "v1")
	f.Spoke.Create(crd)
	widget := applyWidget(t, f, "v1", "gear", "teeth: 12")
	admitted := map[string]string{"test": f.Name}
	own := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.Name}}
	f.Spoke.Update(own, func() { own.Labels = admitted })
	gone, revoked := f.Spoke.Namespace(f.Name+"-gone", admitted), f.Spoke.Namespace(f.Name+"-revoked", admitted)
	lost := fleet.ConfigMap(gone.Name, "prices", "one")
	f.Spoke.Create(lost, fleet.ConfigMap(revoked.Name, "prices", "one"), f.ConfigMap("skipped-1", "one"))
	m := f.NewMirror("configmaps", "widgets")
	m.WatchAll(fleet.NamespacesLabelled(admitted))
	m.Rule.Spec.Rules[0].APIGroups = []string{"", widgetGroup(f)}
	m.Rule.Spec.Rules[0].Exclude = []v1alpha1.Exclusion{{Resources: []string{"configmaps"}, Names: []string{"skipped-[0-9]*"}}}
	m.Target.Spec.IncludeNamespaces = true
	m.Start()
	namespaceFile := func(name string) string { return "east/_cluster/namespaces/" + name + ".yaml" }
	staying := []string{namespaceFile(f.Name), namespaceFile(revoked.Name), fleet.File(revoked.Name, "prices")}
	f.Repo.WaitForFiles(append([]string{widget, namespaceFile(gone.Name), fleet.File(gone.Name, "prices")}, staying...)...)

	f.Stop()
	f.Spoke.Update(revoked, func() { revoked.Labels = nil })
	f.Spoke.Delete(crd, lost, gone)
	// No controller runs here to finalize the namespace.
	f.Spoke.Get(gone)
	gone.Spec.Finalizers = nil
	require.NoError(t, f.Spoke.Client.SubResource("finalize").Update(t.Context(), gone))
	f.Spoke.MustKubectl("wait", "--for=delete", "crd/"+crd.Name, "--timeout=90s")
	f.Start()
	f.Repo.WaitForFiles(staying...)
}

func TestAClusterWithoutAReadableIDCannotEmptyASmallFolder(t *testing.T) {
	f := fleet.Alone(t)
	f.Start()
	objects, files := configMaps(f, 15)
	m := f.NewMirror("configmaps")
	m.ActAs(f.Name)
	f.Spoke.Allow(f.Name, f.Name, "configmaps")
	m.Start()
	f.Stop()
	for _, object := range objects {
		f.Spoke.Delete(object)
	}
	f.Start()
	require.Contains(t, f.Hub.WaitFor(m.Target, "PruneHeld", "True"), "id cannot be read")
	require.ElementsMatch(t, files, f.Repo.Files())
}

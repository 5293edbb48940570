package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// handWritten returns a ConfigMap as a person might write it, in a style that differs from Tideway's.
func handWritten(f *fleet.Fleet, name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: %s, name: %s}\ndata:\n  value: %s\n", f.Name, name, value)
}

// lacks returns an error if text contains part.
func lacks(text, part string) error {
	if strings.Contains(text, part) {
		return fmt.Errorf("%q is still in:\n%s", part, text)
	}
	return nil
}

func editInGit(f *fleet.Fleet, file, old, replacement string) {
	f.Repo.Commit(file, strings.Replace(f.Repo.Read(file), old, replacement, 1))
}

func waitForDiverged(f *fleet.Fleet, target *v1alpha1.GitTarget, n int32) {
	f.RequestReconcile(target)
	f.Hub.WaitUntil(target, func() bool { return target.Status.Diverged == n })
}

// nextSecond sleeps until just after the next full second. Git and managedFields record times in whole seconds, so only then does
// the next change count as later than the previous change.
func nextSecond() {
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(1050 * time.Millisecond)))
}

func TestKeepLetsAnEditStandUntilItsObjectChanges(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 4)
	m := f.Mirror("configmaps")
	added := strings.ReplaceAll(f.Repo.Read(files[0]), "item-00", "added")
	f.Repo.Edit(func(dir string) { require.NoError(t, os.Remove(filepath.Join(dir, files[3]))) })
	f.Repo.Commit(f.File("added"), added)
	editInGit(f, files[1], "first", "merged")
	editInGit(f, files[2], "first", "merged")
	waitForDiverged(f, m.Target, 4)
	f.Hub.WaitFor(m.Target, "Complete", "False/ObjectsDiverged")
	editAndWaitForCommit(f, objects[0])
	require.Contains(t, f.Repo.Read(files[1]), "merged")
	require.Equal(t, append([]string{f.File("added")}, files[:3]...), f.Repo.Files())

	// Applying the folder ends the differences without a commit.
	commits := len(f.Repo.Log("%s"))
	setValue(f.Spoke, objects[1], "merged")
	f.Spoke.Create(f.ConfigMap("added", "first"))
	f.Spoke.Delete(objects[3])
	waitForDiverged(f, m.Target, 1)
	require.Len(t, f.Repo.Log("%s"), commits)

	editAndWaitForCommit(f, objects[2])
	f.Hub.WaitFor(m.Target, "Complete", "True")
}

func TestRevertWritesTheClusterBackUnasked(t *testing.T) {
	f := fleet.For(t)
	_, files := configMaps(f, 2)
	f.Repo.Commit("east/mine.yaml", "# mine\n"+handWritten(f, "item-00", "other"))
	m := f.NewMirror("configmaps")
	m.Target.Spec.GitEdits = v1alpha1.GitEditsRevert
	m.Start()
	want := "# mine\n" + handWritten(f, "item-00", "first")
	require.Equal(t, want, f.Repo.Read("east/mine.yaml"))

	f.Repo.Edit(func(dir string) { require.NoError(t, os.Remove(filepath.Join(dir, files[1]))) })
	editInGit(f, "east/mine.yaml", "first", "again")
	f.Repo.WaitForText("east/mine.yaml", want)
	f.Repo.WaitForFiles("east/mine.yaml", files[1])
}

func TestKeepLeavesADifferenceAtAdoption(t *testing.T) {
	f := fleet.For(t)
	f.Repo.Commit("east/mine.yaml", handWritten(f, "item-01", "other")+"---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: bot}}\n")
	nextSecond()
	objects, _ := configMaps(f, 2)
	f.Spoke.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: bot, labels: {a: b}}}", "-n", f.Name)
	m := f.Mirror("configmaps")
	waitForDiverged(f, m.Target, 1)

	// The folder has a marker file by now. The files of a newly selected type must still be adopted instead of overwritten.
	f.Hub.Update(m.Rule, func() { m.Rule.Spec.Rules[0].Resources = []string{"configmaps", "serviceaccounts"} })
	waitForDiverged(f, m.Target, 2)
	editAndWaitForCommit(f, objects[0])
	require.Len(t, f.Repo.Log("%s", "--", "east/mine.yaml"), 1)

	f.Hub.Update(m.Target, func() { m.Target.Spec.GitEdits = v1alpha1.GitEditsRevert })
	f.Repo.WaitForText("east/mine.yaml", "value: first")
	f.Hub.WaitFor(m.Target, "Complete", "True")
}

// After a restart, a file and its object differ either because someone edited the file or because the hub missed a change. The
// hub must keep the edits and commit the missed changes, and has only the Git history to tell them apart.
func TestAfterARestartTheHistoryTellsAnEditFromAMissedChange(t *testing.T) {
	f := fleet.Alone(t)
	f.Start()
	objects, files := configMaps(f, 5)
	f.Repo.Commit("east/two.yaml", handWritten(f, "item-00", "first")+"---\n"+handWritten(f, "item-01", "first"))
	m := f.Mirror("configmaps")
	nextSecond()
	editInGit(f, "east/two.yaml", "first", "merged")
	waitForDiverged(f, m.Target, 1)
	// Bury the edit under 20 of Tideway's own commits to the same file, so that the hub's first fetch of history does not reach
	// the edit.
	for i := range 20 {
		setValue(f.Spoke.ByHand(), objects[1], fmt.Sprint("v", i))
	}
	f.Repo.WaitForText("east/two.yaml", "v19")

	f.Stop()
	f.Repo.Edit(func(dir string) { require.NoError(t, os.Remove(filepath.Join(dir, files[4]))) })
	editInGit(f, files[2], "first", "overtaken")
	nextSecond()
	setValue(f.Spoke, objects[2], "later")
	setValue(f.Spoke, objects[3], "missed")
	f.Start()

	f.Repo.WaitForText(files[2], "later")
	f.Repo.WaitForText(files[3], "missed")
	waitForDiverged(f, m.Target, 2)
	require.Contains(t, f.Repo.Read("east/two.yaml"), "merged")
	require.Empty(t, f.Repo.Read(files[4]))
}

func TestAnEditThatIsNewerThanAWaitingChangeStands(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 2)
	m := f.NewMirror("configmaps")
	m.SetCommitWindow(time.Hour)
	m.Start()
	setValue(f.Spoke, objects[0], "live")
	setValue(f.Spoke, objects[1], "live")
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == 2 })
	nextSecond()
	editInGit(f, files[0], "first", "merged")

	waitForDiverged(f, m.Target, 1)
	f.Repo.WaitForText(files[1], "live")
	require.Contains(t, f.Repo.Read(files[0]), "merged")
}

func TestARewindOfAnAdoptedFolderIsNoEdit(t *testing.T) {
	f := fleet.For(t)
	objects, _ := configMaps(f, 1)
	f.Repo.Commit("east/mine.yaml", handWritten(f, "item-00", "first"))
	adopted := f.Repo.Tip()
	m := f.Mirror("configmaps")
	setValue(f.Spoke, objects[0], "second")
	f.Repo.WaitForText("east/mine.yaml", "second")

	f.Repo.Git("update-ref", "refs/heads/main", adopted)
	f.RequestReconcile(m.Target)
	f.Repo.WaitForText("east/mine.yaml", "second")
}

func TestArgoCDsTrackingStaysOutOfTheManifest(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 3)
	f.Mirror("configmaps")
	for file, tracking := range map[string]string{
		files[1]: "labels: {app.kubernetes.io/instance: shop}",
		files[2]: "annotations: {argocd.argoproj.io/tracking-id: 'shop:/ConfigMap:x/y'}",
	} {
		sync := func() {
			f.Spoke.Apply(strings.Replace(f.Repo.Read(file), "metadata:\n", "metadata:\n  "+tracking+"\n", 1), "--field-manager=argocd-controller")
		}
		before, _, _ := strings.Cut(f.Repo.Read(file), "# Recovery record")
		sync()
		f.Repo.WaitForText(file, "argocd-controller")
		require.Regexp(t, "^"+regexp.QuoteMeta(before)+`# Recovery record: .*"shop.*\n$`, f.Repo.Read(file))
		sync()
	}
	editAndWaitForCommit(f, objects[0])
	require.Len(t, f.Repo.Log("%s"), 4, "only Argo CD's first sync of an object changes its record")
}

func TestWithFluxOnTheSameFolderBothEditsArriveAndNothingLoops(t *testing.T) {
	f := fleet.For(t)
	f.UsePrivateSpoke()
	f.Repo.Edit(func(dir string) { copyFolder(t, f, "overlay", dir, fileStyles["clean"]) })
	f.Repo.Commit("app/prices.yaml", handWritten(f, "prices", "first")+"  region: ${region}\n")
	editInGit(f, "app/kustomization.yaml", "  - ../base\n", "  - ../base\n  - prices.yaml\n")
	f.Spoke.RunFlux(f.Repo)
	f.Spoke.Apply(`
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: app}
spec:
  interval: 1h
  path: app
  prune: true
  sourceRef: {kind: GitRepository, name: mirror}
  postBuild: {substitute: {region: eu}}`)
	applied := func() {
		f.Spoke.MustKubectl("wait", "kustomization/app", "--for=jsonpath={.status.lastAppliedRevision}=main@sha1:"+f.Repo.Tip(), "--timeout="+fleet.WaitTimeout.String())
	}
	applied()
	m := f.NewMirror("configmaps", "deployments")
	m.Target.Spec.Path = "app"
	m.Start()
	f.Hub.WaitFor(m.Target, "Complete", "True")

	editInGit(f, "app/prices.yaml", "first", "from-git")
	applied()
	f.Spoke.MustKubectl("set", "image", "-n", f.Name, "deployment/web", "web=example.com/web:2.0")
	f.Repo.WaitForText("app/kustomization.yaml", `"2.0"`)
	applied()
	created := f.ConfigMap("created", "live")
	f.Spoke.Create(created)
	f.Repo.WaitForText("app/configmap-created.yaml", "live")
	applied()
	f.Spoke.WaitUntil(created, func() bool { return created.Labels["kustomize.toolkit.fluxcd.io/name"] == "app" })

	// Make one last change. Any commit that Flux's applies could cause reaches Git before this change does.
	prices := &corev1.ConfigMap{ObjectMeta: f.ConfigMap("prices", "").ObjectMeta}
	f.Spoke.Get(prices)
	require.Equal(t, map[string]string{"value": "from-git", "region": "eu"}, prices.Data)
	setValue(f.Spoke, prices, "last")
	f.Repo.WaitForText("app/prices.yaml", "  value: last\n  region: ${region}\n")
	applied()
	f.RequestReconcile(m.Target)
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.Pending == 0 && m.Target.Status.LastCommit == f.Repo.Tip() })
	f.Hub.WaitFor(m.Target, "Complete", "True")
	require.Equal(t, []string{"", "", "", "", "event", "event", "event"}, f.Repo.Trailers("Tideway-Origin"))
	require.NotContains(t, f.Repo.History(), "fluxcd.io")
	require.Contains(t, f.Spoke.MustKubectl("get", "-n", f.Name, "deployment/web", "-o", "yaml"), "example.com/web:2.0")
}

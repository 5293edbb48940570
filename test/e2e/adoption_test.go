package e2e

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/hub/repo/folder"
	"tideway.dev/tideway/test/fleet"
)

// fileStyle changes the name and the text of a cleanly formatted file the way that someone's editor might save it.
type fileStyle func(name, text string) (string, string)

// changeAllFiles returns a fileStyle that changes the text of every file.
func changeAllFiles(change func(string) string) fileStyle {
	return func(name, text string) (string, string) { return name, change(text) }
}

// changeYAMLFiles returns a fileStyle that changes the text of .yaml files only.
func changeYAMLFiles(change func(string) string) fileStyle {
	return func(name, text string) (string, string) {
		if path.Ext(name) == ".yaml" {
			text = change(text)
		}
		return name, text
	}
}

var fileStyles = map[string]fileStyle{
	"clean":        changeAllFiles(strings.Clone),
	"crlf":         changeAllFiles(strings.NewReplacer("\n", "\r\n").Replace),
	"bom":          changeAllFiles(func(text string) string { return "\ufeff" + text }),
	"unterminated": changeAllFiles(strings.TrimSpace),
	"spaces":       changeAllFiles(strings.NewReplacer("\n", "  \n").Replace),
	"leading":      changeYAMLFiles(func(text string) string { return "---\n" + text }),
	"doubled":      changeYAMLFiles(func(text string) string { return "---\n---\n" + strings.ReplaceAll(text, "\n---", "\n---\n---") }),
	"upper": func(name, text string) (string, string) {
		upper := strings.NewReplacer("kustomization.yaml", "kustomization.yaml", "Chart.yaml", "Chart.yaml", ".yaml", ".YAML", ".json", ".JSON")
		return upper.Replace(name), upper.Replace(text)
	},
}

// copyFolder copies testdata/folders/NAME to the directory to, in the given style. It replaces the namespace "shop" with the
// test's namespace.
func copyFolder(t *testing.T, f *fleet.Fleet, name, to string, save fileStyle) {
	t.Helper()
	from := os.DirFS(filepath.Join("testdata", "folders", name))
	require.NoError(t, fs.WalkDir(from, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(from, file)
		require.NoError(t, err)
		file, text := save(file, strings.NewReplacer("namespace: shop", "namespace: "+f.Name, `"shop"`, `"`+f.Name+`"`).Replace(string(content)))
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(to, file)), 0o700))
		return os.WriteFile(filepath.Join(to, file), []byte(text), 0o600)
	}))
}

// Each folder layout is committed once in every file style, and each copy is adopted by its own GitTarget. Adopting must commit
// nothing, and a new image tag must change nothing but that tag.
func TestAdoptionMakesNoCommitAndAChangeIsOneLine(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ apply, file string }{
		"plain":     {"--filename", "app/web.yaml"},
		"multi":     {"--filename", "app/all.yaml"},
		"overlay":   {"--kustomize", "app/kustomization.yaml"},
		"generated": {"--kustomize", "app/pin.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			f := fleet.For(t)
			f.Repo.Edit(func(dir string) {
				for how, save := range fileStyles {
					copyFolder(t, f, name, filepath.Join(dir, how), save)
				}
				f.Spoke.MustKubectl("apply", "-n", f.Name, c.apply, filepath.Join(dir, "clean", "app"))
			})
			adopted := f.Repo.Tip()

			// With gitEdits: Revert, any difference that the hub sees between a file and the cluster becomes a commit.
			m := f.NewMirror("deployments", "services", "configmaps", "horizontalpodautoscalers")
			m.Target.Spec.GitEdits, m.Target.Spec.Prune.Mode = v1alpha1.GitEditsRevert, v1alpha1.PruneAlways
			f.Hub.Create(m.Kubeconfig, m.Credentials, m.Cluster, m.Git)
			var targets []*v1alpha1.GitTarget
			for how := range fileStyles {
				target, rule := m.Sibling(how, how+"/app")
				f.Hub.Create(rule, target)
				targets = append(targets, target)
			}
			for _, target := range targets {
				f.Hub.WaitFor(target, "Complete", "True")
				f.Hub.WaitFor(target, "GitPathAccepted", "True")
				f.Hub.WaitFor(target, "RenderMatchesLive", "True")
			}
			require.Equal(t, adopted, f.Repo.Tip(), f.Repo.History())

			f.Spoke.MustKubectl("set", "image", "-n", f.Name, "deployment/web", "web=example.com/web:2.0")
			for how, save := range fileStyles {
				file, _ := save(path.Join(how, c.file), "")
				f.Repo.WaitForText(file, "2.0")
				require.Equal(t, strings.Replace(f.Repo.Git("show", adopted+":"+file), "1.0", "2.0", 1), f.Repo.Read(file))
				require.ElementsMatch(t, []string{how + "/app/.tideway", file}, strings.Fields(f.Repo.Git("diff", "--name-only", adopted, "main", "--", how)))
			}
		})
	}
}

// adopt commits a folder from testdata/folders, and applies its directory "app" with kubectl, using the flag in apply. It returns
// a mirror into "app", which is not created yet.
func adopt(t *testing.T, f *fleet.Fleet, name, apply string, resources ...string) *fleet.Mirror {
	t.Helper()
	f.Repo.Edit(func(dir string) {
		copyFolder(t, f, name, dir, fileStyles["clean"])
		f.Spoke.MustKubectl("apply", "-n", f.Name, apply, filepath.Join(dir, "app"))
	})
	m := f.NewMirror(resources...)
	m.Target.Spec.Path = "app"
	return m
}

func TestADocumentStaysInItsVersion(t *testing.T) {
	f := fleet.For(t)
	m := adopt(t, f, "multi", "--filename", "horizontalpodautoscalers").Start()
	before := f.Repo.Read("app/all.yaml")
	f.Spoke.MustKubectl("patch", "-n", f.Name, "hpa.v2.autoscaling/web", "--type=json", "-p",
		`[{"op": "replace", "path": "/spec/metrics/0/resource/target/averageUtilization", "value": 70}]`)
	f.Repo.WaitForText("app/all.yaml", "70")
	require.Equal(t, strings.Replace(before, "60", "70", 1), f.Repo.Read("app/all.yaml"))
	require.Equal(t, []string{"", "event"}, f.Repo.Trailers("Tideway-Origin"))
	f.Hub.WaitFor(m.Target, "Complete", "True")
}

func TestAnOverlayTakesWhatItCanAndRefusesTheRest(t *testing.T) {
	f := fleet.For(t)
	m := adopt(t, f, "overlay", "--kustomize", "deployments", "configmaps").Start()
	base := f.Repo.Git("rev-parse", "main:base")

	prices := f.ConfigMap("prices", "one")
	f.Spoke.Create(prices)
	f.Spoke.MustKubectl("scale", "-n", f.Name, "deployment/web", "--replicas=5")
	f.Spoke.MustKubectl("set", "env", "-n", f.Name, "deployment/web", "MODE=slow")
	f.Repo.WaitForText("app/deployment-web.patch.yaml", "MODE")
	f.Repo.WaitForText("app/kustomization.yaml", "  - ../base\n  - configmap-prices.yaml\n")
	require.Contains(t, f.Repo.Read("app/kustomization.yaml"), "count: 5")
	require.NotContains(t, f.Repo.Read("app/configmap-prices.yaml"), "namespace")
	f.Spoke.MustKubectl("diff", "--kustomize", filepath.Join(f.Repo.Clone(), "app"))

	// The overlay cannot express this change: its images entry would override the new container's tag too.
	f.Spoke.MustKubectl("patch", "-n", f.Name, "deployment/web", "-p", `{"spec": {"template": {"spec": {"containers": [{"name": "old", "image": "example.com/web:0.9"}]}}}}`)
	require.Contains(t, f.Hub.WaitFor(m.Target, "GitPathAccepted", "False/WriteBoundaryRefused"), "base/web.yaml is outside the target's path")
	f.Hub.WaitFor(m.Target, "Complete", "False/ObjectsRefused")
	f.Spoke.Delete(prices)
	fleet.Eventually(t, func() error { return lacks(f.Repo.Read("app/kustomization.yaml"), "prices") })
	require.Empty(t, f.Repo.Read("app/configmap-prices.yaml"))
	f.Hub.WaitForReady(m.Target)
	require.Equal(t, base, f.Repo.Git("rev-parse", "main:base"))
}

func TestANewObjectThatKustomizeWouldAlterIsRefused(t *testing.T) {
	f := fleet.For(t)
	m := adopt(t, f, "generated", "--kustomize", "configmaps").Start()
	prices := f.ConfigMap("prices", "one")
	f.Spoke.Create(prices)
	require.Contains(t, f.Hub.WaitFor(m.Target, "RenderMatchesLive", "False/RenderDoesNotMatchLive"), "/metadata/labels")
	require.Len(t, f.Repo.Log("%s"), 1)

	f.Spoke.MustKubectl("label", "-n", f.Name, "configmap/prices", "team=shop")
	f.Repo.WaitForText("app/kustomization.yaml", "- configmap-prices.yaml")
	f.Hub.WaitFor(m.Target, "RenderMatchesLive", "True")
}

func TestAFolderOfGitopsReverserIsAdopted(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 2)
	written := "apiVersion: v1\ndata:\n  value: first\nkind: ConfigMap\nmetadata:\n  name: item-00\n  namespace: " + f.Name + "\n"
	f.Repo.Commit(files[0], written, files[1], strings.Replace(written, "item-00", "item-01", 1))
	m := f.Mirror("configmaps")
	f.Hub.WaitFor(m.Target, "Complete", "True")
	require.Len(t, f.Repo.Log("%s"), 1)

	f.Spoke.Delete(objects[1])
	setValue(f.Spoke, objects[0], "second")
	f.Repo.WaitForText(files[0], strings.Replace(written, "first", "second", 1))
	f.Repo.WaitForFiles(files[0])
}

// A file that does not parse makes the hub refuse the object in that file. The object is deleted meanwhile, and the delete must
// reach Git once the file is repaired.
func TestABrokenFileIsReportedAndWhatItHeldUpFollowsItsRepair(t *testing.T) {
	f := fleet.For(t)
	objects, files := configMaps(f, 2)
	sound := handWritten(f, "item-01", "first")
	f.Repo.Commit("east/mine.yaml", sound+"  other: [\n")
	m := f.Mirror("configmaps")
	require.Contains(t, f.Hub.WaitFor(m.Target, "GitPathAccepted", "False/UnsupportedContent"), "east/mine.yaml:")
	require.Equal(t, "item-01", m.Target.Status.Refused[0].Name)

	f.Spoke.Delete(objects[1])
	editAndWaitForCommit(f, objects[0])
	f.Repo.Commit("east/mine.yaml", sound)
	f.RequestReconcile(m.Target)
	f.Repo.WaitForFiles(files[0])
	f.Hub.WaitFor(m.Target, "GitPathAccepted", "True")
	f.Hub.WaitFor(m.Target, "Complete", "True")
}

func TestPlacementAndTheIgnoreFile(t *testing.T) {
	f := fleet.For(t)
	configMaps(f, 2)
	f.Repo.Commit("east/.gittargetignore", "config/\n")
	m := f.NewMirror("configmaps")
	m.Target.Spec.Placement.Default = "../{name}.yaml"
	m.Create()
	require.Contains(t, f.Hub.WaitFor(m.Target, "Stalled", "True/InvalidPlacement"), "spec.placement.default")

	f.Hub.Update(m.Target, func() { m.Target.Spec.Placement.Default = "config/{name}.yaml" })
	require.Contains(t, f.Hub.WaitFor(m.Target, "GitPathAccepted", "False/IgnoreShadowsManagedPath"), "east/config/item-00.yaml")
	require.Len(t, f.Repo.Log("%s"), 1)

	f.Hub.Update(m.Target, func() {
		m.Target.Spec.Placement.ByType = map[string]v1alpha1.PathTemplate{"v1/configmaps": "{resource}.yaml"}
	})
	f.Repo.WaitForFiles("east/.gittargetignore", "east/configmaps.yaml")
	require.Equal(t, 2, strings.Count(f.Repo.Read("east/configmaps.yaml"), "kind: ConfigMap"))
	f.Hub.WaitFor(m.Target, "Complete", "True")
}

func TestCheck(t *testing.T) {
	f := fleet.For(t)
	dir := t.TempDir()
	copyFolder(t, f, "overlay", dir, fileStyles["crlf"])
	app := filepath.Join(dir, "app")
	require.NoError(t, os.WriteFile(filepath.Join(app, "extra.yaml"), []byte(handWritten(f, "extra", "one")), 0o600))
	require.NoError(t, os.Symlink("../base/web.yaml", filepath.Join(app, "link.yaml")))

	out, err := f.Tideway("check", app)
	require.NoError(t, err)
	require.Regexp(t, `Deployment +\w+/web +base/web.yaml:1 +ReadOnly: base/web.yaml is outside the target's path, so a change goes into app\n\n2 objects, 0 problems\n$`, out)
	require.Regexp(t, `ConfigMap +\w+/extra +app/extra.yaml:1 +EditedInPlace\n`, out)

	require.NoError(t, os.WriteFile(filepath.Join(app, "twin.yaml"), []byte("\n"+handWritten(f, "extra", "two")), 0o600))
	out, err = f.Tideway("check", app, "-o", "json")
	var exit *exec.ExitError
	require.ErrorAs(t, err, &exit)
	require.Equal(t, 1, exit.ExitCode())
	var report folder.CheckReport
	require.NoError(t, json.Unmarshal([]byte(out), &report))
	require.Equal(t, "app/twin.yaml:2", report.Problems[0].String())
	require.Equal(t, folder.Refused, report.Objects[0].Handling)

	_, err = f.Tideway("check", filepath.Join(dir, "missing"))
	require.ErrorAs(t, err, &exit)
	require.Equal(t, 2, exit.ExitCode())
}

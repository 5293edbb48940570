package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/hub/repo/history"
	"tideway.dev/tideway/hub/server/overview"
	"tideway.dev/tideway/test/fleet"
)

// runWithStatus runs tideway with args, and requires the given exit status. It returns standard output, followed by standard error if the
// status is not 0.
func runWithStatus(t *testing.T, f *fleet.Fleet, status int, args ...string) string {
	t.Helper()
	out, err := f.Tideway(args...)
	got := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, out = exit.ExitCode(), out+err.Error()
	}
	require.Equal(t, status, got, "%s: %s", args, out)
	require.NotContains(t, out, "\x1b", "colour is for terminals")
	return out
}

// kubeconfigOf returns a --kubeconfig flag for a cluster that impersonates user, and defaults to the test's namespace. The user
// has only the rights that the test grants.
func kubeconfigOf(t *testing.T, f *fleet.Fleet, cluster fleet.TestCluster, user string) string {
	t.Helper()
	config, path := cluster.Kubeconfig(), filepath.Join(t.TempDir(), "kubeconfig")
	config.AuthInfos["default"].Impersonate, config.Contexts["default"].Namespace = user, f.Name
	require.NoError(t, clientcmd.WriteToFile(*config, path))
	return "--kubeconfig=" + path
}

func TestStatusGivesTheReasonAndTheFix(t *testing.T) {
	f := fleet.For(t)
	prices := f.ConfigMap("prices", "one")
	f.Spoke.Create(prices)
	m := f.NewMirror("configmaps")
	m.Cluster.Labels = map[string]string{"test": f.Name}
	m.Start()
	f.Hub.WaitFor(m.Target, "Complete", "True")
	tenantOf(t, f)
	asTenant := kubeconfigOf(t, f, f.Hub, "system:serviceaccount:"+f.Name+":tenant")

	require.Regexp(t, f.Name+` +Healthy +v1\.36\S* +1 +1 +0 .* test=`+f.Name+"\n\n1 cluster: 1 Healthy\n", runWithStatus(t, f, 0, "status", "-l", "test="+f.Name, "-o", "wide"))
	require.Contains(t, runWithStatus(t, f, 0, "status", asTenant), "1 cluster: 1 Healthy")
	var report overview.Report
	require.NoError(t, yaml.UnmarshalStrict([]byte(runWithStatus(t, f, 0, "status", "-n", f.Name, "-o", "yaml")), &report))
	require.Equal(t, "east", report.Targets[0].Path)
	require.Contains(t, runWithStatus(t, f, 2, "status", "-A", asTenant), "name a namespace of yours")
	require.Contains(t, runWithStatus(t, f, 2, "status", "nowhere"), `no cluster "nowhere"`)
	require.Contains(t, runWithStatus(t, f, 2, "status", "-l", "env=misspelt"), "no cluster that you can see matches")
	require.Contains(t, runWithStatus(t, f, 2, "status", "-n", "misspelt"), "no GitTarget")
	require.Contains(t, runWithStatus(t, f, 2, "status", "-o", "xml"), "use one of wide, json, yaml")
	require.Contains(t, runWithStatus(t, f, 2, "status", "--kubeconfig", f.Spoke.KubeconfigPath), "no Tideway hub")
	require.Contains(t, runWithStatus(t, f, 0, "__complete", "status", ""), f.Name+"\n")

	watch := f.StartTideway("status", f.Name, "--watch")
	watch.WaitForOutput(t, "Healthy")
	f.Repo.Down()
	setValue(f.Spoke, prices, "two")
	f.Hub.WaitFor(m.Target, "Ready", "False")
	require.Regexp(t, `Failing: GitTarget `+f.Name+`/main\n  Reason: \w+\n  Cause: .*503.*\n  Fix: +check the Git host`, runWithStatus(t, f, 1, "status", f.Name))
	watch.WaitForOutput(t, "503")
	require.NoError(t, watch.Stop())

	f.Repo.Up()
	f.Hub.WaitForReady(m.Target)
	f.Link.Cut()
	f.Hub.WaitFor(m.Target, "SourceClusterReachable", "False")
	f.Hub.WaitFor(m.Cluster, "Ready", "False")
	out := runWithStatus(t, f, 1, "status", f.Name)
	require.Contains(t, out, "Failing: ClusterProvider "+f.Name+"\n  Reason: ClusterUnreachable")
	require.Equal(t, 1, strings.Count(out, "Fix:"), "one cause is told once: %s", out)
}

func TestStatusDoesNotTakeADeadHubsWordForIt(t *testing.T) {
	f := fleet.Alone(t)
	f.Start()
	f.Mirror("configmaps")
	f.Hub.MustKubectl("create", "clusterrolebinding", f.Name, "--clusterrole=tideway-fleet-view", "--user", f.Name)
	tenantOf(t, f)
	f.Stop()
	f.Hub.MustKubectl("-n", fleet.HubNamespace, "patch", "lease/tideway-default", "-p", `{"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}}`)
	require.Contains(t, runWithStatus(t, f, 1, "status", f.Name, kubeconfigOf(t, f, f.Hub, f.Name)), "HubNotRunning")
	f.StartTideway("status", kubeconfigOf(t, f, f.Hub, "system:serviceaccount:"+f.Name+":tenant")).WaitForOutput(t, "whether it still runs cannot be told")
}

func TestHistoryIsTheSameFromTheHubAndFromAClone(t *testing.T) {
	f := fleet.For(t)
	objects, _ := configMaps(f, 25)
	f.Mirror("configmaps")
	setValue(f.Spoke, objects[3], "\x1b[2Jsecond")
	f.Repo.WaitForText(f.File("item-03"), "second")
	tenant := tenantOf(t, f)
	tenant.waitFor("changes", "UPDATE")
	hub, clone := "--dashboard="+tenant.url, "--from="+f.Repo.Clone()

	for _, args := range [][]string{{"--since=1h", "-o", "wide"}, {"cm/item-03", "-n", f.Name, "--patch"}, {"-A"}} {
		args = append([]string{"history", "--cluster", f.Name}, args...)
		require.Equal(t, runWithStatus(t, f, 0, append(args, clone)...), runWithStatus(t, f, 0, append(args, hub)...), args)
	}
	require.Regexp(t, `UPDATE +ConfigMap `+f.Name+`/item-03(?s:.*)\(15 more objects\)`, runWithStatus(t, f, 0, "history", clone))
	require.Contains(t, runWithStatus(t, f, 0, "history", clone, "cm/item-03", "-p", "--limit=1"), "-  value: first\n+  value: \"\\")
	page := decode[history.Page](t, runWithStatus(t, f, 0, "history", hub, "--cluster", f.Name, "-o", "json"))
	require.Len(t, page.Items[1].Changes, 25)
	require.Empty(t, runWithStatus(t, f, 0, "history", clone, "--until=1h"))
	require.Contains(t, runWithStatus(t, f, 2, "history", clone, "--since=noon"), "--since")
	require.Contains(t, runWithStatus(t, f, 2, "history", "--from", t.TempDir()), "--dashboard")
	require.Contains(t, runWithStatus(t, f, 2, "history", "--dashboard=http://hub.test"), "must start with https://")
	require.Contains(t, runWithStatus(t, f, 2, "history", clone+"/misspelt"), "no cluster was mirrored there")
	require.Contains(t, runWithStatus(t, f, 0, "history", clone+"/east/"+f.Name, "--cluster", f.Name), "UPDATE")

	f.Repo.Git("-C", clone[len("--from="):], "rm", "-r", "east")
	f.Repo.Git("-C", clone[len("--from="):], "commit", "--message", "Retire the cluster")
	require.Regexp(t, `(?s)DELETE.*UPDATE`, runWithStatus(t, f, 0, "history", clone, "--cluster", f.Name))
}

func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && path != ".tideway" {
			files[path] = fleet.ReadFile(t, filepath.Join(dir, path))
		}
		return err
	}))
	return files
}

func TestExportWritesWhatAHubWouldAndDiffSeesWhatChanges(t *testing.T) {
	f := fleet.For(t)
	objects, _ := configMaps(f, 3)
	stored, _ := secret(f, "database", "correct-horse")
	f.Spoke.Create(stored)
	m := f.NewMirror("configmaps")
	m.Target.Spec.IncludeNamespaces = true
	m.Start()
	dir, spoke, identity := filepath.Join(t.TempDir(), "new"), "--kubeconfig="+f.Spoke.KubeconfigPath, newIdentity(t)
	// Limit the export to a few types, because other tests add and remove CRDs on the shared spoke.
	export := []string{"export", dir, spoke, "-n", f.Name, "--only=cm,secrets,deploy"}

	require.Contains(t, runWithStatus(t, f, 0, export...), "Left out: secrets")
	require.Equal(t, filesIn(t, filepath.Join(f.Repo.Clone(), "east")), filesIn(t, dir))
	require.Contains(t, filesIn(t, dir), "_cluster/namespaces/"+f.Name+".yaml")
	require.Contains(t, runWithStatus(t, f, 0, export...), "0 files written, 0 removed")
	runWithStatus(t, f, 0, append(export, "--age-recipient", identity.Recipient().String())...)
	sealed := filepath.Join(dir, f.Name, "secrets/database.sops.yaml")
	require.Contains(t, fleet.Run(t, "sops", "SOPS_AGE_KEY="+identity.String(), "decrypt", "--extract", `["data"]["value"]`, sealed), "Y29ycmVjdC1ob3JzZQ==")
	key := keyFlag(t, identity.String())
	require.Empty(t, runWithStatus(t, f, 0, "diff", dir, spoke, key))

	setValue(f.Spoke, objects[0], "second")
	f.Spoke.Delete(objects[1])
	f.Spoke.Create(f.ConfigMap("added", "first"))
	f.Spoke.Update(stored, func() { stored.Data["value"] = []byte("battery-staple") })
	names := fmt.Sprintf("+ ConfigMap %s/added\n~ ConfigMap %[1]s/item-00\n- ConfigMap %[1]s/item-01\n", f.Name)
	require.Contains(t, runWithStatus(t, f, 1, "diff", dir, spoke, key, "-o", "name"), names+"~ Secret "+f.Name+"/database\n")
	out := runWithStatus(t, f, 1, "diff", dir, spoke, key)
	require.Contains(t, out, "-  value: first\n+  value: second\n")
	require.Contains(t, out, "+  value: (hidden, changed)\n")
	require.NotRegexp(t, "Y29ycmVj|YmF0dGVy|correct|battery", out)
	require.Contains(t, runWithStatus(t, f, 1, "diff", dir, spoke), "were not compared: pass --age-key-file")

	editAndWaitForCommit(f, objects[0])
	clone := filepath.Join(f.Repo.Clone(), "east")
	require.Contains(t, runWithStatus(t, f, 1, "diff", dir, clone, "--only=cm", "-o", "name"), names)
	runWithStatus(t, f, 0, "diff", clone, dir, "--only=cm", "--at", f.Repo.Log("%h")[0])
	runWithStatus(t, f, 0, "diff", clone, spoke, "--at=0s")
	require.Contains(t, runWithStatus(t, f, 2, "diff", clone, spoke, "--at=2d"), "the first commit is of")
	require.Contains(t, runWithStatus(t, f, 2, "diff", filepath.Dir(clone), spoke), "name one of them")

	// A type that the user may not list is unknown, not absent, so its files must stay.
	powerless, before := kubeconfigOf(t, f, f.Spoke, f.Name), filesIn(t, dir)
	require.Contains(t, runWithStatus(t, f, 2, append(export, powerless)...), "name those with -n")
	f.Spoke.Allow(f.Name, f.Name, "deployments")
	fleet.Eventually(t, func() error {
		_, err := f.Spoke.Kubectl(t.Context(), "", "--as", f.Name, "-n", f.Name, "get", "deployments")
		return err
	})
	require.Contains(t, runWithStatus(t, f, 1, append(export, powerless)...), "cannot list configmaps")
	require.Equal(t, before, filesIn(t, dir))
	require.NotContains(t, runWithStatus(t, f, 2, "diff", dir, powerless), "is not in")
	require.Contains(t, runWithStatus(t, f, 0, export...), "2 files written, 1 removed")
	require.FileExists(t, sealed, "a Secret that is not read is not removed")

	require.Contains(t, runWithStatus(t, f, 2, "export", clone, spoke), "is the folder of the GitTarget")
	require.Contains(t, runWithStatus(t, f, 2, "export", filepath.Dir(dir), spoke), "neither empty nor an earlier export")
	require.Contains(t, runWithStatus(t, f, 2, "export", dir, "--kubeconfig", f.Hub.KubeconfigPath), "another cluster")
	require.Contains(t, runWithStatus(t, f, 2, "export", t.TempDir(), spoke, "-n", "misspelt", "--only=cm"), `no namespace "misspelt"`)
}

// keyFlag writes an age identity to a file with a comment, stray spaces and CRLF line ends, and returns the --age-key-file flag
// for that file.
func keyFlag(t *testing.T, identity string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "keys.txt")
	require.NoError(t, os.WriteFile(path, []byte("# A key.\r\n \r\n"+identity+" \r\n"), 0o600))
	return "--age-key-file=" + path
}

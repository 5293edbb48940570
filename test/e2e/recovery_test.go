package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/test/fleet"
)

func TestALostSpokeIsRestoredFromAnEarlierCommit(t *testing.T) {
	f := fleet.Alone(t)
	f.Start("--additional-sensitive-resources=example.com/credentials")
	f.UsePrivateSpoke(fleet.WithAdmission)
	f.Spoke.RunControllers()
	applyUntilDone(t, f.Spoke, "testdata/restore")
	f.Spoke.MustKubectl("-n", "shop", "create", "secret", "generic", "database", "--from-literal=password=before-the-incident")
	identity := newIdentity(t)
	m := f.NewMirror("*")
	m.WatchAll(fleet.NamespacesNamed("shop", "aux"))
	encryptFor(m, identity)
	clusterRule := m.ClusterRule("*")
	f.Hub.Create(clusterRule)
	m.Start()
	f.Hub.WaitForReady(clusterRule)
	f.Hub.WaitFor(m.Target, "Complete", "True")
	good := "--at=" + f.Repo.Tip()

	f.Spoke.MustKubectl("-n", "shop", "delete", "secret", "database")
	f.Spoke.MustKubectl("-n", "shop", "scale", "deployment/web", "--replicas=77")
	f.Repo.WaitForText("east/shop/apps/deployments/web.yaml", "replicas: 77")
	f.Link.Cut()
	rebuilt := f.NewSpoke(fleet.WithAdmission, "service-cluster-ip-range=10.77.0.0/24")
	rebuilt.RunControllers()
	flags := []string{filepath.Join(f.Repo.Clone(), "east"), "--kubeconfig", rebuilt.KubeconfigPath, keyFlag(t, identity.String())}
	run := func(status int, command string, more ...string) string {
		return runWithStatus(t, f, status, slices.Concat([]string{command}, flags, more)...)
	}

	plan := run(0, "restore", good, "--dry-run")
	require.Contains(t, plan, "To:   "+rebuilt.Config.Host)
	require.Regexp(t, `(?s)CustomResourceDefinition.*Namespace.*PersistentVolumeClaim [^\n]*EMPTY.*Secret.*Deployment.*ValidatingWebhookConfiguration`, plan)
	require.Regexp(t, `Skip +Job +shop/\S+ +it would run again`, plan)
	require.Contains(t, run(2, "restore", good), "--yes")
	require.NotContains(t, rebuilt.MustKubectl("get", "namespaces"), "shop")

	run(0, "restore", good, "--yes")
	require.Empty(t, rebuilt.MustKubectl("get", "jobs", "-A", "-o", "name"))
	require.Regexp(t, `^(- (Job|Pod)\S* \S+\n)+tideway: `, run(1, "diff", good, "-o", "name"))
	run(0, "restore", good, "--yes", "--include-jobs")
	require.Empty(t, run(0, "diff", good))
	require.Equal(t, "before-the-incident", rebuilt.MustKubectl("-n", "shop", "get", "secret/database", "-o", "go-template={{base64decode .data.password}}"))
	require.NotEmpty(t, rebuilt.MustKubectl("get", "credentials.example.com", "-A", "-o", "name"))
	require.Regexp(t, `Plan: 0 to create, \d+ unchanged\.`, run(0, "restore", good, "--include-jobs"))
	require.Contains(t, run(1, "diff"), "-  replicas: 77")
}

func TestRestoreGoesOnPastAFailureAndLeavesWhatExists(t *testing.T) {
	f := fleet.For(t)
	const value = "correct-horse"
	dir, missing := t.TempDir(), f.Name+"-missing"
	existing, stranger := f.ConfigMap("existing", "on the cluster"), f.ConfigMap("stranger", "stays")
	f.Spoke.Create(existing, stranger)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "objects.yaml"), fmt.Appendf(nil, `
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %[1]s, name: existing}, data: {value: from the folder}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %[1]s, name: invalid}, data: {"no spaces": x}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %[2]s, name: fresh, labels: {app: web}}}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: %[1]s, name: invalid}, data: {value: [%[3]s]}}
---
{apiVersion: nowhere.example.com/v1, kind: Gadget, metadata: {namespace: %[1]s, name: unserved}}
`, f.Name, missing, value), 0o600))
	run := func(status int, more ...string) string {
		return runWithStatus(t, f, status, append([]string{"restore", dir, "--kubeconfig", f.Spoke.KubeconfigPath, "--yes"}, more...)...)
	}

	planned := decode[struct{ Steps []struct{ Name string } }](t, run(0, "-l", "app=web", "--dry-run", "-o", "json"))
	require.Equal(t, []string{missing, "fresh"}, []string{planned.Steps[0].Name, planned.Steps[1].Name})
	require.Len(t, planned.Steps, 2)

	out := run(1)
	require.Contains(t, out, "Done: 2 created, 1 left as they are, 3 failed.")
	require.Regexp(t, `Failed: ConfigMap \S+/invalid: .*no spaces.*\nFailed: Secret \S+/invalid: .*\nFailed: Gadget\S* \S+/unserved: the cluster has no kind`, out)
	require.NotContains(t, out, value)
	f.Spoke.Get(fleet.ConfigMap(missing, "fresh", ""))
	f.Spoke.Get(existing)
	require.Equal(t, "on the cluster", existing.Data["value"])

	require.Contains(t, run(0, "--only", "cm/existing", "--existing=update"), "Done: 0 created, 1 updated.")
	f.Spoke.Get(existing)
	require.Equal(t, "from the folder", existing.Data["value"])
	f.Spoke.Get(stranger)
	require.Contains(t, run(2, "-n", f.Name+",misspelt"), `in the namespace "misspelt"`)
	require.Contains(t, run(2, "--only", "cm,deplyo"), `by "deplyo"`)
	require.Contains(t, run(0, "--only", "cm/existing", "--dry-run", kubeconfigOf(t, f, f.Spoke, f.Name)), "unless it exists")

	f.Spoke.Update(existing, func() { existing.Finalizers, existing.Data["value"] = []string{"example.com/hold"}, "changed" })
	run(0, "--only", "cm/existing", "--existing=update")
	f.Spoke.Delete(existing)
	require.Contains(t, run(1, "--only", "cm/existing", "--existing=update"), "it is being deleted")
	require.Contains(t, runWithStatus(t, f, 1, "diff", dir, "--kubeconfig", f.Spoke.KubeconfigPath, "--only", "cm/existing"), "+  deletionTimestamp")
	f.Spoke.Update(existing, func() { existing.Finalizers = nil })

	require.NoError(t, os.WriteFile(filepath.Join(dir, "typo.yaml"), []byte("{apiVersion: v1, Kind: ConfigMap, metadata: {namespace: a, name: b}}"), 0o600))
	require.Contains(t, run(1, "-l", "app=web"), "lacks a kind")
}

func TestRestoreTakesADeploymentBackToAnotherStrategy(t *testing.T) {
	f := fleet.For(t)
	dir, flags := t.TempDir(), []string{"--kubeconfig", f.Spoke.KubeconfigPath, "-n", f.Name, "--only=deploy"}
	f.Spoke.MustKubectl("-n", f.Name, "create", "deployment", "web", "--image=web")
	f.Spoke.MustKubectl("-n", f.Name, "patch", "deployment", "web", "-p", `{"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}}`)
	runWithStatus(t, f, 0, append([]string{"export", dir}, flags...)...)
	f.Spoke.MustKubectl("-n", f.Name, "patch", "deployment", "web", "-p", `{"spec": {"strategy": {"type": "RollingUpdate"}}}`)
	require.Contains(t, runWithStatus(t, f, 0, append([]string{"restore", dir, "--yes", "--existing=update"}, flags...)...), "1 updated")
	runWithStatus(t, f, 0, append([]string{"diff", dir}, flags...)...)
}

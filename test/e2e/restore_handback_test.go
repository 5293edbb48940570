package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/test/fleet"
)

func TestARestoreLeavesToFluxWhatFluxWillApplyAndBlamesItForNothingElse(t *testing.T) {
	f := fleet.For(t)
	const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: %s}, data: {key: old}}"
	const kustomization = `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {namespace: default, name: %[1]s},
  spec: {interval: 1h, retryInterval: 1s, path: %[1]s, prune: true, sourceRef: {kind: GitRepository, name: mirror}}}`
	f.Repo.Commit("apps/staying.yaml", fmt.Sprintf(configMap, "staying"), "apps/leaving.yaml", fmt.Sprintf(configMap, "leaving"),
		"apps/changing.yaml", fmt.Sprintf(configMap, "changing"), "apps/mutated.yaml", strings.Replace(fmt.Sprintf(configMap, "mutated"), "old", "ORIGINAL", 1),
		"apps/child.yaml", fmt.Sprintf(kustomization, "child"), "child/nested.yaml", fmt.Sprintf(configMap, "nested"))
	old, rebuilt := f.NewSpoke(), f.NewSpoke()
	old.RunFlux(f.Repo)
	old.Apply(fmt.Sprintf(configMap, "by-hand") + "\n---\n" + fmt.Sprintf(kustomization, "apps"))
	waitForFlux := func(cluster fleet.TestCluster) {
		cluster.MustKubectl("wait", "kustomization/apps", "--for=jsonpath={.status.lastAppliedRevision}=main@sha1:"+f.Repo.Tip(), "--timeout=90s")
	}
	waitForFlux(old)
	old.MustKubectl("wait", "kustomization/child", "--for=condition=Ready", "--timeout=90s")
	dir, identity := t.TempDir(), newIdentity(t)
	f.MustTideway("export", dir, "--kubeconfig", old.KubeconfigPath, "-n", "default", "--age-recipient", identity.Recipient().String())
	f.Repo.Edit(func(dir string) {
		require.NoError(t, os.Remove(filepath.Join(dir, "apps/leaving.yaml")))
		require.NoError(t, os.Remove(filepath.Join(dir, "apps/child.yaml")))
	})
	f.Repo.Commit("apps/changing.yaml", strings.Replace(fmt.Sprintf(configMap, "changing"), "old", "new", 1), "apps/mutated.yaml", fmt.Sprintf(configMap, "mutated"))

	rebuilt.RunFluxControllers()
	out := runWithStatus(t, f, 0, "restore", dir, "--kubeconfig", rebuilt.KubeconfigPath, keyFlag(t, identity.String()), "--skip-delivered", "--yes")
	require.Regexp(t, `Skip +ConfigMap +default/staying`, out)
	waitForFlux(rebuilt)
	require.Equal(t, "configmap/by-hand\nconfigmap/changing\nconfigmap/mutated\nconfigmap/staying\n", rebuilt.MustKubectl("get", "configmaps", "-o", "name"))

	// Before the comparison of a whole restore, Flux prunes a ConfigMap and a Kustomization, and changes a ConfigMap.
	// Two more losses are not its doing: a person deletes one ConfigMap, and another is changed on its way to the server.
	rebuilt.MustKubectl("delete", "kustomization/apps")
	rebuilt.MustKubectl("wait", "--for=delete", "configmap/staying", "configmap/changing", "configmap/mutated")
	var kustomizationWritten atomic.Bool
	kubeconfig := kubeconfigThrough(t, f, rebuilt, func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		switch isList := r.Method == http.MethodGet && path.Base(r.URL.Path) == "configmaps"; {
		case r.Method == http.MethodPost:
			kustomizationWritten.CompareAndSwap(false, path.Base(r.URL.Path) == "kustomizations")
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte("ORIGINAL"), []byte("REPLACED"))))
		case isList && kustomizationWritten.Load():
			_, _ = rebuilt.Shell(t.Context(), "", `kubectl wait kustomization/apps --for=jsonpath={.status.lastAppliedRevision} --timeout=90s
				kubectl wait --for=delete configmap/nested --timeout=90s
				kubectl delete configmap/staying`)
		}
		backend.ServeHTTP(w, r)
	})
	out = runWithStatus(t, f, 1, "restore", dir, "--kubeconfig", kubeconfig, keyFlag(t, identity.String()), "--yes", "--timeout=1s")
	require.Regexp(t, `Differs: ConfigMap default/leaving: it is gone, and Kustomization\S* default/apps no longer applies it`, out)
	require.Contains(t, out, "Differs: ConfigMap default/nested: it is gone")
	require.Regexp(t, `Differs: ConfigMap default/changing: .*/data/key`, out)
	require.Contains(t, out, "Missing: ConfigMap default/staying")
	require.Regexp(t, `Missing: ConfigMap default/mutated: .*/data/key`, out)
}

func TestAnObjectThatNothingWouldPruneIsNamed(t *testing.T) {
	f := fleet.For(t)
	f.Spoke.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: prices,
		annotations: {argocd.argoproj.io/tracking-id: "shop:/ConfigMap:shop/prices"}}}`, f.Name), "--server-side", "--field-manager=argocd-controller")
	other := f.OtherSpoke()
	out := runWithStatus(t, f, 0, "restore", exportOf(t, f, "configmaps"), "--kubeconfig", other.KubeconfigPath, "--yes", "--skip-delivered")
	require.Regexp(t, `To do: ConfigMap \S+/prices: Application shop does not exist, so nothing prunes it`, out)
	require.Equal(t, "shop:/ConfigMap:shop/prices argocd-controller Apply", other.MustKubectl("-n", f.Name, "get", "configmap/prices", "-o",
		`jsonpath={.metadata.annotations.argocd\.argoproj\.io/tracking-id} {.metadata.managedFields[*]['manager','operation']}`))
}

func TestTheNextApplyOfStringDataDoesWhatItWouldHaveDone(t *testing.T) {
	f := fleet.For(t)
	other := f.OtherSpoke()
	apply := func(cluster fleet.TestCluster, name, manager, content string) {
		cluster.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s}, %s}", f.Name, name, content),
			"--server-side", "--field-manager="+manager)
	}
	apply(f.Spoke, "shared", "kubectl", "stringData: {a: one, kept: one}")
	apply(f.Spoke, "shared", "script", "stringData: {b: one}")
	apply(f.Spoke, "mixed", "kubectl", "stringData: {a: one, kept: one}, data: {b: b25l, removed: b25l}")
	identity := newIdentity(t)
	dir := exportOf(t, f, "secrets", "--age-recipient", identity.Recipient().String())
	runWithStatus(t, f, 0, "restore", dir, "--kubeconfig", other.KubeconfigPath, keyFlag(t, identity.String()), "--yes")

	for where, cluster := range map[string]fleet.TestCluster{"old": f.Spoke, "restored": other} {
		apply(cluster, "shared", "kubectl", "stringData: {a: two}")
		apply(cluster, "mixed", "kubectl", "stringData: {a: two}, data: {b: b25l}")
		for _, name := range []string{"shared", "mixed"} {
			data := cluster.MustKubectl("-n", f.Name, "get", "secret", name, "-o", "jsonpath={.data}")
			require.JSONEq(t, `{"a": "dHdv", "b": "b25l", "kept": "b25l"}`, data, "%s on the %s cluster", name, where)
		}
	}
}

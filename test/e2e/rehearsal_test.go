package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/client-go/tools/clientcmd"

	"tideway.dev/tideway/test/fleet"
)

// exportOf exports some types in the test's namespace on the spoke, and returns the folder. An export of all types could fail,
// because other tests add and remove CRDs on the shared spoke.
func exportOf(t *testing.T, f *fleet.Fleet, types string, flags ...string) string {
	t.Helper()
	dir := t.TempDir()
	runWithStatus(t, f, 0, append([]string{"export", dir, "--kubeconfig", f.Spoke.KubeconfigPath, "-n", f.Name, "--only", types}, flags...)...)
	return dir
}

func folderWith(t *testing.T, documents string) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "objects.yaml"), []byte(documents), 0o600))
	return dir
}

// kubeconfigThrough returns the file of a kubeconfig whose requests reach a cluster through an interceptor.
func kubeconfigThrough(t *testing.T, f *fleet.Fleet, cluster fleet.TestCluster, interceptor fleet.Interceptor) string {
	t.Helper()
	f.Link.Redirect(cluster.Cluster)
	f.Link.Intercept(interceptor)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*f.Link.Kubeconfig(), kubeconfig))
	return kubeconfig
}

func TestARehearsalTouchesNoDiskAndNoCloudResource(t *testing.T) {
	f := fleet.For(t)
	other := f.OtherSpoke()
	f.Spoke.Create(widgetCRD(f, "v1"))
	other.Create(widgetCRD(f, "v1"))
	applyWidget(t, f, "v1", "database", "spec: {forProvider: {size: 1}}")
	f.Spoke.Apply(fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: %[1]s, name: data, annotations: {pv.kubernetes.io/bound-by-controller: "yes", volume.kubernetes.io/storage-provisioner: csi}}
spec: {storageClassName: fast, volumeName: pvc-1, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: %[1]s, name: chosen}
spec: {clusterIP: 10.0.0.11, ports: [{port: 80}]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %[1]s, name: leaving, finalizers: [example.com/hold]}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: %[1]s, name: view}
roleRef: {kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, namespace: %[1]s, name: viewer}]`, f.Name))
	f.Spoke.MustKubectl("-n", f.Name, "delete", "configmap/leaving", "--wait=false")
	dir, copied := exportOf(t, f, "configmaps,services,pvc,rolebindings,widgets."+widgetGroup(f)), f.Name+"-copy"
	f.Spoke.MustKubectl("-n", f.Name, "delete", "service/chosen")
	restore := func(flags ...string) string {
		return runWithStatus(t, f, 0, slices.Concat([]string{
			"restore", dir, "--kubeconfig", other.KubeconfigPath, "--yes", "--map-namespace", f.Name + "=" + copied, "--map-storage-class", "fast=slow",
		}, flags)...)
	}
	get := func(object, field string) string {
		return other.MustKubectl("-n", copied, "get", object, "-o", "jsonpath="+field)
	}
	widget := "widgets." + widgetGroup(f) + "/database"
	fleet.Eventually(t, func() error {
		_, err := other.Kubectl(t.Context(), "", "get", "widgets."+widgetGroup(f))
		return err
	})

	out := restore()
	require.Regexp(t, `To do: PersistentVolumeClaim \S+/data: it lacks the data of the volume pvc-1`, out)
	require.Regexp(t, `To do: Service \S+/chosen: its clusterIP 10.0.0.11 is outside`, out)
	require.Regexp(t, `To do: Widget\S* \S+/database: it is paused`, out)
	require.Contains(t, out, "The status is not restored for: Widget.")
	require.Equal(t, "slow", get("pvc/data", "{.spec.storageClassName}{.spec.volumeName}"))
	require.Equal(t, copied, get("rolebinding/view", "{.subjects[0].namespace}"))
	require.NotContains(t, other.MustKubectl("-n", copied, "get", "configmaps"), "leaving")
	require.Equal(t, "true", get(widget, `{.metadata.annotations.crossplane\.io/paused}`))

	require.Contains(t, restore("--only", "widgets", "--existing=update"), "it is paused", "only --take-over ends the pause")
	require.Contains(t, restore("--only", "widgets", "--take-over"), "1 updated")
	require.Empty(t, get(widget, `{.metadata.annotations.crossplane\.io/paused}`))
}

func TestARestoreNoticesWhatTheClusterHasNotKept(t *testing.T) {
	f := fleet.For(t)
	dir := folderWith(t, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: prices}, data: {tea: '1'}}", f.Name))
	kubeconfig := kubeconfigThrough(t, f, f.Spoke, func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		backend.ServeHTTP(w, r)
		if r.Method == http.MethodPost {
			_, _ = f.Spoke.Kubectl(t.Context(), "", "-n", f.Name, "patch", "configmap/prices", "-p", `{"data": {"tea": null}}`)
		}
	})
	out := runWithStatus(t, f, 1, "restore", dir, "--kubeconfig", kubeconfig, "--yes")
	require.Regexp(t, `Missing: ConfigMap \S+/prices: .*/data`, out)
}

func TestARestoreNoticesThatAPauseHasEnded(t *testing.T) {
	f := fleet.For(t)
	f.Spoke.Create(widgetCRD(f, "v1"))
	applyWidget(t, f, "v1", "served", "")
	dir := folderWith(t, fmt.Sprintf("{apiVersion: %s/v1, kind: Widget, metadata: {namespace: %s, name: database}, spec: {forProvider: {}}}", widgetGroup(f), f.Name))
	var created atomic.Bool
	kubeconfig := kubeconfigThrough(t, f, f.Spoke, func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if path.Base(r.URL.Path) == "widgets" && created.Swap(r.Method == http.MethodPost) {
			_, err := f.Spoke.Kubectl(t.Context(), "", "-n", f.Name, "annotate", "widgets."+widgetGroup(f)+"/database", "crossplane.io/paused-")
			assert.NoError(t, err)
		}
		backend.ServeHTTP(w, r)
	})
	out := runWithStatus(t, f, 1, "restore", dir, "--kubeconfig", kubeconfig, "--yes")
	require.Regexp(t, `Missing: Widget\S* \S+/database: it is NOT paused`, out)
}

func TestARestoreOverwritesTheClustersOwnDefaultsButNoNewPassword(t *testing.T) {
	f := fleet.For(t)
	f.Spoke.MustKubectl("-n", f.Name, "create", "serviceaccount", "default")
	f.Spoke.MustKubectl("-n", f.Name, "create", "secret", "generic", "database", "--from-literal=password=new")
	dir := folderWith(t, fmt.Sprintf(`
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: %[1]s, name: default}, imagePullSecrets: [{name: registry}]}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: %[1]s, name: database}, data: {password: b2xk}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: %[1]s, name: data},
 spec: {volumeName: disk, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, f.Name))
	restore := []string{"restore", dir, "--kubeconfig", f.Spoke.KubeconfigPath, "--yes"}
	require.Regexp(t, `Differs: Secret \S+/database`, runWithStatus(t, f, 0, restore...))
	require.Equal(t, "registry", f.Spoke.MustKubectl("-n", f.Name, "get", "serviceaccount/default", "-o", "jsonpath={.imagePullSecrets[*].name}"))
	require.Regexp(t, `Missing: Secret \S+/database: it has other values`, runWithStatus(t, f, 1, append(restore, "--volumes=reattach")...))
}

func TestAWebhookThatIsDownKeepsNoObjectFromBeingFinished(t *testing.T) {
	f := fleet.For(t)
	other := f.OtherSpoke()
	down := httptest.NewTLSServer(http.NotFoundHandler())
	defer down.Close()
	dir := folderWith(t, fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: down.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: %[2]q}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  rules: [{operations: ["*"], apiGroups: [""], apiVersions: [v1], resources: [resourcequotas]}]
---
{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: %[1]s, name: held}, spec: {hard: {count/deployments.apps: "1"}}}`, f.Name, down.URL))
	var lastPatched atomic.Value
	kubeconfig := kubeconfigThrough(t, f, other, func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if r.Method == http.MethodPatch {
			lastPatched.Store(path.Base(path.Dir(r.URL.Path)))
		}
		backend.ServeHTTP(w, r)
	})
	runWithStatus(t, f, 0, "restore", dir, "--kubeconfig", kubeconfig, "--yes")
	require.Equal(t, "mutatingwebhookconfigurations", lastPatched.Load())
}

func TestTheNextApplyOfStringDataDoesWhatItWouldHaveDone(t *testing.T) {
	f := fleet.For(t)
	other := f.OtherSpoke()
	apply := func(cluster fleet.TestCluster, manager, content string) {
		cluster.Apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: shared}, %s}", f.Name, content),
			"--server-side", "--field-manager="+manager)
	}
	apply(f.Spoke, "first", "stringData: {a: one, kept: one}, data: {removed: b25l}")
	apply(f.Spoke, "second", "stringData: {b: one}")
	identity := newIdentity(t)
	dir := exportOf(t, f, "secrets", "--age-recipient", identity.Recipient().String())
	runWithStatus(t, f, 0, "restore", dir, "--kubeconfig", other.KubeconfigPath, keyFlag(t, identity.String()), "--yes")

	for _, cluster := range []fleet.TestCluster{f.Spoke, other} {
		apply(cluster, "first", "stringData: {a: two}")
		require.JSONEq(t, `{"a": "dHdv", "b": "b25l", "kept": "b25l"}`, cluster.MustKubectl("-n", f.Name, "get", "secret/shared", "-o", "jsonpath={.data}"))
	}
}

func TestARestoreNamesAWorkloadThatNoWebhookHasGivenItsSidecar(t *testing.T) {
	f := fleet.For(t)
	dir := folderWith(t, fmt.Sprintf(`# Mirrored by Tideway.
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: %s, name: web}
spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: web, image: web}]}}}
# Recovery record: {"admitted":["/spec/template/spec/containers/1"]}
`, f.Name))
	out := runWithStatus(t, f, 0, "restore", dir, "--kubeconfig", f.Spoke.KubeconfigPath, "--yes")
	require.Regexp(t, `To do: Deployment\S* \S+/web: it lacks /spec/template/spec/containers/1`, out)
}

func TestAnInterruptedRestoreIsFinishedByTheNext(t *testing.T) {
	f := fleet.For(t)
	other := f.OtherSpoke()
	owner := f.ConfigMap("owner", "one")
	f.Spoke.Create(owner)
	f.Spoke.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, data: {a: b},
		metadata: {namespace: %s, name: child, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: %s}]}}`, f.Name, owner.UID))
	dir := exportOf(t, f, "configmaps")
	kubeconfig := kubeconfigThrough(t, f, other, func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if r.Method == http.MethodPatch {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		backend.ServeHTTP(w, r)
	})
	require.Contains(t, runWithStatus(t, f, 1, "restore", dir, "--kubeconfig", kubeconfig, "--yes"), "it exists, but is not finished")

	require.Contains(t, runWithStatus(t, f, 0, "restore", dir, "--kubeconfig", other.KubeconfigPath, "--yes"), "1 updated")
	other.Get(owner)
	require.Equal(t, string(owner.UID), other.MustKubectl("-n", f.Name, "get", "configmap/child", "-o", "jsonpath={.metadata.ownerReferences[*].uid}"))
	require.NotContains(t, other.MustKubectl("-n", f.Name, "get", "configmap/child", "-o", "yaml", "--show-managed-fields"), "tideway")
}

func TestEveryCommandReadsAFolderAsTheHubDoes(t *testing.T) {
	f := fleet.For(t)
	f.Repo.Commit(".gitignore", "configmaps/\n*.bak.yaml\n")
	f.Spoke.Create(f.ConfigMap("prices", "one"))
	f.Mirror("configmaps")
	dir := filepath.Join(f.Repo.Clone(), "east")
	inUTF16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(
		fmt.Sprintf("apiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {namespace: %s, name: saved}\r\ndata: {value: café}\r\n", f.Name))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "saved.yaml"), []byte(inUTF16), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "saved.bak.yaml"), []byte(inUTF16), 0o600))

	require.Contains(t, runWithStatus(t, f, 0, "check", dir), "2 objects, 0 problems")
	other := f.OtherSpoke()
	require.Contains(t, runWithStatus(t, f, 0, "restore", dir, "--kubeconfig", other.KubeconfigPath, "--yes"), "Done: 3 created")
	runWithStatus(t, f, 0, "diff", dir, "--kubeconfig", other.KubeconfigPath)
	require.Equal(t, "café", other.MustKubectl("-n", f.Name, "get", "configmap/saved", "-o", "jsonpath={.data.value}"))
	require.Contains(t, runWithStatus(t, f, 1, "check", folderWith(t, "{apiVersion: v1, kind: ConfigMap., metadata: {name: a}}")), "ConfigMap.")
}

func TestARestoreSaysWhenANewKindIsNotServedInTime(t *testing.T) {
	f := fleet.For(t)
	other := f.OtherSpoke()
	crd := widgetCRD(f, "v1")
	crd.APIVersion, crd.Kind = "apiextensions.k8s.io/v1", "CustomResourceDefinition"
	crd.Spec.Versions[0].Served = false
	definition, err := json.Marshal(crd)
	require.NoError(t, err)
	dir := folderWith(t, fmt.Sprintf("%s\n---\n{apiVersion: %s/v1, kind: Widget, metadata: {namespace: default, name: a}}", definition, widgetGroup(f)))
	out := runWithStatus(t, f, 1, "restore", dir, "--kubeconfig", other.KubeconfigPath, "--yes", "--timeout=1s")
	require.Contains(t, out, "its CustomResourceDefinition exists, but the cluster has not served")
}

func TestAnObjectThatIsOlderThanItsSchemaOrItsPodSecurityLevelComesBack(t *testing.T) {
	f := fleet.For(t)
	crd := widgetCRD(f, "v1")
	f.Spoke.Create(crd)
	applyWidget(t, f, "v1", "huge", "size: 11")
	f.Spoke.MustKubectl("patch", "crd", crd.Name, "--type=json", "-p", `[{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/properties",
		"value": {"size": {"type": "integer", "maximum": 10, "x-kubernetes-validations": [{"rule": "self % 2 == 0"}]}}}]`)
	f.Spoke.MustKubectl("-n", f.Name, "run", "debug", "--image=busybox", "--privileged")
	f.Spoke.MustKubectl("label", "namespace", f.Name, "pod-security.kubernetes.io/enforce=restricted")
	dir := exportOf(t, f, "pods,"+crd.Name)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "crd.yaml"), []byte(f.Spoke.MustKubectl("get", "crd", crd.Name, "-o", "yaml")), 0o600))

	other := f.OtherSpoke()
	out := runWithStatus(t, f, 0, "restore", dir, "--kubeconfig", other.KubeconfigPath, "--yes", "--include-jobs")
	require.Regexp(t, `To do: Widget\S* \S+/huge: it breaks a rule`, out)
	for _, get := range [][]string{
		{"crd/" + crd.Name, "-o", `jsonpath={.spec}{.metadata.annotations.tideway\.dev/restore-unfinished}`},
		{"namespace/" + f.Name, "-o", "jsonpath={.metadata.labels}"},
		{"pod/debug", crd.Name + "/huge", "-o", "name"},
	} {
		args := append([]string{"-n", f.Name, "get"}, get...)
		require.Equal(t, f.Spoke.MustKubectl(args...), other.MustKubectl(args...))
	}
}

func TestARestoreLeavesToFluxWhatFluxWillApplyAndBlamesItForNothingElse(t *testing.T) {
	f := fleet.For(t)
	const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: %s}, data: {key: old}}"
	f.Repo.Commit("apps/staying.yaml", fmt.Sprintf(configMap, "staying"), "apps/leaving.yaml", fmt.Sprintf(configMap, "leaving"),
		"apps/changing.yaml", fmt.Sprintf(configMap, "changing"))
	old, rebuilt := f.NewSpoke(), f.NewSpoke()
	old.RunFlux(f.Repo)
	old.Apply(fmt.Sprintf(configMap, "by-hand") + `
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {namespace: default, name: apps}
spec: {interval: 1h, retryInterval: 1s, path: apps, prune: true, sourceRef: {kind: GitRepository, name: mirror}}`)
	waitForFlux := func(cluster fleet.TestCluster) {
		cluster.MustKubectl("wait", "kustomization/apps", "--for=jsonpath={.status.lastAppliedRevision}=main@sha1:"+f.Repo.Tip(), "--timeout=90s")
	}
	waitForFlux(old)
	dir, identity := t.TempDir(), newIdentity(t)
	f.MustTideway("export", dir, "--kubeconfig", old.KubeconfigPath, "-n", "default", "--age-recipient", identity.Recipient().String())
	f.Repo.Edit(func(dir string) { require.NoError(t, os.Remove(filepath.Join(dir, "apps/leaving.yaml"))) })
	f.Repo.Commit("apps/changing.yaml", strings.Replace(fmt.Sprintf(configMap, "changing"), "old", "new", 1))

	rebuilt.RunFluxControllers()
	out := runWithStatus(t, f, 0, "restore", dir, "--kubeconfig", rebuilt.KubeconfigPath, keyFlag(t, identity.String()), "--skip-delivered", "--yes")
	require.Regexp(t, `Skip +ConfigMap +default/staying`, out)
	waitForFlux(rebuilt)
	require.Equal(t, "configmap/by-hand\nconfigmap/changing\nconfigmap/staying\n", rebuilt.MustKubectl("get", "configmaps", "-o", "name"))

	// Before the comparison of a whole restore, Flux prunes one ConfigMap and changes another. Two more losses are not its doing.
	rebuilt.MustKubectl("delete", "kustomization/apps")
	rebuilt.MustKubectl("wait", "--for=delete", "configmap/staying", "configmap/changing")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "stripped.yaml"), []byte(`{apiVersion: v1, kind: ConfigMap, data: {key: stripped},
  metadata: {namespace: default, name: other}}
# Recovery record: {"labels":{"kustomize.toolkit.fluxcd.io/name":"apps","kustomize.toolkit.fluxcd.io/namespace":"default"}}
`), 0o600))
	var kustomizationWritten atomic.Bool
	kubeconfig := kubeconfigThrough(t, f, rebuilt, func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		switch isList := r.Method == http.MethodGet && path.Base(r.URL.Path) == "configmaps"; {
		case r.Method == http.MethodPost:
			kustomizationWritten.CompareAndSwap(false, path.Base(r.URL.Path) == "kustomizations")
			body, err := io.ReadAll(r.Body)
			assert.NoError(t, err)
			r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte("stripped"), []byte("replaced"))))
		case isList && kustomizationWritten.Load():
			_, err := rebuilt.Shell(t.Context(), "", `kubectl wait kustomization/apps --for=jsonpath={.status.lastAppliedRevision} --timeout=90s
				kubectl delete configmap/staying`)
			assert.NoError(t, err)
		}
		backend.ServeHTTP(w, r)
	})
	out = runWithStatus(t, f, 1, "restore", dir, "--kubeconfig", kubeconfig, keyFlag(t, identity.String()), "--yes", "--timeout=1s")
	require.Regexp(t, `Differs: ConfigMap default/leaving: it is gone, and Kustomization\S* default/apps no longer applies it`, out)
	require.Regexp(t, `Differs: ConfigMap default/changing: .*/data/key`, out)
	require.Contains(t, out, "Missing: ConfigMap default/staying")
	require.Regexp(t, `Missing: ConfigMap default/other: .*/data/key`, out)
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

func TestAHelmReleaseWithoutAKeyIsNotComplete(t *testing.T) {
	f := fleet.For(t)
	f.Spoke.MustShell("helm install store test/livedin/chart --namespace "+f.Name+" --set settings.tag=one", "HELM_DRIVER=configmap")
	m := f.Mirror("configmaps")
	f.Hub.WaitFor(m.Target, "Complete", "False/ObjectsSkipped")
	f.Repo.WaitForFiles(f.File("by-helm"))

	f.Hub.Update(m.Target, func() { encryptFor(m, newIdentity(t)) })
	f.Hub.WaitFor(m.Target, "Complete", "True")
	f.Repo.WaitForText("east/"+f.Name+"/configmaps/sh.helm.release.v1.store.v1.sops.yaml", "release: ENC[")
}

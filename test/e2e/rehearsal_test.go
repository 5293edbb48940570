package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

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

func TestAnOldFolderGetsItsRecordsInOneCommitEvenIfAListIsSlow(t *testing.T) {
	f := fleet.For(t)
	f.Spoke.Create(f.ConfigMap("prices", "one"))
	f.Spoke.MustKubectl("-n", f.Name, "create", "service", "externalname", "till", "--external-name=till.example.com")
	marker := fmt.Sprintf("formatVersion: 1\ntarget: %s/main\n", f.Name)
	f.Repo.Commit("east/.tideway", marker)
	old := f.Repo.Tip()
	f.Link.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if path.Base(r.URL.Path) == "services" && !r.URL.Query().Has("watch") {
			// This is longer than a usual snapshot waits for a list.
			time.Sleep(4 * time.Second)
		}
		backend.ServeHTTP(w, r)
	})
	f.Mirror("configmaps", "services")
	f.Repo.WaitForText("east/"+f.Name+"/services/till.yaml", "# Recovery record: ")
	require.Contains(t, f.Repo.Read("east/.tideway"), "recoveryRecords: true")
	require.Len(t, f.Repo.Log("%s", "^"+old), 1)
}

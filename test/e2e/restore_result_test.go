package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/test/fleet"
)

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
			_, _ = f.Spoke.Kubectl(t.Context(), "", "-n", f.Name, "annotate", "widgets."+widgetGroup(f)+"/database", "crossplane.io/paused-")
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

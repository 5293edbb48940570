package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// claimOf returns a PersistentVolumeClaim in YAML's flow style. metadata is the inside of its metadata.
func claimOf(metadata, class string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {%s},
		spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, metadata, class)
}

func TestAClaimIsNeitherTakenNorLostUnasked(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	d.Spoke.MustKubectl("create", "clusterrolebinding", d.Name, "--clusterrole=cluster-admin", "--serviceaccount="+d.Name+":deployer")
	d.Spoke.Apply(claimOf("name: helms, annotations: {meta.helm.sh/release-name: db}", "fast"), "-n", d.Name)
	const deletable = "annotations: {action.timoni.sh/prune: enabled}"
	extra, group := d.Name+"-extra", widgetGroup(d.Fleet)
	objects := func(class string) string {
		return strings.Join([]string{
			claimOf("name: helms", "fast"), claimOf("name: data", class), claimOf("name: scratch, "+deletable, "fast"),
			fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, %s}}", extra, deletable), claimOf("name: data, namespace: "+extra, "fast"),
			fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: databases.%[1]s}, spec: {group: %[1]s, scope: Namespaced,
				names: {plural: databases, kind: Database}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, group),
			fmt.Sprintf("{apiVersion: %s/v1, kind: Database, metadata: {name: db}}", group),
		}, ",")
	}
	// No controller binds the claims, so the release cannot wait for them.
	r := d.release("db", objects("fast"))
	r.Spec.Wait = new(false)
	d.Hub.Create(r)
	require.Contains(t, d.Hub.WaitFor(r, "Ready", "False/OwnershipConflict"), "the Helm release db")
	d.Hub.Update(r, func() { r.Spec.Adopt = true })
	d.Hub.WaitForReady(r)

	d.Hub.Update(r, func() { r.Spec.Values = d.steps(objects("slow")) })
	refusal := d.Hub.WaitFor(r, "Ready", "False/ApplyFailed")
	require.Contains(t, refusal, "data would be lost")
	require.NotContains(t, refusal, "force")

	uid := d.Spoke.MustKubectl("-n", d.Name, "get", "databases."+group+"/db", "-o", "jsonpath={.metadata.uid}")
	d.Spoke.Apply(claimOf(fmt.Sprintf("name: operators, ownerReferences: [{apiVersion: %s/v1, kind: Database, name: db, uid: %s}]", group, uid), "fast"), "-n", d.Name)
	plan := runWithStatus(t, d.Fleet, 1, "plan", "db", "-n", d.Name, "--destroy")
	for _, line := range []string{`keep +\S+/data \(it holds data`, `keep +\S+/operators`, `keep +Namespace/`, `prune +\S+/scratch`, `prune +Database/`} {
		require.Regexp(t, line, plan)
	}

	d.Hub.Delete(r)
	d.waitUntilGone("modulerelease/db")
	var deleting []string
	for _, name := range []string{"data", "helms", "operators", "scratch"} {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: d.Name, Name: name}}
		// No controller removes a claim's finalizer either, so a deleted claim can still be read.
		d.Spoke.Get(claim)
		require.Empty(t, claim.OwnerReferences, name)
		if claim.DeletionTimestamp != nil {
			deleting = append(deleting, name)
		}
	}
	require.Equal(t, []string{"scratch"}, deleting)
	require.Equal(t, "Active", d.Spoke.MustKubectl("get", "namespace/"+extra, "-o", "jsonpath={.status.phase}"))
}

func TestDeletingTheHubsNamespaceOrphansItsReleases(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	plain, suspended := d.install(d.release("plain", cm("a", "1"))), d.install(d.release("suspended", cm("b", "1")))
	d.Hub.Update(suspended, func() { suspended.Spec.Suspend = true })
	d.Hub.Delete(suspended)
	d.Hub.WaitUntil(suspended, func() bool { return strings.Contains(conditionMessage(suspended, "Ready"), "the deletion waits") })

	// The test plays the namespace controller.
	d.Hub.MustKubectl("delete", "namespace", d.Name, "--wait=false")
	d.Hub.Delete(plain)
	d.waitUntilGone("modulerelease/plain", "modulerelease/suspended")
	d.requireConfigMaps("a=1 b=1")
}

func TestAReleaseGoesOnWhenItsClustersCredentialIsRenewed(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	d.push("shop", "1.0.0", shopModule(t))
	r := d.release("shop")
	r.Spec.Module.URL = d.registry.URL("shop")
	d.Hub.Create(r)
	d.Hub.WaitUntil(r, func() bool { return strings.Contains(conditionMessage(r, "Ready"), "waiting for Deployment/") })

	// The new kubeconfig does not go through the link, and so has another address too.
	d.Hub.Update(d.mirror.Kubeconfig, func() { d.mirror.UseKubeconfig(d.Spoke.Kubeconfig()) })
	d.Link.WaitForNoConnections()
	reportRolledOut(t, d.Spoke, d.Name, "shop", "shop/web:1.0")
	d.Hub.WaitForReady(r)
	require.Equal(t, []string{"1.0.0 Succeeded"}, historyReasons(r.Status.History))
}

func TestThePlanOfARenamedModuleListsWhatWouldGo(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	file := filepath.Join(t.TempDir(), "bundle.yaml")
	write := func(module, objects string) {
		require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `
apiVersion: tideway.dev/v1alpha1
kind: BundleRelease
metadata: {name: apps, namespace: %s}
spec: {clusterSelector: {}, serviceAccountName: deployer, modules: [{name: %s, module: {url: %q, insecure: true}, values: %s}]}`,
			d.Name, module, d.registry.URL("echo"), d.steps(objects).Raw), 0o600))
	}
	write("old", cm("moves", "1")+","+cm("goes", "1"))
	d.Hub.MustKubectl("apply", "-f", file)
	d.Hub.WaitForReady(&v1alpha1.BundleRelease{ObjectMeta: metav1.ObjectMeta{Namespace: d.Name, Name: "apps"}})

	write("new", cm("moves", "1"))
	plan := strings.ReplaceAll(runWithStatus(t, d.Fleet, 1, "plan", "-f", file), d.Name+"/", "")
	require.Regexp(t, `(?s)apps-new-.*update +ConfigMap/moves.*apps-old-.*would be deleted\.\s+prune +ConfigMap/goes`, plan)
	require.NotRegexp(t, `prune +ConfigMap/moves`, plan)
}

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
	"tideway.dev/tideway/test/livedin"
)

// clusterWithControllers starts an empty cluster with the controllers of a lived-in one.
func clusterWithControllers(t *testing.T, f *fleet.Fleet) (_ fleet.TestCluster, stopControllers func()) {
	t.Helper()
	cluster := f.NewSpoke(fleet.WithAdmission)
	stop, err := livedin.RunControllers(t.Context(), cluster.Cluster)
	t.Cleanup(stop)
	require.NoError(t, err)
	return cluster, stop
}

// irreplaceable prints what a lived-in cluster has that nothing could work out again.
const irreplaceable = `
	kubectl get pvc -A -o custom-columns=:.metadata.namespace,:.metadata.name,:.spec.volumeName,:.spec.storageClassName,:.status.phase
	kubectl get pv -o custom-columns=:.metadata.name,:.spec.claimRef.namespace,:.spec.claimRef.name,:.spec.csi.volumeHandle
	kubectl -n shop get secret/ledger-password secret/store -o custom-columns=:.data.password,:.metadata.ownerReferences[*].name
	kubectl -n shop get database/ledger -o jsonpath={.status.id}
	kubectl -n shop get bucket/ledger-backups -o custom-columns=:.metadata.annotations,:.metadata.ownerReferences[*].name
	kubectl -n shop get configmap/ledger-tuning configmap/legacy -o custom-columns=:.data,:.metadata.ownerReferences[*].name
	kubectl -n shop get service/mainframe endpointslice/mainframe -o custom-columns=:.spec.ports[*].nodePort,:.endpoints[*].addresses
	kubectl -n shop get deployment/injected -o jsonpath={.spec.template.spec.containers[*].name}
	kubectl -n shop get pods -l app=meshed -o jsonpath={.items[*].spec.containers[*].name}
	kubectl -n limited get pods -o name | wc -l
	kubectl -n shop get quota/one-deployment -o jsonpath={.spec}
	kubectl get mutatingwebhookconfiguration/sidecar -o jsonpath={.webhooks[*].failurePolicy}
	helm list --namespace shop --short`

// requireHeartbeatsMakeNoCommit lets an idle lived-in cluster beat ten times. The commit for a new ConfigMap then shows that the hub
// has seen every beat.
func requireHeartbeatsMakeNoCommit(t *testing.T, f *fleet.Fleet) {
	t.Helper()
	idleSince := f.Repo.Tip()
	status := fleet.ConfigMap("kube-system", "cluster-autoscaler-status", "")
	for range 10 {
		before := status.ResourceVersion
		f.Spoke.WaitUntil(status, func() bool { return status.ResourceVersion != before })
	}
	f.Spoke.Create(fleet.ConfigMap("shop", status.Name, "by hand"))
	f.Repo.WaitForText("clusters/east/shop/configmaps/cluster-autoscaler-status.yaml", "by hand")
	require.Len(t, f.Repo.Log("%s", "^"+idleSince), 1)
	require.NotRegexp(t, "kube-system/configmaps/cluster-autoscaler-status|postgres-leader", f.Repo.History())
}

// The cluster is mirrored with the rules of the guide to getting started, and recovered with the commands of the guide to recovery.
func TestALivedInClusterComesBackAndItsToolsCarryOn(t *testing.T) {
	f := fleet.Alone(t)
	f.Upgrade("")
	f.Start()
	site, err := livedin.NewSite(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(site.Stop)
	old, stopOld := clusterWithControllers(t, f)
	require.NoError(t, site.MoveIn(t.Context(), old.Cluster))
	old.MustKubectl("-n", "shop", "label", "configmap/by-client", "configmap/by-server", "added=by-hand")
	before := old.MustShell(irreplaceable)
	require.Contains(t, before, "app proxyapp proxy2\n")

	f.Spoke = old
	identity := newIdentity(t)
	_, guide, _ := strings.Cut(fleet.ReadFile(t, "../../docs/getting-started.md"), "## 2.")
	followGuide(t, f, strings.NewReplacer(
		"kubectl create namespace platform", "", "https://git.example.com/platform/fleet.git", f.Repo.URL, "--grant platform", "--secrets --grant "+f.Name,
		"platform", f.Name, "  allowedBranches:", "  push: {commitWindow: 0s, maxPerMinute: 6000}\n  allowedBranches:",
		"    branch: main\n", fmt.Sprintf("    branch: main\n    encryption: {age: {recipients: {publicKeys: [%s]}}}\n"+
			"    keepStatus: [{group: db.example.com, kind: Database, paths: [/status/id]}]\n", identity.Recipient()),
	).Replace(guide), f.Repo.Password, func() {})
	everything := &v1alpha1.FleetTarget{ObjectMeta: metav1.ObjectMeta{Namespace: f.Name, Name: "everything"}}
	f.Hub.WaitFor(everything, "Complete", "True")

	requireHeartbeatsMakeNoCommit(t, f)

	files := strings.Join(f.Repo.Files(), "\n")
	require.NotContains(t, files, "kube-system/serviceaccounts", "the control plane makes its own accounts again")
	require.NotContains(t, files, "ledger-generated")
	require.Len(t, regexp.MustCompile(`persistentvolumes/pvc-\S+\.recovery`).FindAllString(files, -1), 3)
	require.NotContains(t, f.Repo.Read("clusters/east/shop/apps/deployments/injected.yaml"), "proxy")
	require.Contains(t, f.Repo.Read("clusters/east/shop/apps/deployments/injected.yaml"), `"admitted":["/spec/template/spec/containers/1"]`)
	require.NotContains(t, f.Repo.History(), "last-applied-configuration")
	disks := filepath.Join(f.Repo.Clone(), "clusters/east/_cluster/persistentvolumes")
	require.NotContains(t, old.MustKubectl("apply", "--recursive", "--dry-run=client", "--filename", disks), "pvc-", "kubectl applies no provisioned volume")
	export := t.TempDir()
	f.MustTideway("export", export, "--kubeconfig", old.KubeconfigPath, "--age-recipient", identity.Recipient().String(), "--keep-status=Database.db.example.com=/status/id")
	for _, file := range []string{"shop/db.example.com/databases/ledger.yaml", "shop/persistentvolumeclaims/data-queue-0.yaml", "shop/configmaps/by-client.yaml"} {
		require.Equal(t, f.Repo.Read("clusters/east/"+file), fleet.ReadFile(t, filepath.Join(export, file)))
	}
	key := keyFlag(t, identity.String())
	runWithStatus(t, f, 0, "diff", export, filepath.Join(f.Repo.Clone(), "clusters/east"), key)
	f.MustTideway("suspend", "east")
	f.Hub.WaitFor(everything, "Complete", "False")
	stopOld()

	rebuilt, _ := clusterWithControllers(t, f)
	dir := t.TempDir()
	require.NoError(t, os.Symlink(rebuilt.KubeconfigPath, filepath.Join(dir, "rebuilt.yaml")))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "east.agekey"), []byte(identity.String()), 0o600))
	procedure, _, _ := strings.Cut(fleet.ReadFile(t, "../../docs/recovery.md"), "## A lost hub")
	var outputs []string
	for _, step := range guideStep.FindAllStringSubmatch(procedure, -1) {
		outputs = append(outputs, f.Hub.MustShell("cd "+dir+"\n"+step[2], "MIRROR="+f.Repo.Dir))
	}
	out := strings.Join(outputs, "")
	require.Regexp(t, `shop/data-queue-0 +pvc-\S+ +fast +disks.example.com vol-\S+ +yes`, out)
	require.Regexp(t, `Compared \d+ objects with the folder: 0 missing, 0 not checked, \d+ different, 0 to do\.`, out)
	rebuilt.MustKubectl("-n", "shop", "wait", "--for=create", "configmap/ledger-generated", "--timeout=90s")
	requireIrreplaceable := func() {
		fleet.Eventually(t, func() error {
			if after := rebuilt.MustShell(irreplaceable); after != before {
				return fmt.Errorf("the old cluster had\n%s\nand the new one has\n%s", before, after)
			}
			return nil
		})
	}
	requireIrreplaceable()
	policies := strings.Fields(rebuilt.MustKubectl("get", "pv", "-o", "jsonpath={.items[*].spec.persistentVolumeReclaimPolicy}"))
	require.Equal(t, []string{"Retain"}, slices.Compact(policies))

	// The hub has to be watching the new cluster, or it would infer Flux's delete from a list, and hold that delete.
	f.Hub.WaitFor(everything, "Complete", "True")

	// Each tool changes a value and removes one, and Flux prunes an object.
	require.NoError(t, site.Deploy(t.Context(), rebuilt.Cluster, map[string]string{"tag": "2"}, "by-flux"))
	for name, labels := range map[string]string{"by-helm": "", "by-flux": "", "by-client": "by-hand", "by-server": "by-hand"} {
		require.Equal(t, `{"tag":"2"}`+labels, rebuilt.MustKubectl("-n", "shop", "get", "configmap", name, "-o", "jsonpath={.data}{.metadata.labels.added}"), name)
	}
	require.JSONEq(t, `[{"name":"tag","value":"2"}]`, rebuilt.MustKubectl("-n", "shop", "get", "deployment/store", "-o", "jsonpath={.spec.template.spec.containers[0].env}"))
	rebuilt.MustKubectl("-n", "shop", "wait", "--for=delete", "configmap/leaving", "--timeout=90s")
	requireIrreplaceable()
	f.Repo.WaitForText("clusters/east/shop/configmaps/by-flux.yaml", `tag: "2"`)
	f.Hub.WaitFor(everything, "Complete", "True")
}

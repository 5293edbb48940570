package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

const approvedRevision = "3f2a9c1d0b7e4a5f"

// approvalManifests returns an approval of each kind. metadata and spec are further fields, each followed by a comma.
func approvalManifests(f *fleet.Fleet, name, metadata, spec string) []string {
	const manifest = "{apiVersion: tideway.dev/v1alpha1, kind: %s, metadata: {%s name: %s, namespace: %s}, spec: {%s wave: prod, %s}}"
	return []string{
		fmt.Sprintf(manifest, "ReleaseApproval", metadata, name, f.Name, spec, "releaseRef: {kind: Blueprint, name: a}, revision: "+approvedRevision),
		fmt.Sprintf(manifest, "RolloutApproval", metadata, name, f.Name, spec,
			"wavefrontRef: {name: a}, url: 'https://git.example.com/a', commit: 3f2a9c1d0b7e4a5f8c6d2e1b9a0f7c3d5e8b4a61"),
	}
}

// bindInNamespace gives a user one of the chart's roles in the test's namespace, and returns the user's --kubeconfig flag.
func bindInNamespace(t *testing.T, f *fleet.Fleet, user, role string) string {
	t.Helper()
	f.Hub.MustKubectl("-n", f.Name, "create", "rolebinding", user, "--clusterrole", role, "--user", user)
	fleet.Eventually(t, func() error {
		_, err := f.Hub.Kubectl(t.Context(), "", "auth", "can-i", "--as", user, "-n", f.Name, "list", "releaseapprovals")
		return err
	})
	return kubeconfigOf(t, f, f.Hub, user)
}

func TestAnApprovalAlwaysNamesWhoGaveIt(t *testing.T) {
	f := fleet.Alone(t)
	webhook := f.FreeAddress()
	f.Upgrade(fmt.Sprintf("webhook: {url: 'https://%s'}", webhook))
	// create returns the spec.givenBy with which an approval is stored.
	create := func(as fleet.TestCluster, manifest string, flags ...string) (string, error) {
		return as.Kubectl(t.Context(), manifest, append([]string{"create", "-f", "-", "-o", "jsonpath={.spec.givenBy}"}, flags...)...)
	}
	alice := f.Hub.As("alice")
	waitUntilFilledIn := func() {
		for _, manifest := range approvalManifests(f, "unnamed", "", "") {
			fleet.Eventually(t, func() error {
				name, err := create(alice, manifest, "--dry-run=server")
				if err == nil {
					require.Equal(t, "alice", name)
				}
				return err
			})
		}
		for _, manifest := range approvalManifests(f, "forged", "", "givenBy: bob,") {
			_, err := create(alice, manifest)
			require.ErrorContains(t, err, "must be your own username")
		}
	}

	// No hub is running, so the API server fills in the name itself.
	waitUntilFilledIn()

	// An older API server cannot do that, and refuses an approval without a name.
	f.Hub.MustKubectl("delete", "mutatingadmissionpolicybinding", "tideway-approvals")
	fleet.Eventually(t, func() error {
		if _, err := create(alice, approvalManifests(f, "unnamed", "", "")[0], "--dry-run=server"); err == nil {
			return errors.New("the name is still filled in")
		}
		return nil
	})
	for _, manifest := range append(approvalManifests(f, "unnamed", "", ""), approvalManifests(f, "empty", "", "givenBy: '',")...) {
		_, err := create(alice, manifest)
		require.ErrorContains(t, err, "set it to alice")
	}

	// The command needs neither the hub nor the API server's help. A tenant's approver may use it, and the bundle's editor may not.
	approver, editor := bindInNamespace(t, f, "approver", "tideway-release-approver"), bindInNamespace(t, f, "editor", "tideway-edit")
	bundle := &v1alpha1.BundleRelease{ObjectMeta: metav1.ObjectMeta{Namespace: f.Name, Name: "stores"}, Spec: v1alpha1.BundleReleaseSpec{
		Modules: []v1alpha1.BundleModule{{Name: "a", Module: v1alpha1.ModuleReference{Path: "example.com/a"}}},
		Waves:   []v1alpha1.Wave{{Name: "prod", RequireApproval: true}},
	}}
	f.Hub.Create(bundle)
	bundle.Status.Revisions = []v1alpha1.Revision{{ID: approvedRevision, FirstSeen: metav1.NowMicro()}}
	require.NoError(t, f.Hub.Client.Status().Update(t.Context(), bundle))
	require.Contains(t, runWithStatus(t, f, 1, "rollout", "approve", "stores", "prod", "3f2", editor), "forbidden")
	for range 2 {
		f.MustTideway("rollout", "approve", "stores", "prod", "3f2", approver)
		f.MustTideway("rollout", "expedite", "stores", "3f2", approver)
		f.MustTideway("rollout", "reject", "stores", "3f2", approver)
	}
	f.Hub.Delete(bundle)
	for user, question := range map[string]string{"editor": "delete releaseapprovals -n " + f.Name, "approver": "patch bundlereleases -n " + f.Name} {
		require.False(t, can(t, f.Hub, user, question), question)
	}
	require.False(t, can(t, f.Hub, "approver", "create releaseapprovals -n default"))

	// Only a cluster admin may bring back an approval in another name, or in none as version 1 stored it.
	const restored = "annotations: {" + v1alpha1.RestoredAnnotation + ": 'true'},"
	_, err := create(f.Hub, approvalManifests(f, "forged", restored, "givenBy: bob,")[0], "--as", "approver")
	require.ErrorContains(t, err, "must be your own username")
	_, err = create(alice, approvalManifests(f, "old", restored, "")[1])
	require.NoError(t, err)
	f.Hub.MustKubectl("annotate", "rolloutapproval/old", v1alpha1.RestoredAnnotation+"-")

	// A running hub fills in the name with its webhook, and leaves the names of restored approvals alone.
	f.Start("--webhook-bind-address=" + webhook)
	waitUntilFilledIn()
	stored := func() []string {
		return strings.Fields(f.Hub.MustKubectl("get", "releaseapprovals,rolloutapprovals", "-A", "-o",
			"jsonpath={range .items[*]}{.kind}/{.spec.action}/{.spec.givenBy}/{.metadata.annotations} {end}"))
	}
	want := []string{
		"ReleaseApproval//approver/", "ReleaseApproval/Expedite/approver/", "ReleaseApproval/Reject/approver/", "ReleaseApproval/Reject/approver/",
		"RolloutApproval///",
	}
	require.ElementsMatch(t, want, stored())
	backup := t.TempDir()
	f.MustTideway("export", backup, "--only", "releaseapprovals.tideway.dev,rolloutapprovals.tideway.dev")
	f.Hub.MustKubectl("delete", "releaseapprovals,rolloutapprovals", "--all", "-A")
	f.MustTideway("restore", backup, "--kubeconfig", f.Hub.KubeconfigPath, "--yes")
	require.ElementsMatch(t, want, stored())
}

func TestATenantApprovesRejectsAndRetriesItsOwnBundle(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	f := d.Fleet
	f.Hub.Update(d.mirror.Cluster, func() { d.mirror.Cluster.Labels = map[string]string{"test": f.Name} })
	b := multiClusterFixture{deliveryFixture: d}.bundle("web")
	b.Spec.Waves = []v1alpha1.Wave{{Name: "prod", RequireApproval: true}}
	approver, viewer := bindInNamespace(t, f, "approver", "tideway-release-approver"), tenantOf(t, f)
	waitForMetric := func(name string, want float64) {
		t.Helper()
		fleet.Eventually(t, func() error {
			if got := fleet.SumMetric(metrics(t, f), "tideway_rollout_"+name, `namespace="`+f.Name+`"`); got != want {
				return fmt.Errorf("%s is %v, not %v", name, got, want)
			}
			return nil
		})
	}
	approve := func(configMaps string) {
		t.Helper()
		f.Hub.WaitFor(b, "Ready", "False/ApprovalRequired")
		waitForMetric("awaiting_approval", 1)
		waitForMetric("blocked", 0)
		waitForMetric("failing", 0)
		// The blockage's fix is the command to run.
		f.MustTideway(append(strings.Fields(b.Status.Blocked[0].Fix)[1:], approver)...)
		d.waitForConfigMaps(configMaps)
		f.Hub.WaitFor(b, "Ready", "True")
	}

	f.Hub.Create(b)
	approve("web=1.0.0")
	f.Hub.Update(b, func() { b.Spec.Modules[0].Values = valuesOf(t, "note: b") })
	approve("web=1.0.0b")
	require.Contains(t, f.MustTideway("rollout", "status", approver), "approved for wave prod by approver")
	viewer.waitFor("rollouts", `"approvedBy":"approver"`)

	f.MustTideway("rollout", "reject", "stack", "--yes", approver)
	d.waitForConfigMaps("web=1.0.0")
	f.Hub.WaitFor(b, "Ready", "False/Rejected")
	waitForMetric("blocked", 1)
	require.Contains(t, runWithStatus(t, f, 2, "rollout", "status", "stack", approver), "was rejected by approver")
	require.Contains(t, runWithStatus(t, f, 1, "rollout", "approve", "stack", "prod", b.Status.Revision, approver), "is withdrawn")

	f.MustTideway("rollout", "retry", "bundle/stack", "--yes", approver)
	d.waitForConfigMaps("web=1.0.0b")
	f.Hub.WaitFor(b, "Ready", "True")
	f.MustTideway("rollout", "suspend", "stack", "-n", f.Name)
	f.Hub.WaitFor(b, "Ready", "False/Suspended")
}

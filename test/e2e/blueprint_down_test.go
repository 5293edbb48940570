package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// The teardown meets, in turn, an unreachable cluster, a suspended layer, a failing destroyOnly layer, an object with a finalizer
// and a killed hub. It must wait at each, and in the end keep what is marked to be kept.
func TestATeardownStopsAtAFailingHookAndAtAStuckObject(t *testing.T) {
	f := fleet.Alone(t)
	f.Start()
	p := newBlueprintFixture(t, f)
	p.Spoke.RunFluxControllers()
	p.commitConfigMaps("", "1", "network", "controller", "storage", "disks")
	p.commitFolders("", map[string][]string{
		"gateway": {cm("balancer", "1"), cm("plain", "1"), strings.Replace(cm("precious", "1"), "annotations: {", "annotations: {kustomize.toolkit.fluxcd.io/prune: disabled", 1)},
		"backup":  {cm("not a name", "1")},
	})
	b := p.blueprint("base", "gateway dependsOn: [controller]", "controller dependsOn: [network]", "network", "disks dependsOn: [storage], destroy: false", "storage",
		"backup destroyOnly: true, dependsOn: [gateway]")
	p.Hub.Create(b)
	require.Contains(t, p.Hub.WaitFor(b, "Ready", "True"), "5 layers")
	const all = "balancer=1 controller=1 disks=1 network=1 plain=1 precious=1 storage=1"
	p.Spoke.MustKubectl("-n", p.Name, "patch", "configmap/balancer", "-p", `{"metadata": {"finalizers": ["example.com/load-balancer"]}}`)
	p.Spoke.MustKubectl("-n", p.Name, "patch", "kustomization/controller", "--type=merge", "-p", `{"spec": {"suspend": true}}`)
	p.Hub.WaitFor(b, "Ready", "False/LayerSuspended")
	plan := p.plan(1, "base", "--destroy")
	require.Regexp(t, `run Kustomization/backup .*prune Kustomization/gateway prune ConfigMap/balancer prune ConfigMap/plain prune Kustomization/controller .*prune ConfigMap/network`, plan)
	require.NotRegexp(t, `precious|ConfigMap/(disks|storage)|GitRepository`, plan)

	p.Link.Cut()
	p.Hub.Delete(b)
	require.Contains(t, p.Hub.WaitFor(b, "Stalled", "True/ClusterNotReady"), "Orphan")
	p.Link.Restore()
	require.Contains(t, p.Hub.WaitFor(b, "Ready", "False/LayerSuspended"), "layer controller", "the hook needs it")
	p.Hub.Update(b, func() { b.Spec.Kustomizations[5].DependsOn = []v1alpha1.LayerName{"network"} })
	require.Regexp(t, "layer backup: .*not a name", p.Hub.WaitFor(b, "Ready", "False/LayerFailed"))
	p.requireConfigMaps(all)

	p.commitConfigMaps("", "1", "backup")
	require.Regexp(t, "ConfigMap/"+p.Name+"/balancer of layer gateway .*example.com/load-balancer", p.Hub.WaitFor(b, "Ready", "False/DeletionStuck"))
	p.Spoke.MustKubectl("-n", p.Name, "wait", "--for=delete", "kustomization/gateway", "--timeout=90s")
	f.Operator.Kill()
	p.Hub.MustKubectl("delete", "lease", "--all", "-n", fleet.HubNamespace)
	f.Start()
	p.RequestReconcile(b)
	p.Hub.WaitFor(b, "Ready", "False/DeletionStuck")
	p.requireConfigMaps(strings.Replace(all, "plain=1 ", "", 1))
	require.Equal(t, "network=Waiting controller=Waiting storage=Kept disks=Kept gateway=Deleting", layerStates(b))

	p.Spoke.MustKubectl("-n", p.Name, "patch", "configmap/balancer", "-p", `{"metadata": {"finalizers": null}}`)
	p.waitUntilGone("blueprint/base")
	p.requireConfigMaps("disks=1 precious=1 storage=1")
	require.Equal(t, "disks storage main main-credentials", p.names("kustomizations,gitrepositories,secrets"))
	require.Equal(t, "true", p.marker(b).Data["orphaned"])
}

// An upgrade removes the layer controller, and also an object from the layer apps that depended on it. The controller must stay
// until that object, which has a finalizer, is gone.
func TestAPrunedLayerOutlivesWhatItsDependentsHaveDropped(t *testing.T) {
	p := newBlueprintFixture(t, fleet.For(t))
	p.Spoke.RunFluxControllers()
	// The layer controller also applies the Blueprint's own namespace, which must survive when that layer is pruned.
	p.commitFolders("v1", map[string][]string{"apps": {cm("web", "1"), cm("balancer", "1")}, "controller": {cm("controller", "1"), "{apiVersion: v1, kind: Namespace, metadata: {name: upstream}}"}})
	p.commitFolders("v2", map[string][]string{"apps": {cm("web", "2")}})
	b := p.blueprint("base", "apps dependsOn: [controller], destroy: false", "controller")
	b.Spec.Sources[0].Ref = v1alpha1.SourceRef{Tag: "v1"}
	p.Hub.Create(b)
	p.Hub.WaitForReady(b)
	p.Spoke.MustKubectl("-n", p.Name, "patch", "configmap/balancer", "-p", `{"metadata": {"finalizers": ["example.com/load-balancer"]}}`)
	p.Hub.Update(b, func() { b.Spec.Sources[0].Ref.Tag, b.Spec.Kustomizations = "v2", p.layers("apps destroy: false") })
	p.Hub.WaitFor(b, "Stalled", "True/ApprovalRequired")
	p.Hub.Update(b, func() { b.Spec.ApprovedUpgrade = b.Status.Upgrade.Approval })
	p.waitForMessage(b, "balancer, which has left its layer")
	p.requireConfigMaps("balancer=1 controller=1 web=2")
	p.Spoke.MustKubectl("-n", p.Name, "patch", "configmap/balancer", "-p", `{"metadata": {"finalizers": null}}`)
	p.Hub.WaitForReady(b)
	p.requireConfigMaps("web=2")
	require.Equal(t, "Active", p.Spoke.MustKubectl("get", "namespace/"+p.Name, "-o", "jsonpath={.status.phase}"))

	// Neither another Blueprint that carries this Blueprint's label, nor a later Blueprint with the same name, may prune this
	// Blueprint's objects without approval.
	other := p.blueprint("copy", "controller")
	other.Labels = map[string]string{v1alpha1.BlueprintLabel: "base"}
	p.Hub.Create(other)
	p.Hub.WaitFor(other, "Stalled", "True/OwnershipConflict")
	p.Hub.Delete(other)
	p.waitUntilGone("blueprint/copy")
	p.Hub.Delete(b)
	p.waitUntilGone("blueprint/base")
	other = p.blueprint("base", "controller")
	other.Spec.Sources = b.Spec.Sources
	p.Hub.Create(other)
	p.Hub.WaitFor(other, "Stalled", "True/ApprovalRequired")
	p.requireConfigMaps("web=2")
}

func TestATeardownGetsPastABadRefALostMarkerAndARefusal(t *testing.T) {
	p := newBlueprintFixture(t, fleet.For(t))
	p.Spoke.RunFluxControllers()
	p.commitConfigMaps("v1", "1", "base", "backup")
	b := p.blueprint("base", "base", "backup destroyOnly: true, dependsOn: [base]")
	b.Spec.Sources[0].Ref = v1alpha1.SourceRef{Tag: "v1"}
	p.Hub.Create(b)
	p.Hub.WaitForReady(b)
	p.Spoke.Apply(`
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: keep}, spec: {validations: [{expression: "false", message: not this one}],
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], resourceNames: [base], operations: [DELETE]}]}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: keep}, spec: {policyName: keep, validationActions: [Deny]}}`)
	p.Hub.Update(b, func() { b.Spec.Sources[0].Ref.Tag = "typo" })
	p.Hub.WaitFor(b, "Ready", "False/LayerFailed")
	p.Hub.Delete(b)
	require.Regexp(t, "typo.*Orphan", p.Hub.WaitFor(b, "Ready", "False/LayerFailed"))
	p.Hub.Update(b, func() { b.Spec.Sources[0].Ref.Tag = "v1" })
	require.Regexp(t, "not this one.*Orphan", p.Hub.WaitFor(b, "Ready", "False/PruneFailed"))

	p.Hub.Update(b, func() { b.Spec.Suspend, b.Spec.Kustomizations = true, b.Spec.Kustomizations[:1] })
	p.Hub.WaitFor(b, "Ready", "False/Suspended")
	p.Spoke.Delete(p.marker(b))
	p.Hub.Update(b, func() { b.Spec.Suspend = false })
	p.Hub.WaitFor(b, "Ready", "False/PruneFailed")
	p.Spoke.MustKubectl("delete", "validatingadmissionpolicybinding", "keep")
	p.waitUntilGone("blueprint/base")
	require.Empty(t, p.names("configmaps,secrets,kustomizations,gitrepositories"))
}

// After an upgrade that drops dependencies has failed, a teardown must still delete the layers in the order that the old
// dependencies require.
func TestATeardownAfterAFailedUpgradeHeedsTheOldDependencies(t *testing.T) {
	p := newBlueprintFixture(t, fleet.For(t))
	p.Spoke.RunFluxControllers()
	b := p.installBeforeABadUpgrade("apps dependsOn: [controller]", "controller dependsOn: [network]", "network")

	// A Blueprint that replaces an orphaned Blueprint still needs approval before it prunes.
	p.orphanWhileCutOff(b)
	b = p.blueprint("base", "apps", "network")
	b.Spec.Sources[0].Ref = v1alpha1.SourceRef{Tag: "v1"}
	p.Hub.Create(b)
	p.Hub.WaitFor(b, "Stalled", "True/ApprovalRequired")

	// A source with a new URL never gets the old URL's credentials, and its missing Secret does not block other sources.
	other := b.Spec.Sources[0].DeepCopy()
	other.Name = "other"
	p.Hub.Update(b, func() {
		b.Spec.Kustomizations = p.layers("apps dependsOn: [controller]", "controller dependsOn: [network]", "network")
		b.Spec.Sources[0].URL, b.Spec.Sources[0].SecretRef.Name = p.Repo.URL+"-moved", "absent"
		b.Spec.Sources = append(b.Spec.Sources, *other)
	})
	p.Hub.WaitFor(b, "Ready", "False/SecretNotFound")
	require.Equal(t, p.Repo.URL, p.Spoke.MustKubectl("-n", p.Name, "get", "gitrepository/main", "-o", "jsonpath={.spec.url}"))
	require.Equal(t, "main other", p.names("gitrepositories"))

	p.Hub.Update(b, func() {
		b.Spec.Kustomizations, b.Spec.Sources = p.layers("apps", "network"), p.blueprint("base").Spec.Sources
		b.Spec.Sources[0].Ref = v1alpha1.SourceRef{Tag: "v2"}
	})
	p.Hub.WaitFor(b, "Stalled", "True/ApprovalRequired")
	p.Hub.Update(b, func() { b.Spec.ApprovedUpgrade = b.Status.Upgrade.Approval })
	require.Regexp(t, "layer apps: .*not a name", p.Hub.WaitFor(b, "Ready", "False/LayerFailed"))
	writes := p.recordWrites()
	p.Hub.Delete(b)
	p.waitUntilGone("blueprint/base")
	require.Regexp(t, `(?s)DELETE \S*/kustomizations/apps\n.*DELETE \S*/kustomizations/controller\n.*DELETE \S*/kustomizations/network\n`, strings.Join(writes(), "\n"))
}

func TestABlueprintThatHasNotWrittenLeavesWhatAnEarlierOneHasPutThere(t *testing.T) {
	p := newBlueprintFixture(t, fleet.For(t))
	p.Spoke.RunFluxControllers()
	p.commitConfigMaps("", "1", "apps", "network")
	b := p.blueprint("base", "apps", "network")
	p.Hub.Create(b)
	p.Hub.WaitForReady(b)
	p.orphanWhileCutOff(b)

	b = p.blueprint("base", "network")
	p.Hub.Create(b)
	p.Hub.WaitFor(b, "Stalled", "True/ApprovalRequired")
	require.Equal(t, "false", p.marker(b).Data["orphaned"], "the first could not reach the cluster to say so")
	p.Hub.Delete(b)
	p.waitUntilGone("blueprint/base")
	p.requireConfigMaps("apps=1 network=1")
	require.Equal(t, "true", p.marker(b).Data["orphaned"], "another may take it up")
}

// installBeforeABadUpgrade installs a Blueprint with these layers at the tag v1. It also commits the tag v2, at which the layer
// apps cannot be applied.
func (p blueprintFixture) installBeforeABadUpgrade(layers ...string) *v1alpha1.Blueprint {
	p.t.Helper()
	p.commitConfigMaps("v1", "1", "apps", "controller", "network")
	p.commitFolders("v2", map[string][]string{"apps": {cm("not a name", "2")}})
	b := p.blueprint("base", layers...)
	b.Spec.Sources[0].Ref = v1alpha1.SourceRef{Tag: "v1"}
	p.Hub.Create(b)
	p.Hub.WaitForReady(b)
	return b
}

// orphanWhileCutOff deletes a Blueprint with deletionPolicy: Orphan while its cluster is unreachable, so that the hub cannot
// record the orphaning in the marker on that cluster.
func (p blueprintFixture) orphanWhileCutOff(b *v1alpha1.Blueprint) {
	p.t.Helper()
	p.Link.Cut()
	p.Hub.WaitFor(p.mirror.Cluster, "Ready", "False")
	p.Hub.Update(b, func() { b.Spec.DeletionPolicy = v1alpha1.DeletionPolicyOrphan })
	p.Hub.Delete(b)
	p.waitUntilGone("blueprint/" + b.Name)
	p.Link.Restore()
}

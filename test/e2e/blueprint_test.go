package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// This test follows one Blueprint from creation to deletion. The Blueprint waits for Flux and for a node, stops at a failed
// HelmRelease without showing a Secret's value, comes up in order, and follows a change of the cluster's labels.
func TestABlueprintWaitsForFluxAndItsNodesAndThenComesUpInOrder(t *testing.T) {
	p := newBlueprintFixture(t, fleet.For(t))
	p.commitFolders("", map[string][]string{
		"crds":    {testCRD("helm.toolkit.fluxcd.io", "HelmRelease")},
		"network": {`{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: cni}}`},
		"dns":     {cm("dns", "${name}/${zone}")},
	})
	p.Repo.Commit("extra/kustomization.yaml", "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, resources: [all.yaml]}", "extra/all.yaml", cm("extra", "1"))
	_, err := p.registry.Push(t.Context(), "addons", "v1", "application/vnd.cncf.flux.config.v1+json",
		fleet.Layer{Type: "application/vnd.cncf.flux.content.v1.tar+gzip", Content: fleet.Files{"addon/all.yaml": cm("addon", "${untouched}")}.Tarball()})
	require.NoError(t, err)
	p.Hub.Update(p.mirror.Cluster, func() { p.mirror.Cluster.Labels = map[string]string{"zone": "a"} })
	b := p.blueprint("base", `dns dependsOn: [network], substitutions: {name: "${cluster.name}"}, substituteFrom: [{kind: ConfigMap, name: facts}], components: [../extra],
		patches: [{target: {name: extra}, patch: '{kind: ConfigMap, metadata: {name: any}, data: {value: patched}}'}]`, "network", "addon source: addons, dependsOn: [dns]")
	b.Spec.Sources[0].CRDs, b.Spec.WaitForNodes = []v1alpha1.SourcePath{"crds"}, []v1alpha1.ObjectName{"worker"}
	b.Spec.Sources = append(b.Spec.Sources, v1alpha1.BlueprintSource{Name: "addons", URL: p.registry.URL("addons"), Insecure: true, Ref: v1alpha1.SourceRef{Tag: "v1"}})
	b.Spec.ConfigMaps = map[string]map[string]string{"facts": {"zone": "${cluster.labels.zone}"}}
	token := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.Name, Name: "token"}, Data: secretData("token", "hunter2")}
	b.Spec.Secrets = []v1alpha1.PlacedSecret{{Name: "token"}}
	writes := p.recordWrites()
	p.Hub.Create(token, b)
	p.Hub.WaitFor(b, "Ready", "False/FluxNotInstalled")
	p.Spoke.RunFluxControllers()
	p.waitForMessage(b, "node worker to join")
	require.Regexp(t, `1\. main-crds: create 2\. network, on main-crds: create 3\. dns, on main-crds, network: create 4\. addon.* create Secret/main-credentials`, p.plan(1, "base"))
	p.Spoke.Apply("{apiVersion: v1, kind: Node, metadata: {name: worker}}")
	p.waitForMessage(b, "node worker to be Ready")
	require.Empty(t, writes())

	// Make the HelmRelease fail before Flux first checks its health.
	p.Spoke.Apply(testCRD("helm.toolkit.fluxcd.io", "HelmRelease"))
	require.NoError(t, p.Spoke.WaitForDefinitions(t.Context()))
	p.Spoke.Apply(`{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: cni}}`, "-n", p.Name)
	helm := func(conditions string) {
		p.Spoke.MustKubectl("-n", p.Name, "patch", "helmrelease/cni", "--subresource=status", "--type=merge", "-p", `{"status": {"conditions": [`+conditions+`]}}`)
	}
	helm(`{"type": "Stalled", "status": "True"}, {"type": "Ready", "status": "False", "observedGeneration": 1, "reason": "InstallFailed", "message": "no such chart as hunter2"}`)
	p.Spoke.MustKubectl("patch", "node/worker", "--subresource=status", "-p", `{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`)
	require.Contains(t, p.Hub.WaitFor(b, "Ready", "False/LayerFailed"), "layer network: HelmRelease/"+p.Name+"/cni: no such chart as (hidden); health check failed")
	require.Equal(t, "main-crds=Ready network=Failed dns=Waiting addon=Waiting", layerStates(b))
	p.requireConfigMaps("facts=")
	tenant := tenantOf(t, p.Fleet)
	w := newTestBrowser(t, tenant.url+"/releases?cluster="+p.Name+"#token="+tenant.token)
	w.see("li.layer.Failing", "network", "Failed")
	require.Equal(t, "3", w.value(`document.querySelectorAll(".layers path").length`), "an edge that a longer path implies is left out")
	require.Contains(t, tenant.get("releases?cluster="+p.Name), `"layers"`)
	p.Hub.Update(token, func() { token.Data = secretData("token", "rotated") })
	p.Spoke.MustKubectl("-n", p.Name, "wait", "secret/token", "--for=jsonpath={.data.token}=cm90YXRlZA==", "--timeout=90s")
	p.RequestReconcile(b)
	require.Contains(t, runWithStatus(t, p.Fleet, 1, "status", "-n", p.Name), "no such chart as (hidden)", "a message may be older than a rotation")

	// Flux alone would retry the dependent layers only after an hour, so the hub has to request their reconcile.
	helm(`{"type": "Ready", "status": "True", "observedGeneration": 1}`)
	p.RequestReconcile(b)
	require.Equal(t, "4 layers ready, from addons@v1 main@main", p.Hub.WaitFor(b, "Ready", "True"))
	p.requireConfigMaps("addon=${untouched} dns=" + p.Name + "/a extra=patched facts=")
	require.Equal(t, "deployer WaitForTermination", p.Spoke.MustKubectl("-n", p.Name, "get", "kustomization/dns", "-o", "jsonpath={.spec.serviceAccountName} {.spec.deletionPolicy}"))
	require.Equal(t, "addon dns extra facts", p.Spoke.MustKubectl("-n", p.Name, "get", "configmaps", "-l", "tideway.dev/blueprint=base", "-o", "jsonpath={.items[*].metadata.name}"))
	for _, write := range writes() {
		require.Regexp(t, "^ P.*/namespaces(/tideway-system/configmaps.*)?$|^system:serviceaccount:"+p.Name+":deployer ", write, "only the marker is written as the provider")
	}
	p.RequestReconcile(b)
	require.Contains(t, p.plan(0, "base"), "dns, on main-crds, network: stays")
	require.Empty(t, writes())

	p.Hub.Update(p.mirror.Cluster, func() { p.mirror.Cluster.Labels["zone"] = "b" })
	p.waitForConfigMaps("addon=${untouched} dns=" + p.Name + "/b extra=patched facts=")
	p.Hub.Delete(b)
	p.waitUntilGone("blueprint/base")
	require.Empty(t, p.names("configmaps,secrets,helmreleases,kustomizations,gitrepositories,ocirepositories"), "and the kind HelmRelease is still there")
	require.Empty(t, p.Spoke.MustKubectl("-n", v1alpha1.InventoryNamespace, "get", "configmaps", "-o", "name"))
}

// An upgrade that removes layers waits for approval. The hub is killed just after it has moved the source to the new tag, and the
// next hub must finish the upgrade from the marker on the spoke.
func TestAnUpgradePrunesOnlyWithApprovalAndOutlivesTheHub(t *testing.T) {
	f := fleet.Alone(t)
	f.Start()
	p := newBlueprintFixture(t, f)
	p.Spoke.RunFluxControllers()
	p.commitConfigMaps("v1", "1", "base", "old", "older", "dropped")
	p.commitFolders("v2", map[string][]string{"base": {cm("base", "2")}, "new": {cm("new", "2"), cm("moved", "2")}, "old": {cm("old", "2"), cm("moved", "2")}})
	p.Repo.Commit("old/all.yaml", cm("never", "1"))
	p.Repo.Git("tag", "v3", p.Repo.Tip())
	b := p.blueprint("base", "base", "older dependsOn: [base]", "old dependsOn: [older]", "dropped")
	b.Spec.Sources[0].Ref = v1alpha1.SourceRef{Tag: "v1"}
	p.Hub.Create(b)
	p.Hub.WaitForReady(b)

	// No approval is needed to remove a layer without changing the source's ref, or for an upgrade that prunes nothing.
	p.Hub.Update(b, func() { b.Spec.Kustomizations = b.Spec.Kustomizations[:3] })
	p.Hub.WaitForReady(b)
	p.requireConfigMaps("base=1 old=1 older=1")
	p.Hub.Update(b, func() { b.Spec.Sources[0].Ref.Tag = "absent" })
	require.Regexp(t, "layer base: GitRepository main: .*absent", p.Hub.WaitFor(b, "Ready", "False/LayerFailed"))
	p.Hub.Update(b, func() { b.Spec.Sources[0].Ref.Tag = "v2" })
	require.Contains(t, p.Hub.WaitFor(b, "Ready", "True"), "main@v2")
	p.requireConfigMaps("base=2 moved=2 old=2 older=1")

	writes := p.recordWrites()
	p.Hub.Update(b, func() {
		b.Spec.Sources[0].Ref.Tag, b.Spec.Kustomizations, b.Spec.ApprovedUpgrade = "v3", p.layers("base", "new dependsOn: [base]"), "anything"
	})
	require.Contains(t, p.Hub.WaitFor(b, "Stalled", "True/ApprovalRequired"), b.Status.Upgrade.Approval)
	require.Equal(t, []string{"Kustomization/" + p.Name + "/old", "Kustomization/" + p.Name + "/older"}, b.Status.Upgrade.Prunes)
	require.Regexp(t, `- tag: v2 \+ tag: v3 .* create Kustomization/new prune Kustomization/old .*prune ConfigMap/old .*prune Kustomization/older prune ConfigMap/older .*`+b.Status.Upgrade.Approval, p.plan(1, "base"))
	require.Empty(t, writes())

	var crash sync.Once
	crashed := make(chan struct{})
	p.Link.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		backend.ServeHTTP(w, r)
		if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/gitrepositories/main") {
			crash.Do(func() { f.Operator.Kill(); close(crashed) })
		}
	})
	p.Hub.Update(b, func() { b.Spec.ApprovedUpgrade = b.Status.Upgrade.Approval })
	<-crashed
	require.Regexp(t, `"applied":.*"v2".*"target":.*"v3"`, p.marker(b).Data["state"])
	p.Spoke.MustKubectl("-n", p.Name, "wait", "gitrepository/main", "--for=jsonpath={.status.artifact.revision}=v3@sha1:"+p.Repo.Tip(), "--timeout=90s")

	// An upgrade that has begun does not need its approval again.
	p.Hub.Update(b, func() { b.Spec.ApprovedUpgrade = "" })
	p.Hub.MustKubectl("delete", "lease", "--all", "-n", fleet.HubNamespace)
	writes = p.recordWrites()
	f.Start()
	require.Contains(t, p.Hub.WaitFor(b, "Ready", "True"), "main@v3")
	p.requireConfigMaps("base=2 moved=2 new=2")
	require.Regexp(t, `(?s)PATCH \S*/new.*DELETE \S*/old\n.*DELETE \S*/older\n`, strings.Join(writes(), "\n"))
	require.NotContains(t, p.marker(b).Data["state"], "target")

	marker := p.marker(b)
	for _, state := range []string{`{"version": 2}`, "{"} {
		p.Spoke.Update(marker, func() { marker.Data["state"] = state })
		p.Hub.Update(b, func() { b.Spec.Kustomizations, b.Spec.ApprovedUpgrade = p.layers("base"), state })
		p.Hub.WaitFor(b, "Stalled", "True/MarkerUnreadable")
	}
	// Without a marker, the hub cannot tell that anyone has approved the prune, so it asks for approval.
	p.Spoke.Delete(marker)
	p.Hub.WaitFor(b, "Stalled", "True/ApprovalRequired")
	p.requireConfigMaps("base=2 moved=2 new=2")
}

func TestARotatedSecretRollsOnlyItsUsers(t *testing.T) {
	p := newBlueprintFixture(t, fleet.For(t))
	p.Spoke.RunFluxControllers()
	const first, second = "correct-horse-battery", "second-staple-value"
	workload := func(kind, name, pod string) string {
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {selector: {matchLabels: {a: %[2]s}}, template: {metadata: {labels: {a: %[2]s}}, spec: {%s}}}}`, kind, name, pod)
	}
	const plain = "containers: [{name: a, image: a}]"
	p.commitFolders("", map[string][]string{"apps": {
		workload("Deployment", "env-from", "containers: [{name: a, image: a, envFrom: [{secretRef: {name: db}}]}]"),
		workload("Deployment", "init", plain+", initContainers: [{name: b, image: a, env: [{name: A, valueFrom: {secretKeyRef: {name: db, key: password}}}]}]"),
		workload("StatefulSet", "volume", plain+", volumes: [{name: a, secret: {secretName: db}}]"),
		workload("DaemonSet", "projected", plain+", volumes: [{name: a, projected: {sources: [{secret: {name: db}}]}}]"),
		workload("Deployment", "bystander", "containers: [{name: a, image: a, envFrom: [{secretRef: {name: inherited}}, {configMapRef: {name: db}}]}]"),
		"{apiVersion: v1, kind: Secret, metadata: {name: inherited}}",
	}})
	generations := func() string {
		return strings.TrimSpace(p.Spoke.MustKubectl("-n", p.Name, "get", "deployments,statefulsets,daemonsets", "-o", "jsonpath={range .items[*]}{.metadata.name}={.metadata.generation} {end}"))
	}
	placed := func(namespace, name string) *corev1.Secret {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
		p.Spoke.Get(secret)
		return secret
	}
	original := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.Name, Name: "database"}, Data: secretData("password", first, "spare", "unused")}
	b := p.blueprint("apps", "apps wait: false, interval: 1s")
	b.Spec.Secrets = []v1alpha1.PlacedSecret{
		{Name: "db", SecretRef: &v1alpha1.SecretReference{Name: "database"}, Namespaces: []v1alpha1.NamespaceName{"later", v1alpha1.NamespaceName(p.Name)}}, {Name: "pull"},
	}
	p.Hub.Create(original, b)
	require.Contains(t, p.Hub.WaitFor(b, "Ready", "False/SecretNotFound"), "/pull")
	p.Hub.MustKubectl("-n", p.Name, "create", "secret", "generic", "pull", "--from-literal=docker-username=robot", "--from-literal=docker-password="+first, "--from-literal=docker-server=r.example.com")
	p.waitForMessage(b, "namespace later")
	p.Spoke.Namespace("later", nil)
	p.Hub.WaitForReady(b)
	require.Equal(t, first, string(placed("later", "db").Data["password"]))
	require.Equal(t, corev1.SecretTypeDockerConfigJson, placed(p.Name, "pull").Type)
	require.Contains(t, string(placed(p.Name, "pull").Data[".dockerconfigjson"]), `{"auths":{"r.example.com":{"auth":"cm9ib3Q6`)

	// A copy on the spoke that is deleted, or made immutable, keeps the same content, so no workload is restarted.
	p.Spoke.Delete(placed(p.Name, "db"))
	p.Spoke.MustKubectl("-n", p.Name, "wait", "--for=create", "secret/db", "--timeout=90s")
	p.Spoke.MustKubectl("-n", p.Name, "patch", "secret/db", "-p", `{"immutable": true}`)
	p.RequestReconcile(b)
	require.Equal(t, "bystander=1 env-from=1 init=1 volume=1 projected=1", generations())

	// Fail the first attempt to restart one workload, after the Secret has been written. The hub must retry the restart.
	var refused atomic.Bool
	p.Link.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, "/init") && refused.CompareAndSwap(false, true) {
			http.Error(w, "busy", http.StatusServiceUnavailable)
		} else {
			backend.ServeHTTP(w, r)
		}
	})
	p.Hub.Update(b, func() { b.Spec.Suspend = true })
	p.Hub.WaitFor(b, "Ready", "False/Suspended")
	p.Hub.Update(original, func() { original.Data = secretData("password", second) })
	plan := p.plan(1, "apps")
	require.Regexp(t, `replace Secret/db .*update Secret/later/db /data/password, /data/spare \(values are hidden\)`, plan)
	p.Hub.Update(b, func() { b.Spec.Suspend = false })
	p.Hub.WaitForReady(b)
	const rolled = "bystander=1 env-from=2 init=2 volume=2 projected=2"
	require.Equal(t, rolled, generations())
	require.Equal(t, secretData("password", second), placed(p.Name, "db").Data)
	require.Equal(t, secretData("password", second), placed("later", "db").Data)
	require.True(t, refused.Load())
	require.NotContains(t, p.Hub.MustKubectl("-n", p.Name, "get", "events", "-o", "yaml"), "ApplyFailed", "a passing error is tolerated")

	p.Hub.MustKubectl("-n", p.Name, "delete", "secret", "pull")
	p.Hub.MustKubectl("-n", p.Name, "create", "secret", "generic", "pull", "--from-literal=token="+second)
	p.Hub.Update(b, func() { b.Spec.Secrets[0].Namespaces = nil })
	p.Hub.WaitForReady(b)
	require.Equal(t, corev1.SecretTypeOpaque, placed(p.Name, "pull").Type)
	require.Empty(t, p.Spoke.MustKubectl("-n", "later", "get", "secrets", "-o", "name"))
	places := map[string]string{
		"the hub": p.Hub.MustKubectl("-n", p.Name, "get", "blueprints,events", "-o", "yaml"), "the log": p.Operator.Log(), "the plan": plan,
		"the marker": p.marker(b).Data["state"], "the workloads": p.Spoke.MustKubectl("-n", p.Name, "get", "deployments,kustomizations", "-o", "yaml"),
	}
	for _, value := range []string{first, second} {
		requireNoTrace(t, value, places)
	}

	p.Hub.Update(b, func() {
		b.Spec.Secrets = []v1alpha1.PlacedSecret{{Name: "inherited", SecretRef: &v1alpha1.SecretReference{Name: "pull"}}}
	})
	require.Contains(t, p.Hub.WaitFor(b, "Stalled", "True/OwnershipConflict"), "is applied by the Kustomization")
	p.Hub.Update(b, func() { b.Spec.Secrets = nil })
	p.Hub.WaitForReady(b)
	require.Equal(t, "inherited main-credentials", p.names("secrets"))
	require.Equal(t, rolled, generations(), "Flux has applied them again meanwhile")
}

func TestTwoBlueprintsOnOneSpokeNeverTouchEachOthersObjects(t *testing.T) {
	p := newBlueprintFixture(t, fleet.For(t))
	p.Spoke.RunFluxControllers()
	p.commitConfigMaps("", "1", "one", "two")
	one, two := p.blueprint("one", "one"), p.blueprint("two", "two", "one")
	one.Spec.Namespace, two.Spec.Namespace = "shared", "shared"
	writes := p.recordWrites()
	p.Hub.Create(one)
	require.Contains(t, p.Hub.WaitFor(one, "Stalled", "True/InvalidDeclaration"), "remove spec.namespace")
	p.Hub.Update(one, func() { one.Spec.ServiceAccountName = "" })
	p.Hub.WaitFor(one, "Stalled", "True/ProviderIdentityNotAllowed")
	p.Hub.Update(one, func() { one.Spec.Kustomizations = p.layers("one dependsOn: [one]") })
	p.Hub.WaitFor(one, "Stalled", "True/DependencyCycle")
	require.Empty(t, writes())
	p.Hub.Update(p.mirror.Cluster, func() { p.mirror.Cluster.Spec.Delivery.ProviderIdentityNamespaces = fleet.NamespacesNamed(p.Name) })
	p.Hub.Update(one, func() { one.Spec.Kustomizations = p.layers("one") })
	p.Hub.WaitForReady(one)

	writes()
	two.Spec.ServiceAccountName = ""
	p.Hub.Create(two)
	require.Contains(t, p.Hub.WaitFor(two, "Stalled", "True/OwnershipConflict"), "GitRepository/shared/main belongs to Blueprint/"+p.Name+"/one")
	p.Hub.Update(two, func() {
		two.Spec.Sources[0].Name, two.Spec.Kustomizations = "other", p.layers("two source: other", "one source: other")
	})
	require.Contains(t, p.Hub.WaitFor(two, "Stalled", "True/OwnershipConflict"), "Kustomization/shared/one belongs to")
	require.Empty(t, writes())
	p.Hub.Update(two, func() { two.Spec.Kustomizations = two.Spec.Kustomizations[:1] })
	p.Hub.WaitForReady(two)

	p.Hub.Delete(one)
	p.waitUntilGone("blueprint/one")
	p.requireConfigMaps("two=1")
	require.Equal(t, "two other other-credentials", p.Spoke.MustKubectl("-n", "shared", "get", "kustomizations,gitrepositories,secrets", "-o", "jsonpath={.items[*].metadata.name}"))
	phase := func(namespace string) string {
		return p.Spoke.MustKubectl("get", "namespace/"+namespace, "-o", "jsonpath={.status.phase}")
	}
	require.Equal(t, "Active", phase("shared"))

	// An orphaned Blueprint's objects stay, and another Blueprint may adopt them. A namespace is deleted only along with the sole
	// Blueprint that uses it, and never along with a layer.
	p.Hub.Update(two, func() { two.Spec.DeletionPolicy = v1alpha1.DeletionPolicyOrphan })
	p.Hub.Delete(two)
	p.waitUntilGone("blueprint/two")
	p.requireConfigMaps("two=1")
	p.commitFolders("", map[string][]string{"own": {"{apiVersion: v1, kind: Namespace, metadata: {name: alone}}"}})
	heir, alone := p.blueprint("heir", "two source: other"), p.blueprint("alone", "one", `own dependsOn: [one], targetNamespace: ""`)
	heir.Spec.Sources[0].Name, heir.Spec.Namespace, heir.Spec.ServiceAccountName, alone.Spec.Namespace, alone.Spec.ServiceAccountName = "other", "shared", "", "alone", ""
	host := p.blueprint("host", "three")
	host.Spec.Namespace, host.Spec.ServiceAccountName = "hosting", ""
	p.commitConfigMaps("", "1", "three")
	p.Hub.Create(heir, alone, host)
	p.Hub.WaitForReady(heir, alone, host)
	p.Spoke.MustKubectl("-n", "hosting", "create", "role", "by-hand", "--verb=get", "--resource=pods")
	writes()
	p.Hub.Delete(heir, alone, host)
	p.waitUntilGone("blueprint/heir", "blueprint/alone", "blueprint/host")
	p.requireConfigMaps("")
	require.Equal(t, "Active Active Terminating", phase("shared")+" "+phase("hosting")+" "+phase("alone"))
	require.Contains(t, writes(), " DELETE /api/v1/namespaces/alone")
}

func TestAFailedLayerIsTriedAgainWhenItsDependencyRecovers(t *testing.T) {
	p := newBlueprintFixture(t, fleet.For(t))
	p.Spoke.RunFluxControllers()
	p.commitConfigMaps("", "1", "network", "dns")
	p.Spoke.MustKubectl("-n", p.Name, "create", "configmap", "facts")
	b := p.blueprint("base", "network substituteFrom: [{kind: ConfigMap, name: facts}]", "dns interval: 1s, dependsOn: [network], targetNamespace: late")
	p.Hub.Create(b)
	p.waitForMessage(b, `namespaces "late" not found`)
	require.Equal(t, "30s", p.Spoke.MustKubectl("-n", p.Name, "get", "kustomization/dns", "-o", "jsonpath={.spec.retryInterval}"), "a cause lasts until it is seen, whatever the interval")

	p.Spoke.MustKubectl("-n", p.Name, "delete", "configmap", "facts")
	p.Spoke.MustKubectl("-n", p.Name, "annotate", "--overwrite", "kustomization/network", "reconcile.fluxcd.io/requestedAt=now")
	p.Hub.WaitUntil(b, func() bool { return layerStates(b) == "network=Failed dns=Waiting" })
	p.Spoke.MustKubectl("-n", p.Name, "wait", "kustomization/dns", `--for=jsonpath={.status.conditions[?(@.type=="Ready")].reason}=DependencyNotReady`, "--timeout=90s")

	// No revision or spec changes here, so Flux alone would retry dns only after an hour.
	p.Spoke.Namespace("late", nil)
	p.Spoke.MustKubectl("-n", p.Name, "create", "configmap", "facts")
	p.Hub.WaitFor(b, "Ready", "True")
	p.Spoke.MustKubectl("-n", "late", "get", "configmap/dns")
}

func TestALastingErrorShowsAtOnceAndASilentLayerAtTheDeadline(t *testing.T) {
	p := newBlueprintFixture(t, fleet.For(t))
	// Install Flux's CRDs without kustomize-controller, so that no Kustomization ever gets a status.
	p.Spoke.RunSourceController()
	p.Spoke.InstallFluxKinds("kustomize-controller")
	p.commitConfigMaps("", "1", "one")
	b := p.blueprint("base", "one")
	b.Spec.ServiceAccountName = "weak"
	p.Hub.Create(b)
	p.Hub.WaitFor(b, "Ready", "False/ServiceAccountNotFound")
	p.Spoke.MustKubectl("-n", p.Name, "create", "serviceaccount", "weak")
	require.Contains(t, p.Hub.WaitFor(b, "Ready", "False/ApplyFailed"), `weak" cannot list`)
	p.Hub.Update(b, func() { b.Spec.ServiceAccountName = "deployer" })
	require.Contains(t, p.Hub.WaitFor(b, "Ready", "False/DeadlineExceeded"), "layer one, after the 30s")

	p.Spoke.MustKubectl("-n", p.Name, "delete", "serviceaccount", "deployer")
	p.Hub.Delete(b)
	p.Hub.WaitFor(b, "Stalled", "True/DeletionSAMissing")
	p.Hub.Update(b, func() { b.Spec.DeletionPolicy = v1alpha1.DeletionPolicyOrphan })
	p.waitUntilGone("blueprint/base")
	require.Equal(t, "one", p.names("kustomizations"))
}

func TestABlueprintWithASelectorGoesUpAndDownInTurns(t *testing.T) {
	p := newBlueprintFixture(t, fleet.For(t))
	west, m := p.NewSpoke(), p.NewMirror()
	west.Namespace(p.Name, nil)
	addDeployer(west, p.Name)
	m.UseKubeconfig(west.Kubeconfig())
	m.Kubeconfig.Name, m.Cluster.Name, m.Cluster.Labels = p.Name+"-west", p.Name+"-west", map[string]string{"test": p.Name}
	m.Cluster.Spec.KubeConfig.SecretRef.Name, m.Cluster.Spec.Delivery.AllowedNamespaces = v1alpha1.ObjectName(m.Kubeconfig.Name), fleet.NamespacesNamed(p.Name)
	p.Hub.Create(m.Kubeconfig, m.Cluster)
	p.Hub.Update(p.mirror.Cluster, func() { p.mirror.Cluster.Labels = m.Cluster.Labels })
	p.Hub.WaitForReady(p.mirror.Cluster, m.Cluster)
	p.Spoke.RunFluxControllers()
	west.RunFluxControllers()
	have := func(configMaps ...string) {
		t.Helper()
		got := []string{configMapsIn(p.Spoke, p.Name), configMapsIn(west, p.Name)}
		require.Equal(t, configMaps, got)
	}
	p.commitConfigMaps("v1", "1", "base", "old")
	p.commitFolders("v2", map[string][]string{"base": {cm("not a name", "2")}})
	p.commitConfigMaps("v3", "3", "base", "backup")
	b := p.blueprint("fleet", "base", "old")
	b.Spec.ClusterProviderRef, b.Spec.ClusterSelector, b.Spec.MaxConcurrent = nil, &metav1.LabelSelector{MatchLabels: m.Cluster.Labels}, new(intstr.FromInt32(1))
	b.Spec.Sources[0].Ref, b.Spec.Sources[0].Interval = v1alpha1.SourceRef{Tag: "v1"}, ""
	p.Hub.Create(b)
	require.Equal(t, "2 of 2 clusters ready", p.Hub.WaitFor(b, "Ready", "True"))

	p.Hub.Update(b, func() { b.Spec.Sources[0].Ref.Tag = "v2" })
	require.Contains(t, p.Hub.WaitFor(b, "Ready", "False/RolloutHalted"), "cluster "+p.Name+": layer base")
	require.Equal(t, "v1", west.MustKubectl("-n", p.Name, "get", "gitrepository/main", "-o", "jsonpath={.spec.ref.tag}"))
	p.Hub.Update(b, func() { b.Spec.Sources[0].Ref.Tag, b.Spec.Kustomizations = "v3", p.layers("base") })
	p.waitForMessage(b, "spec.approvedUpgrade")
	p.Hub.Update(b, func() { b.Spec.ApprovedUpgrade = b.Status.Upgrade.Approval })
	p.Hub.WaitForReady(b)
	have("base=3", "base=3")
	require.Contains(t, strings.Join(strings.Fields(p.MustTideway("status", "-n", p.Name)), " "), p.Name+"/fleet Healthy main@v3 "+p.Name+", "+p.Name+"-west")

	p.Hub.Update(b, func() { b.Spec.Kustomizations = p.layers("base", "backup destroyOnly: true, path: absent") })
	p.Hub.Delete(b)
	require.Contains(t, p.waitForMessage(b, "halted"), "path not found")
	have("base=3", "base=3")
	require.Empty(t, west.MustKubectl("-n", p.Name, "get", "kustomization/backup", "--ignore-not-found"))

	// A cluster that stops matching the selector keeps what was installed on it.
	p.Hub.Update(m.Cluster, func() { m.Cluster.Labels = nil })
	p.Hub.Update(b, func() { b.Spec.Kustomizations[1].Path = "backup" })
	p.waitUntilGone("blueprint/fleet")
	have("", "base=3")
}

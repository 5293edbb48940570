package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

func TestEachDenialStopsAReleaseAndNamesItsFix(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	cluster := d.mirror.Cluster
	d.Hub.Update(cluster, func() {
		cluster.Labels, cluster.Spec.Delivery = map[string]string{"test": d.Name}, v1alpha1.Delivery{ProviderIdentityNamespaces: fleet.NamespacesNamed(d.Name)}
	})
	r, never := d.release("denied", cm("a", "1")), d.release("never", cm("b", "1"))
	r.Spec.ServiceAccountName, r.Spec.Interval = "", aSecond()
	d.Hub.Create(r)
	require.Contains(t, d.Hub.WaitFor(r, "Stalled", "True/NamespaceNotAuthorized"), "spec.delivery.allowedNamespaces", "the right to mirror is none to write")
	// Create this release only now, when the hub is known to have seen that the permission is gone.
	d.Hub.Create(never)
	d.Hub.WaitFor(never, "Stalled", "True")
	d.Hub.Delete(never)
	d.waitUntilGone("modulerelease/never")

	d.Hub.Update(cluster, func() { cluster.Spec.Delivery = v1alpha1.Delivery{} })
	policy := &v1alpha1.ClusterPolicy{ObjectMeta: metav1.ObjectMeta{Name: d.Name}, Spec: v1alpha1.ClusterPolicySpec{
		ClusterSelector: metav1.LabelSelector{MatchLabels: cluster.Labels}, Delivery: v1alpha1.Delivery{AllowedNamespaces: fleet.NamespacesNamed(d.Name)},
	}}
	d.Hub.Create(policy)
	require.Contains(t, d.Hub.WaitFor(r, "Stalled", "True/ProviderIdentityNotAllowed"), "spec.serviceAccountName")

	// The ServiceAccount does not exist, but impersonating it would work, and its RoleBinding would allow writes. The hub must
	// still refuse.
	d.Spoke.MustKubectl("-n", d.Name, "create", "rolebinding", "ghost", "--clusterrole=cluster-admin", "--serviceaccount="+d.Name+":ghost")
	d.Hub.Update(r, func() { r.Spec.ServiceAccountName = "ghost" })
	d.Hub.WaitFor(r, "Ready", "False/ServiceAccountNotFound")
	d.Hub.Update(r, func() { r.Spec.ServiceAccountName, r.Spec.TargetNamespace = "deployer", "default" })
	require.Contains(t, d.Hub.WaitFor(r, "Ready", "False/ApplyFailed"), `"system:serviceaccount:`+d.Name+`:deployer" cannot get`)
	d.requireConfigMaps("")

	d.Hub.Update(policy, func() { policy.Spec.Delivery.ProviderIdentityNamespaces = fleet.NamespacesNamed(d.Name) })
	d.Hub.Update(r, func() {
		r.Spec.ServiceAccountName, r.Spec.TargetNamespace, r.Spec.DriftPolicy = "", "", v1alpha1.DriftPolicyCorrect
	})
	d.Hub.WaitForReady(r)
	d.requireConfigMaps("a=1")

	// Withdrawing the permission stops a running release, and also blocks the release's deletion.
	d.Hub.Update(policy, func() { policy.Spec.Suspend = true })
	d.Hub.WaitFor(r, "Stalled", "True/NamespaceNotAuthorized")
	setValue(d.Spoke, d.ConfigMap("a", ""), "by-hand")
	d.Hub.Delete(r)
	d.Hub.WaitUntil(r, func() bool { return strings.Contains(conditionMessage(r, "Stalled"), "Orphan") })
	d.Hub.Update(r, func() { r.Spec.DeletionPolicy = v1alpha1.DeletionPolicyOrphan })
	d.waitUntilGone("modulerelease/denied")
	d.requireConfigMaps("a=by-hand")
}

func TestADeletionNeverFallsBackToStrongerRights(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	cluster := d.mirror.Cluster
	d.Hub.Update(cluster, func() { cluster.Spec.Delivery.ProviderIdentityNamespaces = fleet.NamespacesNamed(d.Name) })
	back, orphaned, unreached := d.install(d.release("back", cm("a", "1"))), d.install(d.release("orphaned", cm("b", "1"))), d.install(d.release("unreached", cm("c", "1")))
	d.Spoke.MustKubectl("-n", d.Name, "delete", "serviceaccount", "deployer")
	d.Hub.Delete(back, orphaned)
	require.Regexp(t, "create it again, or set spec.deletionPolicy to Orphan", d.Hub.WaitFor(back, "Stalled", "True/DeletionSAMissing"))
	d.Hub.WaitFor(orphaned, "Stalled", "True/DeletionSAMissing")
	d.requireConfigMaps("a=1 b=1 c=1")

	d.Hub.Update(orphaned, func() { orphaned.Spec.DeletionPolicy = v1alpha1.DeletionPolicyOrphan })
	d.waitUntilGone("modulerelease/orphaned")
	d.Spoke.MustKubectl("-n", d.Name, "create", "serviceaccount", "deployer")
	d.waitUntilGone("modulerelease/back")
	d.requireConfigMaps("b=1 c=1")

	d.Link.Cut()
	d.Hub.Delete(unreached)
	require.Contains(t, d.Hub.WaitFor(unreached, "Ready", "False/ClusterNotReady"), "Orphan")
	d.Link.Restore()
	d.waitUntilGone("modulerelease/unreached")
	d.requireConfigMaps("b=1")
}

func TestJoinAndTheAgentGiveJustTheRightsToDeliver(t *testing.T) {
	f := fleet.Alone(t)
	values, bind := f.IngressValues()
	f.Upgrade(values + "\ndelivery: {defaultServiceAccount: deployer}")
	f.Start(bind)
	f.UsePrivateSpoke()
	d := deliveryFixture{Fleet: f, t: t, registry: fleet.NewRegistry(t, false)}
	d.push("echo", "1.0.0", echoModule)
	addDeployer(f.Spoke, f.Name)

	f.MustTideway(joinArgs(t, f)...)
	f.Hub.MustKubectl("patch", "clusterprovider", f.Name, "--type=merge", "-p", `{"spec": {"delivery": {"allowedNamespaces": {"selector": {}}}}}`)
	joined := d.release("joined", cm("joined", "1"))
	joined.Spec.ServiceAccountName, joined.Spec.Interval = "", aSecond()
	f.Hub.Create(joined)
	require.Contains(t, f.Hub.WaitFor(joined, "Ready", "False/ApplyFailed"), "--deliver "+f.Name)
	require.Contains(t, f.MustTideway(joinArgs(t, f, "--deliver", f.Name)...), "deliver as the ServiceAccounts in "+f.Name)
	f.Hub.WaitForReady(joined)

	proxy := fleet.NewProxy(t)
	f.Spoke.InstallAgent(invite(t, f, f.Name+"-agent", "--approve", "--deliver", f.Name), proxy)
	f.Spoke.StartAgent()
	dialled := d.release("dialled", cm("dialled", "1"))
	dialled.Spec.ClusterProviderRef.Name += "-agent"
	d.install(dialled)
	d.requireConfigMaps("dialled=1 joined=1")
	require.Contains(t, runWithStatus(t, f, 2, "plan", "dialled", "-n", f.Name), "--spoke-context")
	require.Contains(t, f.MustTideway("plan", "dialled", "-n", f.Name, "--spoke-kubeconfig", f.Spoke.KubeconfigPath), "Nothing would change")

	for _, account := range []string{"tideway-" + f.Name, "tideway-agent"} {
		for _, question := range []string{"create configmaps -n " + f.Name, "impersonate serviceaccounts -n kube-system", "impersonate users"} {
			require.False(t, can(t, f.Spoke, "system:serviceaccount:tideway-system:"+account, question), question)
		}
	}
	// Delete the RoleBinding, as deleting its namespace would.
	f.Spoke.MustKubectl("-n", f.Name, "delete", "rolebinding", "tideway-"+f.Name+":deliver")
	f.Hub.Delete(joined, dialled)
	require.Regexp(t, "--deliver "+f.Name+".*Orphan", f.Hub.WaitFor(joined, "Stalled", "True/DeletionSAMissing"))
	f.MustTideway(joinArgs(t, f, "--deliver", f.Name)...)
	d.waitUntilGone("modulerelease/joined", "modulerelease/dialled")
	d.requireConfigMaps("")
}

func TestOneTenantsCredentialOrModuleNeverServesAnother(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	d.registry = fleet.NewRegistry(t, true)
	digest, other, cluster := d.push("echo", "1.0.0", echoModule), d.Name+"-rival", d.mirror.Cluster
	d.Hub.Namespace(other, nil)
	d.Hub.Update(cluster, func() { cluster.Spec.Delivery.AllowedNamespaces = fleet.NamespacesNamed(d.Name, other) })
	r := d.release("private", cm("a", "1"))
	r.Spec.Module.SecretRef, r.Spec.TargetNamespace = &v1alpha1.SecretReference{Name: "registry"}, v1alpha1.NamespaceName(d.Name)
	theirs, careless := r.DeepCopy(), r.DeepCopy()
	d.Hub.Create(r)
	d.Hub.WaitFor(r, "Ready", "False/SecretNotFound")
	d.Hub.MustKubectl("-n", d.Name, "create", "secret", "docker-registry", "registry", "--docker-server="+d.registry.Host, "--docker-username=robot", "--docker-password="+d.registry.Password)
	d.Hub.WaitForReady(r)

	// These two releases ask for the same module without valid credentials, and one even knows its digest. Neither may get the
	// cached copy.
	theirs.Namespace, theirs.Spec.Module.Digest = other, digest
	careless.Name, careless.Spec.ReleaseName, careless.Spec.Module.SecretRef = "careless", "private", nil
	d.Hub.MustKubectl("-n", other, "create", "secret", "generic", "registry", "--from-literal=username=robot", "--from-literal=password=guess")
	d.Hub.Create(theirs, careless)
	for _, denied := range []*v1alpha1.ModuleRelease{theirs, careless} {
		require.Contains(t, d.Hub.WaitFor(denied, "Ready", "False/FetchFailed"), "denies access")
	}
}

func TestWhatARegistrySendsIsChecked(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	other := d.push("echo", "1.1.0", echoModule.With(fleet.Files{"NOTES": "another"}))
	layer, swapped := echoModule.With(fleet.Files{"NOTES": "a"}).Tarball(), echoModule.With(fleet.Files{"NOTES": "b"}).Tarball()
	for tag, configType := range map[string]string{"swapped": fleet.ModuleConfig, "image": "application/vnd.oci.image.config.v1+json"} {
		_, err := d.registry.Push(t.Context(), "echo", tag, configType, fleet.Layer{Type: fleet.ModuleContent, Content: layer})
		require.NoError(t, err)
	}
	require.NoError(t, os.WriteFile(d.registry.BlobPath(layer), swapped, 0o600))

	r := d.release("checked", cm("a", "1"))
	good := r.Spec.Module
	r.Spec.Suspend = true
	d.Hub.Create(r)
	d.Hub.WaitFor(r, "Ready", "False/Suspended")
	for _, c := range []struct {
		change        func(*v1alpha1.ModuleReference)
		reason, cause string
	}{
		{func(m *v1alpha1.ModuleReference) { m.Version, m.Digest = "1.0.0", other }, "DigestMismatch", "not that in module.digest"},
		{func(m *v1alpha1.ModuleReference) { m.Version = "swapped" }, "DigestMismatch", "has another digest"},
		{func(m *v1alpha1.ModuleReference) { m.Version = "image" }, "InvalidModule", "is no module"},
		{func(m *v1alpha1.ModuleReference) { m.URL += "-typo" }, "VersionNotFound", "does not have"},
		{func(m *v1alpha1.ModuleReference) { m.Insecure = false }, "FetchFailed", "plain HTTP"},
	} {
		d.Hub.Update(r, func() { r.Spec.Suspend, r.Spec.Module = false, good; c.change(&r.Spec.Module) })
		require.Contains(t, d.Hub.WaitFor(r, "Ready", "False/"+c.reason), c.cause)
	}
	d.requireConfigMaps("")
	d.Hub.Update(r, func() { r.Spec.Module.Insecure, r.Spec.Module.Digest = true, other })
	d.Hub.WaitForReady(r)
	require.Equal(t, other, r.Status.LastAppliedDigest)
}

func TestValuesAreMergedInOrderAndNoSecretOneIsShown(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	const password, next = "correct-horse-battery", "second-staple-value"
	d.push("secretive", "1.0.0", fleet.Files{"cue.mod/module.cue": `module: "example.com/secretive"`, "timoni.cue": `package main
import "strings"
values: {a: string, b: string, c: string, db: password: strings.MinRunes(8), use: *"data" | "label" | "constraint"}
timoni: apply: all: [
	{apiVersion: "v1", kind: "ConfigMap", metadata: name: "merged", data: value: values.a + values.b + values.c},
	{apiVersion: "v1", kind: "ConfigMap", metadata: name: "login", data: url: "db://\(values.db.password)"
	if values.use == "label" {metadata: labels: leak: strings.ToUpper(values.db.password) + "!"}
	if values.use == "constraint" {data: leak: strings.ToUpper(values.db.password) & strings.MaxRunes(3)}},
]`})
	stored := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: d.Name, Name: "values"}, Data: secretData("values.yaml", "b: S\nc: S", "password", "hunter2")}
	r := d.release("values")
	r.Spec.Module.URL, r.Spec.Values, r.Spec.Interval = d.registry.URL("secretive"), valuesOf(t, "c: v"), aSecond()
	r.Spec.ValuesFrom = []v1alpha1.ValuesReference{
		{Kind: "ConfigMap", Name: "values", ValuesKey: "value"},
		{Kind: "ConfigMap", Name: "absent", Optional: true},
		{Kind: "Secret", Name: "values"},
		{Kind: "Secret", Name: "values", ValuesKey: "password", TargetPath: "db.password"},
	}
	d.Hub.Create(d.ConfigMap("values", "{a: m, b: m, c: m}"), r)
	d.Hub.WaitFor(r, "Ready", "False/ValuesNotFound")
	d.Hub.Create(stored)
	require.Contains(t, d.Hub.WaitFor(r, "Stalled", "True/InvalidValues"), `values.db.password: invalid value "(hidden)" (does not satisfy strings.MinRunes(8))`)
	d.Hub.Update(stored, func() { stored.Data["password"] = []byte(password) })
	d.Hub.WaitForReady(r)
	d.requireConfigMaps("login= merged=mSv")

	for use, reason := range map[string]string{"label": "ApplyFailed", "constraint": "RenderFailed"} {
		d.Hub.Update(r, func() { r.Spec.Values = valuesOf(t, "use: "+use) })
		require.Contains(t, d.Hub.WaitFor(r, "Ready", "False/"+reason), "(hidden)")
	}
	d.Hub.Update(r, func() { r.Spec.Values, r.Spec.Suspend = nil, true })
	d.Hub.WaitFor(r, "Ready", "False/Suspended")
	d.Hub.Update(stored, func() { stored.Data["password"] = []byte(next) })
	plan := runWithStatus(t, d.Fleet, 1, "plan", "values", "-n", d.Name)
	require.Contains(t, plan, "/data/url")

	// The cluster still holds the secret value, so a plan must hide it even when the new values hold no secret.
	from := r.DeepCopy().Spec.ValuesFrom
	d.Hub.Update(r, func() {
		r.Spec.ValuesFrom, r.Spec.Values = nil, valuesOf(t, "{a: a, b: b, c: c, db: {password: in-the-clear}}")
	})
	plan += runWithStatus(t, d.Fleet, 1, "plan", "values", "-n", d.Name)
	d.Hub.Update(r, func() { r.Spec.ValuesFrom, r.Spec.Values = from, nil })

	d.Hub.Update(stored, func() { stored.Data["values.yaml"] = []byte("{" + password + ": 1, " + password + ": 2}") })
	d.Hub.Update(r, func() { r.Spec.Suspend = false })
	require.Contains(t, d.Hub.WaitFor(r, "Stalled", "True/InvalidValues"), "values.yaml in Secret")
	places := map[string]string{
		"the hub": d.Hub.MustKubectl("-n", d.Name, "get", "modulereleases,events", "-o", "yaml"), "the log": d.Operator.Log(), "the plan": plan,
		"the inventory": d.inventory(r),
	}
	for _, value := range []string{password, strings.ToUpper(password), next} {
		requireNoTrace(t, value, places)
	}
}

func TestADeletionThatIsHeldUpDoesNotShowANameFromASecret(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	const name = "named-in-a-secret"
	d.push("named", "1.0.0", fleet.Files{"cue.mod/module.cue": `module: "example.com/named"`, "timoni.cue": `package main
values: name: string
timoni: apply: all: [{apiVersion: "v1", kind: "ConfigMap", metadata: {name: values.name, finalizers: ["example.com/hold"]}}]`})
	r := d.release("held")
	r.Spec.Module.URL, r.Spec.Timeout = d.registry.URL("named"), aSecond()
	r.Spec.ValuesFrom = []v1alpha1.ValuesReference{{Kind: "Secret", Name: "values"}}
	d.Hub.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: d.Name, Name: "values"}, Data: secretData("values.yaml", "name: "+name)})
	d.Hub.Delete(d.install(r))
	require.Contains(t, d.Hub.WaitFor(r, "Ready", "False/PruneFailed"), "/(hidden) is still there after 1s, with the finalizers [example.com/hold]")
	d.Hub.MustKubectl("-n", d.Name, "delete", "secret/values")
	d.Hub.WaitUntil(r, func() bool { return strings.Contains(conditionMessage(r, "Ready"), "an object is not gone yet") })
	d.Spoke.MustKubectl("-n", d.Name, "patch", "configmap/"+name, "-p", `{"metadata": {"finalizers": null}}`)
	d.waitUntilGone("modulerelease/held")
}

func TestARunawayModuleFailsAloneAndOneFromACUERegistryHasItsDependencies(t *testing.T) {
	f := fleet.Alone(t)
	registry := fleet.NewRegistry(t, true)
	f.Start("--render-memory=128Mi", "--cue-registry="+registry.Host+"+insecure")
	d := newDeliveryFixture(t, f)
	objects, _ := configMaps(f, 1)
	d.mirror.Rule.Spec.Rules[0].Resources = []string{"configmaps"}
	d.Hub.Create(d.mirror.Credentials, d.mirror.Git, d.mirror.Rule, d.mirror.Target)
	d.push("runaway", "1.0.0", echoModule.With(fleet.Files{"more.cue": memoryHungryCUE}))
	greedy := d.release("greedy", cm("greedy", "1"))
	greedy.Spec.Module.URL = d.registry.URL("runaway")
	d.Hub.Create(greedy)
	require.Contains(t, d.Hub.WaitFor(greedy, "Stalled", "True/LimitExceeded"), "128 MiB")
	editAndWaitForCommit(f, objects[0])

	moduleFile := func(path, dependency string) string {
		text := fmt.Sprintf("module: %q\nlanguage: version: \"v0.17.0\"\n", path)
		if dependency != "" {
			text += fmt.Sprintf("deps: \"example.com/%s@v0\": v: \"v0.1.0\"\n", dependency)
		}
		return text
	}
	app := func(major string) fleet.Files {
		return fleet.Files{"cue.mod/module.cue": moduleFile("example.com/app@"+major, "shapes"), "timoni.cue": `package main
import "example.com/shapes@v0"
_version: string @tag(v, var=moduleVersion)
_kube:    string @tag(k, var=kubeVersion)
timoni: apply: all: [shapes.#Map & {data: value: "\(_version)/\(_kube)"}]`}
	}
	for name, files := range map[string]fleet.Files{
		"example.com/words@v0.1.0": {
			"cue.mod/module.cue": moduleFile("example.com/words@v0", ""), "name.txt": "from-cue",
			"words.cue": "@extern(embed)\npackage words\nname: string @embed(file=name.txt, type=text)",
		},
		"example.com/shapes@v0.1.0": {
			"cue.mod/module.cue": moduleFile("example.com/shapes@v0", "words"),
			"shapes.cue":         "package shapes\nimport \"example.com/words@v0\"\n#Map: {apiVersion: \"v1\", kind: \"ConfigMap\", metadata: name: words.name, data: {...}}",
		},
		"example.com/app@v1.2.0": app("v1"), "example.com/app@v2.0.0": app("v2"),
	} {
		require.NoError(t, registry.Publish(t.Context(), name, files))
	}
	d.Hub.MustKubectl("-n", d.Name, "create", "secret", "generic", "registry", "--from-literal=username=robot", "--from-literal=password="+registry.Password)
	r := d.release("app")
	r.Spec.Module = v1alpha1.ModuleReference{Path: "example.com/app@v1", SecretRef: &v1alpha1.SecretReference{Name: "registry"}}
	d.install(r)
	require.Contains(t, configMapsIn(d.Spoke, d.Name), "from-cue=1.2.0/1.36.3")
	require.Equal(t, 2, d.evaluations("render"), "what has met a limit is not tried again at once")
	d.Hub.Delete(r, greedy)
	d.waitUntilGone("modulerelease/app", "modulerelease/greedy")
}

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// commit commits files under dir, and returns the new revision as Flux writes it.
func (d deliveryFixture) commit(dir string, files fleet.Files) string {
	var pairs []string
	for name, content := range files {
		pairs = append(pairs, dir+"/"+name, content)
	}
	d.Repo.Commit(pairs...)
	return "main@sha1:" + d.Repo.Tip()
}

// fromSource returns a Release of a path in the Flux source "apps" of this kind. It does not create the Release.
func (d deliveryFixture) fromSource(name, kind, path string) *v1alpha1.Release {
	return &v1alpha1.Release{ObjectMeta: metav1.ObjectMeta{Namespace: d.Name, Name: name}, Spec: v1alpha1.ReleaseSpec{
		ClusterProviderRef: v1alpha1.ClusterProviderReference{Name: v1alpha1.ObjectName(d.Name)}, SourceRef: v1alpha1.SourceReference{Kind: kind, Name: "apps"},
		Path: path, ReleaseSettings: v1alpha1.ReleaseSettings{ServiceAccountName: "deployer"},
	}}
}

func TestAReleaseFollowsASourceOfFluxWhichComesLater(t *testing.T) {
	f := fleet.Fresh(t)
	f.Start()
	d := newDeliveryFixture(t, f)
	note := func(text string) fleet.Files {
		return fleet.Files{"values.cue": fmt.Sprintf("package main\nvalues: note: %q", text)}
	}
	d.commit("apps/map", configMapModule)
	r := d.fromSource("git", "GitRepository", "./apps/map")
	d.Hub.Create(r)
	d.Hub.WaitFor(r, "Ready", "False/FluxNotInstalled")
	d.Hub.RunSourceController()
	require.Contains(t, d.Hub.WaitFor(r, "Ready", "False/SourceNotReady"), "does not exist")

	d.push("map", "1.0.0", configMapModule)
	_, err := d.registry.Push(t.Context(), "plain", "latest", "application/vnd.cncf.flux.config.v1+json",
		fleet.Layer{Type: "application/vnd.cncf.flux.content.v1.tar+gzip", Content: configMapModule.Tarball()})
	require.NoError(t, err)
	d.Hub.MustKubectl("-n", d.Name, "create", "secret", "generic", "git", "--from-literal=username=flux", "--from-literal=password="+d.Repo.ReadOnlyPassword)
	d.Hub.Apply(fmt.Sprintf(`
{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: apps}, spec: {url: %q, ref: {branch: main}, secretRef: {name: git}, interval: 1s}}
---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: apps}, spec: {url: %q, insecure: true, interval: 1m}}`, d.Repo.URL, d.registry.URL("plain")), "-n", d.Name)
	packed := d.fromSource("oci", "OCIRepository", "")
	d.Hub.Create(packed)
	d.Hub.WaitForReady(r, packed)
	require.Equal(t, v1alpha1.ContentsModule, r.Status.Contents)
	d.Hub.Delete(packed)
	d.waitUntilGone("release/oci")
	revision := d.commit("apps/map", note("+2"))
	d.Hub.WaitUntil(r, func() bool { return r.Status.LastAppliedVersion == revision })
	d.requireConfigMaps("git=0.0.0-devel+2")

	checkout := d.Repo.Clone()
	require.NoError(t, os.WriteFile(filepath.Join(checkout, "apps", "map", "values.cue"), []byte(note("+3")["values.cue"]), 0o600))
	require.Contains(t, f.MustTideway("plan", "release/git", "-n", d.Name), "Nothing would change")
	require.Contains(t, runWithStatus(t, f, 1, "plan", "twr/git", "-n", d.Name, "--source", checkout), "devel+3")

	// From here on, the source holds a CUE package that declares other releases, instead of a module.
	module := fmt.Sprintf(`{url: %q, insecure: true}`, d.registry.URL("map"))
	declare := func(text string) {
		d.commit("fleet", fleet.Files{"fleet.cue": "package fleet\n" + strings.ReplaceAll(text, "MODULE", module)})
	}
	const one, many = `one: {kind: "ModuleRelease", metadata: name: "one", spec: {module: MODULE, interval: "60s"}}` + "\n",
		`many: {apiVersion: "tideway.dev/v1alpha1", kind: "BundleRelease", metadata: name: "many", spec: {clusterSelector: {}, modules: [{name: "bundled", module: MODULE}]}}` + "\n"
	declare(one + many)
	parent := d.fromSource("parent", "GitRepository", "fleet")
	parent.Spec.DependsOn = []v1alpha1.ReleaseReference{{Name: "git"}}
	d.Hub.Create(parent)
	d.Hub.WaitForReady(parent)
	require.Equal(t, []string{"BundleRelease/many", "ModuleRelease/one"}, parent.Status.Children)
	require.Equal(t, "parent", d.Hub.MustKubectl("-n", d.Name, "get", "bundlerelease/many", "-o", "jsonpath={.metadata.ownerReferences[0].name}"))
	d.requireConfigMaps("bundled=1.0.0 git=0.0.0-devel+2 one=1.0.0")

	require.Equal(t, d.Name, d.Hub.MustKubectl("-n", d.Name, "get", "bundlerelease/many", "-o", "jsonpath={.spec.allowedClusters[*]}"))
	checkout = d.Repo.Clone()
	require.NoError(t, os.WriteFile(filepath.Join(checkout, "fleet", "fleet.cue"), []byte("package fleet\n"+strings.ReplaceAll(one, "MODULE", module)), 0o600))
	require.Regexp(t, `prune +ConfigMap/\S+/bundled`, runWithStatus(t, f, 1, "plan", "twr/parent", "-n", d.Name, "--source", checkout))

	d.Hub.Create(d.release("foreign", cm("foreign", "1")))
	for text, cause := range map[string]string{
		`nothing: 1`: "declares no ModuleRelease",
		one + `one: spec: serviceAccountName: "admin"`:                 "another ServiceAccount",
		one + `one: metadata: namespace: "kube-system"`:                "the Release's own namespace",
		one + `one: spec: valuesFrom: [{kind: "Secret", name: "git"}]`: "add it to spec.allowedSecrets",
		one + `one: spec: clusterProviderRef: name: "west"`:            "add it to spec.allowedClusters",
		one + `one: spec: valeus: {}`:                                  `unknown field "spec.valeus"`,
		one + `one: spec: driftPolicy: "Never"`:                        "Unsupported value",
		strings.Replace(one, `"one"`, `"foreign"`, 1):                  "is not this Release's",
	} {
		declare(text)
		d.Hub.WaitUntil(parent, func() bool { return strings.Contains(conditionMessage(parent, "Stalled"), cause) })
	}
	d.waitForConfigMaps("bundled=1.0.0 foreign=1 git=0.0.0-devel+2 one=1.0.0")
	d.Hub.Update(parent, func() { parent.Spec.Path = "apps/map" })
	d.Hub.WaitFor(parent, "Stalled", "True/ContentsChanged")
	d.Hub.Update(parent, func() { parent.Spec.Path = "fleet" })
	declare(one)
	d.waitUntilGone("bundlerelease/many")

	// A declared release that is renamed, but has the same releaseName, keeps its objects.
	uid := d.Spoke.MustKubectl("-n", d.Name, "get", "configmap/one", "-o", "jsonpath={.metadata.uid}")
	declare(strings.Replace(one, `"one"`, `"two"`, 1) + `one: spec: releaseName: "one"`)
	d.waitUntilGone("modulerelease/one")
	require.Equal(t, uid, d.Spoke.MustKubectl("-n", d.Name, "get", "configmap/one", "-o", "jsonpath={.metadata.uid}"))

	for _, policy := range []v1alpha1.DeletionPolicy{v1alpha1.DeletionPolicyOrphan, v1alpha1.DeletionPolicyDelete} {
		d.Hub.Update(parent, func() { parent.Spec.DeletionPolicy = policy })
		d.Hub.MustKubectl("-n", d.Name, "wait", "modulerelease/two", "--for=jsonpath={.spec.deletionPolicy}="+string(policy), "--timeout=90s")
	}
	for _, suspend := range []bool{true, false, true} {
		d.Hub.Update(parent, func() { parent.Spec.Suspend = suspend })
		d.Hub.MustKubectl("-n", d.Name, "wait", "modulerelease/two", "--for=condition=Ready="+fmt.Sprint(!suspend), "--timeout=90s")
	}
	d.Hub.Delete(parent, r)
	d.Hub.Update(parent, func() { parent.Spec.Suspend = false })
	d.waitUntilGone("release/parent", "release/git", "modulerelease/two")
	d.requireConfigMaps("foreign=1")
}

func TestPlanShowsWhatWouldChangeAndChangesNothing(t *testing.T) {
	d := newDeliveryFixture(t, fleet.For(t))
	frozen := func(value string) string {
		return strings.Replace(cm("frozen", value, "force: enabled"), "kind:", "immutable: true, kind:", 1)
	}
	password := func(value string) string {
		return `{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {key: ` + value + `}}`
	}
	d.install(d.release("app", strings.Join([]string{cm("same", "1"), cm("edited", "old"), cm("dropped", "1"), frozen("1"), password("old-secret")}, ",")))
	require.Contains(t, d.MustTideway("plan", "app", "-n", d.Name), "Nothing would change")

	file := filepath.Join(t.TempDir(), "app.yaml")
	write := func(account string) {
		require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `
apiVersion: tideway.dev/v1alpha1
kind: ModuleRelease
metadata: {name: app, namespace: %s}
spec: {clusterProviderRef: {name: %[1]s}, module: {url: %q, insecure: true}, %s values: %s}`, d.Name, d.registry.URL("echo"), account,
			d.steps(strings.Join([]string{cm("same", "1"), cm("edited", "new"), cm("added", "1"), frozen("2"), password("new-secret")}, ",")).Raw), 0o600))
	}
	write("serviceAccountName: deployer,")
	writes := d.recordWrites()
	out := strings.Join(strings.Fields(strings.ReplaceAll(runWithStatus(t, d.Fleet, 1, "plan", "-f", file), d.Name+"/", "")), " ")
	require.Regexp(t, `create ConfigMap/added update ConfigMap/edited .* - value: old \+ value: new replace ConfigMap/frozen `+
		`update Secret/password /data/key \(values are hidden\) prune ConfigMap/dropped`, out)
	require.NotContains(t, out, "ConfigMap/same")
	require.Contains(t, runWithStatus(t, d.Fleet, 1, "plan", "-f", file, "-o", "json"), `"action": "prune"`)
	require.Empty(t, writes())

	// kubectl prints a List.
	listed := d.Hub.MustKubectl("-n", d.Name, "get", "modulereleases", "-o", "yaml")
	require.NoError(t, os.WriteFile(file, []byte(listed), 0o600))
	require.Contains(t, d.MustTideway("plan", "-f", file), "Nothing would change")

	write("")
	require.Contains(t, runWithStatus(t, d.Fleet, 2, "plan", "-f", file), "provider's own rights")
	write("serviceAcountName: deployer,")
	require.Contains(t, runWithStatus(t, d.Fleet, 2, "plan", "-f", file), "unknown field")
	require.Contains(t, runWithStatus(t, d.Fleet, 2, "plan", "absent", "-n", d.Name), "there is no release")
}

package e2e

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// bootstrap lays Flux out as flux bootstrap does. The GitRepository flux-system and a Kustomization of the same name are in
// the cluster's own folder of the repository, which that Kustomization applies. The folder also has the Kustomization apps.
// Neither waits for its objects. labels are those of the GitRepository's manifest.
func bootstrap(cluster fleet.TestCluster, repo *fleet.Repo, name, labels string) {
	sync := fmt.Sprintf(`
{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: flux-system, namespace: flux-system, labels: {%s}},
  spec: {url: %q, ref: {branch: %s}, secretRef: {name: flux-system}, interval: 1m}}
---
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: flux-system, namespace: flux-system},
  spec: {sourceRef: {kind: GitRepository, name: flux-system}, path: ./clusters/%s, prune: true, interval: 10m}}`, labels, repo.URL, repo.Branch, name)
	repo.Commit(
		"clusters/"+name+"/flux-system/gotk-sync.yaml", sync,
		"clusters/"+name+"/flux-system/kustomization.yaml", "{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization, resources: [gotk-sync.yaml]}",
		"clusters/"+name+"/apps.yaml", `{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: apps, namespace: flux-system},
  spec: {sourceRef: {kind: GitRepository, name: flux-system}, path: ./apps, targetNamespace: default, prune: true, interval: 10m}}`)
	cluster.RunFluxControllers()
	cluster.Namespace("flux-system", nil)
	cluster.MustKubectl("-n", "flux-system", "create", "secret", "generic", "flux-system", "--from-literal=username=flux", "--from-literal=password="+repo.ReadOnlyPassword)
	cluster.Apply(sync, "--server-side", "--field-manager=flux")
	cluster.MustKubectl("-n", "flux-system", "wait", "kustomization/apps", "--for=create", "--timeout=90s")
	cluster.MustKubectl("-n", "flux-system", "wait", "kustomizations", "--all", "--for=condition=Ready", "--timeout=90s")
}

// valueOn returns the value of a ConfigMap on a cluster, or "" if it cannot be read.
func valueOn(t *testing.T, cluster fleet.TestCluster, namespace, name string) string {
	t.Helper()
	var configMap corev1.ConfigMap
	if cluster.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &configMap) != nil {
		return ""
	}
	return configMap.Data["value"]
}

func waitForValue(t *testing.T, cluster fleet.TestCluster, namespace, name, value string) {
	t.Helper()
	fleet.Eventually(t, func() error {
		if got := valueOn(t, cluster, namespace, name); got != value {
			return fmt.Errorf("ConfigMap %s/%s has %q, not %q", namespace, name, got, value)
		}
		return nil
	})
}

// Flux applies a commit's manifest of the GitRepository, and so drops the labels that kubectl has set under its own name.
func TestTheGuideToRolloutsLeadsToOneAfterFluxBootstrap(t *testing.T) {
	s := newWavefrontFixture(t)
	s.commit("1")
	bootstrap(s.Spoke, s.Repo, "east", "")
	_, guide, _ := strings.Cut(fleet.ReadFile(t, "../../docs/rollouts.md"), "## Setting up a Wavefront")
	guide = strings.NewReplacer("https://git.example.com/platform", s.Repo.URL, "join east", "join "+s.Name,
		"generic git ", "generic "+s.Name+" ", "{name: git}", "{name: "+s.Name+"}", "1m", "1s", "30m", "1s").Replace(guide)
	out := followGuide(t, s.Fleet, guide, s.Repo.ReadOnlyPassword, func() {})
	require.Contains(t, out, "would be pinned")
	source := func(path string) string {
		return s.Spoke.MustKubectl("-n", "flux-system", "get", "gitrepository/flux-system", "-o", "jsonpath={"+path+"}")
	}
	waitForPin := func(commit string) {
		s.Spoke.MustKubectl("-n", "flux-system", "wait", "gitrepository/flux-system", "--for=jsonpath={.spec.ref.commit}="+commit, "--timeout=90s")
	}
	waitForPin(s.Repo.Tip())
	waitForPin(s.commit("2"))
	waitForValue(t, s.Spoke, "default", "apps", "2")
	require.Equal(t, "true", source(`.metadata.labels.tideway\.dev/pinned`))
	require.False(t, can(t, s.Spoke, "system:serviceaccount:tideway-system:tideway-"+s.Name, "patch kustomizations"))
	w := &v1alpha1.Wavefront{ObjectMeta: metav1.ObjectMeta{Name: "fleet"}}
	require.Contains(t, s.Hub.WaitFor(w, v1alpha1.ShortIntervalCondition, "True"), "flux-system/flux-system")

	// The pin outlives the label, and goes when the label says so.
	s.Spoke.MustKubectl("-n", "flux-system", "label", "gitrepository/flux-system", v1alpha1.PinnedLabel+"-")
	waitForPin(s.commit("3"))
	s.Spoke.MustKubectl("-n", "flux-system", "label", "gitrepository/flux-system", v1alpha1.PinnedLabel+"=false", "--field-manager=tideway-label")
	fleet.Eventually(t, func() error {
		if pin := source(".spec.ref.commit"); pin != "" {
			return fmt.Errorf("the pin is still %s", pin)
		}
		return nil
	})
	s.Hub.MustKubectl("delete", "wavefront/fleet", "--timeout=90s")
	s.Hub.MustKubectl("delete", "clusterprovider", s.Name)
}

// Each kind keeps one ConfigMap on a staging and a production cluster. Prometheus scrapes whether the ConfigMap in staging
// has a bad value, as it would scrape an error rate. Flux and Kubernetes see nothing wrong with that value.
func TestABadRevisionOfEachKindStopsInStagingAndIsTakenBack(t *testing.T) {
	s := newWavefrontFixture(t)
	staging, prod := s.Spoke, s.NewSpoke()
	p := blueprintFixture{deliveryFixture{Fleet: s.Fleet, t: t, registry: fleet.NewRegistry(t, false)}}
	platform := s.Repo.OnBranch("platform")
	s.commit("good")
	prod.Namespace(s.Name, nil)
	for wave, cluster := range map[string]fleet.TestCluster{"staging": staging, "prod": prod} {
		bootstrap(cluster, s.Repo, wave, v1alpha1.PinnedLabel+`: "true"`)
		addDeployer(cluster, s.Name)
		provider := s.register(wave, fleet.NewLink(t, cluster.Cluster)).Cluster
		s.Hub.Update(provider, func() { provider.Spec.Delivery.AllowedNamespaces = fleet.NamespacesNamed(s.Name) })
	}
	// Both clusters have to stand at the same commit when they get their pins.
	for _, cluster := range []fleet.TestCluster{staging, prod} {
		cluster.MustKubectl("-n", "flux-system", "annotate", "gitrepository/flux-system", "reconcile.fluxcd.io/requestedAt=now")
		cluster.MustKubectl("-n", "flux-system", "wait", "kustomizations", "--all", "--timeout=90s",
			"--for=jsonpath={.status.lastAppliedRevision}="+s.Repo.Branch+"@sha1:"+s.Repo.Tip())
	}

	namespaces := map[string]string{"apps": "default", "web": s.Name, "layer": s.Name}
	var reachedProd atomic.Bool
	prometheus := fleet.StartPrometheus(t, func() (text string) {
		for name, namespace := range namespaces {
			healthy := 1
			if strings.Contains(valueOn(t, staging, namespace, name), "bad") {
				healthy = 0
			}
			text += fmt.Sprintf("healthy{name=%q} %d\n", name, healthy)
			if strings.Contains(valueOn(t, prod, namespace, name), "bad") {
				reachedProd.Store(true)
			}
		}
		return text
	})
	w := s.wavefront("staging", "prod")
	waves := func(name string) []v1alpha1.Wave {
		waves := s.wavefront("staging", "prod").Spec.Waves
		waves[0].Soak = "10s"
		waves[0].Checks = []v1alpha1.Check{{Name: "healthy", Prometheus: v1alpha1.PrometheusQuery{URL: prometheus, Query: `healthy{name="` + name + `"}`}}}
		return waves
	}
	w.Spec.KustomizationSelector, w.Spec.Mode, w.Spec.Waves = metav1.LabelSelector{}, v1alpha1.WavefrontModeEnforce, waves("apps")

	p.push("web", "1.0.0", configMapModule)
	values := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Name, Name: "values"}, Data: map[string]string{"values.yaml": "note: -good"}}
	web := v1alpha1.BundleModule{Name: "web", Module: v1alpha1.ModuleReference{URL: p.registry.URL("web"), Insecure: true}}
	web.ValuesFrom, web.Interval = []v1alpha1.ValuesReference{{Kind: "ConfigMap", Name: "values"}}, aSecond()
	bundle := &v1alpha1.BundleRelease{ObjectMeta: metav1.ObjectMeta{Namespace: s.Name, Name: "stack"}, Spec: v1alpha1.BundleReleaseSpec{
		ServiceAccountName: "deployer", Modules: []v1alpha1.BundleModule{web}, Waves: waves("web"),
	}}

	platform.Commit("layer/all.yaml", cm("layer", "good"))
	s.Hub.MustKubectl("-n", s.Name, "create", "secret", "generic", "git", "--from-literal=username=flux", "--from-literal=password="+s.Repo.ReadOnlyPassword)
	b := p.blueprint("platform", "layer")
	b.Spec.ClusterProviderRef, b.Spec.ClusterSelector, b.Spec.Waves = nil, &metav1.LabelSelector{}, waves("layer")
	b.Spec.Sources[0].Ref.Branch = "platform"

	all := []conditions.Getter{w, bundle, b}
	s.Hub.Create(values, w, bundle, b)
	s.Hub.WaitForReady(all...)
	s.Hub.WaitUntil(w, func() bool { return len(w.Status.Refs[0].Waves[1].Passed) > 0 })
	waitForAll := func(cluster fleet.TestCluster, value string) {
		t.Helper()
		waitForValue(t, cluster, "default", "apps", value)
		waitForValue(t, cluster, s.Name, "web", "1.0.0-"+value)
		waitForValue(t, cluster, s.Name, "layer", value)
	}
	publish := func(value string) {
		s.commit(value)
		s.Hub.Update(values, func() { values.Data["values.yaml"] = "note: -" + value })
		platform.Commit("layer/all.yaml", cm("layer", value))
	}
	waitForAll(prod, "good")

	publish("bad")
	for _, object := range all {
		require.Contains(t, s.Hub.WaitFor(object, "Ready", "False/CheckNotPassed"), "zero")
	}
	waitForAll(staging, "bad")
	s.Hub.Update(w, func() { w.Spec.OnFailure = v1alpha1.FailurePolicyRollback })
	s.Hub.Update(bundle, func() { bundle.Spec.OnFailure = v1alpha1.FailurePolicyRollback })
	s.Hub.Update(b, func() { b.Spec.OnFailure = v1alpha1.FailurePolicyRollback })
	for _, object := range all {
		require.Contains(t, s.Hub.WaitFor(object, "Ready", "False/RolledBack"), "check healthy of wave staging failed")
	}
	waitForAll(staging, "good")

	// A fix goes all the way, and leaves every cluster again when it is rejected.
	publish("fixed")
	waitForAll(prod, "fixed")
	for _, name := range []string{s.Name, "bundlerelease/stack", "blueprint/platform"} {
		s.MustTideway("rollout", "reject", name, "-n", s.Name, "--yes")
	}
	waitForAll(prod, "good")
	waitForAll(staging, "good")
	require.False(t, reachedProd.Load())

	// In a foreground deletion the garbage collector deletes all children at once. They still take turns.
	staging.MustKubectl("-n", s.Name, "patch", "configmap/web", "-p", `{"metadata": {"finalizers": ["example.com/slow"]}}`)
	s.Hub.Delete(bundle)
	s.Hub.MustKubectl("-n", s.Name, "delete", "modulereleases", "--all", "--wait=false")
	s.Hub.MustKubectl("-n", s.Name, "wait", "modulereleases", "--all", "--for=condition=Ready=Unknown", "--timeout=90s")
	fleet.Eventually(t, func() error {
		if releases := s.Hub.MustKubectl("-n", s.Name, "get", "modulereleases"); !strings.Contains(releases, "waiting for its turn") {
			return fmt.Errorf("no release waits:\n%s", releases)
		}
		return nil
	})
	require.Equal(t, "1.0.0-good", valueOn(t, prod, s.Name, "web"))
	staging.MustKubectl("-n", s.Name, "patch", "configmap/web", "-p", `{"metadata": {"finalizers": null}}`)
	s.Hub.Update(w, func() { w.Spec.DeletionPolicy = v1alpha1.UnpinPolicyOrphan })
	s.Hub.Update(b, func() { b.Spec.DeletionPolicy = v1alpha1.DeletionPolicyOrphan })
	s.Hub.Delete(w, b)
	p.waitUntilGone("bundlerelease/stack", "blueprint/platform")
	require.Empty(t, s.Hub.MustKubectl("-n", fleet.HubNamespace, "get", "secrets", "-l", "tideway.dev/revision-of", "-o", "name"))
	s.Hub.MustKubectl("delete", "rolloutapprovals", "--all")
}

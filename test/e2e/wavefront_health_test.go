package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// The hub mirrors only one other namespace, so all that it reads and writes here it may because of --wavefront.
func TestAnArtifactPassesItsWaveOnlyOnceItsDeploymentRuns(t *testing.T) {
	f := fleet.Alone(t)
	f.Start()
	f.UsePrivateSpoke()
	f.Spoke.RunFluxControllers()
	registry := fleet.NewRegistry(t, false)
	push := func(image string) string {
		files := fleet.Files{"web.yaml": fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: default},
  spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: %q}]}}}}`, image)}
		layer := fleet.Layer{Type: "application/vnd.cncf.flux.content.v1.tar+gzip", Content: files.Tarball()}
		digest, err := registry.Push(t.Context(), "web", "stable", "application/vnd.cncf.flux.config.v1+json", layer)
		require.NoError(t, err)
		return digest
	}
	waitForApply := func(digest string) {
		fleet.Eventually(t, func() error {
			pin := f.Spoke.MustKubectl("get", "ocirepository/web", "-o", "jsonpath={.spec.ref.digest}")
			applied := f.Spoke.MustKubectl("get", "kustomization/web", "-o", "jsonpath={.status.lastAppliedRevision}")
			if pin != digest || !strings.HasSuffix(applied, digest) {
				return fmt.Errorf("the pin is %q and Flux has applied %q, not %s", pin, applied, digest)
			}
			return nil
		})
	}
	startPods := func() { require.NoError(t, f.Spoke.ReportRolledOut(t.Context(), "default", "web")) }

	first := push("web:1")
	f.Spoke.Apply(fmt.Sprintf(`
{apiVersion: source.toolkit.fluxcd.io/v1, kind: OCIRepository, metadata: {name: web, labels: {%s: "true"}},
  spec: {url: %q, ref: {tag: stable}, insecure: true, interval: 1h}}
---
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: web, labels: {rollout: "true"}},
  spec: {sourceRef: {kind: OCIRepository, name: web}, prune: true, interval: 1h}}`, v1alpha1.PinnedLabel, registry.URL("web")))
	f.Spoke.MustKubectl("wait", "kustomization/web", "--for=condition=Ready", "--timeout=90s")
	startPods()
	join := joinArgs(t, f, "--wavefront", "--only-namespaces=kube-public", "--label=env=staging")
	f.MustTideway(join...)
	w := &v1alpha1.Wavefront{ObjectMeta: metav1.ObjectMeta{Name: f.Name}, Spec: v1alpha1.WavefrontSpec{
		Mode:                  v1alpha1.WavefrontModeEnforce,
		KustomizationSelector: metav1.LabelSelector{MatchLabels: map[string]string{"rollout": "true"}},
		Poll:                  v1alpha1.Poll{Interval: "1s"},
	}}
	w.Spec.Waves = []v1alpha1.Wave{{Name: "staging", ClusterSelector: metav1.LabelSelector{MatchLabels: map[string]string{"env": "staging"}}}}
	f.Hub.Create(w)
	wave := func() v1alpha1.RefWave {
		if len(w.Status.Refs) == 0 || len(w.Status.Refs[0].Waves) == 0 {
			return v1alpha1.RefWave{}
		}
		return w.Status.Refs[0].Waves[0]
	}
	waitForApply(first)
	f.Hub.WaitUntil(w, func() bool { return slices.Contains(wave().Passed, first) })

	// Flux calls the next artifact Ready, though no Pod of it starts.
	broken := push("web:never-starts")
	waitForApply(broken)
	f.Hub.WaitUntil(w, func() bool {
		return slices.ContainsFunc(wave().Running, func(running v1alpha1.CommitClusters) bool { return running.Commit == broken })
	})
	require.NotContains(t, wave().Passed, broken)
	f.Spoke.MustKubectl("patch", "deployment/web", "--subresource=status", "--type=merge", "-p",
		`{"status": {"observedGeneration": 2, "conditions": [{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]}}`)
	f.Hub.WaitUntil(w, func() bool { return w.Status.Phase == v1alpha1.PhaseBlocked })
	require.Contains(t, f.Hub.MustKubectl("get", "wavefront", w.Name, "-o", "json"), "Deployment default/web has failed")
	require.NotContains(t, wave().Passed, broken)

	// The fix begins its soak, and a new token for the hub does not interrupt that.
	f.Hub.Update(w, func() { w.Spec.Waves[0].Soak = "1h" })
	fixed := push("web:2")
	waitForApply(fixed)
	startPods()
	f.Hub.WaitUntil(w, func() bool { return wave().Commit == fixed && wave().SoakingSince != nil })
	soakingSince := wave().SoakingSince
	f.MustTideway(join...)
	next := push("web:3")
	f.Hub.WaitUntil(w, func() bool { return w.Status.Refs[0].Tip == next })
	require.Equal(t, soakingSince, wave().SoakingSince)

	f.MustTideway("rollout", "pin", f.Name, "OCIRepository/default/web", first, "--spoke-kubeconfig", f.Spoke.KubeconfigPath)
	waitForApply(first)
	f.MustTideway("rollout", "release", f.Name, "OCIRepository/default/web", "--spoke-kubeconfig", f.Spoke.KubeconfigPath)
	require.NotContains(t, f.Spoke.MustKubectl("get", "ocirepository/web", "--show-managed-fields", "-o",
		`jsonpath={.metadata.managedFields[?(@.manager=="tideway-rollout")].fieldsV1}`), "f:digest")
}

func TestJoinAndTheAgentsChartGrantAWavefrontTheSameRights(t *testing.T) {
	f := fleet.For(t)
	widgets, notes := widgetCRD(f, "v1"), widgetCRD(f, "v1")
	widgets.Spec.Versions[0].Subresources = &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}}
	notes.Name, notes.Spec.Names = "notes."+widgetGroup(f), apiextensionsv1.CustomResourceDefinitionNames{Plural: "notes", Kind: "Note"}
	f.Spoke.Create(notes, widgets)
	applyWidget(t, f, "v1", "served", "")

	rightsIn := func(manifests string) sets.Set[string] {
		rights := sets.New[string]()
		for document := range strings.SplitSeq(manifests, "\n---\n") {
			var role rbacv1.ClusterRole
			if yaml.Unmarshal([]byte(document), &role) != nil || !strings.HasSuffix(role.Name, "wavefront") {
				continue
			}
			for _, rule := range role.Rules {
				// Other tests add and remove custom kinds meanwhile.
				group := rule.APIGroups[0]
				if group != widgetGroup(f) && strings.Contains(group, ".") && !strings.HasSuffix(group, ".toolkit.fluxcd.io") {
					continue
				}
				for _, resource := range rule.Resources {
					for _, verb := range rule.Verbs {
						rights.Insert(verb + " " + group + "/" + resource)
					}
				}
			}
		}
		return rights
	}
	joined := rightsIn(f.MustTideway(joinArgs(t, f, "--wavefront", "--dry-run")...))
	chart := rightsIn(f.Spoke.MustShell("helm template tideway-agent charts/tideway-agent --dry-run=server --set access.wavefront=true" +
		" --set clusterName=east,token=unused,hub.url=https://127.0.0.1,hub.caPin=sha256:" + strings.Repeat("a", 64)))
	require.Equal(t, sets.List(joined), sets.List(chart))
	require.True(t, joined.Has("watch "+widgetGroup(f)+"/widgets"))
	require.False(t, joined.HasAny("watch "+widgetGroup(f)+"/notes", "list /secrets", "list /configmaps"))
}

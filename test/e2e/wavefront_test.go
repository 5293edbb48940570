package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// wavefrontFixture is a fleet for Wavefront tests, with its own hub process and a private spoke. Flux on each spoke follows one repository
// with two Kustomizations, of which apps depends on infra.
type wavefrontFixture struct {
	*fleet.Fleet
	t *testing.T
}

func newWavefrontFixture(t *testing.T) wavefrontFixture {
	t.Helper()
	s := wavefrontFixture{Fleet: fleet.Alone(t), t: t}
	s.Start()
	s.UsePrivateSpoke()
	s.Hub.MustKubectl("-n", fleet.HubNamespace, "create", "secret", "generic", s.Name+"-git", "--from-literal=username=hub", "--from-literal=password="+s.Repo.ReadOnlyPassword)
	return s
}

func (s wavefrontFixture) commit(value string) string {
	s.Repo.Commit("infra/all.yaml", cm("infra", value), "apps/all.yaml", cm("apps", value))
	return s.Repo.Tip()
}

// runFlux starts Flux on a spoke with the Kustomizations infra and apps, and waits until both are Ready.
func (s wavefrontFixture) runFlux(cluster fleet.TestCluster) {
	cluster.RunFlux(s.Repo)
	cluster.Apply(`
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: infra}, spec: {sourceRef: {kind: GitRepository, name: mirror}, path: infra, targetNamespace: default, prune: true, interval: 1h}}
---
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: apps, labels: {rollout: "true"}},
  spec: {sourceRef: {kind: GitRepository, name: mirror}, path: apps, targetNamespace: default, prune: true, interval: 1h, dependsOn: [{name: infra}]}}`)
	cluster.MustKubectl("wait", "kustomizations", "--all", "--for=condition=Ready", "--timeout=90s")
}

// register creates a ClusterProvider for the cluster behind link, labelled env=WAVE and open to Wavefronts. It returns the mirror
// that holds the provider.
func (s wavefrontFixture) register(wave string, link *fleet.Link) *fleet.Mirror {
	m := s.NewMirror("gitrepositories")
	m.UseKubeconfig(link.Kubeconfig())
	m.Kubeconfig.Name, m.Cluster.Name, m.Cluster.Labels = s.Name+"-"+wave, s.Name+"-"+wave, map[string]string{"env": wave}
	m.Cluster.Spec.KubeConfig.SecretRef.Name, m.Cluster.Spec.Delivery.AllowWavefront = v1alpha1.ObjectName(m.Kubeconfig.Name), true
	s.Hub.Create(m.Kubeconfig, m.Cluster)
	s.Hub.WaitForReady(m.Cluster)
	return m
}

func (s wavefrontFixture) wavefront(waves ...string) *v1alpha1.Wavefront {
	w := &v1alpha1.Wavefront{ObjectMeta: metav1.ObjectMeta{Name: s.Name}, Spec: v1alpha1.WavefrontSpec{
		KustomizationSelector: metav1.LabelSelector{MatchLabels: map[string]string{"rollout": "true"}},
		Poll:                  v1alpha1.Poll{Interval: "1s", Credentials: []v1alpha1.PollCredentials{{URLPrefix: s.Repo.URL, SecretRef: v1alpha1.SecretReference{Name: v1alpha1.ObjectName(s.Name + "-git")}}}},
	}}
	for _, name := range waves {
		w.Spec.Waves = append(w.Spec.Waves, v1alpha1.Wave{Name: name, ClusterSelector: metav1.LabelSelector{MatchLabels: map[string]string{"env": name}}})
	}
	return w
}

// pinOf returns the commit at which the spoke's GitRepository is pinned, or "" if it is not pinned.
func pinOf(cluster fleet.TestCluster) string {
	return cluster.MustKubectl("get", "gitrepository/mirror", "-o", "jsonpath={.spec.ref.commit}")
}

func waitForPin(t *testing.T, cluster fleet.TestCluster, commit string) {
	t.Helper()
	fleet.Eventually(t, func() error {
		if pin := pinOf(cluster); pin != commit {
			return fmt.Errorf("the pin is %q, not %q", pin, commit)
		}
		return nil
	})
}

// waitUntilQuiet waits until the Wavefront has seen the commit tip, and has nothing left to roll out.
func (s wavefrontFixture) waitUntilQuiet(w *v1alpha1.Wavefront, tip string) {
	s.t.Helper()
	s.Hub.WaitUntil(w, func() bool {
		return w.Status.ObservedGeneration == w.Generation && w.Status.Phase == v1alpha1.PhaseQuiescent && len(w.Status.Refs) == 1 && w.Status.Refs[0].Tip == tip
	})
}

// This test follows one Wavefront with the waves staging and prod from creation to deletion: the first pins, a good commit, a bad
// commit that stops in staging, a restart during a soak, an approval, and pins set by hand.
func TestACommitRollsThroughTheWavesAndStopsWhereItBreaks(t *testing.T) {
	s := newWavefrontFixture(t)
	staging, prod, first := s.Spoke, s.NewSpoke(), s.commit("1")
	prodLink := fleet.NewLink(t, prod.Cluster)
	for _, cluster := range []fleet.TestCluster{staging, prod} {
		s.runFlux(cluster)
		cluster.MustKubectl("label", "gitrepository/mirror", v1alpha1.PinnedLabel+"=true")
	}
	s.register("staging", s.Link)
	prodName := s.register("prod", prodLink).Cluster.Name
	w := s.wavefront("staging", "prod")
	w.Spec.Waves[0].Soak = "2s"
	writes := deliveryFixture{Fleet: s.Fleet}.recordWrites()
	s.Hub.Create(w)
	require.Contains(t, s.Hub.WaitFor(w, "Ready", "True"), "would write 2 pins")
	require.Empty(t, writes())
	s.Hub.Update(w, func() { w.Spec.Mode = v1alpha1.WavefrontModeEnforce })
	require.Contains(t, s.Hub.WaitFor(w, "Ready", "True"), "2 pins on 2 clusters")
	require.Equal(t, []string{first, first}, []string{pinOf(staging), pinOf(prod)})

	good := s.commit("2")
	s.waitUntilQuiet(w, good)
	require.Equal(t, "apps=2 infra=2", configMapsIn(prod, "default"))
	pinnedAt := func(cluster fleet.TestCluster) time.Time {
		at, err := time.Parse(time.RFC3339, cluster.MustKubectl("get", "gitrepository/mirror", "-o", `jsonpath={.metadata.annotations.tideway\.dev/pinned-at}`))
		require.NoError(t, err)
		return at
	}
	require.Greater(t, pinnedAt(prod).Sub(pinnedAt(staging)), 2*time.Second)
	fleet.Eventually(t, func() error {
		if told := s.Hub.MustKubectl("get", "events", "--field-selector=reason=Pinned", "-o", "jsonpath={.items[*].message}"); strings.Count(told, "default/mirror is pinned at "+good) != 2 {
			return fmt.Errorf("the Events are not one for each cluster: %s", told)
		}
		return nil
	})

	s.Repo.Commit("infra/all.yaml", cm("not a name", "3"))
	bad := s.Repo.Tip()
	require.Contains(t, s.Hub.WaitFor(w, "Ready", "False/NodeFailed"), "Kustomization default/infra at "+bad[:7])
	require.Regexp(t, `(?s)staging +`+bad[:7]+` +rolling out .*prod +`+good[:7]+` +passed`, runWithStatus(t, s.Fleet, 2, "rollout", "status"))
	require.Regexp(t, "(?s)WaveStopped at wave prod.*NodeFailed at wave staging.*not a name.*Fix: +push a fix", s.MustTideway("rollout", "explain", s.Name, "apps", "--cluster", prodName))
	require.Positive(t, fleet.SumMetric(metrics(t, s.Fleet), "tideway_wavefront_pin_lag_seconds", `wave="prod"`))
	admin := adminOf(t, s.Fleet)
	window := newTestBrowser(t, admin.url+"/rollouts#token="+admin.token)
	window.see("li.wave.Failing", "staging", bad[:7], "1 unhealthy")
	window.see("li.wave.Healthy", "prod", good[:7], prodName)
	require.Contains(t, admin.get("rollouts"), bad)
	require.NotContains(t, tenantOf(t, s.Fleet).get("rollouts"), bad)

	// The fix reaches staging, and the hub is killed while the fix soaks there.
	s.Hub.Update(w, func() { w.Spec.Waves[0].Soak, w.Spec.Waves[1].RequireApproval = "1h", true })
	fix := s.commit("4")
	s.Hub.WaitUntil(w, func() bool { at := w.Status.Refs[0].Waves[0]; return at.Commit == fix && at.SoakingSince != nil })
	s.Operator.Kill()
	before, events := w.DeepCopy(), func() string {
		return s.Hub.MustKubectl("get", "events", "--field-selector=involvedObject.name="+s.Name, "-o", "name")
	}
	told := events()
	s.Hub.MustKubectl("delete", "lease", "--all", "-n", fleet.HubNamespace)
	writes()
	s.Start()
	s.RequestReconcile(w)
	s.Hub.WaitUntil(w, func() bool { return w.Status.Refs[0].Waves[0].SoakingSince.After(s.Operator.Started) })
	before.Status.Refs[0].Waves[0].SoakingSince = w.Status.Refs[0].Waves[0].SoakingSince
	require.Equal(t, before.Status.Refs, w.Status.Refs, "a restart loses nothing but the time for which it has not seen the soak")
	require.Equal(t, told, events())
	require.Empty(t, writes())
	s.Hub.Update(w, func() { w.Spec.Waves[0].Soak = "1s" })
	s.Hub.WaitFor(w, "Ready", "False/ApprovalRequired")
	require.Equal(t, good, pinOf(prod))
	require.Contains(t, runWithStatus(t, s.Fleet, 1, "rollout", "approve", s.Name, "prod", "abcdef0123"), "has seen no commit")
	require.Contains(t, s.MustTideway("rollout", "approve", s.Name, "prod", "--yes"), fix)
	s.waitUntilQuiet(w, fix)
	require.Equal(t, "apps=4 infra=4", configMapsIn(prod, "default"))
	s.Hub.MustKubectl("delete", "rolloutapprovals", "--all")

	// A source that someone has pinned by hand stays at that commit until tideway rollout release hands it back.
	s.Hub.Update(w, func() { w.Spec.Waves[1].RequireApproval = false })
	s.MustTideway("rollout", "undo", prodName, "default/mirror")
	later := s.commit("5")
	s.Hub.WaitUntil(w, func() bool { return w.Status.Refs[0].Waves[1].Commit == later })
	require.Equal(t, []v1alpha1.Hold{{Cluster: prodName, Source: "default/mirror", Owner: "tideway-rollout", Commit: good}}, w.Status.Held)
	prod.MustKubectl("patch", "gitrepository/mirror", "--type=merge", "-p", `{"spec": {"ref": {"commit": "`+first+`"}}}`)
	s.Hub.WaitUntil(w, func() bool { return strings.Contains(conditionMessage(w, "Held"), "by kubectl-patch") })
	s.MustTideway("rollout", "suspend")
	s.Hub.WaitFor(w, "Ready", "False/Suspended")
	s.MustTideway("rollout", "release", prodName, "default/mirror")
	s.Hub.WaitUntil(w, func() bool { return len(w.Status.Held) == 0 && w.Status.Counts.Pending == 1 })
	require.Equal(t, first, pinOf(prod), "it does not jump to the tip")
	s.MustTideway("rollout", "resume")
	waitForPin(t, prod, later)

	// Deleting the Wavefront waits for an unreachable cluster. It removes the Wavefront's own pins, and leaves a pin that was set
	// by hand.
	s.MustTideway("rollout", "pin", s.Name+"-staging", "default/mirror")
	prodLink.Cut()
	s.Hub.WaitFor(w, "Ready", "False/ClusterNotReady")
	s.Hub.Delete(w)
	require.Regexp(t, prodName+".*Orphan.*UnpinNow", s.Hub.WaitFor(w, "Ready", "False/ClusterNotReady"))
	prodLink.Restore()
	s.Hub.MustKubectl("wait", "--for=delete", "wavefront/"+s.Name, "--timeout=90s")
	require.Equal(t, []string{later, ""}, []string{pinOf(staging), pinOf(prod)})
	for _, cluster := range []fleet.TestCluster{staging, prod} {
		require.NotContains(t, cluster.MustKubectl("get", "gitrepository/mirror", "-o", "jsonpath={.metadata.annotations}"), "tideway.dev")
	}
}

// A Wavefront follows an annotated tag, once it has the permission and the credentials. A second Wavefront then takes its pin
// over, and the pins never appear in a mirror of the GitRepository.
func TestAWavefrontListsTagsLeavesNoTraceInTheMirrorAndHandsOver(t *testing.T) {
	s := newWavefrontFixture(t)
	first := s.commit("1")
	tag := func() {
		s.Repo.Git("-c", "user.name=a", "-c", "user.email=a@example.com", "tag", "--force", "-a", "-m", "stable", "stable", s.Repo.Tip())
	}
	tag()
	s.runFlux(s.Spoke)
	s.Spoke.MustKubectl("patch", "gitrepository/mirror", "--type=merge", "-p", `{"metadata": {"labels": {"`+v1alpha1.PinnedLabel+`": "true"}}, "spec": {"ref": {"branch": null, "tag": "stable"}}}`)
	m := s.register("only", s.Link)
	m.Target.Spec.ClusterProviderRef.Name, m.Rule.Spec.Rules[0].APIGroups = v1alpha1.ObjectName(m.Cluster.Name), []string{"source.toolkit.fluxcd.io"}
	s.Hub.Update(m.Cluster, func() { m.WatchAll(fleet.NamespacesNamed("default")); m.Cluster.Spec.Delivery.AllowWavefront = false })
	mirrored := s.Repo.OnBranch("mirror")
	m.Git.Spec.AllowedBranches, m.Target.Spec.Branch = []string{"mirror"}, "mirror"
	s.Hub.Create(m.Credentials, m.Git, m.Rule, m.Target)
	s.Hub.WaitForReady(m.Cluster, m.Target)

	w := s.wavefront()
	credentials := w.Spec.Poll.Credentials
	w.Spec.Mode, w.Spec.Poll.Credentials, w.Spec.DeletionPolicy = v1alpha1.WavefrontModeEnforce, nil, v1alpha1.UnpinPolicyOrphan
	s.Hub.Create(w)
	require.Contains(t, s.Hub.WaitFor(w, "Ready", "False/NothingPinned"), "delivery.allowWavefront", "it has to be allowed")
	var refuse atomic.Bool
	refuse.Store(true)
	s.Link.Intercept(func(out http.ResponseWriter, r *http.Request, backend http.Handler) {
		if r.Method == http.MethodPatch && refuse.Load() {
			http.Error(out, "no", http.StatusForbidden)
		} else {
			backend.ServeHTTP(out, r)
		}
	})
	s.Hub.Create(&v1alpha1.ClusterPolicy{ObjectMeta: metav1.ObjectMeta{Name: s.Name}, Spec: v1alpha1.ClusterPolicySpec{Delivery: v1alpha1.Delivery{AllowWavefront: true}}})
	s.Hub.WaitFor(w, "Ready", "False/ListingFailed")
	require.Positive(t, fleet.SumMetric(metrics(t, s.Fleet), "tideway_wavefront_listing_failures_total"))
	s.Hub.Update(w, func() { w.Spec.Poll.Credentials = credentials })
	s.Hub.WaitFor(w, "Ready", "False/PinFailed")
	refuse.Store(false)
	waitForPin(t, s.Spoke, first)
	second := s.commit("2")
	tag()
	s.waitUntilQuiet(w, second)
	require.Equal(t, "apps=2 infra=2", configMapsIn(s.Spoke, "default"))

	successor := s.wavefront()
	successor.Name, successor.Spec.Mode, successor.Spec.DeletionPolicy = s.Name+"-next", v1alpha1.WavefrontModeEnforce, v1alpha1.UnpinPolicyUnpinNow
	s.Hub.Create(successor)
	s.Hub.WaitFor(w, "GraphValid", "False/SourceConflict")
	s.Hub.WaitFor(successor, "GraphValid", "False/SourceConflict")
	s.Hub.Delete(w)
	require.Contains(t, s.Hub.WaitFor(successor, "Ready", "True"), "1 pin on")
	s.Spoke.MustKubectl("annotate", "gitrepository/mirror", "seen=while-pinned")
	fleet.Eventually(t, func() error {
		if history := mirrored.History(); !strings.Contains(history, "while-pinned") {
			return fmt.Errorf("the mirror has only:\n%s", history)
		}
		return nil
	})
	require.NotRegexp(t, "commit: |tideway.dev/(wavefront|pinned-at|previous|pinned-ref|pinned-commit)", mirrored.History())

	s.Spoke.MustKubectl("label", "gitrepository/mirror", v1alpha1.PinnedLabel+"=false", "--overwrite")
	waitForPin(t, s.Spoke, "")
	s.Hub.Delete(successor)
	s.Hub.MustKubectl("wait", "--for=delete", "wavefront/"+successor.Name, "--timeout=90s")
}

func TestAWavefrontListsOverSSHAndFollowsItsSecret(t *testing.T) {
	s := newWavefrontFixture(t)
	tip, key := s.commit("1"), fleet.NewSSHKey(t, "ed25519", "open sesame")
	server := fleet.NewSSHServer(t, key)
	s.Spoke.InstallFluxKinds("source-controller")
	s.Spoke.InstallFluxKinds("kustomize-controller")
	s.Spoke.Apply(fmt.Sprintf(`
{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: apps, labels: {%s: "true"}}, spec: {url: %q, ref: {branch: %q}, interval: 1h}}
---
{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: apps, labels: {rollout: "true"}},
  spec: {sourceRef: {kind: GitRepository, name: apps}, prune: true, interval: 1h}}`, v1alpha1.PinnedLabel, server.URL+s.Repo.Dir, s.Repo.Branch))
	s.register("only", s.Link)
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: fleet.HubNamespace, Name: s.Name + "-ssh"},
		Data:       secretData("identity", key.Private, "password", "open sesame", "known_hosts", server.KnownHosts(key)),
	}
	w := s.wavefront()
	w.Spec.Poll.Credentials = append(w.Spec.Poll.Credentials, v1alpha1.PollCredentials{URLPrefix: server.URL, SecretRef: v1alpha1.SecretReference{Name: v1alpha1.ObjectName(secret.Name)}})
	s.Hub.Create(secret, w)
	s.Hub.WaitUntil(w, func() bool {
		return len(w.Status.Refs) == 1 && strings.Contains(w.Status.Refs[0].Failure, "known_hosts does not allow")
	})

	s.Hub.Update(secret, func() { secret.Data["known_hosts"] = []byte(server.KnownHosts(server.HostKeys["ed25519"])) })
	s.Hub.WaitUntil(w, func() bool { return w.Status.Refs[0].Failure == "" && w.Status.Refs[0].Tip == tip })
}

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

func (p blueprintFixture) sourceField(path string) string {
	return p.Spoke.MustKubectl("-n", p.Name, "get", "gitrepository/main", "-o", "jsonpath={"+path+"}")
}

// The test plays the fleet Blueprint: it gives a per-cluster Blueprint its revisions, and takes one back.
func TestABlueprintRunsTheCommitOfItsRevision(t *testing.T) {
	p := newBlueprintFixture(t, fleet.For(t))
	p.Spoke.RunFluxControllers()
	p.commitConfigMaps("", "1", "base")
	first := p.Repo.Tip()
	b := p.blueprint("base", "base")
	// A Blueprint without Secrets needs no stored revision, so the repository is made public.
	p.Repo.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		r.SetBasicAuth("anyone", p.Repo.ReadOnlyPassword)
		backend.ServeHTTP(w, r)
	})
	b.Spec.Sources[0].Interval, b.Spec.Sources[0].SecretRef = "", nil
	p.Hub.Create(b)
	p.Hub.WaitForReady(b)
	revise := func(commit string, rolledBackFrom v1alpha1.RevisionID, layers ...string) {
		p.Hub.Update(b, func() {
			b.Spec.Kustomizations = p.layers(layers...)
			b.Spec.Revision = &v1alpha1.RevisionReference{
				ID: v1alpha1.RevisionID(commit[:16]), RolledBackFrom: rolledBackFrom, Sources: []v1alpha1.ResolvedSource{{Name: "main", Commit: commit}},
			}
		})
	}

	writes := p.recordWrites()
	revise(first, "", "base")
	p.Hub.WaitForReady(b)
	require.Equal(t, first+" 24h0m0s", p.sourceField(".spec.ref.commit} {.spec.interval"))
	require.NotContains(t, strings.Join(writes(), "\n"), "kustomizations", "the first revision of a running platform touches no layer")

	p.commitFolders("", map[string][]string{"base": {cm("base", "2")}, "web": {`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web},
		spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}`}})
	second := p.Repo.Tip()
	p.commitConfigMaps("", "3", "base")
	revise(second, "", "base", "web wait: false")
	p.waitForMessage(b, "layer web (Deployment/"+p.Name+"/web")
	p.requireConfigMaps("base=2")
	require.Nil(t, b.Status.Upgrade)

	revise(first, v1alpha1.RevisionID(second[:16]), "base")
	p.Hub.WaitFor(b, "Stalled", "True/ApprovalRequired")
	p.requireConfigMaps("base=1")
	require.Equal(t, "base=Ready web=Retired", layerStates(b))
	require.Equal(t, "web", p.names("deployments"))
	p.Hub.Update(b, func() { b.Spec.ApprovedUpgrade = b.Status.Upgrade.Approval })
	p.Hub.WaitForReady(b)
	require.Empty(t, p.names("deployments"))

	// For a commit, Flux clones only the branches. So it has to fetch a tag on no branch by name, and that tag may move.
	p.commitConfigMaps("loose", "4", "base")
	loose := p.Repo.Tip()
	p.commitConfigMaps("looser", "5", "base")
	looser := p.Repo.Tip()
	p.Repo.Git("update-ref", "refs/heads/main", second)
	p.Hub.Update(b, func() {
		b.Spec.Sources[0].Ref = v1alpha1.SourceRef{Tag: "loose"}
		b.Spec.Revision.RolledBackFrom, b.Spec.Revision.Sources[0].Commit = "", loose
	})
	p.Hub.WaitForReady(b)
	p.requireConfigMaps("base=4")
	require.Empty(t, p.sourceField(".spec.ref.commit"))
	p.Repo.Git("tag", "--force", "loose", first)
	revise(looser, "", "base")
	require.Contains(t, p.Hub.WaitFor(b, "Ready", "False/LayerFailed"), "it has fetched loose@sha1:"+first)
	p.requireConfigMaps("base=4")
	p.Repo.Git("tag", "--force", "loose", looser)
	p.RequestReconcile(b)
	p.Hub.WaitForReady(b)
	p.requireConfigMaps("base=5")
}

func TestAFleetBlueprintPinsTheArtifactThatItsRangeStandsFor(t *testing.T) {
	p := newBlueprintFixture(t, fleet.For(t))
	p.Spoke.RunFluxControllers()
	p.Hub.Update(p.mirror.Cluster, func() { p.mirror.Cluster.Labels = map[string]string{"test": p.Name} })
	b := p.blueprint("base", "base")
	b.Spec.ClusterProviderRef, b.Spec.ClusterSelector = nil, &metav1.LabelSelector{MatchLabels: p.mirror.Cluster.Labels}
	b.Spec.Sources[0] = v1alpha1.BlueprintSource{Name: "main", URL: p.registry.URL("core"), Insecure: true, Ref: v1alpha1.SourceRef{SemVer: "1.x"}}
	p.Hub.Create(b)
	p.Hub.WaitFor(b, "Ready", "False/VersionNotFound")
	for _, version := range []string{"1.0.0", "1.1.0"} {
		digest, err := p.registry.Push(t.Context(), "core", version, "application/vnd.cncf.flux.config.v1+json",
			fleet.Layer{Type: "application/vnd.cncf.flux.content.v1.tar+gzip", Content: fleet.Files{"base/all.yaml": cm("base", version)}.Tarball()})
		require.NoError(t, err)
		p.waitForConfigMaps("base=" + version)
		p.Hub.WaitForReady(b)
		require.Equal(t, digest, p.Spoke.MustKubectl("-n", p.Name, "get", "ocirepository/main", "-o", "jsonpath={.spec.ref.digest}"))
	}
}

func TestAFleetBlueprintIsNotReadyWhileAWorkloadThatItsSecretRestartedIsNot(t *testing.T) {
	p := newBlueprintFixture(t, fleet.For(t))
	p.Spoke.RunFluxControllers()
	p.Hub.Update(p.mirror.Cluster, func() { p.mirror.Cluster.Labels = map[string]string{"test": p.Name} })
	p.commitConfigMaps("", "1", "base")
	// The Deployment is in no layer's inventory, like one that Helm has made.
	p.Spoke.Apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: dns}, spec: {selector: {matchLabels: {a: b}},
		template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a, envFrom: [{secretRef: {name: token}}]}]}}}}`, "-n", p.Name)
	token := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.Name, Name: "token"}, Data: secretData("token", "the-first-token")}
	b := p.blueprint("base", "base")
	b.Spec.ClusterProviderRef, b.Spec.ClusterSelector = nil, &metav1.LabelSelector{MatchLabels: p.mirror.Cluster.Labels}
	b.Spec.Secrets = []v1alpha1.PlacedSecret{{Name: "token"}}
	p.Hub.Create(token, b)
	p.Hub.WaitForReady(b)

	p.Hub.Update(token, func() { token.Data = secretData("token", "the-second-token") })
	p.RequestReconcile(b)
	p.waitForMessage(b, "Deployment/"+p.Name+"/dns, which a changed Secret has restarted")
	reportRolledOut(t, p.Spoke, p.Name, "dns", "a")
	p.Hub.WaitForReady(b)
}

func TestABlueprintWaitsForTheWavefrontThatPinsItsSource(t *testing.T) {
	s := newWavefrontFixture(t)
	p := blueprintFixture{newDeliveryFixture(t, s.Fleet)}
	p.makeDeployerAdmin(p.Spoke)
	p.Hub.MustKubectl("-n", p.Name, "create", "secret", "generic", "git", "--from-literal=username=flux", "--from-literal=password="+p.Repo.ReadOnlyPassword)
	p.Spoke.RunFluxControllers()
	p.Hub.Update(p.mirror.Cluster, func() {
		p.mirror.Cluster.Labels, p.mirror.Cluster.Spec.Delivery.AllowWavefront = map[string]string{"env": "prod"}, true
	})
	p.commitConfigMaps("", "1", "base", "old")
	first := p.Repo.Tip()
	b := p.blueprint("base", "base", "old")
	b.Spec.Sources[0].Interval, b.Spec.Sources[0].Labels = "", map[string]string{v1alpha1.PinnedLabel: "true"}
	w := s.wavefront("prod")
	w.Spec.Mode, w.Spec.KustomizationSelector.MatchLabels = v1alpha1.WavefrontModeEnforce, map[string]string{v1alpha1.BlueprintLabel: "base"}
	p.Hub.Create(b, w)
	p.Hub.WaitForReady(b)
	p.Spoke.MustKubectl("-n", p.Name, "wait", "gitrepository/main", "--for=jsonpath={.spec.ref.commit}="+first, "--timeout=90s")
	suspend := func(suspended bool) {
		p.Hub.Update(w, func() { w.Spec.Suspend = suspended })
		p.Hub.WaitUntil(w, func() bool { return w.Status.ObservedGeneration == w.Generation })
	}

	suspend(true)
	p.commitConfigMaps("", "2", "base", "new")
	p.Hub.Update(b, func() { b.Spec.Kustomizations = p.layers("base", "old", "new") })
	p.waitForMessage(b, "lacks the layer's path")
	require.Equal(t, "base=Ready old=Ready new=Waiting", layerStates(b))
	require.Nil(t, b.Status.Deadline, "a wave may take longer than any layer's timeout")
	suspend(false)
	p.Hub.WaitForReady(b)
	p.waitForConfigMaps("base=2 new=2 old=1")

	// The tag v2 has another folder for one layer, and replaces another layer.
	suspend(true)
	p.Repo.Edit(func(dir string) {
		require.NoError(t, os.RemoveAll(filepath.Join(dir, "old")))
		require.NoError(t, os.Rename(filepath.Join(dir, "new"), filepath.Join(dir, "renamed")))
	})
	p.commitConfigMaps("v2", "3", "base", "newer")
	p.Hub.Update(b, func() {
		b.Spec.Sources[0].Ref, b.Spec.Kustomizations = v1alpha1.SourceRef{Tag: "v2"}, p.layers("base", "new path: renamed", "newer")
	})
	p.Hub.WaitFor(b, "Stalled", "True/ApprovalRequired")
	p.Hub.Update(b, func() { b.Spec.ApprovedUpgrade = b.Status.Upgrade.Approval })
	p.waitForMessage(b, "until the Wavefront moves it to the declared ref")
	require.Equal(t, "main@main", b.Status.LastAppliedVersion)
	require.Equal(t, "base= new=true newer=true old=true", strings.TrimSpace(
		p.Spoke.MustKubectl("-n", p.Name, "get", "kustomizations", "-o", "jsonpath={range .items[*]}{.metadata.name}={.spec.suspend} {end}")))
	p.requireConfigMaps("base=2 new=2 old=1")
	suspend(false)
	require.Contains(t, p.Hub.WaitFor(b, "Ready", "True"), "main@v2")
	p.requireConfigMaps("base=3 new=2 newer=3")
	p.Hub.WaitForReady(w)
}

// recordPasswords returns a function that lists the passwords that a Git server has been sent.
func recordPasswords(repo *fleet.Repo) func() map[string]bool {
	var seen sync.Map
	repo.Intercept(func(w http.ResponseWriter, r *http.Request, backend http.Handler) {
		if _, password, sent := r.BasicAuth(); sent {
			seen.Store(password, true)
		}
		backend.ServeHTTP(w, r)
	})
	return func() map[string]bool {
		passwords := map[string]bool{}
		for password := range seen.Range {
			passwords[password.(string)] = true
		}
		return passwords
	}
}

// A fleet Blueprint signs in to the hosts from the hub too, to resolve the ref.
func TestEachHostOfAMovingSourceGetsOnlyItsOwnToken(t *testing.T) {
	t.Run("one cluster", func(t *testing.T) { testMovingSource(t, false) })
	t.Run("a selector", func(t *testing.T) { testMovingSource(t, true) })
}

func testMovingSource(t *testing.T, withSelector bool) {
	t.Helper()
	p := newBlueprintFixture(t, fleet.For(t))
	p.Spoke.RunFluxControllers()
	old, next := p.Repo, fleet.NewRepo(t)
	sentToOld, sentToNext := recordPasswords(old), recordPasswords(next)
	old.Commit("base/all.yaml", cm("base", "old"))
	next.Commit("base/all.yaml", cm("base", "next"))
	b := p.blueprint("base", "base")
	b.Spec.Sources[0].Interval = "1h"
	if withSelector {
		p.Hub.Update(p.mirror.Cluster, func() { p.mirror.Cluster.Labels = map[string]string{"test": p.Name} })
		b.Spec.ClusterProviderRef, b.Spec.ClusterSelector = nil, &metav1.LabelSelector{MatchLabels: p.mirror.Cluster.Labels}
	}
	p.Hub.Create(b)
	p.Hub.WaitForReady(b)
	require.Contains(t, p.plan(0, "blueprint/base"), "base: stays")
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.Name, Name: "git"}}
	signInTo := func(repo *fleet.Repo) {
		p.Hub.Update(secret, func() { secret.Data["password"] = []byte(repo.ReadOnlyPassword) })
	}
	moveTo := func(repo *fleet.Repo) { p.Hub.Update(b, func() { b.Spec.Sources[0].URL = repo.URL }) }

	moveTo(next)
	p.Hub.WaitFor(b, "Ready", "False/CredentialRefused")
	signInTo(next)
	p.Hub.WaitForReady(b)
	p.requireConfigMaps("base=next")

	// On the way back, the Secret is edited first.
	signInTo(old)
	p.Hub.WaitFor(b, "Ready", "False/CredentialRefused")
	moveTo(old)
	p.Hub.WaitForReady(b)
	p.requireConfigMaps("base=old")

	// Only its annotation tells that a token which the hub has never seen is no rotation.
	host, _, _ := strings.Cut(strings.TrimPrefix(next.URL, "http://"), "/")
	p.Hub.Update(secret, func() {
		secret.Annotations, secret.Data["password"] = map[string]string{v1alpha1.CredentialHostAnnotation: host}, []byte(next.Password)
	})
	p.Hub.WaitFor(b, "Ready", "False/CredentialRefused")
	require.Equal(t, map[string]bool{old.ReadOnlyPassword: true}, sentToOld())
	require.Equal(t, map[string]bool{next.ReadOnlyPassword: true}, sentToNext())

	// A wrong token shows at once, however long the source's interval is.
	p.Hub.Update(secret, func() { secret.Annotations, secret.Data["password"] = nil, []byte("mistyped") })
	p.Hub.WaitFor(b, "Ready", map[bool]string{false: "False/LayerFailed", true: "False/FetchFailed"}[withSelector])
}

func TestALayerDecryptsChecksOtherObjectsAndKeepsItsOwn(t *testing.T) {
	p := newBlueprintFixture(t, fleet.For(t))
	p.Spoke.RunFluxControllers()
	identity := newIdentity(t)
	plain := filepath.Join(t.TempDir(), "secret.yaml")
	require.NoError(t, os.WriteFile(plain, []byte("{apiVersion: v1, kind: Secret, metadata: {name: sealed}, stringData: {a: open}}"), 0o600))
	sealed := fleet.Run(t, "sops", "encrypt", "--age", identity.Recipient().String(), "--encrypted-regex", "^stringData$", plain)
	p.commitFolders("", map[string][]string{"data": {sealed}, "late": {cm("late", "1")}})
	p.Hub.MustKubectl("-n", p.Name, "create", "secret", "generic", "age", "--from-literal=identity.agekey="+identity.String())
	b := p.blueprint("base", "data retryInterval: 7s, decryption: {provider: sops, secretRef: {name: age}}",
		"late healthChecks: [{apiVersion: v1, kind: ConfigMap, name: outside, namespace: "+p.Name+"}]")
	p.Hub.Create(b)
	p.Hub.WaitUntil(b, func() bool { return layerStates(b) == "data=Ready late=Progressing" && b.Status.Layers[1].Objects == 1 })
	p.Spoke.MustKubectl("-n", p.Name, "create", "configmap", "outside")
	p.Hub.WaitForReady(b)
	require.Equal(t, "b3Blbg==", p.Spoke.MustKubectl("-n", p.Name, "get", "secret/sealed", "-o", "jsonpath={.data.a}"))
	require.Equal(t, "7s", p.Spoke.MustKubectl("-n", p.Name, "get", "kustomization/data", "-o", "jsonpath={.spec.retryInterval}"))

	// The Kustomization does not have prune: false yet when the Blueprint is deleted.
	p.Hub.Update(b, func() { b.Spec.Suspend, b.Spec.Kustomizations[0].Prune = true, new(false) })
	p.Hub.WaitFor(b, "Ready", "False/Suspended")
	plan := p.plan(1, "blueprint/base", "--destroy")
	require.Contains(t, plan, "ConfigMap/late")
	require.NotContains(t, plan, "sealed")
	p.Hub.Delete(b)
	p.Hub.Update(b, func() { b.Spec.Suspend = false })
	p.waitUntilGone("blueprint/base")
	require.Equal(t, "outside sealed", p.names("configmaps,secrets,kustomizations"))
}

package compat

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/test/fleet"
)

// recorder plays the people who use a released version, with real Flux controllers on both clusters.
type recorder struct {
	*servers
	module []byte
}

// record plays the scenario, and saves what it has left behind in dir.
func record(t *testing.T, dir string) {
	t.Helper()
	require.NoDirExists(t, dir, "a released recording never changes: choose another name")
	r := &recorder{servers: startServers(t)}
	before := map[string]objects{"hub": listObjects(t, r.Hub)}
	r.startHub()
	r.UseAuditedSpoke()
	before["east"] = listObjects(t, r.Spoke)

	r.publishSources()
	for _, cluster := range r.clusters() {
		cluster.RunFluxControllers()
		cluster.MustKubectl("apply", "-f", scenarioFile("both.yaml"))
		waitFor(cluster, "kustomization/apps", "condition=Ready")
	}
	r.Spoke.MustKubectl("apply", "-f", scenarioFile("east.yaml"))

	r.registerClusters()
	r.installReleases()
	r.installBlueprints()
	r.rollOut()
	r.mirror()

	stored := listObjects(t, r.Hub)
	r.requireEveryKind(stored)
	for _, object := range stored {
		if isReconciled(object) {
			r.waitUntilSettled(object)
		}
	}
	r.Stop()
	r.save(dir, before)
}

func (r *recorder) requireEveryKind(stored objects) {
	var kinds []string
	for _, object := range stored {
		kinds = append(kinds, object.GetKind())
	}
	defined := r.Hub.MustKubectl("get", "crds", "-o", `jsonpath={.items[?(@.spec.group=="`+v1alpha1.GroupVersion.Group+`")].spec.names.kind}`)
	require.Subset(r.t, kinds, strings.Fields(defined), "add the missing kind to the scenario")
}

func (r *recorder) publishSources() {
	var pairs []string
	module, dir := fleet.Files{}, os.DirFS(scenarioFile("sources"))
	require.NoError(r.t, fs.WalkDir(dir, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(dir, path)
		pairs = append(pairs, path, string(content))
		if name, inModule := strings.CutPrefix(path, "module/"); inModule {
			module[name] = string(content)
		}
		return err
	}))
	r.module = module.Tarball()
	r.pushModule(r.module)
	r.sources.Commit(pairs...)
	r.sources.Git("tag", "v1", r.sources.Tip())
	r.commitApps(1)
}

// commitApps commits a version of what the Wavefront rolls out, and returns the commit.
func (r *recorder) commitApps(version int) string {
	r.sources.Commit("apps/all.yaml", fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: apps}, data: {version: '%d'}}\n", version))
	return r.sources.Tip()
}

var helmCommand = regexp.MustCompile(`(?m)^helm (.*\\\n)*.*`)

// registerClusters registers one cluster in each of the three ways: by joining, by an agent and by discovery.
func (r *recorder) registerClusters() {
	r.MustTideway("join", "east", "--spoke-kubeconfig", r.Spoke.KubeconfigPath, "--label", "env=prod", "--label", "region=eu",
		"--secrets", "--deliver", namespace, "--wavefront")
	r.MustTideway("audit-config", "east", "--out", r.t.TempDir())

	invite := r.MustTideway("invite", "edge", "--approve", "--label", "env=staging", "--wavefront")
	r.Hub.MustShell(helmCommand.FindString(invite))
	r.Hub.StartAgent()
	r.Hub.WaitForReady(&v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: "edge"}})

	r.Hub.MustKubectl("apply", "-f", scenarioFile("clusters.yaml"))
	r.Hub.WaitFor(&v1alpha1.ClusterProvider{ObjectMeta: metav1.ObjectMeta{Name: "found.shop"}}, "Approved", "False/ApprovalPending")
}

// installReleases installs a release of each kind, and upgrades one so that it has a history.
func (r *recorder) installReleases() {
	r.Hub.MustKubectl("apply", "-f", scenarioFile("releases.yaml"))
	waitFor(r.Spoke, "deployment/outlet", "create")
	require.NoError(r.t, r.Spoke.ReportRolledOut(r.t.Context(), namespace, "outlet"))
	outlet := &v1alpha1.ModuleRelease{ObjectMeta: named("outlet")}
	r.Hub.WaitForReady(outlet)
	r.Hub.Update(outlet, func() { outlet.Spec.Values = values(`{"image": "outlet:1", "color": "green"}`) })
	r.Hub.WaitForReady(outlet, &v1alpha1.BundleRelease{ObjectMeta: named("stores")},
		&v1alpha1.Release{ObjectMeta: named("kiosk")}, &v1alpha1.Release{ObjectMeta: named("declarations")})
}

// installBlueprints leaves one Blueprint Ready after the rotation of a Secret, and one waiting for the approval of an upgrade.
func (r *recorder) installBlueprints() {
	r.Hub.MustKubectl("apply", "-f", scenarioFile("blueprints.yaml"))
	addons := &v1alpha1.Blueprint{ObjectMeta: named("addons")}
	r.Hub.WaitForReady(&v1alpha1.Blueprint{ObjectMeta: named("platform")}, addons)
	r.rotateDatabasePassword("second-password")

	r.sources.Git("tag", "v2", r.sources.Tip())
	r.Hub.Update(addons, func() { addons.Spec.Sources[0].Ref.Tag, addons.Spec.ConfigMaps = "v2", nil })
	r.Hub.WaitFor(addons, "Ready", "False/ApprovalRequired")
}

// rotateDatabasePassword changes a Secret that the Blueprint places, and waits until the Deployment that uses it is rolled.
func (s *servers) rotateDatabasePassword(password string) {
	web := &appsv1.Deployment{ObjectMeta: named("web")}
	s.Spoke.Get(web)
	generation := web.Generation
	database := &corev1.Secret{ObjectMeta: named("database")}
	s.Hub.Update(database, func() { database.Data["password"] = []byte(password) })
	s.Spoke.WaitUntil(web, func() bool { return web.Generation > generation })
}

// rollOut takes one commit through both waves. It leaves the next commit soaking in the first wave, and approved for the second.
func (r *recorder) rollOut() {
	r.Hub.MustKubectl("apply", "-f", scenarioFile("wavefront.yaml"))
	waitForPin(r.Hub, r.sources.Tip())
	waitForPin(r.Spoke, r.sources.Tip())

	wavefront := &v1alpha1.Wavefront{ObjectMeta: metav1.ObjectMeta{Name: "apps"}}
	second := r.commitApps(2)
	waitForPin(r.Hub, second)
	r.Hub.WaitUntil(wavefront, func() bool { return wavefront.Status.Refs[0].Waves[1].AwaitingApproval == second })
	r.MustTideway("rollout", "approve", "apps", "prod", second, "--yes")
	r.Hub.WaitUntil(wavefront, func() bool {
		prod := wavefront.Status.Refs[0].Waves[1]
		return prod.Commit == second && wavefront.Status.Phase == v1alpha1.PhaseQuiescent
	})

	r.Hub.Update(wavefront, func() { wavefront.Spec.Waves[0].Soak = "24h" })
	r.RequestReconcile(wavefront)
	third := r.commitApps(3)
	r.Hub.WaitUntil(wavefront, func() bool {
		staging := wavefront.Status.Refs[0].Waves[0]
		return staging.Commit == third && staging.SoakingSince != nil
	})
	r.MustTideway("rollout", "approve", "apps", "prod", third, "--yes")
}

// mirror records both clusters. The history gets snapshots, changes by known authors, a CommitRequest and another writer's commit.
func (r *recorder) mirror() {
	r.Hub.MustKubectl("apply", "-f", scenarioFile("mirrors.yaml"))
	r.Hub.WaitForReady(&v1alpha1.GitTarget{ObjectMeta: named("east")}, &v1alpha1.FleetTarget{ObjectMeta: named("staging")})

	offer := fleet.ConfigMap(namespace, "offer", "two for one")
	r.Spoke.As("alice").Create(offer)
	r.Repo.WaitForText(fleet.File(namespace, "offer"), "two for one")
	setPrice(r.Spoke.As("bob"), "3.80")
	r.Repo.WaitForText(fleet.File(namespace, "prices"), "3.80")
	r.Repo.Commit("NOTES.md", "Someone else has written this file.\n")
	r.Spoke.As("alice").Delete(offer)
	r.waitUntilPruned(fleet.File(namespace, "offer"))

	request := &v1alpha1.CommitRequest{ObjectMeta: named("raise-prices"), Spec: v1alpha1.CommitRequestSpec{
		TargetRef: v1alpha1.GitTargetReference{Name: "staging-edge"}, Message: "Raise the prices", CloseDelaySeconds: 10,
	}}
	r.Hub.Create(request)
	r.RequestReconcile(request)
	setPrice(r.Hub, "4.00")
	r.Hub.WaitFor(request, "Ready", "True/Committed")
}

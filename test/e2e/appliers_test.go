package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/test/fleet"
)

const sharedSettings = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\ndata:\n  color: red\n  server: staging\n"

// childKustomization returns a Flux Kustomization that applies the path apps/NAME with the options of a home-operations repository.
func childKustomization(f *fleet.Fleet, name string) string {
	return fmt.Sprintf(`apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: %[2]s
spec:
  interval: 1h
  path: ./apps/%[2]s
  prune: true
  sourceRef: {kind: GitRepository, name: mirror, namespace: default}
  targetNamespace: %[1]s
  namePrefix: %[2]s-
  commonMetadata:
    labels: {app: %[2]s}
  components: [../../components/backup]
  postBuild:
    substitute: {APP: %[2]s}
  patches:
  - target: {kind: ConfigMap, name: settings}
    patch: |
      - {op: replace, path: /data/server, value: production}
`, f.Name, name)
}

func setData(f *fleet.Fleet, name, key, value string) {
	f.Spoke.MustKubectl("patch", "-n", f.Name, "configmap", name, "-p", fmt.Sprintf(`{"data": {%q: %q}}`, key, value))
}

// lastCommitLines returns the lines that the latest commit has removed and added in YAML files.
func lastCommitLines(f *fleet.Fleet) (lines []string) {
	for line := range strings.Lines(f.Repo.Git("diff", "--unified=0", "main~1", "main", "--", "*.yaml")) {
		if strings.HasPrefix(line, "- ") || strings.HasPrefix(line, "+ ") {
			lines = append(lines, strings.Join(strings.Fields(line), " "))
		}
	}
	return lines
}

func TestAFolderIsRenderedAsFluxAppliesIt(t *testing.T) {
	f := fleet.For(t)
	f.UsePrivateSpoke()
	f.Repo.Commit(
		"apps/kustomization.yaml", "namespace: "+f.Name+"\nresources: [web.yaml, db.yaml]\n",
		"apps/web.yaml", childKustomization(f, "web"), "apps/web/settings.yaml", sharedSettings,
		"apps/db.yaml", childKustomization(f, "db"), "apps/db/settings.yaml", sharedSettings,
		"apps/db/kustomization.yaml", "resources: [settings.yaml]\n",
		"components/backup/kustomization.yaml", "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [backup.yaml]\n",
		"components/backup/backup.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: backup-${APP}\n",
	)
	f.Spoke.RunFlux(f.Repo)
	f.Spoke.Apply(`
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: root}
spec:
  interval: 1h
  path: apps
  prune: true
  sourceRef: {kind: GitRepository, name: mirror}
  patches:
  - target: {kind: Kustomization}
    patch: '[{"op": "add", "path": "/spec/commonMetadata/annotations", "value": {"from": "parent"}}]'`)
	wait := func(args ...string) {
		f.Spoke.MustKubectl(append([]string{"wait", "--timeout=" + fleet.WaitTimeout.String()}, args...)...)
	}
	applied := func() {
		revision := "--for=jsonpath={.status.lastAppliedRevision}=main@sha1:" + f.Repo.Tip()
		wait(revision, "kustomization/root")
		wait(revision, "-n", f.Name, "kustomization/web", "kustomization/db")
	}
	applied()
	adopted := f.Repo.Tip()
	m := f.NewMirror("configmaps", "kustomizations")
	m.Target.Spec.Path = "apps"
	m.Start()
	f.Hub.WaitFor(m.Target, "Complete", "True")
	require.Equal(t, adopted, f.Repo.Tip())
	require.Zero(t, m.Target.Status.Diverged)

	clone, spoke := filepath.Join(f.Repo.Clone(), "apps"), "--kubeconfig="+f.Spoke.KubeconfigPath
	runWithStatus(t, f, 0, "diff", clone, spoke)
	require.Contains(t, runWithStatus(t, f, 0, "check", clone, spoke), f.Name+"/web-backup-web")
	require.Contains(t, runWithStatus(t, f, 0, "check", clone), f.Name+"/web-backup-web")

	setData(f, "web-settings", "color", "blue")
	f.Repo.WaitForText("apps/web/settings.yaml", "blue")
	require.Equal(t, []string{"- color: red", "+ color: blue"}, lastCommitLines(f))
	applied()

	setData(f, "db-settings", "server", "standby")
	f.Repo.WaitForText("apps/db.yaml", "standby")
	require.Equal(t, []string{"- - {op: replace, path: /data/server, value: production}", "+ - {op: replace, path: /data/server, value: standby}"},
		lastCommitLines(f))
	applied()

	// Flux rewrites and prunes objects because their appliers change. The last change shows that those have been seen.
	f.Spoke.MustKubectl("patch", "kustomization/root", "--type=merge", "-p", `{"spec": {"suspend": true}}`)
	f.Hub.Update(m.Rule, func() { m.Rule.Spec.Rules[0].Resources = m.Rule.Spec.Rules[0].Resources[:1] })
	f.Hub.WaitForReady(m.Rule)
	before := len(f.Repo.Log("%s"))
	f.Spoke.MustKubectl("patch", "-n", f.Name, "kustomization/web", "--type=merge", "-p", `{"spec": {"patches": null, "namePrefix": "new-"}}`)
	f.Spoke.MustKubectl("delete", "-n", f.Name, "kustomization/db")
	wait("-n", f.Name, "--for=delete", "configmap/web-settings", "configmap/db-settings")
	setData(f, "new-settings", "color", "green")
	f.Repo.WaitForText("apps/web/settings.yaml", "green")
	require.Len(t, f.Repo.Log("%s"), before+1)
}

func TestAnApplicationThatCannotBeListedIsTakenFromTheRepositoryOrNotGuessedAt(t *testing.T) {
	f := fleet.For(t)
	f.UsePrivateSpoke()
	f.Spoke.Apply(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: applications.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: Application, plural: applications}
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`)
	f.Spoke.MustKubectl("wait", "--for=condition=Established", "crd/applications.argoproj.io")
	application := fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: default}
spec:
  destination: {server: https://kubernetes.default.svc, namespace: %s}
  source: {repoURL: %q, path: app, kustomize: {namePrefix: prod-}}
`, f.Name, f.Repo.URL)
	f.Spoke.Apply(application)
	f.Spoke.Apply(strings.Replace(sharedSettings, "name: settings",
		"name: prod-settings\n  namespace: "+f.Name+"\n  annotations: {argocd.argoproj.io/tracking-id: 'shop:/ConfigMap:x/y'}", 1),
		"--field-manager=argocd-controller")
	f.Repo.Commit("app/kustomization.yaml", "resources: [settings.yaml]\n", "app/settings.yaml", sharedSettings)
	adopted := f.Repo.Tip()

	m := f.NewMirror("configmaps")
	m.Target.Spec.Path = "app"
	m.ActAs(f.Name)
	f.Spoke.Allow(f.Name, f.Name, "configmaps")
	f.Spoke.Allow(f.Name, "", "namespaces")
	m.Create()
	f.Hub.WaitFor(m.Target, "Complete", "False/ObjectsRefused")
	require.Contains(t, m.Target.Status.Refused[0].Message, "Application shop applies it")
	require.Equal(t, adopted, f.Repo.Tip())

	f.Repo.Commit("argocd/shop.yaml", application)
	f.RequestReconcile(m.Target)
	f.Hub.WaitFor(m.Target, "Complete", "True")
	setData(f, "prod-settings", "color", "blue")
	f.Repo.WaitForText("app/settings.yaml", "blue")
	require.Equal(t, []string{"- color: red", "+ color: blue"}, lastCommitLines(f))
}

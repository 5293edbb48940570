package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/test/fleet"
)

// substitutingKustomization returns a Kustomization that applies the folder "app" with the given postBuild.
func substitutingKustomization(namespace, postBuild string) string {
	return fmt.Sprintf(`apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: app
  namespace: %s
spec:
  interval: 1h
  path: app
  prune: false
  sourceRef: {kind: GitRepository, name: mirror, namespace: default}
  postBuild:
%s`, namespace, postBuild)
}

func setSourceSuspended(f *fleet.Fleet, suspended bool) {
	f.Spoke.MustKubectl("patch", "gitrepository/mirror", "--type=merge", "-p", fmt.Sprintf(`{"spec": {"suspend": %t}}`, suspended))
}

func waitUntilFluxHasApplied(f *fleet.Fleet, repo *fleet.Repo) {
	f.Spoke.MustKubectl("wait", "-n", f.Name, "kustomization/app",
		"--for=jsonpath={.status.lastAppliedRevision}=main@sha1:"+repo.Tip(), "--timeout="+fleet.WaitTimeout.String())
}

func TestFluxVariablesAreKeptAndTheirDefinitionsTakeTheHotfixes(t *testing.T) {
	f := fleet.Alone(t)
	f.UsePrivateSpoke()
	f.Start()
	web := strings.NewReplacer("web:1.0", "web:${TAG}", "replicas: 2", "replicas: ${COUNT}").Replace(shopFolder(f.Name)[1])
	values := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: values, namespace: " + f.Name + "}\ndata:\n  TAG: \"1.0\"\n  COUNT: \"2\"\n"
	f.Repo.Commit("app/web.yaml", web, "app/values.yaml", values, "app/tools.yaml", `apiVersion: v1
kind: ConfigMap
metadata: {name: tools, namespace: `+f.Name+`}
data:
  url: https://${HOST}/v1
  empty: ${EMPTY}
  note: first
  run.sh: |
    echo $${HOME}
    scale ${FLOOR} --slowly
`)
	f.Spoke.Apply(values)
	f.Spoke.MustKubectl("create", "secret", "generic", "hidden", "-n", f.Name, "--from-literal=HOST=hunter2.example.com", "--from-literal=EMPTY=")
	f.Spoke.RunFlux(f.Repo)
	f.Spoke.Apply(substitutingKustomization(f.Name,
		"    substitute: {FLOOR: ten}\n    substituteFrom: [{kind: Secret, name: hidden}, {kind: ConfigMap, name: values}, {kind: ConfigMap, name: none, optional: true}]"))
	waitUntilFluxHasApplied(f, f.Repo)
	setSourceSuspended(f, true)
	m := f.NewMirror("configmaps", "deployments")
	m.Target.Spec.Path = "app"
	m.Start()
	f.Hub.WaitFor(m.Target, "Complete", "True")
	require.Len(t, f.Repo.Log("%s"), 1)
	adopted := f.Repo.Clone()
	diff := func(status int) string {
		return runWithStatus(t, f, status, "diff", filepath.Join(adopted, "app"), "--kubeconfig="+f.Spoke.KubeconfigPath, "--only=deployments", "--only=configmaps")
	}
	diff(0)

	// Flux does not see these commits, so the cluster's ConfigMap keeps its old values.
	for _, tag := range []string{"1.1", "1.0", "1.2"} {
		f.Spoke.MustKubectl("set", "image", "-n", f.Name, "deployment/web", "web=example.com/web:"+tag)
		f.Repo.WaitForText("app/values.yaml", fmt.Sprintf("TAG: %q", tag))
	}
	f.Spoke.MustKubectl("scale", "-n", f.Name, "deployment/web", "--replicas=1")
	f.Repo.WaitForText("app/values.yaml", `COUNT: "1"`)
	require.Contains(t, diff(1), "example.com/web:1.2")

	setData := func(name string, data map[string]string) {
		patch, err := json.Marshal(map[string]map[string]string{"data": data})
		require.NoError(t, err)
		f.Spoke.MustKubectl("patch", "-n", f.Name, "configmap/"+name, "-p", string(patch))
	}
	const script, added = "echo ${HOME}\nscale ten --now\nserve ${PORT:-8080} $$ $${X} ${1+\"$@\"}\n", "kill $$ ${"
	setData("tools", map[string]string{"run.sh": script, "url": "https://hunter2.example.com/v2", "note": "second"})
	f.Repo.WaitForText("app/tools.yaml", "  note: second\n  run.sh: |\n    echo $${HOME}\n    scale ${FLOOR} --now\n    serve $${PORT:-8080} $$$$ $$$${X}")
	f.Spoke.Create(f.ConfigMap("added", added))
	fleet.Eventually(t, func() error {
		if !slices.ContainsFunc(f.Repo.Files(), func(name string) bool { return strings.Contains(name, "added") }) {
			return fmt.Errorf("no new document among %q", f.Repo.Files())
		}
		return nil
	})
	tip := f.Repo.Tip()

	f.Stop()
	f.Start()
	f.RequestReconcile(m.Target)
	f.Hub.WaitUntil(m.Target, func() bool { return m.Target.Status.RefusedCount == 1 })
	require.Contains(t, m.Target.Status.Refused[0].Message, "/data/url with ${HOST}")
	require.NotContains(t, fmt.Sprint(m.Target.Status), "hunter2")
	f.Hub.WaitFor(m.Target, "Complete", "False")

	setSourceSuspended(f, false)
	waitUntilFluxHasApplied(f, f.Repo)
	f.Hub.WaitFor(m.Target, "Complete", "True")
	get := func(object, path string) string {
		return strings.TrimSpace(f.Spoke.MustKubectl("get", "-n", f.Name, object, "-o", "jsonpath={"+path+"}"))
	}
	require.Equal(t, strings.TrimSpace(script), get("configmap/tools", `.data.run\.sh`))
	require.Equal(t, "https://hunter2.example.com/v1", get("configmap/tools", ".data.url"))
	require.Equal(t, added, get("configmap/added", ".data.value"))
	require.Equal(t, "1.2", get("configmap/values", ".data.TAG"))

	// Any commit that the restart or Flux's apply could cause reaches Git before this change does.
	setData("tools", map[string]string{"note": "last"})
	f.Repo.WaitForText("app/tools.yaml", "note: last")
	require.Equal(t, "1", strings.TrimSpace(f.Repo.Git("rev-list", "--count", tip+"..main")))
	require.Equal(t, strings.TrimSpace(web), strings.TrimSpace(f.Repo.Read("app/web.yaml")))
	require.NotContains(t, f.Repo.History(), "hunter2")
}

func TestAHotfixOfAVariableIsProposedAsOneLineOfItsKustomization(t *testing.T) {
	f := fleet.For(t)
	f.UsePrivateSpoke()
	s := newProposingShop(t, f, f.NewMirror("configmaps", "deployments", "kustomizations"))
	kustomization := substitutingKustomization(f.Name, "    substitute:\n      TAG: v1\n")
	s.gitea.Commit("app/flux.yaml", kustomization)
	s.editOnMain("app/web.yaml", "web:1.0", "web:${TAG}")
	f.Spoke.RunFlux(s.gitea.Repo)
	f.Spoke.Apply(kustomization)
	waitUntilFluxHasApplied(f, s.gitea.Repo)
	s.Start()
	f.Hub.WaitFor(s.Target, "Complete", "True")

	s.setImage(f.Spoke, "v2")
	s.waitForLines("-TAG: v1", "+TAG: v2")
	s.setImage(f.Spoke, "v1")
	s.gitea.WaitForOpen(0)
	s.setImage(f.Spoke, "v3")
	s.waitForLines("-TAG: v1", "+TAG: v3")
	f.RequestReconcile(s.Target)
	s.setImage(f.Spoke, "v4")
	hotfix := s.waitForLines("-TAG: v1", "+TAG: v4")
	require.Len(t, s.gitea.Commits(hotfix.Number), 2)

	s.gitea.Merge(hotfix.Number, "squash")
	f.Spoke.MustKubectl("wait", "-n", f.Name, "kustomization/app", "--for=jsonpath={.spec.postBuild.substitute.TAG}=v4", "--timeout="+fleet.WaitTimeout.String())
	f.RequestReconcile(s.Target)
	f.Hub.WaitFor(s.Target, "Complete", "True")
	require.Len(t, s.gitea.PullRequests("all"), 2)
}

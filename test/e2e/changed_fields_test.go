package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tideway.dev/tideway/test/fleet"
)

const anchoredDeployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 2
  selector:
    matchLabels: &labels {app: web}
  template:
    metadata:
      labels: *labels
    spec:
      containers:
      - name: web
        image: &image example.com/web:1.0 # {"$imagepolicy": "flux-system:web"}
        env:
        - {name: SERVER, value: staging}
      - name: worker
        image: *image
`

// pinningPolicy pins the tags of a namespace's Deployments at each write, as a webhook does.
const pinningPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments]}]
  reinvocationPolicy: Never
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >
        [0, 1].filter(i, !object.spec.template.spec.containers[i].image.contains("@")).map(i, JSONPatch{
          op: "replace", path: "/spec/template/spec/containers/" + string(i) + "/image",
          value: object.spec.template.spec.containers[i].image + "@sha256:f00"})
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s}
`

func TestAnEditOfAnAdoptedFileCarriesOnlyWhatChanged(t *testing.T) {
	f := fleet.For(t)
	f.UsePrivateSpoke()
	const file = "east/web.yaml"
	text := strings.Replace(anchoredDeployment, "shop", f.Name, 1)
	f.Repo.Commit(file, text)
	f.Spoke.Apply(strings.Replace(text, "staging", "production", 1))
	m := f.Mirror("deployments")
	waitForDiverged(f, m.Target, 1)

	kubectl := func(args ...string) string { return f.Spoke.MustKubectl(append(args, "-n", f.Name)...) }
	requireEdit := func(old, replacement string) {
		t.Helper()
		text = strings.Replace(text, old, replacement, 1)
		f.Repo.WaitForText(file, replacement)
		require.Equal(t, text, f.Repo.Read(file))
	}
	f.Spoke.Apply(fmt.Sprintf(pinningPolicy, f.Name))
	fleet.Eventually(t, func() error {
		if !strings.Contains(kubectl("annotate", "deployment/web", "a=b", "--dry-run=server", "-o", "yaml"), "@sha256") {
			return fmt.Errorf("the policy %s pins nothing yet", f.Name)
		}
		return nil
	})

	kubectl("rollout", "restart", "deployment/web")
	kubectl("scale", "deployment/web", "--replicas=3")
	requireEdit("replicas: 2", "replicas: 3")
	kubectl("set", "image", "deployment/web", "*=example.com/web:2.0")
	requireEdit("web:1.0", "web:2.0")
	require.Contains(t, kubectl("get", "deployment/web", "-o", "yaml"), "web:2.0@sha256")
	require.Equal(t, []string{"", "event", "event"}, f.Repo.Trailers("Tideway-Origin"))
	waitForDiverged(f, m.Target, 1)

	// Flux applies an older commit.
	f.Hub.Update(m.Target, func() { m.Target.Spec.Applied = new(true) })
	waitForDiverged(f, m.Target, 1)
	f.Spoke.Apply(strings.Replace(text, "web:2.0", "web:1.0", 1), "--field-manager=kustomize-controller", "--server-side", "--force-conflicts")
	kubectl("scale", "deployment/web", "--replicas=4")
	requireEdit("replicas: 3", "replicas: 4")
	waitForDiverged(f, m.Target, 1)
}

func TestAKeptDifferenceOutlastsARestart(t *testing.T) {
	f := fleet.Alone(t)
	f.Start()
	const kept, matching = "east/kept.yaml", "east/matching.yaml"
	keptText := handWritten(f, "kept", "git") + "  other: one\n  unapplied: x\n"
	f.Repo.Commit(kept, keptText, matching, handWritten(f, "matching", "first")+"  other: one\n")
	nextSecond()
	live := handWritten(f, "kept", "live") + "  other: one\n"
	f.Spoke.Apply(live)
	f.Spoke.Apply(f.Repo.Read(matching))
	m := f.Mirror("configmaps")
	waitForDiverged(f, m.Target, 1)
	adopted := f.Repo.Tip()
	patch := func(name, data string) {
		f.Spoke.MustKubectl("patch", "-n", f.Name, "configmap/"+name, "--type=merge", "-p", `{"data": `+data+`}`)
	}
	restart := func(meanwhile func()) {
		f.Hub.WaitFor(m.Target, "Complete", "False/ObjectsDiverged")
		f.Stop()
		nextSecond()
		meanwhile()
		f.Start()
		f.RequestReconcile(m.Target)
		f.Hub.WaitFor(m.Target, "Complete", "False/ObjectsDiverged")
	}

	restart(func() { f.Spoke.Apply(live) })
	require.Equal(t, adopted, f.Repo.Tip())

	// The folder has no commit of Tideway's yet.
	restart(func() {
		patch("kept", `{"other": "two"}`)
		patch("matching", `{"other": null}`)
	})
	f.Repo.WaitForText(kept, "other: two")
	fleet.Eventually(t, func() error { return lacks(f.Repo.Read(matching), "other") })

	// Now it has a marker.
	restart(func() { patch("matching", `{"value": "missed"}`) })
	f.Repo.WaitForText(matching, "missed")
	waitForDiverged(f, m.Target, 1)
	require.Equal(t, strings.Replace(keptText, "one", "two", 1), f.Repo.Read(kept))
}
